//! The standard problem in packed storage, and its tridiagonal form.

use super::request::{
    Count, Range, everything, info_of, square, subset_workspace, triangle, vectors, wants_vectors, workspace,
};
use crate::abi::lapack::shared::is_adjoint;
use crate::abi::lapack::workspace::{Demand, settle};
use crate::lapack::hermitian::{Packing, Wanted};
use crate::matrix::{Real, Scalar, Side, Uplo};

/// The least lwork, lrwork and liwork of the routines that divide and conquer. A real lwork has so many `squares`.
pub fn least_work<T: Scalar>(n: usize, has_vectors: bool, squares: usize) -> [usize; 3] {
    match (n <= 1, has_vectors, T::IS_COMPLEX) {
        (true, ..) => [1; 3],
        (_, true, false) => [1 + 6 * n + squares * square(n), 0, 3 + 5 * n],
        (_, true, true) => [2 * n, 1 + 5 * n + 2 * square(n), 3 + 5 * n],
        (_, false, false) => [2 * n, 0, 1],
        (_, false, true) => [n, n, 1],
    }
}

routines! {
    /// The eigenvalues of a symmetric packed matrix in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: sspev = f32, dspev = f64)]
    fn spev<T: Real>(
        call, jobz: Letter, uplo: Letter, n: LateSize, ap: [mut T], w: [mut T], z: [mut T], ldz: Lead, work: [mut T],
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let (a, arrays) = (ap.slice(packing.entries()), workspace(n, work, work.skip(n)));
        info_of(n, packing.eigen(call.ctx, a, everything(), w.slice(n), z, arrays))
    }

    /// The eigenvalues of a Hermitian packed matrix in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: chpev = C32, zhpev = C64)]
    fn hpev<T: Scalar>(
        call, jobz: Letter, uplo: Letter, n: LateSize, ap: [mut T], w: [mut Real], z: [mut T], ldz: Lead, work: [mut T],
        rwork: [mut Real],
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let (a, arrays) = (ap.slice(packing.entries()), workspace(n, work, rwork));
        info_of(n, packing.eigen(call.ctx, a, everything(), w.slice(n), z, arrays))
    }

    /// The eigenvalues of a symmetric packed matrix in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: sspevd = f32, dspevd = f64)]
    fn spevd<T: Real>(
        call, jobz: Letter, uplo: Letter, n: LateSize, ap: [mut T], w: [mut T], z: [mut T], ldz: Lead, work: [mut T],
        lwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let least = least_work::<T>(n, has_vectors, 1);
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least };
        settle(demand, || {
            let (a, arrays) = (ap.slice(packing.entries()), workspace(n, work, work.skip(n)));
            info_of(n, packing.eigen(call.ctx, a, everything(), w.slice(n), z, arrays))
        })?
    }

    /// The eigenvalues of a Hermitian packed matrix in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: chpevd = C32, zhpevd = C64)]
    fn hpevd<T: Scalar>(
        call, jobz: Letter, uplo: Letter, n: LateSize, ap: [mut T], w: [mut Real], z: [mut T], ldz: Lead, work: [mut T],
        lwork: Int, rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let least = least_work::<T>(n, has_vectors, 1);
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || {
            let (a, arrays) = (ap.slice(packing.entries()), workspace(n, work, rwork));
            info_of(n, packing.eigen(call.ctx, a, everything(), w.slice(n), z, arrays))
        })?
    }

    /// All eigenvalues of a symmetric packed matrix, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: sspevx = f32, dspevx = f64)]
    fn spevx<T: Real>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, ap: [mut T], vl: [T], vu: [T], il: [Int],
        iu: [Int], abstol: T, m: [mut Int], w: [mut T], z: [mut T], ldz: Lead, work: [mut T], iwork: [mut Int],
        ifail: [mut Int],
    ) -> Info {
        let (has_vectors, range) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let (a, arrays, _) = (ap.slice(packing.entries()), subset_workspace(n, work, work.skip(n)), iwork);
        let outcome = packing.eigen(call.ctx, a, wanted, w.slice(n), z, arrays);
        Count { m, ifail: has_vectors.then_some(ifail) }.report(n, outcome)
    }

    /// All eigenvalues of a Hermitian packed matrix, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: chpevx = C32, zhpevx = C64)]
    fn hpevx<T: Scalar>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, ap: [mut T], vl: [Real], vu: [Real], il: [Int],
        iu: [Int], abstol: Real, m: [mut Int], w: [mut Real], z: [mut T], ldz: Lead, work: [mut T], rwork: [mut Real],
        iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (has_vectors, range) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let (a, arrays, _) = (ap.slice(packing.entries()), subset_workspace(n, work, rwork), iwork);
        let outcome = packing.eigen(call.ctx, a, wanted, w.slice(n), z, arrays);
        Count { m, ifail: has_vectors.then_some(ifail) }.report(n, outcome)
    }

    /// As sytrd, in packed storage.
    #[export(fortran: ssptrd = f32, dsptrd = f64, chptrd = C32, zhptrd = C64)]
    fn sptrd<T: Scalar>(call, uplo: Uplo, n: Size, ap: [mut T], d: [mut Real], e: [mut Real], tau: [mut T]) -> Info {
        let (packing, count) = (Packing { order: n, uplo }, n.saturating_sub(1));
        packing.tridiagonalize(call.ctx, ap.slice(packing.entries()), d.slice(n), e.slice(count), tau.slice(count));
        0
    }

    /// Writes out the Q of the reflectors that sptrd left.
    #[export(fortran: sopgtr = f32, dopgtr = f64, cupgtr = C32, zupgtr = C64)]
    fn opgtr<T: Scalar>(call, uplo: Uplo, n: Size, ap: [T], tau: [T], q: [mut T], ldq: Lead, work: [mut T]) -> Info {
        let (packing, q, ordered) = (Packing { order: n, uplo }, q.matrix(n, n, ldq)?, work.slice(n.saturating_sub(1)));
        ordered.copy_from_slice(tau.slice(ordered.len()));
        if uplo == Uplo::Upper {
            ordered.reverse();
        }
        packing.generate_basis(call.ctx, ap.slice(packing.entries()), ordered, q);
        0
    }

    /// C = op(Q) C or C = C op(Q), for the reflectors that sptrd left.
    #[export(fortran: sopmtr = f32, dopmtr = f64, cupmtr = C32, zupmtr = C64)]
    fn opmtr<T: Scalar>(
        call, side: Side, uplo: Uplo, trans: Letter, m: LateSize, n: LateSize, ap: [T], tau: [T], c: [mut T], ldc: Lead,
        work: [mut T],
    ) -> Info {
        let (adjoint, m, n, _) = (is_adjoint::<T>(trans, At::trans)?, m.at_least(0)?, n.at_least(0)?, work);
        let (c, packing) = (c.matrix(m, n, ldc)?, Packing { order: if side == Side::Left { m } else { n }, uplo });
        if !c.is_empty() {
            let reflectors = (ap.slice(packing.entries()), tau.slice(packing.order - 1));
            packing.apply_basis(call.ctx, reflectors, side, adjoint, c);
        }
        0
    }
}
