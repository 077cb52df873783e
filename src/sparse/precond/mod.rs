//! The preconditioners that have one level.

mod blocks;
mod diagonal;
mod ilu;

pub use blocks::BlockJacobi;
pub use diagonal::Jacobi;
pub(super) use diagonal::{Scaled, unit_scales};
pub use ilu::Ilu0;
