//! 128-bit vectors: Arm's NEON, which every aarch64 processor has.

use std::arch::aarch64::*;
use std::marker::PhantomData;
use std::mem::transmute_copy;

use super::{Leaf, Simd, is_single, largest_of_chunk, sum_each_chunk};
use crate::matrix::{Real, Scalar};

#[derive(Clone, Copy)]
pub struct Neon<T>(float64x2_t, PhantomData<T>);

/// Applies the single- or the double-precision form of an intrinsic to vectors.
macro_rules! by_width {
    ($single:expr, $double:expr, $($vector:expr),+) => {
        vector!(if const { is_single::<T>() } {
            vreinterpretq_f64_f32($single($(vreinterpretq_f32_f64($vector.0)),+))
        } else {
            $double($($vector.0),+)
        })
    };
}

impl<T: Scalar> Simd<T> for Neon<T> {
    const LANES: usize = 16 / size_of::<T>();
    const REGISTERS: usize = 32;
    /// How many bytes are selected.
    type Mask = usize;

    #[inline(always)]
    unsafe fn call<L: Leaf<T>>(leaf: L) -> L::Output {
        // SAFETY: the caller's promise.
        unsafe { leaf.run_neon() }
    }

    #[inline(always)]
    unsafe fn splat_real(value: T::Real) -> Self {
        vector!(if const { is_single::<T>() } {
            vreinterpretq_f64_f32(vdupq_n_f32(transmute_copy(&value)))
        } else {
            vdupq_n_f64(value.to_f64())
        })
    }

    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        vector!(from.cast::<float64x2_t>().read_unaligned())
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<float64x2_t>().write_unaligned(self.0) }
    }

    #[inline(always)]
    unsafe fn mask(count: usize) -> usize {
        count * size_of::<T>()
    }

    #[inline(always)]
    unsafe fn load_masked(from: *const T, bytes: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::load_lanes(from, |offset| offset < bytes) }
    }

    #[inline(always)]
    unsafe fn load_except(from: *const T, bytes: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::load_lanes(from, |offset| offset >= bytes) }
    }

    #[inline(always)]
    unsafe fn store_masked(self, to: *mut T, bytes: usize) {
        // SAFETY: the vector is `LANES` scalars, of which only the selected ones are written.
        unsafe {
            for lane in 0..Self::LANES {
                if lane * size_of::<T>() < bytes {
                    *to.add(lane) = *(&raw const self.0).cast::<T>().add(lane);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn load_chunks(from: *const T, _: isize) -> Self {
        // SAFETY: the vector is one chunk.
        unsafe { Self::load(from) }
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        by_width!(vaddq_f32, vaddq_f64, self, other)
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        by_width!(vsubq_f32, vsubq_f64, self, other)
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        by_width!(vmulq_f32, vmulq_f64, self, other)
    }

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        by_width!(vdivq_f32, vdivq_f64, self, other)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        by_width!(vsqrtq_f32, vsqrtq_f64, self)
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        by_width!(vfmaq_f32, vfmaq_f64, self, a, b)
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        by_width!(vfmsq_f32, vfmsq_f64, self, a, b)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        by_width!(vabsq_f32, vabsq_f64, self)
    }

    /// By comparison: NEON's own maxima either pass a NaN on or drop one that `self` holds.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        vector!(if const { is_single::<T>() } {
            let (ours, theirs) = (vreinterpretq_f32_f64(self.0), vreinterpretq_f32_f64(other.0));
            vreinterpretq_f64_f32(vbslq_f32(vcgtq_f32(theirs, ours), theirs, ours))
        } else {
            vbslq_f64(vcgtq_f64(other.0, self.0), other.0, self.0)
        })
    }

    #[inline(always)]
    fn flip_signs(self, signs: Self) -> Self {
        vector!(vreinterpretq_f64_u64(veorq_u64(vreinterpretq_u64_f64(self.0), vreinterpretq_u64_f64(signs.0))))
    }

    #[inline(always)]
    fn swap_parts(self) -> Self {
        by_width!(vrev64q_f32, |pair| vextq_f64::<1>(pair, pair), self)
    }

    #[inline(always)]
    fn select(self, other: Self, bytes: usize) -> Self {
        vector!({
            let chosen = vcltq_u32(vld1q_u32([0, 4, 8, 12].as_ptr()), vdupq_n_u32(bytes as u32));
            vbslq_f64(vreinterpretq_u64_u32(chosen), self.0, other.0)
        })
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        vector!(if const { is_single::<T>() } {
            let less = vcltq_f32(vreinterpretq_f32_f64(self.0), vreinterpretq_f32_f64(bound.0));
            vbslq_f64(vreinterpretq_u64_u32(less), then.0, otherwise.0)
        } else {
            vbslq_f64(vcltq_f64(self.0, bound.0), then.0, otherwise.0)
        })
    }

    #[inline(always)]
    fn equal_bits(self, other: Self) -> u32 {
        // SAFETY: the arrays are a vector long.
        unsafe {
            if const { is_single::<T>() } {
                let equal = vceqq_f32(vreinterpretq_f32_f64(self.0), vreinterpretq_f32_f64(other.0));
                vaddvq_u32(vandq_u32(equal, vld1q_u32([1, 2, 4, 8].as_ptr())))
            } else {
                vaddvq_u64(vandq_u64(vceqq_f64(self.0, other.0), vld1q_u64([1, 2].as_ptr()))) as u32
            }
        }
    }

    #[inline(always)]
    fn zip32(self, other: Self) -> (Self, Self) {
        let low =
            vector!(vreinterpretq_f64_f32(vzip1q_f32(vreinterpretq_f32_f64(self.0), vreinterpretq_f32_f64(other.0))));
        (low, vector!(vreinterpretq_f64_f32(vzip2q_f32(vreinterpretq_f32_f64(self.0), vreinterpretq_f32_f64(other.0)))))
    }

    #[inline(always)]
    fn zip64(self, other: Self) -> (Self, Self) {
        (vector!(vzip1q_f64(self.0, other.0)), vector!(vzip2q_f64(self.0, other.0)))
    }

    #[inline(always)]
    fn sum(self) -> T {
        sum_each_chunk(self).first()
    }

    #[inline(always)]
    fn largest(self) -> T::Real {
        largest_of_chunk(self)
    }

    #[inline(always)]
    fn first(self) -> T {
        // SAFETY: the vector is at least a scalar, and any bits are a valid scalar.
        unsafe { transmute_copy(&self.0) }
    }
}

impl<T: Scalar> Neon<T> {
    /// The lanes whose byte offset `is_wanted`, and zeros.
    #[inline(always)]
    unsafe fn load_lanes(from: *const T, is_wanted: impl Fn(usize) -> bool) -> Self {
        let mut lanes = [T::ZERO; 4];
        // SAFETY: the caller vouches for the wanted lanes, and the array is at least a vector long.
        unsafe {
            for lane in 0..Self::LANES {
                if is_wanted(lane * size_of::<T>()) {
                    lanes[lane] = *from.wrapping_add(lane);
                }
            }
            Self::load(lanes.as_ptr())
        }
    }
}
