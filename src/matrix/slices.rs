//! Other ways to see a slice of scalars.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use super::{Real, Scalar};

/// The real and imaginary parts of `x`, in turn.
pub fn as_parts<T: Scalar>(x: &[T]) -> &[T::Real] {
    // SAFETY: a scalar is one or two adjacent parts.
    unsafe { std::slice::from_raw_parts(x.as_ptr().cast(), size_of_val(x) / size_of::<T::Real>()) }
}

pub fn as_parts_mut<T: Scalar>(x: &mut [T]) -> &mut [T::Real] {
    // SAFETY: as in `as_parts`.
    unsafe { std::slice::from_raw_parts_mut(x.as_mut_ptr().cast(), size_of_val(x) / size_of::<T::Real>()) }
}

/// The inverse of [`as_parts`].
pub fn as_scalars<T: Scalar>(parts: &[T::Real]) -> &[T] {
    // SAFETY: a scalar is one or two adjacent parts, and has their alignment.
    unsafe { std::slice::from_raw_parts(parts.as_ptr().cast(), size_of_val(parts) / size_of::<T>()) }
}

pub fn as_scalars_mut<T: Scalar>(parts: &mut [T::Real]) -> &mut [T] {
    // SAFETY: as in `as_scalars`.
    unsafe { std::slice::from_raw_parts_mut(parts.as_mut_ptr().cast(), size_of_val(parts) / size_of::<T>()) }
}

/// A slice that several threads read and write. Nothing here orders them: the ends of parallel loops do.
#[derive(Clone, Copy)]
pub struct SharedSlice<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: every access is atomic.
unsafe impl<T: Scalar> Send for SharedSlice<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Scalar> Sync for SharedSlice<'_, T> {}

impl<'a, T: Scalar> SharedSlice<'a, T> {
    pub fn new(data: &'a mut [T]) -> Self {
        Self { start: data.as_mut_ptr(), len: data.len(), borrow: PhantomData }
    }

    #[inline(always)]
    fn part(self, index: usize, part: usize) -> *mut T::Real {
        assert!(index < self.len);
        self.start.wrapping_add(index).cast::<T::Real>().wrapping_add(part)
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> T {
        // SAFETY: the part lies in the borrowed slice, and has the size and alignment of the atomic.
        let load = |part| unsafe {
            match size_of::<T::Real>() {
                4 => Real::from_f64(
                    f32::from_bits(AtomicU32::from_ptr(self.part(index, part).cast()).load(Relaxed)).into(),
                ),
                _ => Real::from_f64(f64::from_bits(AtomicU64::from_ptr(self.part(index, part).cast()).load(Relaxed))),
            }
        };
        T::from_parts(load(0), if T::IS_COMPLEX { load(1) } else { T::Real::ZERO })
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: T) {
        // SAFETY: as in `get`.
        let store = |part, value: f64| unsafe {
            match size_of::<T::Real>() {
                4 => AtomicU32::from_ptr(self.part(index, part).cast()).store((value as f32).to_bits(), Relaxed),
                _ => AtomicU64::from_ptr(self.part(index, part).cast()).store(value.to_bits(), Relaxed),
            }
        };
        store(0, value.re().to_f64());
        if T::IS_COMPLEX {
            store(1, value.im().to_f64());
        }
    }
}
