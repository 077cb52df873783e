//! Copies of operands whose stride is a large power of two.
//!
//! Columns that are a multiple of 2^j bytes apart reach only one in 2^j / 64 of a cache's sets,
//! so an operand that is read again and again evicts itself.

use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Scalar, Uplo};

/// A triangle of a smaller order is never copied.
pub const LEAST_COLLIDING: usize = 48;

/// The largest power of two, up to a page, that divides the bytes between the columns of `a`.
#[inline(always)]
pub fn column_alignment<T: Scalar>(a: MatRef<T>) -> usize {
    1 << ((a.col_stride().unsigned_abs() * size_of::<T>()) | 4096).trailing_zeros()
}

/// An odd number of cache lines, so that neighbouring columns fall into different sets.
pub fn compact_stride<T>(rows: usize) -> usize {
    let line = 64 / size_of::<T>();
    (rows.div_ceil(line) | 1) * line
}

/// One triangle of a square matrix, in the same layout but with a harmless stride.
pub struct CompactTriangle<T> {
    workspace: Scratch<T>,
    order: usize,
    by_rows: bool,
}

impl<T: Scalar> CompactTriangle<T> {
    /// A copy of what `a` stores, if its stride would hurt and there is memory.
    #[inline]
    pub fn if_colliding(a: MatRef<T>, uplo: Uplo) -> Option<Self> {
        let (order, by_rows) = (a.rows(), a.row_stride() != 1);
        if order < LEAST_COLLIDING || column_alignment(if by_rows { a.transpose() } else { a }) * order <= 128 << 10 {
            return None;
        }
        let mut copy = Self { workspace: scratch(order * compact_stride::<T>(order))?, order, by_rows };
        copy_triangle(copy.view(), a.conj_if(a.is_conjugated()), uplo);
        Some(copy)
    }

    pub fn view(&mut self) -> MatMut<'_, T> {
        let view = MatMut::from_columns(&mut self.workspace, self.order, self.order, compact_stride::<T>(self.order));
        if self.by_rows { view.transpose() } else { view }
    }
}

/// Copies one triangle between two square matrices. `from` must not be conjugated.
pub fn copy_triangle<T: Scalar>(to: MatMut<T>, from: MatRef<T>, uplo: Uplo) {
    let (mut to, from, uplo) =
        if from.row_stride() == 1 { (to, from, uplo) } else { (to.transpose(), from.transpose(), uplo.flipped()) };
    for col in 0..from.cols() {
        let rows = if uplo == Uplo::Lower { col..from.rows() } else { 0..col + 1 };
        match (to.col(col).range(rows.clone()).as_slice(), from.col(col).range(rows.clone()).stored_slice()) {
            (Some(to), Some(from)) => to.copy_from_slice(from),
            _ => to.block(rows.clone(), col..col + 1).copy_from(from.block(rows, col..col + 1)),
        }
    }
}
