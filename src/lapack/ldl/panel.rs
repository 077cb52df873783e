//! A panel of the factorization. Threads share its rows, and meet once or twice for each column.

use std::ops::Range;

use super::lower::FullLower;
use super::oriented::Oriented;
use super::pivot::{Exchange, Found, PairSolver, Pivot, Pivoting};
use crate::context::Ctx;
use crate::machine::CACHE_LINE;
use crate::machine::lockstep::Lockstep;
use crate::matrix::{MatMut, MatRef, Scalar, VecMut, VecRef};

/// A column's meetings take as long as this many threads' least shares of its rows.
const MEETING_COST: usize = 4;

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
    /// The largest entry of the next column, if that has been fetched already.
    ahead: Option<Found<T::Real>>,
}

impl<'a, T: Scalar> Panel<'a, T> {
    pub fn new(ctx: Ctx<'a>, first: usize, l: MatMut<'a, T>, w: MatMut<'a, T>) -> Self {
        let rows = l.rows() - first;
        // The rows that the others take off the first thread must repay the meetings.
        let (least, is_tall) =
            (ctx.parameters().ldl.thread_rows, rows > MEETING_COST * ctx.parameters().ldl.thread_rows);
        let threads = if is_tall { ctx.threads().min(rows / least) } else { 1 };
        let ctx = ctx.with_threads(if rows - rows / threads >= MEETING_COST * least { threads } else { 1 });
        let height = rows.div_ceil(ctx.threads()).next_multiple_of(CACHE_LINE / size_of::<T>());
        Self { first, l, w, ctx, height, ahead: None }
    }

    /// Eliminates as many columns as it has room for. `record` takes each one's pivot, and gives the next column.
    pub fn factor(
        &mut self,
        lower: &mut FullLower<T>,
        pivoting: Pivoting,
        mut record: impl FnMut(usize, Option<Pivot>) -> usize + Send,
    ) -> usize {
        let (ctx, mut col) = (self.ctx, self.first);
        ctx.in_lockstep(|steps| {
            while self.reaches(col) {
                col = record(col, self.eliminate(steps, lower, col, pivoting));
            }
        });
        col
    }

    /// Whether it has room for a pivot that starts at `col`.
    fn reaches(&self, col: usize) -> bool {
        col < self.l.rows().min(self.first + self.l.cols() - 1)
    }

    /// The rows from `from` on, and the length of each piece of them.
    fn rows_from(&mut self, from: usize) -> (Piece<'_, T>, impl Iterator<Item = usize> + use<T>) {
        let (n, height) = (self.l.rows(), self.height);
        let lengths = (self.first..n).step_by(height).map(move |start| (start.max(from)..n.min(start + height)).len());
        let rows = Piece { start: from, l: self.l.row_range(from..n), w: self.w.row_range(from..n) };
        (rows, lengths.filter(|&len| len > 0))
    }

    /// Brings column `col` up to date, from row `from` on, in column `slot` of W. Finds its largest entry off the diagonal.
    fn fetch(
        &mut self,
        steps: &mut Lockstep,
        lower: &FullLower<T>,
        from: usize,
        col: usize,
        slot: usize,
    ) -> Found<T::Real> {
        let (ctx, n, done, blas) = (self.ctx, self.l.rows(), from - self.first, lower.blas.sequential());
        let lengths = self.rows_from(from).1;
        let (earlier, rest) = self.w.reborrow().split_at_col(done);
        let (l, weights) = (self.l.as_ref().col_range(0..done), earlier.as_ref().row(col).conj_if(lower.is_hermitian));
        let mut column = rest.into_block(from..n, slot - done..slot - done + 1);
        let fetch = |(start, piece): (usize, MatMut<T>)| {
            let (rows, mut piece) = (start..start + piece.rows(), piece.into_col(0));
            lower.read_column(piece.reborrow(), rows.clone(), col);
            blas.subtract_gemv(piece.reborrow(), l.row_range(rows.clone()), weights);
            largest_off_diagonal(lower, piece, rows, col, col == from)
        };
        if ctx.threads() == 1 {
            return fetch((from, column));
        }
        search(steps, blas, lengths.map(|len| (n - column.rows(), column.take_rows(len))), fetch)
    }

