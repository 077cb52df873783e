//! Sequences of row and column interchanges.

use std::ops::Range;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use crate::context::Ctx;
use crate::factor::swap_rows;
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar};

/// An array of LAPACK's integers, of either width. Indices in it count from one.
pub trait Indices: Copy + Sync {
    fn get(self, at: usize) -> isize;
    fn set(self, at: usize, value: isize);

    /// The index that is stored `at` this place, counting from zero.
    #[inline(always)]
    fn index(self, at: usize) -> usize {
        self.get(at).wrapping_sub(1) as usize
    }
}

/// The row with which each row was exchanged, counting from zero.
pub trait Pivots: Copy + Sync {
    fn partner(self, row: usize) -> usize;
}

impl<I: Indices> Pivots for I {
    #[inline(always)]
    fn partner(self, row: usize) -> usize {
        self.index(row)
    }
}

impl Pivots for &[u32] {
    #[inline(always)]
    fn partner(self, row: usize) -> usize {
        self[row] as usize
    }
}

impl Indices for &[AtomicIsize] {
    fn get(self, at: usize) -> isize {
        self[at].load(Relaxed)
    }

    fn set(self, at: usize, value: isize) {
        self[at].store(value, Relaxed);
    }
}

/// Exchanges each of `rows` with its `partner`, from first to last or `backwards`.
pub fn exchange_rows<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    rows: Range<usize>,
    backwards: bool,
    partner: impl Fn(usize) -> usize,
) {
    if a.cols() <= 1 || rows.len().saturating_mul(a.cols()) <= 16 || u32::try_from(a.rows()).is_err() {
        for step in 0..rows.len() {
            let row = if backwards { rows.end - 1 - step } else { rows.start + step };
            let other = partner(row);
            (0..a.cols()).for_each(|col| a.swap((row, col), (other, col)));
        }
        return;
    }
    // Upside down, backwards is forwards.
    let height = a.rows();
    let seen = |row: usize| if backwards { height - 1 - row } else { row };
    let mut a = if backwards { a.reverse().reverse_cols() } else { a };
    let rows = if backwards { height - rows.end..height - rows.start } else { rows };
    let mut spare = [0; 64];
    let mut buffer = (rows.len() > spare.len()).then(|| scratch::<u32>(rows.len())).flatten();
    let workspace = buffer.as_deref_mut().unwrap_or(&mut spare);
    for first in rows.clone().step_by(workspace.len()) {
        let count = workspace.len().min(rows.end - first);
        (first..).zip(&mut workspace[..count]).for_each(|(row, pivot)| *pivot = seen(partner(seen(row))) as u32);
        swap_rows(ctx, a.reborrow(), first, &workspace[..count]);
    }
}

#[inline]
pub(super) fn exchange_columns<T: Scalar>(ctx: Ctx, a: MatMut<T>, first: usize, second: usize) {
    if first != second {
        let (left, right) = a.split_at_col(first.max(second));
        ctx.isa().swap_vectors(left.into_col(first.min(second)), right.into_col(0));
    }
}
