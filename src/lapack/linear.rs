//! Solutions and inverses from LU and Cholesky factors.

use super::devices;
use super::exchange::{Pivots, exchange_columns, exchange_rows};
use super::triangular::{
    SCALAR_ORDER, Singular, check_diagonal, invert_small_upper, invert_triangle, scalar_order,
    small_upper_times_adjoint, solve_triangle, triangle_times_adjoint,
};
use crate::blas::level3::{solve_in_turn, suits_one_pass};
use crate::context::Ctx;
use crate::dispatch::{cholesky, gemm, lu, may_use_devices, trsm};
use crate::factor::NotPositive;
use crate::machine::scratch;
use crate::matrix::{Diag, MatMut, MatRef, Part, Scalar, Side, TINY_ORDER, Uplo, unrolled, with_constant_order};

/// Overwrites `a` with its LU factors, and B with A⁻¹·B unless A is singular.
#[inline]
pub fn solve_general<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    pivots: &mut [u32],
    mut b: MatMut<T>,
) -> Result<(), Singular> {
    if may_use_devices(ctx, [a.rows(); 3])
        && let Some((outcome, _)) = devices::factor_and_solve(ctx, a.reborrow(), pivots, b.reborrow())
    {
        return outcome;
    }
    lu(ctx, a.reborrow(), pivots).map_or(Ok(()), |col| Err(Singular { col }))?;
    lu_solve(ctx, a.as_ref(), &*pivots, b.reborrow());
    Ok(())
}

/// Overwrites a triangle of `a` with its Cholesky factor, and B with A⁻¹·B if A is positive definite.
#[inline]
pub fn solve_positive<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, uplo: Uplo, mut b: MatMut<T>) -> Result<(), NotPositive> {
    if may_use_devices(ctx, [a.rows(); 3])
        && let Some((outcome, _)) = devices::factor_and_solve_positive(ctx, a.reborrow(), uplo, b.reborrow())
    {
        return outcome;
    }
    cholesky(ctx, a.reborrow(), uplo)?;
    cholesky_solve(ctx, a.as_ref(), uplo, b);
    Ok(())
}

#[inline(always)]
fn may_solve_on_devices<T: Scalar>(ctx: Ctx, b: &MatMut<T>) -> bool {
    may_use_devices(ctx, [b.rows(), b.cols(), b.rows()])
}

/// B := A⁻¹·B, where P·A = L·U.
#[inline]
pub fn lu_solve<T: Scalar>(ctx: Ctx, lu: MatRef<T>, pivots: impl Pivots, mut b: MatMut<T>) {
    let is_done = match lu.rows() {
        n if n > 1 && (n * n).saturating_mul(b.cols()) > 16 * scalar_order(ctx) => None,
        1 => solve_tiny::<T, 1>(lu.afresh(), pivots, b.reborrow()),
        2 => solve_tiny::<T, 2>(lu.afresh(), pivots, b.reborrow()),
        3 => solve_tiny::<T, 3>(lu.afresh(), pivots, b.reborrow()),
        4 => solve_tiny::<T, 4>(lu.afresh(), pivots, b.reborrow()),
        5 => solve_tiny::<T, 5>(lu.afresh(), pivots, b.reborrow()),
        6 => solve_tiny::<T, 6>(lu.afresh(), pivots, b.reborrow()),
        _ => None,
    };
    if is_done.is_none() {
        solve_with_kernels(ctx, lu.afresh(), pivots, b.reborrow());
    }
}

/// As [`lu_solve`], for any size.
#[inline(never)]
fn solve_with_kernels<T: Scalar>(ctx: Ctx, lu: MatRef<T>, pivots: impl Pivots, mut b: MatMut<T>) {
    if may_solve_on_devices(ctx, &b) && devices::lu_solve(ctx, lu, false, pivots, b.reborrow()).is_some() {
        return;
    }
    if has_many_sides(ctx, b.as_ref()) {
        let exchanges = &mut [0; 256][..lu.rows()];
        (0..).zip(&mut *exchanges).for_each(|(row, other)| *other = pivots.partner(row) as u32);
        return solve_in_turn(ctx, exchanges, &[lu.unit_lower(), lu.upper()], b);
    }
    exchange_rows(ctx, b.reborrow(), 0..lu.rows(), false, |row| pivots.partner(row));
    solve_triangle(ctx, lu.unit_lower(), b.reborrow());
    solve_triangle(ctx, lu.upper(), b);
}

