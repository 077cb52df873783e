//! The model's shares against a sweep, on simulated forms of the two systems of Boratto and others.

use crate::device::KernelKind;
use crate::dispatch::sharing;
use crate::machine::Topology;
use crate::matfun::Boxing;
use crate::matfun::offload::widths;
use crate::matrix::Precision;
use crate::tuning::{
    GpuModel, Link, Load, Machine, Platform, Processor, Profile, Routine, RoutineName, Sample, Scaling, Work,
};

const DGEMM: RoutineName = RoutineName(Precision::D, Routine::Gemm);
const SYSTEMS: [&str; 2] =
    [include_str!("../../../platforms/two-c2050.toml"), include_str!("../../../platforms/k20-c2050.toml")];

#[derive(Clone, Copy)]
struct Run<'a> {
    core: &'a Processor,
    cores: usize,
    gpus: &'a [&'a GpuModel],
    n: usize,
    boxing: Boxing,
}

impl Run<'_> {
    /// Follows `polynomial::evaluate` in virtual time. The cores make every copy, and kernels run behind their backs.
    fn seconds(self, shares: &[f64]) -> f64 {
        let (Self { core, cores, gpus, n, boxing: Boxing { size, boxes } }, widths) = (self, widths(self.n, shares));
        let (own, bytes) = (n - widths.iter().sum::<usize>(), |cols: usize| 8 * n * cols);
        let gemm = |processor: &Processor, depth: usize, cols: usize| {
            let flops = (2 * n * depth * cols) as f64;
            processor.seconds(Load { kind: KernelKind::Gemm, precision: Precision::D, flops, bytes: bytes(cols) })
        };
        let mut now = 0.0;
        // The powers and then Horner's rule: how many blocks go up, and how many products and sums follow.
        for (blocks, products, sums) in [(2, size - 1, 0), (0, boxes - 1, boxes)] {
            let work = |processor: &Processor, cols| {
                products as f64 * gemm(processor, n, cols) + (sums * (size + 1)) as f64 * gemm(processor, 1, cols)
            };
            let used = || gpus.iter().zip(&widths).filter(|(_, width)| **width > 0);
            let shared = |link: Link| Link { staging_gb_per_s: link.staging_gb_per_s / used().count() as f64, ..link };
            now += used().map(|(gpu, width)| gpu.link.seconds(bytes(blocks * width), cores)).sum::<f64>();
            now += used().map(|(gpu, _)| shared(gpu.link).seconds(bytes(n), cores)).fold(0.0, f64::max);
            let finish = |(gpu, &width): (&&GpuModel, &usize)| {
                (now + work(&gpu.processor, width), gpu.link.seconds(bytes(width), cores))
            };
            let finishes: Vec<_> = used().map(finish).collect();
            now += work(core, own) / cores as f64;
            now = finishes.into_iter().fold(now, |now, (finish, download)| now.max(finish) + download);
        }
        now
    }

    /// The least time over all shares in steps of half a percent.
    fn sweep(self) -> f64 {
        let steps = |gpu: usize, taken: usize| 0..=if gpu < self.gpus.len() { 200 - taken } else { 0 };
        let pairs = steps(0, 0).flat_map(|first| steps(1, first).map(move |second| [first, second]));
        pairs.map(|pair| self.seconds(&pair.map(|step| step as f64 / 200.0))).fold(f64::MAX, f64::min)
    }

    fn work(self) -> Work {
        Work::of(DGEMM, [self.n; 3]).times(self.boxing.products())
    }
}

#[test]
fn the_chosen_shares_are_within_five_percent_of_the_best_time() {
    for system in SYSTEMS.map(|text| Platform::parse(text).unwrap()) {
        let (gpus, cores): (Vec<_>, _) = (system.gpus().map(|card| &card.model).collect(), system.cores.get().into());
        let whole = Run { core: &system.core, cores, gpus: &gpus, n: 0, boxing: Boxing::best(12) };
        // The paper's installation: the best times of its least and greatest size, on some of the processors.
        let mut samples = Vec::new();
        for (n, cores, count) in [5000, 8000]
            .into_iter()
            .flat_map(|n| [2, 4, cores].map(|cores| [0, 1, 2].map(|gpus| (n, cores, gpus))).concat())
        {
            let run = Run { n, cores, gpus: &gpus[..count], ..whole };
            samples.push(Sample { work: run.work(), cores, gpus: count, seconds: run.sweep() });
        }
        let names: Vec<_> = gpus.iter().map(|gpu| gpu.name.clone()).collect();
        let fitted = vec![Scaling::fit(DGEMM, &samples, &names).unwrap()];
        for (label, model) in [("fitted", fitted), ("unfitted", Vec::new())] {
            let machine = Machine { core: Some(system.core.clone()), model, ..Machine::default() };
            let (profile, mut worst, mut last) = (Profile::new(Topology::MODEST, &machine), 0.0, Vec::new());
            for (n, degree) in
                [5000, 6000, 7000, 8000, 10_000].into_iter().flat_map(|n| [4, 9, 14, 20].map(|degree| (n, degree)))
            {
                let run = Run { n, boxing: Boxing::best(degree), ..whole };
                let split = sharing::Run { name: DGEMM, shape: [n; 3], calls: run.boxing.products() }
                    .split(&profile, cores, &gpus);
                worst =
                    f64::max(worst, Run { cores: split.cores, ..run }.seconds(&split.gpu_shares) / run.sweep() - 1.0);
                last = split.gpu_shares;
            }
            println!("{}, {label}: at worst {:.1}% slower; shares {last:.2?}", system.name, 100.0 * worst);
            assert!(worst <= 0.05, "{}, {label}: {worst}", system.name);
        }
    }
}
