//! One row of the right-hand sides, in registers: a substitution is written once for one side and for many.

use std::marker::PhantomData;

use super::arithmetic::{minus_product, reciprocal, reciprocal_in_two};
use crate::kernel::simd::Simd;
use crate::kernel::sums::twist;
use crate::matrix::Scalar;

/// Making one needs the processor's instructions, and pointers must be valid for the whole row.
pub trait Sides<T: Scalar>: Copy {
    /// # Safety
    /// The processor must have the instructions of the type's vectors.
    unsafe fn zero() -> Self;
    /// # Safety
    /// As `zero`, and `from` must have an element for each lane.
    unsafe fn load(from: *const T) -> Self;
    /// # Safety
    /// `to` must have a writable element for each lane.
    unsafe fn store(self, to: *mut T);
    fn plus(self, other: Self) -> Self;
    /// `self - x * factor`, or with the factor's conjugate.
    fn minus(self, x: Self, factor: T, conjugated: bool) -> Self;
    fn times(self, factor: T) -> Self;
    fn scaled(self, factor: T::Real) -> Self;

    /// Only a multiplication waits for `self`.
    #[inline(always)]
    fn over(self, pivot: T) -> Self {
        if let Some(reciprocal) = reciprocal(pivot) {
            return self.times(reciprocal);
        }
        let (reciprocal, scale) = reciprocal_in_two(pivot);
        self.times(reciprocal).scaled(scale)
    }

    #[inline(always)]
    fn over_real(self, pivot: T::Real) -> Self {
        if let Some(reciprocal) = reciprocal(pivot) {
            return self.scaled(reciprocal);
        }
        let (reciprocal, scale) = reciprocal_in_two(pivot);
        self.scaled(reciprocal).scaled(scale)
    }
}

#[derive(Clone, Copy)]
pub struct One<T, V>(T, PhantomData<V>);

impl<T: Scalar, V: Simd<T>> Sides<T> for One<T, V> {
    #[inline(always)]
    unsafe fn zero() -> Self {
        Self(T::ZERO, PhantomData)
    }

    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { *from }, PhantomData)
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { *to = self.0 }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, PhantomData)
    }

    #[inline(always)]
    fn minus(self, x: Self, factor: T, conjugated: bool) -> Self {
        Self(minus_product::<T, V>(self.0, factor.conj_if(conjugated), x.0), PhantomData)
    }

    #[inline(always)]
    fn times(self, factor: T) -> Self {
        Self(self.0 * factor, PhantomData)
    }

    #[inline(always)]
    fn scaled(self, factor: T::Real) -> Self {
        Self(self.0.scale(factor), PhantomData)
    }
}

#[derive(Clone, Copy)]
pub struct Many<V, const N: usize>(pub [V; N]);

impl<T: Scalar, V: Simd<T>, const N: usize> Sides<T> for Many<V, N> {
    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller's promise.
        Self([unsafe { V::zero() }; N])
    }

    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let mut vectors = [V::zero(); N];
            for index in 0..N {
                vectors[index] = V::load(from.add(index * V::LANES));
            }
            Self(vectors)
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        for index in 0..N {
            // SAFETY: the caller's promise.
            unsafe { self.0[index].store(to.add(index * V::LANES)) };
        }
    }

    #[inline(always)]
    fn plus(mut self, other: Self) -> Self {
        for index in 0..N {
            self.0[index] = self.0[index].add(other.0[index]);
        }
        self
    }

    #[inline(always)]
    fn minus(mut self, x: Self, factor: T, conjugated: bool) -> Self {
        // SAFETY: vectors exist.
        let (re, im) =
            unsafe { (V::splat_real(factor.re()), V::splat_real(factor.im()).mul(V::splat(twist(conjugated)))) };
        for index in 0..N {
            let rest = self.0[index].sub_product(x.0[index], re);
            self.0[index] = if T::IS_COMPLEX { rest.sub_product(x.0[index].swap_parts(), im) } else { rest };
        }
        self
    }

    #[inline(always)]
    fn times(mut self, factor: T) -> Self {
        for index in 0..N {
            self.0[index] = self.0[index].times(factor);
        }
        self
    }

    #[inline(always)]
    fn scaled(mut self, factor: T::Real) -> Self {
        for index in 0..N {
            // SAFETY: vectors exist.
            self.0[index] = self.0[index].mul(unsafe { V::splat_real(factor) });
        }
        self
    }
}
