//! Problems with a positive definite B = L·Lᴴ or Uᴴ·U beside A, by way of a standard problem.

use super::{NotConverged, Vectors, Wanted, Workspace, eigen};
use crate::blas::level3::tile_aligned_half;
use crate::context::Ctx;
use crate::dispatch::{cholesky, rank_2k, symm, trmm, trsm};
use crate::matrix::{Diag, MatMut, MatRef, Real, Scalar, Side, Symmetry::Hermitian, Uplo};

/// The largest diagonal block that is written out whole.
const MAX_LEAF: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pencil {
    /// A·x = λ·B·x
    Quotient,
    /// A·B·x = λ·x
    ABProduct,
    /// B·A·x = λ·x
    BAProduct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PencilFailure {
    /// B's leading minor of this order is not positive, or not finite.
    NotPositive(usize),
    NotConverged,
}

impl From<NotConverged> for PencilFailure {
    fn from(_: NotConverged) -> Self {
        Self::NotConverged
    }
}

/// As [`eigen`], with B beside A. B gets its Cholesky factor.
pub fn pencil_eigen<T: Scalar>(
    ctx: Ctx,
    (pencil, mut a, mut b): (Pencil, MatMut<T>, MatMut<T>),
    uplo: Uplo,
    wanted: Wanted<T::Real>,
    values: &mut [T::Real],
    mut vectors: Vectors<T>,
    workspace: Workspace<T>,
) -> Result<usize, PencilFailure> {
    let factored = cholesky(ctx, b.reborrow(), uplo).map_err(|minor| minor.order);
    // An infinite diagonal entry passes for positive.
    let is_infinite = |order: &usize| b[(order - 1, order - 1)].re() > T::Real::MAX;
    if let Some(minor) = factored.err().or((1..=b.rows()).find(is_infinite)) {
        return Err(PencilFailure::NotPositive(minor));
    }
    to_standard_form(ctx, pencil, a.reborrow(), uplo, b.as_ref());
    let count = eigen(ctx, (a.reborrow(), uplo), wanted, values, vectors.reborrow(), workspace)?;
    match vectors {
        Vectors::None => (),
        Vectors::InPlace => recover_vectors(ctx, pencil, a, uplo, b.as_ref()),
        Vectors::Into(mut z) => recover_vectors(ctx, pencil, z.col_range(0..count), uplo, b.as_ref()),
    }
    Ok(count)
}

/// Overwrites one triangle of A with L⁻¹·A·L⁻ᴴ for a quotient, or with Lᴴ·A·L for a product, where L is `factor` or Uᴴ.
pub fn to_standard_form<T: Scalar>(ctx: Ctx, pencil: Pencil, a: MatMut<T>, uplo: Uplo, factor: MatRef<T>) {
    // Transposing both conjugates the whole problem.
    let (a, l) = if uplo == Uplo::Lower { (a, factor) } else { (a.transpose(), factor.transpose()) };
    transform(ctx, pencil == Pencil::Quotient, a, l);
}

/// Turns eigenvectors of the standard problem into those of the pencil.
fn recover_vectors<T: Scalar>(ctx: Ctx, pencil: Pencil, vectors: MatMut<T>, uplo: Uplo, factor: MatRef<T>) {
    let stored = factor.triangle(uplo, Diag::NonUnit);
    let l = if uplo == Uplo::Lower { stored } else { stored.adjoint() };
    match pencil {
        Pencil::BAProduct => trmm(ctx, Side::Left, T::ONE, l, vectors),
        _ => trsm(ctx, Side::Left, T::ONE, l.adjoint(), vectors),
    }
}

/// Adding half of the A₁₁ or A₂₂ term before the rank-2k update, and half after, spares a third product there.
fn transform<T: Scalar>(ctx: Ctx, divides: bool, a: MatMut<T>, l: MatRef<T>) {
    if a.rows() <= ctx.parameters().eigen.pencil_leaf.min(MAX_LEAF) {
        return transform_whole(ctx, divides, a, l);
    }
    let (at, one, half) = (tile_aligned_half::<T>(ctx, a.rows()), T::ONE, T::from_real(T::Real::from_f64(0.5)));
    let ((mut a11, _, mut a21, mut a22), (l11, _, l21, l22)) = (a.split_at(at, at), l.split_at(at, at));
    transform(ctx, divides, a11.reborrow(), l11);
    if divides {
        let add_half =
            |a21: MatMut<T>| symm(ctx, a21, Side::Right, Hermitian, -half, a11.as_ref(), Uplo::Lower, l21, one);
        trsm(ctx, Side::Right, one, l11.lower().adjoint(), a21.reborrow());
        add_half(a21.reborrow());
        rank_2k(ctx, a22.reborrow(), Uplo::Lower, Hermitian, -one, a21.as_ref(), l21, one);
        add_half(a21.reborrow());
        trsm(ctx, Side::Left, one, l22.lower(), a21);
    } else {
        let add_half =
            |a21: MatMut<T>| symm(ctx, a21, Side::Left, Hermitian, half, a22.as_ref(), Uplo::Lower, l21, one);
        trmm(ctx, Side::Right, one, l11.lower(), a21.reborrow());
        add_half(a21.reborrow());
        rank_2k(ctx, a11, Uplo::Lower, Hermitian, one, a21.as_ref().adjoint(), l21.adjoint(), one);
        add_half(a21.reborrow());
        trmm(ctx, Side::Left, one, l22.lower().adjoint(), a21);
    }
    transform(ctx, divides, a22, l22);
}

/// Out of line, so that the recursion does not stack up its workspace.
#[inline(never)]
fn transform_whole<T: Scalar>(ctx: Ctx, divides: bool, mut a: MatMut<T>, l: MatRef<T>) {
    let (order, mut arrays) = (a.rows(), [T::ZERO; MAX_LEAF * MAX_LEAF]);
    let mut whole = MatMut::from_columns(&mut arrays, order, order, order);
    for col in 0..order {
        whole[(col, col)] = T::from_real(a[(col, col)].re());
        (col + 1..order).for_each(|row| (whole[(row, col)], whole[(col, row)]) = (a[(row, col)], a[(row, col)].conj()));
    }
    if divides {
        trsm(ctx, Side::Left, T::ONE, l.lower(), whole.reborrow());
        trsm(ctx, Side::Right, T::ONE, l.lower().adjoint(), whole.reborrow());
    } else {
        trmm(ctx, Side::Left, T::ONE, l.lower().adjoint(), whole.reborrow());
        trmm(ctx, Side::Right, T::ONE, l.lower(), whole.reborrow());
    }
    for col in 0..order {
        a[(col, col)] = T::from_real(whole[(col, col)].re());
        (col + 1..order).for_each(|row| a[(row, col)] = whole[(row, col)]);
    }
}
