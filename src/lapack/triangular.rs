//! Triangular systems, inverses and the product U·Uᴴ.

use crate::blas::level2::trsv;
use crate::blas::level3::tile_aligned_half;
use crate::context::Ctx;
use crate::dispatch::{may_use_devices, rank_k, trmm, trsm};
use crate::factor::invert_by_panels;
use crate::machine::scratch;
use crate::matrix::{Diag, MatMut, MatRef, Scalar, Side, Symmetry, Triangular, Uplo, unrolled};

/// The diagonal entry in this column, counting from zero, is exactly zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Singular {
    pub col: usize,
}

/// Finds the first zero on the diagonal.
pub fn check_diagonal<T: Scalar>(a: Triangular<T>) -> Result<(), Singular> {
    let mut stored = 0..if a.diag == Diag::Unit { 0 } else { a.order() };
    stored.find(|&col| a.matrix.get(col, col) == T::ZERO).map_or(Ok(()), |col| Err(Singular { col }))
}

/// B := A⁻¹·B
#[inline]
pub fn solve_triangle<T: Scalar>(ctx: Ctx, a: Triangular<T>, b: MatMut<T>) {
    if a.order() <= scalar_order(ctx) / 2 && b.cols() <= scalar_order(ctx) / 2 {
        let (lower, b) = if a.uplo == Uplo::Lower { (a.matrix, b) } else { (a.matrix.reverse(), b.reverse()) };
        solve_small_lower(lower, a.diag, b);
    } else if b.cols() == 1 {
        // Factors that are still in cache are read sooner by one core than they are handed to another.
        let fits = a.order() * a.order() / 2 * size_of::<T>() <= ctx.limits().shared_cache_bytes;
        trsv(if fits { ctx.sequential() } else { ctx }, b.into_col(0), a);
    } else {
        trsm(ctx, Side::Left, T::ONE, a, b);
    }
}

#[inline(always)]
fn solve_small_lower<T: Scalar>(a: MatRef<T>, diag: Diag, mut b: MatMut<T>) {
    assert!(a.rows() == b.rows() && a.cols() == b.rows());
    for row in 0..b.rows() {
        for col in 0..b.cols() {
            let rest = (0..row).fold(b[(row, col)], |rest, solved| rest - a.get(row, solved) * b[(solved, col)]);
            b[(row, col)] = if diag == Diag::Unit { rest } else { rest.divide(a.get(row, row)) };
        }
    }
}

/// Overwrites one triangle of `a` with its inverse. A singular one is left as it is.
pub fn invert_triangle<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, uplo: Uplo, diag: Diag) -> Result<(), Singular> {
    check_diagonal(a.as_ref().triangle(uplo, diag))?;
    // The recursion's solves can go to a GPU.
    let is_for_cores = a.rows() > SCALAR_ORDER && !may_use_devices(ctx, [a.rows(); 3]);
    let invert_corner = |corner: MatMut<T>| invert(ctx.sequential(), corner, uplo, diag);
    if !is_for_cores || invert_by_panels(ctx, a.reborrow(), uplo, diag, &invert_corner).is_none() {
        invert(ctx, a, uplo, diag);
    }
    Ok(())
}

pub(super) const SCALAR_ORDER: usize = 11;

/// Triangles up to this order are worked on entry by entry.
#[inline(always)]
pub(super) fn scalar_order(ctx: Ctx) -> usize {
    ctx.parameters().triangle.scalar_order.min(SCALAR_ORDER)
}

/// Solves X·A = I, which keeps that residual small, as LAPACK does and as the inverse from LU needs.
pub(super) fn invert<T: Scalar>(ctx: Ctx, a: MatMut<T>, uplo: Uplo, diag: Diag) {
    if a.rows() <= scalar_order(ctx) {
        return invert_small_upper(if uplo == Uplo::Upper { a } else { a.reverse() }, diag);
    }
    let half = tile_aligned_half::<T>(ctx, a.rows());
    let (a11, a12, a21, a22) = a.split_at(half, half);
    // The off-diagonal block shares its rows with one triangle and its columns with the other.
    let (mut same_rows, mut block, same_cols) = if uplo == Uplo::Upper { (a11, a12, a22) } else { (a22, a21, a11) };
    invert(ctx, same_rows.reborrow(), uplo, diag);
    trmm(ctx, Side::Left, -T::ONE, same_rows.as_ref().triangle(uplo, diag), block.reborrow());
    trsm(ctx, Side::Right, T::ONE, same_cols.as_ref().triangle(uplo, diag), block);
    invert(ctx, same_cols, uplo, diag);
}

