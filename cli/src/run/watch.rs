//! `tenon run --summary` and `--record`: stays beside the program, to write down its calls however it ends.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tenon::context::tally::{self, Detail, Tally};
use tenon::machine::Topology;
use tenon_command::files::{check_replaceable, replace};

use super::own_blas::with_own_blas;
use super::summary::Summary;
use crate::tune::workload::Workload;

/// The inner error says that the program could not be started.
pub fn run(mut command: Command, library: &Path, record: Option<&Path>) -> Result<io::Result<ExitCode>> {
    record.map(check_replaceable).transpose()?;
    let table = tempfile::Builder::new().prefix("tenon-tally-").tempfile().context("cannot make a temporary file")?;
    let detail = if record.is_some() { Detail::Exact } else { Detail::Sampled };
    let tally = Tally::create(table.as_file(), detail, Topology::detect().cpus);
    let tally = tally.with_context(|| format!("cannot write {:?}", table.path()))?;
    let start = Instant::now();
    let status = match command.env(tally::VARIABLE, table.path()).spawn() {
        Ok(child) => wait(child)?,
        Err(cause) => return Ok(Err(cause)),
    };
    let (elapsed, totals) = (start.elapsed(), Vec::from_iter(tally.totals()));
    // A program that empties the temporary folder takes the list of binaries with it.
    let binaries = tally.binaries(table.path()).unwrap_or_default();
    drop(table);
    let mut summary = Summary::new(&totals, elapsed, with_own_blas(binaries, library)).to_string();
    let saved = record.map_or(Ok(()), |path| {
        let workload = Workload::of(totals);
        replace(path, &workload.to_toml()).inspect(|()| {
            if workload.is_tunable() {
                summary += &format!("tenon: `tenon tune --workload FILE` tunes these calls, which are in {path:?}\n");
            }
        })
    });
    // The program's status matters more than a closed standard error.
    io::stderr().write_all(summary.as_bytes()).ok();
    saved?;
    if let Some(signal) = status.signal().filter(|signal| [SIGHUP, SIGINT, SIGTERM].contains(signal)) {
        // A shell stops its script only if its child dies of the interruption too.
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)))
}

/// The handlers come after the start, so that the program inherits the signals that were being ignored.
fn wait(mut child: Child) -> Result<ExitStatus> {
    let mut signals =
        SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What the terminal sends reaches the program by itself.
        let sent = signals.wait().filter(|info| info.si_signo != SIGCHLD && info.si_code <= 0);
        for signal in sent.filter_map(|info| Signal::from_named_raw(info.si_signo)) {
            kill_process(Pid::from_child(&child), signal)?;
        }
    }
}
