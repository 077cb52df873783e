//! Products with sums so short that they only pass over C.
//!
//! They go down one column at a time in aligned vectors, since a store that straddles two cache lines costs more than
//! such a sum. The arithmetic is the register tile's, and so are the bits.

use super::tile::{CACHED, RegisterTile, Target, Walk};
use super::{Product, is_distant};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, opaque, prefetch};
use crate::kernel::vector::lanes::lead_in;
use crate::machine::CACHE_LINE;
use crate::matrix::Scalar;

/// How early a large C is asked for. Its one stream would otherwise be slow from memory.
const AHEAD_BYTES: usize = 8192;

impl Isa {
    /// As `multiply`, for operands that are in place. A and C have contiguous columns. A core has `cache_bytes` to
    /// itself.
    #[inline(always)]
    pub fn multiply_shallow<T: Scalar>(self, product: Product<T>, cache_bytes: usize) {
        let Product { a, b, c_row_stride, .. } = &product;
        assert!(a.packed_height == 0 && b.packed_height == 0 && a.row_stride == 1 && *c_row_stride == 1);
        let column_bytes = a.rows() * size_of::<T>();
        let is_afar = is_distant(column_bytes * b.rows(), cache_bytes);
        let ahead = is_afar.then(|| AHEAD_BYTES.div_ceil(column_bytes) as isize * product.target.stride);
        // SAFETY: a product's sizes agree, and the layouts were just checked.
        unsafe { self.run(Shallow { product: &product, ahead }) }
    }
}

struct Shallow<'a, T> {
    product: &'a Product<'a, T>,
    /// The elements from a tile to the same rows of the column that it prefetches.
    ahead: Option<isize>,
}

impl<T: Scalar> Leaf<T> for Shallow<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let Self { product, ahead } = self;
        for col in 0..product.b.rows() {
            let wanted = product.part.rows_in_any(col..col + 1, product.a.rows());
            let (a, b) = (product.a.panel_at(wanted.start), product.b.panel_at(col));
            let (c, rows) = (product.c_at(wanted.start, col), wanted.len());
            let mut column = Column { a, b, c, rows, walk: product.walk(), target: product.target };
            // SAFETY: each tile takes rows that are left.
            unsafe {
                column.update::<V, 1, true>(lead_in::<T, V>(c).min(rows));
                // The sums may take half the registers.
                if const { T::IS_COMPLEX && V::REGISTERS < 32 } {
                    column.update_in_tiles::<V, 4>(ahead);
                } else {
                    column.update_in_tiles::<V, 8>(ahead);
                }
                while opaque(column.rows) >= V::LANES {
                    column.update::<V, 1, false>(V::LANES);
                }
                column.update::<V, 1, true>(column.rows);
            }
        }
    }
}

/// The rows that are left of a column of C, and its operands.
struct Column<T> {
    a: *const T,
    b: *const T,
    c: *mut T,
    rows: usize,
    walk: Walk,
    target: Target<T>,
}

impl<T: Scalar> Column<T> {
    /// Updates as many tiles of `M` vectors as there are. Each prefetches the elements that lie so far `ahead`.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions.
    #[inline(always)]
    unsafe fn update_in_tiles<V: Simd<T>, const M: usize>(&mut self, ahead: Option<isize>) {
        while self.rows >= M * V::LANES {
            if let Some(ahead) = ahead {
                for line in (0..M * size_of::<V>()).step_by(CACHE_LINE) {
                    prefetch(self.c.wrapping_offset(ahead).wrapping_byte_add(line));
                }
            }
            // SAFETY: these rows are left.
            unsafe { self.update::<V, M, false>(M * V::LANES) };
        }
    }

    /// Updates the first `rows` rows, and leaves them behind.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The rows must exist, and fill `M` vectors or, if `MASKED`, less than one.
    #[inline(always)]
    unsafe fn update<V: Simd<T>, const M: usize, const MASKED: bool>(&mut self, rows: usize) {
        if rows > 0 {
            let tile = RegisterTile::<T, M, 1, MASKED> { a: self.a, b: self.b, c: self.c, rows };
            // SAFETY: the caller's promise.
            unsafe { tile.finish(&tile.sum::<V, CACHED>(self.walk, 0, &mut std::ptr::null_mut()), &self.target) };
            (self.a, self.c, self.rows) = (self.a.wrapping_add(rows), self.c.wrapping_add(rows), self.rows - rows);
        }
    }
}
