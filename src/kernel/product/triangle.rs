//! Small triangles. Each sliver has one tile whose corner is on the diagonal, so its shape is a constant.

use std::ops::Range;

use super::Product;
use super::row::Row;
use super::tile::{CACHED, RegisterTile};
use crate::kernel::simd::{Leaf, MAX_LANES, Simd, opaque, opaque_ptr};
use crate::kernel::sums::{Sums, tile_vectors, with_native_tile};
use crate::matrix::{Part, Scalar, Uplo, unrolled};

impl<T: Scalar> Product<'_, T> {
    /// Whether C is a triangle of at least one tile, with contiguous columns, and the operands are in place and in cache.
    #[inline(always)]
    pub(super) fn is_small_triangle<V: Simd<T>>(&self) -> bool {
        let (order, is_in_place) = (self.a.rows(), self.a.packed_height == 0 && self.b.packed_height == 0);
        (V::IS_NATIVE && self.target.is_plain())
            && (order == self.b.rows() && order >= tile_vectors::<T, V>() * V::LANES)
            && (self.part == Part::triangle(Uplo::Lower) || self.part == Part::triangle(Uplo::Upper))
            && (self.c_row_stride == 1 && is_in_place && !self.is_streamed)
    }
}

/// A product that [`is_small_triangle`](Product::is_small_triangle).
pub struct SmallTriangle<'a, T>(pub &'a Product<'a, T>);

impl<T: Scalar> Leaf<T> for SmallTriangle<'_, T> {
    /// The rows and columns of the corner that is left, which is smaller than a tile.
    type Output = Range<usize>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> Range<usize> {
        let flags = (self.0.target.beta == T::ONE, self.0.part == Part::triangle(Uplo::Lower));
        // SAFETY: the leaf's conditions.
        unsafe { with_native_tile!(self.run_with, flags, 0..self.0.a.rows()) }
    }
}

impl<T: Scalar> SmallTriangle<'_, T> {
    /// Takes slivers of `N` columns from the triangle's long side, while they have room for a tile of `M` vectors.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and a tile must not be wider than high.
    #[inline(always)]
    unsafe fn run_with<V: Simd<T>, const M: usize, const N: usize, const READ: bool, const LOWER: bool>(
        &self,
    ) -> Range<usize> {
        let (product, height) = (self.0, M * V::LANES);
        let (walk, stride, mut rest) = (product.walk(), product.target.stride, 0..product.a.rows());
        let mut edge = Row { cols: N, ..product.row(product.a.start, product.b.start, product.c, 0, 0) };
        while rest.len() >= height {
            let (col, diagonal_row, mut row, end) = match LOWER {
                true => (rest.start, rest.start, rest.start + height, rest.end),
                false => (rest.end - N, rest.end - height, 0, rest.end - height),
            };
            let (a, b, c) = (product.a.start, product.b.panel_at(col), product.c_at(0, col));
            let tile_at =
                |row| RegisterTile::<T, M, N> { a: a.wrapping_add(row), b, c: c.wrapping_add(row), rows: height };
            // SAFETY: the tiles and the edge lie in the sliver, whose other rows are all in the triangle.
            unsafe {
                while row + height <= end {
                    let sums = tile_at(row).sum::<V, CACHED>(walk, 0, &mut std::ptr::null_mut());
                    // Read afresh, alpha takes no registers from the sums.
                    tile_at(row).finish_plainly::<V, READ>(&sums, &(*opaque_ptr(product)).target.alpha, stride);
                    row = opaque(row + height);
                }
                if row < end {
                    (edge.a, edge.b, edge.c, edge.rows) = (tile_at(row).a, b, tile_at(row).c, end - row);
                    edge.run_with_width::<V, N, false>();
                }
                let sums = tile_at(diagonal_row).sum::<V, CACHED>(walk, 0, &mut std::ptr::null_mut());
                tile_at(diagonal_row).finish_diagonal::<V, READ, LOWER>(&sums, &*opaque_ptr(product));
            }
            rest = if LOWER { opaque(rest.start + N)..rest.end } else { 0..opaque(rest.end - N) };
        }
        rest
    }
}

impl<T: Scalar, const M: usize, const N: usize> RegisterTile<T, M, N> {
    /// As `finish_plainly`, where the diagonal starts at the top left of a `LOWER` triangle, or else ends at the bottom right.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the tile must lie in the product.
    #[inline(always)]
    unsafe fn finish_diagonal<V: Simd<T>, const READ: bool, const LOWER: bool>(
        &self,
        sums: &Sums<V, M, N>,
        product: &Product<T>,
    ) {
        let (alpha, mut column) = (product.target.alpha, self.c);
        // SAFETY: only the lanes in the triangle are read and written.
        unsafe {
            unrolled!(col in 0..N, while true, {
                unrolled!(vector in 0..M, while true, {
                    let boundary = if LOWER { col } else { M * V::LANES - N + col + 1 };
                    let above = boundary.saturating_sub(vector * V::LANES).min(V::LANES);
                    let (lanes, to) = (if LOWER { above..V::LANES } else { 0..above }, column.add(vector * V::LANES));
                    if !lanes.is_empty() {
                        let old = match lanes.len() {
                            _ if !READ => None,
                            len if len == V::LANES => Some(V::load(to)),
                            _ if LOWER => Some(V::load_except(to, V::mask(above))),
                            _ => Some(V::load_masked(to, V::mask(above))),
                        };
                        let mut new = [T::ZERO; MAX_LANES];
                        alpha.add_real_multiple(old, sums, vector, col).store(new.as_mut_ptr());
                        to.add(lanes.start).copy_from_nonoverlapping(new.as_ptr().add(lanes.start), lanes.len());
                    }
                });
                column = opaque_ptr(column.wrapping_offset(product.target.stride)).cast_mut();
            });
        }
    }
}
