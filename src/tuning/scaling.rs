//! The time of a whole call, after Boratto, Alonso, Giménez and Lastovetsky, "Automatic tuning to
//! performance modelling of matrix polynomials on multicore and multi-GPU systems" (2016):
//!
//! t = k·O(s) / (c + g·S) + t_c·c + t_g·g
//!
//! for c cores and g GPUs that are each as fast as S cores. Unlike GPUs add up their own S.
//! One term is ours, for the operands that pass between caches or devices; it is what makes a factorization gain
//! little from more cores until it is large.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::model::{not_negative, positive};
use super::{GpuModel, Load, Profile, RoutineName, Shape};
use crate::device::KernelKind;

/// O(s), the size of a job. Its second term is what makes small and thin calls slower for each flop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    /// Counted as their cost in real double precision.
    pub flops: f64,
    /// The size of the operands.
    pub bytes: f64,
}

impl Work {
    #[inline]
    pub fn of(RoutineName(precision, routine): RoutineName, shape: Shape) -> Self {
        let bytes = routine.entries(shape) * precision.bytes() as f64;
        Self { flops: routine.flops(shape) * precision.cost(), bytes }
    }

    /// So many such calls in a row.
    pub fn times(self, count: usize) -> Self {
        Self { flops: self.flops * count as f64, bytes: self.bytes * count as f64 }
    }
}

/// The formula's constants for one routine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scaling {
    pub routine: RoutineName,
    /// The most cores that were measured. If several, it chooses cores for up to twice as many; absent for any number.
    pub threads: Option<NonZeroU32>,
    /// k, for the flops of O(s).
    #[serde(deserialize_with = "positive")]
    pub flop_ps: f64,
    /// k, for the bytes of O(s).
    #[serde(default, deserialize_with = "not_negative")]
    pub byte_ps: f64,
    /// For each byte of the operands that is not its own worker's, which is 1 - 1/(c + g·S) of them.
    #[serde(default, deserialize_with = "not_negative")]
    pub exchange_ps: f64,
    /// t_c
    #[serde(default, deserialize_with = "not_negative")]
    pub core_us: f64,
    /// t_g
    #[serde(default, deserialize_with = "not_negative")]
    pub gpu_us: f64,
    /// The measured crossover: calls of up to so many flops stay on one core.
    #[serde(default, deserialize_with = "not_negative")]
    pub sequential_flops: f64,
    /// S, by the GPU's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub speedups: BTreeMap<String, Speedup>,
}

/// How many cores one GPU is worth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Speedup(#[serde(deserialize_with = "positive")] pub f64);

/// The resources that finish a job soonest, and the fraction of it that each should get.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// At least 1.
    pub cores: usize,
    /// For all the cores together.
    pub cpu_share: f64,
    /// For each GPU that was offered, in the same order; 0 if it is not worth starting.
    pub gpu_shares: Vec<f64>,
    pub seconds: f64,
}

impl Scaling {
    /// With no cost but the arithmetic.
    pub fn ideal(routine: RoutineName, flop_ps: f64) -> Self {
        Self {
            routine,
            threads: None,
            flop_ps,
            byte_ps: 0.0,
            exchange_ps: 0.0,
            core_us: 0.0,
            gpu_us: 0.0,
            sequential_flops: 0.0,
            speedups: BTreeMap::new(),
        }
    }

    /// Whether it was measured on enough cores to choose among `threads`.
    #[inline]
    pub fn covers(&self, threads: usize) -> bool {
        self.threads.is_none_or(|measured| measured.get() > 1 && threads <= 2 * measured.get() as usize)
    }

    /// The seconds that more workers divide among them, and those that they do not.
    #[inline]
    fn parts(&self, work: Work) -> (f64, f64) {
        let exchange = 1e-12 * self.exchange_ps * work.bytes;
        (1e-12 * (self.flop_ps * work.flops + self.byte_ps * work.bytes) - exchange, exchange)
    }

