//! Counts the eigenvalues of a tridiagonal matrix up to many points at once, by the signs of the pivots of T - x·I.
//!
//! The rounding errors amount to tiny relative changes of the entries beside the diagonal, and no count falls as x
//! grows. Single precision is counted in double.

use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, MAX_LANES, Simd};
use crate::matrix::Real;

/// A smaller pivot counts as minus this, which keeps every quotient finite.
pub const LEAST_PIVOT: f64 = 8.0 * f64::MIN_POSITIVE;
/// Each recurrence waits for its division, so this many vectors of them run side by side.
const VECTORS: usize = 4;

/// `factor` times the matrix, which brings every entry below 4.
#[derive(Clone, Copy)]
pub struct ScaledTridiagonal<'a, R> {
    pub d: &'a [R],
    pub e: &'a [R],
    pub factor: f64,
}

impl<R: Real> ScaledTridiagonal<'_, R> {
    /// Whether the matrix falls apart after this row, without harm to even a tiny eigenvalue. Counts take it so.
    #[inline(always)]
    pub fn splits_after(self, row: usize) -> bool {
        let Some(coupling) = self.e.get(row) else { return true };
        let (size, before, after) =
            (coupling.to_f64().abs(), self.d[row].to_f64().abs(), self.d[row + 1].to_f64().abs());
        let epsilon = R::EPSILON.to_f64();
        (size <= epsilon * before || size <= epsilon * after) && size <= epsilon * before.sqrt() * after.sqrt()
    }
}

impl Isa {
    /// How many points cost no more than one.
    pub fn sturm_width(self) -> usize {
        VECTORS * self.tile::<f64>().lanes
    }

    /// Overwrites each of the `points`, which are at most 16 in size, with the number of eigenvalues up to it.
    pub fn sturm_counts<R: Real>(self, matrix: ScaledTridiagonal<R>, points: &mut [f64]) {
        assert!(matrix.e.len() + 1 == matrix.d.len());
        // SAFETY: the leaf has no conditions.
        unsafe { self.run(Counts { matrix, points }) }
    }
}

struct Counts<'a, R> {
    matrix: ScaledTridiagonal<'a, R>,
    points: &'a mut [f64],
}

impl<R: Real> Leaf<f64> for Counts<'_, R> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<f64>>(self) {
        let matrix @ ScaledTridiagonal { d, e, factor } = self.matrix;
        for points in self.points.chunks_mut(VECTORS * V::LANES) {
            let mut lanes = [0.0; VECTORS * MAX_LANES / 2];
            lanes[..points.len()].copy_from_slice(points);
            // SAFETY: the caller's promise; `lanes` holds all the vectors.
            unsafe {
                let (one, least) = (V::splat(1.0), V::splat(LEAST_PIVOT));
                let (mut shifts, mut inflows, mut counts) =
                    ([one; VECTORS], [V::zero(); VECTORS], [V::zero(); VECTORS]);
                for vector in 0..VECTORS {
                    shifts[vector] = V::load(lanes.as_ptr().add(vector * V::LANES));
                }
                let mut before = V::zero();
                for row in 0..d.len() {
                    let diagonal = V::splat(d[row].to_f64() * factor);
                    let after = V::splat(if matrix.splits_after(row) { 0.0 } else { e[row].to_f64().abs() * factor });
                    for vector in 0..VECTORS {
                        let pivot = diagonal.sub(shifts[vector]).sub_product(inflows[vector], before);
                        counts[vector] = counts[vector].add(pivot.if_less(least, one, V::zero()));
                        let signed = pivot.if_less(least, V::zero().sub(after), after);
                        inflows[vector] = signed.div(pivot.abs().max(least));
                    }
                    before = after;
                }
                for vector in 0..VECTORS {
                    counts[vector].store(lanes.as_mut_ptr().add(vector * V::LANES));
                }
            }
            points.copy_from_slice(&lanes[..points.len()]);
        }
    }
}
