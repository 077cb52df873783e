//! Problems with a positive definite B beside A, both in packed storage.

use super::generalized::{PencilFailure, pencil_eigen};
use super::{Packing, Pencil, Vectors, Wanted, Workspace, to_standard_form};
use crate::context::Ctx;
use crate::matrix::{MatMut, Real, Scalar, Uplo, VecMut};

impl Packing {
    /// As [`pencil_eigen`].
    pub fn pencil_eigen<T: Scalar>(
        self,
        ctx: Ctx,
        (pencil, a, b): (Pencil, &mut [T], &mut [T]),
        wanted: Wanted<T::Real>,
        values: &mut [T::Real],
        mut z: Option<MatMut<T>>,
        workspace: Workspace<T>,
    ) -> Result<usize, PencilFailure> {
        if let Some((mut whole_a, mut whole_b)) = self.unpacked(ctx, a).zip(self.unpacked(ctx, b)) {
            let (problem, vectors) = ((pencil, whole_a.view(), whole_b.view()), z.map_or(Vectors::None, Vectors::Into));
            let outcome = pencil_eigen(ctx, problem, self.uplo, wanted, values, vectors, workspace);
            self.pack(ctx, b, whole_b.view().as_ref());
            return outcome;
        }
        self.factor_in_place(b)?;
        self.transform_in_place(pencil, a, b);
        let count = self.eigen(ctx, a, wanted, values, z.as_mut().map(MatMut::reborrow), workspace)?;
        z.iter_mut().for_each(|z| (0..count).for_each(|col| self.recover_in_place(pencil, z.col(col), b)));
        Ok(count)
    }

    /// As [`to_standard_form`].
    pub fn to_standard_form<T: Scalar>(self, ctx: Ctx, pencil: Pencil, a: &mut [T], factor: &[T]) {
        let Some((mut whole, mut factor)) = self.unpacked(ctx, a).zip(self.unpacked(ctx, factor)) else {
            return self.transform_in_place(pencil, a, factor);
        };
        to_standard_form(ctx, pencil, whole.view(), self.uplo, factor.view().as_ref());
        self.pack(ctx, a, whole.view().as_ref());
    }

    // The ways without scratch memory read an upper triangle as the lower one of the conjugate problem.

    fn factor_in_place<T: Scalar>(self, b: &mut [T]) -> Result<(), PencilFailure> {
        for col in 0..self.order {
            let (at, below) = (|row: usize, col: usize| self.place(row, col), col + 1..self.order);
            let pivot = b[at(col, col)].re();
            if !(pivot > T::Real::ZERO && pivot <= T::Real::MAX) {
                return Err(PencilFailure::NotPositive(col + 1));
            }
            b[at(col, col)] = T::from_real(pivot.sqrt());
            below.clone().for_each(|row| b[at(row, col)] = b[at(row, col)].scale(T::Real::ONE / pivot.sqrt()));
            for later in below {
                let weight = b[at(later, col)].conj();
                (later..self.order).for_each(|row| b[at(row, later)] -= b[at(row, col)] * weight);
            }
        }
        Ok(())
    }

    /// The blocked method, with a first block of one column.
    fn transform_in_place<T: Scalar>(self, pencil: Pencil, a: &mut [T], l: &[T]) {
        let (order, at) = (self.order, |row: usize, col: usize| self.place(row, col));
        for col in 0..order {
            let (below, pivot, corner) = (col + 1..order, l[at(col, col)].re(), a[at(col, col)].re());
            if pencil == Pencil::Quotient {
                let (corner, inverse) = (corner / pivot / pivot, T::Real::ONE / pivot);
                let half = |row: usize| l[at(row, col)].scale(corner * T::Real::from_f64(0.5));
                a[at(col, col)] = T::from_real(corner);
                below.clone().for_each(|row| a[at(row, col)] = a[at(row, col)].scale(inverse) - half(row));
                for later in below.clone() {
                    let (x, y) = (a[at(later, col)].conj(), l[at(later, col)].conj());
                    (later..order).for_each(|row| a[at(row, later)] -= a[at(row, col)] * y + l[at(row, col)] * x);
                }
                for row in below {
                    let known = (col + 1..row).fold(half(row), |sum, k| sum + l[at(row, k)] * a[at(k, col)]);
                    a[at(row, col)] = (a[at(row, col)] - known).scale(T::Real::ONE / l[at(row, row)].re());
                }
            } else {
                let mut corner = corner * pivot * pivot;
                for row in below.clone() {
                    let entry = |k: usize| match k.cmp(&row) {
                        std::cmp::Ordering::Less => a[at(row, k)],
                        std::cmp::Ordering::Equal => T::from_real(a[at(row, row)].re()),
                        std::cmp::Ordering::Greater => a[at(k, row)].conj(),
                    };
                    let own = a[at(row, col)].scale(pivot);
                    let sum = below.clone().fold(own, |sum, k| sum + entry(k) * l[at(k, col)]);
                    corner += (l[at(row, col)].conj() * (own + sum)).re();
                    a[at(row, col)] = sum;
                }
                a[at(col, col)] = T::from_real(corner);
                for row in below {
                    a[at(row, col)] = (row..order).fold(T::ZERO, |sum, k| sum + l[at(k, row)].conj() * a[at(k, col)]);
                }
            }
        }
    }

    fn recover_in_place<T: Scalar>(self, pencil: Pencil, mut x: VecMut<T>, factor: &[T]) {
        let l = |row: usize, col: usize| factor[self.place(row, col)].conj_if(self.uplo == Uplo::Upper);
        for row in (0..self.order).rev() {
            x[row] = match pencil {
                Pencil::BAProduct => (0..=row).fold(T::ZERO, |sum, k| sum + l(row, k) * x[k]),
                _ => (row + 1..self.order)
                    .fold(x[row], |rest, k| rest - l(k, row).conj() * x[k])
                    .scale(T::Real::ONE / l(row, row).re()),
            };
        }
    }
}
