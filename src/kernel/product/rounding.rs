//! Updates C outside the register tile with the tile's own rounding, so that the choice of a method changes no bit.

use super::Update;
use crate::kernel::simd::Simd;
use crate::matrix::Scalar;

impl<T: Scalar> Update<T> {
    /// Splits off a complex alpha, by which the register tile multiplies first. A real one it fuses with the sum.
    #[inline(always)]
    pub(super) fn split(self) -> (Option<T>, RealUpdate<T>) {
        let (Self { alpha, beta, .. }, is_real) = (self, self.alpha.im() == T::Real::ZERO);
        ((!is_real).then_some(alpha), RealUpdate { alpha: if is_real { alpha.re() } else { T::Real::ONE }, beta })
    }

    /// The update that puts the product in a place of its own, and leaves the rest to the turning.
    #[inline(always)]
    pub fn before_turning(self) -> Self {
        Self::new(self.split().0.unwrap_or(T::ONE), T::ZERO)
    }

    /// As `apply`, with the rounding of the register tile.
    ///
    /// # Safety
    /// `c` must be writable, and readable unless beta is 0.
    #[inline(always)]
    pub(super) unsafe fn apply_as_tile<V: Simd<T>>(self, product: T, c: *mut T) {
        let (complex_alpha, rest) = self.split();
        let product = if let Some(alpha) = complex_alpha { times::<T, V>(product, alpha) } else { product };
        // SAFETY: the caller's promise.
        unsafe {
            *c = match self.beta {
                beta if beta == T::ONE => rest.updated::<V, true, false>(product, c),
                beta if beta == T::ZERO => rest.updated::<V, false, false>(product, c),
                _ => rest.updated::<V, true, true>(product, c),
            }
        }
    }
}

/// An update whose alpha is real.
#[derive(Clone, Copy)]
pub struct RealUpdate<T: Scalar> {
    pub alpha: T::Real,
    pub beta: T,
}

impl<T: Scalar> RealUpdate<T> {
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
