//! Products with a short side. The large operand is read once, where it is, in the direction that it is stored.

use super::compact::{column_alignment, compact_stride};
use super::ranges::{chunks, even_size};
use crate::blas::level2::gemv;
use crate::context::Ctx;
use crate::kernel::{Panels, Product, StackBuffer, Update};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Part, Scalar};
use crate::tuning::LONG_SUM;

/// Scratch memory and the calls of a copy take as long as copying this many vectors.
const COPY_CALL_VECTORS: usize = 24;
const LINE_BYTES: usize = 64;

/// Whether all of C is one row or one column, of long sums.
#[inline(always)]
pub fn is_gemv<T: Scalar>(c: MatRef<T>, update: Update<T>, depth: usize) -> bool {
    c.rows().min(c.cols()) == 1 && depth >= LONG_SUM && update.part.covers(c.rows(), c.cols())
}

#[inline(never)]
pub fn multiply_as_gemv<T: Scalar>(ctx: Ctx, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    let (c, a, b) = if c.cols() == 1 { (c, a, b) } else { (c.transpose(), b.transpose(), a.transpose()) };
    gemv(ctx, c.into_col(0), update.alpha, a, b.col(0), update.beta);
}

/// Whether the sums are so short, and C's columns so long, that C is best updated one column at a time.
#[inline]
pub fn is_shallow<T: Scalar>(ctx: Ctx, c: MatRef<T>, part: Part, a: MatRef<T>) -> bool {
    let (limits, depth, row_bytes) = (&ctx.parameters().gemm, a.cols(), a.cols() * size_of::<T>());
    depth <= limits.shallow_depth
        && c.row_stride() == 1
        && part.rows_in_any(c.cols() / 2..c.cols() / 2 + 1, c.rows()).len() * size_of::<T>() / depth
            >= limits.shallow_column_bytes
        // Every column reads all of A, and one stream of C is slow from memory.
        && c.rows() * row_bytes <= limits.in_place_bytes
        && c.rows() * c.cols() * size_of::<T>() <= ctx.limits().shared_cache_bytes
}

/// For a product that [`is_shallow`]. Gives `None`, with nothing changed, if A needs a copy that is too large.
#[inline(never)]
pub fn multiply_shallow<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) -> Option<()> {
    let mut stack = StackBuffer::uninit();
    let a = if a.row_stride() == 1 { a } else { ctx.isa().with_contiguous_cols(a, stack.workspace())? };
    ctx.isa().multiply_shallow(Product::new(c, update, Panels::in_place(a), Panels::in_place(b.transpose())));
    Some(())
}

/// The rows to update apart, so that the other tiles start on cache lines. That pays if the sums are short.
#[inline]
pub fn rows_before_aligned<T: Scalar>(ctx: Ctx, c: MatRef<T>, depth: usize) -> usize {
    let (limits, bytes) = (&ctx.parameters().gemm, c.as_ptr().addr().wrapping_neg() % LINE_BYTES);
    let is_repaid = depth <= limits.aligned_depth && c.rows() >= limits.aligned_tiles * ctx.isa().tile::<T>().rows;
    let is_possible = c.row_stride() == 1 && column_alignment(c) >= LINE_BYTES && bytes.is_multiple_of(size_of::<T>());
    if is_repaid && is_possible { (bytes / size_of::<T>()).min(c.rows() - 1) } else { 0 }
}

/// Whether each element of C is best found as a dot product. The large operand must run along the sum.
#[inline]
pub fn suits_dots<T: Scalar>(ctx: Ctx, a: MatRef<T>, b: MatRef<T>) -> bool {
    let (m, n, k) = (a.rows(), b.cols(), a.cols());
    if k < LONG_SUM {
        return false;
    }
    let (lanes, limits, short) = (ctx.isa().tile::<T>().lanes, &ctx.parameters().gemm, m.min(n));
    let (has_rows, has_cols) = (a.col_stride() == 1, b.row_stride() == 1);
    let large_runs_along = if m <= n { has_cols } else { has_rows };
    if !large_runs_along {
        return false;
    }
    // The costs are in tenths of a step, for each line of the long side.
    // Tiles leave lanes idle, and one that is a single vector high waits for its loads. Dots must add up their lanes.
    // Beside a long side, packing the short one hardly counts. It counts double if dots could do without a copy.
    let is_long = m.max(n) >= (1 + usize::from(has_rows && has_cols)) * limits.long_side_ratio * short;
    let by_tiles = k * match (short.div_ceil(lanes), is_long) {
        (1, true) => 7,
        (1, false) => 14,
        (vectors, true) => 6 * vectors,
        (vectors, false) => 10 * vectors,
    };
    // With half the registers, the dots' tile waits for its loads too.
    let step =
        if ctx.isa().tile::<T>().rows > 2 * lanes { limits.dot_step_tenths } else { limits.narrow_dot_step_tenths };
    let by_dots = step * short * (k / lanes + limits.dot_sum_steps);
    // All the lines of the long side share the cost of a copy.
    let copied_vectors = if has_rows && has_cols { 0 } else { short.max(2) * k / lanes + COPY_CALL_VECTORS };
    let by_dots = by_dots + 10 * limits.dot_copy_steps * copied_vectors / m.max(n);
    // Tiles would also have to transpose A.
    let is_ragged = m <= limits.ragged_dot_vectors * lanes && !m.is_multiple_of(lanes);
    let is_small = n <= limits.dot_cols || (is_ragged && n <= limits.ragged_dot_cols);
    (by_dots < by_tiles && short <= limits.ragged_dot_vectors * lanes)
        || (has_rows && has_cols && is_small && k >= 2 * short * lanes)
}

