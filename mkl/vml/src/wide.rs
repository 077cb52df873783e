//! Numbers with far more bits than the result needs: a double for a single, and the sum of two doubles for a double.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::lanes::{Lanes, Precision};
use crate::series::Series;

/// For singles, nothing reads `low`, and so nothing computes it.
#[derive(Clone, Copy)]
pub struct Wide<P: Precision> {
    pub high: Lanes<P>,
    pub low: Lanes<P>,
}

impl<P: Precision> From<Lanes<P>> for Wide<P> {
    /// The compiler drops additions of -0.
    #[inline(always)]
    fn from(high: Lanes<P>) -> Self {
        Self { high, low: (-0.0).into() }
    }
}

impl<P: Precision> From<f64> for Wide<P> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Lanes::from(value).into()
    }
}

impl<P: Precision> From<[f64; 2]> for Wide<P> {
    #[inline(always)]
    fn from([high, low]: [f64; 2]) -> Self {
        Self { high: high.into(), low: low.into() }
    }
}

impl<P: Precision> Wide<P> {
    #[inline(always)]
    pub fn product(a: Lanes<P>, b: Lanes<P>) -> Self {
        Self { high: a * b, low: a.mul_add(b, -(a * b)) }
    }

    #[inline(always)]
    pub fn square(self) -> Self {
        let Self { high, low } = Self::product(self.high, self.high);
        Self { high, low: (self.high + self.high).mul_add(self.low, low) }
    }

    /// Quicker than `+`, where `self` is zero or the larger.
    #[inline(always)]
    pub fn plus_smaller(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        let high = self.high + other.high;
        Self { high, low: (other.high - (high - self.high)) + (self.low + other.low) }
    }

    /// Makes `low` negligible again after a cancellation, as products need it.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        if P::IS_DOUBLE { Self::from(self.high).plus_smaller(self.low) } else { self }
    }

    /// A zero keeps the sign of `high`.
    #[inline(always)]
    pub fn rounded(self) -> Lanes<P> {
        if P::IS_DOUBLE { self.high - (Lanes::from(0.0) - self.low) } else { self.high }
    }

    /// By a power of two, or by zero.
    #[inline(always)]
    pub fn scaled(self, factor: impl Into<Lanes<P>>) -> Self {
        let factor = factor.into();
        Self { high: self.high * factor, low: self.low * factor }
    }

    #[inline(always)]
    pub fn times_sign(self, other: Lanes<P>) -> Self {
        Self { high: self.high.times_sign(other), low: self.low.times_sign(other) }
    }

    /// `self` where `mask` has a sign, and `other` elsewhere.
    #[inline(always)]
    pub fn or_else(self, mask: Lanes<P>, other: Self) -> Self {
        Self { high: mask.select(self.high, other.high), low: mask.select(self.low, other.low) }
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        Self { high, low: ((-high).mul_add(high, self.high) + self.low) / (high + high + f64::MIN_POSITIVE) }
    }

    /// The polynomial at `self`, with its first `wide_terms` in full precision.
    #[inline(always)]
    pub fn polynomial(self, series: &Series, wide_terms: usize) -> Self {
        let (terms, wide_terms) = if P::IS_DOUBLE { (series.double, wide_terms) } else { (series.single, 0) };
        let mut sum = Self::from(horner(self.high, &terms[wide_terms..]));
        for &term in terms[..wide_terms].iter().rev() {
            sum = if series.decays { Self::from(term).plus_smaller(sum * self) } else { sum * self + term };
        }
        sum
    }
}

/// All but the last step take the terms in pairs, which halves the latency.
#[inline(always)]
fn horner<P: Precision>(x: Lanes<P>, terms: &[[f64; 2]]) -> Lanes<P> {
    let (square, (pairs, odd)) = (x * x, terms[1..].as_chunks::<2>());
    let (mut sum, pairs) = match (odd, pairs) {
        ([last], _) => (Lanes::from(last[0]), pairs),
        (_, [pairs @ .., [low, high]]) => (x.mul_add(high[0], low[0]), pairs),
        _ => return terms[0][0].into(),
    };
    for [low, high] in pairs.iter().rev() {
        sum = sum.mul_add(square, x.mul_add(high[0], low[0]));
    }
    sum.mul_add(x, terms[0][0])
}

impl<P: Precision, Other: Into<Self>> Add<Other> for Wide<P> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Other) -> Self {
        let other = other.into();
        let high = self.high + other.high;
        let taken = high - self.high;
        Self { high, low: ((self.high - (high - taken)) + (other.high - taken)) + (self.low + other.low) }
    }
}

impl<P: Precision> Neg for Wide<P> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl<P: Precision, Other: Into<Self>> Sub<Other> for Wide<P> {
    type Output = Self;

    /// The difference is normalised.
    #[inline(always)]
    fn sub(self, other: Other) -> Self {
        (self + -other.into()).normalised()
    }
}

impl<P: Precision, Other: Into<Self>> Mul<Other> for Wide<P> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Other) -> Self {
        let other = other.into();
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, low)) }
    }
}

impl<P: Precision, Other: Into<Self>> Div<Other> for Wide<P> {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Other) -> Self {
        let other = other.into();
        if !P::IS_DOUBLE {
            return (self.high / other.high).into();
        }
        let inverse = Lanes::from(1.0) / other.high;
        let high = self.high * inverse;
        Self { high, low: (-high).mul_add(other.low, (-high).mul_add(other.high, self.high) + self.low) * inverse }
    }
}
