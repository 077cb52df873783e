//! A = L·Lᴴ.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use super::program::{self, Panel, Steps, panel_buffers, panel_width};
use crate::blas::level3::{
    CompactTriangle, LEAST_COLLIDING, copy_triangle, gemm_triangle, multiply, multiply_packed, solve_and_pack,
    tile_aligned_half, trsm,
};
use crate::context::Ctx;
use crate::kernel::Update;
use crate::matrix::{MatMut, Part, Real, Scalar, Side, Uplo};
use crate::tuning::Routine;

/// The leading minor of this order is not positive definite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotPositive {
    pub order: usize,
}

impl NotPositive {
    /// The same failure, seen from a matrix that starts `offset` rows earlier.
    pub fn shifted(self, offset: usize) -> Self {
        Self { order: self.order + offset }
    }
}

/// Overwrites the lower triangle of `a` with L, where A = L·Lᴴ. For A = Uᴴ·U, pass the transposed view.
#[inline(always)]
pub fn cholesky<T: Scalar>(ctx: Ctx, mut a: MatMut<T>) -> Result<(), NotPositive> {
    let n = a.rows();
    assert!(a.cols() == n);
    if !ctx.is_tiny::<T>([n, n, n.div_ceil(6)]) {
        planned(ctx, a.reborrow())
    } else if n <= ctx.parameters().cholesky.leaf.min(LEAST_COLLIDING - 1) {
        leaf(ctx, a.reborrow())
    } else {
        recursive(ctx.sequential(), a.reborrow())
    }
}

#[inline(never)]
fn planned<T: Scalar>(ctx: Ctx, a: MatMut<T>) -> Result<(), NotPositive> {
    let n = a.rows();
    let plan = ctx.plan::<T>(Routine::Potrf, [n; 3]);
    let ctx = ctx.with_threads(plan.threads);
    let width = panel_width(plan.panel, n).next_multiple_of(ctx.isa().tile::<T>().rows);
    if plan.threads > 1
        && n > 2 * width
        && let Some(mut buffers) = panel_buffers(ctx, ctx.isa().packed_left_len::<T>(n, width))
    {
        let steps = Blocked { failure: OnceLock::new() };
        program::run(ctx, &steps, a, &mut vec![(); n], width, &mut buffers);
        return steps.failure.into_inner().map_or(Ok(()), Err);
    }
    recursive(ctx, a)
}

fn recursive<T: Scalar>(ctx: Ctx, a: MatMut<T>) -> Result<(), NotPositive> {
    if a.rows() <= ctx.parameters().cholesky.leaf.min(ctx.isa().max_triangle::<T>()) {
        let Some(mut copy) = CompactTriangle::if_colliding(a.as_ref(), Uplo::Lower) else { return leaf(ctx, a) };
        let outcome = leaf(ctx, copy.view());
        copy_triangle(a, copy.view().into_ref(), Uplo::Lower);
        return outcome;
    }
    let half = tile_aligned_half::<T>(ctx, a.rows());
    let (mut a11, _, mut a21, mut a22) = a.split_at(half, half);
    recursive(ctx, a11.reborrow())?;
    trsm(ctx, Side::Right, T::ONE, a11.as_ref().lower().adjoint(), a21.reborrow());
    gemm_triangle(ctx, a22.reborrow(), Uplo::Lower, -T::ONE, a21.as_ref(), a21.as_ref().adjoint(), T::ONE);
    recursive(ctx, a22).map_err(|minor| minor.shifted(half))
}

#[inline]
fn leaf<T: Scalar>(ctx: Ctx, mut a: MatMut<T>) -> Result<(), NotPositive> {
    let done = ctx.isa().cholesky_rows(a.reborrow());
    if done == a.rows() { Ok(()) } else { finish_by_rows(a, done) }
}

/// The textbook loop from row `first` on, for pivots that the leaf will not touch: extreme, negative or NaN.
#[cold]
fn finish_by_rows<T: Scalar>(mut a: MatMut<T>, first: usize) -> Result<(), NotPositive> {
    for row in first..a.rows() {
        for col in 0..row {
            let rest =
                (0..col).fold(a[(row, col)], |rest, earlier| rest - a[(row, earlier)] * a[(col, earlier)].conj());
            a[(row, col)] = rest.divide(a[(col, col)]);
        }
        let pivot = (0..row).fold(a[(row, row)].re(), |rest, earlier| rest - a[(row, earlier)].abs2());
        let is_positive = pivot > T::Real::ZERO;
        a[(row, row)] = T::from_real(if is_positive { pivot.sqrt() } else { pivot });
        if !is_positive {
            return Err(NotPositive { order: row + 1 });
        }
    }
    Ok(())
}

struct Blocked {
    failure: OnceLock<NotPositive>,
}

impl<T: Scalar> Steps<T> for Blocked {
    type Extra = ();

    fn panel(&self, ctx: Ctx, first: usize, block: MatMut<T>, _: &mut [()], packed: &mut [T]) -> ControlFlow<()> {
        let width = block.cols();
        let (mut a11, a21) = block.split_at_row(first).1.split_at_row(width);
        if let Err(minor) = recursive(ctx.sequential(), a11.reborrow()) {
            self.failure.get_or_init(|| minor.shifted(first));
            return ControlFlow::Break(());
        }
        solve_and_pack(ctx, T::ONE, a11.as_ref().lower().adjoint(), a21, packed);
        ControlFlow::Continue(())
    }

    fn update(&self, ctx: Ctx, pieces: usize, panel: &Panel<T, ()>, first: usize, block: MatMut<T>) {
        let (n, below) = (block.rows(), panel.first + panel.columns.cols());
        let right = panel.columns.row_range(first..first + block.cols()).adjoint();
        let trailing = block.split_at_row(first).1;
        let update = Update { alpha: -T::ONE, beta: T::ONE, part: Part::triangle(Uplo::Lower) };
        // Stored by rows, the long operand is already laid out as the kernel wants it.
        if panel.columns.row_stride() != 1 {
            let height = trailing.rows().div_ceil(pieces).max(right.cols());
            return ctx.share(trailing.row_chunks(height).enumerate(), |(index, c)| {
                let left = panel.columns.row_range(first..n).row_range(index * height..index * height + c.rows());
                multiply(ctx.sequential(), c, update.seen_from(index * height, 0), left, right);
            });
        }
        let left =
            ctx.isa().packed_left(panel.columns.row_range(below..n), panel.packed).row_range(first - below..n - below);
        multiply_packed(ctx, pieces, trailing, update, left, right);
    }
}
