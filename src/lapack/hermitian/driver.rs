//! The whole way: scale, reduce to tridiagonal form, divide and conquer, and transform the vectors back.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::iteration::diagonalize;
use super::small::{self, Small};
use super::subset::solve_reduced;
use super::{Basis, NotConverged, Wanted, generate_basis, tridiagonalize};
use crate::blas::level1::scal_real;
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::lapack::copies::{copy_triangle_shared, for_each_block};
use crate::lapack::devices;
use crate::lapack::scaling::{scale_all, unit_of};
use crate::lapack::two_stage::{Narrowing, is_repaid, tridiagonal_form};
use crate::matrix::{MatMut, MatRef, Part, Real, Scalar, Side, Uplo};

/// Where the eigenvectors go.
pub enum Vectors<'a, T> {
    None,
    /// Over the whole matrix. All of them must be selected.
    InPlace,
    /// Into the first columns of another matrix. No other column is touched.
    Into(MatMut<'a, T>),
}

impl<T: Scalar> Vectors<'_, T> {
    pub(super) fn reborrow(&mut self) -> Vectors<'_, T> {
        match self {
            Self::None => Vectors::None,
            Self::InPlace => Vectors::InPlace,
            Self::Into(z) => Vectors::Into(z.reborrow()),
        }
    }
}

/// The caller's memory, with which the work can be done, if slowly, when there is no other.
pub struct Workspace<'a, T: Scalar> {
    /// One less than the order.
    pub tau: &'a mut [T],
    /// At least as many; six times the order for a part of the spectrum, or for a tolerance to count.
    pub reals: &'a mut [T::Real],
}

/// Finds the `wanted` eigenvalues of the Hermitian matrix in one triangle of `a`, and gives their number.
///
/// They start `values`, which has room for all, in ascending order. The triangle is destroyed. If it is not finite,
/// every value is NaN and nothing else changes.
pub fn eigen<T: Scalar>(
    ctx: Ctx,
    (mut a, uplo): (MatMut<T>, Uplo),
    wanted: Wanted<T::Real>,
    values: &mut [T::Real],
    vectors: Vectors<T>,
    Workspace { tau, reals }: Workspace<T>,
) -> Result<usize, NotConverged> {
    let order = a.rows();
    if order == 0 {
        return Ok(0);
    }
    let size = largest_finite_part(ctx, a.as_ref(), uplo).ok_or_else(|| refuse(values))?;
    let unit = unit_for_range(size);
    if unit != T::Real::ONE {
        scale_triangle(ctx, a.reborrow(), uplo, T::Real::ONE / unit);
    }
    let is_small = order <= small::MAX_ORDER.min(ctx.parameters().eigen.stack_order);
    if order == 1 || (is_small && !wanted.is_relative(size, T::Real::ONE)) {
        let (small, selected) = (Small::new(a.as_ref(), uplo), wanted.selection.in_units_of(unit));
        let ranks = match vectors {
            Vectors::None => small.solve(selected, values, None),
            Vectors::InPlace => small.solve(selected, values, Some(a)),
            Vectors::Into(z) => small.solve(selected, values, Some(z)),
        }?;
        ranks.clone().enumerate().for_each(|(index, rank)| values[index] = values[rank] * unit);
        return Ok(ranks.len());
    }
    let (e, spare) = reals.split_at_mut(order - 1);
    let mut problem = Problem { uplo, wanted, unit, d: values, e, tau: &mut tau[..order - 1], spare };
    match vectors {
        Vectors::None => problem.solve(ctx, a, None),
        Vectors::Into(z) => problem.solve(ctx, a, Some(z)),
        Vectors::InPlace => match ctx.shared_scratch::<T>(order * compact_stride::<T>(order)) {
            None => problem.solve_in_place(ctx, a),
            Some(mut workspace) => {
                let mut copy = MatMut::from_columns(&mut workspace, order, order, compact_stride::<T>(order));
                copy_triangle_shared(ctx, copy.reborrow(), a.as_ref(), uplo);
                problem.solve(ctx, copy, Some(a))
            }
        },
    }
}

