//! Products of sparse matrices, row by row (Gustavson's method).

use std::sync::Mutex;

use super::csr::shares;
use super::{Csr, Error, Rows};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Scalar;

/// A sparse row under construction. It takes memory only around the columns that are touched.
pub struct RowSum<T> {
    sums: Vec<T>,
    is_listed: Vec<u8>,
    listed: Vec<u32>,
    len: usize,
    /// Where each column was listed in the last row that had to be sorted, after the column itself.
    order: Vec<u64>,
}

impl<T: Scalar> RowSum<T> {
    pub fn new(cols: usize) -> Result<Self, Error> {
        Ok(Self { sums: zeroed(cols)?, is_listed: zeroed(cols)?, listed: zeroed(cols + 1)?, len: 0, order: Vec::new() })
    }

    /// Adds `factor` times a row.
    #[inline(always)]
    pub fn add(&mut self, factor: T, (columns, values): (&[u32], &[T])) {
        self.extend(columns.iter().zip(values).map(|(&col, &value)| (col as usize, factor * value)));
    }

    /// Adds each value in its column. No branch asks whether a column is new, since none would be predicted.
    #[inline(always)]
    pub fn extend(&mut self, entries: impl Iterator<Item = (usize, T)>) {
        let (sums, listed, mut len) = (&mut self.sums[..], &mut self.listed[..], self.len);
        let is_listed = &mut self.is_listed[..sums.len()];
        entries.for_each(|(col, value)| {
            sums[col] += value;
            listed[len] = col as u32;
            len += usize::from(1 - is_listed[col]);
            is_listed[col] = 1;
        });
        self.len = len;
    }

    /// Writes out the row in order, which leaves it empty. Neighbouring rows of a grid are sorted by the same permutation.
    #[inline]
    fn drain_sorted(&mut self, columns: &mut [u32], values: &mut [T]) -> Result<(), Error> {
        let listed = &self.listed[..std::mem::take(&mut self.len)];
        let permute = |order: &[u64], columns: &mut [u32]| {
            columns.iter_mut().zip(order).for_each(|(col, &key)| *col = listed[key as u32 as usize])
        };
        let is_alike = self.order.len() == listed.len();
        if is_alike {
            permute(&self.order, columns);
        }
        if !is_alike || !columns.is_sorted() {
            self.order.clear();
            self.order.try_reserve(listed.len())?;
            self.order.extend(listed.iter().zip(0..).map(|(&col, at)| u64::from(col) << 32 | at));
            self.order.sort_unstable();
            permute(&self.order, columns);
        }
        for (&col, value) in columns.iter().zip(values) {
            self.is_listed[col as usize] = 0;
            *value = std::mem::replace(&mut self.sums[col as usize], T::ZERO);
        }
        Ok(())
    }

    /// Gives away each column and sum, which leaves the row empty.
    #[inline(always)]
    pub fn drain(&mut self, mut take: impl FnMut(u32, T)) {
        for &col in &self.listed[..std::mem::take(&mut self.len)] {
            self.is_listed[col as usize] = 0;
            take(col, std::mem::replace(&mut self.sums[col as usize], T::ZERO));
        }
    }
}

