//! Sends each call down one route: sequential, multicore or tasks.
//!
//! The CPU routines ask the profile for their own threads, so that the products inside them do too.

mod devices;
mod job;
mod strict;
pub mod tasks;
#[cfg(test)]
mod tests;
mod tracing;

pub(crate) use job::{Job, Request};

use crate::blas::level3;
use crate::context::Ctx;
use crate::factor::{self, NotPositive};
use crate::matrix::{MatMut, MatRef, Scalar, Side, Symmetry, Triangular, Uplo};
use crate::tuning::{Routine, Shape};

#[inline(always)]
fn may_be_tasks(ctx: Ctx, shape: Shape) -> bool {
    ctx.profile().tasks.may_take(shape)
}

/// The one test that a routine with a program only for devices pays for.
#[inline(always)]
pub(crate) fn may_use_devices(ctx: Ctx, shape: Shape) -> bool {
    ctx.profile().tasks.may_take_to_devices(shape)
}

/// C := alpha·A·B + beta·C
#[inline(always)]
pub(crate) fn gemm<T: Scalar>(ctx: Ctx, mut c: MatMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) {
    if !level3::gemm_at_once(ctx, c.reborrow(), alpha, a, b, beta) {
        routed_gemm(ctx, c.reborrow(), alpha, a.afresh(), b.afresh(), beta);
    }
}

#[inline(never)]
fn routed_gemm<T: Scalar>(ctx: Ctx, mut c: MatMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) {
    if ctx.is_strict() {
        return strict::gemm(ctx, c, alpha, a, b, beta);
    }
    if !may_be_tasks(ctx, [c.rows(), c.cols(), a.cols()])
        || tasks::gemm(ctx, c.reborrow(), None, alpha, [a, b], beta).is_none()
    {
        level3::gemm_in_any_order(ctx, c, alpha, a, b, beta);
    }
}

/// As [`gemm`], for complex matrices. On the cores, a large product takes three real ones instead of four.
pub(crate) fn gemm_in_three<T: Scalar>(ctx: Ctx, mut c: MatMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) {
    let shape = [c.rows(), c.cols(), a.cols()];
    if ctx.is_tiny::<T>(shape) || ctx.is_strict() {
        return gemm(ctx, c, alpha, a, b, beta);
    }
    if may_be_tasks(ctx, shape) && tasks::gemm(ctx, c.reborrow(), None, alpha, [a, b], beta).is_some() {
        return;
    }
    let team = ctx.with_threads(ctx.plan::<T>(Routine::Gemm, shape).threads);
    if level3::gemm_in_three(team, c.reborrow(), alpha, a, b, beta).is_none() {
        level3::gemm(ctx, c, alpha, a, b, beta);
    }
}

/// C := alpha·A·B + beta·C, or with B·A, where one triangle of `a` stands for a symmetric or Hermitian A.
#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "they are those of BLAS")]
pub(crate) fn symm<T: Scalar>(
    ctx: Ctx,
    mut c: MatMut<T>,
    side: Side,
    symmetry: Symmetry,
    alpha: T,
    a: MatRef<T>,
    uplo: Uplo,
    b: MatRef<T>,
    beta: T,
) {
    if ctx.is_strict() {
        return strict::symm(ctx, c.reborrow(), side, symmetry, alpha, a.afresh(), uplo, b.afresh(), beta);
    }
    if !may_use_devices(ctx, [c.rows(), c.cols(), a.rows()])
        || tasks::symm(ctx, c.reborrow(), (symmetry, side, uplo), alpha, [a, b], beta).is_none()
    {
        level3::symm(ctx, c, side, symmetry, alpha, a, uplo, b, beta);
    }
}

/// As [`gemm`], in one triangle of C.
#[inline]
pub(crate) fn gemm_triangle<T: Scalar>(
    ctx: Ctx,
    mut c: MatMut<T>,
    uplo: Uplo,
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
) {
    if !may_use_devices(ctx, [c.rows(), c.cols(), a.cols()])
        || tasks::gemm(ctx, c.reborrow(), Some(uplo), alpha, [a, b], beta).is_none()
    {
        level3::gemm_triangle(ctx, c, uplo, alpha, a, b, beta);
    }
}

