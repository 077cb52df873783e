//! GMRES, preconditioned from the right so that it minimises the residual that the user asked about.

use std::ops::Range;

use super::Method;
use super::field::Field;
use super::run::{Run, finite};
use crate::machine::Buffer;
use crate::matrix::{C64, Real, Scalar};
use crate::sparse::Error;
use crate::sparse::pass::dot;

/// The projected problem, kept triangular by plane rotations.
struct LeastSquares {
    /// Each with its length.
    columns: Vec<(Vec<C64>, f64)>,
    rotations: Vec<(C64, f64)>,
    /// Its last element is the residual.
    right_side: Vec<C64>,
}

impl LeastSquares {
    /// Adds a column of the Hessenberg matrix and gives the new residual, unless the column depends on the others.
    fn push(&mut self, mut column: Vec<C64>, epsilon: f64) -> Option<f64> {
        let last = self.columns.len();
        for (row, &(cos, sin)) in self.rotations.iter().enumerate() {
            let (upper, lower) = (column[row], column[row + 1]);
            (column[row], column[row + 1]) = (cos.conj() * upper + sin * lower, cos * lower - sin * upper);
        }
        let (length, size) = (
            column[last].norm().hypot(column[last + 1].re),
            column.iter().map(|entry| entry.abs1()).fold(0.0, f64::max),
        );
        if length <= epsilon * size {
            return None;
        }
        let (cos, sin, residual) = (column[last] / length, column[last + 1].re / length, self.right_side[last]);
        column[last] = length.into();
        self.columns.push((column, size));
        self.rotations.push((cos, sin));
        self.right_side[last] = cos.conj() * residual;
        self.right_side.push(-sin * residual);
        Some(sin * residual.norm())
    }

    /// The weights of the basis.
    fn solve(&self) -> Vec<C64> {
        let mut weights = self.right_side[..self.columns.len()].to_vec();
        for (last, (column, _)) in self.columns.iter().enumerate().rev() {
            let weight = weights[last] / column[last].re;
            weights[last] = weight;
            weights[..last].iter_mut().zip(column).for_each(|(earlier, entry)| *earlier -= weight * entry);
        }
        weights
    }

    /// How large the terms are that cancel under these weights. Their rounding is a residual that the rotations miss.
    fn cancellation(&self, weights: &[C64]) -> f64 {
        self.columns.iter().zip(weights).map(|((_, size), weight)| size * weight.abs1()).sum()
    }
}

/// Adds `sign` times the combination of `basis` with `weights` to `w`, which holds `rows`.
fn add_combination<T: Real>(
    field: Field,
    w: &mut [T],
    rows: Range<usize>,
    basis: &[Buffer<T>],
    weights: &[C64],
    sign: f64,
) {
    basis.iter().zip(weights).for_each(|(vector, weight)| field.add_multiple(w, sign * weight, &vector[rows.clone()]));
}

/// Makes `w` orthonormal to `basis`, and gives the column of the Hessenberg matrix.
///
/// Classical Gram-Schmidt, twice: as sound as the modified form, with two sums however long the basis is.
fn orthonormalise<T: Real>(run: &mut Run<T>, w: &mut [T], basis: &[Buffer<T>]) -> Result<Vec<C64>, Error> {
    let (field, len) = (Field::of(run), basis.len());
    let mut project = |weights: &[C64]| {
        let mut sums = vec![0.0; 2 * len + 2];
        run.local_pass([len + 2, 2 * (len + weights.len() + 1)], [w], &mut sums, &|rows, [w], sums| {
            add_combination(field, w, rows.clone(), basis, weights, -1.0);
            basis
                .iter()
                .zip(sums.chunks_mut(2))
                .for_each(|(vector, sum)| field.add_inner(sum, &vector[rows.clone()], w));
            sums[2 * len] += dot(field.isa, w, w);
        });
        run.sum(&mut sums);
        sums.as_chunks().0.iter().map(|&[re, im]| C64::new(re, im)).collect::<Vec<_>>()
    };
    let mut column = project(&[]);
    let mut rest = project(&column[..len]);
    let [squares, leftover] = finite([rest[len].re, rest[..len].iter().map(C64::norm_sqr).sum()])?;
    // The second subtraction is a pass over the basis, and seldom changes anything.
    let is_needed = leftover > T::EPSILON.to_f64().powf(1.5) * squares;
    rest.truncate(if is_needed { len } else { 0 });
    column.iter_mut().zip(&rest).for_each(|(entry, more)| *entry += more);
    column[len] = (squares - leftover).max(0.0).sqrt().into();
    let shrink = T::from_f64(1.0 / column[len].re).min(T::MAX);
    let [] = run.pass([rest.len() + 2, 2 * rest.len() + 1], [w], &|rows, [w], _| {
        add_combination(field, w, rows, basis, &rest, -1.0);
        field.isa.elementwise(w, [], move |w, []| w * shrink);
    });
    Ok(column)
}

/// `vectors` has the residual and `restart` more for the basis, then one spare, then, in the flexible form,
/// the preconditioned basis.
pub fn cycle<T: Real>(run: &mut Run<T>, x: &mut [T], vectors: &mut [Buffer<T>], restart: usize) -> Result<(), Error> {
    let (basis, rest) = vectors.split_at_mut(restart + 1);
    let ((spare, images), epsilon) = (rest.split_first_mut().unwrap(), T::EPSILON.to_f64());
    let mut problem = LeastSquares { columns: Vec::new(), rotations: Vec::new(), right_side: vec![C64::ONE] };
    // On a singular matrix the weights grow without bound, so the last step need not be the best.
    let (mut weights, mut least) = (Vec::new(), f64::INFINITY);
    let mut extend = || {
        for step in 0..restart {
            let (known, new) = basis.split_at_mut(step + 1);
            let image = images.get_mut(step).unwrap_or(&mut *spare);
            run.precondition(image, &known[step]);
            run.multiply(&mut new[0], image);
            let Some(residual) = problem.push(orthonormalise(run, &mut new[0], known)?, epsilon) else {
                return if step == 0 { Err(Error::Breakdown(Method::Gmres)) } else { Ok(()) };
            };
            let candidate = problem.solve();
            let noise = epsilon * problem.cancellation(&candidate);
            if residual + noise <= least {
                (weights, least) = (candidate, residual + noise);
            }
            if !run.goes_on(residual)? || noise > residual {
                break;
            }
        }
        Ok(())
    };
    let ending = extend();

    let (field, step) = (Field::of(run), run.step_for_x(1.0));
    if weights.is_empty() {
        return ending;
    }
    let directions = if images.is_empty() { &*basis } else { &*images };
    let [] = run.pass([weights.len() + 1, 2 * weights.len()], [spare], &|rows, [sum], _| {
        sum.fill(T::ZERO);
        add_combination(field, sum, rows, directions, &weights, 1.0);
    });
    let correction = if images.is_empty() {
        run.precondition(&mut basis[0], spare);
        &basis[0]
    } else {
        &*spare
    };
    let [] = run
        .pass([3, 2], [x], &|rows, [x], _| field.isa.elementwise(x, [&correction[rows]], move |x, [e]| x + step * e));
    ending
}
