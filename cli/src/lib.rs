//! The parts of the `tenon` command that other programs share.

pub mod solve;
