//! Least squares, by the direct solver in double precision.
//!
//! A square A is factored as it is. Any other goes into the symmetric system [s I, B; Bᵀ, 0], where B is A or Aᵀ, whichever
//! is tall. With a small s, that is about as well conditioned as A.

use std::ffi::c_int;
use std::sync::Arc;

use tenon::machine::zeroed;
use tenon::matrix::{Real, Symmetry};
use tenon::sparse::Csr;
use tenon::sparse::direct::{self, Factorization, Goal, Guide, Kind};

use super::{
    Dense, Description, Element, Form, Handle, INVALID, MISSING, Matrix, ctx, dense, dense_mut, general, matrix_mut,
    operand, size, status,
};
use crate::constants::*;
use crate::handle::Marked;
use crate::{Result, host, require};

/// s, as a share of the largest entry.
const WEIGHT: f64 = 1e-3;

pub struct LeastSquares(Box<dyn Factorization<f64>>);

/// # Safety
/// The caller's promise.
pub unsafe fn check_for_least_squares(a: *mut Handle, description: Description) -> Result {
    // SAFETY: the caller's promise.
    unsafe { Marked::get(a) }.ok_or(MISSING)?;
    require(description.kind == SPARSE_MATRIX_TYPE_GENERAL, SPARSE_STATUS_NOT_SUPPORTED)
}

/// # Safety
/// The caller's promise.
pub unsafe fn factor_least_squares<T: Element + Real>(a: *mut Handle, other_values: *mut T) -> Result {
    // SAFETY: the caller's promise, by which other values fit the same pattern.
    let (matrix, given) = unsafe {
        let matrix = matrix_mut::<T>(a)?;
        let given = Matrix::new(
            matrix.format,
            matrix.base,
            matrix.blocks,
            matrix.ints,
            if other_values.is_null() { matrix.values } else { other_values },
        );
        (matrix, given)
    };
    let (ctx, [rows, cols]) = (ctx(), given.shape());
    let tall = given
        .csr(ctx, Form::PLAIN.transposed_if(rows < cols))?
        .map(ctx, |_, _, value| value.to_f64())
        .map_err(status)?;
    let (system, kind) = if rows == cols {
        (tall, Kind::Lu)
    } else {
        (augmented(&tall).map_err(status)?, Kind::Ldl(Symmetry::Symmetric))
    };
    let system = Arc::new(system);
    matrix.least_squares = None;
    system.check_finite().map_err(status)?;
    let mut solver = (host::services().routines().analyse)(ctx, system.clone(), kind, Guide::Values).map_err(status)?;
    solver.factor(ctx, system, kind.least_pivot()).map_err(status)?;
    matrix.least_squares = Some(LeastSquares(solver));
    Ok(())
}

fn augmented(tall: &Csr<f64>) -> std::result::Result<Csr<f64>, tenon::sparse::Error> {
    let (wide, rows) = (tall.transpose(ctx())?, tall.rows());
    let weight = WEIGHT * tall.arrays().values.iter().fold(0.0, |most, value| value.abs().max(most));
    Csr::from_sums(ctx(), [rows + tall.cols(); 2], 0, |row, sum, _| match row.checked_sub(rows) {
        None => sum.extend(tall.iter_row(row).map(|(col, value)| (rows + col, value)).chain([(row, weight)])),
        Some(col) => sum.extend(wide.iter_row(col)),
    })
}

/// # Safety
/// The caller's promise.
pub unsafe fn solve_least_squares<T: Element + Real>(
    operation: c_int,
    a: *mut Handle,
    columns: isize,
    x: Dense<*mut T>,
    b: Dense<*const T>,
) -> Result {
    // SAFETY: the caller's promise.
    let (matrix, form) = unsafe { operand::<T>(general(operation, a))? };
    require(!form.is_transposed, SPARSE_STATUS_NOT_SUPPORTED)?;
    let ([rows, cols], columns, LeastSquares(solver)) =
        (matrix.shape(), size(columns)?, matrix.least_squares.as_ref().ok_or(INVALID)?);
    // SAFETY: the caller's promise.
    let (b, mut x) = unsafe { (dense(b, [rows, columns])?, dense_mut(x, [cols, columns])?) };
    // The longer of b and x comes first in the system.
    let (order, [first_of_b, first_of_x]) = match rows.cmp(&cols) {
        std::cmp::Ordering::Equal => (rows, [0, 0]),
        std::cmp::Ordering::Greater => (rows + cols, [0, rows]),
        std::cmp::Ordering::Less => (rows + cols, [cols, 0]),
    };
    let [mut sides, mut solutions] =
        [zeroed(order * columns).map_err(status)?, zeroed(order * columns).map_err(status)?];
    for col in 0..columns {
        (0..rows).for_each(|row| sides[col * order + first_of_b + row] = b.get(row, col).to_f64());
    }
    let refinement = solver
        .solve(ctx(), direct::Form::Plain, &mut solutions, &sides, Goal { roundings: 1.0, most_steps: 20 })
        .map_err(status)?;
    x.update(|row, col, _| T::from_f64(solutions[col * order + first_of_x + row]));
    require(refinement.backward_error < f64::EPSILON.sqrt(), SPARSE_STATUS_EXECUTION_FAILED)
}
