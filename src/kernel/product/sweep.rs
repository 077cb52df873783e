//! Covers a block of C with grids of register tiles.

use std::ops::Range;

use super::panels::Pack;
use super::short::are_short_sums;
use super::slivers::Grid;
use super::tile::Target;
use super::triangle::SmallTriangle;
use super::widths::next_slivers;
use super::{Product, Tile};
use crate::kernel::simd::{Leaf, Simd, opaque};
use crate::matrix::Scalar;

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
            } else if self.is_small_triangle::<V>() {
                let corner = V::call(SmallTriangle(self));
                if !corner.is_empty() {
                    V::call(Irregular(&self.block(corner.clone(), corner)));
                }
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

    /// Whether the product suits the slivers for short sums, which do not prefetch A.
    #[inline(always)]
    fn has_short_sums<V: Simd<T>>(&self) -> bool {
        are_short_sums::<T, V>(self.a.depth(), &self.target) && (self.a.packed_height != 0 || self.upcoming.is_none())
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
        let tile = Tile::of::<T, V>();
        let takes_short_loop =
            self.has_short_sums::<V>() && rows.len() * cols.len() > tile.rows * tile.cols && rows.len() >= tile.rows;
        let (mut col, is_even) = (cols.start, self.b.packed_height == 0 && !takes_short_loop);
        while col < cols.end {
            let (slivers, width) = next_slivers(cols.end - col, tile.cols, is_even);
            let grid = Grid { slivers, ..self.sliver_at(rows.start, col, rows.len()) };
            // SAFETY: these slivers lie in the rectangle.
            unsafe {
                if takes_short_loop && width == tile.cols {
                    grid.run_short::<V>();
                } else if self.is_packed() && width == tile.cols && rows.len() >= tile.rows {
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
                        if product.is_packed()
                            && !product.has_short_sums::<V>()
                            && (rows.len(), cols.len()) == (tile.rows, tile.cols)
                        {
                            grid.run_packed::<V>()
                        } else {
                            grid.run::<V>(cols.len())
                        }
                        row = rows.end;
                        self.0.merge::<V>(stage, rows, cols.clone());
                    }
                }
            }
            col = opaque(cols.end);
        }
    }
}
