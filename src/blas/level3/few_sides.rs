//! A large triangle with few right-hand sides, on several threads.
//!
//! Threads that divided the right-hand sides would each read the whole triangle. Here they divide the triangle.

use std::ops::Range;

use super::gemm;
use crate::blas::substitution::{most_threads, substitute_in_panels};
use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Scalar, Triangular, Uplo};

/// Solves or multiplies on one thread: given X, alpha and a diagonal block.
pub type OnCorner<'a, T> = &'a (dyn Fn(MatMut<T>, T, Triangular<T>) + Sync);

/// Whether the threads had better divide a triangle of this order than so many right-hand sides.
#[inline]
pub fn are_few(ctx: Ctx, sides: usize, order: usize) -> bool {
    let limits = &ctx.parameters().trsm;
    (ctx.threads() > 1 && order >= limits.panelled_order)
        && sides < limits.most_panelled_sides.min(limits.panelled_sides.saturating_mul(ctx.threads()))
}

/// X := alpha·X·A⁻¹
pub fn solve<T: Scalar>(ctx: Ctx, x: MatMut<T>, alpha: T, a: Triangular<T>, on_corner: OnCorner<T>) {
    // One chain of panels cannot feed many sub-teams. So each pair of them takes right-hand sides of its own, if there
    // are enough to repay reading the triangle again.
    let fed = most_threads(ctx, a.order()).min(2 * ctx.parameters().team.threads);
    let teams = ctx.threads().div_ceil(fed).min(x.rows() / ctx.parameters().trsm.thread_sides).max(1);
    let height = x.rows().div_ceil(teams).next_multiple_of(ctx.isa().tile::<T>().cols);
    ctx.for_each_subteam(x.row_chunks(height), |ctx, x| {
        substitute_in_panels(ctx, a, x, &|mut panel, earlier, corner| {
            let mut scale = alpha;
            for (solved, coupling) in earlier {
                gemm(ctx.sequential(), panel.reborrow(), -T::ONE, solved, coupling, scale);
                scale = T::ONE;
            }
            on_corner(panel, scale, corner);
        });
    });
}

/// X := alpha·X·A. The panels read a copy of X, so none waits for another. Gives `None` if there is no memory for it.
pub fn multiply<T: Scalar>(
    ctx: Ctx,
    mut x: MatMut<T>,
    alpha: T,
    a: Triangular<T>,
    on_corner: OnCorner<T>,
) -> Option<()> {
    let (order, mut workspace) = (a.order(), ctx.shared_scratch(x.rows() * x.cols())?);
    let copy = copy_of(ctx, x.as_ref(), &mut workspace);
    let panels = equal_areas(a, ctx.threads(), ctx.isa().tile::<T>().rows);
    ctx.for_each(panels.map(|cols| (x.take_cols(cols.len()), cols)), |(mut panel, cols)| {
        on_corner(panel.reborrow(), alpha, Triangular { matrix: a.matrix.block(cols.clone(), cols.clone()), ..a });
        let others = if a.uplo == Uplo::Upper { 0..cols.start } else { cols.end..order };
        let (old, coupling) = (copy.col_range(others.clone()), a.matrix.block(others, cols));
        gemm(ctx.sequential(), panel, alpha, old, coupling, T::ONE);
    });
    Some(())
}

/// A copy that is stored the same way round.
fn copy_of<'a, T: Scalar>(ctx: Ctx, x: MatRef<T>, workspace: &'a mut [T]) -> MatRef<'a, T> {
    let mut copy = match x.row_stride() {
        1 => MatMut::from_columns(workspace, x.rows(), x.cols(), x.rows()),
        _ => MatMut::from_columns(workspace, x.cols(), x.rows(), x.cols()).transpose(),
    };
    let ctx = ctx.for_bytes(2 * x.rows() * x.cols() * size_of::<T>());
    let width = x.cols().div_ceil(ctx.threads());
    ctx.for_each(copy.reborrow().col_chunks(width).enumerate(), |(index, to)| {
        let from = x.col_range(index * width..index * width + to.cols());
        ctx.isa().copy(to, from);
    });
    copy.into_ref()
}

/// Up to `count` ranges of columns that hold equal parts of the triangle. Their edges are multiples of `granule`.
fn equal_areas<T: Scalar>(a: Triangular<T>, count: usize, granule: usize) -> impl Iterator<Item = Range<usize>> {
    let (order, uplo) = (a.order(), a.uplo);
    let from_tip = move |parts: usize| (order as f64 * (parts as f64 / count as f64).sqrt()) as usize;
    let edge = move |part: usize| {
        let col = if uplo == Uplo::Upper { from_tip(part) } else { order - from_tip(count - part) };
        if part == count { order } else { order.min((col + granule / 2) / granule * granule) }
    };
    (0..count).map(move |part| edge(part)..edge(part + 1)).filter(|cols| !cols.is_empty())
}

#[cfg(test)]
mod tests {
    use super::super::{trmm, trsm};
    use super::*;
    use crate::matrix::{Diag, Matrix, Side};
    use crate::testing::{Random, as_if_no_worker_came, assert_close, dense, for_each_scalar, many_threads, product};
    use crate::tuning::Routine;

    #[test]
    fn every_variant_is_right_on_many_threads_whichever_come() {
        fn check<T: Scalar>(ctx: Ctx, random: &mut Random) {
            let (order, sides, alpha) = (60 + random.below(140), 2 + random.below(10), random.scalar::<T>());
            let (side, uplo) = (random.pick(&[Side::Left, Side::Right]), random.pick(&[Uplo::Lower, Uplo::Upper]));
            let stored = random.dominant::<T>(order);
            let stored = random.operand(stored.as_ref());
            let a = stored.as_ref().conj_if(random.flip()).triangle(uplo, random.pick(&[Diag::Unit, Diag::NonUnit]));
            let (m, n) = if side == Side::Left { (order, sides) } else { (sides, order) };
            assert!(are_few(ctx.with_threads(ctx.plan::<T>(Routine::Trsm, [m, n, order]).threads), sides, order));
            let (x, full) = (random.matrix::<T>(m, n), dense(a));
            let [left, right] = if side == Side::Left { [&full, &x] } else { [&x, &full] };
            let b = product(left.as_ref(), right.as_ref());
            for (is_solve, given, wanted) in [(true, &b, &x), (false, &x, &b)] {
                let seed = random.below(1000) as u64;
                let result = || {
                    let mut got = Random::new(seed).operand(given.as_ref());
                    (if is_solve { trsm } else { trmm })(ctx, side, alpha, a, got.as_mut());
                    Matrix::copy_of(got.as_ref())
                };
                let (got, expected) = (result(), Matrix::from_fn(m, n, |i, j| alpha * wanted.as_ref().get(i, j)));
                assert_close(got.as_ref(), expected.as_ref(), order, (is_solve, side, uplo, order, sides));
                assert_eq!(got, as_if_no_worker_came(ctx, result));
            }
        }
        for (ctx, seed) in many_threads().cycle().zip(0..24) {
            for_each_scalar!(check(ctx, &mut Random::new(seed)));
        }
    }
}
