//! The Q of a reduction to tridiagonal form.

use crate::context::Ctx;
use crate::lapack::devices;
use crate::lapack::householder::{Reflectors, apply_in_strips, generate_past_first};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Side, Uplo, VecRef};

/// How many taus of an upper triangle are put in reverse order at once.
const REVERSED: usize = 384;

/// Q as [`tridiagonalize`](super::tridiagonalize) leaves it. With fewer taus, it is that of a reduction to a band.
#[derive(Clone, Copy)]
pub struct Basis<'a, T> {
    pub a: MatRef<'a, T>,
    pub uplo: Uplo,
    pub tau: &'a [T],
}

impl<T: Scalar> Basis<'_, T> {
    /// C := Q·C or C·Q, or the same with Qᴴ.
    pub fn apply(self, ctx: Ctx, side: Side, adjoint: bool, c: MatMut<T>) {
        let (count, is_upper, is_right) = (self.tau.len(), self.uplo == Uplo::Upper, side == Side::Right);
        if count == 0 || c.is_empty() {
            return;
        }
        // C·Q is the transpose of conj(Q)ᴴ·Cᵀ.
        let (c, adjoint) = (if is_right { c.transpose() } else { c }, adjoint != is_right);
        let (a, tau) = (self.a.conj_if(is_right), VecRef::from_slice(self.tau).conj_if(is_right));
        let (a, tau, c) = if is_upper { (a.reverse(), tau.reverse(), reverse_rows(c)) } else { (a, tau, c) };
        let skipped = c.rows() - count;
        let (v, mut c) = (a.block(skipped..skipped + count, 0..count), c.split_at_row(skipped).1);
        if apply_in_strips(ctx, v, tau, adjoint, c.reborrow()).is_some() {
            return;
        }

        // The products want rows that follow memory.
        let is_against_memory = c.as_ref().row_stride() < 0;
        if is_against_memory {
            c = move_rows_round(c);
        }
        // Devices take all the reflectors at once, so that C travels once.
        let is_for_devices = devices::reflection::<T>(ctx, count, count, c.cols()).asks_for_devices();
        let (mut some, mut all) = ([T::ZERO; REVERSED], is_for_devices.then(|| scratch::<T>(count)).flatten());
        let workspace = all.as_deref_mut().unwrap_or(&mut some);
        let (width, blocks) = (workspace.len(), count.div_ceil(workspace.len()));
        for first in (0..blocks).map(|step| width * if adjoint { step } else { blocks - 1 - step }) {
            let cols = first..count.min(first + width);
            workspace.iter_mut().zip(tau.range(cols.clone()).iter()).for_each(|(to, from)| *to = from);
            let block = Reflectors { tau: &workspace[..cols.len()], v: v.block(first..count, cols) };
            block.apply(ctx, Side::Left, adjoint, c.row_range(first..count));
        }
        if is_against_memory {
            move_rows_round(c);
        }
    }
}

fn reverse_rows<T: Scalar>(a: MatMut<T>) -> MatMut<T> {
    a.reverse().reverse_cols()
}

/// The same matrix, with its rows stored in the opposite order.
fn move_rows_round<T: Scalar>(mut a: MatMut<T>) -> MatMut<T> {
    let rows = a.rows();
    for col in 0..a.cols() {
        (0..rows / 2).for_each(|row| a.swap((row, col), (rows - 1 - row, col)));
    }
    reverse_rows(a)
}

/// Overwrites all of `a` with the Q whose reflectors it holds. `tau` is in the order in which they were made.
pub fn generate_basis<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, uplo: Uplo, tau: &[T]) {
    if a.is_empty() {
        return;
    }
    // With its rows moved round, an upper triangle is a lower one with contiguous columns.
    if uplo == Uplo::Upper {
        a = move_rows_round(a.reverse());
    }
    generate_past_first(ctx, a.reborrow(), tau);
    if uplo == Uplo::Upper {
        move_rows_round(a);
    }
}
