//! Gaussian elimination in a band, a column at a time. The multipliers of a narrow band stay in registers.

use std::ops::Range;

use super::BandedMut;
use super::arithmetic::{careful_quotient, minus_product, reciprocal};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::kernel::vector::lanes::{Factor, not_vectorised};
use crate::matrix::Scalar;

impl Isa {
    /// Overwrites `a` with U and the multipliers, and gives the first zero pivot.
    ///
    /// The matrix has `upper` diagonals over the main one. Those over them are room for U, and need not be set.
    pub fn band_lu<T: Scalar>(self, mut a: BandedMut<T>, upper: usize, pivots: &mut [u32]) -> Option<usize> {
        let (rows, cols, below, above) = (a.rows(), a.cols().end, a.below(), a.above());
        assert!(a.has_contiguous_cols() && pivots.len() == rows.min(cols) && u32::try_from(rows).is_ok());
        assert!(upper <= above && above >= (below + upper).min(cols.saturating_sub(1)));
        for col in upper + 1..above {
            a.column(0..rows.min(col - upper), col).update(|_, _| T::ZERO);
        }
        let (start, _, stride) = a.layout();
        let mut lu = Lu { start, stride, rows, cols, below, above, upper, pivots, reach: 0, first_zero: None };
        // The steps in which a whole column of multipliers lies inside the matrix.
        let whole = 0..cols.min(rows - below);
        // SAFETY: the band has room for every row that an exchange brings up, and each constant is its width.
        unsafe {
            match below {
                1 => self.run(Steps::<T, 1>(&mut lu, whole.clone())),
                2 => self.run(Steps::<T, 2>(&mut lu, whole.clone())),
                3 => self.run(Steps::<T, 3>(&mut lu, whole.clone())),
                4 => self.run(Steps::<T, 4>(&mut lu, whole.clone())),
                5 => self.run(Steps::<T, 5>(&mut lu, whole.clone())),
                6 => self.run(Steps::<T, 6>(&mut lu, whole.clone())),
                7 => self.run(Steps::<T, 7>(&mut lu, whole.clone())),
                _ => self.run(Steps::<T, ANY>(&mut lu, whole.clone())),
            }
            self.run(Steps::<T, ANY>(&mut lu, whole.end..rows.min(cols)));
        }
        lu.first_zero
    }
}

/// Stands for a number of multipliers that is not a constant.
const ANY: usize = 0;

struct Lu<'a, T> {
    start: *mut T,
    stride: isize,
    rows: usize,
    cols: usize,
    below: usize,
    above: usize,
    upper: usize,
    pivots: &'a mut [u32],
    /// The end of the longest row of U so far.
    reach: usize,
    first_zero: Option<usize>,
}

/// The next steps, each of which has `BELOW` multipliers.
struct Steps<'a, 'b, T, const BELOW: usize>(&'b mut Lu<'a, T>, Range<usize>);

impl<T: Scalar, const BELOW: usize> Leaf<T> for Steps<'_, '_, T, BELOW> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let Lu { start, stride, rows, cols, below, above, upper, mut reach, .. } = *self.0;
        for col in self.1 {
            let count = if BELOW == ANY { below.min(rows - 1 - col) } else { BELOW };
            // SAFETY: a step uses `count + 1` rows from `col` on, in columns that are at most `above` later.
            unsafe {
                let corner = start.offset(col as isize * stride).add(col);
                if col + above < cols {
                    clear::<T, V>(corner.offset(above as isize * stride), (above - upper).min(rows - col));
                }
                let distance = pivot_distance::<T, V, BELOW>(corner, count);
                self.0.pivots[col] = (col + distance) as u32;
                reach = reach.max(cols.min(col + distance + upper + 1));
                if distance != 0 {
                    for later in 0..reach - col {
                        not_vectorised();
                        let top = corner.offset(later as isize * stride);
                        std::ptr::swap(top, top.add(distance));
                    }
                }
                let inverse = match reciprocal(*corner) {
                    Some(inverse) => inverse,
                    None if *corner == T::ZERO => {
                        self.0.first_zero.get_or_insert(col);
                        continue;
                    }
                    None => {
                        for row in 1..count + 1 {
                            *corner.add(row) = careful_quotient(*corner.add(row), *corner);
                        }
                        T::ONE
                    }
                };
                if BELOW == ANY {
                    eliminate::<T, V>(corner, stride, [count, reach - col], inverse);
                } else {
                    eliminate_narrow::<T, V, BELOW>(corner, stride, reach - col, inverse);
                }
            }
        }
        self.0.reach = reach;
    }
}

/// # Safety
/// The `len` elements must be writable.
#[inline(always)]
unsafe fn clear<T: Scalar, V: Simd<T>>(start: *mut T, len: usize) {
    let mut done = 0;
    // SAFETY: the caller's promise.
    unsafe {
        while done + V::LANES < len {
            not_vectorised();
            V::zero().store(start.add(done));
            done += V::LANES;
        }
        V::zero().store_masked(start.add(done), V::mask(len - done));
    }
}

