//! Moler and Stewart's QZ iteration, one bulge at a time. It is for small pencils, and for any without scratch memory.
//!
//! It is the QR iteration on H·T⁻¹, of which only corners are ever formed. H and T are of size 1.

use std::ops::Range;

use super::Equivalence;
use super::turns::clear_left;
use crate::kernel::Isa;
use crate::lapack::schur::iteration::{DESPAIR, PATIENCE, RUN, allowance, choose_shifts};
use crate::lapack::schur::pair::Shifts;
use crate::lapack::schur::{Unconverged, least_size};
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// See [`find_infinite`] for `noise`.
pub fn iterate<T: Scalar>(
    isa: Isa,
    problem: &mut Equivalence<T>,
    range: Range<usize>,
    noise: T::Real,
) -> Result<(), Unconverged> {
    let (mut end, mut sweeps) = (range.end, 0);
    while end > range.start {
        let active = last_unreduced(problem.h.reborrow(), range.start..end, sweeps / DESPAIR);
        if active.len() <= 2 {
            problem.finish(isa, active.clone(), noise);
            (end, sweeps) = (active.start, 0);
        } else if let Some(index) = find_infinite(problem.t.as_ref(), active.clone(), noise) {
            problem.deflate_infinite(isa, active, index);
        } else if sweeps >= 30 * range.len().max(10) || problem.h[(end - 1, end - 2)].is_nan() {
            return Err(Unconverged { end });
        } else {
            sweeps += 1;
            let quotient = |block| Quotient::new(problem.h.as_ref(), problem.t.as_ref(), block, noise);
            let head = quotient(active.start..active.start + 3);
            let shifts = match sweeps % (2 * PATIENCE) {
                PATIENCE => choose_shifts(head.view(), 0..3, sweeps),
                _ => choose_shifts(quotient(end - 3..end).view(), 0..3, sweeps),
            };
            sweep(isa, problem, active, shifts.first_column(head.view(), 0));
        }
    }
    Ok(())
}

/// The last block of `range` that has no negligible entry below the diagonal of H. The one before it is set to zero.
///
/// A stalled iteration may allow some `roundings` of the largest entry of H.
pub fn last_unreduced<T: Scalar>(mut h: MatMut<T>, range: Range<usize>, roundings: usize) -> Range<usize> {
    let (block, epsilon) = (h.as_ref().block(range.clone(), range.clone()), T::Real::EPSILON);
    let least = least_size::<T::Real>(range.len()).max(allowance(roundings));
    let is_negligible = |&row: &usize| {
        let mut beside = block.get(row - 1, row - 1).abs1() + block.get(row, row).abs1();
        if beside == T::Real::ZERO {
            let rows = [row - 1, row + 1].into_iter().filter(|other| (1..range.len()).contains(other));
            beside = rows.fold(beside, |sum, other| sum + block.get(other, other - 1).abs1());
        }
        let below = block.get(row, row - 1).abs1();
        below <= least || below <= beside * epsilon
    };
    let Some(row) = (1..range.len()).rev().find(is_negligible) else { return range };
    h[(range.start + row, range.start + row - 1)] = T::ZERO;
    range.start + row..range.end
}

/// A diagonal entry of T that is no larger than `noise` stands for an infinite eigenvalue. This is the one that is
/// quickest to deflate.
pub fn find_infinite<T: Scalar>(t: MatRef<T>, active: Range<usize>, noise: T::Real) -> Option<usize> {
    std::iter::once(active.end - 1).chain(active).find(|&index| t.get(index, index).abs1() <= noise)
}

/// A diagonal block of H times the inverse of that of T, of order 3 at most.
pub struct Quotient<T>([[T; 3]; 3]);

impl<T: Scalar> Quotient<T> {
    /// Errors in it only slow the iteration down, so pivots are raised to `noise`.
    pub fn new(h: MatRef<T>, t: MatRef<T>, block: Range<usize>, noise: T::Real) -> Self {
        let (h, t, mut columns) =
            (h.block(block.clone(), block.clone()), t.block(block.clone(), block), [[T::ZERO; 3]; 3]);
        for col in 0..h.cols() {
            let pivot = if t.get(col, col).abs1() > noise { t.get(col, col) } else { T::from_real(noise) };
            let inverse = T::ONE.divide(pivot);
            for row in 0..h.rows().min(col + 2) {
                let rest = (0..col).fold(h.get(row, col), |rest, k| rest - columns[k][row] * t.get(k, col));
                columns[col][row] = rest * inverse;
            }
        }
        Self(columns)
    }

    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_columns(self.0.as_flattened(), 3, 3, 3)
    }

    /// The eigenvalues of one of order 2.
    pub fn shifts(&self) -> Shifts<T> {
        Shifts::of_block(self.view(), 0)
    }
}

impl<T: Scalar> Equivalence<'_, T> {
    /// Takes a block of order 1 or 2 to its Schur form.
    pub(super) fn finish(&mut self, isa: Isa, block: Range<usize>, noise: T::Real) {
        if block.len() == 2 {
            self.standardise(isa, block.start, noise);
        }
        for index in block {
            if self.t[(index, index)].abs1() <= noise {
                self.t[(index, index)] = T::ZERO;
            }
        }
    }

    /// Clears the diagonal entry `index` of T, and splits it off: where it is if that is the foot, or else at the head.
    pub(super) fn deflate_infinite(&mut self, isa: Isa, active: Range<usize>, index: usize) {
        self.t[(index, index)] = T::ZERO;
        if index + 1 == active.end {
            let turn = clear_left(self.h[(index, index - 1)], self.h[(index, index)]).1;
            self.turn_columns(isa, active, index - 1, turn);
            self.h[(index, index - 1)] = T::ZERO;
            return;
        }
        for at in (active.start..index).rev() {
            self.turn_columns(isa, active.clone(), at, clear_left(self.t[(at, at)], self.t[(at, at + 1)]).1);
            self.t[(at, at)] = T::ZERO;
            self.clear_in_h(isa, active.clone(), at + 1, at);
        }
        self.clear_in_h(isa, active.clone(), active.start, active.start);
    }
}

fn sweep<T: Scalar>(isa: Isa, problem: &mut Equivalence<T>, active: Range<usize>, column: [T; 3]) {
    let (updated, mut workspace) = (problem.reach(active.clone()), [[[T::ZERO; 3]; RUN]; 2]);
    for at in (active.start..active.end - 1).step_by(RUN) {
        let [left, right] = workspace.each_mut().map(|run| &mut run[..RUN.min(active.end - 1 - at)]);
        let (limits, start) =
            ([at - updated.start, active.end - updated.start], (at == active.start).then_some(column));
        isa.chase_pencil_bulge(problem.blocks(updated.clone()), limits, start, [left, right]);
        isa.reflect_columns(problem.q.col_range(at..active.end), left, false);
        isa.reflect_columns(problem.z.col_range(at..active.end), right, false);
    }
}
