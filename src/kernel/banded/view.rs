//! Band storage, seen with the rows and columns of the matrix that it holds.
//!
//! One element less than the array's stride leads along a row, so a block inside the band is an ordinary view.

use std::ops::{Index, IndexMut, Range};

use crate::kernel::vector::{Band, BandMut};
use crate::matrix::{MatMut, MatRef, Scalar, Uplo, VecMut};

/// Some columns of a band, exclusively. They keep their numbers when the view is cut.
pub struct BandedMut<'a, T> {
    /// Only the entries in the band are ours; the other addresses belong to neighbouring columns, or to no one.
    entries: MatMut<'a, T>,
    first: usize,
    below: usize,
    above: usize,
}

impl<'a, T: Scalar> BandedMut<'a, T> {
    /// The matrix of `rows` rows whose diagonals are the rows of `array`, with `above` of them over the main one.
    #[inline]
    pub fn new(mut array: MatMut<'a, T>, rows: usize, above: usize) -> Self {
        assert!(array.as_ref().row_stride() == 1 && above < array.rows());
        let (cols, stride, below) = (array.cols(), array.as_ref().col_stride() - 1, array.rows() - 1 - above);
        // SAFETY: the entries in the band are distinct elements of `array`, and no others are used.
        let entries = unsafe { MatMut::from_raw_parts(array.as_mut_ptr().wrapping_add(above), rows, cols, 1, stride) };
        Self { entries, first: 0, below: below.min(rows.saturating_sub(1)), above: above.min(cols.saturating_sub(1)) }
    }

    /// The stored triangle of a square band as a lower one: an upper triangle is transposed.
    #[inline]
    pub fn lower_triangle(array: MatMut<'a, T>, uplo: Uplo) -> Self {
        let (order, width) = (array.cols(), array.rows() - 1);
        if uplo == Uplo::Lower {
            return Self::new(array, order, 0);
        }
        let upper = Self::new(array, order, width);
        Self { entries: upper.entries.transpose(), first: 0, below: upper.above, above: 0 }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.entries.rows()
    }

    #[inline(always)]
    pub fn cols(&self) -> Range<usize> {
        self.first..self.first + self.entries.cols()
    }

    /// The number of diagonals under the main one.
    #[inline(always)]
    pub fn below(&self) -> usize {
        self.below
    }

    #[inline(always)]
    pub fn above(&self) -> usize {
        self.above
    }

    #[inline(always)]
    pub fn has_contiguous_cols(&self) -> bool {
        self.entries.as_ref().row_stride() == 1
    }

    /// The rows that `col` has in the band.
    #[inline(always)]
    pub fn rows_of(&self, col: usize) -> Range<usize> {
        col.saturating_sub(self.above).min(self.rows())..self.rows().min(col + self.below + 1)
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> BandedMut<'_, T> {
        self.col_range(self.cols())
    }

    #[inline(always)]
    pub fn col_range(&mut self, cols: Range<usize>) -> BandedMut<'_, T> {
        let entries = self.entries.col_range(cols.start - self.first..cols.end - self.first);
        BandedMut { entries, first: cols.start, below: self.below, above: self.above }
    }

    /// Cuts off the first `count` columns and keeps the rest.
    #[inline(always)]
    pub fn take_cols(&mut self, count: usize) -> Self {
        self.first += count;
        Self { entries: self.entries.take_cols(count), first: self.first - count, below: self.below, above: self.above }
    }

    /// A block that lies in the band.
    #[inline(always)]
    pub fn block(&mut self, rows: Range<usize>, cols: Range<usize>) -> MatMut<'_, T> {
        let is_inside = rows.end <= cols.start + self.below + 1 && cols.end <= rows.start + self.above + 1;
        assert!(is_inside || rows.is_empty() || cols.is_empty());
        self.entries.block(rows, cols.start - self.first..cols.end - self.first)
    }

    #[inline(always)]
    pub fn column(&mut self, rows: Range<usize>, col: usize) -> VecMut<'_, T> {
        self.block(rows, col..col + 1).into_col(0)
    }

    /// Our columns from their diagonal down to row `end`. As with any triangle, the other one must not be used.
    #[inline(always)]
    pub fn trapezoid(&mut self, end: usize) -> MatMut<'_, T> {
        assert!(end <= self.first + self.below + 1);
        self.entries.row_range(self.first..end)
    }

    /// The address of entry (0, 0) of a view that is not cut, and its row and column strides.
    #[inline(always)]
    pub(super) fn layout(&mut self) -> (*mut T, isize, isize) {
        assert!(self.first == 0);
        (self.entries.as_mut_ptr(), self.entries.as_ref().row_stride(), self.entries.as_ref().col_stride())
    }
}

impl<T: Scalar> Index<(usize, usize)> for BandedMut<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, (row, col): (usize, usize)) -> &T {
        assert!(row <= col + self.below && col <= row + self.above);
        &self.entries[(row, col - self.first)]
    }
}

impl<T: Scalar> IndexMut<(usize, usize)> for BandedMut<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut T {
        assert!(row <= col + self.below && col <= row + self.above);
        &mut self.entries[(row, col - self.first)]
    }
}

impl<'a, T: Scalar> Band<'a, T> {
    /// The triangle whose diagonals are the rows of `array`.
    #[inline]
    pub fn of_diagonals(array: MatRef<'a, T>, uplo: Uplo) -> Self {
        assert!(array.row_stride() == 1 && array.col_stride() > 0 && array.rows() > 0);
        let widths = if uplo == Uplo::Lower { [array.rows() - 1, 0] } else { [0, array.rows() - 1] };
        // SAFETY: the entries in the band are elements of `array`.
        let band = unsafe { Self::banded(array.as_ptr(), [array.cols(); 2], widths, array.col_stride() as usize) };
        band.conj_if(array.is_conjugated())
    }

    /// The triangle whose columns follow each other in `entries`.
    #[inline]
    pub fn of_packed(entries: &'a [T], order: usize, uplo: Uplo) -> Self {
        assert!(order.checked_mul(order + 1).is_some_and(|twice| twice / 2 == entries.len()));
        // SAFETY: the triangle is exactly the slice.
        unsafe { Self::packed(entries.as_ptr(), order, uplo) }
    }
}

impl<'a, T: Scalar> BandMut<'a, T> {
    /// As [`Band::of_packed`].
    #[inline]
    pub fn of_packed(entries: &'a mut [T], order: usize, uplo: Uplo) -> Self {
        assert!(order.checked_mul(order + 1).is_some_and(|twice| twice / 2 == entries.len()));
        // SAFETY: the triangle is exactly the slice, which is exclusive.
        unsafe { Self::new(Band::packed(entries.as_mut_ptr(), order, uplo)) }
    }
}
