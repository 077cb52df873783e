//! Products in which threads share one packed operand.

use super::blocked::{MAX_PACKED_BYTES, RowSweep, packed_len_of_right, right_operand};
use super::ranges::{chunks, even_size};
use super::trsm;
use crate::context::Ctx;
use crate::kernel::{Panels, Product, Update};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Part, Scalar, Side, Triangular};
use crate::tuning::{Bisection, Block, Divisible, Plan};

/// How a sub-team goes through a product: in *rounds*, each on a panel of B that it packs once.
#[derive(Clone, Copy, Debug)]
pub struct Rounds {
    /// The panel's columns.
    pub width: usize,
    /// Its rows, which are packed in slices of `slice`.
    pub depth: usize,
    slice: usize,
    /// The most rows in a packed block of A.
    height: usize,
}

impl Rounds {
    pub fn new<T: Scalar>(ctx: Ctx, plan: &Plan, [m, n, k]: [usize; 3]) -> Self {
        let (tile, most) = (ctx.isa().tile::<T>(), MAX_PACKED_BYTES / size_of::<T>());
        let slice = even_size(k, plan.kc.min(most / 64), 1);
        let width = even_size(n, plan.nc.min(most / slice), tile.cols);
        let height = even_size(m, (plan.mc * plan.kc).min(most) / slice, tile.rows);
        // A deeper panel spares meetings and passes over C, as long as it stays in the cache.
        let fitting = (ctx.limits().shared_cache_bytes / 2 / size_of::<T>()).min(most) / (width * slice);
        Self { width, depth: slice * even_size(k.div_ceil(slice), fitting, 1), slice, height }
    }

    /// The blocks into which the sub-team cuts a panel's columns of C, each with as much of `part`.
    pub fn blocks<T: Scalar, C: Divisible>(&self, ctx: Ctx, whole: Block<C>, part: Part) -> Vec<Block<C>> {
        let (tile, rows, mut blocks) =
            (ctx.isa().tile::<T>(), part.rows_in_any(whole.cols.clone(), whole.rows.len()), Vec::new());
        let count = rows.len().div_ceil(self.height).max(1).next_multiple_of(ctx.threads());
        // Packing a block of A again costs more than reading the panel again, so blocks are wide.
        let (granules, aspect) = ([tile.rows, tile.cols], ctx.parameters().team.block_aspect);
        let bisection = Bisection { part, granules, aspect, weight_before: &|block| block };
        bisection.cut(whole, 0..count, &mut |block| blocks.extend((!block.is_empty()).then_some(block)));
        blocks
    }
}

/// Updates C with A·B on a sub-team. Its threads pack each panel of B together, and each packs its own blocks of A.
///
/// Gives `None`, with C unchanged, if B is better read in place or memory is short.
pub fn multiply<T: Scalar>(
    ctx: Ctx,
    plan: &Plan,
    mut c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) -> Option<()> {
    let (isa, tile, threads, limits) = (ctx.isa(), ctx.isa().tile::<T>(), ctx.threads(), &ctx.parameters().team);
    let (m, n, k) = (c.rows(), c.cols(), a.cols());
    if threads < limits.sharing_threads
        || m.min(n) < limits.sharing_side
        || m.saturating_mul(n * k) / threads < limits.sharing_volume
    {
        return None;
    }
    let rounds @ Rounds { width, depth, slice, height } = Rounds::new::<T>(ctx, plan, [m, n, k]);
    let slice_len = Some(packed_len_of_right(ctx, m, b.block(0..slice, 0..width.min(n)))).filter(|&len| len > 0)?;
    let mut workspace = ctx.shared_scratch::<T>(depth / slice * slice_len)?;
    for (cols, slab) in chunks(0..n, width).flat_map(|cols| chunks(0..k, depth).map(move |slab| (cols.clone(), slab))) {
        let slices = || chunks(slab.clone(), slice);
        let strip = cols.len().div_ceil(threads).next_multiple_of(tile.cols);
        let strips = slices().zip(workspace.chunks_mut(slice_len)).flat_map(|(slice, workspace)| {
            let workspaces = workspace.chunks_mut(strip * slice.len());
            chunks(cols.clone(), strip)
                .zip(workspaces)
                .map(move |(cols, workspace)| (b.block(slice.clone(), cols), workspace))
        });
        ctx.for_each(strips, |(b, workspace)| _ = isa.pack_right(b, workspace.into()));

        let update = update.seen_from(0, cols.start);
        let blocks = rounds.blocks::<T, _>(ctx, c.col_range(cols.clone()).into(), update.part);
        ctx.for_each(blocks, |Block { mut c, rows, cols: within }| {
            let (update, a) = (update.seen_from(rows.start, within.start), a.row_range(rows));
            let height = even_size(c.rows(), height, tile.rows);
            let Some(mut own) = scratch::<T>(height * slice) else {
                let b = b.col_range(cols.clone()).block(slab.clone(), within);
                return super::multiply(ctx.sequential(), c, update.at_depth(slab.start), a.col_range(slab.clone()), b);
            };
            for (slice, packed) in slices().zip(workspace.chunks(slice_len)) {
                let right = isa.packed_right(b.block(slice.clone(), cols.clone()), packed).row_range(within.clone());
                let sweep = RowSweep { ctx, height, all_cols: n, slice };
                sweep.multiply(c.reborrow(), update, a.col_range(0..slab.end), right, &mut own);
            }
        });
    }
    Some(())
}

