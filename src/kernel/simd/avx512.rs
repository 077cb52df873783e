//! 512-bit vectors: AVX-512 F and DQ.

use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::mem::transmute_copy;

use super::{Leaf, Simd, is_single, largest_of_chunk, sum_each_chunk};
use crate::matrix::{Real, Scalar};

#[derive(Clone, Copy)]
pub struct Avx512<T>(__m512d, PhantomData<T>);

/// Applies the single- or the double-precision form of an intrinsic to vectors.
macro_rules! by_width {
    ($single:expr, $double:expr, $($vector:expr),+) => {
        vector!(if const { is_single::<T>() } {
            _mm512_castps_pd($single($(_mm512_castpd_ps($vector.0)),+))
        } else {
            $double($($vector.0),+)
        })
    };
}

impl<T: Scalar> Simd<T> for Avx512<T> {
    const LANES: usize = 64 / size_of::<T>();
    const REGISTERS: usize = 32;
    /// One bit for each four bytes.
    type Mask = __mmask16;

    #[inline(always)]
    unsafe fn call<L: Leaf<T>>(leaf: L) -> L::Output {
        // SAFETY: the caller's promise.
        unsafe { leaf.call_avx512() }
    }

    #[inline(always)]
    unsafe fn splat_real(value: T::Real) -> Self {
        vector!(if const { is_single::<T>() } {
            _mm512_castps_pd(_mm512_set1_ps(transmute_copy(&value)))
        } else {
            _mm512_set1_pd(value.to_f64())
        })
    }

    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        vector!(_mm512_loadu_pd(from.cast()))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { _mm512_storeu_pd(to.cast(), self.0) }
    }

    #[inline(always)]
    unsafe fn mask(count: usize) -> __mmask16 {
        ((1u32 << (count * size_of::<T>() / 4)) - 1) as __mmask16
    }

    #[inline(always)]
    unsafe fn load_masked(from: *const T, mask: __mmask16) -> Self {
        vector!(_mm512_castps_pd(_mm512_maskz_loadu_ps(mask, from.cast())))
    }

    #[inline(always)]
    unsafe fn load_except(from: *const T, mask: __mmask16) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::load_masked(from, !mask) }
    }

    #[inline(always)]
    unsafe fn store_masked(self, to: *mut T, mask: __mmask16) {
        // SAFETY: the caller's promise.
        unsafe { _mm512_mask_storeu_ps(to.cast(), mask, _mm512_castpd_ps(self.0)) }
    }

    #[inline(always)]
    unsafe fn load_run(from: *const T, parts: u32) -> Self {
        vector!(if const { is_single::<T>() } {
            _mm512_castps_pd(_mm512_maskz_loadu_ps(parts as __mmask16, from.cast()))
        } else {
            _mm512_maskz_loadu_pd(parts as __mmask8, from.cast())
        })
    }

    #[inline(always)]
    unsafe fn store_run(self, to: *mut T, parts: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { is_single::<T>() } {
                _mm512_mask_storeu_ps(to.cast(), parts as __mmask16, _mm512_castpd_ps(self.0));
            } else {
                _mm512_mask_storeu_pd(to.cast(), parts as __mmask8, self.0);
            }
        }
    }

    #[inline(always)]
    unsafe fn load_chunks(from: *const T, stride: isize) -> Self {
        vector!({
            let low = _mm256_loadu2_m128d(from.offset(stride).cast(), from.cast());
            let high = _mm256_loadu2_m128d(from.offset(3 * stride).cast(), from.offset(2 * stride).cast());
            _mm512_insertf64x4::<1>(_mm512_castpd256_pd512(low), high)
        })
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        by_width!(_mm512_add_ps, _mm512_add_pd, self, other)
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        by_width!(_mm512_sub_ps, _mm512_sub_pd, self, other)
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        by_width!(_mm512_mul_ps, _mm512_mul_pd, self, other)
    }

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        by_width!(_mm512_div_ps, _mm512_div_pd, self, other)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        by_width!(_mm512_sqrt_ps, _mm512_sqrt_pd, self)
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        by_width!(_mm512_fmadd_ps, _mm512_fmadd_pd, a, b, self)
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        by_width!(_mm512_fnmadd_ps, _mm512_fnmadd_pd, a, b, self)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        by_width!(_mm512_abs_ps, _mm512_abs_pd, self)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        by_width!(_mm512_max_ps, _mm512_max_pd, other, self)
    }

    #[inline(always)]
    fn flip_signs(self, signs: Self) -> Self {
        by_width!(_mm512_xor_ps, _mm512_xor_pd, self, signs)
    }

    #[inline(always)]
    fn swap_parts(self) -> Self {
        by_width!(_mm512_permute_ps::<0b1011_0001>, _mm512_permute_pd::<0b0101_0101>, self)
    }

    #[inline(always)]
    fn select(self, other: Self, mask: __mmask16) -> Self {
        vector!(_mm512_castps_pd(_mm512_mask_blend_ps(mask, _mm512_castpd_ps(other.0), _mm512_castpd_ps(self.0))))
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        vector!(if const { is_single::<T>() } {
            let less = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(_mm512_castpd_ps(self.0), _mm512_castpd_ps(bound.0));
            then.select(otherwise, less).0
        } else {
            _mm512_mask_blend_pd(_mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, bound.0), otherwise.0, then.0)
        })
    }

    #[inline(always)]
    fn equal_bits(self, other: Self) -> u32 {
        // SAFETY: `self` exists.
        unsafe {
            if const { is_single::<T>() } {
                _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(_mm512_castpd_ps(self.0), _mm512_castpd_ps(other.0)).into()
            } else {
                _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0).into()
            }
        }
    }

    #[inline(always)]
    fn zip32(self, other: Self) -> (Self, Self) {
        let low = vector!(_mm512_castps_pd(_mm512_unpacklo_ps(_mm512_castpd_ps(self.0), _mm512_castpd_ps(other.0))));
        (low, vector!(_mm512_castps_pd(_mm512_unpackhi_ps(_mm512_castpd_ps(self.0), _mm512_castpd_ps(other.0)))))
    }

    #[inline(always)]
    fn zip64(self, other: Self) -> (Self, Self) {
        (vector!(_mm512_unpacklo_pd(self.0, other.0)), vector!(_mm512_unpackhi_pd(self.0, other.0)))
    }

    #[inline(always)]
    fn unzip_chunks(self, other: Self) -> (Self, Self) {
        let even = vector!(_mm512_shuffle_f64x2::<0b1000_1000>(self.0, other.0));
        (even, vector!(_mm512_shuffle_f64x2::<0b1101_1101>(self.0, other.0)))
    }

    #[inline(always)]
    fn sum(self) -> T {
        let halves = self.add(self.swap_halves());
        sum_each_chunk(halves.add(halves.swap_chunks())).first()
    }

    #[inline(always)]
    fn sums([a, b, c, d]: [Self; 4]) -> [T; 4] {
        let (even, odd) = a.fold_halves(b).unzip_chunks(c.fold_halves(d));
        let sums = sum_each_chunk(even.add(odd));
        // SAFETY: the vector is four chunks, each of which starts with its sum.
        std::array::from_fn(|chunk| unsafe { *(&raw const sums).cast::<T>().byte_add(16 * chunk) })
    }

    #[inline(always)]
    fn largest(self) -> T::Real {
        let halves = self.max(self.swap_halves());
        largest_of_chunk(halves.max(halves.swap_chunks()))
    }

    #[inline(always)]
    fn first(self) -> T {
        // SAFETY: the vector is larger than a scalar, and any bits are a valid scalar.
        unsafe { transmute_copy(&self.0) }
    }
}

impl<T: Scalar> Avx512<T> {
    /// The sum of our two halves, then that of `other`'s.
    #[inline(always)]
    fn fold_halves(self, other: Self) -> Self {
        let low = vector!(_mm512_shuffle_f64x2::<0b0100_0100>(self.0, other.0));
        low.add(vector!(_mm512_shuffle_f64x2::<0b1110_1110>(self.0, other.0)))
    }

    #[inline(always)]
    fn swap_halves(self) -> Self {
        vector!(_mm512_shuffle_f64x2::<0b0100_1110>(self.0, self.0))
    }

    #[inline(always)]
    fn swap_chunks(self) -> Self {
        vector!(_mm512_shuffle_f64x2::<0b1011_0001>(self.0, self.0))
    }
}
