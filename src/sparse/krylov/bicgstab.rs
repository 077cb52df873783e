//! Van der Vorst's BiCGStab. A breakdown ends the cycle, and the next one starts with a new shadow residual.

use super::Method;
use super::run::{Run, finite};
use crate::matrix::Real;
use crate::sparse::Error;
use crate::sparse::pass::dot;

/// `y` holds whichever vector was preconditioned last.
pub fn cycle<T: Real>(run: &mut Run<T>, x: &mut [T], [r, shadow, p, v, y, t]: [&mut [T]; 6]) -> Result<(), Error> {
    let (isa, epsilon, start) = (run.ctx.isa(), T::EPSILON.to_f64(), run.iterations());
    let [mut rho] = run.pass([3, 2], [shadow, p], &|rows, [shadow, p], sums| {
        shadow.copy_from_slice(&r[rows]);
        p.copy_from_slice(shadow);
        sums[0] += dot(isa, p, p);
    });
    // Moves x along y and r along its image, and gives r · r and r · shadow.
    let advance = |run: &mut Run<T>, [x, r]: [&mut [T]; 2], length: f64, y: &[T], image: &[T]| -> [f64; 2] {
        let (factor, step) = (T::from_f64(length), run.step_for_x(length));
        run.pass([7, 8], [x, r], &|rows, [x, r], sums| {
            isa.elementwise(x, [&y[rows.clone()]], move |x, [y]| x + step * y);
            isa.elementwise(r, [&image[rows.clone()]], move |r, [image]| r - factor * image);
            sums[0] += dot(isa, r, r);
            sums[1] += dot(isa, r, &shadow[rows]);
        })
    };
    loop {
        run.precondition(y, p);
        let [sigma, v_squares] = finite(run.multiply_and_dot(v, y, shadow))?;
        if sigma.abs() <= epsilon * v_squares.sqrt() {
            return if run.iterations() == start { Err(Error::Breakdown(Method::Bicgstab)) } else { Ok(()) };
        }
        let alpha = rho / sigma;
        let [squares, _] = advance(run, [x, r], alpha, y, v);
        if run.is_small(squares.sqrt()) {
            return run.goes_on(squares.sqrt()).map(drop);
        }

        run.precondition(y, r);
        let [projection, t_squares] = finite(run.multiply_and_dot(t, y, r))?;
        let omega = if t_squares > 0.0 { projection / t_squares } else { 0.0 };
        let [squares, next_rho] = advance(run, [x, r], omega, y, t);
        if !run.goes_on(squares.sqrt())? || omega == 0.0 || next_rho.abs() <= epsilon * squares.sqrt() {
            return Ok(());
        }
        let (beta, omega) = (T::from_f64(next_rho / rho * alpha / omega), T::from_f64(omega));
        let [] = run.pass([4, 4], [p], &|rows, [p], _| {
            isa.elementwise(p, [&r[rows.clone()], &v[rows]], move |p, [r, v]| r + beta * (p - omega * v));
        });
        rho = next_rho;
    }
}
