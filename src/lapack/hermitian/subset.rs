//! Chosen eigenpairs of a tridiagonal matrix: the one solver behind every driver.

use std::ops::Range;

use super::bisection::{Share, Sturm};
use super::divide::{Solver, widen};
use super::grading::defines_tiny_values;
use super::matching::matching_vectors;
use super::{NotConverged, Selection, TridiagonalVectors, Wanted, tridiagonal_eigen};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::lapack::copies::{clear_shared, copy_shared};
use crate::lapack::scaling::{largest_of, scale_all};
use crate::lapack::vectors::sort_with_columns;
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar};

/// Finds the wanted eigenvalues of `unit` times the matrix, and gives their number. They start `values`, ascending.
///
/// Their vectors go into the first columns of `z`, which are contiguous. `values` has a place for each row, and `workspace`
/// has four.
pub fn tridiagonal_subset<T: Scalar>(
    ctx: Ctx,
    matrix @ (d, e): (&[T::Real], &[T::Real]),
    (wanted, unit): (Wanted<T::Real>, T::Real),
    values: &mut [T::Real],
    z: Option<MatMut<T>>,
    workspace: &mut [T::Real],
) -> Result<usize, NotConverged> {
    if d.is_empty() {
        return Ok(0);
    }
    let (sturm, selected) = (Sturm::new(ctx.isa(), d, e)?, wanted.selection.in_units_of(unit));
    let (ranks, is_relative) = (sturm.ranks(selected), wanted.is_relative(largest_of(d, e), unit));
    let (order, count, limits) = (d.len(), ranks.len(), &ctx.parameters().subset);
    if count == 0 {
        return Ok(0);
    }
    let mut z = z.map(|z| z.into_block(0..order, 0..count));
    let is_much = count * limits.dividing_share >= order;
    let divides = match z {
        Some(_) => is_much && order <= limits.dividing_order && !(is_relative && defines_tiny_values(d, e)),
        // A few vectors are several times more accurate by inverse iteration, however small the matrix.
        None => (is_much || order <= limits.small_order) && !is_relative,
    };
    let mut parts = z.as_mut().map(|z| z.parts().into_block(0..order, 0..count));
    match divides.then(|| divide(ctx, matrix, ranks, values, parts.as_mut().map(MatMut::reborrow), workspace)).flatten()
    {
        Some(outcome) if is_relative => {
            outcome.and_then(|()| bisect(ctx, sturm, matrix, selected, values, None, workspace))
        }
        Some(outcome) => outcome,
        None => bisect(ctx, sturm, matrix, selected, values, parts, workspace),
    }?;
    z.into_iter().for_each(|z| widen(ctx, z));
    scale_all(&mut values[..count], unit);
    values[..count].iter_mut().for_each(|value| *value = wanted.selection.clamp(*value));
    Ok(count)
}

/// As [`tridiagonal_subset`] for a reduced matrix, whose diagonal is overwritten by the values. `e` may be destroyed.
///
/// `workspace` has five places for each row, or may have none if everything is wanted at the usual accuracy.
pub(super) fn solve_reduced<T: Scalar>(
    ctx: Ctx,
    (d, e): (&mut [T::Real], &mut [T::Real]),
    (wanted, unit): (Wanted<T::Real>, T::Real),
    mut z: Option<MatMut<T>>,
    workspace: &mut [T::Real],
) -> Result<usize, NotConverged> {
    let (order, has_space) = (d.len(), workspace.len() >= 5 * d.len());
    if matches!(wanted.selection, Selection::All) && !(has_space && wanted.is_relative(largest_of(d, e), unit)) {
        let outcome = match Solver::new(ctx, order, z.is_some()) {
            Some(solver) => Some(solver.solve(ctx, (d, e), Selection::All, z.take()).map(drop)),
            None if has_space => None,
            None => {
                Some(tridiagonal_eigen(ctx, d, e, z.take().map_or(TridiagonalVectors::None, TridiagonalVectors::Write)))
            }
        };
        if let Some(outcome) = outcome {
            scale_all(d, unit);
            return outcome.map(|()| order);
        }
    }
    let (diagonal, workspace) = workspace.split_at_mut(order);
    diagonal.copy_from_slice(d);
    tridiagonal_subset(ctx, (diagonal, e), (wanted, unit), d, z, workspace)
}

