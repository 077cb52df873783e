//! A = L·D·Lᵀ or L·D·Lᴴ, with Bunch and Kaufman's pivoting: D has blocks of order one and two.
//!
//! As in LAPACK, an interchange is not applied to the columns of L before it. Read backwards, the
//! upper form is the lower one, so only that is written.

mod factor;
mod oriented;
mod panel;
mod pivot;
mod solve;

pub use factor::factor;
#[cfg(test)]
pub(super) use factor::factor_in;
pub use pivot::Pivots;
pub use solve::solve;
