//! Least squares of any rank, from the complete orthogonal factorization A·P = Q·[T 0; 0 0]·Z.

use super::rank::numerical_rank;
use super::scale_triangle;
use super::trapezoid::{apply_adjoint, close_trapezoid};
use crate::context::Ctx;
use crate::dispatch::qr;
use crate::lapack::householder::Reflectors;
use crate::lapack::least_squares::Scaling;
use crate::lapack::pivoted_qr::pivoted_qr_unscaled;
use crate::lapack::{Indices, solve_triangle};
use crate::matrix::{MatMut, Scalar, Side, Uplo};

pub struct Workspace<'a, T: Scalar> {
    /// As long as the shorter side of A.
    pub tau: &'a mut [T],
    /// Two numbers for each column.
    pub norms: &'a mut [T::Real],
    /// One number for each column.
    pub spare: &'a mut [T],
}

/// Overwrites `b`, which is as tall as the longer side of A, with the shortest X of least residual. Gives the rank.
///
/// `order` is as for [`pivoted_qr`](crate::lapack::pivoted_qr()). `a` ends with T in its first corner.
pub fn minimum_norm_solution<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    mut b: MatMut<T>,
    order: impl Indices,
    rcond: T::Real,
    Workspace { tau, norms, spare }: Workspace<T>,
) -> usize {
    let (m, n, limits) = (a.rows(), a.cols(), &ctx.parameters().pivoted_qr);
    let Some(scaling) = Scaling::apply(ctx, a.reborrow(), b.row_range(0..m)) else {
        b.fill(T::ZERO);
        return 0;
    };
    // R has the column norms of A at every step, so it gives the same pivots, for fewer passes over memory.
    if 100 * m >= n.saturating_mul(limits.tall_percent) && m * n >= limits.tall_entries {
        qr(ctx, a.reborrow(), tau);
        Reflectors { v: a.as_ref(), tau }.apply(ctx, Side::Left, true, b.reborrow());
        a = a.split_at_row(n).0;
        (0..n).for_each(|col| a.block(col + 1..n, col..col + 1).fill(T::ZERO));
    }
    pivoted_qr_unscaled(ctx, a.reborrow(), order, tau, norms, spare);
    Reflectors { v: a.as_ref().col_range(0..tau.len()), tau }.apply(ctx, Side::Left, true, b.row_range(0..a.rows()));

    let rank = numerical_rank(ctx.sequential(), a.as_ref(), rcond, [tau, spare]);
    let (mut r, tau, mut x) = (a.row_range(0..rank), &mut tau[..rank], b.row_range(0..n));
    let is_deficient = 0 < rank && rank < n;
    if is_deficient {
        close_trapezoid(ctx, r.reborrow(), tau);
    }
    solve_triangle(ctx, r.as_ref().col_range(0..rank).upper(), x.row_range(0..rank));
    x.row_range(rank..n).fill(T::ZERO);
    if is_deficient {
        apply_adjoint(ctx, r.as_ref(), tau, x.reborrow());
    }
    for col in 0..x.cols() {
        (0..n).for_each(|row| spare[order.index(row)] = x[(row, col)]);
        x.col(col).update(|row, _| spare[row]);
    }
    scaling.undo(ctx, b, n);
    if scaling.of_a != T::Real::ONE {
        scale_triangle(ctx, r.col_range(0..rank), Uplo::Upper, T::Real::ONE / scaling.of_a);
    }
    rank
}
