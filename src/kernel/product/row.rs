//! Rows of register tiles: small products with everything in place, and the bottom edge of large ones.

use super::short::{ShortSlivers, is_short};
use super::tile::{Alpha, CACHED, RegisterTile, TALL_VECTORS, Target, Walk, may_be_tall};
use super::widths::next_slivers;
use super::{Tile, Update};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, opaque_ptr};
use crate::kernel::sums::{tile_cols, tile_vectors};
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

/// A block of C with contiguous columns that is not empty, and the corners of its operands.
#[derive(Clone, Copy)]
pub struct Row<T> {
    pub a: *const T,
    pub b: *const T,
    pub c: *mut T,
    pub rows: usize,
    pub cols: usize,
    /// What each column of the tiles before adds to a tile's address in B.
    pub b_panel_stride: isize,
    pub walk: Walk,
    pub target: Target<T>,
}

// Conditions that are `const` keep the impossible sizes from being compiled.
impl<T: Scalar> Row<T> {
    /// # Safety
    /// The block must lie in its operands, be one tile high, which [`may_be_tall`], and consist of tiles of `width` columns.
    #[inline(always)]
    pub unsafe fn run<V: Simd<T>>(&self, width: usize) {
        macro_rules! widths {
            ($($width:literal)*) => {
                match width {
                    $($width => if const { $width <= tile_cols::<T, V>() } { self.run_with_width::<V, $width, false>() })*
                    _ => std::hint::unreachable_unchecked(),
                }
            };
        }
        // SAFETY: the caller's promise.
        unsafe { widths!(1 2 3 4 5 6 7 8) }
    }

    /// With `FETCHES_B`, each tile asks for the next one's columns of B, which should be contiguous.
    ///
    /// # Safety
    /// As `run`.
    #[inline(always)]
    pub unsafe fn run_with_width<V: Simd<T>, const N: usize, const FETCHES_B: bool>(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { V::LANES > 1 } && self.rows < V::LANES {
                V::call(Tiles::<T, 1, N, FETCHES_B, true>(self));
            } else if self.rows == V::LANES {
                V::call(Tiles::<T, 1, N, FETCHES_B>(self));
            } else if const { tile_vectors::<T, V>() == 2 } || self.rows <= 2 * V::LANES {
                V::call(Tiles::<T, 2, N, FETCHES_B>(self));
            } else if const { tile_vectors::<T, V>() == 3 && !may_be_tall::<T, V>(N) } {
                V::call(Tiles::<T, 3, N, FETCHES_B>(self));
            } else if const { may_be_tall::<T, V>(N) } {
                match self.rows.div_ceil(V::LANES) {
                    3 => V::call(Tiles::<T, 3, N, FETCHES_B>(self)),
                    4 => V::call(Tiles::<T, 4, N, FETCHES_B>(self)),
                    5 => V::call(Tiles::<T, 5, N, FETCHES_B>(self)),
                    _ => V::call(Tiles::<T, TALL_VECTORS, N, FETCHES_B>(self)),
                }
            }
        }
    }
}

/// A row of tiles that each have `N` columns of `M` vectors.
struct Tiles<'a, T, const M: usize, const N: usize, const FETCHES_B: bool, const MASKED: bool = false>(&'a Row<T>);

impl<T: Scalar, const M: usize, const N: usize, const FETCHES_B: bool, const MASKED: bool> Leaf<T>
    for Tiles<'_, T, M, N, FETCHES_B, MASKED>
{
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (mut row, &Row { mut b, mut c, mut cols, .. }) = (self.0, self.0);
        // SAFETY: the row's conditions.
        unsafe {
            loop {
                let tile = RegisterTile::<T, M, N, MASKED> { a: row.a, b, c, rows: row.rows };
                let sums = if FETCHES_B {
                    tile.sum_fetching_b::<V>(row.walk)
                } else if const { RegisterTile::<T, M, N>::is_narrow::<V>() } && row.walk.steps >= LONG_SUM {
                    tile.sum_in_turns::<V>(row.walk)
                } else {
                    tile.sum::<V, CACHED>(row.walk, 0, &mut std::ptr::null_mut())
                };
                // Read afresh, the row's fields take no registers from the inner loop.
                row = &*opaque_ptr(row);
                tile.finish(&sums, &row.target);
                cols -= N;
                if cols == 0 {
                    return;
                }
                b = b.wrapping_offset(N as isize * row.b_panel_stride);
                c = c.wrapping_offset(N as isize * row.target.stride);
            }
        }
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
        if row.rows >= 3 * tile.rows && row.cols >= tile.cols && is_short::<T, V>(row.walk.steps, &row.target) {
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
