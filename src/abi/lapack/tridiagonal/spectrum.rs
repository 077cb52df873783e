//! The whole spectrum of a tridiagonal matrix.

use crate::abi::declare::{BadArgument, Call, Int, Lead, Out};
use crate::abi::lapack::hermitian::request::{square, wants_vectors};
use crate::abi::lapack::workspace::{Demand, settle};
use crate::lapack::hermitian::{self, TridiagonalVectors};
use crate::matrix::{Real, Scalar};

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
        let (n, square) = (self.n, square(self.n));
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

    /// For the routines whose callers count on the QR iteration's accuracy on a graded matrix.
    fn solve_carefully(self, call: Call, d: Out<T::Real>, e: Out<T::Real>) -> usize {
        let (d, e) = (d.slice(self.n), e.slice(self.n.saturating_sub(1)));
        hermitian::careful_tridiagonal_eigen(call.ctx, d, e, self.vectors).map_or(self.n, |()| 0)
    }
}

routines! {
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

    /// As stedc, but as a rule it keeps the small eigenvalues of a graded matrix.
    #[export(fortran: ssteqr = f32, dsteqr = f64, csteqr = C32, zsteqr = C64)]
    fn steqr<T: Scalar>(
        call, compz: Letter, n: LateSize, d: [mut Real], e: [mut Real], z: [mut T], ldz: Lead, work: [mut Real],
    ) -> Info {
        let _ = work;
        Spectrum::new(compz, At::compz, n, z, ldz)?.solve_carefully(call, d, e)
    }

    /// As steqr, without vectors.
    #[export(fortran: ssterf = f32, dsterf = f64)]
    fn sterf<T: Real>(call, n: Size, d: [mut T], e: [mut T]) -> Info {
        Spectrum::<T> { n, vectors: TridiagonalVectors::None }.solve_carefully(call, d, e)
    }

    /// The eigenvalues of a tridiagonal matrix over d, in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: sstev = f32, dstev = f64)]
    fn stev<T: Real>(call, jobz: Letter, n: LateSize, d: [mut T], e: [mut T], z: [mut T], ldz: Lead, work: [mut T]) -> Info {
        let (compz, _) = (if wants_vectors(jobz, At::jobz)? { b'I' } else { b'N' }, work);
        Spectrum::new(compz, At::jobz, n, z, ldz)?.solve_carefully(call, d, e)
    }

    /// The eigenvalues of a tridiagonal matrix over d, in ascending order, and for jobz = V its eigenvectors.
    #[export(fortran: sstevd = f32, dstevd = f64)]
    fn stevd<T: Real>(
        call, jobz: Letter, n: LateSize, d: [mut T], e: [mut T], z: [mut T], ldz: Lead, work: [mut T], lwork: Int,
        iwork: [mut Int], liwork: Int,
    ) -> Info {
        let has_vectors = wants_vectors(jobz, At::jobz)?;
        let spectrum @ Spectrum { n, .. } = Spectrum::new(if has_vectors { b'I' } else { b'N' }, At::jobz, n, z, ldz)?;
        let least = if has_vectors && n > 1 { [1 + 4 * n + square(n), 0, 3 + 5 * n] } else { [1; 3] };
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least };
        settle(demand, || match has_vectors && n > UNDIVIDED {
            true => n * spectrum.solve(call, d, e),
            false => spectrum.solve_carefully(call, d, e),
        })?
    }
}
