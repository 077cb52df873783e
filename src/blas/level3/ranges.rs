//! Cuts a range of indices into blocks.

use std::ops::Range;

/// The block size, a multiple of `granule`, that cuts `len` into equal blocks of about `most` or less.
pub fn even_size(len: usize, most: usize, granule: usize) -> usize {
    len.div_ceil(len.div_ceil(most.max(1)).max(1)).next_multiple_of(granule).max(granule)
}

#[inline(always)]
pub fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let mut start = range.start;
    std::iter::from_fn(move || {
        let chunk = start..range.end.min(start + size);
        start = chunk.end;
        (chunk.start < chunk.end).then_some(chunk)
    })
}
