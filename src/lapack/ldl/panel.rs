//! A panel of the factorization. Threads share its rows, and meet two or three times for each column.

use std::ops::Range;

use super::factor::Lower;
use super::oriented::Oriented;
use super::pivot::Pivot;
use crate::context::Ctx;
use crate::lapack::exchange::exchange_columns;
use crate::matrix::{MatMut, MatRef, Scalar, VecMut};

/// A row, and the size of its entry.
type Found<T> = (usize, <T as Scalar>::Real);

/// The columns of L from `first` on, whose update is put off: the trailing matrix stands for A - L·Wᴴ, with W = L·D.
///
/// Unlike the columns that go into the matrix, these copies take part in later interchanges.
pub(super) struct Panel<'a, T: Scalar> {
    pub first: usize,
    l: MatMut<'a, T>,
    w: MatMut<'a, T>,
    /// Has a thread for each piece.
    ctx: Ctx<'a>,
    /// The rows in a piece. The edges stay put, which keeps each piece in one core's cache.
    height: usize,
    /// The largest entry in each piece, if there are several.
    found: Vec<Found<T>>,
}

impl<'a, T: Scalar> Panel<'a, T> {
    pub fn new(ctx: Ctx<'a>, first: usize, l: MatMut<'a, T>, w: MatMut<'a, T>) -> Self {
        let rows = l.rows() - first;
        let repaid = rows / ctx.parameters().ldl.thread_rows;
        let ctx = ctx.with_threads(if repaid > 1 { repaid.min(ctx.threads()) } else { 1 });
        let found = if ctx.threads() > 1 { vec![(0, T::Real::ZERO); ctx.threads()] } else { Vec::new() };
        Self { first, l, w, ctx, height: rows.div_ceil(ctx.threads()).next_multiple_of(64 / size_of::<T>()), found }
    }

    /// The rows of each piece, from row `from` on.
    fn pieces(&self, from: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
        let (n, height) = (self.l.rows(), self.height);
        let all = (self.first..n).step_by(height).map(move |start| start.max(from)..n.min(start + height));
        all.filter(|rows| !rows.is_empty())
    }

    /// Brings column `col` up to date, from row `from` on, in column `slot` of W. Finds its largest entry off the diagonal.
    fn fetch(&mut self, lower: &Lower<T>, from: usize, col: usize, slot: usize) -> Found<T> {
        let (n, done, pieces, blas) = (self.w.rows(), from - self.first, self.pieces(from), lower.blas.sequential());
        let (earlier, rest) = self.w.reborrow().split_at_col(done);
        let (l, weights) = (self.l.as_ref().col_range(0..done), earlier.as_ref().row(col).conj_if(lower.is_hermitian));
        let mut column = rest.into_block(from..n, slot - done..slot - done + 1);
        let fetch = |rows: Range<usize>, mut piece: VecMut<T>| {
            lower.read_column(piece.reborrow(), rows.clone(), col);
            blas.subtract_gemv(piece.reborrow(), l.row_range(rows.clone()), weights);
            let Some(at) = col.checked_sub(rows.start).filter(|&at| at < rows.len()) else {
                let (offset, size) = blas.largest(piece.as_ref());
                return (rows.start + offset, size);
            };
            let (diagonal, skipped) = (std::mem::replace(&mut piece[at], T::ZERO), usize::from(col == from));
            let (offset, size) = blas.largest(piece.as_ref().range(skipped..rows.len()));
            piece[at] = lower.on_diagonal(diagonal);
            (rows.start + skipped + offset, size)
        };
        if self.found.is_empty() {
            return fetch(from..n, column.into_col(0));
        }
        let mut count = 0;
        let parts =
            pieces.inspect(|_| count += 1).map(|rows| (column.take_rows(rows.len()), rows)).zip(&mut self.found);
        self.ctx.for_each(parts, |((piece, rows), found)| *found = fetch(rows, piece.into_col(0)));
        // Of equals, the first in memory wins, as within a piece.
        let found = &mut self.found[..count];
        if blas.is_reversed {
            found.reverse();
        }
        found[1..].iter().fold(found[0], |best, &next| if next.1 > best.1 { next } else { best })
    }

    pub fn eliminate(&mut self, lower: &mut Lower<T>, col: usize) -> Option<Pivot> {
        let (n, slot) = (self.w.rows(), col - self.first);
        let (rival, below) = self.fetch(lower, col, col, slot);
        let choice = Pivot::choose(col, self.w[(col, slot)].abs1(), (rival, below), || {
            let (_, largest) = self.fetch(lower, col, rival, slot + 1);
            (self.w[(rival, slot + 1)].abs1(), largest)
        });
        let Some(pivot) = choice else {
            lower.blas.copy(lower.a.col(col).range(col..n), self.w.as_ref().col(slot).range(col..n));
            [&mut self.l, &mut self.w].into_iter().for_each(|copy| copy.block(col..n, slot..slot + 1).fill(T::ZERO));
            return None;
        };
        let (last, partner) = (pivot.last(), pivot.partner);
        if partner != last {
            lower.a[(partner, partner)] = lower.a[(last, last)];
            exchange_columns(self.ctx, self.l.col_range(0..slot).transpose(), last, partner);
            exchange_columns(self.ctx, self.w.col_range(0..slot + 2).transpose(), last, partner);
            if pivot.order == 1 {
                self.w[(col, slot)] = self.w[(col, slot + 1)];
            }
        }
        self.divide(lower, pivot);
        Some(pivot)
    }

