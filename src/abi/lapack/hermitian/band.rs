//! The standard problem for a band, and its tridiagonal form.

use super::request::{
    Count, Range, everything, info_of, square, subset_workspace, triangle, vectors, wants_vectors, workspace,
};
use crate::abi::declare::{BadArgument, Int, Lead, Out, require};
use crate::abi::lapack::workspace::{Demand, settle};
use crate::lapack::hermitian::{HermitianBand, Wanted};
use crate::lapack::vectors::{no_rows, set_identity};
use crate::matrix::{Real, Scalar, Uplo};

fn band<'a, T: Scalar>(
    uplo: Uplo,
    n: usize,
    kd: Int,
    ab: Out<T>,
    ldab: Lead,
) -> Result<HermitianBand<'a, T>, BadArgument> {
    Ok(HermitianBand { entries: ab.matrix(kd.at_least(0)? + 1, n, ldab)?, uplo })
}

/// The least lwork, lrwork and liwork of the routines that divide and conquer.
fn least_work<T: Scalar>(n: usize, has_vectors: bool) -> [usize; 3] {
    match (n <= 1, has_vectors, T::IS_COMPLEX) {
        (true, ..) => [1; 3],
        (_, true, false) => [1 + 5 * n + 2 * square(n), 0, 3 + 5 * n],
        (_, true, true) => [2 * square(n), 1 + 5 * n + 2 * square(n), 3 + 5 * n],
        (_, false, false) => [2 * n, 0, 1],
        (_, false, true) => [n, n, 1],
    }
}

routines! {
    /// The eigenvalues of a symmetric band in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: ssbev = f32, dsbev = f64)]
    fn sbev<T: Real>(
        call, jobz: Letter, uplo: Letter, n: LateSize, kd: LateSize, ab: [mut T], ldab: Lead, w: [mut T], z: [mut T],
        ldz: Lead, work: [mut T],
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (band, z) = (band(uplo, n, kd, ab, ldab)?, vectors(has_vectors, n, z, ldz)?);
        info_of(n, band.eigen(call.ctx, everything(), w.slice(n), [z, None], workspace(n, work, work.skip(n))))
    }

    /// The eigenvalues of a Hermitian band in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: chbev = C32, zhbev = C64)]
    fn hbev<T: Scalar>(
        call, jobz: Letter, uplo: Letter, n: LateSize, kd: LateSize, ab: [mut T], ldab: Lead, w: [mut Real], z: [mut T],
        ldz: Lead, work: [mut T], rwork: [mut Real],
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (band, z) = (band(uplo, n, kd, ab, ldab)?, vectors(has_vectors, n, z, ldz)?);
        info_of(n, band.eigen(call.ctx, everything(), w.slice(n), [z, None], workspace(n, work, rwork)))
    }

    /// The eigenvalues of a symmetric band in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: ssbevd = f32, dsbevd = f64)]
    fn sbevd<T: Real>(
        call, jobz: Letter, uplo: Letter, n: LateSize, kd: LateSize, ab: [mut T], ldab: Lead, w: [mut T], z: [mut T],
        ldz: Lead, work: [mut T], lwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (band, z) = (band(uplo, n, kd, ab, ldab)?, vectors(has_vectors, n, z, ldz)?);
        let least = least_work::<T>(n, has_vectors);
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least };
        settle(demand, || {
            info_of(n, band.eigen(call.ctx, everything(), w.slice(n), [z, None], workspace(n, work, work.skip(n))))
        })?
    }

    /// The eigenvalues of a Hermitian band in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: chbevd = C32, zhbevd = C64)]
    fn hbevd<T: Scalar>(
        call, jobz: Letter, uplo: Letter, n: LateSize, kd: LateSize, ab: [mut T], ldab: Lead, w: [mut Real], z: [mut T],
        ldz: Lead, work: [mut T], lwork: Int, rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (band, z) = (band(uplo, n, kd, ab, ldab)?, vectors(has_vectors, n, z, ldz)?);
        let least = least_work::<T>(n, has_vectors);
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || {
            info_of(n, band.eigen(call.ctx, everything(), w.slice(n), [z, None], workspace(n, work, rwork)))
        })?
    }

    /// All eigenvalues of a symmetric band, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: ssbevx = f32, dsbevx = f64)]
    fn sbevx<T: Real>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, kd: LateSize, ab: [mut T], ldab: Lead, q: [mut T],
        ldq: Lead, vl: [T], vu: [T], il: [Int], iu: [Int], abstol: T, m: [mut Int], w: [mut T], z: [mut T], ldz: Lead,
        work: [mut T], iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (has_vectors, range) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (band, q) = (band(uplo, n, kd, ab, ldab)?, has_vectors.then(|| q.matrix(n, n, ldq)).transpose()?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, _) = (vectors(has_vectors, n, z, ldz)?, iwork);
        let outcome = band.eigen(call.ctx, wanted, w.slice(n), [z, q], subset_workspace(n, work, work.skip(n)));
        Count { m, ifail: has_vectors.then_some(ifail) }.report(n, outcome)
    }

    /// All eigenvalues of a Hermitian band, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: chbevx = C32, zhbevx = C64)]
    fn hbevx<T: Scalar>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, kd: LateSize, ab: [mut T], ldab: Lead, q: [mut T],
        ldq: Lead, vl: [Real], vu: [Real], il: [Int], iu: [Int], abstol: Real, m: [mut Int], w: [mut Real], z: [mut T],
        ldz: Lead, work: [mut T], rwork: [mut Real], iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (has_vectors, range) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (band, q) = (band(uplo, n, kd, ab, ldab)?, has_vectors.then(|| q.matrix(n, n, ldq)).transpose()?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, _) = (vectors(has_vectors, n, z, ldz)?, iwork);
        let outcome = band.eigen(call.ctx, wanted, w.slice(n), [z, q], subset_workspace(n, work, rwork));
        Count { m, ifail: has_vectors.then_some(ifail) }.report(n, outcome)
    }

    /// A = Q T Q^H for a band, with T real and tridiagonal. `q` gets Q (vect = V) or is multiplied by it (U).
    #[export(fortran: ssbtrd = f32, dsbtrd = f64, chbtrd = C32, zhbtrd = C64)]
    fn sbtrd<T: Scalar>(
        call, vect: Letter, uplo: Letter, n: LateSize, kd: LateSize, ab: [mut T], ldab: Lead, d: [mut Real],
        e: [mut Real], q: [mut T], ldq: Lead, work: [mut T],
    ) -> Info {
        require(b"NVU".contains(&vect), At::vect)?;
        let (uplo, n, _) = (triangle(uplo, At::uplo)?, n.at_least(0)?, work);
        let (band, mut q) = (band(uplo, n, kd, ab, ldab)?, if vect == b'N' { no_rows(n) } else { q.matrix(n, n, ldq)? });
        if vect == b'V' {
            set_identity(q.reborrow(), 0);
        }
        band.tridiagonalize(call.ctx, d.slice(n), e.slice(n.saturating_sub(1)), q);
        0
    }
}
