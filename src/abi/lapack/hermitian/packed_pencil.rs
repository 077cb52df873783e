//! Problems with a positive definite B, in packed storage.

use super::packed::least_work;
use super::request::{
    Count, Range, everything, info_of, pencil, subset_workspace, triangle, vectors, wants_vectors, workspace,
};
use crate::abi::lapack::workspace::{Demand, settle};
use crate::lapack::hermitian::{Packing, Wanted};
use crate::matrix::{Real, Scalar};

routines! {
    /// As sygv, in packed storage.
    #[export(fortran: sspgv = f32, dspgv = f64)]
    fn spgv<T: Real>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, ap: [mut T], bp: [mut T], w: [mut T], z: [mut T],
        ldz: Lead, work: [mut T],
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let problem = (pencil, ap.slice(packing.entries()), bp.slice(packing.entries()));
        let arrays = workspace(n, work, work.skip(n));
        info_of(n, packing.pencil_eigen(call.ctx, problem, everything(), w.slice(n), z, arrays))
    }

    /// As hegv, in packed storage.
    #[export(fortran: chpgv = C32, zhpgv = C64)]
    fn hpgv<T: Scalar>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, ap: [mut T], bp: [mut T], w: [mut Real], z: [mut T],
        ldz: Lead, work: [mut T], rwork: [mut Real],
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let problem = (pencil, ap.slice(packing.entries()), bp.slice(packing.entries()));
        let arrays = workspace(n, work, rwork);
        info_of(n, packing.pencil_eigen(call.ctx, problem, everything(), w.slice(n), z, arrays))
    }

    /// As sygvd, in packed storage.
    #[export(fortran: sspgvd = f32, dspgvd = f64)]
    fn spgvd<T: Real>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, ap: [mut T], bp: [mut T], w: [mut T], z: [mut T],
        ldz: Lead, work: [mut T], lwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let least = least_work::<T>(n, has_vectors, 2);
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least };
        settle(demand, || {
            let problem = (pencil, ap.slice(packing.entries()), bp.slice(packing.entries()));
            let arrays = workspace(n, work, work.skip(n));
            info_of(n, packing.pencil_eigen(call.ctx, problem, everything(), w.slice(n), z, arrays))
        })?
    }

    /// As hegvd, in packed storage.
    #[export(fortran: chpgvd = C32, zhpgvd = C64)]
    fn hpgvd<T: Scalar>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, ap: [mut T], bp: [mut T], w: [mut Real], z: [mut T],
        ldz: Lead, work: [mut T], lwork: Int, rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let least = least_work::<T>(n, has_vectors, 2);
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || {
            let problem = (pencil, ap.slice(packing.entries()), bp.slice(packing.entries()));
            let arrays = workspace(n, work, rwork);
            info_of(n, packing.pencil_eigen(call.ctx, problem, everything(), w.slice(n), z, arrays))
        })?
    }

    /// As sygvx, in packed storage.
    #[export(fortran: sspgvx = f32, dspgvx = f64)]
    fn spgvx<T: Real>(
        call, itype: Int, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, ap: [mut T], bp: [mut T], vl: [T],
        vu: [T], il: [Int], iu: [Int], abstol: T, m: [mut Int], w: [mut T], z: [mut T], ldz: Lead, work: [mut T],
        iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let range = Range::new(range, At::range)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let problem = (pencil, ap.slice(packing.entries()), bp.slice(packing.entries()));
        let (arrays, _) = (subset_workspace(n, work, work.skip(n)), iwork);
        let outcome = packing.pencil_eigen(call.ctx, problem, wanted, w.slice(n), z, arrays);
        Count { m, ifail: has_vectors.then_some(ifail) }.report(n, outcome)
    }

    /// As hegvx, in packed storage.
    #[export(fortran: chpgvx = C32, zhpgvx = C64)]
    fn hpgvx<T: Scalar>(
        call, itype: Int, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, ap: [mut T], bp: [mut T], vl: [Real],
        vu: [Real], il: [Int], iu: [Int], abstol: Real, m: [mut Int], w: [mut Real], z: [mut T], ldz: Lead,
        work: [mut T], rwork: [mut Real], iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (pencil, has_vectors) = (pencil(itype)?, wants_vectors(jobz, At::jobz)?);
        let range = Range::new(range, At::range)?;
        let (uplo, n) = (triangle(uplo, At::uplo)?, n.at_least(0)?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, packing) = (vectors(has_vectors, n, z, ldz)?, Packing { order: n, uplo });
        let problem = (pencil, ap.slice(packing.entries()), bp.slice(packing.entries()));
        let (arrays, _) = (subset_workspace(n, work, rwork), iwork);
        let outcome = packing.pencil_eigen(call.ctx, problem, wanted, w.slice(n), z, arrays);
        Count { m, ifail: has_vectors.then_some(ifail) }.report(n, outcome)
    }

    /// As sygst, in packed storage.
    #[export(fortran: sspgst = f32, dspgst = f64, chpgst = C32, zhpgst = C64)]
    fn spgst<T: Scalar>(call, itype: Int, uplo: Letter, n: LateSize, ap: [mut T], bp: [T]) -> Info {
        let (pencil, uplo, order) = (pencil(itype)?, triangle(uplo, At::uplo)?, n.at_least(0)?);
        let packing = Packing { order, uplo };
        packing.to_standard_form(call.ctx, pencil, ap.slice(packing.entries()), bp.slice(packing.entries()));
        0
    }
}
