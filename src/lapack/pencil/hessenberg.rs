//! Takes a pencil with a triangular T to Hessenberg-triangular form, by plane rotations.
//!
//! A chain of left turns clears a column of H, and a chain of right turns makes T triangular again. The next column
//! needs the right chain only in the active rows, and the left one only in itself. So all else gets a panel's chains at
//! once, while it is in the cache, and from other threads while the next panel is under way.

use std::ops::Range;

use super::Equivalence;
use super::turns::{clear_left, clear_lower, of_rows, turn_short_columns};
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::kernel::pencil::Turn;
use crate::lapack::schur::clear_below;
use crate::lapack::schur::updates::{Job, Lines, Unitary, strip_in, strip_workspace, transform};
use crate::machine::lockstep::Lockstep;
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar, VecMut};

/// Without scratch memory, a chain is made in pieces of this many turns.
const PIECE: usize = 64;
/// T is restored in blocks of so many columns.
const BLOCK: usize = 16;
/// Each of a panel's chains goes on by this many turns at a time, so that their columns stay in L1.
const STRIDE: usize = 32;

/// Reduces a pencil that is triangular outside `active`. What lies below the diagonal of T is cleared, not read.
pub fn reduce_to_hessenberg<T: Scalar>(ctx: Ctx, problem: &mut Equivalence<T>, active: Range<usize>) {
    clear_below(problem.t.reborrow(), 0);
    if active.len() <= ctx.parameters().qz.unblocked_order || reduce_by_panels(ctx, problem, active.clone()).is_none() {
        reduce_by_columns(ctx.isa(), problem, active);
    }
}

pub fn reduce_by_columns<T: Scalar>(isa: Isa, problem: &mut Equivalence<T>, active: Range<usize>) {
    let (Equivalence { h, t, q, z, .. }, mut workspace) = (problem, [[[T::ZERO; 2]; PIECE]; 2]);
    let n = h.cols();
    for col in active.start..active.end.saturating_sub(2) {
        for span in pieces_upwards(col + 1..active.end, PIECE) {
            let [left, right] = workspace.each_mut().map(|chain| &mut chain[..span.len() - 1]);
            clear_column(h.block(span.clone(), col..col + 1), left);
            isa.turn_rows(h.block(span.clone(), col + 1..n), left);
            isa.turn_rows(t.block(span.clone(), span.end..n), left);
            restore_triangle(isa, t.block(0..span.end, span.clone()), left, right);
            isa.turn_columns(h.block(0..active.end, span.clone()), right, false);
            isa.turn_columns(q.col_range(span.clone()), left, false);
            isa.turn_columns(z.col_range(span), right, false);
        }
    }
}

/// The lines that each piece of a chain over `span` acts on, in the chain's order. Neighbours share one.
fn pieces_upwards(span: Range<usize>, turns: usize) -> impl Iterator<Item = Range<usize>> {
    (span.start + 1..span.end)
        .rev()
        .step_by(turns)
        .map(move |last| last.saturating_sub(turns).max(span.start)..last + 1)
}

fn entries<'a, T: Scalar>(column: &'a mut VecMut<T>) -> &'a mut [T] {
    column.as_slice().expect("columns are contiguous")
}

/// Makes the `chain` that leaves only the first entry of a column.
fn clear_column<T: Scalar>(column: MatMut<T>, chain: &mut [Turn<T>]) {
    let mut column = column.into_col(0);
    let x = entries(&mut column);
    let mut carried = x[chain.len()];
    for (turn, &entry) in chain.iter_mut().zip(&*x).rev() {
        (carried, *turn) = clear_lower(entry, carried);
    }
    x.fill(T::ZERO);
    x[0] = carried;
}

