//! LQ, QL and RQ, and QR and LQ with the triangular factors of their blocks.

use crate::abi::declare::{BadArgument, Call, Int, Lead, Out, require};
use crate::abi::lapack::shared::blocked_workspace;
use crate::abi::lapack::workspace::{is_query, recommend};
use crate::lapack::orthogonal::Factorization::{self, Lq, Ql, Qr, Rq};
use crate::matrix::{MatMut, Scalar};

fn factor<T: Scalar>(
    call: Call,
    kind: Factorization,
    a: MatMut<T>,
    tau: Out<T>,
    (work, lwork): (Out<T>, Int),
) -> Result<usize, BadArgument> {
    let (rank, lines) = (a.rows().min(a.cols()), if kind.is_by_rows() { a.rows() } else { a.cols() });
    if !is_query(lwork, if rank == 0 { 1 } else { lines })? {
        kind.factor(call.ctx, a, tau.slice(rank));
    }
    recommend(work, blocked_workspace(lines, lines));
    Ok(0)
}

/// The number of reflectors in a block, of `count` in all.
pub fn block_size(nb: Int, count: usize) -> Result<usize, BadArgument> {
    let size = nb.at_least(1)?;
    require(size <= count || count == 0, nb.at).map(|()| size)
}

fn factor_in_blocks<T: Scalar>(
    call: Call,
    kind: Factorization,
    ([m, n], nb): ([usize; 2], Int),
    [(a, lda), (t, ldt)]: [(Out<T>, Lead); 2],
    work: Out<T>,
) -> Result<usize, BadArgument> {
    let (rank, nb) = (m.min(n), block_size(nb, m.min(n))?);
    let (a, t) = (a.matrix(m, n, lda)?, t.matrix(nb, rank, ldt)?);
    if rank > 0 {
        kind.factor_in_blocks(call.ctx, a, t, work.slice(rank));
    }
    Ok(0)
}

routines! {
    /// A = L Q in place, with Q as Householder reflectors.
    #[export(fortran: sgelqf = f32, dgelqf = f64, cgelqf = C32, zgelqf = C64)]
    fn gelqf<T: Scalar>(
        call, m: Size, n: Size, a: [mut T], lda: Lead, tau: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        factor(call, Lq, a.matrix(m, n, lda)?, tau, (work, lwork))?
    }

    /// A = Q L in place, with Q as Householder reflectors.
    #[export(fortran: sgeqlf = f32, dgeqlf = f64, cgeqlf = C32, zgeqlf = C64)]
    fn geqlf<T: Scalar>(
        call, m: Size, n: Size, a: [mut T], lda: Lead, tau: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        factor(call, Ql, a.matrix(m, n, lda)?, tau, (work, lwork))?
    }

    /// A = R Q in place, with Q as Householder reflectors.
    #[export(fortran: sgerqf = f32, dgerqf = f64, cgerqf = C32, zgerqf = C64)]
    fn gerqf<T: Scalar>(
        call, m: Size, n: Size, a: [mut T], lda: Lead, tau: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        factor(call, Rq, a.matrix(m, n, lda)?, tau, (work, lwork))?
    }

    /// A = Q R in place, with Q as blocks of nb reflectors whose triangular factors lie side by side in T.
    #[export(fortran: sgeqrt = f32, dgeqrt = f64, cgeqrt = C32, zgeqrt = C64)]
    fn geqrt<T: Scalar>(
        call, m: Size, n: Size, nb: Int, a: [mut T], lda: Lead, t: [mut T], ldt: Lead, work: [mut T],
    ) -> Info {
        factor_in_blocks(call, Qr, ([m, n], nb), [(a, lda), (t, ldt)], work)?
    }

    /// A = L Q in place, with Q as blocks of mb reflectors whose triangular factors lie side by side in T.
    #[export(fortran: sgelqt = f32, dgelqt = f64, cgelqt = C32, zgelqt = C64)]
    fn gelqt<T: Scalar>(
        call, m: Size, n: Size, mb: Int, a: [mut T], lda: Lead, t: [mut T], ldt: Lead, work: [mut T],
    ) -> Info {
        factor_in_blocks(call, Lq, ([m, n], mb), [(a, lda), (t, ldt)], work)?
    }
}
