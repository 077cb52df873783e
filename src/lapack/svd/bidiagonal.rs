//! B = U·Σ·Vᵀ for an upper bidiagonal B of any scale.
//!
//! Both routines overwrite the diagonal `d` with the singular values in descending order, and destroy `e`.

use super::Failure;
use super::bisection::singular_values;
use super::divide::Divider;
use super::iteration::diagonalize_and_sort;
use super::range::{clear_of_ends, finite_size, into_range};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::lapack::scaling::scale_all;
use crate::lapack::vectors::set_identity;
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar, VecRef};

/// `vectors` get U and V, by divide and conquer.
pub fn bidiagonal_svd<R: Real>(
    ctx: Ctx,
    d: &mut [R],
    e: &mut [R],
    vectors: Option<[MatMut<R>; 2]>,
) -> Result<(), Failure> {
    scaled(ctx, d, e, into_range, |d, e| match vectors.map(|vectors| (vectors, Divider::new(ctx, d.len()))) {
        None => singular_values(ctx, d, e),
        Some((places, Some(mut divider))) => {
            divider.solve(ctx, d, e)?.into_iter().zip(places).for_each(|(small, place)| small.write(ctx, 0, place));
            Ok(())
        }
        Some(([mut u, mut v], None)) => {
            set_identity(u.reborrow(), 0);
            set_identity(v.reborrow(), 0);
            diagonalize_and_sort(ctx.isa(), d, e, u, v)
        }
    })
}

/// Multiplies the `factors` by U and by V from the right, by QR iteration. Every value has high relative accuracy.
pub fn multiply_by_vectors<T: Scalar>(
    ctx: Ctx,
    d: &mut [T::Real],
    e: &mut [T::Real],
    [u, v]: [MatMut<T>; 2],
) -> Result<(), Failure> {
    scaled(ctx, d, e, clear_of_ends, |d, e| {
        with_contiguous_cols(ctx, u, |u| with_contiguous_cols(ctx, v, |v| diagonalize_and_sort(ctx.isa(), d, e, u, v)))
    })
}

fn with_contiguous_cols<T: Scalar, R>(ctx: Ctx, mut a: MatMut<T>, work: impl FnOnce(MatMut<T>) -> R) -> R {
    let (rows, cols, stride) = (a.rows(), a.cols(), compact_stride::<T>(a.rows()));
    let mut workspace = (!a.as_ref().has_contiguous_cols()).then(|| scratch::<T>(stride * cols)).flatten();
    let mut copy = workspace.as_deref_mut().map(|workspace| MatMut::from_columns(workspace, rows, cols, stride));
    copy.iter_mut().for_each(|copy| ctx.isa().copy(copy.reborrow(), a.as_ref()));
    let outcome = work(copy.as_mut().map_or(a.reborrow(), MatMut::reborrow));
    copy.iter().for_each(|copy| ctx.isa().copy(a.reborrow(), copy.as_ref()));
    outcome
}

fn scaled<R: Real>(
    ctx: Ctx,
    d: &mut [R],
    e: &mut [R],
    factor_for: fn(R) -> R,
    solve: impl FnOnce(&mut [R], &mut [R]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    if d.is_empty() {
        return Ok(());
    }
    let size_of = |entries: &[R]| finite_size(ctx, VecRef::from_slice(entries).as_column());
    let factor = factor_for(size_of(d)?.max(size_of(e)?));
    [&mut *d, e].into_iter().for_each(|entries| scale_all(entries, factor));
    let outcome = solve(d, e);
    [d, e].into_iter().for_each(|entries| scale_all(entries, R::ONE / factor));
    outcome
}
