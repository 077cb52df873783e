//! Blocks of a program's arrays. They are like `matrix`'s views, but have no data.

use std::ops::Range;

use crate::device::{Form, Rect};
use crate::matrix::{Diag, Symmetry, Uplo};

#[derive(Clone, Copy, Debug)]
pub struct View {
    pub array: usize,
    /// Its first row and column, and how many of each it has, all as it is seen.
    pub start: [usize; 2],
    pub size: [usize; 2],
    pub is_transposed: bool,
    pub is_conjugated: bool,
}

impl View {
    pub fn rows(self) -> usize {
        self.size[0]
    }

    pub fn cols(self) -> usize {
        self.size[1]
    }

    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.end <= self.rows() && cols.end <= self.cols());
        Self { start: [self.start[0] + rows.start, self.start[1] + cols.start], size: [rows.len(), cols.len()], ..self }
    }

    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.block(rows, 0..self.cols())
    }

    pub fn col_range(self, cols: Range<usize>) -> Self {
        self.block(0..self.rows(), cols)
    }

    pub fn transpose_if(self, condition: bool) -> Self {
        let turn = |[first, second]: [usize; 2]| if condition { [second, first] } else { [first, second] };
        Self { start: turn(self.start), size: turn(self.size), is_transposed: self.is_transposed != condition, ..self }
    }

    pub fn conj_if(self, condition: bool) -> Self {
        Self { is_conjugated: self.is_conjugated != condition, ..self }
    }

    pub fn in_form(self, form: Form) -> Self {
        self.transpose_if(form != Form::Plain).conj_if(form == Form::Adjoint)
    }

    pub fn adjoint(self) -> Self {
        self.in_form(Form::Adjoint)
    }

    pub fn mirror(self, symmetry: Symmetry) -> Self {
        self.transpose_if(true).conj_if(symmetry == Symmetry::Hermitian)
    }

    pub fn triangle(self, uplo: Uplo, diag: Diag) -> Triangle {
        Triangle { view: self, uplo, diag }
    }

    /// A triangle of this view, as the array stores it.
    pub fn stored_triangle(self, uplo: Uplo) -> Uplo {
        if self.is_transposed { uplo.flipped() } else { uplo }
    }

    /// Where it lies in its array.
    pub fn stored(self) -> Rect {
        let Self { start: [row, col], size: [rows, cols], .. } = self.transpose_if(self.is_transposed);
        Rect { rows: row..row + rows, cols: col..col + cols }
    }
}

/// One triangle of a square view.
#[derive(Clone, Copy, Debug)]
pub struct Triangle {
    pub view: View,
    pub uplo: Uplo,
    pub diag: Diag,
}

impl Triangle {
    pub fn in_form(self, form: Form) -> Self {
        Self { view: self.view.in_form(form), uplo: form.triangle(self.uplo), ..self }
    }

    /// A block on its diagonal.
    pub fn corner(self, range: Range<usize>) -> Self {
        Self { view: self.view.block(range.clone(), range), ..self }
    }
}
