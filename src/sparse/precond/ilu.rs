//! Incomplete LU with no fill. Each row waits for those before it, so all of this runs on one thread.

use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Real;
use crate::sparse::storage::row_product;
use crate::sparse::{Cost, Csr, Error, Preconditioner};

/// L and U on the pattern of A. Kept apart, each is read once and in order by its substitution.
#[derive(Debug)]
pub struct Ilu0<T> {
    /// Below its unit diagonal.
    lower: Csr<T>,
    /// Above the pivots.
    upper: Csr<T>,
    inverse_pivots: Vec<T>,
}

/// The entries on one side of the diagonal.
fn triangle<T: Real>(ctx: Ctx, matrix: &Csr<T>, is_lower: bool) -> Result<Csr<T>, Error> {
    let part = |row: usize| match matrix.row(row).0 {
        columns if is_lower => 0..columns.partition_point(|&col| (col as usize) < row),
        columns => columns.partition_point(|&col| col as usize <= row)..columns.len(),
    };
    let fill = |row, columns: &mut [u32], values: &mut [T]| {
        columns.copy_from_slice(&matrix.row(row).0[part(row)]);
        values.copy_from_slice(&matrix.row(row).1[part(row)]);
    };
    Csr::from_fn(ctx, [matrix.rows(); 2], |row| part(row).len(), fill)
}

impl<T: Real> Ilu0<T> {
    pub fn new(ctx: Ctx, matrix: &Csr<T>) -> Result<Self, Error> {
        let (mut lower, mut upper) = (triangle(ctx, matrix, true)?, triangle(ctx, matrix, false)?);
        // The row that is being eliminated, in full. Fill lands where nothing is read before it is written again.
        let (mut full, mut inverse_pivots) = (zeroed::<T>(matrix.rows())?, zeroed::<T>(matrix.rows())?);
        for row in 0..matrix.rows() {
            full[row] = T::ZERO;
            matrix.iter_row(row).for_each(|(col, value)| full[col] = value);
            for entry in lower.starts[row]..lower.starts[row + 1] {
                let above = lower.columns[entry] as usize;
                let multiplier = full[above] * inverse_pivots[above];
                lower.values[entry] = multiplier;
                subtract(&mut full, multiplier, upper.row(above), matrix.row(row).0, row);
            }
            for entry in upper.starts[row]..upper.starts[row + 1] {
                upper.values[entry] = full[upper.columns[entry] as usize];
            }
            inverse_pivots[row] = T::ONE / full[row];
            if !(inverse_pivots[row] * full[row]).to_f64().is_finite() {
                let is_given = matrix.get(row, row) == T::ZERO;
                return Err(if is_given { Error::ZeroDiagonal(row) } else { Error::ZeroPivot(row) });
            }
        }
        Ok(Self { lower, upper, inverse_pivots })
    }
}

/// Subtracts a multiple of a row of U from `full`, where only `pattern` and `diagonal` matter.
fn subtract<T: Real>(
    full: &mut [T],
    multiplier: T,
    (columns, values): (&[u32], &[T]),
    pattern: &[u32],
    diagonal: usize,
) {
    // Walking one dense row for each of many short ones would take quadratic time.
    if columns.len() > 16 * pattern.len() {
        let others = pattern.iter().copied().filter(|&col| col as usize != diagonal);
        for col in others.chain([diagonal as u32]) {
            full[col as usize] -= columns.binary_search(&col).map_or(T::ZERO, |at| multiplier * values[at]);
        }
    } else {
        columns.iter().zip(values).for_each(|(&col, &value)| full[col as usize] -= multiplier * value);
    }
}

impl<T: Real> Preconditioner<T> for Ilu0<T> {
    fn apply(&self, _: Ctx, z: &mut [T], r: &[T]) {
        for row in 0..z.len() {
            z[row] = r[row] - row_product(self.lower.row(row), z);
        }
        for row in (0..z.len()).rev() {
            z[row] = (z[row] - row_product(self.upper.row(row), z)) * self.inverse_pivots[row];
        }
    }

    fn cost(&self) -> Cost {
        let (entries, bytes) = (self.lower.entries() + self.upper.entries(), self.lower.bytes() + self.upper.bytes());
        Cost { flops: 2.0 * entries as f64, bytes: bytes as f64 } + Cost::of_pass::<T>(self.inverse_pivots.len(), 5, 3)
    }
}
