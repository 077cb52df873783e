//! Condition numbers. The real and the complex form of a routine differ only in a work array that is not used.

use super::banded::lu_height;
use crate::abi::declare::{BadArgument, Call, In, Int, Ints, Lead, Out, require};
use crate::lapack::banded::LuFactors;
use crate::lapack::condition::{BandCholesky, Cholesky, Factors, Lu, Norm, reciprocal_condition, triangle_norm};
use crate::lapack::packed::{Packed, packed_len};
use crate::matrix::{Diag, MatRef, Real, Scalar, Uplo};

type Outcome = Result<usize, BadArgument>;

/// The arrays `rcond` and `work`.
type Outputs<T> = (Out<<T as Scalar>::Real>, Out<T>);

/// The first argument of each routine that has a choice.
fn norm_of(letter: u8) -> Result<Norm, BadArgument> {
    require(matches!(letter, b'1' | b'O' | b'I'), BadArgument(1))?;
    Ok(if letter == b'I' { Norm::Infinity } else { Norm::One })
}

fn triangle_of(letter: u8, at: BadArgument) -> Result<Uplo, BadArgument> {
    require(matches!(letter, b'L' | b'U'), at).map(|()| if letter == b'L' { Uplo::Lower } else { Uplo::Upper })
}

/// Says whether the estimate was finite. Zero is stored for an infinite one.
fn store_estimate<T: Scalar>(call: Call, a: &dyn Factors<T>, norm: Norm, anorm: T::Real, outputs: Outputs<T>) -> bool {
    let rcond = reciprocal_condition(call.ctx, a, norm, anorm, outputs.1.slice(2 * a.order()));
    outputs.0.set(0, if rcond.is_nan() || is_finite(rcond) { rcond } else { T::Real::ZERO });
    is_finite(rcond)
}

fn estimate<T: Scalar>(call: Call, a: &dyn Factors<T>, norm: Norm, anorm: T::Real, outputs: Outputs<T>) -> usize {
    store_estimate(call, a, norm, anorm, outputs);
    0
}

fn is_finite<R: Real>(size: R) -> bool {
    !size.is_nan() && size <= R::MAX
}

/// NaN passes.
fn not_negative<R: Real>(anorm: R, at: impl Into<BadArgument>) -> Result<R, BadArgument> {
    require(anorm.is_nan() || anorm >= R::ZERO, at).map(|()| anorm)
}

/// Alone among these routines, it reports a norm that is not finite, without a call to `xerbla`, and such a result.
fn general<T: Scalar>(call: Call, a: MatRef<T>, norm: Norm, anorm: T::Real, outputs: Outputs<T>) -> usize {
    const BAD_NORM: isize = -5;
    let is_number = store_estimate(call, &Lu(a), norm, anorm, outputs);
    if a.is_empty() || is_finite(anorm) { usize::from(!is_number) } else { BAD_NORM as usize }
}

fn definite<T: Scalar>(call: Call, a: MatRef<T>, uplo: Uplo, anorm: T::Real, outputs: Outputs<T>) -> usize {
    estimate(call, &Cholesky(if uplo == Uplo::Lower { a } else { a.adjoint() }.lower()), Norm::One, anorm, outputs)
}

/// The flags come after `norm`, so they are checked after it.
fn triangular<T: Scalar>(
    call: Call,
    [norm, uplo, diag]: [u8; 3],
    n: Int,
    a: (In<T>, Lead),
    outputs: Outputs<T>,
) -> Outcome {
    let (norm, uplo) = (norm_of(norm)?, triangle_of(uplo, BadArgument(2))?);
    require(matches!(diag, b'N' | b'U'), BadArgument(3))?;
    let (n, diag) = (n.at_least(0)?, if diag == b'U' { Diag::Unit } else { Diag::NonUnit });
    let a = a.0.matrix(n, n, a.1)?.triangle(uplo, diag);
    let anorm = triangle_norm(a, norm, outputs.1.slice(n));
    Ok(estimate(call, &a, norm, if anorm.is_nan() { T::Real::ZERO } else { anorm }, outputs))
}

fn band_lu<T: Scalar>(
    [n, kl, ku]: [Int; 3],
    (ab, ldab): (In<T>, Lead),
    pivots: Ints,
) -> Result<LuFactors<'static, T, Ints>, BadArgument> {
    let (n, kl, ku) = (n.at_least(0)?, kl.at_least(0)?, ku.at_least(0)?);
    Ok(LuFactors { array: ab.matrix(lu_height(kl, ku), n, ldab)?, below: kl, pivots })
}

