//! The orthogonal or unitary Q of a factorization: writing it out, and multiplying by it.
//!
//! Sizes that are checked after a flag or against each other are `Int`s, which keeps the reference's order of blame.

mod factorizations;
mod reflectors;

use self::factorizations::block_size;
use super::shared::{blocked_workspace, is_adjoint};
use super::workspace::{is_query, recommend};
use crate::abi::declare::{BadArgument, Call, In, Int, Lead, Out};
use crate::lapack::householder::Blocks;
use crate::lapack::orthogonal::Factorization::{self, Lq, Ql, Qr, Rq};
use crate::matrix::{MatRef, Scalar, Side};

/// The workspace for T that the reference's `ormqr` asks for, and that its drivers then count on.
const FACTOR_WORKSPACE: usize = 65 * 64;

fn at_most(size: Int, most: usize) -> Result<usize, BadArgument> {
    size.at_least(0).ok().filter(|&value| value <= most).ok_or(size.at)
}

fn generate<T: Scalar>(
    call: Call,
    kind: Factorization,
    (m, n, k): (usize, Int, Int),
    (a, lda): (Out<T>, Lead),
    tau: In<T>,
    (work, lwork): (Out<T>, Int),
) -> Result<usize, BadArgument> {
    let n = if kind.is_by_rows() { n.at_least(m) } else { at_most(n, m) }?;
    let (lines, k, a) = (m.min(n), at_most(k, m.min(n))?, a.matrix(m, n, lda)?);
    if !is_query(lwork, lines)? {
        kind.generate(call.ctx, a, tau.slice(k), work.slice(k));
    }
    recommend(work, blocked_workspace(lines, lines));
    Ok(0)
}

/// The checked flags and sizes with which every product starts.
struct Product {
    kind: Factorization,
    side: Side,
    adjoint: bool,
    m: usize,
    n: usize,
    k: usize,
}

impl Product {
    #[inline(always)]
    fn new<T: Scalar>(kind: Factorization, side: Side, trans: u8, [m, n, k]: [Int; 3]) -> Result<Self, BadArgument> {
        let (adjoint, m, n) = (is_adjoint::<T>(trans, BadArgument(2))?, m.at_least(0)?, n.at_least(0)?);
        Ok(Self { kind, side, adjoint, m, n, k: at_most(k, if side == Side::Left { m } else { n })? })
    }

    /// The order of Q, and the number of vectors that it multiplies.
    fn order_and_lines(&self) -> (usize, usize) {
        if self.side == Side::Left { (self.m, self.n) } else { (self.n, self.m) }
    }

    fn stored<'a, T: Scalar>(&self, (a, lda): (In<T>, Lead)) -> Result<MatRef<'a, T>, BadArgument> {
        let order = self.order_and_lines().0;
        if self.kind.is_by_rows() { a.matrix(self.k, order, lda) } else { a.matrix(order, self.k, lda) }
    }

    fn by_reflectors<T: Scalar>(
        self,
        call: Call,
        a: (In<T>, Lead),
        tau: In<T>,
        (c, ldc): (Out<T>, Lead),
        (work, lwork): (Out<T>, Int),
    ) -> Result<usize, BadArgument> {
        let (a, c, lines) = (self.stored(a)?, c.matrix(self.m, self.n, ldc)?, self.order_and_lines().1);
        if !is_query(lwork, lines)? {
            self.kind.multiply(call.ctx, a, tau.slice(self.k), self.side, self.adjoint, c);
        }
        recommend(work, blocked_workspace(lines.max(1), lines) + FACTOR_WORKSPACE);
        Ok(0)
    }

    fn by_blocks<T: Scalar>(
        self,
        call: Call,
        nb: Int,
        [v, (t, ldt)]: [(In<T>, Lead); 2],
        (c, ldc): (Out<T>, Lead),
        work: Out<T>,
    ) -> Result<usize, BadArgument> {
        let nb = block_size(nb, self.k)?;
        let blocks = Blocks { v: self.kind.vectors(self.stored(v)?), factors: t.matrix(nb, self.k, ldt)? };
        let (c, workspace) = (c.matrix(self.m, self.n, ldc)?, work.slice(nb.min(self.k) * self.order_and_lines().1));
        blocks.apply(call.ctx, self.side, self.adjoint != self.kind.is_by_rows(), c, workspace);
        Ok(0)
    }
}

