//! The inverse of a packed triangle, and of the matrix whose Cholesky factor it is.

use super::in_place;
use super::storage::{Packed, Workspaces, panels, split_panel};
use super::triangular::PackedTriangle;
use crate::context::Ctx;
use crate::dispatch::{gemm, rank_k, trmm, trsm};
use crate::kernel::Action;
use crate::lapack::{Singular, invert_triangle, triangle_times_adjoint};
use crate::matrix::{Diag, Scalar, Side, Symmetry, Uplo};

/// Overwrites `a` with its inverse. A singular one is left as it is.
pub fn invert<T: Scalar>(ctx: Ctx, a: &mut Packed<&mut [T]>, diag: Diag) -> Result<(), Singular> {
    if diag == Diag::NonUnit {
        a.check_diagonal()?;
    }
    let Some(mut workspaces) = Workspaces::<T>::new(ctx, a.order) else {
        in_place::invert(ctx, a, diag);
        return Ok(());
    };
    let (uplo, width, (own_workspace, other_workspace)) = (a.uplo, workspaces.width, workspaces.both());
    for cols in panels(a.order, width, uplo == Uplo::Upper) {
        let place = [a.rows_of(cols.clone()), cols.clone()];
        let mut panel = a.as_ref().unpack(ctx, place.clone(), own_workspace);
        let (square, mut block) = split_panel(panel.reborrow(), uplo, cols.len());
        if !block.is_empty() {
            let inverted = PackedTriangle::new(a.beside(cols), diag);
            inverted.apply(ctx, Action::Multiply, block.reborrow(), width, other_workspace);
            trsm(ctx, Side::Right, -T::ONE, square.as_ref().triangle(uplo, diag), block);
        }
        invert_triangle(ctx, square, uplo, diag)?;
        a.pack(ctx, place, panel.as_ref());
    }
    Ok(())
}

/// Overwrites a Cholesky factor of A with the same triangle of A⁻¹.
pub fn cholesky_inverse<T: Scalar>(ctx: Ctx, mut a: Packed<&mut [T]>) -> Result<(), Singular> {
    invert(ctx, &mut a, Diag::NonUnit)?;
    match Workspaces::new(ctx, a.order) {
        Some(workspaces) => times_adjoint(ctx, a, workspaces),
        None => in_place::times_adjoint(ctx, a),
    }
    Ok(())
}

/// Overwrites U with U·Uᴴ, or L with Lᴴ·L.
fn times_adjoint<T: Scalar>(ctx: Ctx, mut a: Packed<&mut [T]>, mut workspaces: Workspaces<T>) {
    let (uplo, width, (own_workspace, other_workspace)) = (a.uplo, workspaces.width, workspaces.both());
    for cols in panels(a.order, width, true) {
        let place = [a.rows_of(cols.clone()), cols.clone()];
        let mut panel = a.as_ref().unpack(ctx, place.clone(), own_workspace);
        let (mut square, mut block) = split_panel(panel.reborrow(), uplo, cols.len());
        if block.is_empty() {
            triangle_times_adjoint(ctx, square, uplo);
        } else if uplo == Uplo::Lower {
            triangle_times_adjoint(ctx, square.reborrow(), uplo);
            rank_k(ctx, square, uplo, Symmetry::Hermitian, T::ONE, block.as_ref().adjoint(), T::ONE);
            let trailing = PackedTriangle::new(a.beside(cols), Diag::NonUnit);
            trailing.adjoint().apply(ctx, Action::Multiply, block, width, other_workspace);
        } else {
            for earlier in panels(cols.start, width, true) {
                let (above, own) =
                    (block.as_ref().row_range(0..earlier.start), block.as_ref().row_range(earlier.clone()));
                let place = [0..earlier.end, earlier.clone()];
                let mut sums = a.as_ref().unpack(ctx, place.clone(), other_workspace);
                let (corner, rest) = split_panel(sums.reborrow(), uplo, earlier.len());
                gemm(ctx, rest, T::ONE, above, own.adjoint(), T::ONE);
                rank_k(ctx, corner, uplo, Symmetry::Hermitian, T::ONE, own, T::ONE);
                a.pack(ctx, place, sums.as_ref());
            }
            trmm(ctx, Side::Right, T::ONE, square.as_ref().upper().adjoint(), block.reborrow());
            triangle_times_adjoint(ctx, square, uplo);
        }
        a.pack(ctx, place, panel.as_ref());
    }
}
