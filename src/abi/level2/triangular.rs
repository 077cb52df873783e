//! Products and solves with a triangular matrix.

use super::storage::{banded_triangle, op, packed};
use crate::blas::level2;
use crate::matrix::Scalar;

routines! {
    /// x = op(A) x, for a triangular A.
    #[export(fortran, cblas_layout: strmv = f32, dtrmv = f64, ctrmv = C32, ztrmv = C64)]
    fn trmv<T: Scalar>(call, uplo: Uplo, trans: Trans, diag: Diag, n: Size, a: [T], lda: Lead, x: [mut T], incx: Int) {
        let (full, x) = (trans.of_triangle(a.matrix(n, n, lda)?.triangle(uplo, diag)), x.vector(n, incx.nonzero()?));
        // The strides of one entry cannot tell whether it is transposed, which decides whether a zero skips a NaN.
        match n {
            1 => level2::tbmv(call.ctx, x, op(trans, packed(call.layout, a, uplo, n)), diag),
            _ => level2::trmv(call.ctx, x, full),
        }
    }

    /// x = op(A) x, for a banded triangular A.
    #[export(fortran, cblas_layout: stbmv = f32, dtbmv = f64, ctbmv = C32, ztbmv = C64)]
    fn tbmv<T: Scalar>(
        call, uplo: Uplo, trans: Trans, diag: Diag, n: Size, k: Size, a: [T], lda: Int, x: [mut T], incx: Int
    ) {
        let a = op(trans, banded_triangle(call.layout, a, uplo, [n, k], lda)?);
        level2::tbmv(call.ctx, x.vector(n, incx.nonzero()?), a, diag)
    }

    /// x = op(A) x, for a packed triangular A.
    #[export(fortran, cblas_layout: stpmv = f32, dtpmv = f64, ctpmv = C32, ztpmv = C64)]
    fn tpmv<T: Scalar>(call, uplo: Uplo, trans: Trans, diag: Diag, n: Size, ap: [T], x: [mut T], incx: Int) {
        let a = op(trans, packed(call.layout, ap, uplo, n));
        level2::tbmv(call.ctx, x.vector(n, incx.nonzero()?), a, diag)
    }

    /// Solves op(A) x = b, where x holds b, for a triangular A.
    #[export(fortran, cblas_layout: strsv = f32, dtrsv = f64, ctrsv = C32, ztrsv = C64)]
    fn trsv<T: Scalar>(call, uplo: Uplo, trans: Trans, diag: Diag, n: Size, a: [T], lda: Lead, x: [mut T], incx: Int) {
        let (full, x) = (trans.of_triangle(a.matrix(n, n, lda)?.triangle(uplo, diag)), x.vector(n, incx.nonzero()?));
        match n {
            1 => level2::tbsv(call.ctx, x, op(trans, packed(call.layout, a, uplo, n)), diag),
            _ => level2::trsv(call.ctx, x, full),
        }
    }

    /// Solves op(A) x = b, where x holds b, for a banded triangular A.
    #[export(fortran, cblas_layout: stbsv = f32, dtbsv = f64, ctbsv = C32, ztbsv = C64)]
    fn tbsv<T: Scalar>(
        call, uplo: Uplo, trans: Trans, diag: Diag, n: Size, k: Size, a: [T], lda: Int, x: [mut T], incx: Int
    ) {
        let a = op(trans, banded_triangle(call.layout, a, uplo, [n, k], lda)?);
        level2::tbsv(call.ctx, x.vector(n, incx.nonzero()?), a, diag)
    }

    /// Solves op(A) x = b, where x holds b, for a packed triangular A.
    #[export(fortran, cblas_layout: stpsv = f32, dtpsv = f64, ctpsv = C32, ztpsv = C64)]
    fn tpsv<T: Scalar>(call, uplo: Uplo, trans: Trans, diag: Diag, n: Size, ap: [T], x: [mut T], incx: Int) {
        let a = op(trans, packed(call.layout, ap, uplo, n));
        level2::tbsv(call.ctx, x.vector(n, incx.nonzero()?), a, diag)
    }
}