/// Takes the rows of one column through a chain.
fn turn_column<T: Scalar>(column: MatMut<T>, chain: &[Turn<T>]) {
    let mut column = column.into_col(0);
    let x = &mut entries(&mut column)[..=chain.len()];
    let mut carried = x[chain.len()];
    for (row, &turn) in chain.iter().enumerate().rev() {
        [carried, x[row + 1]] = of_rows(turn, x[row], carried);
    }
    x[0] = carried;
}

/// Takes the triangle at the foot of `t` through the `left` chain, and all of `t` through the `right` one that this
/// calls for. A block of columns gets both while it is in the cache.
fn restore_triangle<T: Scalar>(isa: Isa, mut t: MatMut<T>, left: &[Turn<T>], right: &mut [Turn<T>]) {
    let (order, top) = (t.cols(), t.rows() - t.cols());
    turn_column(t.block(top..top + order, order - 1..order), left);
    for Range { start, end } in pieces_upwards(0..order, BLOCK.min(128 / size_of::<T>())) {
        isa.turn_rows(t.block(top..top + end, start..end - 1), &left[..end - 1]);
        for col in (start..end - 1).rev() {
            let (row, below) = (top + col + 1, std::mem::replace(&mut t[(top + col + 1, col)], T::ZERO));
            (t[(row, col + 1)], right[col]) = clear_left(below, t[(row, col + 1)]);
            turn_short_columns(t.block(top + start..row, col..col + 2), right[col]);
        }
        isa.turn_columns(t.block(0..top + start, start..end), &right[start..end - 1], false);
    }
}

/// `None`, with nothing changed, if there is no scratch memory.
fn reduce_by_panels<T: Scalar>(ctx: Ctx, problem: &mut Equivalence<T>, active: Range<usize>) -> Option<()> {
    let (order, width, Equivalence { h, t, q, z, .. }) = (active.len(), ctx.parameters().qz.panel, problem);
    // What lies outside the active block must not count: the threads decide the rounding.
    let ctx = ctx.for_flops::<T>(8.0 * (order * order * width) as f64);
    let ctx = ctx.with_threads(ctx.threads().min(order.div_ceil(8)));
    let strips = ctx.threads() * strip_workspace::<T>(order);
    let mut workspace = scratch::<T>(strips + 8 * width * order)?;
    let (strips, logs) = workspace.split_at_mut(strips);
    let (mut new, mut old) = logs.as_chunks_mut().0.split_at_mut(2 * width * order);
    let (mut span, mut count) = (active.clone(), 0);
    for first in (active.start..active.end - 2).step_by(width).chain([active.end - 2]) {
        let [(h, [over_h, beside_h]), (t, [over_t, beside_t])] =
            [&mut *h, t].map(|a| Lines::split(a.reborrow(), span.clone()));
        let [q, z] = [&mut *q, z].map(|basis| Lines::rows_of(basis.col_range(span.clone())));
        let [left, right] = [0, 1].map(|side| Chains { order: span.len(), count, log: &old[side * width * order..] });
        let jobs: &mut [Job<T>] =
            &mut [(&left, q), (&right, z), (&right, over_h), (&right, over_t), (&left, beside_h), (&left, beside_t)];
        let overdue = &mut jobs[..if count == 0 { 0 } else { 6 }];

        let (skipped, len) = (first - span.start, span.len());
        let (h, t) = (h.into_block(skipped + 1..len, skipped..len), t.into_block(skipped + 1..len, skipped + 1..len));
        let (mut panel, done) = (Panel { h, t }, width.min(active.end - 2 - first));
        let (left, right) = new.split_at_mut(width * order);
        if done == 0 {
            transform(ctx, overdue, strips, None);
            break;
        }
        ctx.join(|ctx| panel.reduce(ctx, done, left, right), |ctx| transform(ctx, overdue, strips, None));
        let (left, rest) = (Chains { order: panel.t.rows(), count: done, log: left }, panel.h.split_at_col(done).1);
        transform(ctx, &mut [(&left, Lines::columns_of(rest))], strips, None);
        (span, count, new, old) = (first + 1..active.end, done, old, new);
    }
    Some(())
}

