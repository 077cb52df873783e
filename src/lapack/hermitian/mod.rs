//! Eigenvalues and eigenvectors of symmetric and Hermitian matrices.

mod basis;
mod divide;
mod driver;
mod generalized;
mod iteration;
mod matching;
mod merge;
mod reduce;
mod selection;
mod small;
mod tridiagonal;

pub use basis::{Basis, generate_basis};
pub use driver::{Vectors, Workspace, eigen};
pub use generalized::{Pencil, recover_vectors, to_standard_form};
pub use matching::matching_vectors;
pub use reduce::tridiagonalize;
pub use selection::Selection;
pub use tridiagonal::{TridiagonalVectors, tridiagonal_eigen};

/// The input holds a NaN or an infinity, or, which has never been seen otherwise, an iteration did not end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotConverged;
