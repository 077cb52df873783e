//! Strided vector views: matrices of one column.

use std::ops::{Index, IndexMut, Range};

use super::{MatMut, MatRef, Scalar};

/// A shared view. Reads through it are conjugated if the view is.
#[derive(Clone, Copy, Debug)]
pub struct VecRef<'a, T>(MatRef<'a, T>);

/// An exclusive view.
#[derive(Debug)]
pub struct VecMut<'a, T>(MatMut<'a, T>);

impl<'a, T: Scalar> VecRef<'a, T> {
    /// The view whose element i is at `start + i * stride`.
    ///
    /// # Safety
    /// As [`MatRef::from_raw_parts`].
    #[inline(always)]
    pub unsafe fn from_raw_parts(start: *const T, len: usize, stride: isize) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { MatRef::from_raw_parts(start, len, 1, stride, 0) })
    }

    #[inline(always)]
    pub fn from_slice(data: &'a [T]) -> Self {
        // SAFETY: the elements are those of the slice.
        unsafe { Self::from_raw_parts(data.as_ptr(), data.len(), 1) }
    }

    #[inline(always)]
    pub(super) fn from_column(column: MatRef<'a, T>) -> Self {
        Self(column)
    }

    /// As [`MatRef::afresh`]. The two fields that a vector does not use are not even read.
    #[inline(always)]
    pub fn afresh(self) -> Self {
        // SAFETY: these are the same elements.
        unsafe { Self::from_raw_parts(self.as_ptr(), self.len(), self.stride()) }.conj_if(self.is_conjugated())
    }

    #[inline(always)]
    pub fn as_column(self) -> MatRef<'a, T> {
        self.0
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.rows()
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn stride(self) -> isize {
        self.0.row_stride()
    }

    #[inline(always)]
    pub fn is_conjugated(self) -> bool {
        self.0.is_conjugated()
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *const T {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> T {
        self.0.get(index, 0)
    }

    #[inline(always)]
    pub fn conj_if(self, conjugate: bool) -> Self {
        Self(self.0.conj_if(conjugate))
    }

    #[inline(always)]
    pub fn reverse(self) -> Self {
        Self(self.0.reverse())
    }

    #[inline(always)]
    pub fn range(self, range: Range<usize>) -> Self {
        Self(self.0.row_range(range))
    }

    #[inline(always)]
    pub fn split_at(self, index: usize) -> (Self, Self) {
        (self.range(0..index), self.range(index..self.len()))
    }

    /// The elements as they are stored, without conjugation, if they are adjacent.
    #[inline(always)]
    pub fn stored_slice(self) -> Option<&'a [T]> {
        if self.is_empty() {
            return Some(&[]);
        }
        // SAFETY: the slice is exactly the view's elements.
        self.0.has_contiguous_cols().then(|| unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len()) })
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = T> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| self.get(index))
    }
}

impl<'a, T: Scalar> VecMut<'a, T> {
    /// The view whose element i is at `start + i * stride`.
    ///
    /// # Safety
    /// As [`MatMut::from_raw_parts`].
    #[inline(always)]
    pub unsafe fn from_raw_parts(start: *mut T, len: usize, stride: isize) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { MatMut::from_raw_parts(start, len, 1, stride, 0) })
    }

    #[inline(always)]
    pub fn from_slice(data: &'a mut [T]) -> Self {
        // SAFETY: the elements are those of the slice.
        unsafe { Self::from_raw_parts(data.as_mut_ptr(), data.len(), 1) }
    }

    #[inline(always)]
    pub(super) fn from_column(column: MatMut<'a, T>) -> Self {
        Self(column)
    }

    #[inline(always)]
    pub fn into_column(self) -> MatMut<'a, T> {
        self.0
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.rows()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.0.as_mut_ptr()
    }

    #[inline(always)]
    pub fn as_ref(&self) -> VecRef<'_, T> {
        VecRef(self.0.as_ref())
    }

    /// The same view for a shorter time. It is [rebuilt](VecRef::afresh).
    #[inline(always)]
    pub fn reborrow(&mut self) -> VecMut<'_, T> {
        // SAFETY: these are the same elements, and `self` stays borrowed.
        unsafe { VecMut::from_raw_parts(self.as_mut_ptr(), self.len(), self.as_ref().stride()) }
    }

    #[inline(always)]
    pub fn reverse(self) -> Self {
        Self(self.0.reverse())
    }

    #[inline(always)]
    pub fn range(&mut self, range: Range<usize>) -> VecMut<'_, T> {
        VecMut(self.0.row_range(range))
    }

    #[inline(always)]
    pub fn split_at(self, index: usize) -> (Self, Self) {
        let (head, tail) = self.0.split_at_row(index);
        (Self(head), Self(tail))
    }

    /// Pieces of `len` elements; the last may be shorter.
    #[inline]
    pub fn chunks(self, len: usize) -> impl ExactSizeIterator<Item = Self> {
        self.0.row_chunks(len).map(Self)
    }

    /// The elements, if they are adjacent.
    #[inline(always)]
    pub fn as_slice(&mut self) -> Option<&mut [T]> {
        if self.is_empty() {
            return Some(&mut []);
        }
        let adjacent = self.0.as_ref().has_contiguous_cols();
        // SAFETY: the slice is exactly the view's elements, which are borrowed exclusively.
        adjacent.then(|| unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.len()) })
    }

    /// Replaces each element by `update(index, element)`.
    #[inline]
    pub fn update(&mut self, mut update: impl FnMut(usize, T) -> T) {
        if let Some(slice) = self.as_slice() {
            slice.iter_mut().enumerate().for_each(|(index, value)| *value = update(index, *value));
        } else {
            (0..self.len()).for_each(|index| self[index] = update(index, self[index]));
        }
    }
}

impl<T: Scalar> Index<usize> for VecMut<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.0[(index, 0)]
    }
}

impl<T: Scalar> IndexMut<usize> for VecMut<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[(index, 0)]
    }
}
