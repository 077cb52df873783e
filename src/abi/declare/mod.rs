//! One declaration per routine gives all its precisions, integer widths and calling conventions.
//!
//! ```text
//! routines! {
//!     /// y = alpha A x + beta y, for a symmetric or Hermitian A.
//!     #[export(fortran, cblas_layout: ssymv = f32, dsymv = f64)]
//!     #[export(fortran, cblas_layout: chemv = C32, zhemv = C64; conjugated)]
//!     fn symv<T: Scalar>(call, uplo: Uplo, n: Size, alpha: T, a: [T], lda: Lead, x: [T], incx: Int, ...) {
//!         let (a, x) = (a.matrix(n, n, lda)?, x.vector(n, incx.nonzero()?));
//!         ...
//!     }
//! }
//! ```
//!
//! The arguments are Fortran's, in order. Flags and sizes are checked before the body runs, and `?` in the
//! body reports an argument to `xerbla_`. `call` is a [`Call`]. The body is compiled once per scalar, unless
//! `#[inline(always)]` follows the exports: that is for short bodies of calls that may take only nanoseconds.
//!
//! | Interface | Entry points |
//! |---|---|
//! | `fortran` | `dsymv_` |
//! | `cblas`, `cblas_layout` | `cblas_dsymv`, without and with a leading layout |
//! | `cblas_sub` | `cblas_zdotc_sub`, which stores the result through a last argument |
//! | `mkl` | The name as written; takes letters, `size_t` and complex numbers by value |
//!
//! | Kind of argument | What the body sees |
//! |---|---|
//! | `Trans`, `Uplo`, `Side`, `Diag`, `Layout` | The flag; an unknown one is an error |
//! | `Op` | A [`Trans`] that may also conjugate without transposing |
//! | `Letter` | Any other flag, as an upper-case `u8` |
//! | `Size`, `Length` | A `usize`; a negative one is an error, or zero |
//! | `LateSize` | An [`Int`]: a size that the body checks, after a flag that only it can judge |
//! | `Int`, `Lead` | An [`Int`]; a [`Lead`]ing dimension, which knows the call's layout |
//! | `T`, `Real` | The number |
//! | `[T]`, `[Real]`, `[mut T]`, `[mut Real]` | An [`In`] or [`Out`] array |
//! | `[Int]`, `[mut Int]` | [`Ints`] |
//! | `[Trans]` and other flags, `[[T]]`, `[[mut T]]`, `[[mut Int]]` | The arrays of a batch |
//!
//! | Result | What the body gives |
//! |---|---|
//! | `T`, `Real`, `f64`, `Int` | The number (`isize` for `Int`) |
//! | `Index` | An `Option<usize>` that counts from zero |
//! | `Info` | A `usize` for LAPACK's last argument, which is added to the list |
//!
//! `require(k <= n, At::k)?` blames any argument by name.

#[macro_use]
mod c_types;
#[macro_use]
mod entry;

pub mod arguments;
mod arrays;
pub mod call;
pub mod results;

pub use arguments::{BadArgument, Int, Layout, Lead, Trans, require};
pub use arrays::{Flags, In, IntArrays, Ints, Out};
pub use c_types::*;

use crate::context::Ctx;
use crate::matrix::Symmetry;

/// What a body knows besides its arguments.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub ctx: Ctx<'a>,
    pub layout: Layout,
    /// Whether the name was exported as `conjugated`: hemm as against symm, dotc as against dotu.
    pub conjugated: bool,
}

impl Call<'_> {
    #[inline(always)]
    pub fn symmetry(self) -> Symmetry {
        if self.conjugated { Symmetry::Hermitian } else { Symmetry::Symmetric }
    }
}

/// The arguments of one routine, freed of integer width and calling convention.
pub trait Routine {
    type Output;

    /// Checks the arguments and does the work. The C ABI turns a panic into an abort.
    #[allow(improper_ctypes_definitions)]
    extern "C" fn run(&self, ctx: Ctx) -> Result<Self::Output, BadArgument>;

    /// Shows each dimension, for the verbose log.
    fn sizes(&self, show: &mut dyn FnMut(&str, isize));
}

macro_rules! routines {
    ($(
        $(#[doc = $doc:literal])*
        $(#[export $line:tt])+
        $(#[inline $inlining:tt])?
        fn $routine:ident<T: $bound:ident> $arguments:tt $(-> $result:tt)? $body:block
    )+) => {$(
        pub mod $routine {
            #[allow(unused_imports)]
            use super::*;

            routine_body!([$($inlining)? (never)] $bound $arguments ($($result)?) $body);
            export_lines!([$($line)+] { [$($doc)*] $arguments ($($result)?) });
        }
    )+};
}

macro_rules! routine_body {
    ([$inlining:tt $($default:tt)?] $bound:ident ($call:tt $(, $name:ident: $kind:tt)* $(,)?) $result:tt $body:block) => {
        use $crate::abi::declare as abi;

        /// The arguments' positions, from zero.
        #[allow(non_camel_case_types)]
        enum At { $($name),* }

        impl From<At> for abi::BadArgument {
            #[inline(always)]
            fn from(at: At) -> Self {
                Self(at as usize + 1)
            }
        }

        struct Arguments<T: $crate::matrix::Scalar> {
            style: (Option<abi::Layout>, bool, std::marker::PhantomData<T>),
            $($name: held_type!($kind),)*
        }

        // `derive` cannot see through the macros in the fields' types.
        impl<T: $crate::matrix::Scalar> Copy for Arguments<T> {}

        impl<T: $crate::matrix::Scalar> Clone for Arguments<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T: $bound> abi::Routine for Arguments<T> {
            type Output = output_type!($result);

            #[inline $inlining]
            #[allow(improper_ctypes_definitions)]
            extern "C" fn run(&self, ctx: $crate::context::Ctx) -> Result<Self::Output, abi::BadArgument> {
                let layout = self.style.0.ok_or(abi::BadArgument::LAYOUT)?;
                let $call = abi::Call { ctx, layout, conjugated: self.style.1 };
                $(let $name = abi::arguments::Argument::check(self.$name, At::$name.into(), layout)?;)*
                let output = $body;
                Ok(output)
            }

            #[inline(always)]
            fn sizes(&self, show: &mut dyn FnMut(&str, isize)) {
                $(if let Some(size) = abi::arguments::Argument::size(self.$name) {
                    show(stringify!($name), size);
                })*
            }
        }
    };
}
