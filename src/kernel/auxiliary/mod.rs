//! The leaves of LAPACK's small routines.

mod random;
mod streaming;

pub use random::{BATCH, Distribution, Generator};
pub use streaming::{Source, stream};
