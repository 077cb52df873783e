//! Products that need no cache blocks: one kernel call, on the operands or on a copy of one that fits the stack.

use super::compact::column_alignment;
use super::method::{Method, suits_scalars};
use super::ranges::chunks;
use super::thin::{dots_of_copies, multiply_turned};
use crate::blas::level1::out_of_line;
use crate::context::Ctx;
use crate::kernel::{Panels, Product, StackBuffer, Update};
use crate::matrix::{MatMut, MatRef, Scalar};

/// Up to this depth, one tile's rows of A fit L1. It is a power of two.
const SMALL: usize = 128;
/// Up to this size, columns cannot collide in L1, whatever their stride. It is a power of two.
const CACHE_WAYS: usize = 8;

/// Whether a product is not empty, and so small that tiles on the operands as they lie need no comparing with other methods.
#[inline(always)]
pub fn is_small<T: Scalar>(ctx: Ctx, c: MatRef<T>, a: MatRef<T>, b: MatRef<T>) -> bool {
    let lasts = c.rows().wrapping_sub(1) | c.cols().wrapping_sub(1) | a.cols().wrapping_sub(1);
    let (limits, has_columns) = (&ctx.parameters().gemm, a.row_stride() == 1 && c.row_stride() == 1);
    has_columns
        && (lasts < CACHE_WAYS
            || (lasts < SMALL && column_alignment(a) * a.cols() <= limits.in_place_bytes && !is_flat(ctx, c.rows(), b)))
}

/// Whether tiles of so few `rows` would leave their lanes idle for long.
#[inline(always)]
fn is_flat<T: Scalar>(ctx: Ctx, rows: usize, b: MatRef<T>) -> bool {
    let limits = &ctx.parameters().gemm;
    let entries = if b.col_stride() == 1 { limits.flat_transposed_entries } else { limits.flat_entries };
    2 * rows <= ctx.isa().tile::<T>().lanes && b.cols() * b.rows() >= entries * rows.pow(2)
}

/// Whether `a`, with contiguous columns, is small enough to be read again and again where it is.
#[inline(always)]
pub fn stays_in_l1<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> bool {
    (a.rows() * size_of::<T>()).max(column_alignment(a)) * a.cols() <= ctx.parameters().gemm.cached_bytes
}

/// A product too small to repay a plan.
#[inline(always)]
pub fn multiply_tiny<T: Scalar>(ctx: Ctx, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    if is_small(ctx, c.as_ref(), a, b) && update.part.covers(c.rows(), c.cols()) {
        ctx.isa().multiply_in_place(c, update, a, b);
    } else {
        choose_out_of_line(ctx, c.reborrow(), update, a.afresh(), b.afresh());
    }
}

#[inline(never)]
fn choose_out_of_line<T: Scalar>(ctx: Ctx, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    choose_and_multiply(ctx, c, update, a, b);
}

/// The way for tiny products that are not small.
#[inline(always)]
pub fn choose_and_multiply<T: Scalar>(ctx: Ctx, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    if suits_scalars(ctx, c.as_ref(), update.part, a.cols()) {
        return ctx.isa().multiply_in_scalars(c, update, a, b);
    }
    let method = Method::choose(ctx, c.as_ref(), update.part, a, b);
    if suits_in_place(ctx, method, a, b) {
        multiply_in_place(ctx, method, c, update, a, b);
    } else {
        multiply_with_copies(ctx, method, c.reborrow(), update, a.afresh(), b.afresh());
    }
}

#[inline(never)]
fn multiply_with_copies<T: Scalar>(
    ctx: Ctx,
    method: Method,
    mut c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) {
    if multiply_on_copy(ctx, method, c.reborrow(), update, a, b).is_some() {
        return;
    }
    match method {
        Method::Turned => multiply_turned(ctx, c, update, [a, b], &|c, update, a, b| by_pieces(ctx, c, update, a, b)),
        _ => by_pieces(ctx, c, update, a, b),
    }
}

/// A product of any size, without cache blocks. Gives `None`, with nothing changed, if that needs too large a copy.
#[inline(always)]
pub fn multiply_whole<T: Scalar>(
    ctx: Ctx,
    method: Method,
    c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) -> Option<()> {
    if !suits_in_place(ctx, method, a, b) {
        return out_of_line(move || multiply_on_copy(ctx, method, c, update, a, b));
    }
    multiply_in_place(ctx, method, c, update, a, b);
    Some(())
}

