//! A symmetric matrix as the diagonals of its upper triangle, which suits stencils whose coefficients vary.
//!
//! A row finds its lower entries where an earlier row kept them, and still in cache. So a product takes half the
//! values and no indices from memory, and yet no two threads write to one row.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::context::Ctx;
use crate::kernel::{Isa, Slices, SparseRows};
use crate::machine::Buffer;
use crate::matrix::Real;
use crate::sparse::csr::shares;
use crate::sparse::pass::sweep;
use crate::sparse::{Csr, Error};

/// So many rows in the middle speak for the matrix.
const SAMPLE: usize = 2048;

/// Element i of the diagonal at offset d is the entry (i, i + d).
#[derive(Debug)]
pub struct Mirrored<T> {
    order: usize,
    /// Ascending from 0.
    offsets: Vec<usize>,
    stride: usize,
    values: Buffer<T>,
}

impl<T: Real> Mirrored<T> {
    /// `None` unless the matrix is exactly symmetric, and this saves a quarter of its slices' memory.
    pub fn new(ctx: Ctx, matrix: &Csr<T>) -> Result<Option<Self>, Error> {
        let Some(offsets) = promising_offsets(matrix)? else { return Ok(None) };
        // An odd number of cache lines past a page keeps the diagonals out of each other's cache sets.
        let stride = matrix.rows().next_multiple_of(4096 / size_of::<T>()) + 9 * 64 / size_of::<T>();
        let values = Buffer::zeroed(stride.saturating_mul(offsets.len()))?;
        let (ctx, mut mirrored) =
            (ctx.for_bytes(matrix.bytes()), Self { order: matrix.rows(), offsets, stride, values });
        // If each nonzero below the diagonal has its image, and those above are as many, then none is left over.
        let above = mirrored.fill_from_above(ctx, matrix);
        Ok((above.is_some() && above == mirrored.match_below(ctx, matrix)).then_some(mirrored))
    }

    /// Copies the upper triangle, and counts its nonzeros as `visit` does.
    fn fill_from_above(&mut self, ctx: Ctx, matrix: &Csr<T>) -> Option<usize> {
        let mut parts: Vec<_> = shares(ctx, self.order).map(|rows| (rows, Vec::new())).collect();
        for mut diagonal in self.values.chunks_mut(self.stride) {
            parts.iter_mut().for_each(|(rows, own)| own.push(diagonal.split_off_mut(..rows.len()).unwrap()));
        }
        let mut counts = vec![None; parts.len()];
        ctx.for_each(parts.into_iter().zip(&mut counts), |((rows, mut diagonals), count)| {
            *count = rows.enumerate().try_fold(0, |count, (at, row)| {
                let entries = matrix.iter_row(row).rev().take_while(|&(col, _)| col >= row);
                let store = |index: usize, value| {
                    diagonals[index][at] = value;
                    true
                };
                Some(count + visit(&self.offsets, entries.map(|(col, value)| (col - row, value)), store)?)
            });
        });
        counts.into_iter().sum()
    }

    /// Counts the nonzeros below the diagonal, if each equals its image.
    fn match_below(&self, ctx: Ctx, matrix: &Csr<T>) -> Option<usize> {
        let (values, mut total) = (&*self.values, [0.0]);
        sweep::<T, 0>(ctx, self.order, [], &mut total, &|mut rows, [], total| {
            let count = rows.try_fold(0, |count, row| {
                let entries = matrix.iter_row(row).take_while(|&(col, _)| col < row);
                let agrees = |index: usize, value| values[index * self.stride + row - self.offsets[index]] == value;
                Some(count + visit(&self.offsets, entries.map(|(col, value)| (row - col, value)), agrees)?)
            });
            total[0] += count.map_or(f64::NAN, |count| count as f64);
        });
        total[0].is_finite().then_some(total[0] as usize)
    }

    /// The memory that a product reads, besides its vectors.
    pub fn bytes(&self) -> usize {
        self.offsets.len() * self.order * size_of::<T>()
    }

