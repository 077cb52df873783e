//! The Krylov methods, and the loop around them that believes only the true residual.
//!
//! A method runs one *cycle*: from a residual scaled to length 1, it improves x until its own estimate is small
//! enough or it has to restart. Every branch depends on settings and on summed values only, so all processes agree.

mod bicgstab;
mod cg;
mod field;
mod gmres;
mod run;

use std::fmt;

use self::run::Run;
use super::pass::update;
use super::{Counters, Error, Operator, Preconditioner, Reduction};
use crate::context::Ctx;
use crate::machine::Buffer;
use crate::matrix::Real;

/// After this many cycles in a row that gain nothing, the solver gives up.
const FUTILE_CYCLES: usize = 3;

/// A way to solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Cg,
    /// Restarted, and preconditioned from the right.
    Gmres,
    /// Preconditioned from the right.
    Bicgstab,
    /// CG with a single sum in each iteration, which travels during the product.
    PipelinedCg,
    /// A sparse factorization, with GMRES around it for the rare matrix on which refinement fails.
    Direct,
}

impl Method {
    pub const ITERATIVE: [Self; 4] = [Self::Cg, Self::Gmres, Self::Bicgstab, Self::PipelinedCg];
    pub const ALL: [Self; 5] = [Self::Cg, Self::Gmres, Self::Bicgstab, Self::PipelinedCg, Self::Direct];

    pub fn name(self) -> &'static str {
        ["cg", "gmres", "bicgstab", "pipelined-cg", "direct"][self as usize]
    }

    pub fn needs_symmetry(self) -> bool {
        matches!(self, Self::Cg | Self::PipelinedCg)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(["CG", "GMRES", "BiCGStab", "pipelined CG", "the direct method"][*self as usize])
    }
}

/// What to run, and when to stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub method: Method,
    /// The goal for ‖b - A x‖ / ‖b‖.
    pub tolerance: f64,
    pub max_iterations: usize,
    /// The length of GMRES's first cycle.
    pub restart: usize,
    /// After a cycle that does not halve the residual, the length doubles up to this.
    pub longest_restart: usize,
    /// Whether each two elements of a vector are one complex number.
    pub is_complex: bool,
    /// Whether GMRES must take the preconditioner for one that varies.
    pub is_flexible: bool,
}

/// The three parts of a problem.
#[derive(Clone, Copy)]
pub struct System<'a, T> {
    pub operator: &'a dyn Operator<T>,
    pub preconditioner: &'a dyn Preconditioner<T>,
    pub reduction: &'a dyn Reduction,
}

/// Gets the number of each iteration and its estimate of the relative residual, and says whether to go on.
pub type Monitor<'a> = &'a mut dyn FnMut(usize, f64) -> bool;

/// How a solve ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// `None` only if the residual, computed afresh from x, meets the tolerance.
    pub error: Option<Error>,
    /// The relative residual at the start and after each iteration. The last is the true one, or NaN if there is none.
    pub history: Vec<f64>,
}

impl Outcome {
    pub fn iterations(&self) -> usize {
        self.history.len().saturating_sub(1)
    }

    pub fn relative_residual(&self) -> f64 {
        self.history.last().copied().unwrap_or(f64::NAN)
    }
}

/// What lasts from one solve to the next: the work vectors, and the counters.
#[derive(Debug)]
pub struct Krylov<T> {
    pub counters: Counters,
    vectors: Vec<Buffer<T>>,
}

impl<T> Default for Krylov<T> {
    fn default() -> Self {
        Self { counters: Counters::default(), vectors: Vec::new() }
    }
}

impl<T: Real> Krylov<T> {
    /// Improves the guess in `x`. After a failure, `x` holds the last iterate, or under GMRES the best.
    pub fn solve(
        &mut self,
        ctx: Ctx,
        settings: Settings,
        system: System<T>,
        (b, x): (&[T], &mut [T]),
        monitor: Monitor,
    ) -> Outcome {
        assert!(b.len() == system.operator.rows() && x.len() == b.len());
        self.vectors.retain(|vector| vector.len() == b.len());
        let mut run = Run::new(ctx, system, settings, &mut self.counters, monitor);
        let error = cycle_until_true(&mut run, &mut self.vectors, b, x).err();
        Outcome { error, history: run.history }
    }
}

