//! The factorization.

use std::ops::Range;

use super::oriented::Oriented;
use super::panel::Panel;
use super::pivot::{PairSolver, Pivot, Pivots};
use crate::context::Ctx;
use crate::lapack::{Indices, Singular};
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar, Symmetry, VecMut};
use crate::tuning::Panelled;

/// Overwrites the triangle of `a` that `pivots` was made for with L and D, as LAPACK's `sytrf` and `hetrf` do.
///
/// An error names the first pivot that was zero or NaN; the factorization is complete all the same.
pub fn factor<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
) -> Result<(), Singular> {
    let n = a.rows();
    let width = (n > in_place_order::<T>(ctx)).then(|| ctx.panel_width::<T>(Panelled::Sytrf, [n; 3]).clamp(2, n));
    let mut buffer = width.and_then(|width| scratch::<T>(Oriented::room_for::<T>(n, 2 * width)));
    factor_in(ctx, a, symmetry, pivots, buffer.as_deref_mut().unwrap_or_default())
}

/// Up to this order, a panel's calls to the kernels cost more than they save.
fn in_place_order<T: Scalar>(ctx: Ctx) -> usize {
    ctx.parameters().ldl.in_place_order / if T::IS_COMPLEX { 2 } else { 1 }
}

/// Works in panels as wide as `room` allows, or else in place.
pub fn factor_in<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
    room: &mut [T],
) -> Result<(), Singular> {
    let (n, blas) = (a.rows(), Oriented { ctx, is_reversed: pivots.is_reversed });
    let is_hermitian = T::IS_COMPLEX && symmetry == Symmetry::Hermitian;
    let mut lower = Lower { a: if blas.is_reversed { a.reverse() } else { a }, is_hermitian, blas };
    let mut outcome = Ok(());
    let mut record = |col: usize, pivot: Option<Pivot>| {
        if pivot.is_none() {
            outcome = outcome.and(Err(Singular { col: pivots.turned(col) }));
        }
        let pivot = pivot.unwrap_or(Pivot { first: col, order: 1, partner: col });
        pivots.record(pivot);
        pivot.end()
    };
    let (width, mut col) = (room.len() / Oriented::room_for::<T>(n, 2), 0);
    while col < n {
        if width < 2 || n - col <= in_place_order::<T>(ctx) {
            col = record(col, lower.eliminate_in_place(col));
            continue;
        }
        let (l, w) = blas.matrix(room, n, 2 * width).split_at_col(width);
        let mut panel = Panel::new(ctx, col, l, w);
        while panel.reaches(col) {
            col = record(col, panel.eliminate(&mut lower, col));
        }
        panel.update_trailing(&mut lower, col);
    }
    outcome
}

/// The orders of trailing matrix for which a step in place goes by way of the stack and a kernel.
const IN_VECTORS: Range<usize> = 10..40;

/// The matrix, by its lower triangle.
pub(super) struct Lower<'a, T> {
    pub a: MatMut<'a, T>,
    pub is_hermitian: bool,
    pub blas: Oriented<'a>,
}

