//! The shapes of tiles, on the host and on a device.

use std::ops::Range;

use crate::matrix::{Precision, Uplo};

/// Columns on a device start at multiples of this, which cuBLAS's fastest kernels need.
const COLUMN_ALIGNMENT: usize = 128;

/// What a tile holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Scalar(Precision),
    /// A 32-bit row number that counts from 1 at the top of its panel, as cuSOLVER's pivots and `info` do.
    Index,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::Scalar(precision) => precision.bytes(),
            Self::Index => size_of::<u32>(),
        }
    }
}

/// A column-major tile, which is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub element: Element,
    pub rows: usize,
    pub cols: usize,
    /// If set, the other triangle is not ours, and copies leave it alone.
    pub triangle: Option<Uplo>,
}

/// A part of a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rect {
    pub rows: Range<usize>,
    pub cols: Range<usize>,
}

impl Rect {
    pub fn area(&self) -> usize {
        self.rows.len() * self.cols.len()
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        meet(&self.rows, &other.rows) && meet(&self.cols, &other.cols)
    }
}

impl Layout {
    pub fn whole(self) -> Rect {
        Rect { rows: 0..self.rows, cols: 0..self.cols }
    }

    pub fn bytes(self) -> usize {
        self.rows * self.cols * self.element.bytes()
    }

    /// The size of a part, as if it were a tile.
    pub fn of_part(self, part: &Rect) -> Self {
        Self { rows: part.rows.len(), cols: part.cols.len(), ..self }
    }

    /// Bytes from one column to the next on a device.
    pub fn pitch(self) -> usize {
        (self.rows * self.element.bytes()).next_multiple_of(COLUMN_ALIGNMENT)
    }

    pub fn device_bytes(self) -> usize {
        self.pitch() * self.cols
    }

    /// The rows and columns of a part that fills a staging buffer.
    fn chunk_shape(self, chunk_bytes: usize) -> (usize, usize) {
        let elements = (chunk_bytes / self.element.bytes()).max(1);
        let rows = self.rows.min(elements);
        (rows, elements / rows)
    }

    pub fn chunk_count(self, chunk_bytes: usize) -> usize {
        let (rows, cols) = self.chunk_shape(chunk_bytes);
        self.rows.div_ceil(rows) * self.cols.div_ceil(cols)
    }

    pub fn chunk(self, chunk_bytes: usize, index: usize) -> Rect {
        let (rows, cols) = self.chunk_shape(chunk_bytes);
        let stacked = self.rows.div_ceil(rows);
        let (row, col) = (index % stacked * rows, index / stacked * cols);
        Rect { rows: row..self.rows.min(row + rows), cols: col..self.cols.min(col + cols) }
    }
}

/// A tile in a device's reserved memory.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub offset: usize,
    pub layout: Layout,
}

impl Buffer {
    pub fn whole(self) -> Window {
        Window { buffer: self, part: self.layout.whole() }
    }

    pub(super) fn end(self) -> usize {
        self.offset + self.layout.device_bytes()
    }
}

/// A part of a tile on a device.
#[derive(Clone, Debug)]
pub struct Window {
    pub buffer: Buffer,
    pub part: Rect,
}

impl Window {
    /// Where it starts in the reserved memory.
    pub(super) fn offset(&self) -> usize {
        let Self { buffer: Buffer { offset, layout }, part } = self;
        offset + part.cols.start * layout.pitch() + part.rows.start * layout.element.bytes()
    }

    /// The size of one of its columns, and their number.
    pub(super) fn lines(&self) -> (usize, usize) {
        (self.part.rows.len() * self.buffer.layout.element.bytes(), self.part.cols.len())
    }
}

/// How an array is cut into tiles.
#[derive(Clone, Debug)]
pub struct Grid {
    pub element: Element,
    /// Where each row of tiles starts, and then where the last ends.
    pub row_cuts: Vec<usize>,
    pub col_cuts: Vec<usize>,
    /// The part that is ours. Tiles that the diagonal crosses must be tall for a lower one, and wide for an upper one.
    pub triangle: Option<Uplo>,
}

impl Grid {
    /// The cuts of `range` into lengths of `step`; the last may be shorter.
    pub fn cuts(range: Range<usize>, step: usize) -> Vec<usize> {
        range.clone().step_by(step).chain([range.end]).collect()
    }

    /// Rows and columns of the array.
    pub fn size(&self) -> (usize, usize) {
        (self.row_cuts[self.row_cuts.len() - 1], self.col_cuts[self.col_cuts.len() - 1])
    }

    /// Rows and columns of tiles.
    pub fn shape(&self) -> (usize, usize) {
        (self.row_cuts.len() - 1, self.col_cuts.len() - 1)
    }

    /// A tile's first row, first column and layout. One that the diagonal crosses starts on it.
    pub fn tile(&self, row: usize, col: usize) -> (usize, usize, Layout) {
        let ([top, bottom], [left, right]) =
            ([row, row + 1].map(|at| self.row_cuts[at]), [col, col + 1].map(|at| self.col_cuts[at]));
        assert!(top < bottom && left < right, "cuts must increase");
        let corner = top.max(left);
        let triangle = self.triangle.filter(|_| corner < bottom.min(right));
        let (top, left) = if triangle.is_some() { (corner, corner) } else { (top, left) };
        (top, left, Layout { element: self.element, rows: bottom - top, cols: right - left, triangle })
    }

    /// All the tiles, column by column.
    pub fn tiles(&self) -> impl Iterator<Item = (usize, usize, Layout)> {
        let (rows, cols) = self.shape();
        (0..cols).flat_map(move |col| (0..rows).map(move |row| self.tile(row, col)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_fit_their_buffer_and_cover_the_tile_once() {
        for (rows, cols, chunk_bytes) in [(1, 1, 64), (7, 5, 64), (3, 11, 64), (20, 3, 64), (8, 8, 64), (9, 9, 4096)] {
            let layout = Layout { element: Element::Scalar(Precision::D), rows, cols, triangle: None };
            let mut visits = vec![0; rows * cols];
            for part in (0..layout.chunk_count(chunk_bytes)).map(|index| layout.chunk(chunk_bytes, index)) {
                assert!((1..=chunk_bytes / 8).contains(&part.area()));
                part.cols.for_each(|col| part.rows.clone().for_each(|row| visits[col * rows + row] += 1));
            }
            assert_eq!(visits, vec![1; rows * cols]);
        }
    }
}
