//! The singular value decomposition by the one-sided Jacobi method.

use crate::abi::declare::{BadArgument, Int, Lead, Out, require};
use crate::abi::lapack::workspace::recommend;
use crate::context::Ctx;
use crate::lapack::svd::jacobi::{Options, one_sided_jacobi};
use crate::lapack::vectors::{no_rows, set_identity};
use crate::matrix::{MatMut, Real, Scalar};

/// The numbers at the start of the real workspace that describe the result.
const STATISTICS: usize = 6;
/// The real and the complex routine have these arguments in the same places.
const AT_JOBS: [BadArgument; 3] = [BadArgument(1), BadArgument(2), BadArgument(3)];
const AT_A: isize = 6;
const AT_WORK: BadArgument = BadArgument(12);

/// The arguments, once they have been checked.
struct Problem<'a, T> {
    structure: u8,
    jobu: u8,
    jobv: u8,
    a: MatMut<'a, T>,
    v: MatMut<'a, T>,
}

impl<T: Scalar> Problem<'_, T> {
    fn new(
        jobs: [u8; 3],
        [m, n, mv]: [Int; 3],
        [(a, lda), (v, ldv)]: [(Out<T>, Lead); 2],
    ) -> Result<Self, BadArgument> {
        // The complex routine has a second letter for each side's vectors.
        let structure = jobs[0];
        let jobu = if T::IS_COMPLEX && jobs[1] == b'F' { b'U' } else { jobs[1] };
        let jobv = if T::IS_COMPLEX && jobs[2] == b'J' { b'V' } else { jobs[2] };
        for ((job, letters), at) in [structure, jobu, jobv].iter().zip([b"LUG", b"UCN", b"VAN"]).zip(AT_JOBS) {
            require(letters.contains(job), at)?;
        }
        let (rows, cols) = (m.at_least(0)?, n.at_least(0)?);
        require(cols <= rows, n.at)?;
        let matrix =
            |array: Out<T>, rows, lead| if rows == 0 { Ok(no_rows(cols)) } else { array.matrix(rows, cols, lead) };
        let (a, given) = (matrix(a, rows, lda)?, mv.at_least(0)?);
        let v_rows = match jobv {
            b'V' => cols,
            b'A' => given,
            _ => 0,
        };
        Ok(Self { structure, jobu, jobv, a, v: matrix(v, v_rows, ldv)? })
    }

    /// The least lengths of the workspace: for scalars, and for real numbers if those are apart.
    fn least_work(&self) -> [usize; 2] {
        let (sum, cols) = (self.a.rows().saturating_add(self.a.cols()), self.a.cols());
        if cols == 0 { [1; 2] } else { [if T::IS_COMPLEX { sum } else { sum.max(STATISTICS) }, cols.max(STATISTICS)] }
    }

    /// The largest cosine that may be left, which the caller may give in units of rounding error.
    fn tolerance(&self, reals: Out<T::Real>) -> Result<f64, BadArgument> {
        let units = if self.jobu == b'C' { reals.get(0).to_f64() } else { (self.a.rows() as f64).sqrt().max(1.0) };
        require(units >= 1.0, AT_WORK).map(|()| units * T::Real::EPSILON.to_f64() / 2.0)
    }

    /// Gives `info`.
    fn solve(self, ctx: Ctx, tolerance: f64, sva: Out<T::Real>, reals: Out<T::Real>) -> usize {
        let Self { structure, jobu, jobv, mut a, mut v } = self;
        if a.is_empty() {
            return 0;
        }
        match structure {
            b'L' => (1..a.cols()).for_each(|col| a.block(0..col, col..col + 1).fill(T::ZERO)),
            b'U' => (0..a.cols()).for_each(|col| a.col(col).split_at(col + 1).1.update(|_, _| T::ZERO)),
            _ => {}
        }
        if jobv == b'V' {
            set_identity(v.reborrow(), 0);
        }
        let (options, values) = (Options { tolerance, normalizes: jobu != b'N' }, sva.slice(a.cols()));
        let spare = reals.slice(values.len());
        let (statistics, info) = match one_sided_jacobi(ctx, a, v, options, [values, spare]) {
            Ok(report) => {
                let (scale, sweeps, last) = (report.scale.to_f64(), report.sweeps, report.last_sweep);
                let above = |least: f64| values.partition_point(|value| value.to_f64() > least) as f64;
                let counts = [above(0.0), above(T::Real::MIN_POSITIVE.to_f64() / scale)];
                let info = if report.has_converged { 0 } else { sweeps - 1 };
                ([scale, counts[0], counts[1], sweeps as f64, last.cosine, last.sine], info)
            }
            Err(_) => {
                values.fill(T::Real::from_f64(f64::NAN));
                // As in gesdd, A takes the blame without a call to xerbla.
                ([1.0, 0.0, 0.0, 0.0, 0.0, 0.0], -AT_A as usize)
            }
        };
        reals.slice(STATISTICS).copy_from_slice(&statistics.map(T::Real::from_f64));
        info
    }
}

routines! {
    /// A = U S V^T for a tall A, with small singular values as accurate as the scaling of A allows. U overwrites A.
    #[export(fortran: sgesvj = f32, dgesvj = f64)]
    fn gesvj<T: Real>(
        call, joba: Letter, jobu: Letter, jobv: Letter, m: LateSize, n: LateSize, a: [mut T], lda: Lead, sva: [mut T],
        mv: LateSize, v: [mut T], ldv: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let problem = Problem::new([joba, jobu, jobv], [m, n, mv], [(a, lda), (v, ldv)])?;
        let [least, _] = problem.least_work();
        if lwork.value == -1 {
            recommend(work, least);
            0
        } else {
            let tolerance = problem.tolerance(work)?;
            lwork.at_least(least)?;
            problem.solve(call.ctx, tolerance, sva, work)
        }
    }

    /// A = U S V^H for a tall A, with small singular values as accurate as the scaling of A allows. U overwrites A.
    #[export(fortran: cgesvj = C32, zgesvj = C64)]
    fn complex_gesvj<T: Scalar>(
        call, joba: Letter, jobu: Letter, jobv: Letter, m: LateSize, n: LateSize, a: [mut T], lda: Lead,
        sva: [mut Real], mv: LateSize, v: [mut T], ldv: Lead, cwork: [mut T], lwork: Int, rwork: [mut Real],
        lrwork: Int,
    ) -> Info {
        let problem = Problem::new([joba, jobu, jobv], [m, n, mv], [(a, lda), (v, ldv)])?;
        let [least, least_reals] = problem.least_work();
        if lwork.value == -1 || lrwork.value == -1 {
            recommend(cwork, least);
            recommend(rwork, least_reals);
            0
        } else {
            let tolerance = problem.tolerance(rwork)?;
            lwork.at_least(least).and(lrwork.at_least(least_reals))?;
            problem.solve(call.ctx, tolerance, sva, rwork)
        }
    }
}
