//! The singular value decomposition, and least squares by way of it.
//!
//! A wide matrix is the transpose of a tall one. That is reduced to an upper bidiagonal B, after a QR factorization if
//! it is tall enough. B's singular vectors come from divide and conquer, and its values alone from bisection. Tiny
//! matrices, and any for which there is no scratch memory, are reduced where they are and finished by QR iteration.
//! A few chosen vectors come from inverse iteration. [`jacobi`] is the method for badly scaled columns or rows.

mod basis;
mod bidiagonal;
mod bisection;
mod decompose;
mod divide;
mod fused;
mod inverse_iteration;
mod iteration;
pub mod jacobi;
mod merge;
mod minimum_norm;
mod range;
mod reduce;
mod selected;
mod selected_vectors;
#[cfg(test)]
mod tests;
mod unblocked;

pub use basis::past_band;
pub use bidiagonal::{bidiagonal_svd, multiply_by_vectors};
pub use decompose::{Vectors, svd};
pub use minimum_norm::{Remains, minimum_norm};
pub use reduce::bidiagonalize;
pub use selected::{Found, SPARE_PER_VALUE, Wanted, selected_of_bidiagonal, selected_svd};
pub use unblocked::Bidiagonal;

/// Why there is no decomposition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The matrix holds a NaN.
    NotANumber,
    /// The matrix holds an infinity.
    Infinite,
    /// QR iteration left this many entries above the diagonal.
    Unconverged(usize),
}
