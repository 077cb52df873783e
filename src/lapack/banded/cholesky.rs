//! A = L·Lᴴ in a band: in scalars, in vectors or by panels, as its width suits.

use std::ops::ControlFlow;

use super::panels::{self, Panel, Steps};
use crate::blas::level3::{gemm_triangle, trsm};
use crate::context::Ctx;
use crate::factor::{self, NotPositive};
use crate::kernel::banded::{BandedMut, SCALAR_WIDTH};
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar, Side, Uplo};

/// Overwrites the triangle whose diagonals are the rows of `array` with L or U, where A = L·Lᴴ = Uᴴ·U.
pub fn cholesky<T: Scalar>(ctx: Ctx, array: MatMut<T>, uplo: Uplo) -> Result<(), NotPositive> {
    let (isa, mut a) = (ctx.isa(), BandedMut::lower_triangle(array, uplo));
    let outcome = |failure: Option<usize>| failure.map_or(Ok(()), |col| Err(NotPositive { order: col + 1 }));
    if a.below() >= ctx.parameters().band_solver.blocked_cholesky_width {
        let mut failure = None;
        let finished = |panel: &Panel<T>| {
            failure = panel.failure;
            if failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        if panels::run(ctx, &Blocked, a.reborrow(), finished).is_some() {
            return outcome(failure);
        }
    } else if a.below() > SCALAR_WIDTH
        && let Some(mut workspace) = scratch::<T>(isa.cholesky_ring_len::<T>(a.below()))
    {
        return outcome(isa.left_looking_cholesky(a, &mut workspace));
    }
    let mut col = 0;
    while col < a.rows() {
        col = isa.narrow_cholesky(a.reborrow(), col);
        eliminate(&mut a, col)?;
        col += 1;
    }
    Ok(())
}

/// The textbook step, for any width and any pivot.
fn eliminate<T: Scalar>(a: &mut BandedMut<T>, col: usize) -> Result<(), NotPositive> {
    let (pivot, end) = (a[(col, col)].re(), a.rows_of(col).end);
    let is_positive = pivot > T::Real::ZERO;
    if !is_positive {
        a[(col, col)] = T::from_real(pivot);
        return Err(NotPositive { order: col + 1 });
    }
    a[(col, col)] = T::from_real(pivot.sqrt());
    let inverse = T::Real::ONE / pivot.sqrt();
    (col + 1..end).for_each(|row| a[(row, col)] = a[(row, col)].scale(inverse));
    for later in col + 1..end {
        let factor = a[(later, col)].conj();
        (later..end).for_each(|row| a[(row, later)] = a[(row, later)] - a[(row, col)] * factor);
    }
    Ok(())
}

struct Blocked;

impl<T: Scalar> Steps<T> for Blocked {
    const TAPERS: bool = true;

    fn factor(&self, ctx: Ctx, a: &mut BandedMut<T>, panel: &mut Panel<T>, _: usize) {
        panel.load(ctx.isa(), a);
        let width = panel.cols.len();
        let (mut l11, l21) = panel.entries_and_pivots().0.split_at_row(width);
        let outcome = factor::cholesky(ctx.sequential(), l11.reborrow());
        if outcome.is_ok() {
            trsm(ctx, Side::Right, T::ONE, l11.as_ref().lower().adjoint(), l21);
        }
        panel.store(ctx.isa(), a);
        (panel.failure, panel.reach.end) =
            (outcome.err().map(|minor| panel.cols.start + minor.order - 1), panel.bottom);
    }

    fn update(&self, ctx: Ctx, mut a: BandedMut<T>, panel: &Panel<T>) {
        let left = panel.entries().split_at_row(a.cols().start - panel.cols.start).1;
        let right = left.row_range(0..a.cols().len()).adjoint();
        gemm_triangle(ctx, a.trapezoid(panel.bottom), Uplo::Lower, -T::ONE, left, right, T::ONE);
    }
}
