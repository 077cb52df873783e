//! Estimates of the reciprocal condition number, from the factors of a matrix and its norm.

mod estimate;
mod factors;
mod substitute;

pub use estimate::{Factors, Norm, reciprocal_condition};
pub use factors::{BandCholesky, Cholesky, Lu, triangle_norm};
