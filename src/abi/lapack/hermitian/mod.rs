//! The drivers for eigenvalues of symmetric and Hermitian matrices, in each storage.

mod band;
mod dense;
mod packed;
mod packed_pencil;
mod pencil;
pub(super) mod request;
