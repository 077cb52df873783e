//! A panel whose pivots are all known before its columns are, so that it is a triangular solve that threads can share.
//!
//! The next pivots are mostly among the rows with the largest diagonal entries. A small factorization of those
//! candidates proposes them. The solve then shows for how many steps no other row had a better one, and only those
//! steps are kept. So the pivots are the ones that a search finds.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Pivots, largest_at, store_panel, subtract_squares};
use crate::blas::level2::gemv;
use crate::blas::level3::trsm;
use crate::context::Ctx;
use crate::factor::swap_rows;
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Real, Scalar, Side};

/// The candidates for each column of a panel.
const CANDIDATES: usize = 2;
/// The rows, or the columns, that a thread takes at once.
const LINES: usize = 64;

pub struct Forecast<T: Scalar> {
    /// The proposed rows, and a permutation of all.
    indices: Scratch<u32>,
    /// The diagonal of the other rows, that of the candidates, and the pivots.
    sizes: Scratch<T::Real>,
    /// The candidates' rows of the panel, and the pivots' rows.
    entries: Scratch<T>,
    /// The panels to leave to the search now, and after the next failure.
    pause: usize,
    penalty: usize,
}

impl<T: Scalar> Forecast<T> {
    pub fn new(ctx: Ctx, order: usize, width: usize) -> Option<Self> {
        is_worthwhile(ctx, order, width).then_some(())?;
        let (indices, sizes) = (scratch(order + width)?, scratch(order + (CANDIDATES + 1) * width)?);
        Some(Self { indices, sizes, entries: scratch((CANDIDATES + 1) * width * width)?, pause: 0, penalty: 1 })
    }

    /// Factors some of the first columns of `a` and gives their number, or changes nothing.
    pub fn factor_panel(
        &mut self,
        ctx: Ctx,
        mut a: MatMut<T>,
        pivots: &mut Pivots<T::Real>,
        mut panel: MatMut<T>,
    ) -> Option<usize> {
        let (order, width) = (a.rows(), panel.cols());
        if self.pause > 0 || !is_worthwhile(ctx, order, width) {
            self.pause = self.pause.saturating_sub(1);
            return None;
        }
        let found = self.confirmed_steps(ctx, a.as_ref(), pivots, panel.reborrow());
        if 3 * found < width {
            (self.pause, self.penalty) = (self.penalty, 2 * self.penalty + 1);
            return None;
        }
        self.penalty = 1;
        let (chosen, origins) = self.indices.split_at_mut(width);
        let (exchanges, origins) = (&mut pivots.exchanges[..found], &mut origins[..order]);
        (0..).zip(&mut *origins).for_each(|(row, origin)| *origin = row);
        for step in 0..found {
            let mut row = chosen[step];
            while (row as usize) < step {
                row = exchanges[row as usize];
            }
            exchanges[step] = row;
            origins.swap(step, row as usize);
        }
        let vacated = chosen[..found].iter().map(|&row| row as usize).filter(|&row| row >= found);
        let moves: Vec<_> = vacated.map(|row| [origins[row] as usize, row - found]).collect();
        move_displaced(ctx, a.reborrow(), found, &moves);
        let mut panel = panel.col_range(0..found);
        swap_rows(ctx, panel.reborrow(), 0, exchanges);
        panel.row_range(0..found).copy_from(MatRef::from_columns(&self.entries, found, found, width));
        store_panel(ctx, a, panel);
        Some(found)
    }

