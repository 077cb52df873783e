//! Products and solves with triangular matrices.
//!
//! As in the leaves, a stored column is passed over if its element of x is zero.

use super::partial_sums::for_partial_sums;
use super::{Band, gbmv, gemv, is_brief};
use crate::blas::level1::out_of_line;
use crate::blas::substitution::substitute_in_panels;
use crate::context::Ctx;
use crate::kernel::vector::Staging;
use crate::machine::scratch;
use crate::matrix::{Diag, MatRef, Scalar, Triangular, Uplo, VecMut, VecRef};

/// x = Ax
#[inline(always)]
pub fn trmv<T: Scalar>(ctx: Ctx, x: VecMut<T>, a: Triangular<T>) {
    tbmv(ctx, x, Band::full(a.matrix).only(a.uplo), a.diag);
}

/// x = Ax, for a triangle in any storage.
#[inline(always)]
pub fn tbmv<T: Scalar>(ctx: Ctx, x: VecMut<T>, a: Band<T>, diag: Diag) {
    if is_brief::<T>(ctx, a.shape()) {
        substitute::<T, false>(ctx, x, a, diag);
    } else {
        out_of_line(move || shared_product(ctx, x, a, diag));
    }
}

/// Threads multiply a copy of x, as by any other band.
fn shared_product<T: Scalar>(ctx: Ctx, mut x: VecMut<T>, a: Band<T>, diag: Diag) {
    let (order, ctx) = (x.len(), for_partial_sums::<T>(ctx, x.len(), a.bytes()));
    let shares = ctx.threads() > 1 && !(a.is_stored_by_cols() && x.as_ref().iter().any(|x| x == T::ZERO));
    let Some(mut copy) = shares.then(|| scratch(order)).flatten() else {
        return substitute::<T, false>(ctx, x, a, diag);
    };
    ctx.isa().copy_vector(VecMut::from_slice(&mut copy), x.as_ref());
    if diag == Diag::NonUnit {
        gbmv(ctx, x, T::ONE, a, VecRef::from_slice(&copy), T::ZERO);
    } else if let Some((a, uplo)) = a.without_diagonal() {
        let (rows, cols) = if uplo == Uplo::Lower { (1..order, 0..order - 1) } else { (0..order - 1, 1..order) };
        gbmv(ctx, x.range(rows), T::ONE, a, VecRef::from_slice(&copy[cols]), T::ONE);
    }
}

/// x = A⁻¹x
#[inline(always)]
pub fn trsv<T: Scalar>(ctx: Ctx, x: VecMut<T>, a: Triangular<T>) {
    // The block between the halves must repay two threads. One thread gains from gemv only with the registers for a
    // tall tile, and once that block comes from afar.
    let (bytes, limits) = (a.order() * a.order() / 8 * size_of::<T>(), ctx.limits());
    let gains_alone = || bytes >= limits.core_cache_bytes && !ctx.isa().tile::<T>().is_short();
    if bytes < limits.thread_bytes || (ctx.threads() == 1 && !gains_alone()) {
        tbsv(ctx, x, Band::full(a.matrix).only(a.uplo), a.diag);
    } else {
        out_of_line(move || match ctx.for_bytes(2 * bytes) {
            team if team.threads() > ctx.parameters().team.threads => solve_by_panels(team, x, a),
            _ => solve_by_halves(ctx, x, a),
        });
    }
}

/// x = A⁻¹x, for a triangle in any storage.
#[inline(always)]
pub fn tbsv<T: Scalar>(ctx: Ctx, x: VecMut<T>, a: Band<T>, diag: Diag) {
    substitute::<T, true>(ctx, x, a, diag);
}

/// Splits the triangle in two, so that threads can share the block between them.
fn solve_by_halves<T: Scalar>(ctx: Ctx, x: VecMut<T>, a: Triangular<T>) {
    let half = if a.order() < 32 { a.order() / 2 } else { (a.order() / 2).next_multiple_of(8) };
    let ((a11, block, a22), (x1, x2)) = (a.split_at(half), x.split_at(half));
    let ((mut first, a_first), (mut second, a_second)) =
        if a.uplo == Uplo::Lower { ((x1, a11), (x2, a22)) } else { ((x2, a22), (x1, a11)) };
    trsv(ctx, first.reborrow(), a_first);
    subtract_product(ctx, second.reborrow(), block, first.as_ref());
    trsv(ctx, second, a_second);
}

/// For a large team, which would wait too long for the small triangles between the halves.
fn solve_by_panels<T: Scalar>(ctx: Ctx, x: VecMut<T>, a: Triangular<T>) {
    substitute_in_panels(ctx, a.transpose(), x.into_column().transpose(), &|panel, earlier, corner| {
        let (alone, mut x) = (ctx.sequential(), panel.transpose().into_col(0));
        for (solved, coupling) in earlier {
            subtract_product(alone, x.reborrow(), coupling.transpose(), solved.row(0));
        }
        trsv(alone, x, corner.transpose());
    });
}

/// y -= Ax
fn subtract_product<T: Scalar>(ctx: Ctx, mut y: VecMut<T>, a: MatRef<T>, x: VecRef<T>) {
    let (skips, mut first) = (Band::full(a).is_stored_by_cols(), 0);
    while first < x.len() {
        let end = (first..x.len()).find(|&col| skips && x.get(col) == T::ZERO).unwrap_or(x.len());
        gemv(ctx, y.reborrow(), -T::ONE, a.col_range(first..end), x.range(first..end), T::ONE);
        first = end + 1;
    }
}

#[inline(always)]
fn substitute<T: Scalar, const SOLVE: bool>(ctx: Ctx, x: VecMut<T>, a: Band<T>, diag: Diag) {
    if x.as_ref().stride() == 1 {
        ctx.isa().substitute::<T, SOLVE>(x, a, diag);
    } else {
        out_of_line(move || Staging::default().update(x, |x| ctx.isa().substitute::<T, SOLVE>(x, a, diag)));
    }
}
