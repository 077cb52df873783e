//! Reduction to real tridiagonal form, A = Q·T·Qᴴ, by a Householder reflector for each column.
//!
//! Everything works on a lower triangle; an upper one is a lower one read backwards.

use crate::blas::level1::{axpy, dot, scal};
use crate::blas::level2::{BandMut, gemv, symv, syr2};
use crate::context::Ctx;
use crate::dispatch::gemm_triangle;
use crate::kernel::{FusedReduction, make_reflector};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Real, Scalar, Symmetry, Uplo, VecMut, VecRef};
use crate::tuning::Panelled;

/// Puts T into `d` and `e`. One triangle of `a`, whose columns are contiguous, gets T and the reflectors as from `sytrd`.
pub fn tridiagonalize<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    uplo: Uplo,
    d: &mut [T::Real],
    e: &mut [T::Real],
    tau: &mut [T],
) {
    let order = a.rows();
    assert!(a.cols() == order && d.len() == order && e.len() == order.saturating_sub(1) && tau.len() == e.len());
    let mut rest = Rest { a: if uplo == Uplo::Lower { a } else { a.reverse() }, d, e, tau };
    let fits =
        |order: usize| order <= 1 || order * order * size_of::<T>() / 2 <= ctx.parameters().tridiagonal.fused_bytes;
    if !fits(order) {
        let width = ctx.panel_width::<T>(Panelled::Sytrd, [order; 3]).min(order);
        if let Some(mut room) = scratch::<T>(2 * width * (order + 1)) {
            while !fits(rest.a.rows()) {
                rest.reduce_panel(ctx, width.min(rest.e.len()), &mut room);
            }
        }
    }
    if !fits(rest.a.rows()) || rest.reduce_fused(ctx).is_none() {
        rest.reduce_singly(ctx);
    }
    if uplo == Uplo::Upper {
        d.reverse();
        e.reverse();
        tau.reverse();
    }
}

/// The part of the matrix that is still to be reduced, and of the results.
struct Rest<'a, T: Scalar> {
    a: MatMut<'a, T>,
    d: &'a mut [T::Real],
    e: &'a mut [T::Real],
    tau: &'a mut [T],
}