    /// Leaves the proposed rows first in `indices`, their triangle of L first in `entries`, and L's columns in `panel`.
    fn confirmed_steps(&mut self, ctx: Ctx, a: MatRef<T>, pivots: &Pivots<T::Real>, panel: MatMut<T>) -> usize {
        let (order, width, diagonal) = (a.rows(), panel.cols(), &*pivots.diagonal);
        let (count, (chosen, rows)) = (CANDIDATES * width, self.indices.split_at_mut(width));
        let rows = &mut rows[..order];
        (0..).zip(&mut *rows).for_each(|(row, index)| *index = row);
        // The bits of positive numbers are in their order.
        let key = |row: u32| std::cmp::Reverse(diagonal[row as usize].max(T::Real::ZERO).abs().to_f64().to_bits());
        let candidates = rows.select_nth_unstable_by_key(count, |&row| key(row)).0;
        candidates.sort_unstable();
        let (others, sizes) = self.sizes.split_at_mut(order);
        let (own, values) = sizes.split_at_mut(count);
        others.copy_from_slice(diagonal);
        for (size, &row) in own.iter_mut().zip(&*candidates) {
            *size = std::mem::replace(&mut others[row as usize], T::Real::ZERO);
        }
        let (triangle, l) = self.entries.split_at_mut(width * width);
        let mut triangle = MatMut::from_columns(triangle, width, width, width);
        let (mut l, mut steps) = (MatMut::from_columns(l, count, width, count), 0);
        let mut best = largest_at(ctx.isa(), own);
        while steps < width && own[best] > pivots.tolerance {
            let (pivot, row) = (std::mem::replace(&mut own[best], T::Real::ZERO), candidates[best]);
            // A tie goes by the order of the rows after the exchanges, which is left to the search.
            if own[largest_at(ctx.isa(), own)] == pivot {
                break;
            }
            let (mut earlier, later) = l.reborrow().split_at_col(steps);
            (0..steps).for_each(|col| triangle[(steps, col)] = std::mem::replace(&mut earlier[(best, col)], T::ZERO));
            triangle[(steps, steps)] = T::from_real(pivot.sqrt());
            let (mut column, inverse) = (later.into_col(0), T::from_real(T::Real::ONE / pivot.sqrt()));
            column.update(|at, _| hermitian_entry(a, candidates[at] as usize, row as usize));
            let pivot_row = triangle.as_ref().row(steps).range(0..steps).conj_if(true);
            gemv(ctx.sequential(), column.reborrow(), -inverse, earlier.as_ref(), pivot_row, inverse);
            (chosen[steps], values[steps]) = (row, pivot);
            steps += 1;
            subtract_squares(own, column.as_ref());
            // A chosen row takes no further part, whatever its later entries.
            own[best] = T::Real::from_f64(f64::NAN);
            best = largest_at(ctx.isa(), own);
        }
        if 3 * steps < width {
            return 0;
        }
        let l11 = triangle.as_ref().block(0..steps, 0..steps).lower();
        let (confirmed, chosen, values) = (AtomicUsize::new(steps), &*chosen, &*values);
        let blocks = panel.split_at_col(steps).0.row_chunks(LINES).zip(others.chunks_mut(LINES));
        let ctx = ctx.for_flops::<T>(4.0 * (order * steps * steps) as f64);
        ctx.for_each(blocks.enumerate(), |(index, (mut block, rests))| {
            for step in 0..steps {
                gather(
                    a,
                    index * LINES,
                    chosen[step] as usize,
                    block.col(step).as_slice().expect("a panel has columns"),
                );
            }
            trsm(ctx.sequential(), Side::Right, T::ONE, l11.adjoint(), block.reborrow());
            for step in 0..steps {
                if rests.iter().fold(false, |is_beaten, &rest| is_beaten | (rest >= values[step])) {
                    confirmed.fetch_min(step, Relaxed);
                    break;
                }
                subtract_squares(rests, block.as_ref().col(step));
            }
        });
        confirmed.into_inner()
    }
}

fn is_worthwhile(ctx: Ctx, order: usize, width: usize) -> bool {
    order > ctx.parameters().pivoted_cholesky.searched_order.max(CANDIDATES * width)
}

#[inline(always)]
fn hermitian_entry<T: Scalar>(lower: MatRef<T>, row: usize, col: usize) -> T {
    lower.get(row.max(col), row.min(col)).conj_if(row < col)
}

/// Fills `to` with a column of a Hermitian matrix, from row `first` on.
#[inline]
fn gather<T: Scalar>(lower: MatRef<T>, first: usize, col: usize, to: &mut [T]) {
    let (end, edge) = (first + to.len(), col.clamp(first, first + to.len()));
    let (mirrored, stored) = to.split_at_mut(edge - first);
    for (to, from) in
        [(mirrored, lower.row(col).range(first..edge).conj_if(true)), (stored, lower.col(col).range(edge..end))]
    {
        match from.stored_slice().filter(|_| !from.is_conjugated()) {
            Some(from) => to.copy_from_slice(from),
            None => to.iter_mut().enumerate().for_each(|(at, entry)| *entry = from.get(at)),
        }
    }
}

/// Each move takes one of the first `width` rows and columns to a place that a pivot has left, counted from after them.
fn move_displaced<T: Scalar>(ctx: Ctx, a: MatMut<T>, width: usize, moves: &[[usize; 2]]) {
    let (corner, _, mut sources, trailing) = a.split_at(width, width);
    for &[col, _] in moves {
        moves.iter().for_each(|&[from, to]| sources[(to, col)] = hermitian_entry(corner.as_ref(), from, col));
    }
    let (sources, order) = (sources.as_ref(), trailing.rows());
    let ctx = ctx.for_bytes(8 * order * moves.len() * size_of::<T>());
    ctx.for_each(trailing.col_chunks(LINES).enumerate(), |(index, mut block)| {
        let (first, end) = (index * LINES, index * LINES + block.cols());
        for &[from, to] in moves.iter().filter(|&&[_, to]| to >= first) {
            let source = sources.col(from);
            block.row(to).range(0..to.min(end) - first).update(|at, _| source.get(first + at).conj());
            if to < end {
                ctx.isa().copy_vector(block.col(to - first).range(to..order), source.range(to..order));
            }
        }
    });
}
