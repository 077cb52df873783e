//! The singular value decomposition, and least squares by way of it.
//!
//! Real routines keep B's entries above the diagonal in `work`, from its second element, and complex ones in `rwork`.

use super::workspace::{is_query, recommend};
use crate::abi::declare::{BadArgument, Int, Ints, Lead, Out, require};
use crate::context::Ctx;
use crate::lapack::svd::{Bidiagonal, Failure, Vectors, minimum_norm, svd};
use crate::matrix::{MatMut, Real, Scalar};

/// The workspace of a driver.
#[derive(Clone, Copy)]
struct Work<T: Scalar> {
    scalars: Out<T>,
    len: Int,
    reals: Out<T::Real>,
}

impl<R: Real> Work<R> {
    fn real(work: Out<R>, len: Int) -> Self {
        Self { scalars: work, len, reals: work.skip(1) }
    }
}

impl<T: Scalar> Work<T> {
    /// Calls `solve` unless this is a query. Three elements for each value are enough.
    fn run<R: Default>(
        self,
        s: Out<T::Real>,
        order: usize,
        customary: u128,
        solve: impl FnOnce(Bidiagonal<T>) -> R,
    ) -> Result<R, BadArgument> {
        let (least, mut outcome) = (order.saturating_mul(3), R::default());
        if !is_query(self.len, least)? {
            let (left, right) = self.scalars.skip(order).slice(2 * order).split_at_mut(order);
            outcome =
                solve(Bidiagonal { d: s.slice(order), e: self.reals.slice(order.saturating_sub(1)), left, right });
        }
        recommend(self.scalars, answer(customary, least));
        Ok(outcome)
    }
}

/// The `customary` length is what the reference needs, which SciPy checks for. It is cut to fit a 32-bit integer.
fn answer(customary: u128, least: usize) -> usize {
    (customary.min(1 << 30) as usize).max(least)
}

/// A positive `info`.
pub fn info_of(failure: Failure) -> usize {
    if let Failure::Unconverged(entries) = failure { entries } else { 1 }
}

/// The matrices of a decomposition, and the letter that says what to do with each side.
struct Decomposition<T> {
    jobs: [u8; 2],
    m: usize,
    n: usize,
    arrays: [(Out<T>, Lead); 3],
}

impl<T: Scalar> Decomposition<T> {
    fn run(self, ctx: Ctx, s: Out<T::Real>, work: Work<T>, customary: u128) -> Result<Option<Failure>, BadArgument> {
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
        work.run(s, order, customary, |work| svd(ctx, a, u, vt, work).err())
    }

    fn divide_and_conquer(self, ctx: Ctx, s: Out<T::Real>, work: Work<T>) -> Result<usize, BadArgument> {
        let (order, longer, job) = (self.m.min(self.n) as u128, self.m.max(self.n) as u128, self.jobs[0]);
        let customary = match (T::IS_COMPLEX, job) {
            (true, b'N') => 2 * order + longer,
            (true, b'O') => 2 * order * (order + 1) + longer,
            (true, _) => order * (order + 2) + longer,
            (false, b'N') => 3 * order + longer.max(7 * order),
            (false, _) => 3 * order + longer.max(order * (3 * order + 4)),
        };
        let jobs = match job {
            b'O' if self.m >= self.n => [b'O', b'S'],
            b'O' => [b'S', b'O'],
            _ => self.jobs,
        };
        Ok(match (Self { jobs, ..self }).run(ctx, s, work, customary)? {
            // As in the reference, A takes the blame without a call to xerbla.
            Some(Failure::NotANumber) => -4isize as usize,
            failure => failure.map_or(0, info_of),
        })
    }

    fn with_two_jobs(self, ctx: Ctx, s: Out<T::Real>, work: Work<T>) -> Result<usize, BadArgument> {
        let (order, longer) = (self.m.min(self.n) as u128, self.m.max(self.n) as u128);
        let customary = if T::IS_COMPLEX { 2 * order + longer } else { 3 * order + longer.max(2 * order) };
        Ok(self.run(ctx, s, work, customary)?.map_or(0, info_of))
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

/// The outputs of `gelsd` besides X.
struct Findings<R> {
    s: Out<R>,
    rank: Ints,
    iwork: Ints,
}

fn solve<T: Scalar>(
    ctx: Ctx,
    [a, b]: [MatMut<T>; 2],
    rcond: T::Real,
    findings: Findings<T::Real>,
    work: Work<T>,
) -> Result<usize, BadArgument> {
    let is_given = rcond > T::Real::ZERO && rcond < T::Real::ONE;
    let cutoff = if is_given { rcond } else { T::Real::EPSILON / T::Real::from_f64(2.0) };
    let (order, longer, count) = (a.rows().min(a.cols()) as u128, b.rows() as u128, b.cols() as u128);
    // The reference's tree has leaves of order 25.
    let levels = u128::from((order / 26).checked_ilog2().map_or(0, |log| log + 1));
    let for_tree = order * (62 + 8 * levels + count) + 26 * 26;
    let customary = if T::IS_COMPLEX { order * (2 + count) } else { for_tree }.max(3 * order + longer.max(count));
    let info = work.run(findings.s, order as usize, customary, |work| {
        let outcome = minimum_norm(ctx, a, b, cutoff, work);
        findings.rank.set(0, outcome.unwrap_or(0) as isize);
        outcome.map_or_else(info_of, |_| 0)
    })?;
    findings.iwork.set(0, answer(order * (3 * levels + 11), 1) as isize);
    if T::IS_COMPLEX {
        recommend(work.reals, answer(for_tree + 77 * count, order as usize));
    }
    Ok(info)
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

    /// The X of least norm among those with the least residual A X - B, for an A of any rank. X overwrites B.
    #[export(fortran: sgelsd = f32, dgelsd = f64)]
    fn gelsd<T: Real>(
        call, m: Size, n: Size, nrhs: Size, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, s: [mut T], rcond: T,
        rank: [mut Int], work: [mut T], lwork: Int, iwork: [mut Int],
    ) -> Info {
        let matrices = [a.matrix(m, n, lda)?, b.matrix(m.max(n), nrhs, ldb)?];
        solve(call.ctx, matrices, rcond, Findings { s, rank, iwork }, Work::real(work, lwork))?
    }

    /// The X of least norm among those with the least residual A X - B, for an A of any rank. X overwrites B.
    #[export(fortran: cgelsd = C32, zgelsd = C64)]
    fn complex_gelsd<T: Scalar>(
        call, m: Size, n: Size, nrhs: Size, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, s: [mut Real], rcond: Real,
        rank: [mut Int], work: [mut T], lwork: Int, rwork: [mut Real], iwork: [mut Int],
    ) -> Info {
        let matrices = [a.matrix(m, n, lda)?, b.matrix(m.max(n), nrhs, ldb)?];
        let work = Work { scalars: work, len: lwork, reals: rwork };
        solve(call.ctx, matrices, rcond, Findings { s, rank, iwork }, work)?
    }
}
