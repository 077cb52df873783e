//! Pivoting without exchanges, for matrices whose columns are a few vectors long.
//!
//! Their time is the latency of a chain from each pivot to the next. So a copy on the stack is eliminated where it lies,
//! a mask hides the rows that have been pivots, and only the results go to the places that LAPACK gives them.

use crate::kernel::simd::{MAX_LANES, Simd, part_count};
use crate::kernel::{Isa, StackBuffer};
use crate::matrix::{MatRef, Scalar};

pub const MAX_VECTORS: usize = 4;
pub const MAX_ROWS: usize = MAX_VECTORS * MAX_LANES;
/// The longest column, which is `MAX_VECTORS` of the widest vectors.
pub const MAX_COLUMN_BYTES: usize = MAX_VECTORS * 64;
/// So many of the longest columns fit on the stack.
pub const MAX_COLS: usize = StackBuffer::BYTES / MAX_COLUMN_BYTES;

impl Isa {
    /// Whether `a` is small enough for these leaves, and not empty.
    #[inline(always)]
    pub fn fits_masked<T: Scalar>(self, a: MatRef<T>) -> bool {
        (1..=MAX_VECTORS * self.tile::<T>().lanes).contains(&a.rows()) && (1..=MAX_COLS).contains(&a.cols())
    }
}

/// The mask of a column that has so many rows. It is 1 in every part of a row that remains, and 0 elsewhere.
///
/// # Safety
/// The processor must have `V`'s instructions.
#[inline(always)]
pub unsafe fn all_rows<T: Scalar, V: Simd<T>, const M: usize>(rows: usize) -> [V; M] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut mask = [V::splat_real(T::Real::ONE); M];
        for vector in 0..M {
            mask[vector] =
                mask[vector].select(V::zero(), V::mask(rows.saturating_sub(vector * V::LANES).min(V::LANES)));
        }
        mask
    }
}

/// The mask without one of its rows.
#[inline(always)]
pub fn hide<T: Scalar, V: Simd<T>, const M: usize>(mut mask: [V; M], row: usize) -> [V; M] {
    // A window into this has its zeros at any row. Storing a zero into the mask would stall the next load.
    let holed: &[T::Real; 2 * 2 * MAX_ROWS] = &const {
        let (mut ones, hole) = ([T::Real::ONE; 2 * 2 * MAX_ROWS], MAX_ROWS * part_count::<T>());
        (ones[hole], ones[hole + part_count::<T>() - 1]) = (T::Real::ZERO, T::Real::ZERO);
        ones
    };
    let window = holed.as_ptr().cast::<T>().wrapping_add(MAX_ROWS - row % MAX_ROWS);
    for vector in 0..M {
        // SAFETY: vectors exist, and the window ends within twice `MAX_ROWS` scalars.
        mask[vector] = mask[vector].mul(unsafe { V::load(window.add(vector * V::LANES)) });
    }
    mask
}

/// The search for a pivot in one column.
pub struct Search<T: Scalar, V, const M: usize> {
    /// Zero in the rows that have been pivots.
    pub entries: [V; M],
    pub size: T::Real,
    /// A bit for each part of the entries that have the largest size.
    found: u64,
    /// Of that size, if it is safe. A real pivot's division need not wait for its place.
    pub reciprocal: Option<T::Real>,
}

impl<T: Scalar, V: Simd<T>, const M: usize> Search<T, V, M> {
    /// `remaining` is positive in the rows that may be chosen.
    #[inline(always)]
    pub fn new(mut entries: [V; M], remaining: [V; M]) -> Self {
        // SAFETY: vectors exist.
        let zero = unsafe { V::zero() };
        let (mut most, mut found) = (zero, 0);
        for vector in 0..M {
            entries[vector] = zero.if_less(remaining[vector], entries[vector], zero);
            most = most.max(entries[vector].abs1());
        }
        let size = most.largest();
        // SAFETY: as above.
        let largest = unsafe { V::splat_real(size) };
        for vector in 0..M {
            found |= u64::from(entries[vector].abs1().equal_bits(largest)) << (vector * V::LANES * part_count::<T>());
        }
        Self { entries, size, found, reciprocal: size.safe_reciprocal() }
    }

    #[inline(always)]
    pub fn is_unique(&self) -> bool {
        self.found.count_ones() as usize == part_count::<T>()
    }

    #[inline(always)]
    pub fn first_largest(&self) -> usize {
        self.found.trailing_zeros() as usize / part_count::<T>()
    }

    /// Every row that has the largest size, which must be positive.
    #[inline(always)]
    pub fn all_largest(&self) -> impl Iterator<Item = usize> + use<T, V, M> {
        let fewer = |&found: &u64| Some(found & (found - 1)).filter(|&rest| rest != 0);
        std::iter::successors(Some(self.found), fewer).map(|found| found.trailing_zeros() as usize / part_count::<T>())
    }
}

/// Where the rows would be by now, had they been exchanged.
pub struct Permutation {
    rows: [u8; MAX_ROWS],
    places: [u8; MAX_ROWS],
}

impl Permutation {
    pub const IDENTITY: Self = {
        let (mut rows, mut row) = ([0; MAX_ROWS], 0);
        while row < MAX_ROWS {
            rows[row] = row as u8;
            row += 1;
        }
        Self { rows, places: rows }
    };

    #[inline(always)]
    pub fn row_at(&self, place: usize) -> usize {
        self.rows[place % MAX_ROWS].into()
    }

    #[inline(always)]
    pub fn place_of(&self, row: usize) -> usize {
        self.places[row % MAX_ROWS].into()
    }

    /// Exchanges `row` with the one at `place`, and gives the place that it had.
    #[inline(always)]
    pub fn bring(&mut self, row: usize, place: usize) -> usize {
        let (old_place, displaced) = (self.place_of(row), self.row_at(place));
        for (row, place) in [(displaced, old_place), (row, place)] {
            (self.rows[place % MAX_ROWS], self.places[row % MAX_ROWS]) = (row as u8, place as u8);
        }
        old_place
    }
}
