//! Writes Q out in the place of its reflectors.

use super::block::{BlockReflector, Direction, share_columns};
use super::sequence::{Reflectors, block_width};
use super::single::reflect;
use crate::blas::level1::scal;
use crate::context::Ctx;
use crate::dispatch::{may_use_devices, trmm};
use crate::lapack::copies::clear_shared;
use crate::lapack::devices;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Side};

/// Overwrites `a`, which is no wider than tall and starts with the reflectors, with the first columns of their product.
///
/// The reflectors are applied to the identity from last to first, so that each meets only rows and columns past its own.
pub fn generate_q<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &[T]) {
    let (m, n, count) = (a.rows(), a.cols(), tau.len());
    assert!(count <= n && n <= m);
    if may_use_devices(ctx, [m, n, count]) && devices::generate_q(ctx, a.reborrow(), tau).is_some() {
        return;
    }
    clear_shared(ctx, a.col_range(count..n));
    (count..n).for_each(|col| a[(col, col)] = T::ONE);
    let width = block_width(ctx, a.as_ref().col_range(0..count), n);
    let Some(mut workspace) = (width > 1).then(|| scratch::<T>(width * (count + width))).flatten() else {
        return generate_singly(ctx, a.reborrow(), tau);
    };
    let (factors, workspace) = workspace.split_at_mut(width * count);
    let mut factors = MatMut::from_columns(factors, width, count, width);
    Reflectors { v: a.as_ref().col_range(0..count), tau }.form_factors(ctx, factors.reborrow(), Direction::Forward);
    for first in (0..count).step_by(width).rev() {
        let order = width.min(count - first);
        let t = factors.as_ref().block(0..order, first..first + order);
        let (v, later) = a.block(first..m, first..n).split_at_col(order);
        let (block, (top, bottom)) =
            (BlockReflector::new(v.as_ref(), t, Direction::Forward), later.split_at_row(order));
        share_columns(ctx, bottom, top, order, |ctx, bottom, top| block.apply_to_lower_rows(ctx, top, bottom));
        generate_block(ctx, v, t, MatMut::from_columns(workspace, order, order, order));
    }
}

/// Overwrites a square matrix with the product of reflectors whose vectors start below the diagonal.
pub fn generate_past_first<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &[T]) {
    let order = a.rows();
    for col in (1..order).rev() {
        let (left, mut right) = a.block(col + 1..order, col - 1..col + 1).split_at_col(1);
        ctx.isa().copy_vector(right.col(0), left.as_ref().col(0));
    }
    (1..order).for_each(|index| (a[(0, index)], a[(index, 0)]) = (T::ZERO, T::ZERO));
    a[(0, 0)] = T::ONE;
    generate_q(ctx, a.into_block(1..order, 1..order), &tau[..order - 1]);
}

/// Overwrites V with the first columns of I - V·T·Vᴴ.
fn generate_block<T: Scalar>(ctx: Ctx, v: MatMut<T>, t: MatRef<T>, mut work: MatMut<T>) {
    let (mut v1, v2) = v.split_at_row(t.rows());
    work.update(|row, col, _| t.upper().get(row, col));
    trmm(ctx, Side::Right, -T::ONE, v1.as_ref().unit_lower().adjoint(), work.reborrow());
    trmm(ctx, Side::Right, T::ONE, work.as_ref().upper(), v2);
    trmm(ctx, Side::Left, T::ONE, v1.as_ref().unit_lower(), work.reborrow());
    ctx.isa().copy(v1.reborrow(), work.as_ref());
    (0..t.rows()).for_each(|index| v1[(index, index)] += T::ONE);
}

/// The way for small matrices, and for any matrix when there is no scratch memory.
#[inline(always)]
fn generate_singly<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &[T]) {
    let (m, n) = (a.rows(), a.cols());
    for (col, &tau) in tau.iter().enumerate().rev() {
        let (v, mut later) = a.block(col..m, col..n).split_at_col(1);
        let (mut head, tail) = v.into_col(0).split_at(1);
        later.row(0).update(|_, _| T::ZERO);
        reflect(ctx, later, tau, tail.as_ref());
        scal(ctx, tail, -tau);
        head[0] = T::ONE - tau;
    }
}
