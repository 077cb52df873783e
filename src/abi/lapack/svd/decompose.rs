//! All the singular values of a general matrix, and their vectors.

use super::{Work, info_of};
use crate::abi::declare::{BadArgument, Int, Lead, Out, require};
use crate::context::Ctx;
use crate::lapack::svd::{Failure, Vectors, svd};
use crate::matrix::{Real, Scalar, Side};

/// The matrices of a decomposition, and the letter that says what to do with each side.
struct Decomposition<T> {
    jobs: [u8; 2],
    m: usize,
    n: usize,
    arrays: [(Out<T>, Lead); 3],
}

impl<T: Scalar> Decomposition<T> {
    #[inline(always)]
    fn run(
        self,
        ctx: Ctx,
        s: Out<T::Real>,
        work: Work<T>,
        customary: u128,
        signed: Side,
    ) -> Result<Option<Failure>, BadArgument> {
        let Self { jobs: [jobu, jobvt], m, n, arrays: [(a, lda), u, vt] } = self;
        let side = |job: u8, (array, lead): (Out<T>, Lead), all: [usize; 2], some: [usize; 2]| {
            let [rows, cols] = match job {
                b'A' => all,
                b'S' => some,
                _ => [0, 0],
            };
            array.matrix(rows, cols, lead).map(|place| match job {
                b'N' => Vectors::Unwanted,
                b'O' => Vectors::OverA,
                _ => Vectors::Into(place),
            })
        };
        let (a, order) = (a.matrix(m, n, lda)?, m.min(n));
        let (u, vt) = (side(jobu, u, [m, m], [m, order])?, side(jobvt, vt, [n, n], [order, n])?);
        work.run(s, order, customary, |work| svd(ctx, a, u, vt, signed, work).err())
    }

    fn divide_and_conquer(self, ctx: Ctx, s: Out<T::Real>, work: Work<T>) -> Result<usize, BadArgument> {
        let (order, longer, job) = (self.m.min(self.n) as u128, self.m.max(self.n) as u128, self.jobs[0]);
        let customary = match (T::IS_COMPLEX, job) {
            (true, b'N') => 2 * order + longer,
            (true, b'O') => 2 * order * (order + 1) + longer,
            (true, _) => order * (order + 2) + longer,
            (false, b'N') => 3 * order + longer.max(7 * order),
            (false, b'O') => 3 * order + longer.max(order * (5 * order + 4)),
            // SciPy knows the reference's answer for a nearly square matrix, which is below the documented minimum.
            (false, b'A') if 6 * longer < 11 * order => order * (3 * order + 7),
            (false, _) => order * (4 * order + 6) + longer,
        };
        let jobs = match job {
            b'O' if self.m >= self.n => [b'O', b'S'],
            b'O' => [b'S', b'O'],
            _ => self.jobs,
        };
        Ok(match (Self { jobs, ..self }).run(ctx, s, work, customary, Side::Left)? {
            // As in the reference, A takes the blame without a call to xerbla.
            Some(Failure::NotANumber) => -4isize as usize,
            failure => failure.map_or(0, info_of),
        })
    }

    fn with_two_jobs(self, ctx: Ctx, s: Out<T::Real>, work: Work<T>) -> Result<usize, BadArgument> {
        let (order, longer) = (self.m.min(self.n) as u128, self.m.max(self.n) as u128);
        let customary = if T::IS_COMPLEX { 2 * order + longer } else { 3 * order + longer.max(2 * order) };
        Ok(self.run(ctx, s, work, customary, Side::Right)?.map_or(0, info_of))
    }
}

/// Checks the two letters, which are the first arguments of all four routines unless they are one, and then the sizes.
fn decomposition<T>(
    jobs: [(u8, BadArgument); 2],
    [m, n]: [Int; 2],
    arrays: [(Out<T>, Lead); 3],
) -> Result<Decomposition<T>, BadArgument> {
    jobs.iter().try_for_each(|&(job, at)| require(b"ASON".contains(&job), at))?;
    let [(jobu, first), (jobvt, second)] = jobs;
    require(first == second || [jobu, jobvt] != [b'O'; 2], second)?;
    Ok(Decomposition { jobs: [jobu, jobvt], m: m.at_least(0)?, n: n.at_least(0)?, arrays })
}

routines! {
    /// A = U S V^H by divide and conquer. jobz asks for all vectors, the leading ones, those partly over A, or none.
    #[export(fortran: sgesdd = f32, dgesdd = f64)]
    fn gesdd<T: Real>(
        call, jobz: Letter, m: LateSize, n: LateSize, a: [mut T], lda: Lead, s: [mut T], u: [mut T], ldu: Lead,
        vt: [mut T], ldvt: Lead, work: [mut T], lwork: Int, iwork: [mut Int],
    ) -> Info {
        let _ = iwork;
        decomposition([(jobz, At::jobz.into()); 2], [m, n], [(a, lda), (u, ldu), (vt, ldvt)])?
            .divide_and_conquer(call.ctx, s, Work::real(work, lwork))?
    }

    /// A = U S V^H by divide and conquer. jobz asks for all vectors, the leading ones, those partly over A, or none.
    #[export(fortran: cgesdd = C32, zgesdd = C64)]
    fn complex_gesdd<T: Scalar>(
        call, jobz: Letter, m: LateSize, n: LateSize, a: [mut T], lda: Lead, s: [mut Real], u: [mut T], ldu: Lead,
        vt: [mut T], ldvt: Lead, work: [mut T], lwork: Int, rwork: [mut Real], iwork: [mut Int],
    ) -> Info {
        let _ = iwork;
        decomposition([(jobz, At::jobz.into()); 2], [m, n], [(a, lda), (u, ldu), (vt, ldvt)])?
            .divide_and_conquer(call.ctx, s, Work { scalars: work, len: lwork, reals: rwork })?
    }

    /// A = U S V^H. jobu and jobvt each ask for all vectors, the leading ones, those over A, or none.
    #[export(fortran: sgesvd = f32, dgesvd = f64)]
    fn gesvd<T: Real>(
        call, jobu: Letter, jobvt: Letter, m: LateSize, n: LateSize, a: [mut T], lda: Lead, s: [mut T], u: [mut T],
        ldu: Lead, vt: [mut T], ldvt: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        decomposition([(jobu, At::jobu.into()), (jobvt, At::jobvt.into())], [m, n], [(a, lda), (u, ldu), (vt, ldvt)])?
            .with_two_jobs(call.ctx, s, Work::real(work, lwork))?
    }

    /// A = U S V^H. jobu and jobvt each ask for all vectors, the leading ones, those over A, or none.
    #[export(fortran: cgesvd = C32, zgesvd = C64)]
    fn complex_gesvd<T: Scalar>(
        call, jobu: Letter, jobvt: Letter, m: LateSize, n: LateSize, a: [mut T], lda: Lead, s: [mut Real], u: [mut T],
        ldu: Lead, vt: [mut T], ldvt: Lead, work: [mut T], lwork: Int, rwork: [mut Real],
    ) -> Info {
        decomposition([(jobu, At::jobu.into()), (jobvt, At::jobvt.into())], [m, n], [(a, lda), (u, ldu), (vt, ldvt)])?
            .with_two_jobs(call.ctx, s, Work { scalars: work, len: lwork, reals: rwork })?
    }
}
