//! Single reflectors and blocks of them. The reference checks none of their arguments.

use crate::abi::declare::{BadArgument, Call, In, Int, Lead, Out, Trans, require};
use crate::abi::lapack::auxiliary::unchecked_mut;
use crate::lapack::householder::{
    BlockReflector, Direction, annihilate, annihilate_to_positive, form_factor, reflect_trimmed,
};
use crate::matrix::{MatRef, Scalar, Side, VecMut};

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

/// Lets `make` overwrite the n numbers in `alpha` and `x`, and gives its tau.
#[inline(always)]
fn generate<T: Scalar>(n: usize, alpha: Out<T>, x: Out<T>, incx: Int, make: impl FnOnce(&mut T, VecMut<T>) -> T) -> T {
    if n == 0 {
        return T::ZERO;
    }
    let mut head = alpha.get(0);
    let tau = make(&mut head, x.vector(if incx.value == 0 { n.min(2) } else { n } - 1, incx));
    alpha.set(0, head);
    tau
}

/// The arguments of `larf`, which its relatives share.
struct Reflection<T> {
    side: u8,
    shape: [usize; 2],
    v: (In<T>, Int),
    tau: T,
    c: (Out<T>, Lead),
    work: Out<T>,
}

impl<T: Scalar> Reflection<T> {
    #[inline(always)]
    fn run(self, call: Call, unit: Option<Direction>) {
        let (ctx, c) = unchecked_mut(call.ctx, self.c.0, self.shape[0], self.shape[1], self.c.1);
        let c = if self.side == b'L' { c } else { c.transpose() };
        if self.tau != T::ZERO && !c.is_empty() {
            let (v, workspace) =
                (self.v.0.vector(c.rows(), self.v.1).conj_if(self.side != b'L'), self.work.slice(c.cols()));
            reflect_trimmed(ctx, c, self.tau, v, unit, workspace);
        }
    }
}

routines! {
    /// The reflector H = I - tau v v^H whose adjoint takes (alpha, x) to (beta, 0), with a real beta and v = (1, x) on exit.
    #[export(fortran: slarfg = f32, dlarfg = f64, clarfg = C32, zlarfg = C64)]
    fn larfg<T: Scalar>(call, n: Length, alpha: [mut T], x: [mut T], incx: Int, tau: [mut T]) {
        tau.set(0, generate(n, alpha, x, incx, |head, tail| annihilate(call.ctx, head, tail)));
    }

    /// As larfg, with a beta that is not negative.
    #[export(fortran: slarfgp = f32, dlarfgp = f64, clarfgp = C32, zlarfgp = C64)]
    fn larfgp<T: Scalar>(call, n: Length, alpha: [mut T], x: [mut T], incx: Int, tau: [mut T]) {
        tau.set(0, generate(n, alpha, x, incx, |head, tail| annihilate_to_positive(call.ctx, head, tail)));
    }

    /// C = H C or C = C H, for H = I - tau v v^H.
    #[export(fortran: slarf = f32, dlarf = f64, clarf = C32, zlarf = C64)]
    fn larf<T: Scalar>(
        call, side: Letter, m: Length, n: Length, v: [T], incv: Int, tau: T, c: [mut T], ldc: Lead, work: [mut T],
    ) {
        Reflection { side, shape: [m, n], v: (v, incv), tau, c: (c, ldc), work }.run(call, None);
    }

    /// As larf, with a one in place of the first element of v.
    #[export(fortran: slarf1f = f32, dlarf1f = f64, clarf1f = C32, zlarf1f = C64)]
    fn larf1f<T: Scalar>(
        call, side: Letter, m: Length, n: Length, v: [T], incv: Int, tau: T, c: [mut T], ldc: Lead, work: [mut T],
    ) {
        Reflection { side, shape: [m, n], v: (v, incv), tau, c: (c, ldc), work }.run(call, Some(Direction::Forward));
    }

    /// As larf, with a one in place of the last element of v.
    #[export(fortran: slarf1l = f32, dlarf1l = f64, clarf1l = C32, zlarf1l = C64)]
    fn larf1l<T: Scalar>(
        call, side: Letter, m: Length, n: Length, v: [T], incv: Int, tau: T, c: [mut T], ldc: Lead, work: [mut T],
    ) {
        Reflection { side, shape: [m, n], v: (v, incv), tau, c: (c, ldc), work }.run(call, Some(Direction::Backward));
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