    fn eliminate(
        &mut self,
        steps: &mut Lockstep,
        lower: &mut FullLower<T>,
        col: usize,
        pivoting: Pivoting,
    ) -> Option<Pivot> {
        let (n, slot, mut has_rival) = (self.w.rows(), col - self.first, false);
        let below = self.ahead.take().unwrap_or_else(|| self.fetch(steps, lower, col, col, slot));
        let choice = Pivot::choose(pivoting, col, (self.w[(col, slot)].abs1(), below), |rival| {
            if std::mem::replace(&mut has_rival, true) {
                self.promote_rival(steps, lower.blas.sequential(), col);
            }
            let largest = self.fetch(steps, lower, col, rival, slot + 1);
            (self.w[(rival, slot + 1)].abs1(), largest)
        });
        let Some(pivot) = choice else {
            lower.blas.copy(lower.a.col(col).range(col..n), self.w.as_ref().col(slot).range(col..n));
            [&mut self.l, &mut self.w].into_iter().for_each(|copy| copy.block(col..n, slot..slot + 1).fill(T::ZERO));
            return None;
        };
        if pivot.first_partner != col {
            let (stored, later) = lower.a.block(col + 1..n, col..n).split_at_col(1);
            Mirror::new(later, pivot.first_partner - col - 1).fill(lower.blas, stored.as_ref(), lower.is_hermitian);
        }
        for Exchange { low, high, .. } in pivot.exchanges() {
            lower.a[(high, high)] = lower.a[(low, low)];
            // Nothing reads the earlier columns of a pivot's own row again.
            for copy in [&mut self.l, &mut self.w] {
                let (above, mut rest) = copy.col_range(0..slot).split_at_row(high);
                lower.blas.copy(rest.row(0), above.as_ref().row(low));
            }
            (slot..slot + 2).for_each(|col| self.w.swap((low, col), (high, col)));
            if pivot.order == 1 {
                self.w[(col, slot)] = self.w[(col, slot + 1)];
            }
        }
        for (row, offset) in [(0, 0), (1, 0), (1, 1)].into_iter().filter(|&(row, _)| row < pivot.order) {
            lower.a[(col + row, col + offset)] = self.w[(col + row, slot + offset)];
        }
        self.ahead = self.divide(steps, lower, pivot);
        Some(pivot)
    }

    /// The rook moves on, and the last rival's column becomes the first of the pair.
    fn promote_rival(&mut self, steps: &mut Lockstep, blas: Oriented, col: usize) {
        let slot = col - self.first;
        let (mut rows, lengths) = self.rows_from(col);
        steps.step(lengths.map(|len| rows.take(len)), |mut piece| {
            let (to, from) = piece.w.col_range(slot..slot + 2).split_at_col(1);
            blas.copy(to.into_col(0), from.as_ref().col(0));
        });
    }

    /// Makes the pivot's columns of L. To spare a meeting, threads then go straight on to fetch the next column.
    fn divide(&mut self, steps: &mut Lockstep, lower: &mut FullLower<T>, pivot: Pivot) -> Option<Found<T::Real>> {
        let (ctx, n, Pivot { first, order, partner, .. }, end) = (self.ctx, self.l.rows(), pivot, pivot.end());
        let pair = (order == 2).then(|| lower.pair_solver(first));
        let (blas, is_hermitian, slot) = (lower.blas.sequential(), lower.is_hermitian, first - self.first);
        let division = Division { blas, is_hermitian, slot, diagonal: lower.a[(first, first)], pair };
        let fetches_next = ctx.threads() > 1 && self.reaches(end) && end + 1 < n && partner != end;
        let (mut stored, later) = lower.a.block(end..n, first..n).split_at_col(order);
        if !fetches_next {
            let mut mirror = (partner >= end).then(|| Mirror::new(later, partner - end));
            let (mut rows, lengths) = self.rows_from(end);
            let parts =
                lengths.map(|len| (rows.take(len), stored.take_rows(len), mirror.as_mut().map(|m| m.take(len))));
            steps.step(parts, |(mut piece, stored, mirror)| division.apply(&mut piece, stored, mirror));
            return None;
        }
        // The next pivot's row goes first, since all the others need it.
        let (done, lengths) = (slot + order, self.rows_from(end + 1).1);
        let (mut rows, (mut next, later)) = (self.rows_from(end).0, later.split_at_col(1));
        let (mut head, mut mirror) = (rows.take(1), None);
        if partner > end {
            next[(partner - end, 0)] = stored[(0, order - 1)].conj_if(is_hermitian);
            mirror = Some(Mirror::new(later.split_at_row(1).1, partner - end - 1));
        }
        division.apply(&mut head, stored.take_rows(1), mirror.as_mut().map(|mirror| mirror.take(0)));
        let (weights, mut diagonal) = head.w.col_range(0..done + 1).split_at_col(done);
        let (weights, next) = (weights.as_ref().row(0).conj_if(is_hermitian), next.as_ref().col(0));
        let real = |entry: T| if is_hermitian { T::from_real(entry.re()) } else { entry };
        diagonal[(0, 0)] = real(real(next.get(0)) - blas.dot(head.l.as_ref().row(0).range(0..done), weights));
        let parts = lengths.map(|len| (rows.take(len), stored.take_rows(len), mirror.as_mut().map(|m| m.take(len))));
        Some(search(steps, blas, parts, |(mut piece, stored, mirror)| {
            division.apply(&mut piece, stored, mirror);
            piece.fetch(blas, next.range(piece.start - end..piece.start - end + piece.l.rows()), weights)
        }))
    }

