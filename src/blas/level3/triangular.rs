//! Triangular solves and products: recursion down to a leaf, with gemm between the halves.

use super::compact::LEAST_COLLIDING;
use super::{CompactTriangle, few_sides, gemm, scale};
use crate::blas::level1::scal;
use crate::blas::level2::{trmv, trsv};
use crate::context::Ctx;
use crate::kernel::Action;
use crate::matrix::{Diag, MatMut, MatRef, Part, Scalar, Side, Triangular, Uplo};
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
    if x.rows() > 4
        && alpha == T::ONE
        && let Some(factor) = as_factor(action, a)
    {
        return scal(ctx, x.into_col(0), factor);
    }
    if x.rows().saturating_mul(a.order() * (a.order() + 2)) <= ctx.parameters().trsm.scalar_work {
        return in_scalars(action, x, alpha, a);
    }
    if x.rows() == 1 && a.order() >= ctx.parameters().trsm.vector_order && !ctx.is_strict() {
        return as_vector(ctx, action, x, alpha, a);
    }
    if ctx.is_tiny::<T>([x.rows(), a.order(), a.order().div_ceil(2)]) {
        if a.order() <= ctx.parameters().trsm.leaf.min(LEAST_COLLIDING) {
            return ctx.isa().apply_triangle(action, x, alpha, a);
        }
        return from_the_right(ctx.sequential(), action, x, alpha, a);
    }
    let threads = ctx.plan::<T>(if action == Action::Solve { Routine::Trsm } else { Routine::Trmm }, shape).threads;
    on_threads(ctx.with_threads(threads), action, x, alpha, a);
}

/// As `from_the_right`. The threads divide the triangle, or the rows of X.
fn on_threads<T: Scalar>(ctx: Ctx, action: Action, mut x: MatMut<T>, alpha: T, a: Triangular<T>) {
    if few_sides::are_few(ctx, x.rows(), a.order()) {
        let on_corner: few_sides::OnCorner<T> = &|x, alpha, a| from_the_right(ctx.sequential(), action, x, alpha, a);
        if action == Action::Solve {
            return few_sides::solve(ctx, x, alpha, a, on_corner);
        } else if few_sides::multiply(ctx, x.reborrow(), alpha, a, on_corner).is_some() {
            return;
        }
    }
    let (threads, teams) = (ctx.threads(), subteams::<T>(ctx, ctx.threads(), x.rows(), a.order()));
    if teams == 1 {
        return from_the_right(ctx, action, x, alpha, a);
    }
    // The rows of X are independent, and each sub-team gets them in proportion to its threads.
    let strip = 2 * ctx.isa().tile::<T>().lanes;
    let (rows, strips) = (x.rows(), x.rows().div_ceil(strip));
    let edge = |team: usize| rows.min((team * threads / teams * strips).div_ceil(threads) * strip);
    let parts = (0..teams).map(|team| x.take_rows(edge(team + 1) - edge(team)));
    ctx.for_each_subteam(parts, |ctx, x| {
        if !x.is_empty() {
            from_the_right(ctx, action, x, alpha, a);
        }
    });
}

/// The number that a triangle of order 1 multiplies by, if it has a safe one.
#[inline(always)]
fn as_factor<T: Scalar>(action: Action, a: Triangular<T>) -> Option<T> {
    let entry = (a.order() == 1).then(|| a.get(0, 0))?;
    if action == Action::Solve { entry.safe_reciprocal() } else { Some(entry) }
}

/// As `from_the_right`, for one row.
fn as_vector<T: Scalar>(ctx: Ctx, action: Action, mut x: MatMut<T>, alpha: T, a: Triangular<T>) {
    scale(x.reborrow(), Part::ALL, alpha);
    let (x, a) = (x.transpose().into_col(0), a.transpose());
    if action == Action::Solve { trsv(ctx, x, a) } else { trmv(ctx, x, a) }
}

/// Whether [`solve_in_turn`] takes these right-hand sides.
#[inline]
pub fn suits_one_pass<T: Scalar>(ctx: Ctx, b: MatRef<T>) -> bool {
    b.rows() <= ctx.parameters().trsm.one_pass_order.min(ctx.isa().max_triangle::<T>())
}

