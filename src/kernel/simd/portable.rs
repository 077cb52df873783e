//! 128-bit vectors in plain Rust, which the compiler maps to whatever the baseline has.

use std::marker::PhantomData;
use std::mem::transmute_copy;

use super::{Leaf, Simd, is_single};
use crate::matrix::{Real, Scalar};

#[derive(Clone, Copy)]
pub struct Portable<T>([f64; 2], PhantomData<T>);

/// The vector whose part `$index` is `$part`, in which each named vector stands for the array of its parts.
macro_rules! each_part {
    ([$($name:ident = $vector:expr),*] |$index:ident| $part:expr) => {
        if const { is_single::<T>() } {
            $(let $name: [T::Real; 4] = $vector.cast();)*
            each_part!(@ $index $part; 0 1 2 3)
        } else {
            $(let $name: [T::Real; 2] = $vector.cast();)*
            each_part!(@ $index $part; 0 1)
        }
    };
    (@ $index:ident $part:expr; $($value:literal)*) => {
        Self::from_bits([$({ let $index: usize = $value; $part }),*])
    };
}

impl<T: Scalar> Portable<T> {
    const PARTS: usize = 16 / size_of::<T::Real>();

    /// `Bits` must be a number or an array of numbers.
    #[inline(always)]
    fn cast<Bits: Copy>(self) -> Bits {
        // SAFETY: any bits are valid numbers, and `transmute_copy` checks the size.
        unsafe { transmute_copy(&self.0) }
    }

    #[inline(always)]
    fn from_bits<Number: Copy, const N: usize>(numbers: [Number; N]) -> Self {
        // SAFETY: as in `cast`.
        Self(unsafe { transmute_copy(&numbers) }, PhantomData)
    }

    #[inline(always)]
    fn part(self, index: usize) -> T::Real {
        if const { is_single::<T>() } { self.cast::<[T::Real; 4]>()[index] } else { self.cast::<[T::Real; 2]>()[index] }
    }

    #[inline(always)]
    fn lane(self, lane: usize) -> T {
        if T::IS_COMPLEX {
            T::from_parts(self.part(2 * lane), self.part(2 * lane + 1))
        } else {
            T::from_real(self.part(lane))
        }
    }
}

impl<T: Scalar> Simd<T> for Portable<T> {
    const LANES: usize = 16 / size_of::<T>();
    const REGISTERS: usize = 16;
    const IS_NATIVE: bool = false;
    /// How many parts are selected.
    type Mask = usize;

    #[inline(always)]
    unsafe fn call<L: Leaf<T>>(leaf: L) -> L::Output {
        // SAFETY: the caller's promise.
        unsafe { leaf.run_portable() }
    }

    #[inline(always)]
    unsafe fn splat_real(value: T::Real) -> Self {
        Self::from_bits([value; 4])
    }

    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { from.cast::<[f64; 2]>().read_unaligned() }, PhantomData)
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<[f64; 2]>().write_unaligned(self.0) }
    }

    #[inline(always)]
    unsafe fn mask(count: usize) -> usize {
        count * Self::PARTS / Self::LANES
    }

    #[inline(always)]
    unsafe fn load_masked(from: *const T, mask: usize) -> Self {
        // SAFETY: only selected parts are read.
        unsafe { each_part!([] | i | if i < mask { *from.cast::<T::Real>().add(i) } else { T::Real::ZERO }) }
    }

    #[inline(always)]
    unsafe fn load_except(from: *const T, mask: usize) -> Self {
        // SAFETY: only parts that are not selected are read.
        unsafe { each_part!([] | i | if i < mask { T::Real::ZERO } else { *from.cast::<T::Real>().wrapping_add(i) }) }
    }

    #[inline(always)]
    unsafe fn store_masked(self, to: *mut T, mask: usize) {
        for index in 0..Self::PARTS {
            if index < mask {
                // SAFETY: only selected parts are written.
                unsafe { *to.cast::<T::Real>().add(index) = self.part(index) };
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
        each_part!([a = self, b = other] | i | a[i] + b[i])
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        each_part!([a = self, b = other] | i | a[i] - b[i])
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        each_part!([a = self, b = other] | i | a[i] * b[i])
    }

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        each_part!([a = self, b = other] | i | a[i] / b[i])
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        each_part!([a = self] | i | a[i].sqrt())
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self.add(a.mul(b))
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        self.sub(a.mul(b))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        each_part!([a = self] | i | a[i].abs())
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        each_part!([a = self, b = other] | i | if b[i] > a[i] { b[i] } else { a[i] })
    }

    #[inline(always)]
    fn flip_signs(self, signs: Self) -> Self {
        let (bits, signs): ([u64; 2], [u64; 2]) = (self.cast(), signs.cast());
        Self::from_bits([bits[0] ^ signs[0], bits[1] ^ signs[1]])
    }

    #[inline(always)]
    fn swap_parts(self) -> Self {
        each_part!([a = self] | i | a[i ^ 1])
    }

    #[inline(always)]
    fn select(self, other: Self, mask: usize) -> Self {
        each_part!([a = self, b = other] | i | if i < mask { a[i] } else { b[i] })
    }

    #[inline(always)]
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        each_part!([a = self, b = bound, c = then, d = otherwise] | i | if a[i] < b[i] { c[i] } else { d[i] })
    }

    #[inline(always)]
    fn equal_bits(self, other: Self) -> u32 {
        (0..Self::PARTS).map(|index| u32::from(self.part(index) == other.part(index)) << index).sum()
    }

    #[inline(always)]
    fn zip32(self, other: Self) -> (Self, Self) {
        let (a, b): ([u32; 4], [u32; 4]) = (self.cast(), other.cast());
        (Self::from_bits([a[0], b[0], a[1], b[1]]), Self::from_bits([a[2], b[2], a[3], b[3]]))
    }

    #[inline(always)]
    fn zip64(self, other: Self) -> (Self, Self) {
        (Self::from_bits([self.0[0], other.0[0]]), Self::from_bits([self.0[1], other.0[1]]))
    }

    #[inline(always)]
    fn sum(self) -> T {
        match const { Self::LANES } {
            1 => self.first(),
            2 => self.first() + self.lane(1),
            _ => (self.first() + self.lane(2)) + (self.lane(1) + self.lane(3)),
        }
    }

    #[inline(always)]
    fn largest(self) -> T::Real {
        (1..Self::PARTS).fold(self.part(0), |most, index| most.max(self.part(index)))
    }

    #[inline(always)]
    fn first(self) -> T {
        self.cast()
    }
}
