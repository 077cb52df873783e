//! Implicit QR iteration on an upper bidiagonal matrix, with Demmel and Kahan's care for small singular values.

use super::Failure;
use crate::kernel::{Isa, RotationQueue};
use crate::lapack::scaling::largest_of;
use crate::lapack::vectors::{rotation, sort_with_columns};
use crate::matrix::{MatMut, Real, Scalar};

/// Sweeps for each singular value, on average, after which the iteration gives up.
const MOST_SWEEPS: usize = 60;

/// Zeroes each entry of `e` whose loss changes no singular value by more than about `tolerance` of itself.
///
/// Gives the smallest singular value to within a factor of √n, and whether any entry is now zero.
#[inline]
pub fn split<R: Real>(d: &[R], e: &mut [R], tolerance: R) -> (R, bool) {
    // The reciprocal of the 1-norm of a column of the inverse.
    let mut bound = d[0].abs();
    let (mut least, mut has_split) = (bound, false);
    for (e, d) in e.iter_mut().zip(&d[1..]) {
        if e.abs() <= tolerance * bound {
            (*e, bound, has_split) = (R::ZERO, d.abs(), true);
        } else {
            bound = d.abs() * (bound / (bound + e.abs()));
        }
        least = if bound < least { bound } else { least };
    }
    (least, has_split)
}

/// Diagonalizes B = U·Σ·Vᵀ, and multiplies `u` by U and `v` by V. Either may have no rows.
///
/// B must keep clear of both ends of the range. `d` gets the singular values, in no order.
pub fn diagonalize<T: Scalar>(
    isa: Isa,
    d: &mut [T::Real],
    e: &mut [T::Real],
    u: MatMut<T>,
    v: MatMut<T>,
) -> Result<(), Failure> {
    let mut left = RotationQueue::new(isa, u);
    let mut right = RotationQueue::new(isa, v);
    let (zero, order, epsilon) = (T::Real::ZERO, d.len(), T::Real::EPSILON);
    let floor = (split(d, e, epsilon).0 * epsilon).max(T::Real::MIN_POSITIVE / epsilon);
    let (mut end, mut sweeps, mut fruitless) = (order, 0, 0usize);
    let (mut last_block, mut is_upward) = (order..order, false);
    while end > 1 {
        let start = e[..end - 1].iter().rposition(|entry| entry.abs() <= floor).map_or(0, |gap| gap + 1);
        if start > 0 {
            e[start - 1] = zero;
        }
        if start + 1 == end {
            end = start;
            continue;
        }
        if sweeps > MOST_SWEEPS * order {
            return Err(Failure::Unconverged(e.iter().filter(|&&entry| entry != zero).count()));
        }
        if end <= last_block.start || start + 2 == end {
            is_upward = d[start].abs() < d[end - 1].abs();
        }
        fruitless = if last_block == (start..end) { fruitless + 1 } else { 0 };
        last_block = start..end;
        // Rounding errors may keep an entry between equal singular values from ever getting as small as this.
        let tolerance = epsilon * T::Real::from_f64((1 + fruitless / 3).min(8).pow(2) as f64);

        // Bulges are chased from the large end, and the reversed transpose is upper bidiagonal too.
        let (d, e) = (&mut d[start..end], &mut e[start..end - 1]);
        let has_swept = if is_upward {
            d.reverse();
            e.reverse();
            let has_swept = advance(d, e, tolerance, [&mut right, &mut left], (end - 1, -1));
            d.reverse();
            e.reverse();
            has_swept
        } else {
            advance(d, e, tolerance, [&mut left, &mut right], (start, 1))
        };
        sweeps += usize::from(has_swept);
    }
    left.flush();
    let mut v = right.flush();
    for (col, value) in d.iter_mut().enumerate() {
        if *value < zero && v.rows() > 0 {
            v.col(col).update(|_, entry| -entry);
        }
        *value = value.abs();
    }
    Ok(())
}