/// Packs a tall operand for [`multiply_packed`]. `Isa::packed_left` finds it in `workspace` again.
pub fn pack_shared<T: Scalar>(ctx: Ctx, a: MatRef<T>, workspace: &mut [T]) {
    let (isa, ctx) = (ctx.isa(), ctx.for_bytes(a.rows() * a.cols() * size_of::<T>()));
    let height = a.rows().div_ceil(ctx.threads()).max(1).next_multiple_of(isa.tile::<T>().rows);
    let parts = chunks(0..a.rows(), height).zip(workspace.chunks_mut(height * a.cols()));
    ctx.for_each(parts, |(rows, workspace)| _ = isa.pack_left(a.row_range(rows), workspace.into()));
}

/// For the body of a task. X := alpha·X·A⁻¹, packed as by [`pack_shared`] while in cache if its columns are contiguous.
pub fn solve_and_pack<T: Scalar>(ctx: Ctx, alpha: T, a: Triangular<T>, x: MatMut<T>, workspace: &mut [T]) {
    let fitting = ctx.limits().core_cache_bytes / size_of::<T>() / a.order();
    let height = fitting.min(x.rows().div_ceil(ctx.threads())).max(1).next_multiple_of(ctx.isa().tile::<T>().rows);
    ctx.share(x.row_chunks(height).zip(workspace.chunks_mut(height * a.order())), |(mut rows, workspace)| {
        trsm(ctx.sequential(), Side::Right, alpha, a, rows.reborrow());
        if rows.as_ref().row_stride() == 1 {
            ctx.isa().pack_left(rows.as_ref(), workspace.into());
        }
    });
}

/// For the body of a task. Updates C with the product of an A that is packed already and B.
///
/// The rows are cut into at least about `pieces` blocks, which idle workers may take.
pub fn multiply_packed<T: Scalar>(
    ctx: Ctx,
    pieces: usize,
    mut c: MatMut<T>,
    update: Update<T>,
    a: Panels<T>,
    b: MatRef<T>,
) {
    let (isa, tile_rows, cache_bytes) = (ctx.isa(), ctx.isa().tile::<T>().rows, ctx.limits().core_cache_bytes);
    let (shape, len) = ([c.rows(), b.cols(), b.rows()], packed_len_of_right(ctx, c.rows(), b));
    let mut buffer = if (1..=MAX_PACKED_BYTES / size_of::<T>()).contains(&len) { scratch::<T>(len) } else { None };
    let right = right_operand(isa, b, buffer.as_deref_mut().unwrap_or_default());
    let wanted = update.part.rows_in_any(0..c.cols(), c.rows());
    let wanted = wanted.start - wanted.start % tile_rows..wanted.end;
    let fitting = cache_bytes / size_of::<T>() / a.depth();
    let height = even_size(wanted.len(), fitting.min(wanted.len().div_ceil(pieces).max(fitting / 4)), tile_rows);
    ctx.share(c.row_range(wanted.clone()).row_chunks(height).enumerate(), |(index, c)| {
        let first = wanted.start + index * height;
        let a = a.row_range(first..first + c.rows());
        isa.multiply(Product::new(c, update.seen_from(first, 0), a, right).streamed(shape, None, cache_bytes));
    });
}
