//! Routines that return a number.

use super::forward_len;
use crate::blas::level1;
use crate::matrix::{Real, Scalar};

routines! {
    /// The dot product of x and y; dotc conjugates x.
    #[export(fortran, cblas: sdot = f32, ddot = f64)]
    #[export(fortran, cblas_sub: cdotu = C32, zdotu = C64)]
    #[export(fortran, cblas_sub: cdotc = C32, zdotc = C64; conjugated)]
    #[inline(always)]
    fn dot<T: Scalar>(call, n: Length, x: [T], incx: Int, y: [T], incy: Int) -> T {
        level1::dot(call.ctx, x.vector(n, incx).conj_if(call.conjugated), y.vector(n, incy))
    }

    /// The dot product of x and y, in double precision.
    #[export(fortran, cblas: dsdot = f32)]
    fn wide_dot<T: Real>(call, n: Length, x: [T], incx: Int, y: [T], incy: Int) -> f64 {
        level1::wide_dot(call.ctx, x.vector(n, incx), y.vector(n, incy))
    }

    /// alpha plus the dot product of x and y, summed in double precision.
    #[export(fortran, cblas: sdsdot = f32)]
    fn offset_wide_dot<T: Real>(call, n: Length, alpha: T, x: [T], incx: Int, y: [T], incy: Int) -> T {
        T::from_f64(alpha.to_f64() + level1::wide_dot(call.ctx, x.vector(n, incx), y.vector(n, incy)))
    }

    /// The Euclidean norm of x.
    #[export(fortran, cblas: snrm2 = f32, dnrm2 = f64, scnrm2 = C32, dznrm2 = C64)]
    #[inline(always)]
    fn nrm2<T: Scalar>(call, n: Length, x: [T], incx: Int) -> Real {
        level1::nrm2(call.ctx, x.vector(n, incx))
    }

    /// The sum of |re| + |im| over x.
    #[export(fortran, cblas: sasum = f32, dasum = f64, scasum = C32, dzasum = C64)]
    #[inline(always)]
    fn asum<T: Scalar>(call, n: Length, x: [T], incx: Int) -> Real {
        level1::asum(call.ctx, x.vector(forward_len(n, incx), incx))
    }

    /// The index of the first element of x with the largest |re| + |im|.
    #[export(fortran, cblas: isamax = f32, idamax = f64, icamax = C32, izamax = C64)]
    #[inline(always)]
    fn iamax<T: Scalar>(call, n: Length, x: [T], incx: Int) -> Index {
        if forward_len(n, incx) == 0 { None } else { Some(level1::iamax(call.ctx, x.vector(n, incx))) }
    }

    /// The index of the first element of x with the smallest |re| + |im|.
    #[export(fortran, cblas: isamin = f32, idamin = f64, icamin = C32, izamin = C64)]
    fn iamin<T: Scalar>(call, n: Length, x: [T], incx: Int) -> Index {
        if forward_len(n, incx) == 0 { None } else { Some(level1::iamin(call.ctx, x.vector(n, incx))) }
    }

    /// |re| + |im| of z.
    #[export(fortran, cblas: scabs1 = C32, dcabs1 = C64)]
    fn cabs1<T: Scalar>(_, z: T) -> Real {
        z.abs1()
    }
}
