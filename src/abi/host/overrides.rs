//! Finds the host's own definitions of the routines that BLAS and LAPACK let it replace.
//!
//! The loader's usual search would find ours first whenever we are preloaded.

use std::ffi::c_void;
use std::ptr::NonNull;

use super::objects::{Object, find_object};

/// The first definition of any of `names` by the host.
pub fn find(names: &[&str]) -> Option<NonNull<c_void>> {
    find_object(|object| definition(object, names))
}

/// As `find`, among the definitions that ours hide. An earlier one that calls ours means to.
pub fn find_hidden(names: &[&str]) -> Option<NonNull<c_void>> {
    find_after_us(|object| definition(object, names))
}

/// The definition of `name` that ours hides. Those in our own stand-ins for other libraries are only for the linker.
pub fn next(name: &str) -> Option<NonNull<c_void>> {
    find_after_us(|object| object.symbol(name).filter(|_| !object.is_stand_in()))
}

fn find_after_us<R>(visit: impl Fn(&Object) -> Option<R>) -> Option<R> {
    let mut after_us = false;
    find_object(|object| {
        let found = after_us.then(|| visit(object)).flatten();
        after_us |= object.is_tenon();
        found
    })
}

/// What another BLAS or LAPACK defines is only its default, which may well stop the program.
fn definition(object: &Object, names: &[&str]) -> Option<NonNull<c_void>> {
    const MARKS: [&str; 7] =
        ["dgemm_", "dgetrf_", "cblas_dgemm", "dgemm_64_", "dgetrf_64_", "scipy_dgemm_", "scipy_dgemm_64_"];
    let is_host = || !object.is_tenon() && (object.is_program || !MARKS.iter().any(|mark| object.defines(mark)));
    names.iter().find_map(|name| object.symbol(name)).filter(|_| is_host())
}
