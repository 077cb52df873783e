//! Strided matrix views. Transposition, reversal and conjugation move no data.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use super::{Scalar, VecMut, VecRef};

/// A shared view. Reads through it are conjugated if the view is.
#[derive(Clone, Copy, Debug)]
pub struct MatRef<'a, T> {
    start: *const T,
    rows: usize,
    cols: usize,
    row_stride: isize,
    col_stride: isize,
    /// 0 or 1. A `bool` would leave padding, and each copy of that would wait for the narrower store that made it.
    conjugated: usize,
    borrow: PhantomData<&'a T>,
}

/// An exclusive view. It splits into disjoint parts, which threads may work on side by side.
#[derive(Debug)]
pub struct MatMut<'a, T> {
    /// Never conjugated.
    view: MatRef<'a, T>,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: a `MatRef` is a shared borrow of its elements, and a `MatMut` an exclusive one.
unsafe impl<T: Send + Sync> Send for MatRef<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for MatRef<'_, T> {}

impl<'a, T: Scalar> MatRef<'a, T> {
    /// The view whose element (i, j) is at `start + i * row_stride + j * col_stride`.
    ///
    /// # Safety
    /// For `'a`, every element that is read must be valid and not written by anyone.
    #[inline(always)]
    pub unsafe fn from_raw_parts(
        start: *const T,
        rows: usize,
        cols: usize,
        row_stride: isize,
        col_stride: isize,
    ) -> Self {
        Self { start, rows, cols, row_stride, col_stride, conjugated: 0, borrow: PhantomData }
    }

