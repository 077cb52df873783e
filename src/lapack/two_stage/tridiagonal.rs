//! A Hermitian matrix to a real tridiagonal one, A = Q·T·Qᴴ.

use super::Narrowing;
use super::panel::{small_workspace, triangularize};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::{gemm, gemm_triangle, symm};
use crate::lapack::copies::copy_shared;
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar, Side, Symmetry, Uplo};

/// Reduces the matrix in the lower triangle of `a`, which is in range. Gives `None`, having done nothing, if memory is short.
///
/// Q is kept unless `tau` is empty. The first stage's reflectors are then below the band, and the result has the second's.
pub fn tridiagonal_form<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    d: &mut [T::Real],
    e: &mut [T::Real],
    tau: &mut [T],
) -> Option<Narrowing<T>> {
    let (order, width) = (a.rows(), ctx.parameters().band.width.min(a.rows()).max(2));
    let mut workspace = scratch::<T>(3 * width * compact_stride::<T>(order) + small_workspace(width))?;
    let mut narrowing = Narrowing::new(ctx, order, width, !tau.is_empty())?;
    to_band(ctx, a.reborrow(), width, tau, &mut workspace);
    narrowing.reduce(ctx, |col| a.as_ref().col(col).range(col..order.min(col + width + 1)), d, e);
    Some(narrowing)
}

/// Qᴴ·A·Q = A - V·Wᴴ - W·Vᴴ, where Y = A·V·T and W = Y - V·(V·T)ᴴ·Y/2. The lower band of `a` gets the result.
fn to_band<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, width: usize, mut tau: &mut [T], workspace: &mut [T]) {
    let (order, one, stride) = (a.rows(), T::ONE, compact_stride::<T>(a.rows()));
    let (tall, small) = workspace.split_at_mut(3 * width * stride);
    (0..order).for_each(|index| a[(index, index)] = T::from_real(a[(index, index)].re()));
    while a.rows() > width {
        a.take_rows(width);
        let (panel, rows) = (a.take_cols(width), a.rows());
        let (count, mut all) = (width.min(rows), MatMut::from_columns(tall, rows, 3 * width, stride));
        let (v, mut vt) = all.reborrow().split_at_col(3 * width - count);
        triangularize(ctx, panel, v.split_at_col(width).0, vt.reborrow(), &mut tau, small);

        // W is followed by a second V, so that one product is the whole update.
        let (mut front, vt) = all.reborrow().split_at_col(3 * width - count);
        let (v, mut w) = (front.take_cols(count).into_ref(), front.take_cols(count));
        let mut square = MatMut::from_columns(small, count, count, count);
        symm(ctx, w.reborrow(), Side::Left, Symmetry::Hermitian, one, a.as_ref(), Uplo::Lower, vt.as_ref(), T::ZERO);
        gemm(ctx, square.reborrow(), one, vt.as_ref().adjoint(), w.as_ref(), T::ZERO);
        gemm(ctx, w, T::from_real(T::Real::from_f64(-0.5)), v, square.as_ref(), one);
        let (pair, mut rest) = all.reborrow().split_at_col(2 * count);
        copy_shared(ctx, rest.col_range(0..count), pair.as_ref().col_range(0..count));
        let (left, right) = (all.as_ref().col_range(0..2 * count), all.as_ref().col_range(count..3 * count));
        gemm_triangle(ctx, a.reborrow(), Uplo::Lower, -one, left, right.adjoint(), one);
    }
}
