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

impl<R: Real> Selection<R> {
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
        let divided = |bound: R| match bound / unit {
            quotient if quotient == R::ZERO && bound < R::ZERO => -R::MIN_POSITIVE * R::EPSILON,
            quotient => quotient,
        };
        if let Self::Values(low, high) = self { Self::Values(divided(low), divided(high)) } else { self }
    }
}
