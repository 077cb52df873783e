//! Who we are, for programs that ask MKL.

use std::ffi::{c_char, c_int};

use super::positive;
use crate::abi::process::context;

pub const NUMBER: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");
/// The release of MKL whose interface we follow. `include/mkl_version.h` has it too.
const INTERFACE: [c_int; 4] = [2025, 0, 0, 0];

#[repr(C)]
pub struct MKLVersion {
    numbers: [c_int; 4],
    /// The product's status, the build, the processor and the platform.
    texts: [*const c_char; 4],
}

/// Fills `buffer` with the description and then `padding`. threadpoolctl reads the word after "Version".
fn describe(buffer: &mut [u8], padding: u8) {
    let text = format!("Tenon Version {} for {}, in place of MKL", crate::VERSION, context().isa().name());
    let bytes = text.bytes().chain(std::iter::repeat(padding));
    buffer.iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
}

/// Writes a description of Tenon, cut to fit `len` bytes with its terminating zero.
#[unsafe(no_mangle)]
#[allow(clippy::missing_safety_doc, reason = "the contract is that of MKL")]
pub unsafe extern "C" fn MKL_Get_Version_String(buffer: *mut c_char, len: c_int) {
    // SAFETY: the caller's buffer has `len` bytes.
    if let Some((last, text)) = unsafe { bytes(buffer, len) }.split_last_mut() {
        describe(text, 0);
        *last = 0;
    }
}

/// # Safety
/// `buffer` has `hidden_len` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn mkl_get_version_string_(buffer: *mut c_char, hidden_len: c_int) {
    // SAFETY: Fortran passes the string's length.
    describe(unsafe { bytes(buffer, hidden_len) }, b' ');
}

/// # Safety
/// `buffer` must be null, or have `len` bytes.
unsafe fn bytes<'a>(buffer: *mut c_char, len: c_int) -> &'a mut [u8] {
    let Some(len) = positive(len).filter(|_| !buffer.is_null()) else { return &mut [] };
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(buffer.cast(), len) }
}

services! {
    /// The numbers are those of the interface. ProductStatus is "Tenon" and Build is Tenon's version.
    #[export(service: mkl_get_version)]
    fn MKL_Get_Version(version: [MKLVersion]) {
        let platform = if cfg!(target_arch = "x86_64") { c"x86-64 Linux" } else { c"Linux" };
        let texts = [c"Tenon".as_ptr(), NUMBER.as_ptr().cast(), c"Any processor".as_ptr(), platform.as_ptr()];
        // SAFETY: the caller passes a structure to fill.
        unsafe { version.write(MKLVersion { numbers: INTERFACE, texts }) }
    }
}
