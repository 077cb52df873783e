//! The part of a spectrum that is wanted.

use std::ops::Range;

use crate::matrix::Real;

#[derive(Clone, Copy, Debug)]
pub enum Selection<R> {
    All,
    /// From the first rank up to the second, which is left out. The smallest eigenvalue has rank 0.
    Ranks(usize, usize),
    /// Above the first bound, and up to the second.
    Values(R, R),
}

/// Which eigenvalues are wanted, and how accurately.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<R> {
    pub selection: Selection<R>,
    /// The error that a value may have. Unless it is positive, a few roundings of the matrix's norm.
    pub tolerance: R,
}

impl<R: Real> From<Selection<R>> for Wanted<R> {
    fn from(selection: Selection<R>) -> Self {
        Self { selection, tolerance: R::ZERO }
    }
}

impl<R: Real> Wanted<R> {
    /// Whether the tolerance is below a rounding of the largest entry, which is `size` times `unit`.
    pub(super) fn is_relative(self, size: R, unit: R) -> bool {
        let finest = R::from_f64(4.0) * R::MIN_POSITIVE;
        self.tolerance > R::ZERO && self.tolerance <= (R::EPSILON * size * unit).max(finest)
    }
}

impl<R: Real> Selection<R> {
    /// Brings a selected value back between the bounds, if rounding has taken it past one.
    pub fn clamp(self, value: R) -> R {
        match self {
            Self::Values(low, high) if value <= low && low >= -R::MAX => {
                (low + low.abs().max(R::MIN_POSITIVE) * R::EPSILON).min(high)
            }
            Self::Values(_, high) => value.min(high),
            _ => value,
        }
    }

    /// The most that it can hold of `count` eigenvalues.
    pub(super) fn most_of(self, count: usize) -> usize {
        if let Self::Ranks(first, end) = self { end - first } else { count }
    }

    /// The wanted ranks among `count` eigenvalues, which `value` gives by rank.
    pub(super) fn ranks(self, count: usize, value: impl Fn(usize) -> R) -> Range<usize> {
        match self {
            Self::All => 0..count,
            Self::Ranks(first, end) => first..end,
            Self::Values(low, high) => {
                let first = (0..count).find(|&rank| value(rank) > low).unwrap_or(count);
                first..first + (first..count).take_while(|&rank| value(rank) <= high).count()
            }
        }
    }

    /// The same eigenvalues of a matrix that was divided by `unit`.
    pub(super) fn in_units_of(self, unit: R) -> Self {
        // A bound that underflows must not cross an eigenvalue of zero.
        let limit = R::MAX * unit.min(R::ONE);
        let divided = |bound: R| match if bound.abs() > limit { limit.copysign(bound) } else { bound } / unit {
            quotient if quotient == R::ZERO && bound < R::ZERO => -R::MIN_POSITIVE * R::EPSILON,
            quotient => quotient,
        };
        if let Self::Values(low, high) = self { Self::Values(divided(low), divided(high)) } else { self }
    }
}
