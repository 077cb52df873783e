//! The parts of the `tenon` command that other programs share.

pub mod files;
pub mod library;
pub mod random;
pub mod resident;
pub mod solve;
