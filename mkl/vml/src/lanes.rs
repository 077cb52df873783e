//! Four registers that move in step, which hides the latency of a long formula.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Sub};

use crate::registers::Register;

/// The registers to compute in, and whether the results are doubles. Singles are computed as doubles too.
pub trait Precision: Copy {
    type Register: Register;
    const IS_DOUBLE: bool;
    /// The bytes of one register's elements in memory.
    const BYTES: usize = Self::Register::LEN * if Self::IS_DOUBLE { 8 } else { 4 };
}

#[derive(Clone, Copy)]
pub struct On<R, const IS_DOUBLE: bool>(R);

impl<R: Register, const IS_DOUBLE: bool> Precision for On<R, IS_DOUBLE> {
    type Register = R;
    const IS_DOUBLE: bool = IS_DOUBLE;
}

#[derive(Clone, Copy)]
pub struct Lanes<P: Precision>([P::Register; 4]);

// Closures would not be compiled for the caller's instructions.
macro_rules! each {
    ($index:ident => $register:expr) => {
        Self([each!(@ $index 0, $register), each!(@ $index 1, $register), each!(@ $index 2, $register), each!(@ $index 3, $register)])
    };
    (@ $index:ident $value:literal, $register:expr) => {{
        let $index = $value;
        $register
    }};
}

macro_rules! methods {
    ($($name:ident($($other:ident),*))*) => {$(
        #[inline(always)]
        pub fn $name(self $(, $other: impl Into<Self>)*) -> Self {
            $(let $other: Self = $other.into();)*
            each!(at => self.0[at].$name($($other.0[at]),*))
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident $name:ident $method:ident),*) => {$(
        impl<P: Precision, Other: Into<Self>> $trait<Other> for Lanes<P> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Other) -> Self {
                let other: Self = other.into();
                each!(at => self.0[at].$method(other.0[at]))
            }
        }
    )*};
}
operators!(Add add add, Sub sub sub, Mul mul mul, Div div div, BitAnd bitand and, BitOr bitor or, BitXor bitxor xor);

impl<P: Precision> Neg for Lanes<P> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self ^ -0.0
    }
}

impl<P: Precision> From<f64> for Lanes<P> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self([Register::splat(value); 4])
    }
}

/// Added to an integer below 2⁵¹, it leaves that integer in the low bits.
const LOW_BITS: f64 = (3u64 << 51) as f64;

impl<P: Precision> Lanes<P> {
    pub const LEN: usize = 4 * P::Register::LEN;

    methods!(add_bits(other) less(other) equal(other) mul_add(factor, term) select(yes, no) sqrt() rint() floor() trunc());

    /// # Safety
    /// `LEN` elements must be readable there.
    #[inline(always)]
    pub unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller's promise.
        unsafe { each!(at => Register::load(from.add(at * P::BYTES), P::IS_DOUBLE)) }
    }

    /// # Safety
    /// `LEN` elements must be writable there.
    #[inline(always)]
    pub unsafe fn store(self, to: *mut u8) {
        for at in 0..4 {
            // SAFETY: the caller's promise.
            unsafe { self.0[at].store(to.add(at * P::BYTES), P::IS_DOUBLE) }
        }
    }

    #[inline(always)]
    pub fn all(self) -> bool {
        self.0[0].and(self.0[1]).and(self.0[2].and(self.0[3])).all()
    }

    /// The biased exponent of a positive number, in the low bits.
    #[inline(always)]
    pub fn exponent_bits(self) -> Self {
        each!(at => self.0[at].shifted_right(52))
    }

    /// Moves a bit of an integer into the sign.
    #[inline(always)]
    pub fn bit(self, which: i32) -> Self {
        let low = self + LOW_BITS;
        each!(at => low.0[at].shifted_left(63 - which))
    }

    /// For an integer from -1022 to 1023.
    #[inline(always)]
    pub fn power_of_two(self) -> Self {
        let biased = self + (LOW_BITS + 1023.0);
        each!(at => biased.0[at].shifted_left(52))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self & f64::from_bits(u64::MAX >> 1)
    }

    /// Changes the sign where `other` has one.
    #[inline(always)]
    pub fn times_sign(self, other: Self) -> Self {
        self ^ (other & -0.0)
    }

    #[inline(always)]
    pub fn greater(self, other: impl Into<Self>) -> Self {
        other.into().less(self)
    }

    /// NaN stays.
    #[inline(always)]
    pub fn at_most(self, limit: f64) -> Self {
        self.greater(limit).select(limit, self)
    }

    /// NaN elsewhere, which hands those elements to the careful formula.
    #[inline(always)]
    pub fn only_if(self, mask: Self) -> Self {
        mask.select(self, f64::NAN)
    }

    /// NaN where the errors of squares and quotients would overflow or underflow.
    #[inline(always)]
    pub fn moderate(self) -> Self {
        let size = self.abs();
        self.only_if(if P::IS_DOUBLE {
            size.less(1e120) & (size.greater(1e-120) | size.equal(0.0))
        } else {
            size.less(1e120)
        })
    }
}
