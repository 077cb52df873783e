//! The QR iteration for large matrices: early deflation at the foot, then a sweep by a chain of bulges, in turn.
//!
//! The iteration needs only its active block. So Z and the rest of H get each round's transformations a round late,
//! from the other threads, while this one looks for deflations.

use std::ops::Range;

use super::deflation::Window;
use super::iteration::last_unreduced;
use super::pair::Shifts;
use super::updates::{Chain, Job, Lines, Transformation, strip_workspace, transform, view};
use super::{Similarity, Unconverged, is_finite};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::kernel::Triple;
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar};

const MAX_BULGES: usize = 48;
/// After this many rounds without an eigenvalue, the next takes exceptional shifts and the widest window.
const PATIENCE: usize = 6;

/// The sizes for an active block.
#[derive(Clone, Copy)]
struct Sizes {
    window: usize,
    chain: Chain,
}

impl Sizes {
    fn new(ctx: Ctx, order: usize) -> Self {
        let bulges = (order.isqrt() * 9 / 10).clamp(2, MAX_BULGES);
        let window = if order <= small_order(ctx) { order } else { (bulges * 5 / 2).min(order - 1) };
        Self { window, chain: Chain { order, bulges, steps: 2 * bulges } }
    }
}

/// Blocks up to this order are quicker by one bulge at a time.
fn small_order(ctx: Ctx) -> usize {
    ctx.parameters().schur.single_bulge_order
}

/// `None`, with nothing changed, if the matrix is small or there is no scratch memory.
pub fn iterate<T: Scalar>(
    ctx: Ctx,
    problem: &mut Similarity<T>,
    range: Range<usize>,
) -> Option<Result<(), Unconverged>> {
    if range.len() <= small_order(ctx) {
        return None;
    }
    let (Sizes { window, chain }, order) = (Sizes::new(ctx, range.len()), range.len());
    let ctx = ctx.with_threads(ctx.threads().min(problem.h.rows() / 4));
    let widest = (2 * window).max(small_order(ctx)).min(order);
    let side = widest.max(chain.widest());
    let square = compact_stride::<T>(side) * (side + 1);
    let lens = [
        square,
        square,
        square,
        ctx.threads() * strip_workspace::<T>(order),
        3 * chain.bulges * (order + chain.widest()),
        widest,
    ];
    let mut workspace = scratch::<T>(lens.iter().sum())?;
    let mut rest = &mut workspace[..];
    let [window, basis, old_basis, strips, log, spare] = lens.map(|len| rest.split_off_mut(..len).unwrap_or_default());
    let workspaces = Workspaces { window, basis, old_basis, strips, log: log.as_chunks_mut().0, spare };
    let mut iteration = Iteration { ctx, workspaces, widest, overdue: None };
    let outcome = iteration.run(problem, range);
    let Iteration { workspaces: Workspaces { old_basis, log, strips, .. }, overdue, .. } = iteration;
    catch_up(ctx, problem, overdue, old_basis, log, strips, &mut || ());
    Some(outcome)
}

struct Workspaces<'a, T> {
    window: &'a mut [T],
    basis: &'a mut [T],
    old_basis: &'a mut [T],
    strips: &'a mut [T],
    log: &'a mut [Triple<T>],
    spare: &'a mut [T],
}

/// What a round did to its active block.
struct Round {
    active: Range<usize>,
    /// The order of the window, if it was transformed.
    window: Option<usize>,
    chain: Option<Chain>,
}

struct Iteration<'a, T> {
    ctx: Ctx<'a>,
    workspaces: Workspaces<'a, T>,
    widest: usize,
    overdue: Option<Round>,
}

