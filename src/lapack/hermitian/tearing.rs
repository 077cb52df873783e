//! Where divide and conquer cuts a tridiagonal matrix.

use crate::context::Ctx;
use crate::kernel::simd::MAX_LANES;

pub const MAX_LEAF: usize = 32;

/// Where a block of this order is torn if it does not fall apart, unless it is a leaf.
pub fn halfway(ctx: Ctx, order: usize) -> Option<usize> {
    let granule = if order >= 4 * MAX_LANES { MAX_LANES / 2 } else { 1 };
    (order > ctx.parameters().eigen.leaf.min(MAX_LEAF)).then(|| (order / 2).next_multiple_of(granule))
}
