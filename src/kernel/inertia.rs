//! Counts the eigenvalues of BᵀB below many points at once, for a bidiagonal B.
//!
//! The pivots of BᵀB - x·I come from the stationary qd recurrence, whose rounding errors amount to tiny relative
//! changes of B's entries. So the counts tell even the smallest eigenvalues apart.

use super::Isa;
use super::simd::{Leaf, Simd};

/// The squares of the entries of an upper bidiagonal matrix. The last of `above` is zero.
#[derive(Clone, Copy)]
pub struct SquaredBidiagonal<'a> {
    pub diagonal: &'a [f64],
    pub above: &'a [f64],
}

impl Isa {
    /// For each of the `points` x, how many eigenvalues λ are below it, and the sum of 1/(x - λ) over all of them.
    ///
    /// The points and the diagonal must be positive, and within 10¹²⁰ of 1 either way.
    pub fn count_below(self, matrix: SquaredBidiagonal, points: &[f64], counts: &mut [f64], slopes: &mut [f64]) {
        assert!(matrix.above.len() == matrix.diagonal.len());
        assert!(counts.len() == points.len() && slopes.len() == points.len());
        // SAFETY: the lengths were checked.
        unsafe { self.run(Count { matrix, points, counts, slopes }) }
    }
}

struct Count<'a> {
    matrix: SquaredBidiagonal<'a>,
    points: &'a [f64],
    counts: &'a mut [f64],
    slopes: &'a mut [f64],
}

impl Leaf<f64> for Count<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<f64>>(mut self) {
        let mut first = 0;
        while first < self.points.len() {
            // SAFETY: the caller's promise.
            first += unsafe {
                // Each recurrence waits for its division, so several run side by side.
                if V::REGISTERS >= 32 && self.points.len() - first > 2 * V::LANES {
                    self.side_by_side::<V, 5>(first)
                } else {
                    self.side_by_side::<V, 2>(first)
                }
            };
        }
    }
}

impl Count<'_> {
    /// Handles up to `N` vectors of points from `first` on, and gives how many points they hold.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and `first` must be below the number of points.
    #[inline(always)]
    unsafe fn side_by_side<V: Simd<f64>, const N: usize>(&mut self, first: usize) -> usize {
        let len = self.points.len();
        let lanes_of = |vector: usize| {
            let start = len.min(first + vector * V::LANES);
            (start, V::LANES.min(len - start))
        };
        // SAFETY: the masks select lanes within the slices, which have one length.
        unsafe {
            let (zero, one, minus_one) = (V::zero(), V::splat(1.0), V::splat(-1.0));
            let mut shifts = [zero; N];
            for vector in 0..N {
                let (start, mask) = (lanes_of(vector).0, V::mask(lanes_of(vector).1));
                shifts[vector] = zero.sub(V::load_masked(self.points.as_ptr().add(start), mask).select(one, mask));
            }
            // What each pivot has lost of its diagonal entry, and the derivative of that with respect to x.
            let (mut losses, mut rates, mut counts, mut slopes) = (shifts, [minus_one; N], [zero; N], [zero; N]);
            for (&diagonal, &above) in self.matrix.diagonal.iter().zip(self.matrix.above) {
                // Too small to change a sum that is not zero, which is all that it is there for.
                let nudge = V::splat(diagonal * (f64::EPSILON / 8.0));
                let (both, diagonal, above) = (V::splat(diagonal * above), V::splat(diagonal), V::splat(above));
                for vector in 0..N {
                    let pivot = diagonal.add(losses[vector]).add(nudge);
                    let inverse = one.div(pivot);
                    let term = rates[vector].mul(inverse);
                    counts[vector] = pivot.if_less(zero, counts[vector].add(one), counts[vector]);
                    slopes[vector] = slopes[vector].add(term);
                    losses[vector] = shifts[vector].add_product(losses[vector].mul(above), inverse);
                    rates[vector] = minus_one.add_product(both.mul(inverse), term);
                }
            }
            for vector in 0..N {
                let (start, mask) = (lanes_of(vector).0, V::mask(lanes_of(vector).1));
                counts[vector].store_masked(self.counts.as_mut_ptr().add(start), mask);
                slopes[vector].store_masked(self.slopes.as_mut_ptr().add(start), mask);
            }
        }
        N * V::LANES
    }
}
