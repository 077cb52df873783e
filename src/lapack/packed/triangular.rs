//! Solutions and products with a packed triangle, a panel of its stored columns at a time.

use super::storage::{Packed, panel_workspace, panels, split_panel};
use crate::blas::level2::{Band, tbsv};
use crate::context::Ctx;
use crate::dispatch::{gemm, trmm, trsm};
use crate::kernel::Action;
use crate::matrix::{Diag, MatMut, Scalar, Side, Uplo};

/// A packed triangle, its transpose or its adjoint.
#[derive(Clone, Copy)]
pub struct PackedTriangle<'a, T> {
    pub stored: Packed<&'a [T]>,
    pub diag: Diag,
    pub transposed: bool,
    pub conjugated: bool,
}

impl<'a, T: Scalar> PackedTriangle<'a, T> {
    pub fn new(stored: Packed<&'a [T]>, diag: Diag) -> Self {
        Self { stored, diag, transposed: false, conjugated: false }
    }

    pub fn adjoint(self) -> Self {
        Self { transposed: !self.transposed, conjugated: !self.conjugated, ..self }
    }

    pub(super) fn band(self) -> Band<'a, T> {
        let Packed { entries, order, uplo } = self.stored;
        Band::of_packed(entries, order, uplo).transpose_if(self.transposed).conj_if(self.conjugated)
    }

    /// B := A⁻¹·B or A·B. `workspace` holds a panel of `width` columns.
    pub(super) fn apply(self, ctx: Ctx, action: Action, mut b: MatMut<T>, width: usize, workspace: &mut [T]) {
        let (uplo, solves) = (self.stored.uplo, action == Action::Solve);
        let sign = if solves { -T::ONE } else { T::ONE };
        for cols in panels(self.stored.order, width, ((uplo == Uplo::Lower) != self.transposed) == solves) {
            let (rows, len) = (self.stored.rows_of(cols.clone()), cols.len());
            let (square, block) = split_panel(self.stored.unpack(ctx, [rows.clone(), cols], workspace), uplo, len);
            let triangle = square.as_ref().triangle(uplo, self.diag).conj_if(self.conjugated);
            let block = block.as_ref().conj_if(self.conjugated);
            let (mut own, mut others) = split_panel(b.row_range(rows), uplo, len);
            let with_triangle = |own: MatMut<T>| {
                let triangle = if self.transposed { triangle.transpose() } else { triangle };
                (if solves { trsm } else { trmm })(ctx, Side::Left, T::ONE, triangle, own);
            };
            // The block must meet solutions, or factors that are still unchanged.
            let is_triangle_first = solves != self.transposed;
            if is_triangle_first {
                with_triangle(own.reborrow());
            }
            if self.transposed {
                gemm(ctx, own.reborrow(), sign, block.transpose(), others.as_ref(), T::ONE);
            } else {
                gemm(ctx, others.reborrow(), sign, block, own.as_ref(), T::ONE);
            }
            if !is_triangle_first {
                with_triangle(own);
            }
        }
    }
}

/// B := A⁻¹·B
pub fn solve<T: Scalar>(ctx: Ctx, a: PackedTriangle<T>, b: MatMut<T>) {
    let (limits, order) = (&ctx.parameters().packed, a.stored.order);
    let width = limits.panel.min(order);
    if b.is_empty() {
        return;
    }
    if b.cols() > limits.single_sides
        && let Some(mut workspace) = panel_workspace::<T>(order, width)
    {
        return a.apply(ctx, Action::Solve, b, width, &mut workspace);
    }
    let ctx = ctx.for_bytes(size_of_val(a.stored.entries).saturating_mul(b.cols()));
    ctx.for_each(b.col_chunks(1), |x| tbsv(ctx, x.into_col(0), a.band(), a.diag));
}

/// B := A⁻¹·B, where `factor` holds L or U with A = L·Lᴴ = Uᴴ·U.
pub fn cholesky_solve<T: Scalar>(ctx: Ctx, factor: Packed<&[T]>, mut b: MatMut<T>) {
    let stored = PackedTriangle::new(factor, Diag::NonUnit);
    let l = if factor.uplo == Uplo::Lower { stored } else { stored.adjoint() };
    solve(ctx, l, b.reborrow());
    solve(ctx, l.adjoint(), b);
}
