//! Orthonormal eigenvectors of a tridiagonal matrix for eigenvalues that are already known.
//!
//! Inverse iteration is quickest. Where it fails, or clusters would make it slow, the values are matched with the whole
//! spectrum, and their vectors come from a method whose every step is orthogonal.

use super::NotConverged;
use super::divide::Solver;
use super::grading::defines_tiny_values;
use super::inverse_iteration::InverseIteration;
use super::iteration::diagonalize;
use super::journal::{self, Journal};
use crate::blas::level1::{iamax, scal};
use crate::context::Ctx;
use crate::lapack::copies::clear_shared;
use crate::lapack::scaling::{largest_of, unit_of};
use crate::lapack::vectors::set_identity;
use crate::machine::scratch;
use crate::matrix::{MatMut, Real};

/// The flops of a product that take as long as all eigenvalues do, for each entry of the matrix's square.
const SPECTRUM_FLOPS: f64 = 200.0;

/// Puts eigenvectors for the ascending `values` into the contiguous columns of `z`, each with its largest entry positive.
///
/// The matrix is finite, and `workspace` has four numbers for each row. This fails only on values that are far from any.
pub fn matching_vectors<R: Real>(
    ctx: Ctx,
    matrix @ (d, e): (&[R], &[R]),
    values: &[R],
    mut z: MatMut<R>,
    workspace: &mut [R],
) -> Result<(), NotConverged> {
    let (order, count) = (d.len(), values.len());
    if count > order {
        return Err(NotConverged);
    }
    if order == 1 || count == 0 {
        z.fill(R::ONE);
        return Ok(());
    }
    let iteration = InverseIteration::new(matrix, values);
    let dividing_flops = (order * order) as f64 * (SPECTRUM_FLOPS + 2.0 * count as f64);
    let is_crowded = order <= ctx.parameters().subset.certain_order
        || (iteration.cluster_flops() > dividing_flops && !defines_tiny_values(d, e));
    if is_crowded || iteration.run(ctx, z.reborrow(), workspace).is_err() {
        match by_division(ctx, matrix, values, z.reborrow(), workspace) {
            Some(outcome) => outcome?,
            None if is_crowded && iteration.run(ctx, z.reborrow(), workspace).is_ok() => (),
            None => by_rows(ctx, matrix, values, z.reborrow(), workspace)?,
        }
    }
    ctx.for_bytes(order * count * size_of::<R>()).for_each(z.col_chunks(1), |column| {
        let (ctx, column) = (ctx.sequential(), column.into_col(0));
        let sign = R::ONE.copysign(column[iamax(ctx, column.as_ref())]);
        scal(ctx, column, sign);
    });
    Ok(())
}

/// Gives `None` if memory is short.
fn by_division<R: Real>(
    ctx: Ctx,
    matrix: (&[R], &[R]),
    values: &[R],
    mut z: MatMut<R>,
    workspace: &mut [R],
) -> Option<Result<(), NotConverged>> {
    let (order, count) = (z.rows(), z.cols());
    let (entries, width) = (order * journal::levels(ctx, order), count + count.clamp(16, 128));
    let mut numbers = scratch::<R>(journal::NUMBERS * entries + order * width)?;
    let (mut indices, mut solver) = (scratch(journal::INDICES * entries + count)?, Solver::new(ctx, order, false)?);
    let ((work, numbers), (ranks, indices)) = (numbers.split_at_mut(order * width), indices.split_at_mut(count));
    let (mut journal, (d, e, factor, _)) = (Journal { numbers, indices }, scaled_copy(matrix, workspace));
    Some(solver.record(ctx, (d, e), journal.reborrow()).and_then(|cols| {
        let spectrum = Spectrum::new(d, factor, values)?;
        ranks.iter_mut().zip(spectrum.first_fits()).for_each(|(place, rank)| *place = rank as u32);
        clear_shared(ctx, z.reborrow());
        let mut end = order;
        for col in (0..count).rev() {
            end = spectrum.nearest(col).clamp(ranks[col] as usize, end - 1);
            z[(cols[end] as usize, col)] = R::ONE;
        }
        journal.replay(ctx, z, MatMut::from_columns(work, order, width, order));
        Ok(())
    }))
}

/// The way without scratch memory: the QR iteration is repeated for a few rows at a time.
fn by_rows<R: Real>(
    ctx: Ctx,
    matrix: (&[R], &[R]),
    values: &[R],
    z: MatMut<R>,
    workspace: &mut [R],
) -> Result<(), NotConverged> {
    let (order, height) = (z.rows(), workspace.len() / z.rows() - 2);
    for (batch, mut z) in z.row_chunks(height).enumerate() {
        let (d, e, factor, workspace) = scaled_copy(matrix, workspace);
        let mut rows = MatMut::from_columns(workspace, z.rows(), order, z.rows());
        set_identity(rows.reborrow(), batch * height);
        diagonalize(ctx.isa(), d, e, rows.reborrow())?;
        for (col, rank) in Spectrum::new(d, factor, values)?.first_fits().enumerate() {
            ctx.isa().copy_vector(z.col(col), rows.as_ref().col(rank));
        }
    }
    Ok(())
}

/// The diagonals with a norm near 1, the factor that gave it, and the rest of `workspace`.
fn scaled_copy<'a, R: Real>(
    (d, e): (&[R], &[R]),
    workspace: &'a mut [R],
) -> (&'a mut [R], &'a mut [R], R, &'a mut [R]) {
    let (factor, (copy, rest)) = (R::ONE / unit_of(largest_of(d, e)), workspace.split_at_mut(d.len() + e.len()));
    copy.iter_mut().zip(d.iter().chain(e)).for_each(|(to, &from)| *to = from * factor);
    let (d, e) = copy.split_at_mut(d.len());
    (d, e, factor, rest)
}

/// All eigenvalues of a scaled copy, and about the least tolerance within which each given value finds one of its own.
#[derive(Clone, Copy)]
struct Spectrum<'a, R> {
    all: &'a [R],
    factor: f64,
    values: &'a [R],
    tolerance: f64,
}

impl<'a, R: Real> Spectrum<'a, R> {
    /// Values that are off by more than this are not eigenvalues.
    const WIDEST: f64 = 1.0 / 16.0;

    fn new(all: &'a [R], factor: R, values: &'a [R]) -> Result<Self, NotConverged> {
        let tolerances = std::iter::successors(Some(R::EPSILON.to_f64()), |tolerance| Some(2.0 * tolerance));
        let mut candidates = tolerances.take_while(|&tolerance| tolerance <= Self::WIDEST).map(|tolerance| Self {
            all,
            factor: factor.to_f64(),
            values,
            tolerance,
        });
        candidates.find(|candidate| candidate.first_fits().count() == values.len()).ok_or(NotConverged)
    }

    fn excess(self, rank: usize, col: usize) -> f64 {
        self.all[rank].to_f64() - self.values[col].to_f64() * self.factor
    }

    /// The lowest rank that each value can take. The nearest could use up a cluster.
    fn first_fits(self) -> impl Iterator<Item = usize> {
        let mut ranks = 0..self.all.len();
        (0..self.values.len()).map_while(move |col| ranks.find(|&rank| self.excess(rank, col).abs() <= self.tolerance))
    }

    fn nearest(self, col: usize) -> usize {
        let value = self.values[col].to_f64() * self.factor;
        let above = self.all.partition_point(|other| other.to_f64() < value).min(self.all.len() - 1);
        above - usize::from(above > 0 && -self.excess(above - 1, col) < self.excess(above, col))
    }
}
