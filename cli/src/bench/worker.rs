//! The process that holds one library. It answers each line of JSON on its input with one line.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::foreign::{Call, Library};
use super::routines::Routine;
use tenon_command::median;

/// Long enough to make the clock's own cost vanish, short enough to fit between interruptions.
const BATCH: Duration = Duration::from_micros(500);

#[derive(clap::Args)]
pub struct Arguments {
    library: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Set the case up, call it once and check the answer.
    Check(Case),
    /// Repeat the case last checked for at least this long.
    Time(Duration),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Loaded,
    NotLoaded(String),
    Missing,
    Residual(f64),
    Seconds(f64),
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    // Between turns this process is stopped, and would never see its input close.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // Whatever the library prints must not get into the replies.
    let mut replies = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;
    let mut reply =
        |reply: Reply| -> Result<()> { Ok(replies.write_all((serde_json::to_string(&reply)? + "\n").as_bytes())?) };

    let library = match Library::open(&arguments.library) {
        Ok(library) => library,
        Err(error) => {
            reply(Reply::NotLoaded(format!("{:#}", anyhow::Error::from(error))))?;
            return Ok(ExitCode::FAILURE);
        }
    };
    reply(Reply::Loaded)?;
    let mut call = None;
    for line in io::stdin().lines() {
        reply(match serde_json::from_str(&line?)? {
            Request::Check(case) => {
                drop(call.take());
                let routine = Routine::named(&case.routine)?;
                call = library.routine(&routine.symbol()).map(|symbol| Call::new(routine.problem(&case), symbol));
                // JSON has no infinity.
                call.as_mut().map_or(Reply::Missing, |call| Reply::Residual(call.residual().min(f64::MAX)))
            }
            Request::Time(turn) => Reply::Seconds(time(call.as_mut().context("no case to time")?, turn)),
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Seconds per call, not counting the copies that put destroyed inputs back.
fn time(call: &mut Call, turn: Duration) -> f64 {
    if !call.destroys_input() {
        return median(batch_times(turn, || call.repeat()));
    }
    let gross = median(batch_times(turn, || {
        call.restore();
        call.repeat();
    }));
    let copying = batch_times(turn / 8, || call.restore()).into_iter().fold(f64::INFINITY, f64::min);
    if copying < gross { gross - copying } else { gross }
}

/// Seconds per step in each of the batches that fill `turn`. Batches double until they are long
/// enough to count, which also warms the caches and wakes the library's threads.
fn batch_times(turn: Duration, mut step: impl FnMut()) -> Vec<f64> {
    let (start, mut steps, mut times) = (Instant::now(), 1_u32, Vec::new());
    while times.is_empty() || start.elapsed() < turn {
        let batch_start = Instant::now();
        (0..steps).for_each(|_| step());
        match batch_start.elapsed() {
            elapsed if elapsed < BATCH => steps *= 2,
            elapsed => times.push(elapsed.as_secs_f64() / f64::from(steps)),
        }
    }
    times
}
