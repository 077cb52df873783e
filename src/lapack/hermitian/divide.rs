//! Divide and conquer on a tridiagonal matrix: it is torn into halves that a matrix of rank one joins.

use std::ops::Range;

use super::iteration::{iterate, iterate_without_roots};
use super::journal::Journal;
use super::merge::{self, Halves};
use super::tearing::halfway;
use super::{NotConverged, Selection};
use crate::context::Ctx;
use crate::kernel::simd::MAX_LANES;
use crate::lapack::scaling::normalize;
use crate::lapack::tree::{MergeWorkspace, Node, conquer};
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, Real, Scalar};

/// The memory of one solution.
pub struct Solver<R> {
    /// The column of each rank, and then the merges' workspace.
    indices: Scratch<u32>,
    /// The merges' workspace, and then room for the two rows of Z on which the eigenvalues depend.
    numbers: Scratch<R>,
}

impl<R: Real> Solver<R> {
    /// Gives `None` if memory is short.
    pub fn new(ctx: Ctx, order: usize, has_vectors: bool) -> Option<Self> {
        let numbers = ctx.shared_scratch(order * (merge::numbers_per_column(ctx, order, has_vectors) + 2))?;
        Some(Self { indices: scratch(order * (1 + merge::INDICES_PER_COLUMN))?, numbers })
    }

    /// Overwrites the finite diagonal `d` with all the eigenvalues, in ascending order, and gives the wanted ranks.
    ///
    /// Their eigenvectors go into the first columns of `vectors`, which is square and has contiguous columns.
    pub fn solve<T: Scalar<Real = R>>(
        mut self,
        ctx: Ctx,
        (d, e): (&mut [R], &mut [R]),
        wanted: Selection<R>,
        vectors: Option<MatMut<T>>,
    ) -> Result<Range<usize>, NotConverged> {
        let Some(mut vectors) = vectors else { return self.solve_real(ctx, (d, e), wanted, None, None) };
        let order = d.len();
        let ranks = self.solve_real(ctx, (d, e), wanted, Some(vectors.parts().row_range(0..order)), None)?;
        widen(ctx, vectors.col_range(0..ranks.len()));
        Ok(ranks)
    }

    /// As `solve` without vectors, which the `journal` can give later. Gives its column for each rank.
    pub fn record(
        &mut self,
        ctx: Ctx,
        (d, e): (&mut [R], &mut [R]),
        journal: Journal<R>,
    ) -> Result<&[u32], NotConverged> {
        self.solve_real(ctx, (d, e), Selection::All, None, Some(journal)).map(|ranks| &self.indices[ranks])
    }

    fn solve_real(
        &mut self,
        ctx: Ctx,
        (d, e): (&mut [R], &mut [R]),
        wanted: Selection<R>,
        vectors: Option<MatMut<R>>,
        journal: Option<Journal<R>>,
    ) -> Result<Range<usize>, NotConverged> {
        let (order, has_vectors, unit) = (d.len(), vectors.is_some(), normalize(d, e));
        let (wanted, roundoff) = (wanted.in_units_of(unit), R::EPSILON * R::from_f64(0.5));
        for index in 0..e.len() {
            let (size, before, after) = (e[index].abs(), d[index].abs(), d[index + 1].abs());
            if size <= roundoff * before.max(after) && size <= roundoff * before.sqrt() * after.sqrt() {
                e[index] = R::ZERO;
            }
        }

        let ((cols, indices), len) = (self.indices.split_at_mut(order), self.numbers.len());
        let (numbers, ends) = self.numbers.split_at_mut(len - 2 * order);
        let z = vectors.unwrap_or(MatMut::from_columns(ends, 2, order, 2));
        let mut workspace =
            MergeWorkspace { share: [numbers.len() / order, merge::INDICES_PER_COLUMN], numbers, indices };
        let with_vectors = if has_vectors { wanted } else { Selection::Ranks(0, 0) };
        let mut whole = Block { d, e, z, cols, has_vectors, wanted: with_vectors, journal };
        if !has_vectors && whole.journal.is_none() && order <= ctx.parameters().eigen.root_free_order {
            whole.find_values_alone()?;
        } else {
            conquer(ctx, whole.reborrow(), &mut workspace)?;
        }

        let (Block { d, z, cols, .. }, values) = (whole, &mut workspace.numbers[..order]);
        values.copy_from_slice(d);
        let ranks = wanted.ranks(order, |rank| values[cols[rank] as usize]);
        (0..order).for_each(|rank| d[rank] = values[cols[rank] as usize] * unit);
        if has_vectors {
            bring_forward(ctx, z, &mut cols[ranks.clone()]);
        }
        Ok(ranks)
    }
}

/// Turns the real vectors at the start of the columns of `z` into its own scalars.
pub fn widen<T: Scalar>(ctx: Ctx, mut z: MatMut<T>) {
    if T::IS_COMPLEX {
        let (rows, ctx) = (z.rows(), ctx.for_bytes(z.rows() * z.cols() * size_of::<T>()));
        let width = z.cols().div_ceil(ctx.threads()).max(1);
        ctx.for_each(z.parts().col_chunks(width), |some| {
            for mut column in some.col_chunks(1).map(|column| column.into_col(0)) {
                let parts = column.as_slice().unwrap_or_default();
                (0..rows).rev().for_each(|row| (parts[2 * row], parts[2 * row + 1]) = (parts[row], T::Real::ZERO));
            }
        });
    }
}

