//! What the blocked factorizations of a wide band share.
//!
//! A panel is a trapezoid, so it is factored in a copy that zeros make rectangular. It changes only the window of
//! columns that the band reaches from it. A step is short, so a few threads go in lockstep: the first updates and
//! factors the next panel while the others update the rest of the window.

use std::ops::{ControlFlow, Range};

use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::kernel::banded::BandedMut;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar};

/// The most columns in a panel.
pub const MAX_WIDTH: usize = 64;

pub struct Panel<'a, T> {
    workspace: MatMut<'a, T>,
    pub cols: Range<usize>,
    /// The end of its rows, which start with its columns.
    pub bottom: usize,
    /// The end of the columns that the panel before changed, and the end of this one's.
    pub reach: Range<usize>,
    /// Rows of the panel, counted from its first.
    pub pivots: [u32; MAX_WIDTH],
    /// The first column of the matrix whose pivot in this panel is of no use.
    pub failure: Option<usize>,
}

/// The bodies of a factorization.
pub trait Steps<T: Scalar>: Sync {
    /// Whether an update stops at the diagonal, so that later columns take less work.
    const TAPERS: bool;

    /// Factors the panel's columns of `a`, and sets the end of its reach. That includes the next panel, up to `next_end`.
    fn factor(&self, ctx: Ctx, a: &mut BandedMut<T>, panel: &mut Panel<T>, next_end: usize);

    /// Applies a factored panel to some columns of its window.
    fn update(&self, ctx: Ctx, a: BandedMut<T>, panel: &Panel<T>);
}

/// Factors `a` for as long as `finished`, which sees each panel, says so. Without scratch memory it does nothing.
pub fn run<T: Scalar, S: Steps<T>>(
    ctx: Ctx,
    steps: &S,
    mut a: BandedMut<T>,
    mut finished: impl FnMut(&Panel<T>) -> ControlFlow<()> + Send,
) -> Option<()> {
    let (limits, below, rank) = (&ctx.parameters().band_solver, a.below(), a.rows().min(a.cols().end));
    let ctx = ctx.for_flops::<T>(rank as f64 * (below * below) as f64);
    // In a very wide band, a large team is better used inside each product.
    let is_shared = ctx.threads() > limits.team_threads && below >= limits.shared_width;
    let team =
        if is_shared { 1 } else { (below / limits.thread_width).clamp(1, ctx.threads().min(limits.team_threads)) };
    let width = (below / (4 * team.max(2)) / 8 * 8).max(limits.least_panel).min(limits.panel).min(below);
    let stride = compact_stride::<T>(below + width);
    let mut workspace = scratch::<T>(2 * stride * width)?;
    let (first, second) = MatMut::from_columns(&mut workspace, below + width, 2 * width, stride).split_at_col(width);
    let (mut current, mut next) = (&mut Panel::new(first), &mut Panel::new(second));
    let alone = if is_shared { ctx } else { ctx.sequential() };
    let factor = |a: &mut BandedMut<T>, panel: &mut Panel<T>, first: usize, reached: usize| {
        let end = rank.min(first + width);
        (panel.cols, panel.bottom, panel.reach) = (first..end, a.rows().min(end + below), reached..reached);
        if first < rank {
            steps.factor(alone, a, panel, rank.min(end + width));
        }
    };
    factor(&mut a, current, 0, 0);
    ctx.with_threads(team).in_lockstep(|team| {
        while !current.cols.is_empty() && finished(current).is_continue() {
            let mut window = a.col_range(current.cols.end..current.reach.end);
            let (len, threads) = (window.cols().len(), team.threads());
            let lead = width * limits.panel_percent / 100;
            let (mut taken, mut leader) = (0, Some(&mut *next));
            let parts = (1..threads + 1).map(|part| {
                let edge = part_end(len, [part, threads], width, lead, S::TAPERS);
                (window.take_cols(edge - std::mem::replace(&mut taken, edge)), leader.take())
            });
            team.step(parts, |(mut part, next)| {
                if !part.cols().is_empty() {
                    steps.update(alone, part.reborrow(), current);
                }
                if let Some(next) = next {
                    factor(&mut part, next, current.cols.end, current.reach.end);
                }
            });
            std::mem::swap(&mut current, &mut next);
        }
    });
    Some(())
}

