//! A start from which one or two sweeps finish: A·V₀, where V₀ comes from the ordinary decomposition.
//!
//! Let A = B·D, where D holds the norms of the columns. The product's error in a column A·v is about ε‖D·v‖, which is
//! at most ε‖B⁺‖ times the column itself. So no relative accuracy is lost if the new columns are nearly orthogonal,
//! as they are unless a singular value drowns in the rounding errors of the largest. Nor is any if D is nearly a
//! multiple of I, because then errors relative to the largest value are all that the method promises.

use super::columns::Columns;
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::lapack::copies::{copy_shared, for_each_block};
use crate::lapack::svd::range::{exponent_of, power_of_two};
use crate::lapack::svd::{Bidiagonal, Vectors, svd};
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar, Side};

/// Norms count as equal if their exponents differ by no more.
const EVEN_SPREAD: i32 = 3;
/// A singular value stands clear of the noise if it is this many rounding errors of the largest.
const CLEARANCE: f64 = 32.0;

/// Starts afresh on each run of columns of similar size.
///
/// Columns that were lost in the noise of larger ones have only now, after a sweep, found their own sizes.
pub fn precondition_runs<T: Scalar>(ctx: Ctx, mut columns: Columns<T>) {
    let (mut rest, spread) = (columns.sorted_nonzero(ctx), -exponent_of(T::Real::EPSILON) / 2);
    while rest.len() > 0 {
        let count = (0..rest.len()).take_while(|&col| rest.magnitude(0) - rest.magnitude(col) <= spread).count();
        precondition(ctx, rest.split_off(count));
    }
}

/// Multiplies sorted columns, none of them zero, by V₀ if that is safe and there is room.
pub fn precondition<T: Scalar>(ctx: Ctx, mut columns: Columns<T>) -> Option<()> {
    let (m, n, noise) = (columns.a.rows(), columns.len(), T::Real::from_f64(CLEARANCE) * T::Real::EPSILON);
    let spread = columns.magnitude(0) - columns.magnitude(n - 1);
    if n < ctx.parameters().jacobi.preconditioned_order || spread > -exponent_of(noise) {
        return None;
    }
    let stride = compact_stride::<T>(m.max(columns.v.rows()));
    let (mut workspace, mut reals) = (scratch::<T>((stride + n + 2) * n)?, scratch::<T::Real>(2 * n - 1)?);
    let ((copy, workspace), (d, e)) = (workspace.split_at_mut(stride * n), reals.split_at_mut(n));
    let (start, taus) = workspace.split_at_mut(n * n);
    let (left, right) = taus.split_at_mut(n);
    let (mut copy, mut start) = (MatMut::from_columns(copy, stride, n, stride), MatMut::from_columns(start, n, n, n));

    copy_with_one_exponent(ctx, copy.row_range(0..m), &columns);
    let adjoint = Vectors::Into(start.reborrow().transpose());
    svd(ctx, copy.row_range(0..m), Vectors::Unwanted, adjoint, Side::Left, Bidiagonal { d, e, left, right }).ok()?;
    if spread > EVEN_SPREAD && d[n - 1] < noise * d[0] {
        return None;
    }
    let start = start.as_ref().conj_if(true);
    copy_with_one_exponent(ctx, copy.row_range(0..m), &columns);
    gemm(ctx, columns.a.reborrow(), T::ONE, copy.as_ref().row_range(0..m), start, T::ZERO);
    let mut copy = copy.row_range(0..columns.v.rows());
    copy_shared(ctx, copy.reborrow(), columns.v.as_ref());
    gemm(ctx, columns.v.reborrow(), T::ONE, copy.as_ref(), start, T::ZERO);
    columns.exponents.fill(columns.exponents[0]);
    columns.normalize(ctx);
    Some(())
}

/// Copies the columns as they would be stored with the exponent of the first.
fn copy_with_one_exponent<T: Scalar>(ctx: Ctx, to: MatMut<T>, columns: &Columns<T>) {
    let (from, exponents) = (columns.a.as_ref(), &*columns.exponents);
    for_each_block(ctx, to, |mut block, [top, left]| {
        for col in 0..block.cols() {
            let factor = T::Real::from_f64(power_of_two((exponents[left + col] - exponents[0]).to_f64() as i32));
            let from = from.col(left + col).range(top..top + block.rows());
            ctx.isa().scale_into(block.col(col), T::from_real(factor), Some(from));
        }
    });
}
