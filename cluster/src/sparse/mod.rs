//! CEL's solvers on a matrix whose rows are spread over the ranks. Functions are collective unless they say otherwise.

mod boundary;
mod failure;
mod halo;
mod matrix;
mod multigrid;
mod rows;
mod schwarz;
mod team;

use std::rc::Rc;
use std::sync::Arc;

pub use halo::Exchange;
use matrix::{Matrix, Ranks};
use rows::Partition;
use schwarz::Schwarz;
use team::Team;
use tenon::context::Ctx;
use tenon::matrix::Real;
use tenon::sparse::{
    Cost, Counter, Counters, Csr, Error, Format, MAX_NEAR_NULL, Method, Monitor, Options, Outcome, Phase, Precond,
    Reduction, Solver, Source,
};

use crate::mpi::Comm;

type Result<T> = std::result::Result<T, Error>;

const MAX_OVERLAP: usize = 64;
/// The solver's phases, and then the halo exchange.
pub const PHASES: usize = Phase::ALL.len() + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Summing {
    Blocking,
    NonBlocking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Timing {
    Sync,
    Async,
}

/// The choices that only a spread matrix has. `None` leaves one to the solver.
#[derive(Clone, Copy, Debug)]
pub struct Spreading {
    pub halo: Option<Exchange>,
    pub summing: Option<Summing>,
    pub ranks_per_master: usize,
    /// Schwarz iteration in place of a Krylov method.
    pub schwarz: Option<Timing>,
    pub overlap: usize,
}

enum Engine<T: Real> {
    Krylov(Box<Solver<T>>, Arc<Matrix<T>>),
    Schwarz(Box<Schwarz<T>>),
}

/// What a master has chosen.
pub struct Choices {
    pub halo: Exchange,
    pub format: Format,
    pub method: Option<Method>,
    pub precond: Option<Precond>,
    pub levels: Option<Vec<usize>>,
    pub masters: usize,
    pub threads: usize,
}

pub struct SpreadSolver<T: Real> {
    comm: Rc<Comm>,
    partition: Partition,
    team: Team,
    /// On masters.
    engine: Option<Engine<T>>,
    /// The set-up that comes before the engine's own.
    setup: Counter,
}

/// Refuses what is wrong with one rank's part, or with the options.
fn check<T: Real>(rows: &Csr<T>, partition: &Partition, options: &Options, spreading: &Spreading) -> Result<()> {
    options.check()?;
    let complaint = if rows.cols() != partition.order() || rows.cols() == 0 {
        format!("the ranks have {} rows in all, and {} columns", partition.order(), rows.cols())
    } else if options.method == Some(Method::Direct) {
        "the direct method runs in one process only".into()
    } else if spreading.overlap > MAX_OVERLAP {
        format!("the overlap must be at most {MAX_OVERLAP}")
    } else if spreading.schwarz.is_some() && (options.method.is_some() || options.scale) {
        "Schwarz iteration takes no Krylov method and no scaling".into()
    } else {
        return Ok(());
    };
    Err(Error::BadArgument(complaint))
}

impl<T: Real> SpreadSolver<T> {
    /// From this rank's rows, with all their columns. The ranks' rows follow each other.
    pub fn new(comm: &Rc<Comm>, rows: Csr<T>, options: Options, spreading: Spreading) -> Result<Self> {
        let partition = Partition::new(comm, rows.rows());
        let same = comm.require_same("their options", format!("{options:?} {spreading:?} {:?}", T::PRECISION));
        same.map_err(|error| Error::BadArgument(error.message))?;
        let mut setup = Counter::default();
        let (team, engine) = setup.measure(Cost::default(), || {
            comm.agree(check(&rows, &partition, &options, &spreading))?;
            let team = Team::new(comm, spreading.ranks_per_master.max(1), rows.rows(), options.pin_threads);
            let rows = comm.agree(team.gather_rows(rows))?;
            let engine = team.on_master(|ctx, masters| Engine::new(ctx, masters, rows, options, &spreading))?;
            Ok::<_, Error>((team, engine))
        })?;
        setup.seconds -= engine.as_ref().map_or(0.0, |engine| engine.counters().0[Phase::Setup].seconds);
        Ok(Self { comm: Rc::clone(comm), partition, team, engine, setup })
    }

    /// Gives AMG this rank's rows of `count` near-null vectors, one after the other.
    pub fn set_near_null(&mut self, count: usize, vectors: &[T]) -> Result<()> {
        self.comm.require_same("their count of vectors", count).map_err(|error| Error::BadArgument(error.message))?;
        self.comm.agree(match count {
            _ if vectors.iter().any(|value| !value.to_f64().is_finite()) => Err(Error::NotFinite("near-null vector")),
            0..=MAX_NEAR_NULL => Ok(()),
            _ => Err(Error::BadArgument(format!("AMG takes up to {MAX_NEAR_NULL} near-null vectors"))),
        })?;
        let rows = self.rows();
        let gathered: Vec<_> = (0..count).map(|vector| self.team.gather(&vectors[vector * rows..][..rows])).collect();
        self.comm.agree(match &mut self.engine {
            Some(Engine::Krylov(solver, _)) => solver.set_near_null(&gathered.concat()),
            Some(Engine::Schwarz(_)) => Err(Error::BadArgument("Schwarz iteration takes no near-null vectors".into())),
            None => Ok(()),
        })
    }

    /// Only masters call their monitor, and any of them can stop all.
    pub fn solve(&mut self, b: &[T], x: &mut [T], monitor: Option<Monitor>) -> Outcome {
        let Self { team, engine, .. } = self;
        let (b, mut history) = (team.gather(b), Vec::new());
        let ending = team.with_gathered(x, |x| {
            team.on_master(|ctx, _| {
                let outcome = engine.as_mut().map(|engine| engine.solve(ctx, &b, x, monitor)).unwrap_or_default();
                history = outcome.history;
                outcome.error.map_or(Ok(()), Err)
            })
        });
        Outcome { error: ending.err(), history: team.members.share(history, 0) }
    }

    /// This rank's rows. Not collective.
    pub fn rows(&self) -> usize {
        self.partition.own.len()
    }

    /// This rank's total. Not collective.
    pub fn setup_seconds(&self) -> f64 {
        self.setup.seconds + self.engine.as_ref().map_or(0.0, |engine| engine.counters().0[Phase::Setup].seconds)
    }

    /// Every rank's counters. Those of ranks that sleep are zero.
    pub fn counters(&self) -> Vec<[Counter; PHASES]> {
        let (mut counters, halo) = self.engine.as_ref().map(Engine::counters).unwrap_or_default();
        if self.engine.is_some() {
            counters[Phase::Setup].calls += self.setup.calls;
            counters[Phase::Setup].seconds += self.setup.seconds;
        }
        let own = Phase::ALL.map(|phase| counters[phase]).into_iter().chain([halo]);
        let numbers = own.flat_map(|Counter { calls, seconds, flops, bytes }| [calls as f64, seconds, flops, bytes]);
        let all = self.comm.gather_all(&numbers.collect::<Vec<_>>());
        let counter = |[calls, seconds, flops, bytes]: [f64; 4]| Counter { calls: calls as i64, seconds, flops, bytes };
        all.as_chunks().0.as_chunks().0.iter().map(|rank| rank.map(counter)).collect()
    }

    /// Known on masters, and so on rank 0. Not collective.
    pub fn choices(&self) -> Option<Choices> {
        let (masters, threads) = (self.team.masters.as_ref()?.size(), self.team.ctx().threads());
        Some(match self.engine.as_ref()? {
            Engine::Krylov(solver, matrix) => {
                let ((method, precond), halo) = (solver.choice().unzip(), matrix.halo.borrow().method);
                Choices {
                    halo,
                    format: matrix.own.format(),
                    method,
                    precond,
                    levels: solver.levels(),
                    masters,
                    threads,
                }
            }
            Engine::Schwarz(schwarz) => {
                let (halo, format, precond) = (schwarz.halo.method, schwarz.matrix.format(), Some(schwarz.precond));
                Choices { halo, format, method: None, precond, levels: None, masters, threads }
            }
        })
    }
}

impl<T: Real> Engine<T> {
    fn new(ctx: Ctx, masters: &Rc<Comm>, rows: Csr<T>, options: Options, spreading: &Spreading) -> Result<Self> {
        let ranks = Ranks { comm: Rc::clone(masters), summing: spreading.summing };
        if let Some(timing) = spreading.schwarz {
            return Ok(Self::Schwarz(Schwarz::new(ctx, ranks, rows, &options, spreading, timing)?.into()));
        }
        let matrix = Arc::new(Matrix::new(ctx, ranks, rows, options.format, spreading.halo)?);
        matrix.check_couplings()?;
        Ok(Self::Krylov(Solver::new(ctx, Source::Share(matrix.clone()), options)?.into(), matrix))
    }

    fn solve(&mut self, ctx: Ctx, b: &[T], x: &mut [T], mut monitor: Option<Monitor>) -> Outcome {
        let has_monitor = monitor.is_some();
        let mut goes_on = |iteration, residual| monitor.as_mut().is_none_or(|monitor| monitor(iteration, residual));
        match self {
            Self::Schwarz(schwarz) => schwarz.solve(ctx, b, x, &mut goes_on),
            Self::Krylov(solver, matrix) => {
                let (is_watched, ranks): (_, &dyn Reduction) = (matrix.comm().any(has_monitor), &matrix.ranks);
                solver.solve(ctx, b, x, &mut |iteration, residual| {
                    !is_watched || ranks.total([(!goes_on(iteration, residual)).into()]) == [0.0]
                })
            }
        }
    }

    /// The phases', and the halo's.
    fn counters(&self) -> (Counters, Counter) {
        match self {
            Self::Krylov(solver, matrix) => (*solver.counters(), matrix.halo.borrow().counter),
            Self::Schwarz(schwarz) => (schwarz.counters, schwarz.halo.counter),
        }
    }
}
