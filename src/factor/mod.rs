//! Cholesky, LU, QR, and triangular inverses on the CPU.
//!
//! Each is a recursion down to a SIMD leaf. Large matrices go panel by panel instead, so that
//! the cores can update the rest of the matrix while some of them factor the next panel.

mod cholesky;
mod inverse;
mod lu;
mod program;
mod qr;
mod slabs;
mod steps;
mod tall;
#[cfg(test)]
mod tests;
mod tiny_lu;
#[cfg(test)]
mod traffic_tests;

pub use cholesky::NotPositive;
pub(crate) use cholesky::cholesky;
pub(crate) use inverse::invert_by_panels;
pub(crate) use lu::{lu, swap_rows};
pub(crate) use qr::{qr, qr_with_factor, reflect_short};