/// The answer to a matrix that is not finite.
pub(super) fn refuse<R: Real>(values: &mut [R]) -> NotConverged {
    values.fill(R::from_f64(f64::NAN));
    NotConverged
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

/// The power of two by which to divide a matrix of this `size`: 1, unless its squares are near an end of the range.
pub(super) fn unit_for_range<R: Real>(size: R) -> R {
    let least = R::MIN_POSITIVE.sqrt().sqrt();
    if size == R::ZERO || (size >= least && size * least <= R::ONE) { R::ONE } else { unit_of(size) }
}

fn scale_triangle<T: Scalar>(ctx: Ctx, a: MatMut<T>, uplo: Uplo, factor: T::Real) {
    for_each_block(ctx, a, |mut block, [top, left]| {
        for col in 0..block.cols() {
            let rows = Part::triangle(uplo).seen_from(top, left).rows_in_any(col..col + 1, block.rows());
            scal_real(ctx.sequential(), block.col(col).range(rows), factor);
        }
    });
}

/// Each way leaves the wanted eigenvalues at the start of `d`, and gives their number.
struct Problem<'a, T: Scalar> {
    uplo: Uplo,
    wanted: Wanted<T::Real>,
    /// What the matrix was divided by.
    unit: T::Real,
    d: &'a mut [T::Real],
    e: &'a mut [T::Real],
    tau: &'a mut [T],
    spare: &'a mut [T::Real],
}

impl<T: Scalar> Problem<'_, T> {
    fn solve(&mut self, ctx: Ctx, mut a: MatMut<T>, mut z: Option<MatMut<T>>) -> Result<usize, NotConverged> {
        let narrowing = self.reduce_in_two_stages(ctx, a.reborrow(), z.is_some());
        if narrowing.is_none() {
            tridiagonalize(ctx, a.reborrow(), self.uplo, self.d, self.e, self.tau);
        }
        let (wanted, vectors) = ((self.wanted, self.unit), z.as_mut().map(MatMut::reborrow));
        let count = solve_reduced(ctx, (self.d, self.e), wanted, vectors, self.spare)?;
        if let Some(z) = &mut z {
            let (a, z) = (a.as_ref(), z.col_range(0..count));
            match narrowing {
                Some(narrowing) => self.back_through_two_stages(ctx, a, &narrowing, z),
                None => Basis { a, uplo: self.uplo, tau: self.tau }.apply(ctx, Side::Left, false, z),
            }
        }
        Ok(count)
    }

    /// Gives `None`, having done nothing, if one stage is faster or memory is short.
    fn reduce_in_two_stages(&mut self, ctx: Ctx, a: MatMut<T>, has_vectors: bool) -> Option<Narrowing<T>> {
        let (order, least) = (a.rows(), ctx.parameters().eigen.two_stage_bytes);
        let (vectors, tau) =
            if has_vectors { (self.wanted.selection.most_of(order), &mut *self.tau) } else { (0, &mut [][..]) };
        if !is_repaid(ctx, order * order * size_of::<T>() / 2, least, vectors, order)
            || devices::reduction::<T>(ctx, order, order).asks_for_devices()
        {
            return None;
        }
        // The transpose is the conjugate, which has the same eigenvalues and the conjugate vectors.
        tridiagonal_form(ctx, if self.uplo == Uplo::Lower { a } else { a.transpose() }, self.d, self.e, tau)
    }

    fn back_through_two_stages(&self, ctx: Ctx, a: MatRef<T>, narrowing: &Narrowing<T>, z: MatMut<T>) {
        // conj(Q)·Z is the transpose of Zᵀ·Qᴴ.
        let is_upper = self.uplo == Uplo::Upper;
        let (a, side, mut z) = if is_upper { (a.transpose(), Side::Right, z.transpose()) } else { (a, Side::Left, z) };
        narrowing.basis().apply(ctx, side, is_upper, z.reborrow());
        Basis { a, uplo: Uplo::Lower, tau: &self.tau[..a.rows() - narrowing.basis().width] }
            .apply(ctx, side, is_upper, z);
    }

    /// The way without memory for a copy of the matrix.
    fn solve_in_place(&mut self, ctx: Ctx, mut a: MatMut<T>) -> Result<usize, NotConverged> {
        tridiagonalize(ctx, a.reborrow(), self.uplo, self.d, self.e, self.tau);
        if self.uplo == Uplo::Upper {
            self.tau.reverse();
        }
        generate_basis(ctx, a.reborrow(), self.uplo, self.tau);
        diagonalize(ctx.isa(), self.d, self.e, a)?;
        scale_all(self.d, self.unit);
        Ok(self.d.len())
    }
}
