//! A large triangular system with few right-hand sides, as a task program.
//!
//! Threads that divided the right-hand sides would each read the whole triangle. Here they divide the triangle, and
//! read it once, or once for each large group of threads. The blocks are columns of the X in X·A = B, from the last
//! one back if A is lower.

use std::ops::{ControlFlow, Range};

use super::program::{self, PANELS_IN_FLIGHT, Panel, Steps, panel_width};
use crate::blas::level3::{gemm, trsm};
use crate::context::Ctx;
use crate::matrix::{MatMut, Scalar, Side, Triangular, Uplo};
use crate::tuning::Routine;

/// As [`trsm`]. Gives `None`, with B unchanged, if the threads had better divide the right-hand sides.
#[inline]
pub fn solve_by_panels<T: Scalar>(ctx: Ctx, side: Side, alpha: T, a: Triangular<T>, b: MatMut<T>) -> Option<()> {
    let (limits, shape) = (&ctx.parameters().trsm, [b.rows(), b.cols(), a.order()]);
    let (a, x) = if side == Side::Left { (a.transpose(), b.transpose()) } else { (a, b) };
    if a.order() < limits.panelled_order || !(2..limits.most_panelled_sides).contains(&x.rows()) || alpha == T::ZERO {
        return None;
    }
    let threads = ctx.plan::<T>(Routine::Trsm, shape).threads;
    if threads == 1 || x.rows() >= limits.panelled_sides.saturating_mul(threads) {
        return None;
    }
    // The chain of panels is too slow to feed many sub-teams. So each pair of them takes right-hand sides of its own,
    // if there are enough to repay reading the triangle again.
    let teams = (threads / (2 * ctx.parameters().team.threads)).min(x.rows() / limits.thread_sides).max(1);
    let height = x.rows().div_ceil(teams).next_multiple_of(ctx.isa().tile::<T>().cols);
    ctx.with_threads(threads).for_each_subteam(x.row_chunks(height), |ctx, x| substitute(ctx, alpha, a, x));
    Some(())
}

/// X := alpha·X·A⁻¹
fn substitute<T: Scalar>(ctx: Ctx, alpha: T, a: Triangular<T>, x: MatMut<T>) {
    // Each thread gets four panels, so that the start and the end are short, where threads wait.
    let (widest, threads) = (ctx.parameters().trsm.panel, ctx.threads());
    let width = (a.order() / (4 * threads)).max(1).next_multiple_of(widest.div_ceil(4)).min(widest);
    let width = panel_width(width, a.order());
    let ctx = ctx.with_threads(threads.min(a.order().div_ceil(width)));
    let ctx = ctx.for_chained_flops::<T>(2.0 * (x.rows() * a.order()) as f64 * width as f64);
    let blocks = if a.uplo == Uplo::Upper { x } else { x.reverse_cols() };
    let nothing_packed = &mut [const { Vec::new() }; PANELS_IN_FLIGHT];
    program::run(ctx, &Substitution { alpha, a }, blocks, &mut vec![(); a.order()], width, nothing_packed);
}

struct Substitution<'a, T> {
    alpha: T,
    a: Triangular<'a, T>,
}

impl<T: Scalar> Substitution<'_, T> {
    /// The columns of X that a block has.
    fn cols(&self, first: usize, width: usize) -> Range<usize> {
        let start = if self.a.uplo == Uplo::Upper { first } else { self.a.order() - first - width };
        start..start + width
    }

    /// Every block meets the first panel before any other, and is scaled then.
    fn scale_at(&self, panel_first: usize) -> T {
        if panel_first == 0 { self.alpha } else { T::ONE }
    }
}

impl<T: Scalar> Steps<T> for Substitution<'_, T> {
    type Extra = ();

    fn panel(&self, ctx: Ctx, first: usize, block: MatMut<T>, _: &mut [()], _: &mut [T]) -> ControlFlow<()> {
        let cols = self.cols(first, block.cols());
        let corner = Triangular { matrix: self.a.matrix.block(cols.clone(), cols), ..self.a };
        let x = if self.a.uplo == Uplo::Upper { block } else { block.reverse_cols() };
        trsm(ctx, Side::Right, self.scale_at(first), corner, x);
        ControlFlow::Continue(())
    }

    fn update(&self, ctx: Ctx, pieces: usize, panel: &Panel<T, ()>, first: usize, block: MatMut<T>) {
        let coupling =
            self.a.matrix.block(self.cols(panel.first, panel.columns.cols()), self.cols(first, block.cols()));
        let (solved, x) = match self.a.uplo {
            Uplo::Upper => (panel.columns, block),
            Uplo::Lower => (panel.columns.reverse_cols(), block.reverse_cols()),
        };
        let beta = self.scale_at(panel.first);
        if ctx.threads() > 1 {
            return gemm(ctx, x, -T::ONE, solved, coupling, beta);
        }
        let width = x.cols().div_ceil(pieces).next_multiple_of(ctx.isa().tile::<T>().rows);
        ctx.share(x.col_chunks(width).enumerate(), |(index, x)| {
            let coupling = coupling.col_range(index * width..index * width + x.cols());
            gemm(ctx, x, -T::ONE, solved, coupling, beta);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;
    use crate::matrix::{Diag, Matrix};
    use crate::testing::{
        Random, TINY_BLOCKS, assert_close, context_for, dense, for_each_scalar, machine_of, many_threads, product,
    };

    #[test]
    fn every_variant_is_solved_on_many_threads() {
        fn check<T: Scalar>(ctx: Ctx, random: &mut Random) {
            let (order, sides, alpha) = (60 + random.below(60), 4 + random.below(8), random.scalar::<T>());
            let (side, uplo) = (random.pick(&[Side::Left, Side::Right]), random.pick(&[Uplo::Lower, Uplo::Upper]));
            let stored = random.dominant::<T>(order);
            let stored = random.operand(stored.as_ref());
            let a = stored.as_ref().conj_if(random.flip()).triangle(uplo, random.pick(&[Diag::Unit, Diag::NonUnit]));
            let (m, n) = if side == Side::Left { (order, sides) } else { (sides, order) };
            let (x, full) = (random.matrix::<T>(m, n), dense(a));
            let b = if side == Side::Left {
                product(full.as_ref(), x.as_ref())
            } else {
                product(x.as_ref(), full.as_ref())
            };
            let mut got = random.operand(b.as_ref());
            assert_eq!(solve_by_panels(ctx, side, alpha, a, got.as_mut()), Some(()));
            let expected = Matrix::from_fn(m, n, |i, j| alpha * x.as_ref().get(i, j));
            assert_close(got.as_ref(), expected.as_ref(), order, (side, uplo, order, sides));
        }
        // Such short steps repay dozens of threads only if a thread costs next to nothing.
        let mut machine = machine_of(TINY_BLOCKS);
        machine.thresholds.thread_flops = NonZeroU32::new(1);
        let lavish = context_for(&machine, 1);
        assert_eq!(lavish.ctx().with_threads(61).for_chained_flops::<f64>(2000.0).threads(), 61);
        for (ctx, seed) in many_threads().cycle().zip(0..16) {
            for_each_scalar!(check(ctx, &mut Random::new(seed)));
            let ctx = lavish.ctx().with_threads(ctx.threads());
            for_each_scalar!(check(ctx, &mut Random::new(seed)));
        }
    }
}
