//! The general eigenproblem, and its steps. The reference's `geevx`, `gees` and `geesx` run on them.

use std::ops::Range;

use super::shared::blocked_workspace;
use super::workspace::{is_query, recommend};
use crate::abi::declare::{BadArgument, Call, Int, Ints, Lead, Out, require};
use crate::lapack::schur::{
    Eigenproblem, Eigenvectors, Selection, Similarity, Sylvester, exchange_blocks, imaginary_part,
    reduce_to_hessenberg, schur_form,
};
use crate::lapack::vectors::no_rows;
use crate::matrix::{MatMut, MatRef, Real, Scalar, as_parts_mut};

/// The rows and columns that balancing has left to work on.
fn active_range(n: usize, ilo: Int, ihi: Int) -> Result<Range<usize>, BadArgument> {
    let first = ilo.at_least(1)?;
    require(first <= n.max(1), ilo.at)?;
    let last = ihi.at_least(first.min(n))?;
    require(last <= n, ihi.at).map(|()| first - 1..last)
}

/// The position of `flag` among the `allowed` ones.
pub fn choice(flag: u8, allowed: &[u8], at: usize) -> Result<usize, BadArgument> {
    allowed.iter().position(|&each| each == flag).ok_or(BadArgument(at))
}

/// The arguments of `geev` that the real and the complex one share.
struct Geev<T> {
    jobs: [u8; 2],
    n: Int,
    /// A, and its left and right vectors.
    arrays: [(Out<T>, Lead); 3],
    work: (Out<T>, Int),
}

impl<T: Scalar> Geev<T> {
    /// Gives `info`. Without `rwork`, the real numbers go at the start of `work`.
    #[inline]
    fn run(
        self,
        call: Call,
        rwork: Option<Out<T::Real>>,
        store: impl Fn(usize, T::Real, T::Real),
    ) -> Result<usize, BadArgument> {
        let Self { jobs, n, arrays: [(a, lda), vl, vr], work: (work, lwork) } = self;
        let wanted = [choice(jobs[0], b"NV", 1)?, choice(jobs[1], b"NV", 2)?];
        let n = n.at_least(0)?;
        let (a, left, right) =
            (a.matrix(n, n, lda)?, vl.0.matrix(wanted[0] * n, n, vl.1)?, vr.0.matrix(wanted[1] * n, n, vr.1)?);
        let (least, mut info) = (n * if T::IS_COMPLEX { 2 } else { 3 + wanted[0].max(wanted[1]) }, 0);
        if !is_query(lwork, least)? {
            let (own, rest) = work.slice(lwork.value as usize).split_at_mut(if rwork.is_some() { 0 } else { n });
            let reals = rwork.map_or_else(|| as_parts_mut(own), |rwork| rwork.slice(n));
            let outcome = Eigenproblem { a, left, right, work: rest, reals }.solve(call.ctx, store);
            info = outcome.map_or_else(|unconverged| unconverged.end, |()| 0);
        }
        recommend(work, blocked_workspace(n, least));
        Ok(info)
    }
}

/// The arguments of `hseqr` that the real and the complex one share.
struct Hseqr<T> {
    flags: [u8; 2],
    n: Int,
    limits: [Int; 2],
    h: (Out<T>, Lead),
    z: (Out<T>, Lead),
    work: (Out<T>, Int),
}

impl<T: Scalar> Hseqr<T> {
    /// Gives `info`. `store` gets each eigenvalue as an index, and a diagonal block with its index in that.
    fn run(self, call: Call, store: impl Fn(usize, MatRef<T>, usize)) -> Result<usize, BadArgument> {
        let (wants_form, vectors) = (choice(self.flags[0], b"ES", 1)? == 1, choice(self.flags[1], b"NIV", 2)?);
        let n = self.n.at_least(0)?;
        let (active, mut h) = (active_range(n, self.limits[0], self.limits[1])?, self.h.0.matrix(n, n, self.h.1)?);
        let (mut z, mut info) = (self.z.0.matrix(if vectors == 0 { 0 } else { n }, n, self.z.1)?, 0);
        if !is_query(self.work.1, n)? {
            if vectors == 1 {
                z.update(|row, col, _| if row == col { T::ONE } else { T::ZERO });
            }
            let z = z.row_range(if vectors == 0 { 0..0 } else { active.clone() });
            let outcome = schur_form(call.ctx, Similarity { h: h.reborrow(), z, wants_form }, active.clone());
            info = outcome.map_or_else(|unconverged| unconverged.end, |()| 0);
            let found = active.start.max(info)..active.end;
            for index in 0..n {
                let block = if found.contains(&index) { found.clone() } else { index..index + 1 };
                store(index, h.as_ref().block(block.clone(), block.clone()), index - block.start);
            }
        }
        recommend(self.work.0, n);
        Ok(info)
    }
}

