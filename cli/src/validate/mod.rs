//! `tenon validate`: the database's choices beside an exhaustive search, on sizes that were not trained.

mod searches;

use std::io::{self, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;
use tenon::tuning::{Machine, Platform, Policy, Profile, Routine, RoutineName, Shape};

use crate::tune::benchmarker::ranking;
use crate::tune::case::double;
use crate::tune::notes::Start;
use crate::tune::schedule::MAIN_ROUTINES;
use crate::tune::steps::{blocking, tasks};
use crate::tune::{Benchmarker, Case, new_benchmarker, progress_bar, store};
use tenon_command::median;

/// Each lies about midway between two sizes that are trained.
const MEASURED_ORDERS: [usize; 4] = [190, 385, 840, 1660];
const SIMULATED_ORDERS: [usize; 3] = [1660, 3360, 6700];
/// Beyond this, a search of real calls would take hours.
const MAX_MEASURED_ORDER: usize = 10_000;
/// After each heat of so many rounds, so many candidates go on. The last two have timings of their own.
const HEATS: [(usize, usize); 3] = [(1, 24), (3, 6), (7, 1)];
const FINAL_ROUNDS: usize = 21;
const SURVEY_SECONDS: f64 = 0.03;

#[derive(clap::Args)]
pub struct Arguments {
    /// The database to judge [default: the one that a program would load]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// The orders of the matrices, separated by commas [default: between those that are trained]
    #[arg(long, value_delimiter = ',')]
    sizes: Vec<NonZeroU16>,
    /// Simulate the tasks route with the database's kernel models, instead of measuring
    #[arg(long, conflicts_with = "platform")]
    simulate: bool,
    /// Simulate jupiter, h100 or a description's file, whose profile `tenon tune --platform` made
    #[arg(long, requires = "db")]
    platform: Option<String>,
    /// Compare the six searches instead, in time taken and speed reached, on dgeqrf as tasks
    #[arg(long)]
    searches: bool,
}

#[derive(Serialize)]
struct Validation {
    database: String,
    simulated: bool,
    mean_of_best: f64,
    worst_of_best: f64,
    /// Of the fitted model, as a fraction of the time taken; null without a model.
    median_model_error: Option<f64>,
    cases: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    routine: RoutineName,
    shape: Shape,
    threads: usize,
    candidates: usize,
    chosen: String,
    chosen_gflops: f64,
    best: String,
    best_gflops: f64,
    of_best: f64,
    /// The least that the chosen setting took.
    seconds: f64,
    predicted_seconds: Option<f64>,
}

impl Row {
    fn model_error(&self) -> Option<f64> {
        Some(self.predicted_seconds? / self.seconds - 1.0)
    }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut benchmarker = new_benchmarker(arguments.platform.as_deref())?;
    let (machine, source) = store::profile_of(&benchmarker.host, arguments.db.as_deref())?;
    if arguments.simulate {
        let (name, core) = (benchmarker.host.cpu.clone(), Profile::new(benchmarker.host.topology, &machine).tasks.core);
        benchmarker = Benchmarker::simulated(Platform {
            name,
            cores: NonZeroU16::new(benchmarker.host.threads.try_into()?).unwrap_or(NonZeroU16::MIN),
            core,
            gpu: Vec::new(),
        });
    }
    let mut orders: Vec<usize> = arguments.sizes.iter().map(|size| size.get().into()).collect();
    let is_too_large = !benchmarker.host.is_simulated && orders.iter().any(|&order| order > MAX_MEASURED_ORDER);
    ensure!(!is_too_large, "measured sizes are limited to {MAX_MEASURED_ORDER}; larger ones can be simulated");
    if arguments.searches {
        return searches::run(&mut benchmarker, &machine, orders, arguments.json);
    }
    if orders.is_empty() {
        orders.extend(if benchmarker.host.is_simulated { &SIMULATED_ORDERS[..] } else { &MEASURED_ORDERS });
        // A workload may have had one of them trained.
        for order in &mut orders {
            while machine.entry.iter().any(|entry| entry.shape.iter().all(|size| size.get() as usize == *order)) {
                *order += *order / 20;
            }
        }
    }

    let calls = MAIN_ROUTINES.map(|routine| orders.iter().map(move |&order| (double(routine), [order; 3])));
    let calls: Vec<_> =
        calls.into_iter().flatten().map(|(name, shape)| Case::new(name, shape, benchmarker.host.threads)).collect();
    let (bar, mut cases, mut least) = (progress_bar(calls.len() as u64)?, Vec::new(), vec![f64::INFINITY; calls.len()]);
    for of_one_routine in calls.chunks(orders.len()) {
        for case in of_one_routine {
            bar.set_message(case.to_string());
            cases.push(judge(&mut benchmarker, &machine, case)?);
            bar.inc(1);
        }
        // As in the tuner's surveys, the model is held against the least of timings that lie far apart.
        for (case, least) in calls.iter().zip(&mut least) {
            benchmarker.allow(SURVEY_SECONDS);
            *least = least.min(benchmarker.least_times(case, std::slice::from_ref(&machine))?[0]);
        }
    }
    cases.iter_mut().zip(least).for_each(|(row, least)| row.seconds = row.seconds.min(least));
    bar.finish_and_clear();
    let errors: Vec<f64> = cases.iter().filter_map(Row::model_error).map(f64::abs).collect();
    let validation = Validation {
        database: source.to_string(),
        simulated: benchmarker.host.is_simulated,
        mean_of_best: cases.iter().map(|row| row.of_best).sum::<f64>() / cases.len() as f64,
        worst_of_best: cases.iter().map(|row| row.of_best).fold(1.0, f64::min),
        median_model_error: (!errors.is_empty()).then(|| median(errors)),
        cases,
    };
    if arguments.json {
        writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&validation)?)?;
    } else {
        print(&validation)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Every route and number of cores or GPUs, with every block size that the tuner knows.
fn candidates(benchmarker: &Benchmarker, machine: &Machine, case: &Case) -> Vec<Machine> {
    let (host, mut all) = (&benchmarker.host, Vec::new());
    let usual_mc = host.plan(machine, case).mc;
    for cores in case.core_counts().into_iter().filter(|_| !host.is_simulated) {
        let points = blocking::space(case, usual_mc).into_iter().flat_map(|space| space.points());
        all.extend(points.map(|point| blocking::at(case, &case.on_cores(machine, cores), point)));
    }
    for gpus in 0..=host.gpus.len() {
        let mut space = tasks::space(host, case, gpus);
        if case.routine.1 == Routine::Geqrf {
            // Speed changes slowly with the inner block, and `--searches` tries every one.
            space.ib.retain(|ib| [16, 32, 48, 96, 192].contains(ib));
        }
        for point in space.points() {
            let tiled = tasks::at(case, machine, Start { point, cores: case.threads, gpus });
            let policies = if host.is_simulated || gpus > 0 { &Policy::ALL[..] } else { &[Policy::Dmdas, Policy::Lws] };
            all.extend(policies.iter().map(|&policy| tasks::with_policy(case, &tiled, policy)));
        }
    }
    all
}

fn judge(benchmarker: &mut Benchmarker, machine: &Machine, case: &Case) -> Result<Row> {
    let all = candidates(benchmarker, machine, case);
    let mut left: Vec<&Machine> = all.iter().collect();
    benchmarker.times(&[*case], &[machine], 2)?;
    for (rounds, survivors) in HEATS {
        let order = ranking(&benchmarker.times(&[*case], &left, rounds)?);
        left = order.into_iter().take(survivors).map(|index| left[index]).collect();
    }
    let times = benchmarker.times(&[*case], &[machine, left[0]], FINAL_ROUNDS)?;
    let (best, best_seconds) = if times[1] < times[0] { (left[0], times[1]) } else { (machine, times[0]) };
    let chosen = benchmarker.host.setting_of(machine, case);
    Ok(Row {
        routine: case.routine,
        shape: case.shape,
        threads: case.threads,
        candidates: all.len(),
        chosen: chosen.to_string(),
        chosen_gflops: case.gflops(times[0]),
        best: benchmarker.host.setting_of(best, case).to_string(),
        best_gflops: case.gflops(best_seconds),
        of_best: best_seconds / times[0],
        seconds: times[0],
        predicted_seconds: benchmarker.host.predicted_seconds(&benchmarker.host.profile(machine, case), case, &chosen),
    })
}

fn print(validation: &Validation) -> Result<()> {
    let Validation { database, simulated, mean_of_best, worst_of_best, median_model_error, cases } = validation;
    let (mut out, width) = (io::stdout().lock(), cases.iter().map(|row| row.chosen.chars().count()).max().unwrap_or(0));
    writeln!(out, "{database}, {}", if *simulated { "simulated" } else { "measured" })?;
    writeln!(out, "routine      n  GFLOP/s  of best   model  {:width$}  best", "chosen")?;
    for row in cases {
        let Row { routine, shape: [order, ..], chosen_gflops, of_best, chosen, best, .. } = row;
        let error = row.model_error().map_or("-".into(), |error| format!("{:+.1}%", 100.0 * error));
        let best = if best == chosen { "the same" } else { best };
        writeln!(out, "{routine}  {order:>6} {chosen_gflops:>8.1} {of_best:>8.3} {error:>7}  {chosen:width$}  {best}")?;
    }
    writeln!(out, "Of the exhaustive best: mean {mean_of_best:.3}, worst {worst_of_best:.3}.")?;
    if let Some(error) = median_model_error {
        writeln!(out, "The model's median error is {:.1}%.", 100.0 * error)?;
    }
    Ok(())
}
