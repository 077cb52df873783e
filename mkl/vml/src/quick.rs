//! The formulas without branches. Each reduces its argument to a short interval, where a series of `series.rs` serves.
//!
//! Before its last rounding, a result is within a third of an ulp.

use std::f64::consts;

use crate::lanes::{Lanes, Precision};
use crate::series::{self, HALF_PI, HALF_PI_REST, LN_2, Series};
use crate::wide::Wide;

/// x + x³ P(x²), with so many terms of P in full precision.
#[inline(always)]
fn odd<P: Precision>(x: Wide<P>, series: &Series, wide_terms: usize) -> Wide<P> {
    let square = x.square();
    let sum = square.polynomial(series, wide_terms);
    match (P::IS_DOUBLE, wide_terms) {
        (false, _) => (x.high * square.high).mul_add(sum.high, x.high).into(),
        (_, 0) => Wide { high: x.high, low: (x.high * square.high).mul_add(sum.high, x.low) }.normalised(),
        _ => x.plus_smaller(x * square * sum),
    }
}

/// eˣ, as `scale` (1 + `excess`).
#[derive(Clone, Copy)]
pub struct Exponential<P: Precision> {
    scale: Lanes<P>,
    excess: Wide<P>,
}

impl<P: Precision> Exponential<P> {
    /// With `is_sharp`, there are bits to spare for a formula around it.
    #[inline(always)]
    pub fn new(x: Wide<P>, is_sharp: bool) -> Self {
        let k = (x.high * consts::LOG2_E).rint();
        let scale = k.power_of_two().only_if(x.high.abs().less(if P::IS_DOUBLE { 700.0 } else { 84.0 }));
        let rest = Wide { high: k.mul_add(-LN_2[0], x.high), low: k.mul_add(-LN_2[1], x.low) };
        let r = rest.normalised();
        let excess = match (P::IS_DOUBLE, is_sharp) {
            (false, _) => (r.high * r.high).mul_add(r.polynomial(&series::EXP, 0).high, r.high).into(),
            (_, false) => Wide { low: (r.high * r.high).mul_add(r.polynomial(&series::EXP, 0).high, rest.low), ..rest },
            _ => r.plus_smaller(r.square() * r.polynomial(&series::EXP, 1)),
        };
        Self { scale, excess }
    }

    #[inline(always)]
    pub fn value(self) -> Lanes<P> {
        self.mantissa().rounded() * self.scale
    }

    #[inline(always)]
    fn mantissa(self) -> Wide<P> {
        Wide::from(1.0).plus_smaller(self.excess)
    }

    #[inline(always)]
    pub fn times(self, factor: Wide<P>) -> Wide<P> {
        (self.mantissa() * factor).scaled(self.scale)
    }

    #[inline(always)]
    pub fn minus_one(self) -> Wide<P> {
        (Wide::from(self.scale) + -1.0).plus_smaller(self.excess.scaled(self.scale))
    }
}

#[inline(always)]
pub fn exp<P: Precision>(x: Wide<P>) -> Lanes<P> {
    Exponential::new(x, false).value()
}

/// sinh x and cosh x.
#[inline(always)]
pub fn hyperbolic<P: Precision>(x: Lanes<P>) -> [Wide<P>; 2] {
    let excess = Exponential::new(x.moderate().abs().into(), true).minus_one();
    let ratio = excess / (excess + 1.0);
    [excess.plus_smaller(ratio).scaled(0.5).times_sign(x), (excess + 2.0).plus_smaller(-ratio).scaled(0.5)]
}

#[inline(always)]
pub fn tanh<P: Precision>(x: Lanes<P>) -> Lanes<P> {
    let excess = Exponential::new((x.abs().at_most(20.0) * 2.0).into(), true).minus_one();
    (excess / (excess + 2.0)).rounded().times_sign(x)
}

/// The e for which x / 2ᵉ is between √½ and √2, and that quotient. Only positive normal numbers have one.
#[inline(always)]
fn split<P: Precision>(x: Lanes<P>) -> [Lanes<P>; 2] {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    let shifted = x.add_bits(f64::from_bits(1f64.to_bits() - consts::FRAC_1_SQRT_2.to_bits()));
    let exponent = (shifted.exponent_bits() | TWO_TO_52) - (TWO_TO_52 + 1023.0);
    let mantissa = (shifted & f64::from_bits((1 << 52) - 1)).add_bits(consts::FRAC_1_SQRT_2);
    [exponent.only_if(x.greater(f64::MIN_POSITIVE) & x.less(1e300)), mantissa]
}

