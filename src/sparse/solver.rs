//! A matrix with its set-up, which lasts across right-hand sides and across new values.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::sync::Arc;

use super::options::Attempt;
use super::precond::{Scaled, unit_scales};
use super::{
    Alone, Amg, BlockJacobi, Cost, Counters, Csr, Error, Format, Ilu0, Jacobi, Krylov, Method, Monitor, Multigrid,
    NearNull, Operator, Options, Outcome, Phase, Precond, Preconditioner, Reduction, Settings, Share, Stored, System,
    asymmetry,
};
use crate::context::Ctx;
use crate::machine::{Pinning, zeroed};
use crate::matrix::Real;

/// The most near-null vectors that AMG takes.
pub const MAX_NEAR_NULL: usize = 32;

/// A square matrix as it is given.
#[derive(Clone)]
pub enum Source<T> {
    Entries(Arc<Csr<T>>),
    /// Only its products are known, and perhaps its diagonal.
    Products(Arc<dyn Operator<T>>, Option<Arc<[T]>>),
    /// This process has some of its rows, and vectors have those rows only.
    Share(Arc<dyn Share<T>>),
}

/// A matrix, stored and examined.
struct Examined<T> {
    operator: Arc<dyn Operator<T>>,
    share: Option<Arc<dyn Share<T>>>,
    /// Of a share, its own block.
    stored: Option<Arc<Stored<T>>>,
    diagonal: Option<Vec<T>>,
    is_symmetric: bool,
    /// Whether the diagonal has both signs, which proves the matrix indefinite.
    has_both_signs: bool,
    has_zero: bool,
}

impl<T: Real> Examined<T> {
    fn new(ctx: Ctx, source: Source<T>, format: Option<Format>) -> Result<Self, Error> {
        let share = if let Source::Share(share) = &source { Some(share.clone()) } else { None };
        let (operator, stored, diagonal): (Arc<dyn Operator<T>>, _, _) = match source {
            Source::Entries(csr) if csr.rows() != csr.cols() => {
                return Err(Error::BadArgument(format!("the matrix is {} by {}, not square", csr.rows(), csr.cols())));
            }
            Source::Entries(csr) => {
                let (diagonal, stored) = (csr.diagonal(ctx)?, Arc::new(Stored::new(ctx, csr, format)?));
                (stored.clone(), Some(stored), Some(diagonal))
            }
            Source::Products(operator, diagonal) => (operator, None, diagonal.map(|diagonal| diagonal.to_vec())),
            Source::Share(own) => {
                let diagonal = agreed(&share, own.own_block().csr().diagonal(ctx))?;
                (own.clone(), Some(own.own_block()), Some(diagonal))
            }
        };
        let reduction = reduction_of(&share);
        let asymmetry = asymmetry(ctx, &*operator, reduction, diagonal.as_deref())?;
        if asymmetry.is_nan() {
            agreed(&share, stored.iter().try_for_each(|stored| stored.csr().check_finite()))?;
        }
        let has = |sign| diagonal.iter().flatten().any(|entry| entry.partial_cmp(&T::ZERO) == Some(sign));
        let found = reduction.total([Less, Equal, Greater].map(|sign| has(sign).into()));
        let [has_negative, has_zero, has_positive] = found.map(|processes| processes > 0.0);
        let (is_symmetric, has_both_signs) = (asymmetry <= 1.0, has_negative && has_positive);
        Ok(Self { operator, share, stored, diagonal, is_symmetric, has_both_signs, has_zero })
    }
}

fn reduction_of<T: Real>(share: &Option<Arc<dyn Share<T>>>) -> &dyn Reduction {
    share.as_ref().map_or(&Alone, |share| share.reduction())
}

/// Makes a failure on any of the processes that share a matrix the outcome on all.
fn agreed<T: Real, R>(share: &Option<Arc<dyn Share<T>>>, own: Result<R, Error>) -> Result<R, Error> {
    share.as_ref().and_then(|share| share.first_error(own.as_ref().err().cloned())).map_or(own, Err)
}

enum Built<T> {
    Plain(Box<dyn Preconditioner<T>>),
    Amg(Amg<T>),
    SharedAmg(Multigrid<T>),
    Scaled(Box<Scaled<T, Built<T>>>),
}

impl<T: Real> Built<T> {
    fn as_dyn(&self) -> &dyn Preconditioner<T> {
        match self {
            Self::Plain(plain) | Self::SharedAmg((plain, _)) => &**plain,
            Self::Amg(amg) => amg,
            Self::Scaled(scaled) => &**scaled,
        }
    }

    fn amg(&self) -> Option<&Amg<T>> {
        match self {
            Self::Plain(_) | Self::SharedAmg(_) => None,
            Self::Amg(amg) => Some(amg),
            Self::Scaled(scaled) => scaled.inner.amg(),
        }
    }
}

impl<T: Real> Preconditioner<T> for Built<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T], r: &[T]) {
        self.as_dyn().apply(ctx, z, r);
    }

    fn cost(&self) -> Cost {
        self.as_dyn().cost()
    }
}

/// Stands in for a preconditioner that could not be built, while no iteration runs.
struct Unused;

