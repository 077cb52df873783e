//! General square systems.

use super::shared::{blocked_workspace, info_of};
use super::workspace::{is_query, recommend};
use crate::abi::declare::{Ints, require};
use crate::lapack::{Indices, lu_inverse, lu_solve, lu_solve_transposed, solve_general};
use crate::matrix::Scalar;

/// The reference would follow a wild pivot out of the matrix; we refuse it.
pub fn are_rows(pivots: Ints, n: usize) -> bool {
    (0..n).all(|row| pivots.index(row) < n)
}

routines! {
    /// Solves op(A) X = B from the factors that getrf left. X overwrites B.
    #[export(fortran: sgetrs = f32, dgetrs = f64, cgetrs = C32, zgetrs = C64)]
    fn getrs<T: Scalar>(
        call, trans: Trans, n: Size, nrhs: Size, a: [T], lda: Lead, ipiv: [Int], b: [mut T], ldb: Lead,
    ) -> Info {
        let (a, b) = (a.matrix(n, n, lda)?.conj_if(trans.conjugated), b.matrix(n, nrhs, ldb)?);
        if !b.is_empty() {
            require(are_rows(ipiv, n), At::ipiv)?;
            if trans.transposed { lu_solve_transposed(call.ctx, a, ipiv, b) } else { lu_solve(call.ctx, a, ipiv, b) }
        }
        0
    }

    /// Solves A X = B. The factors of A = P L U overwrite A, and X overwrites B.
    #[export(fortran: sgesv = f32, dgesv = f64, cgesv = C32, zgesv = C64)]
    fn gesv<T: Scalar>(
        call, n: Size, nrhs: Size, a: [mut T], lda: Lead, ipiv: [mut Int], b: [mut T], ldb: Lead,
    ) -> Info {
        require(u32::try_from(n).is_ok(), At::n)?;
        let (a, b) = (a.matrix(n, n, lda)?, b.matrix(n, nrhs, ldb)?);
        info_of(ipiv.fill_indices(n, |pivots| solve_general(call.ctx, a, pivots, b)))
    }

    /// Overwrites the factors that getrf left with the inverse of A.
    #[export(fortran: sgetri = f32, dgetri = f64, cgetri = C32, zgetri = C64)]
    fn getri<T: Scalar>(call, n: Size, a: [mut T], lda: Lead, ipiv: [Int], work: [mut T], lwork: Int) -> Info {
        let (a, mut info) = (a.matrix(n, n, lda)?, 0);
        if !is_query(lwork, n)? {
            require(are_rows(ipiv, n), At::ipiv)?;
            info = info_of(lu_inverse(call.ctx, a, ipiv, work.slice(lwork.value as usize)));
        }
        recommend(work, blocked_workspace(n, n));
        info
    }
}
