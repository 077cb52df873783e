//! Symmetric or Hermitian positive definite systems.

use super::shared::info_of;
use crate::lapack::pivoted_cholesky::pivoted_cholesky;
use crate::lapack::{cholesky_inverse, cholesky_solve, solve_positive};
use crate::matrix::{Scalar, Uplo};

routines! {
    /// Solves A X = B from the factor that potrf left. X overwrites B.
    #[export(fortran: spotrs = f32, dpotrs = f64, cpotrs = C32, zpotrs = C64)]
    fn potrs<T: Scalar>(call, uplo: Uplo, n: Size, nrhs: Size, a: [T], lda: Lead, b: [mut T], ldb: Lead) -> Info {
        cholesky_solve(call.ctx, a.matrix(n, n, lda)?, uplo, b.matrix(n, nrhs, ldb)?);
        0
    }

    /// Solves A X = B for a positive definite A. The Cholesky factor overwrites A, and X overwrites B.
    #[export(fortran: sposv = f32, dposv = f64, cposv = C32, zposv = C64)]
    fn posv<T: Scalar>(call, uplo: Uplo, n: Size, nrhs: Size, a: [mut T], lda: Lead, b: [mut T], ldb: Lead) -> Info {
        let (a, b) = (a.matrix(n, n, lda)?, b.matrix(n, nrhs, ldb)?);
        solve_positive(call.ctx, a, uplo, b).map_or_else(|minor| minor.order, |()| 0)
    }

    /// Overwrites the factor that potrf left with the same triangle of the inverse of A.
    #[export(fortran: spotri = f32, dpotri = f64, cpotri = C32, zpotri = C64)]
    fn potri<T: Scalar>(call, uplo: Uplo, n: Size, a: [mut T], lda: Lead) -> Info {
        info_of(cholesky_inverse(call.ctx, a.matrix(n, n, lda)?, uplo))
    }

    /// The Cholesky factor of a positive semidefinite A with complete pivoting, in place, and the rank of A.
    #[export(fortran: spstrf = f32, dpstrf = f64, cpstrf = C32, zpstrf = C64)]
    #[export(fortran: spstf2 = f32, dpstf2 = f64, cpstf2 = C32, zpstf2 = C64)]
    fn pstrf<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, piv: [mut Int], rank: [mut Int], tol: Real, work: [mut Real],
    ) -> Info {
        let a = a.matrix(n, n, lda)?;
        let lower = if uplo == Uplo::Lower { a } else { a.transpose() };
        let found = piv.fill_indices(n, |order| pivoted_cholesky(call.ctx, lower, tol, order, work.slice(2 * n)));
        rank.set(0, found as isize);
        usize::from(found < n)
    }
}
