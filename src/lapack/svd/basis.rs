//! The two unitary factors of a reduction to bidiagonal form.

use crate::context::Ctx;
use crate::dispatch::{gemm, trmm};
use crate::lapack::copies::{clear_shared, copy_shared, for_each_block, set_identity_shared};
use crate::lapack::householder::{Direction, Reflectors, apply_in_strips, form_factor};
use crate::lapack::two_stage::Sweeps;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Side, VecRef};

/// The reflectors of a square `v` whose vectors start below a band. They act on all but the `skipped` first rows.
pub fn past_band<'a, T: Scalar>(v: MatRef<'a, T>, tau: &'a [T], skipped: usize) -> Reflectors<'a, T> {
    let count = v.rows() - skipped;
    Reflectors { v: v.block(skipped..v.rows(), 0..count), tau: &tau[..count] }
}

/// The product of the `outer` reflectors of a QR factorization, if there was one, and those of the reduction.
#[derive(Clone, Copy)]
pub struct Basis<'a, T> {
    pub outer: Option<Reflectors<'a, T>>,
    pub inner: Reflectors<'a, T>,
    /// The rows above those that `inner` acts on.
    pub skipped: usize,
    /// The second stage, if the reduction had two.
    pub sweeps: Option<Sweeps<'a, T>>,
}

impl<T: Scalar> Basis<'_, T> {
    fn inner_rows(self) -> std::ops::Range<usize> {
        self.skipped..self.skipped + self.inner.v.rows()
    }

    /// Multiplies the first rows of `c` by the second stage's Q or Qᴴ. On the right, that multiplies their transpose.
    fn apply_sweeps(self, ctx: Ctx, side: Side, adjoint: bool, mut c: MatMut<T>) {
        if let Some(sweeps) = self.sweeps {
            let top = c.row_range(0..sweeps.order);
            sweeps.apply(ctx, side, adjoint, if side == Side::Left { top } else { top.transpose() });
        }
    }

    /// C := Qᴴ·C
    pub fn project(self, ctx: Ctx, mut c: MatMut<T>) {
        if let Some(outer) = self.outer {
            outer.apply(ctx, Side::Left, true, c.reborrow());
        }
        self.inner.apply(ctx, Side::Left, true, c.row_range(self.inner_rows()));
        self.apply_sweeps(ctx, Side::Left, true, c);
    }

    /// C := conj(Q)·C
    pub fn combine_conjugated(self, ctx: Ctx, mut c: MatMut<T>) {
        self.apply_sweeps(ctx, Side::Right, true, c.reborrow());
        self.inner.apply(ctx, Side::Right, true, c.row_range(self.inner_rows()).transpose());
        if let Some(outer) = self.outer {
            outer.apply(ctx, Side::Right, true, c.transpose());
        }
    }

    /// C := Q·C, where C counts as zero below its first `order` rows.
    pub fn combine(self, ctx: Ctx, mut c: MatMut<T>, order: usize) {
        clear_shared(ctx, c.reborrow().split_at_row(order).1);
        self.apply_sweeps(ctx, Side::Left, false, c.reborrow());
        multiply(ctx, self.inner, c.row_range(self.inner_rows()));
        if let Some(outer) = self.outer {
            outer.apply(ctx, Side::Left, false, c);
        }
    }

    /// C := Q·diag(C₁, I), where C starts with the square C₁ of this `order`.
    pub fn expand(self, ctx: Ctx, mut c: MatMut<T>, order: usize) {
        self.apply_sweeps(ctx, Side::Left, false, c.col_range(0..order));
        let Some(outer) = self.outer else {
            extend_by_identity(ctx, c.reborrow(), order);
            return multiply(ctx, self.inner, c.row_range(self.inner_rows()));
        };
        multiply(ctx, self.inner, c.block(0..order, 0..order));
        // One block of all the reflectors never reads C's zeros, which outweighs its large T if they are many.
        match (c.rows() >= 3 * order).then(|| scratch::<T>(order * (order + c.cols()))).flatten() {
            Some(mut workspace) => expand_at_once(ctx, outer, c, &mut workspace),
            None => {
                extend_by_identity(ctx, c.reborrow(), order);
                outer.apply(ctx, Side::Left, false, c);
            }
        }
    }
}

/// C := Q·C, for a C with many columns.
fn multiply<T: Scalar>(ctx: Ctx, q: Reflectors<T>, mut c: MatMut<T>) {
    // Every strip reads all the reflectors, so blocks are quicker once those are far larger than a core's cache.
    let is_small = q.v.rows() * q.v.cols() * size_of::<T>() <= 4 * ctx.limits().core_cache_bytes;
    // But each thread packs every block, which a few columns do not repay.
    let is_narrow = ctx.threads() > 2 && c.cols() < ctx.threads() * ctx.parameters().svd.strip_cols;
    if !(is_small || is_narrow) || apply_in_strips(ctx, q.v, VecRef::from_slice(q.tau), false, c.reborrow()).is_none() {
        q.apply(ctx, Side::Left, false, c);
    }
}

/// Makes all but the leading square of this `order` that of the identity.
fn extend_by_identity<T: Scalar>(ctx: Ctx, c: MatMut<T>, order: usize) {
    let (_, right, below, corner) = c.split_at(order, order);
    [right, below].into_iter().for_each(|block| clear_shared(ctx, block));
    set_identity_shared(ctx, corner);
}

/// C := (I - V·T·Vᴴ)·diag(C₁, I)
fn expand_at_once<T: Scalar>(ctx: Ctx, q: Reflectors<T>, c: MatMut<T>, workspace: &mut [T]) {
    let (order, cols) = (q.tau.len(), c.cols());
    let (mut t, mut w) = MatMut::from_columns(workspace, order, order + cols, order).split_at_col(order);
    let ((v1, v2), (top, mut bottom)) = (q.v.split_at_row(order), c.split_at_row(order));
    form_factor(ctx, t.reborrow(), q.v, q.tau, Direction::Forward);
    copy_shared(ctx, w.col_range(0..order), top.as_ref().col_range(0..order));
    trmm(ctx, Side::Left, T::ONE, v1.unit_lower().adjoint(), w.col_range(0..order));
    copy_shared(ctx, w.col_range(order..cols), v2.row_range(0..cols - order).adjoint());
    trmm(ctx, Side::Left, -T::ONE, t.as_ref().upper(), w.reborrow());
    gemm(ctx, bottom.reborrow(), T::ONE, v2, w.as_ref(), T::ZERO);
    (order..cols).for_each(|col| bottom[(col - order, col)] += T::ONE);
    trmm(ctx, Side::Left, T::ONE, v1.unit_lower(), w.reborrow());
    for_each_block(ctx, top, |mut block, [row, col]| {
        block.update(|i, j, entry| w[(row + i, col + j)] + if col + j < order { entry } else { T::ZERO });
    });
}
