//! Updates of rank one and two. A zero α reads and writes nothing.

use super::{BandMut, is_brief};
use crate::blas::level1::{out_of_line, piece_count};
use crate::context::Ctx;
use crate::kernel::vector::{Conventions, Outer, Staging};
use crate::matrix::{MatMut, MatRef, Scalar, Symmetry, VecRef};

/// A += α x yᵀ
#[inline(always)]
pub fn ger<T: Scalar>(ctx: Ctx, a: MatMut<T>, alpha: T, x: VecRef<T>, y: VecRef<T>) {
    add_outer(ctx, BandMut::full(a), [Outer { alpha, x, y }], Conventions::level_2(false));
}

/// A += α x xᵀ on a triangle, or A += α x xᴴ for a real α, which leaves the diagonal real.
#[inline(always)]
pub fn syr<T: Scalar>(ctx: Ctx, a: BandMut<T>, symmetry: Symmetry, alpha: T, x: VecRef<T>) {
    let hermitian = symmetry == Symmetry::Hermitian;
    add_outer(ctx, a, [Outer { alpha, x, y: x.conj_if(hermitian) }], Conventions::level_2(hermitian));
}

/// A += α x yᵀ + α y xᵀ on a triangle, or A += α x yᴴ + ᾱ y xᴴ, which leaves the diagonal real.
#[inline(always)]
pub fn syr2<T: Scalar>(ctx: Ctx, a: BandMut<T>, symmetry: Symmetry, alpha: T, x: VecRef<T>, y: VecRef<T>) {
    let hermitian = symmetry == Symmetry::Hermitian;
    let mirrored = Outer { alpha: alpha.conj_if(hermitian), x: y, y: x.conj_if(hermitian) };
    add_outer(ctx, a, [Outer { alpha, x, y: y.conj_if(hermitian) }, mirrored], Conventions::level_2(hermitian));
}

/// C += α A B, where A has one or two columns. As in level 3, a zero in B is a factor like any other.
pub fn add_outer_products<T: Scalar>(ctx: Ctx, c: BandMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>) {
    let term = |index| Outer { alpha, x: a.col(index), y: b.row(index) };
    match a.cols() {
        1 => add_outer(ctx, c, [term(0)], Conventions::LEVEL_3),
        2 => add_outer(ctx, c, [term(0), term(1)], Conventions::LEVEL_3),
        _ => unreachable!("the rank is 1 or 2"),
    }
}

#[inline(always)]
fn add_outer<T: Scalar, const RANK: usize>(ctx: Ctx, a: BandMut<T>, terms: [Outer<T>; RANK], conventions: Conventions) {
    if terms[0].alpha == T::ZERO {
        return;
    }
    let (brief, by_cols) = (is_brief::<T>(ctx, a.as_ref().shape()), a.as_ref().is_stored_by_cols());
    if brief && terms.iter().all(|term| if by_cols { term.x } else { term.y }.stride() == 1) {
        ctx.isa().add_outer(a, terms, conventions);
    } else {
        out_of_line(move || add_staged(ctx.for_bytes(a.as_ref().bytes()), a, terms, conventions));
    }
}

fn add_staged<T: Scalar, const RANK: usize>(
    ctx: Ctx,
    a: BandMut<T>,
    terms: [Outer<T>; RANK],
    conventions: Conventions,
) {
    let mut stagings: [Staging<T>; RANK] = std::array::from_fn(|_| Staging::default());
    let mut terms = terms;
    for (term, staging) in terms.iter_mut().zip(&mut stagings) {
        let along_runs = if a.as_ref().is_stored_by_cols() { &mut term.x } else { &mut term.y };
        *along_runs = staging.read(*along_runs);
    }
    let count = if ctx.threads() == 1 { 1 } else { piece_count(ctx, a.as_ref().bytes()) };
    ctx.for_each(a.parts(count), |part| ctx.isa().add_outer(part, terms, conventions));
}
