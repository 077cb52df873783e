//! What a user may choose, and what is tried where they do not.

use super::{Error, Format, Method, Settings, amg};
use crate::matrix::{Precision, Scalar};

const DEFAULT_RESTART: usize = 30;
const LONGEST_RESTART: usize = 2000;
/// A restart that grows by itself stops at this many elements in the basis.
const BASIS_ELEMENTS: usize = 1 << 26;
/// About what a hierarchy and its solve cost, in iterations of Jacobi CG.
const JACOBI_TRIAL: usize = 300;
/// After this many iterations with a strong preconditioner, the direct solver gets its turn.
const AMG_TRIAL: usize = 200;
const ILU_TRIAL: usize = 90;
/// It may take as long as this many. If it would take longer, GMRES gets them first.
const DIRECT_TRIAL: usize = 1000;
/// The rate of convergence is taken over this many iterations.
const RATE_WINDOW: usize = 15;
const LAST_RESORT: usize = 20_000;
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
    /// After this many iterations, the next attempt takes over. The direct solver may take their time.
    pub patience: usize,
}

impl Attempt {
    /// Whether the direct solver should get its turn early, given the `history` of the residual so far.
    ///
    /// That is so if, at its recent rate, this first trial of GMRES would take half as long as the direct solver may.
    pub fn is_hopeless(self, history: &[f64], tolerance: f64) -> bool {
        let [.., last] = *history else { return false };
        if self.patience != ILU_TRIAL || history.len() < DEFAULT_RESTART {
            return false;
        }
        let rate = (last / history[history.len() - 1 - RATE_WINDOW]).powf(1.0 / RATE_WINDOW as f64);
        last * rate.powf(DIRECT_TRIAL as f64 / 2.0) > tolerance
    }

    /// Whether it would only repeat the `error` of an `earlier` one.
    pub fn is_ruled_out_by(self, earlier: Self, error: &Error) -> bool {
        match error {
            Error::Indefinite(_) | Error::ZeroDiagonal(_) if self.method.needs_symmetry() => true,
            Error::IterationLimit(_) | Error::TooSlow(_) | Error::SlowProgress(_) => false,
            _ => (self.method, self.precond) == (earlier.method, earlier.precond),
        }
    }
}

impl std::fmt::Display for Attempt {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.method {
            Method::Direct => write!(formatter, "{}", self.method),
            method => write!(formatter, "{method} with {}", self.precond.name()),
        }
    }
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
        } else if self.method == Some(Method::Direct) && self.precond.is_some_and(|precond| precond != Precond::None) {
            "the direct method takes no preconditioner".into()
        } else {
            return Ok(());
        };
        Err(Error::BadArgument(complaint))
    }

    /// For `method` on a system of `order` rows in all.
    pub fn settings<T: Scalar>(&self, method: Method, order: usize) -> Settings {
        let restart = self.restart.unwrap_or(DEFAULT_RESTART).min(order.max(1));
        let may_grow = self.method.is_none() && method != Method::Direct && self.restart.is_none();
        Settings {
            method,
            tolerance: self.tolerance.unwrap_or(if T::Real::PRECISION == Precision::S { 1e-4 } else { 1e-8 }),
            max_iterations: self.max_iterations.unwrap_or(10_000),
            restart,
            is_complex: T::IS_COMPLEX,
            is_flexible: false,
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

    /// What to try, in order. The direct solver needs a matrix that `is_whole` in this process.
    pub fn attempts(&self, looks_definite: bool, is_whole: bool) -> Vec<Attempt> {
        use Method::{Cg, Direct, Gmres};
        const NO_END: usize = usize::MAX;
        let endless = |method: Method| match self.precond {
            Some(precond) => vec![(method, precond, NO_END)],
            None if method == Direct => vec![(Direct, Precond::None, NO_END)],
            None if method.needs_symmetry() => {
                vec![(method, Precond::Jacobi, JACOBI_TRIAL), (method, Precond::Amg, NO_END)]
            }
            None => [Precond::Ilu0, Precond::Jacobi, Precond::None].map(|precond| (method, precond, NO_END)).into(),
        };
        let mut attempts = match self.method {
            Some(method) => endless(method),
            None if looks_definite => [endless(Cg), endless(Gmres)].concat(),
            None => endless(Gmres),
        };
        if self.method.is_none() && self.precond.is_none() && is_whole {
            let (place, trial) = if looks_definite { (1, AMG_TRIAL) } else { (0, ILU_TRIAL) };
            let ((method, precond, _), direct) = (attempts[place], |patience| (Direct, Precond::None, patience));
            let trials =
                [(method, precond, trial), direct(DIRECT_TRIAL), (method, precond, DIRECT_TRIAL), direct(LAST_RESORT)];
            attempts.splice(place..place, trials);
        }
        attempts.into_iter().map(|(method, precond, patience)| Attempt { method, precond, patience }).collect()
    }
}
