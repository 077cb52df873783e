//! Products with a short side. The large operand is read once, where it is, in the direction that it is stored.

use super::compact::{column_alignment, compact_stride};
use super::ranges::{chunks, even_size};
use crate::blas::level2::{BandMut, add_outer_products, gemv};
use crate::context::Ctx;
use crate::kernel::Update;
use crate::machine::scratch;
use crate::matrix::{LONG_SUM, MatMut, MatRef, Scalar, Uplo};
use crate::tuning::Routine;

/// Whether all of C is one row or one column.
#[inline(always)]
pub fn is_gemv<T: Scalar>(c: MatRef<T>, update: Update<T>) -> bool {
    c.rows().min(c.cols()) == 1 && update.part.covers(c.rows(), c.cols())
}

#[inline(always)]
pub fn multiply_as_gemv<T: Scalar>(ctx: Ctx, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    let (c, a, b) = if c.cols() == 1 { (c, a, b) } else { (c.transpose(), b.transpose(), a.transpose()) };
    gemv(ctx, c.into_col(0), update.alpha, a, b.col(0), update.beta);
}

#[inline(never)]
pub fn gemv_out_of_line<T: Scalar>(ctx: Ctx, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    multiply_as_gemv(ctx, c, update, a, b);
}

/// Whether the product is best added as in level 2, where several columns of a cached C share each load of A.
///
/// That multiplies B by alpha first, so its bits are not the register tile's.
#[inline(always)]
pub fn is_rank_update<T: Scalar>(ctx: Ctx, c: MatRef<T>, uplo: Option<Uplo>, beta: T, a: MatRef<T>) -> bool {
    let (limits, column_bytes, depth) = (&ctx.parameters().gemm, c.rows() * size_of::<T>(), a.cols());
    // Short tiles have no masks to spare the other triangle, so the diagonal costs them more.
    let has_slow_diagonal = || uplo.is_some() && c.rows() >= 4 * depth && ctx.isa().tile::<T>().is_short();
    (1..=limits.outer_depth).contains(&depth)
        && (column_bytes >= limits.outer_column_bytes || has_slow_diagonal())
        && beta == T::ONE
        && c.row_stride() == 1
        && c.cols() > 1
        // One thread gathers the columns of an A that lacks contiguous ones.
        && (a.row_stride() == 1 || column_bytes * depth <= limits.in_place_bytes)
        && column_bytes * c.cols() <= ctx.limits().shared_cache_bytes / 2
}

/// C += alpha·A·B, in all of C or in one triangle of a square one.
#[inline(never)]
pub fn as_rank_update<T: Scalar>(ctx: Ctx, c: MatMut<T>, uplo: Option<Uplo>, alpha: T, a: MatRef<T>, b: MatRef<T>) {
    let shape = [c.rows(), c.cols(), a.cols()];
    let (c, routine) = match uplo {
        Some(uplo) => (BandMut::triangle(c, uplo), Routine::Syrk),
        None => (BandMut::full(c), Routine::Gemm),
    };
    let threads = if ctx.is_tiny::<T>(shape) { 1 } else { ctx.plan::<T>(routine, shape).threads };
    add_outer_products(ctx.with_threads(threads), c, alpha, a, b);
}

/// The rows to update apart, so that the other tiles are aligned for SIMD vectors. That pays if the sums are short.
#[inline]
pub fn rows_before_aligned<T: Scalar>(ctx: Ctx, c: MatRef<T>, depth: usize) -> usize {
    let (limits, tile) = (&ctx.parameters().gemm, ctx.isa().tile::<T>());
    let is_repaid = depth <= limits.aligned_depth && c.rows() >= limits.aligned_tiles * tile.rows;
    let is_possible = c.row_stride() == 1 && column_alignment(c) >= tile.lanes * size_of::<T>();
    if is_repaid && is_possible { ctx.isa().lead_in(c.as_ptr()).min(c.rows() - 1) } else { 0 }
}

/// Dot products, for which the operand that does not run along the sum is copied, one slice at a time.
///
/// Gives `None`, with nothing changed, if there is no memory.
#[inline(never)]
pub fn dots_of_copies<T: Scalar>(ctx: Ctx, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) -> Option<()> {
    let (mut c, update, a, b) = match b.row_stride() {
        1 => (c, update, a, b),
        _ => (c.transpose(), update.transpose(), b.transpose(), a.transpose()),
    };
    let (isa, m, cache_bytes) = (ctx.isa(), a.rows(), ctx.limits().core_cache_bytes);
    let depth = a.cols().min((cache_bytes / 2 / size_of::<T>() / m).max(LONG_SUM));
    let mut workspace = scratch::<T>(m * compact_stride::<T>(depth))?;
    for slice in chunks(0..a.cols(), depth) {
        let mut rows = MatMut::from_columns(&mut workspace, slice.len(), m, compact_stride::<T>(depth)).transpose();
        isa.copy(rows.reborrow(), a.col_range(slice.clone()));
        isa.multiply_by_dots(
            c.reborrow(),
            update.at_depth(slice.start),
            rows.as_ref(),
            b.row_range(slice),
            cache_bytes,
        );
    }
    Some(())
}

type Multiply<'a, T> = &'a dyn Fn(MatMut<T>, Update<T>, MatRef<T>, MatRef<T>);

/// Has `multiply` find Cᵀ = Bᵀ·Aᵀ in scratch memory, and turns that to update all of C, whose columns are contiguous.
#[inline(never)]
pub fn multiply_turned<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    update: Update<T>,
    [a, b]: [MatRef<T>; 2],
    multiply: Multiply<T>,
) {
    let (isa, m, area) = (ctx.isa(), c.rows(), ctx.limits().core_cache_bytes / 2 / size_of::<T>());
    let width = if m * c.cols() <= area { c.cols() } else { even_size(c.cols(), area / m, isa.tile::<T>().rows) };
    let stride = compact_stride::<T>(width);
    let Some(mut workspace) = scratch::<T>(stride * m) else { return multiply(c, update, a, b) };
    for (c, cols) in c.col_chunks(width).zip(chunks(0..b.cols(), width)) {
        let mut product = MatMut::from_columns(&mut workspace, cols.len(), m, stride);
        multiply(product.reborrow(), update.before_turning(), b.col_range(cols).transpose(), a.transpose());
        isa.update_with_transpose(c, update, product.as_ref());
    }
}
