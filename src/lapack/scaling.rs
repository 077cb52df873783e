//! Exact scaling by powers of two, into the range where entries may be multiplied by each other and summed.

use crate::matrix::Real;

/// The power of two at or below a finite `size`, or the nearest one that has a normal reciprocal.
#[inline]
pub fn unit_of<R: Real>(size: R) -> R {
    let size = size.max(R::MIN_POSITIVE).min(R::ONE / R::MIN_POSITIVE);
    R::from_f64(f64::from_bits(size.to_f64().to_bits() & f64::INFINITY.to_bits()))
}

/// The largest size of an entry in two diagonals.
#[inline]
pub fn largest_of<R: Real>(d: &[R], e: &[R]) -> R {
    d.iter().chain(e).fold(R::ZERO, |most, entry| if entry.abs() > most { entry.abs() } else { most })
}

#[inline]
pub fn scale_all<R: Real>(numbers: &mut [R], factor: R) {
    numbers.iter_mut().for_each(|number| *number *= factor);
}

/// Divides two diagonals by the unit of their largest entry, and gives that unit.
pub fn normalize<R: Real>(d: &mut [R], e: &mut [R]) -> R {
    let unit = unit_of(largest_of(d, e));
    scale_all(d, R::ONE / unit);
    scale_all(e, R::ONE / unit);
    unit
}

/// A finite number other than zero, as a fraction of size in [1, 2) and the exponent of its power of two.
pub fn fraction_and_exponent<R: Real>(number: R) -> (f64, i32) {
    let lift = if number.to_f64().abs() < f64::MIN_POSITIVE { 64 } else { 0 };
    let (bits, exponent_bits) = ((number.to_f64() * power_of_two(lift)).to_bits(), f64::INFINITY.to_bits());
    (f64::from_bits(bits & !exponent_bits | 1f64.to_bits()), ((bits & exponent_bits) >> 52) as i32 - 1023 - lift)
}

/// 2 to the `exponent`, or the nearest power that is a normal number.
#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent.clamp(-1022, 1023)) as u64) << 52)
}

/// The powers of two up to this exponent, and their reciprocals, are normal numbers.
pub const fn safe_exponent<R: Real>() -> i32 {
    if size_of::<R>() == 4 { 126 } else { 1022 }
}
