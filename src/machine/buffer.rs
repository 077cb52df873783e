//! Long-lived arrays whose allocation may fail.

use std::alloc::{Layout, alloc_zeroed};
use std::ops::{Deref, DerefMut};

use super::mapping::HUGE_PAGE;
use crate::matrix::Plain;

/// In bytes.
pub const CACHE_LINE: usize = 64;
const LARGEST_BASE_PAGE: usize = if cfg!(target_arch = "x86_64") { 4 << 10 } else { 64 << 10 };

/// The system refused an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

/// `len` zeros, which take memory only once touched. Large arrays ask for huge pages, to spare page faults.
pub fn zeroed<T: Plain>(len: usize) -> Result<Vec<T>, OutOfMemory> {
    let layout = Layout::array::<T>(len).map_err(|_| OutOfMemory)?;
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the size is not zero.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return Err(OutOfMemory);
    }
    let head = start.align_offset(HUGE_PAGE);
    let whole_pages = layout.size().saturating_sub(head) / HUGE_PAGE;
    // SAFETY: the advised range lies in the allocation, which has a vector's layout; zeros are a valid `T`.
    unsafe {
        if whole_pages > 0 {
            libc::madvise(start.add(head).cast(), whole_pages * HUGE_PAGE, libc::MADV_HUGEPAGE);
        }
        Ok(Vec::from_raw_parts(start.cast(), len, len))
    }
}

/// Frees an array, and returns its pages to the system. The allocator would keep most of them.
pub fn discard<T: Plain>(mut array: Vec<T>) {
    let start = array.as_mut_ptr().cast::<u8>();
    let head = start.align_offset(LARGEST_BASE_PAGE);
    let whole_pages = (array.capacity() * size_of::<T>()).saturating_sub(head) / LARGEST_BASE_PAGE;
    if whole_pages > 0 {
        // SAFETY: the range lies in the allocation, whose contents are never read again.
        unsafe { libc::madvise(start.add(head).cast(), whole_pages * LARGEST_BASE_PAGE, libc::MADV_DONTNEED) };
    }
}

/// An array that starts on a cache line, so that no vector load straddles two.
#[derive(Debug)]
pub struct Buffer<T> {
    padded: Vec<T>,
    start: usize,
}

impl<T: Plain> Buffer<T> {
    pub fn zeroed(len: usize) -> Result<Self, OutOfMemory> {
        let slack = CACHE_LINE / size_of::<T>();
        let mut padded = zeroed::<T>(len.saturating_add(slack))?;
        let start = padded.as_ptr().align_offset(CACHE_LINE).min(slack);
        padded.truncate(start + len);
        Ok(Self { padded, start })
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.padded[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.padded[self.start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discarding_an_array_leaves_its_neighbours_alone() {
        let mut arrays = [0, 100, 70_000, 100_001, 70_000].map(|len| vec![1u8; len]);
        [0, 1, 3].into_iter().for_each(|index| discard(std::mem::take(&mut arrays[index])));
        assert_eq!(arrays.iter().flatten().filter(|&&byte| byte == 1).count(), 140_000);
    }

    #[test]
    fn buffers_are_aligned_and_zero_or_refused() {
        for len in [0, 1, 1000, 1 << 20] {
            let buffer = Buffer::<f64>::zeroed(len).unwrap();
            assert_eq!((buffer.len(), buffer.as_ptr().addr() % CACHE_LINE), (len, 0));
            assert!(buffer.iter().all(|&value| value == 0.0));
        }
        assert!(Buffer::<f64>::zeroed(1 << 58).is_err() && Buffer::<f64>::zeroed(usize::MAX).is_err());
    }
}