routines! {
    /// Overwrites the k reflectors that geqrf left with the first n columns of Q.
    #[export(fortran: sorgqr = f32, dorgqr = f64, cungqr = C32, zungqr = C64)]
    fn orgqr<T: Scalar>(
        call, m: Size, n: LateSize, k: LateSize, a: [mut T], lda: Lead, tau: [T], work: [mut T], lwork: Int,
    ) -> Info {
        generate(call, Qr, (m, n, k), (a, lda), tau, (work, lwork))?
    }

    /// Overwrites the k reflectors that geqlf left with the last n columns of Q.
    #[export(fortran: sorgql = f32, dorgql = f64, cungql = C32, zungql = C64)]
    fn orgql<T: Scalar>(
        call, m: Size, n: LateSize, k: LateSize, a: [mut T], lda: Lead, tau: [T], work: [mut T], lwork: Int,
    ) -> Info {
        generate(call, Ql, (m, n, k), (a, lda), tau, (work, lwork))?
    }

    /// Overwrites the k reflectors that gelqf left with the first m rows of Q.
    #[export(fortran: sorglq = f32, dorglq = f64, cunglq = C32, zunglq = C64)]
    fn orglq<T: Scalar>(
        call, m: Size, n: LateSize, k: LateSize, a: [mut T], lda: Lead, tau: [T], work: [mut T], lwork: Int,
    ) -> Info {
        generate(call, Lq, (m, n, k), (a, lda), tau, (work, lwork))?
    }

    /// Overwrites the k reflectors that gerqf left with the last m rows of Q.
    #[export(fortran: sorgrq = f32, dorgrq = f64, cungrq = C32, zungrq = C64)]
    fn orgrq<T: Scalar>(
        call, m: Size, n: LateSize, k: LateSize, a: [mut T], lda: Lead, tau: [T], work: [mut T], lwork: Int,
    ) -> Info {
        generate(call, Rq, (m, n, k), (a, lda), tau, (work, lwork))?
    }

    /// C = op(Q) C or C = C op(Q), for the k reflectors that geqrf left.
    #[export(fortran: sormqr = f32, dormqr = f64, cunmqr = C32, zunmqr = C64)]
    fn ormqr<T: Scalar>(
        call, side: Side, trans: Letter, m: LateSize, n: LateSize, k: LateSize, a: [T], lda: Lead, tau: [T],
        c: [mut T], ldc: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        Product::new::<T>(Qr, side, trans, [m, n, k])?.by_reflectors(call, (a, lda), tau, (c, ldc), (work, lwork))?
    }

    /// C = op(Q) C or C = C op(Q), for the k reflectors that geqlf left.
    #[export(fortran: sormql = f32, dormql = f64, cunmql = C32, zunmql = C64)]
    fn ormql<T: Scalar>(
        call, side: Side, trans: Letter, m: LateSize, n: LateSize, k: LateSize, a: [T], lda: Lead, tau: [T],
        c: [mut T], ldc: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        Product::new::<T>(Ql, side, trans, [m, n, k])?.by_reflectors(call, (a, lda), tau, (c, ldc), (work, lwork))?
    }

    /// C = op(Q) C or C = C op(Q), for the k reflectors that gelqf left.
    #[export(fortran: sormlq = f32, dormlq = f64, cunmlq = C32, zunmlq = C64)]
    fn ormlq<T: Scalar>(
        call, side: Side, trans: Letter, m: LateSize, n: LateSize, k: LateSize, a: [T], lda: Lead, tau: [T],
        c: [mut T], ldc: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        Product::new::<T>(Lq, side, trans, [m, n, k])?.by_reflectors(call, (a, lda), tau, (c, ldc), (work, lwork))?
    }

    /// C = op(Q) C or C = C op(Q), for the k reflectors that gerqf left.
    #[export(fortran: sormrq = f32, dormrq = f64, cunmrq = C32, zunmrq = C64)]
    fn ormrq<T: Scalar>(
        call, side: Side, trans: Letter, m: LateSize, n: LateSize, k: LateSize, a: [T], lda: Lead, tau: [T],
        c: [mut T], ldc: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        Product::new::<T>(Rq, side, trans, [m, n, k])?.by_reflectors(call, (a, lda), tau, (c, ldc), (work, lwork))?
    }

    /// C = op(Q) C or C = C op(Q), for the blocks of reflectors that geqrt left.
    #[export(fortran: sgemqrt = f32, dgemqrt = f64, cgemqrt = C32, zgemqrt = C64)]
    fn gemqrt<T: Scalar>(
        call, side: Side, trans: Letter, m: LateSize, n: LateSize, k: LateSize, nb: Int, v: [T], ldv: Lead, t: [T],
        ldt: Lead, c: [mut T], ldc: Lead, work: [mut T],
    ) -> Info {
        Product::new::<T>(Qr, side, trans, [m, n, k])?.by_blocks(call, nb, [(v, ldv), (t, ldt)], (c, ldc), work)?
    }

    /// C = op(Q) C or C = C op(Q), for the blocks of reflectors that gelqt left.
    #[export(fortran: sgemlqt = f32, dgemlqt = f64, cgemlqt = C32, zgemlqt = C64)]
    fn gemlqt<T: Scalar>(
        call, side: Side, trans: Letter, m: LateSize, n: LateSize, k: LateSize, mb: Int, v: [T], ldv: Lead, t: [T],
        ldt: Lead, c: [mut T], ldc: Lead, work: [mut T],
    ) -> Info {
        Product::new::<T>(Lq, side, trans, [m, n, k])?.by_blocks(call, mb, [(v, ldv), (t, ldt)], (c, ldc), work)?
    }
}
