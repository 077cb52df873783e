//! A = L·Q, which is the QR factorization of Aᴴ.

use super::copies::copy_shared;
use super::householder::Reflectors;
use super::safe_range::in_safe_range;
use crate::context::Ctx;
use crate::dispatch::qr;
use crate::kernel::make_reflector;
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar, Side, Uplo};

/// Overwrites `a` with L and the reflectors, as LAPACK's `gelqf` does.
pub fn lq<T: Scalar>(ctx: Ctx, a: MatMut<T>, tau: &mut [T]) {
    in_safe_range(ctx, a, Uplo::Lower, |a| lq_unscaled(ctx, a, tau));
}

/// QR wants contiguous columns, so slabs of rows are factored in a transposed copy.
pub(super) fn lq_unscaled<T: Scalar>(ctx: Ctx, a: MatMut<T>, tau: &mut [T]) {
    assert!(tau.len() == a.rows().min(a.cols()));
    if !tau.is_empty() {
        let fitting = 2 * ctx.limits().shared_cache_bytes / size_of::<T>() / a.cols();
        let height = fitting.max(ctx.parameters().lq.slab_rows).min(a.rows());
        let mut buffer = scratch::<T>(height * a.cols());
        lq_in_slabs(ctx, a, tau, buffer.as_deref_mut().unwrap_or_default());
    }
}

/// Without `workspace`, the rows are factored one by one where they are.
pub(super) fn lq_in_slabs<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &mut [T], workspace: &mut [T]) {
    let height = (workspace.len() / a.cols()).max(1);
    for tau in tau.chunks_mut(height) {
        let mut slab = a.take_rows(height.min(a.rows())).transpose();
        // Factoring Aᵀ in place of Aᴴ yields the conjugated vectors that LAPACK stores, and conjugated taus.
        if workspace.is_empty() {
            tau[0] = make_reflector(slab.col(0));
        } else {
            let mut copy = MatMut::from_columns(workspace, slab.rows(), slab.cols(), slab.rows());
            copy_shared(ctx, copy.reborrow(), slab.as_ref());
            qr(ctx, copy.reborrow(), tau);
            copy_shared(ctx, slab.reborrow(), copy.as_ref());
        }
        let reflectors = Reflectors { v: slab.as_ref().col_range(0..tau.len()), tau };
        reflectors.apply(ctx, Side::Left, true, a.reborrow().transpose());
        tau.iter_mut().for_each(|tau| *tau = tau.conj());
        a.take_cols(tau.len());
    }
}
