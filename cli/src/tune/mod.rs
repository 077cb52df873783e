//! `tenon tune`: measures this machine, and writes the database that the library looks up.

pub mod benchmarker;
pub mod case;
pub mod host;
pub mod notes;
pub mod schedule;
pub mod search;
mod simulator;
mod sparse_test_problem;
pub mod steps;
pub mod stopwatch;
pub mod store;
#[cfg(test)]
mod tests;
mod tuner;
pub mod workload;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressStyle};
use tenon::tuning::{self, Machine, Routine};

pub use self::benchmarker::Benchmarker;
pub use self::case::Case;
pub use self::host::Host;
use self::notes::Progress;
use self::schedule::Schedule;
use self::search::Strategy;
use self::stopwatch::Stopwatch;
use self::store::Store;
use self::tuner::Tuner;
use self::workload::Workload;
use crate::info::counted;
use crate::simulate;

const QUICK_SECONDS: u32 = 60;
const FULL_SECONDS: u32 = 600;

#[derive(clap::Args)]
pub struct Arguments {
    /// Take about a minute instead of ten
    #[arg(long, conflicts_with = "seconds")]
    quick: bool,
    /// Take about so many seconds
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=86_400))]
    seconds: Option<u32>,
    /// The database to improve or create [default: $TENON_TUNING_DB, or ~/.local/share/tenon/tuning.toml]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Tune only the calls that `tenon run --record` noted in this file
    #[arg(long, value_name = "FILE")]
    workload: Option<PathBuf>,
    /// How block sizes are searched
    #[arg(long, ignore_case = true, default_value = "Guided_NB_2D+IB_2D")]
    search: Strategy,
    /// Tune the tasks route in the simulator instead, for jupiter, h100 or a description's file
    #[arg(long, requires = "db")]
    platform: Option<String>,
    /// Start from the first step, even if an earlier run was interrupted
    #[arg(long)]
    restart: bool,
}

/// This machine, or a simulated platform.
pub fn new_benchmarker(platform: Option<&str>) -> Result<Benchmarker> {
    if let Some(name) = platform {
        return Ok(Benchmarker::simulated(simulate::load(name)?));
    }
    let (mut host, overrides) = Host::local();
    host.find_gpus(&overrides.devices);
    Ok(Benchmarker::new(host, Stopwatch::new()))
}

