//! GMRES, preconditioned from the right so that it minimises the residual that the user asked about.

use std::ops::Range;

use super::Method;
use super::run::{Run, finite};
use crate::kernel::Isa;
use crate::machine::Buffer;
use crate::matrix::Real;
use crate::sparse::Error;
use crate::sparse::pass::dot;

/// The projected problem, kept triangular by plane rotations.
struct LeastSquares {
    columns: Vec<Vec<f64>>,
    rotations: Vec<(f64, f64)>,
    /// Its last element is the residual.
    right_side: Vec<f64>,
}

impl LeastSquares {
    /// Adds a column of the Hessenberg matrix and gives the new residual, unless the column depends on the others.
    fn push(&mut self, mut column: Vec<f64>, epsilon: f64) -> Option<f64> {
        let last = self.columns.len();
        for (row, &(cos, sin)) in self.rotations.iter().enumerate() {
            let (upper, lower) = (column[row], column[row + 1]);
            (column[row], column[row + 1]) = (cos * upper + sin * lower, cos * lower - sin * upper);
        }
        let length = column[last].hypot(column[last + 1]);
        if length <= epsilon * column.iter().fold(0.0, |largest, entry| entry.abs().max(largest)) {
            return None;
        }
        let (cos, sin, residual) = (column[last] / length, column[last + 1] / length, self.right_side[last]);
        column[last] = length;
        self.columns.push(column);
        self.rotations.push((cos, sin));
        self.right_side[last] = cos * residual;
        self.right_side.push(-sin * residual);
        Some((sin * residual).abs())
    }

    fn solve(mut self) -> Vec<f64> {
        self.right_side.pop();
        for (last, column) in self.columns.iter().enumerate().rev() {
            let weight = self.right_side[last] / column[last];
            self.right_side[last] = weight;
            (0..last).for_each(|row| self.right_side[row] -= weight * column[row]);
        }
        self.right_side
    }
}

/// Adds `sign` times the combination of `basis` with `weights` to `w`, which holds `rows`.
fn add_combination<T: Real>(
    isa: Isa,
    w: &mut [T],
    rows: Range<usize>,
    basis: &[Buffer<T>],
    weights: &[f64],
    sign: f64,
) {
    for (vector, &weight) in basis.iter().zip(weights) {
        let weight = T::from_f64(sign * weight);
        isa.elementwise(w, [&vector[rows.clone()]], move |w, [v]| w + weight * v);
    }
}

/// Makes `w` orthonormal to `basis`, and gives the column of the Hessenberg matrix.
///
/// Classical Gram-Schmidt, twice: as sound as the modified form, with two sums however long the basis is.
fn orthonormalise<T: Real>(run: &mut Run<T>, w: &mut [T], basis: &[Buffer<T>]) -> Result<Vec<f64>, Error> {
    let (isa, len) = (run.ctx.isa(), basis.len());
    let mut project = |weights: &[f64]| {
        let mut sums = vec![0.0; len + 1];
        run.local_pass([len + 2, 2 * (len + weights.len() + 1)], [w], &mut sums, &|rows, [w], sums| {
            add_combination(isa, w, rows.clone(), basis, weights, -1.0);
            basis.iter().zip(&mut *sums).for_each(|(vector, sum)| *sum += dot(isa, w, &vector[rows.clone()]));
            sums[len] += dot(isa, w, w);
        });
        run.sum(&mut sums);
        sums
    };
    let mut column = project(&[]);
    let mut rest = project(&column[..len]);
    let [squares, leftover] = finite([rest[len], rest[..len].iter().map(|weight| weight * weight).sum()])?;
    // The second subtraction is a pass over the basis, and seldom changes anything.
    let is_needed = leftover > T::EPSILON.to_f64().powf(1.5) * squares;
    rest.truncate(if is_needed { len } else { 0 });
    column.iter_mut().zip(&rest).for_each(|(entry, more)| *entry += more);
    column[len] = (squares - leftover).max(0.0).sqrt();
    let shrink = T::from_f64(1.0 / column[len]).min(T::MAX);
    let [] = run.pass([rest.len() + 2, 2 * rest.len() + 1], [w], &|rows, [w], _| {
        add_combination(isa, w, rows, basis, &rest, -1.0);
        isa.elementwise(w, [], move |w, []| w * shrink);
    });
    Ok(column)
}

/// `vectors` has the residual and `restart` more for the basis, then one spare, then, in the flexible form,
/// the preconditioned basis.
pub fn cycle<T: Real>(run: &mut Run<T>, x: &mut [T], vectors: &mut [Buffer<T>], restart: usize) -> Result<(), Error> {
    let (basis, rest) = vectors.split_at_mut(restart + 1);
    let (spare, images) = rest.split_first_mut().unwrap();
    let mut problem = LeastSquares { columns: Vec::new(), rotations: Vec::new(), right_side: vec![1.0] };
    let mut extend = || {
        for step in 0..restart {
            let (known, new) = basis.split_at_mut(step + 1);
            let image = images.get_mut(step).unwrap_or(&mut *spare);
            run.precondition(image, &known[step]);
            run.multiply(&mut new[0], image);
            let column = orthonormalise(run, &mut new[0], known)?;
            match problem.push(column, T::EPSILON.to_f64()) {
                Some(residual) if run.goes_on(residual)? => {}
                None if step == 0 => return Err(Error::Breakdown(Method::Gmres)),
                _ => break,
            }
        }
        Ok(())
    };
    let ending = extend();

    let (isa, weights, step) = (run.ctx.isa(), problem.solve(), run.step_for_x(1.0));
    if weights.is_empty() {
        return ending;
    }
    let directions = if images.is_empty() { &*basis } else { &*images };
    let [] = run.pass([weights.len() + 1, 2 * weights.len()], [spare], &|rows, [sum], _| {
        sum.fill(T::ZERO);
        add_combination(isa, sum, rows, directions, &weights, 1.0);
    });
    let correction = if images.is_empty() {
        run.precondition(&mut basis[0], spare);
        &basis[0]
    } else {
        &*spare
    };
    let [] = run.pass([3, 2], [x], &|rows, [x], _| isa.elementwise(x, [&correction[rows]], move |x, [e]| x + step * e));
    ending
}
