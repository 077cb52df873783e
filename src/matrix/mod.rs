//! Scalars, and strided views of other people's arrays.

mod noise;
mod owned;
mod part;
mod prefix;
mod scalar;
mod slices;
mod structure;
mod tiny;
mod vector;
mod view;

pub(crate) use noise::noise;
pub use owned::Matrix;
pub use part::Part;
pub(crate) use prefix::Prefix;
pub use scalar::{C32, C64, Plain, Precision, Real, Scalar};
pub use slices::{SharedSlice, as_parts, as_parts_mut, as_scalars, as_scalars_mut};
pub use structure::{Diag, Side, Symmetry, Triangular, Uplo};
pub(crate) use tiny::unrolled;
pub use tiny::{TINY_ORDER, first_largest, with_constant_order};
pub use vector::{VecMut, VecRef};
pub use view::{MatMut, MatRef};

/// A product's shorter sums are added up in an order that does not depend on m and n. LAPACK counts on that when
/// it finds the same eigenvalues, bit for bit, with and without their vectors.
pub const LONG_SUM: usize = 32;
