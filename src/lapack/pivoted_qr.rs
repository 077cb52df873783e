//! A·P = Q·R, where each step takes the column with the largest remaining norm.
//!
//! The norms need only the newest row of R, so the rest of a panel's update is put off: the trailing
//! matrix stands for A - V·Fᵀ until the panel ends (Quintana-Ortí, Sun and Bischof).

use super::exchange::{Indices, exchange_columns};
use super::householder::{Reflectors, reflect};
use super::safe_range::in_safe_range;
use super::steps::{add_product, for_pass, transposed_product};
use crate::blas::level1::{iamax, nrm2};
use crate::blas::level2::gemv;
use crate::context::Ctx;
use crate::dispatch::{gemm, qr};
use crate::kernel::SHORT_REFLECTOR;
use crate::machine::lockstep::Lockstep;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Real, Scalar, Side, Uplo, VecMut, VecRef};
use crate::tuning::Panelled;

const MAX_WIDTH: usize = 32;
/// Columns that go through a step together, so that their first row is still in cache when it is updated.
const GROUP: usize = 32;

/// Overwrites `a`, which has contiguous columns, with R and the reflectors, as LAPACK's `geqp3` does.
///
/// Columns with a nonzero entry in `order` go first, unpivoted; `order` ends as the origin of each column.
/// `norms` has room for two numbers a column, and `spare` for one in case there is no scratch memory.
pub fn pivoted_qr<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    order: impl Indices,
    tau: &mut [T],
    norms: &mut [T::Real],
    spare: &mut [T],
) {
    in_safe_range(ctx, a, Uplo::Upper, |a| pivoted_qr_unscaled(ctx, a, order, tau, norms, spare));
}

pub(super) fn pivoted_qr_unscaled<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    order: impl Indices,
    tau: &mut [T],
    norms: &mut [T::Real],
    spare: &mut [T],
) {
    let (m, n) = (a.rows(), a.cols());
    let record = |first: usize, second: usize| {
        let origin = order.get(first);
        order.set(first, order.get(second));
        order.set(second, origin);
    };
    let mut fixed = 0;
    for col in 0..n {
        let is_fixed = order.get(col) != 0;
        order.set(col, col as isize + 1);
        if is_fixed {
            exchange_columns(ctx, a.reborrow(), fixed, col);
            record(fixed, col);
            fixed += 1;
        }
    }
    let fixed = fixed.min(m);
    if fixed > 0 {
        let (mut v, rest) = a.reborrow().split_at_col(fixed);
        qr(ctx, v.reborrow(), &mut tau[..fixed]);
        Reflectors { v: v.as_ref(), tau: &tau[..fixed] }.apply(ctx, Side::Left, true, rest);
    }
    let limits = &ctx.parameters().pivoted_qr;
    // Without rows, the caller gives no room for norms.
    if m == 0 {
        return;
    }
    if m * n <= limits.unblocked_entries || tau.len() <= limits.unblocked_rank {
        by_single_reflectors(ctx, a, fixed, tau, norms, &record);
    } else if fixed < tau.len() {
        let width = ctx.panel_width::<T>(Panelled::Geqp3, [m, n, tau.len()]).min(MAX_WIDTH);
        let mut buffer = scratch::<T>(n * width);
        factor_from(ctx, a, fixed, tau, norms, buffer.as_deref_mut().unwrap_or(spare), &record);
    }
}

/// As `nrm2`, but quicker for a short vector.
#[inline(always)]
fn norm_of<T: Scalar>(ctx: Ctx, x: VecRef<T>) -> T::Real {
    let is_short = x.len() <= SHORT_REFLECTOR;
    let squares = if is_short { x.iter().fold(T::Real::ZERO, |sum, entry| sum + entry.abs2()) } else { T::Real::ZERO };
    let is_safe = squares >= T::Real::MIN_POSITIVE / T::Real::EPSILON && squares <= T::Real::MAX;
    if is_safe { squares.sqrt() } else { nrm2(ctx, x) }
}