#[inline(always)]
pub(super) fn invert_small_upper<T: Scalar>(mut a: MatMut<T>, diag: Diag) {
    let (order, is_unit) = (a.rows(), diag == Diag::Unit);
    assert!(a.cols() == order);
    unrolled!(col in 0..SCALAR_ORDER, while col < order, {
        if !is_unit {
            a[(col, col)] = a[(col, col)].reciprocal();
        }
        for row in 0..col {
            let mut sum = if is_unit { a[(row, col)] } else { a[(row, row)] * a[(row, col)] };
            for between in row + 1..col {
                sum += a[(row, between)] * a[(between, col)];
            }
            a[(row, col)] = if is_unit { -sum } else { -sum * a[(col, col)] };
        }
    });
}

/// Overwrites one triangle of `a`, which holds U or L, with that of U·Uᴴ or Lᴴ·L.
pub fn triangle_times_adjoint<T: Scalar>(ctx: Ctx, a: MatMut<T>, uplo: Uplo) {
    upper_times_adjoint(ctx, if uplo == Uplo::Upper { a } else { a.transpose() });
}

/// The columns that a thread copies at once.
const COPIED_COLS: usize = 32;

fn upper_times_adjoint<T: Scalar>(ctx: Ctx, a: MatMut<T>) {
    if a.rows() <= scalar_order(ctx) {
        return small_upper_times_adjoint(a);
    }
    let half = tile_aligned_half::<T>(ctx, a.rows());
    let (order, ctx) = (a.rows(), ctx.for_flops::<T>((a.rows() as f64).powi(3) / 3.0));
    let (mut a11, mut a12, _, a22) = a.split_at(half, half);
    // With a copy of the block between them, the halves need not wait for each other.
    if ctx.threads() > 2
        && order <= ctx.parameters().triangle.joined_order
        && let Some(mut workspace) = scratch::<T>(half * (order - half))
    {
        let mut copy = MatMut::from_columns(&mut workspace, half, order - half, half);
        ctx.for_each(copy.reborrow().col_chunks(COPIED_COLS).enumerate(), |(index, to)| {
            let from = a12.as_ref().col_range(index * COPIED_COLS..index * COPIED_COLS + to.cols());
            ctx.isa().copy(to, from);
        });
        trmm(ctx, Side::Right, T::ONE, a22.as_ref().upper().adjoint(), a12.reborrow());
        ctx.join(|ctx| upper_times_adjoint(ctx, a11.reborrow()), |ctx| upper_times_adjoint(ctx, a22));
        return rank_k(ctx, a11, Uplo::Upper, Symmetry::Hermitian, T::ONE, copy.as_ref(), T::ONE);
    }
    upper_times_adjoint(ctx, a11.reborrow());
    rank_k(ctx, a11, Uplo::Upper, Symmetry::Hermitian, T::ONE, a12.as_ref(), T::ONE);
    trmm(ctx, Side::Right, T::ONE, a22.as_ref().upper().adjoint(), a12);
    upper_times_adjoint(ctx, a22);
}

#[inline(always)]
pub(super) fn small_upper_times_adjoint<T: Scalar>(mut a: MatMut<T>) {
    let order = a.rows();
    assert!(a.cols() == order);
    for col in 0..order {
        for row in 0..col {
            a[(row, col)] = (col..order).fold(T::ZERO, |sum, later| sum + a[(row, later)] * a[(col, later)].conj());
        }
        a[(col, col)] = T::from_real((col..order).fold(T::Real::ZERO, |sum, later| sum + a[(col, later)].abs2()));
    }
}
