//! Scalars, and strided views of other people's arrays.

mod noise;
mod owned;
mod part;
mod scalar;
mod slices;
mod structure;
mod tiny;
mod vector;
mod view;

pub(crate) use noise::noise;
pub use owned::Matrix;
pub use part::Part;
pub use scalar::{C32, C64, Plain, Precision, Real, Scalar};
pub use slices::{SharedSlice, as_parts, as_parts_mut, as_scalars, as_scalars_mut};
pub use structure::{Diag, Side, Symmetry, Triangular, Uplo};
pub(crate) use tiny::unrolled;
pub use tiny::{TINY_ORDER, with_constant_order};
pub use vector::{VecMut, VecRef};
pub use view::{MatMut, MatRef};
