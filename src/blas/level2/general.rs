//! Products with general matrices.

use super::partial_sums::{add_parts, for_partial_sums};
use super::{Band, is_brief};
use crate::blas::level1::{dot, out_of_line, piece_count, scale_or_clear};
use crate::context::Ctx;
use crate::kernel::vector::Staging;
use crate::matrix::{LONG_SUM, MatRef, Scalar, VecMut, VecRef};

/// y = αAx + βy. A zero α reads neither A nor x, and a zero β does not read y.
#[inline(always)]
pub fn gemv<T: Scalar>(ctx: Ctx, mut y: VecMut<T>, alpha: T, a: MatRef<T>, x: VecRef<T>, beta: T) {
    assert!(a.rows() == y.len() && a.cols() == x.len());
    let adjacent = if a.row_stride() == 1 { y.as_ref().stride() == 1 } else { x.stride() == 1 };
    let is_dot = a.rows() == 1 && (!adjacent || a.cols() >= long_row::<T>(ctx));
    if a.is_empty() || alpha == T::ZERO {
        scale_or_clear(ctx, y, beta);
    } else if is_dot {
        as_dot(ctx, y.reborrow(), alpha, a.row(0).afresh(), x.afresh(), beta);
    } else if adjacent && a.rows().saturating_mul(a.cols()) <= ctx.limits().thread_bytes / size_of::<T>() {
        ctx.isa().gemv(y, alpha, a, x, beta);
    } else {
        out_of_line(move || shared_gemv(ctx, y, alpha, a, x, beta));
    }
}

/// From this length on, one row waits for its single chain of additions longer than a dot product takes to start.
#[inline(always)]
fn long_row<T: Scalar>(ctx: Ctx) -> usize {
    (16 * ctx.isa().tile::<T>().lanes).clamp(LONG_SUM, 4 * LONG_SUM)
}

/// As [`gemv`], for one row.
#[inline(never)]
fn as_dot<T: Scalar>(ctx: Ctx, mut y: VecMut<T>, alpha: T, row: VecRef<T>, x: VecRef<T>, beta: T) {
    let product = alpha * dot(ctx, row, x);
    y[0] = match beta {
        _ if beta == T::ZERO => product,
        _ if beta == T::ONE => y[0] + product,
        _ => beta * y[0] + product,
    };
}

/// Threads take whole stored columns if there are enough, since memory streams best that way.
fn shared_gemv<T: Scalar>(ctx: Ctx, mut y: VecMut<T>, alpha: T, a: MatRef<T>, x: VecRef<T>, beta: T) {
    let (rows, cols) = (a.rows(), a.cols());
    let bytes = rows.saturating_mul(cols).saturating_mul(size_of::<T>());
    let ctx = ctx.for_bytes(bytes);
    let pieces = piece_count(ctx, bytes);
    if pieces == 1 {
        return sequential_gemv(ctx, y, alpha, a, x, beta);
    }
    let splits_x = if a.row_stride() == 1 {
        cols >= 32 * ctx.threads()
    } else {
        rows < ctx.parameters().team.gemv_results * ctx.threads()
    };
    if splits_x && for_partial_sums::<T>(ctx, rows, bytes).threads() == ctx.threads() {
        // One thread adds up the partial sums, so a piece beyond each thread's first needs many short columns.
        let cached = ctx.limits().core_cache_bytes / (rows * size_of::<T>());
        let rounds = (cols / (64 * ctx.threads() * ctx.threads())).min(cached).clamp(1, pieces / ctx.threads());
        let width = cols.div_ceil(rounds * ctx.threads()).next_multiple_of(8);
        let parts = (0..cols).step_by(width).map(|first| first..cols.min(first + width));
        scale_or_clear(ctx, y.reborrow(), beta);
        add_parts(ctx, y, parts.len(), parts, |y, part| {
            sequential_gemv(ctx, y, alpha, a.col_range(part.clone()), x.range(part), T::ONE);
        });
    } else {
        let height = rows.div_ceil(pieces).next_multiple_of(8);
        ctx.for_each_to_and_fro(y.chunks(height).enumerate(), |(index, y)| {
            let a = a.row_range(index * height..index * height + y.len());
            sequential_gemv(ctx, y, alpha, a, x, beta);
        });
    }
}

/// Takes the vector that runs along the stored columns in adjacent pieces, each of which stays in cache.
fn sequential_gemv<T: Scalar>(ctx: Ctx, mut y: VecMut<T>, alpha: T, a: MatRef<T>, x: VecRef<T>, beta: T) {
    let (piece, mut staging) = (ctx.limits().core_cache_bytes.div_ceil(4 * size_of::<T>()), Staging::default());
    if a.row_stride() == 1 {
        for (index, y) in y.chunks(piece).enumerate() {
            let a = a.row_range(index * piece..index * piece + y.len());
            staging.update(y, |y| ctx.isa().gemv(y, alpha, a, x, beta));
        }
    } else {
        for first in (0..x.len()).step_by(piece) {
            let (part, beta) = (first..x.len().min(first + piece), if first == 0 { beta } else { T::ONE });
            ctx.isa().gemv(y.reborrow(), alpha, a.col_range(part.clone()), staging.read(x.range(part)), beta);
        }
    }
}

/// As [`gemv`], for a band.
pub fn gbmv<T: Scalar>(ctx: Ctx, y: VecMut<T>, alpha: T, a: Band<T>, x: VecRef<T>, beta: T) {
    band_product(
        ctx,
        y,
        alpha,
        a,
        x,
        beta,
        #[inline(always)]
        move |y, a, x| ctx.isa().add_band_product(y, alpha, a, x),
    );
}

/// y = βy, after which `add(y, part, x)` adds what each part of A contributes.
#[inline(always)]
pub(super) fn band_product<T: Scalar>(
    ctx: Ctx,
    mut y: VecMut<T>,
    alpha: T,
    a: Band<T>,
    x: VecRef<T>,
    beta: T,
    add: impl Fn(VecMut<T>, Band<T>, VecRef<T>) + Sync,
) {
    assert!(a.shape() == [y.len(), x.len()]);
    scale_or_clear(ctx, y.reborrow(), beta);
    if alpha == T::ZERO || x.is_empty() || y.is_empty() {
        return;
    }
    if is_brief::<T>(ctx, [y.len(), x.len()]) && x.stride() == 1 && y.as_ref().stride() == 1 {
        add(y, a, x);
    } else {
        out_of_line(move || add_staged(for_partial_sums::<T>(ctx, y.len(), a.bytes()), y, a, x, &add));
    }
}

type AddPart<'a, T> = dyn Fn(VecMut<T>, Band<T>, VecRef<T>) + Sync + 'a;

fn add_staged<T: Scalar>(ctx: Ctx, y: VecMut<T>, a: Band<T>, x: VecRef<T>, add: &AddPart<T>) {
    let mut staging = Staging::default();
    let x = staging.read(x);
    Staging::default().update(y, |y| match ctx.threads() {
        1 => add(y, a, x),
        count => add_parts(ctx, y, count, a.parts(count), |y, part| add(y, part, x)),
    });
}
