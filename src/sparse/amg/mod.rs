//! Smoothed-aggregation algebraic multigrid (Vaněk, Mandel and Brezina), applied as one V-cycle.
//!
//! Strongly coupled unknowns are gathered into aggregates. The vectors that A nearly annuls, cut up by aggregate,
//! give a tentative prolongator, and one step of Jacobi's iteration smooths it into P. The next level is PᵀA P.

mod aggregate;
mod prolongator;
mod smoother;

use std::cell::RefCell;
use std::sync::Arc;

pub use prolongator::{NearNull, prolongator};
pub use smoother::{Chebyshev, Iterates, gauss_seidel};

use super::pass::sweep;
use super::{Alone, BlockJacobi, Cost, Csr, Error, Operator, Preconditioner, Reduction, Stored, shares};
use crate::context::Ctx;
use crate::machine::{Buffer, zeroed};
use crate::matrix::Real;

/// A level of up to this many rows is inverted.
pub const DIRECT_ROWS: usize = 300;

/// How a hierarchy is built.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameters {
    /// A coupling is strong from this share of its row's strongest, once the diagonal is scaled to 1.
    pub threshold: f64,
    /// Of the polynomial that smooths before and after each coarse correction.
    pub degree: usize,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { threshold: 0.1, degree: 4 }
    }
}

/// The way down from a level, and back.
struct Transfer<T> {
    restriction: Stored<T>,
    prolongation: Stored<T>,
    /// The right-hand side and the solution on the level below.
    coarse: RefCell<[Buffer<T>; 2]>,
}

impl<T: Real> Transfer<T> {
    fn new(ctx: Ctx, prolongator: Csr<T>) -> Result<Self, Error> {
        let coarse = [Buffer::zeroed(prolongator.cols())?, Buffer::zeroed(prolongator.cols())?].into();
        let restriction = Stored::new(ctx, prolongator.transpose(ctx)?, None)?;
        Ok(Self { restriction, prolongation: Stored::new(ctx, prolongator, None)?, coarse })
    }
}

/// A level that is smoothed. The last one has no transfer if it cannot be coarsened.
struct Level<T> {
    matrix: Arc<Stored<T>>,
    chebyshev: Chebyshev<T>,
    transfer: Option<Arc<Transfer<T>>>,
    spare: RefCell<[Buffer<T>; 2]>,
}

/// A hierarchy of levels.
pub struct Amg<T> {
    levels: Vec<Level<T>>,
    coarsest: Option<BlockJacobi<T>>,
    parameters: Parameters,
    is_symmetric: bool,
}

/// Gives the transfer below a level, from its depth, matrix and smoother.
type Coarsen<'a, T> = &'a mut dyn FnMut(usize, &Csr<T>, &Chebyshev<T>) -> Result<Option<Arc<Transfer<T>>>, Error>;

impl<T: Real> Amg<T> {
    pub fn new(
        ctx: Ctx,
        matrix: Arc<Stored<T>>,
        mut near_null: NearNull<T>,
        parameters: Parameters,
        is_symmetric: bool,
    ) -> Result<Self, Error> {
        let empty = Self { levels: Vec::new(), coarsest: None, parameters, is_symmetric };
        empty.build(ctx, matrix, &mut |_, matrix, chebyshev| {
            let (prolongator, coarse) =
                prolongator(ctx, matrix, chebyshev, &near_null, parameters.threshold, is_symmetric)?;
            near_null = coarse;
            let is_worthwhile = prolongator.cols() > 0 && prolongator.cols() * 10 <= matrix.rows() * 9;
            is_worthwhile.then(|| Transfer::new(ctx, prolongator).map(Arc::new)).transpose()
        })
    }

    /// The hierarchy for new values on the same pattern. It keeps the prolongators, and renews the rest.
    pub fn with_values(&self, ctx: Ctx, matrix: Arc<Stored<T>>, is_symmetric: bool) -> Result<Self, Error> {
        let empty = Self { levels: Vec::new(), coarsest: None, parameters: self.parameters, is_symmetric };
        empty.build(ctx, matrix, &mut |depth, _, _| Ok(self.levels[depth].transfer.clone()))
    }

