//! A Hermitian matrix to a real tridiagonal one with the same eigenvalues.

use super::panel::{small_room, triangularize};
use super::pipeline::{Hop, Pipeline, reflector_room};
use crate::blas::level2::{BandMut, symv, syr2};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::{gemm, gemm_triangle, symm};
use crate::lapack::copies::copy_shared;
use crate::lapack::steps::finish_w;
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar, Side, Symmetry, Uplo, VecMut, VecRef};

/// Destroys one triangle of `a`, which is in range. Gives `None`, having done nothing, if memory is short.
pub fn tridiagonal_form<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    uplo: Uplo,
    d: &mut [T::Real],
    e: &mut [T::Real],
) -> Option<()> {
    let (order, width) = (a.rows(), ctx.parameters().band.width.min(a.rows()).max(2));
    let (height, stride) = (2 * width + 1, compact_stride::<T>(order));
    let mut room = scratch::<T>(3 * width * stride + small_room(width) + reflector_room(order, width))?;
    // The transpose is the conjugate, which has the same eigenvalues.
    let mut a = if uplo == Uplo::Lower { a } else { a.transpose() };
    to_band(ctx, a.reborrow(), width, &mut room);

    let (entries, reflectors) = room.split_at_mut(height * order);
    for (col, column) in entries.chunks_mut(height).enumerate() {
        let (inside, outside) = column.split_at_mut((width + 1).min(order - col));
        ctx.isa().copy_vector(VecMut::from_slice(inside), a.as_ref().col(col).range(col..order.min(col + width + 1)));
        outside.fill(T::ZERO);
        inside[0] = T::from_real(inside[0].re());
    }
    Pipeline { entries, order, width, height, reflectors }.run(ctx, |ctx, hop| chase(ctx, hop, width));
    d.iter_mut().zip(entries.chunks(height)).for_each(|(d, column)| *d = column[0].re());
    e.iter_mut().zip(entries.chunks(height)).for_each(|(e, column)| *e = column[1].re());
    Some(())
}

/// Qᴴ·A·Q = A - V·Wᴴ - W·Vᴴ, where Y = A·V·T and W = Y - V·(V·T)ᴴ·Y/2. The lower band of `a` gets the result.
fn to_band<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, width: usize, room: &mut [T]) {
    let (order, one, stride) = (a.rows(), T::ONE, compact_stride::<T>(a.rows()));
    let (tall, small) = room.split_at_mut(3 * width * stride);
    (0..order).for_each(|index| a[(index, index)] = T::from_real(a[(index, index)].re()));
    while a.rows() > width {
        a.take_rows(width);
        let (panel, rows) = (a.take_cols(width), a.rows());
        let (count, mut all) = (width.min(rows), MatMut::from_columns(tall, rows, 3 * width, stride));
        let (v, mut vt) = all.reborrow().split_at_col(3 * width - count);
        triangularize(ctx, panel, v.split_at_col(width).0, vt.reborrow(), small);

        // W is followed by a second V, so that one product is the whole update.
        let (mut front, vt) = all.reborrow().split_at_col(3 * width - count);
        let (v, mut w) = (front.take_cols(count).into_ref(), front.take_cols(count));
        let mut square = MatMut::from_columns(small, count, count, count);
        symm(ctx, w.reborrow(), Side::Left, Symmetry::Hermitian, one, a.as_ref(), Uplo::Lower, vt.as_ref(), T::ZERO);
        gemm(ctx, square.reborrow(), one, vt.as_ref().adjoint(), w.as_ref(), T::ZERO);
        gemm(ctx, w, T::from_real(T::Real::from_f64(-0.5)), v, square.as_ref(), one);
        let (pair, mut rest) = all.reborrow().split_at_col(2 * count);
        copy_shared(ctx, rest.col_range(0..count), pair.as_ref().col_range(0..count));
        let (left, right) = (all.as_ref().col_range(0..2 * count), all.as_ref().col_range(count..3 * count));
        gemm_triangle(ctx, a.reborrow(), Uplo::Lower, -one, left, right.adjoint(), one);
    }
}

/// Reflects a diagonal block from both sides. The block below it fills up, and its first column is cleared again.
fn chase<T: Scalar>(ctx: Ctx, Hop { entries, is_first, remaining, mut incoming, mut outgoing }: Hop<T>, width: usize) {
    let (cols, (before, own)) = (width.min(remaining), entries.split_at_mut(2 * width + 1));
    if is_first {
        incoming.clear_first_column(ctx, VecMut::from_slice(&mut before[1..=cols]).into_column());
    }
    let (diagonal, mut below) = MatMut::from_columns(own, remaining.min(2 * width), cols, 2 * width).split_at_row(cols);
    if *incoming.tau != T::ZERO {
        let (v, mut w) = (VecRef::from_slice(&incoming.v[..cols]), VecMut::from_slice(&mut incoming.work[..cols]));
        symv(ctx, w.reborrow(), T::ONE, (diagonal.as_ref(), Uplo::Lower, Symmetry::Hermitian), v, T::ZERO);
        finish_w(ctx, w.reborrow(), *incoming.tau, v);
        syr2(ctx, BandMut::triangle(diagonal, Uplo::Lower), Symmetry::Hermitian, -T::ONE, v, w.as_ref());
    }
    if !below.is_empty() {
        incoming.apply_adjoint(ctx, below.reborrow().transpose(), true);
        outgoing.clear_first_column(ctx, below);
    }
}