/// As [`lu_solve`], in registers. Gives `None`, with nothing changed, if a pivot has no safe reciprocal.
#[inline(never)]
fn solve_tiny<T: Scalar, const N: usize>(lu: MatRef<T>, pivots: impl Pivots, mut b: MatMut<T>) -> Option<()> {
    assert!(lu.rows() == N && lu.cols() == N && b.rows() == N);
    let (mut factors, mut origins) = ([[T::ZERO; N]; N], std::array::from_fn::<_, N, _>(|row| row));
    for row in 0..N {
        (0..N).for_each(|col| factors[row][col] = lu.get(row, col));
        factors[row][row] = factors[row][row].safe_reciprocal()?;
        origins.swap(row, pivots.partner(row));
    }
    if N == 1
        && let Some(row) = b.row(0).as_slice()
    {
        row.iter_mut().for_each(|entry| *entry *= factors[0][0]);
        return Some(());
    }
    for col in 0..b.cols() {
        let mut x = [T::ZERO; N];
        for row in 0..N {
            x[row] = b[(origins[row], col)];
            (0..row).for_each(|solved| x[row] -= factors[row][solved] * x[solved]);
        }
        for row in (0..N).rev() {
            // The newest unknown comes last, so that the other terms need not wait for it.
            let rest = (row + 1..N).rfold(x[row], |rest, solved| rest - factors[row][solved] * x[solved]);
            x[row] = rest * factors[row][row];
            b[(row, col)] = x[row];
        }
    }
    Some(())
}

/// Whether a small system has enough right-hand sides to fill a strip.
#[inline(always)]
fn has_many_sides<T: Scalar>(ctx: Ctx, b: MatRef<T>) -> bool {
    b.cols() > 1 && b.rows() * b.cols() > scalar_order(ctx) && suits_one_pass(ctx, b)
}

/// B := A⁻ᵀ·B, where P·A = L·U. Conjugated factors give A⁻ᴴ·B.
pub fn lu_solve_transposed<T: Scalar>(ctx: Ctx, lu: MatRef<T>, pivots: impl Pivots, mut b: MatMut<T>) {
    if may_solve_on_devices(ctx, &b) && devices::lu_solve(ctx, lu, true, pivots, b.reborrow()).is_some() {
        return;
    }
    solve_triangle(ctx, lu.upper().transpose(), b.reborrow());
    solve_triangle(ctx, lu.unit_lower().transpose(), b.reborrow());
    exchange_rows(ctx, b, 0..lu.rows(), true, |row| pivots.partner(row));
}

/// Overwrites the factors of P·A = L·U with A⁻¹. `spare` has room for a column, in case there is no scratch memory.
pub fn lu_inverse<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, pivots: impl Pivots, spare: &mut [T]) -> Result<(), Singular> {
    let n = a.rows();
    if n == 0 {
        return Ok(());
    }
    if n <= scalar_order(ctx) {
        check_diagonal(a.as_ref().upper())?;
        if n <= TINY_ORDER {
            with_constant_order(
                a.reborrow(),
                Part::ALL,
                #[inline(always)]
                |a| divide_small_factors(a),
            );
        } else {
            divide_small_factors(a.reborrow());
        }
        for (col, other) in (0..n).rev().map(|col| (col, pivots.partner(col))).filter(|(col, other)| col != other) {
            (0..n).for_each(|row| a.swap((row, col), (row, other)));
        }
        return Ok(());
    }
    let may_go = may_use_devices(ctx, [n; 3]) && check_diagonal(a.as_ref().upper()).is_ok();
    if !may_go || devices::lu_inverse(ctx, a.reborrow()).is_none() {
        invert_triangle(ctx, a.reborrow(), Uplo::Upper, Diag::NonUnit)?;
        let mut buffer = scratch::<T>(n * n.min(ctx.parameters().lu.inverse_panel));
        divide_upper_by_lower(ctx, a.reborrow(), buffer.as_deref_mut().unwrap_or(spare));
    }
    let ctx = ctx.for_bytes(n * n * size_of::<T>());
    ctx.for_each(a.row_chunks(n.div_ceil(ctx.threads())), |mut rows| {
        (0..n).rev().for_each(|col| exchange_columns(ctx, rows.reborrow(), col, pivots.partner(col)));
    });
    Ok(())
}

