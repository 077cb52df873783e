//! Updates C outside the register tile with the tile's own rounding, so that the choice of a method changes no bit.

use super::Update;
use crate::kernel::simd::Simd;
use crate::matrix::Scalar;

impl<T: Scalar> Update<T> {
    /// The update that puts the product in a place of its own. It leaves a real alpha to be fused with the sum, as
    /// the register tile does, so that turning changes no bit.
    #[inline(always)]
    pub fn before_turning(self) -> Self {
        Self::new(if self.alpha.im() == T::Real::ZERO { T::ONE } else { self.alpha }, T::ZERO)
    }

    /// As `apply`, with the rounding of the register tile.
    ///
    /// # Safety
    /// `c` must be writable, and readable unless beta is 0.
    #[inline(always)]
    pub(super) unsafe fn apply_as_tile<V: Simd<T>>(self, product: T, c: *mut T) {
        let (factors, is_real) = (Factors::of(self), self.alpha.im() == T::Real::ZERO);
        let product = if is_real { product } else { times::<T, V>(product, self.alpha) };
        // SAFETY: the caller's promise.
        unsafe {
            *c = match self.beta {
                beta if beta == T::ONE => factors.updated::<V, true, false>(product, c),
                beta if beta == T::ZERO => factors.updated::<V, false, false>(product, c),
                _ => factors.updated::<V, true, true>(product, c),
            }
        }
    }
}

/// What `before_turning` leaves to be done.
#[derive(Clone, Copy)]
pub struct Factors<T: Scalar> {
    pub alpha: T::Real,
    pub beta: T,
}

impl<T: Scalar> Factors<T> {
    #[inline(always)]
    pub fn of(Update { alpha, beta, .. }: Update<T>) -> Self {
        Self { alpha: if alpha.im() == T::Real::ZERO { alpha.re() } else { T::Real::ONE }, beta }
    }

    /// Updates one element with the rounding of `V`'s vectors. C is `READ` at all, and needs to be `SCALED`.
    ///
    /// # Safety
    /// If it is `READ`, `c` must be readable.
    #[inline(always)]
    pub unsafe fn updated<V: Simd<T>, const READ: bool, const SCALED: bool>(self, product: T, c: *const T) -> T {
        let (Self { alpha, beta }, add_product) = (self, V::add_product_of_parts);
        if !READ {
            return product.scale(alpha);
        }
        // SAFETY: the caller's promise.
        let old = unsafe { if SCALED { times::<T, V>(*c, beta) } else { *c } };
        T::from_parts(add_product(old.re(), product.re(), alpha), add_product(old.im(), product.im(), alpha))
    }
}

/// `x * factor`, rounded as `V::times` rounds it.
#[inline(always)]
fn times<T: Scalar, V: Simd<T>>(x: T, factor: T) -> T {
    if !T::IS_COMPLEX {
        return x * factor;
    }
    let re = V::add_product_of_parts(x.re() * factor.re(), -x.im(), factor.im());
    T::from_parts(re, V::add_product_of_parts(x.im() * factor.re(), x.re(), factor.im()))
}
