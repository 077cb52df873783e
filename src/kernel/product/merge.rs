//! Brings the sums of a staged tile into the wanted elements of C.

use std::ops::Range;

use super::tile::Target;
use super::{Product, Tile, Update};
use crate::kernel::simd::{Simd, opaque, part_count};
use crate::kernel::sums::tile_vectors;
use crate::matrix::{Part, Scalar, unrolled};

impl<T: Scalar> Product<'_, T> {
    /// Updates the wanted elements of one tile of C from the `stage`.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The tile must lie in C, and `stage` must hold all of its sums.
    #[inline(always)]
    pub(super) unsafe fn merge<V: Simd<T>>(&self, mut stage: *mut T, rows: Range<usize>, cols: Range<usize>) {
        let &Product { target: Target { beta, stride, .. }, c_row_stride, part, .. } = self;
        let (part, mut column) = (part.seen_from(rows.start, cols.start), self.c_at(rows.start, cols.start));
        let size = [rows.len(), cols.len()];
        // SAFETY: these are elements of the tile, in C and on the stage.
        unsafe {
            if c_row_stride != 1 && part.covers(rows.len(), cols.len()) {
                if beta == T::ONE {
                    self.merge_across::<V>(stage, column, size, |new, old| *old += new);
                } else if beta == T::ZERO {
                    self.merge_across::<V>(stage, column, size, |new, old| *old = new);
                } else {
                    self.merge_across::<V>(stage, column, size, |new, old| *old = new + beta * *old);
                }
            } else if c_row_stride != 1 {
                for col in (0..cols.len()).map(opaque) {
                    for row in part.rows_in_any(col..col + 1, rows.len()).map(opaque) {
                        Update::new(T::ONE, beta)
                            .add(*stage.add(row), &mut *column.offset(row as isize * c_row_stride));
                    }
                    (stage, column) = (stage.add(Tile::of::<T, V>().rows), column.wrapping_offset(stride));
                }
            } else if const { size_of::<V>() < 64 } {
                if beta == T::ZERO {
                    self.merge_spans::<V, false, false>(stage, column, part, size);
                } else if beta == T::ONE {
                    self.merge_spans::<V, true, false>(stage, column, part, size);
                } else {
                    self.merge_spans::<V, true, true>(stage, column, part, size);
                }
            } else if beta == T::ZERO {
                self.merge_runs::<V, false, false, false>(stage, column, part, size);
            } else if stride.unsigned_abs() < rows.len().next_multiple_of(V::LANES) {
                // The columns' vectors overlap. All loads come first, since each would wait for the store before it.
                if beta == T::ONE {
                    self.merge_runs::<V, true, false, true>(stage, column, part, size);
                } else {
                    self.merge_runs::<V, true, true, true>(stage, column, part, size);
                }
                self.merge_runs::<V, false, false, false>(stage, column, part, size);
            } else if beta == T::ONE {
                self.merge_runs::<V, true, false, false>(stage, column, part, size);
            } else {
                self.merge_runs::<V, true, true, false>(stage, column, part, size);
            }
        }
    }

    /// As `merge`, for a whole tile of a C whose columns are not contiguous.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. `to` must be the corner of a tile of this size in C, and `stage`
    /// must hold all of its sums.
    #[inline(always)]
    unsafe fn merge_across<V: Simd<T>>(
        &self,
        stage: *const T,
        mut to: *mut T,
        [rows, cols]: [usize; 2],
        combine: impl Fn(T, &mut T),
    ) {
        let (stride, tile) = (self.target.stride, Tile::of::<T, V>());
        for row in (0..rows).map(opaque) {
            unrolled!(col in 0..Tile::of::<T, V>().cols, while col < cols, {
                // SAFETY: this is an element of the tile, in C and on the stage.
                unsafe { combine(*stage.add(col * tile.rows + row), &mut *to.offset(col as isize * stride)) };
            });
            to = to.wrapping_offset(self.c_row_stride);
        }
    }

    /// As `merge`, for contiguous columns of C, which is `READ` at all and needs to be `SCALED`.
    /// With `STAYS`, the results replace the sums on the stage instead.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. `column` must be the corner of a tile of this size in C, and `stage`
    /// must hold all of its sums.
    #[inline(always)]
    unsafe fn merge_runs<V: Simd<T>, const READ: bool, const SCALED: bool, const STAYS: bool>(
        &self,
        mut stage: *mut T,
        mut column: *mut T,
        part: Part,
        [rows, cols]: [usize; 2],
    ) {
        let (Target { beta, stride, .. }, tile, parts) = (self.target, Tile::of::<T, V>(), part_count::<T>());
        let below = |row: usize| (1u64 << (row * parts)) - 1;
        // A bit for each part of a column, from `tile.cols` rows above the tile on: the next column's are one row lower.
        let first = part.seen_from(0, tile.cols).rows_in_any(0..1, tile.cols + rows);
        let mut band = below(first.end) ^ below(first.start);
        for _ in 0..cols {
            let wanted = (band >> (tile.cols * parts)) & below(rows);
            for row in (0..tile_vectors::<T, V>()).map(|vector| vector * V::LANES) {
                let run = ((wanted >> (row * parts)) & below(V::LANES)) as u32;
                // SAFETY: the bits stand for elements of the tile, and the stage has whole vectors.
                unsafe {
                    if run != 0 {
                        let mut new = V::load_run(stage.add(row), run);
                        if READ {
                            let old = V::load_run(column.add(row), run);
                            new = new.add(if SCALED { old.times(beta) } else { old });
                        }
                        if STAYS { new.store(stage.add(row)) } else { new.store_run(column.add(row), run) }
                    }
                }
            }
            (band, stage, column) = (band << parts, stage.wrapping_add(tile.rows), column.wrapping_offset(stride));
        }
    }

    /// As `merge_runs`, for vectors that cannot mask any run of lanes. They start at the first wanted row instead.
    ///
    /// # Safety
    /// As `merge_runs`.
    #[inline(always)]
    unsafe fn merge_spans<V: Simd<T>, const READ: bool, const SCALED: bool>(
        &self,
        mut stage: *const T,
        mut column: *mut T,
        part: Part,
        [rows, cols]: [usize; 2],
    ) {
        let Target { beta, stride, .. } = self.target;
        let updated = |new: V, old: V| new.add(if SCALED { old.times(beta) } else { old });
        for col in (0..cols).map(opaque) {
            let wanted = part.rows_in_any(col..col + 1, rows);
            let (from, to, len) = (stage.wrapping_add(wanted.start), column.wrapping_add(wanted.start), wanted.len());
            // SAFETY: every access lies within the column's wanted rows, in C or on the stage.
            unsafe {
                if len >= V::LANES {
                    // All loads come first, since the vectors may overlap.
                    let (last, mut new) = (len - V::LANES, [V::zero(); 3]);
                    let starts = [0, last, last / 2];
                    for (new, at) in new.iter_mut().zip(starts).take(tile_vectors::<T, V>()) {
                        *new = V::load(from.add(at));
                        *new = if READ { updated(*new, V::load(to.add(at))) } else { *new };
                    }
                    for (new, at) in new.into_iter().zip(starts).take(tile_vectors::<T, V>()) {
                        new.store(to.add(at));
                    }
                } else if len > 0 {
                    let mask = V::mask(len);
                    let new = V::load_masked(from, mask);
                    (if READ { updated(new, V::load_masked(to, mask)) } else { new }).store_masked(to, mask);
                }
            }
            (stage, column) = (stage.wrapping_add(Tile::of::<T, V>().rows), column.wrapping_offset(stride));
        }
    }
}
