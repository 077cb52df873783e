//! Scales a matrix for a factorization by reflectors, and its triangle back.

use super::copies::scale_shared;
use super::norms::largest_part;
use crate::context::Ctx;
use crate::matrix::{MatMut, Real, Scalar, Uplo};

/// Lets `factor` work on a multiple of `a` whose reflections neither overflow nor lose digits to underflow.
///
/// The reflectors are the same at any scale, so only the `triangle` is scaled back.
#[inline]
pub fn in_safe_range<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, triangle: Uplo, factor: impl FnOnce(MatMut<T>)) {
    let (size, epsilon, one) = (largest_part(ctx, a.as_ref()), T::Real::EPSILON, T::Real::ONE);
    let scale = match size {
        _ if size > T::Real::MAX * epsilon => epsilon,
        _ if size < T::Real::MIN_POSITIVE / epsilon && size > T::Real::ZERO => one / (epsilon * epsilon),
        _ => one,
    };
    scale_shared(ctx, a.reborrow(), scale);
    factor(a.reborrow());
    if scale != one {
        scale_triangle(ctx, a, triangle, one / scale);
    }
}

pub fn scale_triangle<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, triangle: Uplo, factor: T::Real) {
    for col in 0..a.cols() {
        let rows = if triangle == Uplo::Upper { 0..a.rows().min(col + 1) } else { col.min(a.rows())..a.rows() };
        ctx.isa().scale_parts(a.col(col).range(rows), T::from_parts(factor, factor));
    }
}
