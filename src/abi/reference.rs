//! What the reference archives need of libgfortran. `build/archives.rs` points them here.

/// Fortran's `to = a // b`, cut or padded with blanks.
///
/// # Safety
/// Each string has the length that precedes it, and `to` overlaps neither of the others.
#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_gfortran_concat_string(
    to_len: usize,
    to: *mut u8,
    a_len: usize,
    a: *const u8,
    b_len: usize,
    b: *const u8,
) {
    for index in 0..to_len {
        // SAFETY: each string has the length that comes with it.
        unsafe {
            *to.add(index) = match index.checked_sub(a_len) {
                None => *a.add(index),
                Some(in_b) if in_b < b_len => *b.add(in_b),
                Some(_) => b' ',
            }
        }
    }
}

macro_rules! powers {
    ($($name:ident: $real:ident),+) => {$(
        /// Fortran's `base ** exponent`, by squaring. Inverting first lets powers of two reach the subnormals.
        #[unsafe(no_mangle)]
        extern "C" fn $name(base: $real, exponent: i64) -> $real {
            let (mut square, mut bits) = (if exponent < 0 { base.recip() } else { base }, exponent.unsigned_abs());
            let mut power = if bits & 1 == 1 { square } else { 1.0 };
            while bits > 1 {
                (square, bits) = (square * square, bits >> 1);
                power *= if bits & 1 == 1 { square } else { 1.0 };
            }
            power
        }
    )+};
}
powers!(tenon_gfortran_pow_r4_i8: f32, tenon_gfortran_pow_r8_i8: f64);
