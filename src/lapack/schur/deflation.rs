//! Aggressive early deflation, after Braman, Byers and Mathias (2002).
//!
//! The Schur form of a window at the foot of H turns the entry to its left into a column, the spike. An eigenvalue whose
//! entry there is negligible has converged, long before H's subdiagonal shows it. The others make good shifts.

use std::ops::Range;

use super::exchange::exchange;
use super::hessenberg::Elimination;
use super::iteration::iterate;
use super::pair::{Shifts, standardise};
use super::{Similarity, blocks_upwards, joins, least_size};
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// A block whose spike is this many times too large is not worth moving to the foot, where the true test is made.
pub const HOPELESS: f64 = 1e4;

pub struct Window<'a, T> {
    /// The column to its left, and then the window.
    pub bordered: MatMut<'a, T>,
    /// It receives the transformation.
    pub basis: MatMut<'a, T>,
    /// As long as the window.
    pub spare: &'a mut [T],
}

impl<T: Scalar> Window<'_, T> {
    /// Gives the number of eigenvalues that have converged, and passes each pair of the others to `offer`, best first.
    ///
    /// If some have, they lie at the foot, and the rest is a Hessenberg matrix again. If none has, all is left in disorder.
    pub fn deflate(mut self, ctx: Ctx, offer: &mut dyn FnMut(Shifts<T>)) -> usize {
        let (order, link) = (self.basis.rows(), self.bordered[(0, 0)]);
        self.basis.update(|row, col, _| if row == col { T::ONE } else { T::ZERO });
        let mut problem =
            Similarity { h: self.bordered.col_range(1..order + 1), z: self.basis.reborrow(), wants_form: true };
        if iterate(ctx.isa(), &mut problem, 0..order).is_err() {
            return 0;
        }
        let kept = gather_converged(ctx.isa(), &mut problem, link.abs1());
        pair_up(problem.h.as_ref(), kept, offer);
        if kept < order {
            let spike = self.basis.as_ref().row(0);
            self.bordered.col(0).update(|row, _| if row < kept { spike.get(row).conj() * link } else { T::ZERO });
            (0..kept.saturating_sub(1)).for_each(|col| self.clear_column(ctx, col, kept));
        }
        order - kept
    }

    /// One step of the reduction of the first `kept` rows to Hessenberg form.
    fn clear_column(&mut self, ctx: Ctx, col: usize, kept: usize) {
        let (mut done, mut rest) = self.bordered.row_range(0..kept).split_at_col(col + 1);
        let step = Elimination::new(ctx, done.block(col..kept, col..col + 1));
        step.apply_left(rest.row_range(col..kept), self.spare);
        step.apply_right(rest.col_range(0..kept - col), self.spare);
        step.apply_right(self.basis.col_range(col..kept), self.spare);
        step.finish().range(1..kept - col).update(|_, _| T::ZERO);
    }
}

/// Moves the blocks that have converged to the foot, and gives the number of rows above them.
fn gather_converged<T: Scalar>(isa: Isa, problem: &mut Similarity<T>, link: T::Real) -> usize {
    let order = problem.h.rows();
    let is_within = |problem: &Similarity<T>, block: Range<usize>, factor: f64| {
        let h = problem.h.as_ref();
        let size = match block.len() {
            1 => h.get(block.start, block.start).abs1(),
            _ => {
                let Shifts { far, near, spread } = Shifts::of_block(h, block.start);
                far.abs1().min(near.abs1()) + spread
            }
        };
        let size = if size == T::Real::ZERO { link } else { size };
        let bound = (size * T::Real::EPSILON).max(least_size(order)) * T::Real::from_f64(factor);
        block.into_iter().all(|col| problem.z[(0, col)].abs1() * link <= bound)
    };
    let (mut kept, mut untried) = (order, order);
    while untried > 0 {
        let size = 1 + usize::from(joins(problem.h.as_ref(), untried - 1));
        untried -= size;
        let mut at = untried;
        if !is_within(problem, at..at + size, HOPELESS) {
            continue;
        }
        while at + size < kept {
            let next = 1 + usize::from(joins(problem.h.as_ref(), at + size + 1));
            if !exchange(isa, problem, at, [size, next]) {
                break;
            }
            at += next;
        }
        if at + size == kept && is_within(problem, at..kept, 1.0) {
            kept = at;
            if size == 2 {
                standardise(problem, at);
            }
        }
    }
    kept
}

fn pair_up<T: Scalar>(t: MatRef<T>, kept: usize, offer: &mut dyn FnMut(Shifts<T>)) {
    let mut single = None;
    for block in blocks_upwards(t, 0..kept) {
        let near = t.get(block.start, block.start);
        if block.len() == 2 {
            offer(Shifts::of_block(t, block.start));
        } else if let Some(far) = single.take() {
            offer(Shifts { far, ..Shifts::twice(near) });
        } else {
            single = Some(near);
        }
    }
}
