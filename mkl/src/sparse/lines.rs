//! The rows of a form of a matrix: the caller's own if they will do, and otherwise a copy.

use std::marker::PhantomData;
use std::ops::Range;

use tenon::context::Ctx;
use tenon::machine::zeroed;
use tenon::matrix::Scalar;
use tenon::sparse::{Bounds, Csr, Rows, shares};

use super::{Form, Format, INVALID, Matrix, status};
use crate::ints::{Int, Ints, slice};
use crate::{Result, require};

/// Compressed lines that no one has checked. Indices count from `base`.
#[derive(Clone, Copy)]
pub struct Lines<'a, T, I> {
    pub count: usize,
    pub base: usize,
    bounds: [Ints; 2],
    indices: *const I,
    values: *const T,
    borrow: PhantomData<&'a T>,
}

// SAFETY: it only reads.
unsafe impl<T: Sync, I: Sync> Sync for Lines<'_, T, I> {}

impl<'a, T: Scalar, I: Int> Lines<'a, T, I> {
    /// # Safety
    /// For `'a`, the bounds of `count` lines must exist, and all entries that they claim.
    pub unsafe fn new(count: usize, base: usize, bounds: [Ints; 2], indices: *const I, values: *const T) -> Self {
        Self { count, base, bounds, indices, values, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn entries(self, line: usize) -> Result<Range<usize>> {
        require(line < self.count, INVALID)?;
        // SAFETY: the promise of `new`.
        let (begin, end) = unsafe { (self.bounds[0].get(line), self.bounds[1].get(line)) };
        require(self.base as isize <= begin && begin <= end, INVALID)?;
        Ok(begin as usize - self.base..end as usize - self.base)
    }

    #[inline(always)]
    pub fn line(self, line: usize) -> Result<(&'a [I], &'a [T])> {
        let entries = self.entries(line)?;
        // SAFETY: the promise of `new`.
        Ok(unsafe {
            (
                slice(self.indices.wrapping_add(entries.start), entries.len()),
                slice(self.values.wrapping_add(entries.start), entries.len()),
            )
        })
    }
}

impl<'a, T: Scalar> From<Rows<'a, T>> for Lines<'a, T, u32> {
    fn from(rows: Rows<'a, T>) -> Self {
        let bounds = match rows.bounds {
            Bounds::Narrow(bounds) => bounds.map(|each| Ints::new(each.as_ptr())),
            Bounds::Wide(bounds) => bounds.map(|each| Ints::new(each.as_ptr())),
        };
        // SAFETY: all `Rows` here are checked, or made by us.
        unsafe { Self::new(rows.rows(), rows.base as usize, bounds, rows.columns.as_ptr(), rows.values.as_ptr()) }
    }
}

/// Rows that are known to be sound. They may be out of order, and repeat a column.
pub enum Held<'a, T> {
    Borrowed(Rows<'a, T>),
    Copied { cols: usize, arrays: (Vec<usize>, Vec<u32>, Vec<T>) },
}

impl<T: Scalar> Held<'_, T> {
    pub fn view(&self) -> Rows<'_, T> {
        match self {
            Self::Borrowed(rows) => *rows,
            Self::Copied { cols, arrays: (starts, columns, values) } => Rows {
                cols: *cols,
                base: 0,
                bounds: Bounds::Wide([&starts[..starts.len() - 1], &starts[1..]]),
                columns,
                values,
            },
        }
    }
}

/// Sorts the rows, and adds up repeated entries.
pub fn tidied<T: Scalar>(ctx: Ctx, rows: Rows<T>) -> Result<Csr<T>> {
    let shape = [rows.rows(), rows.cols];
    Csr::from_sums(ctx.for_bytes(4 * rows.bytes()), shape, 0, |row, sum, _| sum.extend(rows.iter_row(row)))
        .map_err(status)
}

impl<T: Scalar> Matrix<T> {
    /// Whether the stored lines are the rows of this form, if it is general.
    pub fn has_rows_of(&self, form: Form) -> bool {
        self.format == if form.is_transposed { Format::Csc } else { Format::Csr }
    }