    /// Views `data` as column-major, with `stride` elements from one column to the next.
    #[inline]
    pub fn from_columns(data: &'a [T], rows: usize, cols: usize, stride: usize) -> Self {
        assert_fits(data.len(), rows, cols, stride);
        // SAFETY: every element lies in the borrowed slice.
        unsafe { Self::from_raw_parts(data.as_ptr(), rows, cols, 1, stride as isize) }
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn cols(self) -> usize {
        self.cols
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    /// Elements from one row to the next.
    #[inline(always)]
    pub fn row_stride(self) -> isize {
        self.row_stride
    }

    /// Elements from one column to the next.
    #[inline(always)]
    pub fn col_stride(self) -> isize {
        self.col_stride
    }

    #[inline(always)]
    pub fn is_conjugated(self) -> bool {
        T::IS_COMPLEX && self.conjugated != 0
    }

    #[inline(always)]
    pub fn has_contiguous_cols(self) -> bool {
        self.row_stride == 1 || self.rows <= 1
    }

    #[inline(always)]
    pub fn has_contiguous_rows(self) -> bool {
        self.transpose().has_contiguous_cols()
    }

    /// All the entries as one column, if the columns are contiguous and follow each other without a gap.
    #[inline(always)]
    pub fn as_one_column(self) -> Option<Self> {
        let is_dense = self.row_stride == 1 && self.col_stride == self.rows as isize;
        is_dense.then(|| Self { rows: self.rows * self.cols, cols: 1, ..self })
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *const T {
        self.start
    }

    /// The address of (`row`, `col`), unchecked.
    #[inline(always)]
    pub fn ptr_at(self, row: usize, col: usize) -> *const T {
        self.start.wrapping_offset(row as isize * self.row_stride + col as isize * self.col_stride)
    }

    #[inline(always)]
    pub fn get(self, row: usize, col: usize) -> T {
        assert!(row < self.rows && col < self.cols);
        // SAFETY: the element is in the view.
        unsafe { *self.ptr_at(row, col) }.conj_if(self.is_conjugated())
    }

    #[inline(always)]
    pub fn transpose(self) -> Self {
        Self { rows: self.cols, cols: self.rows, row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }

    #[inline(always)]
    pub fn conj_if(self, conjugate: bool) -> Self {
        Self { conjugated: self.conjugated ^ usize::from(conjugate), ..self }
    }

    #[inline(always)]
    pub fn adjoint(self) -> Self {
        self.transpose().conj_if(true)
    }

    /// The same view, rebuilt field by field. Passing this to a call lets the caller keep its own in registers. From
    /// memory, it would be copied in wide loads, each of which waits for the narrow stores that made it.
    #[inline(always)]
    pub fn afresh(self) -> Self {
        self.conj_if(false)
    }

    /// The columns in the opposite order.
    #[inline(always)]
    pub fn reverse_cols(self) -> Self {
        Self { start: self.ptr_at(0, self.cols.saturating_sub(1)), col_stride: -self.col_stride, ..self }
    }

    /// Rows and columns in the opposite order, which swaps the two triangles.
    #[inline(always)]
    pub fn reverse(self) -> Self {
        self.reverse_cols().transpose().reverse_cols().transpose()
    }

    #[inline(always)]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows && cols.start <= cols.end && cols.end <= self.cols);
        let start = self.ptr_at(rows.start, cols.start);
        Self { start, rows: rows.end - rows.start, cols: cols.end - cols.start, ..self }
    }

    #[inline(always)]
    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.block(rows, 0..self.cols)
    }

    #[inline(always)]
    pub fn col_range(self, cols: Range<usize>) -> Self {
        self.block(0..self.rows, cols)
    }

    /// The rows above `row`, and the rest.
    #[inline(always)]
    pub fn split_at_row(self, row: usize) -> (Self, Self) {
        (self.row_range(0..row), self.row_range(row..self.rows))
    }

    /// The columns left of `col`, and the rest.
    #[inline(always)]
    pub fn split_at_col(self, col: usize) -> (Self, Self) {
        (self.col_range(0..col), self.col_range(col..self.cols))
    }

    /// The quadrants (A11, A12, A21, A22), where A11 is `row` × `col`.
    #[inline(always)]
    pub fn split_at(self, row: usize, col: usize) -> (Self, Self, Self, Self) {
        let (top, bottom) = self.split_at_row(row);
        let ((a11, a12), (a21, a22)) = (top.split_at_col(col), bottom.split_at_col(col));
        (a11, a12, a21, a22)
    }

    #[inline(always)]
    pub fn col(self, col: usize) -> VecRef<'a, T> {
        VecRef::from_column(self.col_range(col..col + 1))
    }

    #[inline(always)]
    pub fn row(self, row: usize) -> VecRef<'a, T> {
        self.transpose().col(row)
    }

    #[inline(always)]
    pub fn diagonal(self) -> VecRef<'a, T> {
        let rows = self.rows.min(self.cols);
        VecRef::from_column(Self { rows, cols: 1, row_stride: self.row_stride + self.col_stride, ..self })
    }
}

impl<'a, T: Scalar> MatMut<'a, T> {
    /// The view whose element (i, j) is at `start + i * row_stride + j * col_stride`.
    ///
    /// # Safety
    /// For `'a`, every element that is used must be valid, distinct and used by no one else.
    #[inline(always)]
    pub unsafe fn from_raw_parts(
        start: *mut T,
        rows: usize,
        cols: usize,
        row_stride: isize,
        col_stride: isize,
    ) -> Self {
        // SAFETY: the caller promises more than a shared view needs.
        Self::own(unsafe { MatRef::from_raw_parts(start, rows, cols, row_stride, col_stride) })
    }

    /// Views `data` as column-major, with `stride` elements from one column to the next.
    #[inline]
    pub fn from_columns(data: &'a mut [T], rows: usize, cols: usize, stride: usize) -> Self {
        assert_fits(data.len(), rows, cols, stride);
        // SAFETY: the elements are distinct and lie in the exclusively borrowed slice.
        unsafe { Self::from_raw_parts(data.as_mut_ptr(), rows, cols, 1, stride as isize) }
    }