/// Whether `method` can read both operands fast where they are.
#[inline(always)]
fn suits_in_place<T: Scalar>(ctx: Ctx, method: Method, a: MatRef<T>, b: MatRef<T>) -> bool {
    let (left, cols) = match method {
        Method::Tiles => (a, b.cols()),
        Method::Turned => (b.transpose(), a.rows()),
        Method::Shallow => return a.row_stride() == 1,
        Method::Dots => return a.col_stride() == 1 && b.row_stride() == 1,
    };
    let is_seldom_used = cols <= ctx.parameters().gemm.unpacked_tiles.max(1) * ctx.isa().tile::<T>().cols;
    left.row_stride() == 1 && (is_seldom_used || stays_in_l1(ctx, left))
}

/// Copies the one operand that `method` cannot read where it is. Gives `None`, with nothing changed, if it is too large.
#[inline(always)]
fn multiply_on_copy<T: Scalar>(
    ctx: Ctx,
    method: Method,
    c: MatMut<T>,
    update: Update<T>,
    a: MatRef<T>,
    b: MatRef<T>,
) -> Option<()> {
    let (is_a, by_rows) = match method {
        Method::Tiles | Method::Shallow => (true, false),
        Method::Turned => (false, true),
        Method::Dots => (a.col_stride() != 1, a.col_stride() != 1),
    };
    let (operand, mut stack) = (if is_a { a } else { b }, StackBuffer::uninit());
    let columns = if by_rows { operand.transpose() } else { operand };
    let Some(copy) = ctx.isa().with_contiguous_cols(columns, stack.workspace()) else {
        return if method == Method::Dots { dots_of_copies(ctx, c, update, a, b) } else { None };
    };
    let copy = if by_rows { copy.transpose() } else { copy };
    multiply_in_place(ctx, method, c, update, if is_a { copy } else { a }, if is_a { b } else { copy });
    Some(())
}

#[inline(always)]
fn multiply_in_place<T: Scalar>(ctx: Ctx, method: Method, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    let (isa, m, n) = (ctx.isa(), c.rows(), c.cols());
    let is_plain = c.as_ref().row_stride() == 1 && update.part.covers(m, n);
    match method {
        Method::Tiles if is_plain && ((m | n) < SMALL || m <= isa.tile::<T>().rows) => {
            isa.multiply_in_place(c, update, a, b)
        }
        Method::Tiles => isa.multiply(Product::in_place(c, update, a, b)),
        Method::Shallow => isa.multiply_shallow(Product::in_place(c, update, a, b), ctx.limits().core_cache_bytes),
        Method::Turned => isa.multiply_turned(c, update, a, b),
        Method::Dots => {
            // The kernel passes over A once for every few columns of B.
            let (c, update, a, b) = if m > 2 * n {
                (c.transpose(), update.transpose(), b.transpose(), a.transpose())
            } else {
                (c, update, a, b)
            };
            isa.multiply_by_dots(c, update, a, b, ctx.limits().core_cache_bytes);
        }
    }
}

/// Packs A on the stack, piece by piece. So it needs no scratch memory, whatever the size.
#[inline(never)]
pub fn by_pieces<T: Scalar>(ctx: Ctx, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    let (isa, tile, mut stack) = (ctx.isa(), ctx.isa().tile::<T>(), StackBuffer::uninit());
    let mut workspace = stack.workspace();
    let depth = a.cols().min(workspace.capacity() / tile.rows);
    let height = workspace.capacity() / (depth * tile.rows) * tile.rows;
    for slice in chunks(0..a.cols(), depth) {
        let right = Panels::in_place(b.row_range(slice.clone()).transpose());
        for rows in chunks(0..c.rows(), height) {
            let (update, a) =
                (update.at_depth(slice.start).seen_from(rows.start, 0), a.block(rows.clone(), slice.clone()));
            isa.multiply(Product::packing(isa, c.row_range(rows), update, a, right, workspace.reborrow()));
        }
    }
}
