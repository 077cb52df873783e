//! The QZ iteration for large pencils: early deflation at the foot, then a sweep by a chain of bulges, in turn.
//!
//! As in the QR iteration, all that lies outside the active block gets each round's transformations a round late, from
//! the other threads. Whatever comes in twos here has the left transformation first.

use std::ops::Range;

use super::Equivalence;
use super::deflation::deflate;
use super::iteration::{Quotient, find_infinite, last_unreduced};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::kernel::Triple;
use crate::lapack::schur::pair::Shifts;
use crate::lapack::schur::updates::{Chain, Job, Lines, Transformation, strip_workspace, transform, view};
use crate::lapack::schur::{Unconverged, is_finite};
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar};

const MAX_BULGES: usize = 40;
/// After this many rounds without an eigenvalue, the next takes exceptional shifts and the widest window.
const PATIENCE: usize = 6;

/// The order of the window, and the chain, for an active block.
fn sizes(ctx: Ctx, order: usize) -> (usize, Chain) {
    let limits = &ctx.parameters().qz;
    let bulges = (order.isqrt() * limits.bulge_percent / 100).clamp(2, MAX_BULGES);
    let window = if order <= small_order(ctx) { order } else { (bulges * limits.window_percent / 100).min(order - 1) };
    (window, Chain { order, bulges, steps: 2 * bulges })
}

fn small_order(ctx: Ctx) -> usize {
    ctx.parameters().qz.single_bulge_order
}

/// `None`, with nothing changed, if the pencil is small or there is no scratch memory.
pub fn iterate<T: Scalar>(
    ctx: Ctx,
    problem: &mut Equivalence<T>,
    range: Range<usize>,
    noise: T::Real,
) -> Option<Result<(), Unconverged>> {
    if range.len() <= small_order(ctx) {
        return None;
    }
    let ((window, chain), order) = (sizes(ctx, range.len()), range.len());
    let ctx = ctx.with_threads(ctx.threads().min(problem.h.rows().div_ceil(8)));
    let widest = (2 * window).max(small_order(ctx)).min(order);
    let side = (widest + 1).max(chain.widest());
    let (square, log) = (compact_stride::<T>(side) * side, 3 * chain.bulges * (order + chain.widest()));
    let strips = ctx.threads() * strip_workspace::<T>(order);
    let mut workspace = scratch::<T>(strips + 6 * square + 2 * log)?;
    let (strips, mut rest) = workspace.split_at_mut(strips);
    let mut take_two = |len: usize| [len; 2].map(|len| rest.split_off_mut(..len).unwrap_or_default());
    let [windows, bases, old_bases, logs] = [square, square, square, log].map(&mut take_two);
    let past = Past { round: None, bases: old_bases, logs: logs.map(|log| log.as_chunks_mut().0), strips };
    let mut iteration = Iteration { ctx, noise, widest, windows, bases, past };
    let outcome = iteration.run(problem, range);
    iteration.past.catch_up(ctx, problem, None);
    Some(outcome)
}

/// What a round did to its active block.
struct Round {
    active: Range<usize>,
    /// The order of the window, if it was transformed.
    window: Option<usize>,
    chain: Option<Chain>,
}

