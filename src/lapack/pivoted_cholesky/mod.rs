//! Pᵀ·A·P = L·Lᴴ for a positive semidefinite A, with the largest diagonal entry as each pivot.
//!
//! Each panel is followed by one update of the rest. Its pivots are forecast if they can be, and else searched for.

mod forecast;
mod search;

use std::ops::Range;

use self::forecast::Forecast;
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::rank_k;
use crate::kernel::Isa;
use crate::lapack::copies::copy_shared;
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar, Symmetry, Uplo, VecRef};

/// Overwrites the first columns of the lower triangle of `a` with those of L, and gives their number, the rank.
///
/// It stops at a later pivot that is not above `tolerance`; a negative one stands for the rounding errors. Column i
/// of the result was column `order[i]` of A. `work` has room for two columns.
pub fn pivoted_cholesky<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    tolerance: T::Real,
    order: &mut [u32],
    work: &mut [T::Real],
) -> usize {
    let (limits, n) = (&ctx.parameters().pivoted_cholesky, a.rows());
    if n == 0 {
        return 0;
    }
    let (diagonal, labels) = work.split_at_mut(n);
    (0..n).for_each(|row| (diagonal[row], labels[row]) = (a[(row, row)].re(), T::Real::from_f64(row as f64)));
    let largest = diagonal[largest_at(ctx.isa(), diagonal)];
    let has_pivot = largest > T::Real::ZERO;
    let noise = T::Real::from_f64(n as f64 / 2.0) * T::Real::EPSILON;
    let tolerance = if tolerance < T::Real::ZERO { noise * largest } else { tolerance };
    let (width, stride) = (limits.panel.min(n), compact_stride::<T>(n));
    let mut workspace = scratch::<T>(stride * width);
    let mut forecast = Forecast::new(ctx, n, width);
    let (mut panels, mut rank) = (Vec::new(), 0);
    while has_pivot && rank < n {
        let (mut rest, cols) = (a.block(rank..n, rank..n), width.min(n - rank));
        let mut copy =
            workspace.as_deref_mut().map(|workspace| MatMut::from_columns(workspace, n - rank, cols, stride));
        let exchanges = &mut order[rank..rank + cols];
        let mut pivots = Pivots { diagonal: &mut diagonal[rank..], tolerance, exchanges, is_first: rank == 0 };
        let foreseen = forecast
            .as_mut()
            .zip(copy.as_mut())
            .and_then(|(forecast, copy)| forecast.factor_panel(ctx, rest.reborrow(), &mut pivots, copy.reborrow()));
        let found = foreseen.unwrap_or_else(|| search::factor_panel(ctx, rest.reborrow(), &mut pivots, copy));
        exchanges[..found].iter_mut().for_each(|row| *row += rank as u32);
        panels.push(rank..rank + found);
        rank += found;
        if foreseen.is_none() && found < cols {
            break;
        }
        let (_, _, l, trailing) = rest.split_at(found, found);
        rank_k(ctx, trailing, Uplo::Lower, Symmetry::Hermitian, -T::ONE, l.as_ref(), T::ONE);
        // As rounded by the update, so that the pivots fit the columns under them.
        (rank..n).for_each(|row| diagonal[row] = a[(row, row)].re());
    }
    exchange_in_earlier_panels(ctx, a, panels, &order[..rank]);
    (0..rank).for_each(|row| labels.swap(row, order[row] as usize));
    order.iter_mut().zip(labels).for_each(|(col, label)| *col = label.to_f64() as u32);
    rank
}

/// Left for last, these exchanges visit each column once.
fn exchange_in_earlier_panels<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, panels: Vec<Range<usize>>, exchanges: &[u32]) {
    let ctx = ctx.for_bytes(exchanges.len() * exchanges.len() * size_of::<T>());
    ctx.for_each(panels.into_iter().map(|cols| (cols.end, a.take_cols(cols.len()))), |(later, mut columns)| {
        if columns.as_ref().has_contiguous_cols() {
            return ctx.isa().swap_rows(columns, later, &exchanges[later..]);
        }
        for (row, &other) in exchanges.iter().enumerate().skip(later) {
            exchange_with_top(ctx.isa(), columns.reborrow().split_at_row(row).1, other as usize - row);
        }
    });
}

/// What a panel needs and leaves. Rows count from the panel's first.
struct Pivots<'a, R> {
    /// Of what remains to be factored. A panel may spoil it.
    diagonal: &'a mut [R],
    tolerance: R,
    /// The row with which each was exchanged. The panel has at most this many columns.
    exchanges: &'a mut [u32],
    /// The matrix's first pivot is taken whatever the tolerance.
    is_first: bool,
}

/// The first of the largest numbers. NaN comes last.
fn largest_at<R: Real>(isa: Isa, numbers: &[R]) -> usize {
    let by_size = isa.search::<R, false>(VecRef::from_slice(numbers)).index;
    if numbers[by_size] >= R::ZERO {
        return by_size;
    }
    (0..numbers.len()).fold(0, |best, at| if numbers[at] > numbers[best] || numbers[best].is_nan() { at } else { best })
}

/// Takes the share of a column of L from the diagonal.
#[inline]
fn subtract_squares<T: Scalar>(diagonal: &mut [T::Real], column: VecRef<T>) {
    let subtract = |(rest, entry): (&mut T::Real, T)| *rest -= entry.abs2();
    match column.stored_slice() {
        Some(entries) => diagonal.iter_mut().zip(entries.iter().copied()).for_each(subtract),
        None => diagonal.iter_mut().zip(column.iter()).for_each(subtract),
    }
}

#[inline]
fn exchange_with_top<T: Scalar>(isa: Isa, a: MatMut<T>, row: usize) {
    if row > 0 && a.cols() > 0 {
        let (above, rest) = a.transpose().split_at_col(row);
        isa.swap_vectors(above.into_col(0), rest.into_col(0));
    }
}

/// Copies the columns of `panel` from their diagonals down.
fn store_panel<T: Scalar>(ctx: Ctx, a: MatMut<T>, panel: MatMut<T>) {
    let width = panel.cols();
    let ((mut corner, _, under, _), (l11, l21)) = (a.split_at(width, width), panel.split_at_row(width));
    (0..width).for_each(|col| (col..width).for_each(|row| corner[(row, col)] = l11[(row, col)]));
    copy_shared(ctx, under, l21.as_ref());
}
