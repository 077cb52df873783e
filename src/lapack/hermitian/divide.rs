//! Divide and conquer on a tridiagonal matrix: it is torn into halves that a matrix of rank one joins.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::iteration::iterate;
use super::merge::{self, Halves, Room};
use super::{NotConverged, Selection};
use crate::context::Ctx;
use crate::kernel::simd::MAX_LANES;
use crate::lapack::scaling::normalize;
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, Real, Scalar};

/// The flops of a product that take as long as the secular equations do for each entry of the matrix.
const SECULAR_FLOPS: f64 = 200.0;
const MAX_LEAF: usize = 32;

/// The memory of one solution.
pub struct Solver<R> {
    /// The column of each rank, and then the merges' room.
    indices: Scratch<u32>,
    /// The merges' room, and then room for the two rows of Z on which the eigenvalues depend.
    numbers: Scratch<R>,
}

impl<R: Real> Solver<R> {
    /// Gives `None` if memory is short.
    pub fn new(ctx: Ctx, order: usize, has_vectors: bool) -> Option<Self> {
        let numbers = scratch(order * (merge::numbers_per_column(ctx, order, has_vectors) + 2))?;
        Some(Self { indices: scratch(order * (1 + merge::INDICES_PER_COLUMN))?, numbers })
    }

    /// Overwrites the finite diagonal `d` with all the eigenvalues, in ascending order, and gives the wanted ranks.
    ///
    /// Their eigenvectors go into the first columns of `vectors`, which is square and has contiguous columns.
    pub fn solve<T: Scalar<Real = R>>(
        self,
        ctx: Ctx,
        (d, e): (&mut [R], &mut [R]),
        wanted: Selection<R>,
        vectors: Option<MatMut<T>>,
    ) -> Result<Range<usize>, NotConverged> {
        let Some(mut vectors) = vectors else { return self.solve_real(ctx, d, e, wanted, None) };
        let mut parts = vectors.parts();
        let ranks = self.solve_real(ctx, d, e, wanted, Some(parts.row_range(0..d.len())))?;
        for col in 0..ranks.len() * usize::from(T::IS_COMPLEX) {
            let mut column = parts.col(col);
            let parts = column.as_slice().unwrap_or_default();
            (0..d.len()).rev().for_each(|row| (parts[2 * row], parts[2 * row + 1]) = (parts[row], R::ZERO));
        }
        Ok(ranks)
    }

    fn solve_real(
        mut self,
        ctx: Ctx,
        d: &mut [R],
        e: &mut [R],
        wanted: Selection<R>,
        vectors: Option<MatMut<R>>,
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
        let ctx = ctx.for_flops::<R>((order * order) as f64 * (SECULAR_FLOPS + z.rows() as f64) / 4.0);
        let (mut whole, mut room) = (Block { d, e, z, cols, has_vectors }, Room { numbers, indices });
        let with_vectors = if has_vectors { wanted } else { Selection::Ranks(0, 0) };
        if ctx.threads() == 1 {
            whole.reborrow().solve(ctx, &mut room, with_vectors)?;
        } else {
            // Equal parts are dealt evenly if there is one for each thread, or else several.
            let levels = ctx.threads().ilog2() + if ctx.threads().is_power_of_two() { 0 } else { 2 };
            whole.reborrow().solve_parts(ctx, &mut room, levels)?;
            whole.reborrow().join_parts(ctx, &mut room, levels, with_vectors);
        }

        let (Block { d, z, cols, .. }, values) = (whole, &mut room.numbers[..order]);
        values.copy_from_slice(d);
        let ranks = wanted.ranks(order, |rank| values[cols[rank] as usize]);
        (0..order).for_each(|rank| d[rank] = values[cols[rank] as usize] * unit);
        if has_vectors {
            bring_forward(ctx, z, &mut cols[ranks.clone()]);
        }
        Ok(ranks)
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
}

impl<'a, R: Real> Block<'a, R> {
    fn reborrow(&mut self) -> Block<'_, R> {
        Block { d: self.d, e: self.e, z: self.z.reborrow(), cols: self.cols, has_vectors: self.has_vectors }
    }

    /// The order of the first part, unless this is a leaf. A place where the matrix falls apart anyway comes first.
    fn tear(&self, ctx: Ctx) -> Option<usize> {
        let (order, half) = (self.d.len(), self.d.len() / 2);
        let free = (1..order).filter(|&at| self.e[at - 1] == R::ZERO).min_by_key(|at| at.abs_diff(half));
        let granule = if order >= 4 * MAX_LANES { MAX_LANES / 2 } else { 1 };
        free.or((order > ctx.parameters().eigen.leaf.min(MAX_LEAF)).then(|| half.next_multiple_of(granule)))
    }

