//! Tells the tridiagonal matrices on which accuracy relative to the norm is not enough.

use crate::matrix::Real;

/// Whether the rows differ in size by more than a third of the digits.
pub fn is_graded<R: Real>(d: &[R], e: &[R]) -> bool {
    let size = |entry: Option<&R>| entry.map_or(0.0, |entry| entry.to_f64().abs());
    let sizes = (0..d.len()).map(|row| size(e.get(row.wrapping_sub(1))).max(size(d.get(row))).max(size(e.get(row))));
    let (least, most) =
        sizes.filter(|&size| size > 0.0).fold((f64::MAX, 0.0), |(least, most), size| (size.min(least), size.max(most)));
    least < most * R::EPSILON.to_f64().cbrt()
}

/// Whether the matrix is diagonally dominant once its diagonal is scaled to ±1.
///
/// Small relative changes of its entries then make small relative changes of all its eigenvalues.
pub fn is_scaled_dominant<R: Real>(d: &[R], e: &[R]) -> bool {
    let mut before = 0.0;
    d.windows(2).zip(e).all(|(pair, coupling)| {
        let (mean, size) = (pair[0].to_f64().abs().sqrt() * pair[1].to_f64().abs().sqrt(), coupling.to_f64().abs());
        let share = size / mean.max(size).max(f64::from_bits(1));
        mean > 0.0 && std::mem::replace(&mut before, share) + share < 0.999
    })
}

/// Whether the entries determine eigenvalues, and their vectors, that divide and conquer would lose.
pub fn defines_tiny_values<R: Real>(d: &[R], e: &[R]) -> bool {
    is_graded(d, e) && is_scaled_dominant(d, e)
}
