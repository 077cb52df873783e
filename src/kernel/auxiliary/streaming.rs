//! Stores that go past the caches.

use std::ops::Range;

use crate::machine::CACHE_LINE;
use crate::matrix::{MatMut, MatRef, Part, Scalar};

/// The size of one store, which every scalar's divides.
const CHUNK: usize = 16;

/// What overwrites a matrix.
#[derive(Clone, Copy)]
pub enum Source<'a, T> {
    Matrix(MatRef<'a, T>),
    Value(T),
}

impl<T: Scalar> Source<'_, T> {
    #[inline(always)]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        if let Self::Matrix(from) = self { Self::Matrix(from.block(rows, cols)) } else { self }
    }
}

/// Overwrites a part of `to`. Both matrices have contiguous columns.
#[inline(never)]
pub fn stream<T: Scalar>(mut to: MatMut<T>, part: Part, source: Source<T>) {
    assert!(to.as_ref().has_contiguous_cols());
    for col in 0..to.cols() {
        let rows = part.rows_in_any(col..col + 1, to.rows());
        let (start, bytes) = (to.col(col).range(rows.clone()).as_mut_ptr().cast(), rows.len() * size_of::<T>());
        match source {
            Source::Matrix(from) => {
                assert!(from.has_contiguous_cols() && !from.is_conjugated());
                let from = from.col(col).range(rows).as_ptr().cast::<u8>();
                // SAFETY: both columns have this many bytes.
                unsafe { write_lines(start, bytes, |offset| from.add(offset)) }
            }
            Source::Value(value) => {
                let pattern = [value; (CACHE_LINE + CHUNK) / size_of::<f32>()];
                // SAFETY: the column has this many bytes, and the pattern a line after any place in its first chunk.
                unsafe { write_lines(start, bytes, |offset| pattern.as_ptr().cast::<u8>().add(offset % CHUNK)) }
            }
        }
    }
    // SAFETY: every x86-64 has the instruction. Until it, the stores are not ordered with any others.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
}

/// # Safety
/// `to` must have room for `bytes`. What belongs at an offset must be readable at `from(offset)`, for a line or to the end.
#[inline(always)]
unsafe fn write_lines(to: *mut u8, bytes: usize, from: impl Fn(usize) -> *const u8) {
    let first = (to.addr().wrapping_neg() % CACHE_LINE).min(bytes);
    let end = bytes - (bytes - first) % CACHE_LINE;
    // SAFETY: the caller's promise. The chunks from `first` to `end` are aligned.
    unsafe {
        std::ptr::copy(from(0), to, first);
        for line in (first..end).step_by(CACHE_LINE) {
            (0..CACHE_LINE / CHUNK)
                .for_each(|chunk| write_chunk(to.add(line + chunk * CHUNK), from(line).add(chunk * CHUNK)));
        }
        std::ptr::copy(from(end), to.add(end), bytes - end);
    }
}

/// # Safety
/// Both chunks must be valid, and `to` aligned.
#[inline(always)]
unsafe fn write_chunk(to: *mut u8, from: *const u8) {
    // SAFETY: the caller's promise. Arm's cores notice a run of whole lines by themselves.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_stream_si128(to.cast(), std::arch::x86_64::_mm_loadu_si128(from.cast()));
        #[cfg(not(target_arch = "x86_64"))]
        std::ptr::copy(from, to, CHUNK);
    }
}
