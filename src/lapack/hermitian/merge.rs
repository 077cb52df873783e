//! Joins the eigenpairs of two halves: Z·(D + rho·z·zᵀ)·Zᵀ, where Z holds the vectors of both on its diagonal.

use super::Selection;
use super::journal::{Entry, Journal};
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::kernel::simd::MAX_LANES;
use crate::lapack::copies::clear_shared;
use crate::lapack::scaling::unit_of;
use crate::lapack::secular::{self, Equation, Factors, Poles, batch_width, gather_by_rows};
use crate::lapack::tree::{MergeWorkspace, take};
use crate::lapack::vectors::rotate;
use crate::matrix::{MatMut, Real};

pub const INDICES_PER_COLUMN: usize = 8;
const VECTORS: usize = 8;

/// The workspace of a merge within a matrix of this order, for each of the merge's columns.
pub fn numbers_per_column(ctx: Ctx, order: usize, has_vectors: bool) -> usize {
    let halves = if has_vectors { order / 2 + MAX_LANES } else { 1 };
    VECTORS + halves + order.min(batch_width(has_vectors) * ctx.threads())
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
struct Deflation<'a, R> {
    kept: &'a [u32],
    deflated: &'a mut [u32],
    kinds: &'a [u32],
    /// The rotations that Z still lacks: the column that gets the weight and the one that loses it, then their kinds.
    turned: &'a [[u32; 4]],
    angles: &'a [[R; 2]],
}

impl<R: Real> Deflation<'_, R> {
    /// Carries it out in some rows of one `half` of Z. The kept columns that have entries there go to `gathered`.
    fn apply(&self, isa: Isa, half: u32, mut z: MatMut<R>, mut gathered: MatMut<R>, grouped: &[u32]) {
        let complete = |z: &mut MatMut<R>, col: u32, kind: u32| {
            if kind == TOP + BOTTOM - half {
                z.col(col as usize).update(|_, _| R::ZERO);
            }
        };
        for (&[to, from, to_kind, from_kind], &[c, s]) in self.turned.iter().zip(self.angles) {
            if to_kind != from_kind || to_kind != TOP + BOTTOM - half {
                complete(&mut z, to, to_kind);
                complete(&mut z, from, from_kind);
                rotate(isa, z.reborrow(), [to as usize, from as usize], c, s);
            }
        }
        for (place, &col) in grouped.iter().enumerate() {
            isa.copy_vector(gathered.col(place), z.as_ref().col(col as usize));
        }
        self.deflated.iter().for_each(|&col| complete(&mut z, col, self.kinds[col as usize]));
        let (count, deflated) = (self.kept.len(), self.deflated.iter());
        let (front, mut back) = z.split_at_col(count);
        for (&col, place) in deflated.filter(|&&col| (col as usize) < count).zip(vacancies(self.kept)) {
            isa.copy_vector(back.col(place as usize - count), front.as_ref().col(col as usize));
        }
    }
}

/// The new vectors take the first places, so deflated columns there move to these later places of kept ones.
fn vacancies(kept: &[u32]) -> impl Iterator<Item = u32> {
    kept.iter().copied().filter(|&col| col as usize >= kept.len())
}

