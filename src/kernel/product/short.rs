//! Slivers of tiles whose sums are so short that the choices between two tiles would take as long as some of their steps.
//!
//! So all is chosen beforehand, and only the usual updates are covered. The bits are those of any other tile.

use super::row::Row;
use super::tile::{CACHED, RegisterTile, Target};
use crate::kernel::simd::{Leaf, Simd, opaque_ptr, prefetch};
use crate::kernel::sums::with_native_tile;
use crate::matrix::Scalar;

/// The rows under the whole tiles wait until their columns hold this much of C, which is then still in L1.
/// That saves calls, and a masked load that reaches into the next column no longer waits for a recent store.
const EDGE_BYTES: usize = 8192;

/// Whether [`ShortSlivers`] suit sums of `depth` terms with this `target`.
#[inline(always)]
pub fn are_short_sums<T: Scalar, V: Simd<T>>(depth: usize, target: &Target<T>) -> bool {
    // With twice the registers, a step takes twice as long, and draws more from A than arrives without prefetches.
    V::IS_NATIVE && depth <= if V::REGISTERS >= 32 { 16 } else { 64 } && target.is_plain()
}

/// A block of any height, for which [`are_short_sums`] holds. Its columns fill whole tiles.
#[derive(Clone, Copy)]
pub struct ShortSlivers<'a, T> {
    pub block: &'a Row<T>,
    /// What each row of the tiles above adds to a tile's address in A.
    pub a_panel_stride: isize,
    /// The elements from a tile of C to the one that it prefetches. If this is 0, nothing is prefetched.
    pub ahead: isize,
}

impl<T: Scalar> Leaf<T> for ShortSlivers<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the leaf's conditions.
        unsafe { with_native_tile!(self.run_with, (self.block.target.beta == T::ONE, self.ahead != 0), ()) }
    }
}

impl<T: Scalar> ShortSlivers<'_, T> {
    /// Whole tiles have `N` columns of `M` vectors. C is `READ` at all, and it and B are `FETCHED` ahead of them.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the block must lie in its operands.
    #[inline(always)]
    unsafe fn run_with<V: Simd<T>, const M: usize, const N: usize, const READ: bool, const FETCHED: bool>(self) {
        let &Row { a: top, mut b, c: mut column, rows, cols, walk, target: Target { stride, .. }, .. } = self.block;
        let (height, line) = (M * V::LANES, RegisterTile::<T, M, N>::LINE);
        let (tiles, a_stride) = (rows / height, height as isize * self.a_panel_stride);
        let bottom = top.wrapping_offset(tiles as isize * a_stride);
        let mut edge = Row { a: bottom, rows: rows % height, cols: 0, ..*self.block };
        for slivers_left in (0..cols / N).rev() {
            let (mut a, mut c) = (top, column);
            let next_b = opaque_ptr(b.wrapping_offset(N as isize * self.block.b_panel_stride));
            if FETCHED && walk.b_step == 1 {
                for step in (0..walk.steps).step_by(line) {
                    (0..N as isize)
                        .for_each(|col| prefetch(next_b.wrapping_offset(col * walk.b_stride).wrapping_add(step)));
                }
            }
            for _ in 0..tiles {
                let tile = RegisterTile::<T, M, N> { a, b, c, rows: height };
                for col in 0..if FETCHED { N as isize } else { 0 } {
                    for row in (0..height).step_by(line) {
                        prefetch(c.wrapping_offset(self.ahead + col * stride).wrapping_add(row));
                    }
                }
                // SAFETY: the tile lies in the block.
                unsafe {
                    let sums = tile.sum::<V, CACHED>(walk, 0, &mut std::ptr::null_mut());
                    // Read afresh, alpha takes no registers from the sums.
                    tile.finish_plainly::<V, READ>(&sums, &(*opaque_ptr(self.block)).target.alpha, stride);
                }
                (a, c) = (opaque_ptr(a.wrapping_offset(a_stride)), opaque_ptr(c.wrapping_add(height)).cast_mut());
            }
            (b, column) = (next_b, opaque_ptr(column.wrapping_offset(N as isize * stride)).cast_mut());
            edge.cols += N;
            if edge.rows > 0 && (slivers_left == 0 || edge.cols * rows * size_of::<T>() >= EDGE_BYTES) {
                edge.c = column.wrapping_offset(-(edge.cols as isize) * stride).wrapping_add(rows - edge.rows);
                // SAFETY: these are the last rows of the slivers since the last edge.
                unsafe { edge.run_with_width::<V, N, false>() };
                (edge.b, edge.cols) = (b, 0);
            }
        }
    }
}