/// The round that is overdue, with its transformations and the workspace for applying them.
struct Past<'a, T> {
    round: Option<Round>,
    /// Each has a spare column first.
    bases: [&'a mut [T]; 2],
    logs: [&'a mut [Triple<T>]; 2],
    strips: &'a mut [T],
}

struct Iteration<'a, T: Scalar> {
    ctx: Ctx<'a>,
    noise: T::Real,
    widest: usize,
    /// For copies from H and from T.
    windows: [&'a mut [T]; 2],
    bases: [&'a mut [T]; 2],
    past: Past<'a, T>,
}

impl<T: Scalar> Iteration<'_, T> {
    fn run(&mut self, problem: &mut Equivalence<T>, range: Range<usize>) -> Result<(), Unconverged> {
        let (ctx, noise, mut end, mut stalls) = (self.ctx, self.noise, range.end, 0usize);
        while end > range.start {
            let active = last_unreduced(problem.h.reborrow(), range.start..end, stalls / (3 * PATIENCE));
            if active.len() == 1 {
                problem.finish(ctx.isa(), active, noise);
                (end, stalls) = (end - 1, 0);
                continue;
            }
            if let Some(index) = find_infinite(problem.t.as_ref(), active.clone(), noise) {
                self.past.catch_up(ctx, problem, None);
                problem.deflate_infinite(ctx.isa(), active, index);
                continue;
            }
            stalls += 1;
            let ((window, chain), is_stuck) = (sizes(ctx, active.len()), stalls.is_multiple_of(PATIENCE));
            let window = if stalls >= PATIENCE { self.widest.min(active.len()) } else { window };
            if stalls > 300 + range.len()
                || !problem.blocks(end - window..end).iter().all(|a| is_finite(ctx, a.as_ref()))
            {
                return Err(Unconverged { end });
            }
            let (mut shifts, mut count) = ([Shifts::twice(T::ZERO); MAX_BULGES], 0);
            let found = self.deflate(problem, active.clone(), window, &mut |pair| {
                if count < chain.bulges {
                    (shifts[count], count) = (pair, count + 1);
                }
            });
            let ([h, t], order) = (problem.blocks(active.clone()), active.len() - found);
            if found == 0 && (is_stuck || count == 0) {
                count = chain.bulges.min((order - 1) / 2);
                for (shift, last) in shifts[..count].iter_mut().zip((2..order).rev().step_by(2)) {
                    let corner = Quotient::new(h.as_ref(), t.as_ref(), last - 2..last + 1, noise);
                    *shift = Shifts::exceptional(corner.view(), 2, [1, 0]);
                }
            }
            // A window that gave much is likely to give more without a sweep.
            let is_due = 4 * found < window && count > 0 && (found == 0 || order > small_order(ctx));
            let chain = is_due.then_some(Chain { order, bulges: count, ..chain });
            if let Some(chain) = chain {
                self.sweep([h, t], chain, &shifts);
            }
            self.past.round = Some(Round { active, window: (found > 0).then_some(window), chain });
            (end, stalls) = (end - found, if found > 0 { 0 } else { stalls });
        }
        Ok(())
    }

    /// Gives the number of eigenvalues that a window of this order at the foot of the active block has found.
    fn deflate(
        &mut self,
        problem: &mut Equivalence<T>,
        active: Range<usize>,
        order: usize,
        offer: &mut (dyn FnMut(Shifts<T>) + Send),
    ) -> usize {
        let (ctx, noise, rows, inner) = (self.ctx, self.noise, active.end - order..active.end, 1..order + 1);
        let [h, t] = self.windows.each_mut().map(|workspace| view(workspace, order + 1, order + 1));
        let [q, z] = self.bases.each_mut().map(|workspace| view(workspace, order, order + 1));
        let (mut copy, is_linked, mut found) = (Equivalence { h, t, q, z, wants_form: true }, order < active.len(), 0);
        for (mut to, from) in copy.blocks(0..order + 1).into_iter().zip(problem.blocks(rows.clone())) {
            to.col_range(0..1).fill(T::ZERO);
            to.row_range(0..1).fill(T::ZERO);
            ctx.isa().copy(to.block(inner.clone(), inner.clone()), from.as_ref());
        }
        if is_linked {
            copy.h[(1, 0)] = problem.h[(rows.start, rows.start - 1)];
        }
        self.past.catch_up(ctx, problem, Some(&mut || found = deflate(ctx.isa(), &mut copy, noise, offer)));
        if found > 0 {
            if is_linked {
                problem.h[(rows.start, rows.start - 1)] = copy.h[(1, 0)];
            }
            for (to, from) in problem.blocks(rows.clone()).into_iter().zip(copy.blocks(inner.clone())) {
                ctx.isa().copy(to, from.as_ref());
            }
            let step = Transformation { span: 0..order, basis: Some(copy.z.as_ref().col_range(inner)), stages: None };
            let [h, t] = [&mut problem.h, &mut problem.t].map(|a| a.block(active.start..rows.start, rows.clone()));
            transform(ctx, &mut [(&step, Lines::rows_of(h)), (&step, Lines::rows_of(t))], self.past.strips, None);
            std::mem::swap(&mut self.bases, &mut self.past.bases);
        }
        found
    }

    /// Each stage works on a copy of its window, while the other threads bring the one before to the rest of the block.
    fn sweep(&mut self, mut blocks: [MatMut<T>; 2], chain: Chain, shifts: &[Shifts<T>]) {
        let (ctx, isa, noise, last) = (self.ctx, self.ctx.isa(), self.noise, chain.stages().end);
        let Past { logs, strips, .. } = &mut self.past;
        for stage in 0..=last {
            let [(left_done, left_log), (right_done, right_log)] =
                logs.each_mut().map(|log| log.split_at_mut(chain.log_len(stage)));
            let span = if stage < last { chain.window(stage) } else { chain.order..chain.order };
            let old = stage.checked_sub(1).map_or(span.end..span.end, |old| chain.window(old));
            let [left, right] = [&*left_done, &*right_done].map(|done| Transformation {
                span: old.clone(),
                basis: None,
                stages: Some((chain, stage.saturating_sub(1)..stage, done)),
            });
            let entering = span.end - old.end;
            let [[_, mut h], [_, mut t]] = blocks.each_mut().map(|a| Lines::split(a.reborrow(), old.clone()).1);
            transform(ctx, &mut [(&left, h.take(entering)), (&left, t.take(entering))], strips, None);

            let mut windows = self.windows.each_mut().map(|workspace| view(workspace, span.len(), span.len()));
            for (window, a) in windows.iter_mut().zip(&blocks) {
                isa.copy(window.reborrow(), a.as_ref().block(span.clone(), span.clone()));
            }
            let mut chase = || {
                let logs = left_log.chunks_mut(chain.steps).zip(right_log.chunks_mut(chain.steps));
                for (bulge, (left, right)) in logs.take(chain.bulges).enumerate() {
                    let ([steps, _], [h, t]) = (chain.run(stage, bulge), windows.each_mut().map(MatMut::reborrow));
                    if !steps.is_empty() {
                        let head = (steps.start == 0).then(|| Quotient::new(h.as_ref(), t.as_ref(), 0..3, noise));
                        let start = head.map(|head| shifts[bulge].first_column(head.view(), 0));
                        let runs = [&mut left[..steps.len()], &mut right[..steps.len()]];
                        isa.chase_pencil_bulge([h, t], [steps.start - span.start, span.len()], start, runs);
                    }
                }
            };
            let [[over_h, mut h], [over_t, mut t]] =
                blocks.each_mut().map(|a| Lines::split(a.reborrow(), old.clone()).1);
            h.take(entering);
            t.take(entering);
            transform(ctx, &mut [(&left, h), (&left, t), (&right, over_h), (&right, over_t)], strips, Some(&mut chase));
            for (window, a) in windows.iter().zip(&mut blocks) {
                isa.copy(a.block(span.clone(), span.clone()), window.as_ref());
            }
        }
    }
}

impl<T: Scalar> Past<'_, T> {
    /// Brings the round to Q, Z and the parts of H and T outside its active block.
    fn catch_up(&mut self, ctx: Ctx, problem: &mut Equivalence<T>, meanwhile: Option<&mut (dyn FnMut() + Send)>) {
        let Some(Round { active, window, chain }) = self.round.take() else {
            return meanwhile.into_iter().for_each(|work| work());
        };
        let len = if chain.is_some() { active.len() } else { window.unwrap_or(0) };
        let bases = self
            .bases
            .each_mut()
            .map(|workspace| window.map(|order| view(workspace, order, order + 1).split_at_col(1).1));
        let [left, right] = [0, 1].map(|side| Transformation {
            span: 0..len,
            basis: bases[side].as_ref().map(MatMut::as_ref),
            stages: chain.map(|chain| (chain, chain.stages(), &*self.logs[side])),
        });
        let (Equivalence { h, t, q, z, wants_form }, span) = (problem, active.end - len..active.end);
        let [[over_h, h], [over_t, t]] = [h, t].map(|a| Lines::around(a.reborrow(), active.clone(), span.clone()));
        let [q, z] = [q, z].map(|basis| Lines::rows_of(basis.col_range(span.clone())));
        let jobs: &mut [Job<T>] =
            &mut [(&left, q), (&right, z), (&left, h), (&left, t), (&right, over_h), (&right, over_t)];
        transform(ctx, &mut jobs[..if *wants_form { 6 } else { 2 }], self.strips, meanwhile);
    }
}
