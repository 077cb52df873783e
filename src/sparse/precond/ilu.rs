//! Incomplete LU with no fill.

use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::{Real, Scalar, SharedSlice, as_scalars, as_scalars_mut};
use crate::sparse::{Cost, Csr, Error, Preconditioner, Wavefront, row_product};

/// L and U on the pattern of A. Kept apart, each is read once by its substitution.
#[derive(Debug)]
pub struct Ilu0<T> {
    /// Below its unit diagonal.
    lower: Csr<T>,
    /// Above the pivots.
    upper: Csr<T>,
    inverse_pivots: Vec<T>,
    wavefront: Wavefront,
}

/// The entries on one side of the diagonal.
fn triangle<T: Scalar>(ctx: Ctx, matrix: &Csr<T>, is_lower: bool) -> Result<Csr<T>, Error> {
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

/// Calls `both` with the places of each column that two ascending lists share.
///
/// It searches the longer list: walking one dense row for each of many short ones would take quadratic time.
#[inline(always)]
fn intersect(one: &[u32], other: &[u32], mut both: impl FnMut(usize, usize)) {
    let (mut i, mut j) = (0, 0);
    let skip = |list: &[u32], bound: u32| if list.len() > 32 { list.partition_point(|&col| col < bound) } else { 1 };
    while let (Some(&left), Some(&right)) = (one.get(i), other.get(j)) {
        if left < right {
            i += skip(&one[i..], right);
        } else if right < left {
            j += skip(&other[j..], left);
        } else {
            both(i, j);
            (i, j) = (i + 1, j + 1);
        }
    }
}

impl<T: Scalar> Ilu0<T> {
    pub fn new(ctx: Ctx, matrix: &Csr<T>) -> Result<Self, Error> {
        let triangles = |ctx| Ok::<_, Error>([triangle(ctx, matrix, true)?, triangle(ctx, matrix, false)?]);
        let (triangles, wavefront) =
            ctx.for_bytes(matrix.bytes()).join(triangles, |_| Wavefront::new(ctx, matrix.view()));
        let ([mut lower, mut upper], wavefront, mut inverse_pivots) = (triangles?, wavefront?, zeroed(matrix.rows())?);
        let [l, u, inverses] =
            [&mut lower.values, &mut upper.values, &mut inverse_pivots].map(|values| SharedSlice::new(values));
        wavefront.forwards(ctx, &|rows| {
            for row in rows {
                let ([left, right], mut pivot) =
                    ([&lower.starts, &upper.starts].map(|starts| starts[row]..starts[row + 1]), matrix.get(row, row));
                for entry in left.clone() {
                    let above = lower.columns[entry] as usize;
                    let (multiplier, first) = (l.get(entry) * inverses.get(above), upper.starts[above]);
                    let (source, term) =
                        (&upper.columns[first..upper.starts[above + 1]], |at| multiplier * u.get(first + at));
                    l.set(entry, multiplier);
                    let subtract = |values: SharedSlice<T>, to, at| values.set(to, values.get(to) - term(at));
                    intersect(&lower.columns[entry + 1..left.end], source, |to, at| subtract(l, entry + 1 + to, at));
                    intersect(&[row as u32], source, |_, at| pivot -= term(at));
                    intersect(&upper.columns[right.clone()], source, |to, at| subtract(u, right.start + to, at));
                }
                inverses.set(row, T::ONE.divide(pivot));
            }
        });
        match inverse_pivots.iter().position(|inverse| *inverse == T::ZERO || !inverse.abs1().to_f64().is_finite()) {
            Some(row) if matrix.get(row, row) == T::ZERO => Err(Error::ZeroDiagonal(row)),
            Some(row) => Err(Error::ZeroPivot(row)),
            None => Ok(Self { lower, upper, inverse_pivots, wavefront }),
        }
    }
}

impl<T: Scalar> Preconditioner<T::Real> for Ilu0<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T::Real], r: &[T::Real]) {
        let (z, r) = (SharedSlice::<T>::new(as_scalars_mut(z)), as_scalars::<T>(r));
        let known = move |col: u32| z.get(col as usize);
        self.wavefront.forwards(ctx, &move |rows| {
            rows.for_each(|row| z.set(row, r[row] - row_product(self.lower.row(row), known)));
        });
        self.wavefront.backwards(ctx, &move |rows| {
            for row in rows.rev() {
                z.set(row, (z.get(row) - row_product(self.upper.row(row), known)) * self.inverse_pivots[row]);
            }
        });
    }

    fn cost(&self) -> Cost {
        let (entries, bytes) = (self.lower.entries() + self.upper.entries(), self.lower.bytes() + self.upper.bytes());
        Cost::of_entries::<T>(entries, bytes) + Cost::of_pass::<T>(self.inverse_pivots.len(), 5, 3)
    }
}
