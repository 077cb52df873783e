//! Reduction to tridiagonal form, its Q, and the eigenvalues of that form.

use super::shared::{blocked_workspace, is_adjoint};
use super::workspace::{Demand, is_query, recommend, settle};
use crate::abi::declare::{BadArgument, Call, Int, Lead, Out};
use crate::lapack::hermitian::{self, Basis, TridiagonalVectors};
use crate::matrix::{Real, Scalar, Side, Uplo};

/// Up to this order the reference does not divide, and asks for little workspace.
const UNDIVIDED: usize = 25;

/// A call of stedc, after its first arguments have been checked.
struct Spectrum<'a, T> {
    n: usize,
    vectors: TridiagonalVectors<'a, T>,
}

impl<T: Scalar> Spectrum<'_, T> {
    fn new(compz: u8, at: impl Into<BadArgument>, n: Int, z: Out<T>, ldz: Lead) -> Result<Self, BadArgument> {
        let kind = match compz {
            b'N' => |_| TridiagonalVectors::None,
            b'I' => TridiagonalVectors::Write,
            b'V' => TridiagonalVectors::Multiply,
            _ => return Err(at.into()),
        };
        let n = n.at_least(0)?;
        Ok(Self { n, vectors: kind(z.matrix(if compz == b'N' { 0 } else { n }, n, ldz)?) })
    }

    /// The least lwork, lrwork and liwork.
    fn least_work(&self) -> [usize; 3] {
        let (n, square) = (self.n, self.n.saturating_pow(2).min(usize::MAX / 8));
        let levels = n.next_power_of_two().ilog2() as usize;
        let [scalars, reals, integers] = match self.vectors {
            TridiagonalVectors::None => [1; 3],
            _ if n <= UNDIVIDED => [1, 2 * n.saturating_sub(1), 1],
            TridiagonalVectors::Write(_) => [1, 1 + 4 * n + if T::IS_COMPLEX { 2 * square } else { square }, 3 + 5 * n],
            TridiagonalVectors::Multiply(_) => {
                [square, 1 + 3 * n + 2 * n * levels + 4 * square, 6 + 6 * n + 5 * n * levels]
            }
        };
        [if T::IS_COMPLEX { scalars } else { reals }, reals, integers]
    }

    fn solve(self, call: Call, d: Out<T::Real>, e: Out<T::Real>) -> usize {
        let (d, e) = (d.slice(self.n), e.slice(self.n.saturating_sub(1)));
        hermitian::tridiagonal_eigen(call.ctx, d, e, self.vectors).is_err().into()
    }
}

routines! {
    /// A = Q T Q^H in place, with T real and tridiagonal and Q as Householder reflectors.
    #[export(fortran: ssytrd = f32, dsytrd = f64, chetrd = C32, zhetrd = C64)]
    fn sytrd<T: Scalar>(
        call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, d: [mut Real], e: [mut Real], tau: [mut T], work: [mut T],
        lwork: Int,
    ) -> Info {
        let (a, count) = (a.matrix(n, n, lda)?, n.saturating_sub(1));
        if !is_query(lwork, 1)? {
            hermitian::tridiagonalize(call.ctx, a, uplo, d.slice(n), e.slice(count), tau.slice(count));
        }
        recommend(work, blocked_workspace(n, 1));
        0
    }

    /// Overwrites the reflectors that sytrd left with Q.
    #[export(fortran: sorgtr = f32, dorgtr = f64, cungtr = C32, zungtr = C64)]
    fn orgtr<T: Scalar>(call, uplo: Uplo, n: Size, a: [mut T], lda: Lead, tau: [T], work: [mut T], lwork: Int) -> Info {
        let (a, count) = (a.matrix(n, n, lda)?, n.saturating_sub(1));
        if !is_query(lwork, count)? {
            let ordered = work.slice(count);
            ordered.copy_from_slice(tau.slice(count));
            if uplo == Uplo::Upper {
                ordered.reverse();
            }
            hermitian::generate_basis(call.ctx, a, uplo, ordered);
        }
        recommend(work, blocked_workspace(count, count));
        0
    }

    /// C = op(Q) C or C = C op(Q), for the reflectors that sytrd left.
    #[export(fortran: sormtr = f32, dormtr = f64, cunmtr = C32, zunmtr = C64)]
    fn ormtr<T: Scalar>(
        call, side: Side, uplo: Uplo, trans: Letter, m: LateSize, n: LateSize, a: [T], lda: Lead, tau: [T], c: [mut T],
        ldc: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        let (adjoint, m, n) = (is_adjoint::<T>(trans, At::trans)?, m.at_least(0)?, n.at_least(0)?);
        let (order, lines) = if side == Side::Left { (m, n) } else { (n, m) };
        let (a, c) = (a.matrix(order, order, lda)?, c.matrix(m, n, ldc)?);
        if !is_query(lwork, lines)? {
            Basis { a, uplo, tau: tau.slice(order.saturating_sub(1)) }.apply(call.ctx, side, adjoint, c);
        }
        recommend(work, blocked_workspace(lines, lines));
        0
    }

    /// The eigenvalues of a tridiagonal matrix over d. Z gets its eigenvectors (compz = I) or is multiplied by them (V).
    #[export(fortran: sstedc = f32, dstedc = f64)]
    fn stedc<T: Real>(
        call, compz: Letter, n: LateSize, d: [mut T], e: [mut T], z: [mut T], ldz: Lead, work: [mut T], lwork: Int,
        iwork: [mut Int], liwork: Int,
    ) -> Info {
        let spectrum = Spectrum::new(compz, At::compz, n, z, ldz)?;
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least: spectrum.least_work() };
        settle(demand, || spectrum.solve(call, d, e))?
    }

    /// The eigenvalues of a tridiagonal matrix over d. Z gets its eigenvectors (compz = I) or is multiplied by them (V).
    #[export(fortran: cstedc = C32, zstedc = C64)]
    fn complex_stedc<T: Scalar>(
        call, compz: Letter, n: LateSize, d: [mut Real], e: [mut Real], z: [mut T], ldz: Lead, work: [mut T], lwork: Int,
        rwork: [mut Real], lrwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let spectrum = Spectrum::new(compz, At::compz, n, z, ldz)?;
        let least = spectrum.least_work();
        let demand = Demand { work: (work, lwork), rwork: Some((rwork, lrwork)), iwork: (iwork, liwork), least };
        settle(demand, || spectrum.solve(call, d, e))?
    }
}
