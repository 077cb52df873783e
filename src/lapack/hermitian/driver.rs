//! The whole way: scale, reduce to tridiagonal form, divide and conquer, and transform the vectors back.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::divide::Solver;
use super::iteration::diagonalize;
use super::small::{self, Small};
use super::{Basis, NotConverged, Selection, generate_basis, tridiagonalize};
use crate::blas::level1::scal_real;
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::lapack::copies::{copy_shared, copy_triangle_shared, for_each_block};
use crate::lapack::scaling::unit_of;
use crate::lapack::two_stage::{is_repaid, tridiagonal_form};
use crate::lapack::vectors::{no_rows, set_identity};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Part, Real, Scalar, Side, Uplo};

/// Where the eigenvectors go.
pub enum Vectors<'a, T> {
    None,
    /// Over the whole matrix. All of them must be selected.
    InPlace,
    /// Into the first columns of another matrix. No other column is touched.
    Into(MatMut<'a, T>),
}

/// The caller's memory, with which the work can be done, if slowly, when there is no other.
pub struct Workspace<'a, T: Scalar> {
    /// One less than the order.
    pub tau: &'a mut [T],
    /// At least as many; four times the order for the vectors of a part of the spectrum.
    pub reals: &'a mut [T::Real],
}

/// Finds the `selected` eigenvalues of the Hermitian matrix in one triangle of `a`, and gives their number.
///
/// They start `values`, which has room for all, in ascending order. The triangle is destroyed. If it is not finite,
/// every value is NaN and nothing else changes.
pub fn eigen<T: Scalar>(
    ctx: Ctx,
    (mut a, uplo): (MatMut<T>, Uplo),
    selected: Selection<T::Real>,
    values: &mut [T::Real],
    vectors: Vectors<T>,
    Workspace { tau, reals }: Workspace<T>,
) -> Result<usize, NotConverged> {
    let order = a.rows();
    if order == 0 {
        return Ok(0);
    }
    let Some(unit) = scale_into_range(ctx, a.reborrow(), uplo) else {
        values.fill(T::Real::from_f64(f64::NAN));
        return Err(NotConverged);
    };
    let (e, spare) = reals.split_at_mut(order - 1);
    let selected = selected.in_units_of(unit);
    let mut problem = Problem { uplo, selected, d: values, e, tau, spare };
    let ranks = match vectors {
        _ if order <= small::MAX_ORDER.min(ctx.parameters().eigen.stack_order) => {
            let small = Small::new(a.as_ref(), uplo);
            match vectors {
                Vectors::None => small.solve(selected, values, None),
                Vectors::InPlace => small.solve(selected, values, Some(a)),
                Vectors::Into(z) => small.solve(selected, values, Some(z)),
            }
        }
        Vectors::None => problem.solve(ctx, a, None),
        Vectors::Into(z) => problem.solve(ctx, a, Some(z)),
        Vectors::InPlace => match scratch::<T>(order * compact_stride::<T>(order)) {
            None => problem.solve_in_place(ctx, a),
            Some(mut room) => {
                let mut copy = MatMut::from_columns(&mut room, order, order, compact_stride::<T>(order));
                copy_triangle_shared(ctx, copy.reborrow(), a.as_ref(), uplo);
                problem.solve(ctx, copy, Some(a))
            }
        },
    }?;
    ranks.clone().enumerate().for_each(|(index, rank)| values[index] = values[rank] * unit);
    Ok(ranks.len())
}

/// The largest size of a part in some columns of one triangle of a Hermitian matrix, if all are finite.
fn largest_in<T: Scalar>(ctx: Ctx, a: MatRef<T>, uplo: Uplo, mut cols: Range<usize>) -> Option<T::Real> {
    cols.try_fold(T::Real::ZERO, |largest, col| {
        let others = a.col(col).range(if uplo == Uplo::Lower { col + 1..a.rows() } else { 0..col });
        let sizes = [ctx.isa().largest_part(others), a.get(col, col).re().abs()];
        sizes.iter().all(|&size| size <= T::Real::MAX).then(|| largest.max(sizes[0]).max(sizes[1]))
    })
}

fn largest_finite_part<T: Scalar>(ctx: Ctx, a: MatRef<T>, uplo: Uplo) -> Option<T::Real> {
    let (order, ctx) = (a.cols(), ctx.for_bytes(a.rows() * a.cols() * size_of::<T>() / 2));
    if ctx.threads() == 1 {
        return largest_in(ctx, a, uplo, 0..order);
    }
    // The bits of sizes are ordered as the sizes are.
    let (pieces, largest) = (4 * ctx.threads(), AtomicU64::new(0));
    ctx.for_each_index(pieces, |piece| {
        let size = largest_in(ctx, a, uplo, piece * order / pieces..(piece + 1) * order / pieces);
        largest.fetch_max(size.map_or(u64::MAX, |size| size.to_f64().to_bits()), Relaxed);
    });
    Some(largest.into_inner()).filter(|&bits| bits != u64::MAX).map(|bits| T::Real::from_f64(f64::from_bits(bits)))
}

