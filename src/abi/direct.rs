//! The routines that MKL's headers turn calls into under `MKL_DIRECT_CALL`, which Eigen defines.
//!
//! They are the usual routines with one more argument: `sequential` is 1 under `MKL_DIRECT_CALL_SEQ`, and else 0.

use super::declare::{Call, Int, require};
use super::level1::add_multiple;
use super::level3::{keeps_symmetry, order_on};
use crate::blas::level1;
use crate::context::Ctx;
use crate::dispatch;
use crate::matrix::{Real, Scalar, Symmetry};

routines! {
    /// As gemm.
    #[export(fortran: sgemm_direct = f32, dgemm_direct = f64, cgemm_direct = C32, zgemm_direct = C64)]
    #[export(fortran: cgemm3m_direct = C32, zgemm3m_direct = C64)]
    #[export(fortran: mkl_sgemm_direct_jit = f32, mkl_dgemm_direct_jit = f64)]
    #[export(fortran: mkl_cgemm_direct_jit = C32, mkl_zgemm_direct_jit = C64)]
    fn gemm<T: Scalar>(
        call, transa: Trans, transb: Trans, m: Size, n: Size, k: Size,
        alpha: T, a: [T], lda: Lead, b: [T], ldb: Lead, beta: T, c: [mut T], ldc: Lead, sequential: Int,
    ) {
        let (a, b) = (a.operand(transa, m, k, lda)?, b.operand(transb, k, n, ldb)?);
        dispatch::gemm(allowed(call, sequential), c.matrix(m, n, ldc)?, alpha, a, b, beta)
    }

    /// As gemm. Small products come here under MKL_DIRECT_CALL_JIT.
    #[export(fortran: mkl_sgemm_jit = f32, mkl_dgemm_jit = f64, mkl_cgemm_jit = C32, mkl_zgemm_jit = C64)]
    fn small_gemm<T: Scalar>(
        call, transa: Trans, transb: Trans, m: Size, n: Size, k: Size,
        alpha: T, a: [T], lda: Lead, b: [T], ldb: Lead, beta: T, c: [mut T], ldc: Lead,
    ) {
        let (a, b) = (a.operand(transa, m, k, lda)?, b.operand(transb, k, n, ldb)?);
        dispatch::gemm(call.ctx, c.matrix(m, n, ldc)?, alpha, a, b, beta)
    }

    /// As syrk.
    #[export(fortran: ssyrk_direct = f32, dsyrk_direct = f64, csyrk_direct = C32, zsyrk_direct = C64)]
    fn syrk<T: Scalar>(
        call, uplo: Uplo, trans: Trans, n: LateSize, k: LateSize,
        alpha: T, a: [T], lda: Lead, beta: T, c: [mut T], ldc: Lead, sequential: Int,
    ) {
        require(keeps_symmetry::<T>(call, trans), At::trans)?;
        let (n, k) = (n.at_least(0)?, k.at_least(0)?);
        let (a, c) = (a.operand(trans, n, k, lda)?, c.matrix(n, n, ldc)?);
        dispatch::rank_k(allowed(call, sequential), c, uplo, Symmetry::Symmetric, alpha, a, beta)
    }

    /// As trsm.
    #[export(fortran: strsm_direct = f32, dtrsm_direct = f64, ctrsm_direct = C32, ztrsm_direct = C64)]
    fn trsm<T: Scalar>(
        call, side: Side, uplo: Uplo, transa: Trans, diag: Diag, m: Size, n: Size,
        alpha: T, a: [T], lda: Lead, b: [mut T], ldb: Lead, sequential: Int,
    ) {
        let order = order_on(side, m, n);
        let a = transa.of_triangle(a.matrix(order, order, lda)?.triangle(uplo, diag));
        dispatch::trsm(allowed(call, sequential), side, alpha, a, b.matrix(m, n, ldb)?)
    }

    /// As axpy.
    #[export(fortran: saxpy_direct = f32, daxpy_direct = f64, caxpy_direct = C32, zaxpy_direct = C64)]
    fn axpy<T: Scalar>(call, n: Length, alpha: T, x: [T], incx: Int, y: [mut T], incy: Int, sequential: Int) {
        add_multiple(allowed(call, sequential), n, alpha, x.vector(n, incx), y, incy)
    }

    /// As dot.
    #[export(fortran: sdot_direct = f32, ddot_direct = f64)]
    fn dot<T: Real>(call, n: Length, x: [T], incx: Int, y: [T], incy: Int) -> T {
        level1::dot(call.ctx, x.vector(n, incx), y.vector(n, incy))
    }
}

#[inline(always)]
fn allowed(call: Call<'_>, sequential: Int) -> Ctx<'_> {
    if sequential.value == 1 { call.ctx.sequential() } else { call.ctx }
}
