//! A matrix with its set-up, which lasts across right-hand sides and across new values.

use super::direct::{Factorization, Statistics};
use super::examined::{Examined, Source};
use super::options::Attempt;
use super::setup::{Built, Setup};
use super::{
    Cost, Counters, Error, Format, Krylov, Method, Monitor, Options, Outcome, Phase, Precond, Preconditioner, Settings,
    System,
};
use crate::context::Ctx;
use crate::machine::{Pinning, zeroed};
use crate::matrix::{Real, Scalar, as_parts, as_parts_mut};

/// The most near-null vectors that AMG takes.
pub const MAX_NEAR_NULL: usize = 32;
/// The most steps of GMRES around the direct solver.
const DIRECT_ITERATIONS: usize = 40;

/// Stands in for a preconditioner that could not be built, while no iteration runs.
struct Unused;

impl<T: Real> Preconditioner<T> for Unused {
    fn apply(&self, _: Ctx, z: &mut [T], r: &[T]) {
        z.copy_from_slice(r);
    }
}

/// Solves systems with one matrix. The first solve that needs a preconditioner or factors builds them.
pub struct Solver<T: Scalar> {
    options: Options,
    matrix: Examined<T>,
    /// One vector after the other.
    near_null: Vec<T>,
    custom: Option<Box<dyn Preconditioner<T::Real>>>,
    /// The attempt with which the last solve ended, and the next one starts.
    attempt: Option<Attempt>,
    /// How those before it failed.
    failures: Vec<(Attempt, Error)>,
    /// The direct solver's factors go under no preconditioner.
    built: Option<(Option<Precond>, Built<T>)>,
    /// Whether the matrix has new values since that was built.
    is_stale: bool,
    krylov: Krylov<T::Real>,
}

impl<T: Scalar> Solver<T> {
    pub fn new(ctx: Ctx, source: Source<T>, options: Options) -> Result<Self, Error> {
        options.check()?;
        let mut krylov = Krylov::default();
        let matrix =
            krylov.counters[Phase::Setup].measure(Cost::default(), || Examined::new(ctx, source, options.format))?;
        let (near_null, failures) = (Vec::new(), Vec::new());
        Ok(Self {
            options,
            matrix,
            near_null,
            custom: None,
            attempt: None,
            failures,
            built: None,
            is_stale: false,
            krylov,
        })
    }

    /// Takes new values on the same pattern. The format, the method, AMG's prolongators and the analysis stay.
    pub fn update(&mut self, ctx: Ctx, source: Source<T>) -> Result<(), Error> {
        let has_same_pattern = match (&source, &self.matrix.entries) {
            (Source::Entries(new), Some(old)) => new.has_pattern_of(&old.csr()),
            (Source::Products(new, _), None) => new.rows() == self.matrix.operator.rows(),
            _ => false,
        };
        if !has_same_pattern {
            return Err(Error::BadArgument("the matrix has another pattern, and needs a new solver".into()));
        }
        let format = self.format();
        self.matrix =
            self.krylov.counters[Phase::Setup].measure(Cost::default(), || Examined::new(ctx, source, format))?;
        self.is_stale = true;
        Ok(())
    }

    /// Replaces these two options, and keeps the set-up.
    pub fn set_goal(&mut self, tolerance: Option<f64>, max_iterations: Option<usize>) -> Result<(), Error> {
        let options = Options { tolerance, max_iterations, ..self.options };
        options.check().map(|()| self.options = options)
    }

    /// Gives AMG its near-null vectors, one after the other, and makes it the default preconditioner.
    pub fn set_near_null(&mut self, vectors: &[T]) -> Result<(), Error> {
        let rows = self.rows();
        if !vectors.len().is_multiple_of(rows) || vectors.len() > MAX_NEAR_NULL * rows {
            return Err(Error::BadArgument(format!(
                "AMG takes up to {MAX_NEAR_NULL} near-null vectors of {rows} rows"
            )));
        } else if as_parts(vectors).iter().any(|value| !value.to_f64().is_finite()) {
            return Err(Error::NotFinite("near-null vector"));
        }
        let options = Options { precond: self.options.precond.or(Some(Precond::Amg)), ..self.options };
        let mut copy = options.check().and(Ok(zeroed(vectors.len())?))?;
        copy.copy_from_slice(vectors);
        (self.near_null, self.built, self.options) = (copy, None, options);
        Ok(())
    }

