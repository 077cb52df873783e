//! The native LAPACK routines. Each replaces its namesake in the reference archives.

mod auxiliary;
mod banded;
mod batch;
mod bidiagonal;
mod condition;
mod factorizations;
mod general;
mod hermitian;
mod indefinite;
mod least_squares;
mod orthogonal;
mod packed;
mod pencil;
mod positive;
mod rfp;
mod schur;
mod shared;
mod svd;
mod triangular;
mod tridiagonal;
mod workspace;