pub fn progress_bar(length: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {elapsed:>3}  {wide_msg}")?;
    Ok(ProgressBar::new(length).with_style(style))
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let workload = arguments.workload.as_deref().map(Workload::read).transpose()?;
    let path =
        arguments.db.clone().or_else(tuning::own_file).context("HOME is not set, so name a database with --db")?;
    let benchmarker = new_benchmarker(arguments.platform.as_deref())?;
    let host = benchmarker.host.clone();
    let calls = workload.map(|workload| workload.cases(host.threads)).transpose()?;
    let store = Store::lock(&path)?;
    let own = store.read()?.machine(&host.cpu, host.isa.name()).ok().cloned();
    let mut notes = store::read_notes(&store.path, &host);

    let seconds = arguments.seconds.unwrap_or(if arguments.quick { QUICK_SECONDS } else { FULL_SECONDS });
    let request = request(&host, seconds, arguments.search, calls.as_deref());
    let interrupted = notes.progress.take().filter(|old| old.request == request && own.is_some() && !arguments.restart);
    let start = own.or_else(|| tuning::built_in(&host.cpu, host.isa.name())).unwrap_or_default();
    let isa = (!host.is_simulated).then(|| host.isa.name().to_owned());
    let machine = Machine { cpu: host.cpu.clone(), isa, note: Some(format!("unfinished: {request}")), ..start };
    let mut tuner = Tuner { benchmarker, machine, notes, strategy: arguments.search, log: Vec::new() };
    let mut progress = interrupted.map_or_else(|| tuner.begin(request.clone()), Ok)?;
    let schedule = match &calls {
        Some(cases) => Schedule::for_calls(&host, seconds.into(), progress.core_gflops, cases),
        None if host.is_simulated => Schedule::simulated(&host),
        None => Schedule::general(&host, seconds.into(), progress.core_gflops),
    };

    let (mut out, steps) = (io::stdout(), schedule.steps.len());
    let resources =
        format!("{} and {}", counted(host.threads, "thread", "threads"), counted(host.gpus.len(), "GPU", "GPUs"));
    writeln!(out, "Tuning {} with {resources} into {}", host.label().escape_debug(), store.path.display())?;
    match progress.steps_done {
        0 => writeln!(out, "Keep the machine idle. If you interrupt this, the same command goes on from there.")?,
        done => writeln!(out, "Resuming after {done} of {steps} steps.")?,
    }
    let bar = progress_bar(1000)?;
    while let Some(step) = schedule.steps.get(progress.steps_done) {
        bar.set_position((1000.0 * schedule.fraction_before(progress.steps_done)) as u64);
        bar.set_message(step.title.clone());
        schedule.advance(&mut tuner, &mut progress)?;
        tuner.notes.progress = (progress.steps_done < steps).then(|| progress.clone());
        if tuner.notes.progress.is_none() {
            tuner.machine.note = Some(request.clone());
        }
        // The database goes first: a step that is repeated does no harm, but one that is lost does.
        bar.suspend(|| store.save(&tuner.machine))?;
        store.save_notes(&host, &tuner.notes)?;
        bar.suspend(|| tuner.log.drain(..).try_for_each(|line| writeln!(out, "{line}")))?;
    }
    bar.finish_and_clear();
    summarize(&tuner, &progress, calls.as_deref())?;
    if !host.is_simulated
        && tuning::own_file().is_none_or(|own| own.canonicalize().ok() != store.path.canonicalize().ok())
    {
        writeln!(out, "Programs use it when TENON_TUNING_DB names it.")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Everything that decides the list of steps, in words that also serve as the profile's note.
fn request(host: &Host, seconds: u32, strategy: Strategy, calls: Option<&[Case]>) -> String {
    let effort = if host.is_simulated { "simulated".into() } else { format!("{seconds} s") };
    let workload = calls.map_or(String::new(), |calls| {
        let mut hasher = DefaultHasher::new();
        calls.iter().for_each(|call| call.to_string().hash(&mut hasher));
        format!(", workload {:08x}", hasher.finish() as u32)
    });
    let (version, threads, gpus) = (tenon::VERSION, host.threads, host.gpus.len());
    format!("tenon tune {version}, {effort}, threads = {threads}, gpus = {gpus}, {}{workload}", strategy.name())
}

fn summarize(tuner: &Tuner, progress: &Progress, calls: Option<&[Case]>) -> Result<()> {
    let is_asked = |case: &Case| calls.is_none_or(|calls| calls.iter().any(|call| call.is_same_call(case)));
    let comparisons = tuner.notes.comparisons.iter().filter(|found| is_asked(&found.case));
    let gains: Vec<f64> = comparisons.map(|found| (found.tuned_gflops / found.default_gflops).ln()).collect();
    let mut out = io::stdout();
    if progress.steps_skipped > 0 {
        writeln!(
            out,
            "{} of {} steps needed more time than they had; see --seconds.",
            progress.steps_skipped, progress.steps_done
        )?;
    }
    write!(out, "Done: {}", counted(tuner.machine.entry.len(), "entry", "entries"))?;
    if !gains.is_empty() {
        let mean = (gains.iter().sum::<f64>() / gains.len() as f64).exp();
        write!(out, ", and {mean:.3} times the defaults' speed over {}", counted(gains.len(), "call", "calls"))?;
    }
    Ok(writeln!(out, ". `tenon report` draws the measurements.")?)
}

impl Tuner {
    /// Starts a run with a look at one core's speed, which tells what sizes it can afford.
    fn begin(&mut self, request: String) -> Result<Progress> {
        let case = Case::new(case::double(Routine::Gemm), [240; 3], 1);
        let core_gflops = case.gflops(self.benchmarker.times(&[case], &[&Machine::default()], 15)?[0]);
        self.notes.starts.clear();
        self.set_baseline();
        Ok(Progress { request, core_gflops, steps_done: 0, steps_skipped: 0, seconds_spent: 0.0 })
    }
}
