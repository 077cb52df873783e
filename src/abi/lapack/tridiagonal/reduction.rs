//! Reduction to tridiagonal form, and its Q.

use crate::abi::lapack::shared::{blocked_workspace, is_adjoint};
use crate::abi::lapack::workspace::{is_query, recommend};
use crate::lapack::hermitian::{self, Basis};
use crate::matrix::{Scalar, Side, Uplo};

routines! {
    /// A = Q T Q^H in place, with T real and tridiagonal and Q as Householder reflectors.
    #[export(fortran: ssytrd = f32, dsytrd = f64, chetrd = C32, zhetrd = C64)]
    fn sytrd<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, d: [mut Real], e: [mut Real], tau: [mut T], work: [mut T],
        lwork: Int,
    ) -> Info {
        let (a, count) = (a.matrix(n, n, lda)?, n.saturating_sub(1));
        if !is_query(lwork, 1)? {
            hermitian::tridiagonalize(call.ctx, a, uplo, d.slice(n), e.slice(count), tau.slice(count));
        }
        recommend(work, blocked_workspace(n, 1));
        0
    }

    /// Overwrites the reflectors that sytrd left with Q.
    #[export(fortran: sorgtr = f32, dorgtr = f64, cungtr = C32, zungtr = C64)]
    fn orgtr<T: Scalar>(call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, tau: [T], work: [mut T], lwork: Int) -> Info {
        let (a, count) = (a.matrix(n, n, lda)?, n.saturating_sub(1));
        if !is_query(lwork, count)? {
            let ordered = work.slice(count);
            ordered.copy_from_slice(tau.slice(count));
            if uplo == Uplo::Upper {
                ordered.reverse();
            }
            hermitian::generate_basis(call.ctx, a, uplo, ordered);
        }
        recommend(work, blocked_workspace(count, count));
        0
    }

    /// C = op(Q) C or C = C op(Q), for the reflectors that sytrd left.
    #[export(fortran: sormtr = f32, dormtr = f64, cunmtr = C32, zunmtr = C64)]
    fn ormtr<T: Scalar>(
        call, side: Side, uplo: Uplo, trans: Letter, m: LateSize, n: LateSize, a: [T], lda: Lead, tau: [T], c: [mut T],
        ldc: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let (adjoint, m, n) = (is_adjoint::<T>(trans, At::trans)?, m.at_least(0)?, n.at_least(0)?);
        let (order, lines) = if side == Side::Left { (m, n) } else { (n, m) };
        let (a, c) = (a.matrix(order, order, lda)?, c.matrix(m, n, ldc)?);
        if !is_query(lwork, lines)? {
            Basis { a, uplo, tau: tau.slice(order.saturating_sub(1)) }.apply(call.ctx, side, adjoint, c);
        }
        recommend(work, blocked_workspace(lines, lines));
        0
    }
}
