//! Cholesky's factorization of one strip's diagonal block.
//!
//! Its time is the latency of a chain from each pivot to the next. Going by way of L·D·Lᴴ keeps
//! the square roots off that chain. Both forms give false, and leave the result alone, at a pivot
//! that is not a positive number well inside the range.

use std::mem::MaybeUninit;

use crate::kernel::simd::{Leaf, MAX_LANES, Simd, opaque};
use crate::kernel::strip::{Strip, first_lanes, minus_times};
use crate::matrix::{MatRef, Real, Scalar, unrolled};

/// The largest block that is factored in scalars.
pub const SCALAR_ORDER: usize = 8;

#[inline(always)]
fn is_tame<R: Real>(pivot: R) -> bool {
    let least = R::MIN_POSITIVE / R::EPSILON;
    pivot >= least && pivot <= R::ONE / least
}

/// Factors the lower triangle of `from` into that of `to`, with the reciprocals of its diagonal on the side.
///
/// The two may be the same, `to` must be writable, and their order is at most `SCALAR_ORDER`.
pub struct InScalars<'a, T> {
    pub from: &'a MatRef<'a, T>,
    pub to: &'a MatRef<'a, T>,
    pub reciprocals: *mut T,
}

impl<T: Scalar> Leaf<T> for InScalars<'_, T> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> bool {
        let (from, to, order) = (*self.from, *self.to, self.from.rows());
        let mut unit = [[T::ZERO; SCALAR_ORDER]; SCALAR_ORDER];
        let (mut roots, mut inverses) = ([T::Real::ONE; SCALAR_ORDER], [T::Real::ONE; SCALAR_ORDER]);
        // SAFETY: only the lower triangles and `order` reciprocals are touched.
        unsafe {
            unrolled!(row in 0..SCALAR_ORDER, while row != order, {
                let (mut scaled, mut pivot) = ([T::ZERO; SCALAR_ORDER], (*from.ptr_at(row, row)).re());
                for col in 0..row {
                    scaled[col] = *from.ptr_at(row, col);
                    for earlier in 0..col {
                        scaled[col] -= scaled[earlier] * unit[col][earlier].conj();
                    }
                    unit[row][col] = scaled[col].scale(inverses[col]);
                    pivot -= (unit[row][col] * scaled[col].conj()).re();
                }
                if !is_tame(pivot) {
                    return false;
                }
                (roots[row], inverses[row]) = (pivot, T::Real::ONE / pivot);
            });
            unrolled!(row in 0..SCALAR_ORDER, while row != order, {
                roots[row] = roots[row].sqrt();
                for col in 0..row {
                    *to.ptr_at(row, col).cast_mut() = unit[row][col].scale(roots[col]);
                }
                *to.ptr_at(row, row).cast_mut() = T::from_real(roots[row]);
                *self.reciprocals.add(row) = T::from_real(roots[row] * inverses[row]);
            });
        }
        true
    }
}

/// As `InScalars`, from a strip.
///
/// # Safety
/// The conditions of [`Strip`] must hold. `to` and `reciprocals` must be writable for the order, which is at most a
/// strip's rows.
#[inline(always)]
pub unsafe fn in_vectors<T: Scalar, V: Simd<T>>(corner: Strip<T, V>, to: MatRef<T>, reciprocals: *mut T) -> bool {
    let order = to.rows();
    let mut storage = MaybeUninit::<[[V; 2]; 2 * MAX_LANES]>::uninit();
    let unit = storage.as_mut_ptr().cast::<[V; 2]>();
    // SAFETY: the order is at most a strip's rows, and each column of `unit` is written before it is read.
    unsafe {
        let mut previous = [V::zero(); 2];
        for col in 0..order {
            let mut x = from_row(corner.get(col), col);
            if col > 0 {
                for earlier in 0..col - 1 {
                    x = minus_times(x, *unit.add(earlier), (*corner.at(earlier).add(col)).conj());
                }
                x = minus_times(x, previous, (*corner.at(col - 1).add(col)).conj());
            }
            corner.set(col, x);
            let pivot = (*corner.at(col).add(col)).re();
            if !is_tame(pivot) {
                return false;
            }
            let [top, bottom] = from_row(x, col + 1);
            previous = [top.div(V::splat_real(pivot)), bottom.div(V::splat_real(pivot))];
            unit.add(col).write(previous);
        }
        for col in 0..order {
            let root = (*corner.at(col).add(col)).re().sqrt();
            reciprocals.add(col).write(T::from_real(T::Real::ONE / root));
            *to.ptr_at(col, col).cast_mut() = T::from_real(root);
            for row in (col + 1..order).map(opaque) {
                *to.ptr_at(row, col).cast_mut() = (*unit.add(col).cast::<T>().add(row)).scale(root);
            }
        }
    }
    true
}

/// `column` with zeros above `row`. The other triangle may hold anything, which must raise no flag and slow nothing down.
///
/// # Safety
/// The processor must have `V`'s instructions.
#[inline(always)]
pub unsafe fn from_row<T: Scalar, V: Simd<T>>(column: [V; 2], row: usize) -> [V; 2] {
    // SAFETY: vectors exist.
    first_lanes([unsafe { V::zero() }; 2], column, row)
}
