//! The drivers for eigenvalues of symmetric and Hermitian matrices.
//!
//! Input that is not finite gives `info` = 1.

use super::workspace::{Demand, is_query, recommend, settle};
use crate::abi::declare::{BadArgument, Call, In, Int, Ints, Lead, Out, require};
use crate::dispatch::cholesky;
use crate::lapack::hermitian::{self, Pencil, Selection, Vectors, Workspace};
use crate::matrix::{MatMut, Real, Scalar, Uplo};

/// The matrix of a call, after the arguments that describe it have been checked in the reference's order.
struct Problem<'a, T> {
    a: MatMut<'a, T>,
    uplo: Uplo,
    has_vectors: bool,
}

/// A flag that comes before others, whose checks must wait for its own.
type Flag = (u8, BadArgument);

fn wants_vectors((jobz, at): Flag) -> Result<bool, BadArgument> {
    require(jobz == b'V' || jobz == b'N', at).map(|()| jobz == b'V')
}

fn triangle((uplo, at): Flag) -> Result<Uplo, BadArgument> {
    require(uplo == b'L' || uplo == b'U', at).map(|()| if uplo == b'L' { Uplo::Lower } else { Uplo::Upper })
}

fn pencil(itype: Int) -> Result<Pencil, BadArgument> {
    [Pencil::Quotient, Pencil::ABProduct, Pencil::BAProduct].get(itype.at_least(1)? - 1).copied().ok_or(itype.at)
}

impl<T: Scalar> Problem<'_, T> {
    fn new(jobz: Flag, uplo: Flag, n: Int, a: Out<T>, lda: Lead) -> Result<Self, BadArgument> {
        let (has_vectors, uplo, n) = (wants_vectors(jobz)?, triangle(uplo)?, n.at_least(0)?);
        Ok(Self { a: a.matrix(n, n, lda)?, uplo, has_vectors })
    }

    /// The least lwork, lrwork and liwork of the routines that divide and conquer.
    fn least_work(&self) -> [usize; 3] {
        let (n, square) = (self.a.rows(), self.a.rows().saturating_pow(2).min(usize::MAX / 4));
        match (n <= 1, self.has_vectors, T::IS_COMPLEX) {
            (true, ..) => [1; 3],
            (_, true, false) => [1 + 6 * n + 2 * square, 0, 3 + 5 * n],
            (_, true, true) => [2 * n + square, 1 + 5 * n + 2 * square, 3 + 5 * n],
            (_, false, false) => [2 * n + 1, 0, 1],
            (_, false, true) => [n + 1, n, 1],
        }
    }

    /// Finds the whole spectrum, and gives `info`.
    fn solve(&mut self, call: Call, w: Out<T::Real>, work: Out<T>, rwork: Out<T::Real>) -> usize {
        let (n, vectors) = (self.a.rows(), if self.has_vectors { Vectors::InPlace } else { Vectors::None });
        let workspace = Workspace { tau: work.slice(n.saturating_sub(1)), reals: rwork.slice(n.saturating_sub(1)) };
        let matrix = (self.a.reborrow(), self.uplo);
        hermitian::eigen(call.ctx, matrix, Selection::All, w.slice(n), vectors, workspace).is_err().into()
    }

    /// As `solve`, with B beside A.
    fn solve_pencil(
        mut self,
        call: Call,
        pencil: Pencil,
        mut b: MatMut<T>,
        w: Out<T::Real>,
        work: Out<T>,
        rwork: Out<T::Real>,
    ) -> usize {
        let n = b.rows();
        let factored = cholesky(call.ctx, b.reborrow(), self.uplo).map_err(|minor| minor.order);
        // An infinite diagonal entry passes for positive.
        if let Some(minor) = factored.err().or((1..=n).find(|order| b[(order - 1, order - 1)].re() > T::Real::MAX)) {
            return n + minor;
        }
        hermitian::to_standard_form(call.ctx, pencil, self.a.reborrow(), self.uplo, b.as_ref());
        let info = self.solve(call, w, work, rwork);
        if self.has_vectors && info == 0 {
            hermitian::recover_vectors(call.ctx, pencil, self.a, self.uplo, b.as_ref());
        }
        info
    }
}

/// The arguments with which syevr and heevr choose eigenvalues and return them. Bounds that do not apply are not read.
struct Choice<T: Scalar> {
    range: Flag,
    values: [In<T::Real>; 2],
    ranks: [Ints; 2],
    /// The positions of vu, il and iu.
    blame: [BadArgument; 3],
}

