//! Flags, integers and numbers: how each arrives from C, and how it is checked.

use std::ffi::{c_char, c_int, c_void};

use crate::matrix::{Diag, MatRef, Scalar, Side, Triangular, Uplo};

/// An argument's position in the Fortran list, from one.
///
/// It is a whole word: a byte would make the compiler split every integer that shares a `Result` with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadArgument(pub usize);

impl BadArgument {
    /// CBLAS puts the layout before Fortran's arguments.
    pub const LAYOUT: Self = Self(0);
}

/// Blames `argument` unless `condition` holds.
#[inline(always)]
pub fn require(condition: bool, argument: impl Into<BadArgument>) -> Result<(), BadArgument> {
    if condition { Ok(()) } else { Err(rarely(argument.into())) }
}

#[cold]
#[inline]
fn rarely(argument: BadArgument) -> BadArgument {
    argument
}

/// Takes an argument from an entry point.
pub trait FromC<C> {
    /// # Safety
    /// A pointer must point to what the routine's documentation says, until the call returns.
    unsafe fn from_c(argument: C) -> Self;
}

/// Hands an argument to a body.
pub trait Argument: Copy {
    type Checked;

    fn check(self, at: BadArgument, layout: Layout) -> Result<Self::Checked, BadArgument>;

    /// The value, if this is a dimension.
    #[inline(always)]
    fn size(self) -> Option<isize> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    ColumnMajor,
    RowMajor,
}

impl Layout {
    #[inline(always)]
    pub fn from_cblas(code: c_int) -> Option<Self> {
        match code {
            101 => Some(Self::RowMajor),
            102 => Some(Self::ColumnMajor),
            _ => None,
        }
    }
}

/// The op of op(A).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trans {
    pub transposed: bool,
    pub conjugated: bool,
}

impl Trans {
    pub const NONE: Self = Self { transposed: false, conjugated: false };
    pub const TRANSPOSE: Self = Self { transposed: true, conjugated: false };
    pub const ADJOINT: Self = Self { transposed: true, conjugated: true };
    pub const CONJUGATE: Self = Self { transposed: false, conjugated: true };

    #[inline(always)]
    pub fn of<T: Scalar>(self, a: MatRef<T>) -> MatRef<T> {
        if self.transposed { a.transpose() } else { a }.conj_if(T::IS_COMPLEX && self.conjugated)
    }

    #[inline(always)]
    pub fn of_triangle<T: Scalar>(self, a: Triangular<T>) -> Triangular<T> {
        if self.transposed { a.transpose() } else { a }.conj_if(T::IS_COMPLEX && self.conjugated)
    }
}

/// An integer that can take the blame.
#[derive(Clone, Copy, Debug)]
pub struct Int {
    pub value: isize,
    pub at: BadArgument,
}

impl Int {
    #[inline(always)]
    pub fn nonzero(self) -> Result<Self, BadArgument> {
        require(self.value != 0, self.at).map(|()| self)
    }

    #[inline(always)]
    pub fn at_least(self, least: usize) -> Result<usize, BadArgument> {
        require(self.value >= 0 && self.value as usize >= least, self.at).map(|()| self.value as usize)
    }
}

/// A leading dimension.
#[derive(Clone, Copy, Debug)]
pub struct Lead {
    pub stride: Int,
    pub layout: Layout,
}

impl Lead {
    /// For routines that take their layout as an ordinary argument.
    #[inline(always)]
    pub fn in_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The leading dimension of op(A), given that of A.
    #[inline(always)]
    pub fn under(self, op: Trans) -> Self {
        let by_columns = (self.layout == Layout::ColumnMajor) != op.transposed;
        self.in_layout(if by_columns { Layout::ColumnMajor } else { Layout::RowMajor })
    }

    /// The row and column strides of a `rows` × `cols` matrix.
    #[inline(always)]
    pub fn strides(self, rows: usize, cols: usize) -> Result<(isize, isize), BadArgument> {
        let by_columns = self.layout == Layout::ColumnMajor;
        let (stride, line) = (self.stride.value, if by_columns { rows } else { cols });
        require(stride > 0, self.stride.at)?;
        require(stride as usize >= line, self.stride.at)?;
        Ok(if by_columns { (1, stride) } else { (stride, 1) })
    }
}

#[derive(Clone, Copy)]
pub struct Number<T>(T);

impl<T: Scalar> FromC<T> for Number<T> {
    #[inline(always)]
    unsafe fn from_c(value: T) -> Self {
        Self(value)
    }
}

