//! `tenon-mpi solve`. Each rank reads or makes its own rows only.

use std::fmt::Display;
use std::io::IsTerminal;
use std::rc::Rc;
use std::time::Instant;

use clap::{Args, ValueEnum};
use tenon::sparse::{Counter, Counters, Monitor, Outcome, Phase};
use tenon_command::solve::{Problem, Progress, Report};

use crate::error::{Error, Result};
use crate::host;
use crate::memory::try_zeros;
use crate::mpi::Comm;
use crate::planning::layout::even_run;
use crate::sparse::{Exchange, SpreadSolver, Spreading, Summing, Timing};

#[derive(Args)]
#[group(id = "spreading")]
pub struct Arguments {
    #[command(flatten)]
    system: tenon_command::solve::Arguments,
    /// How ranks exchange their boundary values [default: the fastest at set-up]
    #[arg(long, ignore_case = true, help_heading = "Ranks")]
    halo: Option<Exchange>,
    /// How they sum [default: non-blocking where there is work to overlap]
    #[arg(long, ignore_case = true, help_heading = "Ranks")]
    reduction: Option<Summing>,
    /// So many ranks of a node hand their rows to one of them, and sleep; `node` for all
    #[arg(long, value_name = "N", default_value = "1", value_parser = team_size, help_heading = "Ranks")]
    ranks_per_master: usize,
    /// Use Schwarz iteration, with --precond on each subdomain [default there: amg]
    #[arg(long, ignore_case = true, conflicts_with_all = ["method", "near_null", "scale"], help_heading = "Ranks")]
    schwarz: Option<Timing>,
    /// The layers of neighbouring rows in a Schwarz subdomain
    #[arg(long, value_name = "N", default_value_t = 1, requires = "schwarz", help_heading = "Ranks")]
    overlap: usize,
}

fn team_size(text: &str) -> std::result::Result<usize, &'static str> {
    let size = if text == "node" { Some(usize::MAX) } else { text.parse().ok() };
    size.filter(|&size| size > 0).ok_or("expected a positive number, or `node`")
}

/// With its causes.
fn explained(error: impl Display) -> Error {
    Error::argument(format_args!("{error:#}"))
}

fn name_of(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

pub fn run(comm: &Rc<Comm>, arguments: &Arguments) -> Result<String> {
    let (system, is_first) = (&arguments.system, comm.rank() == 0);
    let options = system.options().map_err(explained)?;
    comm.agree(if is_first { system.check_outputs().map_err(explained) } else { Ok(()) })?;
    let is_watched = is_first && std::io::stderr().is_terminal();
    let mut progress = if is_watched { Progress::on_terminal() } else { Progress::default() };
    progress.announce("loading the matrix");
    // No block of block Jacobi and no node of AMG is cut.
    let block = options.jacobi_block();
    let share = |order: usize| {
        let blocks = even_run(order.div_ceil(block), comm.size(), comm.rank());
        order.min(blocks.start * block)..order.min(blocks.end * block)
    };
    let Problem { matrix, b, near_null, .. } =
        comm.agree(system.open().and_then(|input| input.load::<f64>(host::ctx(), share)).map_err(explained))?;
    let entries = comm.gather_all(&[matrix.entries()]).iter().sum();
    let mut report = Report::new(matrix.cols(), entries, host::ctx().threads());
    report.more.insert("ranks".into(), comm.size().into());
    let mut x = comm.agree(try_zeros(b.len()))?;

    progress.announce("setting up");
    let &Arguments { halo, reduction: summing, ranks_per_master, schwarz, overlap, .. } = arguments;
    let start = Instant::now();
    let outcome =
        match SpreadSolver::new(comm, matrix, options, Spreading { halo, summing, ranks_per_master, schwarz, overlap })
        {
            Ok(mut solver) => {
                if let Some(vectors) = near_null {
                    let count = comm.minimum(vectors.len().checked_div(b.len()).unwrap_or(usize::MAX));
                    solver.set_near_null(count, &vectors).map_err(explained)?;
                }
                let monitor: Monitor = &mut |iteration, residual| progress.show(iteration, residual);
                let outcome = solver.solve(&b, &mut x, is_watched.then_some(monitor));
                describe(&mut report, &solver, start.elapsed().as_secs_f64());
                outcome
            }
            Err(error) => Outcome { error: Some(error), history: Vec::new() },
        };
    drop(progress);
    report.set_outcome(outcome);
    report.method = schwarz.map(|timing| ["sync-schwarz", "async-schwarz"][timing as usize]).or(report.method);
    let whole = if system.out.is_some() { comm.exchange(&[(0, &x)]).1 } else { Vec::new() };
    comm.agree(if is_first { report.deliver(system, &whole).map(drop).map_err(explained) } else { Ok(()) })?;
    Ok(String::new())
}

fn describe(report: &mut Report, solver: &SpreadSolver<f64>, seconds: f64) {
    let ranks = solver.counters();
    // The ranks work side by side, so their work adds up and their times do not.
    let total = |phase: usize| {
        ranks.iter().map(|rank| rank[phase]).fold(Counter::default(), |all, one| Counter {
            calls: all.calls.max(one.calls),
            seconds: all.seconds.max(one.seconds),
            flops: all.flops + one.flops,
            bytes: all.bytes + one.bytes,
        })
    };
    let mut counters = Counters::default();
    Phase::ALL.into_iter().for_each(|phase| counters[phase] = total(phase as usize));
    // The clock is rank 0's, so its own set-up is what the solve time leaves out.
    counters[Phase::Setup].seconds = ranks[0][Phase::Setup as usize].seconds;
    report.set_times(&counters, seconds);
    report.counters.push(("halo", total(Phase::ALL.len())));
    if let Some(choices) = solver.choices() {
        report.set_choice(choices.method.zip(choices.precond), Some(choices.format));
        report.precond = choices.precond.map(|precond| precond.name());
        (report.levels, report.threads) = (choices.levels, choices.threads);
        report.more.insert("masters".into(), choices.masters.into());
        report.more.insert("halo".into(), name_of(choices.halo).into());
    }
}