/// Moves the columns `sources` to the front of `z`, in that order.
fn bring_forward<R: Real>(ctx: Ctx, z: MatMut<R>, sources: &mut [u32]) {
    // A column that an earlier exchange displaced is found by following the exchanges.
    for col in 0..sources.len() {
        while (sources[col] as usize) < col {
            sources[col] = sources[sources[col] as usize];
        }
    }
    let ctx = ctx.for_bytes(z.rows() * sources.len() * size_of::<R>());
    let height = z.rows().div_ceil(ctx.threads()).next_multiple_of(MAX_LANES);
    ctx.for_each(z.row_chunks(height), |mut z| {
        for (col, &source) in sources.iter().enumerate().filter(|&(col, &source)| source as usize != col) {
            let (front, back) = z.reborrow().split_at_col(source as usize);
            ctx.isa().swap_vectors(front.into_col(col), back.into_col(0));
        }
    });
}

/// A diagonal block of the matrix.
struct Block<'a, R> {
    d: &'a mut [R],
    e: &'a mut [R],
    /// Its eigenvectors, or their first and last rows.
    z: MatMut<'a, R>,
    /// The column of each rank.
    cols: &'a mut [u32],
    has_vectors: bool,
    wanted: Selection<R>,
    journal: Option<Journal<'a, R>>,
}

impl<R: Real> Block<'_, R> {
    fn reborrow(&mut self) -> Block<'_, R> {
        let journal = self.journal.as_mut().map(Journal::reborrow);
        Block { d: self.d, e: self.e, z: self.z.reborrow(), cols: self.cols, journal, ..*self }
    }

    /// Solves each part that zeros set apart by itself, so that it is accurate beside its own norm.
    fn find_values_alone(&mut self) -> Result<(), NotConverged> {
        let mut first = 0;
        for couplings in self.e.split_mut(|&coupling| coupling == R::ZERO) {
            iterate_without_roots(&mut self.d[first..=first + couplings.len()], couplings)?;
            first += couplings.len() + 1;
        }
        self.rank_columns();
        Ok(())
    }

    fn rank_columns(&mut self) {
        (0..self.d.len()).for_each(|col| merge::insert(&mut self.cols[..=col], col as u32, self.d));
    }
}

impl<R: Real> Node<R> for Block<'_, R> {
    type Failure = NotConverged;

    fn size(&self) -> [usize; 2] {
        [self.z.cols(), self.z.rows()]
    }

    /// A place where the matrix falls apart anyway comes first. The joining matrix of rank one leaves the diagonal.
    fn tear(&mut self, ctx: Ctx) -> Option<usize> {
        let (order, half) = (self.d.len(), self.d.len() / 2);
        let free = (1..order).filter(|&at| self.e[at - 1] == R::ZERO).min_by_key(|at| at.abs_diff(half));
        // The shape of a journal follows from the order alone.
        let at = free.filter(|_| self.journal.is_none()).or(halfway(ctx, order))?;
        let size = self.e[at - 1].abs();
        (self.d[at - 1], self.d[at]) = (self.d[at - 1] - size, self.d[at] - size);
        Some(at)
    }

    fn halves(&mut self, at: usize) -> [impl Node<R, Failure = NotConverged>; 2] {
        let journals = self.journal.as_mut().map(|journal| journal.halves(self.d.len(), at));
        let [first, second] = journals.map_or([None, None], |journals| journals.map(Some));
        let (has_vectors, (d1, d2), (e1, e2)) = (self.has_vectors, self.d.split_at_mut(at), self.e.split_at_mut(at));
        let ((cols1, cols2), (z1, z2)) = (self.cols.split_at_mut(at), self.z.reborrow().split_at_col(at));
        let (z1, z2) = if has_vectors { (z1.split_at_row(at).0, z2.split_at_row(at).1) } else { (z1, z2) };
        [
            Block {
                d: d1,
                e: &mut e1[..at - 1],
                z: z1,
                cols: cols1,
                has_vectors,
                wanted: Selection::All,
                journal: first,
            },
            Block { d: d2, e: e2, z: z2, cols: cols2, has_vectors, wanted: Selection::All, journal: second },
        ]
    }

    fn solve_leaf(mut self, ctx: Ctx) -> Result<(), NotConverged> {
        let (last_row, last_col) = (self.z.rows() - 1, self.z.cols() - 1);
        self.z.update(|row, col, _| if col == if row == last_row { last_col } else { row } { R::ONE } else { R::ZERO });
        self.journal.take().into_iter().for_each(|journal| journal.write_leaf(self.d, self.e));
        iterate(ctx.isa(), self.d, self.e, self.z.reborrow())?;
        self.rank_columns();
        Ok(())
    }

    fn merge(self, ctx: Ctx, at: usize, workspace: MergeWorkspace<R>) {
        let (top_rows, inner_rows) = if self.has_vectors { (at, [at - 1, at]) } else { (1, [1, 0]) };
        let halves =
            Halves { d: self.d, z: self.z, cols: self.cols, at, top_rows, inner_rows, coupling: self.e[at - 1] };
        halves.merge(ctx, workspace, self.wanted, self.journal);
    }
}
