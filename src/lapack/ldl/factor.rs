//! The factorization.

use super::oriented::Oriented;
use super::pivot::{PairSolver, Pivot, Pivots};
use crate::context::Ctx;
use crate::lapack::exchange::exchange_columns;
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
        let mut panel = Panel { first: col, l, w };
        while col < n.min(panel.first + width - 1) {
            col = record(col, panel.eliminate(&mut lower, col));
        }
        panel.update_trailing(&mut lower, col);
    }
    outcome
}

/// The orders of trailing matrix for which a step in place goes by way of the stack and a kernel.
const IN_VECTORS: std::ops::Range<usize> = 10..40;

/// The matrix, by its lower triangle.
struct Lower<'a, T> {
    a: MatMut<'a, T>,
    is_hermitian: bool,
    blas: Oriented<'a>,
}

impl<T: Scalar> Lower<'_, T> {
    /// An entry as it counts on the diagonal.
    fn on_diagonal(&self, entry: T) -> T {
        if self.is_hermitian { T::from_real(entry.re()) } else { entry }
    }

    /// What turns a row of a block's two columns into its row of L.
    fn pair_solver(&self, d11: T, d21: T, d22: T) -> PairSolver<T> {
        PairSolver::new([[d11, d21], [d21.conj_if(self.is_hermitian), d22]])
    }

    /// Copies column `col` of the whole matrix, from row `first` on.
    fn read_column(&self, to: VecMut<T>, first: usize, col: usize) {
        let (a, (above, mut rest)) = (self.a.as_ref(), to.split_at(col - first));
        self.blas.copy(above, a.row(col).range(first..col).conj_if(self.is_hermitian));
        self.blas.copy(rest.reborrow(), a.col(col).range(col..a.rows()));
        rest[0] = self.on_diagonal(rest[0]);
    }

    /// Half of a symmetric interchange: row and column `from`, which are about to be overwritten, replace `to`.
    fn move_column(&mut self, from: usize, to: usize) {
        let n = self.a.rows();
        let (source, mut later) = self.a.col_range(from..n).split_at_col(1);
        let (source, gap) = (source.as_ref().col(0), to - from - 1);
        later[(to, gap)] = source.get(from);
        self.blas.copy(later.row(to).range(0..gap), source.range(from + 1..to).conj_if(self.is_hermitian));
        self.blas.copy(later.col(gap).range(to + 1..n), source.range(to + 1..n));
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

/// The columns of L from `first` on, whose update is put off: the trailing matrix stands for A - L·Wᴴ, with W = L·D.
///
/// Unlike the columns that go into the matrix, these copies take part in later interchanges.
struct Panel<'a, T> {
    first: usize,
    l: MatMut<'a, T>,
    w: MatMut<'a, T>,
}

impl<T: Scalar> Panel<'_, T> {
    /// Brings column `col` up to date, from row `from` on, in column `slot` of W.
    fn fetch(&mut self, lower: &Lower<T>, from: usize, col: usize, slot: usize) {
        let (n, done) = (self.w.rows(), from - self.first);
        let (earlier, rest) = self.w.row_range(from..n).split_at_col(done);
        let mut column = rest.into_col(slot - done);
        lower.read_column(column.reborrow(), from, col);
        let weights = earlier.as_ref().row(col - from).conj_if(lower.is_hermitian);
        lower.blas.subtract_gemv(column.reborrow(), self.l.as_ref().block(from..n, 0..done), weights);
        column[col - from] = lower.on_diagonal(column[col - from]);
    }

    fn eliminate(&mut self, lower: &mut Lower<T>, col: usize) -> Option<Pivot> {
        let (n, slot, blas) = (self.w.rows(), col - self.first, lower.blas);
        self.fetch(lower, col, col, slot);
        let (offset, below) = blas.largest(self.w.as_ref().col(slot).range(col + 1..n));
        let rival = col + 1 + offset;
        let choice = Pivot::choose(col, self.w[(col, slot)].abs1(), (rival, below), || {
            self.fetch(lower, col, rival, slot + 1);
            let diagonal = std::mem::replace(&mut self.w[(rival, slot + 1)], T::ZERO);
            let (_, largest) = blas.largest(self.w.as_ref().col(slot + 1).range(col..n));
            self.w[(rival, slot + 1)] = diagonal;
            (diagonal.abs1(), largest)
        });
        let Some(pivot) = choice else {
            blas.copy(lower.a.col(col).range(col..n), self.w.as_ref().col(slot).range(col..n));
            [&mut self.l, &mut self.w].into_iter().for_each(|copy| copy.block(col..n, slot..slot + 1).fill(T::ZERO));
            return None;
        };
        if pivot.partner != pivot.last() {
            if pivot.order == 1 {
                let (own, fetched) = self.w.block(col..n, slot..slot + 2).split_at_col(1);
                blas.copy(own.into_col(0), fetched.as_ref().col(0));
            }
            lower.move_column(pivot.last(), pivot.partner);
            exchange_columns(blas.ctx, self.l.col_range(0..slot).transpose(), pivot.last(), pivot.partner);
            exchange_columns(
                blas.ctx,
                self.w.col_range(0..slot + pivot.order).transpose(),
                pivot.last(),
                pivot.partner,
            );
        }
        self.divide(lower, pivot);
        Some(pivot)
    }

    /// Makes the pivot's columns of L from those of W, and stores them and its block of D in the matrix.
    fn divide(&mut self, lower: &mut Lower<T>, pivot: Pivot) {
        let (n, slot, blas) = (self.w.rows(), pivot.first - self.first, lower.blas);
        let (d, w) = self.w.as_ref().block(pivot.first..n, slot..slot + pivot.order).split_at_row(pivot.order);
        let mut l = self.l.block(pivot.end()..n, slot..slot + pivot.order);
        if pivot.order == 2 {
            let (pair, (l1, l2)) =
                (lower.pair_solver(d.get(0, 0), d.get(1, 0), d.get(1, 1)), l.reborrow().split_at_col(1));
            blas.map_pairs([l1.into_col(0), l2.into_col(0)], [w.col(0), w.col(1)], |row| pair.solve(row));
        } else if let Some(reciprocal) = d.get(0, 0).safe_reciprocal() {
            blas.scale_into(l.col(0), reciprocal, w.col(0));
        } else {
            l.update(|row, _, _| w.get(row, 0).divide(d.get(0, 0)));
        }
        for offset in 0..pivot.order {
            let mut column = lower.a.col(pivot.first + offset);
            (offset..pivot.order).for_each(|row| column[pivot.first + row] = d.get(row, offset));
            blas.copy(column.range(pivot.end()..n), l.as_ref().col(offset));
        }
    }

    /// Applies the panel to the matrix from row and column `end` on.
    fn update_trailing(&self, lower: &mut Lower<T>, end: usize) {
        let (rest, done) = (end..self.w.rows(), 0..end - self.first);
        let (l, w) = (self.l.as_ref().block(rest.clone(), done.clone()), self.w.as_ref().block(rest.clone(), done));
        lower.blas.subtract_lower(lower.a.block(rest.clone(), rest), l, w.transpose().conj_if(lower.is_hermitian));
    }
}
