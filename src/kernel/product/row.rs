//! One row of register tiles: a part of a small product, or the bottom edge of a large one.

use super::tile::{CACHED, RegisterTile, TALL_VECTORS, Target, Walk, may_be_tall};
use crate::kernel::simd::{Leaf, Simd, opaque_ptr};
use crate::kernel::sums::{tile_cols, tile_vectors};
use crate::matrix::{LONG_SUM, Scalar};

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
