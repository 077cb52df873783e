//! Least squares of any rank.

use super::{Work, answer, info_of, info_or_order};
use crate::abi::declare::{BadArgument, Ints, Out};
use crate::abi::lapack::workspace::recommend;
use crate::context::Ctx;
use crate::lapack::svd::{Remains, minimum_norm};
use crate::matrix::{MatMut, Real, Scalar};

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
        let outcome = minimum_norm(ctx, a, b, cutoff, Remains::Nothing, work);
        findings.rank.set(0, outcome.unwrap_or(0) as isize);
        outcome.map_or_else(info_of, |_| 0)
    })?;
    findings.iwork.set(0, answer(order * (3 * levels + 11), 1) as isize);
    if T::IS_COMPLEX {
        recommend(work.reals, answer(for_tree + 77 * count, order as usize));
    }
    Ok(info)
}

fn solve_with_vectors<T: Scalar>(
    ctx: Ctx,
    [a, b]: [MatMut<T>; 2],
    rcond: T::Real,
    (s, rank): (Out<T::Real>, Ints),
    work: Work<T>,
) -> Result<usize, BadArgument> {
    let (order, rest) = (a.rows().min(a.cols()), b.rows().max(b.cols()) as u128);
    let twice = 2 * order as u128;
    let customary = twice + if T::IS_COMPLEX { rest } else { order as u128 + rest.max(twice) };
    work.run(s, order, customary, |work| {
        let cutoff = if rcond < T::Real::ZERO { T::Real::EPSILON } else { rcond.min(T::Real::ONE) };
        let outcome = minimum_norm(ctx, a, b, cutoff, Remains::RightVectors, work);
        rank.set(0, outcome.unwrap_or(0) as isize);
        outcome.map_or_else(|failure| info_or_order(failure, order), |_| 0)
    })
}

routines! {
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

    /// As gelsd, and the right singular vectors overwrite the first rows of A.
    #[export(fortran: sgelss = f32, dgelss = f64)]
    fn gelss<T: Real>(
        call, m: Size, n: Size, nrhs: Size, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, s: [mut T], rcond: T,
        rank: [mut Int], work: [mut T], lwork: Int,
    ) -> Info {
        let matrices = [a.matrix(m, n, lda)?, b.matrix(m.max(n), nrhs, ldb)?];
        solve_with_vectors(call.ctx, matrices, rcond, (s, rank), Work::real(work, lwork))?
    }

    /// As gelsd, and the right singular vectors overwrite the first rows of A.
    #[export(fortran: cgelss = C32, zgelss = C64)]
    fn complex_gelss<T: Scalar>(
        call, m: Size, n: Size, nrhs: Size, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, s: [mut Real], rcond: Real,
        rank: [mut Int], work: [mut T], lwork: Int, rwork: [mut Real],
    ) -> Info {
        let matrices = [a.matrix(m, n, lda)?, b.matrix(m.max(n), nrhs, ldb)?];
        solve_with_vectors(call.ctx, matrices, rcond, (s, rank), Work { scalars: work, len: lwork, reals: rwork })?
    }
}
