//! One vector register of scalars, over which every leaf is written once.

/// Wraps the result of intrinsics whose conditions the enclosing method's contract covers.
macro_rules! vector {
    ($body:expr) => {
        // SAFETY: a vector exists or the caller promised the instructions; the caller vouches for any pointer.
        unsafe { Self($body, PhantomData) }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(test)]
mod tests;

#[cfg(target_arch = "aarch64")]
pub(super) use neon::Neon;
pub(super) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(super) use {avx2::Avx2, avx512::Avx512};

use crate::matrix::{Real, Scalar};

/// The most scalars in any vector.
pub const MAX_LANES: usize = 16;

/// A piece of code that is compiled for each instruction set.
///
/// `run` and all that it calls with vectors must be `#[inline(always)]`, or the instructions
/// become function calls. For the same reason, keep vectors out of closures.
pub trait Leaf<T: Scalar>: Sized {
    type Output;

    /// # Safety
    /// The processor must have `V`'s instructions, and the leaf's own conditions must hold.
    unsafe fn run<V: Simd<T>>(self) -> Self::Output;

    /// # Safety
    /// As `run`.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn run_avx2(self) -> Self::Output {
        // SAFETY: the caller's promise.
        unsafe { self.run::<Avx2<T>>() }
    }

    /// `inline(never)` is ignored on functions with target features, so leaves call each other through this one.
    ///
    /// # Safety
    /// As `run`.
    #[cfg(target_arch = "x86_64")]
    #[inline(never)]
    unsafe fn call_avx2(self) -> Self::Output {
        // SAFETY: the caller's promise.
        unsafe { self.run_avx2() }
    }

    /// # Safety
    /// As `run`.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512dq,avx512vl,avx2,fma")]
    unsafe fn run_avx512(self) -> Self::Output {
        // SAFETY: the caller's promise.
        unsafe { self.run::<Avx512<T>>() }
    }

    /// # Safety
    /// As `run`.
    #[cfg(target_arch = "x86_64")]
    #[inline(never)]
    unsafe fn call_avx512(self) -> Self::Output {
        // SAFETY: the caller's promise.
        unsafe { self.run_avx512() }
    }

    /// # Safety
    /// As `run`.
    #[cfg(target_arch = "aarch64")]
    #[inline(never)]
    unsafe fn run_neon(self) -> Self::Output {
        // SAFETY: the caller's promise.
        unsafe { self.run::<Neon<T>>() }
    }

    /// # Safety
    /// As `run`.
    #[inline(never)]
    unsafe fn run_portable(self) -> Self::Output {
        // SAFETY: the caller's promise.
        unsafe { self.run::<Portable<T>>() }
    }
}

/// `LANES` scalars. Complex scalars are interleaved, and arithmetic is on their real *parts*,
/// except for the methods that say otherwise.
///
/// Making a vector is `unsafe`, because the processor must have the instructions; a vector that
/// exists is the proof, so arithmetic is safe. Pointers need only the alignment of one part.
#[allow(clippy::missing_safety_doc)]
pub trait Simd<T: Scalar>: Copy {
    const LANES: usize;
    /// How many vector registers the processor has.
    const REGISTERS: usize;
    /// Whether the last few percent of speed are worth more code.
    const IS_NATIVE: bool = true;
    /// Selects the first few lanes.
    type Mask: Copy;

    /// Runs another leaf, for the same instruction set, as a function of its own.
    unsafe fn call<L: Leaf<T>>(leaf: L) -> L::Output;

