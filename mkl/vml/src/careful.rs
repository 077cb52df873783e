//! The careful formulas that `pxfm` lacks. Most are in `c/extended.c`.

#[repr(C)]
pub struct Pair(pub f64, pub f64);

macro_rules! from_c {
    ($prefix:literal $output:ty: $($name:ident($($x:ident),+))*) => {
        // SAFETY: they take and give only numbers, and these are their C types.
        unsafe extern "C" {$(
            #[link_name = concat!($prefix, stringify!($name))]
            pub safe fn $name($($x: f64),+) -> $output;
        )*}
    };
}

from_c!("" f64: logb(x) remainder(x, y) rint(x));
from_c!("tenon_" f64: sind(x) cosd(x) tand(x) pow2o3(x) pow3o2(x) cdf_norm(x) cdf_norm_inverse(p, guess) exponential_integral(x) jn(x, n) yn(x, n));

pub mod complex {
    use super::Pair;

    from_c!("tenon_complex_" Pair: acos(a, b) acosh(a, b) asin(a, b) asinh(a, b) atan(a, b) atanh(a, b) cos(a, b) cosh(a, b)
        exp(a, b) ln(a, b) log10(a, b) sin(a, b) sinh(a, b) sqrt(a, b) tan(a, b) tanh(a, b)
        product(a, b, c, d) quotient(a, b, c, d) power(a, b, c, d));
}

pub fn fraction(x: f64) -> f64 {
    if x.is_infinite() { 0.0 } else { x - x.trunc() }.copysign(x)
}

pub fn next_after(x: f64, towards: f64, is_double: bool) -> f64 {
    let [up, down] = if is_double {
        [x.next_up(), x.next_down()]
    } else {
        [(x as f32).next_up(), (x as f32).next_down()].map(f64::from)
    };
    x.partial_cmp(&towards).map_or(f64::NAN, |order| [up, towards, down][(order as isize + 1) as usize])
}

/// IEEE 754's `powr`, which is exp(y ln x) at the edges too.
pub fn powr(x: f64, y: f64) -> f64 {
    if (y * x.ln()).is_nan() { f64::NAN } else { pxfm::f_pow(x.abs(), y) }
}
