//! Joins the panels of a split matrix again, as their owners finish them.

use std::marker::PhantomData;

use super::{MatMut, MatRef, Scalar};

/// The first columns of a matrix, which nobody writes any more.
#[derive(Clone, Copy)]
pub struct Prefix<'a, T> {
    /// Only its first `cols` columns are ever read.
    whole: MatRef<'a, T>,
    cols: usize,
    /// `'a` cannot shrink to that of a panel's short borrow, which its owner could outlast.
    invariant: PhantomData<fn(&'a ()) -> &'a ()>,
}

impl<'a, T: Scalar> Prefix<'a, T> {
    /// None of the columns of `matrix`, which may be split afterwards.
    pub fn empty(matrix: &MatMut<'a, T>) -> Self {
        let view = matrix.as_ref();
        // SAFETY: only the columns that `followed_by` has been given a shared view of are read.
        let whole = unsafe {
            MatRef::from_raw_parts(view.as_ptr(), view.rows(), view.cols(), view.row_stride(), view.col_stride())
        };
        Self { whole, cols: 0, invariant: PhantomData }
    }

    /// Adds `panel`, which must be the matrix's next columns.
    pub fn followed_by(self, panel: MatRef<'a, T>) -> Self {
        let layout = |view: MatRef<T>| (view.as_ptr(), view.rows(), view.row_stride(), view.col_stride());
        let cols = self.cols + panel.cols();
        assert!(layout(panel) == layout(self.whole.col_range(self.cols..cols)));
        Self { cols, ..self }
    }

    pub fn view(self) -> MatRef<'a, T> {
        self.whole.col_range(0..self.cols)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Matrix;

    #[test]
    fn panels_join_in_order() {
        let mut matrix = Matrix::<f64>::zeros(2, 5);
        let whole = matrix.as_mut().reverse_cols();
        let mut prefix = Prefix::empty(&whole);
        for (mut panel, value) in whole.col_chunks(2).zip([1.0, 2.0]) {
            panel.fill(value);
            prefix = prefix.followed_by(panel.into_ref());
        }
        assert!(prefix.view().row(1).iter().eq([1.0, 1.0, 2.0, 2.0]));
    }

    #[test]
    #[should_panic(expected = "layout(panel)")]
    fn a_panel_out_of_order_is_refused() {
        let mut matrix = Matrix::<f64>::zeros(2, 5);
        let whole = matrix.as_mut();
        Prefix::empty(&whole).followed_by(whole.split_at_col(2).1.into_ref());
    }
}
