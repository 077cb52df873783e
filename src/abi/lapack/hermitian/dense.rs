//! The standard problem in full storage. For input that is not finite, all but `syevx` and `heevx` give `info` = 1.

use super::request::{Count, Range, everything, square, subset_workspace, triangle, vectors, wants_vectors, workspace};
use crate::abi::declare::{Call, Ints, Out};
use crate::abi::lapack::workspace::{Demand, is_query, recommend, settle};
use crate::lapack::hermitian::{NotConverged, Selection, Vectors, Wanted, Workspace, eigen};
use crate::matrix::{MatMut, Real, Scalar, Uplo};

/// The least lwork, lrwork and liwork of the routines that divide and conquer.
pub fn least_work<T: Scalar>(n: usize, has_vectors: bool) -> [usize; 3] {
    match (n <= 1, has_vectors, T::IS_COMPLEX) {
        (true, ..) => [1; 3],
        (_, true, false) => [1 + 6 * n + 2 * square(n), 0, 3 + 5 * n],
        (_, true, true) => [2 * n + square(n), 1 + 5 * n + 2 * square(n), 3 + 5 * n],
        (_, false, false) => [2 * n + 1, 0, 1],
        (_, false, true) => [n + 1, n, 1],
    }
}

/// Finds the whole spectrum, and gives `info`.
fn solve<T: Scalar>(
    call: Call,
    a: (MatMut<T>, Uplo),
    has_vectors: bool,
    w: Out<T::Real>,
    arrays: Workspace<T>,
) -> usize {
    let (values, vectors) = (w.slice(a.0.rows()), if has_vectors { Vectors::InPlace } else { Vectors::None });
    eigen(call.ctx, a, everything(), values, vectors, arrays).is_err().into()
}

/// Finds a part of the spectrum. A matrix of order 1 may come with no more workspace than one number.
fn solve_some<T: Scalar>(
    call: Call,
    a: (MatMut<T>, Uplo),
    wanted: Wanted<T::Real>,
    (w, z): (Out<T::Real>, Option<MatMut<T>>),
    (work, rwork): (Out<T>, Out<T::Real>),
) -> Result<usize, NotConverged> {
    let (n, vectors) = (a.0.rows(), z.map_or(Vectors::None, Vectors::Into));
    eigen(call.ctx, a, wanted, w.slice(n), vectors, subset_workspace(if n > 1 { n } else { 0 }, work, rwork))
}

/// Only the whole spectrum has its supports reported, and no vector of a dense matrix is known to have zeros.
fn report_supports<R>(isuppz: Ints, n: usize, has_vectors: bool, selected: Selection<R>) {
    if has_vectors && matches!(selected, Selection::All) {
        (0..2 * n).for_each(|index| isuppz.set(index, if index % 2 == 0 { 1 } else { n as isize }));
    }
}

