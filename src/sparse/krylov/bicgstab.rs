//! Van der Vorst's BiCGStab. A breakdown ends the cycle, and the next one starts with a new shadow residual.

use super::Method;
use super::field::Field;
use super::run::{Run, finite};
use crate::matrix::{C64, Real, Scalar};
use crate::sparse::Error;
use crate::sparse::pass::dot;

/// `y` holds whichever vector was preconditioned last.
pub fn cycle<T: Real>(run: &mut Run<T>, x: &mut [T], [r, shadow, p, v, y, t]: [&mut [T]; 6]) -> Result<(), Error> {
    let (field, epsilon, start) = (Field::of(run), T::EPSILON.to_f64(), run.iterations());
    let [squares] = run.pass([3, 2], [shadow, p], &|rows, [shadow, p], sums| {
        shadow.copy_from_slice(&r[rows]);
        p.copy_from_slice(shadow);
        sums[0] += dot(field.isa, p, p);
    });
    let mut rho = C64::from(squares);
    // Moves x along y and r along its image, and gives the length of r and its product with the shadow.
    let advance = |run: &mut Run<T>, [x, r]: [&mut [T]; 2], length: C64, y: &[T], image: &[T]| {
        let step = length * run.scale();
        let [re, im, squares] = run.pass([7, 8], [x, r], &|rows, [x, r], sums| {
            field.add_multiple(x, step, &y[rows.clone()]);
            field.add_multiple(r, -length, &image[rows.clone()]);
            field.add_inner(sums, &shadow[rows], r);
            sums[2] += dot(field.isa, r, r);
        });
        (squares.sqrt(), C64::new(re, im))
    };
    // Sets the image of y, and gives the product of `other` with it and its squared length.
    let multiply = |run: &mut Run<T>, image: &mut [T], y: &[T], other: &[T]| {
        let [re, im, squares] = finite(run.multiply_then([1, 4], image, y, &|rows, image, sums| {
            field.add_inner(sums, &other[rows], image);
            sums[2] += dot(field.isa, image, image);
        }))?;
        Ok::<_, Error>((C64::new(re, im), squares))
    };
    loop {
        run.precondition(y, p);
        let (sigma, v_squares) = multiply(run, v, y, shadow)?;
        if sigma.norm() <= epsilon * v_squares.sqrt() {
            return if run.iterations() == start { Err(Error::Breakdown(Method::Bicgstab)) } else { Ok(()) };
        }
        let alpha = rho.divide(sigma);
        let (norm, _) = advance(run, [x, r], alpha, y, v);
        if run.is_small(norm) {
            return run.goes_on(norm).map(drop);
        }

        run.precondition(y, r);
        let (projection, t_squares) = multiply(run, t, y, r)?;
        let omega = if t_squares > 0.0 { projection.conj() / t_squares } else { C64::ZERO };
        let (norm, next_rho) = advance(run, [x, r], omega, y, t);
        if !run.goes_on(norm)? || omega == C64::ZERO || next_rho.norm() <= epsilon * norm {
            return Ok(());
        }
        let beta = (next_rho.divide(rho) * alpha).divide(omega);
        let [] = run.pass([4, 4], [p], &|rows, [p], _| {
            field.add_multiple(p, -omega, &v[rows.clone()]);
            field.scale_and_add(p, beta, &r[rows]);
        });
        rho = next_rho;
    }
}
