//! Cholesky's factorization of a band that is too narrow for products of blocks.

use std::hint::select_unpredictable;

use super::BandedMut;
use super::arithmetic::{minus_product, minus_square};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::kernel::vector::lanes::{Factor, not_vectorised};
use crate::matrix::{Real, Scalar};

/// The widest band that `narrow_cholesky` takes.
pub const SCALAR_WIDTH: usize = 7;
/// The vectors of a column that are summed at once.
const GROUP: usize = 4;

impl Isa {
    /// Takes right-looking steps from column `first` on, and gives the column before which it stops.
    ///
    /// That is one that the matrix's end cuts short, or whose pivot is not a positive number well inside the range.
    pub fn narrow_cholesky<T: Scalar>(self, mut a: BandedMut<T>, first: usize) -> usize {
        assert!(a.rows() == a.cols().end);
        // SAFETY: the band is square, and each constant is its width.
        unsafe {
            match (a.below(), a.reborrow()) {
                (1, a) => self.run(Narrow::<T, 1>(a, first)),
                (2, a) => self.run(Narrow::<T, 2>(a, first)),
                (3, a) => self.run(Narrow::<T, 3>(a, first)),
                (4, a) => self.run(Narrow::<T, 4>(a, first)),
                (5, a) => self.run(Narrow::<T, 5>(a, first)),
                (6, a) => self.run(Narrow::<T, 6>(a, first)),
                (SCALAR_WIDTH, a) => self.run(Narrow::<T, SCALAR_WIDTH>(a, first)),
                _ => first,
            }
        }
    }

    /// The workspace that `left_looking_cholesky` needs for a band of this width.
    pub fn cholesky_ring_len<T: Scalar>(self, below: usize) -> usize {
        (below + 2) * slot_len(below, self.tile::<T>().lanes)
    }

    /// Overwrites `a` with L, up to the first pivot that is not positive. Gives that column.
    pub fn left_looking_cholesky<T: Scalar>(self, a: BandedMut<T>, workspace: &mut [T]) -> Option<usize> {
        let ring = &mut workspace[..self.cholesky_ring_len::<T>(a.below())];
        assert!(a.rows() == a.cols().end && a.rows() > 0);
        ring.fill(T::ZERO);
        // SAFETY: the band is square and not empty, and the ring is cleared and of the right length.
        unsafe { self.run(LeftLooking { a, ring }) }
    }
}

struct Narrow<'a, T, const BELOW: usize>(BandedMut<'a, T>, usize);

impl<T: Scalar, const BELOW: usize> Leaf<T> for Narrow<'_, T, BELOW> {
    type Output = usize;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> usize {
        let Self(mut a, mut col) = self;
        let ((start, down, across), order) = (a.layout(), a.rows());
        while col + BELOW < order {
            let corner = start.wrapping_offset(col as isize * (down + across));
            let at = move |row: usize, col: usize| corner.wrapping_offset(row as isize * down + col as isize * across);
            // SAFETY: the lower triangle of order `BELOW + 1` at the corner lies in the band.
            unsafe {
                let pivot = (*corner).re();
                if !(pivot > T::Real::ZERO && pivot.is_moderate()) {
                    break;
                }
                // The next pivot waits for the division only, and not for the root.
                let (inverse, mut column) = (T::Real::ONE.divide(pivot), [T::ZERO; BELOW]);
                for row in 0..BELOW {
                    column[row] = at(1 + row, 0).read_volatile();
                }
                // Volatile, because vectors would straddle the last step's stores and wait for them.
                for later in 0..BELOW {
                    let (factor, diagonal) = (column[later].scale(inverse), at(1 + later, 1 + later).cast::<T::Real>());
                    diagonal.write_volatile(minus_square::<T, V>(diagonal.read_volatile(), column[later], factor));
                    for row in later + 1..BELOW {
                        let entry = at(1 + row, 1 + later);
                        entry.write_volatile(minus_product::<T, V>(entry.read_volatile(), column[row], factor.conj()));
                    }
                }
                let root = pivot.sqrt();
                *corner = T::from_real(root);
                for row in 0..BELOW {
                    at(1 + row, 0).write_volatile(column[row].scale(root * inverse));
                }
            }
            col += 1;
        }
        col
    }
}

/// A column of the band from its diagonal on, and the zeros that a group of vectors may read after it.
#[inline(always)]
fn slot_len(below: usize, lanes: usize) -> usize {
    (below + 1).next_multiple_of(lanes) + GROUP * lanes
}

/// Sums each column in registers, from copies of the earlier ones in a ring. Their padding spares all masks.
struct LeftLooking<'a, T> {
    a: BandedMut<'a, T>,
    ring: &'a mut [T],
}