    /// `view` must come from an exclusive view that is given up for it.
    #[inline(always)]
    fn own(view: MatRef<'a, T>) -> Self {
        Self { view, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.view.rows
    }

    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.view.cols
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.view.is_empty()
    }

    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.view.start.cast_mut()
    }

    #[inline(always)]
    pub fn as_ref(&self) -> MatRef<'_, T> {
        self.view
    }

    #[inline(always)]
    pub fn into_ref(self) -> MatRef<'a, T> {
        self.view
    }

    /// The same view for a shorter time. It is [rebuilt](MatRef::afresh).
    #[inline(always)]
    pub fn reborrow(&mut self) -> MatMut<'_, T> {
        MatMut::own(self.view.afresh())
    }

    #[inline(always)]
    pub fn transpose(self) -> Self {
        Self::own(self.view.transpose())
    }

    #[inline(always)]
    pub fn reverse_cols(self) -> Self {
        Self::own(self.view.reverse_cols())
    }

    #[inline(always)]
    pub fn reverse(self) -> Self {
        Self::own(self.view.reverse())
    }

    #[inline(always)]
    pub fn into_block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self::own(self.view.block(rows, cols))
    }

    #[inline(always)]
    pub fn block(&mut self, rows: Range<usize>, cols: Range<usize>) -> MatMut<'_, T> {
        self.reborrow().into_block(rows, cols)
    }

    #[inline(always)]
    pub fn row_range(&mut self, rows: Range<usize>) -> MatMut<'_, T> {
        MatMut::own(self.view.row_range(rows))
    }

    #[inline(always)]
    pub fn col_range(&mut self, cols: Range<usize>) -> MatMut<'_, T> {
        MatMut::own(self.view.col_range(cols))
    }

    #[inline(always)]
    pub fn split_at_row(self, row: usize) -> (Self, Self) {
        let (top, bottom) = self.view.split_at_row(row);
        (Self::own(top), Self::own(bottom))
    }

    #[inline(always)]
    pub fn split_at_col(self, col: usize) -> (Self, Self) {
        let (left, right) = self.view.split_at_col(col);
        (Self::own(left), Self::own(right))
    }

    /// The quadrants (A11, A12, A21, A22), where A11 is `row` × `col`.
    #[inline(always)]
    pub fn split_at(self, row: usize, col: usize) -> (Self, Self, Self, Self) {
        let (a11, a12, a21, a22) = self.view.split_at(row, col);
        (Self::own(a11), Self::own(a12), Self::own(a21), Self::own(a22))
    }

    /// Cuts off the first `count` columns and keeps the rest.
    #[inline(always)]
    pub fn take_cols(&mut self, count: usize) -> Self {
        let (left, right) = self.view.split_at_col(count);
        self.view = right;
        Self::own(left)
    }

    /// Cuts off the first `count` rows and keeps the rest.
    #[inline(always)]
    pub fn take_rows(&mut self, count: usize) -> Self {
        let (top, bottom) = self.view.split_at_row(count);
        self.view = bottom;
        Self::own(top)
    }

    /// Blocks of `width` columns; the last may be narrower.
    #[inline]
    pub fn col_chunks(mut self, width: usize) -> impl ExactSizeIterator<Item = Self> {
        (0..self.cols().div_ceil(width)).map(move |_| self.take_cols(width.min(self.cols())))
    }

    /// Blocks of `height` rows; the last may be shorter.
    #[inline]
    pub fn row_chunks(self, height: usize) -> impl ExactSizeIterator<Item = Self> {
        self.transpose().col_chunks(height).map(Self::transpose)
    }

    #[inline(always)]
    pub fn into_col(self, col: usize) -> VecMut<'a, T> {
        VecMut::from_column(Self::own(self.view.col_range(col..col + 1)))
    }

    #[inline(always)]
    pub fn col(&mut self, col: usize) -> VecMut<'_, T> {
        self.reborrow().into_col(col)
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> VecMut<'_, T> {
        self.reborrow().transpose().into_col(row)
    }

    /// Contiguous columns as real numbers: each complex row is a row of real parts and one of imaginary parts.
    #[inline]
    pub fn parts(&mut self) -> MatMut<'_, T::Real> {
        assert!(self.view.has_contiguous_cols());
        let (count, MatRef { rows, cols, col_stride, .. }) = (size_of::<T>() / size_of::<T::Real>(), self.view);
        // SAFETY: a scalar is `count` adjacent parts, so these are the view's own elements.
        unsafe { MatMut::from_raw_parts(self.as_mut_ptr().cast(), count * rows, cols, 1, count as isize * col_stride) }
    }

    /// Exchanges two elements, each given as (row, column).
    #[inline(always)]
    pub fn swap(&mut self, first: (usize, usize), second: (usize, usize)) {
        (self[first], self[second]) = (self[second], self[first]);
    }

    /// Replaces each element by `update(row, col, element)`, in the order of memory.
    #[inline]
    pub fn update(&mut self, mut update: impl FnMut(usize, usize, T) -> T) {
        if self.view.has_contiguous_cols() || !self.view.has_contiguous_rows() {
            for col in 0..self.cols() {
                self.col(col).update(|row, value| update(row, col, value));
            }
        } else {
            for row in 0..self.rows() {
                self.row(row).update(|col, value| update(row, col, value));
            }
        }
    }

    #[inline]
    pub fn fill(&mut self, value: T) {
        self.update(|_, _, _| value);
    }

    /// Copies `source` element by element; `Isa::copy` is the fast way for large blocks.
    #[inline]
    pub fn copy_from(&mut self, source: MatRef<T>) {
        assert!(self.rows() == source.rows && self.cols() == source.cols);
        self.update(|row, col, _| source.get(row, col));
    }
}

