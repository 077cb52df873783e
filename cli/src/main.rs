//! The `tenon` command.

#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests write their own inputs"))]

mod bench;
mod binary;
mod explain;
mod info;
mod inspect;
mod leave;
mod manual;
mod report;
mod run;
mod simulate;
mod tune;
mod validate;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tenon_command::solve;

/// Tenon: a BLAS and LAPACK that drops into unmodified programs
#[derive(Parser)]
#[command(name = "tenon", version)]
enum Command {
    /// Show the library, machine, threads and tuning that a program would get
    Info,
    /// Run a program with Tenon in place of its BLAS and LAPACK
    Run(run::Arguments),
    /// List what a program or an environment imports from MKL, and whether Tenon serves it
    Check(leave::CheckArguments),
    /// Put Tenon in the place of MKL's libraries in a conda or virtual environment
    ReplaceMkl(leave::ReplaceArguments),
    /// Measure this machine, and write the tuning database that programs then use
    Tune(tune::Arguments),
    /// Set the database's choices beside an exhaustive search, on sizes that were not trained
    Validate(validate::Arguments),
    /// Show the route, parameters and predicted time of one call, and the entry that decides it
    Explain(explain::Arguments),
    /// Draw what `tenon tune` measured, as one HTML page
    Report(report::Arguments),
    /// Time Tenon beside other BLAS libraries, checking every answer
    Bench(bench::Arguments),
    /// Predict the time of a task program on a described machine
    Simulate(simulate::Arguments),
    /// Show the size, entries and norm of a Matrix Market file
    Inspect(inspect::Arguments),
    /// Solve a sparse linear system
    Solve(solve::Arguments),
    /// Print the script that completes this command's arguments in a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    #[command(hide = true)]
    BenchWorker(bench::worker::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Info => info::run(),
        Command::Run(arguments) => run::run(&arguments),
        Command::Check(arguments) => leave::check(&arguments),
        Command::ReplaceMkl(arguments) => leave::replace(&arguments),
        Command::Tune(arguments) => tune::run(&arguments),
        Command::Validate(arguments) => validate::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Simulate(arguments) => simulate::run(&arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        Command::Solve(arguments) => solve::run(&arguments),
        Command::Completions { shell } => manual::completions(Command::command(), shell),
        Command::ManPages { folder } => manual::man_pages(Command::command(), &folder),
        Command::BenchWorker(arguments) => bench::worker::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` that has seen enough is no cause for a message.
        if error.downcast_ref::<io::Error>().is_none_or(|cause| cause.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("tenon: {error:#}");
        }
        ExitCode::FAILURE
    })
}
