//! Eigenvalues and eigenvectors of a real tridiagonal matrix.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::divide::Solver;
use super::grading::is_graded;
use super::iteration::diagonalize;
use super::{NotConverged, Selection};
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::kernel::simd::MAX_LANES;
use crate::lapack::copies::{copy_shared, set_identity_shared};
use crate::lapack::vectors::{no_rows, set_identity};
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar};

/// The rows of Z that are multiplied by the eigenvectors at once.
const BATCH_ROWS: usize = 1024;

pub enum TridiagonalVectors<'a, T> {
    None,
    /// The matrix gets the eigenvectors.
    Write(MatMut<'a, T>),
    /// The matrix is multiplied by them.
    Multiply(MatMut<'a, T>),
}

/// Overwrites the diagonal `d` with the eigenvalues, in ascending order. `e` is destroyed.
pub fn tridiagonal_eigen<T: Scalar>(
    ctx: Ctx,
    d: &mut [T::Real],
    e: &mut [T::Real],
    vectors: TridiagonalVectors<T>,
) -> Result<(), NotConverged> {
    let order = d.len();
    if !are_finite(d, e) {
        return Err(NotConverged);
    }
    if order == 0 {
        return Ok(());
    }
    let solver = Solver::new(ctx, order, !matches!(vectors, TridiagonalVectors::None));
    match (vectors, solver) {
        (TridiagonalVectors::None, Some(solver)) => solver.solve::<T>(ctx, (d, e), Selection::All, None).map(drop),
        (TridiagonalVectors::None, None) => diagonalize(ctx.isa(), d, e, no_rows::<T>(order)),
        (TridiagonalVectors::Write(z), Some(solver)) => solver.solve(ctx, (d, e), Selection::All, Some(z)).map(drop),
        (TridiagonalVectors::Write(mut z), None) => {
            set_identity(z.reborrow(), 0);
            diagonalize(ctx.isa(), d, e, z)
        }
        (TridiagonalVectors::Multiply(z), solver) => {
            let Some((solver, mut workspace)) = solver.zip(scratch::<T>(order * (order + order.min(BATCH_ROWS))))
            else {
                return diagonalize(ctx.isa(), d, e, z);
            };
            let (vectors, workspace) = workspace.split_at_mut(order * order);
            let mut vectors = MatMut::from_columns(vectors, order, order, order);
            solver.solve(ctx, (d, e), Selection::All, Some(vectors.reborrow()))?;
            for rows in z.row_chunks(BATCH_ROWS) {
                let mut copy = MatMut::from_columns(workspace, rows.rows(), order, rows.rows());
                copy_shared(ctx, copy.reborrow(), rows.as_ref());
                gemm(ctx, rows, T::ONE, copy.as_ref(), vectors.as_ref(), T::ZERO);
            }
            Ok(())
        }
    }
}

/// As [`tridiagonal_eigen`], but a graded matrix takes the QR iteration, which as a rule keeps its small eigenvalues.
pub fn careful_tridiagonal_eigen<T: Scalar>(
    ctx: Ctx,
    d: &mut [T::Real],
    e: &mut [T::Real],
    vectors: TridiagonalVectors<T>,
) -> Result<(), NotConverged> {
    let order = d.len();
    if order == 0 || !are_finite(d, e) || (order > ctx.parameters().eigen.leaf && !is_graded(d, e)) {
        return tridiagonal_eigen(ctx, d, e, vectors);
    }
    let z = match vectors {
        TridiagonalVectors::None => no_rows(order),
        TridiagonalVectors::Multiply(z) => z,
        TridiagonalVectors::Write(mut z) => {
            set_identity_shared(ctx, z.reborrow());
            z
        }
    };
    // Each thread repeats the iteration for rows of its own.
    let ctx = ctx.for_flops::<T>(z.rows() as f64 * order as f64 * order as f64);
    let Some(mut workspace) = (ctx.threads() > 1).then(|| scratch::<T::Real>(2 * order * ctx.threads())).flatten()
    else {
        return diagonalize(ctx.isa(), d, e, z);
    };
    let (height, has_failed) =
        (z.rows().div_ceil(ctx.threads()).next_multiple_of(2 * MAX_LANES), AtomicBool::new(false));
    ctx.for_each(z.row_chunks(height).zip(workspace.chunks_mut(2 * order)), |(rows, workspace)| {
        let (own_d, own_e) = workspace[..2 * order - 1].split_at_mut(order);
        own_d.copy_from_slice(d);
        own_e.copy_from_slice(e);
        has_failed.fetch_or(diagonalize(ctx.isa(), own_d, own_e, rows).is_err(), Relaxed);
    });
    d.copy_from_slice(&workspace[..order]);
    if has_failed.into_inner() { Err(NotConverged) } else { Ok(()) }
}

fn are_finite<R: Real>(d: &[R], e: &[R]) -> bool {
    d.iter().chain(e).all(|entry| entry.abs() <= R::MAX)
}