/// The rows that a panel's turns act on. H has one column more, before those that they act on.
struct Panel<'a, T> {
    h: MatMut<'a, T>,
    t: MatMut<'a, T>,
}

impl<T: Scalar> Panel<'_, T> {
    /// Clears the first `count` columns of H, and logs the [`Chains`]. The later columns do not get the left ones.
    fn reduce(&mut self, ctx: Ctx, count: usize, left: &mut [Turn<T>], right: &mut [Turn<T>]) {
        let (order, limits) = (self.t.rows(), &ctx.parameters().qz);
        let threads = (order * order * size_of::<T>() / limits.thread_bytes).clamp(1, ctx.threads());
        let piece = if threads == 1 { order } else { limits.team_turns };
        ctx.with_threads(threads).in_lockstep(|team| {
            for col in 0..count {
                for earlier in 0..col {
                    turn_column(
                        self.h.block(earlier..order, col..col + 1),
                        &left[earlier * order..][earlier..order - 1],
                    );
                }
                let (left, right) = (&mut left[col * order..], &mut right[col * order..]);
                clear_column(self.h.block(col..order, col..col + 1), &mut left[col..order - 1]);
                for span in pieces_upwards(col..order, piece) {
                    let turns = span.start..span.end - 1;
                    self.turn(ctx.isa(), team, span, &left[turns.clone()], &mut right[turns]);
                }
            }
        });
    }

    /// One piece of both chains: the leader restores its triangle of T, and the team takes the rest through it.
    fn turn(&mut self, isa: Isa, team: &mut Lockstep, span: Range<usize>, left: &[Turn<T>], right: &mut [Turn<T>]) {
        let (h, threads) = (self.h.col_range(span.start + 1..span.end + 1), team.threads());
        let (triangle, [above, beside]) = Lines::split(self.t.reborrow(), span);
        restore_triangle(isa, triangle, left, right);
        let parts = shares(h, threads).zip(shares(above.matrix, threads)).zip(shares(beside.matrix, threads));
        team.step(parts, |((h, above), beside)| {
            isa.turn_columns(h, right, false);
            isa.turn_columns(above, right, false);
            isa.turn_rows(beside.transpose(), left);
        });
    }
}

/// Exactly `count` runs of rows, in whole cache lines.
fn shares<T: Scalar>(mut a: MatMut<T>, count: usize) -> impl Iterator<Item = MatMut<T>> {
    let height = a.rows().div_ceil(count).next_multiple_of(64 / size_of::<T>());
    (0..count).map(move |_| a.take_rows(height.min(a.rows())))
}

/// A panel's chains on one side. Chain i has the turns from i on, and its turn k is entry i·`order` + k of the log.
struct Chains<'a, T> {
    order: usize,
    count: usize,
    log: &'a [Turn<T>],
}

impl<T: Scalar> Unitary<T> for Chains<'_, T> {
    fn flops_per_line(&self) -> f64 {
        (6 * self.order * self.count) as f64
    }

    /// Each chain keeps one column behind the one before.
    fn apply_to_strip(&self, ctx: Ctx, Lines { matrix, conjugate }: Lines<T>, workspace: &mut [T]) {
        let (isa, mut strip) = (ctx.isa(), strip_in(workspace, matrix.rows(), self.order));
        isa.copy(strip.reborrow(), matrix.as_ref());
        for span in pieces_upwards(0..self.order, STRIDE) {
            for chain in 0..self.count.min(self.order - 1 - span.start) {
                let (first, end) = (span.start + chain, self.order.min(span.end + chain));
                isa.turn_columns(
                    strip.col_range(first..end),
                    &self.log[chain * self.order..][first..end - 1],
                    conjugate,
                );
            }
        }
        isa.copy(matrix, strip.as_ref());
    }
}
