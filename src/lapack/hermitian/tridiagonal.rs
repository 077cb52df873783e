//! Eigenvalues and eigenvectors of a real tridiagonal matrix.

use super::divide::Solver;
use super::iteration::diagonalize;
use super::{NotConverged, Selection};
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::lapack::copies::copy_shared;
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
    if !d.iter().chain(&*e).all(|entry| entry.abs() <= T::Real::MAX) {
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
            let Some((solver, mut room)) = solver.zip(scratch::<T>(order * (order + order.min(BATCH_ROWS)))) else {
                return diagonalize(ctx.isa(), d, e, z);
            };
            let (vectors, room) = room.split_at_mut(order * order);
            let mut vectors = MatMut::from_columns(vectors, order, order, order);
            solver.solve(ctx, (d, e), Selection::All, Some(vectors.reborrow()))?;
            for rows in z.row_chunks(BATCH_ROWS) {
                let mut copy = MatMut::from_columns(room, rows.rows(), order, rows.rows());
                copy_shared(ctx, copy.reborrow(), rows.as_ref());
                gemm(ctx, rows, T::ONE, copy.as_ref(), vectors.as_ref(), T::ZERO);
            }
            Ok(())
        }
    }
}
