//! Eigenvalues and eigenvectors of symmetric and Hermitian matrices.

mod basis;
mod divide;
mod driver;
mod generalized;
mod iteration;
mod merge;
mod reduce;
mod selection;
mod small;
mod tridiagonal;

pub use basis::{Basis, generate_basis};
pub use driver::{Vectors, Workspace, eigen};
pub use generalized::{Pencil, recover_vectors, to_standard_form};
pub use reduce::tridiagonalize;
pub use selection::Selection;
pub use tridiagonal::{TridiagonalVectors, tridiagonal_eigen};

use crate::matrix::{MatMut, Real, Scalar};

/// The input holds a NaN or an infinity, or, which has never been seen otherwise, an iteration did not end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotConverged;

/// A power of two near `size`, with a normal reciprocal. Scaling by either changes no digit.
fn unit_of<R: Real>(size: R) -> R {
    let size = size.max(R::MIN_POSITIVE).min(R::ONE / R::MIN_POSITIVE);
    R::from_f64(f64::from_bits(size.to_f64().to_bits() & f64::INFINITY.to_bits()))
}

/// Divides a tridiagonal matrix by the unit of its largest entry, and gives that unit.
fn normalize<R: Real>(d: &mut [R], e: &mut [R]) -> R {
    let unit = unit_of(d.iter().chain(&*e).fold(R::ZERO, |largest, entry| largest.max(entry.abs())));
    let factor = R::ONE / unit;
    d.iter_mut().chain(e).for_each(|entry| *entry *= factor);
    unit
}

/// Stands for the eigenvectors when nobody wants them.
fn no_rows<'a, T: Scalar>(cols: usize) -> MatMut<'a, T> {
    MatMut::from_columns(&mut [], 0, cols, 0)
}

/// Fills `z` with the rows of the identity from number `first` on.
fn set_identity<T: Scalar>(mut z: MatMut<T>, first: usize) {
    z.update(|row, col, _| if first + row == col { T::ONE } else { T::ZERO });
}
