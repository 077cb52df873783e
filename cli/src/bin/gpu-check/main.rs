//! `gpu-check`: checks every GPU routine, and times it from host memory beside cuBLAS on resident data.

mod problem;

use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use clap::Parser;
use tenon::context::{Context, Ctx};
use tenon::device::{Element, Layout, MAX_DEVICES, Selection, cuda};
use tenon::flow::Call;
use tenon::machine::{Topology, warn};
use tenon::matrix::{C32, C64, Precision};
use tenon::tuning::{Cost, Database, Overrides, Policy, Processor, Profile, Route, Routine, RoutineName};
use tenon_cli::resident;

use self::problem::{Outcome, Problem};

const ROUTINES: [Routine; 6] =
    [Routine::Gemm, Routine::Syrk, Routine::Trsm, Routine::Potrf, Routine::Getrf, Routine::Geqrf];
/// Dgemm of this size, from host memory, must reach this share of resident cuBLAS.
const TARGET: (usize, f64) = (16384, 0.85);
/// Those with time models give the GPUs all that they can run; the others mix in the cores.
const POLICIES: [Policy; 5] = [Policy::Dmdas, Policy::Dmdas, Policy::Eager, Policy::Dm, Policy::Lws];
/// The checks cut matrices into about this many tiles across.
const TILES: usize = 5;

/// Checks Tenon's GPU routines, and times them beside cuBLAS with transfers included
#[derive(Parser)]
#[command(name = "gpu-check", version)]
struct Arguments {
    /// The order of the matrices that are checked; 0 skips the checks
    #[arg(long, default_value_t = 1200, value_parser = clap::value_parser!(u16).range(..=20_000))]
    check_size: u16,
    /// The orders of the matrices that are timed, separated by commas; 0 skips the timing
    #[arg(long, default_value = "16384", value_delimiter = ',')]
    size: Vec<u16>,
    /// Timed runs of each routine, after one to warm up
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Only measure the first GPU's time model, and print it as TOML
    #[arg(long)]
    model: bool,
    /// The routines to time [default: all in double precision]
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
    warnings.iter().for_each(warn);
    let gpu = cuda::gpus().context("there is no GPU to check")?.first().context("there is no GPU to check")?;
    if arguments.model {
        print!("{}", resident::model(context.ctx(), gpu)?.to_toml());
        return Ok(true);
    }
    println!("{}, with {} cores", resident::name(gpu)?, context.ctx().threads());
    let mut is_right = true;
    if arguments.check_size > 0 {
        println!("\nroutine  cases  tasks on GPUs  evictions  worst residual / bound");
        for name in
            Precision::ALL.into_iter().flat_map(|precision| ROUTINES.map(|routine| RoutineName(precision, routine)))
        {
            is_right &= check(context.ctx(), name, arguments.check_size.into())?;
        }
    }
    let all = ROUTINES.map(|routine| RoutineName(Precision::D, routine));
    for size in arguments.size.iter().map(|&size| usize::from(size)).filter(|&size| size > 0) {
        println!("\nn = {size}, median of {} runs from pageable host memory", arguments.runs);
        println!("routine        ms   GFLOP/s  cuBLAS resident   share  residual / bound");
        for &name in if arguments.routines.is_empty() { &all[..] } else { &arguments.routines } {
            is_right &= time(&context, gpu, name, size, arguments.runs.into())?;
        }
    }
    Ok(is_right)
}

fn solve(context: &Context, problem: &Problem, runs: usize) -> Result<Outcome> {
    let solve = [Problem::solve::<f32>, Problem::solve::<f64>, Problem::solve::<C32>, Problem::solve::<C64>];
    solve[problem.name.0 as usize](problem, context.ctx(), runs)
}

