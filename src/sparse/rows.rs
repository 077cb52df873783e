//! Compressed rows in someone else's arrays. Every product with a sparse matrix starts from this view.

use std::ops::Range;

use super::csr::shares;
use super::{Csr, Error};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Scalar;

/// Where each row begins, and where it ends.
#[derive(Clone, Copy)]
pub enum Bounds<'a> {
    Narrow([&'a [u32]; 2]),
    Wide([&'a [usize]; 2]),
}

/// A row may be out of order, and may repeat a column. All indices count from `base`.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub cols: usize,
    pub base: u32,
    pub bounds: Bounds<'a>,
    pub columns: &'a [u32],
    pub values: &'a [T],
}

impl Bounds<'_> {
    pub fn rows(self) -> usize {
        match self {
            Self::Narrow([begins, _]) => begins.len(),
            Self::Wide([begins, _]) => begins.len(),
        }
    }

    #[inline(always)]
    pub fn of(self, row: usize, base: u32) -> Range<usize> {
        let [begin, end] = match self {
            Self::Narrow([begins, ends]) => [begins[row] as usize, ends[row] as usize],
            Self::Wide([begins, ends]) => [begins[row], ends[row]],
        };
        begin.wrapping_sub(base as usize)..end.wrapping_sub(base as usize)
    }
}

/// The sum of each value times `x` of its column. Four partial sums hide the latency of an addition.
#[inline(always)]
pub fn row_product<I: Copy, T: Scalar>((columns, values): (&[I], &[T]), mut x: impl FnMut(I) -> T) -> T {
    let values = &values[..columns.len()];
    let ((columns, last_columns), (values, last_values)) = (columns.as_chunks::<4>(), values.as_chunks::<4>());
    let mut sum = T::ZERO;
    if !columns.is_empty() {
        let mut sums = [T::ZERO; 4];
        for (columns, values) in columns.iter().zip(values) {
            (0..4).for_each(|lane| sums[lane] += values[lane] * x(columns[lane]));
        }
        sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    for place in 0..3 {
        if let (Some(&col), Some(&value)) = (last_columns.get(place), last_values.get(place)) {
            sum += value * x(col);
        }
    }
    sum
}

impl<'a, T: Scalar> Rows<'a, T> {
    pub fn rows(self) -> usize {
        self.bounds.rows()
    }

    pub fn bytes(self) -> usize {
        size_of_val(self.columns) + size_of_val(self.values) + 4 * self.rows()
    }

    /// The columns, which count from the base, and the values.
    #[inline(always)]
    pub fn row(self, row: usize) -> (&'a [u32], &'a [T]) {
        let entries = self.bounds.of(row, self.base);
        (&self.columns[entries.clone()], &self.values[entries])
    }

    /// Each column, counted from zero, and its value.
    #[inline(always)]
    pub fn iter_row(self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone + 'a {
        let (columns, values) = self.row(row);
        columns.iter().zip(values).map(move |(&col, &value)| (col.wrapping_sub(self.base) as usize, value))
    }

    /// One element of A x.
    #[inline(always)]
    pub fn row_times(self, row: usize, x: &[T]) -> T {
        row_product(self.row(row), |col| x[col.wrapping_sub(self.base) as usize])
    }

    /// The columns from the first to the last that these rows touch.
    pub fn reach(self, rows: Range<usize>) -> Range<usize> {
        let columns = rows.flat_map(|row| self.row(row).0);
        let [least, most] = columns.fold([u32::MAX, 0], |[least, most], &col| [least.min(col), most.max(col)]);
        if least > most { 0..0 } else { (least - self.base) as usize..(most - self.base) as usize + 1 }
    }

    /// Repeated entries stay apart. Each thread takes some columns, and reads only the rows that can reach them.
    pub fn transpose(self, ctx: Ctx) -> Result<Csr<T>, Error> {
        let ctx = ctx.for_bytes(self.bytes());
        let mut bands: Vec<_> =
            shares(ctx.with_threads(4 * ctx.threads()), self.rows()).map(|rows| (rows, 0..self.cols)).collect();
        if ctx.threads() > 1 {
            ctx.for_each(&mut bands, |(rows, reach)| *reach = self.reach(rows.clone()));
        }
        let rows_for = |cols: Range<usize>| {
            let near = bands.iter().filter(move |(_, reach)| reach.start < cols.end && cols.start < reach.end);
            near.flat_map(|(rows, _)| rows.clone())
        };
        let (width, mut next) = (self.cols.div_ceil(ctx.threads()).max(1), zeroed::<usize>(self.cols)?);
        ctx.for_each(next.chunks_mut(width).zip((0..).step_by(width)), |(counts, first)| {
            for (col, _) in rows_for(first..first + counts.len()).flat_map(|row| self.iter_row(row)) {
                counts.get_mut(col.wrapping_sub(first)).into_iter().for_each(|count| *count += 1);
            }
        });
        let mut transposed = Csr::with_lengths(self.cols, self.rows(), |col| next[col])?;
        let (starts, mut columns, mut values) =
            (&transposed.starts, &mut transposed.columns[..], &mut transposed.values[..]);
        let parts = next.chunks_mut(width).zip((0..).step_by(width)).map(|(next, first)| {
            let len = starts[first + next.len()] - starts[first];
            (next, first, columns.split_off_mut(..len).unwrap(), values.split_off_mut(..len).unwrap())
        });
        ctx.for_each(parts, |(next, first, columns, values)| {
            next.iter_mut().zip(&starts[first..]).for_each(|(next, start)| *next = start - starts[first]);
            for row in rows_for(first..first + next.len()) {
                for (col, value) in self.iter_row(row) {
                    if let Some(next) = next.get_mut(col.wrapping_sub(first)) {
                        (columns[*next], values[*next]) = (row as u32, value);
                        *next += 1;
                    }
                }
            }
        });
        Ok(transposed)
    }
}
