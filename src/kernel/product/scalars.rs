//! Products of so few multiply-adds that a copy, or a tile that the diagonal crosses, would take longer than they do.

use super::Update;
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, opaque};
use crate::matrix::{MatMut, MatRef, Scalar};

impl Isa {
    /// Updates `c` with A·B one element at a time, in any layouts. Each sum has the bits of the register tile's.
    #[inline(always)]
    pub fn multiply_in_scalars<T: Scalar>(self, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
        assert!(c.rows() == a.rows() && c.cols() == b.cols() && a.cols() == b.rows());
        // SAFETY: the sizes were checked.
        unsafe { self.run(InScalars { c: &c, update: &update, a: &a, b: &b }) }
    }
}

/// It only points to the operands, since copying them would wait for the stores that made them.
struct InScalars<'a, T> {
    c: &'a MatMut<'a, T>,
    update: &'a Update<T>,
    a: &'a MatRef<'a, T>,
    b: &'a MatRef<'a, T>,
}

impl<T: Scalar> Leaf<T> for InScalars<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (c, update, a, b) = (self.c.as_ref(), *self.update, *self.a, *self.b);
        let add_times = |sum: T, x: T, factor: T::Real| {
            let [re, im] =
                [V::add_product_of_parts(sum.re(), x.re(), factor), V::add_product_of_parts(sum.im(), x.im(), factor)];
            T::from_parts(re, im)
        };
        for col in (0..c.cols()).map(opaque) {
            for row in update.part.rows_in_any(col..col + 1, c.rows()).map(opaque) {
                let (mut left, mut right, mut by_re, mut by_im) =
                    (a.ptr_at(row, 0), b.ptr_at(0, col), T::ZERO, T::ZERO);
                // SAFETY: the pointers walk along a row of A and down a column of B, and the element is C's.
                unsafe {
                    for _ in (0..a.cols()).map(opaque) {
                        by_re = add_times(by_re, *left, (*right).re());
                        if T::IS_COMPLEX {
                            by_im = add_times(by_im, *left, (*right).im());
                        }
                        (left, right) = (left.wrapping_offset(a.col_stride()), right.wrapping_offset(b.row_stride()));
                    }
                    let crossed = T::from_parts(-by_im.im(), by_im.re());
                    let total = match a.is_conjugated() == b.is_conjugated() {
                        _ if !T::IS_COMPLEX => by_re,
                        true => by_re + crossed,
                        false => by_re - crossed,
                    };
                    update.apply_as_tile::<V>(total.conj_if(a.is_conjugated()), c.ptr_at(row, col).cast_mut());
                }
            }
        }
    }
}
