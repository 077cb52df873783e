//! QR of a matrix that stays in cache, in a copy that is stored by rows, so that no sum runs across lanes.
//!
//! One pass over the rows applies a reflector, and takes the products of the next column with all later ones. That
//! column is not yet a reflector's vector then, so it is scaled at the very end.

use std::ops::Range;

use super::reflector::{Reflector, is_moderate, make_reflector};
use crate::kernel::copy::CopyColumns;
use crate::kernel::simd::{Leaf, Simd, opaque, opaque_ptr};
use crate::kernel::{Isa, UninitBuffer};
use crate::matrix::{MatMut, MatRef, Scalar, VecMut};

/// Below the matrix, the copy has a row for the products and two for the columns' factors.
const EXTRA_ROWS: usize = 3;

/// Long rows are an odd number of vectors apart, so that they fall into all of the cache's sets.
#[inline(always)]
fn row_stride(cols: usize, lanes: usize) -> usize {
    let vectors = cols.div_ceil(lanes);
    lanes * if vectors > 4 { vectors | 1 } else { vectors }
}

impl Isa {
    pub fn small_qr_workspace<T: Scalar>(self, a: MatRef<T>) -> usize {
        (a.rows() + EXTRA_ROWS) * row_stride(a.cols(), self.tile::<T>().lanes)
    }

    /// Overwrites `a`, which has contiguous columns and is not empty, with R and the reflectors.
    ///
    /// Gives false, with `a` unchanged, at a column whose size needs more care.
    #[inline]
    pub fn small_qr<T: Scalar>(self, a: MatMut<T>, tau: &mut [T], workspace: UninitBuffer<T>) -> bool {
        assert!(a.as_ref().has_contiguous_cols() && !a.is_empty() && tau.len() == a.rows().min(a.cols()));
        assert!(workspace.len >= self.small_qr_workspace(a.as_ref()));
        // SAFETY: the layout and sizes were checked.
        unsafe { self.run(&mut SmallQr { a, tau, copy: workspace.start }) }
    }
}

struct SmallQr<'a, T> {
    a: MatMut<'a, T>,
    tau: &'a mut [T],
    copy: *mut T,
}

impl<T: Scalar> Leaf<T> for &mut SmallQr<'_, T> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> bool {
        let (m, n, copy) = (self.a.rows(), self.a.cols(), self.copy);
        let rows = Rows { copy, count: m, stride: row_stride(n, V::LANES) };
        let (products, factors) = (rows.at(m, 0), [rows.at(m + 1, 0), rows.at(m + 2, 0)]);
        // SAFETY: the copy has room for the padded rows and the extra ones, each of which is written before it is read.
        unsafe {
            V::call(CopyColumns::<T, true> {
                to: copy,
                stride: rows.stride as isize,
                from: self.a.as_ref().transpose(),
            });
            for first in (0..n).step_by(V::LANES).map(opaque) {
                let mut sum = V::zero();
                for row in (1..m).map(opaque) {
                    sum = sum.add_times(V::load(rows.at(row, first)), (*rows.at(row, 0)).conj());
                }
                sum.store(products.add(first));
                V::splat_real(T::Real::ONE).store(factors[0].add(first));
                V::zero().store(factors[1].add(first));
            }
            for col in (0..n.min(m - 1)).map(opaque) {
                let (diagonal, squares) = (rows.at(col, col), (*products.add(col)).re());
                let Some(reflector @ Reflector { beta, tau, factor }) = Reflector::from_squares(*diagonal, squares)
                else {
                    return false;
                };
                let mut first = (col + 1) / V::LANES * V::LANES;
                while col + 1 < n && first < n {
                    // A pass takes an eighth as many vectors of each row as there are registers.
                    match (V::REGISTERS / 8).min((n - first).div_ceil(V::LANES)) {
                        1 => rows.reflect::<V, 1>(col, first, reflector),
                        3 if const { V::REGISTERS >= 32 } => rows.reflect::<V, 3>(col, first, reflector),
                        4 if const { V::REGISTERS >= 32 } => rows.reflect::<V, 4>(col, first, reflector),
                        _ => rows.reflect::<V, 2>(col, first, reflector),
                    }
                    first = opaque(first + V::REGISTERS / 8 * V::LANES);
                }
                (*diagonal, self.tau[col]) = (beta, tau);
                *factors[0].add(col) = T::from_parts(factor.re(), factor.re());
                *factors[1].add(col) = T::from_parts(factor.im(), factor.im());
            }
            if m <= n {
                if !rows.are_moderate::<V>(m - 1..n) {
                    return false;
                }
                // The last reflector only makes its diagonal entry real.
                self.tau[m - 1] = T::ZERO;
                if T::IS_COMPLEX {
                    self.tau[m - 1] = make_reflector(VecMut::from_raw_parts(rows.at(m - 1, m - 1), 1, 1));
                    (m..n).for_each(|col| *rows.at(m - 1, col) *= T::ONE - self.tau[m - 1].conj());
                }
            }
            for first in (0..m.min(n)).step_by(V::LANES).map(opaque) {
                let [re, im] = [V::load(factors[0].add(first)), V::load(factors[1].add(first))];
                for row in (first + 1..m).map(opaque) {
                    let x = V::load(rows.at(row, first));
                    let v = if T::IS_COMPLEX { x.mul(re).add_product(x.times_i(), im) } else { x.mul(re) };
                    v.select(x, V::mask(V::LANES.min(row - first))).store(rows.at(row, first));
                }
            }
            let (from, stride) =
                (MatRef::from_raw_parts(copy, m, n, rows.stride as isize, 1), self.a.as_ref().col_stride());
            V::call(CopyColumns::<T, false> { to: self.a.as_mut_ptr(), stride, from });
        }
        true
    }
}