/// Finds all eigenvalues, and all vectors but those of the last merge. Gives `None` if memory is short.
fn divide<R: Real>(
    ctx: Ctx,
    (d, e): (&[R], &[R]),
    ranks: Range<usize>,
    values: &mut [R],
    z: Option<MatMut<R>>,
    workspace: &mut [R],
) -> Option<Result<(), NotConverged>> {
    let (order, selected) = (d.len(), Selection::Ranks(ranks.start, ranks.end));
    let (solver, couplings) = (Solver::new(ctx, order, z.is_some())?, &mut workspace[..e.len()]);
    values.copy_from_slice(d);
    couplings.copy_from_slice(e);
    let outcome = match z {
        Some(z) if ranks.len() < order => {
            let mut workspace = scratch::<R>(order * compact_stride::<R>(order))?;
            let mut square = MatMut::from_columns(&mut workspace, order, order, compact_stride::<R>(order));
            let outcome = solver.solve(ctx, (values, couplings), selected, Some(square.reborrow()));
            outcome.inspect(|_| copy_shared(ctx, z, square.as_ref().col_range(0..ranks.len())))
        }
        z => solver.solve(ctx, (values, couplings), selected, z),
    };
    values.copy_within(ranks, 0);
    Some(outcome.map(drop))
}

/// Finds only what is selected, block by block.
fn bisect<R: Real>(
    ctx: Ctx,
    sturm: Sturm<R>,
    (d, e): (&[R], &[R]),
    selected: Selection<R>,
    values: &mut [R],
    mut z: Option<MatMut<R>>,
    workspace: &mut [R],
) -> Result<(), NotConverged> {
    let mut count = 0;
    for share in sturm.shares(selected).filter(|share| !share.ranks.is_empty()) {
        sturm.find(ctx, &share, &mut values[count..]);
        let Share { rows, ranks } = share;
        let cols = count..count + ranks.len();
        if let Some(z) = &mut z {
            vectors_of_block(ctx, (d, e), rows, &values[cols.clone()], z.col_range(cols.clone()), workspace)?;
        }
        count = cols.end;
    }
    match z {
        _ if values[..count].is_sorted() => (),
        Some(z) => sort_with_columns(ctx.isa(), &mut values[..count], &mut [z], |first, second| first < second),
        None => values[..count].sort_unstable_by(|first, second| first.to_f64().total_cmp(&second.to_f64())),
    }
    Ok(())
}

/// Fills `z` with the vectors for some `values` of the block in these `rows`. They are zero in all other rows.
fn vectors_of_block<R: Real>(
    ctx: Ctx,
    (d, e): (&[R], &[R]),
    rows: Range<usize>,
    values: &[R],
    mut z: MatMut<R>,
    workspace: &mut [R],
) -> Result<(), NotConverged> {
    [0..rows.start, rows.end..d.len()].into_iter().for_each(|others| clear_shared(ctx, z.row_range(others)));
    matching_vectors(ctx, (&d[rows.clone()], &e[rows.start..rows.end - 1]), values, z.row_range(rows), workspace)
}

/// The same for any scalar, and for input that has not been checked. Where it fails, the vectors are zero.
pub fn vectors_for_values<T: Scalar>(
    ctx: Ctx,
    (d, e): (&[T::Real], &[T::Real]),
    rows: Range<usize>,
    values: &[T::Real],
    mut z: MatMut<T>,
    workspace: &mut [T::Real],
) -> Result<(), NotConverged> {
    let is_finite = |numbers: &[T::Real]| numbers.iter().all(|x| !x.is_nan() && x.abs() <= T::Real::MAX);
    let is_block = !rows.is_empty() && rows.end <= d.len();
    if !is_block
        || ![&d[rows.clone()], &e[rows.start..rows.end - 1], values].into_iter().all(is_finite)
        || vectors_of_block(ctx, (d, e), rows, values, z.parts().row_range(0..d.len()), workspace).is_err()
    {
        z.fill(T::ZERO);
        return Err(NotConverged);
    }
    widen(ctx, z);
    Ok(())
}
