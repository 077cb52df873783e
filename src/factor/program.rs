//! The task program of a right-looking factorization, on full-height blocks of columns.
//!
//! Every block receives the same updates in the same order whoever applies them, so the result does not depend on
//! the schedule. The other direction is cut inside the tasks: the next panel gets a sub-team, and every other
//! update shares its rows with workers that are idle.

use std::ops::{ControlFlow, DerefMut};
use std::sync::RwLock;

use super::steps::{Step, StepGraph};
use crate::context::Ctx;
use crate::machine::{Scratch, scratch, team};
use crate::matrix::{MatMut, MatRef, Scalar};
use crate::runtime::Scheduler;
use crate::tuning::Policy;

/// How many factored panels may be in use at once.
pub const PANELS_IN_FLIGHT: usize = 3;
/// Panels grow wider rather than cut a matrix into more blocks than this, since the tasks grow with their square.
const MAX_BLOCKS: usize = 512;

/// The bodies of the two steps. Blocks have the matrix's full height, and start at column `first`.
pub trait Steps<T>: Sync {
    /// What a factorization yields for each column, besides the column itself: a pivot, or a reflector's tau.
    type Extra: Send + Sync;

    /// Factors a block, and leaves in `packed` whatever makes its updates fast. It may end the factorization.
    fn panel(
        &self,
        ctx: Ctx,
        first: usize,
        block: MatMut<T>,
        extra: &mut [Self::Extra],
        packed: &mut [T],
    ) -> ControlFlow<()>;

    /// Applies a factored panel to a later block, in `pieces` or more that it shares.
    fn update(&self, ctx: Ctx, pieces: usize, panel: &Panel<T, Self::Extra>, first: usize, block: MatMut<T>);
}

/// A factored block.
pub struct Panel<'a, T, Extra> {
    pub first: usize,
    pub columns: MatRef<'a, T>,
    pub extra: &'a [Extra],
    pub packed: &'a [T],
}

/// The workspace for packed panels, taken before anything is changed so that a caller can do without.
pub fn panel_buffers<T: Scalar>(ctx: Ctx, len: usize) -> Option<Vec<Scratch<T>>> {
    let count = if ctx.threads() > 1 { PANELS_IN_FLIGHT } else { 1 };
    let mut buffers: Vec<_> = (0..count).map(|_| scratch(len)).collect::<Option<_>>()?;
    ctx.touch_pages(&mut buffers);
    Some(buffers)
}

/// The plan's width of panel, unless that makes too many blocks of `cols` columns.
pub fn panel_width(planned: usize, cols: usize) -> usize {
    planned.max(cols.div_ceil(MAX_BLOCKS))
}

/// The graph orders the uses of each of these, so taking one never waits. A missing dependency would panic.
#[repr(align(128))]
struct Datum<Contents>(RwLock<Contents>);

struct Block<'a, T, Extra> {
    first: usize,
    columns: MatMut<'a, T>,
    extra: &'a mut [Extra],
}

/// A buffer, and the factored block that it belongs to now.
struct PackedPanel<'a, T, Extra> {
    packed: &'a mut [T],
    block: Option<Block<'a, T, Extra>>,
}

/// Factors the first `extra.len()` columns of `a` in panels of `width`, and updates all later columns.
pub fn run<T: Scalar, S: Steps<T>>(
    ctx: Ctx,
    bodies: &S,
    a: MatMut<T>,
    extra: &mut [S::Extra],
    width: usize,
    buffers: &mut [impl DerefMut<Target = [T]>],
) {
    let rows = a.rows();
    let (panels, (factored, rest)) = (extra.len().div_ceil(width), a.split_at_col(extra.len()));
    // The blocks after the last panel are only updated, so a wide matrix need not have many.
    let other_width = panel_width(width, rest.cols());
    let (mut extras, mut next_first) = (extra.chunks_mut(width), 0);
    let blocks = factored.col_chunks(width).chain(rest.col_chunks(other_width)).map(|columns| {
        let first = next_first;
        next_first += columns.cols();
        Datum(RwLock::new(Some(Block { first, columns, extra: extras.next().unwrap_or_default() })))
    });
    let blocks: Vec<_> = blocks.collect();
    let packed = buffers.iter_mut().map(DerefMut::deref_mut);
    let buffers: Vec<_> = packed.map(|packed| Datum(RwLock::new(PackedPanel { packed, block: None }))).collect();
    let repaid = ctx.for_flops::<T>(rows as f64 * width.min(rows).pow(2) as f64 / 2.0).threads();
    schedule(ctx, [panels, blocks.len(), buffers.len()], repaid, &|ctx, step, pieces| {
        let ((panel, block), in_order) = (step.operands(), "the steps run in order");
        let (buffer, mut target) = (&buffers[panel % buffers.len()].0, blocks[block].0.try_write().expect(in_order));
        if panel == block {
            let PackedPanel { packed, block } = &mut *buffer.try_write().expect(in_order);
            let Block { first, columns, extra } = block.insert(target.take().expect(in_order));
            return bodies.panel(ctx, *first, columns.reborrow(), extra, packed);
        }
        let PackedPanel { packed, block: source } = &*buffer.try_read().expect(in_order);
        let (source, target) = source.as_ref().zip(target.as_mut()).expect(in_order);
        let panel = Panel { first: source.first, columns: source.columns.as_ref(), extra: source.extra, packed };
        bodies.update(ctx, pieces, &panel, target.first, target.columns.reborrow());
        ControlFlow::Continue(())
    });
}

/// Runs a step with the threads of its sub-team, in a number of pieces.
type Body<'a> = &'a (dyn Fn(Ctx, Step, usize) -> ControlFlow<()> + Sync);

/// The tallest step repays `repaid` threads.
fn schedule(ctx: Ctx, [panels, blocks, buffers]: [usize; 3], repaid: usize, body: Body) {
    let threads = ctx.threads();
    if threads == 1 {
        let _ = Step::all(panels, blocks).try_for_each(|step| body(ctx, step, 1));
        return;
    }
    let graph = StepGraph { panels, blocks, buffers };
    // Blocks are dealt to the sub-teams in turn, so each has work to the end, and a block stays in one cache.
    let teams = threads.div_ceil(ctx.parameters().team.threads);
    let home = |task: usize, releaser: Option<usize>| {
        let (step, block) = (graph.step(task), graph.step(task).operands().1);
        let [first, end] = [block % teams, block % teams + 1].map(|team| team * threads / teams);
        if step.is_critical() { releaser.unwrap_or(0) } else { first + block / teams % (end - first) }
    };
    Scheduler::new(&graph, Policy::Lws, threads, 0).run(ctx, &home, &|task, _| {
        let step = graph.step(task);
        let width = step.width(ctx, blocks).min(repaid);
        let subteam = if step.is_critical() { width } else { 1 };
        team::hold(subteam, || body(ctx.with_threads(subteam), step, width)).is_continue()
    });
}
