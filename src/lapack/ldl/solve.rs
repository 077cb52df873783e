//! Solutions from the factors.

use std::ops::Range;

use super::oriented::Oriented;
use super::pivot::{Exchange, PairSolver, Pivot, Pivots};
use super::storage::Columns;
use crate::context::Ctx;
use crate::lapack::exchange::{Indices, exchange_columns, exchange_rows};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Symmetry};

const MAX_WIDTH: usize = 96;

/// B := A⁻¹·B, from the factors and `pivots` that [`super::factor`] left.
pub fn solve<T: Scalar>(
    ctx: Ctx,
    a: impl Columns<Entry = T>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
    b: MatMut<T>,
) {
    let (n, blas) = (a.order(), Oriented { ctx, is_reversed: pivots.is_reversed });
    let (a, b) = if blas.is_reversed { (a.reverse(), b.reverse()) } else { (a, b) };
    let factors = Factors { a, is_hermitian: symmetry == Symmetry::Hermitian, pivots, blas };
    let width = ctx.parameters().ldl.solve_panel.min(n).clamp(2, MAX_WIDTH);
    let in_panels = b.cols() > ctx.parameters().ldl.single_sides
        && pivots.from(0).flat_map(Pivot::exchanges).all(|exchange| exchange.high > exchange.low);
    match in_panels.then(|| scratch(Oriented::workspace_len::<T>(n, width))).flatten() {
        Some(mut workspace) => factors.solve_in_panels(b, blas.matrix(&mut workspace, n, width)),
        None => b.col_chunks(1).for_each(|column| factors.solve_column(column)),
    }
}

/// The factors in the lower form.
struct Factors<'a, A, I> {
    a: A,
    is_hermitian: bool,
    pivots: Pivots<I>,
    blas: Oriented<'a>,
}

/// A copy of some columns of L, as if their interchanges had all come first.
struct Panel<'a, T> {
    cols: Range<usize>,
    workspace: MatMut<'a, T>,
    /// The row with which each of `cols` was exchanged.
    partners: [usize; MAX_WIDTH],
}

impl<T: Scalar> Panel<'_, T> {
    /// The block on the diagonal, and the one below it.
    fn l(&self) -> (MatRef<'_, T>, MatRef<'_, T>) {
        let width = self.cols.len();
        self.workspace.as_ref().block(self.cols.start..self.workspace.rows(), 0..width).split_at_row(width)
    }
}

impl<T: Scalar, A: Columns<Entry = T>, I: Indices> Factors<'_, A, I> {
    fn solve_column(&self, mut x: MatMut<T>) {
        let n = x.rows();
        let column_of_l = |pivot: Pivot, col: usize| self.a.below(col, pivot.end());
        for pivot in self.pivots.from(0) {
            pivot.exchanges().for_each(|exchange| x.swap((exchange.low, 0), (exchange.high, 0)));
            let (solved, mut rest) = x.col(0).split_at(pivot.end());
            for col in pivot.first..pivot.end() {
                self.blas.axpy(rest.reborrow(), -solved[col], column_of_l(pivot, col));
            }
        }
        self.divide_by_d(x.reborrow());
        for pivot in self.pivots.before(n) {
            let (mut open, solved) = x.col(0).split_at(pivot.end());
            for col in pivot.first..pivot.end() {
                open[col] -= self.blas.dot(column_of_l(pivot, col).conj_if(self.is_hermitian), solved.as_ref());
            }
            pivot.exchanges().rev().for_each(|exchange| x.swap((exchange.low, 0), (exchange.high, 0)));
        }
    }

    fn solve_in_panels(&self, mut b: MatMut<T>, workspace: MatMut<T>) {
        let (n, width, ctx) = (b.rows(), workspace.cols(), self.blas.ctx);
        let mut panel = Panel { cols: 0..0, workspace, partners: [0; MAX_WIDTH] };
        let mut first = 0;
        while let Some(last) = self.pivots.from(first).take_while(|pivot| pivot.end() <= first + width).last() {
            self.gather(&mut panel, first..last.end());
            let (l11, l21) = panel.l();
            exchange_rows(ctx, b.reborrow(), panel.cols.clone(), false, |row| panel.partners[row - first]);
            let (mut b1, b2) = b.row_range(first..n).split_at_row(l11.rows());
            self.blas.solve(l11.unit_lower(), b1.reborrow());
            self.blas.subtract_gemm(b2, l21, b1.as_ref());
            first = last.end();
        }
        self.divide_by_d(b.reborrow());
        let mut end = n;
        while let Some(earliest) = self.pivots.before(end).take_while(|pivot| pivot.first + width >= end).last() {
            let first = earliest.first;
            self.gather(&mut panel, first..end);
            let (l11, l21) = panel.l();
            let (mut b1, b2) = b.row_range(first..n).split_at_row(l11.rows());
            self.blas.subtract_gemm(b1.reborrow(), l21.transpose().conj_if(self.is_hermitian), b2.as_ref());
            self.blas.solve(l11.unit_lower().transpose().conj_if(self.is_hermitian), b1);
            exchange_rows(ctx, b.reborrow(), first..end, true, |row| panel.partners[row - first]);
            end = first;
        }
    }

    /// Makes `panel` hold the columns `cols`, unless it does.
    fn gather(&self, panel: &mut Panel<T>, cols: Range<usize>) {
        if panel.cols == cols {
            return;
        }
        let n = self.a.order();
        for pivot in self.pivots.from(cols.start).take_while(|pivot| pivot.first < cols.end) {
            let slot = pivot.first - cols.start;
            panel.partners[slot] = pivot.first_partner;
            panel.partners[slot + pivot.order - 1] = pivot.partner;
            for Exchange { low, high, .. } in pivot.exchanges() {
                exchange_columns(self.blas.ctx, panel.workspace.col_range(0..slot).transpose(), low, high);
            }
            for offset in 0..pivot.order {
                let mut l = panel.workspace.col(slot + offset);
                l[pivot.last()] = T::ZERO;
                self.blas.copy(l.range(pivot.end()..n), self.a.below(pivot.first + offset, pivot.end()));
            }
        }
        panel.cols = cols;
    }

    fn divide_by_d(&self, mut b: MatMut<T>) {
        let entry = |row: usize, col: usize| self.a.below(col, row).get(0);
        let diagonal = |at: usize| if self.is_hermitian { T::from_real(entry(at, at).re()) } else { entry(at, at) };
        for pivot in self.pivots.from(0) {
            let (first, last) = (pivot.first, pivot.last());
            if pivot.order == 2 {
                let d21 = entry(last, first);
                let pair = PairSolver::new([[diagonal(first), d21.conj_if(self.is_hermitian)], [d21, diagonal(last)]]);
                for col in 0..b.cols() {
                    [b[(first, col)], b[(last, col)]] = pair.solve([b[(first, col)], b[(last, col)]]);
                }
            } else if let Some(reciprocal) = diagonal(first).safe_reciprocal() {
                b.row(first).update(|_, entry| entry * reciprocal);
            } else {
                b.row(first).update(|_, entry| entry.divide(diagonal(first)));
            }
        }
    }
}
