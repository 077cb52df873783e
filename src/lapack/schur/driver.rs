//! The eigenvalues and eigenvectors of a general matrix.

use std::ops::Range;

use super::balance::Balance;
use super::{Eigenvectors, Selection, Similarity, Unconverged};
use super::{blocks_upwards, length, pair, reduce_to_hessenberg, scale, schur_form, to_middle};
use crate::context::Ctx;
use crate::lapack::householder::generate_past_first;
use crate::lapack::norms::largest_part;
use crate::lapack::vectors::{no_rows, rotation, set_identity};
use crate::matrix::{MatMut, MatRef, Real, Scalar, Side};

/// A matrix, which is destroyed, and the places for its vectors. Those that nobody wants have no rows.
///
/// Each vector has norm 1, and its largest entry is real. A real matrix's pair has two columns: the real and the
/// imaginary part of the vector for its first eigenvalue, whose imaginary part is positive.
pub struct Eigenproblem<'a, T: Scalar> {
    pub a: MatMut<'a, T>,
    pub left: MatMut<'a, T>,
    pub right: MatMut<'a, T>,
    /// At least two columns' worth.
    pub work: &'a mut [T],
    /// As long as a column.
    pub reals: &'a mut [T::Real],
}

impl<T: Scalar> Eigenproblem<'_, T> {
    /// `store` gets the index and both parts of each eigenvalue. They are NaN if the matrix is not finite.
    #[inline]
    pub fn solve(self, ctx: Ctx, store: impl Fn(usize, T::Real, T::Real)) -> Result<(), Unconverged> {
        let (Self { mut a, mut left, mut right, work, reals }, nan) = (self, T::Real::from_f64(f64::NAN));
        let (n, wants_vectors) = (a.rows(), !left.is_empty() || !right.is_empty());
        if n == 0 {
            return Ok(());
        }
        let Some(factor) = to_middle(largest_part(ctx, a.as_ref())) else {
            (0..n).for_each(|index| store(index, nan, nan));
            return Err(Unconverged { end: n });
        };
        scale(ctx.isa(), a.reborrow(), factor);
        let balance = Balance::new(ctx, a.reborrow(), reals);
        let basis = if right.is_empty() { left.reborrow() } else { right.reborrow() };
        let outcome = to_schur_form(ctx, a.reborrow(), basis, balance.active.clone(), work);
        let unsettled = outcome.map_or_else(|unconverged| unconverged.end, |()| 0);
        for_each_eigenvalue(a.as_ref(), unsettled, |index, re, im| store(index, re / factor, im / factor));
        if outcome.is_err() || !wants_vectors {
            return outcome;
        }
        if !left.is_empty() && !right.is_empty() {
            ctx.isa().copy(left.reborrow(), right.as_ref());
        }
        let vectors = Eigenvectors { t: a.as_ref(), p: None, selection: Selection::Transformed };
        for (side, mut v) in [(Side::Right, right), (Side::Left, left)].into_iter().filter(|(_, v)| !v.is_empty()) {
            if side == Side::Right {
                vectors.right(ctx, v.reborrow(), work)
            } else {
                vectors.left(ctx, v.reborrow(), work)
            }
            balance.undo(side, v.reborrow());
            blocks_upwards(a.as_ref(), 0..n).for_each(|block| standardise_vector(ctx, v.col_range(block)));
        }
        Ok(())
    }
}

/// Without a `basis` to fill, only the diagonal blocks of the form are found.
#[inline]
fn to_schur_form<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    mut basis: MatMut<T>,
    active: Range<usize>,
    work: &mut [T],
) -> Result<(), Unconverged> {
    let (n, wants_form) = (a.rows(), !basis.is_empty());
    if wants_form && active.len() < n.max(3) {
        set_identity(basis.reborrow(), 0);
    }
    // Two rows are in Hessenberg form already.
    if active.len() > 2 {
        let (tau, spare) = work.split_at_mut(n);
        reduce_to_hessenberg(ctx, a.reborrow(), active.clone(), &mut tau[..n - 1], &mut spare[..n]);
        if wants_form {
            let mut q = basis.block(active.clone(), active.clone());
            ctx.isa().copy(q.reborrow(), a.as_ref().block(active.clone(), active.clone()));
            generate_past_first(ctx, q, &tau[active.start..]);
        }
    }
    let z = if wants_form { basis.row_range(active.clone()) } else { no_rows(n) };
    schur_form(ctx, Similarity { h: a, z, wants_form }, active)
}

/// `t` is a Schur form but for its first `unsettled` rows, which give their diagonal entries.
#[inline]
fn for_each_eigenvalue<T: Scalar>(t: MatRef<T>, unsettled: usize, visit: impl Fn(usize, T::Real, T::Real)) {
    let settled = blocks_upwards(t, unsettled..t.rows());
    for Range { start, end } in settled.chain((0..unsettled).map(|index| index..index + 1)) {
        let entry = t.get(start, start);
        if end - start == 1 {
            visit(start, entry.re(), entry.im());
        } else {
            let spread = pair::spread(t, start);
            visit(start, entry.re(), spread);
            visit(start + 1, entry.re(), -spread);
        }
    }
}

/// Gives a vector of one or two columns norm 1, and makes its largest entry real.
#[inline]
fn standardise_vector<T: Scalar>(ctx: Ctx, mut x: MatMut<T>) {
    let (n, last) = (x.rows(), x.cols() - 1);
    let first = length(ctx, x.as_ref().col(0));
    let norm = if last == 0 { first } else { rotation(first, length(ctx, x.as_ref().col(1))).2 };
    let inverse = T::Real::ONE / norm;
    x.update(|_, _, entry| entry.scale(inverse));
    if !T::IS_COMPLEX && last == 0 {
        return;
    }
    let sizes = (0..n).map(|row| (row, (0..=last).fold(T::Real::ZERO, |sum, col| sum + x[(row, col)].abs2())));
    let (row, size) = sizes.fold((0, T::Real::ZERO), |best, next| if next.1 > best.1 { next } else { best });
    if T::IS_COMPLEX {
        let phase = x[(row, 0)].conj().scale(T::Real::ONE / size.sqrt());
        x.update(|_, _, entry| entry * phase);
        x[(row, 0)] = T::from_real(x[(row, 0)].re());
    } else {
        let (c, s, _) = rotation(x[(row, 0)].re(), x[(row, 1)].re());
        for row in 0..n {
            let (re, im) = (x[(row, 0)], x[(row, 1)]);
            (x[(row, 0)], x[(row, 1)]) = (re.scale(c) + im.scale(s), im.scale(c) - re.scale(s));
        }
        x[(row, 1)] = T::ZERO;
    }
}