/// Exchanges each row i of B with row `exchanges[i]`, and solves with one or two triangles on its left, in one pass.
pub fn solve_in_turn<T: Scalar>(ctx: Ctx, exchanges: &[u32], triangles: &[Triangular<T>], b: MatMut<T>) {
    let (x, isa, last) = (b.transpose(), ctx.isa(), triangles.len() - 1);
    let triangles = &[triangles[0].transpose(), triangles[last].transpose()][..=last];
    let shape = [x.cols(), triangles.len() * x.rows(), x.cols()];
    let is_tiny = ctx.is_tiny::<T>([shape[1], x.cols(), x.cols().div_ceil(2)]);
    let threads = if is_tiny { 1 } else { ctx.plan::<T>(Routine::Trsm, shape).threads };
    if threads == 1 {
        return isa.solve_in_turn(x, exchanges, triangles);
    }
    let height = x.rows().div_ceil(threads).next_multiple_of(2 * isa.tile::<T>().lanes);
    ctx.with_threads(threads).for_each(x.row_chunks(height), |x| isa.solve_in_turn(x, exchanges, triangles));
}

/// Each sub-team packs the whole triangle, which many right-hand sides repay. But its threads meet after every block.
fn subteams<T: Scalar>(ctx: Ctx, threads: usize, sides: usize, order: usize) -> usize {
    let limits = &ctx.parameters().trsm;
    let enough = if order <= limits.strip_order { 2 * ctx.isa().tile::<T>().lanes } else { limits.thread_sides };
    let size = (order / limits.team_order).min((limits.team_sides * threads).div_ceil(sides)).min(threads);
    // A pair saves too little packing to repay its meetings.
    let size = if size > 2 { size } else { 1 };
    let most = if size > 1 { sides.div_ceil(enough) } else { sides / enough };
    (threads / size.min(ctx.parameters().team.threads)).min(most).max(1)
}

/// As `from_the_right`, for so few elements that filling a strip would take longer.
fn in_scalars<T: Scalar>(action: Action, x: MatMut<T>, alpha: T, a: Triangular<T>) {
    let (mut x, upper) = if a.uplo == Uplo::Upper { (x, a.matrix) } else { (x.reverse_cols(), a.matrix.reverse()) };
    let is_unit = a.diag == Diag::Unit;
    let scaled = |value: T| if alpha == T::ONE { value } else { alpha * value };
    for step in 0..x.cols() {
        let col = if action == Action::Solve { step } else { x.cols() - 1 - step };
        // A complex division takes several times as long as a product.
        let is_inverted = T::IS_COMPLEX && action == Action::Solve && !is_unit && x.rows() > 1;
        let reciprocal = is_inverted.then(|| upper.get(col, col).safe_reciprocal()).flatten();
        for row in 0..x.rows() {
            let sum = (0..col).fold(T::ZERO, |sum, earlier| sum + x[(row, earlier)] * upper.get(earlier, col));
            let old = x[(row, col)];
            x[(row, col)] = match action {
                Action::Solve if is_unit => scaled(old) - sum,
                Action::Solve => match reciprocal {
                    Some(reciprocal) => (scaled(old) - sum) * reciprocal,
                    None => (scaled(old) - sum).divide(upper.get(col, col)),
                },
                Action::Multiply => scaled(if is_unit { old } else { old * upper.get(col, col) } + sum),
            };
        }
    }
}

/// X := alpha·X·A⁻¹, or X := alpha·X·A.
fn from_the_right<T: Scalar>(ctx: Ctx, action: Action, x: MatMut<T>, alpha: T, a: Triangular<T>) {
    // Each strip of X reads the whole triangle, which must therefore stay in cache.
    if a.order() <= ctx.parameters().trsm.leaf.min(ctx.isa().max_triangle::<T>()) {
        return leaf(ctx, action, x, alpha, a);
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

#[inline(always)]
fn leaf<T: Scalar>(ctx: Ctx, action: Action, x: MatMut<T>, alpha: T, a: Triangular<T>) {
    let mut copy = if x.rows() >= 32 { CompactTriangle::if_colliding(a.matrix, a.uplo) } else { None };
    let matrix = copy.as_mut().map_or(a.matrix, |copy| copy.view().into_ref().conj_if(a.matrix.is_conjugated()));
    let (isa, a) = (ctx.isa(), Triangular { matrix, ..a });
    if ctx.threads() == 1 {
        return isa.apply_triangle(action, x, alpha, a);
    }
    let ctx = ctx.for_flops::<T>(x.rows() as f64 * (a.order() * a.order()) as f64);
    let height = x.rows().div_ceil(ctx.threads()).next_multiple_of(2 * isa.tile::<T>().lanes);
    ctx.for_each(x.row_chunks(height), |x| isa.apply_triangle(action, x, alpha, a));
}

/// About half of `len`, which is at least 2, and a whole number of register tiles if it is large enough.
pub fn tile_aligned_half<T: Scalar>(ctx: Ctx, len: usize) -> usize {
    let tile = ctx.isa().tile::<T>();
    let granule = [3 * tile.rows, tile.rows, tile.lanes].into_iter().find(|granule| 2 * granule <= len).unwrap_or(1);
    ((len + granule) / (2 * granule)).max(1) * granule
}
