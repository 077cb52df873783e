//! Solvers, inverses, least squares and norms, written over the BLAS and the three basic factorizations.

pub(crate) mod auxiliary;
pub(crate) mod banded;
pub(crate) mod condition;
pub(crate) mod copies;
mod devices;
mod exchange;
pub mod hermitian;
pub mod householder;
pub mod ldl;
mod least_squares;
mod linear;
mod lq;
pub(crate) mod norms;
pub(crate) mod orthogonal;
pub(crate) mod packed;
pub(crate) mod pencil;
pub(crate) mod pivoted_cholesky;
mod pivoted_qr;
mod rfp;
mod scaling;
pub mod schur;
pub mod secular;
pub mod specimen;
mod steps;
pub mod svd;
#[cfg(test)]
mod tests;
mod tree;
mod triangular;
mod two_stage;
pub(crate) mod vectors;

pub use exchange::{Indices, exchange_rows};
pub use least_squares::least_squares;
pub use linear::{
    cholesky_inverse, cholesky_solve, lu_inverse, lu_solve, lu_solve_transposed, solve_general, solve_positive,
};
pub use lq::lq;
pub use norms::{frobenius_norm, infinity_norm, max_norm, one_norm};
pub use pivoted_qr::pivoted_qr;
pub use rfp::Folded;
pub use triangular::{Singular, check_diagonal, invert_triangle, solve_triangle, triangle_times_adjoint};