impl<T: Scalar> FromC<*const T> for Number<T> {
    #[inline(always)]
    unsafe fn from_c(value: *const T) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { *value })
    }
}

impl<T: Scalar> FromC<*const c_void> for Number<T> {
    #[inline(always)]
    unsafe fn from_c(value: *const c_void) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { *value.cast() })
    }
}

impl<T: Scalar> Argument for Number<T> {
    type Checked = T;

    #[inline(always)]
    fn check(self, _: BadArgument, _: Layout) -> Result<T, BadArgument> {
        Ok(self.0)
    }
}

/// Lets `$kind` arrive as each `$c`, by value or by reference.
macro_rules! arrives_as {
    ($kind:ident: $($c:ty),+) => {$(
        impl FromC<$c> for unchecked::$kind {
            #[inline(always)]
            unsafe fn from_c(value: $c) -> Self {
                Self(value as _)
            }
        }

        impl FromC<*const $c> for unchecked::$kind {
            #[inline(always)]
            unsafe fn from_c(value: *const $c) -> Self {
                // SAFETY: the caller's promise.
                Self(unsafe { *value } as _)
            }
        }
    )+};
}

/// Each value of a flag has a letter in Fortran and a code in CBLAS.
macro_rules! flags {
    ($($kind:ident -> $checked:ty { $($letter:literal $code:literal => $value:expr),+ })+) => {$(
        arrives_as!($kind: c_char);

        impl FromC<c_int> for unchecked::$kind {
            #[inline(always)]
            unsafe fn from_c(code: c_int) -> Self {
                Self(match code { $($code => $letter,)+ _ => 0 })
            }
        }

        impl Argument for unchecked::$kind {
            type Checked = $checked;

            #[inline(always)]
            fn check(self, at: BadArgument, _: Layout) -> Result<$checked, BadArgument> {
                const LOWER_CASE: u8 = b'a' - b'A';
                match self.0 & !LOWER_CASE { $($letter => Ok($value),)+ _ => Err(rarely(at)) }
            }
        }
    )+};
}

flags! {
    Layout -> Layout { b'R' 101 => Layout::RowMajor, b'C' 102 => Layout::ColumnMajor }
    Trans -> Trans { b'N' 111 => Trans::NONE, b'T' 112 => Trans::TRANSPOSE, b'C' 113 => Trans::ADJOINT }
    Op -> Trans {
        b'N' 111 => Trans::NONE, b'T' 112 => Trans::TRANSPOSE, b'C' 113 => Trans::ADJOINT, b'R' 114 => Trans::CONJUGATE
    }
    Uplo -> Uplo { b'U' 121 => Uplo::Upper, b'L' 122 => Uplo::Lower }
    Diag -> Diag { b'N' 131 => Diag::NonUnit, b'U' 132 => Diag::Unit }
    Side -> Side { b'L' 141 => Side::Left, b'R' 142 => Side::Right }
}

arrives_as!(Letter: c_char);

impl Argument for unchecked::Letter {
    type Checked = u8;

    #[inline(always)]
    fn check(self, _: BadArgument, _: Layout) -> Result<u8, BadArgument> {
        Ok(self.0.to_ascii_uppercase())
    }
}

macro_rules! integers {
    ($($kind:ident -> $checked:ty, logged: $logged:literal, $check:expr;)+) => {$(
        arrives_as!($kind: i32, i64, usize);

        impl Argument for unchecked::$kind {
            type Checked = $checked;

            #[inline(always)]
            fn check(self, at: BadArgument, layout: Layout) -> Result<$checked, BadArgument> {
                $check(Int { value: self.0, at }, layout)
            }

            #[inline(always)]
            fn size(self) -> Option<isize> {
                $logged.then_some(self.0)
            }
        }
    )+};
}

integers! {
    Size -> usize, logged: true, |size: Int, _| size.at_least(0);
    Length -> usize, logged: true, |length: Int, _| Ok(length.value.max(0) as usize);
    LateSize -> Int, logged: true, |size, _| Ok(size);
    Int -> Int, logged: false, |int, _| Ok(int);
    Lead -> Lead, logged: false, |stride, layout| Ok(Lead { stride, layout });
}

/// A type for each kind of flag and integer, as it was passed.
pub mod unchecked {
    macro_rules! kinds {
        ($held:ty: $($kind:ident),+) => {$(
            #[derive(Clone, Copy)]
            pub struct $kind(pub(super) $held);
        )+};
    }
    kinds!(u8: Layout, Trans, Op, Uplo, Diag, Side, Letter);
    kinds!(isize: Size, Length, LateSize, Int, Lead);
}
