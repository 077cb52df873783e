//! The eigenproblem of a pencil A - λ·B: its Hessenberg-triangular form, and its generalized Schur form by the QZ method.
//!
//! In the Schur form S - λ·P, the diagonal of P is real and not negative. A real pencil has a 2 × 2 block in S for each
//! conjugate pair, and a diagonal block in P beside it.
//!
//! The active block gets the same operations whatever else is wanted, so the eigenvalues have the same bits too.

mod deflation;
mod driver;
mod exchange;
mod hessenberg;
mod iteration;
mod multishift;
mod pair;
mod turns;

use std::ops::Range;

pub use super::schur::pencil_block::{eigenvalue, is_conjugate_pair};
pub use driver::eigenproblem;
pub use exchange::exchange_blocks;
pub use hessenberg::reduce_to_hessenberg;

use super::norms::largest_part;
use super::schur::{Unconverged, clear_below, joins, scale, to_unit};
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::matrix::{C64, MatMut, MatRef, Real, Scalar};

/// What the steps H := Uᴴ·H·V, T := Uᴴ·T·V, Q := Q·U and Z := Z·V work on. All are stored by columns.
pub struct Equivalence<'a, T> {
    pub h: MatMut<'a, T>,
    pub t: MatMut<'a, T>,
    /// Either has no rows if nobody wants it.
    pub q: MatMut<'a, T>,
    pub z: MatMut<'a, T>,
    /// Otherwise the QZ iteration keeps only the diagonal blocks right.
    pub wants_form: bool,
}

/// Gets the index, the α and the β of each eigenvalue.
pub type Store<'a> = &'a mut dyn FnMut(usize, C64, f64);

/// Takes a Hessenberg-triangular pencil that is triangular outside `active` to its Schur form.
///
/// A diagonal entry of T that is a rounding error beside the norm of T's active block becomes zero.
pub fn schur_form<T: Scalar>(
    ctx: Ctx,
    problem: &mut Equivalence<T>,
    active: Range<usize>,
    store: Store,
) -> Result<(), Unconverged> {
    let outcome = if active.len() > 1 { problem.iterate(ctx, active.clone()) } else { Ok(()) };
    let found = outcome.map_or_else(|unconverged| unconverged.end, |()| active.start)..active.end;
    for col in (0..active.start).chain(found.start..problem.h.cols()) {
        let is_first = found.contains(&col) && col + 1 < found.end && joins(problem.h.as_ref(), col + 1);
        problem.make_positive(ctx.isa(), col, col + 1 + usize::from(is_first));
    }
    for index in 0..problem.h.cols() {
        let block = if found.contains(&index) { found.clone() } else { index..index + 1 };
        let [s, p] = problem.blocks(block.clone());
        let (alpha, beta) = eigenvalue(s.as_ref(), p.as_ref(), index - block.start);
        store(index, alpha, beta);
    }
    outcome
}

impl<T: Scalar> Equivalence<'_, T> {
    /// The iteration sees both matrices at size 1, where their quotients are far from overflow.
    fn iterate(&mut self, ctx: Ctx, active: Range<usize>) -> Result<(), Unconverged> {
        let (isa, mut units) = (ctx.isa(), [T::Real::ONE; 2]);
        for ((mut block, subdiagonals), unit) in self.blocks(active.clone()).into_iter().zip([1, 0]).zip(&mut units) {
            clear_below(block.reborrow(), subdiagonals);
            let size = largest_part(ctx, block.as_ref());
            *unit = (size <= T::Real::MAX).then(|| to_unit(size)).ok_or(Unconverged { end: active.end })?;
        }
        self.blocks(active.clone()).into_iter().zip(units).for_each(|(block, unit)| scale(isa, block, unit));
        let noise = noise_of(self.t.as_ref().block(active.clone(), active.clone()));
        let outcome = multishift::iterate(ctx, self, active.clone(), noise)
            .unwrap_or_else(|| iteration::iterate(isa, self, active.clone(), noise));
        let blocks = self.blocks(active.clone()).into_iter().zip(units);
        blocks.for_each(|(block, unit)| scale(isa, block, T::Real::ONE / unit));
        // Underflow may have changed a block of order 2.
        let found = outcome.map_or_else(|unconverged| unconverged.end, |()| active.start)..active.end - 1;
        found.for_each(|at| self.standardise(isa, at, T::Real::ZERO));
        outcome
    }

    fn blocks(&mut self, range: Range<usize>) -> [MatMut<'_, T>; 2] {
        [self.h.block(range.clone(), range.clone()), self.t.block(range.clone(), range)]
    }

    /// The rows and columns that are kept right while the block `active` is worked on.
    fn reach(&self, active: Range<usize>) -> Range<usize> {
        if self.wants_form { 0..self.h.rows() } else { active }
    }

    /// Divides a column, which has nothing in H from the row `end` on, by the phase of its diagonal entry in T.
    fn make_positive(&mut self, isa: Isa, col: usize, end: usize) {
        let entry = self.t[(col, col)];
        if entry.is_nan() || (entry.im() == T::Real::ZERO && entry.re() >= T::Real::ZERO) {
            return;
        }
        let (unit, first) =
            (to_unit(entry.re().abs().max(entry.im().abs())), self.reach(col.saturating_sub(1)..end).start);
        let (entry, modulus) = (entry.scale(unit), entry.scale(unit).abs());
        let phase = if T::IS_COMPLEX { T::from_parts(entry.re() / modulus, -entry.im() / modulus) } else { -T::ONE };
        self.t[(col, col)] = T::from_real(modulus / unit);
        self.t.col(col).range(first.min(col)..col).update(|_, entry| entry * phase);
        self.h.col(col).range(first..end).update(|_, entry| entry * phase);
        isa.scale_into(self.z.col(col), phase, None);
    }
}

/// The size of the rounding errors in a triangle of size 1. The order of the sum is fixed.
fn noise_of<T: Scalar>(t: MatRef<T>) -> T::Real {
    let squares = |col: usize| t.col(col).range(0..col + 1).iter().map(|entry| entry.widened().abs2()).sum::<f64>();
    let norm = (0..t.cols()).map(squares).sum::<f64>().sqrt();
    (T::Real::from_f64(norm) * T::Real::EPSILON).max(T::Real::MIN_POSITIVE)
}