    fn build(mut self, ctx: Ctx, mut matrix: Arc<Stored<T>>, coarsen: Coarsen<T>) -> Result<Self, Error> {
        let mut diagonal = matrix.csr().diagonal(ctx)?;
        // How large the terms were that cancelled in each diagonal entry. Their rounding is the noise of the level.
        let mut sources: Vec<T> = diagonal.iter().map(|entry| entry.abs()).collect();
        while matrix.rows() > DIRECT_ROWS {
            // On a coarse level, a zero is a part that floats freely, and needs no smoothing.
            if let Some(row) = diagonal.iter().position(|&entry| entry == T::ZERO).filter(|_| self.levels.is_empty()) {
                return Err(Error::ZeroDiagonal(row));
            }
            let chebyshev = match self.is_symmetric {
                true => Chebyshev::new(ctx, &*matrix, &Alone, &diagonal, self.parameters.degree)?,
                false => Chebyshev::with_radius(ctx, &diagonal, largest_row_sum(ctx, matrix.csr(), &diagonal), 1)?,
            };
            let transfer = coarsen(self.levels.len(), matrix.csr(), &chebyshev)?;
            let spare = (&Alone as &dyn Reduction).vectors(matrix.rows())?.into();
            self.levels.push(Level { matrix: matrix.clone(), chebyshev, transfer: transfer.clone(), spare });
            let Some(transfer) = transfer else { return Ok(self) };
            let restriction = transfer.restriction.csr();
            let coarse = matrix.csr().galerkin(ctx, restriction, transfer.prolongation.csr())?;
            let mut coarse_sources = zeroed(coarse.rows())?;
            sweep(
                ctx.for_bytes(restriction.bytes()),
                coarse.rows(),
                [&mut coarse_sources],
                &mut [],
                &|rows, [sums], _| {
                    for (sum, row) in sums.iter_mut().zip(rows) {
                        restriction.iter_row(row).for_each(|(fine, weight)| *sum += weight * weight * sources[fine]);
                    }
                },
            );
            (diagonal, sources) = (coarse.diagonal(ctx)?, coarse_sources);
            matrix = Arc::new(Stored::new(ctx, coarse, None)?);
        }
        let cancellations = sources.iter().zip(&diagonal).map(|(source, entry)| source.to_f64() / entry.abs().to_f64());
        self.coarsest = Some(BlockJacobi::whole(
            ctx,
            matrix.csr(),
            cancellations.filter(|ratio| ratio.is_finite()).fold(1.0, f64::max),
        )?);
        Ok(self)
    }

    /// The rows of each level, from the finest down.
    pub fn sizes(&self) -> Vec<usize> {
        let smoothed = self.levels.iter().map(|level| level.matrix.rows());
        smoothed.chain(self.coarsest.as_ref().map(BlockJacobi::rows)).collect()
    }

    fn cycle(&self, ctx: Ctx, depth: usize, x: &mut [T], b: &[T]) {
        let Some(Level { matrix, chebyshev, transfer, spare }) = self.levels.get(depth) else {
            return self.coarsest.iter().for_each(|inverse| inverse.apply(ctx, x, b));
        };
        // The polynomial needs real eigenvalues.
        let smooth = |iterates: &mut Iterates<T>, is_first: bool| match self.is_symmetric {
            true => chebyshev.smooth(ctx, &**matrix, iterates, b, is_first),
            false => gauss_seidel(ctx, (matrix.csr(), chebyshev.weights()), iterates, b, is_first),
        };
        let spare = &mut *spare.borrow_mut();
        let mut iterates = Iterates::new(x, spare, 2 * chebyshev.degree() + usize::from(transfer.is_some()));
        smooth(&mut iterates, true);
        if let Some(transfer) = transfer {
            let [coarse_b, coarse_x] = &mut *transfer.coarse.borrow_mut();
            iterates.advance(|next, x, _| {
                matrix.residual(ctx, next, b, x);
                transfer.restriction.apply(ctx, coarse_b, next);
                self.cycle(ctx, depth + 1, coarse_x, coarse_b);
                transfer.prolongation.apply_then(ctx, next, coarse_x, &mut [], &|rows, next, _| {
                    ctx.isa().elementwise(next, [&x[rows]], |correction, [x]| x + correction);
                });
            });
        }
        smooth(&mut iterates, false);
    }
}

/// Gershgorin's bound on the eigenvalues of D⁻¹A.
pub fn largest_row_sum<T: Real>(ctx: Ctx, matrix: &Csr<T>, diagonal: &[T]) -> f64 {
    let sum = |row: usize| {
        matrix.row(row).1.iter().map(|value| value.abs().to_f64()).sum::<f64>() / diagonal[row].abs().to_f64()
    };
    let ctx = ctx.for_bytes(matrix.bytes());
    let mut parts: Vec<_> = shares(ctx, matrix.rows()).map(|rows| (rows, 1.0)).collect();
    ctx.for_each(&mut parts, |(rows, largest)| {
        *largest = rows.map(sum).filter(|sum| sum.is_finite()).fold(1.0, f64::max)
    });
    parts.iter().map(|part| part.1).fold(1.0, f64::max)
}

impl<T: Real> Preconditioner<T> for Amg<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T], r: &[T]) {
        self.cycle(ctx, 0, z, r);
    }

    fn cost(&self) -> Cost {
        let of_level = |level: &Level<T>| {
            let steps = if self.is_symmetric { 2 * level.chebyshev.degree() } else { 5 };
            let smoothing = (level.matrix.cost() + Cost::of_pass::<T>(level.matrix.rows(), 3, 7)) * steps;
            level.transfer.iter().fold(smoothing, |cost, way| cost + way.restriction.cost() + way.prolongation.cost())
        };
        let coarsest = self.coarsest.as_ref().map_or(Cost::default(), Preconditioner::cost);
        self.levels.iter().map(of_level).fold(coarsest, |sum, cost| sum + cost)
    }
}