/// For a product that [`suits_dots`]. Gives `None`, with nothing changed, if a copy finds no memory.
pub fn multiply_by_dots<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) -> Option<()> {
    // The kernel passes over A once for every few columns of B.
    let (mut c, update, a, b) = match c.rows() > 2 * c.cols() || b.row_stride() != 1 {
        true => (c.transpose(), update.transpose(), b.transpose(), a.transpose()),
        false => (c, update, a, b),
    };
    let (isa, m) = (ctx.isa(), a.rows());
    let mut stack = StackBuffer::uninit();
    let in_rows = match a.col_stride() {
        1 => Some(a),
        _ => isa.with_contiguous_cols(a.transpose(), stack.workspace()).map(MatRef::transpose),
    };
    if let Some(a) = in_rows {
        isa.multiply_by_dots(c, update, a, b);
        return Some(());
    }
    let depth = a.cols().min((ctx.limits().core_cache_bytes / 2 / size_of::<T>() / m).max(LONG_SUM));
    let mut workspace = scratch::<T>(m * compact_stride::<T>(depth))?;
    for slice in chunks(0..a.cols(), depth) {
        let mut rows = MatMut::from_columns(&mut workspace, slice.len(), m, compact_stride::<T>(depth)).transpose();
        isa.copy(rows.reborrow(), a.col_range(slice.clone()));
        isa.multiply_by_dots(c.reborrow(), update.at_depth(slice.start), rows.as_ref(), b.row_range(slice));
    }
    Some(())
}

/// Whether Cᵀ = Bᵀ·Aᵀ is quicker, though it writes C across its columns.
#[inline]
pub fn suits_turning<T: Scalar>(ctx: Ctx, a: MatRef<T>, b: MatRef<T>) -> bool {
    let (m, n, k) = (a.rows(), b.cols(), a.cols());
    let (tile, limits) = (ctx.isa().tile::<T>(), &ctx.parameters().gemm);
    if m > 2 * n {
        // A tall A would be transposed to be used only a few times.
        let is_deep = k >= LONG_SUM.max(n * limits.turned_bytes / size_of::<T>());
        return a.row_stride() != 1 && n <= limits.turned_tiles * tile.rows && is_deep;
    }
    if m == 1 || b.col_stride() != 1 || b.row_stride() == 1 {
        // Even transposing B costs less than using one lane of each vector.
        return m == 1 && n >= tile.rows;
    }
    // A flat C leaves lanes idle. Turning it costs two copies, and its tiles read the large operand less well.
    let (steps, vectors) = (if T::IS_COMPLEX { 2 * k } else { k }, |len: usize| len.div_ceil(tile.lanes));
    let by_turning = steps * vectors(n) * m * 5 / 4 + limits.turning_steps * (vectors(m) * n + 32);
    // It would also read B across its rows, which is slow once they come from afar.
    let is_afar = k * n * size_of::<T>() > ctx.limits().core_cache_bytes && k >= LONG_SUM.max(4 * m) && n >= 2 * m;
    by_turning < steps * vectors(m) * n || (is_afar && m <= limits.turned_vectors * tile.lanes)
}

type Multiply<'a, T> = &'a dyn Fn(MatMut<T>, Update<T>, MatRef<T>, MatRef<T>);

/// Has `multiply` update Cᵀ with Bᵀ·Aᵀ. If Cᵀ is tall, it gets a copy whose columns are contiguous.
pub fn multiply_turned<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    update: Update<T>,
    [a, b]: [MatRef<T>; 2],
    multiply: Multiply<T>,
) {
    let (c, update, a, b) = (c.transpose(), update.transpose(), b.transpose(), a.transpose());
    let (isa, n, area) = (ctx.isa(), c.cols(), ctx.limits().core_cache_bytes / 2 / size_of::<T>());
    let height = if c.rows() * n <= area { c.rows() } else { even_size(c.rows(), area / n, isa.tile::<T>().rows) };
    // A flat Cᵀ has long sums, behind which its scattered updates hide.
    let is_copied = update.part.covers(c.rows(), c.cols()) && c.as_ref().row_stride() != 1 && c.rows() >= n;
    let Some(mut workspace) = is_copied.then(|| scratch::<T>(compact_stride::<T>(height) * n)).flatten() else {
        return multiply(c, update, a, b);
    };
    for (mut c, rows) in c.row_chunks(height).zip(chunks(0..a.rows(), height)) {
        let mut copy = MatMut::from_columns(&mut workspace, rows.len(), n, compact_stride::<T>(height));
        if update.beta != T::ZERO {
            isa.copy(copy.reborrow(), c.as_ref());
        }
        multiply(copy.reborrow(), update, a.row_range(rows), b);
        isa.copy(c.reborrow(), copy.as_ref());
    }
}
