//! y = αAᵀx + βy, as a dot product for each of A's columns.

use super::{Operands, is_crowded, load_rows};
use crate::kernel::simd::{Leaf, MAX_LANES, Simd};
use crate::kernel::vector::lanes::{Lanes, Sums, load_lanes, opaque, opaque_index, sum_each};
use crate::matrix::{Scalar, unrolled};

/// y = αAᵀx + βy: several dot products share each load of x.
pub(super) struct Gather<'a, T>(pub Operands<'a, T>);

impl<T: Scalar> Leaf<T> for Gather<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (cols, lead_in, mut first) = (self.0.a.cols(), self.0.lead_in::<V>(), 0);
        // SAFETY: the leaf's conditions.
        unsafe {
            // The way depends on the height alone, so that the bits do not depend on the leading dimension.
            macro_rules! heights {
                ($($rows:literal)*) => {$(
                    if const { $rows <= 3 || (!T::IS_COMPLEX && 2 * $rows <= V::LANES) } && self.0.a.rows() == $rows {
                        return self.0.short_dots::<$rows>();
                    }
                )*};
            }
            heights!(2 3 4 5 6 7 8);
            if cols >= V::LANES && self.0.a.rows() <= 4 * V::LANES {
                first = V::call(ShortColumns(&self.0));
            }
            // Whole vectors of y at a time: a load would wait for a partial store that it overlaps.
            while const { V::LANES == 16 } && first + 16 <= cols {
                self.0.dots::<V, 8, 2, false>(first, lead_in);
                first += 16;
            }
            while const { !T::IS_COMPLEX || V::LANES == 8 } && first + 8 <= cols {
                self.0.dots::<V, 8, 1, false>(first, lead_in);
                first += 8;
            }
            // Each pass reads all of x, and a column that it repeats costs as much as another.
            if const { !T::IS_COMPLEX } && first + 7 == cols {
                return self.0.dots::<V, 7, 1, false>(first, lead_in);
            }
            while first + 4 <= cols {
                if const { !is_crowded::<T, V>() } && (first + 5..=first + 6).contains(&cols) {
                    return self.0.dots::<V, 6, 1, true>(first, lead_in);
                }
                self.0.dots::<V, 4, 1, false>(first, lead_in);
                first += 4;
            }
            match cols - first {
                0 => {}
                1 | 2 => self.0.dots::<V, 2, 1, true>(first, lead_in),
                _ => self.0.dots::<V, 4, 1, true>(first, lead_in),
            }
        }
    }
}

/// The same for columns of at most four vectors, while x stays in registers. Gives the first column that is left.
struct ShortColumns<'a, T>(&'a Operands<'a, T>);

impl<T: Scalar> Leaf<T> for ShortColumns<'_, T> {
    type Output = usize;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> usize {
        // SAFETY: the leaf's conditions.
        unsafe {
            match self.0.a.rows().div_ceil(V::LANES) {
                1 => self.0.dots_with_held_x::<V, 1>(),
                2 => self.0.dots_with_held_x::<V, 2>(),
                3 => self.0.dots_with_held_x::<V, 3>(),
                _ => self.0.dots_with_held_x::<V, 4>(),
            }
        }
    }
}

