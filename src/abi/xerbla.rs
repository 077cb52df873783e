//! Reports bad arguments: to the host's handler if it has one, else on standard error.
//!
//! R's handler leaves by `longjmp` and Octave's by an exception, so nothing here owns memory while one runs.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::host::{Width, callers, overrides};
use crate::machine::log;

/// Takes a name, a position and the name's length. The low half of the position serves 32-bit handlers.
type Handler = unsafe extern "C-unwind" fn(*const c_char, *const i64, usize);
type CblasHandler = unsafe extern "C-unwind" fn(i64, *const c_char, *const c_char, ...);
type MklCblasHandler = unsafe extern "C-unwind" fn(*const c_char, i64);
const _: () = assert!(cfg!(target_endian = "little"));

/// What `mkl_set_xerbla` installed.
static INSTALLED: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// Puts `handler` before any that the host defines, and returns one that does what was done before.
pub fn install(handler: *mut c_void) -> *mut c_void {
    /// # Safety
    /// `name` has `len` bytes, and `position` points to an integer.
    unsafe extern "C" fn print(name: *const c_char, position: *const c_int, len: c_int) {
        // SAFETY: the caller passes a string and an integer.
        unsafe { Name::from_c(name, len.max(0) as usize).complain((*position).into()) }
    }
    let before = self::handler(Width::Narrow);
    INSTALLED.store(handler, Relaxed);
    before.map_or(print as *mut c_void, NonNull::as_ptr)
}

/// A routine's name, followed by zeros.
#[derive(Clone, Copy)]
struct Name([u8; 48]);

impl Name {
    /// Ends at the first blank or zero, so that a C caller's missing length does no harm.
    fn new(bytes: impl IntoIterator<Item = u8>) -> Self {
        let mut name = [0; 48];
        name[..47].iter_mut().zip(bytes.into_iter().take_while(u8::is_ascii_graphic)).for_each(|(to, from)| *to = from);
        Self(name)
    }

    /// # Safety
    /// `name` must be readable up to `len` bytes or its first zero.
    unsafe fn from_c(name: *const c_char, len: usize) -> Self {
        // SAFETY: the caller's promise; `new` reads no further than that.
        Self::new((0..len).map(|index| unsafe { *name.cast::<u8>().add(index) }))
    }

    fn text(&self) -> &str {
        CStr::from_bytes_until_nul(&self.0).ok().and_then(|name| name.to_str().ok()).unwrap_or_default()
    }

    fn complain(self, position: i64) {
        log(format_args!("on entry to {}, parameter number {position} had an illegal value", self.text()));
    }
}

fn handler_names(width: Width) -> &'static [&'static str] {
    match width {
        Width::Narrow => &["xerbla_", "scipy_xerbla_", "xerbla", "XERBLA"],
        Width::Wide => &["xerbla_64_", "scipy_xerbla_64_", "xerbla_", "xerbla", "XERBLA"],
    }
}

fn handler(width: Width) -> Option<NonNull<c_void>> {
    NonNull::new(INSTALLED.load(Relaxed)).or_else(|| overrides::find(handler_names(width)))
}

fn deliver(handler: Option<NonNull<c_void>>, mut name: Name, position: i64) {
    let Some(handler) = handler else { return name.complain(position) };
    // Fortran 77 handlers read six characters.
    let len = name.text().len();
    name.0[len..len.max(6)].fill(b' ');
    // SAFETY: that is the signature of everything called xerbla.
    unsafe { std::mem::transmute::<NonNull<c_void>, Handler>(handler)(name.0.as_ptr().cast(), &position, len.max(6)) }
}

fn fortran_name(name: &str) -> Name {
    Name::new(name.bytes().map(|byte| byte.to_ascii_uppercase()))
}

#[cold]
#[inline(never)]
pub fn report(name: &str, position: u8, width: Width) {
    deliver(handler(width), fortran_name(name), position.into());
}

/// Calls the host's `cblas_xerbla`, if `find` finds one whose signature can be told.
fn deliver_cblas(find: fn(&[&str]) -> Option<NonNull<c_void>>, name: Name, position: i64) -> Option<()> {
    // Our headers give the handler a suffix, which vouches for the reference's signature.
    let (handler, takes_name_first) = match find(&["cblas_xerbla_32", "cblas_xerbla_64"]) {
        Some(handler) => (handler, false),
        None => {
            find(&["cblas_xerbla"]).and_then(|found| Some((found, callers::takes_name_first(found.addr().get())?)))?
        }
    };
    // This flag would ask the handler to undo the reference's swapping of row-major arguments.
    let swapped = overrides::find(&["RowMajorStrg"]);
    // SAFETY: these are the types that CBLAS and MKL give the two names.
    unsafe {
        swapped.inspect(|flag| flag.cast::<c_int>().write(0));
        if takes_name_first {
            std::mem::transmute::<NonNull<c_void>, MklCblasHandler>(handler)(name.0.as_ptr().cast(), position);
        } else {
            std::mem::transmute::<NonNull<c_void>, CblasHandler>(handler)(
                position,
                name.0.as_ptr().cast(),
                c"".as_ptr(),
            );
        }
    }
    Some(())
}

