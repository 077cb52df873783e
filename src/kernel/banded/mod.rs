//! Leaves for tridiagonal and banded systems.
//!
//! Each step of these recurrences waits for the one before, so what counts is the length of that chain. Divisions
//! stay off it where they can, and right-hand sides go side by side in the lanes of vectors.

mod arithmetic;
mod cholesky;
mod lu;
mod recurrences;
mod sides;
mod substitution;
mod sweep;
mod tridiagonal;
mod view;

pub use cholesky::SCALAR_WIDTH;
pub use recurrences::{DefiniteTridiagonal, TridiagonalFactors};
pub use substitution::{STRIP_VECTORS, Substitution};
pub use sweep::SWEPT_COLS;
pub use tridiagonal::Elimination;
pub use view::BandedMut;