impl<T: Real> Preconditioner<T> for Unused {
    fn apply(&self, _: Ctx, z: &mut [T], r: &[T]) {
        z.copy_from_slice(r);
    }
}

/// Solves systems with one matrix. The preconditioner is built by the first solve that needs it.
pub struct Solver<T> {
    options: Options,
    matrix: Examined<T>,
    /// One vector after the other.
    near_null: Vec<T>,
    custom: Option<Box<dyn Preconditioner<T>>>,
    /// The attempt with which the last solve ended, and the next one starts.
    attempt: Option<Attempt>,
    built: Option<(Precond, Built<T>)>,
    /// Whether the matrix has new values since the preconditioner was built.
    is_stale: bool,
    krylov: Krylov<T>,
}

impl<T: Real> Solver<T> {
    pub fn new(ctx: Ctx, source: Source<T>, options: Options) -> Result<Self, Error> {
        options.check()?;
        let mut krylov = Krylov::default();
        let matrix =
            krylov.counters[Phase::Setup].measure(Cost::default(), || Examined::new(ctx, source, options.format))?;
        Ok(Self {
            options,
            matrix,
            near_null: Vec::new(),
            custom: None,
            attempt: None,
            built: None,
            is_stale: false,
            krylov,
        })
    }

    /// Takes new values on the same pattern. The format, the choice of method and AMG's prolongators stay.
    pub fn update(&mut self, ctx: Ctx, source: Source<T>) -> Result<(), Error> {
        let has_same_pattern = match (&source, &self.matrix.stored) {
            (Source::Entries(new), Some(old)) => new.has_pattern_of(old.csr()),
            (Source::Products(new, _), None) => new.rows() == self.rows(),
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
        } else if vectors.iter().any(|value| !value.to_f64().is_finite()) {
            return Err(Error::NotFinite("near-null vector"));
        }
        let mut copy = zeroed(vectors.len())?;
        copy.copy_from_slice(vectors);
        (self.near_null, self.built) = (copy, None);
        self.options.precond.get_or_insert(Precond::Amg);
        Ok(())
    }

    /// Uses the caller's own preconditioner in place of the built-in ones.
    pub fn set_preconditioner(&mut self, preconditioner: Option<Box<dyn Preconditioner<T>>>) {
        (self.custom, self.attempt) = (preconditioner, None);
    }

    pub fn rows(&self) -> usize {
        self.matrix.operator.rows()
    }

    pub fn operator(&self) -> &dyn Operator<T> {
        &*self.matrix.operator
    }

    pub fn format(&self) -> Option<Format> {
        self.matrix.stored.as_ref().map(|stored| stored.format())
    }

    /// What the last solve ended with.
    pub fn choice(&self) -> Option<(Method, Precond)> {
        self.attempt.map(|attempt| (attempt.method, attempt.precond))
    }

