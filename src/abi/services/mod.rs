//! Threads, version, memory, timing and logging: under our own names, and under MKL's.

/// Declares an MKL service and its Fortran form, which takes its numbers by reference.
/// `[T]` is a result's address in both.
macro_rules! services {
    ($(
        $(#[doc = $doc:literal])*
        #[export(service: $fortran:ident)]
        fn $name:ident($($argument:ident: $type:tt),*) $(-> $result:ty)? $body:block
    )+) => {$(
        $(#[doc = $doc])*
        #[unsafe(no_mangle)]
        #[allow(clippy::missing_safety_doc, reason = "the contract is that of MKL")]
        pub unsafe extern "C" fn $name($($argument: services!(@c $type)),*) $(-> $result)? $body

        #[unsafe(export_name = concat!(stringify!($fortran), "_"))]
        #[allow(clippy::missing_safety_doc, reason = "the contract is that of MKL")]
        unsafe extern "C" fn $fortran($($argument: services!(@fortran $type)),*) $(-> $result)? {
            // SAFETY: the caller passes the address of each argument.
            unsafe { $name($(services!(@read $argument $type)),*) }
        }
    )+};
    (@c [$type:ty]) => { *mut $type };
    (@c ($type:ty)) => { $type };
    (@c $type:ty) => { $type };
    (@fortran [$type:ty]) => { *mut $type };
    (@fortran $type:tt) => { *const services!(@c $type) };
    (@read $argument:ident [$type:ty]) => { $argument };
    (@read $argument:ident $type:tt) => { *$argument };
}

mod clocks;
mod memory;
mod modes;
mod own;
mod threads;
mod version;

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use super::host::overrides;

/// Repeats a setting to a real MKL that we hide, whose FFTs and sparse solvers the program may still use.
fn pass_on(service: &str, [first, second]: [c_int; 2]) {
    if let Some(hidden) = overrides::next(service) {
        type Setter = unsafe extern "C" fn(c_int, c_int);
        // SAFETY: each of these services takes at most two integers, in registers.
        unsafe { std::mem::transmute::<NonNull<c_void>, Setter>(hidden)(first, second) }
    }
}

/// A count that makes sense.
fn positive(count: c_int) -> Option<usize> {
    usize::try_from(count).ok().filter(|&count| count > 0)
}