/// The copy: `count` rows of whole vectors, and then the products.
#[derive(Clone, Copy)]
struct Rows<T> {
    copy: *mut T,
    count: usize,
    stride: usize,
}

impl<T: Scalar> Rows<T> {
    #[inline(always)]
    fn at(self, row: usize, col: usize) -> *mut T {
        self.copy.wrapping_add(row * self.stride + col)
    }

    /// Whether these columns are far from both ends of the range, as a reflector's own is. Only then were their products safe.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the rows must have these columns.
    #[inline(always)]
    unsafe fn are_moderate<V: Simd<T>>(self, mut cols: Range<usize>) -> bool {
        // SAFETY: the rows are whole vectors.
        unsafe {
            for first in (cols.start / V::LANES * V::LANES..cols.end).step_by(V::LANES).map(opaque) {
                let mut squares = V::zero();
                for row in (0..self.count).map(opaque) {
                    squares = squares.add_product(V::load(self.at(row, first)), V::load(self.at(row, first)));
                }
                squares.store(self.at(self.count, first));
            }
            cols.all(|col| is_moderate((*self.at(self.count, col)).abs1()))
        }
    }

    /// Applies the reflector of `col` to the later columns in `M` vectors from `first` on, and renews their products.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The rows must have those vectors, and the row and column after `col`
    /// must exist. That column must be among these, or have had its turn.
    #[inline(always)]
    unsafe fn reflect<V: Simd<T>, const M: usize>(
        self,
        col: usize,
        first: usize,
        Reflector { tau, factor, .. }: Reflector<T>,
    ) {
        let (head, products) = (self.at(col, first), self.at(self.count, first));
        // SAFETY: the caller vouches for these vectors in each row.
        unsafe {
            let mut weights = [V::zero(); M];
            for vector in 0..M {
                let old = V::load(head.add(vector * V::LANES));
                let mut change =
                    old.add_times(V::load(products.add(vector * V::LANES)), factor.conj()).times(tau.conj());
                if vector == 0 {
                    change = V::zero().select(change, V::mask((col + 1).saturating_sub(first)));
                }
                old.sub(change).store(head.add(vector * V::LANES));
                weights[vector] = change.times(factor);
            }
            // The next head row has no part in the products. Two rows at a time hide the adder's latency.
            let (offset, mut sums) = (col as isize - first as isize, [[V::zero(); M]; 2]);
            let (mut row, mut left) = (head.add(self.stride), self.count - col - 2);
            reflect_row(row, offset, &weights, &mut [V::zero(); M]);
            while left >= 2 {
                for sums in &mut sums {
                    row = opaque_ptr(row.add(self.stride)).cast_mut();
                    reflect_row(row, offset, &weights, sums);
                }
                left -= 2;
            }
            if left == 1 {
                reflect_row(row.add(self.stride), offset, &weights, &mut sums[0]);
            }
            for vector in 0..M {
                sums[0][vector].add(sums[1][vector]).store(products.add(vector * V::LANES));
            }
        }
    }
}

/// Subtracts the `weights` times the entry at `offset`, and adds the result times the next entry's conjugate to `sums`.
///
/// # Safety
/// The processor must have `V`'s instructions, and the row must have `M` vectors and both entries.
#[inline(always)]
unsafe fn reflect_row<T: Scalar, V: Simd<T>, const M: usize>(
    row: *mut T,
    offset: isize,
    weights: &[V; M],
    sums: &mut [V; M],
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (entry, mut new) = (*row.offset(offset), [V::zero(); M]);
        for vector in 0..M {
            new[vector] = V::load(row.add(vector * V::LANES)).sub_times(weights[vector], entry);
            new[vector].store(row.add(vector * V::LANES));
        }
        let next = (*row.offset(offset + 1)).conj();
        for vector in 0..M {
            sums[vector] = sums[vector].add_times(new[vector], next);
        }
    }
}
