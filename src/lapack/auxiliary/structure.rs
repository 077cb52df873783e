//! Which entries a matrix has and where its array keeps them. In every storage, a column is one run of rows.

use std::ops::Range;

use crate::matrix::{MatRef, Scalar, Uplo, VecRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Storage {
    Full,
    /// The main diagonal is this row of the array.
    Banded(usize),
    /// The columns of a triangle follow each other in one column of the array.
    Packed(Uplo),
}

/// The entries of a matrix that lie within some distance of its diagonal.
#[derive(Clone, Copy, Debug)]
pub struct Structure {
    pub rows: usize,
    pub cols: usize,
    below: usize,
    above: usize,
    storage: Storage,
}

impl Structure {
    #[inline(always)]
    pub fn general(rows: usize, cols: usize) -> Self {
        Self { rows, cols, below: rows, above: cols, storage: Storage::Full }
    }

    #[inline(always)]
    pub fn packed(order: usize, uplo: Uplo) -> Self {
        Self { storage: Storage::Packed(uplo), ..Self::general(order, order).only(uplo) }
    }

    /// Keeps so many diagonals under and over the main one.
    #[inline(always)]
    pub fn within(self, below: usize, above: usize) -> Self {
        Self { below: self.below.min(below), above: self.above.min(above), ..self }
    }

    #[inline(always)]
    pub fn only(self, uplo: Uplo) -> Self {
        if uplo == Uplo::Lower { self.within(usize::MAX, 0) } else { self.within(0, usize::MAX) }
    }

    /// The same entries in band storage.
    #[inline(always)]
    pub fn with_diagonal_in_row(self, row: usize) -> Self {
        Self { storage: Storage::Banded(row), ..self }
    }

    /// The rows and columns of the array.
    #[inline(always)]
    pub fn array_shape(self) -> [usize; 2] {
        match self.storage {
            Storage::Full => [self.rows, self.cols],
            Storage::Banded(diagonal) => [diagonal + self.below + 1, self.cols],
            Storage::Packed(_) => [self.cols * (self.cols + 1) / 2, 1],
        }
    }

    /// At least as many as there are entries, and at most about twice as many.
    #[inline(always)]
    pub fn entry_bound(self) -> usize {
        self.rows.min(self.below + self.above + 1) * self.cols.min(self.rows + self.above)
    }

    #[inline(always)]
    pub fn rows_of(self, col: usize) -> Range<usize> {
        col.saturating_sub(self.above).min(self.rows)..self.rows.min(col + self.below + 1)
    }

    /// The columns that have an entry in one of `rows`.
    #[inline(always)]
    pub fn cols_of(self, rows: Range<usize>) -> Range<usize> {
        rows.start.saturating_sub(self.below).min(self.cols)..self.cols.min(rows.end + self.above)
    }

    /// Where the array has some `rows` of a column: its own rows, and its own column.
    #[inline(always)]
    pub fn place(self, rows: Range<usize>, col: usize) -> (Range<usize>, usize) {
        let (start, col) = match self.storage {
            Storage::Full => (rows.start, col),
            Storage::Banded(diagonal) => ((diagonal + rows.start).saturating_sub(col), col),
            Storage::Packed(Uplo::Upper) => (rows.start + col * (col + 1) / 2, 0),
            Storage::Packed(Uplo::Lower) => (rows.start + col * (2 * self.rows - col - 1) / 2, 0),
        };
        (start..start + rows.len(), col)
    }
}

/// What the diagonal is, and whether the other triangle follows from the stored one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diagonal {
    /// Entries like any others.
    Plain,
    /// The ones of a unit triangle, which are not read.
    Unit,
    Symmetric,
    /// Only the real parts are read.
    Hermitian,
}

/// A matrix in any storage.
#[derive(Clone, Copy)]
pub struct Structured<'a, T> {
    pub array: MatRef<'a, T>,
    /// A triangle, unless the diagonal is plain.
    pub structure: Structure,
    pub diagonal: Diagonal,
}

impl<'a, T: Scalar> Structured<'a, T> {
    #[inline(always)]
    pub fn general(array: MatRef<'a, T>) -> Self {
        Self { array, structure: Structure::general(array.rows(), array.cols()), diagonal: Diagonal::Plain }
    }

    /// Whether each entry off the diagonal stands for two.
    #[inline(always)]
    pub fn is_mirrored(&self) -> bool {
        matches!(self.diagonal, Diagonal::Symmetric | Diagonal::Hermitian)
    }

    /// The stored rows of a column, without a diagonal that is not plain.
    #[inline(always)]
    pub fn rows_of(&self, col: usize) -> Range<usize> {
        let rows = self.structure.rows_of(col);
        match self.diagonal == Diagonal::Plain || col >= self.structure.rows {
            true => rows,
            false if rows.start == col => col + 1..rows.end,
            false => rows.start..col,
        }
    }

    /// The entries in some of those `rows`.
    #[inline(always)]
    pub fn entries(&self, rows: Range<usize>, col: usize) -> VecRef<'a, T> {
        let (rows, col) = self.structure.place(rows, col);
        self.array.col(col).range(rows)
    }

    /// The entries in all of them, and the diagonal entry that they leave out, if any.
    #[inline(always)]
    pub fn column(&self, col: usize) -> (VecRef<'a, T>, Option<T>) {
        let stored = || self.entries(col..col + 1, col).get(0);
        let diagonal = match self.diagonal {
            Diagonal::Plain => None,
            Diagonal::Unit => (col < self.structure.rows).then_some(T::ONE),
            Diagonal::Symmetric => Some(stored()),
            Diagonal::Hermitian => Some(T::from_real(stored().re())),
        };
        (self.entries(self.rows_of(col), col), diagonal)
    }
}
