//! Gaussian elimination with partial pivoting in a band.

use std::ops::{ControlFlow, Range};

use super::panels::{self, Panel, Steps};
use crate::blas::level2::{gemv, trsv};
use crate::blas::level3::{gemm, trsm};
use crate::context::Ctx;
use crate::factor;
use crate::kernel::banded::BandedMut;
use crate::matrix::{MatMut, Scalar, Side};

/// Overwrites the band in `array` with U and the multipliers, and gives the first zero pivot.
///
/// The matrix has `rows` rows and `upper` diagonals over the main one. Over them, the array has as many more as there
/// are under it, which need not be set. Row i was exchanged with row `pivots[i]`, in the later columns only.
pub fn lu<T: Scalar>(ctx: Ctx, array: MatMut<T>, rows: usize, upper: usize, pivots: &mut [u32]) -> Option<usize> {
    if pivots.is_empty() {
        return None;
    }
    let above = (array.rows() - 1 + upper) / 2;
    let mut a = BandedMut::new(array, rows, above);
    let upper = upper.min(a.above());
    if a.below() >= ctx.parameters().band_solver.blocked_lu_width {
        let (steps, mut first_zero, mut reach) = (Blocked { upper, cols: a.cols().end }, None, 0);
        let finished = |panel: &Panel<T>| {
            for (pivot, row) in pivots[panel.cols.clone()].iter_mut().zip(panel.pivots) {
                *pivot = panel.cols.start as u32 + row;
            }
            (first_zero, reach) = (first_zero.or(panel.failure), panel.reach.end);
            ControlFlow::Continue(())
        };
        if panels::run(ctx, &steps, a.reborrow(), finished).is_some() {
            steps.clear_fill(&mut a, reach..steps.cols);
            return first_zero;
        }
    }
    ctx.isa().band_lu(a, upper, pivots)
}

struct Blocked {
    upper: usize,
    cols: usize,
}

impl Blocked {
    /// Clears the workspace for U in columns that are reached for the first time.
    fn clear_fill<T: Scalar>(&self, a: &mut BandedMut<T>, cols: Range<usize>) {
        for col in cols {
            let rows = a.rows_of(col).start..col.saturating_sub(self.upper).min(a.rows());
            a.column(rows, col).update(|_, _| T::ZERO);
        }
    }
}

impl<T: Scalar> Steps<T> for Blocked {
    const TAPERS: bool = false;

    fn factor(&self, ctx: Ctx, a: &mut BandedMut<T>, panel: &mut Panel<T>, next_end: usize) {
        let first = panel.cols.start;
        self.clear_fill(a, panel.reach.start..panel.cols.end);
        panel.load(ctx.isa(), a);
        let (entries, pivots) = panel.entries_and_pivots();
        let zero = factor::lu(ctx, entries, pivots);
        let lowest = first + pivots.iter().fold(0, |lowest, &row| lowest.max(row as usize));
        panel.failure = zero.map(|col| first + col);
        panel.reach.end = self.cols.min(lowest + self.upper + 1).max(next_end).max(panel.reach.start);
        // The update wants later exchanges applied to the multipliers, but only without them do they fit the band.
        exchange_multipliers(panel, (0..panel.cols.len()).rev());
        panel.store(ctx.isa(), a);
        exchange_multipliers(panel, 0..panel.cols.len());
    }

    fn update(&self, ctx: Ctx, mut a: BandedMut<T>, panel: &Panel<T>) {
        let (cols, first, width) = (a.cols(), panel.cols.start, panel.cols.len());
        self.clear_fill(&mut a, cols.start.max(panel.reach.start)..cols.end);
        let (pivots, (l11, l21)) = (&panel.pivots[..width], panel.entries().split_at_row(width));
        let whole = cols.start..(first + a.above() + 1).clamp(cols.start, cols.end);
        let mut block = a.block(first..panel.bottom, whole.clone());
        if (0..).zip(pivots).any(|(row, &pivot)| row != pivot) {
            factor::swap_rows(ctx, block.reborrow(), 0, pivots);
        }
        let (mut u12, a22) = block.split_at_row(width);
        trsm(ctx, Side::Left, T::ONE, l11.unit_lower(), u12.reborrow());
        gemm(ctx, a22, -T::ONE, l21, u12.as_ref(), T::ONE);
        // The band ends inside the panel's rows here. The steps before that would find zeros.
        for col in whole.end..cols.end.min(first + width + a.above()) {
            let skipped = col - a.above() - first;
            let mut column = a.column(first + skipped..panel.bottom, col);
            for row in skipped..width {
                let (own, other) = (row - skipped, pivots[row] as usize - skipped);
                (column[own], column[other]) = (column[other], column[own]);
            }
            let (mut u, rest) = column.split_at(width - skipped);
            trsv(ctx, u.reborrow(), l11.block(skipped..width, skipped..width).unit_lower());
            gemv(ctx, rest, -T::ONE, l21.col_range(skipped..width), u.as_ref(), T::ONE);
        }
    }
}

/// Makes the exchange of each of `steps` in the columns before its own.
fn exchange_multipliers<T: Scalar>(panel: &mut Panel<T>, steps: impl Iterator<Item = usize>) {
    let (mut entries, pivots) = panel.entries_and_pivots();
    for step in steps.filter(|&step| pivots[step] as usize != step) {
        (0..step).for_each(|col| entries.swap((step, col), (pivots[step] as usize, col)));
    }
}
