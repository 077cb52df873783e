//! Times calls from pageable host memory, and checks their answers too.

use std::time::Instant;

use anyhow::{Context as _, Result};
use tenon::context::Ctx;
use tenon::device::cuda::Gpu;
use tenon::lapack::test_problem::{Variant, test_problem};
use tenon::matrix::Precision;
use tenon::trials::Trial;
use tenon::tuning::{Routine, RoutineName};
use tenon_cli::resident::{Plain, plain_call};

use crate::nvblas;
use crate::problem::{Outcome, Problem};

/// At these orders dgemm must reach this share of resident cuBLAS, and the factorizations this many times the baseline.
const TARGET_ORDERS: [usize; 2] = [16384, 32768];
const OF_RESIDENT: f64 = 0.85;
const OVER_BASELINE: f64 = 1.5;

pub struct Race<'a> {
    pub gpu: &'static Gpu,
    pub with_gpus: Ctx<'a>,
    pub cores: Ctx<'a>,
    pub core_size: usize,
    pub runs: usize,
}

impl Race<'_> {
    pub fn main_routines(&self, names: &[RoutineName], size: usize) -> Result<bool> {
        let core_size = self.core_size.min(size);
        println!(
            "\nGFLOP/s at n = {size}, the median of {} runs; the cores have one run at n = {core_size}",
            self.runs
        );
        println!(
            "routine     Tenon  baseline  resident     cores    NVBLAS  of resident  over baseline  error / bound"
        );
        names.iter().try_fold(true, |is_right, &name| Ok(self.main_routine(name, size, core_size)? && is_right))
    }

    fn main_routine(&self, name: RoutineName, size: usize, core_size: usize) -> Result<bool> {
        let Outcome { seconds, report, residual } =
            Problem::typical(name, size).solve(self.with_gpus, 1 + self.runs)?;
        let Plain { resident_seconds, baseline_seconds } =
            plain_call(self.cores, self.gpu, name, [size; 3], self.runs)?;
        let on_cores = (core_size > 0).then(|| self.core_seconds(name, core_size)).transpose()?;
        let is_dgemm = name == RoutineName(Precision::D, Routine::Gemm);
        let through_nvblas = if is_dgemm { nvblas::seconds(size, self.runs)? } else { None };

        print!("{:<7}", name.to_string());
        let on_gpu = [seconds, baseline_seconds, resident_seconds].map(|seconds| (size, Some(seconds)));
        for (order, seconds) in on_gpu.into_iter().chain([(core_size, on_cores), (size, through_nvblas)]) {
            let gigaflops = name.1.flops([order; 3]) * if name.0.is_complex() { 4e-9 } else { 1e-9 };
            print!("{:>10}", seconds.map_or("-".into(), |seconds| format!("{:.0}", gigaflops / seconds)));
        }
        let [of_resident, over_baseline] = [resident_seconds, baseline_seconds].map(|theirs| theirs / seconds);
        let meets_target = match name.1 {
            _ if name.0 != Precision::D || !TARGET_ORDERS.contains(&size) => None,
            Routine::Gemm => Some(of_resident >= OF_RESIDENT),
            Routine::Potrf | Routine::Getrf | Routine::Geqrf => Some(over_baseline >= OVER_BASELINE),
            _ => None,
        };
        let remark = match meets_target {
            _ if report.device_tasks.iter().all(|&tasks| tasks == 0) => "  (on the cores)",
            Some(true) => "  target met",
            Some(false) => "  target missed",
            None => "",
        };
        println!("{of_resident:>13.2} {over_baseline:>14.2} {residual:>14.3}{remark}");
        Ok(residual <= 1.0 && report.fault.is_none())
    }

    fn core_seconds(&self, name: RoutineName, order: usize) -> Result<f64> {
        let mut call = test_problem(name, Variant::Plain, [order; 3]).context("there is not enough memory")?;
        call.restore();
        let start = Instant::now();
        call.run(self.cores);
        Ok(start.elapsed().as_secs_f64())
    }

    pub fn other_routines(&self) -> bool {
        println!(
            "\nSeconds at n = {}, one run each\nroutine      Tenon     cores  speed-up  error / bound",
            self.core_size
        );
        Trial::ALL.into_iter().fold(true, |is_right, trial| {
            let [ours, theirs] =
                [self.with_gpus, self.cores].map(|ctx| trial.run(ctx, self.cores, Precision::D, self.core_size, 0));
            let ([with, without], error) =
                ([&ours, &theirs].map(|each| each.record.time.as_secs_f64()), ours.error(&theirs));
            let remark = if ours.used_devices() { "" } else { "  (on the cores)" };
            println!(
                "{:<8} {with:>9.3} {without:>9.3} {:>9.2} {error:>14.3}{remark}",
                trial.name(Precision::D),
                without / with
            );
            is_right && error <= 1.0
        })
    }
}
