//! Triangular solves and products: recursion down to a leaf, with gemm between the halves.

use super::{CompactTriangle, gemm, scale};
use crate::context::Ctx;
use crate::kernel::Action;
use crate::matrix::{Diag, MatMut, Part, Scalar, Side, Triangular, Uplo};
use crate::tuning::Routine;

/// B := alpha·A⁻¹·B, or B := alpha·B·A⁻¹.
#[inline]
pub fn trsm<T: Scalar>(ctx: Ctx, side: Side, alpha: T, a: Triangular<T>, b: MatMut<T>) {
    apply(ctx, Action::Solve, side, alpha, a, b);
}

/// B := alpha·A·B, or B := alpha·B·A.
#[inline]
pub fn trmm<T: Scalar>(ctx: Ctx, side: Side, alpha: T, a: Triangular<T>, b: MatMut<T>) {
    apply(ctx, Action::Multiply, side, alpha, a, b);
}

fn apply<T: Scalar>(ctx: Ctx, action: Action, side: Side, alpha: T, a: Triangular<T>, b: MatMut<T>) {
    let shape = [b.rows(), b.cols(), a.order()];
    // Transposed, a triangle on the left is one on the right.
    let (a, x) = if side == Side::Left { (a.transpose(), b.transpose()) } else { (a, b) };
    assert!(x.cols() == a.order());
    if x.is_empty() || alpha == T::ZERO {
        return scale(x, Part::ALL, T::ZERO);
    }
    if x.rows() * a.order() <= 9 {
        return in_scalars(action, x, alpha, a);
    }
    if ctx.is_tiny::<T>([x.rows(), a.order(), a.order().div_ceil(2)]) {
        return from_the_right(ctx.sequential(), action, x, alpha, a);
    }
    let threads = ctx.plan::<T>(if action == Action::Solve { Routine::Trsm } else { Routine::Trmm }, shape).threads;
    // The rows of X are independent. If there are too few to share, the products in between are threaded.
    let strip = 2 * ctx.isa().tile::<T>().lanes;
    let enough =
        if a.order() <= ctx.parameters().trsm.strip_order { strip } else { ctx.parameters().trsm.thread_sides };
    if threads > 1 && x.rows() >= threads * enough {
        let height = x.rows().div_ceil(threads).next_multiple_of(strip);
        ctx.with_threads(threads)
            .for_each(x.row_chunks(height), |x| from_the_right(ctx.sequential(), action, x, alpha, a));
    } else {
        from_the_right(ctx.with_threads(threads), action, x, alpha, a);
    }
}

/// As `from_the_right`, for so few elements that filling a strip would take longer.
fn in_scalars<T: Scalar>(action: Action, x: MatMut<T>, alpha: T, a: Triangular<T>) {
    let (mut x, upper) = if a.uplo == Uplo::Upper { (x, a.matrix) } else { (x.reverse_cols(), a.matrix.reverse()) };
    let is_unit = a.diag == Diag::Unit;
    let scaled = |value: T| if alpha == T::ONE { value } else { alpha * value };
    for step in 0..x.cols() {
        let col = if action == Action::Solve { step } else { x.cols() - 1 - step };
        for row in 0..x.rows() {
            let sum = (0..col).fold(T::ZERO, |sum, earlier| sum + x[(row, earlier)] * upper.get(earlier, col));
            let old = x[(row, col)];
            x[(row, col)] = match action {
                Action::Solve if is_unit => scaled(old) - sum,
                Action::Solve => (scaled(old) - sum).divide(upper.get(col, col)),
                Action::Multiply => scaled(if is_unit { old } else { old * upper.get(col, col) } + sum),
            };
        }
    }
}

/// X := alpha·X·A⁻¹, or X := alpha·X·A.
fn from_the_right<T: Scalar>(ctx: Ctx, action: Action, x: MatMut<T>, alpha: T, a: Triangular<T>) {
    // Each strip of X reads the whole triangle, which must therefore stay in cache.
    if a.order() <= ctx.parameters().trsm.leaf.min(ctx.isa().max_triangle::<T>()) {
        let mut copy = if x.rows() >= 32 { CompactTriangle::if_colliding(a.matrix, a.uplo) } else { None };
        let matrix = copy.as_mut().map_or(a.matrix, |copy| copy.view().into_ref().conj_if(a.matrix.is_conjugated()));
        return ctx.isa().apply_triangle(action, x, alpha, Triangular { matrix, ..a });
    }
    let half = tile_aligned_half::<T>(ctx, a.order());
    let ((a11, coupling, a22), (x1, x2)) = (a.split_at(half), x.split_at_col(half));
    // The `source` half of X feeds the `target` half through the off-diagonal block.
    let (mut source, a_source, mut target, a_target) =
        if a.uplo == Uplo::Upper { (x1, a11, x2, a22) } else { (x2, a22, x1, a11) };
    if action == Action::Solve {
        from_the_right(ctx, action, source.reborrow(), alpha, a_source);
        gemm(ctx, target.reborrow(), -T::ONE, source.as_ref(), coupling, alpha);
        from_the_right(ctx, action, target, T::ONE, a_target);
    } else {
        from_the_right(ctx, action, target.reborrow(), alpha, a_target);
        gemm(ctx, target, alpha, source.as_ref(), coupling, T::ONE);
        from_the_right(ctx, action, source, alpha, a_source);
    }
}

/// About half of `len`, which is at least 2, and a whole number of register tiles if it is large enough.
pub fn tile_aligned_half<T: Scalar>(ctx: Ctx, len: usize) -> usize {
    let tile = ctx.isa().tile::<T>();
    let granule = [3 * tile.rows, tile.rows, tile.lanes].into_iter().find(|granule| 2 * granule <= len).unwrap_or(1);
    ((len + granule) / (2 * granule)).max(1) * granule
}
