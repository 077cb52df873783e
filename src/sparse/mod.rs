//! CEL: iterative and direct solvers for large sparse systems. `docs/sparse.md` is the manual.
//!
//! [`Solver`] is the whole on one machine. Below it, [`Krylov`] sees only an [`Operator`], a
//! [`Preconditioner`] and a [`Reduction`], so it also serves matrices whose rows are spread over processes.

pub mod amg;
mod assemble;
mod complex;
mod counters;
mod csr;
pub mod direct;
mod editable;
mod error;
mod examined;
mod krylov;
pub mod market;
mod operator;
mod options;
pub mod pass;
mod poisson;
mod precond;
mod product;
mod residual;
mod rows;
mod setup;
mod share;
mod solver;
mod storage;
#[cfg(test)]
mod tests;
mod wavefront;

pub use amg::{Amg, NearNull};
pub use assemble::{Placement, Triplets};
pub use complex::Ready;
pub use counters::{Cost, Counter, Counters, Phase};
pub use csr::{Csr, MAX_ORDER, check_shape, shares};
pub use editable::Editable;
pub use error::Error;
pub use examined::Source;
pub use krylov::{Krylov, Method, Monitor, Outcome, Settings, System};
pub use operator::{Alone, Finish, Operator, Preconditioner, Reduction, asymmetry};
pub use options::{Attempt, Options, Precond};
pub use poisson::{Coefficients, MAX_SIDE, poisson};
pub use precond::{BlockJacobi, Ilu0, Jacobi};
pub use product::RowSum;
pub use residual::exact_difference;
pub use rows::{Bounds, Rows, row_product};
pub use share::{Multigrid, Share};
pub use solver::{MAX_NEAR_NULL, Solver};
pub use storage::{Format, Stored};
pub use wavefront::Wavefront;
