//! Products with sums so short that they only pass over C.
//!
//! They go down one column at a time in aligned vectors, since a store that straddles two cache lines costs more than
//! such a sum. The arithmetic is the register tile's, and so are the bits.

use super::Product;
use super::tile::{CACHED, RegisterTile, Target, Walk};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, opaque};
use crate::kernel::vector::lanes::lead_in;
use crate::matrix::Scalar;

/// The vectors in a tile.
const VECTORS: usize = 8;

impl Isa {
    /// As `multiply`, for operands that are in place. A and C have contiguous columns.
    pub fn multiply_shallow<T: Scalar>(self, product: Product<T>) {
        let Product { a, b, c_row_stride, .. } = &product;
        assert!(a.packed_height == 0 && b.packed_height == 0 && a.row_stride == 1 && *c_row_stride == 1);
        // SAFETY: a product's sizes agree, and the layouts were just checked.
        unsafe { self.run(Shallow(&product)) }
    }
}

struct Shallow<'a, T>(&'a Product<'a, T>);

impl<T: Scalar> Leaf<T> for Shallow<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let product = self.0;
        for col in 0..product.b.rows() {
            let wanted = product.part.rows_in_any(col..col + 1, product.a.rows());
            let (a, b) = (product.a.panel_at(wanted.start), product.b.panel_at(col));
            let (c, rows) = (product.c_at(wanted.start, col), wanted.len());
            let mut column = Column { a, b, c, rows, walk: product.walk(), target: product.target };
            // SAFETY: each tile takes rows that are left.
            unsafe {
                column.update::<V, 1, true>(lead_in::<T, V>(c).min(rows));
                while column.rows >= VECTORS * V::LANES {
                    column.update::<V, VECTORS, false>(VECTORS * V::LANES);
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
