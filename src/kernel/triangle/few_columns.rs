//! A real triangle of order 2 or 3 and many contiguous rows of X, each of which passes through scalar registers.
//!
//! Turning so few columns into strips and back would take longer than the arithmetic, which is the strips' own.

use super::Action;
use crate::kernel::simd::{Leaf, Simd, opaque_ptr};
use crate::kernel::strip::Factors;
use crate::matrix::{MatMut, MatRef, Scalar};

/// X := X·U⁻¹ or X := X·U. `factors` must have an entry for each of the 2 or 3 columns, as for a strip.
pub struct FewColumns<'a, T> {
    pub action: Action,
    pub x: MatMut<'a, T>,
    pub upper: MatRef<'a, T>,
    pub factors: Factors<T>,
}

impl<T: Scalar> Leaf<T> for FewColumns<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the leaf's conditions.
        unsafe { if self.x.cols() == 2 { self.of_order::<V, 2>() } else { self.of_order::<V, 3>() } }
    }
}

impl<T: Scalar> FewColumns<'_, T> {
    /// # Safety
    /// The processor must have `V`'s instructions. X and `factors` must have `N` columns.
    #[inline(always)]
    unsafe fn of_order<V: Simd<T>, const N: usize>(mut self) {
        let (mut upper, mut factors) = ([[T::Real::ZERO; N]; N], [T::Real::ONE; N]);
        for col in 0..N {
            (0..col).for_each(|row| upper[col][row] = self.upper.get(row, col).re());
            // SAFETY: there is a factor for each column.
            factors[col] = self.factors.map_or(T::Real::ONE, |factors| unsafe { *factors.add(col) }.re());
        }
        let (mut row, x) = (self.x.as_mut_ptr(), self.x.as_ref());
        for _ in 0..x.rows() {
            let at = |col: usize| row.wrapping_offset(col as isize * x.col_stride());
            // SAFETY: these are the elements of a row of X.
            let mut entries: [_; N] = std::array::from_fn(|col| unsafe { *at(col) }.re());
            if self.action == Action::Solve {
                for col in 0..N {
                    let subtract = |rest, row: usize| V::add_product_of_parts(rest, -entries[row], upper[col][row]);
                    entries[col] = (0..col).fold(entries[col], subtract) * factors[col];
                }
            } else {
                for col in (0..N).rev() {
                    let add = |sum, row: usize| V::add_product_of_parts(sum, entries[row], upper[col][row]);
                    entries[col] = (0..col).fold(entries[col] * factors[col], add);
                }
            }
            // SAFETY: as above.
            (0..N).for_each(|col| unsafe { *at(col) = T::from_real(entries[col]) });
            row = opaque_ptr(row.wrapping_offset(x.row_stride())).cast_mut();
        }
    }
}