/// How far the first of the largest entries is from `corner`. A NaN is the pivot only if it comes first.
///
/// # Safety
/// `corner` and the `count` elements after it must be readable.
#[inline(always)]
unsafe fn pivot_distance<T: Scalar, V: Simd<T>, const BELOW: usize>(corner: *const T, count: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let mut largest = T::Real::ZERO;
        if BELOW == ANY && count >= V::LANES {
            let (mut sizes, mut row) = (V::zero().max(V::load(corner.add(count + 1 - V::LANES)).abs1()), 1);
            while row + V::LANES <= count {
                sizes = sizes.max(V::load(corner.add(row)).abs1());
                row += V::LANES;
            }
            largest = sizes.largest();
        } else {
            for row in 1..count + 1 {
                not_vectorised();
                let size = (*corner.add(row)).abs1();
                largest = if size > largest { size } else { largest };
            }
        }
        // A branch, so that the division by a pivot that stays need not wait for the search.
        if largest > (*corner).abs1() {
            not_vectorised();
            let mut distance = 0;
            for row in (1..count + 1).rev() {
                distance = std::hint::select_unpredictable((*corner.add(row)).abs1() == largest, row, distance);
            }
            return distance;
        }
        0
    }
}

/// Scales the column under `corner`, and subtracts its multiples from the others of `cols` columns.
///
/// # Safety
/// The block of `BELOW + 1` rows must be exclusive.
#[inline(always)]
unsafe fn eliminate_narrow<T: Scalar, V: Simd<T>, const BELOW: usize>(
    corner: *mut T,
    stride: isize,
    cols: usize,
    inverse: T,
) {
    let mut multipliers = [T::ZERO; BELOW];
    // SAFETY: the caller's promise.
    unsafe {
        // The entries move up a row in each step, so vectors would straddle the last step's stores and wait for them.
        for row in 0..BELOW {
            multipliers[row] = corner.add(1 + row).read_volatile() * inverse;
            corner.add(1 + row).write_volatile(multipliers[row]);
        }
        for col in 1..cols {
            let top = corner.offset(col as isize * stride);
            let factor = *top;
            for row in 0..BELOW {
                let entry = top.add(1 + row);
                entry.write_volatile(minus_product::<T, V>(entry.read_volatile(), multipliers[row], factor));
            }
        }
    }
}

/// The same in vectors, for `count` multipliers. The last vector overlaps the one before, and is computed first.
///
/// # Safety
/// The block of `count + 1` rows must be exclusive.
#[inline(always)]
unsafe fn eliminate<T: Scalar, V: Simd<T>>(corner: *mut T, stride: isize, [count, cols]: [usize; 2], inverse: T) {
    // SAFETY: the caller's promise.
    unsafe {
        let multipliers = corner.add(1);
        if count < V::LANES {
            let mask = V::mask(count);
            let column = V::load_masked(multipliers, mask).times(inverse);
            column.store_masked(multipliers, mask);
            for col in 1..cols {
                let top = corner.offset(col as isize * stride);
                V::load_masked(top.add(1), mask).sub_times(column, *top).store_masked(top.add(1), mask);
            }
            return;
        }
        let (last, mut row, mut col) = (V::load(multipliers.add(count - V::LANES)).times(inverse), 0, 1);
        while row + V::LANES < count {
            V::load(multipliers.add(row)).times(inverse).store(multipliers.add(row));
            row += V::LANES;
        }
        last.store(multipliers.add(count - V::LANES));
        while col + 3 <= cols {
            subtract_multiples::<T, V, 3>(corner.offset(col as isize * stride), stride, multipliers, last, count);
            col += 3;
        }
        for col in col..cols {
            subtract_multiples::<T, V, 1>(corner.offset(col as isize * stride), stride, multipliers, last, count);
        }
    }
}

/// Subtracts its top entry times the multipliers from the rest of each of `N` columns.
///
/// # Safety
/// As `eliminate`, with at least a vector of multipliers, of which `last` is the last.
#[inline(always)]
unsafe fn subtract_multiples<T: Scalar, V: Simd<T>, const N: usize>(
    top: *mut T,
    stride: isize,
    multipliers: *const T,
    last: V,
    count: usize,
) {
    let at = move |row: usize, col: usize| top.wrapping_offset(col as isize * stride).wrapping_add(1 + row);
    // SAFETY: the caller's promise.
    unsafe {
        let (mut factors, mut ends, mut row) = ([Factor::<V>::new(T::ZERO, false); N], [last; N], 0);
        for col in 0..N {
            factors[col] = Factor::new(-*at(0, col).sub(1), false);
            ends[col] = factors[col].add_to(V::load(at(count - V::LANES, col)), last);
        }
        while row + V::LANES < count {
            let column = V::load(multipliers.add(row));
            for col in 0..N {
                factors[col].add_to(V::load(at(row, col)), column).store(at(row, col));
            }
            row += V::LANES;
        }
        for col in 0..N {
            ends[col].store(at(count - V::LANES, col));
        }
    }
}
