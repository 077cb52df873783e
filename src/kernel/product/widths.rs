//! Chooses the widths of the register tiles that cover some columns.

use crate::kernel::simd::opaque;

/// The count and width of the first group of equal slivers in `cols` columns.
///
/// Widths that are `even` avoid a last sliver too thin to be fast.
#[inline(always)]
pub fn next_slivers(cols: usize, widest: usize, even: bool) -> (usize, usize) {
    if cols <= widest {
        return (1, cols);
    }
    if !even {
        return (cols / widest, widest);
    }
    let (count, mut width) = (1 + (cols - 1) / widest, widest);
    while count * (width - 1) >= cols {
        width = opaque(width - 1);
    }
    (cols - count * (width - 1), width)
}
