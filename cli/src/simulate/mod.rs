//! `tenon simulate`: the library's own task programs and policies, in virtual time.

mod local;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use tenon::device::KernelKind;
use tenon::device::cuda::CHUNK_BYTES;
use tenon::flow::{Call, Program, Tiling};
use tenon::machine::Topology;
use tenon::runtime::trace::Trace;
use tenon::runtime::{Report, Setup, Unit, simulate};
use tenon::tuning::{Card, Load, Platform, Policy, Profile, Routine, RoutineName, Shape};
use tenon_command::files::cannot_write;

pub use self::local::Local;

const SHIPPED: [(&str, &str); 2] = [
    ("jupiter", include_str!("../../../platforms/jupiter.toml")),
    ("h100", include_str!("../../../platforms/h100.toml")),
];
/// Each chunk of a transfer is an event, so this bounds the time that a simulation takes.
const MAX_SIZE: usize = 200_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// s, d, c or z before gemm, syrk, herk, trsm, potrf, getrf or geqrf
    #[arg(value_parser = |text: &str| RoutineName::try_from(text.to_owned()))]
    routine: RoutineName,
    /// N for square matrices; or M N K for gemm, N K for syrk, M N for trsm, getrf and geqrf
    #[arg(required = true, num_args = 1..=3)]
    sizes: Vec<NonZeroUsize>,
    /// jupiter, h100, a description's file, or local for this machine's cores, which are timed first
    #[arg(long, default_value = "local")]
    platform: String,
    /// Policies to compare, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    policy: Vec<Policy>,
    /// Tile sizes to compare, separated by commas [default: the library's choice]
    #[arg(long, value_delimiter = ',')]
    tile: Vec<NonZeroUsize>,
    /// The inner block of QR [default: the library's choice]
    #[arg(long)]
    inner: Option<NonZeroUsize>,
    /// Use only this many cores
    #[arg(long)]
    cores: Option<NonZeroUsize>,
    /// Use only the first so many GPUs
    #[arg(long)]
    gpus: Option<usize>,
    /// Also run each case for real, and show the error of the prediction (local platform only)
    #[arg(long)]
    measure: bool,
    /// Compare with one resident call on the first GPU, and with that between two copies at this many GB/s
    #[arg(long, value_name = "GB_PER_S", value_parser = positive, conflicts_with = "measure")]
    baseline: Option<f64>,
    /// Write the simulated runs, one after another, as a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print the platform's description, with the kernel times for the first tile size, and stop
    #[arg(long)]
    describe: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let name = arguments.routine;
    let shape = shape(name.1, &arguments.sizes, MAX_SIZE)?;
    let call = Call::typical(name, shape).with_context(|| format!("{name} has no task program"))?;
    let local = (arguments.platform == "local").then(Local::new);
    ensure!(local.is_some() || !arguments.measure, "--measure needs --platform local");
    let mut platform = local.as_ref().map_or_else(|| load(&arguments.platform), Local::platform)?;
    let cores = at_most(arguments.cores.map(usize::from), platform.cores.get().into(), "cores")?;
    let gpus = at_most(arguments.gpus, platform.gpus().count(), "GPUs")?;
    let cards: Vec<Card> = platform.gpus().take(gpus).cloned().collect();
    ensure!(arguments.baseline.is_none() || gpus > 0, "--baseline needs a platform with a GPU");
    let policies = if arguments.policy.is_empty() { &Policy::ALL[..] } else { &arguments.policy };

    let mut trace = match &arguments.trace {
        Some(path) => Some((Trace::create(path).with_context(|| cannot_write(path))?, 0.0)),
        None => None,
    };
    let mut out = io::stdout().lock();
    for (index, tiling) in tilings(arguments, &call, &platform, cores, &cards).into_iter().enumerate() {
        if let Some(local) = &local {
            platform.core = local.calibrate(&call, tiling, cores)?;
        }
        if arguments.describe {
            write!(out, "{}", platform.to_toml())?;
            break;
        }
        if index == 0 {
            let ([m, n, k], machine) = (call.shape, platform.name.escape_debug());
            writeln!(out, "{name} {m}×{n}×{k} simulated on {cores} cores and {gpus} GPUs of {machine}")?;
            let measured = if arguments.measure { "  measured s   error" } else { "" };
            let compared = if arguments.baseline.is_some() { "  of resident  over baseline" } else { "" };
            writeln!(out, "policy   tile   tasks  on GPUs   GB moved     seconds   GFLOP/s{measured}{compared}")?;
        }
        let program = call.program(tiling);
        for &policy in policies {
            let setup = Setup { policy, cores, core_model: &platform.core, record_spans: trace.is_some() };
            let report = predict(&program, setup, &cards);
            write!(out, "{policy:<6} {:>6} {}", tiling.tile, summary(&call, &report))?;
            if let Some(local) = local.as_ref().filter(|_| arguments.measure) {
                let measured = local.measure(&call, tiling, setup)?;
                write!(out, " {measured:>11.5} {:>+6.1}%", 100.0 * (report.seconds / measured - 1.0))?;
            }
            if let Some(gb_per_s) = arguments.baseline {
                let [resident, baseline] =
                    plain_seconds(&call, &cards[0], gb_per_s).map(|seconds| seconds / report.seconds);
                write!(out, " {resident:>12.3} {baseline:>14.2}")?;
            }
            writeln!(out)?;
            if let Some((trace, clock)) = &mut trace {
                trace
                    .add(0, &format!("{name} {policy} tile {}", tiling.tile), *clock, &report)
                    .context("cannot write the trace")?;
                *clock += report.seconds;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A shape from the sizes on a command line.
pub fn shape(routine: Routine, sizes: &[NonZeroUsize], largest: usize) -> Result<Shape> {
    let sizes: Vec<usize> = sizes.iter().map(|size| size.get()).collect();
    ensure!(sizes.iter().all(|&size| size <= largest), "sizes are limited to {largest}");
    Ok(match (routine, &sizes[..]) {
        (_, &[n]) => [n; 3],
        (Routine::Gemm, &[m, n, k]) => [m, n, k],
        (Routine::Syrk, &[n, k]) => [n, n, k],
        (Routine::Trsm | Routine::Trmm, &[m, n]) => [m, n, m],
        (Routine::Getrf | Routine::Geqrf, &[m, n]) => [m, n, m.min(n)],
        _ => bail!("{} does not take {} sizes; see --help", routine.name(), sizes.len()),
    })
}

pub fn load(name: &str) -> Result<Platform> {
    let shipped = SHIPPED.iter().find(|(known, _)| *known == name);
    let platform = shipped.map_or_else(|| Platform::read(Path::new(name)), |(_, text)| Platform::parse(text));
    platform.map_err(|cause| anyhow!("cannot use the platform {name:?}: {cause}"))
}

fn at_most(asked: Option<usize>, present: usize, what: &str) -> Result<usize> {
    ensure!(asked.is_none_or(|asked| asked <= present), "the platform has only {present} {what}");
    Ok(asked.unwrap_or(present))
}

pub fn bytes_of(card: &Card) -> usize {
    (card.memory_gb * 1e9) as usize
}

/// The tile sizes asked for, or the library's own, fitted as the library would fit them.
fn tilings(arguments: &Arguments, call: &Call, platform: &Platform, cores: usize, cards: &[Card]) -> Vec<Tiling> {
    let mut settings = Profile::derived(Topology::MODEST).tasks;
    settings.core = platform.core.clone();
    let plan =
        settings.derived_plan(call.name, call.shape, cores, &cards.iter().map(|card| &card.model).collect::<Vec<_>>());
    let tiles = arguments.tile.iter().map(|tile| tile.get()).chain(arguments.tile.is_empty().then_some(plan.tile));
    let (inner, smallest) = (arguments.inner.map_or(plan.inner, usize::from), cards.iter().map(bytes_of).min());
    tiles.map(|tile| Tiling::fit(call, tile, inner, smallest)).collect()
}

pub fn predict(program: &Program, setup: Setup, cards: &[Card]) -> Report {
    let units = cards.iter().map(|card| Unit {
        model: &card.model,
        slots: program.graph.slots_within(bytes_of(card)),
        chunk_bytes: CHUNK_BYTES,
    });
    let mut report = simulate(&program.graph, setup, &units.filter(|unit| unit.slots > 0).collect::<Vec<_>>());
    if let Some(epilogue) = &program.epilogue {
        report.append(simulate(epilogue, setup, &[]));
    }
    report
}

/// One library call, taken to run at the speed of gemm; and the same with its arrays copied in and its result copied out.
fn plain_seconds(call: &Call, card: &Card, gb_per_s: f64) -> [f64; 2] {
    let (RoutineName(precision, routine), [m, n, k]) = (call.name, call.shape);
    let load = Load { kind: KernelKind::Gemm, precision, flops: routine.flops(call.shape), bytes: 0 };
    let inputs = match routine {
        Routine::Gemm => (m + n) * k,
        Routine::Syrk => m * k,
        Routine::Trsm | Routine::Trmm => k * k + m * n,
        Routine::Potrf | Routine::Getrf | Routine::Geqrf => m * n,
    };
    let resident = card.model.processor.seconds(load);
    [resident, resident + 1e-9 * ((inputs + m * n) * precision.bytes()) as f64 / gb_per_s]
}

fn positive(text: &str) -> Result<f64> {
    text.parse().ok().filter(|&rate: &f64| rate > 0.0).context("expected a positive number")
}

fn summary(call: &Call, report: &Report) -> String {
    let (RoutineName(precision, routine), on_gpus) = (call.name, report.device_tasks.iter().sum::<usize>());
    let gflops = routine.flops(call.shape) * if precision.is_complex() { 4e-9 } else { 1e-9 } / report.seconds;
    let (tasks, moved) = (report.core_tasks + on_gpus, (report.uploaded + report.downloaded) as f64 * 1e-9);
    format!("{tasks:>7} {on_gpus:>8} {moved:>10.2} {:>11.5} {gflops:>9.1}", report.seconds)
}
