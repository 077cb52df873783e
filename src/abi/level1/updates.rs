//! Routines that change vectors.

use super::{add_multiple, element, forward_len, in_turn, on_both};
use crate::blas::level1;
use crate::matrix::Scalar;

routines! {
    /// y += alpha x
    #[export(fortran, cblas: saxpy = f32, daxpy = f64, caxpy = C32, zaxpy = C64)]
    #[inline(always)]
    fn axpy<T: Scalar>(call, n: Length, alpha: T, x: [T], incx: Int, y: [mut T], incy: Int) {
        add_multiple(call.ctx, n, alpha, x.vector(n, incx), y, incy)
    }

    /// y = alpha x + beta y. A zero factor does not read its vector.
    #[export(fortran, cblas: saxpby = f32, daxpby = f64, caxpby = C32, zaxpby = C64)]
    fn axpby<T: Scalar>(call, n: Length, alpha: T, x: [T], incx: Int, beta: T, y: [mut T], incy: Int) {
        let (ctx, x) = (call.ctx, x.vector(n, incx));
        if incy.value == 0 {
            in_turn(n, move |i| level1::axpby(ctx, element(y, n, incy, i), alpha, x.range(i..i + 1), beta));
        } else {
            level1::axpby(ctx, y.vector(n, incy), alpha, x, beta);
        }
    }

    /// x = alpha x
    #[export(fortran, cblas: sscal = f32, dscal = f64, cscal = C32, zscal = C64)]
    #[inline(always)]
    fn scal<T: Scalar>(call, n: Length, alpha: T, x: [mut T], incx: Int) {
        level1::scal(call.ctx, x.vector(forward_len(n, incx), incx), alpha)
    }

    /// x = alpha x, for a real alpha.
    #[export(fortran, cblas: csscal = C32, zdscal = C64)]
    fn scal_real<T: Scalar>(call, n: Length, alpha: Real, x: [mut T], incx: Int) {
        level1::scal_real(call.ctx, x.vector(forward_len(n, incx), incx), alpha)
    }

    /// y = x
    #[export(fortran, cblas: scopy = f32, dcopy = f64, ccopy = C32, zcopy = C64)]
    #[inline(always)]
    fn copy<T: Scalar>(call, n: Length, x: [T], incx: Int, y: [mut T], incy: Int) {
        // Old programs shift an array by copying it onto itself, which threads would garble.
        let reach = n.wrapping_mul(incx.value.unsigned_abs()).wrapping_mul(size_of::<T>());
        let overlaps = x.as_ptr().addr().abs_diff(y.as_ptr().addr()) < reach;
        let (ctx, x) = (if overlaps { call.ctx.sequential() } else { call.ctx }, x.vector(n, incx));
        if incy.value != 0 {
            level1::copy(ctx, y.vector(n, incy), x);
        } else if n > 0 {
            y.set(0, x.get(n - 1));
        }
    }

    /// Exchanges x and y.
    #[export(fortran, cblas: sswap = f32, dswap = f64, cswap = C32, zswap = C64)]
    fn swap<T: Scalar>(call, n: Length, x: [mut T], incx: Int, y: [mut T], incy: Int) {
        on_both(n, (x, incx), (y, incy), move |x, y| level1::swap(call.ctx, x, y))
    }
}
