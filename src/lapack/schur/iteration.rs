//! Francis's QR iteration, one bulge at a time. It is for small matrices, and for any when there is no scratch memory.

use std::ops::Range;

use super::pair::{Shifts, standardise};
use super::{Similarity, Unconverged, largest_entry, least_size};
use crate::kernel::Isa;
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// A sweep reaches the vectors in runs of this many reflectors.
pub const RUN: usize = 64;
/// Complex blocks up to this order take one shift at a time, so that their eigenvalues come in the customary order.
const SINGLE_SHIFT_ORDER: usize = 8;
/// After this many sweeps without an eigenvalue, the next takes exceptional shifts.
pub const PATIENCE: usize = 10;
/// After this many, the digits of small eigenvalues are no longer spared. Each time again, more is negligible.
pub const DESPAIR: usize = 4 * PATIENCE;

pub fn iterate<T: Scalar>(isa: Isa, problem: &mut Similarity<T>, range: Range<usize>) -> Result<(), Unconverged> {
    let (mut end, mut sweeps, mut workspace) = (range.end, 0, [[T::ZERO; 3]; RUN]);
    while end > range.start {
        let active = last_unreduced(problem.h.reborrow(), range.start..end, sweeps / DESPAIR);
        if active.len() <= 2 {
            if active.len() == 2 {
                standardise(problem, active.start);
            }
            (end, sweeps) = (active.start, 0);
            continue;
        }
        sweeps += 1;
        let h = problem.h.as_ref();
        if sweeps > 30 * range.len().max(10) || h.get(end - 1, end - 2).is_nan() {
            return Err(Unconverged { end });
        }
        let shifts = choose_shifts(h, active.clone(), sweeps);
        let column_at = |at: usize| match T::IS_COMPLEX && active.len() <= SINGLE_SHIFT_ORDER {
            true => [h.get(at, at) - shifts.near, h.get(at + 1, at), T::ZERO],
            false => shifts.first_column(h, at),
        };
        // Slow progress may mean that the bulge dies of underflow on its way. Then it pays to seek a later start.
        let later = if sweeps > PATIENCE / 2 { active.start + 1..end - 2 } else { 0..0 };
        let first = later.rev().find(|&at| may_start(h, at, column_at(at))).unwrap_or(active.start);
        let column = column_at(first);
        sweep(isa, problem, active, (first, column), &mut workspace);
    }
    Ok(())
}

/// The last block of `range` that has no negligible entry below its diagonal. The one before it is set to zero.
///
/// A stalled iteration may allow some `roundings` of the largest entry of that block.
#[inline(always)]
pub fn last_unreduced<T: Scalar>(mut h: MatMut<T>, range: Range<usize>, roundings: usize) -> Range<usize> {
    let (block, mut least) = (h.as_ref().block(range.clone(), range.clone()), least_size::<T::Real>(range.len()));
    if roundings > 0 {
        let unreduced = last_cut(block, least).unwrap_or(0)..range.len();
        least = least.max(largest_entry(block.block(unreduced.clone(), unreduced)) * allowance(roundings));
    }
    let Some(row) = last_cut(block, least) else { return range };
    h[(range.start + row, range.start + row - 1)] = T::ZERO;
    range.start + row..range.end
}

/// The last row whose entry before the diagonal is negligible.
#[inline(always)]
fn last_cut<T: Scalar>(h: MatRef<T>, least: T::Real) -> Option<usize> {
    let mut row = h.rows().saturating_sub(1);
    while row > 0 && !is_negligible(h, row, least) {
        row -= 1;
    }
    (row > 0).then_some(row)
}

/// So many rounding errors, but never more than stability allows.
pub fn allowance<R: Real>(roundings: usize) -> R {
    R::EPSILON * R::from_f64(roundings.min(6) as f64)
}

/// Ahues and Tisseur's test: dropping the entry before the diagonal must also spare the digits of a small eigenvalue.
#[inline(always)]
fn is_negligible<T: Scalar>(h: MatRef<T>, row: usize, least: T::Real) -> bool {
    let (below, [first, last]) = (h.get(row, row - 1).abs1(), [h.get(row - 1, row - 1), h.get(row, row)]);
    let (diagonal, epsilon) = (first.abs1() + last.abs1(), T::Real::EPSILON);
    let neighbours = || {
        let rows = [row - 1, row + 1].into_iter().filter(|other| (1..h.rows()).contains(other));
        rows.fold(T::Real::ZERO, |sum, other| sum + h.get(other, other - 1).abs1())
    };
    let beside = if diagonal == T::Real::ZERO { neighbours() } else { diagonal };
    let spares_digits = || {
        let (above, gap, last) = (h.get(row - 1, row).abs1(), (first - last).abs1(), last.abs1());
        let scale = below.max(above).max(gap).max(last);
        let product = |x: T::Real, y: T::Real| x.min(y) * (x.max(y) / scale);
        // A reflector sees only the ratios of entries, so no sweep can take one further below its neighbours.
        let attainable = least_size::<T::Real>(h.rows()) * (diagonal + neighbours());
        product(below, above) <= least.max(attainable).max(epsilon * product(gap, last))
    };
    below <= least || (below <= beside * epsilon && spares_digits())
}

/// The shifts for a block that has had so many `sweeps`, this one included, since its last eigenvalue.
#[inline(always)]
pub fn choose_shifts<T: Scalar>(h: MatRef<T>, Range { start, end }: Range<usize>, sweeps: usize) -> Shifts<T> {
    if sweeps.is_multiple_of(2 * PATIENCE) {
        return Shifts::exceptional(h, end - 1, [end - 2, end - 3]);
    } else if sweeps.is_multiple_of(PATIENCE) {
        return Shifts::exceptional(h, start, [start, start + 1]);
    }
    let shifts = Shifts::of_block(h, end - 2);
    if sweeps > PATIENCE && sweeps % PATIENCE == PATIENCE / 2 {
        return shifts.nudged(h.get(end - 2, end - 3).abs1());
    }
    if T::IS_COMPLEX || shifts.spread != T::Real::ZERO { shifts } else { Shifts::twice(shifts.near) }
}

/// Whether a sweep that starts at `at` with this `column` makes only negligible entries in the column before.
fn may_start<T: Scalar>(h: MatRef<T>, at: usize, column: [T; 3]) -> bool {
    let [head, tail] = [column[0].abs1(), column[1].abs1() + column[2].abs1()];
    let beside = (at - 1..at + 2).fold(T::Real::ZERO, |sum, index| sum + h.get(index, index).abs1() * T::Real::EPSILON);
    h.get(at, at - 1).abs1() * (tail / (head + tail)) <= beside * (head / (head + tail))
}

fn sweep<T: Scalar>(
    isa: Isa,
    problem: &mut Similarity<T>,
    active: Range<usize>,
    (first, column): (usize, [T; 3]),
    workspace: &mut [[T; 3]; RUN],
) {
    let updated = if problem.wants_form { 0..problem.h.rows() } else { active.clone() };
    let origin = updated.start;
    for at in (first..active.end - 1).step_by(RUN) {
        let (h, run) =
            (problem.h.block(updated.clone(), updated.clone()), &mut workspace[..RUN.min(active.end - 1 - at)]);
        isa.chase_bulge(h, [at - origin, active.end - origin], (at == first).then_some(column), run);
        isa.reflect_columns(problem.z.col_range(at..active.end), run, false);
        if at == first && first > active.start {
            let [.., tau] = run[0];
            problem.h[(at, at - 1)] *= T::ONE - tau.conj();
        }
    }
}