/// Consecutive rows, before their place in the whole is known.
struct Part<T> {
    lengths: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> Part<T> {
    fn push(&mut self, row: &mut RowSum<T>) -> Result<(), Error> {
        self.columns.try_reserve(row.len)?;
        self.values.try_reserve(row.len)?;
        self.lengths.push(row.len as u32);
        let first = self.columns.len();
        self.columns.resize(first + row.len, 0);
        self.values.resize(first + row.len, T::ZERO);
        row.drain_sorted(&mut self.columns[first..], &mut self.values[first..])
    }
}

impl<T: Scalar> Csr<T> {
    /// The matrix whose rows `build(row, sum, spare)` adds up, with the help of a spare row of `spare_cols` columns.
    pub fn from_sums(
        ctx: Ctx,
        [rows, cols]: [usize; 2],
        spare_cols: usize,
        build: impl Fn(usize, &mut RowSum<T>, &mut RowSum<T>) + Sync,
    ) -> Result<Self, Error> {
        let idle = Mutex::new(Vec::new());
        let build_part = |rows: std::ops::Range<usize>| {
            let recycled = idle.lock().unwrap().pop();
            let (mut sum, mut spare) = match recycled {
                Some(pair) => pair,
                None => (RowSum::new(cols)?, RowSum::new(spare_cols)?),
            };
            let mut part = Part { lengths: Vec::new(), columns: Vec::new(), values: Vec::new() };
            part.lengths.try_reserve_exact(rows.len())?;
            for row in rows {
                build(row, &mut sum, &mut spare);
                part.push(&mut sum)?;
            }
            idle.lock().unwrap().push((sum, spare));
            Ok(part)
        };
        let mut parts: Vec<_> = shares(ctx, rows).map(|rows| (rows, Err(Error::OutOfMemory))).collect();
        ctx.for_each(&mut parts, |(rows, part)| *part = build_part(rows.clone()));
        let parts = parts.into_iter().map(|(_, part)| part).collect::<Result<Vec<_>, _>>()?;

        let mut lengths = parts.iter().flat_map(|part| &part.lengths);
        let mut matrix = Self::with_lengths(rows, cols, |_| *lengths.next().unwrap() as usize)?;
        matrix.fill_shares(ctx, |rows, _, columns, values| {
            let part = &parts[rows.start / parts[0].lengths.len()];
            columns.copy_from_slice(&part.columns);
            values.copy_from_slice(&part.values);
            Ok(())
        })?;
        Ok(matrix)
    }

    /// `self` · `right`
    pub fn product(&self, ctx: Ctx, right: &Self) -> Result<Self, Error> {
        self.view().product(ctx, right.view())
    }

    /// `left` · `self` · `right`, with no more of the inner product in memory than one row.
    pub fn galerkin(&self, ctx: Ctx, left: &Self, right: &Self) -> Result<Self, Error> {
        assert!(left.cols == self.rows() && self.cols == right.rows());
        Self::from_sums(ctx.for_bytes(8 * self.bytes()), [left.rows(), right.cols], self.cols, |row, sum, inner| {
            left.iter_row(row).for_each(|(middle, factor)| inner.add(factor, self.row(middle)));
            inner.drain(|middle, factor| sum.add(factor, right.row(middle as usize)));
        })
    }
}

impl<T: Scalar> Rows<'_, T> {
    /// `self` · `right`. A first pass counts the entries, so that the second can write them in their places.
    pub fn product(self, ctx: Ctx, right: Rows<T>) -> Result<Csr<T>, Error> {
        assert_eq!(self.cols, right.rows());
        let (ctx, mut lengths) = (ctx.for_bytes(4 * self.bytes()), zeroed::<u32>(self.rows())?);
        let mut rest = &mut lengths[..];
        let mut parts: Vec<_> =
            shares(ctx, self.rows()).map(|rows| (rest.split_off_mut(..rows.len()).unwrap(), rows, Ok(()))).collect();
        ctx.for_each(&mut parts, |(lengths, rows, outcome)| {
            let Ok(mut last_rows) = zeroed::<u32>(right.cols + 1).map_err(|error| *outcome = Err(error)) else {
                return;
            };
            for (length, row) in lengths.iter_mut().zip(rows.clone()) {
                let (stamp, mut count) = (row as u32 + 1, 0);
                for (inner, _) in self.iter_row(row) {
                    for &col in right.row(inner).0 {
                        count += u32::from(std::mem::replace(&mut last_rows[col as usize], stamp) != stamp);
                    }
                }
                *length = count;
            }
        });
        parts.into_iter().try_for_each(|part| part.2)?;
        let mut product = Csr::with_lengths(self.rows(), right.cols, |row| lengths[row] as usize)?;
        product.fill_shares(ctx, |rows, starts, columns, values| {
            let (mut sum, first) = (RowSum::new(right.cols)?, starts[rows.start]);
            rows.into_iter().try_for_each(|row| {
                for (inner, factor) in self.iter_row(row) {
                    sum.extend(right.iter_row(inner).map(|(col, value)| (col, factor * value)));
                }
                let entries = starts[row] - first..starts[row + 1] - first;
                sum.drain_sorted(&mut columns[entries.clone()], &mut values[entries])
            })
        })?;
        Ok(product)
    }
}
