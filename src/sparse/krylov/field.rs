//! Real or complex arithmetic on pieces of vectors. A complex vector is its real and imaginary parts in turn.

use super::run::Run;
use crate::blas::level1;
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::matrix::{C64, Real, Scalar, VecMut, VecRef, as_scalars, as_scalars_mut};
use crate::sparse::pass::dot;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub isa: Isa,
    ctx: Ctx<'a>,
    is_complex: bool,
}

fn complex<T: Real>(x: &[T]) -> VecRef<'_, T::Complex> {
    VecRef::from_slice(as_scalars(x))
}

impl<'a> Field<'a> {
    pub fn of<T: Real>(run: &Run<'a, T>) -> Self {
        Self { isa: run.ctx.isa(), ctx: run.ctx.sequential(), is_complex: run.settings.is_complex }
    }

    /// Adds the real and the imaginary part of xᴴy to the first two `sums`.
    #[inline]
    pub fn add_inner<T: Real>(self, sums: &mut [f64], x: &[T], y: &[T]) {
        if self.is_complex {
            let product = level1::dot(self.ctx, complex(x).conj_if(true), complex(y)).widened();
            (sums[0], sums[1]) = (sums[0] + product.re, sums[1] + product.im);
        } else {
            sums[0] += dot(self.isa, x, y);
        }
    }

    /// y += factor·x
    #[inline]
    pub fn add_multiple<T: Real>(self, y: &mut [T], factor: C64, x: &[T]) {
        if self.is_complex {
            level1::axpy(self.ctx, VecMut::from_slice(as_scalars_mut(y)), T::Complex::narrowed(factor), complex(x));
        } else {
            let factor = T::from_f64(factor.re);
            self.isa.elementwise(y, [x], move |y, [x]| y + factor * x);
        }
    }

    /// y = factor·y + x
    #[inline]
    pub fn scale_and_add<T: Real>(self, y: &mut [T], factor: C64, x: &[T]) {
        if self.is_complex {
            let factor = T::Complex::narrowed(factor);
            self.isa.elementwise::<T::Complex, 1>(as_scalars_mut(y), [as_scalars(x)], move |y, [x]| x + factor * y);
        } else {
            let factor = T::from_f64(factor.re);
            self.isa.elementwise(y, [x], move |y, [x]| x + factor * y);
        }
    }
}
