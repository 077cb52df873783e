//! Tenon: BLAS and LAPACK for C, Fortran and everything built on them.
//!
//! The modules are listed from the lowest floor up, and imports go down only.
//! `docs/architecture.md` explains the floors.
//!
//! Users call the C interface. What is public in Rust is for this project's own crates, and may change at any time.

#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests write their own inputs"))]

pub mod machine;
pub mod matrix;

pub mod device;
pub mod kernel;
pub mod tuning;

pub mod context;

mod blas;
pub mod runtime;

pub mod factor;

pub mod flow;

pub mod dispatch;

pub mod lapack;
pub mod matfun;
pub mod sparse;

pub mod abi;
pub mod trials;

#[cfg(test)]
mod testing;

/// The version of this library.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
