//! Compressed row storage: the form in which matrices are built, examined and multiplied with each other.

use std::ops::Range;

use super::pass::sweep;
use super::{Bounds, Error, Rows};
use crate::context::Ctx;
use crate::kernel::SparseRows;
use crate::machine::zeroed;
use crate::matrix::{Real, Scalar};

/// The most rows or columns of a matrix on one process. The number of entries has no limit.
pub const MAX_ORDER: usize = i32::MAX as usize;

/// A matrix whose rows list their entries by ascending column, each column once.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr<T> {
    pub(super) cols: usize,
    pub(super) starts: Vec<usize>,
    pub(super) columns: Vec<u32>,
    pub(super) values: Vec<T>,
}

/// Refuses a matrix that is past the limit.
pub fn check_shape(rows: usize, cols: usize) -> Result<(), Error> {
    match rows.max(cols) <= MAX_ORDER {
        true => Ok(()),
        false => Err(Error::BadArgument(format!("{rows} by {cols} is past the limit of {MAX_ORDER} rows or columns"))),
    }
}

/// Cuts `0..rows` into enough ranges to keep the threads busy.
pub fn shares(ctx: Ctx, rows: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let len = rows.div_ceil(if ctx.threads() == 1 { 1 } else { 4 * ctx.threads() }).max(1);
    (0..rows).step_by(len).map(move |first| first..rows.min(first + len))
}

impl<T: Scalar> Csr<T> {
    /// A matrix with room for `len(row)` entries in each row, all still in column 0.
    pub(super) fn with_lengths(rows: usize, cols: usize, mut len: impl FnMut(usize) -> usize) -> Result<Self, Error> {
        check_shape(rows, cols)?;
        let mut starts = zeroed::<usize>(rows + 1)?;
        for row in 0..rows {
            starts[row + 1] = starts[row] + len(row);
        }
        Ok(Self { cols, columns: zeroed(starts[rows])?, values: zeroed(starts[rows])?, starts })
    }

    /// Calls `work` with some rows at a time, the starts of all rows, and those rows' columns and values.
    pub(super) fn fill_shares(
        &mut self,
        ctx: Ctx,
        work: impl Fn(Range<usize>, &[usize], &mut [u32], &mut [T]) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let ranges: Vec<_> = shares(ctx, self.rows()).collect();
        let (starts, mut columns, mut values) = (&self.starts, &mut self.columns[..], &mut self.values[..]);
        let mut results = vec![Ok(()); ranges.len()];
        let parts = ranges.into_iter().zip(&mut results).map(|(rows, result)| {
            let len = starts[rows.end] - starts[rows.start];
            (rows, columns.split_off_mut(..len).unwrap(), values.split_off_mut(..len).unwrap(), result)
        });
        ctx.for_each(parts, |(rows, columns, values, result)| *result = work(rows, starts, columns, values));
        results.into_iter().collect()
    }

    /// The matrix whose row i has `len(i)` entries, which `fill(i, columns, values)` writes by ascending column.
    pub fn from_fn(
        ctx: Ctx,
        [rows, cols]: [usize; 2],
        len: impl FnMut(usize) -> usize,
        fill: impl Fn(usize, &mut [u32], &mut [T]) + Sync,
    ) -> Result<Self, Error> {
        let mut matrix = Self::with_lengths(rows, cols, len)?;
        matrix.fill_shares(ctx.for_bytes(matrix.bytes()), |rows, starts, columns, values| {
            let first = starts[rows.start];
            for row in rows {
                let entries = starts[row] - first..starts[row + 1] - first;
                fill(row, &mut columns[entries.clone()], &mut values[entries]);
            }
            Ok(())
        })?;
        Ok(matrix)
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// How many entries are stored, zeros included.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.starts) + size_of_val(&*self.columns) + size_of_val(&*self.values)
    }