    /// The formula, with the S of each GPU in `speedups`.
    #[inline]
    pub fn seconds(&self, work: Work, cores: usize, speedups: &[f64]) -> f64 {
        let management = 1e-6 * (self.core_us * cores as f64 + self.gpu_us * speedups.len() as f64);
        let (divided, whole) = self.parts(work);
        divided / (cores as f64 + speedups.iter().sum::<f64>()) + whole + management
    }

    /// The c, up to `most`, that gives the least time; or 1 below the crossover.
    #[inline]
    pub fn best_cores(&self, work: Work, most: usize, speedups: &[f64]) -> usize {
        if work.flops <= self.sequential_flops {
            return 1;
        }
        // The time is convex in c, so the answer is a whole number beside the zero of its derivative.
        // The floor and the clamp keep the caller's floating-point flags down, and its traps from firing.
        let core_seconds = (1e-6 * self.core_us).max(1e-30);
        let ideal = (self.parts(work).0.max(0.0) / core_seconds).sqrt() - speedups.iter().sum::<f64>();
        let fewer = ideal.clamp(1.0, most.max(1) as f64) as usize;
        let is_more_faster =
            fewer < most && self.seconds(work, fewer + 1, speedups) < self.seconds(work, fewer, speedups);
        fewer + usize::from(is_more_faster)
    }

    /// The best use of up to `most_cores` cores and of GPUs with these S. Shares follow speeds, so all end together.
    pub fn split(&self, work: Work, most_cores: usize, speedups: &[f64]) -> Split {
        let mut order: Vec<usize> = (0..speedups.len()).collect();
        order.sort_by(|&a, &b| speedups[b].total_cmp(&speedups[a]));
        let fastest_first: Vec<f64> = order.iter().map(|&gpu| speedups[gpu]).collect();
        let with_gpus = |count: usize| {
            let used = &fastest_first[..count];
            let cores = self.best_cores(work, most_cores, used);
            let (total, mut gpu_shares) = (cores as f64 + used.iter().sum::<f64>(), vec![0.0; speedups.len()]);
            order[..count].iter().for_each(|&gpu| gpu_shares[gpu] = speedups[gpu] / total);
            Split { cores, cpu_share: cores as f64 / total, gpu_shares, seconds: self.seconds(work, cores, used) }
        };
        let splits = (1..=speedups.len()).map(with_gpus);
        splits.fold(with_gpus(0), |best, split| if split.seconds < best.seconds { split } else { best })
    }
}