impl<T: Scalar> Choice<T> {
    fn problem<'a>(&self, jobz: Flag, uplo: Flag, n: Int, a: Out<T>, lda: Lead) -> Result<Problem<'a, T>, BadArgument> {
        wants_vectors(jobz)?;
        require(b"AVI".contains(&self.range.0), self.range.1)?;
        Problem::new(jobz, uplo, n, a, lda)
    }

    fn selection(&self, n: usize) -> Result<Selection<T::Real>, BadArgument> {
        let [vu, il, iu] = self.blame;
        match self.range.0 {
            b'V' if n > 0 => {
                let [low, high] = self.values.map(|bound| bound.get(0));
                if high <= low { Err(vu) } else { Ok(Selection::Values(low, high)) }
            }
            b'I' => {
                let ([first, last], n) = (self.ranks.map(|rank| rank.get(0)), n as isize);
                require((1..=n.max(1)).contains(&first), il)?;
                require((n.min(first)..=n).contains(&last), iu)?;
                Ok(if last + 1 - first == n {
                    Selection::All
                } else {
                    Selection::Ranks(first as usize - 1, last as usize)
                })
            }
            _ => Ok(Selection::All),
        }
    }
}

/// What syevr and heevr return.
struct Found<'a, T: Scalar> {
    m: Ints,
    w: Out<T::Real>,
    /// Only the columns that get a vector need exist.
    z: MatMut<'a, T>,
    isuppz: Ints,
}

impl<T: Scalar> Found<'_, T> {
    fn fill(
        self,
        call: Call,
        problem: Problem<T>,
        selected: Selection<T::Real>,
        work: Out<T>,
        rwork: Out<T::Real>,
    ) -> usize {
        let (n, vectors) = (problem.a.rows(), if problem.has_vectors { Vectors::Into(self.z) } else { Vectors::None });
        let workspace = Workspace { tau: work.slice(n.saturating_sub(1)), reals: rwork.slice(24 * n) };
        let found =
            hermitian::eigen(call.ctx, (problem.a, problem.uplo), selected, self.w.slice(n), vectors, workspace);
        self.m.set(0, found.unwrap_or(0) as isize);
        if problem.has_vectors && matches!(selected, Selection::All) {
            (0..2 * n).for_each(|index| self.isuppz.set(index, if index % 2 == 0 { 1 } else { n as isize }));
        }
        found.is_err().into()
    }
}

