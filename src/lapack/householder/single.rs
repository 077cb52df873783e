//! Making and applying one reflector.

use super::block::Direction;
use crate::blas::level1::{axpy, copy, dot, scal, scal_real};
use crate::blas::level2::{gemv, ger};
use crate::context::Ctx;
use crate::factor::reflect_short;
use crate::kernel::{Reflector, SHORT_REFLECTOR};
use crate::lapack::scaling::unit_of;
use crate::matrix::{MatMut, Real, Scalar, VecMut, VecRef};

/// Overwrites `alpha` with the real beta and `tail` with v's, so that Hᴴ takes the vector to beta·e₀. Gives tau.
#[inline]
pub fn annihilate<T: Scalar>(ctx: Ctx, alpha: &mut T, tail: VecMut<T>) -> T {
    let squares = ctx.isa().sum_scaled_squares(tail.as_ref(), T::Real::ONE);
    let Some(Reflector { beta, tau, factor }) = Reflector::from_squares(*alpha, squares) else {
        return Reflector::make_with_care(alpha, tail);
    };
    *alpha = beta;
    scal(ctx, tail, factor);
    tau
}

/// As [`annihilate`], with a beta that is not negative.
pub fn annihilate_to_positive<T: Scalar>(ctx: Ctx, alpha: &mut T, mut tail: VecMut<T>) -> T {
    let largest = ctx.isa().largest_part(tail.as_ref()).max(alpha.re().abs()).max(alpha.im().abs());
    let (unit, zero) = (unit_of(largest), T::Real::ZERO);
    scal_real(ctx, tail.reborrow(), T::Real::ONE / unit);
    let (head, squares) = (alpha.scale(T::Real::ONE / unit), ctx.isa().sum_scaled_squares(tail.as_ref(), T::Real::ONE));
    // v grows as the tail shrinks, so a tail that rounding cannot see counts as zero.
    let is_negligible = squares <= head.abs2() * (T::Real::EPSILON * T::Real::from_f64(0.5)).abs2();
    let others = head.im().abs2() + if is_negligible { zero } else { squares };
    let norm = (head.re().abs2() + others).sqrt();
    *alpha = T::from_real(norm * unit);
    if is_negligible {
        tail.update(|_, _| T::ZERO);
    }
    if norm == zero {
        return T::ZERO;
    }
    // alpha - beta, without cancellation.
    let sum = head.re().abs() + norm;
    let gap = T::from_parts(if head.re() > zero { -others / sum } else { -sum }, head.im());
    if !is_negligible {
        scal(ctx, tail, T::ONE.divide(gap));
    }
    T::ZERO - gap.divide(T::from_real(norm))
}

/// C := (I - tau·v·vᴴ)·C, where v is a one followed by `tail`.
#[inline(always)]
pub fn reflect<T: Scalar>(ctx: Ctx, c: MatMut<T>, tau: T, tail: VecRef<T>) {
    reflect_toward(ctx, Direction::Forward, c, tau, tail);
}

/// As [`reflect`]. Going backward, the one follows the tail.
#[inline(always)]
pub(super) fn reflect_toward<T: Scalar>(ctx: Ctx, direction: Direction, mut c: MatMut<T>, tau: T, tail: VecRef<T>) {
    if tau == T::ZERO || c.cols() == 0 {
        return;
    }
    if c.rows() <= SHORT_REFLECTOR && c.cols() <= 64 {
        let (c, tail) = if direction == Direction::Forward { (c, tail) } else { (c.reverse(), tail.reverse()) };
        return reflect_short(c, tau, tail);
    }
    reflect_with_kernels(ctx, direction, c.reborrow(), tau, tail.afresh());
}

#[inline(never)]
fn reflect_with_kernels<T: Scalar>(ctx: Ctx, direction: Direction, c: MatMut<T>, tau: T, tail: VecRef<T>) {
    let (head, rest) = split_head(c, direction);
    if rest.cols() == 1 {
        let (mut head, rest) = (head.into_col(0), rest.into_col(0));
        let weight = tau * (head[0] + dot(ctx, tail.conj_if(true), rest.as_ref()));
        head[0] -= weight;
        return axpy(ctx, rest, -weight, tail);
    }
    reflect_rows(ctx, head, rest, tau, tail, &mut [T::ZERO; 64]);
}