/// Where the first `part` of `parts` end, in a window of `len` columns.
///
/// The first has at least the next panel's `width`, and besides them the work of `lead` whole columns.
fn part_end(len: usize, [part, parts]: [usize; 2], width: usize, lead: usize, tapers: bool) -> usize {
    const GRANULE: f64 = 4.0;
    if part == parts || len <= width {
        return len;
    }
    let whole = len as f64;
    let work_of = |cols: f64| if tapers { cols - cols * cols / (2.0 * whole) } else { cols };
    let first = ((work_of(whole) + lead as f64) / parts as f64 - lead as f64).max(work_of(width as f64));
    let work = first + (work_of(whole) - first) * (part - 1) as f64 / (parts - 1) as f64;
    let cols = if tapers { whole - (whole * (whole - 2.0 * work)).max(0.0).sqrt() } else { work };
    (((cols / GRANULE).round() * GRANULE) as usize).clamp(width, len)
}

impl<'a, T: Scalar> Panel<'a, T> {
    fn new(workspace: MatMut<'a, T>) -> Self {
        Self { workspace, cols: 0..0, bottom: 0, reach: 0..0, pivots: [0; MAX_WIDTH], failure: None }
    }

    pub fn entries(&self) -> MatRef<'_, T> {
        self.workspace.as_ref().block(0..self.bottom - self.cols.start, 0..self.cols.len())
    }

    pub fn entries_and_pivots(&mut self) -> (MatMut<'_, T>, &mut [u32]) {
        let width = self.cols.len();
        (self.workspace.block(0..self.bottom - self.cols.start, 0..width), &mut self.pivots[..width])
    }

    /// Copies the panel's entries from `a`, with zeros under the band.
    pub fn load(&mut self, isa: Isa, a: &mut BandedMut<T>) {
        let (first, bottom) = (self.cols.start, self.bottom);
        for col in self.cols.clone() {
            self.workspace.col(col - first).range(a.rows_of(col).end - first..bottom - first).update(|_, _| T::ZERO);
        }
        self.exchange(a, |band, copy| copy_block(isa, copy, band.as_ref()));
    }

    pub fn store(&mut self, isa: Isa, a: &mut BandedMut<T>) {
        self.exchange(a, |band, copy| copy_block(isa, band, copy.as_ref()));
    }

    /// Visits blocks that cover the panel's entries, in the band and in the copy. They run along the band's storage.
    #[inline(always)]
    fn exchange(&mut self, a: &mut BandedMut<T>, visit: impl Fn(MatMut<T>, MatMut<T>)) {
        let (Range { start: first, end }, below, above) = (self.cols.clone(), a.below(), a.above());
        let (by_cols, bottom) = (a.has_contiguous_cols(), self.bottom);
        let mut both = |rows: Range<usize>, cols: Range<usize>| {
            let copy = self.workspace.block(rows.start - first..rows.end - first, cols.start - first..cols.end - first);
            visit(a.block(rows, cols), copy);
        };
        if by_cols {
            for col in first..end {
                both(col.saturating_sub(above).max(first)..bottom.min(col + below + 1), col..col + 1);
            }
            return;
        }
        let whole = end..bottom.min(first + below + 1).max(end);
        both(whole.clone(), first..end);
        for row in (first..end).chain(whole.end..bottom) {
            both(row..row + 1, row.saturating_sub(below).max(first)..end.min(row + above + 1));
        }
    }
}

#[inline(always)]
fn copy_block<T: Scalar>(isa: Isa, mut to: MatMut<T>, from: MatRef<T>) {
    if from.rows() == 1 {
        (0..from.cols()).for_each(|col| to[(0, col)] = from.get(0, col));
    } else if from.cols() == 1
        && let Some((to, from)) = to.col(0).as_slice().zip(from.col(0).stored_slice())
    {
        to.copy_from_slice(from);
    } else {
        isa.copy(to, from);
    }
}
