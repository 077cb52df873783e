//! [R₁ R₂] = [T 0]·Z, for an upper triangular R₁ and T and a unitary Z.
//!
//! The work is on the transpose, whose column i loses its part in R₂ᵀ to a reflector Hᵢ that has its one in row i.
//! The last column goes first, so Zᵀ = ···H₂·H₁.

use crate::context::Ctx;
use crate::lapack::householder::{BlockReflector, annihilate, block_width, reflect_rows, work_like};
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Scalar};

/// Overwrites R₁ with T, and each row of R₂ with the tail of its reflector.
pub fn close_trapezoid<T: Scalar>(ctx: Ctx, r: MatMut<T>, tau: &mut [T]) {
    let (mut a, rank) = (r.transpose(), tau.len());
    let (width, mut workspace) = blocking(ctx, a.as_ref(), rank);
    for first in (0..rank).step_by(width).rev() {
        let (end, rows) = (rank.min(first + width), a.rows());
        let (earlier, mut panel) = a.block(first..rows, 0..end).split_at_col(first);
        for col in (0..end - first).rev() {
            let (heads, tails) = panel.col_range(0..col + 1).split_at_row(rank - first);
            let (head, mut diagonal) = heads.into_block(col..col + 1, 0..col + 1).split_at_col(col);
            let (rest, mut tail) = tails.split_at_col(col);
            tau[first + col] = annihilate(ctx, &mut diagonal[(0, 0)], tail.col(0));
            reflect_rows(ctx, head, rest, tau[first + col].conj(), tail.as_ref().col(0), &mut [T::ZERO; 64]);
        }
        if let Some(workspace) = workspace.as_deref_mut().filter(|_| first > 0) {
            apply_block(ctx, panel.as_ref().split_at_row(rank - first).1, &tau[first..end], true, earlier, workspace);
        }
    }
}

/// X := Zᴴ·X, for the `r` and `tau` that `close_trapezoid` left.
pub fn apply_adjoint<T: Scalar>(ctx: Ctx, r: MatRef<T>, tau: &mut [T], mut x: MatMut<T>) {
    let (rank, rows) = (tau.len(), x.rows());
    let tails = r.adjoint().row_range(rank..rows);
    tau.iter_mut().for_each(|tau| *tau = tau.conj());
    if let (width, Some(mut workspace)) = blocking(ctx, r.transpose(), x.cols()) {
        for first in (0..rank).step_by(width) {
            let cols = first..rank.min(first + width);
            apply_block(
                ctx,
                tails.col_range(cols.clone()),
                &tau[cols],
                false,
                x.row_range(first..rows),
                &mut workspace,
            );
        }
        return;
    }
    let (mut heads, mut rest) = x.split_at_row(rank);
    for (row, &tau) in tau.iter().enumerate() {
        reflect_rows(ctx, heads.row_range(row..row + 1), rest.reborrow(), tau, tails.col(row), &mut [T::ZERO; 64]);
    }
}

/// How many of the reflectors `v` go together on `cols` columns, and the workspace for that. Without room, all are one panel.
fn blocking<T: Scalar>(ctx: Ctx, v: MatRef<T>, cols: usize) -> (usize, Option<Scratch<T>>) {
    let width = block_width(ctx, v, cols);
    let workspace = (width > 1).then(|| scratch(width * (width + cols))).flatten();
    (if workspace.is_some() { width } else { v.cols() }, workspace)
}

fn apply_block<T: Scalar>(ctx: Ctx, tails: MatRef<T>, tau: &[T], adjoint: bool, c: MatMut<T>, workspace: &mut [T]) {
    let (t, workspace) = workspace.split_at_mut(tau.len() * tau.len());
    let block = BlockReflector::of_tails(ctx, tails, tau, MatMut::from_columns(t, tau.len(), tau.len(), tau.len()));
    let work = work_like(c.as_ref(), &mut workspace[..tau.len() * c.cols()], tau.len());
    block.adjoint_if(adjoint).apply_shared(ctx, c, work);
}
