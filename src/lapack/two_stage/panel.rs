//! The panels of the first stage.

use crate::context::Ctx;
use crate::dispatch::{qr, trmm};
use crate::lapack::copies::copy_shared;
use crate::lapack::householder::{Direction, form_factor};
use crate::matrix::{MatMut, Scalar, Side};

/// The workspace that `triangularize` needs beside V and V·T.
pub fn small_workspace(width: usize) -> usize {
    width * (width + 1)
}

/// Puts R into the upper triangle of `panel`, of any layout, and writes out its Q = I - V·T·Vᴴ as V and V·T.
///
/// `v` has the panel's shape, and `vt` a column for each reflector. If there is room in `taus`, they go there and are
/// cut off, and their vectors go below R.
pub fn triangularize<T: Scalar>(
    ctx: Ctx,
    mut panel: MatMut<T>,
    mut v: MatMut<T>,
    mut vt: MatMut<T>,
    taus: &mut &mut [T],
    workspace: &mut [T],
) {
    let count = vt.cols();
    let (tau, t) = workspace.split_at_mut(count);
    let mut t = MatMut::from_columns(t, count, count, count);
    copy_shared(ctx, v.reborrow(), panel.as_ref());
    qr(ctx, v.reborrow(), tau);
    if let Some(kept) = taus.split_off_mut(..count) {
        kept.copy_from_slice(tau);
        copy_shared(ctx, panel, v.as_ref());
    } else {
        ctx.isa().copy(panel.row_range(0..count), v.as_ref().row_range(0..count));
    }
    let mut v = v.col_range(0..count);
    v.row_range(0..count).update(|row, col, entry| {
        if row > col {
            entry
        } else if row == col {
            T::ONE
        } else {
            T::ZERO
        }
    });
    form_factor(ctx, t.reborrow(), v.as_ref(), tau, Direction::Forward);
    copy_shared(ctx, vt.reborrow(), v.as_ref());
    trmm(ctx, Side::Right, T::ONE, t.as_ref().upper(), vt);
}
