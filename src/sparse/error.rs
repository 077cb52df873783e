//! Every way in which a call can fail.

use std::collections::TryReserveError;

use super::Method;
use crate::machine::OutOfMemory;

/// Rows count from zero in the fields, and from one in the messages.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the limit of {0} iterations was reached")]
    IterationLimit(usize),
    #[error("the true residual has stopped falling: the tolerance is out of reach for this method and precision")]
    Stagnation,
    #[error("{0} broke down: the matrix may be singular, or need another method")]
    Breakdown(Method),
    #[error("the {0} is indefinite or singular, which CG cannot handle: use GMRES")]
    Indefinite(&'static str),
    #[error("the matrix is not symmetric, and CG failed on it: use GMRES or BiCGStab")]
    NotSymmetric,
    #[error("zero diagonal entry in row {} (counting from 1), which the preconditioner divides by", .0 + 1)]
    ZeroDiagonal(usize),
    #[error("the preconditioner's factorization met a zero pivot in row {} (counting from 1)", .0 + 1)]
    ZeroPivot(usize),
    #[error("the matrix is singular to working precision, and no x was found that fits this right-hand side")]
    Singular,
    #[error("the matrix is not positive definite: the pivot of row {} (counting from 1) is not positive", .0 + 1)]
    NotPositive(usize),
    #[error("the factorization needs {:.1} GiB of memory, and there are {:.1}", gibibytes(*needed), gibibytes(*limit))]
    TooLarge { needed: usize, limit: usize },
    /// Only the automatic choice gives up for this reason.
    #[error("the factorization would take {0:.1e} flops")]
    TooSlow(f64),
    /// Only the automatic choice gives up for this reason.
    #[error("after {0} iterations, the residual was falling too slowly")]
    SlowProgress(usize),
    #[error("row {} (counting from 1) of the matrix holds a NaN or an infinity", .0 + 1)]
    NotFiniteRow(usize),
    #[error("the {0} holds a NaN or an infinity")]
    NotFinite(&'static str),
    #[error("a callback stopped the solver")]
    Stopped,
    #[error("{0}")]
    BadIndex(String),
    #[error("{0}")]
    BadArgument(String),
    /// The file's contents are at fault.
    #[error("{0}")]
    BadFile(String),
    #[error("{0}")]
    Io(String),
    #[error("there is not enough memory")]
    OutOfMemory,
}

fn gibibytes(bytes: usize) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}

impl Error {
    /// The row at fault.
    pub fn row(&self) -> Option<usize> {
        match *self {
            Self::ZeroDiagonal(row) | Self::ZeroPivot(row) | Self::NotFiniteRow(row) => Some(row),
            _ => None,
        }
    }

    /// The same error for a block whose first row is `first` in the whole matrix.
    pub fn shifted(mut self, first: usize) -> Self {
        if let Self::ZeroDiagonal(row) | Self::ZeroPivot(row) | Self::NotFiniteRow(row) = &mut self {
            *row += first;
        }
        self
    }

    /// The same error for a matrix each of whose rows stands for so many `parts`.
    pub(super) fn in_rows_of(mut self, parts: usize) -> Self {
        if let Self::ZeroDiagonal(row) | Self::ZeroPivot(row) = &mut self {
            *row /= parts;
        }
        self
    }
}

impl From<OutOfMemory> for Error {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}