/// As [`factor_from`], for a matrix too small to repay panels.
fn by_single_reflectors<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    start: usize,
    tau: &mut [T],
    norms: &mut [T::Real],
    record: &impl Fn(usize, usize),
) {
    let (m, n, isa) = (a.rows(), a.cols(), ctx.isa());
    let (norms, measured) = norms[..2 * n].split_at_mut(n);
    for col in (start..n).filter(|_| start + 1 < n && start < m) {
        norms[col] = norm_of(ctx, a.as_ref().col(col).range(start..m));
        measured[col] = norms[col];
    }
    for col in start..tau.len() {
        let pivot = if col + 1 < n { col + iamax(ctx, VecRef::from_slice(&norms[col..])) } else { col };
        exchange_columns(ctx, a.reborrow(), col, pivot);
        record(col, pivot);
        (norms[pivot], measured[pivot]) = (norms[col], measured[col]);
        let (mut v, mut later) = a.block(col..m, col..n).split_at_col(1);
        tau[col] = isa.make_reflector(v.col(0));
        reflect(ctx, later.reborrow(), tau[col].conj(), v.as_ref().col(0).range(1..m - col));
        // The last step needs no norms if it has no choice.
        for (other, at) in (col + 1..n).zip(0..).filter(|_| col + 1 < m && col + 2 < n) {
            if downdate(&mut norms[other..=other], &measured[other..=other], &[later[(0, at)]]) {
                norms[other] = norm_of(ctx, later.as_ref().col(at).range(1..m - col));
                measured[other] = norms[other];
            }
        }
    }
}

/// Factors the columns from `start` on, in panels as wide as `workspace` allows. `record` hears of each exchange.
pub(super) fn factor_from<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    start: usize,
    tau: &mut [T],
    norms: &mut [T::Real],
    workspace: &mut [T],
    record: &dyn Fn(usize, usize),
) {
    let (m, n) = (a.rows(), a.cols());
    let (norms, measured) = norms[..2 * n].split_at_mut(n);
    let team_at = |first: usize| {
        for_pass(ctx, (m - first) * (n - first) * size_of::<T>(), ctx.parameters().pivoted_qr.thread_bytes)
    };
    let (most_threads, whole) = (team_at(start).threads(), a.as_ref());
    let share = (n - start).div_ceil(most_threads).max(1);
    team_at(start).for_each(norms[start..].chunks_mut(share).enumerate(), |(piece, norms)| {
        for (col, norm) in (start + piece * share..).zip(norms) {
            *norm = nrm2(ctx.sequential(), whole.col(col).range(start..m));
        }
    });
    measured[start..].copy_from_slice(&norms[start..]);
    let mut sums = (most_threads > 1).then(|| scratch::<T>(most_threads * MAX_WIDTH)).flatten();
    let (width, alone) = ((workspace.len() / n).min(MAX_WIDTH), ctx.sequential());
    let mut f = MatMut::from_columns(workspace, n, width, n);
    for first in (start..tau.len()).step_by(width) {
        let (end, mut pivots) = (tau.len().min(first + width), [0; MAX_WIDTH]);
        let team = if sums.is_some() { team_at(first) } else { alone };
        team.in_lockstep(|team| {
            for col in first..end {
                let (pivot, pending) = (col + iamax(alone, VecRef::from_slice(&norms[col..])), col - first);
                exchange_columns(alone, a.reborrow(), col, pivot);
                exchange_columns(alone, f.col_range(0..pending).transpose(), col, pivot);
                (norms[pivot], measured[pivot], pivots[pending]) = (norms[col], measured[col], pivot);
                let (v, later) = a.block(col..m, first..n).split_at_col(pending + 1);
                let (own_f, f) = f.block(col..n, 0..pending + 1).split_at_row(1);
                let later = Columns { a: later, f, norms: &mut norms[col + 1..], measured: &mut measured[col + 1..] };
                let (owed, sums) = (own_f.as_ref().row(0).range(0..pending), sums.as_deref_mut().unwrap_or_default());
                tau[col] = eliminate(alone, team, v, owed, later, sums);
            }
        });
        (first..end).zip(pivots).for_each(|(col, pivot)| record(col, pivot));
        let (v, trailing) = a.block(end..m, first..n).split_at_col(end - first);
        gemm(ctx, trailing, -T::ONE, v.as_ref(), f.as_ref().block(end..n, 0..end - first).transpose(), T::ONE);
    }
}

/// Makes a reflector of the last column of `v`, whose row of F is `owed`, and takes the `later` columns through it.
fn eliminate<T: Scalar>(
    ctx: Ctx,
    team: &mut Lockstep,
    mut v: MatMut<T>,
    owed: VecRef<T>,
    mut later: Columns<T>,
    sums: &mut [T],
) -> T {
    let pending = owed.len();
    let (earlier, mut newest) = v.reborrow().split_at_col(pending);
    add_product(ctx, team, newest.col(0), -T::ONE, earlier.as_ref(), owed);
    let tau = ctx.isa().make_reflector(newest.col(0));
    let diagonal = std::mem::replace(&mut newest[(0, 0)], T::ONE);
    let overlaps = &mut [T::ZERO; MAX_WIDTH][..pending];
    let conjugated = newest.as_ref().col(0).conj_if(true);
    transposed_product(ctx, team, VecMut::from_slice(overlaps), earlier.as_ref(), conjugated, sums);

    let step = Step { v: v.as_ref(), tau, overlaps: VecRef::from_slice(overlaps) };
    let share = later.a.cols().div_ceil(team.threads()).next_multiple_of(8);
    team.step(std::iter::from_fn(|| later.take(share)), |mut columns| {
        // Going to and fro, a step starts on the columns that the last one left in cache.
        while let Some(group) = if pending.is_multiple_of(2) { columns.take(GROUP) } else { columns.take_last(GROUP) } {
            step.apply(ctx, group);
        }
    });
    v[(0, pending)] = diagonal;
    tau
}