    /// The entries of a diagonal in some `rows`, and the elements of x that they multiply.
    fn above<'a>(&'a self, index: usize, rows: &Range<usize>, x: &'a [T]) -> [&'a [T]; 2] {
        [&self.values[index * self.stride..], &x[self.offsets[index]..]].map(|whole| &whole[rows.clone()])
    }

    /// The same for its mirror image.
    fn below<'a>(&'a self, index: usize, rows: &Range<usize>, x: &'a [T]) -> [&'a [T]; 2] {
        let offset = self.offsets[index];
        [&self.values[index * self.stride..], x].map(|whole| &whole[rows.start - offset..rows.end - offset])
    }

    /// Adds both sides of `INPUTS / 4` diagonals from `first` on, none of which leaves the matrix in these rows.
    fn add_whole<const INPUTS: usize>(&self, isa: Isa, first: usize, rows: &Range<usize>, y: &mut [T], x: &[T]) {
        let sides = [Self::above, Self::below];
        let inputs: [_; INPUTS] = std::array::from_fn(|at| sides[at / 2 % 2](self, first + at / 4, rows, x)[at % 2]);
        isa.elementwise(y, inputs, |mut sum, inputs| {
            for at in 0..INPUTS / 4 {
                sum += inputs[4 * at] * inputs[4 * at + 1] + inputs[4 * at + 2] * inputs[4 * at + 3];
            }
            sum
        });
    }

    /// The rows of A x from `first_row` on, as many as fill `y`. Long runs are faster, while `y` stays in cache.
    pub fn multiply(&self, isa: Isa, first_row: usize, y: &mut [T], x: &[T]) {
        let rows = first_row..first_row + y.len();
        let whole = self.offsets.partition_point(|&offset| offset <= rows.start.min(self.order - rows.end));
        let [centre, own] = self.above(0, &rows, x);
        if whole == 1 {
            isa.elementwise(y, [centre, own], |_, [a, x]| a * x);
        } else {
            let ([upper, right], [lower, left]) = (self.above(1, &rows, x), self.below(1, &rows, x));
            isa.elementwise(y, [centre, own, upper, right, lower, left], |_, [a, x, b, y, c, z]| a * x + b * y + c * z);
        }
        // Three diagonals at a time are as many streams as the processor's prefetcher keeps up with.
        for first in (2..whole).step_by(3) {
            match whole - first {
                1 => self.add_whole::<4>(isa, first, &rows, y, x),
                2 => self.add_whole::<8>(isa, first, &rows, y, x),
                _ => self.add_whole::<12>(isa, first, &rows, y, x),
            }
        }
        for index in whole..self.offsets.len() {
            let offset = self.offsets[index];
            let (upper, lower) = (rows.start..rows.end.min(self.order - offset), rows.start.max(offset)..rows.end);
            let mut add = |rows: Range<usize>, inputs| {
                isa.elementwise(&mut y[rows.start - first_row..rows.end - first_row], inputs, |y, [a, x]| y + a * x);
            };
            if !upper.is_empty() {
                add(upper.clone(), self.above(index, &upper, x));
            }
            if !lower.is_empty() {
                add(lower.clone(), self.below(index, &lower, x));
            }
        }
    }
}

/// Shows `accept` the diagonal and value of each entry, which come by falling offset. Counts the nonzeros off the
/// main diagonal, unless an entry is refused or lies on none of the `offsets`.
#[inline(always)]
fn visit<T: Real>(
    offsets: &[usize],
    entries: impl Iterator<Item = (usize, T)>,
    mut accept: impl FnMut(usize, T) -> bool,
) -> Option<usize> {
    let (mut candidates, mut count) = (offsets.iter(), 0);
    for (offset, value) in entries {
        let index = candidates.rposition(|&candidate| candidate == offset)?;
        if !accept(index, value) {
            return None;
        }
        count += usize::from(offset > 0 && value != T::ZERO);
    }
    Some(count)
}

/// The sample's upper diagonals, if they would be smaller than its slices and it has no entry without an image.
fn promising_offsets<T: Real>(matrix: &Csr<T>) -> Result<Option<Vec<usize>>, Error> {
    if matrix.rows() != matrix.cols() || matrix.rows() < 8 * SAMPLE {
        return Ok(None);
    }
    let sample = matrix.rows() / 2..matrix.rows() / 2 + SAMPLE;
    let starts = &matrix.starts[sample.start..=sample.end];
    let mut offsets = BTreeSet::from([0]);
    for row in sample.clone() {
        if row == sample.start || !repeats_pattern(matrix, row) {
            offsets.extend(matrix.iter_row(row).map(|(col, _)| col.abs_diff(row)));
        }
        if offsets.len() * SAMPLE > 2 * (starts[SAMPLE] - starts[0]) {
            return Ok(None);
        }
    }
    let is_mirrored = |row| matrix.iter_row(row).all(|(col, value)| matrix.get(col, row) == value);
    let is_promising = sample.step_by(SAMPLE / 16 + 1).all(is_mirrored)
        && 4 * offsets.len() * SAMPLE * size_of::<T>()
            < 3 * Slices::new(SparseRows { starts, ..matrix.arrays() }, matrix.cols())?.bytes();
    Ok(is_promising.then(|| offsets.into_iter().collect()))
}

/// Whether a row lies on the diagonals of the row before it.
fn repeats_pattern<T: Real>(matrix: &Csr<T>, row: usize) -> bool {
    matrix.row(row).0.iter().copied().eq(matrix.row(row - 1).0.iter().map(|col| col + 1))
}
