//! Timings of real calls, in this process.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context as _, Result};
use perf_event::events::Hardware;
use tenon::context::Context;
use tenon::device::{Device, KernelKind, MAX_DEVICES, Selection, cuda};
use tenon::flow::{Call, Tiling};
use tenon::lapack::test_problem::{TestProblem, Variant, test_problem};
use tenon::machine::{cpu_name, warn};
use tenon::matrix::Precision;
use tenon::tuning::{self, Cost, GpuModel, Machine, Overrides, Processor, Routine, RoutineName, Work};
use tenon_cli::resident;

use super::benchmarker::Clock;
use super::case::{double, rounded};
use super::sparse_test_problem::{SparseFactors, SparseProduct};
use super::{Case, Host};
use crate::simulate::Local;
use tenon_command::median;

/// Short calls are repeated for this long, and the median is one timing.
pub const SAMPLE_SECONDS: f64 = 0.002;
/// Operands are kept for later timings while they take less than this.
const KEPT_BYTES: f64 = 256e6;
/// The kernels' models are fitted to programs with these tiles, and so many of them across.
const MODEL_TILES: [usize; 3] = [96, 192, 384];
const TILES_ACROSS: usize = 5;

impl Host {
    /// This machine's cores and the overrides, as a program in this environment would have them.
    pub fn local() -> (Self, Overrides) {
        let ((context, warnings), mut of_databases) = (Context::from_environment(), Vec::new());
        if context.reproducibility().is_some() {
            warn("ignoring MKL_CBWR here; programs that run under it use no tuning database");
        }
        let context = context.with_reproducibility(None);
        let ctx = context.ctx();
        // The caller may have been given another database, or be about to create this one.
        tuning::load(ctx.isa().name(), &mut of_databases);
        warnings.iter().filter(|warning| !of_databases.contains(warning)).for_each(warn);
        let (isa, topology, threads) = (ctx.isa(), ctx.profile().topology, ctx.threads());
        let host = Self { cpu: cpu_name(), isa, topology, threads, gpus: Vec::new(), is_simulated: false };
        (host, ctx.profile().tasks.overrides().clone())
    }

    /// Starts CUDA, if it is there and allowed. The GPUs get their nominal models.
    pub fn find_gpus(&mut self, selection: &Selection) {
        let most = match *selection {
            Selection::Auto => MAX_DEVICES,
            Selection::Cuda { count, .. } => count,
            Selection::None | Selection::Emulated(_) => return,
        };
        let sessions = cuda::gpus().unwrap_or_default().iter().take(most).map_while(|gpu| {
            gpu.open(usize::MAX).map_err(|fault| warn(format_args!("going on without a GPU: {fault}"))).ok()
        });
        self.gpus = sessions.map(|session| GpuModel::nominal(session.description())).collect();
    }

    pub fn context(&self, machine: &Machine, case: &Case) -> Context {
        Context::new(self.isa, self.profile(machine, case), case.threads)
    }
}

pub struct Stopwatch {
    start: Instant,
    /// The most recently used last.
    test_problems: Vec<(Case, Box<dyn TestProblem>)>,
}

impl Stopwatch {
    pub fn new() -> Self {
        Self { start: Instant::now(), test_problems: Vec::new() }
    }

    fn test_problem(&mut self, case: &Case) -> Result<&mut dyn TestProblem> {
        let is_same = |old: &Case| (old.routine, old.variant, old.shape) == (case.routine, case.variant, case.shape);
        let found = match self.test_problems.iter().position(|(old, _)| is_same(old)) {
            Some(index) => self.test_problems.remove(index).1,
            None => {
                while self.test_problems.iter().map(|(old, _)| old.work().bytes).sum::<f64>() > KEPT_BYTES {
                    self.test_problems.remove(0);
                }
                match case.variant {
                    Variant::SparseFactors => SparseFactors::new(case.shape).map(|factors| Box::new(factors) as _),
                    Variant::Sparse => SparseProduct::new(case.shape).map(|product| Box::new(product) as _),
                    variant => test_problem(case.routine, variant, case.shape),
                }
                .with_context(|| format!("there is not enough memory to time {case}"))?
            }
        };
        self.test_problems.push((*case, found));
        Ok(self.test_problems.last_mut().context("it was just added")?.1.as_mut())
    }
}

