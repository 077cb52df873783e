//! `tenon validate --searches`: what each of the six searches costs, and what it finds.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use tenon::tuning::{Machine, Routine};

use super::FINAL_ROUNDS;
use crate::tune::case::double;
use crate::tune::notes::Start;
use crate::tune::search::Strategy;
use crate::tune::steps::blocking::FINALISTS;
use crate::tune::steps::tasks;
use crate::tune::{Benchmarker, Case, progress_bar};

const MEASURED_ORDERS: [usize; 3] = [700, 900, 1150];
const SIMULATED_ORDERS: [usize; 3] = [4000, 6000, 8000];
const ROUNDS: usize = 2;

/// The fractions are of what `Exhaustive_NB+IB` took and reached.
#[derive(Serialize)]
struct Row {
    search: String,
    points: usize,
    seconds: f64,
    time_fraction: f64,
    mean_of_best: f64,
    worst_of_best: f64,
}

pub fn run(
    benchmarker: &mut Benchmarker,
    machine: &Machine,
    mut orders: Vec<usize>,
    is_json: bool,
) -> Result<ExitCode> {
    if orders.is_empty() {
        orders.extend(if benchmarker.host.is_simulated { SIMULATED_ORDERS } else { MEASURED_ORDERS });
    }
    orders.sort_unstable();
    let cases: Vec<_> =
        orders.iter().map(|&order| Case::new(double(Routine::Geqrf), [order; 3], benchmarker.host.threads)).collect();
    let (strategies, mut rows) = (Strategy::value_variants(), Vec::new());
    let (bar, mut winners) = (progress_bar(strategies.len() as u64)?, vec![Vec::new(); cases.len()]);
    for &strategy in strategies {
        bar.set_message(strategy.name());
        let (start, mut last, mut points) = (Instant::now(), None, 0);
        for (case, winners) in cases.iter().zip(&mut winners) {
            let (cores, gpus) = (case.threads, benchmarker.host.gpus.len());
            let (anchor, at) =
                (case.as_tasks(machine, cores, gpus), |point| tasks::at(case, machine, Start { point, cores, gpus }));
            let space = tasks::space(&benchmarker.host, case, gpus);
            let visited =
                strategy.search(&space, last, |point| benchmarker.ratio(&[*case], &at(point), &anchor, ROUNDS))?;
            let finalists: Vec<_> = visited.iter().take(FINALISTS).map(|found| at(found.0)).collect();
            let best = visited[benchmarker.fastest(&[*case], &finalists, 2 * ROUNDS)?].0;
            winners.push(at(best));
            (last, points) = (Some(best), points + visited.len());
        }
        let seconds = start.elapsed().as_secs_f64();
        rows.push(Row {
            search: strategy.name(),
            points,
            seconds,
            time_fraction: 0.0,
            mean_of_best: 0.0,
            worst_of_best: f64::MAX,
        });
        bar.inc(1);
    }
    let exhaustive = Strategy::ExhaustiveNbIb as usize;
    let longest = rows[exhaustive].seconds;
    for (case, winners) in cases.iter().zip(&winners) {
        let times = benchmarker.times(&[*case], &winners.iter().collect::<Vec<_>>(), FINAL_ROUNDS)?;
        for (row, time) in rows.iter_mut().zip(&times) {
            row.time_fraction = row.seconds / longest;
            row.mean_of_best += times[exhaustive] / time / cases.len() as f64;
            row.worst_of_best = row.worst_of_best.min(times[exhaustive] / time);
        }
    }
    bar.finish_and_clear();

    let mut out = io::stdout().lock();
    if is_json {
        let report =
            serde_json::json!({ "simulated": benchmarker.host.is_simulated, "sizes": orders, "searches": rows });
        writeln!(out, "{report:#}")?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(
        out,
        "dgeqrf as tasks at n = {orders:?}, {}",
        if benchmarker.host.is_simulated { "simulated" } else { "measured" }
    )?;
    writeln!(out, "search              points  seconds  of its time  of its speed: mean  worst")?;
    for Row { search, points, seconds, time_fraction, mean_of_best, worst_of_best } in rows {
        writeln!(
            out,
            "{search:19} {points:>6} {seconds:>8.2} {time_fraction:>12.3} {mean_of_best:>19.3} {worst_of_best:>6.3}"
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