/// `extra` arguments come before those that Fortran has. Without a CBLAS handler, the Fortran one hears of it.
#[cold]
#[inline(never)]
pub fn report_cblas(name: &str, position: u8, extra: u8, width: Width) {
    let (c_name, c_position) = (Name::new("cblas_".bytes().chain(name.bytes())), i64::from(position + extra));
    if deliver_cblas(overrides::find, c_name, c_position).is_none() {
        match handler(width) {
            None => c_name.complain(c_position),
            handler => deliver(handler, fortran_name(name), position.into()),
        }
    }
}

/// Our `cblas_xerbla`. The reference's takes (position, name, format), and MKL's (name, position).
///
/// # Safety
/// One argument must be a position, and the other a C string.
unsafe fn hear_cblas([first, second]: [usize; 2]) {
    // No string lies in the first page. The upper half of a register that holds an `int` is not always zero.
    let is_small = |argument: usize| (argument as isize).unsigned_abs() < 4096;
    let is_mkls = !is_small(first) && (is_small(second) || !is_small(first as i32 as usize));
    let (name, position) = if is_mkls { (first, second as i32) } else { (second, first as i32) };
    // SAFETY: the caller's promise.
    let name = unsafe { Name::from_c(name as *const c_char, usize::MAX) };
    if deliver_cblas(overrides::find_hidden, name, position.into()).is_none() {
        // MKL's goes on to xerbla.
        deliver(handler(Width::Narrow).filter(|_| is_mkls), name, position.into());
    }
}

// Programs written for the reference CBLAS link with these two.
#[unsafe(export_name = "RowMajorStrg")]
static mut ROW_MAJOR_STORAGE: c_int = 0;
#[unsafe(export_name = "CBLAS_CallFromC")]
static mut CALLED_FROM_C: c_int = 0;

macro_rules! handlers {
    ($module:ident $bits:literal $int:ident $width:ident) => {
        pub mod $module {
            use super::*;

            /// Reports that argument `*position` of the routine `name` is bad. A program may define its own.
            #[unsafe(export_name = concat!("xerbla_", $bits, "_"))]
            #[allow(clippy::missing_safety_doc, reason = "the contract is that of LAPACK")]
            pub unsafe extern "C-unwind" fn xerbla(name: *const c_char, position: *const $int, len: usize) {
                let installed = NonNull::new(INSTALLED.load(Relaxed));
                let hidden = installed.or_else(|| overrides::find_hidden(handler_names(Width::$width)));
                // SAFETY: the caller passes a string and an integer, which in MKL has 32 bits under ILP64 too.
                unsafe { deliver(hidden, Name::from_c(name, len), position.cast::<i32>().read().into()) }
            }

            /// As xerbla, with the name's length as an ordinary argument.
            #[unsafe(export_name = concat!("xerbla_array_", $bits, "_"))]
            #[allow(clippy::missing_safety_doc, reason = "the contract is that of LAPACK")]
            pub unsafe extern "C-unwind" fn xerbla_array(name: *const c_char, len: *const $int, position: *const $int) {
                // SAFETY: the caller passes a string and two integers.
                unsafe { from_lapack(name, position, (*len).max(0) as usize) }
            }

            /// Reports a bad argument, by its position and its routine's name in either order. A program may define its own.
            #[unsafe(export_name = concat!("cblas_xerbla_", $bits))]
            #[allow(clippy::missing_safety_doc, reason = "the contract is that of LAPACK")]
            pub unsafe extern "C-unwind" fn cblas_xerbla(first: usize, second: usize) {
                // SAFETY: the caller passes a position and a C string.
                unsafe { hear_cblas([first, second]) }
            }

            /// What the reference archives call.
            ///
            /// # Safety
            /// `name` has `len` bytes, and `position` points to an integer.
            #[unsafe(export_name = concat!("tenon_xerbla_", $bits))]
            unsafe extern "C-unwind" fn from_lapack(name: *const c_char, position: *const $int, len: usize) {
                // SAFETY: the caller passes a string and an integer.
                unsafe { deliver(handler(Width::$width), Name::from_c(name, len), *position as _) }
            }
        }
    };
}
handlers!(narrow 32 i32 Narrow);
handlers!(wide 64 i64 Wide);
