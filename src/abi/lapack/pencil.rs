//! The generalized eigenproblem and its steps. The reference's `gges`, `gges3`, `ggesx` and `ggevx` run on them.

use std::ops::Range;

use super::schur::{Trevc, choice};
use super::workspace::{is_query, recommend};
use crate::abi::declare::{BadArgument, Call, In, Int, Lead, Out, require};
use crate::lapack::pencil::{
    Equivalence, eigenproblem, exchange_blocks, is_conjugate_pair, reduce_to_hessenberg, schur_form,
};
use crate::lapack::schur::Unconverged;
use crate::lapack::vectors::{no_rows, set_identity};
use crate::matrix::{C64, MatRef, Real, Scalar};

/// The arguments that the reduction and the iteration share.
struct Pencil<T> {
    /// Whether Q and Z are left out, begun or continued, and the position of the first of those two flags.
    flags: ([u8; 2], usize),
    n: Int,
    limits: [Int; 2],
    /// H, T, Q and Z.
    matrices: [(Out<T>, Lead); 4],
}

impl<T: Scalar> Pencil<T> {
    /// The problem, and the rows and columns that balancing has left to work on.
    fn check<'a>(&self, wants_form: bool) -> Result<(Equivalence<'a, T>, Range<usize>), BadArgument> {
        let (([compq, compz], at), [ilo, ihi], [h, t, q, z]) = (self.flags, self.limits, self.matrices);
        let wanted = [choice(compq, b"NIV", at)? > 0, choice(compz, b"NIV", at + 1)? > 0];
        let (n, start) = (self.n.at_least(0)?, ilo.at_least(1)? - 1);
        let end = ihi.at_least(start)?;
        require(end <= n, ihi.at)?;
        let view = |(a, lead): (Out<T>, Lead), is_wanted: bool| a.matrix(if is_wanted { n } else { 0 }, n, lead);
        let (h, t, q, z) = (view(h, true)?, view(t, true)?, view(q, wanted[0])?, view(z, wanted[1])?);
        Ok((Equivalence { h, t, q, z, wants_form }, start..end))
    }

    fn begin(&self, problem: &mut Equivalence<T>) {
        let bases = [problem.q.reborrow(), problem.z.reborrow()].into_iter().zip(self.flags.0);
        bases.filter(|&(_, flag)| flag == b'I').for_each(|(basis, _)| set_identity(basis, 0));
    }

    fn reduce(self, call: Call, lwork: Option<Int>) -> Result<(), BadArgument> {
        let (mut problem, active) = self.check(true)?;
        if !lwork.map_or(Ok(false), |lwork| is_query(lwork, 1))? {
            self.begin(&mut problem);
            reduce_to_hessenberg(call.ctx, &mut problem, active);
        }
        Ok(())
    }

    /// Gives `info`.
    fn iterate(self, call: Call, job: u8, values: Values<T>, work: (Out<T>, Int)) -> Result<usize, BadArgument> {
        let wants_form = choice(job, b"ES", 1)? == 1;
        // An empty pencil may have leading dimensions of zero.
        let mut matrices = self.matrices;
        for (_, lead) in matrices[..2].iter_mut().filter(|(_, lead)| self.n.value == 0 && lead.stride.value == 0) {
            lead.stride.value = 1;
        }
        let (mut problem, active) = Self { matrices, ..self }.check(wants_form)?;
        let (n, mut info) = (problem.h.rows(), 0);
        if !is_query(work.1, n)? {
            self.begin(&mut problem);
            info = info_of(schur_form(call.ctx, &mut problem, active, &mut values.store()));
        }
        recommend(work.0, n);
        Ok(info)
    }
}

/// Where the eigenvalues go. Only a real routine has an array for the imaginary parts of alpha.
#[derive(Clone, Copy)]
struct Values<T> {
    alpha: Out<T>,
    imaginary: Option<Out<T>>,
    beta: Out<T>,
}

impl<T: Scalar> Values<T> {
    fn store(self) -> impl FnMut(usize, C64, f64) {
        move |index, alpha, beta| {
            self.alpha.set(index, T::narrowed(alpha));
            self.imaginary.inspect(|parts| parts.set(index, T::narrowed(alpha.im.into())));
            self.beta.set(index, T::narrowed(beta.into()));
        }
    }
}