routines! {
    /// The eigenvalues of a symmetric matrix in ascending order, and for jobz = V its eigenvectors over A.
    #[export(fortran: ssyev = f32, dsyev = f64)]
    fn syev<T: Real>(
        call, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (a, least) = ((a.matrix(n, n, lda)?, uplo), (3 * n).saturating_sub(1));
        let info = if is_query(lwork, least)? { 0 } else { solve(call, a, has_vectors, w, workspace(n, work, work.skip(n))) };
        recommend(work, least);
        info
    }

    /// The eigenvalues of a Hermitian matrix in ascending order, and for jobz = V its eigenvectors over A.
    #[export(fortran: cheev = C32, zheev = C64)]
    fn heev<T: Scalar>(
        call, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut Real], work: [mut T], lwork: Int,
        rwork: [mut Real],
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (a, least) = ((a.matrix(n, n, lda)?, uplo), (2 * n).saturating_sub(1));
        let info = if is_query(lwork, least)? { 0 } else { solve(call, a, has_vectors, w, workspace(n, work, rwork)) };
        recommend(work, least);
        info
    }

    /// The eigenvalues of a symmetric matrix in ascending order, and for jobz = V its eigenvectors over A.
    #[export(fortran: ssyevd = f32, dsyevd = f64)]
    fn syevd<T: Real>(
        call, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut T], work: [mut T], lwork: Int,
        iwork: [mut Int], liwork: Int,
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (a, least) = ((a.matrix(n, n, lda)?, uplo), least_work::<T>(n, has_vectors));
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least };
        settle(demand, || solve(call, a, has_vectors, w, workspace(n, work, work.skip(n))))?
    }

    /// The eigenvalues of a Hermitian matrix in ascending order, and for jobz = V its eigenvectors over A.
    #[export(fortran: cheevd = C32, zheevd = C64)]
    fn heevd<T: Scalar>(
        call, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut Real], work: [mut T], lwork: Int,
        rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (a, least) = ((a.matrix(n, n, lda)?, uplo), least_work::<T>(n, has_vectors));
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || solve(call, a, has_vectors, w, workspace(n, work, rwork)))?
    }

    /// All eigenvalues of a symmetric matrix, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: ssyevr = f32, dsyevr = f64)]
    fn syevr<T: Real>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, vl: [T], vu: [T],
        il: [Int], iu: [Int], abstol: T, m: [mut Int], w: [mut T], z: [mut T], ldz: Lead, isuppz: [mut Int],
        work: [mut T], lwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (has_vectors, range) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let a = (a.matrix(n, n, lda)?, uplo);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, least) = (vectors(has_vectors, n, z, ldz)?, [26 * n, 0, 10 * n]);
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least };
        settle(demand, || {
            report_supports(isuppz, n, has_vectors, wanted.selection);
            Count { m, ifail: None }.report(1, solve_some(call, a, wanted, (w, z), (work, work.skip(n))))
        })?
    }

    /// All eigenvalues of a Hermitian matrix, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: cheevr = C32, zheevr = C64)]
    fn heevr<T: Scalar>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, vl: [Real], vu: [Real],
        il: [Int], iu: [Int], abstol: Real, m: [mut Int], w: [mut Real], z: [mut T], ldz: Lead, isuppz: [mut Int],
        work: [mut T], lwork: Int, rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (has_vectors, range) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let a = (a.matrix(n, n, lda)?, uplo);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, least) = (vectors(has_vectors, n, z, ldz)?, [2 * n, 24 * n, 10 * n]);
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || {
            report_supports(isuppz, n, has_vectors, wanted.selection);
            Count { m, ifail: None }.report(1, solve_some(call, a, wanted, (w, z), (work, rwork)))
        })?
    }

    /// All eigenvalues of a symmetric matrix, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: ssyevx = f32, dsyevx = f64)]
    fn syevx<T: Real>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, vl: [T], vu: [T],
        il: [Int], iu: [Int], abstol: T, m: [mut Int], w: [mut T], z: [mut T], ldz: Lead, work: [mut T], lwork: Int,
        iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (has_vectors, range) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (a, _) = ((a.matrix(n, n, lda)?, uplo), iwork);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, least) = (vectors(has_vectors, n, z, ldz)?, if n > 1 { 8 * n } else { 1 });
        let solve = || solve_some(call, a, wanted, (w, z), (work, work.skip(n)));
        let info = if is_query(lwork, least)? { 0 } else { Count { m, ifail: has_vectors.then_some(ifail) }.report(n, solve()) };
        recommend(work, least);
        info
    }

    /// All eigenvalues of a Hermitian matrix, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: cheevx = C32, zheevx = C64)]
    fn heevx<T: Scalar>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, vl: [Real], vu: [Real],
        il: [Int], iu: [Int], abstol: Real, m: [mut Int], w: [mut Real], z: [mut T], ldz: Lead, work: [mut T],
        lwork: Int, rwork: [mut Real], iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (has_vectors, range) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (a, _) = ((a.matrix(n, n, lda)?, uplo), iwork);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, least) = (vectors(has_vectors, n, z, ldz)?, if n > 1 { 2 * n } else { 1 });
        let solve = || solve_some(call, a, wanted, (w, z), (work, rwork));
        let info = if is_query(lwork, least)? { 0 } else { Count { m, ifail: has_vectors.then_some(ifail) }.report(n, solve()) };
        recommend(work, least);
        info
    }
}