/// ln(2ᵉ (1 + f)) = e ln 2 + 2 atanh(f / (2 + f)). A power needs it `is_sharp`.
#[inline(always)]
fn reduced_ln<P: Precision>(e: Lanes<P>, f: Wide<P>, is_sharp: bool) -> Wide<P> {
    let s = f / Wide::from(2.0).plus_smaller(f);
    let atanh = if is_sharp { odd(s, &series::SHARP_ATANH, 2) } else { odd(s, &series::ATANH, 0) };
    let Wide { high, low } = Wide::product(e, LN_2[0].into());
    Wide { high, low: e.mul_add(LN_2[1], low) }.plus_smaller(atanh.scaled(2.0))
}

#[inline(always)]
pub fn ln<P: Precision>(x: Lanes<P>, is_sharp: bool) -> Wide<P> {
    let [exponent, mantissa] = split(x);
    reduced_ln(exponent, (mantissa - 1.0).into(), is_sharp)
}

/// ln(x + `shift`), for a shift of 0 or 1.
#[inline(always)]
pub fn shifted_ln<P: Precision>(x: Wide<P>, shift: f64) -> Wide<P> {
    let [exponent, _] = split(x.high + shift);
    let scale = (-exponent).power_of_two();
    reduced_ln(exponent, (x.scaled(scale) + scale.mul_add(shift, -1.0)).normalised(), false)
}

/// xʸ for a positive x.
#[inline(always)]
pub fn positive_power<P: Precision>(x: Lanes<P>, y: impl Into<Wide<P>>) -> Lanes<P> {
    exp(ln(x, true) * y)
}

#[inline(always)]
pub fn power<P: Precision>(x: Lanes<P>, y: Lanes<P>) -> Lanes<P> {
    let is_integer = y.rint().equal(y) & y.abs().less(1e15);
    positive_power(x.abs(), y).times_sign(x & y.bit(0)).only_if(x.greater(0.0) | is_integer)
}

/// The sine and cosine of k right angles and r more, for r within half of one. They are of the size of `x`, and get its sign.
#[inline(always)]
fn turned<P: Precision>(x: Lanes<P>, k: Lanes<P>, r: Wide<P>) -> [Wide<P>; 2] {
    let r = Wide { high: r.high.only_if(k.less(1e10)), ..r };
    let (sine, square) = (odd(r, &series::SIN, 1), r.square());
    let (cosine, is_swapped) = (Wide::from(1.0).plus_smaller(square * square.polynomial(&series::COS, 1)), k.bit(0));
    [
        cosine.or_else(is_swapped, sine).times_sign(k.bit(1) ^ x),
        sine.or_else(is_swapped, cosine).times_sign((k + 1.0).bit(1)),
    ]
}

#[inline(always)]
pub fn sin_cos<P: Precision>(x: Lanes<P>) -> [Wide<P>; 2] {
    let k = (x.abs() * consts::FRAC_2_PI).rint();
    let rest = Wide::from(k.mul_add(-HALF_PI[0], x.abs())) + Wide::product(k, (-HALF_PI[1]).into());
    turned(x, k, Wide { low: k.mul_add(-HALF_PI_REST[0], rest.low), ..rest }.normalised())
}

/// In units of so many `radians`, of which `right_angle` make one. The signs of exact zeros are left to the careful formula.
#[inline(always)]
pub fn sin_cos_in<P: Precision>(x: Lanes<P>, right_angle: f64, radians: [f64; 2]) -> [Wide<P>; 2] {
    let k = (x.abs() * right_angle.recip()).rint();
    let rest = k.mul_add(-right_angle, x.abs());
    turned(x, k, Wide::from(rest.only_if(rest.abs().greater(1e-120))) * radians)
}

#[inline(always)]
pub fn ratio<P: Precision>([above, below]: [Wide<P>; 2]) -> Wide<P> {
    above / below
}