/// Overwrites L and U, of order `SCALAR_ORDER` at most, with U⁻¹·L⁻¹, entry by entry.
#[inline(always)]
fn divide_small_factors<T: Scalar>(mut a: MatMut<T>) {
    invert_small_upper(a.reborrow(), Diag::NonUnit);
    // Backwards, the columns that a step needs are the first few, and their number is a constant.
    let (n, mut a, mut l) = (a.rows(), a.reverse(), [T::ZERO; SCALAR_ORDER]);
    assert!(a.cols() == n);
    unrolled!(col in 0..SCALAR_ORDER, while col < n, {
        for row in 0..col {
            l[row] = std::mem::replace(&mut a[(row, col)], T::ZERO);
        }
        for row in 0..n {
            let mut rest = a[(row, col)];
            for done in (0..col).rev() {
                rest -= a[(row, done)] * l[done];
            }
            a[(row, col)] = rest;
        }
    });
}

/// Overwrites `a`, which holds an upper U and a unit lower L, with U·L⁻¹. Each panel of L in turn makes way into `workspace`.
pub(super) fn divide_upper_by_lower<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, workspace: &mut [T]) {
    let n = a.rows();
    let width = workspace.len() / n;
    for first in (0..n).step_by(width).rev() {
        let cols = width.min(n - first);
        let (mut panel, solved) = a.col_range(first..n).split_at_col(cols);
        let mut l = MatMut::from_columns(workspace, n - first, cols, n - first);
        move_strictly_lower(ctx, l.reborrow(), panel.row_range(first..n));
        let (l11, l21) = l.as_ref().split_at_row(cols);
        gemm(ctx, panel.reborrow(), -T::ONE, solved.as_ref(), l21, T::ONE);
        trsm(ctx, Side::Right, T::ONE, l11.unit_lower(), panel);
    }
}

/// Leaves zeros behind.
fn move_strictly_lower<T: Scalar>(ctx: Ctx, to: MatMut<T>, from: MatMut<T>) {
    let ctx = ctx.for_bytes(to.rows() * to.cols() * size_of::<T>());
    let width = to.cols().div_ceil(ctx.threads());
    ctx.for_each(to.col_chunks(width).zip(from.col_chunks(width)).enumerate(), |(index, (mut to, mut from))| {
        for col in 0..to.cols() {
            let below = index * width + col + 1;
            let mut source = from.col(col).split_at(below).1;
            ctx.isa().copy_vector(to.col(col).split_at(below).1, source.as_ref());
            source.update(|_, _| T::ZERO);
        }
    });
}

/// B := A⁻¹·B, where one triangle of `factor` holds L or U with A = L·Lᴴ = Uᴴ·U.
pub fn cholesky_solve<T: Scalar>(ctx: Ctx, factor: MatRef<T>, uplo: Uplo, mut b: MatMut<T>) {
    if may_solve_on_devices(ctx, &b) && devices::cholesky_solve(ctx, factor, uplo, b.reborrow()).is_some() {
        return;
    }
    let l = if uplo == Uplo::Lower { factor } else { factor.adjoint() }.lower();
    if has_many_sides(ctx, b.as_ref()) {
        return solve_in_turn(ctx, &[], &[l, l.adjoint()], b);
    }
    solve_triangle(ctx, l, b.reborrow());
    solve_triangle(ctx, l.adjoint(), b);
}

/// Overwrites a Cholesky factor of A with the same triangle of A⁻¹.
pub fn cholesky_inverse<T: Scalar>(ctx: Ctx, mut factor: MatMut<T>, uplo: Uplo) -> Result<(), Singular> {
    if (1..=TINY_ORDER).contains(&factor.rows()) {
        check_diagonal(factor.as_ref().lower())?;
        with_constant_order(
            if uplo == Uplo::Upper { factor } else { factor.transpose() },
            Part::triangle(Uplo::Upper),
            #[inline(always)]
            |mut upper| {
                invert_small_upper(upper.reborrow(), Diag::NonUnit);
                small_upper_times_adjoint(upper);
            },
        );
        return Ok(());
    }
    let may_go = may_use_devices(ctx, [factor.rows(); 3]) && check_diagonal(factor.as_ref().lower()).is_ok();
    if !may_go || devices::cholesky_inverse(ctx, factor.reborrow(), uplo).is_none() {
        invert_triangle(ctx, factor.reborrow(), uplo, Diag::NonUnit)?;
        triangle_times_adjoint(ctx, factor, uplo);
    }
    Ok(())
}