routines! {
    /// The eigenvalues of a symmetric matrix in ascending order, and for jobz = V its eigenvectors over A.
    #[export(fortran: ssyev = f32, dsyev = f64)]
    fn syev<T: Real>(
        call, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut T], work: [mut T], lwork: Int,
    ) -> Info {
        let mut problem = Problem::new((jobz, At::jobz.into()), (uplo, At::uplo.into()), n, a, lda)?;
        let (n, least) = (problem.a.rows(), (3 * problem.a.rows()).saturating_sub(1));
        let info = if is_query(lwork, least)? { 0 } else { problem.solve(call, w, work, work.skip(n)) };
        recommend(work, least);
        info
    }

    /// The eigenvalues of a Hermitian matrix in ascending order, and for jobz = V its eigenvectors over A.
    #[export(fortran: cheev = C32, zheev = C64)]
    fn heev<T: Scalar>(
        call, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut Real], work: [mut T], lwork: Int,
        rwork: [mut Real],
    ) -> Info {
        let mut problem = Problem::new((jobz, At::jobz.into()), (uplo, At::uplo.into()), n, a, lda)?;
        let least = (2 * problem.a.rows()).saturating_sub(1);
        let info = if is_query(lwork, least)? { 0 } else { problem.solve(call, w, work, rwork) };
        recommend(work, least);
        info
    }

    /// The eigenvalues of a symmetric matrix in ascending order, and for jobz = V its eigenvectors over A.
    #[export(fortran: ssyevd = f32, dsyevd = f64)]
    fn syevd<T: Real>(
        call, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut T], work: [mut T], lwork: Int,
        iwork: [mut Int], liwork: Int,
    ) -> Info {
        let mut problem = Problem::new((jobz, At::jobz.into()), (uplo, At::uplo.into()), n, a, lda)?;
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least: problem.least_work() };
        settle(demand, || problem.solve(call, w, work, work.skip(n.value as usize)))?
    }

    /// The eigenvalues of a Hermitian matrix in ascending order, and for jobz = V its eigenvectors over A.
    #[export(fortran: cheevd = C32, zheevd = C64)]
    fn heevd<T: Scalar>(
        call, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, w: [mut Real], work: [mut T], lwork: Int,
        rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let mut problem = Problem::new((jobz, At::jobz.into()), (uplo, At::uplo.into()), n, a, lda)?;
        let least = problem.least_work();
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || problem.solve(call, w, work, rwork))?
    }

    /// All eigenvalues of a symmetric matrix, those in (vl, vu], or the il-th to the iu-th; for jobz = V their vectors too.
    #[export(fortran: ssyevr = f32, dsyevr = f64)]
    fn syevr<T: Real>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, vl: [T], vu: [T], il: [Int],
        iu: [Int], abstol: [T], m: [mut Int], w: [mut T], z: [mut T], ldz: Lead, isuppz: [mut Int], work: [mut T],
        lwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        // Every eigenvalue is found to full accuracy, whatever the tolerance.
        let (_, blame) = (abstol, [At::vu, At::il, At::iu].map(At::into));
        let choice = Choice { range: (range, At::range.into()), values: [vl, vu], ranks: [il, iu], blame };
        let problem = choice.problem((jobz, At::jobz.into()), (uplo, At::uplo.into()), n, a, lda)?;
        let (n, selected) = (problem.a.rows(), choice.selection(problem.a.rows())?);
        let found = Found { m, w, z: z.matrix(if problem.has_vectors { n } else { 0 }, n, ldz)?, isuppz };
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least: [26 * n, 0, 10 * n] };
        settle(demand, || found.fill(call, problem, selected, work, work.skip(n)))?
    }

    /// All eigenvalues of a Hermitian matrix, those in (vl, vu], or the il-th to the iu-th; for jobz = V their vectors too.
    #[export(fortran: cheevr = C32, zheevr = C64)]
    fn heevr<T: Scalar>(
        call, jobz: Letter, range: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, vl: [Real], vu: [Real],
        il: [Int], iu: [Int], abstol: [Real], m: [mut Int], w: [mut Real], z: [mut T], ldz: Lead, isuppz: [mut Int],
        work: [mut T], lwork: Int, rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (_, blame) = (abstol, [At::vu, At::il, At::iu].map(At::into));
        let choice = Choice { range: (range, At::range.into()), values: [vl, vu], ranks: [il, iu], blame };
        let problem = choice.problem((jobz, At::jobz.into()), (uplo, At::uplo.into()), n, a, lda)?;
        let (n, selected) = (problem.a.rows(), choice.selection(problem.a.rows())?);
        let found = Found { m, w, z: z.matrix(if problem.has_vectors { n } else { 0 }, n, ldz)?, isuppz };
        let least = [2 * n, 24 * n, 10 * n];
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || found.fill(call, problem, selected, work, rwork))?
    }

    /// As syevd, for A x = w B x, A B x = w x or B A x = w x by itype. B is positive definite, and gets its factor.
    #[export(fortran: ssygvd = f32, dsygvd = f64)]
    fn sygvd<T: Real>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead,
        w: [mut T], work: [mut T], lwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let pencil = pencil(itype)?;
        let problem = Problem::new((jobz, At::jobz.into()), (uplo, At::uplo.into()), n, a, lda)?;
        let (n, least) = (problem.a.rows(), problem.least_work());
        let (b, demand) = (b.matrix(n, n, ldb)?, Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least });
        settle(demand, || problem.solve_pencil(call, pencil, b, w, work, work.skip(n)))?
    }

    /// As heevd, for A x = w B x, A B x = w x or B A x = w x by itype. B is positive definite, and gets its factor.
    #[export(fortran: chegvd = C32, zhegvd = C64)]
    fn hegvd<T: Scalar>(
        call, itype: Int, jobz: Letter, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [mut T], ldb: Lead,
        w: [mut Real], work: [mut T], lwork: Int, rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let pencil = pencil(itype)?;
        let problem = Problem::new((jobz, At::jobz.into()), (uplo, At::uplo.into()), n, a, lda)?;
        let (b, least) = (b.matrix(problem.a.rows(), problem.a.rows(), ldb)?, problem.least_work());
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || problem.solve_pencil(call, pencil, b, w, work, rwork))?
    }

    /// Turns A into the matrix of the standard problem, given the factor of B that potrf left.
    #[export(fortran: ssygst = f32, dsygst = f64, chegst = C32, zhegst = C64)]
    fn sygst<T: Scalar>(call, itype: Int, uplo: Letter, n: LateSize, a: [mut T], lda: Lead, b: [T], ldb: Lead) -> Info {
        let (pencil, uplo, n) = (pencil(itype)?, triangle((uplo, At::uplo.into()))?, n.at_least(0)?);
        hermitian::to_standard_form(call.ctx, pencil, a.matrix(n, n, lda)?, uplo, b.matrix(n, n, ldb)?);
        0
    }
}
