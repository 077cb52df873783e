//! `gpu-check`: checks every GPU routine, and times it beside the other ways to make the same call.

mod checks;
mod nvblas;
mod problem;
mod timing;

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::Parser;
use tenon::context::Context;
use tenon::device::{MAX_DEVICES, Selection, cuda};
use tenon::machine::warn;
use tenon::matrix::Precision;
use tenon::trials::Trial;
use tenon::tuning::{Overrides, Route, Routine, RoutineName};
use tenon_cli::resident;

const ROUTINES: [Routine; 6] =
    [Routine::Gemm, Routine::Syrk, Routine::Trsm, Routine::Potrf, Routine::Getrf, Routine::Geqrf];

/// Checks Tenon's GPU routines, and times them beside plain cuBLAS and cuSOLVER calls and beside the cores
#[derive(Parser)]
#[command(name = "gpu-check", version)]
struct Arguments {
    /// The order of the matrices that are checked; 0 skips the checks
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u16).range(..=20_000))]
    check_size: u16,
    /// The orders at which products and factorizations are timed, separated by commas; 0 skips them
    #[arg(long, default_value = "16384,32768", value_delimiter = ',')]
    size: Vec<u16>,
    /// The largest order that the cores are given. The other routines are timed at this order; 0 skips them
    #[arg(long, default_value_t = 6000)]
    core_size: u16,
    /// Timed runs of each product and factorization, after one to warm up
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Only measure the first GPU's time model, and print it as TOML
    #[arg(long)]
    model: bool,
    /// Only time NVBLAS's dgemm at this order, and print the seconds
    #[arg(long, hide = true)]
    nvblas: Option<u16>,
    /// The products and factorizations to time [default: all in double precision]
    #[arg(value_parser = |text: &str| RoutineName::try_from(text.to_owned()))]
    routines: Vec<RoutineName>,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => eprintln!("gpu-check: FAILED"),
        Err(error) => eprintln!("gpu-check: {error:#}"),
    }
    ExitCode::FAILURE
}

fn run(arguments: &Arguments) -> Result<bool> {
    let (context, warnings) = Context::from_environment();
    if let Some(order) = arguments.nvblas {
        return nvblas::serve(context.ctx(), order.into(), arguments.runs.into()).map(|()| true);
    }
    warnings.iter().for_each(warn);
    let gpu = cuda::gpus().context("there is no GPU to check")?.first().context("there is no GPU to check")?;
    if arguments.model {
        print!("{}", resident::model(context.ctx(), gpu)?.to_toml());
        return Ok(true);
    }
    if let Some(name) = arguments.routines.iter().find(|name| !ROUTINES.contains(&name.1)) {
        anyhow::bail!("{name} is timed with the other routines, at --core-size");
    }
    println!("{}, with {} cores", resident::name(gpu)?, context.ctx().threads());
    let (devices, trace) = (Selection::Cuda { count: MAX_DEVICES, memory: usize::MAX }, None);
    let asked = context.profile().tasks.overrides().clone();
    let named =
        if asked.devices.is_named() { asked } else { Overrides { route: Some(Route::Tasks), devices, ..asked } };
    let [with_gpus, cores] =
        [named, Overrides { route: Some(Route::Multicore), policy: None, devices: Selection::None, trace }].map(
            |overrides| {
                let mut profile = context.profile().clone();
                profile.tasks.set_overrides(overrides);
                Context::new(context.isa(), profile, context.ctx().threads())
            },
        );

    let (mut is_right, check_size, core_size) = (true, arguments.check_size.into(), arguments.core_size.into());
    if check_size > 0 {
        println!("\nroutine  cases  on GPUs  worst error / bound");
        for precision in Precision::ALL {
            for routine in ROUTINES {
                is_right &= checks::by_residual(cores.ctx(), RoutineName(precision, routine), check_size)?;
            }
            Trial::ALL
                .iter()
                .for_each(|&trial| is_right &= checks::beside_cores(cores.ctx(), trial, precision, check_size));
        }
    }
    let all = ROUTINES.map(|routine| RoutineName(Precision::D, routine));
    let race =
        timing::Race { gpu, with_gpus: with_gpus.ctx(), cores: cores.ctx(), core_size, runs: arguments.runs.into() };
    for size in arguments.size.iter().map(|&size| usize::from(size)).filter(|&size| size > 0) {
        is_right &= race.main_routines(if arguments.routines.is_empty() { &all } else { &arguments.routines }, size)?;
    }
    if core_size > 0 && arguments.routines.is_empty() {
        is_right &= race.other_routines();
    }
    // The cores finish for a GPU that fails, so right answers do not show that it has survived.
    resident::name(gpu)?;
    Ok(is_right)
}
