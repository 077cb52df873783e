//! The product on one core: cache blocks, and the choice of what to pack.

use std::ops::Range;

use super::compact::column_alignment;
use super::method::Method;
use super::ranges::{chunks, even_size};
use super::small_triangle;
use super::thin::{multiply_turned, rows_before_aligned};
use super::unblocked::{by_pieces, is_small, multiply_whole, stays_in_l1};
use crate::context::Ctx;
use crate::kernel::{Isa, Panels, Product, Update, is_distant};
use crate::machine::{CACHE_LINE, scratch};
use crate::matrix::{LONG_SUM, MatMut, MatRef, Scalar};
use crate::tuning::Plan;

/// Each packed operand stays under this, whatever the plan says.
pub const MAX_PACKED_BYTES: usize = 12 << 20;

/// Columns that are a multiple of this far apart compete for a few of the cache's sets.
const COLLIDING_BYTES: usize = 2048;

/// Block sizes, and whether A is copied into the kernel's own layout.
struct Blocking {
    height: usize,
    width: usize,
    depth: usize,
    packs_a: bool,
}

impl Blocking {
    fn new<T: Scalar>(ctx: Ctx, plan: &Plan, a: MatRef<T>, n: usize) -> Self {
        let (tile, limits) = (ctx.isa().tile::<T>(), &ctx.parameters().gemm);
        let (m, k, most) = (a.rows(), a.cols(), MAX_PACKED_BYTES / size_of::<T>());
        let area = (plan.mc * plan.kc).min(most);
        // Packing pays only for an operand that is used several times.
        let is_seldom_used = a.row_stride() == 1 && n <= limits.unpacked_tiles * tile.cols;
        let is_cached = a.row_stride() == 1
            && stays_in_l1(ctx, a)
            && (n <= limits.cached_tiles * tile.cols || k <= limits.cached_depth);
        // A tile that takes only one cache line from each column of A is slow even on the shared cache.
        let near_bytes = match tile.rows * size_of::<T>() {
            ..=CACHE_LINE => ctx.limits().shared_cache_bytes.min(ctx.limits().core_cache_bytes.saturating_mul(2)),
            _ => ctx.limits().shared_cache_bytes,
        };
        let is_thin = m / tile.rows >= limits.tall_tiles
            && n <= limits.thin_tiles * tile.cols
            && m * k * size_of::<T>() > near_bytes;
        let deepest = match k {
            // A thin product streams A, and a flat one streams B in long runs.
            LONG_SUM.. if is_thin && a.row_stride() == 1 => plan.kc.min(limits.streams),
            LONG_SUM.. if m / tile.rows <= limits.flat_tiles => limits.flat_depth * plan.kc,
            _ => plan.kc,
        };
        let depth = even_size(k, deepest.min(most / 64), 1);
        // A shallower block may be taller.
        let height = even_size(m, area / depth, tile.rows);
        let widest = plan.nc.min(most / depth);
        let packs_a = !is_seldom_used && !is_cached;
        Self { height, width: even_size(n, widest, tile.cols), depth, packs_a }
    }
}

/// Updates C with the product A·B, where A has at least one column.
pub fn multiply<T: Scalar>(ctx: Ctx, plan: &Plan, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    let method = Method::choose_with_plan(ctx, c.as_ref(), update.part, a, b);
    // One vector's rows of a short A have nothing to gain from blocks.
    let is_one_row =
        c.rows() <= ctx.isa().tile::<T>().lanes && a.cols() <= ctx.parameters().gemm.cached_depth.min(plan.kc);
    let is_unblocked = matches!(method, Method::Shallow | Method::Dots) || (method == Method::Tiles && is_one_row);
    if is_unblocked && multiply_whole(ctx, method, c.reborrow(), update, a, b).is_some() {
        return;
    }
    let is_whole = update.part.covers(c.rows(), c.cols());
    if !is_whole && small_triangle::multiply(ctx, plan, c.reborrow(), update, a, b).is_some() {
        return;
    }
    // The slices of a short sum must reach C one by one, as they do in every other block of the product.
    if method == Method::Turned && (a.cols() <= plan.kc || a.cols() >= LONG_SUM) {
        multiply_turned(ctx, c, update, [a, b], &|c, update, a, b| multiply_in_blocks(ctx, plan, c, update, a, b));
    } else if is_whole && is_small(ctx, c.as_ref(), a, b) && a.cols() <= plan.kc {
        ctx.isa().multiply_in_place(c, update, a, b);
    } else {
        let (top, a) = a.split_at_row(if is_whole { rows_before_aligned(ctx, c.as_ref(), a.cols()) } else { 0 });
        if !top.is_empty() {
            multiply_in_blocks(ctx, plan, c.take_rows(top.rows()), update, top, b);
        }
        multiply_in_blocks(ctx, plan, c, update, a, b);
    }
}

