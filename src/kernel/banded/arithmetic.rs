//! Scalar arithmetic with short latencies.

use crate::kernel::simd::Simd;
use crate::matrix::{Real, Scalar};

/// `rest - a * b`
#[inline(always)]
pub fn minus_product<T: Scalar, V: Simd<T>>(rest: T, a: T, b: T) -> T {
    let plus = V::add_product_of_parts;
    let re = plus(rest.re(), -a.re(), b.re());
    if !T::IS_COMPLEX {
        return T::from_real(re);
    }
    T::from_parts(plus(re, a.im(), b.im()), plus(plus(rest.im(), -a.re(), b.im()), -a.im(), b.re()))
}

/// `rest - a * conj(b)`, where that is known to be real.
#[inline(always)]
pub fn minus_square<T: Scalar, V: Simd<T>>(rest: T::Real, a: T, b: T) -> T::Real {
    let rest = V::add_product_of_parts(rest, -a.re(), b.re());
    if T::IS_COMPLEX { V::add_product_of_parts(rest, -a.im(), b.im()) } else { rest }
}

/// Each part of `x` over `divisor`.
#[inline(always)]
pub fn over_real<T: Scalar>(x: T, divisor: T::Real) -> T {
    T::from_parts(x.re().divide(divisor), if T::IS_COMPLEX { x.im().divide(divisor) } else { T::Real::ZERO })
}

/// `x / pivot`, for an `x` that is no larger than the pivot.
#[inline(always)]
pub fn quotient<T: Scalar>(x: T, pivot: T) -> T {
    if !T::IS_COMPLEX {
        x.divide(pivot)
    } else if pivot.is_moderate() && (x.is_moderate() || x == T::ZERO) {
        over_real(x * pivot.conj(), pivot.abs2())
    } else {
        careful_quotient(x, pivot)
    }
}

#[cold]
#[inline(never)]
pub fn careful_quotient<T: Scalar>(x: T, pivot: T) -> T {
    x.divide(pivot)
}

/// `1 / pivot`, if the pivot is far from both ends of the range.
#[inline(always)]
pub fn reciprocal<T: Scalar>(pivot: T) -> Option<T> {
    let (size, least) = (pivot.abs1(), T::Real::MIN_POSITIVE / T::Real::EPSILON);
    let is_safe = if T::IS_COMPLEX { pivot.is_moderate() } else { size > least && size < T::Real::ONE / least };
    if !is_safe {
        return None;
    }
    Some(if T::IS_COMPLEX { pivot.conj().scale(T::Real::ONE.divide(pivot.abs2())) } else { T::ONE.divide(pivot) })
}

/// Two factors whose product is `1 / pivot`, though that may be no number. The second is a power of two.
#[cold]
#[inline(never)]
pub fn reciprocal_in_two<T: Scalar>(pivot: T) -> (T, T::Real) {
    let (size, epsilon) = (pivot.re().abs().max(pivot.im().abs()), T::Real::EPSILON);
    let scale = match size {
        _ if size < T::Real::MIN_POSITIVE / epsilon => T::Real::ONE / (epsilon * epsilon),
        _ if size > T::Real::MAX * epsilon => epsilon,
        _ => T::Real::ONE,
    };
    (T::ONE.divide(pivot.scale(scale)), scale)
}
