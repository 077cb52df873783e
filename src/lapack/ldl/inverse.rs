//! The factors as one triangle and one permutation, and the inverse from those.

use super::lower::FullLower;
use super::oriented::Oriented;
use super::pivot::{Exchange, Pivot, Pivots};
use crate::context::Ctx;
use crate::lapack::{Indices, Singular, invert_triangle};
use crate::machine::scratch;
use crate::matrix::{Diag, MatMut, MatRef, Scalar, Symmetry, Uplo, VecMut};

/// The columns that a thread takes at once.
const STRIP: usize = 16;

/// Turns what [`super::factor`] left into the form of `sytrf_rk`, with Pᵀ·A·P = L·D·Lᴴ.
///
/// The entries of D beside its diagonal move to `beside`.
pub fn separate<T: Scalar>(ctx: Ctx, a: MatMut<T>, pivots: Pivots<impl Indices>, beside: VecMut<T>) {
    let (mut a, mut beside) = if pivots.is_reversed { (a.reverse(), beside.reverse()) } else { (a, beside) };
    beside.update(|_, _| T::ZERO);
    for Pivot { first, .. } in pivots.from(0).filter(|pivot| pivot.order == 2) {
        beside[first] = std::mem::replace(&mut a[(first + 1, first)], T::ZERO);
    }
    exchange_in_earlier_columns(ctx, a, &pivots.exchanges(), false);
}

/// Overwrites what [`super::factor`] left with the same triangle of A⁻¹. Singular factors are left as they are.
pub fn invert<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    symmetry: Symmetry,
    pivots: Pivots<impl Indices>,
) -> Result<(), Singular> {
    let (n, blas, limits) = (a.rows(), Oriented { ctx, is_reversed: pivots.is_reversed }, &ctx.parameters().ldl);
    let (mut lower, exchanges) = (FullLower::new(blas, a, symmetry), pivots.exchanges());
    let middle = InverseOfD::take_from(&mut lower, pivots)?;
    exchange_in_earlier_columns(ctx, lower.a.reborrow(), &exchanges, false);
    let (stored, uplo) =
        if blas.is_reversed { (lower.a.reborrow().reverse(), Uplo::Upper) } else { (lower.a.reborrow(), Uplo::Lower) };
    invert_triangle(ctx, stored, uplo, Diag::Unit)?;

    // With X = L⁻¹, the columns of Xᴴ·D⁻¹·X need no earlier ones of X.
    let width = (n / limits.inverse_panels).next_multiple_of(24).clamp(24, limits.inverse_panel);
    let (mut buffer, mut column) = (scratch::<T>(Oriented::workspace_len::<T>(n, width)), Vec::new());
    let (workspace, width) = buffer.as_deref_mut().map(|workspace| (workspace, width)).unwrap_or_else(|| {
        column.resize(Oriented::workspace_len::<T>(n, 1), T::ZERO);
        (&mut column, 1)
    });
    for first in (0..n).step_by(width) {
        let mut x = lower.a.block(first..n, first..n);
        let mut panel = blas.matrix(workspace, n - first, width.min(n - first));
        let copying = ctx.for_bytes(panel.rows() * panel.cols() * size_of::<T>());
        copying.for_each(panel.reborrow().col_chunks(STRIP).enumerate(), |(index, strip)| {
            middle.multiply(strip, x.as_ref(), first, index * STRIP);
        });
        blas.multiply(x.as_ref().unit_lower().transpose().conj_if(lower.is_hermitian), panel.reborrow());
        copying.for_each(x.col_range(0..panel.cols()).col_chunks(1).enumerate(), |(col, to)| {
            blas.copy(to.into_col(0).split_at(col).1, panel.as_ref().col(col).split_at(col).1);
        });
    }
    (0..n).for_each(|at| lower.a[(at, at)] = lower.on_diagonal(lower.a[(at, at)]));

    exchange_in_earlier_columns(ctx, lower.a.reborrow(), &exchanges, true);
    exchanges.iter().rev().for_each(|&exchange| lower.exchange(exchange));
    Ok(())
}

/// Applies each interchange to the columns before its pivot, or takes it back.
fn exchange_in_earlier_columns<T: Scalar>(ctx: Ctx, a: MatMut<T>, exchanges: &[Exchange], backwards: bool) {
    let ctx = ctx.for_bytes(exchanges.len() * a.cols() * size_of::<T>());
    ctx.for_each(a.col_chunks(STRIP).enumerate(), |(index, mut strip)| {
        for col in 0..strip.cols() {
            let later = &exchanges[exchanges.partition_point(|exchange| exchange.first <= index * STRIP + col)..];
            let swap = |exchange: &Exchange| strip.swap((exchange.low, col), (exchange.high, col));
            if backwards { later.iter().rev().for_each(swap) } else { later.iter().for_each(swap) }
        }
    });
}

/// D⁻¹, by rows: the entry on the diagonal, and the other one of a block of two with its column.
struct InverseOfD<T>(Vec<(T, Option<(T, usize)>)>);

impl<T: Scalar> InverseOfD<T> {
    /// Leaves zeros where D had entries beside its diagonal.
    fn take_from(lower: &mut FullLower<T>, pivots: Pivots<impl Indices>) -> Result<Self, Singular> {
        let is_zero = |pivot: &Pivot| pivot.order == 1 && lower.a[(pivot.first, pivot.first)] == T::ZERO;
        if let Some(zero) = pivots.from(0).find(is_zero) {
            return Err(Singular { col: pivots.turned(zero.first) });
        }
        let mut rows = Vec::with_capacity(lower.a.rows());
        for Pivot { first, order, .. } in pivots.from(0) {
            if order == 1 {
                rows.push((T::ONE.divide(lower.on_diagonal(lower.a[(first, first)])), None));
                continue;
            }
            let pair = lower.pair_solver(first);
            let [top, bottom] = [[T::ONE, T::ZERO], [T::ZERO, T::ONE]].map(|unit| pair.solve(unit));
            rows.extend([(top[0], Some((top[1], first + 1))), (bottom[1], Some((bottom[0], first)))]);
            lower.a[(first + 1, first)] = T::ZERO;
        }
        Ok(Self(rows))
    }

    /// `to` := D⁻¹ times the columns from `left` on of `x`, the unit lower triangle that starts in row `first`.
    fn multiply(&self, mut to: MatMut<T>, x: MatRef<T>, first: usize, left: usize) {
        for col in left..left + to.cols() {
            let entry = |row: usize| match row.cmp(&(first + col)) {
                std::cmp::Ordering::Greater => x.get(row - first, col),
                std::cmp::Ordering::Equal => T::ONE,
                std::cmp::Ordering::Less => T::ZERO,
            };
            for (row, &(diagonal, other)) in self.0.iter().enumerate().skip(first) {
                let own = diagonal * entry(row);
                to[(row - first, col - left)] = other.map_or(own, |(beside, at)| own + beside * entry(at));
            }
        }
    }
}
