//! Small products, with everything in place.

use super::row::Row;
use super::short::{ShortSlivers, are_short_sums};
use super::tile::{Alpha, TALL_VECTORS, Target, Walk, may_be_tall};
use super::widths::next_slivers;
use super::{Tile, Update};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{LONG_SUM, MatMut, MatRef, Scalar};

/// From this many columns on, narrower vectors repay their narrower tiles.
const LONG_ROW: usize = 16;

impl Isa {
    /// Updates all of `c` with A·B, the shortest way. Nothing may be empty, and A and C need contiguous columns.
    ///
    /// It is fast if one tile's rows of A stay in L1, and B in L2.
    #[inline(always)]
    pub fn multiply_in_place<T: Scalar>(self, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
        assert!(
            c.rows() == a.rows()
                && c.cols() == b.cols()
                && a.cols() == b.rows()
                && update.part.covers(c.rows(), c.cols())
        );
        assert!(a.rows() > 0 && a.cols() > 0 && b.cols() > 0 && a.row_stride() == 1 && c.as_ref().row_stride() == 1);
        let alpha = Alpha::new(update.alpha, a.is_conjugated(), b.is_conjugated());
        let mut whole = Row {
            a: a.as_ptr(),
            b: b.as_ptr(),
            c: c.as_mut_ptr(),
            rows: a.rows(),
            cols: b.cols(),
            b_panel_stride: b.col_stride(),
            walk: Walk { steps: a.cols(), a_step: a.col_stride(), b_step: b.row_stride(), b_stride: b.col_stride() },
            target: Target { alpha, beta: update.beta, stride: c.as_ref().col_stride() },
        };
        // A long row of short sums spends its time on the columns of C. Such sums have the same bits in any tile.
        let is_long_row = b.cols() >= LONG_ROW && a.cols() < LONG_SUM;
        let isa = self.narrowed_if(is_long_row && a.rows() * size_of::<T>() <= Self::NARROW_BYTES);
        // SAFETY: the sizes and layouts were checked.
        unsafe { isa.run(InPlace(&mut whole)) }
    }
}

/// A block of any size, whose operands are not packed.
pub struct InPlace<'a, T>(pub &'a mut Row<T>);

impl<T: Scalar> Leaf<T> for InPlace<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (tile, Row { rows, cols, .. }) = (Tile::of::<T, V>(), *self.0);
        let width = cols.min(tile.cols);
        // SAFETY: the block lies in its operands.
        unsafe {
            if rows <= tile.rows && (cols <= tile.cols || cols.is_multiple_of(tile.cols)) {
                self.0.run::<V>(width);
            } else {
                V::call(Cover(self.0));
            }
        }
    }
}

/// Cuts a block into rows of tiles, as equal in height and in width as can be.
///
/// It moves the block's own fields along: a copy would have to wait for the stores that made them.
struct Cover<'a, T>(&'a mut Row<T>);

impl<T: Scalar> Leaf<T> for Cover<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (tile, row) = (Tile::of::<T, V>(), self.0);
        // In fewer rows, the slivers would be mostly edge.
        if row.rows >= 3 * tile.rows && row.cols >= tile.cols && are_short_sums::<T, V>(row.walk.steps, &row.target) {
            let rest = row.cols % tile.cols;
            row.cols -= rest;
            // SAFETY: these are the block's whole slivers.
            unsafe { V::call(ShortSlivers { block: row, a_panel_stride: 1, ahead: 0 }) };
            if rest == 0 {
                return;
            }
            row.b = row.b.wrapping_offset(row.cols as isize * row.b_panel_stride);
            (row.c, row.cols) = (row.c.wrapping_offset(row.cols as isize * row.target.stride), rest);
        }
        let Row { b, mut c, mut rows, cols, .. } = *row;
        let (count, width) = next_slivers(cols, tile.cols, true);
        let wide_cols = count * width;
        let tile = if may_be_tall::<T, V>(width) { Tile { rows: TALL_VECTORS * V::LANES, ..tile } } else { tile };
        loop {
            (row.rows, row.cols) = (tile.next_height(rows), wide_cols);
            // SAFETY: these tiles lie in the block.
            unsafe {
                row.run::<V>(width);
                if wide_cols < cols {
                    row.b = b.wrapping_offset(wide_cols as isize * row.b_panel_stride);
                    (row.c, row.cols) = (c.wrapping_offset(wide_cols as isize * row.target.stride), cols - wide_cols);
                    row.run::<V>(width - 1);
                }
            }
            rows -= row.rows;
            if rows == 0 {
                return;
            }
            c = c.wrapping_add(row.rows);
            (row.a, row.b, row.c) = (row.a.wrapping_add(row.rows), b, c);
        }
    }
}
