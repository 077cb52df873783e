//! Joins the eigenpairs of two halves: Z·(D + rho·z·zᵀ)·Zᵀ, where Z holds the vectors of both on its diagonal.

use std::ops::Range;

use super::Selection;
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::kernel::simd::MAX_LANES;
use crate::lapack::scaling::unit_of;
use crate::lapack::secular::{self, Equation, Factors, Poles, batch_width};
use crate::lapack::vectors::rotate;
use crate::matrix::{MatMut, Real};

pub const INDICES_PER_COLUMN: usize = 4;
const VECTORS: usize = 6;

/// The room of a merge within a matrix of this order, for each of the merge's columns.
pub fn numbers_per_column(ctx: Ctx, order: usize, has_vectors: bool) -> usize {
    let halves = if has_vectors { order / 2 + MAX_LANES } else { 1 };
    VECTORS + halves + order.min(batch_width(has_vectors) * ctx.threads())
}

pub struct Room<'a, R> {
    pub numbers: &'a mut [R],
    pub indices: &'a mut [u32],
}

impl<R> Room<'_, R> {
    /// Cuts off the share of so many columns.
    pub fn take(&mut self, cols: usize, numbers_per_column: usize) -> Self {
        Self {
            numbers: take(&mut self.numbers, cols * numbers_per_column),
            indices: take(&mut self.indices, cols * INDICES_PER_COLUMN),
        }
    }
}

fn take<'a, Item>(room: &mut &'a mut [Item], len: usize) -> &'a mut [Item] {
    room.split_off_mut(..len).expect("room for the merge")
}

/// The halves of Z in which a column has entries. The rest of it is not even zeroed until that is needed.
const TOP: u32 = 0;
const BOTH: u32 = 1;
const BOTTOM: u32 = 2;

/// Two solved halves. Each has its own `cols`, which give the column of each rank.
pub struct Halves<'a, R> {
    pub d: &'a mut [R],
    pub z: MatMut<'a, R>,
    pub cols: &'a mut [u32],
    /// The first half's columns and rows.
    pub at: usize,
    pub top_rows: usize,
    /// Where the last row of the first half's vectors is, and the first row of the second's.
    pub inner_rows: [usize; 2],
    pub coupling: R,
}

/// The columns that take part in the secular equation and those that are eigenvectors already, both by ascending d.
struct Deflation<'a> {
    kept: &'a [u32],
    deflated: &'a mut [u32],
    kinds: &'a [u32],
}