/// The arguments that `trevc3` and `tgevc` share, real or complex, checked as far as all do that alike.
pub struct Trevc<'a, T> {
    how: u8,
    select: Ints,
    pub t: MatRef<'a, T>,
    pub p: Option<MatRef<'a, T>>,
    /// The left vectors and the right ones, if they are wanted.
    sides: [Option<(Out<T>, Lead)>; 2],
}

impl<T: Scalar> Trevc<'_, T> {
    /// `form` gives T and P of the order that it is told, and checks them.
    pub fn new<'a>(
        [side, how]: [u8; 2],
        select: Ints,
        n: Int,
        form: impl FnOnce(usize) -> Result<(MatRef<'a, T>, Option<MatRef<'a, T>>), BadArgument>,
        [vl, vr]: [(Out<T>, Lead); 2],
    ) -> Result<Trevc<'a, T>, BadArgument> {
        let side = choice(side, b"RLB", 1)?;
        choice(how, b"ABS", 2)?;
        let (t, p) = form(n.at_least(0)?)?;
        let wanted = |v: (Out<T>, Lead), is_wanted: bool| {
            v.1.stride.at_least(if is_wanted { t.rows().max(1) } else { 1 }).map(|_| is_wanted.then_some(v))
        };
        Ok(Trevc { how, select, t, p, sides: [wanted(vl, side > 0)?, wanted(vr, side != 1)?] })
    }

    /// Whether the block that starts at `index` is wanted. Either index chooses a pair.
    pub fn is_chosen(&self, index: usize) -> bool {
        let is_pair = || !T::IS_COMPLEX && index + 1 < self.t.rows() && self.t.get(index + 1, index) != T::ZERO;
        self.how != b'S' || self.select.get(index) != 0 || (is_pair() && self.select.get(index + 1) != 0)
    }

    fn with_vectors<R>(&self, work: impl FnOnce(Eigenvectors<T>) -> R) -> R {
        let is_chosen = |index| self.is_chosen(index);
        let selection = if self.how == b'B' { Selection::Transformed } else { Selection::Chosen(&is_chosen) };
        work(Eigenvectors { t: self.t, p: self.p, selection })
    }

    /// Sets `m`, and checks that there are so many columns.
    pub fn count(&self, mm: Int, m: Ints) -> Result<usize, BadArgument> {
        // A query for all the vectors may come without a matrix.
        let count = if self.how == b'S' { self.with_vectors(|vectors| vectors.count()) } else { self.t.rows() };
        m.set(0, count as isize);
        mm.at_least(count).map(|_| count)
    }

    pub fn run(&self, call: Call, count: usize, spare: &mut [T]) -> Result<(), BadArgument> {
        let view = |side: usize| self.sides[side].map(|(v, lead)| v.matrix(self.t.rows(), count, lead)).transpose();
        let [left, right]: [Option<MatMut<T>>; 2] = [view(0)?, view(1)?];
        self.with_vectors(|vectors| {
            right.into_iter().for_each(|v| vectors.right(call.ctx, v, spare));
            left.into_iter().for_each(|v| vectors.left(call.ctx, v, spare));
        });
        Ok(())
    }
}

/// Whether a flag of `trsyl` asks for the adjoint. A real matrix's has two names.
fn is_adjoint<T: Scalar>(flag: u8, at: usize) -> Result<bool, BadArgument> {
    choice(flag, if T::IS_COMPLEX { b"NC" } else { b"NCT" }, at).map(|position| position > 0)
}

