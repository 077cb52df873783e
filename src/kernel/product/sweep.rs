//! Covers a block of C with grids of register tiles.

use std::ops::Range;

use super::panels::Pack;
use super::slivers::Grid;
use super::tile::Target;
use super::widths::next_slivers;
use super::{Product, Tile, Update};
use crate::kernel::simd::{Leaf, Simd, opaque, part_count};
use crate::kernel::sums::tile_vectors;
use crate::matrix::{Part, Scalar, unrolled};

impl<T: Scalar> Leaf<T> for &Product<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (tile, Product { a, b, .. }) = (Tile::of::<T, V>(), self);
        assert!(a.packed_height == tile.rows || (a.packed_height == 0 && (a.row_stride == 1 || a.rows() <= 1)));
        assert!(b.packed_height == tile.cols || b.packed_height == 0);
        // SAFETY: a product's sizes agree, and the layouts were just checked.
        unsafe {
            if !self.packed_a.is_null() {
                V::call(Packing(self));
            } else if self.is_plain() {
                self.rectangle::<V>(0..a.rows(), 0..b.rows());
            } else {
                V::call(Irregular(self));
            }
        }
    }
}

impl<T: Scalar> Product<'_, T> {
    /// Whether tiles can go straight to C.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.c_row_stride == 1 && self.part.covers(self.a.rows(), self.b.rows())
    }

    /// Whether the operands suit the unrolled tile.
    #[inline(always)]
    fn is_packed(&self) -> bool {
        self.a.packed_height != 0 && (self.b.packed_height != 0 || self.b.depth_stride == 1)
    }

    #[inline(always)]
    pub(super) fn c_at(&self, row: usize, col: usize) -> *mut T {
        self.c.wrapping_offset(row as isize * self.c_row_stride + col as isize * self.target.stride)
    }

    /// One sliver of `rows` rows at (`row`, `col`), both of which start a panel.
    #[inline(always)]
    fn sliver_at(&self, row: usize, col: usize, rows: usize) -> Grid<'_, T> {
        Grid {
            product: self,
            a: self.a.panel_at(row),
            b: self.b.panel_at(col),
            c: self.c_at(row, col),
            rows,
            slivers: 1,
        }
    }

    /// Updates all of a rectangle whose corner starts a panel of each operand.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the rectangle must lie in C.
    #[inline(always)]
    unsafe fn rectangle<V: Simd<T>>(&self, rows: Range<usize>, cols: Range<usize>) {
        let (tile, is_even) = (Tile::of::<T, V>(), self.b.packed_height == 0);
        let mut col = cols.start;
        while col < cols.end {
            let (slivers, width) = next_slivers(cols.end - col, tile.cols, is_even);
            let grid = Grid { slivers, ..self.sliver_at(rows.start, col, rows.len()) };
            // SAFETY: these slivers lie in the rectangle.
            unsafe {
                if self.is_packed() && width == tile.cols && rows.len() >= tile.rows {
                    grid.run_packed::<V>();
                } else if !rows.is_empty() {
                    grid.run::<V>(width);
                }
            }
            col = opaque(col + slivers * width);
        }
    }
}

/// Packs A while the first sliver uses it, which hides the cost of packing behind arithmetic.
struct Packing<'a, T>(&'a Product<'a, T>);

impl<T: Scalar> Leaf<T> for Packing<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (tile, product) = (Tile::of::<T, V>(), self.0);
        let (a, rows, cols) = (&product.a, product.a.rows(), product.b.rows());
        let is_fused = product.c_row_stride == 1 && cols >= tile.cols && product.part.covers(rows, tile.cols);
        let panels = if is_fused { rows / tile.rows } else { 0 };
        let done = panels * tile.rows;
        let packed =
            Product { a: a.packed_at(product.packed_a, tile.rows), packed_a: std::ptr::null_mut(), ..*product };
        // SAFETY: there is room for all of A, and each block lies in the product.
        unsafe {
            if done < rows {
                V::call(Pack::<T, true> { to: product.packed_a.add(done * a.depth()), from: a.rows_from(done) });
            }
            if panels == 0 {
                return V::call(&packed);
            }
            product.sliver_at(0, 0, done).run_packing::<V>();
            if done < rows {
                V::call(&packed.block(done..rows, 0..tile.cols));
            }
            V::call(&packed.block(0..rows, tile.cols..cols));
        }
    }
}

