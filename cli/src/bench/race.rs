//! Gives each library a process of its own, and lets the processes take turns.

use std::convert::Infallible;
use std::env;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::case::Case;
use super::report::{Entry, Outcome, Row};
use super::routines::Routine;
use super::worker::{Reply, Request};
use tenon_command::median;

/// The threshold of LAPACK's own tests.
const LARGEST_RIGHT_RESIDUAL: f64 = 30.0;
const THREAD_VARIABLE_PREFIXES: [&str; 5] = ["TENON", "MKL", "OPENBLAS", "BLIS", "OMP"];

#[derive(Clone)]
pub struct Competitor {
    pub label: String,
    pub library: PathBuf,
}

impl FromStr for Competitor {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let labelled = text.split_once('=').filter(|(label, _)| !label.contains('/'));
        let (label, library) = labelled.unwrap_or_else(|| {
            let file = text.rsplit('/').next().unwrap_or(text);
            let stem = file.split(".so").next().unwrap_or(file);
            (stem.strip_prefix("lib").unwrap_or(stem), text)
        });
        // The loader would not look in the current folder for a bare name.
        let library = std::path::absolute(library).ok().filter(|path| path.is_file()).unwrap_or(library.into());
        Ok(Self { label: label.into(), library })
    }
}

struct Worker {
    process: Child,
    replies: BufReader<ChildStdout>,
    threads: usize,
}

impl Worker {
    fn start(library: &Path, threads: usize) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["bench-worker", "--"]).arg(library).stdin(Stdio::piped()).stdout(Stdio::piped());
        // A preloaded BLAS would take over the calls that this library makes to itself.
        command.env_remove("LD_PRELOAD");
        for prefix in THREAD_VARIABLE_PREFIXES {
            command.env(format!("{prefix}_NUM_THREADS"), threads.to_string());
        }
        // MKL, for one, expects the loader to find the files beside it.
        if let Some(folder) = library.parent().filter(|folder| folder.is_absolute()) {
            let inherited = env::var_os("LD_LIBRARY_PATH");
            let folders = [folder.to_owned()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
            command.envs(env::join_paths(folders).map(|path| ("LD_LIBRARY_PATH", path)));
        }
        let mut process = command.spawn().context("cannot start a worker process")?;
        let replies = BufReader::new(process.stdout.take().context("the worker has no output")?);
        let mut worker = Self { process, replies, threads };
        match worker.reply() {
            Some(Reply::Loaded) => Ok(worker),
            Some(Reply::NotLoaded(cause)) => bail!("cannot load {}: {cause}", library.display()),
            _ => bail!("{} crashed while it was loaded", library.display()),
        }
    }

    /// `None` if the process has died.
    fn ask(&mut self, request: &Request) -> Option<Reply> {
        kill_process(Pid::from_child(&self.process), Signal::CONT).ok()?;
        let line = serde_json::to_string(request).ok()? + "\n";
        self.process.stdin.as_mut()?.write_all(line.as_bytes()).ok()?;
        self.reply()
    }

    /// Stops the process once it has replied, so that its threads cannot spin in another's turn.
    fn reply(&mut self) -> Option<Reply> {
        let mut line = String::new();
        self.replies.read_line(&mut line).ok()?;
        kill_process(Pid::from_child(&self.process), Signal::STOP).ok()?;
        serde_json::from_str(&line).ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

pub struct Race {
    competitors: Vec<Competitor>,
    /// `None` after a crash; the next case starts a new process.
    workers: Vec<Option<Worker>>,
    rounds: usize,
    turn: Duration,
}

impl Race {
    /// Fails at once if a library cannot be loaded.
    pub fn start(competitors: Vec<Competitor>, threads: usize, rounds: usize, turn: Duration) -> Result<Self> {
        let workers = competitors.iter().map(|each| Worker::start(&each.library, threads).map(Some));
        Ok(Self { workers: workers.collect::<Result<_>>()?, competitors, rounds, turn })
    }

    pub fn run(&mut self, case: Case) -> Result<Row> {
        let count = self.competitors.len();
        let checks: Vec<_> = (0..count).map(|index| self.check(index, &case)).collect::<Result<_>>()?;
        let mut times = vec![Vec::new(); count];
        for round in 0..self.rounds {
            // The order rotates, so that drift in the machine's speed hits all alike.
            for index in (0..count).map(|place| (place + round) % count) {
                if checks[index].is_ok()
                    && let Some(Reply::Seconds(seconds)) = self.ask(index, &Request::Time(self.turn))
                {
                    times[index].push(seconds);
                }
            }
        }
        let flops = Routine::named(&case.routine)?.problem(&case).flops;
        let entries = self.competitors.iter().zip(checks).zip(times).map(|((competitor, check), times)| {
            let outcome = match check {
                Err(outcome) => outcome,
                Ok(_) if times.len() < self.rounds => Outcome::Crashed,
                Ok(residual) => {
                    let seconds = median(times);
                    Outcome::Right { seconds, gflops: flops / seconds / 1e9, residual }
                }
            };
            Entry { library: competitor.label.clone(), outcome }
        });
        Ok(Row { libraries: entries.collect(), case })
    }

    /// The residual of a right answer, or the reason not to time this library.
    fn check(&mut self, index: usize, case: &Case) -> Result<Result<f64, Outcome>> {
        if self.workers[index].as_ref().is_none_or(|worker| worker.threads != case.threads) {
            self.workers[index] = Some(Worker::start(&self.competitors[index].library, case.threads)?);
        }
        Ok(match self.ask(index, &Request::Check(case.clone())) {
            Some(Reply::Residual(residual)) if residual <= LARGEST_RIGHT_RESIDUAL => Ok(residual),
            Some(Reply::Residual(residual)) => Err(Outcome::Wrong { residual }),
            Some(Reply::Missing) => Err(Outcome::Missing),
            _ => Err(Outcome::Crashed),
        })
    }

    fn ask(&mut self, index: usize, request: &Request) -> Option<Reply> {
        let reply = self.workers[index].as_mut()?.ask(request);
        if reply.is_none() {
            self.workers[index] = None;
        }
        reply
    }
}
