//! Eigenvectors of a tridiagonal matrix for eigenvalues that are already known, without inverse iteration.

use super::{TridiagonalVectors, tridiagonal_eigen};
use crate::blas::level1::iamax;
use crate::context::Ctx;
use crate::lapack::scaling::largest_of;
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar};

/// How far a given value may be from an eigenvalue, in roundings of the largest entry for each row.
const MOST_ROUNDINGS: usize = 16;

/// Puts orthonormal eigenvectors for the ascending `values` into `z`, each with its largest entry positive.
///
/// Gives `None`, and leaves `z` alone, if they are not eigenvalues to working precision or memory is short.
pub fn matching_vectors<T: Scalar>(
    ctx: Ctx,
    (d, e): (&[T::Real], &[T::Real]),
    values: &[T::Real],
    mut z: MatMut<T>,
) -> Option<()> {
    let n = d.len();
    let mut room = scratch::<T::Real>(n.checked_mul(n)?)?;
    let (mut all, mut spectrum) = (MatMut::from_columns(&mut room, n, n, n), d.to_vec());
    tridiagonal_eigen(ctx, &mut spectrum, &mut e.to_vec(), TridiagonalVectors::Write(all.reborrow())).ok()?;
    let rounding = T::Real::EPSILON.to_f64() * largest_of(d, e).to_f64();
    let mut tolerances = (0..=(MOST_ROUNDINGS * n).ilog2()).map(|doublings| rounding * (1u64 << doublings) as f64);
    let ranks = tolerances.find_map(|tolerance| ranks_within(&spectrum, values, tolerance))?;
    for (col, rank) in ranks.into_iter().enumerate() {
        let vector = all.as_ref().col(rank);
        let sign = if vector.get(iamax(ctx, vector)) < T::Real::ZERO { -T::ONE } else { T::ONE };
        z.col(col).update(|row, _| sign.scale(vector.get(row)));
    }
    Some(())
}

/// A rank of its own for each value. The first that fits is taken, since the nearest could use up a cluster.
fn ranks_within<R: Real>(spectrum: &[R], values: &[R], tolerance: f64) -> Option<Vec<usize>> {
    let mut ranks = 0..spectrum.len();
    values.iter().map(|&value| ranks.find(|&rank| (spectrum[rank] - value).abs().to_f64() <= tolerance)).collect()
}