impl<T: Scalar> Index<(usize, usize)> for MatMut<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, (row, col): (usize, usize)) -> &T {
        assert!(row < self.rows() && col < self.cols());
        // SAFETY: the element is in the view.
        unsafe { &*self.view.ptr_at(row, col) }
    }
}

impl<T: Scalar> IndexMut<(usize, usize)> for MatMut<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut T {
        assert!(row < self.rows() && col < self.cols());
        // SAFETY: the element is in the view, which is borrowed exclusively.
        unsafe { &mut *self.view.ptr_at(row, col).cast_mut() }
    }
}

#[inline]
fn assert_fits(len: usize, rows: usize, cols: usize, stride: usize) {
    let last_col = cols.saturating_sub(1).saturating_mul(stride);
    assert!(rows == 0 || cols == 0 || (stride >= rows && last_col.saturating_add(rows) <= len));
}

#[cfg(test)]
mod tests {
    use crate::matrix::{C64, MatMut, Matrix};

    #[test]
    fn views_compose() {
        let a = Matrix::from_fn(3, 4, |i, j| C64::new(i as f64, j as f64));
        assert_eq!(a.as_ref().adjoint().get(3, 1), C64::new(1.0, -3.0));
        assert_eq!(a.as_ref().reverse().block(1..3, 1..4).get(0, 0), C64::new(1.0, 2.0));
        assert_eq!(a.as_ref().split_at(1, 2).3.diagonal().get(1), C64::new(2.0, 3.0));
    }

    #[test]
    fn chunks_cover_each_element_once() {
        let mut a = Matrix::<f32>::zeros(7, 5);
        for rows in a.as_mut().row_chunks(3) {
            rows.col_chunks(2).for_each(|mut block| block.update(|_, _, count| count + 1.0));
        }
        assert_eq!(a, Matrix::from_fn(7, 5, |_, _| 1.0));
    }

    #[test]
    #[should_panic]
    fn a_view_past_the_slice_is_refused() {
        MatMut::from_columns(&mut [0.0f64; 8], 3, 3, 3);
    }
}