/// Every variant of a routine, under several policies, and with a memory too small for it half the time.
fn check(ctx: Ctx, name: RoutineName, size: usize) -> Result<bool> {
    let tile = (size / TILES).max(2);
    let entry = format!("routine = '{name}', shape = [1, 1, 1], gpus = 1, tile = {tile}, inner = {}", tile / 2 + 1);
    let database = Database::parse(&format!("format = 1\n[[machine]]\ncpu = 'any'\nentry = [{{ {entry} }}]"))?;
    let (problems, mut totals, mut worst) = (Problem::variants(name, size), [0; 2], 0.0f64);
    for (index, problem) in problems.iter().enumerate() {
        let (rows, slots) = if name.1.is_by_columns() { (problem.shape[0], 6) } else { (tile, 7) };
        let layout = Layout { element: Element::Scalar(name.0), rows, cols: tile, triangle: None };
        let memory = if index % 2 == 1 { slots * layout.device_bytes().next_multiple_of(256) } else { usize::MAX };
        let (policy, devices) =
            (Some(POLICIES[index % POLICIES.len()]), Selection::Cuda { count: MAX_DEVICES, memory });
        let mut profile = Profile::new(Topology::detect(), &database.machine[0]);
        // Cores that look hopelessly slow leave even small tiles to the GPUs.
        profile.tasks.core = Processor { single_speedup: 1.0, default: Cost::new(1e-3, 1e6), kernels: [].into() };
        profile.tasks.set_overrides(Overrides { route: Some(Route::Tasks), policy, devices, trace: None });
        let Outcome { report, residual, .. } = solve(&Context::new(ctx.isa(), profile, ctx.threads()), problem, 1)?;
        if let Some((_, fault)) = report.fault {
            bail!("the GPU failed in {problem:?}: {fault}");
        }
        if residual > 1.0 {
            println!("WRONG by {residual:.3e} times the bound: {problem:?}");
        }
        (totals[0], totals[1]) = (totals[0] + report.device_tasks.iter().sum::<usize>(), totals[1] + report.evictions);
        worst = worst.max(residual);
    }
    let (name, verdict) = (name.to_string(), if totals[0] == 0 { "  NOTHING RAN ON A GPU" } else { "" });
    println!("{name:<8} {:>5} {:>14} {:>10} {worst:>23.3}{verdict}", problems.len(), totals[0], totals[1]);
    Ok(worst <= 1.0 && totals[0] > 0)
}

/// Times a routine with the settings that a user's program would get.
fn time(context: &Context, gpu: &'static cuda::Gpu, name: RoutineName, size: usize, runs: usize) -> Result<bool> {
    let problem = Problem::typical(name, size)?;
    let gflops = |seconds: f64| name.1.flops([size; 3]) * if name.0.is_complex() { 4e-9 } else { 1e-9 } / seconds;
    let Outcome { seconds, report, residual } = solve(context, &problem, 1 + runs)?;
    let call = Call { name: problem.name, shape: problem.shape, kernel: problem.kernel };
    let reference = resident::routine_seconds(context.ctx(), gpu, call, problem.input_sizes(), runs)?;
    let beside = reference.map_or(format!("{:>16} {:>7}", "-", "-"), |reference| {
        format!("{:>16.0} {:>6.1}%", gflops(reference), 100.0 * reference / seconds)
    });
    let place = if report.device_tasks.iter().sum::<usize>() == 0 { "  (on the CPU)" } else { "" };
    println!(
        "{:<8} {:>8.1} {:>9.0} {beside} {residual:>17.3}{place}",
        name.to_string(),
        1e3 * seconds,
        gflops(seconds)
    );
    if let Some(reference) = reference.filter(|_| name == RoutineName(Precision::D, Routine::Gemm) && size == TARGET.0)
    {
        let verdict = if reference / seconds >= TARGET.1 { "met" } else { "missed" };
        println!("         the target of {:.0}% is {verdict}", 100.0 * TARGET.1);
    }
    Ok(residual <= 1.0 && report.fault.is_none())
}