impl<T: Scalar> Iteration<'_, T> {
    fn run(&mut self, problem: &mut Similarity<T>, range: Range<usize>) -> Result<(), Unconverged> {
        let (ctx, mut end, mut stalls) = (self.ctx, range.end, 0usize);
        while end > range.start {
            let active = last_unreduced(problem.h.reborrow(), range.start..end, stalls / (3 * PATIENCE));
            if active.len() == 1 {
                (end, stalls) = (end - 1, 0);
                continue;
            }
            stalls += 1;
            let (Sizes { window, chain }, is_stuck) = (Sizes::new(ctx, active.len()), stalls.is_multiple_of(PATIENCE));
            let window = if stalls >= PATIENCE { self.widest.min(active.len()) } else { window };
            if stalls > 300 + range.len()
                || !is_finite(ctx, problem.h.as_ref().block(end - window..end, end - window..end))
            {
                return Err(Unconverged { end });
            }
            let (mut shifts, mut count) = ([Shifts::twice(T::ZERO); MAX_BULGES], 0);
            let found = self.deflate(problem, active.clone(), window, &mut |pair| {
                if count < chain.bulges {
                    (shifts[count], count) = (pair, count + 1);
                }
            });
            let (block, order) = (problem.h.block(active.clone(), active.clone()), active.len() - found);
            if found == 0 && (is_stuck || count == 0) {
                count = chain.bulges.min((order - 1) / 2);
                for (shift, last) in shifts[..count].iter_mut().zip((2..order).rev().step_by(2)) {
                    *shift = Shifts::exceptional(block.as_ref(), last, [last - 1, last - 2]);
                }
            }
            // A window that gave much is likely to give more without a sweep.
            let is_due = 4 * found < window && count > 0 && (found == 0 || order > small_order(ctx));
            let chain = is_due.then_some(Chain { order, bulges: count, ..chain });
            if let Some(chain) = chain {
                self.sweep(block, chain, &shifts);
            }
            self.overdue = Some(Round { active, window: (found > 0).then_some(window), chain });
            (end, stalls) = (end - found, if found > 0 { 0 } else { stalls });
        }
        Ok(())
    }

    /// Gives the number of eigenvalues that a window of this order at the foot of the active block has found.
    fn deflate(
        &mut self,
        problem: &mut Similarity<T>,
        active: Range<usize>,
        order: usize,
        offer: &mut (dyn FnMut(Shifts<T>) + Send),
    ) -> usize {
        let (ctx, workspaces, rows) = (self.ctx, &mut self.workspaces, active.end - order..active.end);
        let (border, mut bordered) = (usize::from(order < active.len()), view(workspaces.window, order, order + 1));
        let (cols, held) = (rows.start - border..rows.end, 1 - border..order + 1);
        bordered.col_range(0..1).fill(T::ZERO);
        ctx.isa().copy(bordered.col_range(held.clone()), problem.h.as_ref().block(rows.clone(), cols.clone()));
        let (mut basis, mut found) = (view(workspaces.basis, order, order), 0);
        catch_up(
            ctx,
            problem,
            self.overdue.take(),
            workspaces.old_basis,
            workspaces.log,
            workspaces.strips,
            &mut || {
                let window = Window { bordered: bordered.reborrow(), basis: basis.reborrow(), spare: workspaces.spare };
                found = window.deflate(ctx.sequential(), offer);
            },
        );
        if found > 0 {
            ctx.isa().copy(problem.h.block(rows.clone(), cols), bordered.as_ref().col_range(held));
            let above = Lines::rows_of(problem.h.block(active.start..rows.start, rows));
            let step = Transformation { span: 0..order, basis: Some(basis.as_ref()), stages: None };
            transform(ctx, &mut [(&step, above)], workspaces.strips, None);
            std::mem::swap(&mut workspaces.basis, &mut workspaces.old_basis);
        }
        found
    }

    /// Each stage works on a copy of its window, while the other threads bring the one before to the rest of the block.
    fn sweep(&mut self, mut block: MatMut<T>, chain: Chain, shifts: &[Shifts<T>]) {
        let (ctx, isa, workspaces, last) = (self.ctx, self.ctx.isa(), &mut self.workspaces, chain.stages().end);
        for stage in 0..=last {
            let (done, log) = workspaces.log.split_at_mut(chain.log_len(stage));
            let span = if stage < last { chain.window(stage) } else { chain.order..chain.order };
            let (earlier, old) = (stage.saturating_sub(1)..stage, stage.checked_sub(1).map(|old| chain.window(old)));
            let old = old.unwrap_or(span.end..span.end);
            let step = Transformation { span: old.clone(), basis: None, stages: Some((chain, earlier, done)) };
            let [_, mut right] = Lines::around(block.reborrow(), old.clone(), old.clone());
            transform(ctx, &mut [(&step, right.take(span.end - old.end))], workspaces.strips, None);

            let mut window = view(workspaces.window, span.len(), span.len());
            isa.copy(window.reborrow(), block.as_ref().block(span.clone(), span.clone()));
            let mut chase = || {
                for (bulge, log) in log.chunks_mut(chain.steps).take(chain.bulges).enumerate() {
                    let [steps, _] = chain.run(stage, bulge);
                    if !steps.is_empty() {
                        let start = (steps.start == 0).then(|| shifts[bulge].first_column(window.as_ref(), 0));
                        let limits = [steps.start - span.start, span.len()];
                        isa.chase_bulge(window.reborrow(), limits, start, &mut log[..steps.len()]);
                    }
                }
            };
            let [above, mut right] = Lines::around(block.reborrow(), old.clone(), old.clone());
            right.take(span.end - old.end);
            transform(ctx, &mut [(&step, right), (&step, above)], workspaces.strips, Some(&mut chase));
            isa.copy(block.block(span.clone(), span), window.as_ref());
        }
    }
}

/// Brings a round to Z and to the part of H outside its active block.
fn catch_up<T: Scalar>(
    ctx: Ctx,
    Similarity { h, z, wants_form }: &mut Similarity<T>,
    round: Option<Round>,
    basis: &mut [T],
    log: &[Triple<T>],
    strips: &mut [T],
    meanwhile: &mut (dyn FnMut() + Send),
) {
    let Some(Round { active, window, chain }) = round else { return meanwhile() };
    let len = if chain.is_some() { active.len() } else { window.unwrap_or(0) };
    let (span, basis) = (active.end - len..active.end, window.map(|order| view(basis, order, order).into_ref()));
    let [above, right] = Lines::around(h.reborrow(), active, span.clone());
    let step = Transformation { span: 0..len, basis, stages: chain.map(|chain| (chain, chain.stages(), log)) };
    let jobs: &mut [Job<T>] = &mut [(&step, Lines::rows_of(z.col_range(span))), (&step, right), (&step, above)];
    transform(ctx, &mut jobs[..if *wants_form { 3 } else { 1 }], strips, Some(meanwhile));
}
