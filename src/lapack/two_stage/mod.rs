//! Reduction in two stages, for the values alone: products take the matrix to a band, and bulge chasing narrows that.
//!
//! One stage reads the whole matrix for each column, and is thus bound by memory. Two read it once for each band's
//! width of columns. Their reflectors are not kept.

mod bidiagonal;
mod panel;
mod pipeline;
mod tridiagonal;

pub use bidiagonal::bidiagonal_form;
pub use tridiagonal::tridiagonal_form;
