//! The eigenproblem of a general matrix: its Hessenberg form, its Schur form, and the eigenvectors of that.
//!
//! The Schur form of a real matrix has a 2 × 2 block for each conjugate pair, with equal diagonal entries and
//! opposite signs beside them. That of a complex matrix is triangular.

mod deflation;
mod hessenberg;
mod iteration;
mod multishift;
mod pair;
#[cfg(test)]
mod tests;
mod updates;
mod vectors;

use std::ops::Range;

pub use hessenberg::reduce_to_hessenberg;
pub use vectors::{Eigenvectors, Selection};

use super::norms::largest_part;
use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// The iteration has failed. The eigenvalues from `end` on were found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unconverged {
    pub end: usize,
}

/// What the steps H := Qᴴ·H·Q and Z := Z·Q work on. Both are stored by columns.
pub struct Similarity<'a, T> {
    pub h: MatMut<'a, T>,
    /// It has no rows if nobody wants it.
    pub z: MatMut<'a, T>,
    /// Otherwise only the diagonal blocks are kept right, which gives the same eigenvalues bit for bit.
    pub wants_form: bool,
}

/// Takes a Hessenberg matrix that is triangular outside `active` to its Schur form. Entries below the Hessenberg form
/// are cleared, not read.
pub fn schur_form<T: Scalar>(ctx: Ctx, mut problem: Similarity<T>, active: Range<usize>) -> Result<(), Unconverged> {
    let n = problem.h.rows();
    (2..n).for_each(|row| problem.h.col(row - 2).range(row..n).update(|_, _| T::ZERO));
    if active.len() > 1 && !is_finite(ctx, problem.h.as_ref().block(active.clone(), active.clone())) {
        return Err(Unconverged { end: active.end });
    }
    multishift::iterate(ctx, &mut problem, active.clone())
        .unwrap_or_else(|| iteration::iterate(ctx.isa(), &mut problem, active))
}

/// The imaginary part that the eigenvalue at `index` of a real Schur form has. The positive one of a pair is first.
pub fn imaginary_part<R: Real>(t: MatRef<R>, index: usize) -> R {
    match pair_at(t, index) {
        Some(first) if first == index => pair::spread(t, first),
        Some(first) => -pair::spread(t, first),
        None => R::ZERO,
    }
}

/// Where the 2 × 2 block that holds `index` starts, if there is one.
fn pair_at<T: Scalar>(t: MatRef<T>, index: usize) -> Option<usize> {
    if joins(t, index) { Some(index - 1) } else { joins(t, index + 1).then_some(index) }
}

/// Whether a 2 × 2 block of a Schur form lies across the line before `index`.
#[inline]
fn joins<T: Scalar>(t: MatRef<T>, index: usize) -> bool {
    !T::IS_COMPLEX && index > 0 && index < t.rows() && t.get(index, index - 1) != T::ZERO
}

/// The diagonal blocks of a Schur form within `range`, which must not cut one, from last to first.
fn blocks_upwards<T: Scalar>(t: MatRef<T>, mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> + Clone {
    std::iter::from_fn(move || {
        let end = range.next_back()? + 1;
        Some(if joins(t, end - 1) { range.next_back().unwrap_or(end - 1) } else { end - 1 }..end)
    })
}

fn is_finite<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> bool {
    largest_part(ctx, a) <= T::Real::MAX
}

/// Entries this small count as zero in a matrix of this order, whatever lies beside them.
fn least_size<R: Real>(order: usize) -> R {
    R::MIN_POSITIVE * R::from_f64(order as f64) / R::EPSILON
}

/// The power of two that takes `size` into [1, 2), or as near as a normal number can.
#[inline]
fn to_unit<R: Real>(size: R) -> R {
    let normal = size.max(R::MIN_POSITIVE).min(R::ONE / R::MIN_POSITIVE);
    R::ONE / R::from_f64(f64::from_bits(normal.to_f64().to_bits() & f64::INFINITY.to_bits()))
}