impl<T: Scalar> Rest<'_, T> {
    /// For what fits in the caches. Gives `None`, having done nothing, if memory is short.
    fn reduce_fused(&mut self, ctx: Ctx) -> Option<()> {
        let (isa, order) = (ctx.isa(), self.a.rows());
        // Each column sends vectors from core to core and back, so a thread needs twice the usual share of the triangle.
        let team =
            |order: usize| ctx.with_threads(1 << ctx.for_bytes(order * order * size_of::<T>() / 4).threads().ilog2());
        let max_parts = team(order).threads();
        let mut room = scratch::<T>(FusedReduction::<T>::room(isa, order, max_parts))?;
        let mut reduction = FusedReduction::new(isa, self.a.as_ref(), max_parts, &mut room);
        for col in 0..order {
            let column = reduction.reflect();
            self.d[col] = column.diagonal;
            if col + 1 < order {
                isa.copy_vector(self.a.col(col).range(col + 1..order), VecRef::from_slice(column.vector));
                (self.e[col], self.tau[col]) = (column.below, column.tau);
                let team = team(order - col);
                team.for_each(reduction.passes(team.threads()), |pass| pass.apply());
            }
        }
        self.finish(order);
        Some(())
    }

    /// Reduces `width` columns, and updates the rest with one product.
    ///
    /// The panel holds the v's leftwards from its middle and the w's rightwards, so that the pending update is the
    /// product of its middle columns with their own adjoint in reverse order.
    fn reduce_panel(&mut self, ctx: Ctx, width: usize, room: &mut [T]) {
        let (order, along) = (self.a.rows(), Along(self.a.as_ref().row_stride() < 0));
        let (room, weights) = room.split_at_mut(2 * width * order);
        let mut panel = along.mat_mut(MatMut::from_columns(room, order, 2 * width, order));
        for col in 0..width {
            let (left, rest) = panel.row_range(col..order).split_at_col(width - col);
            let (pending, right) = rest.split_at_col(2 * col);
            let (pending, mut weights) =
                (pending.into_ref(), along.vec_mut(VecMut::from_slice(&mut weights[..2 * col])));
            weights.update(|index, _| pending.get(0, index).conj());
            self.a[(col, col)] = T::from_real(self.a[(col, col)].re());
            along.subtract_product(ctx, self.a.col(col).range(col..order), pending, weights.as_ref().reverse());

            let [mut v, mut w] = [left.into_col(width - col - 1), right.into_col(0)].map(|column| column.split_at(1).1);
            let (tau, pending) = (self.reflect(col), pending.split_at_row(1).1);
            v.update(|row, _| self.a[(col + 1 + row, col)]);
            along.multiply(ctx, w.reborrow(), self.a.as_ref().split_at(col + 1, col + 1).3, v.as_ref());
            gemv(
                ctx,
                along.vec_mut(weights.reborrow()),
                T::ONE,
                along.mat(pending).adjoint(),
                along.vec(v.as_ref()),
                T::ZERO,
            );
            along.subtract_product(ctx, w.reborrow(), pending, weights.as_ref().reverse());
            finish_w(ctx, along.vec_mut(w), tau, along.vec(v.as_ref()));
        }
        self.finish(width);
        let (trailing, pending) = (along.mat_mut(self.a.reborrow()), along.mat(panel.as_ref().row_range(width..order)));
        gemm_triangle(ctx, trailing, along.uplo(), -T::ONE, pending, pending.reverse_cols().adjoint(), T::ONE);
    }

    /// The way without scratch memory: w borrows the places of the taus to come.
    fn reduce_singly(&mut self, ctx: Ctx) {
        let along = Along(self.a.as_ref().row_stride() < 0);
        while !self.e.is_empty() {
            let tau = self.reflect(0);
            let (_, _, v, mut trailing) = self.a.reborrow().split_at(1, 1);
            let (v, mut w) = (v.into_ref().col(0), along.vec_mut(VecMut::from_slice(self.tau)));
            along.multiply(ctx, w.reborrow(), trailing.as_ref(), v);
            let (v, mut w) = (along.vec(v), along.vec_mut(w));
            finish_w(ctx, w.reborrow(), tau, v);
            let trailing = BandMut::triangle(along.mat_mut(trailing.reborrow()), along.uplo());
            syr2(ctx, trailing, Symmetry::Hermitian, -T::ONE, v, w.as_ref());
            self.tau[0] = tau;
            self.finish(1);
        }
        if !self.d.is_empty() {
            self.d[0] = self.a[(0, 0)].re();
            self.finish(1);
        }
    }

    /// Turns a column that is up to date into a vector v, with its leading one, and gives tau.
    fn reflect(&mut self, col: usize) -> T {
        let order = self.a.rows();
        self.tau[col] = make_reflector(self.a.col(col).range(col + 1..order));
        (self.d[col], self.e[col]) =
            (self.a[(col, col)].re(), std::mem::replace(&mut self.a[(col + 1, col)], T::ONE).re());
        self.tau[col]
    }

    /// Writes the entries of T into the first `count` columns, and leaves those behind.
    fn finish(&mut self, count: usize) {
        let below = count.min(self.e.len());
        (0..count).for_each(|col| self.a[(col, col)] = T::from_real(self.d[col]));
        (0..below).for_each(|col| self.a[(col + 1, col)] = T::from_real(self.e[col]));
        let _ = (self.a.take_cols(count), self.a.take_rows(count));
        let _ = (self.d.split_off_mut(..count), self.e.split_off_mut(..below), self.tau.split_off_mut(..below));
    }
}

/// Turns y = A·v into the w for which Hᴴ·A·H = A - v·wᴴ - w·vᴴ.
fn finish_w<T: Scalar>(ctx: Ctx, mut y: VecMut<T>, tau: T, v: VecRef<T>) {
    let correction = tau.abs2() * dot(ctx, v.conj_if(true), y.as_ref()).re() * T::Real::from_f64(0.5);
    scal(ctx, y.reborrow(), tau);
    axpy(ctx, y, T::from_real(-correction), v);
}

/// Whether the views run against memory. The BLAS get them turned round, which is the same operation and faster.
#[derive(Clone, Copy)]
struct Along(bool);

impl Along {
    fn uplo(self) -> Uplo {
        if self.0 { Uplo::Upper } else { Uplo::Lower }
    }

    fn mat<T: Scalar>(self, a: MatRef<T>) -> MatRef<T> {
        if self.0 { a.reverse() } else { a }
    }

    fn mat_mut<T: Scalar>(self, a: MatMut<T>) -> MatMut<T> {
        if self.0 { a.reverse() } else { a }
    }

    fn vec<T: Scalar>(self, x: VecRef<T>) -> VecRef<T> {
        if self.0 { x.reverse() } else { x }
    }

    fn vec_mut<T: Scalar>(self, x: VecMut<T>) -> VecMut<T> {
        if self.0 { x.reverse() } else { x }
    }

    /// y := A·x, for the Hermitian matrix with the lower triangle `a`.
    fn multiply<T: Scalar>(self, ctx: Ctx, y: VecMut<T>, a: MatRef<T>, x: VecRef<T>) {
        symv(ctx, self.vec_mut(y), T::ONE, (self.mat(a), self.uplo(), Symmetry::Hermitian), self.vec(x), T::ZERO);
    }

    /// y -= A·x
    fn subtract_product<T: Scalar>(self, ctx: Ctx, y: VecMut<T>, a: MatRef<T>, x: VecRef<T>) {
        gemv(ctx, self.vec_mut(y), -T::ONE, self.mat(a), self.vec(x), T::ONE);
    }
}
