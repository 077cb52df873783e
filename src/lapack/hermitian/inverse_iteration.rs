//! Eigenvectors of a tridiagonal matrix for known eigenvalues, in linear time each.
//!
//! The method can fail on a cluster, so every vector's residual is checked after it has been made orthogonal.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::NotConverged;
use crate::blas::level1::{nrm2, scal};
use crate::blas::level2::gemv;
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::lapack::scaling::{largest_of, scale_all, unit_of};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Real, VecMut, VecRef};

/// The numbers that a thread needs for each row.
pub const WORKSPACE_PER_ROW: usize = 4;
const MAX_STEPS: usize = 8;
/// Values within this many tolerances of each other may lead to the same vector.
const TIGHT: f64 = 16.0;
/// The flops of a product that take as long as one entry of a vector does.
const FLOPS_PER_ENTRY: f64 = 1000.0;
/// The same for one entry of its neighbour in a tight cluster.
const FLOPS_PER_NEIGHBOUR: f64 = 60.0;

/// A finite matrix and some of its eigenvalues, ascending. All other numbers are in the units that `factor` gives.
pub struct InverseIteration<'a, R> {
    d: &'a [R],
    e: &'a [R],
    values: &'a [R],
    factor: R,
    norm: f64,
    /// The largest residual of a good vector.
    tolerance: f64,
    /// Vectors whose values are further apart are orthogonal enough as they come.
    window: f64,
}

impl<'a, R: Real> InverseIteration<'a, R> {
    pub fn new((d, e): (&'a [R], &'a [R]), values: &'a [R]) -> Self {
        let (factor, order) = (R::ONE / unit_of(largest_of(d, e)), d.len() as f64);
        let size = |entry: Option<&R>| entry.map_or(0.0, |&entry| (entry * factor).abs().to_f64());
        let row_sum = |row: usize| size(e.get(row.wrapping_sub(1))) + size(d.get(row)) + size(e.get(row));
        let norm = (0..d.len()).map(row_sum).fold(0.0, f64::max);
        let tolerance = R::EPSILON.to_f64() * norm * (3.0 + order.sqrt() / 4.0);
        let window = (norm * (64.0 / order).max(1e-3)).max(4.0 * TIGHT * tolerance);
        Self { d, e, values, factor, norm, tolerance, window }
    }

    /// What the tight clusters cost, in the flops of a product.
    pub fn cluster_flops(&self) -> f64 {
        let neighbours: usize = (0..self.values.len()).map(|col| self.neighbours(col).len()).sum();
        FLOPS_PER_NEIGHBOUR * neighbours as f64 * self.d.len() as f64
    }

    /// Fills `z`, whose columns are contiguous, with orthonormal eigenvectors.
    pub fn run(&self, ctx: Ctx, mut z: MatMut<R>, workspace: &mut [R]) -> Result<(), NotConverged> {
        let (order, count) = (z.rows(), z.cols());
        let team = ctx.for_flops::<f64>(FLOPS_PER_ENTRY * (order * count) as f64);
        let threads = team.threads().min(count);
        let mut own = (threads > 1 || count > 32).then(|| scratch::<R>(order * WORKSPACE_PER_ROW * threads)).flatten();
        let (workspace, has_failed) = (own.as_deref_mut().unwrap_or(workspace), AtomicBool::new(false));
        let share = count.div_ceil(threads.min(workspace.len() / (order * WORKSPACE_PER_ROW)));

        // No cluster is parted.
        let mut rest = z.reborrow();
        let parts = std::iter::from_fn(|| {
            let first = Some(count - rest.cols()).filter(|&first| first < count)?;
            let end = (first + share..count).find(|&col| self.neighbours(col).is_empty()).unwrap_or(count);
            Some((first, rest.take_cols(end - first)))
        });
        team.for_each(parts.zip(workspace.chunks_mut(order * WORKSPACE_PER_ROW)), |((first, mut z), workspace)| {
            for col in first..first + z.cols() {
                let (earlier, own) = z.reborrow().split_at_col(col - first);
                let neighbours = earlier.as_ref().col_range(self.neighbours(col).start - first..col - first);
                if has_failed.load(Relaxed)
                    || !self.iterate(ctx.sequential(), col, own.into_col(0), neighbours, workspace)
                {
                    return has_failed.store(true, Relaxed);
                }
            }
        });
        if has_failed.load(Relaxed) {
            return Err(NotConverged);
        }
        self.orthogonalize(ctx, 0, z.reborrow(), workspace)?;
        let z = z.as_ref();
        team.for_each_index(count, |col| {
            if !self.is_eigenvector(col, z.col(col).stored_slice().unwrap_or_default(), 2.0) {
                has_failed.store(true, Relaxed);
            }
        });
        if has_failed.into_inner() { Err(NotConverged) } else { Ok(()) }
    }

