//! The operations on a vector register of doubles.

/// A mask has all bits set in the lanes where it is true.
///
/// Values of these types are made only inside functions that are compiled for their instructions.
pub trait Register: Copy {
    const LEN: usize;

    fn splat(value: f64) -> Self;
    /// # Safety
    /// `LEN` doubles, or else singles, must be readable there.
    unsafe fn load(from: *const u8, is_double: bool) -> Self;
    /// # Safety
    /// As many must be writable.
    unsafe fn store(self, to: *mut u8, is_double: bool);
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// Adds the bits as integers.
    fn add_bits(self, other: Self) -> Self;
    fn less(self, other: Self) -> Self;
    fn equal(self, other: Self) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// Goes by the sign bit of `self`.
    fn select(self, yes: Self, no: Self) -> Self;
    fn all(self) -> bool;
    fn sqrt(self) -> Self;
    /// In the current rounding direction.
    fn rint(self) -> Self;
    fn floor(self) -> Self;
    fn trunc(self) -> Self;
    fn shifted_left(self, bits: i32) -> Self;
    fn shifted_right(self, bits: i32) -> Self;
}

/// Each name stands for the expression after it.
macro_rules! register {
    ($type:ty, $len:literal: $($name:ident($first:ident $(, $other:ident $(: $kind:ty)?)*) $(-> $output:ty)? = $body:expr;)*
     ; splat($value:ident) = $splat:expr; load($from:ident) = $double:expr, $single:expr;
     store($own:ident, $to:ident) = $put_double:expr, $put_single:expr;) => {
        impl Register for $type {
            const LEN: usize = $len;
            $(
                #[inline(always)]
                fn $name(self $(, $other: register!(@or Self $(, $kind)?))*) -> register!(@or Self $(, $output)?) {
                    let $first = self;
                    // SAFETY: a value of this type proves that the instructions exist.
                    unsafe { $body }
                }
            )*
            #[inline(always)]
            fn splat($value: f64) -> Self {
                // SAFETY: the trait's rule.
                unsafe { $splat }
            }
            #[inline(always)]
            unsafe fn load($from: *const u8, is_double: bool) -> Self {
                // SAFETY: the caller's promise.
                unsafe { if is_double { $double } else { $single } }
            }
            #[inline(always)]
            unsafe fn store(self, $to: *mut u8, is_double: bool) {
                let $own = self;
                // SAFETY: the caller's promise.
                unsafe { if is_double { $put_double } else { $put_single } }
            }
        }
    };
    (@or $default:ty) => { $default };
    (@or $default:ty, $given:ty) => { $given };
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Register;

    register! {
        __m256d, 4:
        add(a, b) = _mm256_add_pd(a, b);
        sub(a, b) = _mm256_sub_pd(a, b);
        mul(a, b) = _mm256_mul_pd(a, b);
        div(a, b) = _mm256_div_pd(a, b);
        and(a, b) = _mm256_and_pd(a, b);
        or(a, b) = _mm256_or_pd(a, b);
        xor(a, b) = _mm256_xor_pd(a, b);
        add_bits(a, b) = _mm256_castsi256_pd(_mm256_add_epi64(_mm256_castpd_si256(a), _mm256_castpd_si256(b)));
        less(a, b) = _mm256_cmp_pd::<_CMP_LT_OQ>(a, b);
        equal(a, b) = _mm256_cmp_pd::<_CMP_EQ_OQ>(a, b);
        mul_add(a, b, c) = _mm256_fmadd_pd(a, b, c);
        select(mask, a, b) = _mm256_blendv_pd(b, a, mask);
        all(mask) -> bool = _mm256_movemask_pd(mask) == 0xf;
        sqrt(a) = _mm256_sqrt_pd(a);
        rint(a) = _mm256_round_pd::<_MM_FROUND_NEARBYINT>(a);
        floor(a) = _mm256_floor_pd(a);
        trunc(a) = _mm256_round_pd::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(a);
        shifted_left(a, bits: i32) = _mm256_castsi256_pd(_mm256_sll_epi64(_mm256_castpd_si256(a), _mm_cvtsi32_si128(bits)));
        shifted_right(a, bits: i32) = _mm256_castsi256_pd(_mm256_srl_epi64(_mm256_castpd_si256(a), _mm_cvtsi32_si128(bits)));
        ; splat(value) = _mm256_set1_pd(value);
        load(from) = _mm256_loadu_pd(from.cast()), _mm256_cvtps_pd(_mm_loadu_ps(from.cast()));
        store(a, to) = _mm256_storeu_pd(to.cast(), a), _mm_storeu_ps(to.cast(), _mm256_cvtpd_ps(a));
    }

    register! {
        __m512d, 8:
        add(a, b) = _mm512_add_pd(a, b);
        sub(a, b) = _mm512_sub_pd(a, b);
        mul(a, b) = _mm512_mul_pd(a, b);
        div(a, b) = _mm512_div_pd(a, b);
        and(a, b) = _mm512_and_pd(a, b);
        or(a, b) = _mm512_or_pd(a, b);
        xor(a, b) = _mm512_xor_pd(a, b);
        add_bits(a, b) = _mm512_castsi512_pd(_mm512_add_epi64(_mm512_castpd_si512(a), _mm512_castpd_si512(b)));
        less(a, b) = _mm512_castsi512_pd(_mm512_movm_epi64(_mm512_cmp_pd_mask::<_CMP_LT_OQ>(a, b)));
        equal(a, b) = _mm512_castsi512_pd(_mm512_movm_epi64(_mm512_cmp_pd_mask::<_CMP_EQ_OQ>(a, b)));
        mul_add(a, b, c) = _mm512_fmadd_pd(a, b, c);
        select(mask, a, b) = _mm512_mask_blend_pd(_mm512_movepi64_mask(_mm512_castpd_si512(mask)), b, a);
        all(mask) -> bool = _mm512_movepi64_mask(_mm512_castpd_si512(mask)) == 0xff;
        sqrt(a) = _mm512_sqrt_pd(a);
        rint(a) = _mm512_roundscale_pd::<_MM_FROUND_NEARBYINT>(a);
        floor(a) = _mm512_roundscale_pd::<_MM_FROUND_FLOOR>(a);
        trunc(a) = _mm512_roundscale_pd::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(a);
        shifted_left(a, bits: i32) = _mm512_castsi512_pd(_mm512_sll_epi64(_mm512_castpd_si512(a), _mm_cvtsi32_si128(bits)));
        shifted_right(a, bits: i32) = _mm512_castsi512_pd(_mm512_srl_epi64(_mm512_castpd_si512(a), _mm_cvtsi32_si128(bits)));
        ; splat(value) = _mm512_set1_pd(value);
        load(from) = _mm512_loadu_pd(from.cast()), _mm512_cvtps_pd(_mm256_loadu_ps(from.cast()));
        store(a, to) = _mm512_storeu_pd(to.cast(), a), _mm256_storeu_ps(to.cast(), _mm512_cvtpd_ps(a));
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::{vreinterpretq_f64_u64 as float, vreinterpretq_u64_f64 as bits_of, *};

    use super::Register;

    register! {
        float64x2_t, 2:
        add(a, b) = vaddq_f64(a, b);
        sub(a, b) = vsubq_f64(a, b);
        mul(a, b) = vmulq_f64(a, b);
        div(a, b) = vdivq_f64(a, b);
        and(a, b) = float(vandq_u64(bits_of(a), bits_of(b)));
        or(a, b) = float(vorrq_u64(bits_of(a), bits_of(b)));
        xor(a, b) = float(veorq_u64(bits_of(a), bits_of(b)));
        add_bits(a, b) = float(vaddq_u64(bits_of(a), bits_of(b)));
        less(a, b) = float(vcltq_f64(a, b));
        equal(a, b) = float(vceqq_f64(a, b));
        mul_add(a, b, c) = vfmaq_f64(c, a, b);
        select(mask, a, b) = vbslq_f64(vcltzq_s64(vreinterpretq_s64_f64(mask)), a, b);
        all(mask) -> bool = vminvq_u32(vreinterpretq_u32_f64(mask)) != 0;
        sqrt(a) = vsqrtq_f64(a);
        rint(a) = vrndiq_f64(a);
        floor(a) = vrndmq_f64(a);
        trunc(a) = vrndq_f64(a);
        shifted_left(a, bits: i32) = float(vshlq_u64(bits_of(a), vdupq_n_s64(bits.into())));
        shifted_right(a, bits: i32) = float(vshlq_u64(bits_of(a), vdupq_n_s64((-bits).into())));
        ; splat(value) = vdupq_n_f64(value);
        load(from) = vld1q_f64(from.cast()), vcvt_f64_f32(vld1_f32(from.cast()));
        store(a, to) = vst1q_f64(to.cast(), a), vst1_f32(to.cast(), vcvt_f32_f64(a));
    }
}
