//! The factorizations of a tridiagonal matrix.

use super::arithmetic::{minus_product, minus_square, over_real, quotient};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::Scalar;

/// One step of Gaussian elimination.
#[derive(Clone, Copy)]
pub struct Elimination<T> {
    pub row: usize,
    /// Whether the row was first exchanged with the next.
    pub is_exchanged: bool,
    pub multiplier: T,
    /// The entry of U that is two columns from the diagonal.
    pub fill: T,
}

impl Isa {
    /// Elimination with partial pivoting, which leaves U in `main` and `above`. Gives the first zero pivot.
    ///
    /// `record` sees each step, and gives what to store in place of the eliminated entry.
    pub fn tridiagonal_lu<T: Scalar>(
        self,
        [below, main, above]: [&mut [T]; 3],
        record: impl FnMut(Elimination<T>) -> T,
    ) -> Option<usize> {
        // SAFETY: the leaf has no conditions.
        unsafe { self.run(Lu { below, main, above, record }) }
    }

    /// Overwrites the diagonal with D and the one under it with that of L, where A = L·D·Lᴴ.
    ///
    /// It stops at the first pivot that is not positive, and gives its row.
    pub fn tridiagonal_ldl<T: Scalar>(self, main: &mut [T::Real], below: &mut [T]) -> Option<usize> {
        // SAFETY: the leaf has no conditions.
        unsafe { self.run(Ldl { main, below }) }
    }
}

struct Lu<'a, T, F> {
    below: &'a mut [T],
    main: &'a mut [T],
    above: &'a mut [T],
    record: F,
}

impl<T: Scalar, F: FnMut(Elimination<T>) -> T> Leaf<T> for Lu<'_, T, F> {
    type Output = Option<usize>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> Option<usize> {
        let Self { below, main, above, mut record } = self;
        let last = main.len().checked_sub(1)?;
        let (below, above, mut first_zero) = (&mut below[..last], &mut above[..last], None);
        let (mut pivot, mut right) = (main[0], above.first().copied().unwrap_or(T::ZERO));
        for row in 0..last {
            let (under, next, far) = (below[row], main[row + 1], above.get(row + 1).copied().unwrap_or(T::ZERO));
            if under.abs1() > pivot.abs1() {
                let multiplier = quotient(pivot, under);
                (main[row], above[row]) = (under, next);
                (pivot, right) = (minus_product::<T, V>(right, multiplier, next), -(multiplier * far));
                below[row] = record(Elimination { row, is_exchanged: true, multiplier, fill: far });
            } else {
                let multiplier = if pivot == T::ZERO {
                    first_zero = first_zero.or(Some(row));
                    under
                } else {
                    quotient(under, pivot)
                };
                (main[row], above[row]) = (pivot, right);
                (pivot, right) = (minus_product::<T, V>(next, multiplier, right), far);
                below[row] = record(Elimination { row, is_exchanged: false, multiplier, fill: T::ZERO });
            }
        }
        main[last] = pivot;
        first_zero.or((pivot == T::ZERO).then_some(last))
    }
}

struct Ldl<'a, T: Scalar> {
    main: &'a mut [T::Real],
    below: &'a mut [T],
}

impl<T: Scalar> Leaf<T> for Ldl<'_, T> {
    type Output = Option<usize>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> Option<usize> {
        let last = self.main.len().checked_sub(1)?;
        let (main, below) = (self.main, &mut self.below[..last]);
        let (mut pivot, mut row) = (main[0], 0);
        while pivot > T::Real::ZERO {
            if row == last {
                return None;
            }
            let multiplier = over_real(below[row], pivot);
            pivot = minus_square::<T, V>(main[row + 1], multiplier, below[row]);
            (below[row], main[row + 1]) = (multiplier, pivot);
            row += 1;
        }
        Some(row)
    }
}
