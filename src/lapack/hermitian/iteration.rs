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
    for_each_unreduced(d, e, |d, e, ends: [usize; 2]| {
        let col = |index: usize| if ends[0] > ends[1] { ends[0] - index } else { ends[0] + index };
        converge(d, e, |d, e, first| {
            sweep(d, e, |index, c, s| rotate(col(first + index), col(first + index + 1), c, s))
        })
    })
}

/// As [`iterate`] without vectors, and twice as fast. Tiny eigenvalues are only accurate beside the largest.
pub fn iterate_without_roots<R: Real>(d: &mut [R], e: &mut [R]) -> Result<(), NotConverged> {
    for_each_unreduced(d, e, |d, e, _| {
        converge(d, e, |d, e, _| if e.len() == 1 { sweep(d, e, |_, _, _| ()) } else { root_free_sweep(d, e) })
    })
}

/// Lets `solve` overwrite each block's diagonal, at a norm near 1. It also gets the indices of the first and last entry.
#[inline(always)]
fn for_each_unreduced<R: Real>(
    d: &mut [R],
    e: &mut [R],
    mut solve: impl FnMut(&mut [R], &mut [R], [usize; 2]) -> Result<(), NotConverged>,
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
        solve(d, e, if is_reversed { [last, first] } else { [first, last] })?;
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

/// Splits off one eigenvalue after another at the end. `sweep` gets an unreduced block, and where it starts.
#[inline(always)]
fn converge<R: Real>(
    d: &mut [R],
    e: &mut [R],
    mut sweep: impl FnMut(&mut [R], &mut [R], usize),
) -> Result<(), NotConverged> {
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
            sweep(&mut d[first..=last], &mut e[first..last], first);
            sweeps += 1;
        }
    }
    Ok(())
}

/// Wilkinson's shift lies below the last diagonal entry by the quotient of these two.
#[inline(always)]
fn shift_quotient<R: Real>(d: &[R], e: &[R]) -> (f64, f64) {
    let [before_d, last_d, last_e] = [d[e.len() - 1], d[e.len()], e[e.len() - 1]].map(R::to_f64);
    let (half_gap, square) = ((before_d - last_d) * 0.5, last_e * last_e);
    (square, half_gap + (half_gap * half_gap + square).sqrt().copysign(half_gap))
}

/// One step with Wilkinson's shift: a bulge is chased from the first row to the last. An order of 2 is finished by it.
/// `rotate` gets each rotation of the columns i and i + 1.
///
/// The chase is in double precision for any `R`, so that in single precision an entry is rounded only once a sweep.
#[inline(always)]
fn sweep<R: Real>(d: &mut [R], e: &mut [R], mut rotate: impl FnMut(usize, R, R)) {
    let last = e.len();
    let ([first_d, last_d], (square, distance)) = ([d[0], d[last]].map(R::to_f64), shift_quotient(d, e));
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

/// The same step on the squares of the cosines and sines, after Pal, Walker and Kahan.
///
/// Each pivot's square waits for one division. The roots that give the new couplings hold nothing up.
#[inline(always)]
fn root_free_sweep<R: Real>(d: &mut [R], e: &mut [R]) {
    // Above this, a product of two squares is far from underflow.
    const ORDINARY: f64 = 1e-100;
    let (last, (square, distance)) = (e.len(), shift_quotient(d, e));
    let shift = d[last].to_f64() - square / distance;
    let (mut cos2, mut sin2, mut gamma) = (1.0, 0.0, d[0].to_f64() - shift);
    let mut pivot2 = gamma * gamma;
    for index in 0..last {
        let (coupling2, next_d) = (e[index].to_f64() * e[index].to_f64(), d[index + 1].to_f64());
        let (length2, old_cos2, old_gamma) = (pivot2 + coupling2, cos2, gamma);
        if index > 0 {
            e[index - 1] = R::from_f64((sin2 * length2).sqrt());
        }
        if pivot2 > ORDINARY {
            let (inverse, scaled) = (1.0 / length2, pivot2 * (next_d - shift) - coupling2 * old_gamma);
            (cos2, sin2, gamma) = (pivot2 * inverse, coupling2 * inverse, scaled * inverse);
            pivot2 = scaled * scaled / (length2 * pivot2);
        } else {
            (cos2, sin2) = (pivot2 / length2, coupling2 / length2);
            gamma = cos2 * (next_d - shift) - sin2 * old_gamma;
            pivot2 = if cos2 > ORDINARY { gamma * gamma / cos2 } else { old_cos2 * coupling2 };
        }
        d[index] = R::from_f64(old_gamma + (next_d - gamma));
    }
    (d[last], e[last - 1]) = (R::from_f64(shift + gamma), R::from_f64((sin2 * pivot2).sqrt()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    #[test]
    fn both_iterations_find_the_same_values_among_zeros_ties_and_any_grading() {
        fn check<R: Real>(random: &mut Random) {
            let (order, kinds) = (2 + random.below(39), [random.below(5), 1 + random.below(4)]);
            let mut entry = |kind: usize, index: usize| match kind {
                0 => R::ZERO,
                1 => R::ONE,
                2 => random.scalar(),
                3 => R::from_f64(R::MIN_POSITIVE.to_f64().powf(index as f64 / order as f64)),
                _ => random.scalar::<R>() * R::from_f64(R::MIN_POSITIVE.to_f64().powf(random.scalar::<f64>().abs())),
            };
            let d: Vec<_> = (0..order).map(|index| entry(kinds[0], index)).collect();
            let e: Vec<_> = (0..order - 1).map(|index| entry(kinds[1], index)).collect();
            let [mut got, mut expected] = [d.clone(), d.clone()];
            assert!(iterate_without_roots(&mut got, &mut e.clone()).is_ok(), "{kinds:?} {order}");
            assert!(iterate_with(&mut expected, &mut e.clone(), |_, _, _, _| ()).is_ok());
            [&mut got, &mut expected]
                .into_iter()
                .for_each(|values| values.sort_by(|x, y| x.to_f64().total_cmp(&y.to_f64())));
            let bound = crate::lapack::scaling::largest_of(&d, &e) * R::EPSILON * R::from_f64(8.0 + 2.0 * order as f64);
            assert!(got.iter().zip(expected).all(|(&x, y)| (x - y).abs() <= bound), "{kinds:?} {order}");
        }
        for seed in 0..1500 {
            check::<f32>(&mut Random::new(seed));
            check::<f64>(&mut Random::new(seed));
        }
    }
}
