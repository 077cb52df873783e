//! Symmetric or Hermitian indefinite systems.

use super::shared::{blocked_workspace, info_of};
use super::workspace::{is_query, recommend};
use crate::abi::declare::{BadArgument, Call, Int, Ints, Out, require};
use crate::lapack::ldl::Pivoting::{BunchKaufman, Rook};
use crate::lapack::ldl::{self, Columns, Packed, Pivots};
use crate::matrix::{MatMut, Scalar, VecMut, VecRef};

routines! {
    /// The L D L or U D U factors of a symmetric or Hermitian A, with Bunch-Kaufman pivoting, in place.
    #[export(fortran: ssytrf = f32, dsytrf = f64, csytrf = C32, zsytrf = C64)]
    #[export(fortran: chetrf = C32, zhetrf = C64; conjugated)]
    fn sytrf<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, ipiv: [mut Int], work: [mut T], lwork: Int,
    ) -> Info {
        factor(call, a.matrix(n, n, lda)?, Pivots::new(ipiv, n, uplo, BunchKaufman), None, (work, lwork))?
    }

    /// As sytrf, with rook pivoting.
    #[export(fortran: ssytrf_rook = f32, dsytrf_rook = f64, csytrf_rook = C32, zsytrf_rook = C64)]
    #[export(fortran: chetrf_rook = C32, zhetrf_rook = C64; conjugated)]
    fn sytrf_rook<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, ipiv: [mut Int], work: [mut T], lwork: Int,
    ) -> Info {
        factor(call, a.matrix(n, n, lda)?, Pivots::new(ipiv, n, uplo, Rook), None, (work, lwork))?
    }

    /// As sytrf_rook, with all the interchanges applied to the triangle, and the entries beside D's diagonal in e.
    #[export(fortran: ssytrf_rk = f32, dsytrf_rk = f64, csytrf_rk = C32, zsytrf_rk = C64)]
    #[export(fortran: chetrf_rk = C32, zhetrf_rk = C64; conjugated)]
    fn sytrf_rk<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, e: [mut T], ipiv: [mut Int], work: [mut T], lwork: Int,
    ) -> Info {
        let (mut a, pivots) = (a.matrix(n, n, lda)?, Pivots::new(ipiv, n, uplo, Rook));
        let info = factor(call, a.reborrow(), pivots, None, (work, lwork))?;
        if lwork.value != -1 {
            ldl::separate(call.ctx, a, pivots, VecMut::from_slice(e.slice(n)));
        }
        info
    }

    /// As sytrf, in packed storage.
    #[export(fortran: ssptrf = f32, dsptrf = f64, csptrf = C32, zsptrf = C64)]
    #[export(fortran: chptrf = C32, zhptrf = C64; conjugated)]
    fn sptrf<T: Scalar>(call, uplo: Uplo, n: Size, ap: [mut T], ipiv: [mut Int]) -> Info {
        let a = Packed { entries: VecMut::from_slice(ap.slice(n * (n + 1) / 2)), order: n };
        info_of(ldl::factor_packed(call.ctx, a, call.symmetry(), Pivots::new(ipiv, n, uplo, BunchKaufman)))
    }

    /// Solves A X = B from the factors that sytrf or hetrf left. X overwrites B.
    #[export(fortran: ssytrs = f32, dsytrs = f64, csytrs = C32, zsytrs = C64)]
    #[export(fortran: chetrs = C32, zhetrs = C64; conjugated)]
    fn sytrs<T: Scalar>(
        call, uplo: Uplo, n: Size, nrhs: Size, a: [T], lda: Lead, ipiv: [Int], b: [mut T], ldb: Lead,
    ) -> Info {
        solve(call, a.matrix(n, n, lda)?, Pivots::new(ipiv, n, uplo, BunchKaufman), b.matrix(n, nrhs, ldb)?, At::ipiv.into())?
    }

    /// As sytrs, from the factors that sytrf_rook left.
    #[export(fortran: ssytrs_rook = f32, dsytrs_rook = f64, csytrs_rook = C32, zsytrs_rook = C64)]
    #[export(fortran: chetrs_rook = C32, zhetrs_rook = C64; conjugated)]
    fn sytrs_rook<T: Scalar>(
        call, uplo: Uplo, n: Size, nrhs: Size, a: [T], lda: Lead, ipiv: [Int], b: [mut T], ldb: Lead,
    ) -> Info {
        solve(call, a.matrix(n, n, lda)?, Pivots::new(ipiv, n, uplo, Rook), b.matrix(n, nrhs, ldb)?, At::ipiv.into())?
    }

    /// As sytrs, from the factors that sptrf left.
    #[export(fortran: ssptrs = f32, dsptrs = f64, csptrs = C32, zsptrs = C64)]
    #[export(fortran: chptrs = C32, zhptrs = C64; conjugated)]
    fn sptrs<T: Scalar>(call, uplo: Uplo, n: Size, nrhs: Size, ap: [T], ipiv: [Int], b: [mut T], ldb: Lead) -> Info {
        let a = Packed { entries: VecRef::from_slice(ap.slice(n * (n + 1) / 2)), order: n };
        solve(call, a, Pivots::new(ipiv, n, uplo, BunchKaufman), b.matrix(n, nrhs, ldb)?, At::ipiv.into())?
    }

    /// Solves A X = B for a symmetric or Hermitian A. The factors of sytrf overwrite A, and X overwrites B.
    #[export(fortran: ssysv = f32, dsysv = f64, csysv = C32, zsysv = C64)]
    #[export(fortran: chesv = C32, zhesv = C64; conjugated)]
    fn sysv<T: Scalar>(
        call, uplo: Uplo, n: Size, nrhs: Size, a: [mut T], lda: Lead, ipiv: [mut Int], b: [mut T], ldb: Lead,
        work: [mut T], lwork: Int,
    ) -> Info {
        let (a, b) = (a.matrix(n, n, lda)?, b.matrix(n, nrhs, ldb)?);
        factor(call, a, Pivots::new(ipiv, n, uplo, BunchKaufman), Some(b), (work, lwork))?
    }

    /// Overwrites the factors that sytrf or hetrf left with the same triangle of the inverse of A.
    #[export(fortran: ssytri = f32, dsytri = f64, csytri = C32, zsytri = C64)]
    #[export(fortran: chetri = C32, zhetri = C64; conjugated)]
    fn sytri<T: Scalar>(call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, ipiv: [Int], work: [mut T]) -> Info {
        let _ = work;
        invert(call, a.matrix(n, n, lda)?, Pivots::new(ipiv, n, uplo, BunchKaufman), At::ipiv.into())?
    }

    /// As sytri, with a workspace query.
    #[export(fortran: ssytri2 = f32, dsytri2 = f64, csytri2 = C32, zsytri2 = C64)]
    #[export(fortran: chetri2 = C32, zhetri2 = C64; conjugated)]
    fn sytri2<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, ipiv: [Int], work: [mut T], lwork: Int,
    ) -> Info {
        let a = a.matrix(n, n, lda)?;
        if is_query(lwork, n)? {
            recommend(work, blocked_workspace(n, n));
            return Ok(0);
        }
        invert(call, a, Pivots::new(ipiv, n, uplo, BunchKaufman), At::ipiv.into())?
    }

    /// As sytri, from the factors that sytrf_rook left.
    #[export(fortran: ssytri_rook = f32, dsytri_rook = f64, csytri_rook = C32, zsytri_rook = C64)]
    #[export(fortran: chetri_rook = C32, zhetri_rook = C64; conjugated)]
    fn sytri_rook<T: Scalar>(call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, ipiv: [Int], work: [mut T]) -> Info {
        let _ = work;
        invert(call, a.matrix(n, n, lda)?, Pivots::new(ipiv, n, uplo, Rook), At::ipiv.into())?
    }
}