    /// Applies the panel to the matrix from row and column `end` on.
    pub fn update_trailing(&self, lower: &mut FullLower<T>, end: usize) {
        let (rest, done) = (end..self.w.rows(), 0..end - self.first);
        let (l, w) = (self.l.as_ref().block(rest.clone(), done.clone()), self.w.as_ref().block(rest.clone(), done));
        let flops = (l.rows() * l.cols()) as f64 * l.rows() as f64;
        let blas = Oriented { ctx: lower.blas.ctx.for_chained_flops::<T>(flops), ..lower.blas };
        blas.subtract_lower(lower.a.block(rest.clone(), rest), l, w.transpose().conj_if(lower.is_hermitian));
    }
}

/// Finds the largest entry in some `rows` of column `col`, and makes its diagonal entry what it should be.
fn largest_off_diagonal<T: Scalar>(
    lower: &FullLower<T>,
    mut piece: VecMut<T>,
    rows: Range<usize>,
    col: usize,
    is_pivot_column: bool,
) -> Found<T::Real> {
    let at = rows.contains(&col).then(|| col - rows.start);
    let diagonal = at.map(|at| (at, std::mem::replace(&mut piece[at], T::ZERO)));
    let skipped = usize::from(is_pivot_column && at.is_some());
    let (offset, size) = lower.blas.largest(piece.as_ref().range(skipped..rows.len()));
    diagonal.into_iter().for_each(|(at, entry)| piece[at] = lower.on_diagonal(entry));
    (rows.start + skipped + offset, size)
}

/// The largest of what `find` gives for the parts. Of equals, the first in memory wins, as within a part.
fn search<Size: Copy + Send + PartialOrd, Part: Send>(
    steps: &mut Lockstep,
    blas: Oriented,
    parts: impl Iterator<Item = Part>,
    find: impl Fn(Part) -> (usize, Size) + Sync,
) -> (usize, Size) {
    let mut found = vec![None; steps.threads()];
    steps.step(parts.zip(&mut found), |(part, found)| *found = Some(find(part)));
    if blas.is_reversed {
        found.reverse();
    }
    let best = found.into_iter().flatten().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.expect("there are rows")
}

/// Some rows of a panel.
struct Piece<'a, T> {
    start: usize,
    l: MatMut<'a, T>,
    w: MatMut<'a, T>,
}

impl<T: Scalar> Piece<'_, T> {
    /// Cuts off the first `len` rows.
    fn take(&mut self, len: usize) -> Self {
        self.start += len;
        Self { start: self.start - len, l: self.l.take_rows(len), w: self.w.take_rows(len) }
    }

    /// Brings its rows of the next pivot's column up to date, given that pivot's row of W.
    fn fetch(&mut self, blas: Oriented, stored: VecRef<T>, weights: VecRef<T>) -> Found<T::Real> {
        let mut column = self.w.col(weights.len());
        blas.copy(column.reborrow(), stored);
        blas.subtract_gemv(column.reborrow(), self.l.as_ref().col_range(0..weights.len()), weights);
        let (offset, size) = blas.largest(column.as_ref());
        (self.start + offset, size)
    }
}

/// What turns a pivot's columns of W into those of L.
struct Division<'a, T: Scalar> {
    blas: Oriented<'a>,
    is_hermitian: bool,
    slot: usize,
    diagonal: T,
    /// For a pivot of order two.
    pair: Option<PairSolver<T>>,
}

impl<T: Scalar> Division<'_, T> {
    /// L goes to the piece and to `stored`. With an interchange, the column that it displaces there goes to `mirror`.
    fn apply(&self, piece: &mut Piece<T>, mut stored: MatMut<T>, mirror: Option<Mirror<T>>) {
        let (&Self { blas, slot, diagonal, .. }, order) = (self, stored.cols());
        let ((mut w1, w2), mut l) =
            (piece.w.col_range(slot..slot + 2).split_at_col(1), piece.l.col_range(slot..slot + order));
        if let Some(mirror) = mirror {
            mirror.fill(blas, stored.as_ref().col_range(order - 1..order), self.is_hermitian);
            if order == 1 {
                blas.copy(w1.col(0), w2.as_ref().col(0));
            }
        }
        let [w1, w2] = [&w1, &w2].map(|w| w.as_ref().col(0));
        if let Some(pair) = self.pair {
            let (l1, l2) = l.reborrow().split_at_col(1);
            blas.map_pairs([l1.into_col(0), l2.into_col(0)], [w1, w2], |row| pair.solve(row));
        } else if let Some(reciprocal) = diagonal.safe_reciprocal() {
            blas.scale_into(l.col(0), reciprocal, w1);
        } else {
            l.update(|row, _, _| w1.get(row).divide(diagonal));
        }
        (0..order).for_each(|col| blas.copy(stored.col(col), l.as_ref().col(col)));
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
        let below = source.len() - self.below.rows()..source.len();
        blas.copy(self.below.into_col(0), source.range(below));
    }
}
