//! Eigenvectors of a Schur form, or of a generalized one, by back substitution on many at once.
//!
//! The vectors differ only in the scalars of β·T - α·P, so all but its diagonal blocks is matrix products.

use super::joins;
use super::selection::{Eigenvectors, Selection, normalise};
use super::substitution::{MAX_ROWS, SMALL_ORDER, Solver};
use crate::context::Ctx;
use crate::dispatch::{gemm, trmm};
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar, Side};

impl<T: Scalar> Eigenvectors<'_, T> {
    /// How many columns they fill.
    pub fn count(self) -> usize {
        self.count_in(0..self.t.rows())
    }

    /// Those with T·x = λ·P·x. `spare` has two columns' worth of space, in case there is no scratch memory.
    pub fn right(self, ctx: Ctx, v: MatMut<T>, spare: &mut [T]) {
        let (n, is_transformed) = (self.t.rows(), matches!(self.selection, Selection::Transformed));
        if is_transformed && self.p.is_none() && n <= SMALL_ORDER.min(ctx.parameters().schur.vector_rows) {
            return Solver::new(ctx, self, n).transform_small(v);
        }
        self.fill(ctx, v, spare);
    }

    fn fill(self, ctx: Ctx, mut v: MatMut<T>, spare: &mut [T]) {
        let n = self.t.rows();
        let height = ctx.parameters().schur.vector_rows.min(MAX_ROWS);
        let width = (height * 8 * ctx.threads()).min(n).max(2);
        let mut buffer = (n * width > spare.len()).then(|| scratch::<T>(n * width)).flatten();
        let workspace = buffer.as_deref_mut().unwrap_or(spare);
        let (solver, width) = (Solver::new(ctx, self, height), width.min(workspace.len() / n.max(1)));
        let mut filled = v.cols();
        for panel in self.pieces_upwards(0..n, width) {
            let (count, end) = (self.count_in(panel.clone()), panel.end);
            let mut x = MatMut::from_columns(workspace, end, count, end);
            let mut rest = x.reborrow().reverse_cols();
            let strips = self.pieces_upwards(panel.clone(), 2 * height);
            let strips = strips.map(|strip| (rest.take_cols(self.count_in(strip.clone())).reverse_cols(), strip));
            let shared = ctx.for_flops::<T>(4.0 * end as f64 * end as f64 * count as f64);
            shared.for_each(strips, |(x, strip)| solver.solve(ctx.sequential(), x, strip));
            filled -= count;
            let (earlier, mut own) = v.col_range(0..filled + count).split_at_col(filled);
            if let Selection::Transformed = self.selection {
                let (above, triangle) = x.as_ref().split_at_row(panel.start);
                trmm(ctx, Side::Right, T::ONE, triangle.upper(), own.reborrow());
                gemm(ctx, own.reborrow(), T::ONE, earlier.as_ref(), above, T::ONE);
                self.vectors_in(panel, own).for_each(|(vector, _)| normalise(ctx, vector));
            } else {
                ctx.isa().copy(own.row_range(0..end), x.as_ref());
                own.row_range(end..n).fill(T::ZERO);
            }
        }
    }

    /// Those with yᴴ·T = λ·yᴴ·P. Read backwards, they are right vectors of the adjoints read backwards.
    pub fn left(self, ctx: Ctx, v: MatMut<T>, spare: &mut [T]) {
        let (t, p, n) = (self.t.adjoint().reverse(), self.p.map(|p| p.adjoint().reverse()), self.t.rows());
        let Selection::Chosen(is_chosen) = self.selection else {
            return Self { t, p, ..self }.right(ctx, v.reverse_cols(), spare);
        };
        let is_chosen = |first: usize| is_chosen(n - 1 - first - usize::from(joins(t, first + 1)));
        Eigenvectors { t, p, selection: Selection::Chosen(&is_chosen) }.right(ctx, v.reverse(), spare);
    }
}