/// Divides a finite matrix by a power of two if its squares are near either end of the range, and gives that unit.
fn scale_into_range<T: Scalar>(ctx: Ctx, a: MatMut<T>, uplo: Uplo) -> Option<T::Real> {
    let (size, least) = (largest_finite_part(ctx, a.as_ref(), uplo)?, T::Real::MIN_POSITIVE.sqrt().sqrt());
    if size == T::Real::ZERO || (size >= least && size * least <= T::Real::ONE) {
        return Some(T::Real::ONE);
    }
    for_each_block(ctx, a, |mut block, [top, left]| {
        for col in 0..block.cols() {
            let rows = Part::triangle(uplo).seen_from(top, left).rows_in_any(col..col + 1, block.rows());
            scal_real(ctx.sequential(), block.col(col).range(rows), T::Real::ONE / unit_of(size));
        }
    });
    Some(unit_of(size))
}

/// Each way leaves all the eigenvalues in `d`, and gives the selected ranks.
struct Problem<'a, T: Scalar> {
    uplo: Uplo,
    selected: Selection<T::Real>,
    d: &'a mut [T::Real],
    e: &'a mut [T::Real],
    tau: &'a mut [T],
    spare: &'a mut [T::Real],
}

impl<T: Scalar> Problem<'_, T> {
    fn solve(&mut self, ctx: Ctx, mut a: MatMut<T>, mut z: Option<MatMut<T>>) -> Result<Range<usize>, NotConverged> {
        let is_large = is_repaid(ctx, a.rows() * a.cols() * size_of::<T>() / 2, ctx.parameters().eigen.two_stage_bytes);
        if z.is_some() || !is_large || tridiagonal_form(ctx, a.reborrow(), self.uplo, self.d, self.e).is_none() {
            tridiagonalize(ctx, a.reborrow(), self.uplo, self.d, self.e, self.tau);
        }
        let ranks = match self.divide(ctx, z.as_mut().map(MatMut::reborrow)) {
            Some(outcome) => outcome?,
            None => self.iterate(ctx, z.as_mut().map_or(no_rows(self.d.len()), MatMut::reborrow))?,
        };
        if let Some(z) = &mut z {
            let basis = Basis { a: a.as_ref(), uplo: self.uplo, tau: self.tau };
            basis.apply(ctx, Side::Left, false, z.col_range(0..ranks.len()));
        }
        Ok(ranks)
    }

    /// The tridiagonal problem by divide and conquer, unless memory is short.
    fn divide(&mut self, ctx: Ctx, z: Option<MatMut<T>>) -> Option<Result<Range<usize>, NotConverged>> {
        let (order, selected) = (self.d.len(), self.selected);
        let (solver, diagonals) = (Solver::new(ctx, order, z.is_some())?, (&mut *self.d, &mut *self.e));
        Some(match z {
            Some(mut z) if !matches!(selected, Selection::All) => {
                let mut room = scratch::<T>(order * compact_stride::<T>(order))?;
                let mut square = MatMut::from_columns(&mut room, order, order, compact_stride::<T>(order));
                solver.solve(ctx, diagonals, selected, Some(square.reborrow())).inspect(|ranks| {
                    copy_shared(ctx, z.col_range(0..ranks.len()), square.as_ref().col_range(0..ranks.len()));
                })
            }
            z => solver.solve(ctx, diagonals, selected, z),
        })
    }

    /// The tridiagonal problem without scratch memory.
    ///
    /// A part of the spectrum has no room for all the vectors, so the iteration is repeated for a few rows at a time.
    fn iterate(&mut self, ctx: Ctx, mut z: MatMut<T>) -> Result<Range<usize>, NotConverged> {
        let order = self.d.len();
        if z.rows() == 0 || matches!(self.selected, Selection::All) {
            set_identity(z.reborrow(), 0);
            diagonalize(ctx.isa(), self.d, self.e, z)?;
            return Ok(self.selected.ranks(order, |rank| self.d[rank]));
        }
        let (d, rest) = self.spare.split_at_mut(order);
        let (e, room) = rest.split_at_mut(order - 1);
        let (height, mut ranks) = (room.len() / order, 0..0);
        for (batch, mut z) in z.row_chunks(height).enumerate() {
            let mut rows = MatMut::from_columns(room, z.rows(), order, z.rows());
            set_identity(rows.reborrow(), batch * height);
            d.copy_from_slice(self.d);
            e.copy_from_slice(self.e);
            diagonalize(ctx.isa(), d, e, rows.reborrow())?;
            ranks = self.selected.ranks(order, |rank| d[rank]);
            z.col_range(0..ranks.len()).update(|row, col, _| T::from_real(rows[(row, ranks.start + col)]));
        }
        self.d.copy_from_slice(d);
        Ok(ranks)
    }

    /// The way without memory for a copy of the matrix.
    fn solve_in_place(&mut self, ctx: Ctx, mut a: MatMut<T>) -> Result<Range<usize>, NotConverged> {
        tridiagonalize(ctx, a.reborrow(), self.uplo, self.d, self.e, self.tau);
        if self.uplo == Uplo::Upper {
            self.tau.reverse();
        }
        generate_basis(ctx, a.reborrow(), self.uplo, self.tau);
        diagonalize(ctx.isa(), self.d, self.e, a).map(|()| 0..self.d.len())
    }
}
