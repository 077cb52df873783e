//! The four element types.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use num_complex::Complex;

/// Single-precision complex, laid out as C and Fortran do.
pub type C32 = Complex<f32>;
/// Double-precision complex, laid out as C and Fortran do.
pub type C64 = Complex<f64>;

/// Data that may be read from recycled memory.
///
/// # Safety
/// Every bit pattern must be a valid value, and the type must have no padding.
pub unsafe trait Plain: Copy + Send + Sync + 'static {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: integers, floats and pairs of floats accept every bit pattern.
        unsafe impl Plain for $type {}
    )*};
}
plain!(u8, u16, u32, i32, i64, usize, f32, f64, C32, C64);

/// An element type as a run-time value, named by its BLAS prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Precision {
    S,
    D,
    C,
    Z,
}

impl Precision {
    pub const ALL: [Self; 4] = [Self::S, Self::D, Self::C, Self::Z];

    pub const fn prefix(self) -> char {
        ['s', 'd', 'c', 'z'][self as usize]
    }

    pub const fn bytes(self) -> usize {
        [4, 8, 8, 16][self as usize]
    }

    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C | Self::Z)
    }

    /// The time of one multiply-add, relative to real double precision.
    #[inline(always)]
    pub const fn cost(self) -> f64 {
        [0.5, 1.0, 2.0, 4.0][self as usize]
    }
}

/// `f32`, `f64`, [`C32`] or [`C64`].
pub trait Scalar:
    Plain
    + Debug
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    type Real: Real;
    const PRECISION: Precision;
    const IS_COMPLEX: bool = Self::PRECISION.is_complex();
    const ZERO: Self;
    const ONE: Self;

    /// Real types drop `im`.
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    fn re(self) -> Self::Real;
    fn im(self) -> Self::Real;
    /// The modulus, free of needless overflow.
    fn abs(self) -> Self::Real;
    /// The quotient, free of needless overflow and underflow.
    ///
    /// Unlike `/`, it is never hoisted above its guard or run in a vector with idle lanes, so it raises only its own flags.
    fn divide(self, divisor: Self) -> Self;

    #[inline(always)]
    fn from_real(re: Self::Real) -> Self {
        Self::from_parts(re, Self::Real::ZERO)
    }

    /// The same number in the widest type.
    #[inline(always)]
    fn widened(self) -> C64 {
        C64::new(self.re().to_f64(), self.im().to_f64())
    }

    /// The nearest number of this type. Real types drop the imaginary part.
    #[inline(always)]
    fn narrowed(value: C64) -> Self {
        Self::from_parts(Self::Real::from_f64(value.re), Self::Real::from_f64(value.im))
    }

    #[inline(always)]
    fn conj(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }

    #[inline(always)]
    fn conj_if(self, conjugate: bool) -> Self {
        if Self::IS_COMPLEX && conjugate { self.conj() } else { self }
    }

    #[inline(always)]
    fn scale(self, factor: Self::Real) -> Self {
        Self::from_parts(self.re() * factor, self.im() * factor)
    }

    /// |re| + |im|, the size by which BLAS and LAPACK choose pivots.
    #[inline(always)]
    fn abs1(self) -> Self::Real {
        if Self::IS_COMPLEX { self.re().abs() + self.im().abs() } else { self.re().abs() }
    }

    /// The squared modulus.
    #[inline(always)]
    fn abs2(self) -> Self::Real {
        let (re, im) = (self.re(), self.im());
        if Self::IS_COMPLEX { re * re + im * im } else { re * re }
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.abs1().partial_cmp(&Self::Real::ZERO).is_none()
    }

    /// Whether the product of any two such numbers is of a normal size, with room to spare.
    #[inline(always)]
    fn is_moderate(self) -> bool {
        let (size, least) = (self.abs1(), (Self::Real::MIN_POSITIVE / Self::Real::EPSILON).sqrt());
        size > least && size < Self::Real::ONE / least
    }

    /// `1 / self`, if multiplying by it is as good as dividing: both must be normal numbers.
    #[inline(always)]
    fn safe_reciprocal(self) -> Option<Self> {
        let (size, least) = (self.abs1(), Self::Real::MIN_POSITIVE);
        if size >= least + least && size <= Self::Real::ONE / (least + least) { Some(self.reciprocal()) } else { None }
    }

    /// As `ONE.divide(self)`. In double precision, a complex number of moderate size needs no scaling, and takes
    /// the time of one division.
    #[inline(always)]
    fn reciprocal(self) -> Self {
        if !Self::IS_COMPLEX || self.im() == Self::Real::ZERO {
            Self::from_real(Self::Real::ONE.divide(self.re()))
        } else if size_of::<Self::Real>() == 8 && self.is_moderate() {
            Self::from_parts(self.re().divide(self.abs2()), -self.im().divide(self.abs2()))
        } else {
            Self::ONE.divide(self)
        }
    }
}

