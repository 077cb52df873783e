//! Matrix-matrix operations. One engine, [`multiply`], does nearly all their arithmetic.
//!
//! As in the reference, an output is not read if beta is 0, and the inputs are not read if alpha is 0.

mod blocked;
mod compact;
mod few_sides;
mod method;
mod multicore;
mod ranges;
mod shared;
mod small_triangle;
mod symmetric;
#[cfg(test)]
mod tests;
mod thin;
mod three_products;
mod triangular;
mod unblocked;

pub use compact::{CompactTriangle, LEAST_COLLIDING, compact_stride, copy_triangle};
#[cfg(test)]
pub use shared::Rounds;
pub use shared::{multiply_packed, pack_shared, solve_and_pack};
pub use symmetric::{rank_2k, rank_k, symm};
pub use three_products::gemm_in_three;
pub use triangular::{solve_in_turn, suits_one_pass, tile_aligned_half, trmm, trsm};

use crate::context::Ctx;
use crate::kernel::Update;
use crate::matrix::{LONG_SUM, MatMut, MatRef, Part, Scalar, Uplo};
use crate::tuning::Routine;

/// C := alpha·A·B + beta·C
#[inline(always)]
pub fn gemm<T: Scalar>(ctx: Ctx, c: MatMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) {
    multiply(ctx, c, Update::new(alpha, beta), a, b);
}

/// Does a `gemm` that is so small that choosing a route would take longer, and gives false for any other.
#[inline(always)]
pub fn gemm_at_once<T: Scalar>(ctx: Ctx, c: MatMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) -> bool {
    let (c, a, b) =
        if c.as_ref().row_stride() == 1 { (c, a, b) } else { (c.transpose(), b.transpose(), a.transpose()) };
    if !unblocked::is_small(ctx, c.as_ref(), a, b)
        || !ctx.is_immediate::<T>(c.rows() * c.cols() * a.cols())
        || alpha == T::ZERO
    {
        return false;
    }
    ctx.isa().multiply_in_place(c, Update::new(alpha, beta), a, b);
    true
}

/// As `gemm`, in one triangle of C, which need not be square.
#[inline]
pub fn gemm_triangle<T: Scalar>(ctx: Ctx, c: MatMut<T>, uplo: Uplo, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) {
    multiply(ctx, c, Update { alpha, beta, part: Part::triangle(uplo) }, a, b);
}

/// As `gemm`, without the promise of [`LONG_SUM`]: one row or column of C is a `gemv`, however short its sums are,
/// and sums of one or two terms may be a rank update.
#[inline(always)]
pub fn gemm_in_any_order<T: Scalar>(ctx: Ctx, mut c: MatMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) {
    if thin::is_rank_update(ctx, c.as_ref(), None, beta, a) {
        return thin::as_rank_update(ctx, c.reborrow(), None, alpha, a.afresh(), b.afresh());
    }
    route::<T, true>(ctx, c, Update::new(alpha, beta), a, b);
}

/// Updates C with the product A·B.
#[inline(always)]
pub fn multiply<T: Scalar>(ctx: Ctx, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    route::<T, false>(ctx, c, update, a, b);
}

#[inline(always)]
fn route<T: Scalar, const ANY_ORDER: bool>(ctx: Ctx, c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
    assert!(c.rows() == a.rows() && c.cols() == b.cols() && a.cols() == b.rows());
    if a.is_empty() || b.is_empty() || update.alpha == T::ZERO {
        return scale(c, update.part, update.beta);
    }
    // The kernels want contiguous columns of C.
    let (mut c, update, a, b) = match c.as_ref().row_stride() {
        1 => (c, update, a, b),
        _ => (c.transpose(), update.transpose(), b.transpose(), a.transpose()),
    };
    let is_gemv = thin::is_gemv(c.as_ref(), update) && (ANY_ORDER || a.cols() >= LONG_SUM);
    if !ctx.is_tiny::<T>([c.rows(), c.cols(), a.cols()]) {
        multiply_planned(ctx, c.reborrow(), update, [a.afresh(), b.afresh()], is_gemv);
    } else if is_gemv && ANY_ORDER {
        thin::multiply_as_gemv(ctx.sequential(), c, update, a, b);
    } else if is_gemv {
        thin::gemv_out_of_line(ctx.sequential(), c, update, a, b);
    } else if ANY_ORDER {
        unblocked::choose_and_multiply(ctx, c, update, a, b);
    } else {
        unblocked::multiply_tiny(ctx, c, update, a, b);
    }
}

#[inline(never)]
fn multiply_planned<T: Scalar>(ctx: Ctx, c: MatMut<T>, update: Update<T>, [a, b]: [MatRef<T>; 2], is_gemv: bool) {
    let routine = if update.part.covers(c.rows(), c.cols()) { Routine::Gemm } else { Routine::Syrk };
    let plan = ctx.plan::<T>(routine, [c.rows(), c.cols(), a.cols()]);
    if is_gemv {
        return thin::gemv_out_of_line(ctx.with_threads(plan.threads), c, update, a, b);
    }
    multicore::multiply(ctx, &plan, c, update, a, b);
}

/// C := beta·C, in `part`.
#[inline(never)]
pub fn scale<T: Scalar>(c: MatMut<T>, part: Part, beta: T) {
    if beta == T::ONE || c.is_empty() {
        return;
    }
    let (mut c, part) = if c.as_ref().row_stride() == 1 { (c, part) } else { (c.transpose(), part.transpose()) };
    for col in 0..c.cols() {
        let rows = part.rows_in_any(col..col + 1, c.rows());
        let mut column = c.block(rows, col..col + 1);
        if beta == T::ZERO { column.fill(T::ZERO) } else { column.update(|_, _, value| beta * value) }
    }
}
