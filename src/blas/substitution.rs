//! Substitution in X·A = B by threads that divide the triangle, so that it is read only once.
//!
//! A thread takes a panel of X's columns, subtracts the products of the earlier panels as soon as those are solved,
//! and then solves its own. With a lower triangle, the panels go from the last column back.

use std::ops::Range;

use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Prefix, Scalar, Triangular, Uplo};

/// More right-hand sides than this make each link of the chain longer, so the widest panel narrows in proportion.
const SIDES_OF_WIDEST: usize = 24;

/// Runs of solved columns, each with the block of A that couples it to a later panel.
type Earlier<'a, 'b, T> = &'a mut dyn Iterator<Item = (MatRef<'b, T>, MatRef<'b, T>)>;
/// Solves a panel of X, given the columns before it and its diagonal block of A.
type SolvePanel<'a, T> = &'a (dyn Fn(MatMut<T>, Earlier<T>, Triangular<T>) + Sync);

/// Calls `solve` for each panel of `x`.
pub fn substitute_in_panels<T: Scalar>(ctx: Ctx, a: Triangular<T>, x: MatMut<T>, solve: SolvePanel<T>) {
    let (order, is_upper) = (a.order(), a.uplo == Uplo::Upper);
    let ctx = ctx.with_threads(ctx.threads().min(most_threads(ctx, order)));
    // Where a panel reads only a short piece of each stored column of A, longer products are no faster.
    let are_runs_long = a.matrix.row_stride() == 1;
    // A column's *turn* counts from where the substitution starts.
    let cols_of = |Range { start, end }| if is_upper { start..end } else { order - end..order - start };
    let mut rest = if is_upper { x } else { x.reverse_cols() };
    let nothing = Prefix::empty(&rest);
    let panels = turns_of_panels(ctx, order, rest.rows()).map(|turns| (rest.take_cols(turns.len()), turns));
    ctx.in_relay(panels.enumerate(), |(index, (mut panel, turns)), solved_with| {
        let (cols, mut solved) = (cols_of(turns), nothing);
        let mut earlier = last_panels_of_runs(index, ctx.threads(), are_runs_long).map(|last| {
            let first = std::mem::replace(&mut solved, solved_with(last)).view().cols();
            let (run, rows) = (solved.view().split_at_col(first).1, cols_of(first..solved.view().cols()));
            (if is_upper { run } else { run.reverse_cols() }, a.matrix.block(rows, cols.clone()))
        });
        let corner = Triangular { matrix: a.matrix.block(cols.clone(), cols.clone()), ..a };
        solve(if is_upper { panel.reborrow() } else { panel.reborrow().reverse_cols() }, &mut earlier, corner);
        solved.followed_by(panel.into_ref())
    });
}

/// How many threads the chain of panels can keep busy.
pub fn most_threads(ctx: Ctx, order: usize) -> usize {
    order.div_ceil(2 * ctx.parameters().trsm.least_panel)
}

/// Wide panels read A faster. But threads wait at the start and at the end, for as long as a few panels take there.
fn turns_of_panels(ctx: Ctx, order: usize, sides: usize) -> impl Iterator<Item = Range<usize>> {
    let (limits, mut done) = (&ctx.parameters().trsm, 0);
    let widest = limits.panel / sides.div_ceil(SIDES_OF_WIDEST).max(1);
    std::iter::from_fn(move || {
        let share = (done.min(order - done).max(order / 6) / ctx.threads()).min(widest);
        let width = ((share + limits.least_panel / 2) / limits.least_panel).max(1) * limits.least_panel;
        let turns = done..order.min(done + width);
        done = turns.end;
        (!turns.is_empty()).then_some(turns)
    })
}

/// Groups the panels before this one into runs, each of which is one product.
///
/// If runs `are_long`, the first has all the panels that no other thread can still hold. The later ones shrink, so that
/// the panel is nearly up to date when its turn comes.
fn last_panels_of_runs(panel: usize, threads: usize, are_long: bool) -> impl Iterator<Item = usize> {
    let mut left = panel;
    std::iter::from_fn(move || {
        left = match left {
            0 => return None,
            _ if !are_long => left - 1,
            _ if left > threads => threads - 1,
            _ => left - (left / 4).max(1),
        };
        Some(panel - 1 - left)
    })
}
