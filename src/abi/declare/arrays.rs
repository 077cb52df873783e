//! The caller's arrays.
//!
//! C gives no lengths: the views that a body asks for *are* the routine's contract, which the caller accepted
//! by calling it. So the unsafe step is making these types, and only entry points can do that.

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;

use super::arguments::{Argument, BadArgument, FromC, Int, Layout, Lead, Trans};
use crate::matrix::{MatMut, MatRef, Scalar, VecMut, VecRef};

/// An array that the routine reads.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

/// An array that the routine may write. A body takes one view of it at a time.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// An array of integers of the caller's width.
#[derive(Clone, Copy)]
pub enum Ints {
    Narrow(*mut i32),
    Wide(*mut i64),
}

/// An array of such arrays.
#[derive(Clone, Copy)]
pub enum IntArrays {
    Narrow(*mut *mut i32),
    Wide(*mut *mut i64),
}

/// An array of flags of one `Kind`.
#[derive(Clone, Copy)]
pub enum Flags<Kind> {
    Letters(*const c_char, PhantomData<Kind>),
    Codes(*const c_int),
}

impl<T: Copy> In<T> {
    #[inline(always)]
    pub fn as_ptr(self) -> *const T {
        self.0
    }

    /// The array that starts `count` elements on.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count))
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> T {
        // SAFETY: the routine's contract.
        unsafe { *self.0.add(index) }
    }

    #[inline(always)]
    pub fn slice<'a>(self, len: usize) -> &'a [T] {
        // SAFETY: the routine's contract; only an empty array may be null.
        if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0, len) } }
    }
}

impl<T: Scalar> In<T> {
    #[inline(always)]
    pub fn matrix<'a>(self, rows: usize, cols: usize, lead: Lead) -> Result<MatRef<'a, T>, BadArgument> {
        let (row_stride, col_stride) = lead.strides(rows, cols)?;
        // SAFETY: the routine's contract.
        Ok(unsafe { MatRef::from_raw_parts(self.0, rows, cols, row_stride, col_stride) })
    }

    /// op(A), which is `rows` × `cols`.
    #[inline(always)]
    pub fn operand<'a>(self, op: Trans, rows: usize, cols: usize, lead: Lead) -> Result<MatRef<'a, T>, BadArgument> {
        Ok(self.matrix(rows, cols, lead.under(op))?.conj_if(T::IS_COMPLEX && op.conjugated))
    }

    /// A negative increment walks back from the far end, and zero repeats one element.
    #[inline(always)]
    pub fn vector<'a>(self, len: usize, increment: Int) -> VecRef<'a, T> {
        // SAFETY: the routine's contract.
        unsafe { VecRef::from_raw_parts(self.0.wrapping_offset(first(len, increment)), len, increment.value) }
    }
}

impl<T: Scalar> Out<T> {
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.0
    }

    #[inline(always)]
    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    /// The array that starts `count` elements on.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count))
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> T {
        self.as_input().get(index)
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: T) {
        // SAFETY: the routine's contract.
        unsafe { *self.0.add(index) = value }
    }

    #[inline(always)]
    pub fn slice<'a>(self, len: usize) -> &'a mut [T] {
        // SAFETY: the routine's contract; only an empty array may be null.
        if len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.0, len) } }
    }

    #[inline(always)]
    pub fn matrix<'a>(self, rows: usize, cols: usize, lead: Lead) -> Result<MatMut<'a, T>, BadArgument> {
        let (row_stride, col_stride) = lead.strides(rows, cols)?;
        // SAFETY: the routine's contract; the checked stride keeps the elements distinct.
        Ok(unsafe { MatMut::from_raw_parts(self.0, rows, cols, row_stride, col_stride) })
    }

    /// A negative increment walks back from the far end. A zero one is the body's to deal with first.
    #[inline(always)]
    pub fn vector<'a>(self, len: usize, increment: Int) -> VecMut<'a, T> {
        assert!(increment.value != 0 || len <= 1);
        // SAFETY: the routine's contract; the elements are distinct.
        unsafe { VecMut::from_raw_parts(self.0.wrapping_offset(first(len, increment)), len, increment.value) }
    }
}

/// Where a vector's first element lies.
#[inline(always)]
fn first(len: usize, increment: Int) -> isize {
    (1 - len as isize).wrapping_mul(increment.value.min(0))
}