    /// Takes the rank-one matrix that joins the parts off their diagonals.
    fn detach(&mut self, at: usize) {
        let size = self.e[at - 1].abs();
        (self.d[at - 1], self.d[at]) = (self.d[at - 1] - size, self.d[at] - size);
    }

    fn split(self, at: usize) -> [Self; 2] {
        let (has_vectors, (d1, d2), (e1, e2)) = (self.has_vectors, self.d.split_at_mut(at), self.e.split_at_mut(at));
        let ((cols1, cols2), (z1, z2)) = (self.cols.split_at_mut(at), self.z.split_at_col(at));
        let (z1, z2) = if has_vectors { (z1.split_at_row(at).0, z2.split_at_row(at).1) } else { (z1, z2) };
        [
            Self { d: d1, e: &mut e1[..at - 1], z: z1, cols: cols1, has_vectors },
            Self { d: d2, e: e2, z: z2, cols: cols2, has_vectors },
        ]
    }

    fn solve(mut self, ctx: Ctx, room: &mut Room<R>, wanted: Selection<R>) -> Result<(), NotConverged> {
        let Some(at) = self.tear(ctx) else { return self.solve_leaf(ctx) };
        self.detach(at);
        for part in self.reborrow().split(at) {
            part.solve(ctx, room, Selection::All)?;
        }
        self.merge(ctx, room, at, wanted);
        Ok(())
    }

    fn solve_leaf(mut self, ctx: Ctx) -> Result<(), NotConverged> {
        let (last_row, last_col) = (self.z.rows() - 1, self.z.cols() - 1);
        self.z.update(|row, col, _| if col == if row == last_row { last_col } else { row } { R::ONE } else { R::ZERO });
        // On a copy, so that the places of the tears can be found again.
        let e = &mut [R::ZERO; MAX_LEAF][..last_col];
        e.copy_from_slice(self.e);
        iterate(ctx.isa(), self.d, e, self.z)?;
        for col in 0..self.d.len() {
            merge::insert(&mut self.cols[..=col], col as u32, self.d);
        }
        Ok(())
    }

    fn merge(self, ctx: Ctx, room: &mut Room<R>, at: usize, wanted: Selection<R>) {
        let (top_rows, inner_rows) = if self.has_vectors { (at, [at - 1, at]) } else { (1, [1, 0]) };
        Halves { d: self.d, z: self.z, cols: self.cols, at, top_rows, inner_rows, coupling: self.e[at - 1] }
            .merge(ctx, room, wanted);
    }

    /// Solves the parts that lie so many `levels` down, each on one thread.
    fn solve_parts(self, ctx: Ctx, room: &mut Room<R>, levels: u32) -> Result<(), NotConverged> {
        let (order, mut parts, failed) = (self.d.len(), Vec::new(), AtomicBool::new(false));
        self.collect_parts(ctx, levels, &mut parts);
        let (per_column, mut rest) =
            (room.numbers.len() / order, Room { numbers: room.numbers, indices: room.indices });
        let parts = parts.into_iter().map(|part| (rest.take(part.d.len(), per_column), part));
        ctx.for_each(parts, |(mut room, part)| {
            failed.fetch_or(part.solve(ctx.sequential(), &mut room, Selection::All).is_err(), Relaxed);
        });
        if failed.into_inner() { Err(NotConverged) } else { Ok(()) }
    }

    /// Merges what `solve_parts` solved, with all the threads.
    fn join_parts(mut self, ctx: Ctx, room: &mut Room<R>, levels: u32, wanted: Selection<R>) {
        if let Some(at) = self.tear(ctx).filter(|_| levels > 0) {
            for part in self.reborrow().split(at) {
                part.join_parts(ctx, room, levels - 1, Selection::All);
            }
            self.merge(ctx, room, at, wanted);
        }
    }

    fn collect_parts(mut self, ctx: Ctx, levels: u32, parts: &mut Vec<Self>) {
        match self.tear(ctx).filter(|_| levels > 0) {
            None => parts.push(self),
            Some(at) => {
                self.detach(at);
                self.split(at).into_iter().for_each(|part| part.collect_parts(ctx, levels - 1, parts));
            }
        }
    }
}
