//! Jacobi's preconditioner, and diagonal scaling.

use std::cell::RefCell;

use crate::context::Ctx;
use crate::machine::Buffer;
use crate::matrix::Real;
use crate::sparse::pass::update;
use crate::sparse::{Cost, Error, Preconditioner};

/// Divides by the diagonal.
#[derive(Debug)]
pub struct Jacobi<T> {
    weights: Buffer<T>,
    common_weight: Option<T>,
}

impl<T: Real> Jacobi<T> {
    pub fn new(ctx: Ctx, diagonal: &[T]) -> Result<Self, Error> {
        if let Some(row) = diagonal.iter().position(|&entry| entry == T::ZERO) {
            return Err(Error::ZeroDiagonal(row));
        }
        let mut weights = Buffer::zeroed(diagonal.len())?;
        update(ctx, &mut weights, [diagonal], |_, [entry]| T::ONE / entry);
        let common_weight = weights.first().copied().filter(|first| weights.iter().all(|weight| weight == first));
        Ok(Self { weights, common_weight })
    }

    /// No preconditioner.
    pub fn identity(rows: usize) -> Result<Self, Error> {
        let mut weights = Buffer::zeroed(rows)?;
        weights.fill(T::ONE);
        Ok(Self { weights, common_weight: Some(T::ONE) })
    }
}

impl<T: Real> Preconditioner<T> for Jacobi<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T], r: &[T]) {
        update(ctx, z, [r, &self.weights], |_, [r, weight]| weight * r);
    }

    fn weights(&self) -> Option<&[T]> {
        Some(&self.weights)
    }

    fn common_weight(&self) -> Option<T> {
        self.common_weight
    }

    fn cost(&self) -> Cost {
        Cost::of_pass::<T>(self.weights.len(), 3, 1)
    }
}

/// The S for which S A S has ±1 on its diagonal, wherever A has no zero there.
pub fn unit_scales<T: Real>(ctx: Ctx, diagonal: &[T]) -> Result<Buffer<T>, Error> {
    let mut scales = Buffer::zeroed(diagonal.len())?;
    update(
        ctx,
        &mut scales,
        [diagonal],
        |_, [entry]| if entry == T::ZERO { T::ONE } else { T::ONE / entry.abs().sqrt() },
    );
    Ok(scales)
}

/// S M⁻¹ S, where M preconditions S A S. The iteration is that of the scaled system, judged by the unscaled residual.
pub struct Scaled<T, Inner> {
    pub inner: Inner,
    scales: Buffer<T>,
    scaled: RefCell<Buffer<T>>,
}

impl<T: Real, Inner> Scaled<T, Inner> {
    pub fn new(inner: Inner, scales: Buffer<T>) -> Result<Self, Error> {
        Ok(Self { inner, scaled: Buffer::zeroed(scales.len())?.into(), scales })
    }
}

impl<T: Real, Inner: Preconditioner<T>> Preconditioner<T> for Scaled<T, Inner> {
    fn apply(&self, ctx: Ctx, z: &mut [T], r: &[T]) {
        let scaled = &mut *self.scaled.borrow_mut();
        update(ctx, scaled, [r, &self.scales], |_, [r, scale]| scale * r);
        self.inner.apply(ctx, z, scaled);
        update(ctx, z, [&self.scales], |z, [scale]| scale * z);
    }

    fn cost(&self) -> Cost {
        self.inner.cost() + Cost::of_pass::<T>(self.scales.len(), 6, 2)
    }
}
