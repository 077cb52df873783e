//! Triangles in packed storage: Cholesky's factorization, solutions and inverses.
//!
//! Panels are unpacked into scratch memory for the level-3 routines. A matrix of moderate order is a single panel.
//! Without scratch memory, each routine goes column by column in place.

mod cholesky;
mod in_place;
mod inverse;
mod storage;
mod triangular;

pub use cholesky::cholesky;
pub use inverse::{cholesky_inverse, invert};
pub use storage::{Packed, packed_len};
pub use triangular::{PackedTriangle, cholesky_solve, solve};
