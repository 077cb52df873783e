//! The factorizations built on QR.
//!
//! With its rows and columns reversed, QL is QR and RQ is LQ. Kernels are fast only along memory, so the entries move.

mod minimum_norm;
mod rank;
mod trapezoid;

pub use minimum_norm::{Workspace, minimum_norm_solution};

use super::copies::reverse_shared;
use super::householder::{Direction, Reflectors, generate_q};
use super::lq::lq;
use super::safe_range::{in_safe_range, scale_triangle};
use crate::context::Ctx;
use crate::dispatch;
use crate::matrix::{MatMut, MatRef, Scalar, Side, Uplo};

/// The order of the triangle and the orthogonal factor, which decides where the reflectors lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factorization {
    Qr,
    Ql,
    Lq,
    Rq,
}

impl Factorization {
    /// Whether each reflector lies in a row, conjugated. Q is then the adjoint of their product.
    pub fn is_by_rows(self) -> bool {
        matches!(self, Self::Lq | Self::Rq)
    }

    fn direction(self) -> Direction {
        if matches!(self, Self::Qr | Self::Lq) { Direction::Forward } else { Direction::Backward }
    }

    /// The reflectors in `a`, as columns.
    pub fn vectors<T: Scalar>(self, a: MatRef<T>) -> MatRef<T> {
        if self.is_by_rows() { a.adjoint() } else { a }
    }

    /// Runs `work` on `a` as the forward form of this factorization sees it.
    fn forwards<T: Scalar>(self, ctx: Ctx, mut a: MatMut<T>, work: impl FnOnce(MatMut<T>)) {
        let turn = |a: MatMut<T>| {
            if self.direction() == Direction::Backward {
                reverse_shared(ctx, a);
            }
        };
        turn(a.reborrow());
        work(a.reborrow());
        turn(a);
    }

    /// Overwrites `a`, which has contiguous columns, with the triangle and the reflectors.
    pub fn factor<T: Scalar>(self, ctx: Ctx, a: MatMut<T>, tau: &mut [T]) {
        self.forwards(ctx, a, |a| match self.is_by_rows() {
            true => lq(ctx, a, tau),
            false => in_safe_range(ctx, a, Uplo::Upper, |a| dispatch::qr(ctx, a, tau)),
        });
        if self.direction() == Direction::Backward {
            tau.reverse();
        }
    }

    /// The same going forward, with the T of each block of reflectors in `factors` and the taus in `spare`.
    pub fn factor_in_blocks<T: Scalar>(self, ctx: Ctx, mut a: MatMut<T>, factors: MatMut<T>, spare: &mut [T]) {
        assert!(self.direction() == Direction::Forward);
        self.factor(ctx, a.reborrow(), spare);
        let v = self.vectors(a.as_ref()).col_range(0..spare.len());
        Reflectors { v, tau: spare }.form_factors(ctx, factors, Direction::Forward);
    }

    /// Overwrites the reflectors in `a` with as much of Q as fits. `spare` is as long as `tau`.
    pub fn generate<T: Scalar>(self, ctx: Ctx, a: MatMut<T>, tau: &[T], spare: &mut [T]) {
        // Qᵀ is the product of the rows as they are stored, with conjugated taus.
        spare.iter_mut().zip(tau).for_each(|(spare, tau)| *spare = tau.conj_if(self.is_by_rows()));
        if self.direction() == Direction::Backward {
            spare.reverse();
        }
        self.forwards(ctx, a, |a| generate_q(ctx, if self.is_by_rows() { a.transpose() } else { a }, spare));
    }

    /// C := Q·C or C·Q, or the same with Qᴴ, where `a` holds the reflectors and nothing else.
    pub fn multiply<T: Scalar>(self, ctx: Ctx, a: MatRef<T>, tau: &[T], side: Side, adjoint: bool, c: MatMut<T>) {
        Reflectors { v: self.vectors(a), tau }.apply_toward(
            ctx,
            self.direction(),
            side,
            adjoint != self.is_by_rows(),
            c,
        );
    }
}
