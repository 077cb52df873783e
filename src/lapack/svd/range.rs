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

/// The same for entries that are only added and rotated, which may stay far larger.
pub fn clear_of_ends<R: Real>(size: R) -> R {
    let most = unit_of(R::MAX / R::from_f64(256.0));
    if size < R::ONE { into_range(size) } else { most / unit_of(size).max(most) }
}

pub fn scale<T: Scalar>(ctx: Ctx, a: MatMut<T>, factor: T::Real) {
    if factor != T::Real::ONE {
        for_each_block(ctx, if a.as_ref().row_stride() == 1 { a } else { a.transpose() }, |mut block, _| {
            (0..block.cols()).for_each(|col| scal_real(ctx.sequential(), block.col(col), factor));
        });
    }
}

/// The exponent of the power of two at or below a positive, finite `size`, which may be subnormal.
#[inline]
pub fn exponent_of<R: Real>(size: R) -> i32 {
    let bits = size.to_f64().to_bits();
    if bits >> 52 == 0 { -1011 - bits.leading_zeros() as i32 } else { (bits >> 52) as i32 - 1023 }
}

/// For an `exponent` that does not overflow. It is zero below the normal numbers.
#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023).max(0) as u64) << 52)
}

/// Normal numbers whose product is 2^`exponent`. A number that is multiplied by each in turn is rounded only once.
pub fn factors_of_power<R: Real>(exponent: i32) -> impl Iterator<Item = R> {
    let most = -exponent_of(R::MIN_POSITIVE);
    let whole = std::iter::repeat_n(most * exponent.signum(), (exponent / most).unsigned_abs() as usize);
    std::iter::once(exponent % most).filter(|&rest| rest != 0).chain(whole).map(|step| R::from_f64(power_of_two(step)))
}
