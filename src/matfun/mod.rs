//! Polynomials of a square matrix, and its exponential, cosine and sine.
//!
//! All four are a few products and a few passes of weighted sums over a set of [`slots`].

mod boxing;
mod exponential;
mod functions;
mod norms;
mod polynomial;
mod slots;
#[cfg(test)]
mod tests;
mod triangular;
mod trigonometric;

pub use boxing::Boxing;
pub(crate) use boxing::MAX_DEGREE;
pub(crate) use functions::{cosm, expm, sinm};
pub(crate) use polynomial::polyval;

use crate::matrix::{Real, Scalar};

/// Why there is no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The output is unchanged.
    #[error("the input holds a NaN or an infinity")]
    NotFinite,
    /// The output's contents are unspecified.
    #[error("the result, or a step on the way to it, is too large for this precision")]
    Overflow,
    /// The output is unchanged.
    #[error("there is no memory for the workspace")]
    OutOfMemory,
}

fn real<T: Scalar>(value: f64) -> T {
    T::from_real(T::Real::from_f64(value))
}

/// Exact, as far down as the subnormal numbers go.
fn power_of_two(exponent: i32) -> f64 {
    2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}

fn factorial(k: usize) -> f64 {
    (1..=k).map(|factor| factor as f64).product()
}

/// The norm up to which the term Aᵏ/k! is lost in rounding beside 1, as a logarithm to base 2.
fn log_reach<T: Scalar>(k: usize) -> f64 {
    (T::Real::EPSILON.to_f64() / 2.0 * factorial(k)).log2() / k as f64
}