/// `f32` or `f64`.
pub trait Real: Scalar<Real = Self> + PartialOrd + Div<Output = Self> + DivAssign {
    /// The complex type with these parts.
    type Complex: Scalar<Real = Self>;
    /// The gap between 1 and the next number; twice LAPACK's `?lamch('E')`.
    const EPSILON: Self;
    const MIN_POSITIVE: Self;
    const MAX: Self;

    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
    fn sqrt(self) -> Self;
    fn hypot(self, other: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    /// The larger number; NaN loses.
    fn max(self, other: Self) -> Self;
    /// The smaller number; NaN loses.
    fn min(self, other: Self) -> Self;
}

/// A real number that is computed no later, and used no sooner, than here.
macro_rules! pinned {
    ($value:expr) => {{
        let mut value = $value;
        // SAFETY: the assembly is only a comment.
        #[allow(asm_sub_register, reason = "no instruction uses it")]
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("/* {} */", inout(xmm_reg) value, options(nomem, nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("/* {} */", inout(vreg) value, options(nomem, nostack, preserves_flags));
        }
        value
    }};
}

macro_rules! scalars {
    ($real:ident: $real_precision:ident, $complex_precision:ident) => {
        impl Scalar for $real {
            type Real = Self;
            const PRECISION: Precision = Precision::$real_precision;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn from_parts(re: Self, _: Self) -> Self {
                re
            }
            #[inline(always)]
            fn re(self) -> Self {
                self
            }
            #[inline(always)]
            fn im(self) -> Self {
                0.0
            }
            #[inline(always)]
            fn abs(self) -> Self {
                $real::abs(self)
            }
            #[inline(always)]
            fn divide(self, divisor: Self) -> Self {
                pinned!(self / pinned!(divisor))
            }
        }

        impl Real for $real {
            type Complex = Complex<Self>;
            const EPSILON: Self = $real::EPSILON;
            const MIN_POSITIVE: Self = $real::MIN_POSITIVE;
            const MAX: Self = $real::MAX;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                $real::sqrt(self)
            }
            #[inline(always)]
            fn hypot(self, other: Self) -> Self {
                $real::hypot(self, other)
            }
            #[inline(always)]
            fn copysign(self, sign: Self) -> Self {
                $real::copysign(self, sign)
            }
            #[inline(always)]
            fn max(self, other: Self) -> Self {
                $real::max(self, other)
            }
            #[inline(always)]
            fn min(self, other: Self) -> Self {
                $real::min(self, other)
            }
        }

        impl Scalar for Complex<$real> {
            type Real = $real;
            const PRECISION: Precision = Precision::$complex_precision;
            const ZERO: Self = Self::new(0.0, 0.0);
            const ONE: Self = Self::new(1.0, 0.0);

            #[inline(always)]
            fn from_parts(re: $real, im: $real) -> Self {
                Self::new(re, im)
            }
            #[inline(always)]
            fn re(self) -> $real {
                self.re
            }
            #[inline(always)]
            fn im(self) -> $real {
                self.im
            }
            #[inline(always)]
            fn abs(self) -> $real {
                self.re.hypot(self.im)
            }
            #[inline]
            fn divide(self, divisor: Self) -> Self {
                complex_quotient(self, divisor)
            }
        }
    };
}
scalars!(f32: S, C);
scalars!(f64: D, Z);

/// Smith's division, on operands moved away from both ends of the range by exact factors.
#[inline]
fn complex_quotient<T: Scalar>(numerator: T, divisor: T) -> T {
    // Single precision fits into double's range.
    if size_of::<T::Real>() == 4 {
        let [a, b, c, d] = [numerator.re(), numerator.im(), divisor.re(), divisor.im()].map(Real::to_f64);
        let square = c * c + d * d;
        if square < f64::INFINITY {
            return T::from_parts(
                T::Real::from_f64((a * c + b * d).divide(square)),
                T::Real::from_f64((b * c - a * d).divide(square)),
            );
        }
    }
    let (one, epsilon) = (T::Real::ONE, T::Real::EPSILON);
    let rescaling = |value: T| match value.abs1() {
        size if size > T::Real::MAX * epsilon => T::Real::from_f64(0.25),
        size if size < T::Real::MIN_POSITIVE / epsilon => one / (epsilon * epsilon),
        _ => one,
    };
    let (up, down) = (rescaling(numerator), rescaling(divisor));
    let (x, y) = (numerator.scale(up), divisor.scale(down));
    let (a, b, c, d) = if y.re().abs() >= y.im().abs() {
        (x.re(), x.im(), y.re(), y.im())
    } else {
        (x.im(), -x.re(), y.im(), -y.re())
    };
    let ratio = d.divide(c);
    let denominator = c + d * ratio;
    T::from_parts((a + b * ratio).divide(denominator), (b - a * ratio).divide(denominator)).scale(down.divide(up))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn complex_division_survives_both_ends_of_the_range() {
        for scale in [1.0, f64::MAX / 8.0, f64::from_bits(16)] {
            let (numerator, divisor) = (C64::new(-1.0, 7.0).scale(scale), C64::new(1.0, 3.0).scale(scale));
            assert!((numerator.divide(divisor) - C64::new(2.0, 1.0)).abs() < 1e-15, "at {scale:e}");
        }
    }

    #[test]
    fn a_complex_reciprocal_is_right_at_any_scale() {
        for scale in (-1020..=1020).step_by(5).map(|exponent| 2f64.powi(exponent)) {
            let found = C64::new(3.0, -4.0).scale(scale / 8.0).reciprocal().scale(scale / 8.0);
            assert!((found - C64::new(0.12, 0.16)).abs() <= 0.2 * f64::EPSILON, "at {scale:e}");
            assert_eq!(C64::new(3.0 * scale, 0.0).reciprocal(), C64::new(1.0 / (3.0 * scale), 0.0));
        }
    }

    #[test]
    fn reciprocals_that_would_lose_range_are_refused() {
        assert_eq!(4.0f64.safe_reciprocal(), Some(0.25));
        for value in [0.0, 1e-310, f64::MAX, f64::INFINITY, f64::NAN] {
            assert_eq!(value.safe_reciprocal(), None);
        }
    }
}
