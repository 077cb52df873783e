//! Conjugate gradients, for symmetric matrices that are definite, of either sign.

use super::run::{Run, finite};
use crate::matrix::Real;
use crate::sparse::Error;
use crate::sparse::pass::dot;

/// Watches the values of a quadratic form, which keep one sign if it is definite.
struct Sign {
    of: &'static str,
    is_positive: Option<bool>,
}

impl Sign {
    fn of(of: &'static str) -> Self {
        Self { of, is_positive: None }
    }

    fn check(&mut self, value: f64) -> Result<f64, Error> {
        finite([value])?;
        let agrees = value != 0.0 && *self.is_positive.get_or_insert(value > 0.0) == (value > 0.0);
        if agrees { Ok(value) } else { Err(Error::Indefinite(self.of)) }
    }
}

const PRECONDITIONED: &str = "matrix or its preconditioner";

/// Three passes over memory for each iteration. `q` holds A p, and then the preconditioned residual.
pub fn cycle<T: Real>(run: &mut Run<T>, x: &mut [T], [r, p, q]: [&mut [T]; 3]) -> Result<(), Error> {
    let (isa, weights) = (run.ctx.isa(), run.system.preconditioner.weights());
    let common_weight = run.system.preconditioner.common_weight();
    let (mut matrix, mut preconditioner) = (Sign::of("matrix"), Sign::of(PRECONDITIONED));
    run.precondition(p, r);
    let mut rho = preconditioner.check(run.dot(r, p))?;
    loop {
        let curvature = run.curvature(q, p);
        let length = rho / matrix.check(curvature)?;
        let (alpha, step) = (T::from_f64(length), run.step_for_x(length));
        let cost = if weights.is_some() && common_weight.is_none() { [5, 7] } else { [3, 4] };
        let [squares, mut next_rho] = run.pass(cost, [r, q], &|rows, [r, q], sums| {
            isa.elementwise(r, [q], move |r, [q]| r - alpha * q);
            let squares = dot(isa, r, r);
            sums[0] += squares;
            if let Some(weight) = common_weight {
                sums[1] += weight.to_f64() * squares;
            } else if let Some(weights) = weights {
                isa.elementwise(q, [r, &weights[rows]], |_, [r, weight]| weight * r);
                sums[1] += dot(isa, r, q);
            }
        });
        let next = run.goes_on(squares.sqrt()).and_then(|goes_on| {
            if goes_on && weights.is_none() {
                run.precondition(q, r);
                next_rho = run.dot(r, q);
            }
            goes_on.then(|| preconditioner.check(next_rho)).transpose()
        });
        let beta = T::from_f64(next_rho / rho);
        let (z, weight) = common_weight.map_or((&*q, T::ONE), |weight| (&*r, weight));
        let [] = run.pass([5, 4], [x, p], &|rows, [x, p], _| {
            isa.elementwise(x, [p], move |x, [p]| x + step * p);
            isa.elementwise(p, [&z[rows]], move |p, [z]| weight * z + beta * p);
        });
        let Some(next_rho) = next? else { return Ok(()) };
        rho = next_rho;
    }
}

/// Ghysels and Vanroose's form. It keeps u = M⁻¹r and w = A u, and the same images s = A p, q = M⁻¹s and z = A q
/// of the direction, by recurrences, so that the next product m = M⁻¹w, n = A m need not wait for any sum.
pub fn pipelined_cycle<T: Real>(run: &mut Run<T>, x: &mut [T], vectors: [&mut [T]; 9]) -> Result<(), Error> {
    let ([r, u, w, m, n, p, s, q, z], isa) = (vectors, run.ctx.isa());
    let (mut matrix, mut preconditioner) = (Sign::of("matrix"), Sign::of(PRECONDITIONED));
    let add_dots = |r: &[T], u: &[T], w: &[T], sums: &mut [f64]| {
        sums.iter_mut().zip([(r, u), (w, u), (r, r)]).for_each(|(sum, (x, y))| *sum += dot(isa, x, y));
    };
    run.precondition(u, r);
    run.multiply(w, u);
    let (mut sums, mut before) = ([0.0; 3], None);
    run.local_pass([7, 6], [p, s, q, z], &mut sums, &|rows, directions, sums| {
        directions.into_iter().for_each(|direction| direction.fill(T::ZERO));
        add_dots(&r[rows.clone()], &u[rows.clone()], &w[rows], sums);
    });
    loop {
        run.sum_during(&mut sums, |run| {
            run.precondition(m, w);
            run.multiply(n, m);
        });
        let [rho, delta, squares] = sums;
        if before.is_some() && !run.goes_on(squares.sqrt())? {
            return Ok(());
        }
        let (beta, curvature) = before.map_or((0.0, delta), |(old_rho, old_length): (f64, f64)| {
            (rho / old_rho, delta - rho / old_rho * rho / old_length)
        });
        let beta = T::from_f64(beta);
        if preconditioner.check(rho).and(matrix.check(curvature)).is_err() {
            // The recurrences drift, so only true products can convict. Otherwise a new cycle starts afresh.
            run.precondition(u, r);
            preconditioner.check(run.dot(r, u))?;
            let [] = run.pass([3, 2], [p], &|rows, [p], _| isa.elementwise(p, [&u[rows]], move |p, [u]| u + beta * p));
            let curvature = run.curvature(s, p);
            return matrix.check(curvature).map(drop);
        }
        let length = rho / curvature;
        let (alpha, step) = (T::from_f64(length), run.step_for_x(length));
        run.local_pass([18, 22], [x, r, u, w, p, s, q, z], &mut sums, &|rows, [x, r, u, w, p, s, q, z], sums| {
            for (direction, new) in [(&mut *p, &*u), (s, w), (q, &m[rows.clone()]), (z, &n[rows])] {
                isa.elementwise(direction, [new], move |old, [new]| new + beta * old);
            }
            for (vector, factor, direction) in [(x, step, &*p), (r, -alpha, s), (u, -alpha, q), (w, -alpha, z)] {
                isa.elementwise(vector, [direction], move |old, [direction]| old + factor * direction);
            }
            add_dots(r, u, w, sums);
        });
        before = Some((rho, length));
    }
}
