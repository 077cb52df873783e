//! The smallest matrices, in arrays on the stack: the same three steps, without their set-up.

use std::ops::Range;

use super::iteration::iterate_with;
use super::merge::insert;
use super::{NotConverged, Selection};
use crate::kernel::make_reflector;
use crate::matrix::{MatMut, MatRef, Real, Scalar, Uplo, VecMut};

pub const MAX_ORDER: usize = 6;

type Column<T> = [T; MAX_ORDER];
type Square<T> = [Column<T>; MAX_ORDER];

/// A Hermitian matrix, and then its tridiagonal form. An upper triangle is read backwards, as `sytrd` does.
pub struct Small<T: Scalar> {
    order: usize,
    uplo: Uplo,
    /// Both triangles; later each column has its reflector's vector below the diagonal.
    columns: Square<T>,
    tau: Column<T>,
    d: Column<T::Real>,
    e: Column<T::Real>,
}

impl<T: Scalar> Small<T> {
    pub fn new(a: MatRef<T>, uplo: Uplo) -> Self {
        let (order, a) = (a.rows(), if uplo == Uplo::Lower { a } else { a.reverse() });
        let (mut columns, zeros) = ([[T::ZERO; MAX_ORDER]; MAX_ORDER], [T::Real::ZERO; MAX_ORDER]);
        for col in 0..order {
            columns[col][col] = T::from_real(a.get(col, col).re());
            for row in col + 1..order {
                (columns[col][row], columns[row][col]) = (a.get(row, col), a.get(row, col).conj());
            }
        }
        Self { order, uplo, columns, tau: [T::ZERO; MAX_ORDER], d: zeros, e: zeros }
    }

    /// Puts all the eigenvalues into `values`, and the `selected` vectors into `z`. Gives the ranks of those.
    pub fn solve(
        mut self,
        selected: Selection<T::Real>,
        values: &mut [T::Real],
        z: Option<MatMut<T>>,
    ) -> Result<Range<usize>, NotConverged> {
        let (order, mut vectors) = (self.order, [[T::Real::ZERO; MAX_ORDER]; MAX_ORDER]);
        (0..order).for_each(|col| self.reduce(col));
        (0..order).for_each(|col| vectors[col][col] = T::Real::ONE);
        iterate_with(&mut self.d[..order], &mut self.e[..order - 1], |from, to, c, s| {
            let (x, y) = (vectors[from], vectors[to]);
            vectors[from] = std::array::from_fn(|row| c * x[row] + s * y[row]);
            vectors[to] = std::array::from_fn(|row| c * y[row] - s * x[row]);
        })?;
        let mut cols = [0; MAX_ORDER];
        (0..order).for_each(|col| insert(&mut cols[..=col], col as u32, &self.d));
        (0..order).for_each(|rank| values[rank] = self.d[cols[rank] as usize]);
        let ranks = selected.ranks(order, |rank| values[rank]);
        if let Some(mut z) = z {
            for (place, &col) in cols[ranks.clone()].iter().enumerate() {
                let vector = self.transform_back(vectors[col as usize]);
                z.col(place).update(|row, _| vector[if self.uplo == Uplo::Lower { row } else { order - 1 - row }]);
            }
        }
        Ok(ranks)
    }

    /// Makes the reflector of a column, and applies it to the rest from both sides.
    fn reduce(&mut self, col: usize) {
        let rest = col + 1..self.order;
        self.d[col] = self.columns[col][col].re();
        if rest.is_empty() {
            return;
        }
        let tau = make_reflector(VecMut::from_slice(&mut self.columns[col][rest.clone()]));
        (self.tau[col], self.e[col]) = (tau, std::mem::replace(&mut self.columns[col][col + 1], T::ONE).re());
        if tau == T::ZERO || rest.len() == 1 {
            return;
        }
        let (v, mut w) = (self.columns[col], [T::ZERO; MAX_ORDER]);
        rest.clone().for_each(|row| w[row] = dot(&self.columns[row], &v, rest.clone()));
        let correction = tau.abs2() * dot(&v, &w, rest.clone()).re() * T::Real::from_f64(0.5);
        rest.clone().for_each(|row| w[row] = tau * w[row] - v[row].scale(correction));
        for later in rest.clone() {
            for row in rest.clone() {
                self.columns[later][row] -= v[row] * w[later].conj() + w[row] * v[later].conj();
            }
        }
    }

    fn transform_back(&self, vector: Column<T::Real>) -> Column<T> {
        let mut vector = vector.map(T::from_real);
        for col in (0..self.order - 1).rev().filter(|&col| self.tau[col] != T::ZERO) {
            let (v, rest) = (&self.columns[col], col + 1..self.order);
            let weight = self.tau[col] * dot(v, &vector, rest.clone());
            rest.for_each(|row| vector[row] -= v[row] * weight);
        }
        vector
    }
}

/// xᴴ·y in these rows.
#[inline(always)]
fn dot<T: Scalar>(x: &Column<T>, y: &Column<T>, rows: Range<usize>) -> T {
    rows.fold(T::ZERO, |sum, row| sum + x[row].conj() * y[row])
}
