//! The kernels, as a core runs them.

use crate::blas::level3::{gemm, gemm_triangle, rank_k, symm, trmm, trsm};
use crate::context::Ctx;
use crate::device::{Breakdown, Element, Factor, Kernel, Loan};
use crate::factor;
use crate::matrix::{C32, C64, MatMut, MatRef, Matrix, Real, Scalar, Side, Symmetry, Uplo};

/// The columns that a core takes at a time from a task's row interchanges.
const SWAPPED_COLUMNS: usize = 64;

/// Runs a kernel on the calling thread. The reductions bring bodies of their own.
pub fn run_kernel(ctx: Ctx, kernel: &Kernel, operands: &mut [Loan]) -> Result<(), Breakdown> {
    let Some(Element::Scalar(precision)) = operands.last().map(|result| result.layout().element) else {
        unreachable!("a kernel's result is a matrix")
    };
    [run::<f32>, run::<f64>, run::<C32>, run::<C64>][precision as usize](ctx.sequential(), kernel, operands)
}

fn run<T: Scalar>(ctx: Ctx, kernel: &Kernel, operands: &mut [Loan]) -> Result<(), Breakdown> {
    let (result, others) = operands.split_last_mut().expect("a kernel has a result");
    let (mut result, input) = (result.matrix_mut::<T>(), |index: usize| others[index].matrix::<T>());
    let scalar = |C64 { re, im }| T::from_parts(T::Real::from_f64(re), T::Real::from_f64(im));
    let triangle = |Factor { uplo, form, diag, .. }| form.apply(input(0)).triangle(form.triangle(uplo), diag);
    match *kernel {
        Kernel::Gemm { a, b, alpha, beta, triangle } => {
            let (a, b) = (a.apply(input(0)), b.apply(input(1)));
            match triangle {
                Some(uplo) => gemm_triangle(ctx, result, uplo, scalar(alpha), a, b, scalar(beta)),
                None => gemm(ctx, result, scalar(alpha), a, b, scalar(beta)),
            }
        }
        Kernel::RankK { symmetry, uplo, a, alpha, beta } => {
            rank_k(ctx, result, uplo, symmetry, scalar(alpha), a.apply(input(0)), scalar(beta));
        }
        Kernel::Symm { symmetry, side, uplo, alpha, beta } => {
            symm(ctx, result, side, symmetry, scalar(alpha), input(0), uplo, input(1), scalar(beta));
        }
        Kernel::Add { alpha, beta } => {
            let (a, alpha, beta) = (input(0), scalar(alpha), scalar(beta));
            result.update(|row, col, old| alpha * a.get(row, col) + if beta == T::ZERO { beta } else { beta * old });
        }
        Kernel::Trsm { factor, alpha } => trsm(ctx, factor.side, scalar(alpha), triangle(factor), result),
        Kernel::Trmm { factor, alpha } => trmm(ctx, factor.side, scalar(alpha), triangle(factor), result),
        Kernel::Potrf { uplo } => {
            let outcome = factor::cholesky(ctx, if uplo == Uplo::Lower { result } else { result.transpose() });
            others[0].indices_mut()[0] = outcome.map_or_else(|minor| minor.order as u32, |()| 0);
            outcome.map_err(|_| Breakdown)?;
        }
        Kernel::LuPanel => {
            let pivots = others[0].indices_mut();
            factor::lu(ctx, result, pivots);
            pivots.iter_mut().for_each(|pivot| *pivot += 1);
        }
        Kernel::LuUpdate => lu_update(ctx, &others[..1], input(1), result),
        Kernel::LuSwap => swap_rows(ctx, others, result),
        Kernel::QrPanel => qr_panel(ctx, others[0].matrix_mut(), result),
        Kernel::QrFactors => qr_factors(ctx, input(0), input(1), result),
        Kernel::QrUpdate { side: Side::Left, adjoint } => qr_update(ctx, input(0), input(1), adjoint, result),
        // C Q is the transpose of conj(Q)ᴴ Cᵀ.
        Kernel::QrUpdate { side: Side::Right, adjoint } => {
            qr_update(ctx, input(0).conj_if(true), input(1).conj_if(true), !adjoint, result.transpose());
        }
        Kernel::Tridiagonal { .. } | Kernel::Bidiagonal => unreachable!("{kernel:?} has a body of its own"),
    }
    Ok(())
}