    /// The rows of each level, if the preconditioner is AMG.
    pub fn levels(&self) -> Option<Vec<usize>> {
        match &self.built.as_ref()?.1 {
            Built::SharedAmg((_, levels)) => Some(levels.clone()),
            built => Some(built.amg()?.sizes()),
        }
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
        let (attempts, mut whole) = (self.attempts(), Outcome::default());
        for (index, &attempt) in attempts.iter().enumerate() {
            if attempt.method.needs_symmetry()
                && matches!(whole.error, Some(Error::Indefinite(_) | Error::ZeroDiagonal(_)))
            {
                continue;
            }
            let (done, is_last) = (whole.iterations(), index + 1 == attempts.len());
            let settings = self.options.settings::<T>(attempt.method, order);
            let limit = settings.max_iterations;
            let patience = if is_last { usize::MAX } else { attempt.patience };
            let settings = Settings { max_iterations: patience.min(limit - done), ..settings };
            let start = if is_last { Vec::new() } else { x.to_vec() };

            let mut counting_on = |iteration, residual| monitor(done + iteration, residual);
            let mut outcome = self.try_once(ctx, attempt, settings, (b, x), &mut counting_on);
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
            whole.error = outcome.error;
            match &mut whole.error {
                Some(Error::IterationLimit(reached)) if done + *reached == limit => *reached = limit,
                None | Some(Error::Stopped | Error::OutOfMemory) => {}
                Some(Error::NotFinite(place)) if *place != "iteration" => {}
                // Another method would meet the same rounding.
                Some(Error::Stagnation) if attempt.method.needs_symmetry() => {}
                Some(_) => continue,
            }
            break;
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
        let Examined { stored, diagonal, is_symmetric, has_both_signs, has_zero, .. } = &self.matrix;
        let precond = match self.options.precond {
            _ if self.custom.is_some() => Some(Precond::None),
            None if stored.is_none() => {
                Some(if diagonal.is_none() || *has_zero { Precond::None } else { Precond::Jacobi })
            }
            chosen => chosen,
        };
        let looks_definite = *is_symmetric && !has_both_signs && !has_zero && self.custom.is_none();
        let mut attempts = Options { precond, ..self.options }.attempts(looks_definite);
        // What worked last time comes first, and what had failed before it, last.
        let first = attempts.iter().position(|&attempt| Some(attempt) == self.attempt).unwrap_or(0);
        attempts.rotate_left(first);
        attempts
    }

    fn try_once(
        &mut self,
        ctx: Ctx,
        Attempt { method, precond, .. }: Attempt,
        settings: Settings,
        (b, x): (&[T], &mut [T]),
        monitor: Monitor,
    ) -> Outcome {
        let mut refusal = if self.custom.is_none() { self.prepare(ctx, precond).err() } else { None };
        if method.needs_symmetry() && self.matrix.has_both_signs {
            refusal.get_or_insert(Error::Indefinite("matrix, whose diagonal has both signs,"));
        }
        // Even so x gets its residual, and may well be the solution: zero is, if b is zero.
        let settings = if refusal.is_some() { Settings { max_iterations: 0, ..settings } } else { settings };
        let built = self.built.as_ref().map(|(_, built)| built.as_dyn());
        let preconditioner = self.custom.as_deref().or(built).unwrap_or(&Unused);
        let reduction = reduction_of(&self.matrix.share);
        let system = System { operator: &*self.matrix.operator, preconditioner, reduction };
        let outcome = self.krylov.solve(ctx, settings, system, (b, x), monitor);
        match outcome.error {
            Some(Error::IterationLimit(_)) if refusal.is_some() => Outcome { error: refusal, ..outcome },
            _ => outcome,
        }
    }

    fn prepare(&mut self, ctx: Ctx, precond: Precond) -> Result<(), Error> {
        if self.is_stale || self.built.as_ref().is_none_or(|(kind, _)| *kind != precond) {
            let mut counter = self.krylov.counters[Phase::Setup];
            let built = counter.measure(Cost::default(), || match &self.matrix.share {
                Some(share) if precond == Precond::Amg => {
                    let is_symmetric = self.matrix.is_symmetric;
                    share.clone().multigrid(ctx, &self.near_null, &self.options, is_symmetric).map(Built::SharedAmg)
                }
                share => agreed(share, self.build(ctx, precond)),
            });
            self.krylov.counters[Phase::Setup] = counter;
            (self.built, self.is_stale) = (Some((precond, built?)), false);
        }
        Ok(())
    }

    fn build(&self, ctx: Ctx, precond: Precond) -> Result<Built<T>, Error> {
        let lacking = |what: &str| Error::BadArgument(format!("{what}, which a callback matrix does not give"));
        let diagonal =
            || self.matrix.diagonal.as_deref().ok_or_else(|| lacking("Jacobi and scaling need the diagonal"));
        let jacobi = match precond {
            Precond::None if !self.options.scale => Jacobi::identity(self.rows())?,
            Precond::None => {
                let mut sizes = unit_scales(ctx, diagonal()?)?;
                sizes.iter_mut().for_each(|scale| *scale = T::ONE / *scale / *scale);
                Jacobi::new(ctx, &sizes)?
            }
            Precond::Jacobi => Jacobi::new(ctx, diagonal()?)?,
            _ => {
                let stored =
                    self.matrix.stored.clone().ok_or_else(|| lacking("this preconditioner needs the entries"))?;
                if !self.options.scale {
                    return self.build_from_entries(ctx, precond, stored, None);
                }
                let scales = unit_scales(ctx, diagonal()?)?;
                let scaled = stored.csr().map(ctx, |row, col, value| value * (scales[row] * scales[col]))?;
                let scaled = Arc::new(Stored::new(ctx, scaled, Some(stored.format()))?);
                let inner = self.build_from_entries(ctx, precond, scaled, Some(&scales))?;
                return Ok(Built::Scaled(Box::new(Scaled::new(inner, scales)?)));
            }
        };
        Ok(Built::Plain(Box::new(jacobi)))
    }

    fn build_from_entries(
        &self,
        ctx: Ctx,
        precond: Precond,
        matrix: Arc<Stored<T>>,
        scales: Option<&[T]>,
    ) -> Result<Built<T>, Error> {
        let (options, rows, is_symmetric) = (&self.options, self.rows(), self.matrix.is_symmetric);
        if precond == Precond::BlockJacobi {
            return Ok(Built::Plain(Box::new(BlockJacobi::new(ctx, matrix.csr(), options.jacobi_block())?)));
        } else if precond == Precond::Ilu0 {
            return Ok(Built::Plain(Box::new(Ilu0::new(ctx, matrix.csr())?)));
        } else if let Some(old) = self.built.as_ref().and_then(|(_, built)| built.amg()) {
            return Ok(Built::Amg(old.with_values(ctx, matrix, is_symmetric)?));
        }
        let block_size = options.block_size.unwrap_or(1);
        let near_null = match self.near_null.len() / rows.max(1) {
            0 => NearNull::constants(rows, block_size)?,
            count => NearNull::from_fn([rows, count], block_size, |row, vector| {
                self.near_null[vector * rows + row] / scales.map_or(T::ONE, |scales| scales[row])
            })?,
        };
        Ok(Built::Amg(Amg::new(ctx, matrix, near_null, options.amg_parameters(), is_symmetric)?))
    }
}
