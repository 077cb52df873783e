//! Multiplying by a ratio that may itself overflow or underflow.

use super::Structure;
use crate::blas::level1::scal_real;
use crate::context::Ctx;
use crate::lapack::copies::for_each_block;
use crate::lapack::scaling::{fraction_and_exponent, power_of_two, safe_exponent};
use crate::matrix::{MatMut, Real, Scalar, VecMut};

/// x := x·`to` / `from`
#[inline]
pub fn scale_vector_by_ratio<T: Scalar>(ctx: Ctx, mut x: VecMut<T>, to: T::Real, from: T::Real) {
    for factor in factors(to, from) {
        scal_real(ctx, x.reborrow(), factor);
    }
}

/// The same for the entries of `structure` in `array`, which is not packed.
pub fn scale_by_ratio<T: Scalar>(ctx: Ctx, mut array: MatMut<T>, structure: Structure, to: T::Real, from: T::Real) {
    for factor in factors(to, from).into_iter().filter(|&factor| factor != T::Real::ONE) {
        for_each_block(ctx, array.reborrow(), |mut block, [top, left]| {
            for col in 0..block.cols() {
                let stored = structure.place(structure.rows_of(left + col), left + col).0;
                let [start, end] = [stored.start, stored.end].map(|row| row.saturating_sub(top).min(block.rows()));
                ctx.isa().scale_parts(block.col(col).range(start..end), T::from_parts(factor, factor));
            }
        });
    }
}

/// Numbers whose product is `to` / `from`. Taken in order, they leave the range only where the result does.
#[inline]
fn factors<R: Real>(to: R, from: R) -> [R; 3] {
    let least = R::MIN_POSITIVE.sqrt();
    let is_moderate = |number: R| number.abs() >= least && number.abs() <= R::ONE / least;
    if is_moderate(to) && is_moderate(from) { [to / from, R::ONE, R::ONE] } else { extreme_factors(to, from) }
}

#[cold]
#[inline(never)]
fn extreme_factors<R: Real>(to: R, from: R) -> [R; 3] {
    if [to, from].iter().any(|number| *number == R::ZERO || number.is_nan() || number.abs() > R::MAX) {
        return [to / from, R::ONE, R::ONE];
    }
    let ((to, up), (from, down)) = (fraction_and_exponent(to), fraction_and_exponent(from));
    let (fraction, carry) = fraction_and_exponent(R::from_f64(to / from));
    let (exponent, most) = (up - down + carry, safe_exponent::<R>());
    let own = exponent.clamp(-most, most);
    let next = (exponent - own).clamp(-most, most);
    // The one step that rounds comes last, when a subnormal number has been lifted and before a small one sinks.
    [power_of_two(exponent - own - next), power_of_two(next), fraction * power_of_two(own)].map(R::from_f64)
}
