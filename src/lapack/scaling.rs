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
