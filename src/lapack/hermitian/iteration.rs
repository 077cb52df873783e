//! The implicit QR iteration on a tridiagonal matrix: for the leaves of divide and conquer, and when memory is short.

use super::NotConverged;
use crate::kernel::{Isa, RotationQueue};
use crate::lapack::scaling::{normalize, scale_all};
use crate::lapack::vectors::{rotation, sort_with_columns};
use crate::matrix::{MatMut, Real, Scalar};

/// After this many sweeps for one eigenvalue, entries count as zero if they are negligible beside the whole matrix.
///
/// Each row adds two, since a graded matrix gives up its large eigenvalues first, about one in a sweep.
const PATIENT_SWEEPS: usize = 20;
const FURTHER_SWEEPS: usize = 80;

/// Whether `coupling` can be dropped without harm to even a tiny eigenvalue. The matrix has a norm near 1.
#[inline(always)]
fn is_negligible<R: Real>(coupling: R, before: R, after: R, is_patient: bool) -> bool {
    let (coupling, roundoff) = (coupling.to_f64(), R::EPSILON.to_f64() * 0.5);
    let least = if is_patient { R::MIN_POSITIVE / R::EPSILON } else { R::EPSILON }.to_f64();
    let floor = if is_patient && size_of::<R>() == 8 { f64::MIN_POSITIVE } else { least * least };
    coupling * coupling <= roundoff * roundoff * (before.to_f64() * after.to_f64()).abs() + floor
}

/// Overwrites the diagonal `d` with the eigenvalues, in no order, and multiplies `z` by the eigenvectors.
pub fn iterate<T: Scalar>(isa: Isa, d: &mut [T::Real], e: &mut [T::Real], z: MatMut<T>) -> Result<(), NotConverged> {
    let mut queue = RotationQueue::new(isa, z);
    iterate_with(d, e, |from, to, c, s| queue.push(from, to, c, s))?;
    queue.flush();
    Ok(())
}

/// As [`iterate`], where `rotate` gets each [`PlaneRotation`](crate::kernel::PlaneRotation) of the vectors.
#[inline(always)]
pub fn iterate_with<R: Real>(
    d: &mut [R],
    e: &mut [R],
    mut rotate: impl FnMut(usize, usize, R, R),
) -> Result<(), NotConverged> {
    let (unit, mut first) = (normalize(d, e), 0);
    while first < e.len() {
        let is_split = |&index: &usize| is_negligible(e[index], d[index], d[index + 1], true);
        let last = (first..e.len()).find(is_split).unwrap_or(e.len());
        // Sweeps start at the larger end, which keeps the small eigenvalues of a graded matrix accurate.
        let (d, e) = (&mut d[first..=last], &mut e[first..last]);
        let is_reversed = d[0].abs() < d[e.len()].abs();
        if is_reversed {
            d.reverse();
            e.reverse();
        }
        let col = |index: usize| if is_reversed { last - index } else { first + index };
        converge(d, e, |index, c, s| rotate(col(index), col(index + 1), c, s))?;
        if is_reversed {
            d.reverse();
        }
        first = last + 1;
    }
    scale_all(d, unit);
    Ok(())
}

/// As [`iterate`], with the eigenvalues in ascending order.
pub fn diagonalize<T: Scalar>(
    isa: Isa,
    d: &mut [T::Real],
    e: &mut [T::Real],
    mut z: MatMut<T>,
) -> Result<(), NotConverged> {
    iterate(isa, d, e, z.reborrow())?;
    sort_with_columns(isa, d, &mut [z], |first, second| first < second);
    Ok(())
}

/// Splits off one eigenvalue after another at the end. `rotate` gets each rotation of the columns i and i + 1.
#[inline(always)]
fn converge<R: Real>(d: &mut [R], e: &mut [R], mut rotate: impl FnMut(usize, R, R)) -> Result<(), NotConverged> {
    let (mut last, mut sweeps) = (e.len(), 0);
    while last > 0 {
        let patience = PATIENT_SWEEPS + 2 * last;
        let split = (0..last).rev().find(|&index| is_negligible(e[index], d[index], d[index + 1], sweeps < patience));
        let first = split.map_or(0, |index| {
            e[index] = R::ZERO;
            index + 1
        });
        if first == last {
            (last, sweeps) = (last - 1, 0);
        } else if sweeps == patience + FURTHER_SWEEPS {
            return Err(NotConverged);
        } else {
            sweep(&mut d[first..=last], &mut e[first..last], |index, c, s| rotate(first + index, c, s));
            sweeps += 1;
        }
    }
    Ok(())
}

/// One step with Wilkinson's shift: a bulge is chased from the first row to the last. An order of 2 is finished by it.
///
/// The chase is in double precision for any `R`, so that in single precision an entry is rounded only once a sweep.
#[inline(always)]
fn sweep<R: Real>(d: &mut [R], e: &mut [R], mut rotate: impl FnMut(usize, R, R)) {
    let last = e.len();
    let [first_d, before_d, last_d, last_e] = [d[0], d[last - 1], d[last], e[last - 1]].map(R::to_f64);
    let (half_gap, square) = ((before_d - last_d) * 0.5, last_e * last_e);
    let distance = half_gap + (half_gap * half_gap + square).sqrt().copysign(half_gap);
    let (mut c, mut s, mut moved) = (1.0, 1.0, 0.0);
    let mut pivot = if last == 1 { distance } else { first_d - last_d + square / distance };
    for index in 0..last {
        let (bulge, coupling) = (s * e[index].to_f64(), c * e[index].to_f64());
        let length;
        (c, s, length) = rotation(pivot, bulge);
        if index > 0 {
            e[index - 1] = R::from_f64(length);
        }
        let diagonal = d[index].to_f64() - moved;
        let turn = (d[index + 1].to_f64() - diagonal) * s + c * (coupling + coupling);
        (moved, pivot) = (s * turn, c * turn - coupling);
        d[index] = R::from_f64(diagonal + moved);
        rotate(index, R::from_f64(c), R::from_f64(s));
    }
    (d[last], e[last - 1]) = (R::from_f64(last_d - moved), R::from_f64(if last == 1 { 0.0 } else { pivot }));
}
