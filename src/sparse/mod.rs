//! CEL: iterative solvers for large sparse systems. `docs/sparse.md` is the manual.
//!
//! [`Solver`] is the whole on one machine. Below it, [`Krylov`] sees only an [`Operator`], a
//! [`Preconditioner`] and a [`Reduction`], so it also serves matrices whose rows are spread over processes.

pub mod amg;
mod assemble;
mod counters;
mod csr;
mod editable;
mod error;
mod krylov;
pub mod market;
mod operator;
mod options;
pub mod pass;
mod poisson;
mod precond;
mod product;
mod share;
mod solver;
mod storage;
#[cfg(test)]
mod tests;

pub use amg::{Amg, NearNull};
pub use assemble::{Placement, Triplets};
pub use counters::{Cost, Counter, Counters, Phase};
pub use csr::{Csr, MAX_ORDER, check_shape};
pub use editable::Editable;
pub use error::Error;
pub use krylov::{Krylov, Method, Monitor, Outcome, Settings, System};
pub use operator::{Alone, Finish, Operator, Preconditioner, Reduction, asymmetry};
pub use options::{Attempt, Options, Precond};
pub use poisson::{Coefficients, MAX_SIDE, poisson};
pub use precond::{BlockJacobi, Ilu0, Jacobi};
pub use share::{Multigrid, Share};
pub use solver::{MAX_NEAR_NULL, Solver, Source};
pub use storage::{Format, Stored};
