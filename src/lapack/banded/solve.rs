//! Solutions with triangular bands. Many right-hand sides go side by side in strips, and threads take their own.

use std::ops::Range;

use crate::blas::level2::{Band, tbsv};
use crate::context::Ctx;
use crate::kernel::banded::{STRIP_VECTORS, Substitution};
use crate::lapack::{Indices, Singular};
use crate::machine::scratch;
use crate::matrix::{Diag, MatMut, MatRef, Scalar, Uplo, VecMut};

/// The most steps that a kernel takes at once.
const MAX_STEPS: usize = 512;

/// A triangle in band storage, or its transpose. Only a transposed one may be conjugated.
#[derive(Clone, Copy)]
pub struct BandTriangle<'a, T> {
    /// Its rows are the diagonals.
    pub array: MatRef<'a, T>,
    pub uplo: Uplo,
    pub diag: Diag,
    pub transposed: bool,
}

/// What the elimination left.
#[derive(Clone, Copy)]
pub struct LuFactors<'a, T, P> {
    /// The diagonals of U that may be nonzero, and then those of the multipliers.
    pub array: MatRef<'a, T>,
    pub below: usize,
    pub pivots: P,
}

/// Gives how far down the row is with which each of some rows was exchanged.
type Distances<'a> = &'a (dyn Fn(Range<usize>, &mut [u32]) + Sync);

/// One factor of a matrix: a triangle, with the exchanges between its columns if it has any.
type Factor<'a, T> = (BandTriangle<'a, T>, Option<Distances<'a>>);

impl<'a, T: Scalar> BandTriangle<'a, T> {
    pub fn new(array: MatRef<'a, T>, uplo: Uplo, diag: Diag) -> Self {
        Self { array, uplo, diag, transposed: false }
    }

    /// The transpose or the adjoint of a stored triangle.
    pub fn mirrored(self, conjugated: bool) -> Self {
        Self { array: self.array.conj_if(conjugated), transposed: true, ..self }
    }

    /// Finds the first zero on the diagonal.
    pub fn check_diagonal(self) -> Result<(), Singular> {
        let mut stored = self.columns_in_order().row(0).iter().filter(|_| self.diag == Diag::NonUnit);
        stored.position(|entry| entry == T::ZERO).map_or(Ok(()), |col| Err(Singular { col }))
    }

    /// Each column from its diagonal outwards.
    fn columns_in_order(self) -> MatRef<'a, T> {
        if self.uplo == Uplo::Lower { self.array } else { self.array.reverse().reverse_cols() }
    }
}

impl<T: Scalar, P: Indices> LuFactors<'_, T, P> {
    /// Whether each exchange stays in the band, as those of the elimination do.
    pub fn has_valid_pivots(self) -> bool {
        let order = self.array.cols();
        let is_valid = |row: usize| (row..order.min(row + self.below + 1)).contains(&self.pivots.index(row));
        self.below == 0 || (0..order.saturating_sub(1)).all(is_valid)
    }

    pub fn upper(&self) -> BandTriangle<'_, T> {
        BandTriangle::new(self.array.row_range(0..self.array.rows() - self.below), Uplo::Upper, Diag::NonUnit)
    }

    /// B := A⁻¹·B, A⁻ᵀ·B or, if also `conjugated`, A⁻ᴴ·B.
    pub fn solve(self, ctx: Ctx, transposed: bool, conjugated: bool, b: MatMut<T>) {
        let distances = |rows: Range<usize>, distances: &mut [u32]| {
            let pivoted = rows.start..rows.end.min(self.array.cols() - 1);
            pivoted.zip(distances).for_each(|(row, distance)| *distance = (self.pivots.index(row) - row) as u32);
        };
        let multipliers = self.array.split_at_row(self.array.rows() - self.below - 1).1;
        let (l, u) = (BandTriangle::new(multipliers, Uplo::Lower, Diag::Unit), self.upper());
        let distances = (self.below > 0).then_some::<Distances>(&distances);
        if transposed {
            solve(ctx, &[(u.mirrored(conjugated), None), (l.mirrored(conjugated), distances)], b);
        } else {
            solve(ctx, &[(l, distances), (u, None)], b);
        }
    }
}

/// B := A⁻¹·B, where `array` holds L or U with A = L·Lᴴ = Uᴴ·U.
pub fn cholesky_solve<T: Scalar>(ctx: Ctx, array: MatRef<T>, uplo: Uplo, b: MatMut<T>) {
    let stored = BandTriangle::new(array, uplo, Diag::NonUnit);
    let (stored, adjoint) = ((stored, None), (stored.mirrored(true), None));
    solve(ctx, &if uplo == Uplo::Lower { [stored, adjoint] } else { [adjoint, stored] }, b);
}

/// B := A⁻¹·B
pub fn triangular_solve<T: Scalar>(ctx: Ctx, a: BandTriangle<T>, b: MatMut<T>) {
    solve(ctx, &[(a, None)], b);
}

