//! The C surface, as `include/` declares it: decodes and checks arguments, calls down, reports errors.
//!
//! Every function here has the header's contract: handles are live ones of ours or null, and arrays have the
//! documented lengths. A panic aborts the process, and so the job.

#![allow(clippy::missing_safety_doc, reason = "the entry points all have the contract above")]

mod gemm;
mod reshape;
mod sparse;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::rc::Rc;

use tenon::machine::without_traps;

use crate::error::{Error, Result};
use crate::host;
use crate::mpi::Comm;

type Group = Rc<Comm>;
/// Where a constructor leaves its handle.
type Slot<'a, T> = Option<&'a mut MaybeUninit<Option<Box<T>>>>;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

fn status(call: impl FnOnce() -> Result<()>) -> c_int {
    without_traps(call).map_or_else(
        |error| {
            LAST_ERROR.set(CString::new(error.message.replace('\0', " ")).unwrap_or_default());
            error.code
        },
        |()| 0,
    )
}

fn given<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| Error::argument(format_args!("{name} is null")))
}

fn natural(name: &str, value: impl TryInto<usize> + Display + Copy) -> Result<usize> {
    value.try_into().map_err(|_| Error::argument(format_args!("{name} is {value}, and must not be negative")))
}

/// Runs a collective constructor. It succeeds on all ranks, or leaves a null handle on all.
fn construct<T>(comm: &Comm, slot: Slot<T>, make: impl FnOnce() -> Result<T>) -> Result<()> {
    let slot = comm.agree(given("the place for the handle", slot.map(|slot| slot.write(None))))?;
    *slot = Some(Box::new(comm.agree(make())?));
    Ok(())
}

/// # Safety
/// `data` must be null, or point to `len` values that outlive the slice.
unsafe fn array<'a, T>(name: &str, data: *const T, len: usize) -> Result<&'a [T]> {
    // SAFETY: by the contract above.
    let slice = || unsafe { std::slice::from_raw_parts(data, len) };
    if len == 0 { Ok(&[]) } else { given(name, (!data.is_null()).then(slice)) }
}

/// # Safety
/// As for [`array`], and nothing else may use the values meanwhile.
unsafe fn array_mut<'a, T>(name: &str, data: *mut T, len: usize) -> Result<&'a mut [T]> {
    // SAFETY: by the contract above.
    let slice = || unsafe { std::slice::from_raw_parts_mut(data, len) };
    if len == 0 { Ok(&mut []) } else { given(name, (!data.is_null()).then(slice)) }
}

/// # Safety
/// `text` must be null, or a C string that outlives the result.
unsafe fn string<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: by the contract above.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

#[unsafe(no_mangle)]
extern "C" fn tenon_mpi_last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_mpi_group_from_fortran(comm: c_int, group: Slot<Group>) -> c_int {
    status(|| {
        // SAFETY: the caller passes a communicator.
        let comm = Rc::new(unsafe { Comm::copy_of(comm) }?);
        construct(&comm, group, || host::load().map(|()| Rc::clone(&comm)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn tenon_mpi_group_free(_: Option<Box<Group>>) {}