    fn scaled(&self, value: R) -> f64 {
        let (value, factor) = (value.to_f64(), self.factor.to_f64());
        if value.abs() / (2.0 * self.norm.max(1.0)) <= 1.0 / factor { value * factor } else { 32f64.copysign(value) }
    }

    /// The first column whose value is at least `least`.
    fn first_from(&self, least: f64) -> usize {
        self.values.partition_point(|&value| self.scaled(value) < least)
    }

    /// The earlier columns in a tight cluster with this one.
    fn neighbours(&self, col: usize) -> Range<usize> {
        self.first_from(self.scaled(self.values[col]) - TIGHT * self.tolerance).min(col)..col
    }

    /// Tells whether `x` has become an eigenvector that is orthogonal to its `neighbours`.
    fn iterate(&self, ctx: Ctx, col: usize, mut x: VecMut<R>, neighbours: MatRef<R>, workspace: &mut [R]) -> bool {
        let (value, x) = (self.scaled(self.values[col]), x.as_slice().unwrap_or_default());
        // A shift on top of a repeated value would magnify one vector of it beyond all the others.
        let nudge = 4.0 * R::EPSILON.to_f64() * value.abs();
        let is_repeated = col > 0 && value - self.scaled(self.values[col - 1]) <= nudge;
        let factors = Factors::new(self, R::from_f64(if is_repeated { value + nudge } else { value }), workspace);
        let mut random = fastrand::Rng::with_seed(col as u64);
        x.fill_with(|| R::from_f64(2.0 * random.f64() - 1.0));
        for step in 0..MAX_STEPS {
            factors.solve(x);
            for _ in 0..if neighbours.cols() > 0 { 2 } else { 0 } {
                project_out(ctx, x, neighbours);
            }
            if normalize(ctx, VecMut::from_slice(x)) == R::ZERO {
                return false;
            }
            if step > 0 && self.is_eigenvector(col, x, 1.0) {
                return true;
            }
        }
        false
    }

    /// Judges a unit vector. A value that stands alone leads to its nearest eigenvalue, so it need not be accurate.
    fn is_eigenvector(&self, col: usize, x: &[R], leniency: f64) -> bool {
        let (value, tolerance) = (self.scaled(self.values[col]), leniency * self.tolerance);
        let (squares, offset) = self.residual(x, value);
        let is_crowded =
            |other: Option<&R>| other.is_some_and(|&other| (self.scaled(other) - value).abs() <= 4.0 * offset.abs());
        let is_alone = !is_crowded(self.values.get(col.wrapping_sub(1))) && !is_crowded(self.values.get(col + 1));
        let reach = if is_alone { self.window.min(self.norm / 16.0) / 4.0 } else { 2.0 * tolerance };
        squares.sqrt() <= tolerance || (offset.abs() <= reach && self.residual(x, value + offset).0.sqrt() <= tolerance)
    }

    /// rᵀ·r and rᵀ·x, for r = (T - `shift`·I)·x.
    fn residual(&self, x: &[R], shift: f64) -> (f64, f64) {
        let (factor, mut carried, mut sums) = (self.factor.to_f64(), 0.0, (0.0, 0.0));
        for (row, (d, own)) in self.d.iter().zip(x).enumerate().map(|(row, (d, x))| (row, (d.to_f64(), x.to_f64()))) {
            let (e, next) = self.e.get(row).map_or((0.0, 0.0), |e| (e.to_f64() * factor, x[row + 1].to_f64()));
            let entry = carried + (d * factor - shift) * own + e * next;
            (carried, sums) = (e * own, (sums.0 + entry * entry, sums.1 + entry * own));
        }
        sums
    }

    /// Gram and Schmidt's method by halves, on the columns from number `first` on. They are nearly orthogonal already.
    fn orthogonalize(&self, ctx: Ctx, first: usize, mut z: MatMut<R>, workspace: &mut [R]) -> Result<(), NotConverged> {
        if z.cols() == 1 {
            return if normalize(ctx, z.col(0)) >= R::from_f64(0.9) { Ok(()) } else { Err(NotConverged) };
        }
        let half = z.cols() / 2;
        let (middle, (mut left, mut right)) = (first + half, z.split_at_col(half));
        self.orthogonalize(ctx, first, left.reborrow(), workspace)?;
        let start = self.first_from(self.scaled(self.values[middle]) - self.window).clamp(first, middle);
        let end =
            self.first_from(self.scaled(self.values[middle - 1]) + self.window).clamp(middle, middle + right.cols());
        let near = left.as_ref().col_range(start - first..half);
        if near.cols() > 0 {
            for some in right.col_range(0..end - middle).col_chunks(workspace.len() / near.cols()) {
                let mut products = MatMut::from_columns(workspace, near.cols(), some.cols(), near.cols());
                gemm(ctx, products.reborrow(), R::ONE, near.transpose(), some.as_ref(), R::ZERO);
                gemm(ctx, some, -R::ONE, near, products.as_ref(), R::ONE);
            }
        }
        self.orthogonalize(ctx, middle, right, workspace)
    }
}

