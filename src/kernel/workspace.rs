//! Memory that a kernel fills before it reads it.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// Memory for `len` scalars, which need not be initialised.
pub struct UninitBuffer<'a, T> {
    pub(super) start: *mut T,
    pub(super) len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T> From<&'a mut [T]> for UninitBuffer<'a, T> {
    #[inline(always)]
    fn from(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }
}

impl<'a, T> UninitBuffer<'a, T> {
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> UninitBuffer<'_, T> {
        UninitBuffer { ..*self }
    }
}

/// As much memory as a 128 KiB stack can spare. It costs nothing to make, and cannot fail.
#[repr(align(64))]
pub struct StackBuffer(MaybeUninit<[u8; Self::BYTES]>);

impl StackBuffer {
    pub const BYTES: usize = 16 << 10;

    #[inline(always)]
    pub fn uninit() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[inline(always)]
    pub fn workspace<T>(&mut self) -> UninitBuffer<'_, T> {
        UninitBuffer { start: self.0.as_mut_ptr().cast(), len: Self::BYTES / size_of::<T>(), borrow: PhantomData }
    }
}
