//! Positive definite and triangular systems in packed storage.

use super::shared::info_of;
use crate::abi::declare::Out;
use crate::lapack::packed::{self, Packed, PackedTriangle, packed_len};
use crate::matrix::{Diag, Scalar, Uplo};

fn packed_mut<'a, T: Scalar>(ap: Out<T>, order: usize, uplo: Uplo) -> Packed<&'a mut [T]> {
    Packed { entries: ap.slice(packed_len(order)), order, uplo }
}

routines! {
    /// The Cholesky factor of a packed positive definite A, in place.
    #[export(fortran: spptrf = f32, dpptrf = f64, cpptrf = C32, zpptrf = C64)]
    fn pptrf<T: Scalar>(call, uplo: Uplo, n: Size, ap: [mut T]) -> Info {
        packed::cholesky(call.ctx, packed_mut(ap, n, uplo)).map_or_else(|minor| minor.order, |()| 0)
    }

    /// Solves A X = B from the factor that pptrf left. X overwrites B.
    #[export(fortran: spptrs = f32, dpptrs = f64, cpptrs = C32, zpptrs = C64)]
    fn pptrs<T: Scalar>(call, uplo: Uplo, n: Size, nrhs: Size, ap: [T], b: [mut T], ldb: Lead) -> Info {
        let b = b.matrix(n, nrhs, ldb)?;
        packed::cholesky_solve(call.ctx, Packed { entries: ap.slice(packed_len(n)), order: n, uplo }, b);
        0
    }

    /// Solves A X = B for a packed positive definite A. The Cholesky factor overwrites A, and X overwrites B.
    #[export(fortran: sppsv = f32, dppsv = f64, cppsv = C32, zppsv = C64)]
    fn ppsv<T: Scalar>(call, uplo: Uplo, n: Size, nrhs: Size, ap: [mut T], b: [mut T], ldb: Lead) -> Info {
        let b = b.matrix(n, nrhs, ldb)?;
        if let Err(minor) = packed::cholesky(call.ctx, packed_mut(ap, n, uplo)) {
            return Ok(minor.order);
        }
        packed::cholesky_solve(call.ctx, packed_mut(ap, n, uplo).as_ref(), b);
        0
    }

    /// Overwrites the factor that pptrf left with the same triangle of the inverse of A.
    #[export(fortran: spptri = f32, dpptri = f64, cpptri = C32, zpptri = C64)]
    fn pptri<T: Scalar>(call, uplo: Uplo, n: Size, ap: [mut T]) -> Info {
        info_of(packed::cholesky_inverse(call.ctx, packed_mut(ap, n, uplo)))
    }

    /// The inverse of a packed triangle, in place.
    #[export(fortran: stptri = f32, dtptri = f64, ctptri = C32, ztptri = C64)]
    fn tptri<T: Scalar>(call, uplo: Uplo, diag: Diag, n: Size, ap: [mut T]) -> Info {
        info_of(packed::invert(call.ctx, &mut packed_mut(ap, n, uplo), diag))
    }

    /// Solves op(A) X = B for a packed triangle, unless its diagonal has a zero. X overwrites B.
    #[export(fortran: stptrs = f32, dtptrs = f64, ctptrs = C32, ztptrs = C64)]
    fn tptrs<T: Scalar>(
        call, uplo: Uplo, trans: Trans, diag: Diag, n: Size, nrhs: Size, ap: [T], b: [mut T], ldb: Lead,
    ) -> Info {
        let b = b.matrix(n, nrhs, ldb)?;
        let stored = Packed { entries: ap.slice(packed_len(n)), order: n, uplo };
        let a = PackedTriangle { stored, diag, transposed: trans.transposed, conjugated: trans.conjugated };
        let regular = if diag == Diag::Unit { Ok(()) } else { stored.check_diagonal() };
        info_of(regular.map(|()| packed::solve(call.ctx, a, b)))
    }
}