/// Makes `x` a unit vector and gives its former norm, or zero if it is too small for that.
fn normalize<R: Real>(ctx: Ctx, x: VecMut<R>) -> R {
    let norm = nrm2(ctx, x.as_ref());
    scal(ctx, x, R::ONE / norm.max(R::MIN_POSITIVE.sqrt()));
    if norm >= R::MIN_POSITIVE.sqrt() { norm } else { R::ZERO }
}

fn project_out<R: Real>(ctx: Ctx, x: &mut [R], basis: MatRef<R>) {
    let mut workspace = [R::ZERO; 64];
    for first in (0..basis.cols()).step_by(workspace.len()) {
        let some = basis.col_range(first..basis.cols().min(first + workspace.len()));
        let products = &mut workspace[..some.cols()];
        gemv(ctx, VecMut::from_slice(products), R::ONE, some.transpose(), VecRef::from_slice(x), R::ZERO);
        gemv(ctx, VecMut::from_slice(x), -R::ONE, some, VecRef::from_slice(products), R::ONE);
    }
}

/// Gaussian elimination with row exchanges on T - shift·I.
struct Factors<'a, R> {
    /// Each row has its multiplier, the reciprocal of its pivot, the entry beside that, and 1 if it was exchanged.
    rows: &'a [[R; WORKSPACE_PER_ROW]],
    e: &'a [R],
    factor: R,
    /// Up to this size of the solution's entries, the next one cannot overflow.
    large: R,
}

impl<'a, R: Real> Factors<'a, R> {
    fn new(problem: &InverseIteration<'a, R>, shift: R, workspace: &'a mut [R]) -> Self {
        let (&InverseIteration { d, e, factor, .. }, rows) = (problem, workspace.as_chunks_mut().0);
        let least = (R::EPSILON * R::from_f64(0.5) * shift.abs()).max(R::MIN_POSITIVE / R::EPSILON);
        let inverse = |pivot: R| R::ONE / if pivot.abs() < least { least.copysign(pivot) } else { pivot };
        let coupling = |row: usize| e.get(row).map_or(R::ZERO, |&entry| entry * factor);
        let (mut pivot, mut beside) = (d[0] * factor - shift, coupling(0));
        for (row, out) in rows[..e.len()].iter_mut().enumerate() {
            let (kept, next) =
                ([pivot, beside, R::ZERO], [coupling(row), d[row + 1] * factor - shift, coupling(row + 1)]);
            let exchanges = next[0].abs() > pivot.abs() && next[0].abs() > least;
            let (upper, lower) = if exchanges { (next, kept) } else { (kept, next) };
            let inverse = inverse(upper[0]);
            let multiplier = lower[0] * inverse;
            *out = [multiplier, inverse, upper[1], if exchanges { R::ONE } else { R::ZERO }];
            (pivot, beside) = (lower[1] - multiplier * upper[1], lower[2] - multiplier * upper[2]);
        }
        rows[e.len()] = [R::ZERO, inverse(pivot), R::ZERO, R::ZERO];
        Self { rows: &rows[..d.len()], e, factor, large: R::MAX / R::from_f64(512.0) * least }
    }

    /// Overwrites `x` with a multiple of the solution.
    fn solve(&self, x: &mut [R]) {
        let (last, large, mut carried) = (self.e.len(), self.large, x[0]);
        for (row, &[multiplier, _, _, exchanged]) in self.rows[..last].iter().enumerate() {
            // Products with zero and one choose, since no branch could be predicted.
            let (kept, next) = (R::ONE - exchanged, x[row + 1]);
            x[row] = kept * carried + exchanged * next;
            carried = (kept - exchanged * multiplier) * next + (exchanged - kept * multiplier) * carried;
        }
        x[last] = carried;
        let (mut next, mut second) = (R::ZERO, R::ZERO);
        for (row, &[_, inverse, beside, exchanged]) in self.rows.iter().enumerate().rev() {
            let further = self.e.get(row + 1).map_or(R::ZERO, |&entry| exchanged * (entry * self.factor));
            (next, second) = ((x[row] - further * second - beside * next) * inverse, next);
            x[row] = next;
            if next.abs() > large {
                let shrink = R::ONE / next.abs().max(large);
                scale_all(x, shrink);
                (next, second) = (next * shrink, second * shrink);
            }
        }
    }
}