fn info_of(outcome: Result<(), Unconverged>) -> usize {
    outcome.map_or_else(|unconverged| unconverged.end, |()| 0)
}

/// What the real and the complex `ggev` share. The `matrices` are A, B and the left and right vectors.
fn solve<T: Scalar>(
    call: Call,
    (jobs, n): ([u8; 2], Int),
    [a, b, vl, vr]: [(Out<T>, Lead); 4],
    values: Values<T>,
    (work, lwork): (Out<T>, Int),
) -> Result<usize, BadArgument> {
    let ([left, right], n) = ([choice(jobs[0], b"NV", 1)?, choice(jobs[1], b"NV", 2)?], n.at_least(0)?);
    let view = |(a, lead): (Out<T>, Lead), rows: usize| a.matrix(rows, n, lead);
    let (pencil, vectors) = ([view(a, n)?, view(b, n)?], [view(vl, left * n)?, view(vr, right * n)?]);
    let (least, mut info) = (if T::IS_COMPLEX { 2 * n } else { 8 * n }, 0);
    if !is_query(lwork, least)? {
        info = info_of(eigenproblem(call.ctx, pencil, vectors, work.slice(least), &mut values.store()));
    }
    recommend(work, least);
    Ok(info)
}

/// S and P, if they have the shape of a generalized Schur form.
fn checked_form<'a, T: Scalar>(
    n: usize,
    [s, p]: [(In<T>, Lead); 2],
) -> Result<(MatRef<'a, T>, Option<MatRef<'a, T>>), BadArgument> {
    let (s, p) = (s.0.matrix(n, n, s.1)?, p.0.matrix(n, n, p.1)?);
    let is_standard = |at| p.get(at, at) != T::ZERO && p.get(at + 1, at + 1) != T::ZERO && p.get(at, at + 1) == T::ZERO;
    require(pairs(s).all(|at| at + 2 == n || s.get(at + 2, at + 1) == T::ZERO), BadArgument(5))?;
    require(pairs(s).all(is_standard) && p.diagonal().iter().all(|entry| entry.im() == T::Real::ZERO), BadArgument(7))?;
    Ok((s, Some(p)))
}

/// Where the blocks of order 2 start.
fn pairs<T: Scalar>(s: MatRef<T>) -> impl Iterator<Item = usize> {
    (0..s.rows().saturating_sub(1)).filter(move |&at| !T::IS_COMPLEX && s.get(at + 1, at) != T::ZERO)
}

