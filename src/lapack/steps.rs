//! What the reductions to condensed form share: the steps of one column, for a team in lockstep.

use crate::blas::level1::{axpy, dot, scal};
use crate::blas::level2::gemv;
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::machine::lockstep::Lockstep;
use crate::matrix::{MatMut, MatRef, Real, Scalar, VecMut, VecRef};

/// Threads take whole cache lines of a vector.
const GRANULE: usize = 16;

/// Only as many threads as a pass over `bytes` repays, at `share` bytes each.
///
/// The second thread must repay the hand-over itself. The next ones add little to it, but the leader deals to each and
/// waits for each, so a large team grows only with the square root of the pass.
#[inline]
pub fn for_pass(ctx: Ctx, bytes: usize, share: usize) -> Ctx {
    if ctx.for_bytes(bytes).threads() == 1 {
        return ctx.sequential();
    }
    let shares = (bytes / share).max(2);
    ctx.with_threads(shares.min(ctx.threads()).min((shares * ctx.parameters().steps.linear_threads).isqrt()))
}

/// How many of its `rows` a thread takes, in a step that reads so many `cols` beside them.
#[inline]
pub fn rows_per_thread<T>(ctx: Ctx, team: &Lockstep, rows: usize, cols: usize) -> usize {
    let (bytes, limits) = (rows * cols * size_of::<T>(), &ctx.parameters().steps);
    if team.threads() == 1 || bytes <= limits.alone_bytes {
        return rows.max(1);
    }
    rows.div_ceil((bytes / limits.thread_bytes).clamp(1, team.threads())).next_multiple_of(GRANULE)
}

/// y += `factor` times the sum of the columns of `parts`.
#[inline]
pub fn add_columns<T: Scalar>(isa: Isa, mut y: VecMut<T>, factor: T, parts: MatRef<T>) {
    const ONES: usize = 32;
    if parts.cols() == 1 {
        return isa.axpy(y, factor, parts.col(0));
    }
    for first in (0..parts.cols()).step_by(ONES) {
        let some = parts.col_range(first..parts.cols().min(first + ONES));
        isa.gemv(y.reborrow(), factor, some, VecRef::from_slice(&[T::ONE; ONES][..some.cols()]), T::ONE);
    }
}

/// y := the sum of the columns of `parts`.
#[inline]
pub fn add_up<T: Scalar>(isa: Isa, mut y: VecMut<T>, parts: MatRef<T>) {
    isa.copy_vector(y.reborrow(), parts.col(0));
    add_columns(isa, y, T::ONE, parts.split_at_col(1).1);
}

/// y += alpha·A·x for a tall A.
#[inline]
pub fn add_product<T: Scalar>(ctx: Ctx, team: &mut Lockstep, y: VecMut<T>, alpha: T, a: MatRef<T>, x: VecRef<T>) {
    let height = rows_per_thread::<T>(ctx, team, a.rows(), a.cols());
    team.step(y.chunks(height).enumerate(), |(index, y)| {
        let a = a.row_range(index * height..index * height + y.len());
        gemv(ctx.sequential(), y, alpha, a, x, T::ONE);
    });
}

/// y := alpha·A·x for a large A. Each thread takes whole columns, and then adds up its rows of the sums in `workspace`.
pub fn wide_product<T: Scalar>(
    ctx: Ctx,
    team: &mut Lockstep,
    y: VecMut<T>,
    alpha: T,
    a: MatRef<T>,
    x: VecRef<T>,
    workspace: &mut [T],
) {
    if team.threads() == 1 {
        return gemv(ctx.sequential(), y, alpha, a, x, T::ZERO);
    }
    let width = a.cols().div_ceil(team.threads()).next_multiple_of(8);
    let mut sums =
        MatMut::from_columns(workspace, a.rows(), a.cols().div_ceil(width), a.rows().next_multiple_of(GRANULE));
    team.step(sums.reborrow().col_chunks(1).enumerate(), |(index, sum)| {
        let cols = index * width..a.cols().min((index + 1) * width);
        gemv(ctx.sequential(), sum.into_col(0), alpha, a.col_range(cols.clone()), x.range(cols), T::ZERO);
    });
    let (sums, height) = (sums.as_ref(), rows_per_thread::<T>(ctx, team, a.rows(), sums.cols()));
    team.step(y.chunks(height).enumerate(), |(index, y)| {
        let sums = sums.row_range(index * height..index * height + y.len());
        add_up(ctx.isa(), y, sums);
    });
}

/// y := Aᵀ·x for a tall A with contiguous columns. `workspace` is as long as y for each thread.
pub fn transposed_product<T: Scalar>(
    ctx: Ctx,
    team: &mut Lockstep,
    y: VecMut<T>,
    a: MatRef<T>,
    x: VecRef<T>,
    workspace: &mut [T],
) {
    let (isa, height) = (ctx.isa(), rows_per_thread::<T>(ctx, team, a.rows(), a.cols()));
    if height >= a.rows() || a.is_empty() {
        return gemv(ctx.sequential(), y, T::ONE, a.transpose(), x, T::ZERO);
    }
    let mut parts = MatMut::from_columns(workspace, a.cols(), a.rows().div_ceil(height), a.cols());
    team.step(parts.reborrow().col_chunks(1).enumerate(), |(index, part)| {
        let rows = index * height..a.rows().min((index + 1) * height);
        isa.gemv(part.into_col(0), T::ONE, a.row_range(rows.clone()).transpose(), x.range(rows), T::ZERO);
    });
    add_up(isa, y, parts.as_ref());
}

/// Turns y = A·v into the w for which Hᴴ·A·H = A - v·wᴴ - w·vᴴ.
pub fn finish_w<T: Scalar>(ctx: Ctx, mut y: VecMut<T>, tau: T, v: VecRef<T>) {
    let correction = tau.abs2() * dot(ctx, v.conj_if(true), y.as_ref()).re() * T::Real::from_f64(0.5);
    scal(ctx, y.reborrow(), tau);
    axpy(ctx, y, T::from_real(-correction), v);
}
