//! A = L·Lᴴ, left-looking, so that each panel is packed again only once.

use std::ops::Range;

use super::in_place;
use super::storage::{Packed, Workspaces, panels};
use crate::context::Ctx;
use crate::dispatch::{self, gemm_triangle, trsm};
use crate::factor::NotPositive;
use crate::matrix::{MatMut, Scalar, Side, Uplo};

/// Overwrites `a` with L or U, where A = L·Lᴴ = Uᴴ·U.
pub fn cholesky<T: Scalar>(ctx: Ctx, mut a: Packed<&mut [T]>) -> Result<(), NotPositive> {
    let (order, uplo) = (a.order, a.uplo);
    let Some(mut workspaces) = Workspaces::<T>::new(ctx, order) else { return in_place::cholesky(ctx, a) };
    let stored = |rows: Range<usize>, cols: Range<usize>| if uplo == Uplo::Lower { [rows, cols] } else { [cols, rows] };
    let (width, (own_workspace, other_workspace)) = (workspaces.width, workspaces.both());
    for cols in panels(order, width, true) {
        let (rows, len) = (cols.start..order, cols.len());
        let mut copy = a.as_ref().unpack(ctx, stored(rows.clone(), cols.clone()), own_workspace);
        let mut panel = as_lower(copy.reborrow(), uplo);
        for earlier in panels(cols.start, width, true) {
            let l = as_lower(a.as_ref().unpack(ctx, stored(rows.clone(), earlier), other_workspace), uplo).into_ref();
            gemm_triangle(ctx, panel.reborrow(), Uplo::Lower, -T::ONE, l, l.row_range(0..len).adjoint(), T::ONE);
        }
        let (mut l11, l21) = panel.split_at_row(len);
        let outcome = dispatch::cholesky(ctx, as_lower(l11.reborrow(), uplo), uplo);
        if outcome.is_ok() && !l21.is_empty() {
            trsm(ctx, Side::Right, T::ONE, l11.as_ref().lower().adjoint(), l21);
        }
        a.pack(ctx, stored(rows, cols.clone()), copy.as_ref());
        outcome.map_err(|minor| minor.shifted(cols.start))?;
    }
    Ok(())
}

/// Transposes a block of an upper triangle, or transposes it back.
fn as_lower<T: Scalar>(block: MatMut<T>, uplo: Uplo) -> MatMut<T> {
    if uplo == Uplo::Lower { block } else { block.transpose() }
}