/// Solves with each of the `factors` in turn.
fn solve<T: Scalar>(ctx: Ctx, factors: &[Factor<T>], b: MatMut<T>) {
    if b.is_empty() {
        return;
    }
    let (order, limits, lanes) = (b.rows(), &ctx.parameters().band_solver, ctx.isa().tile::<T>().lanes);
    let height = factors.iter().fold(0, |height, (a, _)| a.array.rows().min(order).max(height));
    // However narrow the band, a step takes as long as several entries.
    let ctx = ctx.for_flops::<T>(8.0 * ((height + 8) * factors.len()) as f64 * (order * b.cols()) as f64);
    let (steps, share) = (limits.strip_steps.min(MAX_STEPS), b.cols().div_ceil(ctx.threads()));
    let strip_len = order.min(steps.max(4 * height) + height);
    ctx.for_each(b.col_chunks(share), |mut b| {
        let width = b.cols().div_ceil(b.cols().div_ceil(STRIP_VECTORS * lanes)).next_multiple_of(lanes);
        let is_worth_strips = b.cols() > if height > limits.scalar_width { lanes / 2 } else { 1 } && order > lanes;
        let Some(mut workspace) = is_worth_strips.then(|| scratch::<T>(width * strip_len)).flatten() else {
            for col in 0..b.cols() {
                factors.iter().for_each(|&factor| solve_one(ctx.sequential(), factor, steps, b.col(col)));
            }
            return;
        };
        for mut b in b.col_chunks(width) {
            let rows = b.cols().next_multiple_of(lanes);
            let mut strip = MatMut::from_columns(&mut workspace, rows, strip_len, rows);
            factors.iter().for_each(|&factor| solve_strip(ctx, factor, steps, b.reborrow(), strip.reborrow()));
        }
    });
}

/// Runs of `size` that cover `all`, in the order in which the steps of `a` are taken.
fn runs<T>(a: BandTriangle<T>, all: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let (count, backward) = (all.len().div_ceil(size), a.transposed);
    (0..count).map(move |turn| {
        let first = all.start + size * if backward { count - 1 - turn } else { turn };
        first..all.end.min(first + size)
    })
}

/// Takes the steps `cols`, so many at once. Read backwards, an upper triangle is a lower one, and so must `x` be.
///
/// Its columns are the unknowns from the first step's on.
fn substitute<T: Scalar>(ctx: Ctx, (a, exchanges): Factor<T>, cols: Range<usize>, at_once: usize, mut x: MatMut<T>) {
    let columns = if a.uplo == Uplo::Lower { a.array } else { a.array.reverse() };
    let mut workspace = exchanges.map(|exchanges| (exchanges, [0; MAX_STEPS]));
    for run in runs(a, cols.clone(), if workspace.is_some() { at_once } else { cols.len() }) {
        let distances = workspace.as_mut().map_or(&[][..], |(exchanges, workspace)| {
            exchanges(run.clone(), workspace);
            workspace
        });
        let steps =
            Substitution { columns: columns.col_range(run.clone()), diag: a.diag, distances, transposed: a.transposed };
        ctx.isa().substitute_band(steps, x.reborrow().split_at_col(run.start - cols.start).1);
    }
}

/// Carries the rows of `b` through `strip`, transposed, as many at a time as it holds.
fn solve_strip<T: Scalar>(ctx: Ctx, factor: Factor<T>, at_once: usize, mut b: MatMut<T>, mut strip: MatMut<T>) {
    let (isa, a, order, sides) = (ctx.isa(), factor.0, b.rows(), b.cols());
    let (width, is_lower) = (a.array.rows() - 1, a.uplo == Uplo::Lower);
    strip.reborrow().split_at_row(sides).1.fill(T::ZERO);
    for cols in runs(a, 0..order, if strip.cols() == order { order } else { strip.cols() - width }) {
        let reached = cols.start..order.min(cols.end + width);
        let mut rows = b.row_range(if is_lower { reached } else { order - reached.end..order - reached.start });
        let mut x = strip.col_range(0..rows.rows());
        isa.copy(x.row_range(0..sides), rows.as_ref().transpose());
        substitute(ctx, factor, cols, at_once, if is_lower { x.reborrow() } else { x.reborrow().reverse_cols() });
        isa.copy(rows.reborrow(), x.as_ref().row_range(0..sides).transpose());
    }
}

/// In a wide band, the vectors of one right-hand side run along the columns.
fn solve_one<T: Scalar>(ctx: Ctx, (a, exchanges): Factor<T>, at_once: usize, mut x: VecMut<T>) {
    let (isa, order) = (ctx.isa(), x.len());
    if a.array.rows().min(order) <= ctx.parameters().band_solver.scalar_width {
        let x = x.into_column().transpose();
        return substitute(ctx, (a, exchanges), 0..order, at_once, if a.uplo == Uplo::Lower { x } else { x.reverse() });
    }
    let Some(exchanges) = exchanges else {
        return tbsv(ctx, x, Band::of_diagonals(a.array, a.uplo).transpose_if(a.transposed), a.diag);
    };
    let mut distances = [0; MAX_STEPS];
    for run in runs(a, 0..order - 1, at_once) {
        exchanges(run.clone(), &mut distances);
        for col in runs(a, run.clone(), 1).map(|single| single.start) {
            let (under, other) = (col + 1..order.min(col + a.array.rows()), col + distances[col - run.start] as usize);
            let multipliers = a.array.col(col).range(1..1 + under.len());
            if a.transposed {
                let sum = isa.dot(multipliers, x.as_ref().range(under));
                x[col] -= sum;
            }
            (x[col], x[other]) = (x[other], x[col]);
            if !a.transposed {
                let solved = x[col];
                isa.axpy(x.range(col + 1..col + 1 + multipliers.len()), -solved, multipliers);
            }
        }
    }
}
