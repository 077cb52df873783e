//! A tall matrix to a real upper bidiagonal one with the same singular values.

use super::panel::{small_workspace, triangularize};
use super::pipeline::{Hop, Pipeline, reflector_workspace};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::lapack::householder::work_like;
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar, VecMut};

/// Destroys `a`, which is in range. Gives `None`, having done nothing, if memory is short.
pub fn bidiagonal_form<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, d: &mut [T::Real], e: &mut [T::Real]) -> Option<()> {
    let (order, width) = (a.cols(), ctx.parameters().band.width.min(a.cols()).max(2));
    let (height, stride) = (3 * width, compact_stride::<T>(a.rows()));
    let mut workspace = scratch::<T>(3 * width * stride + small_workspace(width) + reflector_workspace(order, width))?;
    let mut rest = a.reborrow();
    while rest.cols() > 0 {
        clear_columns(ctx, &mut rest, width, &mut workspace);
        if rest.cols() > 0 {
            rest = rest.transpose();
            clear_columns(ctx, &mut rest, width, &mut workspace);
            rest = rest.transpose();
        }
    }

    // Each column has its diagonal entry after two widths of room.
    let (entries, reflectors) = workspace.split_at_mut(height * order);
    for (col, column) in entries.chunks_mut(height).enumerate() {
        let above = width.min(col);
        column.fill(T::ZERO);
        let inside = VecMut::from_slice(&mut column[2 * width - above..=2 * width]);
        ctx.isa().copy_vector(inside, a.as_ref().col(col).range(col - above..col + 1));
    }
    Pipeline { entries, order, width, height, reflectors, records: &mut [] }
        .run(ctx, |ctx, hop| chase(ctx, hop, width));
    d.iter_mut().zip(entries.chunks(height)).for_each(|(d, column)| *d = column[2 * width].re());
    e.iter_mut().zip(entries.chunks(height).skip(1)).for_each(|(e, column)| *e = column[2 * width - 1].re());
    Some(())
}

/// Multiplies from the left so that up to `width` columns become triangular, and cuts those off.
fn clear_columns<T: Scalar>(ctx: Ctx, a: &mut MatMut<T>, width: usize, workspace: &mut [T]) {
    let (rows, panel) = (a.rows(), a.take_cols(width.min(a.cols())));
    let (width, stride, count) = (panel.cols(), compact_stride::<T>(rows), panel.cols().min(rows));
    let (tall, workspace) = workspace.split_at_mut((width + count) * stride);
    let (products, small) = workspace.split_at_mut(count * a.cols());
    let (mut v, mut vt) = MatMut::from_columns(tall, rows, width + count, stride).split_at_col(width);
    triangularize(ctx, panel, v.reborrow(), vt.reborrow(), small);
    let mut products = work_like(a.as_ref(), products, count);
    gemm(ctx, products.reborrow(), T::ONE, vt.as_ref().adjoint(), a.as_ref(), T::ZERO);
    gemm(ctx, a.reborrow(), -T::ONE, v.as_ref().col_range(0..count), products.as_ref(), T::ONE);
}

/// The block above a diagonal one fills up and has its first row cleared, and then the diagonal one its first column.
fn chase<T: Scalar>(
    ctx: Ctx,
    Hop { entries, is_first, remaining, mut incoming, mut outgoing, .. }: Hop<T>,
    width: usize,
) {
    let cols = width.min(remaining);
    let mut both = MatMut::from_columns(&mut entries[4 * width..], width + cols, cols, 3 * width - 1);
    if is_first {
        both.take_rows(width - 1);
    } else {
        incoming.apply_adjoint(ctx, both.row_range(0..width), false);
    }
    incoming.clear_first_column(ctx, both.reborrow().transpose());
    outgoing.clear_first_column(ctx, both.row_range(both.rows() - cols..both.rows()));
}
