//! QR of a matrix so short that its columns would leave vectors mostly empty.
//!
//! It is held transposed in a strip, so that each *row* is two vectors and no sum runs across lanes.

use std::mem::MaybeUninit;

use super::reflector::{Reflector, make_reflector};
use crate::kernel::simd::{Leaf, Simd, opaque};
use crate::kernel::strip::{Strip, first_lanes, minus_times, plus_times, times};
use crate::kernel::{Isa, UninitBuffer};
use crate::matrix::{MatMut, MatRef, Scalar, VecMut};

const MAX_ROWS: usize = 12;

/// Whether a matrix that is no wider than tall fits this leaf, and fills enough of a strip to gain by it.
#[inline(always)]
pub fn suits<T: Scalar>(isa: Isa, a: MatRef<T>) -> bool {
    a.rows() <= MAX_ROWS.min(a.cols() + 3) && a.cols() >= 4 && a.cols() <= 2 * isa.tile::<T>().lanes
}

/// It needs a matrix that `suits` it, and gives false, with the matrix unchanged, at a number that needs more care.
pub struct ShortQr<'a, T> {
    pub a: MatMut<'a, T>,
    pub tau: &'a mut [T],
}

impl<T: Scalar> Leaf<T> for ShortQr<'_, T> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> bool {
        let (m, mut storage) = (self.a.rows(), MaybeUninit::<[[V; 2]; MAX_ROWS]>::uninit());
        let rows = Strip::<T, V>::new(UninitBuffer::of(&mut storage), m);
        // SAFETY: the matrix fits the strip.
        unsafe {
            rows.load(self.a.as_ref().transpose());
            for col in (0..self.a.cols()).map(opaque) {
                let (alpha, mut squares) = (*rows.at(col).add(col), T::Real::ZERO);
                for row in (col + 1..m).map(opaque) {
                    squares += (*rows.at(row).add(col)).abs2();
                }
                if !T::IS_COMPLEX && col + 1 == m {
                    self.tau[col] = T::ZERO;
                    break;
                }
                let Some(Reflector { beta, tau, factor }) = Reflector::from_squares(alpha, squares) else {
                    if col + 1 < m {
                        return false;
                    }
                    self.tau[col] = make_reflector(VecMut::from_raw_parts(rows.at(col).add(col), 1, 1));
                    break;
                };
                self.tau[col] = tau;
                let mut products = rows.get(col);
                for row in (col + 1..m).map(opaque) {
                    products = plus_times(products, rows.get(row), (*rows.at(row).add(col) * factor).conj());
                }
                let weights = times(products, tau.conj());
                for row in (col..m).map(opaque) {
                    let (old, v) = (rows.get(row), if row == col { T::ONE } else { *rows.at(row).add(col) * factor });
                    let left = first_lanes(old, [V::splat(if row == col { beta } else { v }); 2], col);
                    rows.set(row, first_lanes(left, minus_times(old, weights, v), col + 1));
                }
            }
            rows.store(self.a.transpose());
        }
        true
    }
}