/// The row that meets the one in v, and the others.
#[inline(always)]
fn split_head<T: Scalar>(mut c: MatMut<T>, direction: Direction) -> (MatMut<T>, MatMut<T>) {
    if direction == Direction::Forward {
        return c.split_at_row(1);
    }
    let rest = c.take_rows(c.rows() - 1);
    (c, rest)
}

/// Reflects `rest`, which meets `tail`, and `head`, whose row meets a one in v. With no such row, v is all tail.
///
/// As many columns go at once as there is `workspace` for.
pub fn reflect_rows<T: Scalar>(
    ctx: Ctx,
    head: MatMut<T>,
    rest: MatMut<T>,
    tau: T,
    tail: VecRef<T>,
    workspace: &mut [T],
) {
    for (mut head, rest) in head.col_chunks(workspace.len()).zip(rest.col_chunks(workspace.len())) {
        let mut products = VecMut::from_slice(&mut workspace[..rest.cols()]);
        let has_head = head.rows() > 0;
        if has_head {
            copy(ctx, products.reborrow(), head.as_ref().row(0));
        }
        if !tail.is_empty() {
            let beta = if has_head { T::ONE } else { T::ZERO };
            gemv(ctx, products.reborrow(), T::ONE, rest.as_ref().transpose(), tail.conj_if(true), beta);
            ger(ctx, rest, -tau, tail, products.as_ref());
        }
        if has_head {
            axpy(ctx, head.row(0), -tau, products.as_ref());
        }
    }
}

/// C := (I - tau·v·vᴴ)·C, passing over zeros at the end of v and zero columns at the end of C.
///
/// With a direction, v's first or last element stands for a one. `workspace` has a number for each column.
#[inline]
pub fn reflect_trimmed<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    tau: T,
    v: VecRef<T>,
    unit: Option<Direction>,
    workspace: &mut [T],
) {
    if tau == T::ZERO || c.is_empty() {
        return;
    }
    let ((head, mut rest), tail) = match unit {
        Some(direction) => (split_head(c, direction), v.range(direction.span(1..v.len(), v.len()))),
        None => (c.split_at_row(0), v),
    };
    let is_nonzero = |entry: T| entry != T::ZERO;
    let end = tail.iter().rposition(is_nonzero).map_or(0, |last| last + 1);
    let start = tail.range(0..end).iter().position(is_nonzero).filter(|_| unit == Some(Direction::Backward));
    let (tail, rest) = (tail.range(start.unwrap_or(0)..end), rest.row_range(start.unwrap_or(0)..end));
    let is_used = |&col: &usize| head.as_ref().col(col).iter().chain(rest.as_ref().col(col).iter()).any(is_nonzero);
    let Some(cols) = (0..rest.cols()).rfind(is_used).map(|last| last + 1) else { return };
    let (head, rest) = (head.split_at_col(cols).0, rest.split_at_col(cols).0);

    let (column_bytes, cached) = (rest.rows() * size_of::<T>(), ctx.limits().core_cache_bytes);
    let team = ctx.for_bytes(column_bytes * cols);
    if column_bytes * cols <= cached || rest.as_ref().row_stride() != 1 || cols < 8 * team.threads() {
        return reflect_rows(ctx, head, rest, tau, tail, workspace);
    }
    // Columns that are updated while they are still in cache come from memory only once.
    let (share, width) = (cols.div_ceil(team.threads()), (cached / 2 / column_bytes).next_multiple_of(8).max(8));
    let shares = head.col_chunks(share).zip(rest.col_chunks(share)).zip(workspace.chunks_mut(share));
    team.for_each(shares, |((head, rest), workspace)| {
        let width = width.min(workspace.len());
        reflect_rows(ctx.sequential(), head, rest, tau, tail, &mut workspace[..width]);
    });
}
