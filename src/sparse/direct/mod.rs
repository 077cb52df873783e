//! A multifrontal direct solver: Cholesky, LDLᴴ and LU.
//!
//! The *analysis* orders the unknowns and groups them into a tree of *fronts*, which are dense matrices. The
//! *factorization* goes up that tree: a front gathers its entries of A and its children's updates, eliminates its own
//! unknowns, and hands the rest on. The *solution* goes up the tree and down again.
//!
//! Pivots are chosen only within a panel of a front, so the analysis knows all the memory. A weighted matching brings
//! large entries into those panels, a pivot that is still tiny is enlarged, and iterative refinement makes up for it.

mod analysis;
mod elimination;
mod factorization;
mod graph;
mod matching;
mod ordering;
mod refinement;
mod spares;
mod substitution;
mod supernodes;
mod tree;

use std::sync::{Arc, OnceLock};

use self::analysis::Analysis;
use self::factorization::Factors;
use super::{Cost, Csr, Error, Preconditioner};
use crate::context::Ctx;
use crate::machine::memory_limit;
use crate::matrix::{Real, Scalar, Symmetry, as_scalars, as_scalars_mut};

/// A factorization. The symmetric ones need both triangles of the matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cholesky,
    Ldl(Symmetry),
    Lu,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cholesky => "cholesky",
            Self::Ldl(_) => "ldl",
            Self::Lu => "lu",
        }
    }

    /// Under what size a pivot is enlarged by default, in a matrix whose rows have entries up to about 1.
    pub fn least_pivot(self) -> f64 {
        if self == Self::Lu { 1e-13 } else { 1e-10 }
    }
}

/// What an analysis may go by.
#[derive(Clone, Copy)]
pub enum Guide<'a> {
    /// The values mean nothing yet.
    Pattern,
    Values,
    /// The unknown that is eliminated at each step.
    Order(&'a [u32]),
}

/// Which matrix a system has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    Transposed,
    Adjoint,
}

/// The steps of a solution. For LU, the diagonal one does nothing.
#[derive(Clone, Copy)]
pub struct Stages {
    pub forward: bool,
    pub diagonal: bool,
    pub backward: bool,
}

/// When iterative refinement stops, unless it stops gaining.
#[derive(Clone, Copy)]
pub struct Goal {
    /// The componentwise backward error, in roundings.
    pub roundings: f64,
    pub most_steps: usize,
}

/// The worst over the right-hand sides.
#[derive(Clone, Copy, Debug, Default)]
pub struct Refinement {
    pub steps: usize,
    /// ‖b - A x‖ / (‖A‖ ‖x‖ + ‖b‖), in the ∞-norm.
    pub backward_error: f64,
}

/// What the analysis foresees, and what the last factorization found.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Statistics {
    pub factorization: &'static str,
    pub ordering: &'static str,
    pub factor_entries: usize,
    pub flops: f64,
    pub analysis_bytes: usize,
    /// The factors, and the updates that wait at the busiest moment.
    pub factorization_bytes: usize,
    pub perturbed_pivots: usize,
    /// How many eigenvalues of a Hermitian matrix are positive and negative.
    pub inertia: Option<[usize; 2]>,
}

/// The solver as `libtenon_mkl.so` gets it, so that the dense kernels exist only once.
pub trait Factorization<T>: Send + Sync {
    /// Factors a matrix on the pattern that was analysed, or else after a new analysis.
    fn factor(&mut self, ctx: Ctx, matrix: Arc<Csr<T>>, least_pivot: f64) -> Result<(), Error>;

    /// Solves for each column of `b`, and refines the solution.
    fn solve(&self, ctx: Ctx, form: Form, x: &mut [T], b: &[T], goal: Goal) -> Result<Refinement, Error>;

    /// Overwrites each column of `x` by some stages of a solution.
    fn substitute(&self, ctx: Ctx, form: Form, x: &mut [T], stages: Stages) -> Result<(), Error>;

    /// Whether the matrix is singular to working precision, once its rows and columns are scaled.
    fn is_singular(&self, ctx: Ctx) -> Result<bool, Error>;

    fn statistics(&self) -> Statistics;

    /// The unknown that is eliminated at each step.
    fn order(&self) -> &[u32];

    /// Another solver with the same analysis, and no factors.
    fn unfactored(&self) -> Box<dyn Factorization<T>>;
}

pub struct Direct<T: Scalar> {
    /// What was analysed, or factored last.
    matrix: Arc<Csr<T>>,
    analysis: Arc<Analysis>,
    is_order_given: bool,
    /// Whether the analysis saw the values of `matrix`.
    is_matched: bool,
    factors: Option<Factors<T>>,
    transposed: OnceLock<Csr<T>>,
}

