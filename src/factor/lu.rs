//! P·A = L·U, with partial pivoting.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use super::program::{self, Panel, Steps, panel_buffers, panel_width};
use super::tall::lu_leaf;
use super::tiny_lu;
use crate::blas::level3::{gemm, multiply_packed, pack_shared, solve_in_turn, suits_one_pass, tile_aligned_half, trsm};
use crate::context::Ctx;
use crate::kernel::Update;
use crate::machine::Scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Side, TINY_ORDER};
use crate::tuning::Routine;

/// Overwrites `a`, which has contiguous columns, with L and U. Row i was exchanged with row `pivots[i]`.
///
/// Gives the first column whose pivot is exactly zero; the factorization is complete all the same.
#[inline(always)]
pub fn lu<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
    let (m, n) = (a.rows(), a.cols());
    assert!(pivots.len() == m.min(n) && u32::try_from(m).is_ok());
    // A row is a U already.
    if m == 1 && n > 0 {
        pivots[0] = 0;
        return (a[(0, 0)] == T::ZERO).then_some(0);
    }
    if (2..=TINY_ORDER).contains(&m) && (m == n || (m < n && ctx.for_bytes(m * n * size_of::<T>()).threads() == 1)) {
        tiny_lu::of_few_rows(a.reborrow(), pivots)
    } else if m > n && m * n <= ctx.parameters().lu.scalar_entries {
        tiny_lu::of_short_columns(a.reborrow(), pivots)
    } else if n == 1
        && ctx.is_tiny::<T>([m, 1, 1])
        && let (Some(column), [pivot_row]) = (a.col(0).as_slice(), &mut *pivots)
    {
        tiny_lu::of_column(ctx.isa(), column, pivot_row)
    } else if is_small(ctx, a.as_ref()) {
        ctx.isa().small_lu(a.reborrow(), pivots)
    } else {
        in_steps(ctx, a.reborrow(), pivots)
    }
}

/// As [`lu`], for a matrix that no single kernel takes.
#[inline(never)]
fn in_steps<T: Scalar>(ctx: Ctx, a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
    let (m, n, rank) = (a.rows(), a.cols(), pivots.len());
    if m < n && suits_one_pass(ctx, a.as_ref()) {
        let (mut square, rest) = a.split_at_col(m);
        let first_zero = lu(ctx, square.reborrow(), pivots);
        if m > 0 {
            solve_in_turn(ctx, pivots, &[square.as_ref().unit_lower()], rest);
        }
        return first_zero;
    }
    if ctx.is_tiny::<T>([m, n, rank.div_ceil(3)]) {
        return recursive(ctx.sequential(), a, pivots);
    }
    let plan = ctx.plan::<T>(Routine::Getrf, [m, n, rank]);
    let (ctx, width) = (ctx.with_threads(plan.threads), panel_width(plan.panel, rank));
    // A tall matrix is nearly all panel, so there the threads go inside the recursion.
    if plan.threads > 1
        && rank > 2 * width
        && m <= 8 * n
        && let Some(mut buffers) = panel_buffers(ctx, ctx.isa().packed_left_len::<T>(m, width))
    {
        return blocked(ctx, a, pivots, width, &mut buffers);
    }
    recursive(ctx, a, pivots)
}

/// Whether one kernel call takes all of `a`. A narrow panel needs no copy, and many extra columns are better solved for.
#[inline(always)]
fn is_small<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> bool {
    // Columns that do not stay in the registers repay the copy later.
    let (limits, aspect) = (&ctx.parameters().lu, if ctx.isa().fits_masked(a) { 4 } else { 2 });
    a.rows() <= limits.small_rows.min(aspect * a.cols())
        && a.cols() <= a.rows() + limits.small_extra_cols
        && ctx.isa().fits_small_lu(a)
}

