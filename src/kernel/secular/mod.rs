//! Leaves for the secular equation of divide and conquer, 1/rho + Σ zᵢ²/(pᵢ - λ) = 0.
//!
//! A root is kept as the nearest pole and the offset from it. That gives every pᵢ - λ to full relative accuracy, so no
//! table of differences is stored.

mod roots;
mod vectors;

use super::simd::Simd;
use crate::matrix::Real;

/// How the poles p follow from the numbers d.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poles {
    /// p = d: the roots are the eigenvalues of D + rho·z·zᵀ.
    Plain,
    /// p = d², for d ≥ 0: the roots are the squared singular values of D with zᵀ as a further row.
    Squared,
}

/// A deflated equation: `d` increases strictly, no `z` is negligible, `rho` is positive, and the matrix has a norm
/// within a few powers of ten of 1.
#[derive(Clone, Copy)]
pub struct Equation<'a, R> {
    pub poles: Poles,
    pub d: &'a [R],
    pub z: &'a [R],
    pub rho: R,
}

/// Root j is `offsets[j]` past the pole that belongs to the number `origins[j]`.
#[derive(Clone, Copy)]
pub struct Roots<'a, R> {
    pub poles: Poles,
    pub origins: &'a [R],
    pub offsets: &'a [R],
}

impl<R: Real> Roots<'_, R> {
    /// The eigenvalue, or the singular value.
    #[inline]
    pub fn value(self, index: usize) -> R {
        let (origin, offset) = (self.origins[index], self.offsets[index]);
        match self.poles {
            Poles::Plain => origin + offset,
            Poles::Squared => origin + offset / (origin + (origin * origin + offset).sqrt()),
        }
    }

    #[inline]
    pub fn range(self, range: std::ops::Range<usize>) -> Self {
        Self { origins: &self.origins[range.clone()], offsets: &self.offsets[range], ..self }
    }
}

/// The pole of a number in each lane, from which other poles are measured as (d - origin)·(slope·d + intercept).
///
/// The loops wait for their divisions, so the factor that is 1 for plain poles costs nothing.
#[derive(Clone, Copy)]
struct Origin<V> {
    number: V,
    slope: V,
    intercept: V,
}

impl<V> Origin<V> {
    #[inline(always)]
    fn new<R: Real>(poles: Poles, number: V) -> Self
    where
        V: Simd<R>,
    {
        // SAFETY: a vector exists.
        let (zero, one) = unsafe { (V::zero(), V::splat(R::ONE)) };
        match poles {
            Poles::Plain => Self { number, slope: zero, intercept: one },
            Poles::Squared => Self { number, slope: one, intercept: number },
        }
    }

    /// How far the pole of `d` lies past this one.
    #[inline(always)]
    fn gap<R: Real>(self, d: V) -> V
    where
        V: Simd<R>,
    {
        d.sub(self.number).mul(self.intercept.add_product(self.slope, d))
    }
}

/// The numbers from `first` on, with `filler` past their end.
///
/// # Safety
/// The processor must have `V`'s instructions.
#[inline(always)]
unsafe fn load_padded<R: Real, V: Simd<R>>(numbers: &[R], first: usize, filler: R) -> V {
    let rest = &numbers[first..];
    // SAFETY: only lanes that lie in `rest` are read.
    unsafe {
        let mask = V::mask(rest.len().min(V::LANES));
        V::load_masked(rest.as_ptr(), mask).select(V::splat(filler), mask)
    }
}

/// Fills `to`, or its first lanes.
#[inline(always)]
fn store_leading<R: Real, V: Simd<R>>(vector: V, to: &mut [R]) {
    // SAFETY: a vector exists, and only lanes that lie in `to` are written.
    unsafe { vector.store_masked(to.as_mut_ptr(), V::mask(to.len().min(V::LANES))) }
}
