//! Turns the caller's pointers into references. Each must be null, or valid for its length while the result lives.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::machine::zeroed;
use crate::matrix::Plain;
use crate::sparse::Error;

pub fn given<X>(name: &str, pointer: Option<X>) -> Result<X, Error> {
    pointer.ok_or_else(|| Error::BadArgument(format!("{name} is null")))
}

/// Where `len` elements start. An empty array may be null.
fn start<X>(name: &str, data: *const X, len: usize) -> Result<*mut X, Error> {
    if len > isize::MAX as usize / size_of::<X>() {
        return Err(Error::BadArgument(format!("{name} cannot have {len} elements")));
    }
    if len == 0 { Ok(std::ptr::dangling_mut()) } else { given(name, (!data.is_null()).then_some(data.cast_mut())) }
}

/// # Safety
/// `data` is null, or has `len` elements that nobody writes during `'a`.
pub unsafe fn array<'a, X>(name: &str, data: *const X, len: usize) -> Result<&'a [X], Error> {
    // SAFETY: the caller's promise.
    start(name, data, len).map(|start| unsafe { std::slice::from_raw_parts(start, len) })
}

/// # Safety
/// `data` is null, or has `len` elements that nobody else uses during `'a`.
pub unsafe fn array_mut<'a, X>(name: &str, data: *mut X, len: usize) -> Result<&'a mut [X], Error> {
    // SAFETY: the caller's promise.
    start(name, data, len).map(|start| unsafe { std::slice::from_raw_parts_mut(start, len) })
}

/// An input and an output. The input is copied if the two overlap.
///
/// # Safety
/// Each pointer is null or has its length. Only the result uses the output during `'a`, and nobody writes the input.
pub unsafe fn in_and_out<'a, T: Plain>(
    (input_name, input, input_len): (&str, *const T, usize),
    (output_name, output, output_len): (&str, *mut T, usize),
) -> Result<(Cow<'a, [T]>, &'a mut [T]), Error> {
    // SAFETY: the caller's promise.
    let mut source = Cow::Borrowed(unsafe { array(input_name, input, input_len) }?);
    if input < output.wrapping_add(output_len) && output.cast_const() < input.wrapping_add(input_len) {
        let mut copy = zeroed(input_len)?;
        copy.copy_from_slice(&source);
        source = Cow::Owned(copy);
    }
    // SAFETY: the caller's promise, and no reference into the output is left.
    Ok((source, unsafe { array_mut(output_name, output, output_len) }?))
}

/// Writes `value`, unless the caller wants none.
///
/// # Safety
/// `place` is null or writable.
pub unsafe fn store<X>(place: *mut X, value: X) {
    if !place.is_null() {
        // SAFETY: the caller's promise.
        unsafe { place.write(value) }
    }
}

/// Leaves a new handle in `place`, or null after a failure.
///
/// # Safety
/// `place` is null or writable.
pub unsafe fn construct<X>(place: *mut *mut X, make: impl FnOnce() -> Result<X, Error>) -> Result<(), Error> {
    let place = start("the place for the handle", place, 1)?;
    // SAFETY: the caller's promise.
    unsafe {
        place.write(std::ptr::null_mut());
        make().map(|made| place.write(Box::into_raw(Box::new(made))))
    }
}

/// Frees a handle from `construct`.
///
/// # Safety
/// `handle` is null, or comes from `construct` and is never used again.
pub unsafe fn destroy<X>(handle: *mut X) -> Result<(), Error> {
    // SAFETY: the caller's promise.
    drop((!handle.is_null()).then(|| unsafe { Box::from_raw(handle) }));
    Ok(())
}

/// Runs `work` on the file whose name is the C string `path`, and names the file in its errors.
///
/// # Safety
/// `path` is null or a terminated string.
pub unsafe fn with_file<R>(path: *const c_char, work: impl FnOnce(&Path) -> Result<R, Error>) -> Result<R, Error> {
    // SAFETY: the caller's promise.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(start("path", path, 1)?) }.to_bytes()));
    work(path).map_err(|error| match error {
        Error::BadFile(cause) => Error::BadFile(format!("{}: {cause}", path.display())),
        Error::Io(cause) => Error::Io(format!("{}: {cause}", path.display())),
        other => other,
    })
}
