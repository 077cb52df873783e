//! The factorization.

use super::lower::{FullLower, Lower};
use super::oriented::Oriented;
use super::panel::Panel;
use super::pivot::{Pivot, Pivoting, Pivots};
use super::storage::{Columns, Packed, Storage};
use crate::context::Ctx;
use crate::kernel::{BlockPivot, MAX_MASKED_ROWS};
use crate::lapack::{Indices, Singular};
use crate::machine::scratch;
use crate::matrix::{MatMut, Part, Scalar, Symmetry, TINY_ORDER, Uplo, VecMut, unrolled, with_constant_order};
use crate::tuning::Panelled;

/// Overwrites the triangle of `a` that `pivots` was made for with L and D, as LAPACK's `sytrf` and `hetrf` do.
///
/// An error names the first pivot that was zero or NaN; the factorization is complete all the same.
pub fn factor<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
) -> Result<(), Singular> {
    let n = a.rows();
    if (1..=TINY_ORDER).contains(&n) {
        return factor_tiny(ctx, a, symmetry, pivots);
    }
    let width = (n > in_place_order::<T>(ctx)).then(|| ctx.panel_width::<T>(Panelled::Sytrf, [n; 3]).clamp(2, n));
    let mut buffer = width.and_then(|width| ctx.shared_scratch::<T>(Oriented::workspace_len::<T>(n, 2 * width)));
    factor_in(ctx, a, symmetry, pivots, buffer.as_deref_mut().unwrap_or_default())
}

/// The textbook steps, written out for each order.
#[inline(always)]
fn factor_tiny<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
) -> Result<(), Singular> {
    let Lower { a, is_hermitian, blas } =
        FullLower::new(Oriented { ctx, is_reversed: pivots.is_reversed }, a, symmetry);
    with_constant_order(
        a,
        Part::triangle(Uplo::Lower),
        #[inline(always)]
        |a| {
            let (n, mut lower, mut outcome, mut next) = (a.rows(), Lower { a, is_hermitian, blas }, Ok(()), 0);
            unrolled!(col in 0..TINY_ORDER, while col < n, {
                if col == next {
                    next = record(pivots, &mut outcome, col, lower.eliminate_inline(col, pivots.pivoting));
                }
            });
            outcome
        },
    )
}

/// Up to this order, a panel's calls to the kernels cost more than they save.
fn in_place_order<T: Scalar>(ctx: Ctx) -> usize {
    ctx.parameters().ldl.in_place_order / if T::IS_COMPLEX { 2 } else { 1 }
}

/// Works in panels as wide as `workspace` allows, or else in place.
pub fn factor_in<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
    workspace: &mut [T],
) -> Result<(), Singular> {
    let (n, blas) = (a.rows(), Oriented { ctx, is_reversed: pivots.is_reversed });
    let (mut lower, mut outcome) = (FullLower::new(blas, a, symmetry), Ok(()));
    let (width, mut col) = (workspace.len() / Oriented::workspace_len::<T>(n, 2), 0);
    let mut may_finish = pivots.pivoting == Pivoting::BunchKaufman && n <= ctx.parameters().ldl.small_order;
    while col < n {
        if may_finish
            && let rest = lower.a.block(col..n, col..n)
            && ctx.isa().fits_masked(rest.as_ref())
        {
            if finish_small(ctx, rest, symmetry, pivots, col) {
                break;
            }
            may_finish = false;
        }
        if width < 2 || n - col <= in_place_order::<T>(ctx) {
            col = record(pivots, &mut outcome, col, lower.eliminate_in_place(col, pivots.pivoting));
            continue;
        }
        let (l, w) = blas.matrix(workspace, n, 2 * width).split_at_col(width);
        let mut panel = Panel::new(ctx, col, l, w);
        let (pivots, outcome) = (&pivots, &mut outcome);
        col = panel.factor(&mut lower, pivots.pivoting, |col, pivot| record(*pivots, outcome, col, pivot));
        panel.update_trailing(&mut lower, col);
    }
    outcome
}

/// Factors `rest`, which starts at row and column `first`, in one kernel call. False if a pivot needs more care.
fn finish_small<T: Scalar>(
    ctx: Ctx,
    rest: MatMut<T>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
    first: usize,
) -> bool {
    let blocks = &mut [BlockPivot::default(); MAX_MASKED_ROWS][..rest.rows()];
    let is_factored = ctx.isa().small_ldl(rest, symmetry, blocks);
    for (col, block) in (first..).zip(&*blocks).filter(|(_, block)| is_factored && block.order > 0) {
        let (order, partner) = (block.order.into(), first + usize::from(block.partner));
        pivots.record(Pivot { order, ..Pivot::single(col, partner) });
    }
    is_factored
}

/// As [`factor`], in packed storage. All but small matrices are factored in a full copy, if there is room for one.
pub fn factor_packed<T: Scalar>(
    ctx: Ctx,
    Packed { entries, order: n }: Packed<VecMut<T>>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
) -> Result<(), Singular> {
    let blas = Oriented { ctx, is_reversed: pivots.is_reversed };
    let mut a = Packed { entries: if blas.is_reversed { entries.reverse() } else { entries }, order: n };
    let Some(mut workspace) =
        (2 * n > in_place_order::<T>(ctx)).then(|| scratch(Oriented::workspace_len::<T>(n, n))).flatten()
    else {
        let (mut lower, mut outcome, mut col) =
            (Lower { a, is_hermitian: symmetry == Symmetry::Hermitian, blas }, Ok(()), 0);
        while col < n {
            col = record(pivots, &mut outcome, col, lower.eliminate_in_place(col, pivots.pivoting));
        }
        return outcome;
    };
    let mut full = blas.matrix(&mut workspace, n, n);
    (0..n).for_each(|col| blas.copy(full.col(col).range(col..n), a.columns().below(col, col)));
    let outcome =
        factor(ctx, if blas.is_reversed { full.reborrow().reverse() } else { full.reborrow() }, symmetry, pivots);
    for col in 0..n {
        let place = a.position(col, col)..a.position(n, col);
        blas.copy(a.entries.range(place), full.as_ref().below(col, col));
    }
    outcome
}

/// Notes the pivot that starts at `col`, or that there is none, and gives the next column.
#[inline(always)]
fn record(pivots: Pivots<impl Indices>, outcome: &mut Result<(), Singular>, col: usize, pivot: Option<Pivot>) -> usize {
    if pivot.is_none() {
        *outcome = outcome.and(Err(Singular { col: pivots.turned(col) }));
    }
    let pivot = pivot.unwrap_or(Pivot::single(col, col));
    pivots.record(pivot);
    pivot.end()
}
