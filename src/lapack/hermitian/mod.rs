//! Eigenvalues and eigenvectors of symmetric and Hermitian matrices.

mod band;
mod basis;
mod bisection;
mod divide;
mod driver;
mod generalized;
mod grading;
mod inverse_iteration;
mod iteration;
mod journal;
mod matching;
mod merge;
mod packed;
mod packed_pencil;
mod reduce;
mod selection;
mod small;
mod subset;
mod tearing;
mod tridiagonal;

pub use band::HermitianBand;
pub use basis::{Basis, generate_basis};
pub use bisection::Sturm;
pub use driver::{Vectors, Workspace, eigen};
pub use generalized::{Pencil, PencilFailure, pencil_eigen, to_standard_form};
pub use grading::is_scaled_dominant;
pub use packed::Packing;
pub use reduce::tridiagonalize;
pub use selection::{Selection, Wanted};
pub use subset::{tridiagonal_subset, vectors_for_values};
pub use tridiagonal::{TridiagonalVectors, careful_tridiagonal_eigen, tridiagonal_eigen};

/// The input holds a NaN or an infinity, or numbers that were given as eigenvalues are none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotConverged;
