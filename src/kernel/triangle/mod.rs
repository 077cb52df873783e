//! Leaves for small triangles: solves, products and Cholesky's factorization.
//!
//! All work on a *strip*: two vectors' worth of independent rows, as a rule copied to the stack. The lanes
//! never mix, so the triangle is only ever broadcast, and may have any layout.

mod apply;
mod cholesky;
mod corner;
mod few_columns;

pub use apply::Action;

use super::{Isa, StackBuffer};
use crate::matrix::Scalar;

/// The most columns of any strip.
const MAX_ORDER: usize = 256;

impl Isa {
    /// The largest triangle that the leaves take.
    #[inline]
    pub fn max_triangle<T: Scalar>(self) -> usize {
        let strip_bytes = 2 * self.tile::<T>().lanes * size_of::<T>();
        MAX_ORDER.min(StackBuffer::BYTES >> strip_bytes.ilog2())
    }
}