impl<T: Scalar> Lower<'_, T> {
    /// An entry as it counts on the diagonal.
    pub fn on_diagonal(&self, entry: T) -> T {
        if self.is_hermitian { T::from_real(entry.re()) } else { entry }
    }

    /// What turns a row of a block's two columns into its row of L.
    pub(super) fn pair_solver(&self, d11: T, d21: T, d22: T) -> PairSolver<T> {
        PairSolver::new([[d11, d21], [d21.conj_if(self.is_hermitian), d22]])
    }

    /// Copies some rows of column `col` of the whole matrix.
    pub fn read_column(&self, to: VecMut<T>, rows: Range<usize>, col: usize) {
        let (a, edge) = (self.a.as_ref(), col.clamp(rows.start, rows.end));
        let (above, mut rest) = to.split_at(edge - rows.start);
        self.blas.copy(above, a.row(col).range(rows.start..edge).conj_if(self.is_hermitian));
        self.blas.copy(rest.reborrow(), a.col(col).range(edge..rows.end));
        if rows.contains(&col) {
            rest[0] = self.on_diagonal(rest[0]);
        }
    }

    /// The textbook step: for small matrices, and for any matrix when there is no scratch memory.
    fn eliminate_in_place(&mut self, col: usize) -> Option<Pivot> {
        let n = self.a.rows();
        self.a[(col, col)] = self.on_diagonal(self.a[(col, col)]);
        let a = self.a.as_ref();
        let (offset, below) = self.blas.largest(a.col(col).range(col + 1..n));
        let rival = col + 1 + offset;
        let pivot = Pivot::choose(col, a.get(col, col).abs1(), (rival, below), || {
            let others = a.row(rival).range(col..rival).iter().chain(a.col(rival).range(rival + 1..n).iter());
            (self.on_diagonal(a.get(rival, rival)).abs1(), others.map(T::abs1).fold(T::Real::ZERO, Real::max))
        })?;
        self.exchange(pivot);
        let last = pivot.last();
        self.a[(last, last)] = self.on_diagonal(self.a[(last, last)]);
        let diagonal = self.a[(col, col)];
        if pivot.order == 2 {
            let pair = self.pair_solver(diagonal, self.a[(last, col)], self.a[(last, last)]);
            self.update_in_place(col, |row| pair.solve(row));
        } else if let Some(reciprocal) = diagonal.safe_reciprocal() {
            self.update_in_place(col, |[entry]| [entry * reciprocal]);
        } else {
            self.update_in_place(col, |[entry]| [entry.divide(diagonal)]);
        }
        Some(pivot)
    }

    /// Applies the pivot that starts at `col` to the later columns, and turns its own into L's with `divide`.
    #[inline(always)]
    fn update_in_place<const ORDER: usize>(&mut self, col: usize, divide: impl Fn([T; ORDER]) -> [T; ORDER]) {
        let n = self.a.rows();
        let (mut w, mut trailing) = self.a.block(col + ORDER..n, col..n).split_at_col(ORDER);
        if IN_VECTORS.contains(&trailing.cols()) {
            let mut l = [[T::ZERO; IN_VECTORS.end]; ORDER];
            let mut l = self.blas.matrix_with_stride(l.as_flattened_mut(), w.rows(), ORDER, IN_VECTORS.end);
            for row in 0..w.rows() {
                let row_of_l = divide(std::array::from_fn(|source| w[(row, source)]));
                (0..ORDER).for_each(|source| l[(row, source)] = row_of_l[source]);
            }
            self.blas.subtract_outer::<T, ORDER>(trailing, w.as_ref(), l.as_ref().conj_if(self.is_hermitian));
            return (0..ORDER).for_each(|source| self.blas.copy(w.col(source), l.as_ref().col(source)));
        }
        for later in 0..trailing.cols() {
            let row_of_l = divide(std::array::from_fn(|source| w[(later, source)]));
            let weights = row_of_l.map(|entry| entry.conj_if(self.is_hermitian));
            for row in later..trailing.rows() {
                (0..ORDER).for_each(|source| trailing[(row, later)] -= w[(row, source)] * weights[source]);
            }
            (0..ORDER).for_each(|source| w[(later, source)] = row_of_l[source]);
        }
    }

    /// The symmetric interchange that brings `pivot` into place.
    fn exchange(&mut self, pivot: Pivot) {
        let (a, low, high) = (&mut self.a, pivot.last(), pivot.partner);
        if low == high {
            return;
        }
        (pivot.first..low).for_each(|col| a.swap((low, col), (high, col)));
        (low + 1..high).for_each(|between| a.swap((between, low), (high, between)));
        (high + 1..a.rows()).for_each(|row| a.swap((row, low), (row, high)));
        a.swap((low, low), (high, high));
        for between in (low + 1..=high).filter(|_| self.is_hermitian) {
            (a[(between, low)], a[(high, between)]) = (a[(between, low)].conj(), a[(high, between)].conj());
        }
    }
}
