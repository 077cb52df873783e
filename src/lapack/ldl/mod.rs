//! A = L·D·Lᵀ or L·D·Lᴴ, with Bunch and Kaufman's or with rook pivoting: D has blocks of order one and two.
//!
//! As in LAPACK, an interchange is not applied to the columns of L before it. Read backwards, the
//! upper form is the lower one, so only that is written.

mod factor;
mod inverse;
mod lower;
mod oriented;
mod panel;
mod pivot;
mod solve;
mod storage;

#[cfg(test)]
pub(super) use factor::factor_in;
pub use factor::{factor, factor_packed};
pub use inverse::{invert, separate};
pub use pivot::{Pivoting, Pivots};
pub use solve::solve;
pub use storage::{Columns, Packed};