fn multiply_in_blocks<T: Scalar>(
    ctx: Ctx,
    plan: &Plan,
    mut c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) {
    let isa = ctx.isa();
    let Blocking { height, width, depth, packs_a } = Blocking::new(ctx, plan, a, c.cols());
    let a_len = usize::from(packs_a) * height * depth;
    let b_len = packed_len_of_right(ctx, c.rows(), b.block(0..depth, 0..width.min(b.cols())));
    let Some(mut buffer) = scratch::<T>(a_len + b_len) else { return by_pieces(ctx, c, update, a, b) };
    let (workspace_a, workspace_b) = buffer.split_at_mut(a_len);
    for cols in chunks(0..c.cols(), width) {
        let wanted = update.part.rows_in_any(cols.clone(), c.rows());
        for slice in chunks(0..a.cols(), depth) {
            let right = right_operand(isa, b.block(slice.clone(), cols.clone()), workspace_b);
            let (c, update) = (c.block(wanted.clone(), cols.clone()), update.seen_from(wanted.start, cols.start));
            let sweep = RowSweep { ctx, height, all_cols: b.cols(), slice };
            sweep.multiply(c, update, a.row_range(wanted.clone()), right, workspace_a);
        }
    }
}

/// The loop over blocks of rows, for one slice of the sum.
pub struct RowSweep<'a> {
    pub ctx: Ctx<'a>,
    pub height: usize,
    /// The columns of the whole product.
    pub all_cols: usize,
    pub slice: Range<usize>,
}

impl RowSweep<'_> {
    /// Updates C with the slice's columns of A, packed into `workspace` unless that is empty, times `right`.
    #[inline]
    pub fn multiply<T: Scalar>(
        self,
        mut c: MatMut<T>,
        update: Update<T>,
        a: MatRef<T>,
        right: Panels<T>,
        workspace: &mut [T],
    ) {
        let (Self { ctx, height, all_cols, slice }, m, depth) = (self, c.rows(), a.cols());
        // A block of A goes by the rows of the whole matrix, whose other blocks pass through the same caches.
        let span = a.col_stride().unsigned_abs().saturating_mul(depth * size_of::<T>());
        let (isa, cache_bytes) = (ctx.isa(), ctx.limits().core_cache_bytes);
        let fetches_a = !workspace.is_empty() || is_distant(span, cache_bytes);
        for rows in chunks(0..m, height) {
            let (next_row, next_col) = if rows.end < m { (rows.end, slice.start) } else { (0, slice.end) };
            let upcoming = a.block(next_row..m.min(next_row + height), next_col..a.cols().min(next_col + slice.len()));
            let (update, a) =
                (update.at_depth(slice.start).seen_from(rows.start, 0), a.block(rows.clone(), slice.clone()));
            let product = if workspace.is_empty() {
                Product::new(c.row_range(rows), update, Panels::in_place(a), right)
            } else {
                Product::packing(isa, c.row_range(rows), update, a, right, workspace.into())
            };
            isa.multiply(product.streamed([m, all_cols, depth], fetches_a.then_some(upcoming), cache_bytes));
        }
    }
}

/// The workspace that `right_operand` should get for a block of B that meets `rows` rows of A: 0 if B is better left in place.
pub fn packed_len_of_right<T: Scalar>(ctx: Ctx, rows: usize, b: MatRef<T>) -> usize {
    let (isa, limits) = (ctx.isa(), &ctx.parameters().gemm);
    let uses = rows / isa.tile::<T>().rows;
    let is_worth_packing = if b.row_stride() != 1 {
        uses >= limits.pack_transposed_b_uses && !stays_in_l1(ctx, b.transpose())
    } else {
        // Contiguous columns are nearly as good in place, but for the TLB, and for the cache's sets if they collide.
        let collides = column_alignment(b) >= COLLIDING_BYTES;
        b.rows() >= limits.pack_b_depth
            && uses >= if collides { limits.pack_colliding_b_uses } else { limits.pack_b_uses }
    };
    if is_worth_packing { isa.packed_right_len::<T>(b.rows(), b.cols()) } else { 0 }
}

/// `b` as the kernel will read it: packed into `workspace`, unless that is empty.
pub fn right_operand<'a, T: Scalar>(isa: Isa, b: MatRef<'a, T>, workspace: &'a mut [T]) -> Panels<'a, T> {
    if workspace.is_empty() { Panels::in_place(b.transpose()) } else { isa.pack_right(b, workspace.into()) }
}
