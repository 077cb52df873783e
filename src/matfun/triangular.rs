//! For a triangular A, the diagonal of f(A) and the one beside it have closed forms.
//!
//! Putting them in at every squaring keeps their errors from doubling, as Al-Mohy and Higham (2009) propose.

use super::power_of_two;
use crate::matrix::{C64, MatMut, MatRef, Scalar, Uplo};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Exp,
    Cos,
    Sin,
}

impl Function {
    fn at(self, x: C64) -> C64 {
        match self {
            Self::Exp => x.exp(),
            Self::Cos => x.cos(),
            Self::Sin => x.sin(),
        }
    }

    /// (f(y) - f(x)) / (y - x), without cancellation when the two are close.
    fn slope(self, x: C64, y: C64) -> C64 {
        let half = (y - x) / 2.0;
        if half.abs() > 0.5 {
            return (self.at(y) - self.at(x)).divide(y - x);
        }
        // The midpoint is never rounded, since that would shift a large angle.
        let (odd, at_midpoint) = match self {
            Self::Exp => (half.sinh(), x.exp() * half.exp()),
            Self::Cos => (half.sin(), -(x.sin() * half.cos() + x.cos() * half.sin())),
            Self::Sin => (half.sin(), x.cos() * half.cos() - x.sin() * half.sin()),
        };
        if half == C64::ZERO { at_midpoint } else { at_midpoint * odd.divide(half) }
    }
}

/// The triangle of `a` outside which it is zero, if there is one.
pub fn triangle_of<T: Scalar>(a: MatRef<T>) -> Option<Uplo> {
    let is_zero = |rows, col| a.col(col).range(rows).iter().all(|entry| entry == T::ZERO);
    if (0..a.cols()).all(|col| is_zero(col + 1..a.rows(), col)) {
        Some(Uplo::Upper)
    } else {
        (0..a.cols()).all(|col| is_zero(0..col, col)).then_some(Uplo::Lower)
    }
}

/// Puts two diagonals of `function`(A / 2^`halvings`) into `f`.
pub fn set_exact_diagonals<T: Scalar>(f: MatMut<T>, function: Function, a: MatRef<T>, uplo: Uplo, halvings: i32) {
    let (mut f, a) = if uplo == Uplo::Upper { (f, a) } else { (f.transpose(), a.transpose()) };
    let entry = |row, col| a.get(row, col).widened() * power_of_two(-halvings);
    for i in 0..a.rows() {
        f[(i, i)] = T::narrowed(function.at(entry(i, i)));
        if i > 0 {
            f[(i - 1, i)] = T::narrowed(entry(i - 1, i) * function.slope(entry(i - 1, i - 1), entry(i, i)));
        }
    }
}
