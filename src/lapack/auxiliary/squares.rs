//! Sums of squares over the whole range of numbers.

use crate::context::Ctx;
use crate::lapack::scaling::{fraction_and_exponent, power_of_two, safe_exponent, unit_of};
use crate::matrix::{Real, Scalar, VecRef};

/// A sum of squares up to this, and from its reciprocal on, has lost nothing at an end of the range.
#[inline(always)]
fn largest_plain_sum<R: Real>() -> R {
    R::EPSILON * R::EPSILON / R::MIN_POSITIVE
}

/// The number `scale`²·`sum`.
#[derive(Clone, Copy, Debug)]
pub struct SumOfSquares<R> {
    pub scale: R,
    pub sum: R,
}

impl<R: Real> SumOfSquares<R> {
    /// `pass` adds up the squares of some numbers times a factor, and `largest` gives the size of their largest part.
    ///
    /// One pass is enough unless the sum comes near an end of the range.
    #[inline(always)]
    pub fn measure(pass: impl Fn(R) -> f64, largest: impl FnOnce() -> R) -> Self {
        let (sum, most) = (pass(R::ONE), largest_plain_sum::<R>().to_f64());
        if sum >= 1.0 / most && sum < most {
            return Self { scale: R::ONE, sum: R::from_f64(sum) };
        }
        match largest() {
            size if size > R::ZERO && size <= R::MAX => {
                let scale = unit_of(size);
                Self { scale, sum: R::from_f64(pass(R::ONE / scale)) }
            }
            size => Self { scale: R::ONE, sum: size },
        }
    }

    #[inline]
    pub fn root(self) -> R {
        self.scale * self.sum.sqrt()
    }

    /// Adds the squared moduli of `x`. The scale is one whenever the sum is then far from both ends of the range.
    #[inline]
    pub fn plus_vector<T: Scalar<Real = R>>(self, ctx: Ctx, x: VecRef<T>) -> Self {
        if self.scale.is_nan() || self.sum.is_nan() {
            return self;
        }
        let own = match self.scale == R::ZERO || self.sum == R::ZERO {
            true => Self { scale: R::ONE, sum: R::ZERO },
            false => self,
        };
        if x.is_empty() {
            return own;
        }
        let new =
            Self::measure(|factor| ctx.isa().sum_scaled_squares(x, factor).to_f64(), || ctx.isa().largest_part(x));
        if own.scale == R::ONE && new.scale == R::ONE && own.sum <= largest_plain_sum() {
            return Self { scale: R::ONE, sum: own.sum + new.sum };
        }
        own.plus(new)
    }

    /// Adds in a format with exponents of its own.
    #[inline(never)]
    fn plus(self, other: Self) -> Self {
        let mut numbers = [self.scale, self.sum, other.sum].into_iter();
        if let Some(special) = numbers.rfind(|number| number.is_nan() || number.abs() > R::MAX) {
            return Self { scale: R::ONE, sum: special.abs() };
        }
        let terms = [self, other].map(|Self { scale, sum }| {
            let ((root, half), (fraction, exponent)) = (fraction_and_exponent(scale), fraction_and_exponent(sum));
            (sum != R::ZERO).then_some((root * root * fraction, 2 * half + exponent))
        });
        let Some(top) = terms.iter().flatten().map(|&(_, exponent)| exponent).max() else { return other };
        let total: f64 = terms.iter().flatten().map(|&(term, exponent)| term * power_of_two(exponent - top)).sum();
        let most = safe_exponent::<R>();
        let half = if top.abs() < most / 2 { 0 } else { (top / 2).clamp(-most, most) };
        Self { scale: R::from_f64(power_of_two(half)), sum: R::from_f64(total * power_of_two(top - 2 * half)) }
    }
}
