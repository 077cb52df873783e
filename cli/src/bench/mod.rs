//! `tenon bench`: times Tenon beside other BLAS libraries and checks every answer.
//!
//! `plan` turns the command line into cases. `routines` describes each case as a `problem`: the
//! arguments of one call and the `identity` that its answer must satisfy. A `worker` process per
//! library runs it through `foreign`; `race` gives the workers turns; `report`, `scaling` and `plot` show it.

mod buffer;
mod case;
mod foreign;
mod identity;
mod operand;
mod plan;
pub mod plot;
mod problem;
mod race;
mod report;
mod routines;
mod scaling;
pub mod worker;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use tenon_command::files::{check_replaceable, replace};

use plan::Selection;
use race::{Competitor, Race};
use report::{Report, Table};
use tenon_cli::library;

#[derive(clap::Args)]
#[command(after_help = routines::help())]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,

    /// Another BLAS library, as a path or a name that the loader finds; may be repeated
    #[arg(short, long, value_name = "[LABEL=]LIBRARY")]
    against: Vec<Competitor>,

    /// Turns that each library gets in each case; the median is reported
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=1000))]
    rounds: u16,

    /// Least length of one turn
    #[arg(long, default_value_t = 20, value_name = "MILLISECONDS")]
    turn: u16,

    /// Write the results to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Plot GFLOP/s against size in this file, or with --scaling against threads
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

/// Fails if any library gave a wrong answer or crashed.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let cases = arguments.selection.cases()?;
    let mut competitors = vec![Competitor { label: "Tenon".into(), library: library::locate()? }];
    competitors.extend_from_slice(&arguments.against);
    let labels: Vec<String> = competitors.iter().map(|each| each.label.clone()).collect();
    for (index, label) in labels.iter().enumerate() {
        let is_new = !labels[..index].contains(label);
        ensure!(is_new, "two libraries are called {label}; tell them apart with LABEL=LIBRARY");
    }
    let turn = Duration::from_millis(arguments.turn.into());
    let mut race = Race::start(competitors, cases[0].threads, arguments.rounds.into(), turn)?;
    // Better to learn of a bad path now than after the measurements.
    for file in [&arguments.json, &arguments.svg].into_iter().flatten() {
        check_replaceable(file)?;
    }

    let table = Table::new(&labels);
    let mut report = Report::new(arguments.rounds, arguments.turn);
    let mut out = io::stdout();
    writeln!(out, "{}", table.header())?;
    for case in cases {
        let row = race.run(case)?;
        writeln!(out, "{}", table.line(&row))?;
        report.results.push(row);
    }
    write!(out, "{}", report.summary())?;
    let is_scaling = arguments.selection.scaling;
    if is_scaling {
        write!(out, "{}", scaling::summary(&report.results))?;
    }

    if let Some(file) = &arguments.json {
        replace(file, &(serde_json::to_string_pretty(&report)? + "\n"))?;
    }
    if let Some(file) = &arguments.svg {
        let draw = if is_scaling { plot::by_threads } else { plot::by_size };
        replace(file, &draw(&report.results)?)?;
    }
    Ok(if report.faults() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
