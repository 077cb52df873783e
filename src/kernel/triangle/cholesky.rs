//! Cholesky's factorization of a small matrix, one strip of rows after another.

use std::mem::MaybeUninit;

use super::MAX_ORDER;
use super::corner::{InScalars, SCALAR_ORDER, from_row, in_vectors};
use crate::kernel::simd::{Leaf, Simd};
use crate::kernel::strip::Strip;
use crate::kernel::sums::twist;
use crate::kernel::{Isa, StackBuffer};
use crate::matrix::{MatMut, MatRef, Scalar};

impl Isa {
    /// Overwrites the leading rows of `a`'s lower triangle with those of L, and says how many.
    ///
    /// It stops short, with the other rows untouched, near a pivot that is not a positive number well inside the range.
    #[inline]
    pub fn cholesky_rows<T: Scalar>(self, a: MatMut<T>) -> usize {
        assert!(a.rows() == a.cols() && a.rows() <= self.max_triangle::<T>());
        let (view, mut reciprocals) = (a.as_ref(), [T::ZERO; SCALAR_ORDER]);
        // SAFETY: the matrix is square and ours to write, and a strip of it fits on the stack.
        unsafe {
            if view.rows() > SCALAR_ORDER {
                return self.run(Cholesky(a));
            }
            view.rows()
                * usize::from(self.run(InScalars { from: &view, to: &view, reciprocals: reciprocals.as_mut_ptr() }))
        }
    }
}

struct Cholesky<'a, T>(MatMut<'a, T>);

impl<T: Scalar> Leaf<T> for Cholesky<'_, T> {
    type Output = usize;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> usize {
        let mut a = self.0;
        let (mut stack, mut storage) = (StackBuffer::uninit(), MaybeUninit::<[T; MAX_ORDER]>::uninit());
        let reciprocals = storage.as_mut_ptr().cast::<T>();
        // The strip that is not full comes first, where it is shortest.
        for end in (1 + (a.rows() - 1) % Strip::<T, V>::ROWS..=a.rows()).step_by(Strip::<T, V>::ROWS) {
            let first = end.saturating_sub(Strip::<T, V>::ROWS);
            let (done, _, left, corner) = a.block(0..end, 0..end).split_at(first, first);
            let (solved, diagonal) = Strip::<T, V>::new(stack.workspace(), end).split_at(first);
            // SAFETY: the strips have the sizes of `left` and `corner`, and `first` reciprocals are known.
            unsafe {
                let is_scalar = Strip::<T, V>::ROWS <= SCALAR_ORDER || end <= SCALAR_ORDER;
                if first > 0 || !is_scalar {
                    diagonal.load(corner.as_ref());
                }
                if first > 0 {
                    solved.load(left.as_ref());
                    solved.solve::<false>(done.as_ref().adjoint(), Some(reciprocals));
                    if T::IS_COMPLEX {
                        subtract_square::<T, V, 2>(diagonal, solved, first);
                    } else {
                        subtract_square::<T, V, 4>(diagonal, solved, first);
                    }
                }
                let (to, reciprocals) = (corner.as_ref(), reciprocals.add(first));
                let is_factored = if is_scalar {
                    let from =
                        MatRef::from_raw_parts(diagonal.at(0), to.rows(), to.rows(), 1, Strip::<T, V>::ROWS as isize);
                    V::call(InScalars { from: if first > 0 { &from } else { &to }, to: &to, reciprocals })
                } else {
                    in_vectors(diagonal, to, reciprocals)
                };
                if !is_factored {
                    return first;
                }
                if first > 0 {
                    solved.store(left);
                }
            }
        }
        a.rows()
    }
}

/// corner -= X·Xᴴ, `N` columns at a time, where X is `depth` columns of `solved`.
///
/// # Safety
/// The conditions of [`Strip`] must hold for both, and `N` must divide a strip's rows.
#[inline(always)]
unsafe fn subtract_square<T: Scalar, V: Simd<T>, const N: usize>(
    corner: Strip<T, V>,
    solved: Strip<T, V>,
    depth: usize,
) {
    for first in (0..Strip::<T, V>::ROWS).step_by(N) {
        // SAFETY: `N` divides the strip's rows, which serve as the columns of Xᴴ.
        unsafe {
            let sums = solved.product::<N>(depth, solved.at(0).add(first), (Strip::<T, V>::ROWS as isize, 1));
            for col in 0..N {
                let [top, bottom] = from_row(corner.get(first + col), first + col);
                corner.set(
                    first + col,
                    [top.sub(sums.total(0, col, twist(true))), bottom.sub(sums.total(1, col, twist(true)))],
                );
            }
        }
    }
}
