//! `ilaenv` and its relatives, which give the reference routines their block sizes.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::SeqCst};

use super::host::{Width, callers, objects, overrides};

/// The smallest page on any processor.
const PAGE: usize = 4096;

/// The length of a routine's name. MKL's header has no hidden lengths, so from C `claimed` is whatever the stack holds.
///
/// # Safety
/// `name` must be a C string, or a Fortran string of the `claimed` length.
unsafe fn name_len(name: *const u8, claimed: usize) -> usize {
    for len in 0..32 {
        let may_have_ended = (1..=len).contains(&claimed);
        if may_have_ended && (name.addr() + len).is_multiple_of(PAGE) {
            break;
        }
        // SAFETY: the byte is in the string, or on the same page as the one before it.
        match unsafe { name.add(len).read_volatile() } {
            0 | b' ' => return len,
            byte if byte.is_ascii_alphanumeric() || byte == b'_' => {}
            _ => return if may_have_ended { claimed } else { len },
        }
    }
    claimed.min(32)
}

/// Remembers the host's version of one routine, or that it has none.
struct Override {
    /// Null before the first search, and dangling for none.
    routine: AtomicPtr<c_void>,
    generation: AtomicU64,
}

impl Override {
    #[inline]
    fn get(&self, name: &str, width: Width) -> Option<NonNull<c_void>> {
        let none = NonNull::dangling();
        match NonNull::new(self.routine.load(SeqCst)) {
            Some(routine) if routine == none => None,
            // The object that holds it may have been unloaded.
            Some(_) if self.generation.load(SeqCst) == objects::generation() => NonNull::new(self.routine.load(SeqCst)),
            _ => Some(self.search(name, width)),
        }
        .filter(|&routine| routine != none)
    }

    /// The C ABI turns a panic into an abort.
    #[cold]
    #[allow(improper_ctypes_definitions)]
    extern "C" fn search(&self, name: &str, width: Width) -> NonNull<c_void> {
        let generation = objects::generation();
        let suffixed = format!("{name}_{}_", if width == Width::Wide { 64 } else { 32 });
        let has_width = |routine: &NonNull<c_void>| callers::width_at(routine.addr().get()) == Some(width);
        let plain = || overrides::find(&[&format!("{name}_")]).filter(has_width);
        let routine = overrides::find(&[&suffixed]).or_else(plain).unwrap_or(NonNull::dangling());
        self.routine.store(routine.as_ptr(), SeqCst);
        self.generation.store(generation, SeqCst);
        routine
    }
}

/// Each takes a question, a routine's name, its options and four sizes, and then the lengths of the two strings.
macro_rules! tuners {
    ($($name:ident $($overridable:ident)?),+) => {$(
        tuners!(@ $name 32 i32 Narrow $($overridable)?);
        tuners!(@ $name 64 i64 Wide $($overridable)?);
    )+};
    (@ $name:ident $bits:literal $int:ident $width:ident $($overridable:ident)?) => {
        const _: () = {
            type Int = *const $int;
            type Text = *const u8;
            unsafe extern "C-unwind" {
                #[link_name = concat!("tenon_archive_", stringify!($name), "_", $bits)]
                fn archived(_: Int, _: Text, _: Text, _: Int, _: Int, _: Int, _: Int, _: usize, _: usize) -> $int;
            }

            /// # Safety
            /// The integers are readable, and `name` and `options` are strings.
            #[unsafe(export_name = concat!(stringify!($name), "_", $bits, "_"))]
            unsafe extern "C-unwind" fn exported(
                question: Int, name: Text, options: Text, n1: Int, n2: Int, n3: Int, n4: Int, claimed: usize,
            ) -> $int {
                // SAFETY: the caller passes two strings. The reference reads one letter of the options at most.
                unsafe { archived(question, name, options, n1, n2, n3, n4, name_len(name, claimed), 1) }
            }

            $(
                /// What the archives call.
                ///
                /// # Safety
                /// The integers are readable, and each string has its length.
                #[unsafe(export_name = concat!("tenon_", stringify!($name), "_", $bits))]
                unsafe extern "C-unwind" fn $overridable(
                    question: Int, name: Text, options: Text, n1: Int, n2: Int, n3: Int, n4: Int,
                    name_len: usize, options_len: usize,
                ) -> $int {
                    type Tuner = unsafe extern "C-unwind" fn(Int, Text, Text, Int, Int, Int, Int, usize, usize) -> $int;
                    static HOST: Override = Override { routine: AtomicPtr::new(null_mut()), generation: AtomicU64::new(0) };
                    let host = HOST.get(stringify!($name), Width::$width);
                    // SAFETY: the arguments go on unchanged, to a routine of the same name and width.
                    unsafe {
                        let tuner = host.map_or(archived as Tuner, |host| std::mem::transmute::<NonNull<c_void>, Tuner>(host));
                        tuner(question, name, options, n1, n2, n3, n4, name_len, options_len)
                    }
                }
            )?
        };
    };
}
tuners!(ilaenv overridable, ilaenv2stage overridable, iparmq overridable, iparam2stage);
