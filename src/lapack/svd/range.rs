//! Takes a matrix into the range where its entries may be multiplied by each other and summed.

use super::Failure;
use crate::blas::level1::scal_real;
use crate::context::Ctx;
use crate::lapack::copies::for_each_block;
use crate::lapack::norms::largest_part;
use crate::lapack::scaling::unit_of;
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// The largest size of a real or imaginary part, if all are finite.
pub fn finite_size<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> Result<T::Real, Failure> {
    match largest_part(ctx, if a.row_stride() == 1 { a } else { a.transpose() }) {
        size if size <= T::Real::MAX => Ok(size),
        size if size.is_nan() => Err(Failure::NotANumber),
        _ => Err(Failure::Infinite),
    }
}

/// The power of two that takes `size` into the range. It shrinks no more than it must, to spare the small entries.
pub fn into_range<R: Real>(size: R) -> R {
    let most = unit_of(R::MAX.sqrt() * R::EPSILON / R::from_f64(512.0));
    if size > most {
        most / unit_of(size)
    } else if size < R::EPSILON && size > R::ZERO {
        R::ONE / unit_of(size)
    } else {
        R::ONE
    }
}

pub fn scale<T: Scalar>(ctx: Ctx, a: MatMut<T>, factor: T::Real) {
    if factor != T::Real::ONE {
        for_each_block(ctx, if a.as_ref().row_stride() == 1 { a } else { a.transpose() }, |mut block, _| {
            (0..block.cols()).for_each(|col| scal_real(ctx.sequential(), block.col(col), factor));
        });
    }
}
