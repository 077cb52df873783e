//! Triangles of a small order, for which A is not packed: tiles of a packed A cannot start on the diagonal.

use super::compact::{column_alignment, compact_stride};
use super::ranges::{chunks, even_size};
use super::unblocked::stays_in_l1;
use crate::context::Ctx;
use crate::kernel::{Product, Update, are_close, is_distant};
use crate::machine::{CACHE_LINE, scratch};
use crate::matrix::{LONG_SUM, MatMut, MatRef, Scalar};
use crate::tuning::Plan;

/// Updates a part of C with slices of A that are in place, or copied to plain columns.
///
/// Gives `None`, with nothing changed, if packing suits the product better, or there is no memory.
pub fn multiply<T: Scalar>(
    ctx: Ctx,
    plan: &Plan,
    mut c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) -> Option<()> {
    let (isa, order, depth) = (ctx.isa(), c.rows(), slice_depth(ctx, plan, c.as_ref(), a)?);
    let stride = compact_stride::<T>(order);
    let mut workspace = if suits_in_place(ctx, a.col_range(0..depth)) { None } else { Some(scratch(stride * depth)?) };
    for slice in chunks(0..a.cols(), depth) {
        let mut left = a.col_range(slice.clone());
        if let Some(workspace) = &mut workspace {
            let mut copy = MatMut::from_columns(workspace, order, slice.len(), stride);
            isa.copy(copy.reborrow(), left.conj_if(a.is_conjugated()));
            left = copy.into_ref().conj_if(a.is_conjugated());
        }
        isa.multiply(Product::in_place(c.reborrow(), update.at_depth(slice.start), left, b.row_range(slice)));
    }
    Some(())
}

/// The columns of A in one slice, if the product is small enough. Nothing in it is prefetched.
fn slice_depth<T: Scalar>(ctx: Ctx, plan: &Plan, c: MatRef<T>, a: MatRef<T>) -> Option<usize> {
    let (order, depth, cache_bytes) = (c.rows(), a.cols(), ctx.limits().core_cache_bytes);
    let deepest = (ctx.parameters().gemm.triangle_bytes / size_of::<T>() / compact_stride::<T>(order)).min(plan.kc);
    let stride = a.col_stride().unsigned_abs();
    let is_scattered =
        !are_close(stride, order) && is_distant(stride.saturating_mul(depth * size_of::<T>()), cache_bytes);
    let is_suited = ctx.isa().tile::<T>().is_short()
        && (order == c.cols() && c.row_stride() == 1 && order * order * size_of::<T>() <= 2 * cache_bytes)
        && deepest >= depth.min(LONG_SUM)
        && !is_scattered;
    is_suited.then(|| even_size(depth, deepest, 1))
}

/// Real tiles wait for misaligned loads from L2, unless the columns are so short that they arrive as one stream.
fn suits_in_place<T: Scalar>(ctx: Ctx, slice: MatRef<T>) -> bool {
    let collides = column_alignment(slice) * slice.cols() > ctx.parameters().gemm.cached_bytes;
    let is_fast_from_l2 = T::IS_COMPLEX || slice.rows() * size_of::<T>() <= 4 * CACHE_LINE;
    slice.row_stride() == 1 && !collides && (is_fast_from_l2 || stays_in_l1(ctx, slice))
}
