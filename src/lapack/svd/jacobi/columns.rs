//! Columns that each have an exponent of their own, so that no scale of A can make their products leave the range.

use crate::blas::level1::nrm2;
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::lapack::svd::range::{exponent_of, factors_of_power};
use crate::matrix::{MatMut, Real, Scalar, VecMut};

/// A stored norm may drift from the usual size by this exponent.
const DRIFT: i32 = 20;

/// The exponent of a column's largest stored part. It is high, to leave the range below to the small rows.
#[inline(always)]
fn usual_exponent<R: Real>() -> i32 {
    exponent_of(R::MAX) / 2 - DRIFT - 7
}

/// A column of A·V, which is `a` times a power of two, and that of V.
pub struct Column<'a, T: Scalar> {
    pub a: VecMut<'a, T>,
    pub v: VecMut<'a, T>,
    /// That of `a` as it is stored.
    pub norm: &'a mut T::Real,
    /// A whole number, which the caller's real workspace holds.
    pub exponent: &'a mut T::Real,
}

impl<T: Scalar> Column<'_, T> {
    #[inline]
    pub fn exponent(&self) -> i32 {
        self.exponent.to_f64() as i32
    }

    /// Grows with the true norm.
    #[inline]
    pub fn key(&self) -> i128 {
        key(*self.norm, *self.exponent)
    }

    /// Takes note of the sum of `squares` after a rotation. A column that has fallen below 2^`floor` becomes zero.
    #[inline]
    pub fn measured(&mut self, ctx: Ctx, squares: T::Real, floor: i32) {
        *self.norm = squares.sqrt();
        if (exponent_of(*self.norm) - usual_exponent::<T::Real>()).abs() > DRIFT {
            self.normalize(ctx);
            if self.exponent() + exponent_of(*self.norm) < floor {
                self.a.update(|_, _| T::ZERO);
                *self.norm = T::Real::ZERO;
            }
        }
    }

    fn normalize(&mut self, ctx: Ctx) {
        let size = ctx.isa().largest_part(self.a.as_ref());
        if size > T::Real::ZERO {
            let shift = usual_exponent::<T::Real>() - exponent_of(size);
            factors_of_power(shift).for_each(|factor| self.scale(ctx.isa(), factor));
            *self.exponent -= T::Real::from_f64(shift.into());
        }
        *self.norm = nrm2(ctx.sequential(), self.a.as_ref());
    }

    fn scale(&mut self, isa: Isa, factor: T::Real) {
        isa.scale_parts(self.a.reborrow(), T::from_parts(factor, factor));
    }

    /// Makes the norm the true one over 2^`shift`, and gives the column, which is not zero, that length or length one.
    pub fn finish(mut self, ctx: Ctx, shift: i32, has_length_one: bool) {
        if has_length_one {
            self.scale(ctx.isa(), T::Real::ONE / *self.norm);
        }
        for factor in factors_of_power(self.exponent() - shift) {
            *self.norm *= factor;
            if !has_length_one {
                self.scale(ctx.isa(), factor);
            }
        }
    }
}

#[inline]
fn key<R: Real>(norm: R, exponent: R) -> i128 {
    let shift = i128::from(exponent.to_f64() as i32) << 52;
    if norm == R::ZERO { i128::MIN } else { i128::from(norm.to_f64().to_bits()) + shift }
}

/// Successive [`Column`]s.
pub struct Columns<'a, T: Scalar> {
    pub a: MatMut<'a, T>,
    pub v: MatMut<'a, T>,
    pub norms: &'a mut [T::Real],
    pub exponents: &'a mut [T::Real],
}

impl<'a, T: Scalar> Columns<'a, T> {
    pub fn new(
        ctx: Ctx,
        a: MatMut<'a, T>,
        v: MatMut<'a, T>,
        norms: &'a mut [T::Real],
        exponents: &'a mut [T::Real],
    ) -> Self {
        exponents.fill(T::Real::ZERO);
        let mut columns = Self { a, v, norms, exponents };
        columns.normalize(ctx);
        columns
    }

    pub fn len(&self) -> usize {
        self.norms.len()
    }

    /// The exponent of the true norm of a column that is not zero.
    pub fn magnitude(&self, col: usize) -> i32 {
        self.exponents[col].to_f64() as i32 + exponent_of(self.norms[col])
    }

    #[inline]
    pub fn reborrow(&mut self) -> Columns<'_, T> {
        Columns { a: self.a.reborrow(), v: self.v.reborrow(), norms: self.norms, exponents: self.exponents }
    }

    /// Cuts off the first `count`, or all if there are fewer.
    #[inline]
    pub fn split_off(&mut self, count: usize) -> Self {
        let count = count.min(self.len());
        let [norms, exponents] =
            [&mut self.norms, &mut self.exponents].map(|list| list.split_off_mut(..count).unwrap_or_default());
        Self { a: self.a.take_cols(count), v: self.v.take_cols(count), norms, exponents }
    }

    /// Takes every column to the usual size, and measures it.
    pub fn normalize(&mut self, ctx: Ctx) {
        let team = ctx.for_bytes(self.a.rows() * self.len() * size_of::<T>());
        let (width, mut rest) = (self.len().div_ceil(team.threads()), self.reborrow());
        let shares = (0..team.threads()).map(|_| rest.split_off(width));
        team.for_each(shares, |share| share.for_each(|mut column| column.normalize(ctx)));
    }

    /// Sorts by descending norm, and gives those that are not zero.
    pub fn sorted_nonzero(&mut self, ctx: Ctx) -> Columns<'_, T> {
        let mut rest = self.reborrow();
        while let Some(first) = rest.next() {
            let keys = rest.norms.iter().zip(&*rest.exponents).map(|(&norm, &exponent)| key(norm, exponent));
            let largest = keys.enumerate().max_by_key(|&(_, key)| key).filter(|&(_, key)| key > first.key());
            if let Some((col, _)) = largest {
                ctx.isa().swap_vectors(first.a, rest.a.col(col));
                ctx.isa().swap_vectors(first.v, rest.v.col(col));
                std::mem::swap(first.norm, &mut rest.norms[col]);
                std::mem::swap(first.exponent, &mut rest.exponents[col]);
            }
        }
        let count = self.norms.partition_point(|&norm| norm > T::Real::ZERO);
        self.reborrow().split_off(count)
    }
}

impl<'a, T: Scalar> Iterator for Columns<'a, T> {
    type Item = Column<'a, T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Column<'a, T>> {
        let (norm, exponent) = (self.norms.split_off_first_mut()?, self.exponents.split_off_first_mut()?);
        Some(Column { a: self.a.take_cols(1).into_col(0), v: self.v.take_cols(1).into_col(0), norm, exponent })
    }
}
