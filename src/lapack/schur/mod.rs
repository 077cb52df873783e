//! The eigenproblem of a general matrix: its Hessenberg form, its Schur form, and the eigenvectors of that.
//!
//! The Schur form of a real matrix has a 2 × 2 block for each conjugate pair, with equal diagonal entries and
//! opposite signs beside them. That of a complex matrix is triangular.

mod balance;
pub(super) mod deflation;
mod driver;
pub(super) mod exchange;
mod hessenberg;
pub(super) mod iteration;
mod multishift;
pub(super) mod pair;
pub(super) mod pencil_block;
mod selection;
pub(super) mod small_system;
mod substitution;
mod sylvester;
#[cfg(test)]
mod tests;
pub(super) mod updates;
mod vectors;

use std::ops::Range;

pub use driver::Eigenproblem;
pub use exchange::exchange_blocks;
pub use hessenberg::reduce_to_hessenberg;
pub use selection::{Eigenvectors, Selection};
pub use sylvester::Sylvester;

use super::norms::largest_part;
use super::scaling::unit_of;
use crate::blas::level1::nrm2;
use crate::context::Ctx;
use crate::kernel::{Isa, SHORT_REFLECTOR, is_moderate};
use crate::matrix::{MatMut, MatRef, Real, Scalar, VecRef};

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
    clear_below(problem.h.reborrow(), 1);
    if active.len() <= 1 {
        return Ok(());
    }
    let size = largest_part(ctx, problem.h.as_ref().block(active.clone(), active.clone()));
    let factor = to_middle(size).ok_or(Unconverged { end: active.end })?;
    scale(ctx.isa(), problem.h.block(active.clone(), active.clone()), factor);
    let outcome = multishift::iterate(ctx, &mut problem, active.clone())
        .unwrap_or_else(|| iteration::iterate(ctx.isa(), &mut problem, active.clone()));
    scale(ctx.isa(), problem.h.block(active.clone(), active.clone()), T::Real::ONE / factor);
    if factor > T::Real::ONE {
        // A block of order 2 may have lost an entry to underflow.
        let found = outcome.map_or_else(|unconverged| unconverged.end, |()| active.start)..active.end - 1;
        found.for_each(|at| pair::standardise(&mut problem, at));
    }
    outcome
}

/// The power of two that takes a finite `size` to where its square is safe. It shrinks no more than it must.
pub(super) fn to_middle<R: Real>(size: R) -> Option<R> {
    let ceiling = unit_of(R::MAX.sqrt() * R::EPSILON);
    (size <= R::MAX).then(|| match size {
        _ if size > ceiling => ceiling * to_unit(size),
        _ if size < R::ONE / ceiling => to_unit(size),
        _ => R::ONE,
    })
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
pub(super) fn pair_at<T: Scalar>(t: MatRef<T>, index: usize) -> Option<usize> {
    if joins(t, index) { Some(index - 1) } else { joins(t, index + 1).then_some(index) }
}

/// Whether a 2 × 2 block of a Schur form lies across the line before `index`.
#[inline]
pub(super) fn joins<T: Scalar>(t: MatRef<T>, index: usize) -> bool {
    !T::IS_COMPLEX && index > 0 && index < t.rows() && t.get(index, index - 1) != T::ZERO
}

/// The diagonal blocks of a Schur form within `range`, which must not cut one, from last to first.
pub(super) fn blocks_upwards<T: Scalar>(
    t: MatRef<T>,
    mut range: Range<usize>,
) -> impl Iterator<Item = Range<usize>> + Clone {
    std::iter::from_fn(move || {
        let end = range.next_back()? + 1;
        Some(if joins(t, end - 1) { range.next_back().unwrap_or(end - 1) } else { end - 1 }..end)
    })
}

/// Clears all that lies below so many subdiagonals.
pub(super) fn clear_below<T: Scalar>(mut a: MatMut<T>, subdiagonals: usize) {
    let n = a.rows();
    (subdiagonals + 1..n).enumerate().for_each(|(col, row)| a.col(col).range(row..n).update(|_, _| T::ZERO));
}

pub(super) fn scale<T: Scalar>(isa: Isa, mut a: MatMut<T>, factor: T::Real) {
    if factor != T::Real::ONE {
        (0..a.cols()).for_each(|col| isa.scale_parts(a.col(col), T::from_parts(factor, factor)));
    }
}

/// The 2-norm. A short vector of moderate size needs no kernel.
#[inline(always)]
fn length<T: Scalar>(ctx: Ctx, x: VecRef<T>) -> T::Real {
    let squares = (x.len() <= SHORT_REFLECTOR).then(|| x.iter().fold(T::Real::ZERO, |sum, entry| sum + entry.abs2()));
    match squares {
        Some(squares) if is_moderate(squares) => squares.sqrt(),
        _ => nrm2(ctx, x.afresh()),
    }
}

/// The largest |re| + |im| in a small block.
#[inline]
pub(super) fn largest_entry<T: Scalar>(a: MatRef<T>) -> T::Real {
    (0..a.cols()).flat_map(|col| a.col(col).iter()).fold(T::Real::ZERO, |most, entry| most.max(entry.abs1()))
}

/// The largest part in a Schur form, or in its adjoint read backwards. Nothing below the form is read.
fn largest_in_form<T: Scalar>(ctx: Ctx, t: MatRef<T>, has_pairs: bool) -> T::Real {
    // That is quick along the stored columns.
    let stored = if t.row_stride() == 1 { t } else { t.reverse().transpose() };
    let height = |col: usize| col + 1 + usize::from(has_pairs && joins(stored, col + 1));
    (0..t.cols())
        .map(|col| largest_part(ctx, stored.block(0..height(col), col..col + 1)))
        .fold(T::Real::ZERO, Real::max)
}

pub(super) fn is_finite<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> bool {
    largest_part(ctx, a) <= T::Real::MAX
}

/// Entries this small count as zero in a matrix of this order, whatever lies beside them.
pub(super) fn least_size<R: Real>(order: usize) -> R {
    R::MIN_POSITIVE * R::from_f64(order as f64) / R::EPSILON
}

/// The power of two that takes `size` into [1, 2), or as near as a normal number can.
#[inline]
pub(super) fn to_unit<R: Real>(size: R) -> R {
    // The exponents of reciprocal powers of two add up to twice that of 1. This is quicker than a division.
    R::from_f64(f64::from_bits(2 * 1f64.to_bits() - unit_of(size).to_f64().to_bits()))
}
