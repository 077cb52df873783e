//! Least squares, and the factorizations that serve it besides QR.

use super::shared::{blocked_workspace, info_of, is_adjoint};
use super::workspace::{is_query, recommend};
use crate::lapack;
use crate::lapack::orthogonal::{Workspace, minimum_norm_solution};
use crate::matrix::{Real, Scalar};

routines! {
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

    /// The shortest X of least residual in A X = B, for the rank of A that QR with column pivoting shows. X overwrites B.
    #[export(fortran: sgelsy = f32, dgelsy = f64)]
    fn gelsy<T: Real>(
        call, m: Size, n: Size, nrhs: Size, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, jpvt: [mut Int], rcond: Real,
        rank: [mut Int], work: [mut T], lwork: Int,
    ) -> Info {
        let (a, b, short) = (a.matrix(m, n, lda)?, b.matrix(m.max(n), nrhs, ldb)?, m.min(n));
        let is_empty = short == 0 || nrhs == 0;
        let least = if is_empty { 1 } else { short + (3 * n + 1).max(short + nrhs) };
        if !is_query(lwork, least)? {
            rank.set(0, if is_empty { 0 } else {
                let (tau, norms, spare) = (work.slice(short), work.skip(short).slice(2 * n), work.skip(short + 2 * n));
                let workspace = Workspace { tau, norms, spare: spare.slice(n) };
                minimum_norm_solution(call.ctx, a, b, jpvt, rcond, workspace) as isize
            });
        }
        recommend(work, short + (3 * n + 1).max(short + nrhs));
        0
    }

    /// The shortest X of least residual in A X = B, for the rank of A that QR with column pivoting shows. X overwrites B.
    #[export(fortran: cgelsy = C32, zgelsy = C64)]
    fn complex_gelsy<T: Scalar>(
        call, m: Size, n: Size, nrhs: Size, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, jpvt: [mut Int], rcond: Real,
        rank: [mut Int], work: [mut T], lwork: Int, rwork: [mut Real],
    ) -> Info {
        let (a, b, short) = (a.matrix(m, n, lda)?, b.matrix(m.max(n), nrhs, ldb)?, m.min(n));
        let least = short + (n + 1).max(short + short.max(nrhs));
        if !is_query(lwork, least)? {
            rank.set(0, if short == 0 || nrhs == 0 { 0 } else {
                let (tau, spare) = work.slice(short + n).split_at_mut(short);
                let workspace = Workspace { tau, norms: rwork.slice(2 * n), spare };
                minimum_norm_solution(call.ctx, a, b, jpvt, rcond, workspace) as isize
            });
        }
        recommend(work, least);
        0
    }
}
