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
use report::DirectReport;
pub use report::Report;
use tenon::context::{Context, Ctx};
use tenon::machine::{Buffer, warn};
use tenon::matrix::{C64, Scalar};
use tenon::sparse::{Error, Options, Outcome, Solver, Source};

/// The context that the environment asks for, with its warnings printed.
pub fn context() -> Context {
    let (context, warnings) = Context::from_environment();
    warnings.iter().for_each(warn);
    context
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (context, options) = (context(), arguments.options()?);
    arguments.check_outputs()?;
    let progress = Progress::on_terminal();
    progress.announce("loading the matrix");
    let (ctx, input) = (context.ctx(), arguments.open()?);
    match input.is_complex() {
        true => solve::<C64>(ctx, arguments, options, input.load(ctx, |order| 0..order)?, progress),
        false => solve::<f64>(ctx, arguments, options, input.load(ctx, |order| 0..order)?, progress),
    }
}

fn solve<T: Scalar>(
    ctx: Ctx,
    arguments: &Arguments,
    options: Options,
    problem: Problem<T>,
    mut progress: Progress,
) -> Result<ExitCode> {
    let (matrix, b) = (Arc::new(problem.matrix), problem.b);
    let mut report = Report::new(b.len(), matrix.entries(), ctx.threads());
    let mut x = Buffer::zeroed(b.len()).map_err(Error::from)?;

    progress.announce("setting up");
    let start = std::time::Instant::now();
    let outcome = match Solver::new(ctx, Source::Entries(matrix.clone()), options) {
        Ok(mut solver) => {
            problem.near_null.iter().try_for_each(|vectors| solver.set_near_null(vectors))?;
            let outcome = solver.solve(ctx, &b, &mut x, &mut |iteration, residual| progress.show(iteration, residual));
            report.set_choice(solver.choice(), solver.format());
            report.set_times(solver.counters(), start.elapsed().as_secs_f64());
            (report.levels, report.why) = (solver.levels(), solver.reason());
            report.direct = solver.statistics().map(|statistics| DirectReport {
                statistics,
                backward_error: matrix.backward_error(ctx, &b, &x),
                singular: solver.is_singular(ctx),
            });
            outcome
        }
        Err(error) => Outcome { error: Some(error), history: Vec::new() },
    };
    drop(progress);
    report.set_outcome(outcome);
    report.deliver(arguments, &x)
}
