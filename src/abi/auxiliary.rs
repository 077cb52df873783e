//! Small routines that programs expect of a LAPACK, and that fit nowhere else.

use std::ffi::c_char;
use std::time::Instant;

use once_cell::race::OnceBox;

use crate::blas::level2::{self, BandMut};
use crate::matrix::{Real, Scalar, Symmetry};

routines! {
    /// A += alpha (x y^T + y x^T), for a complex symmetric A.
    #[export(fortran: csyr2 = C32, zsyr2 = C64)]
    fn syr2<T: Scalar>(
        call, uplo: Uplo, n: Size, alpha: T, x: [T], incx: Int, y: [T], incy: Int, a: [mut T], lda: Lead
    ) {
        let (x, y) = (x.vector(n, incx.nonzero()?), y.vector(n, incy.nonzero()?));
        level2::syr2(call.ctx, BandMut::triangle(a.matrix(n, n, lda)?, uplo), Symmetry::Symmetric, alpha, x, y)
    }

    /// v1 += v2, for two sums of squares. Each is a scale s and then a number q, and stands for s^2 q.
    #[export(fortran: scombssq = f32, dcombssq = f64)]
    fn combssq<T: Real>(_, v1: [mut T], v2: [T]) {
        let [first, second] = [[v1.get(0), v1.get(1)], [v2.get(0), v2.get(1)]];
        let ([scale, sum], [smaller, other]) = if first[0] >= second[0] { (first, second) } else { (second, first) };
        // Equal scales may be zero or infinite.
        let [above, below] = if smaller == scale { [T::ONE; 2] } else { [smaller, scale] };
        let ratio = above / std::hint::black_box(below);
        v1.set(0, scale);
        v1.set(1, sum + ratio * (ratio * other));
    }
}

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
            #[allow(clippy::missing_safety_doc, reason = "the contract is that of LAPACK")]
            pub unsafe extern "C" fn lsame(a: *const c_char, b: *const c_char) -> $int {
                // SAFETY: the caller passes two characters.
                unsafe { (*a.cast::<u8>()).eq_ignore_ascii_case(&*b.cast()).into() }
            }

            /// Whether two strings start with the same `n` letters, whatever their case.
            #[unsafe(export_name = concat!("lsamen_", $bits, "_"))]
            #[allow(clippy::missing_safety_doc, reason = "the contract is that of LAPACK")]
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