/// The angle of a point, given the sizes of its coordinates and the sign of x.
#[inline(always)]
pub fn angle<P: Precision>(y: Wide<P>, x: Wide<P>, sign_of_x: Lanes<P>) -> Wide<P> {
    // A NaN in either stays in the quotient.
    let is_steep = x.high.less(y.high);
    let (small, large) = (x.or_else(is_steep, y), y.or_else(is_steep, x));
    let eighths = small.high.greater(large.high * (consts::SQRT_2 - 1.0)) & 1.0;
    let rest = odd((small - large.scaled(eighths)) / large.plus_smaller(small.scaled(eighths)), &series::ATAN, 1);
    let eighths = is_steep.select(-eighths + 2.0, eighths);
    let eighths = sign_of_x.select(-eighths + 4.0, eighths);
    // The low bits of π/2 are zero, so its small multiples are exact.
    Wide::from(HALF_PI).scaled(eighths * 0.5).plus_smaller(rest.times_sign(is_steep ^ sign_of_x))
}

#[inline(always)]
pub fn atan2<P: Precision>(y: Lanes<P>, x: Lanes<P>) -> Wide<P> {
    angle(y.moderate().abs().into(), x.moderate().abs().into(), x).times_sign(y)
}

/// √(1 - x²)
#[inline(always)]
fn other_leg<P: Precision>(x: Lanes<P>) -> Wide<P> {
    (Wide::from(1.0).plus_smaller(x) * Wide::from(1.0).plus_smaller(-x)).sqrt()
}

#[inline(always)]
pub fn asin<P: Precision>(x: Lanes<P>) -> Wide<P> {
    angle(x.moderate().abs().into(), other_leg(x), 0.0.into()).times_sign(x)
}

#[inline(always)]
pub fn acos<P: Precision>(x: Lanes<P>) -> Wide<P> {
    angle(other_leg(x), x.abs().into(), x)
}

#[inline(always)]
pub fn asinh<P: Precision>(x: Lanes<P>) -> Wide<P> {
    let size = x.moderate().abs();
    let square = Wide::product(size, size);
    shifted_ln(Wide::from(size).plus_smaller(square / ((square + 1.0).sqrt() + 1.0)), 1.0).times_sign(x)
}

#[inline(always)]
pub fn acosh<P: Precision>(x: Lanes<P>) -> Wide<P> {
    let excess = Wide::from(x.moderate().only_if(x.greater(0.0))) - 1.0;
    shifted_ln((excess * (excess + 2.0)).sqrt().plus_smaller(excess), 1.0)
}

#[inline(always)]
pub fn atanh<P: Precision>(x: Lanes<P>) -> Wide<P> {
    let size = x.moderate().abs().only_if(x.abs().less(1.0));
    shifted_ln(Wide::from(size + size) / Wide::from(1.0).plus_smaller(-size), 1.0).scaled(0.5).times_sign(x)
}

/// x² + y²
#[inline(always)]
pub fn squares<P: Precision>(x: Lanes<P>, y: Lanes<P>) -> Wide<P> {
    let (x, y) = (x.moderate(), y.moderate());
    Wide::product(x, x) + Wide::product(y, y)
}

/// exp(x²) erfc x, for an x that is not negative (Shepherd and Laframboise, 1981).
#[inline(always)]
pub fn erfcx<P: Precision>(x: Wide<P>) -> Wide<P> {
    ((x - 4.0) / (x + 4.0)).polynomial(&series::ERFCX, 9) / (x.scaled(2.0) + 1.0)
}

/// Below -6 it does not change.
#[inline(always)]
pub fn erfc<P: Precision>(x: Wide<P>) -> Lanes<P> {
    let size = Wide::from(6.0).or_else(x.high.less(-6.0), x.times_sign(x.high));
    let tail = Exponential::new(-size.square(), true).times(erfcx(size));
    // The low part of a value near underflow has lost its bits.
    Wide::from(2.0).plus_smaller(-tail).or_else(x.high, tail).rounded().only_if(tail.high.greater(1e-290))
}

#[inline(always)]
pub fn erf<P: Precision>(x: Lanes<P>) -> Lanes<P> {
    let size = x.abs().at_most(if P::IS_DOUBLE { 6.0 } else { 4.0 });
    let square = Wide::product(size, size);
    if !P::IS_DOUBLE {
        return (square.polynomial(&series::ERF, 0).high * size).times_sign(x);
    }
    let near = square.polynomial(&series::ERF, 3) * size.moderate();
    let far = Wide::from(1.0).plus_smaller(-Exponential::new(-square, true).times(erfcx(size.into())));
    near.or_else(size.less(1.0), far).rounded().times_sign(x)
}