    /// Every part is `value`.
    unsafe fn splat_real(value: T::Real) -> Self;
    unsafe fn load(from: *const T) -> Self;
    unsafe fn store(self, to: *mut T);
    /// The first `count` lanes, for `count <= LANES`.
    unsafe fn mask(count: usize) -> Self::Mask;
    /// Touches only the selected lanes' memory; the other lanes are zero.
    unsafe fn load_masked(from: *const T, mask: Self::Mask) -> Self;
    /// Touches only the memory of the lanes that are *not* selected; the selected lanes are zero.
    unsafe fn load_except(from: *const T, mask: Self::Mask) -> Self;
    /// Touches only the selected lanes' memory.
    unsafe fn store_masked(self, to: *mut T, mask: Self::Mask);
    /// Fills each 16-byte chunk of the vector from an address `stride` scalars after the one before.
    unsafe fn load_chunks(from: *const T, stride: isize) -> Self;

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    /// `self + a * b`
    fn add_product(self, a: Self, b: Self) -> Self;
    /// `self - a * b`
    fn sub_product(self, a: Self, b: Self) -> Self;
    fn abs(self) -> Self;
    /// `other` where it is greater, else `self`: a NaN in `other` is passed over.
    fn max(self, other: Self) -> Self;
    /// Flips the sign of each part for which `signs` holds -0; the others must hold +0.
    fn flip_signs(self, signs: Self) -> Self;
    /// Exchanges neighbouring parts: real with imaginary.
    fn swap_parts(self) -> Self;
    /// `self` in the selected lanes and `other` in the rest.
    fn select(self, other: Self, mask: Self::Mask) -> Self;
    /// `then` in the parts where `self` is less than `bound`, and `otherwise` in the rest, as where either is NaN.
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self;
    /// One bit for each *part*, set where the two are equal.
    fn equal_bits(self, other: Self) -> u32;
    /// Within each 16-byte chunk, interleaves the 4-byte units of the low halves, and of the high halves.
    fn zip32(self, other: Self) -> (Self, Self);
    /// The same for 8-byte units.
    fn zip64(self, other: Self) -> (Self, Self);
    /// The sum of the lanes, by adding the upper half onto the lower again and again: rotating the lanes changes no bit.
    fn sum(self) -> T;
    /// The largest part, if none is NaN.
    fn largest(self) -> T::Real;
    /// The first lane.
    fn first(self) -> T;

    /// Reads the *parts* that have a bit in `parts`, which is one run of whole lanes. The others are zero.
    #[inline(always)]
    unsafe fn load_run(from: *const T, parts: u32) -> Self {
        let (run, mut lanes) = (lanes_of_run::<T>(parts), [T::ZERO; MAX_LANES]);
        // SAFETY: the caller vouches for the run.
        unsafe {
            for lane in run.map(opaque) {
                *lanes.as_mut_ptr().add(lane) = *from.wrapping_add(lane);
            }
            Self::load(lanes.as_ptr())
        }
    }

    /// The inverse of `load_run`.
    #[inline(always)]
    unsafe fn store_run(self, to: *mut T, parts: u32) {
        let (run, mut lanes) = (lanes_of_run::<T>(parts), std::mem::MaybeUninit::<[T; MAX_LANES]>::uninit());
        // SAFETY: the caller vouches for the run.
        unsafe {
            if run.start == 0 {
                return self.store_masked(to, Self::mask(run.end));
            }
            self.store(lanes.as_mut_ptr().cast());
            for lane in run.map(opaque) {
                *to.wrapping_add(lane) = *lanes.as_ptr().cast::<T>().add(lane);
            }
        }
    }

    /// The even 16-byte chunks of both vectors, and the odd ones.
    #[inline(always)]
    fn unzip_chunks(self, other: Self) -> (Self, Self) {
        const { assert!(Self::LANES == chunk_len::<T>(), "this is the form for vectors of one chunk") };
        (self, other)
    }

    /// `sum + a * b` for one part, rounded as `add_product` rounds it.
    #[inline(always)]
    fn add_product_of_parts(sum: T::Real, a: T::Real, b: T::Real) -> T::Real {
        let [wide_a, wide_b, wide_sum] = [a.to_f64(), b.to_f64(), sum.to_f64()];
        match (Self::IS_NATIVE, is_single::<T>()) {
            (false, _) => sum + a * b,
            (true, true) => T::Real::from_f64((wide_a as f32).mul_add(wide_b as f32, wide_sum as f32).into()),
            (true, false) => T::Real::from_f64(wide_a.mul_add(wide_b, wide_sum)),
        }
    }