impl Ints {
    /// For the guards, which learn the width in bits when they run.
    #[cfg(feature = "full-lapack")]
    pub fn of_width(array: *mut c_void, width: c_int) -> Self {
        if width == 64 { Self::Wide(array.cast()) } else { Self::Narrow(array.cast()) }
    }

    /// The array that starts `count` integers on.
    pub fn skip(self, count: usize) -> Self {
        match self {
            Self::Narrow(array) => Self::Narrow(array.wrapping_add(count)),
            Self::Wide(array) => Self::Wide(array.wrapping_add(count)),
        }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> isize {
        // SAFETY: the routine's contract.
        unsafe {
            match self {
                Self::Narrow(array) => *array.add(index) as isize,
                Self::Wide(array) => *array.add(index) as isize,
            }
        }
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: isize) {
        // SAFETY: the routine's contract.
        unsafe {
            match self {
                Self::Narrow(array) => *array.add(index) = value as i32,
                Self::Wide(array) => *array.add(index) = value as i64,
            }
        }
    }

    /// Lets `fill` write `len` indices that count from zero, and leaves them counting from one.
    #[inline(always)]
    pub fn fill_indices<R>(self, len: usize, fill: impl FnOnce(&mut [u32]) -> R) -> R {
        let start = match self {
            Self::Narrow(array) => array.cast::<u32>(),
            Self::Wide(array) => array.cast(),
        };
        // SAFETY: the routine's contract; `len` integers of either width hold as many `u32`.
        let result = fill(if len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(start, len) } });
        // Backwards, so that a wide integer covers only indices that have been read.
        for index in (0..len).rev() {
            self.set(index, In(start).get(index) as isize + 1);
        }
        result
    }
}

impl IntArrays {
    pub fn get(self, index: usize) -> Ints {
        match self {
            Self::Narrow(arrays) => Ints::Narrow(In(arrays).get(index)),
            Self::Wide(arrays) => Ints::Wide(In(arrays).get(index)),
        }
    }
}

impl<Kind: FromC<c_char> + FromC<c_int> + Argument> Flags<Kind> {
    pub fn get(self, index: usize, at: impl Into<BadArgument>) -> Result<Kind::Checked, BadArgument> {
        // SAFETY: the routine's contract.
        let flag = unsafe {
            match self {
                Self::Letters(array, _) => Kind::from_c(*array.add(index)),
                Self::Codes(array) => Kind::from_c(*array.add(index)),
            }
        };
        flag.check(at.into(), Layout::ColumnMajor)
    }
}

macro_rules! arrays {
    (@from [$($generics:tt)*] $array:ty, $c:ty, $make:expr) => {
        impl<$($generics)*> FromC<$c> for $array {
            #[inline(always)]
            unsafe fn from_c(start: $c) -> Self {
                $make(start as _)
            }
        }
    };
    (@argument [$($generics:tt)*] $array:ty) => {
        impl<$($generics)*> Argument for $array {
            type Checked = Self;

            #[inline(always)]
            fn check(self, _: BadArgument, _: Layout) -> Result<Self, BadArgument> {
                Ok(self)
            }
        }

        // SAFETY: these are addresses in a caller that waits for us; a body gives each thread its own part to write.
        unsafe impl<$($generics)*> Sync for $array {}
    };
    ($($generics:tt $array:ty { $($c:ty => $make:expr),+ })+) => {$(
        $(arrays!(@from $generics $array, $c, $make);)+
        arrays!(@argument $generics $array);
    )+};
}

arrays! {
    [T: Scalar] In<T> { *const T => In, *const c_void => In }
    [T: Scalar] Out<T> { *mut T => Out, *mut c_void => Out }
    [T: Scalar] In<In<T>> { *mut *const T => In, *mut *const c_void => In }
    [T: Scalar] In<Out<T>> { *mut *mut T => In, *mut *mut c_void => In }
    [] Ints { *const i32 => Ints::Narrow, *mut i32 => Ints::Narrow, *const i64 => Ints::Wide, *mut i64 => Ints::Wide }
    [] IntArrays { *mut *mut i32 => IntArrays::Narrow, *mut *mut i64 => IntArrays::Wide }
    [Kind: Copy] Flags<Kind> { *const c_char => |array| Flags::Letters(array, PhantomData), *const c_int => Flags::Codes }
}
