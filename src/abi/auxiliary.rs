//! Small routines that need no context and stay out of the verbose log.

use std::ffi::c_char;
use std::time::Instant;

use once_cell::race::OnceBox;

/// Counts from the first call, so that single precision has digits to spare. It is wall time, as in MKL:
/// the reference's processor time would grow with the number of threads.
pub fn seconds() -> f64 {
    static START: OnceBox<Instant> = OnceBox::new();
    START.get_or_init(|| Box::new(Instant::now())).elapsed().as_secs_f64()
}

/// A string shorter than `n` is like no other. C callers pass no lengths, so unlikely ones are not believed.
///
/// # Safety
/// Each string must be terminated, or have the length that is claimed for it.
unsafe fn start_alike(n: usize, strings: [*const u8; 2], claimed: [usize; 2]) -> bool {
    let is_believable = claimed.iter().all(|len| (1..1024).contains(len));
    !(is_believable && claimed.iter().any(|&len| len < n))
        && (0..n).all(|index| {
            // SAFETY: neither string has ended before this index.
            let [a, b] = strings.map(|string| unsafe { *string.add(index) });
            a != 0 && a.eq_ignore_ascii_case(&b)
        })
}

macro_rules! auxiliaries {
    ($module:ident $bits:literal $int:ident) => {
        pub mod $module {
            use super::*;

            /// Whether two letters are the same, whatever their case.
            #[unsafe(export_name = concat!("lsame_", $bits, "_"))]
            pub unsafe extern "C" fn lsame(a: *const c_char, b: *const c_char) -> $int {
                // SAFETY: the caller passes two characters.
                unsafe { (*a.cast::<u8>()).eq_ignore_ascii_case(&*b.cast()).into() }
            }

            /// Whether two strings start with the same `n` letters, whatever their case.
            #[unsafe(export_name = concat!("lsamen_", $bits, "_"))]
            pub unsafe extern "C" fn lsamen(
                n: *const $int,
                a: *const c_char,
                b: *const c_char,
                a_len: usize,
                b_len: usize,
            ) -> $int {
                // SAFETY: the caller passes an integer and two strings.
                unsafe { start_alike((*n).max(0) as usize, [a.cast(), b.cast()], [a_len, b_len]).into() }
            }

            /// Seconds of elapsed time since a fixed moment.
            #[unsafe(export_name = concat!("dsecnd_", $bits, "_"))]
            pub extern "C" fn dsecnd() -> f64 {
                seconds()
            }

            /// As dsecnd, in single precision.
            #[unsafe(export_name = concat!("second_", $bits, "_"))]
            pub extern "C" fn second() -> f32 {
                seconds() as f32
            }
        }
    };
}
auxiliaries!(narrow 32 i32);
auxiliaries!(wide 64 i64);
