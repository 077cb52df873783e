//! How a call sees a stored matrix: which part counts, what that part stands for, and whether it is transposed.

use std::ffi::c_int;

use tenon::matrix::Scalar;

use super::{Format, INVALID, Matrix};
use crate::constants::*;
use crate::{Result, require};

/// `struct matrix_descr`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    pub kind: c_int,
    pub mode: c_int,
    pub diag: c_int,
}

impl Description {
    pub const GENERAL: Self =
        Self { kind: SPARSE_MATRIX_TYPE_GENERAL, mode: SPARSE_FILL_MODE_FULL, diag: SPARSE_DIAG_NON_UNIT };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    pub is_transposed: bool,
    pub is_conjugated: bool,
    /// Whether the stored entries below the diagonal count, and those above it.
    pub sides: [bool; 2],
    /// The diagonal consists of blocks of this size.
    pub block: usize,
    /// Whether a side stands for the other too, and if so whether for its conjugate.
    pub mirror: Option<bool>,
    pub is_unit: bool,
}

impl Form {
    pub const PLAIN: Self =
        Self { is_transposed: false, is_conjugated: false, sides: [true; 2], block: 1, mirror: None, is_unit: false };

    /// A field of the description that its kind has no use for may hold anything.
    pub fn new<T: Scalar>(
        operation: c_int,
        Description { kind, mode, diag }: Description,
        matrix: &Matrix<T>,
    ) -> Result<Self> {
        require((SPARSE_OPERATION_NON_TRANSPOSE..=SPARSE_OPERATION_CONJUGATE_TRANSPOSE).contains(&operation), INVALID)?;
        let is_conjugated = T::IS_COMPLEX && operation == SPARSE_OPERATION_CONJUGATE_TRANSPOSE;
        let form = Self { is_transposed: operation != SPARSE_OPERATION_NON_TRANSPOSE, is_conjugated, ..Self::PLAIN };
        if kind == SPARSE_MATRIX_TYPE_GENERAL {
            return Ok(form);
        }
        let block = match (kind, matrix.format) {
            (SPARSE_MATRIX_TYPE_BLOCK_TRIANGULAR | SPARSE_MATRIX_TYPE_BLOCK_DIAGONAL, Format::Bsr { side, .. }) => side,
            (SPARSE_MATRIX_TYPE_BLOCK_TRIANGULAR | SPARSE_MATRIX_TYPE_BLOCK_DIAGONAL, _) => {
                return Err(SPARSE_STATUS_NOT_SUPPORTED);
            }
            (SPARSE_MATRIX_TYPE_SYMMETRIC..=SPARSE_MATRIX_TYPE_DIAGONAL, _) => 1,
            _ => return Err(INVALID),
        };
        let mirror = matches!(kind, SPARSE_MATRIX_TYPE_SYMMETRIC | SPARSE_MATRIX_TYPE_HERMITIAN)
            .then_some(kind == SPARSE_MATRIX_TYPE_HERMITIAN);
        let sides = match (kind, mode) {
            (SPARSE_MATRIX_TYPE_DIAGONAL | SPARSE_MATRIX_TYPE_BLOCK_DIAGONAL, _) => [false; 2],
            (_, SPARSE_FILL_MODE_LOWER) => [true, false],
            (_, SPARSE_FILL_MODE_UPPER) => [false, true],
            (_, SPARSE_FILL_MODE_FULL) if mirror.is_some() => [true; 2],
            _ => return Err(INVALID),
        };
        let [rows, cols] = matrix.shape();
        require(
            matches!(diag, SPARSE_DIAG_UNIT | SPARSE_DIAG_NON_UNIT) && (mirror.is_none() || rows == cols),
            INVALID,
        )?;
        Ok(Self {
            sides,
            block,
            mirror: mirror.filter(|_| sides != [true; 2]),
            is_unit: diag == SPARSE_DIAG_UNIT,
            ..form
        })
    }

    /// Whether each stored entry counts, once.
    pub fn is_general(self) -> bool {
        self.sides == [true; 2] && !self.is_unit
    }

    pub fn transposed_if(self, condition: bool) -> Self {
        Self { is_transposed: self.is_transposed != condition, ..self }
    }

    pub fn adjoint(self) -> Self {
        Self { is_conjugated: !self.is_conjugated, ..self.transposed_if(true) }
    }

    pub fn shape<T: Scalar>(self, matrix: &Matrix<T>) -> [usize; 2] {
        let [rows, cols] = matrix.shape();
        if self.is_transposed { [cols, rows] } else { [rows, cols] }
    }

    /// How many ones a unit diagonal adds.
    pub fn ones<T: Scalar>(self, matrix: &Matrix<T>) -> usize {
        if self.is_unit { matrix.shape()[0].min(matrix.shape()[1]) } else { 0 }
    }

    /// Gives `emit` the entries that a stored one stands for.
    #[inline(always)]
    pub fn spread<T: Scalar>(self, row: usize, col: usize, value: T, mut emit: impl FnMut(usize, usize, T)) {
        let [down, across] = if self.block == 1 { [row, col] } else { [row / self.block, col / self.block] };
        if if down == across { self.is_unit } else { !self.sides[usize::from(down < across)] } {
            return;
        }
        let ([row, col], value) =
            (if self.is_transposed { [col, row] } else { [row, col] }, value.conj_if(self.is_conjugated));
        emit(row, col, value);
        if let Some(is_hermitian) = self.mirror
            && row != col
        {
            emit(col, row, value.conj_if(is_hermitian));
        }
    }
}
