//! The product on several cores. Sub-teams divide C, and then the threads of each divide its block.

use super::{blocked, shared};
use crate::context::Ctx;
use crate::kernel::Update;
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Part, Scalar};
use crate::tuning::{Bisection, Block, Division, Partition, Plan, Problem, partition};

/// Updates C with the product A·B. Without the memory to do so on all the plan's threads, it uses fewer.
#[inline]
pub fn multiply<T: Scalar>(ctx: Ctx, plan: &Plan, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    match plan.threads {
        1 => blocked::multiply(ctx, plan, c, update, a, b),
        _ => on_threads(ctx, plan, c, update, a, b),
    }
}

fn on_threads<T: Scalar>(ctx: Ctx, plan: &Plan, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    let (ctx, tile) = (ctx.with_threads(plan.threads), ctx.isa().tile::<T>());
    let shape = [c.rows(), c.cols(), a.cols()];
    let problem = Problem { shape, scalar_bytes: size_of::<T>(), tile: [tile.rows, tile.cols] };
    let done = if plan.threads > ctx.parameters().team.threads && plan.blocks.is_none() {
        by_subteams(ctx, plan, problem, c.reborrow(), update, a, b)
    } else {
        let partition = partition(problem, plan, ctx.profile());
        let is_free = plan.blocks.is_none() && partition.counts[2] == 1;
        (is_free.then(|| shared::multiply(ctx, plan, c.reborrow(), update, a, b)).flatten())
            .or_else(|| by_partition(ctx, plan, &partition, c.reborrow(), update, a, b))
    };
    if done.is_none() {
        blocked::multiply(ctx, plan, c, update, a, b);
    }
}

fn by_subteams<T: Scalar>(
    ctx: Ctx,
    plan: &Plan,
    problem: Problem,
    mut c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) -> Option<()> {
    let division = Division::new(problem, update.part, plan, ctx.profile());
    let (mut layers, mut blocks) = (Layers::new(c.as_ref(), division.layers)?, Vec::new());
    for (layer, (c, beta)) in layers.targets(c.reborrow(), update.beta).enumerate() {
        division.cut(layer, c.into(), update.part, &mut |block| blocks.push((block, beta, division.slab(layer))));
    }
    ctx.for_each_on_subteams(division.teams, blocks, |ctx, (Block { c, rows, cols }, beta, slab)| {
        if !c.is_empty() {
            let update = Update { beta, ..update }.seen_from(rows.start, cols.start);
            let plan = Plan { threads: ctx.threads().min(ctx.parameters().team.threads), ..*plan };
            multiply(ctx, &plan, c, update, a.block(rows, slab.clone()), b.block(slab, cols));
        }
    });
    layers.add_to(ctx, c, update.part);
    Some(())
}

/// Each block of the partition is a sequential product.
fn by_partition<T: Scalar>(
    ctx: Ctx,
    plan: &Plan,
    partition: &Partition,
    mut c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) -> Option<()> {
    let mut layers = Layers::new(c.as_ref(), partition.counts[2])?;
    let mut blocks = Vec::with_capacity(partition.block_count());
    for ((c, beta), slab) in layers.targets(c.reborrow(), update.beta).zip(partition.ranges(2)) {
        cut(c, update.part, partition, &mut |block| {
            blocks.extend((!block.is_empty()).then(|| (block, beta, slab.clone())))
        });
    }
    ctx.with_threads(partition.threads).for_each(blocks, |(Block { c, rows, cols }, beta, slab)| {
        let update = Update { beta, ..update }.seen_from(rows.start, cols.start);
        blocked::multiply(ctx, plan, c, update, a.block(rows, slab.clone()), b.block(slab, cols));
    });
    layers.add_to(ctx, c, update.part);
    Some(())
}

/// A rectangle goes down each column of blocks in turn, so that a thread's run shares its part of B.
fn cut<'a, T: Scalar>(
    mut c: MatMut<'a, T>,
    part: Part,
    partition: &Partition,
    emit: &mut dyn FnMut(Block<MatMut<'a, T>>),
) {
    if !part.covers(c.rows(), c.cols()) {
        let ([rows, cols, _], [height, width, _]) = (partition.counts, partition.granules);
        let bisection = Bisection { part, granules: [height, width], aspect: 1, weight_before: &|piece| piece };
        return bisection.cut(c.into(), 0..rows * cols, emit);
    }
    for cols in partition.ranges(1) {
        let mut column = c.take_cols(cols.len());
        partition.ranges(0).for_each(|rows| emit(Block { c: column.take_rows(rows.len()), rows, cols: cols.clone() }));
    }
}

/// Every range of k after the first sums into a private C, on cache lines of its own.
struct Layers<T> {
    workspace: Option<Scratch<T>>,
    len: usize,
}

impl<T: Scalar> Layers<T> {
    fn new(c: MatRef<T>, count: usize) -> Option<Self> {
        let len = (c.rows() * c.cols()).next_multiple_of(128 / size_of::<T>());
        Some(Self { workspace: if count > 1 { Some(scratch((count - 1) * len)?) } else { None }, len })
    }

    /// Where each layer's product goes, and its beta.
    fn targets<'a>(&'a mut self, c: MatMut<'a, T>, beta: T) -> impl Iterator<Item = (MatMut<'a, T>, T)> {
        let (m, n, sums) = (c.rows(), c.cols(), self.workspace.as_deref_mut().unwrap_or_default().chunks_mut(self.len));
        [(c, beta)].into_iter().chain(sums.map(move |sum| (MatMut::from_columns(sum, m, n, m), T::ZERO)))
    }

    /// Each element takes the layers in order, so that it has the same bits on every run.
    fn add_to(&self, ctx: Ctx, c: MatMut<T>, part: Part) {
        let Some(workspace) = self.workspace.as_deref() else { return };
        let (ctx, m, mut blocks) = (ctx.for_bytes(size_of_val(workspace)), c.rows(), Vec::new());
        let bisection = Bisection { part, granules: [64, 1], aspect: 0, weight_before: &|piece| piece };
        bisection.cut(c.into(), 0..ctx.threads(), &mut |block| blocks.push(block));
        ctx.for_each(blocks, |Block { mut c, rows, cols }| {
            for (sum, col) in workspace.chunks(self.len).flat_map(|sum| cols.clone().map(move |col| (sum, col))) {
                let wanted = part.seen_from(rows.start, col).rows_in_any(0..1, rows.len());
                let addend = &sum[col * m + rows.start..][wanted.clone()];
                c.col(col - cols.start).range(wanted).update(|row, value| value + addend[row]);
            }
        });
    }
}
