//! Leaves of the Hermitian eigensolvers: Sturm counts, and the way from a band to a tridiagonal matrix and back.

mod counts;
mod hop;
mod narrow_hop;
mod strips;

pub use counts::{LEAST_PIVOT, ScaledTridiagonal};
pub use hop::{HermitianHop, band_height};
pub use strips::ShortReflectors;
