//! The parts of the `tenon` command that `gpu-check` shares.

pub mod library;
pub mod random;
pub mod resident;