impl<R: Real> Halves<'_, R> {
    /// Leaves every eigenvalue in `d`, its rank in `cols`, and at least the `wanted` eigenvectors in `z`.
    pub fn merge(
        mut self,
        ctx: Ctx,
        MergeWorkspace { mut numbers, mut indices, .. }: MergeWorkspace<R>,
        wanted: Selection<R>,
        journal: Option<Journal<R>>,
    ) {
        let (order, at) = (self.d.len(), self.at);
        let [sorted, kinds, kept, deflated] = [(); 4].map(|()| take(&mut indices, order));
        self.cols[at..].iter_mut().for_each(|col| *col += at as u32);
        interleave(sorted, &self.cols[..at], &self.cols[at..], self.d);
        kinds[..at].fill(TOP);
        kinds[at..].fill(BOTTOM);
        if self.coupling == R::ZERO {
            let (_, above, below, _) = self.z.split_at(self.top_rows, at);
            [above, below].into_iter().for_each(|block| clear_shared(ctx, block));
            journal.into_iter().for_each(|journal| journal.write_merge(order, Entry::NOTHING, std::iter::empty()));
            return self.cols.copy_from_slice(sorted);
        }

        let (weights, sign) = (take(&mut numbers, order), R::ONE.copysign(self.coupling));
        (0..at).for_each(|col| weights[col] = self.z[(self.inner_rows[0], col)]);
        (at..order).for_each(|col| weights[col] = self.z[(self.inner_rows[1], col)] * sign);
        let [least, most] = [sorted[0], sorted[order - 1]].map(|col| self.d[col as usize].abs());
        let norm = least.max(most).max(self.coupling.abs());
        let deflation =
            self.deflate(norm, weights, sorted, [kinds, kept, deflated, indices], take(&mut numbers, 2 * order));

        let (count, unit) = (deflation.kept.len(), unit_of(norm));
        let [d, z, origins, offsets, fitted] = [(); 5].map(|()| take(&mut numbers, count));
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
        let [mut top, mut bottom] = [(self.top_rows, &top_cols), (self.z.rows() - self.top_rows, &bottom_cols)]
            .map(|(rows, cols)| MatMut::from_columns(take(&mut numbers, rows * cols.len()), rows, cols.len(), rows));
        let (grouped_d, grouped_z) = (&mut weights[..count], z);
        for (index, &col) in deflation.kept.iter().enumerate() {
            let place = &mut next[deflation.kinds[col as usize] as usize];
            (sorted[*place], grouped_d[*place], grouped_z[*place]) = (col, d[index], fitted[index]);
            *place += 1;
        }
        let halves = [(TOP, &sorted[top_cols]), (BOTTOM, &sorted[bottom_cols])];
        gather_by_rows(ctx, self.z.reborrow(), [top.reborrow(), bottom.reborrow()], |half, z, gathered| {
            deflation.apply(ctx.isa(), halves[half].0, z, gathered, halves[half].1);
        });
        let Deflation { kept, deflated, turned, angles, .. } = deflation;
        if let Some(journal) = journal {
            let entry = Entry { turned, angles, gathered: &sorted[..count], d: grouped_d, z: grouped_z, roots };
            let moved = deflated.iter().copied().filter(|&col| (col as usize) < count);
            journal.write_merge(order, entry, moved.zip(vacancies(kept)));
        }
        for (col, place) in deflated.iter_mut().filter(|col| (**col as usize) < count).zip(vacancies(kept)) {
            (self.d[place as usize], *col) = (self.d[*col as usize], place);
        }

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

    /// Sets aside each column whose weight is negligible, or can be rotated into a neighbour of nearly the same d.
    fn deflate<'r>(
        &mut self,
        norm: R,
        weights: &mut [R],
        sorted: &[u32],
        lists: [&'r mut [u32]; 4],
        angles: &'r mut [R],
    ) -> Deflation<'r, R> {
        let ([kinds, kept, deflated, turned], tolerance) = (lists, R::from_f64(2.0) * R::EPSILON * norm);
        let (turned, angles) = (turned.as_chunks_mut().0, angles.as_chunks_mut().0);
        let (mut kept_len, mut deflated_len, mut turns) = (0, 0, 0);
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
                (turned[turns], angles[turns]) =
                    ([col, last as u32, kinds[this], kinds[last]], self.concentrate(weights, last, this));
                turns += 1;
                if kinds[this] != kinds[last] {
                    (kinds[this], kinds[last]) = (BOTH, BOTH);
                }
                leaving = std::mem::replace(&mut kept[kept_len - 1], col);
            }
            deflated_len += 1;
            insert(&mut deflated[..deflated_len], leaving, self.d);
        }
        let (kept, deflated) = (&kept[..kept_len], &mut deflated[..deflated_len]);
        Deflation { kept, deflated, kinds, turned: &turned[..turns], angles: &angles[..turns] }
    }

    /// The cosine and sine of the rotation of two columns that gives `to` all their weight.
    fn concentrate(&mut self, weights: &mut [R], from: usize, to: usize) -> [R; 2] {
        let length = (weights[from] * weights[from] + weights[to] * weights[to]).sqrt();
        let (c, s) = (weights[to] / length, weights[from] / length);
        let shift = s * s * (self.d[to] - self.d[from]);
        (self.d[from], self.d[to]) = (self.d[from] + shift, (self.d[to] - shift).max(self.d[from]));
        weights[to] = length;
        [c, s]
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
