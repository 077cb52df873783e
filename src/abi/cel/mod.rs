//! What `cel.h` declares: the sparse solvers.
//!
//! Every function has the header's contract: handles are live ones of ours, arrays have the documented lengths,
//! and any pointer may be null, which is refused unless the header gives it a meaning.

/// Makes an entry point of each function for each precision `T` and, if it names one, each index type `I`.
/// The body gives a `Result`, which becomes the status.
macro_rules! entry_points {
    ($($(#[doc = $doc:literal])* fn $name:ident<$($generic:ident),+> $arguments:tt $body:block)+) => {$(
        mod $name {
            entry_points!([$($generic)+] { $name [$($doc)*] $arguments $body });
        }
    )+};
    ([T] $function:tt) => {
        entry_points!(double "" f64 i32 $function);
        entry_points!(single "_f" f32 i32 $function);
        entry_points!(double_complex "_z" C64 i32 $function);
        entry_points!(single_complex "_c" C32 i32 $function);
    };
    ([T I] $function:tt) => {
        entry_points!([T] $function);
        entry_points!(double_64 "_64" f64 i64 $function);
        entry_points!(single_64 "_f_64" f32 i64 $function);
        entry_points!(double_complex_64 "_z_64" C64 i64 $function);
        entry_points!(single_complex_64 "_c_64" C32 i64 $function);
    };
    ($module:ident $suffix:literal $scalar:ident $index:ident
     { $name:ident [$($doc:literal)*] ($($argument:ident: $type:ty),* $(,)?) $body:block }) => {
        mod $module {
            use super::super::*;

            type T = scalar_type!($scalar);
            #[allow(dead_code, reason = "not every function has indices")]
            type I = $index;

            $(#[doc = $doc])*
            #[unsafe(export_name = concat!(stringify!($name), $suffix))]
            #[allow(clippy::missing_safety_doc, reason = "the contract is that of cel.h")]
            pub unsafe extern "C" fn $name($($argument: $type),*) -> std::ffi::c_int {
                // SAFETY: the bodies only decode pointers, for which the caller keeps the header's contract.
                super::super::super::report::status(|| unsafe { $body })
            }
        }
    };
}

mod callback;
mod codes;
mod files;
mod matrix;
mod pointers;
mod report;
mod solver;
mod types;

pub use codes::status_of;
pub use types::*;
