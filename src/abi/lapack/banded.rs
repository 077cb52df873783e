//! Banded and tridiagonal systems.

use super::shared::info_of;
use crate::abi::declare::{Out, require};
use crate::kernel::banded::{DefiniteTridiagonal, TridiagonalFactors};
use crate::lapack::Indices;
use crate::lapack::banded::{self, BandTriangle, LuFactors, tridiagonal};
use crate::matrix::{Scalar, Uplo};

/// The rows of the array for the LU factors of a band.
pub fn lu_height(kl: usize, ku: usize) -> usize {
    kl.saturating_mul(2).saturating_add(ku).saturating_add(1)
}

fn diagonals<'a, T: Scalar>(n: usize, [below, main, above]: [Out<T>; 3]) -> [&'a mut [T]; 3] {
    [below.slice(n.saturating_sub(1)), main.slice(n), above.slice(n.saturating_sub(1))]
}

routines! {
    /// A = L U with partial pivoting for a tridiagonal A, in place.
    #[export(fortran: sgttrf = f32, dgttrf = f64, cgttrf = C32, zgttrf = C64)]
    fn gttrf<T: Scalar>(call, n: Size, dl: [mut T], d: [mut T], du: [mut T], du2: [mut T], ipiv: [mut Int]) -> Info {
        info_of(tridiagonal::lu(call.ctx, diagonals(n, [dl, d, du]), du2.slice(n.saturating_sub(2)), ipiv))
    }

    /// Solves op(A) X = B from the factors that gttrf left. X overwrites B.
    #[export(fortran: sgttrs = f32, dgttrs = f64, cgttrs = C32, zgttrs = C64)]
    fn gttrs<T: Scalar>(
        call, trans: Trans, n: Size, nrhs: Size, dl: [T], d: [T], du: [T], du2: [T], ipiv: [Int], b: [mut T], ldb: Lead,
    ) -> Info {
        let factors = TridiagonalFactors {
            multipliers: dl.slice(n.saturating_sub(1)),
            is_exchanged: move |row| ipiv.index(row) != row,
            upper: [d.slice(n), du.slice(n.saturating_sub(1)), du2.slice(n.saturating_sub(2))],
            conjugated: trans.conjugated,
        };
        tridiagonal::lu_solve(call.ctx, factors, trans.transposed, b.matrix(n, nrhs, ldb)?);
        0
    }

    /// Solves A X = B for a tridiagonal A. The diagonals of U overwrite A, and X overwrites B.
    #[export(fortran: sgtsv = f32, dgtsv = f64, cgtsv = C32, zgtsv = C64)]
    fn gtsv<T: Scalar>(call, n: Size, nrhs: Size, dl: [mut T], d: [mut T], du: [mut T], b: [mut T], ldb: Lead) -> Info {
        let b = b.matrix(n, nrhs, ldb)?;
        info_of(tridiagonal::solve(call.ctx, diagonals(n, [dl, d, du]), b))
    }

    /// A = L D L^H for a positive definite tridiagonal A, in place.
    #[export(fortran: spttrf = f32, dpttrf = f64, cpttrf = C32, zpttrf = C64)]
    fn pttrf<T: Scalar>(call, n: Size, d: [mut Real], e: [mut T]) -> Info {
        tridiagonal::ldl(call.ctx, d.slice(n), e.slice(n.saturating_sub(1))).map_or_else(|minor| minor.order, |()| 0)
    }

    /// Solves A X = B from the factors that pttrf left. X overwrites B.
    #[export(fortran: spttrs = f32, dpttrs = f64)]
    fn pttrs<T: Scalar>(call, n: Size, nrhs: Size, d: [Real], e: [T], b: [mut T], ldb: Lead) -> Info {
        let a = DefiniteTridiagonal { pivots: d.slice(n), multipliers: e.slice(n.saturating_sub(1)), conjugated: false };
        tridiagonal::ldl_solve(call.ctx, a, b.matrix(n, nrhs, ldb)?);
        0
    }

    /// Solves A X = B from the factors L D L^H or U^H D U that pttrf left. X overwrites B.
    #[export(fortran: cpttrs = C32, zpttrs = C64)]
    fn complex_pttrs<T: Scalar>(
        call, uplo: Uplo, n: Size, nrhs: Size, d: [Real], e: [T], b: [mut T], ldb: Lead,
    ) -> Info {
        let (pivots, multipliers) = (d.slice(n), e.slice(n.saturating_sub(1)));
        let a = DefiniteTridiagonal { pivots, multipliers, conjugated: uplo == Uplo::Upper };
        tridiagonal::ldl_solve(call.ctx, a, b.matrix(n, nrhs, ldb)?);
        0
    }

    /// Solves A X = B for a positive definite tridiagonal A. The factors overwrite A, and X overwrites B.
    #[export(fortran: sptsv = f32, dptsv = f64, cptsv = C32, zptsv = C64)]
    fn ptsv<T: Scalar>(call, n: Size, nrhs: Size, d: [mut Real], e: [mut T], b: [mut T], ldb: Lead) -> Info {
        let b = b.matrix(n, nrhs, ldb)?;
        let (pivots, multipliers) = (d.slice(n), e.slice(n.saturating_sub(1)));
        if let Err(minor) = tridiagonal::ldl(call.ctx, pivots, multipliers) {
            return Ok(minor.order);
        }
        tridiagonal::ldl_solve(call.ctx, DefiniteTridiagonal { pivots, multipliers, conjugated: false }, b);
        0
    }

    /// A = L U with partial pivoting for a banded A, in place.
    #[export(fortran: sgbtrf = f32, dgbtrf = f64, cgbtrf = C32, zgbtrf = C64)]
    #[export(fortran: sgbtf2 = f32, dgbtf2 = f64, cgbtf2 = C32, zgbtf2 = C64)]
    fn gbtrf<T: Scalar>(call, m: Size, n: Size, kl: Size, ku: Size, ab: [mut T], ldab: Lead, ipiv: [mut Int]) -> Info {
        require(u32::try_from(m).is_ok(), At::m)?;
        let array = ab.matrix(lu_height(kl, ku), n, ldab)?;
        ipiv.fill_indices(m.min(n), |pivots| banded::lu(call.ctx, array, m, ku, pivots)).map_or(0, |zero| zero + 1)
    }

    /// Solves op(A) X = B from the factors that gbtrf left. X overwrites B.
    #[export(fortran: sgbtrs = f32, dgbtrs = f64, cgbtrs = C32, zgbtrs = C64)]
    fn gbtrs<T: Scalar>(
        call, trans: Trans, n: Size, kl: Size, ku: Size, nrhs: Size, ab: [T], ldab: Lead, ipiv: [Int],
        b: [mut T], ldb: Lead,
    ) -> Info {
        let (array, b) = (ab.matrix(lu_height(kl, ku), n, ldab)?, b.matrix(n, nrhs, ldb)?);
        let factors = LuFactors { array, below: kl, pivots: ipiv };
        require(b.is_empty() || factors.has_valid_pivots(), At::ipiv)?;
        factors.solve(call.ctx, trans.transposed, trans.conjugated, b);
        0
    }

    /// Solves A X = B for a banded A. The factors overwrite A, and X overwrites B.
    #[export(fortran: sgbsv = f32, dgbsv = f64, cgbsv = C32, zgbsv = C64)]
    fn gbsv<T: Scalar>(
        call, n: Size, kl: Size, ku: Size, nrhs: Size, ab: [mut T], ldab: Lead, ipiv: [mut Int], b: [mut T], ldb: Lead,
    ) -> Info {
        require(u32::try_from(n).is_ok(), At::n)?;
        let (mut array, b) = (ab.matrix(lu_height(kl, ku), n, ldab)?, b.matrix(n, nrhs, ldb)?);
        let (zero, farthest) = ipiv.fill_indices(n, |pivots| {
            let zero = banded::lu(call.ctx, array.reborrow(), n, ku, pivots);
            (zero, (0..).zip(&*pivots).fold(0, |farthest, (row, &pivot)| (pivot - row).max(farthest)))
        });
        if let Some(zero) = zero {
            return Ok(zero + 1);
        }
        // U is only as much wider than A as the farthest exchange is long.
        let array = array.as_ref().split_at_row(kl - farthest as usize).1;
        LuFactors { array, below: kl, pivots: ipiv }.solve(call.ctx, false, false, b);
        0
    }

    /// The Cholesky factor of a positive definite band, in place.
    #[export(fortran: spbtrf = f32, dpbtrf = f64, cpbtrf = C32, zpbtrf = C64)]
    #[export(fortran: spbtf2 = f32, dpbtf2 = f64, cpbtf2 = C32, zpbtf2 = C64)]
    fn pbtrf<T: Scalar>(call, uplo: Uplo, n: Size, kd: Size, ab: [mut T], ldab: Lead) -> Info {
        banded::cholesky(call.ctx, ab.matrix(kd + 1, n, ldab)?, uplo).map_or_else(|minor| minor.order, |()| 0)
    }

    /// Solves A X = B from the factor that pbtrf left. X overwrites B.
    #[export(fortran: spbtrs = f32, dpbtrs = f64, cpbtrs = C32, zpbtrs = C64)]
    fn pbtrs<T: Scalar>(
        call, uplo: Uplo, n: Size, kd: Size, nrhs: Size, ab: [T], ldab: Lead, b: [mut T], ldb: Lead,
    ) -> Info {
        banded::cholesky_solve(call.ctx, ab.matrix(kd + 1, n, ldab)?, uplo, b.matrix(n, nrhs, ldb)?);
        0
    }

    /// Solves A X = B for a positive definite band. The Cholesky factor overwrites A, and X overwrites B.
    #[export(fortran: spbsv = f32, dpbsv = f64, cpbsv = C32, zpbsv = C64)]
    fn pbsv<T: Scalar>(
        call, uplo: Uplo, n: Size, kd: Size, nrhs: Size, ab: [mut T], ldab: Lead, b: [mut T], ldb: Lead,
    ) -> Info {
        let (mut array, b) = (ab.matrix(kd + 1, n, ldab)?, b.matrix(n, nrhs, ldb)?);
        if let Err(minor) = banded::cholesky(call.ctx, array.reborrow(), uplo) {
            return Ok(minor.order);
        }
        banded::cholesky_solve(call.ctx, array.as_ref(), uplo, b);
        0
    }

    /// Solves op(A) X = B for a triangular band, unless its diagonal has a zero. X overwrites B.
    #[export(fortran: stbtrs = f32, dtbtrs = f64, ctbtrs = C32, ztbtrs = C64)]
    fn tbtrs<T: Scalar>(
        call, uplo: Uplo, trans: Trans, diag: Diag, n: Size, kd: Size, nrhs: Size, ab: [T], ldab: Lead,
        b: [mut T], ldb: Lead,
    ) -> Info {
        let (a, b) = (BandTriangle::new(ab.matrix(kd + 1, n, ldab)?, uplo, diag), b.matrix(n, nrhs, ldb)?);
        let a = if trans.transposed { a.mirrored(trans.conjugated) } else { a };
        info_of(a.check_diagonal().map(|()| banded::triangular_solve(call.ctx, a, b)))
    }
}