/// Makes sure of `count` vectors, on all processes or on none.
fn reserve<T: Real>(system: System<T>, vectors: &mut Vec<Buffer<T>>, count: usize) -> Result<(), Error> {
    vectors.extend((vectors.len()..count).map_while(|_| Buffer::zeroed(system.operator.rows()).ok()));
    match system.reduction.total([count.saturating_sub(vectors.len()) as f64]) {
        [0.0] => Ok(()),
        _ => Err(Error::OutOfMemory),
    }
}

fn first<T, const N: usize>(vectors: &mut [Buffer<T>]) -> [&mut [T]; N] {
    vectors.first_chunk_mut::<N>().unwrap().each_mut().map(|vector| &mut **vector)
}

/// The first of `vectors` keeps x as it was before a cycle of GMRES, and the second gets the residual.
fn cycle_until_true<T: Real>(
    run: &mut Run<T>,
    vectors: &mut Vec<Buffer<T>>,
    b: &[T],
    x: &mut [T],
) -> Result<(), Error> {
    let (ctx, system, settings) = (run.ctx, run.system, run.settings);
    let b_norm = system.reduction.norm(ctx, b);
    if !b_norm.is_finite() {
        return Err(Error::NotFinite("right-hand side"));
    } else if b_norm == 0.0 {
        x.fill(T::ZERO);
        run.history.push(0.0);
        return Ok(());
    }
    let is_gmres = matches!(settings.method, Method::Gmres | Method::Direct);
    let (mut restart, mut longest_restart) =
        (settings.restart.clamp(1, settings.max_iterations.max(1)), settings.longest_restart);
    let (mut ending, mut best, mut futile, mut cycle_start) = (Ok(()), f64::INFINITY, 0, 0);
    reserve(system, vectors, 2)?;
    loop {
        let mut norm = run.true_residual(&mut vectors[1], [b, x], settings.tolerance * b_norm);
        // Only rounding lets GMRES lose ground, and a shorter cycle has less of it.
        // An x so large that the rounding of A x is as large as b has gained nothing, whatever its residual seems.
        let is_noise = || norm > 0.01 * b_norm && system.operator.rounding_reaches(ctx, x, b_norm);
        if is_gmres && !run.history.is_empty() && (norm / b_norm > best || norm.is_nan() || is_noise()) {
            x.copy_from_slice(&vectors[0]);
            norm = run.true_residual(&mut vectors[1], [b, x], settings.tolerance * b_norm);
            restart = (run.iterations() - cycle_start).div_ceil(2).clamp(1, restart);
            longest_restart = restart;
        }
        let (relative, estimate) = (norm / b_norm, run.history.pop());
        run.history.push(relative);
        if relative <= settings.tolerance {
            return Ok(());
        }
        ending?;
        if !relative.is_finite() {
            return Err(Error::NotFinite(if estimate.is_some() { "iteration" } else { "matrix or the initial guess" }));
        } else if run.iterations() >= settings.max_iterations {
            return Err(Error::IterationLimit(settings.max_iterations));
        }
        // Rounding has the last word once the estimate runs ahead of the truth.
        let was_misled = estimate.is_some_and(|estimate| estimate <= settings.tolerance.max(0.5 * relative));
        futile = if relative > best * if was_misled { 0.9 } else { 0.9999 } { futile + 1 } else { 0 };
        if is_gmres && !was_misled && relative > 0.5 * best && restart < longest_restart {
            (restart, futile) = (longest_restart.min(2 * restart), 0);
        }
        if futile == FUTILE_CYCLES {
            return Err(Error::Stagnation);
        }
        best = best.min(relative);

        let scale = T::from_f64(norm).min(T::MAX);
        update(ctx, &mut vectors[1], [], |r, []| r / scale);
        if is_gmres {
            update(ctx, &mut vectors[0], [x], |_, [x]| x);
        }
        cycle_start = run.iterations();
        run.start_cycle(scale.to_f64(), b_norm, if was_misled { 0.5 } else { 1.0 });
        let needed = match settings.method {
            Method::Cg => 3,
            Method::Gmres | Method::Direct => {
                2 + restart * (1 + usize::from(settings.is_flexible || system.preconditioner.varies()))
            }
            Method::Bicgstab => 6,
            Method::PipelinedCg => 9,
        };
        reserve(system, vectors, 1 + needed)?;
        let vectors = &mut vectors[1..=needed];
        ending = match settings.method {
            Method::Cg => cg::cycle(run, x, first(vectors)),
            Method::Gmres | Method::Direct => gmres::cycle(run, x, vectors, restart),
            Method::Bicgstab => bicgstab::cycle(run, x, first(vectors)),
            Method::PipelinedCg => cg::pipelined_cycle(run, x, first(vectors)),
        };
    }
}
