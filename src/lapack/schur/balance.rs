//! Balancing: an exact similarity that makes the eigenvalues less sensitive to rounding (Parlett and Reinsch, 1969).
//!
//! Exchanges first isolate the eigenvalues that need no iteration. Powers of two then bring the norm of each other row
//! near that of its column. Those norms include the diagonal, which keeps a nearly triangular matrix from being scaled
//! so far that its vectors lose accuracy (James, Langou and Lowery, 2014).

use std::ops::Range;

use super::{largest_entry, length, scale};
use crate::context::Ctx;
use crate::matrix::{MatMut, Real, Scalar, Side, VecRef};

/// A scaling must shrink the two norms to this share of their sum, which ensures that the sweeps end.
const WORTHWHILE: f64 = 0.95;

/// The similarity D⁻¹·Pᵀ·A·P·D.
pub struct Balance<'a, R> {
    /// The matrix is triangular outside these rows and columns.
    pub active: Range<usize>,
    /// The entries of D inside that range. Outside, the index that each one was exchanged with.
    record: &'a mut [R],
}

impl<'a, R: Real> Balance<'a, R> {
    /// Balances a finite matrix that is not empty, and whose norm is far from overflow. `record` has its order.
    #[inline]
    pub fn new<T: Scalar<Real = R>>(ctx: Ctx, mut a: MatMut<T>, record: &'a mut [R]) -> Self {
        let mut balance = Self { active: 0..a.rows(), record };
        balance.isolate(a.reborrow());
        balance.record[balance.active.clone()].fill(R::ONE);
        let mut may_gain = balance.active.len() > 1;
        while std::mem::take(&mut may_gain) {
            for index in balance.active.clone() {
                may_gain |= balance.rescale(ctx, a.reborrow(), index);
            }
        }
        balance
    }

    /// Moves the rows that hold an eigenvalue alone to the foot, and then such columns to the front.
    fn isolate<T: Scalar>(&mut self, mut a: MatMut<T>) {
        for side in [Side::Right, Side::Left] {
            loop {
                let before = self.active.clone();
                for step in 0..before.len() {
                    let Range { start, end } = self.active;
                    let (index, place, lines) = match side {
                        Side::Right => (before.end - 1 - step, end - 1, a.as_ref().transpose()),
                        Side::Left => (before.start + step, start, a.as_ref()),
                    };
                    if end - start > 1 && is_zero_but_at(lines.col(index).range(start..end), index - start) {
                        exchange_lines(a.reborrow(), index, place);
                        exchange_lines(a.reborrow().transpose(), index, place);
                        self.record[place] = R::from_f64(index as f64);
                        self.active = if side == Side::Right { start..place } else { place + 1..end };
                    }
                }
                if self.active == before {
                    break;
                }
            }
        }
    }

    /// Scales one column up and its row down, or the reverse. Gives false if that would gain too little.
    #[inline]
    fn rescale<T: Scalar<Real = R>>(&mut self, ctx: Ctx, mut a: MatMut<T>, index: usize) -> bool {
        let (n, active, two) = (a.rows(), self.active.clone(), R::from_f64(2.0));
        let column = length(ctx, a.as_ref().col(index).range(active.clone()));
        let row = length(ctx, a.as_ref().row(index).range(active.clone()));
        if column == R::ZERO || row == R::ZERO || (two * column >= row && column < two * row) {
            return false;
        }
        // The line that grows must stay clear of overflow, the other of underflow, and D of both.
        let (ceiling, grows_column, own) = (R::EPSILON / (two * R::MIN_POSITIVE), column < row, index..index + 1);
        let lines = if grows_column { a.as_ref() } else { a.as_ref().transpose() };
        let so_far = if grows_column { self.record[index] } else { R::ONE / self.record[index] };
        let (small, large, highest) = (column.min(row), column.max(row), largest_entry(lines.col_range(own.clone())));
        let is_safe = |power: R| highest.max(so_far).max(R::ONE) * power < ceiling && large / power > R::ONE / ceiling;
        let is_short = |grown: R, shrunk: R| two * grown < shrunk || (!grows_column && two * grown == shrunk);
        let mut power = R::ONE;
        while is_short(small * power, large / power) && is_safe(two * power) {
            power *= two;
        }
        if small * power + large / power >= R::from_f64(WORTHWHILE) * (small + large) {
            return false;
        }
        let (factor, diagonal) = (if grows_column { power } else { R::ONE / power }, a[(index, index)]);
        scale(ctx.isa(), a.block(0..active.end, own.clone()), factor);
        scale(ctx.isa(), a.block(own, active.start..n).transpose(), R::ONE / factor);
        a[(index, index)] = diagonal;
        self.record[index] *= factor;
        true
    }

    /// Turns the balanced matrix's eigenvectors of one `side` into those of the original.
    #[inline]
    pub fn undo<T: Scalar<Real = R>>(&self, side: Side, mut v: MatMut<T>) {
        let factors = &self.record[self.active.clone()];
        for col in 0..if factors.iter().all(|&factor| factor == R::ONE) { 0 } else { v.cols() } {
            let factor = |row: usize| if side == Side::Right { factors[row] } else { R::ONE / factors[row] };
            v.col(col).range(self.active.clone()).update(|row, entry| entry.scale(factor(row)));
        }
        for place in (0..self.active.start).rev().chain(self.active.end..v.rows()) {
            exchange_lines(v.reborrow().transpose(), place, self.record[place].to_f64() as usize);
        }
    }
}

fn exchange_lines<T: Scalar>(mut a: MatMut<T>, first: usize, second: usize) {
    if first != second {
        (0..a.rows()).for_each(|row| a.swap((row, first), (row, second)));
    }
}

#[inline]
fn is_zero_but_at<T: Scalar>(x: VecRef<T>, index: usize) -> bool {
    x.iter().enumerate().all(|(at, entry)| at == index || entry == T::ZERO)
}
