//! Leaves of BLAS levels 1 and 2.
//!
//! Every leaf accepts any strides and is fast on adjacent elements. Leaves align their loads where
//! that pays, in ways that do not change a bit of the result.

mod band;
mod band_product;
mod gemv;
pub(super) mod lanes;
mod map;
mod panel;
mod rank_update;
mod reduce;
mod search;
mod staging;
mod sweep;
#[cfg(test)]
mod tests;
mod triangular;
mod two_sided;

pub use band::{Band, BandMut};
pub use rank_update::{Conventions, Outer};
pub use search::Extreme;
pub use staging::Staging;
pub use sweep::PREFETCHED_BYTES;
pub use two_sided::{COLUMN_GROUP, TwoSided};
