//! The master's matrices: C := alpha·op(A)·op(B) + beta·C, as bytes in any of the four precisions.

use std::ops::Range;

use tenon::matrix::{C32, C64, Precision, Real, Scalar};

use super::job::Job;
use crate::memory::{bytes_of, values_in};
use crate::planning::schedule::Panel;

/// A column-major matrix.
pub struct Operand<Bytes> {
    pub bytes: Bytes,
    /// In elements.
    pub col_stride: usize,
}

pub struct Product<'a> {
    pub precision: Precision,
    /// m, n and k.
    pub shape: [usize; 3],
    /// `N`, `T` or `C`, for A and B.
    pub flags: [u8; 2],
    pub factors: [Operand<&'a [u8]>; 2],
    pub c: Operand<&'a mut [u8]>,
    pub alpha: C64,
    pub beta: C64,
}

impl Product<'_> {
    pub(super) fn job(&self, block: usize) -> Job {
        let [m, n, depth] = self.shape;
        Job { precision: self.precision, sides: [m, n], depth, block, flags: self.flags }
    }

    /// Where the columns of a block lie.
    fn columns(
        &self,
        col_stride: usize,
        [rows, cols]: [Range<usize>; 2],
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let size = self.precision.bytes();
        cols.map(move |col| (col * col_stride + rows.start) * size..(col * col_stride + rows.end) * size)
    }

    pub(super) fn append_block(&self, job: &Job, panel: Panel, step: usize, message: &mut Vec<u8>) {
        let Operand { bytes, col_stride } = self.factors[panel.side];
        self.columns(col_stride, job.block_ranges(panel, step)).for_each(|column| message.extend(&bytes[column]));
    }

    /// Adds a tile of op(A)·op(B) to its part of C. Without a tile, only scales that part.
    pub(super) fn update(&mut self, ranges: [Range<usize>; 2], tile: Option<&[u8]>) {
        let update_column = match self.precision {
            Precision::S => update_column::<f32>,
            Precision::D => update_column::<f64>,
            Precision::C => update_column::<C32>,
            Precision::Z => update_column::<C64>,
        };
        for (col, column) in self.columns(self.c.col_stride, ranges).enumerate() {
            let sums = tile.map(|tile| &tile[col * column.len()..][..column.len()]);
            update_column(&mut self.c.bytes[column], sums, [self.alpha, self.beta]);
        }
    }
}

fn update_column<T: Scalar>(column: &mut [u8], sums: Option<&[u8]>, scalars: [C64; 2]) {
    let [alpha, beta] = scalars.map(|scalar| T::from_parts(T::Real::from_f64(scalar.re), T::Real::from_f64(scalar.im)));
    // One leaves an infinity as it is, and zero discards a NaN.
    let times = |factor: T, value: T| if factor == T::ONE { value } else { factor * value };
    let mut sums = sums.map(values_in::<T>);
    for place in column.chunks_exact_mut(size_of::<T>()) {
        let old = values_in(place).next().filter(|_| beta != T::ZERO).map_or(T::ZERO, |old| times(beta, old));
        let new = sums.as_mut().and_then(Iterator::next).map_or(old, |sum| old + times(alpha, sum));
        place.copy_from_slice(bytes_of(&[new]));
    }
}
