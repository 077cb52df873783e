//! The factorizations whose condition can be estimated.

use super::estimate::{Factors, Norm, modulus};
use super::substitute::substitute;
use crate::context::Ctx;
use crate::lapack::banded::{self, BandTriangle, LuFactors};
use crate::lapack::packed::{self, Packed};
use crate::lapack::{Indices, check_diagonal};
use crate::matrix::{Diag, MatMut, MatRef, Scalar, Triangular, Uplo, VecRef};

/// What the LU factorization left.
pub struct Lu<'a, T>(pub MatRef<'a, T>);

/// The L of L·Lᴴ.
pub struct Cholesky<'a, T>(pub Triangular<'a, T>);

/// The diagonals of a banded Cholesky factor.
pub struct BandCholesky<'a, T>(pub MatRef<'a, T>, pub Uplo);

/// The stored entries of a column, without a diagonal that is implied.
fn stored_rows<T: Scalar>(a: Triangular<T>, col: usize) -> std::ops::Range<usize> {
    let skipped = usize::from(a.diag == Diag::Unit);
    if a.uplo == Uplo::Lower { col + skipped..a.order() } else { 0..col + 1 - skipped }
}

/// `sums` has room for a column. NaN if there is one.
pub fn triangle_norm<T: Scalar>(a: Triangular<T>, norm: Norm, sums: &mut [T]) -> T::Real {
    let sums = &mut sums[..a.order()];
    sums.fill(if a.diag == Diag::Unit { T::ONE } else { T::ZERO });
    for col in 0..a.order() {
        let rows = stored_rows(a, col);
        let entries = a.matrix.col(col).range(rows.clone()).stored_slice().expect("the triangle has columns");
        if norm == Norm::Infinity {
            sums[rows].iter_mut().zip(entries).for_each(|(sum, &entry)| *sum += T::from_real(modulus(entry)));
        } else {
            // Several sums, so that no addition waits for the last.
            let (mut parts, (groups, rest)) = ([T::Real::ZERO; 8], entries.as_chunks::<8>());
            groups.iter().for_each(|group| (0..8).for_each(|at| parts[at] += modulus(group[at])));
            let sizes = parts.into_iter().chain(rest.iter().map(|&entry| modulus(entry)));
            sums[col] += T::from_real(sizes.fold(T::Real::ZERO, |sum, size| sum + size));
        }
    }
    sums.iter().fold(T::Real::ZERO, |most, sum| if sum.re() > most || sum.is_nan() { sum.re() } else { most })
}

impl<T: Scalar> Factors<T> for Triangular<'_, T> {
    fn order(&self) -> usize {
        self.matrix.rows()
    }

    fn solve(&self, ctx: Ctx, adjoint: bool, b: MatMut<T>) {
        substitute(ctx, if adjoint { self.adjoint() } else { *self }, b);
    }

    fn has_zero_pivot(&self) -> bool {
        check_diagonal(*self).is_err()
    }

    fn all(&self, test: &dyn Fn(VecRef<T>) -> bool) -> bool {
        let a = if self.matrix.has_contiguous_cols() { *self } else { self.transpose() };
        (0..a.order()).all(|col| test(a.matrix.col(col).range(stored_rows(a, col))))
    }
}

impl<T: Scalar> Factors<T> for Lu<'_, T> {
    fn order(&self) -> usize {
        self.0.rows()
    }

    fn solve(&self, ctx: Ctx, adjoint: bool, mut b: MatMut<T>) {
        let (l, u) = (self.0.unit_lower(), self.0.upper());
        for factor in if adjoint { [u, l] } else { [l, u] } {
            factor.solve(ctx, adjoint, b.reborrow());
        }
    }

    fn has_zero_pivot(&self) -> bool {
        self.0.upper().has_zero_pivot()
    }

    fn all(&self, test: &dyn Fn(VecRef<T>) -> bool) -> bool {
        (0..self.0.cols()).all(|col| test(self.0.col(col)))
    }
}

impl<T: Scalar> Factors<T> for Cholesky<'_, T> {
    fn order(&self) -> usize {
        self.0.order()
    }

    fn solve(&self, ctx: Ctx, _: bool, mut b: MatMut<T>) {
        self.0.solve(ctx, false, b.reborrow());
        self.0.solve(ctx, true, b);
    }

    fn has_zero_pivot(&self) -> bool {
        self.0.has_zero_pivot()
    }

    fn all(&self, test: &dyn Fn(VecRef<T>) -> bool) -> bool {
        self.0.all(test)
    }
}

/// A packed Cholesky factor.
impl<T: Scalar> Factors<T> for Packed<&[T]> {
    fn order(&self) -> usize {
        self.order
    }

    fn solve(&self, ctx: Ctx, _: bool, b: MatMut<T>) {
        packed::cholesky_solve(ctx, *self, b);
    }

    fn has_zero_pivot(&self) -> bool {
        self.check_diagonal().is_err()
    }

    fn all(&self, test: &dyn Fn(VecRef<T>) -> bool) -> bool {
        test(VecRef::from_slice(self.entries))
    }
}

/// Whether `test` holds for each column of a square band, of whose diagonals `above` are over the main one.
fn all_in_band<T: Scalar>(array: MatRef<T>, above: usize, test: &dyn Fn(VecRef<T>) -> bool) -> bool {
    let rows = |col: usize| above.saturating_sub(col)..array.rows().min(above + array.cols() - col);
    (0..array.cols()).all(|col| test(array.col(col).range(rows(col))))
}

impl<T: Scalar> Factors<T> for BandCholesky<'_, T> {
    fn order(&self) -> usize {
        self.0.cols()
    }

    fn solve(&self, ctx: Ctx, _: bool, b: MatMut<T>) {
        banded::cholesky_solve(ctx, self.0, self.1, b);
    }

    fn has_zero_pivot(&self) -> bool {
        BandTriangle::new(self.0, self.1, Diag::NonUnit).check_diagonal().is_err()
    }

    fn all(&self, test: &dyn Fn(VecRef<T>) -> bool) -> bool {
        all_in_band(self.0, if self.1 == Uplo::Lower { 0 } else { self.0.rows() - 1 }, test)
    }
}

impl<T: Scalar, P: Indices> Factors<T> for LuFactors<'_, T, P> {
    fn order(&self) -> usize {
        self.array.cols()
    }

    fn solve(&self, ctx: Ctx, adjoint: bool, b: MatMut<T>) {
        LuFactors::solve(*self, ctx, adjoint, adjoint, b);
    }

    fn has_zero_pivot(&self) -> bool {
        self.upper().check_diagonal().is_err()
    }

    fn all(&self, test: &dyn Fn(VecRef<T>) -> bool) -> bool {
        all_in_band(self.array, self.array.rows() - self.below - 1, test)
    }
}
