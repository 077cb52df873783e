//! What a user may choose, and what is tried where they do not.

use super::{Error, Format, Method, Settings, amg};
use crate::matrix::{Precision, Real};

const DEFAULT_RESTART: usize = 30;
const LONGEST_RESTART: usize = 2000;
/// A restart that grows by itself stops at this many elements in the basis.
const BASIS_ELEMENTS: usize = 1 << 26;
/// About what a hierarchy and its solve cost, in iterations of Jacobi CG.
const JACOBI_TRIAL: usize = 300;
const LARGEST_BLOCK: usize = 256;

/// A built-in preconditioner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precond {
    None,
    Jacobi,
    BlockJacobi,
    Ilu0,
    Amg,
}

impl Precond {
    pub const ALL: [Self; 5] = [Self::None, Self::Jacobi, Self::BlockJacobi, Self::Ilu0, Self::Amg];

    pub fn name(self) -> &'static str {
        ["none", "jacobi", "block-jacobi", "ilu0", "amg"][self as usize]
    }
}

/// `None` leaves a choice to the solver.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    pub method: Option<Method>,
    pub precond: Option<Precond>,
    pub format: Option<Format>,
    /// The goal for ‖b - A x‖ / ‖b‖.
    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub restart: Option<usize>,
    /// The rows of a block for block Jacobi, and of a node for AMG.
    pub block_size: Option<usize>,
    pub amg_threshold: Option<f64>,
    /// Builds the preconditioner from the matrix scaled to a unit diagonal.
    pub scale: bool,
    /// Starts from the given x instead of zero.
    pub use_guess: bool,
    pub pin_threads: bool,
}

/// One combination to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub method: Method,
    pub precond: Precond,
    /// After this many iterations, the next attempt takes over.
    pub patience: usize,
}

impl Options {
    pub fn check(&self) -> Result<(), Error> {
        let complaint = if self.tolerance.is_some_and(|tolerance| !(tolerance > 0.0 && tolerance.is_finite())) {
            "the tolerance must be a positive number".into()
        } else if self.restart.is_some_and(|restart| !(1..=LONGEST_RESTART).contains(&restart)) {
            format!("the restart length must be from 1 to {LONGEST_RESTART}")
        } else if self.block_size.is_some_and(|size| !(1..=LARGEST_BLOCK).contains(&size)) {
            format!("the block size must be from 1 to {LARGEST_BLOCK}")
        } else if self.amg_threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            "AMG's threshold must be from 0 to 1".into()
        } else {
            return Ok(());
        };
        Err(Error::BadArgument(complaint))
    }

    /// For `method` on a system of `order` rows in all.
    pub fn settings<T: Real>(&self, method: Method, order: usize) -> Settings {
        let restart = self.restart.unwrap_or(DEFAULT_RESTART).min(order.max(1));
        let may_grow = self.method.is_none() && self.restart.is_none();
        Settings {
            method,
            tolerance: self.tolerance.unwrap_or(if T::PRECISION == Precision::S { 1e-4 } else { 1e-8 }),
            max_iterations: self.max_iterations.unwrap_or(10_000),
            restart,
            longest_restart: if may_grow { order.min(BASIS_ELEMENTS / order.max(1)).min(1000) } else { restart },
        }
    }

    pub fn jacobi_block(&self) -> usize {
        self.block_size.unwrap_or(8)
    }

    pub fn amg_parameters(&self) -> amg::Parameters {
        let defaults = amg::Parameters::default();
        amg::Parameters { threshold: self.amg_threshold.unwrap_or(defaults.threshold), ..defaults }
    }

    /// What to try, in order. A matrix `looks_definite` if it is symmetric and its diagonal has one sign.
    pub fn attempts(&self, looks_definite: bool) -> Vec<Attempt> {
        let methods = match self.method {
            Some(method) => vec![method],
            None if looks_definite => vec![Method::Cg, Method::Gmres],
            None => vec![Method::Gmres],
        };
        let preconds = |method: Method| match self.precond {
            Some(precond) => vec![(precond, usize::MAX)],
            None if method.needs_symmetry() => vec![(Precond::Jacobi, JACOBI_TRIAL), (Precond::Amg, usize::MAX)],
            None => [Precond::Ilu0, Precond::Jacobi, Precond::None].map(|precond| (precond, usize::MAX)).into(),
        };
        let with =
            |method| preconds(method).into_iter().map(move |(precond, patience)| Attempt { method, precond, patience });
        methods.into_iter().flat_map(with).collect()
    }
}
