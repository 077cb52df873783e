//! Least squares, and the factorizations that serve it besides QR.

use super::shared::{blocked_workspace, info_of, is_adjoint};
use super::workspace::{is_query, recommend};
use crate::lapack;
use crate::matrix::{Real, Scalar};

routines! {
    /// A = L Q in place, with Q as Householder reflectors.
    #[export(fortran: sgelqf = f32, dgelqf = f64, cgelqf = C32, zgelqf = C64)]
    fn gelqf<T: Scalar>(
        call, m: Size, n: Size, a: [mut T], lda: Lead, tau: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        let a = a.matrix(m, n, lda)?;
        if !is_query(lwork, if n == 0 { 1 } else { m })? {
            lapack::lq(call.ctx, a, tau.slice(m.min(n)));
        }
        recommend(work, blocked_workspace(m, m));
        0
    }

    /// A P = Q R with column pivoting, in place. Columns with a nonzero entry in jpvt go first.
    #[export(fortran: sgeqp3 = f32, dgeqp3 = f64)]
    fn geqp3<T: Real>(
        call, m: Size, n: Size, a: [mut T], lda: Lead, jpvt: [mut Int], tau: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        let (a, cols) = (a.matrix(m, n, lda)?, if m == 0 { 0 } else { n });
        if !is_query(lwork, 3 * cols + 1)? {
            let (norms, spare) = work.slice(lwork.value as usize).split_at_mut(2 * cols);
            lapack::pivoted_qr(call.ctx, a, jpvt, tau.slice(m.min(n)), norms, spare);
        }
        recommend(work, 2 * cols + blocked_workspace(cols, cols) + 1);
        0
    }

    /// A P = Q R with column pivoting, in place. Columns with a nonzero entry in jpvt go first.
    #[export(fortran: cgeqp3 = C32, zgeqp3 = C64)]
    fn complex_geqp3<T: Scalar>(
        call, m: Size, n: Size, a: [mut T], lda: Lead, jpvt: [mut Int], tau: [mut T], work: [mut T], lwork: Int,
        rwork: [mut Real],
    ) -> Info {
        let (a, cols) = (a.matrix(m, n, lda)?, if m == 0 { 0 } else { n });
        if !is_query(lwork, cols + 1)? {
            let (norms, spare) = (rwork.slice(2 * cols), work.slice(lwork.value as usize));
            lapack::pivoted_qr(call.ctx, a, jpvt, tau.slice(m.min(n)), norms, spare);
        }
        recommend(work, blocked_workspace(cols, cols) + 1);
        0
    }

    /// Solves op(A) X = B for an A of full rank, for the least residual or else the least norm. X overwrites B.
    #[export(fortran: sgels = f32, dgels = f64, cgels = C32, zgels = C64)]
    fn gels<T: Scalar>(
        call, trans: Letter, m: LateSize, n: LateSize, nrhs: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead,
        work: [mut T], lwork: Int,
    ) -> Info {
        let adjoint = is_adjoint::<T>(trans, At::trans)?;
        let (m, n, nrhs) = (m.at_least(0)?, n.at_least(0)?, nrhs.at_least(0)?);
        let (a, b) = (a.matrix(m, n, lda)?, b.matrix(m.max(n), nrhs, ldb)?);
        let (rank, lines, mut info) = (m.min(n), m.min(n).max(nrhs), 0);
        if !is_query(lwork, rank.saturating_add(lines))? {
            info = info_of(lapack::least_squares(call.ctx, a, adjoint, work.slice(rank), b));
        }
        recommend(work, rank.saturating_add(blocked_workspace(lines, lines)));
        info
    }
}