    /// The `sum` of each vector.
    #[inline(always)]
    fn sums([a, b, c, d]: [Self; 4]) -> [T; 4] {
        [a.sum(), b.sum(), c.sum(), d.sum()]
    }

    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::splat_real(T::Real::ZERO) }
    }

    /// Every lane is `value`.
    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        // SAFETY: the caller's promise.
        let (re, im) = unsafe { (Self::splat_real(value.re()), Self::splat_real(value.im())) };
        match T::IS_COMPLEX {
            false => re,
            true if is_single::<T>() => re.zip32(im).0,
            true => re.zip64(im).0,
        }
    }

    /// A whole vector, or with `MASKED` the selected lanes.
    #[inline(always)]
    unsafe fn load_if<const MASKED: bool>(from: *const T, mask: Self::Mask) -> Self {
        // SAFETY: the caller's promise.
        unsafe { if MASKED { Self::load_masked(from, mask) } else { Self::load(from) } }
    }

    /// The whole vector, or with `MASKED` the selected lanes.
    #[inline(always)]
    unsafe fn store_if<const MASKED: bool>(self, to: *mut T, mask: Self::Mask) {
        // SAFETY: the caller's promise.
        unsafe { if MASKED { self.store_masked(to, mask) } else { self.store(to) } }
    }

    /// Complex conjugation of each lane.
    #[inline(always)]
    fn conj_if(self, conjugate: bool) -> Self {
        if !T::IS_COMPLEX {
            return self;
        }
        // SAFETY: `self` exists.
        self.flip_signs(unsafe { Self::splat(T::ZERO.conj_if(conjugate)) })
    }

    /// Each complex lane times i.
    #[inline(always)]
    fn times_i(self) -> Self {
        self.conj_if(true).swap_parts()
    }

    /// Each lane times `factor`, in `T`'s arithmetic.
    #[inline(always)]
    fn times(self, factor: T) -> Self {
        // SAFETY: `self` exists.
        let (re, im) = unsafe { (Self::splat_real(factor.re()), Self::splat_real(factor.im())) };
        if T::IS_COMPLEX { self.mul(re).add_product(self.times_i(), im) } else { self.mul(re) }
    }

    /// `self + x * factor`, in `T`'s arithmetic.
    #[inline(always)]
    fn add_times(self, x: Self, factor: T) -> Self {
        // SAFETY: `self` exists.
        let (re, im) = unsafe { (Self::splat_real(factor.re()), Self::splat_real(factor.im())) };
        let sum = self.add_product(x, re);
        if T::IS_COMPLEX { sum.add_product(x.times_i(), im) } else { sum }
    }

    /// `self - x * factor`, in `T`'s arithmetic.
    #[inline(always)]
    fn sub_times(self, x: Self, factor: T) -> Self {
        // SAFETY: `self` exists.
        let (re, im) = unsafe { (Self::splat_real(factor.re()), Self::splat_real(factor.im())) };
        let rest = self.sub_product(x, re);
        if T::IS_COMPLEX { rest.sub_product(x.times_i(), im) } else { rest }
    }

    /// |re| + |im| of each lane, in both of its parts.
    #[inline(always)]
    fn abs1(self) -> Self {
        let size = self.abs();
        if T::IS_COMPLEX { size.add(size.swap_parts()) } else { size }
    }

    /// Reads `chunk_len::<T>()` adjacent scalars from each of `LANES` rows, and gives that many columns.
    #[inline(always)]
    unsafe fn load_transposed(from: *const T, row_stride: isize) -> [Self; 4] {
        let count = chunk_len::<T>();
        // SAFETY: the caller's promise covers the chunk of each row.
        unsafe {
            let mut chunks = [Self::zero(); 4];
            for row in 0..count {
                chunks[row] = Self::load_chunks(from.offset(row as isize * row_stride), count as isize * row_stride);
            }
            transpose_chunks(chunks)
        }
    }

    /// The inverse of `load_transposed`.
    #[inline(always)]
    unsafe fn store_transposed(columns: [Self; 4], to: *mut T, row_stride: isize) {
        let (count, vectors) = (chunk_len::<T>(), transpose_chunks(columns));
        for row in 0..count {
            for chunk in 0..Self::LANES / count {
                // SAFETY: the caller's promise covers the chunk of each row, and a vector is its lanes.
                unsafe {
                    let from = (&raw const vectors[row]).cast::<T>().add(chunk * count);
                    from.copy_to_nonoverlapping(to.offset((chunk * count + row) as isize * row_stride), count);
                }
            }
        }
    }
}

