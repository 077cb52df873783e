//! `tenon solve`. Its flags, input, progress and report also serve a solver that holds only some of the rows.

mod arguments;
mod plot;
mod progress;
mod report;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
pub use arguments::{Arguments, Problem};
pub use progress::Progress;
pub use report::Report;
use tenon::context::Context;
use tenon::machine::{Buffer, warn};
use tenon::sparse::{Error, Outcome, Solver, Source};

/// The context that the environment asks for, with its warnings printed.
pub fn context() -> Context {
    let (context, warnings) = Context::from_environment();
    warnings.iter().for_each(warn);
    context
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (context, options) = (context(), arguments.options()?);
    let ctx = context.ctx();
    arguments.check_outputs()?;
    let mut progress = Progress::on_terminal();
    progress.announce("loading the matrix");
    let Problem { matrix, b, near_null, .. } = arguments.load(ctx, |order| 0..order)?;
    let mut report = Report::new(b.len(), matrix.entries(), ctx.threads());
    let mut x = Buffer::zeroed(b.len()).map_err(Error::from)?;

    progress.announce("setting up");
    let start = std::time::Instant::now();
    let outcome = match Solver::new(ctx, Source::Entries(Arc::new(matrix)), options) {
        Ok(mut solver) => {
            near_null.iter().try_for_each(|vectors| solver.set_near_null(vectors))?;
            let outcome = solver.solve(ctx, &b, &mut x, &mut |iteration, residual| progress.show(iteration, residual));
            report.set_choice(solver.choice(), solver.format());
            report.set_times(solver.counters(), start.elapsed().as_secs_f64());
            report.levels = solver.levels();
            outcome
        }
        Err(error) => Outcome { error: Some(error), history: Vec::new() },
    };
    drop(progress);
    report.set_outcome(outcome);
    report.deliver(arguments, &x)
}
