//! The lower triangle, in full or in packed storage.

use std::ops::{Index, IndexMut};

use crate::matrix::{MatMut, MatRef, Scalar, VecMut, VecRef};

/// A lower triangle whose columns are vectors.
pub trait Columns: Copy {
    type Entry: Scalar;

    fn order(self) -> usize;
    /// Column `col` from row `from` on.
    fn below(&self, col: usize, from: usize) -> VecRef<'_, Self::Entry>;
    /// The upper triangle as a lower one.
    fn reverse(self) -> Self;
}

/// One that can be written.
pub trait Storage<T>: IndexMut<(usize, usize), Output = T> {
    fn columns(&self) -> impl Columns<Entry = T>;
    fn as_matrix(&mut self) -> Option<MatMut<'_, T>>;
}

impl<T: Scalar> Columns for MatRef<'_, T> {
    type Entry = T;

    #[inline(always)]
    fn order(self) -> usize {
        self.rows()
    }

    #[inline(always)]
    fn below(&self, col: usize, from: usize) -> VecRef<'_, T> {
        self.col(col).range(from..self.rows())
    }

    fn reverse(self) -> Self {
        self.reverse()
    }
}

impl<T: Scalar> Storage<T> for MatMut<'_, T> {
    #[inline(always)]
    fn columns(&self) -> impl Columns<Entry = T> {
        self.as_ref()
    }

    #[inline(always)]
    fn as_matrix(&mut self) -> Option<MatMut<'_, T>> {
        Some(self.reborrow())
    }
}

/// The columns of a triangle, one after the other. Read backwards, an upper one is a lower one here too.
#[derive(Clone, Copy)]
pub struct Packed<Entries> {
    pub entries: Entries,
    pub order: usize,
}

impl<Entries> Packed<Entries> {
    #[inline(always)]
    pub(super) fn position(&self, row: usize, col: usize) -> usize {
        col * (2 * self.order - col - 1) / 2 + row
    }
}

impl<T: Scalar> Columns for Packed<VecRef<'_, T>> {
    type Entry = T;

    fn order(self) -> usize {
        self.order
    }

    #[inline(always)]
    fn below(&self, col: usize, from: usize) -> VecRef<'_, T> {
        self.entries.range(self.position(from, col)..self.position(self.order, col))
    }

    fn reverse(self) -> Self {
        Self { entries: self.entries.reverse(), ..self }
    }
}

impl<T: Scalar> Storage<T> for Packed<VecMut<'_, T>> {
    #[inline(always)]
    fn columns(&self) -> impl Columns<Entry = T> {
        Packed { entries: self.entries.as_ref(), order: self.order }
    }

    fn as_matrix(&mut self) -> Option<MatMut<'_, T>> {
        None
    }
}

impl<T: Scalar> Index<(usize, usize)> for Packed<VecMut<'_, T>> {
    type Output = T;

    #[inline(always)]
    fn index(&self, (row, col): (usize, usize)) -> &T {
        &self.entries[self.position(row, col)]
    }
}

impl<T: Scalar> IndexMut<(usize, usize)> for Packed<VecMut<'_, T>> {
    #[inline(always)]
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut T {
        let at = self.position(row, col);
        &mut self.entries[at]
    }
}
