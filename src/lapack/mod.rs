//! Solvers, inverses, least squares and norms, written over the BLAS and the three basic factorizations.

pub mod auxiliary;
pub mod banded;
pub mod condition;
pub mod copies;
pub mod exchange;
pub mod hermitian;
pub mod householder;
pub mod ldl;
pub mod least_squares;
pub mod linear;
pub mod lq;
pub mod norms;
pub mod orthogonal;
pub mod packed;
pub mod pencil;
pub mod pivoted_cholesky;
pub mod pivoted_qr;
pub mod rfp;
pub mod scaling;
pub mod schur;
pub mod secular;
pub mod specimen;
pub mod steps;
pub mod svd;
#[cfg(test)]
mod tests;
pub mod tree;
pub mod triangular;
pub mod two_stage;
pub mod vectors;

pub use exchange::{Indices, exchange_rows};
pub use least_squares::least_squares;
pub use linear::{cholesky_inverse, cholesky_solve, lu_inverse, lu_solve, lu_solve_transposed};
pub use lq::lq;
pub use norms::{frobenius_norm, infinity_norm, max_norm, one_norm};
pub use pivoted_qr::pivoted_qr;
pub use rfp::Folded;
pub use triangular::{Singular, check_diagonal, invert_triangle, solve_triangle, triangle_times_adjoint};
