//! The orthogonal or unitary Q of a QR factorization, and block reflectors.
//!
//! Sizes that are checked after a flag or against each other are `Int`s, which keeps the reference's order of blame.

use super::shared::{blocked_workspace, is_adjoint};
use super::workspace::{is_query, recommend};
use crate::abi::declare::{BadArgument, In, Int, Lead, Trans, require};
use crate::lapack::householder::{BlockReflector, Direction, Reflectors, form_factor, generate_q};
use crate::matrix::{MatRef, Scalar, Side};

/// The room for T that the reference's `ormqr` asks for, and that its `ormlq` and `ormql` then count on.
const FACTOR_ROOM: usize = 65 * 64;

fn at_most(size: Int, most: usize) -> Result<usize, BadArgument> {
    size.at_least(0).ok().filter(|&value| value <= most).ok_or(size.at)
}

fn direction(direct: u8) -> Direction {
    if direct == b'F' { Direction::Forward } else { Direction::Backward }
}

/// V with a vector in each column, however it is stored.
fn vectors<'a, T: Scalar>(
    v: In<T>,
    storev: u8,
    len: usize,
    count: usize,
    ldv: Lead,
) -> Result<MatRef<'a, T>, BadArgument> {
    v.operand(if storev == b'C' { Trans::NONE } else { Trans::ADJOINT }, len, count, ldv)
}

routines! {
    /// Overwrites the k reflectors that geqrf left with the first n columns of Q.
    #[export(fortran: sorgqr = f32, dorgqr = f64, cungqr = C32, zungqr = C64)]
    fn orgqr<T: Scalar>(
        call, m: Size, n: LateSize, k: LateSize, a: [mut T], lda: Lead, tau: [T], work: [mut T], lwork: Int,
    ) -> Info {
        let n = at_most(n, m)?;
        let (k, a) = (at_most(k, n)?, a.matrix(m, n, lda)?);
        if !is_query(lwork, n)? {
            generate_q(call.ctx, a, tau.slice(k));
        }
        recommend(work, blocked_workspace(n, n));
        0
    }

    /// C = op(Q) C or C = C op(Q), for the k reflectors that geqrf left.
    #[export(fortran: sormqr = f32, dormqr = f64, cunmqr = C32, zunmqr = C64)]
    fn ormqr<T: Scalar>(
        call, side: Side, trans: Letter, m: LateSize, n: LateSize, k: LateSize, a: [T], lda: Lead, tau: [T],
        c: [mut T], ldc: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let (adjoint, m, n) = (is_adjoint::<T>(trans, At::trans)?, m.at_least(0)?, n.at_least(0)?);
        let (order, lines) = if side == Side::Left { (m, n) } else { (n, m) };
        let k = at_most(k, order)?;
        let (v, c) = (a.matrix(order, k, lda)?, c.matrix(m, n, ldc)?);
        if !is_query(lwork, lines)? {
            Reflectors { v, tau: tau.slice(k) }.apply(call.ctx, side, adjoint, c);
        }
        recommend(work, blocked_workspace(lines.max(1), lines) + FACTOR_ROOM);
        0
    }

    /// The triangular factor T of the block reflector that k reflectors of length n make.
    #[export(fortran: slarft = f32, dlarft = f64, clarft = C32, zlarft = C64)]
    fn larft<T: Scalar>(
        call, direct: Letter, storev: Letter, n: Length, k: Length, v: [T], ldv: Lead, tau: [T], t: [mut T], ldt: Lead,
    ) {
        if n > 0 && k > 0 {
            require(k <= n, At::k)?;
            let (v, t) = (vectors(v, storev, n, k, ldv)?, t.matrix(k, k, ldt)?);
            form_factor(call.ctx, t, v, tau.slice(k), direction(direct));
        }
    }

    /// C = op(H) C or C = C op(H), for the block reflector H with the vectors V and the triangular factor T.
    #[export(fortran: slarfb = f32, dlarfb = f64, clarfb = C32, zlarfb = C64)]
    fn larfb<T: Scalar>(
        call, side: Side, trans: Letter, direct: Letter, storev: Letter, m: Length, n: Length, k: Length, v: [T],
        ldv: Lead, t: [T], ldt: Lead, c: [mut T], ldc: Lead, work: [mut T], ldwork: Lead,
    ) {
        if m > 0 && n > 0 && k > 0 {
            let (order, lines) = if side == Side::Left { (m, n) } else { (n, m) };
            require(k <= order, At::k)?;
            let (v, t, c) = (vectors(v, storev, order, k, ldv)?, t.matrix(k, k, ldt)?, c.matrix(m, n, ldc)?);
            let block = BlockReflector::new(v, t, direction(direct)).adjoint_if(trans != b'N');
            let (block, c) = if side == Side::Left { (block, c) } else { (block.transpose(), c.transpose()) };
            block.apply(call.ctx, c, work.matrix(lines, k, ldwork)?.transpose());
        }
    }
}