    /// The three arrays.
    pub fn arrays(&self) -> SparseRows<'_, T> {
        SparseRows { starts: &self.starts, columns: &self.columns, values: &self.values }
    }

    #[inline]
    pub fn view(&self) -> Rows<'_, T> {
        let bounds = Bounds::Wide([&self.starts[..self.rows()], &self.starts[1..]]);
        Rows { cols: self.cols, base: 0, bounds, columns: &self.columns, values: &self.values }
    }

    /// The starts of the rows, the columns and the values.
    pub fn into_arrays(self) -> (Vec<usize>, Vec<u32>, Vec<T>) {
        (self.starts, self.columns, self.values)
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// The columns and values of a row.
    #[inline]
    pub fn row(&self, row: usize) -> (&[u32], &[T]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.columns[entries.clone()], &self.values[entries])
    }

    /// Each column and value of a row.
    #[inline]
    pub fn iter_row(&self, row: usize) -> impl DoubleEndedIterator<Item = (usize, T)> + ExactSizeIterator + Clone {
        let (columns, values) = self.row(row);
        columns.iter().zip(values).map(|(&col, &value)| (col as usize, value))
    }

    pub fn row_len(&self, row: usize) -> usize {
        self.starts[row + 1] - self.starts[row]
    }

    pub fn get(&self, row: usize, col: usize) -> T {
        let (columns, values) = self.row(row);
        columns.binary_search(&(col as u32)).map_or(T::ZERO, |at| values[at])
    }

    pub fn diagonal(&self, ctx: Ctx) -> Result<Vec<T>, Error> {
        let mut diagonal = zeroed(self.rows())?;
        sweep(ctx.for_bytes(self.bytes()), self.rows(), [&mut diagonal], &mut [], &|rows, [diagonal], _| {
            diagonal.iter_mut().zip(rows).for_each(|(entry, row)| *entry = self.get(row, row));
        });
        Ok(diagonal)
    }

    /// Fails with the first row that holds a NaN or an infinity.
    pub fn check_finite(&self) -> Result<(), Error> {
        match self.values.iter().position(|value| !(value.re().to_f64().is_finite() && value.im().to_f64().is_finite()))
        {
            Some(at) => Err(Error::NotFiniteRow(self.starts.partition_point(|&start| start <= at) - 1)),
            None => Ok(()),
        }
    }

    pub fn has_pattern_of(&self, other: &Self) -> bool {
        self.cols == other.cols && self.starts == other.starts && self.columns == other.columns
    }

    /// The matrix on the same pattern whose entries are `value(row, col, entry)`.
    pub fn map<U: Scalar>(&self, ctx: Ctx, value: impl Fn(usize, usize, T) -> U + Sync) -> Result<Csr<U>, Error> {
        let fill = |row, columns: &mut [u32], values: &mut [U]| {
            columns.copy_from_slice(self.row(row).0);
            values.iter_mut().zip(self.iter_row(row)).for_each(|(new, (col, old))| *new = value(row, col, old));
        };
        Csr::from_fn(ctx, [self.rows(), self.cols], |row| self.row_len(row), fill)
    }

    /// The block of these columns, in this matrix's own memory.
    pub fn into_columns(mut self, cols: Range<usize>) -> Self {
        let (bounds, mut start, mut kept) = ([cols.start as u32, cols.end as u32], 0, 0);
        for end in &mut self.starts[1..] {
            let inside = match &self.columns[start..*end] {
                [first, .., last] if *first >= bounds[0] && *last < bounds[1] => [start, *end],
                columns => bounds.map(|bound| start + columns.partition_point(|&col| col < bound)),
            };
            if kept < inside[0] {
                self.columns.copy_within(inside[0]..inside[1], kept);
                self.values.copy_within(inside[0]..inside[1], kept);
            }
            let len = inside[1] - inside[0];
            if bounds[0] > 0 {
                self.columns[kept..kept + len].iter_mut().for_each(|col| *col -= bounds[0]);
            }
            kept += len;
            start = std::mem::replace(end, kept);
        }
        self.columns.truncate(kept);
        self.values.truncate(kept);
        self.columns.shrink_to_fit();
        self.values.shrink_to_fit();
        Self { cols: cols.len(), ..self }
    }

    pub fn transpose(&self, ctx: Ctx) -> Result<Self, Error> {
        self.view().transpose(ctx)
    }
}
