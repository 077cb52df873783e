//! Model problems and plain oracles for the tests beside this file.

mod direct;
mod market;
mod matrices;
mod outcomes;
mod solving;

use std::sync::Arc;

use super::{Coefficients, Csr, Method, Options, Outcome, Precond, Solver, Source, Triplets, poisson};
use crate::context::Ctx;
use crate::matrix::Real;
use crate::testing::{Random, contexts};

fn ctx() -> Ctx<'static> {
    contexts()[0].ctx()
}

fn assembled<T: Real>([rows, cols]: [usize; 2], entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Csr<T> {
    let mut triplets = Triplets::new(rows, cols).unwrap();
    entries.into_iter().for_each(|(row, col, value)| triplets.push(row, col, T::from_f64(value)).unwrap());
    triplets.assemble().unwrap().0
}

/// Zeros are left out.
fn from_rows<const N: usize>(rows: &[[f64; N]]) -> Csr<f64> {
    let entries = (0..rows.len() * N).map(|at| (at / N, at % N, rows[at / N][at % N]));
    assembled([rows.len(), N], entries.filter(|entry| entry.2 != 0.0))
}

fn cube<T: Real>(side: usize, coefficients: Coefficients) -> Csr<T> {
    poisson(ctx(), side, 0..side.pow(3), coefficients).unwrap()
}

/// A five-point stencil on a square. With `floats`, each diagonal entry makes its row sum to zero.
fn square<T: Real>(side: usize, [west, east, south, north]: [f64; 4], floats: bool) -> Csr<T> {
    let row = move |at: usize| {
        let (x, y) = (at % side, at / side);
        let near = [(x > 0, -1, west), (x + 1 < side, 1, east), (y > 0, -(side as isize), south)];
        near.into_iter().chain([(y + 1 < side, side as isize, north)]).flat_map(move |(exists, step, weight)| {
            let diagonal = (exists || !floats).then_some((at, at, weight));
            diagonal.into_iter().chain(exists.then(|| (at, at.wrapping_add_signed(step), -weight)))
        })
    };
    assembled([side * side; 2], (0..side * side).flat_map(row))
}

fn random_vector<T: Real>(len: usize, seed: u64) -> Vec<T> {
    let mut random = Random::new(seed);
    (0..len).map(|_| random.scalar()).collect()
}

fn times<T: Real>(matrix: &Csr<T>, x: &[T]) -> Vec<f64> {
    let row = |row| matrix.iter_row(row).map(|(col, value)| value.to_f64() * x[col].to_f64()).sum();
    (0..matrix.rows()).map(row).collect()
}

fn relative_residual<T: Real>(matrix: &Csr<T>, b: &[T], x: &[T]) -> f64 {
    let residual = times(matrix, x).iter().zip(b).fold(0.0, |norm, (ax, b)| (b.to_f64() - ax).hypot(norm));
    residual / b.iter().fold(0.0, |norm, b| b.to_f64().hypot(norm))
}

fn using(method: Method, precond: Precond) -> Options {
    Options { method: Some(method), precond: Some(precond), ..Options::default() }
}

fn solver<T: Real>(matrix: &Csr<T>, options: Options) -> Solver<T> {
    Solver::new(ctx(), Source::Entries(Arc::new(matrix.clone())), options).unwrap()
}

fn solve<T: Real>(solver: &mut Solver<T>, b: &[T]) -> (Outcome, Vec<T>) {
    let mut x = vec![T::ONE; b.len()];
    (solver.solve(ctx(), b, &mut x, &mut |_, _| true), x)
}

/// Checks the solution without the solver's help, and gives the number of iterations.
#[track_caller]
fn assert_solves<T: Real>(solver: &mut Solver<T>, matrix: &Csr<T>, b: &[T]) -> usize {
    let (outcome, x) = solve(solver, b);
    let tolerance = Options::default().settings::<T>(Method::Cg, 1).tolerance;
    let (residual, choice) = (relative_residual(matrix, b, &x), solver.choice());
    assert_eq!(outcome.error, None, "{choice:?} at {residual:e}");
    assert!(residual <= 1.01 * tolerance, "{choice:?}: {residual:e}");
    assert!((outcome.relative_residual() - residual).abs() <= 0.05 * tolerance, "{choice:?}: {residual:e}");
    outcome.iterations()
}