/// Applies the interchanges of consecutive panels, the first of which starts at the top of `a`.
///
/// A factorization ends with few such tasks, of very unequal lengths, so idle cores take some of the columns.
fn swap_rows<T: Scalar>(ctx: Ctx, panels: &[Loan], a: MatMut<T>) {
    let mut rows = Vec::new();
    for panel in panels {
        let top = rows.len() as u32;
        rows.extend(panel.indices().iter().map(|pivot| top + pivot - 1));
    }
    ctx.share(a.col_chunks(SWAPPED_COLUMNS), |columns| factor::swap_rows(ctx, columns, 0, &rows));
}

fn lu_update<T: Scalar>(ctx: Ctx, pivots: &[Loan], panel: MatRef<T>, mut columns: MatMut<T>) {
    swap_rows(ctx, pivots, columns.reborrow());
    let ((l11, l21), (mut u12, a22)) = (panel.split_at_row(panel.cols()), columns.split_at_row(panel.cols()));
    trsm(ctx, Side::Left, T::ONE, l11.unit_lower(), u12.reborrow());
    gemm(ctx, a22, -T::ONE, l21, u12.as_ref(), T::ONE);
}

fn qr_panel<T: Scalar>(ctx: Ctx, mut factors: MatMut<T>, mut panel: MatMut<T>) {
    let inner = factors.rows();
    let (mut tau, mut r) = (vec![T::ZERO; inner], Matrix::zeros(inner, inner));
    while panel.cols() > 0 {
        let width = inner.min(panel.cols());
        let (mut v, mut t) = (panel.take_cols(width), factors.take_cols(width).take_rows(width));
        let mut r = r.as_mut().into_block(0..width, 0..width);
        factor::qr_with_factor(ctx, v.reborrow(), &mut tau[..width], t.reborrow(), r.reborrow());
        v.row_range(0..width).update(|row, col, below| if row <= col { r[(row, col)] } else { below });
        qr_update(ctx, t.as_ref(), v.as_ref(), true, panel.reborrow());
        panel.take_rows(width);
    }
}

/// With D = diag(τ) and S the strict upper triangle of VᴴV, each slice has T = D (I + S D)⁻¹.
fn qr_factors<T: Scalar>(ctx: Ctx, tau: MatRef<T>, panel: MatRef<T>, factors: MatMut<T>) {
    let inner = factors.rows();
    for (index, t) in factors.col_chunks(inner).enumerate() {
        let (start, width) = (index * inner, t.cols());
        let (v1, v2) = panel.block(start..panel.rows(), start..start + width).split_at_row(width);
        let (mut t, mut gram) =
            (t.into_block(0..width, 0..width), Matrix::from_fn(width, width, |i, j| v1.unit_lower().get(i, j)));
        trmm(ctx, Side::Left, T::ONE, v1.unit_lower().adjoint(), gram.as_mut());
        rank_k(ctx, gram.as_mut(), Uplo::Upper, Symmetry::Hermitian, T::ONE, v2.adjoint(), T::ONE);
        gram.as_mut().update(|_, col, entry| entry * tau.get(start + col, 0));
        t.update(|row, col, _| if row == col { tau.get(start + col, 0) } else { T::ZERO });
        trsm(ctx, Side::Right, T::ONE, gram.as_ref().transpose().unit_lower().transpose(), t);
    }
}

/// C -= V T Vᴴ C, or the same with Tᴴ, for each slice in turn. R still lies above the top triangle of V.
fn qr_update<T: Scalar>(ctx: Ctx, factors: MatRef<T>, panel: MatRef<T>, adjoint: bool, mut c: MatMut<T>) {
    let (mut workspace, slices) = (Matrix::zeros(factors.rows(), c.cols()), panel.cols().div_ceil(factors.rows()));
    for start in (0..slices).map(|step| factors.rows() * if adjoint { step } else { slices - 1 - step }) {
        let end = panel.cols().min(start + factors.rows());
        let (v1, v2) = panel.block(start..panel.rows(), start..end).split_at_row(end - start);
        let (mut c1, mut c2) = c.row_range(start..panel.rows()).split_at_row(end - start);
        let (t, mut work) =
            (factors.block(0..end - start, start..end).upper(), workspace.as_mut().take_rows(end - start));
        ctx.isa().copy(work.reborrow(), c1.as_ref());
        trmm(ctx, Side::Left, T::ONE, v1.unit_lower().adjoint(), work.reborrow());
        gemm(ctx, work.reborrow(), T::ONE, v2.adjoint(), c2.as_ref(), T::ONE);
        trmm(ctx, Side::Left, T::ONE, if adjoint { t.adjoint() } else { t }, work.reborrow());
        gemm(ctx, c2.reborrow(), -T::ONE, v2, work.as_ref(), T::ONE);
        trmm(ctx, Side::Left, T::ONE, v1.unit_lower(), work.reborrow());
        c1.update(|row, col, value| value - work[(row, col)]);
    }
}
