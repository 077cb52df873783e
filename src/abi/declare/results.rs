//! Hands a body's result, or its complaint, to the caller.

use super::BadArgument;
use crate::abi::host::Width;
use crate::abi::xerbla;

/// The integer type of an entry point.
pub trait Integer: Copy + Default {
    const WIDTH: Width;

    fn from_isize(value: isize) -> Self;
}

/// Turns a body's result into the entry point's.
pub trait IntoC<C> {
    fn into_c(self) -> C;
}

impl<Same> IntoC<Same> for Same {
    #[inline(always)]
    fn into_c(self) -> Same {
        self
    }
}

/// CBLAS counts from zero, and has no way to say "none".
impl IntoC<usize> for Option<usize> {
    #[inline(always)]
    fn into_c(self) -> usize {
        self.unwrap_or(0)
    }
}

macro_rules! integers {
    ($($int:ty: $width:ident),+) => {$(
        impl Integer for $int {
            const WIDTH: Width = Width::$width;

            #[inline(always)]
            fn from_isize(value: isize) -> Self {
                value as Self
            }
        }

        impl IntoC<$int> for isize {
            #[inline(always)]
            fn into_c(self) -> $int {
                self as $int
            }
        }

        impl IntoC<$int> for Option<usize> {
            #[inline(always)]
            fn into_c(self) -> $int {
                self.map_or(0, |index| index as $int + 1)
            }
        }
    )+};
}
integers!(i32: Narrow, i64: Wide);

#[inline(always)]
pub fn for_fortran<I: Integer, R: IntoC<C>, C: Default>(outcome: Result<R, BadArgument>, name: &str) -> C {
    match outcome {
        Ok(result) => result.into_c(),
        Err(bad) => {
            xerbla::report(name, bad.0 as u8, I::WIDTH);
            C::default()
        }
    }
}

/// `extra` arguments come before those that Fortran has.
#[inline(always)]
pub fn for_cblas<I: Integer, R: IntoC<C>, C: Default>(outcome: Result<R, BadArgument>, name: &str, extra: u8) -> C {
    match outcome {
        Ok(result) => result.into_c(),
        Err(bad) => {
            xerbla::report_cblas(name, bad.0 as u8, extra, I::WIDTH);
            C::default()
        }
    }
}

/// Stores `info` before any complaint, since the handler may never return.
///
/// # Safety
/// `info` must be valid for a write.
#[inline(always)]
pub unsafe fn store_info<I: Integer>(outcome: Result<usize, BadArgument>, name: &str, info: *mut I) {
    let code = outcome.map_or_else(|bad| -(bad.0 as isize), |code| code as isize);
    // SAFETY: the caller's promise.
    unsafe { info.write(I::from_isize(code)) };
    if let Err(bad) = outcome {
        xerbla::report(name, bad.0 as u8, I::WIDTH);
    }
}