/// A block that the diagonal crosses, or whose columns are not contiguous.
struct Irregular<'a, T>(&'a Product<'a, T>);

impl<T: Scalar> Leaf<T> for Irregular<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (tile, product) = (Tile::of::<T, V>(), self.0);
        let (m, n, part) = (product.a.rows(), product.b.rows(), product.part);
        const { assert!(Tile::of::<T, V>().rows <= 3 * V::LANES && Tile::of::<T, V>().cols <= 8) };
        let mut storage = std::mem::MaybeUninit::<[[V; 3]; 8]>::uninit();
        let stage = storage.as_mut_ptr().cast::<T>();
        let staged = Product {
            target: Target { beta: T::ZERO, stride: tile.rows as isize, ..product.target },
            is_streamed: false,
            upcoming: None,
            ..*product
        };
        let mut col = 0;
        while col < n {
            // All the slivers that miss the diagonal from here on are one rectangle.
            let whole_cols = part.transpose().rows_in_all(0..m, n);
            let run = if whole_cols.end == n { n } else { whole_cols.end - whole_cols.end % tile.cols };
            let is_whole = product.c_row_stride == 1 && (whole_cols.start..run).contains(&col);
            let cols = col..if is_whole { run } else { n.min(col + tile.cols) };
            let (wanted, whole) = (part.rows_in_any(cols.clone(), m), part.rows_in_all(cols.clone(), m));
            let whole_end = if whole.end == m { m } else { whole.end - whole.end % tile.rows };
            // Tiles of an A that is in place may start at any row.
            let is_in_place = product.a.packed_height == 0;
            let mut row = wanted.start - if is_in_place { 0 } else { wanted.start % V::LANES };
            while row < wanted.end {
                let within = if is_in_place { 0 } else { row % tile.rows };
                // SAFETY: the rows and columns lie in C; a staged tile stays within one panel of A, and fits the stage.
                unsafe {
                    if product.c_row_stride == 1 && within == 0 && (whole.start..whole_end).contains(&row) {
                        product.rectangle::<V>(row..whole_end, cols.clone());
                        row = whole_end;
                    } else {
                        let height = if is_in_place { tile.next_height(wanted.end - row) } else { tile.rows - within };
                        let rows = row..wanted.end.min(row + height);
                        let grid = staged.sliver_at(row - within, col, rows.len());
                        let grid = Grid { a: grid.a.add(within), c: stage, ..grid };
                        if product.is_packed() && (rows.len(), cols.len()) == (tile.rows, tile.cols) {
                            grid.run_packed::<V>()
                        } else {
                            grid.run::<V>(cols.len())
                        }
                        row = rows.end;
                        self.merge::<V>(stage, rows, cols.clone());
                    }
                }
            }
            col = opaque(cols.end);
        }
    }
}

impl<T: Scalar> Irregular<'_, T> {
    /// Updates the wanted elements of one tile of C from the `stage`.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The tile must lie in C, and `stage` must hold all of its sums.
    #[inline(always)]
    unsafe fn merge<V: Simd<T>>(&self, mut stage: *mut T, rows: Range<usize>, cols: Range<usize>) {
        let &Product { target: Target { beta, stride, .. }, c_row_stride, part, .. } = self.0;
        let (part, mut column) = (part.seen_from(rows.start, cols.start), self.0.c_at(rows.start, cols.start));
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
            } else if beta == T::ZERO {
                self.merge_runs::<V, false, false, false>(stage, column, part, size);
            } else if const { size_of::<V>() == 64 } && stride.unsigned_abs() < rows.len().next_multiple_of(V::LANES) {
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
        let (stride, tile) = (self.0.target.stride, Tile::of::<T, V>());
        for row in (0..rows).map(opaque) {
            unrolled!(col in 0..Tile::of::<T, V>().cols, while col < cols, {
                // SAFETY: this is an element of the tile, in C and on the stage.
                unsafe { combine(*stage.add(col * tile.rows + row), &mut *to.offset(col as isize * stride)) };
            });
            to = to.wrapping_offset(self.0.c_row_stride);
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
        let (Target { beta, stride, .. }, tile, parts) = (self.0.target, Tile::of::<T, V>(), part_count::<T>());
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
}