    /// Uses the caller's own preconditioner in place of the built-in ones.
    pub fn set_preconditioner(
        &mut self,
        preconditioner: Option<Box<dyn Preconditioner<T::Real>>>,
    ) -> Result<(), Error> {
        Options { precond: preconditioner.as_ref().map(|_| Precond::Jacobi), ..self.options }.check()?;
        (self.custom, self.attempt) = (preconditioner, None);
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    pub fn format(&self) -> Option<Format> {
        self.matrix.entries.as_ref().map(|entries| entries.format())
    }

    /// What the last solve ended with.
    pub fn choice(&self) -> Option<(Method, Precond)> {
        self.attempt.map(|attempt| (attempt.method, attempt.precond))
    }

    /// Why it did, if the method was left to the solver.
    pub fn reason(&self) -> Option<String> {
        let symmetric = if T::IS_COMPLEX { "Hermitian" } else { "symmetric" };
        let mut text = match (self.matrix.is_symmetric, self.matrix.looks_definite()) {
            (_, true) => format!("the matrix is {symmetric} and its diagonal has one sign"),
            (true, _) => format!("the matrix is {symmetric} but not definite"),
            _ => format!("the matrix is not {symmetric}"),
        };
        text.extend(self.failures.iter().map(|(attempt, error)| format!("; {attempt} was given up ({error})")));
        self.options.method.is_none().then_some(text)
    }

    /// The rows of each level, if the preconditioner is AMG.
    pub fn levels(&self) -> Option<Vec<usize>> {
        match &self.built.as_ref()?.1 {
            Built::SharedAmg((_, levels)) => Some(levels.clone()),
            built => Some(built.amg()?.sizes().iter().map(|rows| rows / super::complex::parts::<T>()).collect()),
        }
    }

    fn factors(&self) -> Option<&dyn Factorization<T>> {
        if let (_, Built::Direct(direct)) = self.built.as_ref()? { Some(direct) } else { None }
    }

    /// Those of the direct solver, if the last solve ended with it.
    pub fn statistics(&self) -> Option<Statistics> {
        self.factors().map(Factorization::statistics)
    }

    /// Whether the direct solver finds the matrix singular to working precision. It takes a few solutions to tell.
    pub fn is_singular(&self, ctx: Ctx) -> Option<bool> {
        self.factors()?.is_singular(ctx).ok()
    }

    /// The totals since the solver was made.
    pub fn counters(&self) -> &Counters {
        &self.krylov.counters
    }

    /// Goes through the attempts until one converges. Each starts from the best x so far.
    pub fn solve(&mut self, ctx: Ctx, b: &[T], x: &mut [T], monitor: Monitor) -> Outcome {
        let _pinning = self.options.pin_threads.then(|| Pinning::new(ctx.threads()));
        if !self.options.use_guess {
            x.fill(T::ZERO);
        }
        let order = self.matrix.share.as_ref().map_or(self.rows(), |share| share.order());
        let (attempts, mut whole, mut failures) = (self.attempts(), Outcome::default(), Vec::<(Attempt, Error)>::new());
        for (index, &attempt) in attempts.iter().enumerate() {
            if failures.iter().any(|(earlier, error)| attempt.is_ruled_out_by(*earlier, error)) {
                continue;
            }
            let (done, is_last) = (whole.iterations(), index + 1 == attempts.len());
            let settings = self.options.settings::<T>(attempt.method, order);
            let limit = settings.max_iterations;
            let patience = match attempt.method {
                Method::Direct => DIRECT_ITERATIONS,
                _ if is_last => usize::MAX,
                _ => attempt.patience,
            };
            let settings = Settings { max_iterations: patience.min(limit - done), ..settings };
            let start = if is_last { Vec::new() } else { x.to_vec() };

            let mut outcome = self.try_while_promising(ctx, attempt, settings, (b, x), &mut |iteration, residual| {
                monitor(done + iteration, residual)
            });
            if !is_last
                && let [first, .., last] = &mut outcome.history[..]
                && (*last > *first || last.is_nan())
            {
                x.copy_from_slice(&start);
                *last = *first;
            }
            whole.history.truncate(if outcome.history.is_empty() { usize::MAX } else { done });
            whole.history.extend(outcome.history);
            // An attempt that could not even start says nothing about the matrix.
            if !matches!(outcome.error, Some(Error::NotFinite(place)) if place != "iteration") {
                self.attempt = Some(attempt);
            }
            let is_near = whole.relative_residual() < (10.0 * T::Real::EPSILON.to_f64().sqrt()).max(1e-4);
            whole.error = outcome.error;
            match &mut whole.error {
                Some(Error::IterationLimit(reached)) if done + *reached == limit => *reached = limit,
                None | Some(Error::Stopped | Error::OutOfMemory) => {}
                Some(Error::NotFinite(place)) if *place != "iteration" => {}
                // Another method would meet the same rounding.
                Some(Error::Stagnation) if attempt.method.needs_symmetry() && is_near => {}
                Some(error) if attempt.method == Method::Direct && self.factors().is_some() => {
                    *error = if self.is_singular(ctx) == Some(true) { Error::Singular } else { Error::Stagnation };
                }
                Some(error) => {
                    failures.push((attempt, error.clone()));
                    continue;
                }
            }
            break;
        }
        failures.retain(|(attempt, _)| Some(*attempt) != self.attempt);
        if !failures.is_empty() {
            self.failures = failures;
        }
        let is_misused = self.options.method.is_some_and(Method::needs_symmetry) && !self.matrix.is_symmetric;
        if is_misused
            && matches!(whole.error, Some(Error::IterationLimit(_) | Error::Stagnation | Error::Indefinite(_)))
        {
            whole.error = Some(Error::NotSymmetric);
        }
        whole
    }

    fn attempts(&self) -> Vec<Attempt> {
        let matrix = &self.matrix;
        let precond = match self.options.precond {
            _ if self.custom.is_some() => Some(Precond::None),
            None if matrix.entries.is_none() => {
                Some(if matrix.diagonal.is_none() || matrix.has_zero { Precond::None } else { Precond::Jacobi })
            }
            chosen => chosen,
        };
        let looks_definite = matrix.looks_definite() && self.custom.is_none();
        let mut attempts = Options { precond, ..self.options }.attempts(looks_definite, matrix.share.is_none());
        // What worked last time comes first, and what had failed before it, last.
        let first = attempts.iter().position(|&attempt| Some(attempt) == self.attempt).unwrap_or(0);
        attempts.rotate_left(first);
        attempts
    }

    fn try_while_promising(
        &mut self,
        ctx: Ctx,
        attempt: Attempt,
        settings: Settings,
        vectors: (&[T], &mut [T]),
        monitor: Monitor,
    ) -> Outcome {
        let (mut history, mut is_hopeless) = (Vec::new(), false);
        let mut outcome = self.try_once(ctx, attempt, settings, vectors, &mut |iteration, residual| {
            history.push(residual);
            monitor(iteration, residual) && {
                is_hopeless = iteration < settings.max_iterations && attempt.is_hopeless(&history, settings.tolerance);
                !is_hopeless
            }
        });
        if is_hopeless && outcome.error.is_some() {
            outcome.error = Some(Error::SlowProgress(outcome.iterations()));
        }
        outcome
    }

    fn try_once(
        &mut self,
        ctx: Ctx,
        attempt: Attempt,
        settings: Settings,
        (b, x): (&[T], &mut [T]),
        monitor: Monitor,
    ) -> Outcome {
        let mut refusal = if self.custom.is_none() { self.prepare(ctx, attempt).err() } else { None };
        if attempt.method.needs_symmetry() && self.matrix.has_both_signs {
            refusal.get_or_insert(Error::Indefinite("matrix, whose diagonal has both signs,"));
        }
        // Even so x gets its residual, and may well be the solution: zero is, if b is zero.
        let settings = if refusal.is_some() { Settings { max_iterations: 0, ..settings } } else { settings };
        let built = self.built.as_ref().map(|(_, built)| built.as_dyn());
        let preconditioner = self.custom.as_deref().or(built).unwrap_or(&Unused);
        let system = System { operator: &*self.matrix.operator, preconditioner, reduction: self.matrix.reduction() };
        // Gauss-Seidel on the real form does not commute with i.
        let is_flexible = T::IS_COMPLEX && attempt.precond == Precond::Amg;
        let outcome = self.krylov.solve(
            ctx,
            Settings { is_flexible, ..settings },
            system,
            (as_parts(b), as_parts_mut(x)),
            monitor,
        );
        match outcome.error {
            Some(Error::IterationLimit(_)) if refusal.is_some() => Outcome { error: refusal, ..outcome },
            _ => outcome,
        }
    }

    fn prepare(&mut self, ctx: Ctx, attempt: Attempt) -> Result<(), Error> {
        let wanted = (attempt.method != Method::Direct).then_some(attempt.precond);
        if !self.is_stale && self.built.as_ref().is_some_and(|(kind, _)| *kind == wanted) {
            return Ok(());
        }
        let factors = self.built.take_if(|(kind, _)| kind.is_none());
        let earlier = self.built.as_ref().and_then(|(_, built)| built.amg());
        let setup = Setup { ctx, matrix: &self.matrix, options: &self.options, near_null: &self.near_null };
        let built = self.krylov.counters[Phase::Setup].measure(Cost::default(), || match (wanted, factors) {
            (Some(precond), _) => setup.preconditioner(precond, earlier),
            (None, Some((_, Built::Direct(earlier)))) => setup.factors(attempt.patience, Some(earlier)),
            (None, _) => setup.factors(attempt.patience, None),
        })?;
        (self.built, self.is_stale) = (Some((wanted, built)), false);
        Ok(())
    }
}