impl<R: Real> Halves<'_, R> {
    /// Leaves every eigenvalue in `d`, its rank in `cols`, and at least the `wanted` eigenvectors in `z`.
    pub fn merge(mut self, ctx: Ctx, room: &mut Room<R>, wanted: Selection<R>) {
        let (order, at, mut numbers, mut indices) = (self.d.len(), self.at, &mut *room.numbers, &mut *room.indices);
        let [sorted, kinds, kept, deflated] = [(); INDICES_PER_COLUMN].map(|()| take(&mut indices, order));
        self.cols[at..].iter_mut().for_each(|col| *col += at as u32);
        interleave(sorted, &self.cols[..at], &self.cols[at..], self.d);
        kinds[..at].fill(TOP);
        kinds[at..].fill(BOTTOM);
        if self.coupling == R::ZERO {
            (0..order).for_each(|col| self.complete(col, kinds[col]));
            return self.cols.copy_from_slice(sorted);
        }

        let (weights, sign) = (take(&mut numbers, order), R::ONE.copysign(self.coupling));
        (0..at).for_each(|col| weights[col] = self.z[(self.inner_rows[0], col)]);
        (at..order).for_each(|col| weights[col] = self.z[(self.inner_rows[1], col)] * sign);
        let [least, most] = [sorted[0], sorted[order - 1]].map(|col| self.d[col as usize].abs());
        let norm = least.max(most).max(self.coupling.abs());
        let deflation = self.deflate(ctx.isa(), norm, weights, sorted, [kinds, kept, deflated]);

        let (count, unit) = (deflation.kept.len(), unit_of(norm));
        let [d, z, origins, offsets, fitted] = [(); VECTORS - 1].map(|()| take(&mut numbers, count));
        for (index, &col) in deflation.kept.iter().enumerate() {
            (d[index], z[index]) = (self.d[col as usize] * (R::ONE / unit), weights[col as usize]);
        }
        let equation = Equation { poles: Poles::Plain, d, z, rho: self.coupling.abs() / unit };
        let roots = secular::solve(ctx, equation, origins, offsets, fitted);

        // With the kept columns grouped by kind, the products skip the zero blocks of Z.
        let mut next = [0; 3];
        deflation.kept.iter().for_each(|&col| next[deflation.kinds[col as usize] as usize] += 1);
        let (top_cols, bottom_cols) = (0..next[0] + next[1], next[0]..count);
        next = [0, bottom_cols.start, top_cols.end];
        let [mut top, mut bottom] = [(TOP, &top_cols), (BOTTOM, &bottom_cols)].map(|(kind, cols)| {
            let rows = self.rows(kind).len();
            MatMut::from_columns(take(&mut numbers, rows * cols.len()), rows, cols.len(), rows)
        });
        let (grouped_d, grouped_z) = (&mut weights[..count], z);
        for (index, &col) in deflation.kept.iter().enumerate() {
            let (kind, column) = (deflation.kinds[col as usize], self.z.as_ref().col(col as usize));
            let place = next[kind as usize];
            (next[kind as usize], grouped_d[place], grouped_z[place]) = (place + 1, d[index], fitted[index]);
            if kind != BOTTOM {
                ctx.isa().copy_vector(top.col(place), column.range(self.rows(TOP)));
            }
            if kind != TOP {
                ctx.isa().copy_vector(bottom.col(place - bottom_cols.start), column.range(self.rows(BOTTOM)));
            }
        }
        let Deflation { deflated, .. } = self.vacate(ctx.isa(), deflation);

        for index in 0..count {
            (self.d[index], sorted[index]) = (roots.value(index) * unit, index as u32);
        }
        interleave(self.cols, &sorted[..count], deflated, self.d);
        let ranks = wanted.ranks(order, |rank| self.d[self.cols[rank] as usize]);
        let roots_before = |rank: usize| self.cols[..rank].iter().filter(|&&col| (col as usize) < count).count();
        let needed = roots_before(ranks.start)..roots_before(ranks.end);
        let factors = Factors { top: top.as_ref(), bottom: bottom.as_ref(), d: grouped_d, z: grouped_z, border: None };
        factors.multiply(ctx, roots.range(needed.clone()), self.z.col_range(needed), numbers);
    }

    fn rows(&self, kind: u32) -> Range<usize> {
        (if kind == BOTTOM { self.top_rows } else { 0 })..(if kind == TOP { self.top_rows } else { self.z.rows() })
    }

    /// Writes out the zero half of a column.
    fn complete(&mut self, col: usize, kind: u32) {
        if kind != BOTH {
            self.z.block(self.rows(TOP + BOTTOM - kind), col..col + 1).fill(R::ZERO);
        }
    }

    /// Sets aside each column whose weight is negligible, or can be rotated into a neighbour of nearly the same d.
    fn deflate<'r>(
        &mut self,
        isa: Isa,
        norm: R,
        weights: &mut [R],
        sorted: &[u32],
        lists: [&'r mut [u32]; 3],
    ) -> Deflation<'r> {
        let ([kinds, kept, deflated], tolerance) = (lists, R::from_f64(2.0) * R::EPSILON * norm);
        let (mut kept_len, mut deflated_len) = (0, 0);
        for &col in sorted {
            let (mut leaving, this) = (col, col as usize);
            if (self.coupling * weights[this]).abs() > tolerance {
                let last = kept[..kept_len].last().map(|&last| last as usize);
                let is_close = |&last: &usize| {
                    let (a, b) = (weights[last], weights[this]);
                    (self.d[this] - self.d[last]) * (a * b / (a * a + b * b)).abs() <= tolerance
                };
                let Some(last) = last.filter(is_close) else {
                    (kept[kept_len], kept_len) = (col, kept_len + 1);
                    continue;
                };
                self.concentrate(isa, weights, kinds, last, this);
                leaving = std::mem::replace(&mut kept[kept_len - 1], col);
            }
            self.complete(leaving as usize, kinds[leaving as usize]);
            deflated_len += 1;
            insert(&mut deflated[..deflated_len], leaving, self.d);
        }
        Deflation { kept: &kept[..kept_len], deflated: &mut deflated[..deflated_len], kinds }
    }

    /// Rotates two columns so that `to` gets all their weight.
    fn concentrate(&mut self, isa: Isa, weights: &mut [R], kinds: &mut [u32], from: usize, to: usize) {
        if kinds[from] != kinds[to] {
            [from, to].into_iter().for_each(|col| self.complete(col, std::mem::replace(&mut kinds[col], BOTH)));
        }
        let length = (weights[from] * weights[from] + weights[to] * weights[to]).sqrt();
        let (c, s) = (weights[to] / length, weights[from] / length);
        let shift = s * s * (self.d[to] - self.d[from]);
        (self.d[from], self.d[to]) = (self.d[from] + shift, (self.d[to] - shift).max(self.d[from]));
        weights[to] = length;
        let rows = self.rows(kinds[to]);
        rotate(isa, self.z.row_range(rows), [to, from], c, s);
    }

    /// Moves deflated columns out of the first places, which the new vectors take, into later places of kept ones.
    fn vacate<'r>(&mut self, isa: Isa, deflation: Deflation<'r>) -> Deflation<'r> {
        let count = deflation.kept.len();
        let (front, mut back) = self.z.reborrow().split_at_col(count);
        let places = deflation.kept.iter().filter(|&&col| col as usize >= count);
        for (col, &place) in deflation.deflated.iter_mut().filter(|col| (**col as usize) < count).zip(places) {
            isa.copy_vector(back.col(place as usize - count), front.as_ref().col(*col as usize));
            (self.d[place as usize], *col) = (self.d[*col as usize], place);
        }
        deflation
    }
}

/// Puts `col` into `list`, whose other entries come first and ascend by `d`.
pub fn insert<R: Real>(list: &mut [u32], col: u32, d: &[R]) {
    let mut place = list.len() - 1;
    while place > 0 && d[list[place - 1] as usize] > d[col as usize] {
        (list[place], place) = (list[place - 1], place - 1);
    }
    list[place] = col;
}

/// Merges two lists of columns that ascend by `d`. Ties keep their order.
fn interleave<R: Real>(merged: &mut [u32], first: &[u32], second: &[u32], d: &[R]) {
    let (mut i, mut j) = (0, 0);
    while i < first.len() && j < second.len() {
        let takes_second = d[second[j] as usize] < d[first[i] as usize];
        merged[i + j] = std::hint::select_unpredictable(takes_second, second[j], first[i]);
        (i, j) = (i + usize::from(!takes_second), j + usize::from(takes_second));
    }
    merged[i + j..].copy_from_slice(if i < first.len() { &first[i..] } else { &second[j..] });
}