impl<T: Scalar> Operands<'_, T> {
    /// Updates whole vectors of y, and gives the number of their elements.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The rows must take `R` vectors, and x and y must fit the matrix.
    #[inline(always)]
    unsafe fn dots_with_held_x<V: Simd<T>, const R: usize>(self) -> usize {
        let (conjugate, whole) = (self.a.is_conjugated(), self.a.cols() - self.a.cols() % V::LANES);
        // SAFETY: the last vector of x and of each column is masked to the rows, and y has an element for each column.
        unsafe {
            let last = V::mask(self.a.rows() - (R - 1) * V::LANES);
            let (mut x, mut column) = ([V::zero(); R], self.a.as_ptr());
            for vector in 0..R {
                let lanes = if vector + 1 < R { Lanes::All } else { Lanes::Only(last) };
                // conj(A)·x is the conjugate of A·conj(x).
                x[vector] = load_lanes::<T, V>(self.x.start.add(vector * V::LANES), lanes)
                    .conj_if(conjugate != self.conjugate_x);
            }
            for first in (0..whole).step_by(V::LANES) {
                let mut by_lane = [V::zero(); MAX_LANES];
                unrolled!(col in 0..V::LANES, while true, {
                    let mut sums = Sums::<V>::zero();
                    for vector in 0..R {
                        let lanes = if vector + 1 < R { Lanes::All } else { Lanes::Only(last) };
                        sums = sums.add_product(load_lanes(column.add(vector * V::LANES), lanes), x[vector]);
                    }
                    (by_lane[col], column) = (sums.by_lane([false; 2]), opaque(column.wrapping_offset(self.a.col_stride())));
                });
                self.finish(sum_each(&by_lane[..V::LANES]).conj_if(conjugate), first, V::LANES);
            }
        }
        whole
    }

    /// For columns of so few rows, such as points in space, that they do not repay a sum across lanes.
    ///
    /// # Safety
    /// The matrix and x must have `ROWS` rows, and y an element for each column.
    #[inline(always)]
    unsafe fn short_dots<const ROWS: usize>(self) {
        let (cols, conjugate) = (self.a.cols(), self.a.is_conjugated());
        // SAFETY: the caller vouches for the rows, and y has an element for each column.
        unsafe {
            let x: [T; ROWS] =
                std::array::from_fn(|row| self.alpha * (*self.x.start.add(row)).conj_if(self.conjugate_x));
            let x = x.map(|x| x.conj_if(conjugate));
            let dot = |column: &[T; ROWS]| {
                (1..ROWS).fold(column[0] * x[0], |sum, row| sum + column[row] * x[row]).conj_if(conjugate)
            };
            if self.a.col_stride() != ROWS as isize || self.y.stride != 1 {
                for col in (0..cols).map(opaque_index) {
                    *self.y.at(col) = times_beta(self.y.at(col), self.beta) + dot(&*self.a.ptr_at(0, col).cast());
                }
                return;
            }
            // The optimiser turns these loops into shuffles of whole vectors.
            let y = std::slice::from_raw_parts_mut(self.y.start, cols);
            if self.beta == T::ZERO {
                y.fill(T::ZERO);
            } else if self.beta != T::ONE {
                y.iter_mut().for_each(|y| *y = self.beta * *y);
            }
            let columns = std::slice::from_raw_parts(self.a.as_ptr().cast::<[T; ROWS]>(), cols);
            y.iter_mut().zip(columns).for_each(|(y, column)| *y += dot(column));
        }
    }

    /// Updates `W` elements of y from `first` on in each of some `PASSES`. Past the `EDGE` of the matrix, its last column is repeated.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. x and y must fit the matrix's shape, and all those columns must be in
    /// it unless this is the `EDGE`.
    #[inline(always)]
    unsafe fn dots<V: Simd<T>, const W: usize, const PASSES: usize, const EDGE: bool>(
        self,
        first: usize,
        lead_in: usize,
    ) {
        let (rows, count) = (self.a.rows(), if EDGE { self.a.cols() - first } else { PASSES * W });
        // SAFETY: each step's chosen lanes lie within the rows, and y has an element for each column.
        unsafe {
            let mut by_lane = [[V::zero(); W]; PASSES];
            unrolled!(pass in 0..PASSES, while true, {
                let columns: [_; W] =
                    std::array::from_fn(|col| opaque(self.a.ptr_at(0, first + (pass * W + col).min(count - 1))));
                let (mut sums, mut at) = ([Sums::<V>::zero(); W], lead_in);
                // These rows go into the last lanes, which only turns the sums of an unaligned loop.
                if at > 0 {
                    self.add_rows(&mut sums, columns, at.wrapping_sub(V::LANES), Lanes::Except(V::mask(V::LANES - at)));
                }
                while at + V::LANES <= rows {
                    self.add_rows(&mut sums, columns, at, Lanes::All);
                    at += V::LANES;
                }
                if at < rows {
                    self.add_rows(&mut sums, columns, at, Lanes::Only(V::mask(rows - at)));
                }
                for col in 0..W {
                    by_lane[pass][col] = sums[col].by_lane([self.a.is_conjugated(), self.conjugate_x]);
                }
            });
            let by_lane = by_lane.as_flattened();
            for group in 0..by_lane.len().div_ceil(V::LANES) {
                let (from, to) = (group * V::LANES, by_lane.len().min((group + 1) * V::LANES));
                if from < count {
                    self.finish(sum_each(&by_lane[from..to]), first + from, to.min(count) - from);
                }
            }
        }
    }

    /// Combines the first `count` lanes of `sums` with as many elements of y.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and y must have `count` elements from `first` on.
    #[inline(always)]
    unsafe fn finish<V: Simd<T>>(self, sums: V, first: usize, count: usize) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let (y, mask) = (self.y.skip(first), V::mask(count));
            if y.stride != 1 {
                let products = sums.times(self.alpha);
                for index in 0..count {
                    *y.at(index) = times_beta(y.at(index), self.beta) + *(&raw const products).cast::<T>().add(index);
                }
                return;
            }
            let mut old = V::zero();
            if self.beta != T::ZERO {
                old = if count == V::LANES { V::load(y.start) } else { load_rows::<T, V, 1>(y.start, mask) };
                old = if self.beta == T::ONE { old } else { old.times(self.beta) };
            }
            old.add_times(sums, self.alpha).store_masked(y.start, mask);
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and x and each of the `columns` must have the chosen `lanes` at
    /// `at`.
    #[inline(always)]
    unsafe fn add_rows<V: Simd<T>, const W: usize>(
        self,
        sums: &mut [Sums<V>; W],
        columns: [*const T; W],
        at: usize,
        lanes: Lanes<V::Mask>,
    ) {
        // SAFETY: the caller vouches for the lanes at `at`.
        unsafe {
            let x: V = load_lanes(self.x.start.wrapping_add(at), lanes);
            for col in 0..W {
                sums[col] = sums[col].add_product(load_lanes(columns[col].wrapping_add(at), lanes), x);
            }
        }
    }
}

/// `beta * y`, where a zero beta does not read y and a unit beta leaves infinities alone.
///
/// # Safety
/// `y` must be readable, unless `beta` is zero.
#[inline(always)]
unsafe fn times_beta<T: Scalar>(y: *const T, beta: T) -> T {
    if beta == T::ZERO {
        return T::ZERO;
    }
    // SAFETY: the caller vouches for `y`. Were the read not volatile, the compiler might multiply before the test.
    let y = unsafe { y.read_volatile() };
    if T::IS_COMPLEX && beta == T::ONE { y } else { beta * y }
}
