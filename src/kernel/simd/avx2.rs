//! 256-bit vectors: AVX2 with FMA.

use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::mem::transmute_copy;

use super::{Leaf, Simd, is_single, largest_of_chunk, sum_each_chunk};
use crate::matrix::{Real, Scalar};

#[derive(Clone, Copy)]
pub struct Avx2<T>(__m256d, PhantomData<T>);

#[derive(Clone, Copy)]
pub struct Mask {
    bits: __m256i,
    bytes: usize,
}

/// Applies the single- or the double-precision form of an intrinsic to vectors.
macro_rules! by_width {
    ($single:expr, $double:expr, $($vector:expr),+) => {
        vector!(if const { is_single::<T>() } {
            _mm256_castps_pd($single($(_mm256_castpd_ps($vector.0)),+))
        } else {
            $double($($vector.0),+)
        })
    };
}

impl<T: Scalar> Simd<T> for Avx2<T> {
    const LANES: usize = 32 / size_of::<T>();
    const REGISTERS: usize = 16;
    type Mask = Mask;

    #[inline(always)]
    unsafe fn call<L: Leaf<T>>(leaf: L) -> L::Output {
        // SAFETY: the caller's promise.
        unsafe { leaf.call_avx2() }
    }

    #[inline(always)]
    unsafe fn splat_real(value: T::Real) -> Self {
        vector!(if const { is_single::<T>() } {
            _mm256_castps_pd(_mm256_set1_ps(transmute_copy(&value)))
        } else {
            _mm256_set1_pd(value.to_f64())
        })
    }

    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        vector!(_mm256_loadu_pd(from.cast()))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { _mm256_storeu_pd(to.cast(), self.0) }
    }

    #[inline(always)]
    unsafe fn mask(count: usize) -> Mask {
        #[repr(align(64))]
        struct Window([i64; 8]);
        static ONES_THEN_ZEROS: Window = Window([-1, -1, -1, -1, 0, 0, 0, 0]);
        let bytes = count * size_of::<T>();
        // SAFETY: `bytes <= 32`, so the 32 bytes read lie in the window.
        Mask { bits: unsafe { _mm256_loadu_si256(ONES_THEN_ZEROS.0.as_ptr().byte_add(32 - bytes).cast()) }, bytes }
    }

    #[inline(always)]
    unsafe fn load_masked(from: *const T, mask: Mask) -> Self {
        vector!(_mm256_castps_pd(_mm256_maskload_ps(from.cast(), mask.bits)))
    }

    #[inline(always)]
    unsafe fn load_except(from: *const T, mask: Mask) -> Self {
        vector!(_mm256_castps_pd(_mm256_maskload_ps(from.cast(), _mm256_xor_si256(mask.bits, _mm256_set1_epi32(-1)))))
    }

    /// In pieces, because AMD's masked store is microcoded.
    #[inline(always)]
    unsafe fn store_masked(self, to: *mut T, Mask { bytes, .. }: Mask) {
        // SAFETY: the pieces add up to the `bytes` that the caller vouches for.
        unsafe {
            if bytes == 32 {
                return self.store(to);
            }
            let (mut to, mut rest) = (to.cast::<f64>(), _mm256_castpd256_pd128(self.0));
            if bytes & 16 != 0 {
                _mm_storeu_pd(to, rest);
                (to, rest) = (to.add(2), _mm256_extractf128_pd::<1>(self.0));
            }
            if size_of::<T>() <= 8 && bytes & 8 != 0 {
                to.write_unaligned(_mm_cvtsd_f64(rest));
                (to, rest) = (to.add(1), _mm_unpackhi_pd(rest, rest));
            }
            if size_of::<T>() == 4 && bytes & 4 != 0 {
                _mm_store_ss(to.cast(), _mm_castpd_ps(rest));
            }
        }
    }

    #[inline(always)]
    unsafe fn load_chunks(from: *const T, stride: isize) -> Self {
        vector!(_mm256_loadu2_m128d(from.offset(stride).cast(), from.cast()))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        by_width!(_mm256_add_ps, _mm256_add_pd, self, other)
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        by_width!(_mm256_sub_ps, _mm256_sub_pd, self, other)
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        by_width!(_mm256_mul_ps, _mm256_mul_pd, self, other)
    }

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        by_width!(_mm256_div_ps, _mm256_div_pd, self, other)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        by_width!(_mm256_sqrt_ps, _mm256_sqrt_pd, self)
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        by_width!(_mm256_fmadd_ps, _mm256_fmadd_pd, a, b, self)
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        by_width!(_mm256_fnmadd_ps, _mm256_fnmadd_pd, a, b, self)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        vector!(_mm256_andnot_pd(Self::splat_real(-T::Real::ZERO).0, self.0))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        by_width!(_mm256_max_ps, _mm256_max_pd, other, self)
    }

    #[inline(always)]
    fn flip_signs(self, signs: Self) -> Self {
        by_width!(_mm256_xor_ps, _mm256_xor_pd, self, signs)
    }

    #[inline(always)]
    fn swap_parts(self) -> Self {
        by_width!(_mm256_permute_ps::<0b1011_0001>, _mm256_permute_pd::<0b0101>, self)
    }

    #[inline(always)]
    fn select(self, other: Self, mask: Mask) -> Self {
        let chosen = vector!(_mm256_castsi256_pd(mask.bits));
        by_width!(_mm256_blendv_ps, _mm256_blendv_pd, other, self, chosen)
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        let less = by_width!(_mm256_cmp_ps::<_CMP_LT_OQ>, _mm256_cmp_pd::<_CMP_LT_OQ>, self, bound);
        by_width!(_mm256_blendv_ps, _mm256_blendv_pd, otherwise, then, less)
    }

    #[inline(always)]
    fn equal_bits(self, other: Self) -> u32 {
        let equal = by_width!(_mm256_cmp_ps::<_CMP_EQ_OQ>, _mm256_cmp_pd::<_CMP_EQ_OQ>, self, other).0;
        // SAFETY: `self` exists.
        unsafe {
            (if const { is_single::<T>() } {
                _mm256_movemask_ps(_mm256_castpd_ps(equal))
            } else {
                _mm256_movemask_pd(equal)
            }) as u32
        }
    }

    #[inline(always)]
    fn zip32(self, other: Self) -> (Self, Self) {
        let low = vector!(_mm256_castps_pd(_mm256_unpacklo_ps(_mm256_castpd_ps(self.0), _mm256_castpd_ps(other.0))));
        (low, vector!(_mm256_castps_pd(_mm256_unpackhi_ps(_mm256_castpd_ps(self.0), _mm256_castpd_ps(other.0)))))
    }

    #[inline(always)]
    fn zip64(self, other: Self) -> (Self, Self) {
        (vector!(_mm256_unpacklo_pd(self.0, other.0)), vector!(_mm256_unpackhi_pd(self.0, other.0)))
    }

    #[inline(always)]
    fn unzip_chunks(self, other: Self) -> (Self, Self) {
        (
            vector!(_mm256_permute2f128_pd::<0x20>(self.0, other.0)),
            vector!(_mm256_permute2f128_pd::<0x31>(self.0, other.0)),
        )
    }

    #[inline(always)]
    fn sum(self) -> T {
        sum_each_chunk(self.add(self.swap_chunks())).first()
    }

    #[inline(always)]
    fn sums([a, b, c, d]: [Self; 4]) -> [T; 4] {
        if const { size_of::<T>() != 8 } {
            return [a.sum(), b.sum(), c.sum(), d.sum()];
        }
        let (even, odd) = a.fold_chunks(c).zip64(b.fold_chunks(d));
        // SAFETY: the vector is four scalars.
        unsafe { transmute_copy(&even.add(odd).0) }
    }

    #[inline(always)]
    fn largest(self) -> T::Real {
        largest_of_chunk(self.max(self.swap_chunks()))
    }

    #[inline(always)]
    fn first(self) -> T {
        // SAFETY: the vector is larger than a scalar, and any bits are a valid scalar.
        unsafe { transmute_copy(&self.0) }
    }
}

impl<T: Scalar> Avx2<T> {
    /// The sum of our two chunks, then that of `other`'s.
    #[inline(always)]
    fn fold_chunks(self, other: Self) -> Self {
        let crossed = vector!(_mm256_permute2f128_pd::<0x21>(self.0, other.0));
        crossed.add(vector!(_mm256_blend_pd::<0b1100>(self.0, other.0)))
    }

    #[inline(always)]
    fn swap_chunks(self) -> Self {
        vector!(_mm256_permute2f128_pd::<1>(self.0, self.0))
    }
}
