//! The singular values in a range of values or of ranks, and their vectors.

use super::{answer, info_or_order};
use crate::abi::declare::{BadArgument, Int, Ints, Lead, Out, require};
use crate::abi::lapack::workspace::{is_query, recommend};
use crate::context::Ctx;
use crate::lapack::svd::{Bidiagonal, Failure, Found, SPARE_PER_VALUE, Wanted, selected_of_bidiagonal, selected_svd};
use crate::lapack::vectors::no_rows;
use crate::machine::scratch;
use crate::matrix::{Real, Scalar, Uplo};

/// The real numbers for each singular value in the `work` of `bdsvdx`. The `rwork` of `gesvdx` has more.
const REALS_PER_VALUE: usize = 14;

/// The arguments that choose the values. The two bounds come just before the two ranks.
struct Choice<R> {
    range: u8,
    bounds: [R; 2],
    ranks: [Int; 2],
}

impl<R: Real> Choice<R> {
    /// The values that are wanted among `order`, and the most that they can be.
    fn check(self, order: usize, includes_high: bool) -> Result<(Wanted<R>, usize), BadArgument> {
        let Self { range, bounds: [low, high], ranks: [il, iu] } = self;
        if range == b'A' || order == 0 {
            return Ok((Wanted::Ranks(0..order), order));
        }
        if range == b'V' {
            require(low >= R::ZERO, BadArgument(il.at.0 - 2))?;
            require(high > low, BadArgument(il.at.0 - 1))?;
            return Ok((Wanted::Between { low, high, includes_high }, order));
        }
        let first = il.at_least(1)?;
        require(first <= order, il.at)?;
        let last = iu.at_least(first)?;
        require(last <= order, iu.at)?;
        Ok((Wanted::Ranks(first - 1..last), last + 1 - first))
    }
}

/// Sets `ns` and says that no vector has failed, and gives `info`.
fn report(outcome: Result<usize, Failure>, order: usize, [ns, iwork]: [Ints; 2]) -> usize {
    let count = outcome.unwrap_or(0);
    ns.set(0, count as isize);
    (0..count).for_each(|index| iwork.set(index, 0));
    outcome.map_or_else(|failure| info_or_order(failure, order), |_| 0)
}

/// The arguments of `gesvdx`, whose letters come first.
struct General<T: Scalar> {
    jobs: [u8; 2],
    choice: Choice<T::Real>,
    sizes: [Int; 2],
    arrays: [(Out<T>, Lead); 3],
    s: Out<T::Real>,
    /// `ns` and `iwork`.
    integers: [Ints; 2],
}

impl<T: Scalar> General<T> {
    /// The real numbers in the workspace start at `reals`, once the taus have their workspace.
    fn run(
        self,
        ctx: Ctx,
        work: Out<T>,
        lwork: Int,
        reals: impl FnOnce(usize) -> (Out<T::Real>, usize),
    ) -> Result<usize, BadArgument> {
        let Self { jobs, choice, sizes: [m, n], arrays: [(a, lda), (u, ldu), (vt, ldvt)], s, integers } = self;
        require(b"VN".contains(&jobs[0]), BadArgument(1))?;
        require(b"VN".contains(&jobs[1]), BadArgument(2))?;
        require(b"AVI".contains(&choice.range), BadArgument(3))?;
        let (m, n) = (m.at_least(0)?, n.at_least(0)?);
        let (a, order) = (if m == 0 { no_rows(n) } else { a.matrix(m, n, lda)? }, m.min(n));
        let (wanted, most) = choice.check(order, true)?;
        let [has_u, has_vt] = jobs.map(|job| job == b'V' && order > 0);
        let u = has_u.then(|| u.matrix(m, most, ldu)).transpose()?;
        let v = has_vt.then(|| vt.matrix(most, n, ldvt)).transpose()?.map(|vt| vt.transpose());

        let (mut info, needed) = (0, order.saturating_mul(2 + SPARE_PER_VALUE));
        integers[0].set(0, 0);
        if !is_query(lwork, order.saturating_mul(3))? && order > 0 {
            // The documented minimum can be too little for the way without scratch memory.
            let (reals, len) = reals(2 * order);
            let mut extra = (len < needed).then(|| scratch(needed).ok_or(lwork.at)).transpose()?;
            let (d, rest) = extra.as_deref_mut().unwrap_or_else(|| reals.slice(len)).split_at_mut(order);
            let ((e, spare), (left, right)) = (rest.split_at_mut(order - 1), work.slice(2 * order).split_at_mut(order));
            let (found, b) = (Found { values: s.slice(order), vectors: [u, v] }, Bidiagonal { d, e, left, right });
            info = report(selected_svd(ctx, a, &wanted, found, b, spare), order, integers);
        }
        let (short, long) = (order as u128, m.max(n) as u128);
        let for_square = short * if T::IS_COMPLEX { short + 5 } else { 3 * short + 20 };
        recommend(work, answer(for_square.max(4 * short + long), order.saturating_mul(2).saturating_add(needed)));
        Ok(info)
    }
}