/// Columns of the trailing matrix, from the row that the step finishes.
struct Columns<'a, T: Scalar> {
    a: MatMut<'a, T>,
    /// A row for each column of `a`.
    f: MatMut<'a, T>,
    norms: &'a mut [T::Real],
    /// Each norm as it was when it was last computed from the column.
    measured: &'a mut [T::Real],
}

impl<T: Scalar> Columns<'_, T> {
    /// Cuts off up to `count` columns, if any are left.
    fn take(&mut self, count: usize) -> Option<Self> {
        let count = Some(count.min(self.a.cols())).filter(|&count| count > 0)?;
        let (norms, measured) = (self.norms.split_off_mut(..count)?, self.measured.split_off_mut(..count)?);
        Some(Self { a: self.a.take_cols(count), f: self.f.take_rows(count), norms, measured })
    }

    /// Cuts off the last of the pieces that `take` would give.
    fn take_last(&mut self, count: usize) -> Option<Self> {
        let front = self.a.cols().checked_sub(1)? / count * count;
        match self.take(front) {
            Some(front) => Some(std::mem::replace(self, front)),
            None => self.take(count),
        }
    }
}

struct Step<'a, T> {
    /// The panel's vectors, the newest last.
    v: MatRef<'a, T>,
    tau: T,
    /// The newest vector's adjoint times each of the others.
    overlaps: VecRef<'a, T>,
}

impl<T: Scalar> Step<'_, T> {
    /// Adds a column to F, finishes the first row, and takes that row out of the norms.
    fn apply(&self, ctx: Ctx, Columns { mut a, mut f, norms, measured }: Columns<T>) {
        let (pending, rows, tau) = (self.overlaps.len(), a.rows(), self.tau.conj());
        let (earlier, mut newest) = f.reborrow().split_at_col(pending);
        gemv(ctx, newest.col(0), tau, a.as_ref().transpose(), self.v.col(pending).conj_if(true), T::ZERO);
        gemv(ctx, newest.col(0), -tau, earlier.as_ref(), self.overlaps, T::ONE);

        let row = &mut [T::ZERO; GROUP][..a.cols()];
        gemv(ctx, VecMut::from_slice(row), T::ONE, f.as_ref(), self.v.row(0), T::ZERO);
        for (col, entry) in row.iter_mut().enumerate() {
            *entry = a[(0, col)] - *entry;
            a[(0, col)] = *entry;
        }

        if !downdate(norms, measured, row) {
            return;
        }
        for col in 0..a.cols() {
            if is_stale(norms[col], measured[col]) {
                let mut rest = a.col(col).split_at(1).1;
                gemv(ctx, rest.reborrow(), -T::ONE, self.v.row_range(1..rows), f.as_ref().row(col), T::ONE);
                f.row(col).update(|_, _| T::ZERO);
                norms[col] = nrm2(ctx, rest.as_ref());
                measured[col] = norms[col];
            }
        }
    }
}

/// Takes each entry of `row` out of its column's norm, and tells whether any norm has gone stale.
#[inline(always)]
fn downdate<T: Scalar>(norms: &mut [T::Real], measured: &[T::Real], row: &[T]) -> bool {
    let mut any_stale = false;
    for ((norm, &measured), entry) in norms.iter_mut().zip(measured).zip(row) {
        let divisor = if *norm == T::Real::ZERO { 1.0 } else { norm.to_f64() };
        let share = |part: T::Real| (part.to_f64() / divisor).powi(2);
        let left = 1.0 - if T::IS_COMPLEX { share(entry.re()) + share(entry.im()) } else { share(entry.re()) };
        *norm *= T::Real::from_f64(if left > 0.0 { left } else { 0.0 }.sqrt());
        any_stale |= is_stale(*norm, measured);
    }
    any_stale
}

/// Whether cancellation has taken half the digits of the norm's square (Drmač and Bujanović).
#[inline(always)]
fn is_stale<R: Real>(norm: R, measured: R) -> bool {
    (measured > R::ZERO) & (norm <= measured * (R::EPSILON * R::from_f64(0.5)).sqrt().sqrt())
}