impl<T: Scalar> Leaf<T> for LeftLooking<'_, T> {
    type Output = Option<usize>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) -> Option<usize> {
        let ((start, down, across), order, below) = (self.a.layout(), self.a.rows(), self.a.below());
        let (slot, len, ring) = (slot_len(below, V::LANES), self.ring.len(), self.ring.as_mut_ptr());
        let diagonal = |col: usize| start.wrapping_offset(col as isize * (down + across));
        let mut own = 0;
        // SAFETY: a column has `below` entries under its diagonal, or ends with the matrix; a slot holds them.
        unsafe {
            fetch::<T, V>(ring, diagonal(0), down, below, below);
            for col in 0..order {
                // A column ahead, so that its stores have landed when vectors read it.
                let next = if own + slot == len { 0 } else { own + slot };
                if col + 1 < order {
                    fetch::<T, V>(ring.add(next), diagonal(col + 1), down, below.min(order - 2 - col), below);
                }
                let mut column = Column { ring, len, slot, own, below, pivot: T::Real::ZERO, inverse: T::Real::ZERO };
                let mut row = 0;
                while row <= below {
                    let is_positive = match (below - row) / V::LANES {
                        0 => column.finish::<V, 1>(row),
                        1 => column.finish::<V, 2>(row),
                        2 => column.finish::<V, 3>(row),
                        _ => column.finish::<V, GROUP>(row),
                    };
                    if !is_positive {
                        *diagonal(col) = T::from_real(column.pivot);
                        return Some(col);
                    }
                    row += GROUP * V::LANES;
                }
                copy::<T, V>((diagonal(col), down), (ring.add(own), 1), below.min(order - 1 - col) + 1);
                *diagonal(col) = T::from_real(column.pivot);
                own = next;
            }
        }
        None
    }
}

/// Copies `len` elements. Each side is a start and a stride.
///
/// # Safety
/// All those elements must be valid.
#[inline(always)]
unsafe fn copy<T: Scalar, V: Simd<T>>(to: (*mut T, isize), from: (*const T, isize), len: usize) {
    let mut done = 0;
    // SAFETY: the caller's promise.
    unsafe {
        while to.1 == from.1 && done + V::LANES <= len {
            not_vectorised();
            V::load(from.0.add(done)).store(to.0.add(done));
            done += V::LANES;
        }
        while done + 4 <= len {
            not_vectorised();
            for at in 0..4 {
                *to.0.offset((done + at) as isize * to.1) = *from.0.offset((done + at) as isize * from.1);
            }
            done += 4;
        }
        for at in done..len {
            not_vectorised();
            *to.0.offset(at as isize * to.1) = *from.0.offset(at as isize * from.1);
        }
    }
}

/// Copies a real diagonal entry and the `count` under it, and clears the rest of the `below`.
///
/// # Safety
/// All those elements must be valid.
#[inline(always)]
unsafe fn fetch<T: Scalar, V: Simd<T>>(to: *mut T, diagonal: *const T, down: isize, count: usize, below: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        copy::<T, V>((to, 1), (diagonal, down), count + 1);
        if T::IS_COMPLEX {
            *to = T::from_real((*diagonal).re());
        }
        for row in count..below {
            not_vectorised();
            *to.add(row + 1) = T::ZERO;
        }
    }
}

/// The column in the slot at `own`.
struct Column<T: Scalar> {
    ring: *mut T,
    len: usize,
    slot: usize,
    own: usize,
    below: usize,
    /// Its root, once it is known to be positive.
    pivot: T::Real,
    inverse: T::Real,
}

impl<T: Scalar> Column<T> {
    /// Turns `N` vectors from `row` on into L's, and says whether the pivot is positive. Row 0 must come first.
    ///
    /// # Safety
    /// Each of the vectors must start in the band.
    #[inline(always)]
    unsafe fn finish<V: Simd<T>, const N: usize>(&mut self, row: usize) -> bool {
        // SAFETY: a slot's padding covers the reads, and `earlier` wraps round inside the ring.
        unsafe {
            let (own, mut sums) = (self.ring.add(self.own + row), [V::zero(); N]);
            for vector in 0..N {
                sums[vector] = V::load(own.add(vector * V::LANES));
            }
            let farthest = self.below - row;
            let back = farthest * self.slot;
            // The entry of an earlier column that is in this column's row.
            let mut earlier = farthest + if back > self.own { self.own + self.len - back } else { self.own - back };
            for _ in 0..farthest {
                let factor = Factor::<V>::new(-(*self.ring.add(earlier)).conj(), false);
                for vector in 0..N {
                    let entries = V::load(self.ring.add(earlier + row + vector * V::LANES));
                    sums[vector] = factor.add_to(sums[vector], entries);
                }
                earlier += self.slot - 1;
                earlier = select_unpredictable(earlier >= self.len, earlier.wrapping_sub(self.len), earlier);
            }
            if row == 0 {
                self.pivot = sums[0].first().re();
                let is_positive = self.pivot > T::Real::ZERO;
                if !is_positive {
                    return false;
                }
                self.pivot = self.pivot.sqrt();
                self.inverse = T::Real::ONE.divide(self.pivot);
            }
            for vector in 0..N {
                sums[vector].mul(V::splat_real(self.inverse)).store(own.add(vector * V::LANES));
            }
        }
        true
    }
}