impl Profile {
    /// How to share `calls` calls in a row among up to `threads` cores and `gpus`, if operands stay where they are.
    ///
    /// Whatever the database has not fitted is estimated from the models of the kernels and links.
    pub fn split(&self, name: RoutineName, shape: Shape, calls: usize, threads: usize, gpus: &[&GpuModel]) -> Split {
        let work = Work::of(name, shape);
        let product = Load { kind: KernelKind::Gemm, precision: name.0, flops: name.1.flops(shape).max(1.0), bytes: 0 };
        let core_seconds = self.tasks.core.seconds(product);
        let mut scaling = self.scaling(name).cloned().unwrap_or_else(|| {
            let flop_ps = 1e12 * core_seconds / work.flops.max(1.0);
            // A second core then starts to pay at twice `thread_flops`, as it does without a model.
            let core_us = 1e-6 * flop_ps * self.limits.thread_flops as f64;
            Scaling { core_us, ..Scaling::ideal(name, flop_ps) }
        });
        let mut speedups = Vec::new();
        for gpu in gpus {
            speedups.push(scaling.speedups.get(&gpu.name).map_or_else(
                || {
                    scaling.gpu_us = scaling.gpu_us.max(gpu.link.latency_us + gpu.processor.default.latency_us);
                    let transfers = gpu.link.seconds(work.bytes as usize, threads) / calls.max(1) as f64;
                    core_seconds / (gpu.processor.seconds(product) + transfers)
                },
                |fitted| fitted.0,
            ));
        }
        scaling.split(work.times(calls), threads, &speedups)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Description;
    use crate::machine::Topology;
    use crate::matrix::Precision;
    use crate::testing::Random;
    use crate::tuning::{Database, Routine};

    const DGEMM: RoutineName = RoutineName(Precision::D, Routine::Gemm);

    fn profile(entries: &str) -> Profile {
        let text = format!(
            "format = 1\n[[machine]]\ncpu = 'any'\nentry = [{entries}]\n[[machine.model]]\nroutine = 'dgemm'
             threads = 16\nflop_ps = 20\ncore_us = 10\ngpu_us = 1000\nspeedups = {{ big = 55, small = 35 }}"
        );
        Profile::new(Topology::MODEST, &Database::parse(&text).unwrap().machine[0])
    }

    fn gpu(name: &str) -> GpuModel {
        let name = name.into();
        GpuModel::nominal(&Description {
            name,
            capacity_bytes: 0,
            free_bytes: 0,
            chunk_bytes: 0,
            gflops: 3500.0,
            single_speedup: 2.0,
        })
    }

    #[test]
    fn shares_follow_speeds_and_small_jobs_stay_off_the_gpus() {
        let split = |order| profile("").split(DGEMM, [order; 3], 1, 10, &[&gpu("small"), &gpu("big")]);
        let large = split(5000);
        assert_eq!((large.cores, large.cpu_share, large.gpu_shares), (10, 0.1, vec![0.35, 0.55]));
        assert!((large.seconds - (5.0 / 100.0 + 10.0 * 10e-6 + 2.0 * 1e-3)).abs() < 1e-12);
        assert_eq!(split(1000).gpu_shares, [0.0, 55.0 / (55.0 + split(1000).cores as f64)]);
        assert_eq!((split(100).cores, split(100).gpu_shares), (2, vec![0.0, 0.0]));
    }

    #[test]
    fn an_unfitted_gpu_gains_as_its_transfers_are_spread_over_more_calls() {
        let profile = Profile::derived(Topology::MODEST);
        let share = |calls| profile.split(DGEMM, [2000; 3], calls, 4, &[&gpu("new")]).gpu_shares[0];
        assert!(0.5 < share(1) && share(1) < share(10) && share(10) < 100.0 / 104.0);
        assert_eq!(profile.split(DGEMM, [0; 3], 0, 4, &[&gpu("new")]).cpu_share, 1.0);
    }

    #[test]
    fn no_number_of_cores_beats_the_chosen_one() {
        let (mut random, profile) = (Random::new(3), profile(""));
        for _ in 0..300 {
            let core_us = random.pick(&[0.0, 0.3, 10.0, 1e4]);
            let scaling =
                Scaling { core_us, exchange_ps: random.pick(&[0.0, 200.0]), ..profile.scaling(DGEMM).unwrap().clone() };
            let (work, most) = (Work::of(DGEMM, [1 + random.below(900); 3]), 1 + random.below(64));
            let speedups = vec![7.5; random.below(3)];
            let chosen = scaling.best_cores(work, most, &speedups);
            let seconds = |cores| scaling.seconds(work, cores, &speedups);
            assert!(chosen <= most && (1..=most).all(|cores| seconds(chosen) <= seconds(cores)));
        }
    }

    #[test]
    fn neither_a_call_below_the_crossover_nor_a_model_of_one_core_gets_a_second() {
        let scaling = Scaling { sequential_flops: 2e6, ..Scaling::ideal(DGEMM, 20.0) };
        assert!(!Scaling { threads: NonZeroU32::new(1), ..scaling.clone() }.covers(2));
        assert_eq!([100, 101].map(|order| scaling.best_cores(Work::of(DGEMM, [order; 3]), 8, &[])), [1, 8]);
    }

    #[test]
    fn the_model_chooses_the_cores_unless_an_entry_does() {
        let threads = |entries, allowed| profile(entries).plan(DGEMM, [200; 3], allowed).threads;
        assert_eq!([threads("", 16), threads("", 4), threads("", 64)], [6, 4, 64]);
        assert_eq!(threads("{ routine = 'dgemm', shape = [9, 9, 9], kc = 7 }", 16), 6);
        assert_eq!(threads("{ routine = 'dgemm', shape = [9, 9, 9], cores = 11 }", 16), 11);
    }
}