routines! {
    /// The reciprocal condition number of A, from the factors that getrf left.
    #[export(fortran: sgecon = f32, dgecon = f64)]
    fn gecon<T: Scalar>(
        call, norm: Letter, n: LateSize, a: [T], lda: Lead, anorm: Real,
        rcond: [mut Real], work: [mut T], iwork: [mut Int],
    ) -> Info {
        let _ = iwork;
        let (norm, n) = (norm_of(norm)?, n.at_least(0)?);
        general(call, a.matrix(n, n, lda)?, norm, not_negative(anorm, At::anorm)?, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factors that getrf left.
    #[export(fortran: cgecon = C32, zgecon = C64)]
    fn complex_gecon<T: Scalar>(
        call, norm: Letter, n: LateSize, a: [T], lda: Lead, anorm: Real,
        rcond: [mut Real], work: [mut T], rwork: [mut Real],
    ) -> Info {
        let _ = rwork;
        let (norm, n) = (norm_of(norm)?, n.at_least(0)?);
        general(call, a.matrix(n, n, lda)?, norm, not_negative(anorm, At::anorm)?, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factor that potrf left.
    #[export(fortran: spocon = f32, dpocon = f64)]
    fn pocon<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [T], lda: Lead, anorm: Real,
        rcond: [mut Real], work: [mut T], iwork: [mut Int],
    ) -> Info {
        let _ = iwork;
        definite(call, a.matrix(n, n, lda)?, uplo, not_negative(anorm, At::anorm)?, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factor that potrf left.
    #[export(fortran: cpocon = C32, zpocon = C64)]
    fn complex_pocon<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [T], lda: Lead, anorm: Real,
        rcond: [mut Real], work: [mut T], rwork: [mut Real],
    ) -> Info {
        let _ = rwork;
        definite(call, a.matrix(n, n, lda)?, uplo, not_negative(anorm, At::anorm)?, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factor that pptrf left.
    #[export(fortran: sppcon = f32, dppcon = f64)]
    fn ppcon<T: Scalar>(
        call, uplo: Uplo, n: Size, ap: [T], anorm: Real,
        rcond: [mut Real], work: [mut T], iwork: [mut Int],
    ) -> Info {
        let _ = iwork;
        let (anorm, entries) = (not_negative(anorm, At::anorm)?, ap.slice(packed_len(n)));
        estimate(call, &Packed { entries, order: n, uplo }, Norm::One, anorm, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factor that pptrf left.
    #[export(fortran: cppcon = C32, zppcon = C64)]
    fn complex_ppcon<T: Scalar>(
        call, uplo: Uplo, n: Size, ap: [T], anorm: Real,
        rcond: [mut Real], work: [mut T], rwork: [mut Real],
    ) -> Info {
        let _ = rwork;
        let (anorm, entries) = (not_negative(anorm, At::anorm)?, ap.slice(packed_len(n)));
        estimate(call, &Packed { entries, order: n, uplo }, Norm::One, anorm, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factor that pbtrf left.
    #[export(fortran: spbcon = f32, dpbcon = f64)]
    fn pbcon<T: Scalar>(
        call, uplo: Uplo, n: Size, kd: Size, ab: [T], ldab: Lead, anorm: Real,
        rcond: [mut Real], work: [mut T], iwork: [mut Int],
    ) -> Info {
        let _ = iwork;
        let factor = BandCholesky(ab.matrix(kd + 1, n, ldab)?, uplo);
        estimate(call, &factor, Norm::One, not_negative(anorm, At::anorm)?, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factor that pbtrf left.
    #[export(fortran: cpbcon = C32, zpbcon = C64)]
    fn complex_pbcon<T: Scalar>(
        call, uplo: Uplo, n: Size, kd: Size, ab: [T], ldab: Lead, anorm: Real,
        rcond: [mut Real], work: [mut T], rwork: [mut Real],
    ) -> Info {
        let _ = rwork;
        let factor = BandCholesky(ab.matrix(kd + 1, n, ldab)?, uplo);
        estimate(call, &factor, Norm::One, not_negative(anorm, At::anorm)?, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factors that gbtrf left.
    #[export(fortran: sgbcon = f32, dgbcon = f64)]
    fn gbcon<T: Scalar>(
        call, norm: Letter, n: LateSize, kl: LateSize, ku: LateSize, ab: [T], ldab: Lead, ipiv: [Int], anorm: Real,
        rcond: [mut Real], work: [mut T], iwork: [mut Int],
    ) -> Info {
        let _ = iwork;
        let (norm, factors) = (norm_of(norm)?, band_lu([n, kl, ku], (ab, ldab), ipiv)?);
        let anorm = not_negative(anorm, At::anorm)?;
        require(anorm == T::Real::ZERO || factors.has_valid_pivots(), At::ipiv)?;
        estimate(call, &factors, norm, anorm, (rcond, work))
    }

    /// The reciprocal condition number of A, from the factors that gbtrf left.
    #[export(fortran: cgbcon = C32, zgbcon = C64)]
    fn complex_gbcon<T: Scalar>(
        call, norm: Letter, n: LateSize, kl: LateSize, ku: LateSize, ab: [T], ldab: Lead, ipiv: [Int], anorm: Real,
        rcond: [mut Real], work: [mut T], rwork: [mut Real],
    ) -> Info {
        let _ = rwork;
        let (norm, factors) = (norm_of(norm)?, band_lu([n, kl, ku], (ab, ldab), ipiv)?);
        let anorm = not_negative(anorm, At::anorm)?;
        require(anorm == T::Real::ZERO || factors.has_valid_pivots(), At::ipiv)?;
        estimate(call, &factors, norm, anorm, (rcond, work))
    }

    /// The reciprocal condition number of a triangular A.
    #[export(fortran: strcon = f32, dtrcon = f64)]
    fn trcon<T: Scalar>(
        call, norm: Letter, uplo: Letter, diag: Letter, n: LateSize, a: [T], lda: Lead,
        rcond: [mut Real], work: [mut T], iwork: [mut Int],
    ) -> Info {
        let _ = iwork;
        triangular(call, [norm, uplo, diag], n, (a, lda), (rcond, work))?
    }

    /// The reciprocal condition number of a triangular A.
    #[export(fortran: ctrcon = C32, ztrcon = C64)]
    fn complex_trcon<T: Scalar>(
        call, norm: Letter, uplo: Letter, diag: Letter, n: LateSize, a: [T], lda: Lead,
        rcond: [mut Real], work: [mut T], rwork: [mut Real],
    ) -> Info {
        let _ = rwork;
        triangular(call, [norm, uplo, diag], n, (a, lda), (rcond, work))?
    }
}