routines! {
    /// The singular values of A in (vl, vu], or numbers il to iu from the largest, or all; and their vectors.
    #[export(fortran: sgesvdx = f32, dgesvdx = f64)]
    fn gesvdx<T: Real>(
        call, jobu: Letter, jobvt: Letter, range: Letter, m: LateSize, n: LateSize, a: [mut T], lda: Lead, vl: T, vu: T,
        il: Int, iu: Int, ns: [mut Int], s: [mut T], u: [mut T], ldu: Lead, vt: [mut T], ldvt: Lead, work: [mut T],
        lwork: Int, iwork: [mut Int],
    ) -> Info {
        let (choice, arrays) = (Choice { range, bounds: [vl, vu], ranks: [il, iu] }, [(a, lda), (u, ldu), (vt, ldvt)]);
        General { jobs: [jobu, jobvt], choice, sizes: [m, n], arrays, s, integers: [ns, iwork] }
            .run(call.ctx, work, lwork, |taken| (work.skip(taken), lwork.value as usize - taken))?
    }

    /// The singular values of A in (vl, vu], or numbers il to iu from the largest, or all; and their vectors.
    #[export(fortran: cgesvdx = C32, zgesvdx = C64)]
    fn complex_gesvdx<T: Scalar>(
        call, jobu: Letter, jobvt: Letter, range: Letter, m: LateSize, n: LateSize, a: [mut T], lda: Lead, vl: Real,
        vu: Real, il: Int, iu: Int, ns: [mut Int], s: [mut Real], u: [mut T], ldu: Lead, vt: [mut T], ldvt: Lead,
        work: [mut T], lwork: Int, rwork: [mut Real], iwork: [mut Int],
    ) -> Info {
        let (choice, arrays) = (Choice { range, bounds: [vl, vu], ranks: [il, iu] }, [(a, lda), (u, ldu), (vt, ldvt)]);
        General { jobs: [jobu, jobvt], choice, sizes: [m, n], arrays, s, integers: [ns, iwork] }
            .run(call.ctx, work, lwork, |_| (rwork, REALS_PER_VALUE * m.value.min(n.value) as usize))?
    }

    /// The singular values of a bidiagonal matrix in [vl, vu), or numbers il to iu from the largest, or all. Z gets U above V.
    #[export(fortran: sbdsvdx = f32, dbdsvdx = f64)]
    fn bdsvdx<T: Real>(
        call, uplo: Uplo, jobz: Letter, range: Letter, n: LateSize, d: [T], e: [T], vl: T, vu: T, il: Int, iu: Int,
        ns: [mut Int], s: [mut T], z: [mut T], ldz: Lead, work: [mut T], iwork: [mut Int],
    ) -> Info {
        require(b"VN".contains(&jobz), At::jobz)?;
        require(b"AVI".contains(&range), At::range)?;
        let n = n.at_least(0)?;
        let (wanted, most) = Choice { range, bounds: [vl, vu], ranks: [il, iu] }.check(n, false)?;
        let rows = if jobz == b'V' { n } else { 0 };
        let (u, v) = z.matrix(rows.saturating_mul(2), most, ldz)?.split_at_row(rows);
        let vectors = if uplo == Uplo::Upper { [u, v] } else { [v, u] }.map(|side| (rows > 0).then_some(side));
        let outcome = if n == 0 {
            Ok(0)
        } else {
            let (found, spare) = (Found { values: s.slice(n), vectors }, work.slice(REALS_PER_VALUE * n));
            selected_of_bidiagonal(call.ctx, [d.slice(n), e.slice(n - 1)], &wanted, found, spare)
        };
        report(outcome, n, [ns, iwork])
    }
}
