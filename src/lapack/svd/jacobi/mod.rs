//! The one-sided Jacobi method: rotations from the right make the columns of A orthogonal, so that A·V = U·Σ.
//!
//! Every singular value has a relative error that depends on the condition of A with its columns scaled to one length,
//! however they were scaled before (Demmel and Veselić). The error in each row is small beside that row, too.

mod columns;
mod start;
mod sweep;

pub use sweep::Sweep;

use self::columns::Columns;
use super::Failure;
use super::range::{exponent_of, finite_size, power_of_two};
use crate::context::Ctx;
use crate::lapack::vectors::set_identity;
use crate::matrix::{MatMut, MatRef, Real, Scalar};

const MOST_SWEEPS: usize = 30;
/// A sweep that meets a larger cosine has many more ahead of it.
const FAR_COSINE: f64 = 0.5;

#[derive(Clone, Copy)]
pub struct Options {
    /// The largest cosine that may be left between two columns.
    pub tolerance: f64,
    /// Whether A is to become U, and not U·Σ.
    pub normalizes: bool,
}

#[derive(Clone, Copy)]
pub struct Report<R> {
    /// The singular values are this much times those that are given. It is 1 if the largest is a normal number.
    pub scale: R,
    pub sweeps: usize,
    pub last_sweep: Sweep,
    pub has_converged: bool,
}

/// Overwrites a tall `a` with U, and multiplies `v`, which may have no rows, by V. Both have contiguous columns.
///
/// `values` get the singular values in descending order, and `spare` is as long. U has no vectors for those that are zero.
pub fn one_sided_jacobi<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    mut v: MatMut<T>,
    options: Options,
    [values, spare]: [&mut [T::Real]; 2],
) -> Result<Report<T::Real>, Failure> {
    let mut report = Report { scale: T::Real::ONE, sweeps: 0, last_sweep: Sweep::default(), has_converged: true };
    if finite_size(ctx, a.as_ref())? == T::Real::ZERO {
        values.fill(T::Real::ZERO);
        if options.normalizes {
            set_identity(a, 0);
        }
        return Ok(report);
    }
    let smallest_row = smallest_row(a.as_ref());
    let mut all = Columns::new(ctx, a.reborrow(), v.reborrow(), values, spare);
    let mut columns = all.sorted_nonzero(ctx);
    // Dependent columns may shrink for ever. Below this, one matters to no row and no column of A.
    let floor = exponent_of(smallest_row).min(columns.magnitude(columns.len() - 1)) + 2 * exponent_of(T::Real::EPSILON);
    start::precondition(ctx, columns.reborrow());
    report.has_converged = columns.len() == 1;
    while !report.has_converged && report.sweeps < MOST_SWEEPS {
        if report.last_sweep.cosine > FAR_COSINE {
            start::precondition_runs(ctx, columns.reborrow());
        }
        let sweep = sweep::sweep(ctx, columns.reborrow(), options.tolerance, floor);
        (report.sweeps, report.last_sweep) = (report.sweeps + 1, sweep);
        report.has_converged = sweep.is_last(options.tolerance, T::Real::EPSILON.to_f64(), columns.len());
    }
    columns.normalize(ctx);
    let columns = columns.sorted_nonzero(ctx);

    let (lowest, highest) = (exponent_of(T::Real::MIN_POSITIVE), exponent_of(T::Real::MAX));
    let shift = if columns.magnitude(0) < lowest { lowest } else { (columns.magnitude(0) - highest).max(0) };
    columns.for_each(|column| column.finish(ctx, shift, options.normalizes));
    Ok(Report { scale: T::Real::from_f64(power_of_two(shift)), ..report })
}

/// The least among the rows' largest parts that is not zero.
fn smallest_row<T: Scalar>(a: MatRef<T>) -> T::Real {
    const HEIGHT: usize = 256;
    let mut least = T::Real::MAX;
    for top in (0..a.rows()).step_by(HEIGHT) {
        let (rows, mut sizes) = (a.row_range(top..a.rows().min(top + HEIGHT)), [T::Real::ZERO; HEIGHT]);
        for col in 0..a.cols() {
            for (size, entry) in sizes.iter_mut().zip(rows.col(col).stored_slice().unwrap_or_default()) {
                *size = size.max(entry.re().abs()).max(entry.im().abs());
            }
        }
        least = sizes.into_iter().filter(|&size| size > T::Real::ZERO).fold(least, Real::min);
    }
    least
}