fn recursive<T: Scalar>(ctx: Ctx, a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
    let rank = pivots.len();
    if rank == 0 {
        return None;
    }
    if is_small(ctx, a.as_ref()) {
        return ctx.isa().small_lu(a, pivots);
    }
    if rank == a.cols() && rank <= ctx.parameters().lu.leaf {
        return lu_leaf(ctx, a, pivots);
    }
    let half = if rank <= ctx.parameters().lu.leaf { rank } else { tile_aligned_half::<T>(ctx, rank) };
    let ((mut left, mut right), (left_pivots, right_pivots)) = (a.split_at_col(half), pivots.split_at_mut(half));
    let left_zero = recursive(ctx, left.reborrow(), left_pivots);
    swap_rows(ctx, right.reborrow(), 0, left_pivots);
    let ((l11, mut l21), (mut u12, mut a22)) = (left.split_at_row(half), right.split_at_row(half));
    trsm(ctx, Side::Left, T::ONE, l11.as_ref().unit_lower(), u12.reborrow());
    gemm(ctx, a22.reborrow(), -T::ONE, l21.as_ref(), u12.as_ref(), T::ONE);
    let right_zero = recursive(ctx, a22, right_pivots);
    swap_rows(ctx, l21.reborrow(), 0, right_pivots);
    right_pivots.iter_mut().for_each(|pivot| *pivot += half as u32);
    left_zero.or(right_zero.map(|col| col + half))
}

/// For each i in turn, exchanges row `first + i` of `a` with row `pivots[i]`.
#[inline]
pub fn swap_rows<T: Scalar>(ctx: Ctx, a: MatMut<T>, first: usize, pivots: &[u32]) {
    let ctx = ctx.for_bytes(2 * pivots.len() * a.cols() * size_of::<T>());
    if ctx.threads() == 1 {
        return ctx.isa().swap_rows(a, first, pivots);
    }
    let width = a.cols().div_ceil(ctx.threads());
    ctx.for_each(a.col_chunks(width), |columns| ctx.isa().swap_rows(columns, first, pivots));
}

fn blocked<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    pivots: &mut [u32],
    width: usize,
    buffers: &mut [Scratch<T>],
) -> Option<usize> {
    let steps = Blocked { first_zero: OnceLock::new() };
    program::run(ctx, &steps, a.reborrow(), pivots, width, buffers);
    // Left for last, the swaps to the left of each panel visit each column once.
    let (rank, strip) = (pivots.len(), width.div_ceil((4 * ctx.threads() * width).div_ceil(pivots.len())));
    let strips = a.col_range(0..rank).col_chunks(width).enumerate().flat_map(|(index, columns)| {
        let later = index * width + columns.cols();
        columns.col_chunks(strip).map(move |columns| (later, columns))
    });
    ctx.for_each(strips, |(later, columns)| ctx.isa().swap_rows(columns, later, &pivots[later..]));
    steps.first_zero.into_inner()
}

struct Blocked {
    first_zero: OnceLock<usize>,
}

impl<T: Scalar> Steps<T> for Blocked {
    type Extra = u32;

    fn panel(&self, ctx: Ctx, first: usize, block: MatMut<T>, pivots: &mut [u32], packed: &mut [T]) -> ControlFlow<()> {
        let mut panel = block.split_at_row(first).1;
        if let Some(col) = recursive(ctx, panel.reborrow(), pivots) {
            self.first_zero.get_or_init(|| first + col);
        }
        pivots.iter_mut().for_each(|pivot| *pivot += first as u32);
        pack_shared(ctx, panel.as_ref().split_at_row(pivots.len()).1, packed);
        ControlFlow::Continue(())
    }

    fn update(&self, ctx: Ctx, pieces: usize, panel: &Panel<T, u32>, _: usize, mut block: MatMut<T>) {
        let (isa, rows) = (ctx.isa(), panel.first..panel.first + panel.extra.len());
        let (l11, l21) = panel.columns.split_at_row(rows.start).1.split_at_row(rows.len());
        let strip = block.cols().div_ceil(pieces).next_multiple_of(isa.tile::<T>().rows);
        ctx.share(block.reborrow().col_chunks(strip), |mut columns| {
            isa.swap_rows(columns.reborrow(), rows.start, panel.extra);
            trsm(ctx.sequential(), Side::Left, T::ONE, l11.unit_lower(), columns.row_range(rows.clone()));
        });
        let (u12, a22) = block.split_at_row(rows.start).1.split_at_row(rows.len());
        multiply_packed(
            ctx,
            pieces,
            a22,
            Update::new(-T::ONE, T::ONE),
            isa.packed_left(l21, panel.packed),
            u12.as_ref(),
        );
    }
}
