//! Banded and tridiagonal systems.

mod cholesky;
mod lu;
mod panels;
mod solve;
pub mod tridiagonal;

pub use cholesky::cholesky;
pub use lu::lu;
pub use solve::{BandTriangle, LuFactors, cholesky_solve, triangular_solve};