    /// Makes the pivot's columns of L from those of W, and stores them and its block of D in the matrix.
    ///
    /// Before that, the column that the pivot displaces moves to its partner's row and column.
    fn divide(&mut self, lower: &mut Lower<T>, pivot: Pivot) {
        let (n, slot, blas, pieces) = (self.w.rows(), pivot.first - self.first, lower.blas, self.pieces(pivot.end()));
        let (end, partner, is_hermitian) = (pivot.end(), pivot.partner, lower.is_hermitian);
        let (d, mut w) = self.w.block(pivot.first..n, slot..slot + 2).split_at_row(pivot.order);
        let (d, mut l) = (d.as_ref(), self.l.block(end..n, slot..slot + pivot.order));
        let pair = (pivot.order == 2).then(|| lower.pair_solver(d.get(0, 0), d.get(1, 0), d.get(1, 1)));
        let (mut stored, later) = lower.a.block(pivot.first..n, pivot.first..n).split_at_col(pivot.order);
        let mut diagonal = stored.take_rows(pivot.order);
        (0..pivot.order).for_each(|col| (col..pivot.order).for_each(|row| diagonal[(row, col)] = d.get(row, col)));
        let mut mirror = (partner >= end).then(|| Mirror::new(later.split_at_row(pivot.order).1, partner - end));
        let parts = pieces.map(|rows| {
            let mirror = mirror.as_mut().map(|mirror| mirror.take(rows.len()));
            (stored.take_rows(rows.len()), l.take_rows(rows.len()), w.take_rows(rows.len()), mirror)
        });
        self.ctx.for_each(parts, |(mut stored, mut l, w, mirror)| {
            let (mut w1, w2) = w.split_at_col(1);
            if let Some(mirror) = mirror {
                mirror.fill(blas, stored.as_ref().col_range(pivot.order - 1..pivot.order), is_hermitian);
                if pivot.order == 1 {
                    blas.copy(w1.col(0), w2.as_ref().col(0));
                }
            }
            let [w1, w2] = [&w1, &w2].map(|w| w.as_ref().col(0));
            if let Some(pair) = pair {
                let (l1, l2) = l.reborrow().split_at_col(1);
                blas.map_pairs([l1.into_col(0), l2.into_col(0)], [w1, w2], |row| pair.solve(row));
            } else if let Some(reciprocal) = d.get(0, 0).safe_reciprocal() {
                blas.scale_into(l.col(0), reciprocal, w1);
            } else {
                l.update(|row, _, _| w1.get(row).divide(d.get(0, 0)));
            }
            (0..pivot.order).for_each(|col| blas.copy(stored.col(col), l.as_ref().col(col)));
        });
    }

    /// Applies the panel to the matrix from row and column `end` on.
    pub fn update_trailing(&self, lower: &mut Lower<T>, end: usize) {
        let (rest, done) = (end..self.w.rows(), 0..end - self.first);
        let (l, w) = (self.l.as_ref().block(rest.clone(), done.clone()), self.w.as_ref().block(rest.clone(), done));
        lower.blas.subtract_lower(lower.a.block(rest.clone(), rest), l, w.transpose().conj_if(lower.is_hermitian));
    }
}

/// One column of a symmetric matrix, or some rows of it, as the lower triangle stores it.
struct Mirror<'a, T> {
    /// The entries above the diagonal, which lie in a row.
    above: MatMut<'a, T>,
    /// The one on the diagonal, which is left alone.
    diagonal: usize,
    below: MatMut<'a, T>,
}

impl<'a, T: Scalar> Mirror<'a, T> {
    fn new(lower: MatMut<'a, T>, col: usize) -> Self {
        let (n, (left, right)) = (lower.rows(), lower.split_at_col(col));
        Self {
            above: left.into_block(col..col + 1, 0..col).transpose(),
            diagonal: 1,
            below: right.into_block(col + 1..n, 0..1),
        }
    }

    /// Cuts off the first `rows` rows.
    fn take(&mut self, rows: usize) -> Self {
        let above = self.above.take_rows(rows.min(self.above.rows()));
        let diagonal = self.diagonal.min(rows - above.rows());
        self.diagonal -= diagonal;
        Self { below: self.below.take_rows(rows - above.rows() - diagonal), above, diagonal }
    }

    fn fill(self, blas: Oriented, source: MatRef<T>, is_hermitian: bool) {
        let (source, above) = (source.col(0), self.above.rows());
        blas.copy(self.above.into_col(0), source.range(0..above).conj_if(is_hermitian));
        blas.copy(self.below.into_col(0), source.range(above + self.diagonal..source.len()));
    }
}