/// C := alpha·A·Bᵀ + alpha·B·Aᵀ + beta·C, or its Hermitian form, in one triangle.
#[inline]
#[allow(clippy::too_many_arguments, reason = "they are those of BLAS")]
pub(crate) fn rank_2k<T: Scalar>(
    ctx: Ctx,
    mut c: MatMut<T>,
    uplo: Uplo,
    symmetry: Symmetry,
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
) {
    if !may_use_devices(ctx, [c.rows(), c.cols(), a.cols()])
        || tasks::rank_2k(ctx, c.reborrow(), (symmetry, uplo), alpha, [a, b], beta).is_none()
    {
        level3::rank_2k(ctx, c, uplo, symmetry, alpha, a, b, beta);
    }
}

/// B := alpha·A·B, or B := alpha·B·A.
#[inline]
pub(crate) fn trmm<T: Scalar>(ctx: Ctx, side: Side, alpha: T, a: Triangular<T>, mut b: MatMut<T>) {
    if !may_use_devices(ctx, [b.rows(), b.cols(), a.order()])
        || tasks::trmm(ctx, side, alpha, a, b.reborrow()).is_none()
    {
        level3::trmm(ctx, side, alpha, a, b);
    }
}

/// C := alpha·A·Aᵀ + beta·C, or with Aᴴ, in one triangle.
#[inline(always)]
pub(crate) fn rank_k<T: Scalar>(
    ctx: Ctx,
    mut c: MatMut<T>,
    uplo: Uplo,
    symmetry: Symmetry,
    alpha: T,
    a: MatRef<T>,
    beta: T,
) {
    if !may_be_tasks(ctx, [c.rows(), c.cols(), a.cols()])
        || tasks::rank_k(ctx, c.reborrow(), (symmetry, uplo), alpha, a.afresh(), beta).is_none()
    {
        level3::rank_k(ctx, c, uplo, symmetry, alpha, a, beta);
    }
}

/// B := alpha·A⁻¹·B, or B := alpha·B·A⁻¹.
#[inline]
pub(crate) fn trsm<T: Scalar>(ctx: Ctx, side: Side, alpha: T, a: Triangular<T>, mut b: MatMut<T>) {
    if ctx.is_strict() {
        return strict::trsm(ctx, side, alpha, a, b);
    }
    if !may_be_tasks(ctx, [b.rows(), b.cols(), a.order()]) || tasks::trsm(ctx, side, alpha, a, b.reborrow()).is_none() {
        level3::trsm(ctx, side, alpha, a, b);
    }
}

/// Overwrites one triangle of `a` with L or U, where A = L·Lᴴ = Uᴴ·U.
#[inline]
pub(crate) fn cholesky<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, uplo: Uplo) -> Result<(), NotPositive> {
    if may_be_tasks(ctx, [a.rows(); 3])
        && let Some((outcome, _)) = tasks::cholesky(ctx, a.reborrow(), uplo)
    {
        return outcome;
    }
    factor::cholesky(ctx, if uplo == Uplo::Lower { a } else { a.transpose() })
}

/// P·A = L·U, as [`factor::lu`] gives it.
#[inline]
pub(crate) fn lu<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
    if may_be_tasks(ctx, [a.rows(), a.cols(), pivots.len()]) && tasks::lu(ctx, a.reborrow(), pivots).is_some() {
        let factors = a.as_ref().afresh();
        return (0..pivots.len()).find(|&index| factors.get(index, index) == T::ZERO);
    }
    factor::lu(ctx, a, pivots)
}

/// A = Q·R, as [`factor::qr`] gives it.
#[inline]
pub(crate) fn qr<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &mut [T]) {
    if !may_be_tasks(ctx, [a.rows(), a.cols(), tau.len()]) || tasks::qr(ctx, a.reborrow(), tau).is_none() {
        factor::qr(ctx, a, tau);
    }
}
