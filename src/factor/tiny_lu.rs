//! LU of matrices so small or so narrow that a panel's kernel would take longer to start.

use crate::kernel::Isa;
use crate::kernel::simd::opaque;
use crate::matrix::{MatMut, Scalar, TINY_ORDER, VecMut, VecRef, first_largest, unrolled};

/// As [`lu`](super::lu), for 2 to `TINY_ORDER` rows and at least as many columns.
#[inline(always)]
pub fn of_few_rows<T: Scalar>(a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
    match a.rows() {
        2 => in_registers::<T, 2>(a, pivots),
        3 => in_registers::<T, 3>(a, pivots),
        _ => in_registers::<T, TINY_ORDER>(a, pivots),
    }
}

/// Factors the leading square, and then turns each later column into one of U.
#[inline(never)]
fn in_registers<T: Scalar, const M: usize>(mut a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
    assert!(a.rows() == M && a.cols() >= M && pivots.len() == M);
    let mut rows: [[T; M]; M] = std::array::from_fn(|row| std::array::from_fn(|col| a[(row, col)]));
    let (mut origins, mut first_zero) = (std::array::from_fn::<_, M, _>(|row| row), None);
    unrolled!(col in 0..M, while true, {
        let best = first_largest((col..M).map(|row| rows[row][col])) + col;
        pivots[col] = best as u32;
        // With constant indices, the matrix stays in registers.
        for row in col + 1..M {
            if row == best {
                for other in 0..M {
                    (rows[col][other], rows[row][other]) = (rows[row][other], rows[col][other]);
                }
                (origins[col], origins[row]) = (origins[row], origins[col]);
            }
        }
        let pivot = rows[col][col];
        if pivot == T::ZERO {
            first_zero = first_zero.or(Some(col));
        }
        let divisor = Divisor::new(pivot);
        for row in col + 1..M {
            let multiplier = divisor.divide(rows[row][col]);
            rows[row][col] = multiplier;
            for later in col + 1..M {
                rows[row][later] -= multiplier * rows[col][later];
            }
        }
    });
    (0..M).for_each(|col| (0..M).for_each(|row| a[(row, col)] = rows[row][col]));
    for col in M..a.cols() {
        let mut x = [T::ZERO; M];
        (0..M).for_each(|row| x[row] = a[(origins[row], col)]);
        for row in 0..M {
            x[row] = (0..row).fold(x[row], |sum, earlier| sum - rows[row][earlier] * x[earlier]);
            a[(row, col)] = x[row];
        }
    }
    first_zero
}

/// As [`lu`](super::lu), for a tall matrix.
#[inline(never)]
pub fn of_short_columns<T: Scalar>(mut a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
    let (m, n, mut first_zero) = (a.rows(), a.cols(), None);
    for col in 0..n {
        let best = first_largest((col..m).map(|row| a[(opaque(row), col)])) + col;
        let pivot = a[(best, col)];
        pivots[col] = best as u32;
        for other in (0..n).map(opaque) {
            a.swap((col, other), (best, other));
        }
        if pivot == T::ZERO {
            first_zero = first_zero.or(Some(col));
        }
        let divisor = Divisor::new(pivot);
        for row in (col + 1..m).map(opaque) {
            a[(row, col)] = divisor.divide(a[(row, col)]);
        }
        for later in (col + 1..n).map(opaque) {
            let u = a[(col, later)];
            for row in (col + 1..m).map(opaque) {
                a[(row, later)] = a[(row, later)] - a[(row, col)] * u;
            }
        }
    }
    first_zero
}

/// As [`lu`](super::lu), for one column.
#[inline(never)]
pub fn of_column<T: Scalar>(isa: Isa, column: &mut [T], pivot_row: &mut u32) -> Option<usize> {
    // As in the reference, a NaN is the pivot only if it comes first.
    let best = if column[0].is_nan() { 0 } else { isa.search::<T, false>(VecRef::from_slice(column)).index };
    let pivot = column[best];
    *pivot_row = best as u32;
    if let Some(reciprocal) = pivot.safe_reciprocal() {
        // The exchange comes last, since the kernel's loads would wait for its stores.
        let displaced = column[0] * reciprocal;
        isa.scale_into(VecMut::from_slice(&mut column[1..]), reciprocal, None);
        column[best] = displaced;
    } else if pivot != T::ZERO {
        column[best] = column[0];
        column[1..].iter_mut().for_each(|entry| *entry = entry.divide(pivot));
    }
    column[0] = pivot;
    (pivot == T::ZERO).then_some(0)
}

/// A pivot. A zero one leaves its column as it is.
#[derive(Clone, Copy)]
struct Divisor<T> {
    pivot: T,
    /// Real divisions overlap, and so end sooner than a reciprocal and a product.
    complex_reciprocal: Option<T>,
}

impl<T: Scalar> Divisor<T> {
    #[inline(always)]
    fn new(pivot: T) -> Self {
        Self { pivot, complex_reciprocal: if T::IS_COMPLEX { pivot.safe_reciprocal() } else { None } }
    }

    #[inline(always)]
    fn divide(self, entry: T) -> T {
        match self.complex_reciprocal {
            Some(reciprocal) => entry * reciprocal,
            None if self.pivot == T::ZERO => entry,
            None => entry.divide(self.pivot),
        }
    }
}
