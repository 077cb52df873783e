//! Each routine against its definition, on every context.

/// Runs `$check(ctx, random, m, n)` for each context, shape and scalar.
macro_rules! for_all {
    ($check:ident, and_many_threads) => {
        for_all!($check);
        for ctx in crate::testing::many_threads() {
            crate::testing::for_each_scalar!($check(ctx, &mut crate::testing::Random::new(1), 110, 67));
        }
    };
    ($check:ident) => {
        for context in crate::testing::contexts() {
            for (m, n) in super::SHAPES {
                let random = &mut crate::testing::Random::new((100 * m + n) as u64);
                crate::testing::for_each_scalar!($check(context.ctx(), random, m, n));
            }
        }
    };
}

mod hermitian;
mod indefinite;
mod norms;
mod orthogonal;
mod square;

use std::sync::atomic::AtomicIsize;

use crate::matrix::{MatRef, Matrix, Real, Scalar, Uplo};
use crate::testing::{nan, product};

const SHAPES: [(usize, usize); 10] =
    [(0, 2), (1, 1), (2, 0), (3, 5), (8, 1), (9, 9), (21, 2), (17, 40), (45, 45), (110, 67)];

fn indices(values: impl IntoIterator<Item = isize>) -> Vec<AtomicIsize> {
    values.into_iter().map(AtomicIsize::new).collect()
}

/// One triangle of `a`, with NaN in the other.
fn only<T: Scalar>(a: MatRef<T>, uplo: Uplo) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.cols(), |i, j| if uplo.contains(i, j) { a.get(i, j) } else { nan() })
}

fn scaled<T: Scalar>(a: MatRef<T>, factor: T::Real) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.cols(), |i, j| a.get(i, j).scale(factor))
}

fn entries<T: Scalar>(a: MatRef<T>) -> impl Iterator<Item = T> {
    (0..a.cols()).flat_map(move |col| a.col(col).iter())
}

/// Asserts that A·X = B up to the rounding errors of a backward stable solver.
#[track_caller]
fn assert_solves<T: Scalar>(a: MatRef<T>, x: MatRef<T>, b: MatRef<T>, what: impl std::fmt::Debug) {
    let size = |a: MatRef<T>| entries(a).map(|entry| entry.abs1().to_f64()).fold(0.0, f64::max);
    let bound = 4.0 * (a.cols() + 4) as f64 * T::Real::EPSILON.to_f64() * size(a) * size(x);
    for (got, expected) in entries(product(a, x).as_ref()).zip(entries(b)) {
        assert!((got - expected).abs1().to_f64() <= bound, "{:?} {what:?}: {got:?} is not {expected:?}", T::PRECISION);
    }
}