impl<T: Scalar> Direct<T> {
    pub fn analyse(ctx: Ctx, matrix: Arc<Csr<T>>, kind: Kind, guide: Guide) -> Result<Self, Error> {
        assert_eq!(matrix.rows(), matrix.cols());
        let analysis = Arc::new(Analysis::new(ctx, &matrix, kind, guide)?);
        let (is_order_given, is_matched) = (matches!(guide, Guide::Order(_)), matches!(guide, Guide::Values));
        Ok(Self { matrix, analysis, is_order_given, is_matched, factors: None, transposed: OnceLock::new() })
    }

    pub fn kind(&self) -> Kind {
        self.analysis.kind
    }

    fn factors(&self) -> Result<&Factors<T>, Error> {
        self.factors.as_ref().ok_or_else(|| Error::BadArgument("the matrix has not been factored".into()))
    }

    fn factor_within_memory(&mut self, ctx: Ctx, least_pivot: f64) -> Result<(), Error> {
        let earlier = self.factors.take();
        let needed = self.analysis.factorization_bytes::<T>() + self.analysis.bytes() + self.matrix.bytes();
        // Finding the limit takes as long as a small factorization.
        if needed > 64 << 20
            && let limit = memory_limit()
            && needed > limit
        {
            return Err(Error::TooLarge { needed, limit });
        }
        Factors::new(ctx, &self.analysis, &self.matrix, least_pivot, earlier)
            .map(|factors| self.factors = Some(factors))
    }
}

impl<T: Scalar> Factorization<T> for Direct<T> {
    fn factor(&mut self, ctx: Ctx, matrix: Arc<Csr<T>>, least_pivot: f64) -> Result<(), Error> {
        if !Arc::ptr_eq(&matrix, &self.matrix) {
            if matrix.has_pattern_of(&self.matrix) {
                self.is_matched &= matrix.values == self.matrix.values;
                (self.matrix, self.transposed) = (matrix, OnceLock::new());
            } else {
                *self = Self::analyse(ctx, matrix, self.kind(), Guide::Values)?;
            }
        }
        self.matrix.check_finite().inspect_err(|_| self.factors = None)?;
        self.factor_within_memory(ctx, least_pivot)?;
        // A matching made for other values, or none, may be all that is wrong.
        if self.factors()?.is_doubtful() && !self.is_matched && !self.is_order_given {
            self.factors = None;
            *self = Self::analyse(ctx, self.matrix.clone(), self.kind(), Guide::Values)?;
            self.factor_within_memory(ctx, least_pivot)?;
        }
        Ok(())
    }

    fn solve(&self, ctx: Ctx, form: Form, x: &mut [T], b: &[T], goal: Goal) -> Result<Refinement, Error> {
        self.refined(ctx, form, x, b, goal)
    }

    fn substitute(&self, ctx: Ctx, form: Form, x: &mut [T], stages: Stages) -> Result<(), Error> {
        self.factors()?.substitute(ctx, &self.analysis, form, x, stages)
    }

    fn is_singular(&self, ctx: Ctx) -> Result<bool, Error> {
        Ok(self.analysis.is_structurally_singular || self.resists_refinement(ctx)?)
    }

    fn statistics(&self) -> Statistics {
        let (analysis, pivots) = (&self.analysis, self.factors.as_ref().map(|factors| factors.pivots));
        let has_inertia = self.kind() != Kind::Lu && (!T::IS_COMPLEX || self.kind() != Kind::Ldl(Symmetry::Symmetric));
        Statistics {
            factorization: self.kind().name(),
            ordering: analysis.ordering,
            factor_entries: analysis.factor_entries(),
            flops: analysis.flops() * if T::IS_COMPLEX { 4.0 } else { 1.0 },
            analysis_bytes: analysis.bytes() + self.matrix.bytes(),
            factorization_bytes: analysis.factorization_bytes::<T>(),
            perturbed_pivots: pivots.map_or(0, |pivots| pivots.perturbed),
            inertia: pivots
                .filter(|_| has_inertia)
                .map(|pivots| [self.matrix.rows() - pivots.negative, pivots.negative]),
        }
    }

    fn order(&self) -> &[u32] {
        &self.analysis.cols
    }

    fn unfactored(&self) -> Box<dyn Factorization<T>> {
        let (matrix, analysis) = (self.matrix.clone(), self.analysis.clone());
        Box::new(Self { matrix, analysis, factors: None, transposed: OnceLock::new(), ..*self })
    }
}

/// GMRES around this ends after one step, unless refinement alone fails.
impl<T: Scalar> Preconditioner<T::Real> for Direct<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T::Real], r: &[T::Real]) {
        let goal = Goal { roundings: 4.0, most_steps: 5 };
        if self.solve(ctx, Form::Plain, as_scalars_mut(z), as_scalars(r), goal).is_err() {
            z.fill(T::Real::from_f64(f64::NAN));
        }
    }

    fn varies(&self) -> bool {
        true
    }

    fn cost(&self) -> Cost {
        let entries = self.analysis.factor_entries() * 2 / self.analysis.sides();
        Cost::of_entries::<T>(entries, entries * size_of::<T>())
    }
}
