//! BLAS level 3.

use super::declare::{Call, Trans, require};
use crate::dispatch;
use crate::matrix::{Scalar, Side, Symmetry};

routines! {
    /// C = alpha op(A) op(B) + beta C.
    #[export(fortran, cblas_layout: sgemm = f32, dgemm = f64, cgemm = C32, zgemm = C64)]
    #[inline(always)]
    fn gemm<T: Scalar>(
        call, transa: Trans, transb: Trans, m: Size, n: Size, k: Size,
        alpha: T, a: [T], lda: Lead, b: [T], ldb: Lead, beta: T, c: [mut T], ldc: Lead,
    ) {
        let (a, b) = (a.operand(transa, m, k, lda)?, b.operand(transb, k, n, ldb)?);
        dispatch::gemm(call.ctx, c.matrix(m, n, ldc)?, alpha, a, b, beta)
    }

    /// As gemm. A large product takes three real multiplications for each complex one, instead of four.
    #[export(fortran, cblas_layout: cgemm3m = C32, zgemm3m = C64)]
    fn gemm3m<T: Scalar>(
        call, transa: Trans, transb: Trans, m: Size, n: Size, k: Size,
        alpha: T, a: [T], lda: Lead, b: [T], ldb: Lead, beta: T, c: [mut T], ldc: Lead,
    ) {
        let (a, b) = (a.operand(transa, m, k, lda)?, b.operand(transb, k, n, ldb)?);
        dispatch::gemm_in_three(call.ctx, c.matrix(m, n, ldc)?, alpha, a, b, beta)
    }

    /// C = alpha op(A) op(B) + beta C, in one triangle of C.
    #[export(fortran, cblas_layout: sgemmt = f32, dgemmt = f64, cgemmt = C32, zgemmt = C64)]
    #[export(fortran, cblas_layout: sgemmtr = f32, dgemmtr = f64, cgemmtr = C32, zgemmtr = C64)]
    fn gemmt<T: Scalar>(
        call, uplo: Uplo, transa: Trans, transb: Trans, n: Size, k: Size,
        alpha: T, a: [T], lda: Lead, b: [T], ldb: Lead, beta: T, c: [mut T], ldc: Lead,
    ) {
        let (a, b) = (a.operand(transa, n, k, lda)?, b.operand(transb, k, n, ldb)?);
        dispatch::gemm_triangle(call.ctx, c.matrix(n, n, ldc)?, uplo, alpha, a, b, beta)
    }

    /// C = alpha A B + beta C or alpha B A + beta C, for a symmetric or Hermitian A.
    #[export(fortran, cblas_layout: ssymm = f32, dsymm = f64, csymm = C32, zsymm = C64)]
    #[export(fortran, cblas_layout: chemm = C32, zhemm = C64; conjugated)]
    fn symm<T: Scalar>(
        call, side: Side, uplo: Uplo, m: Size, n: Size,
        alpha: T, a: [T], lda: Lead, b: [T], ldb: Lead, beta: T, c: [mut T], ldc: Lead,
    ) {
        let order = order_on(side, m, n);
        let (a, b, c) = (a.matrix(order, order, lda)?, b.matrix(m, n, ldb)?, c.matrix(m, n, ldc)?);
        dispatch::symm(call.ctx, c, side, call.symmetry(), alpha, a, uplo, b, beta)
    }

    /// C = alpha op(A) op(A)^T + beta C, for a symmetric C.
    #[export(fortran, cblas_layout: ssyrk = f32, dsyrk = f64, csyrk = C32, zsyrk = C64)]
    fn syrk<T: Scalar>(
        call, uplo: Uplo, trans: Trans, n: LateSize, k: LateSize,
        alpha: T, a: [T], lda: Lead, beta: T, c: [mut T], ldc: Lead,
    ) {
        require(keeps_symmetry::<T>(call, trans), At::trans)?;
        let (n, k) = (n.at_least(0)?, k.at_least(0)?);
        let (a, c) = (a.operand(trans, n, k, lda)?, c.matrix(n, n, ldc)?);
        dispatch::rank_k(call.ctx, c, uplo, Symmetry::Symmetric, alpha, a, beta)
    }

    /// C = alpha op(A) op(A)^H + beta C, for a Hermitian C.
    #[export(fortran, cblas_layout: cherk = C32, zherk = C64; conjugated)]
    fn herk<T: Scalar>(
        call, uplo: Uplo, trans: Trans, n: LateSize, k: LateSize,
        alpha: Real, a: [T], lda: Lead, beta: Real, c: [mut T], ldc: Lead,
    ) {
        require(keeps_symmetry::<T>(call, trans), At::trans)?;
        let (n, k) = (n.at_least(0)?, k.at_least(0)?);
        let (a, c) = (a.operand(trans, n, k, lda)?, c.matrix(n, n, ldc)?);
        dispatch::rank_k(call.ctx, c, uplo, Symmetry::Hermitian, T::from_real(alpha), a, T::from_real(beta))
    }

    /// C = alpha op(A) op(B)^T + alpha op(B) op(A)^T + beta C, for a symmetric C.
    #[export(fortran, cblas_layout: ssyr2k = f32, dsyr2k = f64, csyr2k = C32, zsyr2k = C64)]
    fn syr2k<T: Scalar>(
        call, uplo: Uplo, trans: Trans, n: LateSize, k: LateSize,
        alpha: T, a: [T], lda: Lead, b: [T], ldb: Lead, beta: T, c: [mut T], ldc: Lead,
    ) {
        require(keeps_symmetry::<T>(call, trans), At::trans)?;
        let (n, k) = (n.at_least(0)?, k.at_least(0)?);
        let (a, b, c) = (a.operand(trans, n, k, lda)?, b.operand(trans, n, k, ldb)?, c.matrix(n, n, ldc)?);
        dispatch::rank_2k(call.ctx, c, uplo, Symmetry::Symmetric, alpha, a, b, beta)
    }

    /// C = alpha op(A) op(B)^H + conj(alpha) op(B) op(A)^H + beta C, for a Hermitian C.
    #[export(fortran, cblas_layout: cher2k = C32, zher2k = C64; conjugated)]
    fn her2k<T: Scalar>(
        call, uplo: Uplo, trans: Trans, n: LateSize, k: LateSize,
        alpha: T, a: [T], lda: Lead, b: [T], ldb: Lead, beta: Real, c: [mut T], ldc: Lead,
    ) {
        require(keeps_symmetry::<T>(call, trans), At::trans)?;
        let (n, k) = (n.at_least(0)?, k.at_least(0)?);
        let (a, b, c) = (a.operand(trans, n, k, lda)?, b.operand(trans, n, k, ldb)?, c.matrix(n, n, ldc)?);
        dispatch::rank_2k(call.ctx, c, uplo, Symmetry::Hermitian, alpha, a, b, T::from_real(beta))
    }

    /// B = alpha op(A) B or alpha B op(A), for a triangular A.
    #[export(fortran, cblas_layout: strmm = f32, dtrmm = f64, ctrmm = C32, ztrmm = C64)]
    fn trmm<T: Scalar>(
        call, side: Side, uplo: Uplo, transa: Trans, diag: Diag, m: Size, n: Size,
        alpha: T, a: [T], lda: Lead, b: [mut T], ldb: Lead,
    ) {
        let order = order_on(side, m, n);
        let a = transa.of_triangle(a.matrix(order, order, lda)?.triangle(uplo, diag));
        dispatch::trmm(call.ctx, side, alpha, a, b.matrix(m, n, ldb)?)
    }

    /// Overwrites B with the X that solves op(A) X = alpha B or X op(A) = alpha B, for a triangular A.
    #[export(fortran, cblas_layout: strsm = f32, dtrsm = f64, ctrsm = C32, ztrsm = C64)]
    fn trsm<T: Scalar>(
        call, side: Side, uplo: Uplo, transa: Trans, diag: Diag, m: Size, n: Size,
        alpha: T, a: [T], lda: Lead, b: [mut T], ldb: Lead,
    ) {
        let order = order_on(side, m, n);
        let a = transa.of_triangle(a.matrix(order, order, lda)?.triangle(uplo, diag));
        dispatch::trsm(call.ctx, side, alpha, a, b.matrix(m, n, ldb)?)
    }
}

/// The order of a square matrix that multiplies an `m` × `n` one.
#[inline(always)]
pub fn order_on(side: Side, m: usize, n: usize) -> usize {
    if side == Side::Left { m } else { n }
}

/// A complex symmetric update takes 'T' but not 'C', and a Hermitian one the reverse.
#[inline(always)]
pub fn keeps_symmetry<T: Scalar>(call: Call, trans: Trans) -> bool {
    !T::IS_COMPLEX || !trans.transposed || trans.conjugated == call.conjugated
}
