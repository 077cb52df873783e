//! Problems with a positive definite B, in full storage.

use super::dense::least_work;
use super::request::{
    Count, Range, everything, info_of, pencil, subset_workspace, triangle, vectors, wants_vectors, workspace,
};
use crate::abi::declare::{Call, Out};
use crate::abi::lapack::workspace::{Demand, is_query, recommend, settle};
use crate::lapack::hermitian::{Pencil, PencilFailure, Vectors, Wanted, Workspace, pencil_eigen, to_standard_form};
use crate::matrix::{MatMut, Real, Scalar, Uplo};

/// Finds the whole spectrum.
fn solve<T: Scalar>(
    call: Call,
    problem: (Pencil, MatMut<T>, MatMut<T>),
    (uplo, has_vectors): (Uplo, bool),
    w: Out<T::Real>,
    arrays: Workspace<T>,
) -> Result<usize, PencilFailure> {
    let (values, vectors) = (w.slice(problem.1.rows()), if has_vectors { Vectors::InPlace } else { Vectors::None });
    pencil_eigen(call.ctx, problem, uplo, everything(), values, vectors, arrays)
}

routines! {
    /// As syev, for A x = w B x, A B x = w x or B A x = w x by itype. B is positive definite, and gets its factor.
    #[export(fortran: ssygv = f32, dsygv = f64)]
    fn sygv<T: Real>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead,
        w: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let problem = (pencil, a.matrix(n, n, lda)?, b.matrix(n, n, ldb)?);
        let least = (3 * n).saturating_sub(1);
        let run = || solve(call, problem, (uplo, has_vectors), w, workspace(n, work, work.skip(n)));
        let info = if is_query(lwork, least)? { 0 } else { info_of(n, run()) };
        recommend(work, least);
        info
    }

    /// As heev, for A x = w B x, A B x = w x or B A x = w x by itype. B is positive definite, and gets its factor.
    #[export(fortran: chegv = C32, zhegv = C64)]
    fn hegv<T: Scalar>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead,
        w: [mut Real], work: [mut T], lwork: Int, rwork: [mut Real],
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let problem = (pencil, a.matrix(n, n, lda)?, b.matrix(n, n, ldb)?);
        let least = (2 * n).saturating_sub(1);
        let run = || solve(call, problem, (uplo, has_vectors), w, workspace(n, work, rwork));
        let info = if is_query(lwork, least)? { 0 } else { info_of(n, run()) };
        recommend(work, least);
        info
    }

    /// As syevd, for A x = w B x, A B x = w x or B A x = w x by itype. B is positive definite, and gets its factor.
    #[export(fortran: ssygvd = f32, dsygvd = f64)]
    fn sygvd<T: Real>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead,
        w: [mut T], work: [mut T], lwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let problem = (pencil, a.matrix(n, n, lda)?, b.matrix(n, n, ldb)?);
        let least = least_work::<T>(n, has_vectors);
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least };
        settle(demand, || match solve(call, problem, (uplo, has_vectors), w, workspace(n, work, work.skip(n))) {
            Err(PencilFailure::NotConverged) => 1,
            outcome => info_of(n, outcome),
        })?
    }

    /// As heevd, for A x = w B x, A B x = w x or B A x = w x by itype. B is positive definite, and gets its factor.
    #[export(fortran: chegvd = C32, zhegvd = C64)]
    fn hegvd<T: Scalar>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead,
        w: [mut Real], work: [mut T], lwork: Int, rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let problem = (pencil, a.matrix(n, n, lda)?, b.matrix(n, n, ldb)?);
        let least = least_work::<T>(n, has_vectors);
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || match solve(call, problem, (uplo, has_vectors), w, workspace(n, work, rwork)) {
            Err(PencilFailure::NotConverged) => 1,
            outcome => info_of(n, outcome),
        })?
    }

    /// As syevx, for A x = w B x, A B x = w x or B A x = w x by itype. B is positive definite, and gets its factor.
    #[export(fortran: ssygvx = f32, dsygvx = f64)]
    fn sygvx<T: Real>(
        call, itype: Int, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T],
        ldb: Lead, vl: [T], vu: [T], il: [Int], iu: [Int], abstol: T, m: [mut Int], w: [mut T], z: [mut T], ldz: Lead,
        work: [mut T], lwork: Int, iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let range = Range::new(range, At::range)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let problem = (pencil, a.matrix(n, n, lda)?, b.matrix(n, n, ldb)?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, _) = (vectors(has_vectors, n, z, ldz)?.map_or(Vectors::None, Vectors::Into), iwork);
        let run = || pencil_eigen(call.ctx, problem, uplo, wanted, w.slice(n), z, subset_workspace(n, work, work.skip(n)));
        let info = if is_query(lwork, 8 * n)? { 0 } else { Count { m, ifail: has_vectors.then_some(ifail) }.report(n, run()) };
        recommend(work, 8 * n);
        info
    }

    /// As heevx, for A x = w B x, A B x = w x or B A x = w x by itype. B is positive definite, and gets its factor.
    #[export(fortran: chegvx = C32, zhegvx = C64)]
    fn hegvx<T: Scalar>(
        call, itype: Int, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T],
        ldb: Lead, vl: [Real], vu: [Real], il: [Int], iu: [Int], abstol: Real, m: [mut Int], w: [mut Real], z: [mut T],
        ldz: Lead, work: [mut T], lwork: Int, rwork: [mut Real], iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let range = Range::new(range, At::range)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let problem = (pencil, a.matrix(n, n, lda)?, b.matrix(n, n, ldb)?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, _) = (vectors(has_vectors, n, z, ldz)?.map_or(Vectors::None, Vectors::Into), iwork);
        let run = || pencil_eigen(call.ctx, problem, uplo, wanted, w.slice(n), z, subset_workspace(n, work, rwork));
        let info = if is_query(lwork, 2 * n)? { 0 } else { Count { m, ifail: has_vectors.then_some(ifail) }.report(n, run()) };
        recommend(work, 2 * n);
        info
    }

    /// Turns A into the matrix of the standard problem, given the factor of B that potrf left.
    #[export(fortran: ssygst = f32, dsygst = f64, chegst = C32, zhegst = C64)]
    fn sygst<T: Scalar>(call, itype: Int, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [T], ldb: Lead) -> Info {
        let (pencil, uplo, n) = (pencil(itype)?, triangle(uplo, At::uplo)?, n.at_least(0)?);
        to_standard_form(call.ctx, pencil, a.matrix(n, n, lda)?, uplo, b.matrix(n, n, ldb)?);
        0
    }
}
