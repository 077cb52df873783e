//! Solvers, inverses, least squares and norms, written over the BLAS and the three basic factorizations.

pub(crate) mod auxiliary;
pub(crate) mod banded;
pub(crate) mod condition;
pub(crate) mod copies;
mod devices;
mod exchange;
pub(crate) mod hermitian;
pub(crate) mod householder;
pub(crate) mod ldl;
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
mod safe_range;
mod scaling;
pub(crate) mod schur;
pub(crate) mod secular;
mod steps;
pub(crate) mod svd;
pub mod test_problem;
#[cfg(test)]
mod tests;
mod tree;
mod triangular;
mod tridiagonal_norm;
mod two_stage;
pub(crate) mod vectors;

pub(crate) use exchange::{Indices, exchange_rows};
pub(crate) use least_squares::least_squares;
pub(crate) use linear::{
    cholesky_inverse, cholesky_solve, lu_inverse, lu_solve, lu_solve_transposed, solve_general, solve_positive,
};
pub(crate) use lq::lq;
pub(crate) use pivoted_qr::pivoted_qr;
pub(crate) use rfp::Folded;
pub(crate) use triangular::{Singular, check_diagonal, invert_triangle, solve_triangle, triangle_times_adjoint};
pub(crate) use tridiagonal_norm::tridiagonal_norm;