impl Clock for Stopwatch {
    fn time(&mut self, host: &Host, case: &Case, machine: &Machine) -> Result<f64> {
        let (context, test_problem) = (host.context(machine, case), self.test_problem(case)?);
        let (begun, mut times) = (Instant::now(), Vec::new());
        while times.is_empty() || begun.elapsed().as_secs_f64() < SAMPLE_SECONDS {
            test_problem.restore();
            let start = Instant::now();
            test_problem.run(context.ctx());
            times.push(start.elapsed().as_secs_f64().max(1e-9));
        }
        // The first run may have had to wake the workers.
        Ok(median(times.split_off(usize::from(times.len() > 1))))
    }

    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn kernel_models(&mut self, host: &Host, machine: &Machine, seconds: f64) -> Result<(Processor, Vec<GpuModel>)> {
        let product = |precision| Case::new(RoutineName(precision, Routine::Gemm), [MODEL_TILES[2]; 3], 1);
        let (local, start) = (Local::with(host.context(machine, &product(Precision::D))), Instant::now());
        let mut tasks = BTreeMap::<KernelKind, Vec<(Work, f64)>>::new();
        for (index, tile) in MODEL_TILES.into_iter().enumerate() {
            // Each size takes eight times as long as the one before.
            if index > 0 && 8.0 * start.elapsed().as_secs_f64() > seconds {
                break;
            }
            for call in
                Routine::ALL.iter().filter_map(|&routine| Call::typical(double(routine), [TILES_ACROSS * tile; 3]))
            {
                for (load, time) in
                    local.task_times(&call, Tiling::fit(&call, tile, tile.min(96), None), host.threads)?
                {
                    tasks
                        .entry(load.kind)
                        .or_default()
                        .push((Work { flops: load.flops, bytes: load.bytes as f64 }, time));
                }
            }
        }
        let tidy = |cost: Cost| Cost {
            gflops: rounded(cost.gflops.min(1e6)),
            latency_us: rounded(cost.latency_us),
            gb_per_s: cost.gb_per_s.map(rounded),
        };
        let mut kernels: BTreeMap<_, _> =
            tasks.iter().filter_map(|(&kind, tasks)| Some((kind, tidy(Cost::fit(tasks)?)))).collect();
        let default = kernels.remove(&KernelKind::Gemm).context("no gemm task was timed")?;
        let speedups = (0..7).map(|_| {
            Ok(self.time(host, &product(Precision::D), machine)? / self.time(host, &product(Precision::S), machine)?)
        });
        let single_speedup = rounded(median(speedups.collect::<Result<Vec<_>>>()?));

        let (context, mut gpus) = (host.context(machine, &product(Precision::D)), Vec::<GpuModel>::new());
        for (index, known) in host.gpus.iter().enumerate() {
            if gpus.iter().all(|model| model.name != known.name) {
                gpus.push(resident::model(context.ctx().with_threads(host.threads), &cuda::gpus()?[index])?);
            }
        }
        Ok((Processor { single_speedup, default, kernels }, gpus))
    }

    fn cache_misses(&mut self, host: &Host, case: &Case, machine: &Machine) -> Option<u64> {
        let mut counter = perf_event::Builder::new().kind(Hardware::CACHE_MISSES).build().ok()?;
        let (context, test_problem) = (host.context(machine, case), self.test_problem(case).ok()?);
        test_problem.run(context.ctx());
        counter.enable().ok()?;
        test_problem.run(context.ctx());
        counter.read().ok()
    }
}
