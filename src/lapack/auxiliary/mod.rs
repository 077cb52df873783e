//! LAPACK's small routines.

mod random;
mod ratio;
mod squares;
mod structure;

pub use random::fill_random;
pub use ratio::{scale_by_ratio, scale_vector_by_ratio};
pub use squares::SumOfSquares;
pub use structure::{Diagonal, Structure, Structured};