/// Zeroes an entry of `e` if it can, and otherwise sweeps once. Entry i belongs to column `first + i·step` of the vectors.
fn advance<'a, T: Scalar>(
    d: &mut [T::Real],
    e: &mut [T::Real],
    tolerance: T::Real,
    [left, right]: [&mut RotationQueue<'a, T>; 2],
    (first, step): (usize, isize),
) -> bool {
    let (zero, one, last) = (T::Real::ZERO, T::Real::ONE, e.len());
    if e[last - 1].abs() <= tolerance * d[last].abs() {
        e[last - 1] = zero;
        return false;
    }
    let columns = |index: usize| {
        let from = first.wrapping_add_signed(index as isize * step);
        (from, from.wrapping_add_signed(step))
    };
    if let ([f, h], [g]) = (&mut *d, &mut *e) {
        let ((from, to), pair) = (columns(0), Pair::new(*f, *g, *h));
        let mut larger = pair.larger();
        if left.has_vectors() || right.has_vectors() {
            let (c, s) = pair.right_vector();
            right.push(from, to, c, s);
            let (c, s, r) = rotation(c * *f + s * *g, s * *h);
            left.push(from, to, c, s);
            larger = larger.copysign(r);
        }
        // Rotations keep the determinant.
        (*f, *g, *h) = (larger, zero, *f / larger * *h);
        return true;
    }
    let shift = Pair::new(d[last - 1], e[last - 1], d[last]).smaller();
    let (least, has_split) = split(d, e, tolerance);
    if has_split {
        return false;
    }
    // A shift would cost the smallest singular value its relative accuracy; without one, nothing is subtracted.
    if least * T::Real::from_f64(100.0 * d.len() as f64) <= largest_of(d, e) {
        let (mut right_c, mut left_c, mut left_s) = (one, one, zero);
        for i in 0..last {
            let ((from, to), (c, s, r)) = (columns(i), rotation(d[i] * right_c, e[i]));
            if i > 0 {
                e[i - 1] = left_s * r;
            }
            (right_c, (left_c, left_s, d[i])) = (c, rotation(left_c * r, d[i + 1] * s));
            right.push(from, to, c, s);
            left.push(from, to, left_c, left_s);
        }
        (d[last], e[last - 1]) = (d[last] * right_c * left_c, d[last] * right_c * left_s);
        return true;
    }
    let (mut f, mut bulge) = ((d[0].abs() - shift) * (one.copysign(d[0]) + shift / d[0]), e[0]);
    let (mut diagonal, mut above) = (d[0], e[0]);
    for i in 0..last {
        let ((from, to), (c, s, r)) = (columns(i), rotation(f, bulge));
        if i > 0 {
            e[i - 1] = r;
        }
        right.push(from, to, c, s);
        let (corner, next) = (c * above - s * diagonal, c * d[i + 1]);
        let (c, s, r) = rotation(c * diagonal + s * above, s * d[i + 1]);
        left.push(from, to, c, s);
        let later = e.get(i + 1).copied().unwrap_or(zero);
        (d[i], f, diagonal, bulge, above) = (r, c * corner + s * next, c * next - s * corner, s * later, c * later);
    }
    (d[last], e[last - 1]) = (diagonal, f);
    true
}

/// The matrix with the rows (f, g) and (0, h), where g is not zero, in units of its largest entry.
struct Pair<R> {
    unit: R,
    entries: [R; 3],
    /// The sum of the two singular values, and their difference.
    sum: R,
    gap: R,
}

impl<R: Real> Pair<R> {
    #[inline(always)]
    fn new(f: R, g: R, h: R) -> Self {
        let unit = largest_of(&[f, h], &[g]);
        let entries @ [f, g, h] = [f, g, h].map(|entry| entry / unit);
        let [sum, gap] = [f.abs() + h.abs(), f.abs() - h.abs()].map(|side| (side * side + g * g).sqrt());
        Self { unit, entries, sum, gap }
    }

    #[inline(always)]
    fn larger(&self) -> R {
        (self.sum + self.gap) * R::from_f64(0.5) * self.unit
    }

    #[inline(always)]
    fn smaller(&self) -> R {
        let [f, _, h] = self.entries.map(R::abs);
        (f + f) * h * self.unit / (self.sum + self.gap)
    }

    /// That of the larger value σ, if h is no larger than f and g is not negligible beside h.
    ///
    /// It is parallel to (f, (σ² - f²) / g), where σ - |f| is a sum of two positive terms that have g² as a factor.
    #[inline(always)]
    fn right_vector(&self) -> (R, R) {
        let ([f, g, h], half) = (self.entries, R::from_f64(0.5));
        let excess = g / (self.sum + (f.abs() + h.abs())) + g / (self.gap + (f.abs() - h.abs()));
        let (c, s, _) = rotation(f, half * excess * (half * (self.sum + self.gap) + f.abs()));
        (c, s)
    }
}

/// As [`diagonalize`], with the values and the columns in descending order.
pub fn diagonalize_and_sort<T: Scalar>(
    isa: Isa,
    d: &mut [T::Real],
    e: &mut [T::Real],
    mut u: MatMut<T>,
    mut v: MatMut<T>,
) -> Result<(), Failure> {
    diagonalize(isa, d, e, u.reborrow(), v.reborrow())?;
    sort_with_columns(isa, d, &mut [u.reborrow(), v.reborrow()], |first, second| first > second);
    Ok(())
}