/// Answers a query, or else factors A and solves for any `b`.
fn factor<T: Scalar>(
    call: Call,
    mut a: MatMut<T>,
    pivots: Pivots<Ints>,
    b: Option<MatMut<T>>,
    (work, lwork): (Out<T>, Int),
) -> Result<usize, BadArgument> {
    let mut info = 0;
    if !is_query(lwork, 1)? {
        info = info_of(ldl::factor(call.ctx, a.reborrow(), call.symmetry(), pivots));
        if let Some(b) = b.filter(|b| info == 0 && !b.is_empty()) {
            ldl::solve(call.ctx, a.as_ref(), call.symmetry(), pivots, b);
        }
    }
    recommend(work, blocked_workspace(a.rows(), a.rows()));
    Ok(info)
}

fn solve<T: Scalar>(
    call: Call,
    a: impl Columns<Entry = T>,
    pivots: Pivots<Ints>,
    b: MatMut<T>,
    ipiv: BadArgument,
) -> Result<usize, BadArgument> {
    if !b.is_empty() {
        require(pivots.is_valid(), ipiv)?;
        ldl::solve(call.ctx, a, call.symmetry(), pivots, b);
    }
    Ok(0)
}

fn invert<T: Scalar>(call: Call, a: MatMut<T>, pivots: Pivots<Ints>, ipiv: BadArgument) -> Result<usize, BadArgument> {
    require(pivots.is_valid(), ipiv)?;
    Ok(info_of(ldl::invert(call.ctx, a, call.symmetry(), pivots)))
}