    /// The lines of CSR or CSC with 32-bit integers, after a check of all indices.
    fn checked_lines(&self, ctx: Ctx) -> Result<Rows<'_, T>> {
        let (lines, ctx) = (self.lines::<u32>(), ctx.for_bytes(self.bytes() / 2));
        let (cols, base) = (self.blocks[usize::from(self.format == Format::Csr)], self.base as u32);
        let mut parts: Vec<_> = shares(ctx, lines.count).map(|share| (share, 0)).collect();
        super::try_each(ctx, &mut parts, |(share, last)| {
            let check = |run: Range<usize>| {
                // SAFETY: some lines claim these entries.
                let indices = unsafe { slice(lines.indices.wrapping_add(run.start), run.len()) };
                require(
                    indices.iter().fold(true, |is_good, index| is_good & (index.wrapping_sub(base) < cols as u32)),
                    INVALID,
                )
            };
            // Lines that follow each other are checked as one run.
            let mut run = 0..0;
            for line in share.clone() {
                let entries = lines.entries(line)?;
                if entries.start != run.end {
                    *last = run.end.max(*last);
                    check(std::mem::replace(&mut run, entries.clone()))?;
                }
                run.end = entries.end;
            }
            *last = run.end.max(*last);
            check(run)
        })?;
        let len = parts.iter().map(|&(_, last)| last).max().unwrap_or(0);
        // SAFETY: a line ends at `len`, so the arrays are that long.
        let (bounds, columns, values) = unsafe {
            (
                lines.bounds.map(|each| slice(each.start(), lines.count)),
                slice(lines.indices, len),
                slice(lines.values, len),
            )
        };
        Ok(Rows { cols, base, bounds: Bounds::Narrow(bounds), columns, values })
    }

    pub fn rows(&self, ctx: Ctx, form: Form) -> Result<Held<'_, T>> {
        let ([rows, cols], is_plain) = (form.shape(self), form.is_general() && !self.is_wide());
        if let Some(prepared) = self.preparation.find(form) {
            return Ok(Held::Borrowed(prepared.csr.view()));
        } else if is_plain && self.has_rows_of(form) && !(T::IS_COMPLEX && form.is_conjugated) {
            return self.checked_lines(ctx).map(Held::Borrowed);
        } else if is_plain && self.has_rows_of(form.transposed_if(true)) {
            let mut arrays = self.checked_lines(ctx)?.transpose(ctx).map_err(status)?.into_arrays();
            arrays.2.iter_mut().for_each(|value| *value = value.conj_if(form.is_conjugated));
            return Ok(Held::Copied { cols, arrays });
        }
        // A counting sort. While it fills, each row's next place is kept one further on.
        let (mut starts, all, ones) =
            (zeroed::<usize>(rows + 2).map_err(status)?, 0..self.line_count(), 0..form.ones(self));
        self.visit(all.clone(), |row, col, value| form.spread(row, col, value, |row, _, _| starts[row + 2] += 1))?;
        (0..rows).for_each(|row| starts[row + 2] += starts[row + 1] + usize::from(ones.contains(&row)));
        let (mut columns, mut values) =
            (zeroed(starts[rows + 1]).map_err(status)?, zeroed(starts[rows + 1]).map_err(status)?);
        let mut put = |row: usize, col: usize, value: T| {
            (columns[starts[row + 1]], values[starts[row + 1]]) = (col as u32, value);
            starts[row + 1] += 1;
        };
        self.visit(all, |row, col, value| form.spread(row, col, value, &mut put))?;
        ones.for_each(|row| put(row, row, T::ONE));
        starts.pop();
        Ok(Held::Copied { cols, arrays: (starts, columns, values) })
    }

    pub fn csr(&self, ctx: Ctx, form: Form) -> Result<Csr<T>> {
        tidied(ctx, self.rows(ctx, form)?.view())
    }
}