routines! {
    /// The eigenvalues of the pencil A - lambda B, and on request its left and right eigenvectors.
    #[export(fortran: sggev = f32, dggev = f64, sggev3 = f32, dggev3 = f64)]
    fn ggev<T: Real>(
        call, jobvl: Letter, jobvr: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, alphar: [mut T],
        alphai: [mut T], beta: [mut T], vl: [mut T], ldvl: Lead, vr: [mut T], ldvr: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let values = Values { alpha: alphar, imaginary: Some(alphai), beta };
        solve(call, ([jobvl, jobvr], n), [(a, lda), (b, ldb), (vl, ldvl), (vr, ldvr)], values, (work, lwork))?
    }

    /// The eigenvalues of the pencil A - lambda B, and on request its left and right eigenvectors.
    #[export(fortran: cggev = C32, zggev = C64, cggev3 = C32, zggev3 = C64)]
    fn complex_ggev<T: Scalar>(
        call, jobvl: Letter, jobvr: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, alpha: [mut T],
        beta: [mut T], vl: [mut T], ldvl: Lead, vr: [mut T], ldvr: Lead, work: [mut T], lwork: Int, rwork: [mut Real],
    ) -> Info {
        let _unused = rwork;
        let values = Values { alpha, imaginary: None, beta };
        solve(call, ([jobvl, jobvr], n), [(a, lda), (b, ldb), (vl, ldvl), (vr, ldvr)], values, (work, lwork))?
    }

    /// Reduces a pencil with a triangular B to Hessenberg-triangular form.
    #[export(fortran: sgghrd = f32, dgghrd = f64, cgghrd = C32, zgghrd = C64)]
    fn gghrd<T: Scalar>(
        call, compq: Letter, compz: Letter, n: LateSize, ilo: Int, ihi: Int, a: [mut T], lda: Lead, b: [mut T],
        ldb: Lead, q: [mut T], ldq: Lead, z: [mut T], ldz: Lead,
    ) -> Info {
        let matrices = [(a, lda), (b, ldb), (q, ldq), (z, ldz)];
        Pencil { flags: ([compq, compz], 1), n, limits: [ilo, ihi], matrices }.reduce(call, None)?;
        0
    }

    /// Reduces a pencil with a triangular B to Hessenberg-triangular form.
    #[export(fortran: sgghd3 = f32, dgghd3 = f64, cgghd3 = C32, zgghd3 = C64)]
    fn gghd3<T: Scalar>(
        call, compq: Letter, compz: Letter, n: LateSize, ilo: Int, ihi: Int, a: [mut T], lda: Lead, b: [mut T],
        ldb: Lead, q: [mut T], ldq: Lead, z: [mut T], ldz: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let matrices = [(a, lda), (b, ldb), (q, ldq), (z, ldz)];
        Pencil { flags: ([compq, compz], 1), n, limits: [ilo, ihi], matrices }.reduce(call, Some(lwork))?;
        recommend(work, 1);
        0
    }

    /// The eigenvalues of a Hessenberg-triangular pencil, and on request its Schur form and Schur vectors.
    #[export(fortran: shgeqz = f32, dhgeqz = f64)]
    fn hgeqz<T: Real>(
        call, job: Letter, compq: Letter, compz: Letter, n: LateSize, ilo: Int, ihi: Int, h: [mut T], ldh: Lead,
        t: [mut T], ldt: Lead, alphar: [mut T], alphai: [mut T], beta: [mut T], q: [mut T], ldq: Lead, z: [mut T],
        ldz: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let matrices = [(h, ldh), (t, ldt), (q, ldq), (z, ldz)];
        let values = Values { alpha: alphar, imaginary: Some(alphai), beta };
        Pencil { flags: ([compq, compz], 2), n, limits: [ilo, ihi], matrices }.iterate(call, job, values, (work, lwork))?
    }

    /// The eigenvalues of a Hessenberg-triangular pencil, and on request its Schur form and Schur vectors.
    #[export(fortran: chgeqz = C32, zhgeqz = C64)]
    fn complex_hgeqz<T: Scalar>(
        call, job: Letter, compq: Letter, compz: Letter, n: LateSize, ilo: Int, ihi: Int, h: [mut T], ldh: Lead,
        t: [mut T], ldt: Lead, alpha: [mut T], beta: [mut T], q: [mut T], ldq: Lead, z: [mut T], ldz: Lead,
        work: [mut T], lwork: Int, rwork: [mut Real],
    ) -> Info {
        let _unused = rwork;
        let (matrices, values) = ([(h, ldh), (t, ldt), (q, ldq), (z, ldz)], Values { alpha, imaginary: None, beta });
        Pencil { flags: ([compq, compz], 2), n, limits: [ilo, ihi], matrices }.iterate(call, job, values, (work, lwork))?
    }

    /// The same as hgeqz.
    #[export(fortran: slaqz0 = f32, dlaqz0 = f64)]
    fn laqz0<T: Real>(
        call, wants: Letter, wantq: Letter, wantz: Letter, n: LateSize, ilo: Int, ihi: Int, a: [mut T], lda: Lead,
        b: [mut T], ldb: Lead, alphar: [mut T], alphai: [mut T], beta: [mut T], q: [mut T], ldq: Lead, z: [mut T],
        ldz: Lead, work: [mut T], lwork: Int, rec: Int,
    ) -> Info {
        let _unused = rec;
        let matrices = [(a, lda), (b, ldb), (q, ldq), (z, ldz)];
        let values = Values { alpha: alphar, imaginary: Some(alphai), beta };
        Pencil { flags: ([wantq, wantz], 2), n, limits: [ilo, ihi], matrices }.iterate(call, wants, values, (work, lwork))?
    }

    /// The same as hgeqz.
    #[export(fortran: claqz0 = C32, zlaqz0 = C64)]
    fn complex_laqz0<T: Scalar>(
        call, wants: Letter, wantq: Letter, wantz: Letter, n: LateSize, ilo: Int, ihi: Int, a: [mut T], lda: Lead,
        b: [mut T], ldb: Lead, alpha: [mut T], beta: [mut T], q: [mut T], ldq: Lead, z: [mut T], ldz: Lead,
        work: [mut T], lwork: Int, rwork: [mut Real], rec: Int,
    ) -> Info {
        let _unused = (rwork, rec);
        let (matrices, values) = ([(a, lda), (b, ldb), (q, ldq), (z, ldz)], Values { alpha, imaginary: None, beta });
        Pencil { flags: ([wantq, wantz], 2), n, limits: [ilo, ihi], matrices }.iterate(call, wants, values, (work, lwork))?
    }

    /// Left or right eigenvectors of a generalized Schur form: all, some, or all times the matrix that they replace.
    #[export(fortran: stgevc = f32, dtgevc = f64)]
    fn tgevc<T: Real>(
        call, side: Letter, howmny: Letter, select: [Int], n: LateSize, s: [T], lds: Lead, p: [T], ldp: Lead,
        vl: [mut T], ldvl: Lead, vr: [mut T], ldvr: Lead, mm: Int, m: [mut Int], work: [mut T],
    ) -> Info {
        let shared = Trevc::new([side, howmny], select, n, |n| checked_form(n, [(s, lds), (p, ldp)]), [(vl, ldvl), (vr, ldvr)])?;
        let (count, s) = (shared.count(mm, m)?, shared.t);
        let is_real = |&at: &usize| shared.is_chosen(at) && shared.p.is_some_and(|p| !is_conjugate_pair(s, p, at));
        match pairs(s).find(is_real) {
            Some(at) => at + 1,
            None => shared.run(call, count, work.slice(6 * s.rows())).map(|()| 0)?,
        }
    }

    /// Left or right eigenvectors of a generalized Schur form: all, some, or all times the matrix that they replace.
    #[export(fortran: ctgevc = C32, ztgevc = C64)]
    fn complex_tgevc<T: Scalar>(
        call, side: Letter, howmny: Letter, select: [Int], n: LateSize, s: [T], lds: Lead, p: [T], ldp: Lead,
        vl: [mut T], ldvl: Lead, vr: [mut T], ldvr: Lead, mm: Int, m: [mut Int], work: [mut T], rwork: [mut Real],
    ) -> Info {
        let _unused = rwork;
        let shared = Trevc::new([side, howmny], select, n, |n| checked_form(n, [(s, lds), (p, ldp)]), [(vl, ldvl), (vr, ldvr)])?;
        shared.run(call, shared.count(mm, m)?, work.slice(2 * shared.t.rows()))?;
        0
    }

    /// Exchanges the blocks of orders n1 and n2 from row j1 on in a generalized Schur form, if that is stable.
    #[export(fortran: stgex2 = f32, dtgex2 = f64)]
    fn tgex2<T: Real>(
        call, wantq: Int, wantz: Int, n: Length, a: [mut T], lda: Lead, b: [mut T], ldb: Lead, q: [mut T], ldq: Lead,
        z: [mut T], ldz: Lead, j1: Length, n1: Length, n2: Length, work: [mut T], lwork: Int, info: [mut Int],
    ) {
        let (order, mut outcome) = (n1 + n2, 0);
        if (1..=2).contains(&n1) && (1..=2).contains(&n2) && j1 > 0 && j1 - 1 + order <= n {
            let basis = |q: Out<T>, lead, wanted: Int| if wanted.value == 0 { Ok(no_rows(n)) } else { q.matrix(n, n, lead) };
            let (h, t, q, z) = (a.matrix(n, n, lda)?, b.matrix(n, n, ldb)?, basis(q, ldq, wantq)?, basis(z, ldz, wantz)?);
            let (mut problem, least) = (Equivalence { h, t, q, z, wants_form: true }, order * n.max(2 * order));
            // The reference answers a short workspace without the error handler.
            if let Err(BadArgument(at)) = lwork.at_least(least) {
                recommend(work, least);
                outcome = -(at as isize);
            } else if !exchange_blocks(call.ctx.isa(), &mut problem, j1 - 1, [n1, n2]) {
                outcome = 1;
            }
        }
        info.set(0, outcome);
    }
}