/// How many scalars fill a 16-byte chunk.
#[inline(always)]
pub const fn chunk_len<T>() -> usize {
    16 / size_of::<T>()
}

/// How many real numbers make a scalar.
#[inline(always)]
pub const fn part_count<T: Scalar>() -> usize {
    if T::IS_COMPLEX { 2 } else { 1 }
}

#[inline(always)]
fn lanes_of_run<T: Scalar>(parts: u32) -> std::ops::Range<usize> {
    parts.trailing_zeros() as usize / part_count::<T>()
        ..(u32::BITS - parts.leading_zeros()) as usize / part_count::<T>()
}

/// Transposes the square that each chunk of the first `chunk_len` vectors forms.
#[inline(always)]
pub fn transpose_chunks<T: Scalar, V: Simd<T>>([a, b, c, d]: [V; 4]) -> [V; 4] {
    match chunk_len::<T>() {
        1 => [a, b, c, d],
        2 => {
            let (low, high) = a.zip64(b);
            [low, high, c, d]
        }
        _ => {
            let ((ab_low, ab_high), (cd_low, cd_high)) = (a.zip32(b), c.zip32(d));
            let ((first, second), (third, fourth)) = (ab_low.zip64(cd_low), ab_high.zip64(cd_high));
            [first, second, third, fourth]
        }
    }
}

/// Transposes the square that the first `LANES` vectors form.
#[inline(always)]
pub fn transpose_square<T: Scalar, V: Simd<T>>(rows: [V; MAX_LANES]) -> [V; MAX_LANES] {
    let (len, mut turned, mut columns) = (chunk_len::<T>(), [[rows[0]; 4]; 4], rows);
    for group in 0..V::LANES / len {
        turned[group] =
            transpose_chunks([rows[group * len], rows[group * len + 1], rows[group * len + 2], rows[group * len + 3]]);
    }
    for col in 0..len {
        let [a, b, c, d] = [turned[0][col], turned[1][col], turned[2][col], turned[3][col]];
        match V::LANES / len {
            1 => columns[col] = a,
            2 => (columns[col], columns[len + col]) = a.unzip_chunks(b),
            _ => {
                let ((ab_even, ab_odd), (cd_even, cd_odd)) = (a.unzip_chunks(b), c.unzip_chunks(d));
                (columns[col], columns[2 * len + col]) = ab_even.unzip_chunks(cd_even);
                (columns[len + col], columns[3 * len + col]) = ab_odd.unzip_chunks(cd_odd);
            }
        }
    }
    columns
}

/// Leaves the sum of each chunk in its first lane.
#[inline(always)]
fn sum_each_chunk<T: Scalar, V: Simd<T>>(mut sum: V) -> V {
    if size_of::<T>() <= 8 {
        sum = sum.add(sum.zip64(sum).1);
    }
    if size_of::<T>() == 4 {
        sum = sum.add(sum.swap_parts());
    }
    sum
}

/// The largest part in the first chunk.
#[inline(always)]
fn largest_of_chunk<T: Scalar, V: Simd<T>>(vector: V) -> T::Real {
    let most = vector.max(vector.zip64(vector).1);
    (if is_single::<T>() { most.max(most.swap_parts()) } else { most }).first().re()
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// `value`, in a register, with all that the optimiser knew about it forgotten.
#[inline(always)]
pub fn opaque(mut value: usize) -> usize {
    // SAFETY: no instruction is emitted.
    unsafe { std::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags)) };
    value
}

/// As [`opaque`], for an address.
#[inline(always)]
#[allow(clippy::pointers_in_nomem_asm_block)]
pub fn opaque_ptr<T>(mut address: *const T) -> *const T {
    // SAFETY: no instruction is emitted.
    unsafe { std::arch::asm!("/* {} */", inout(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}

/// Whether `T`'s parts are `f32`.
#[inline(always)]
const fn is_single<T: Scalar>() -> bool {
    size_of::<T::Real>() == 4
}
