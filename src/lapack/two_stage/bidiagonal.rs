//! A tall matrix to a real upper bidiagonal one, A = Q·B·Pᴴ.

use super::Sweeps;
use super::panel::{small_workspace, triangularize};
use super::pipeline::{Hop, Pipeline, keep, record_workspace, reflector_workspace};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::lapack::householder::work_like;
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, Scalar, VecMut};

/// The memory of one reduction, and afterwards the second stage's part of Q and conj(P).
pub struct BidiagonalStages<T> {
    order: usize,
    width: usize,
    workspace: Scratch<T>,
    records: Option<Scratch<T>>,
}

impl<T: Scalar> BidiagonalStages<T> {
    /// Gives `None` if memory is short.
    pub fn new(ctx: Ctx, rows: usize, order: usize, keeps_bases: bool) -> Option<Self> {
        let width = ctx.parameters().band.width.min(order).max(2);
        let len = 3 * width * compact_stride::<T>(rows) + small_workspace(width) + reflector_workspace(order, width);
        let records = if keeps_bases { Some(ctx.shared_scratch(2 * record_workspace(order, width))?) } else { None };
        Some(Self { order, width, workspace: scratch(len)?, records })
    }

    /// Reduces `a`, which is in range. If the bases are kept, the first stage's reflectors are left outside the band.
    pub fn reduce(&mut self, ctx: Ctx, mut a: MatMut<T>, d: &mut [T::Real], e: &mut [T::Real], taus: [&mut [T]; 2]) {
        let (order, width, height) = (self.order, self.width, 3 * self.width);
        let [mut left, mut right] = if self.records.is_some() { taus } else { Default::default() };
        let mut rest = a.reborrow();
        while rest.cols() > 0 {
            clear_columns(ctx, &mut rest, width, &mut left, &mut self.workspace);
            if rest.cols() > 0 {
                rest = rest.transpose();
                clear_columns(ctx, &mut rest, width, &mut right, &mut self.workspace);
                rest = rest.transpose();
            }
        }

        // Each column has its diagonal entry after two widths of room.
        let (entries, reflectors) = self.workspace.split_at_mut(height * order);
        for (col, column) in entries.chunks_mut(height).enumerate() {
            let above = width.min(col);
            column.fill(T::ZERO);
            let inside = VecMut::from_slice(&mut column[2 * width - above..=2 * width]);
            ctx.isa().copy_vector(inside, a.as_ref().col(col).range(col - above..col + 1));
        }
        let records = self.records.as_deref_mut().unwrap_or_default();
        let records = records.split_at_mut(records.len() / 2).into();
        Pipeline { entries, order, width, height, reflectors, records }.run(ctx, |ctx, hop| chase(ctx, hop, width));
        d.iter_mut().zip(entries.chunks(height)).for_each(|(d, column)| *d = column[2 * width].re());
        e.iter_mut().zip(entries.chunks(height).skip(1)).for_each(|(e, column)| *e = column[2 * width - 1].re());
    }

    pub fn bases(&self) -> [Sweeps<'_, T>; 2] {
        let records = self.records.as_deref().expect("the reflectors were kept");
        let (left, right) = records.split_at(records.len() / 2);
        [left, right].map(|records| Sweeps { order: self.order, width: self.width, records })
    }
}

/// Multiplies from the left so that up to `width` columns become triangular, and cuts those off.
fn clear_columns<T: Scalar>(ctx: Ctx, a: &mut MatMut<T>, width: usize, taus: &mut &mut [T], workspace: &mut [T]) {
    let (rows, panel) = (a.rows(), a.take_cols(width.min(a.cols())));
    let (width, stride, count) = (panel.cols(), compact_stride::<T>(rows), panel.cols().min(rows));
    let (tall, workspace) = workspace.split_at_mut((width + count) * stride);
    let (products, small) = workspace.split_at_mut(count * a.cols());
    let (mut v, mut vt) = MatMut::from_columns(tall, rows, width + count, stride).split_at_col(width);
    triangularize(ctx, panel, v.reborrow(), vt.reborrow(), taus, small);
    let mut products = work_like(a.as_ref(), products, count);
    gemm(ctx, products.reborrow(), T::ONE, vt.as_ref().adjoint(), a.as_ref(), T::ZERO);
    gemm(ctx, a.reborrow(), -T::ONE, v.as_ref().col_range(0..count), products.as_ref(), T::ONE);
}

/// The block above a diagonal one fills up and has its first row cleared, and then the diagonal one its first column.
fn chase<T: Scalar>(
    ctx: Ctx,
    Hop { entries, is_first, remaining, mut incoming, mut outgoing, records: [left, right] }: Hop<T>,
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
    keep(left, *outgoing.tau, outgoing.v);
    keep(right, *incoming.tau, incoming.v);
}