routines! {
    /// The eigenvalues of a general matrix, and on request its left and right eigenvectors.
    #[export(fortran: sgeev = f32, dgeev = f64)]
    fn geev<T: Real>(
        call, jobvl: Letter, jobvr: Letter, n: LateSize, a: [mut T], lda: Lead, wr: [mut T], wi: [mut T], vl: [mut T],
        ldvl: Lead, vr: [mut T], ldvr: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let shared = Geev { jobs: [jobvl, jobvr], n, arrays: [(a, lda), (vl, ldvl), (vr, ldvr)], work: (work, lwork) };
        shared.run(call, None, |index, re, im| {
            wr.set(index, re);
            wi.set(index, im);
        })?
    }

    /// The eigenvalues of a general matrix, and on request its left and right eigenvectors.
    #[export(fortran: cgeev = C32, zgeev = C64)]
    fn complex_geev<T: Scalar>(
        call, jobvl: Letter, jobvr: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut T], vl: [mut T], ldvl: Lead,
        vr: [mut T], ldvr: Lead, work: [mut T], lwork: Int, rwork: [mut Real],
    ) -> Info {
        let shared = Geev { jobs: [jobvl, jobvr], n, arrays: [(a, lda), (vl, ldvl), (vr, ldvr)], work: (work, lwork) };
        shared.run(call, Some(rwork), |index, re, im| w.set(index, T::from_parts(re, im)))?
    }

    /// A = Q H Q^H in place, with an upper Hessenberg H, and Q as Householder reflectors.
    #[export(fortran: sgehrd = f32, dgehrd = f64, cgehrd = C32, zgehrd = C64)]
    fn gehrd<T: Scalar>(
        call, n: Size, ilo: Int, ihi: Int, a: [mut T], lda: Lead, tau: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        let (active, a) = (active_range(n, ilo, ihi)?, a.matrix(n, n, lda)?);
        if !is_query(lwork, n)? {
            reduce_to_hessenberg(call.ctx, a, active, tau.slice(n.saturating_sub(1)), work.slice(n));
        }
        recommend(work, blocked_workspace(n, n));
        0
    }

    /// The eigenvalues of an upper Hessenberg matrix, and on request its Schur form and Schur vectors.
    #[export(fortran: shseqr = f32, dhseqr = f64)]
    fn hseqr<T: Real>(
        call, job: Letter, compz: Letter, n: LateSize, ilo: Int, ihi: Int, h: [mut T], ldh: Lead, wr: [mut T],
        wi: [mut T], z: [mut T], ldz: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let shared = Hseqr { flags: [job, compz], n, limits: [ilo, ihi], h: (h, ldh), z: (z, ldz), work: (work, lwork) };
        shared.run(call, |index, block, at| {
            wr.set(index, block.get(at, at));
            wi.set(index, imaginary_part(block, at));
        })?
    }

    /// The eigenvalues of an upper Hessenberg matrix, and on request its Schur form and Schur vectors.
    #[export(fortran: chseqr = C32, zhseqr = C64)]
    fn complex_hseqr<T: Scalar>(
        call, job: Letter, compz: Letter, n: LateSize, ilo: Int, ihi: Int, h: [mut T], ldh: Lead, w: [mut T],
        z: [mut T], ldz: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let shared = Hseqr { flags: [job, compz], n, limits: [ilo, ihi], h: (h, ldh), z: (z, ldz), work: (work, lwork) };
        shared.run(call, |index, block, at| w.set(index, block.get(at, at)))?
    }

    /// Left or right eigenvectors of a Schur form: all, some, or all times the matrix that they replace.
    #[export(fortran: strevc3 = f32, dtrevc3 = f64)]
    fn trevc3<T: Real>(
        call, side: Letter, howmny: Letter, select: [mut Int], n: LateSize, t: [mut T], ldt: Lead, vl: [mut T],
        ldvl: Lead, vr: [mut T], ldvr: Lead, mm: Int, m: [mut Int], work: [mut T], lwork: Int,
    ) -> Info {
        let shared = Trevc::new([side, howmny], select, n, |n| Ok((t.as_input().matrix(n, n, ldt)?, None)), [(vl, ldvl), (vr, ldvr)])?;
        let (n, t) = (shared.t.rows(), shared.t);
        let is_query = is_query(lwork, 3 * n)?;
        // The first index of a pair is left to say that it was chosen.
        for second in (1..n).filter(|&row| howmny == b'S' && t.get(row, row - 1) != T::ZERO) {
            select.set(second - 1, (select.get(second - 1) != 0 || select.get(second) != 0).into());
            select.set(second, 0);
        }
        let count = shared.count(mm, m)?;
        if !is_query {
            shared.run(call, count, work.slice(lwork.value as usize))?;
        }
        recommend(work, blocked_workspace(n, 3 * n));
        0
    }

    /// Left or right eigenvectors of a Schur form: all, some, or all times the matrix that they replace.
    #[export(fortran: ctrevc3 = C32, ztrevc3 = C64)]
    fn complex_trevc3<T: Scalar>(
        call, side: Letter, howmny: Letter, select: [Int], n: LateSize, t: [mut T], ldt: Lead, vl: [mut T], ldvl: Lead,
        vr: [mut T], ldvr: Lead, mm: Int, m: [mut Int], work: [mut T], lwork: Int, rwork: [mut Real], lrwork: Int,
    ) -> Info {
        let shared = Trevc::new([side, howmny], select, n, |n| Ok((t.as_input().matrix(n, n, ldt)?, None)), [(vl, ldvl), (vr, ldvr)])?;
        let (n, count) = (shared.t.rows(), shared.count(mm, m)?);
        if lrwork.value != -1 && !is_query(lwork, 2 * n)? {
            lrwork.at_least(n.max(1))?;
            shared.run(call, count, work.slice(lwork.value as usize))?;
        }
        recommend(work, blocked_workspace(n, 2 * n));
        recommend(rwork, n);
        0
    }

    /// Exchanges neighbouring blocks of a real Schur form. `info` is 1 if that would not be stable.
    #[export(fortran: slaexc = f32, dlaexc = f64)]
    fn laexc<T: Real>(
        call, wantq: Int, n: Length, t: [mut T], ldt: Lead, q: [mut T], ldq: Lead, j1: Length, n1: Length, n2: Length,
        work: [mut T], info: [mut Int],
    ) {
        let _ = work;
        let mut is_refused = false;
        if (1..=2).contains(&n1) && (1..=2).contains(&n2) && j1 > 0 && j1 - 1 + n1 + n2 <= n {
            let (h, z) = (t.matrix(n, n, ldt)?, if wantq.value == 0 { no_rows(n) } else { q.matrix(n, n, ldq)? });
            is_refused = !exchange_blocks(call.ctx.isa(), &mut Similarity { h, z, wants_form: true }, j1 - 1, [n1, n2]);
        }
        info.set(0, is_refused.into());
    }

    /// Solves op(A) X + isgn X op(B) = scale C in place, for Schur forms A and B.
    #[export(fortran: strsyl = f32, dtrsyl = f64, ctrsyl = C32, ztrsyl = C64)]
    fn trsyl<T: Scalar>(
        call, trana: Letter, tranb: Letter, isgn: Int, m: LateSize, n: LateSize, a: [T], lda: Lead, b: [T], ldb: Lead,
        c: [mut T], ldc: Lead, scale: [mut Real],
    ) -> Info {
        let adjoints = [is_adjoint::<T>(trana, 1)?, is_adjoint::<T>(tranb, 2)?];
        require(matches!(isgn.value, 1 | -1), At::isgn)?;
        let (m, n, sign) = (m.at_least(0)?, n.at_least(0)?, T::Real::from_f64(isgn.value as f64));
        let (a, b, c) = (a.matrix(m, m, lda)?, b.matrix(n, n, ldb)?, c.matrix(m, n, ldc)?);
        let solution = Sylvester { a, b, adjoints, sign }.solve(call.ctx, c);
        scale.set(0, solution.scale);
        usize::from(solution.is_perturbed)
    }
}
