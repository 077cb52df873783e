//! BLAS on the CPU.

pub mod extensions;
pub mod level1;
pub mod level2;
pub mod level3;
mod substitution;
