//! A bulge on its way down a Hessenberg-triangular pencil, by one reflector on either side in each step.
//!
//! The right one clears a column of T, after Watkins and Elsner (1994): it has a null vector of the rows below as its
//! first column.

use super::{Chase, Mirror, Triple, make_triple, on_columns};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{MatMut, Real, Scalar};

impl Isa {
    /// As `chase_bulge`, for a `pencil` of size 1 or so. The left and the right reflectors are recorded.
    pub fn chase_pencil_bulge<'a, T: Scalar>(
        self,
        pencil: [MatMut<'a, T>; 2],
        [first, end]: [usize; 2],
        start: Option<[T; 3]>,
        [left, right]: [&'a mut [Triple<T>]; 2],
    ) {
        assert!(pencil.iter().all(|a| a.as_ref().row_stride() == 1 && end <= a.rows().min(a.cols())));
        assert!(!left.is_empty() && left.len() == right.len() && first + left.len() < end);
        assert!(first > 0 || start.is_some());
        let [h, t] = pencil;
        let (h, t) = (Chase { h, first, end, start, run: left }, Chase { h: t, first, end, start: None, run: right });
        // SAFETY: these are the leaf's conditions.
        unsafe { self.run(PencilChase { h, t }) }
    }
}

/// Each matrix with the reflectors that clear its columns.
struct PencilChase<'a, T> {
    h: Chase<'a, T>,
    t: Chase<'a, T>,
}

impl<T: Scalar> Leaf<T> for PencilChase<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) {
        // SAFETY: each step has two rows before the end, and three if it asks for them.
        unsafe {
            self.h.begin();
            for index in 0..self.h.run.len() {
                if self.h.first + index + 2 < self.h.end { self.step::<V, 3>(index) } else { self.step::<V, 2>(index) }
            }
        }
    }
}

impl<T: Scalar> PencilChase<'_, T> {
    /// # Safety
    /// The processor must have `V`'s instructions, and `SIZE` rows and columns from the step's first one on must lie
    /// before the end.
    #[inline(always)]
    unsafe fn step<V: Simd<T>, const SIZE: usize>(&mut self, index: usize) {
        let (k, left) = (self.h.first + index, Mirror::new(self.h.run[index], true));
        // SAFETY: the caller's promise.
        unsafe {
            let core = self.t.left_core::<SIZE>(k, left);
            let row = |row: usize| [core[0][row], core[1][row], core[2][row]];
            let null = if SIZE == 3 { null_vector(row(1), row(2)) } else { [core[1][1], -core[0][1], T::ZERO] };
            self.t.run[index] = make_triple(null).1;
            let right = Mirror::new(self.t.run[index], false);
            self.t.store_core::<SIZE>(k, core, right);
            (1..SIZE).for_each(|row| *self.t.at(k + row, k) = T::ZERO);
            self.h.step::<V, SIZE>(index, [left, right]);
            left.on_lines::<SIZE>(self.t.at(k, k + SIZE), self.t.h.cols() - k - SIZE, [self.t.stride(), 1]);
            on_columns::<T, V, SIZE>([right; 2], self.t.at(0, k), k, self.t.stride());
        }
    }
}

/// A vector whose products with both rows are rounding errors, even if the rows are parallel.
///
/// It is their cross product, after elimination with a pivot has put an exact zero into one of them.
#[inline(always)]
fn null_vector<T: Scalar>(upper: [T; 3], lower: [T; 3]) -> [T; 3] {
    let (pivots, other) = if upper[2].abs1() >= lower[2].abs1() { (upper, lower) } else { (lower, upper) };
    let rest = [other[0] * pivots[2] - pivots[0] * other[2], other[1] * pivots[2] - pivots[1] * other[2]];
    let x = cross(pivots, rest);
    let is_safe = x[0].abs1() + x[1].abs1() + x[2].abs1() >= T::Real::MIN_POSITIVE.sqrt();
    if is_safe { x } else { tiny_null_vector(pivots, other) }
}

#[inline(always)]
fn cross<T: Scalar>([a, b, pivot]: [T; 3], [p, q]: [T; 2]) -> [T; 3] {
    [q * pivot, -(p * pivot), b * p - a * q]
}

/// The same where products underflow or vanish.
#[cold]
#[inline(never)]
fn tiny_null_vector<T: Scalar>(pivots: [T; 3], other: [T; 3]) -> [T; 3] {
    fn enlarged<T: Scalar, const N: usize>(x: [T; N]) -> [T; N] {
        let size = x.iter().fold(T::Real::MIN_POSITIVE, |most, entry| most.max(entry.abs1()));
        x.map(|entry| entry.scale(T::Real::ONE / size))
    }
    if pivots[0] == T::ZERO && other[0] == T::ZERO {
        return [T::ONE, T::ZERO, T::ZERO];
    }
    let ratio = if pivots[2] == T::ZERO { T::ZERO } else { other[2].divide(pivots[2]) };
    let rest = [0, 1].map(|col| other[col] - pivots[col] * ratio);
    let x = cross(enlarged(pivots), if rest == [T::ZERO; 2] { [T::ZERO, T::ONE] } else { enlarged(rest) });
    let is_lost = x.iter().all(|entry| entry.abs1() < T::Real::MIN_POSITIVE / T::Real::EPSILON);
    if is_lost { [T::ZERO, T::ZERO, T::ONE] } else { x }
}
