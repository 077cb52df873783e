//! The matrix by its lower triangle, and the textbook step on it.

use std::ops::{Index, Range};

use super::oriented::Oriented;
use super::pivot::{Exchange, Found, PairSolver, Pivot, Pivoting, Sizes};
use super::storage::{Columns, Storage};
use crate::matrix::{MatMut, Scalar, Symmetry, VecMut};

/// The orders of trailing matrix for which a step in place goes by way of the stack and a kernel.
const IN_VECTORS: Range<usize> = 10..40;

pub(super) struct Lower<'a, A> {
    pub a: A,
    pub is_hermitian: bool,
    pub blas: Oriented<'a>,
}

pub(super) type FullLower<'a, T> = Lower<'a, MatMut<'a, T>>;

impl<'a, T: Scalar> FullLower<'a, T> {
    /// `a` is as the caller stores it.
    pub fn new(blas: Oriented<'a>, a: MatMut<'a, T>, symmetry: Symmetry) -> Self {
        Self { a: if blas.is_reversed { a.reverse() } else { a }, is_hermitian: symmetry == Symmetry::Hermitian, blas }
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
}

impl<T: Scalar, A: Storage<T> + Index<(usize, usize), Output = T>> Lower<'_, A> {
    /// An entry as it counts on the diagonal.
    #[inline(always)]
    pub fn on_diagonal(&self, entry: T) -> T {
        if T::IS_COMPLEX && self.is_hermitian { T::from_real(entry.re()) } else { entry }
    }

    /// What turns a row of a block's two columns into its row of L.
    #[inline(always)]
    pub fn pair_solver(&self, first: usize) -> PairSolver<T> {
        let [d11, d22] = [first, first + 1].map(|at| self.on_diagonal(self.a[(at, at)]));
        let d21 = self.a[(first + 1, first)];
        PairSolver::new([[d11, d21], [d21.conj_if(self.is_hermitian), d22]])
    }

    /// The textbook step: for small matrices, and for any matrix when there is no scratch memory.
    pub fn eliminate_in_place(&mut self, col: usize, pivoting: Pivoting) -> Option<Pivot> {
        self.eliminate_inline(col, pivoting)
    }

    /// The same, for a caller whose column and order are constants.
    #[inline(always)]
    pub fn eliminate_inline(&mut self, col: usize, pivoting: Pivoting) -> Option<Pivot> {
        self.a[(col, col)] = self.on_diagonal(self.a[(col, col)]);
        let pivot = Pivot::choose(
            pivoting,
            col,
            self.measure(col, col),
            #[inline(always)]
            |rival| self.measure(col, rival),
        )?;
        pivot.exchanges().for_each(|exchange| self.exchange(exchange));
        (col..pivot.end()).for_each(|at| self.a[(at, at)] = self.on_diagonal(self.a[(at, at)]));
        let diagonal = self.a[(col, col)];
        if pivot.order == 2 {
            let pair = self.pair_solver(col);
            self.update_in_place(col, |row| pair.solve(row));
        } else if let Some(reciprocal) = diagonal.safe_reciprocal() {
            self.update_in_place(col, |[entry]| [entry * reciprocal]);
        } else {
            self.update_in_place(col, |[entry]| [entry.divide(diagonal)]);
        }
        Some(pivot)
    }

    /// The sizes in the column `rival` of the whole matrix, from row `col` on.
    #[inline(always)]
    fn measure(&self, col: usize, rival: usize) -> Sizes<T::Real> {
        let (offset, below) = self.blas.largest(self.a.columns().below(rival, rival + 1));
        let before = (col..rival).map(|earlier| (earlier, self.a[(rival, earlier)].abs1()));
        let larger = |best: Found<T::Real>, next: Found<T::Real>| if next.1 >= best.1 { next } else { best };
        (self.on_diagonal(self.a[(rival, rival)]).abs1(), before.rev().fold((rival + 1 + offset, below), larger))
    }

    /// Applies the pivot that starts at `col` to the later columns, and turns its own into L's with `divide`.
    #[inline(always)]
    fn update_in_place<const ORDER: usize>(&mut self, col: usize, divide: impl Fn([T; ORDER]) -> [T; ORDER]) {
        let (n, a) = (self.a.columns().order(), &mut self.a);
        if let Some(mut a) = a.as_matrix().filter(|_| IN_VECTORS.contains(&(n - col - ORDER))) {
            let (mut w, trailing) = a.block(col + ORDER..n, col..n).split_at_col(ORDER);
            let mut l = [[T::ZERO; IN_VECTORS.end]; ORDER];
            let mut l = self.blas.matrix_with_stride(l.as_flattened_mut(), w.rows(), ORDER, IN_VECTORS.end);
            for row in 0..w.rows() {
                let row_of_l = divide(std::array::from_fn(|source| w[(row, source)]));
                (0..ORDER).for_each(|source| l[(row, source)] = row_of_l[source]);
            }
            self.blas.subtract_outer::<T, ORDER>(trailing, w.as_ref(), l.as_ref().conj_if(self.is_hermitian));
            return (0..ORDER).for_each(|source| self.blas.copy(w.col(source), l.as_ref().col(source)));
        }
        for later in col + ORDER..n {
            let row_of_l = divide(std::array::from_fn(|source| a[(later, col + source)]));
            let weights = row_of_l.map(|entry| entry.conj_if(self.is_hermitian));
            for row in later..n {
                let less = |rest: T, source: usize| rest - a[(row, col + source)] * weights[source];
                a[(row, later)] = (0..ORDER).fold(a[(row, later)], less);
            }
            (0..ORDER).for_each(|source| a[(later, col + source)] = row_of_l[source]);
        }
    }

    /// A symmetric interchange, in the columns from its pivot's first on.
    #[inline(always)]
    pub fn exchange(&mut self, Exchange { first, low, high }: Exchange) {
        let (n, a) = (self.a.columns().order(), &mut self.a);
        let mut swap = |one: (usize, usize), other: (usize, usize), conjugate: bool| {
            (a[one], a[other]) = (a[other].conj_if(conjugate), a[one].conj_if(conjugate));
        };
        (first..low).for_each(|col| swap((low, col), (high, col), false));
        (low + 1..high).for_each(|between| swap((between, low), (high, between), self.is_hermitian));
        (high + 1..n).for_each(|row| swap((row, low), (row, high), false));
        swap((low, low), (high, high), false);
        swap((high, low), (high, low), self.is_hermitian);
    }
}
