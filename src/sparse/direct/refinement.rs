//! Iterative refinement, and what it tells about the matrix.

use super::substitution::GROUP;
use super::{Direct, Factorization, Form, Goal, Kind, Refinement, Stages};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::{Real, Scalar, Symmetry, VecRef, as_parts_mut};
use crate::sparse::csr::shares;
use crate::sparse::pass::fill_with_noise;
use crate::sparse::{Csr, Error};

const ALL: Stages = Stages { forward: true, diagonal: true, backward: true };

/// Backward errors. A NaN makes them infinite.
#[derive(Clone, Copy)]
struct Errors {
    /// The largest of |r| / (|A| |x| + |b|), with a floor under rows in which all terms nearly vanish.
    by_component: f64,
    by_norm: f64,
}

fn largest<T: Scalar>(ctx: Ctx, x: &[T]) -> f64 {
    ctx.isa().largest_part(VecRef::from_slice(x)).to_f64()
}

/// Sets r = b - A x.
fn residual<T: Scalar>(ctx: Ctx, (a, is_conjugated): (&Csr<T>, bool), r: &mut [T], b: &[T], x: &[T]) -> Errors {
    let (ctx, largest_x, mut rest) = (ctx.for_bytes(a.bytes()), largest(ctx, x), &mut *r);
    let floor = T::Real::EPSILON.to_f64().sqrt() * largest_x;
    let mut parts: Vec<_> =
        shares(ctx, a.rows()).map(|rows| (rest.split_off_mut(..rows.len()).unwrap(), rows, [0.0f64; 2])).collect();
    ctx.for_each(&mut parts, |(r, rows, worst)| {
        *worst = r.iter_mut().zip(rows.clone()).fold([0.0; 2], |[error, norm], (r, row)| {
            let (mut sum, mut terms, mut entries) = (b[row], b[row].abs1(), T::Real::ZERO);
            for (col, value) in a.iter_row(row) {
                let term = value.conj_if(is_conjugated) * x[col];
                (sum, terms, entries) = (sum - term, terms + term.abs1(), entries + value.abs1());
            }
            *r = sum;
            [error.max(sum.abs1().to_f64() / (terms.to_f64() + floor * entries.to_f64())), norm.max(entries.to_f64())]
        });
    });
    let [by_component, norm] = [0, 1].map(|which| parts.iter().map(|part| part.2[which]).fold(0.0, f64::max));
    match largest(ctx, r) {
        0.0 => Errors { by_component: 0.0, by_norm: 0.0 },
        size if (size + largest_x).is_finite() => {
            Errors { by_component, by_norm: size / (norm * largest_x + largest(ctx, b)) }
        }
        _ => Errors { by_component: f64::INFINITY, by_norm: f64::INFINITY },
    }
}

impl<T: Scalar> Direct<T> {
    /// The rows of that form of the matrix, and whether they are to be conjugated.
    fn rows_of(&self, ctx: Ctx, form: Form) -> Result<(&Csr<T>, bool), Error> {
        Ok(match self.kind() {
            Kind::Lu if form != Form::Plain => {
                if self.transposed.get().is_none() {
                    let _ = self.transposed.set(self.matrix.transpose(ctx)?);
                }
                (self.transposed.get().expect("it was just set"), form == Form::Adjoint)
            }
            Kind::Ldl(Symmetry::Symmetric) => (&self.matrix, form == Form::Adjoint),
            _ => (&self.matrix, form == Form::Transposed),
        })
    }

    pub(super) fn refined(&self, ctx: Ctx, form: Form, x: &mut [T], b: &[T], goal: Goal) -> Result<Refinement, Error> {
        let (order, matrix, mut worst) = (self.matrix.rows().max(1), self.rows_of(ctx, form)?, Refinement::default());
        let is_open = |errors: &Errors| errors.by_component > goal.roundings * T::Real::EPSILON.to_f64();
        for (x, b) in x.chunks_mut(GROUP * order).zip(b.chunks(GROUP * order)) {
            x.copy_from_slice(b);
            self.substitute(ctx, form, x, ALL)?;
            let (mut residuals, mut spare) = (zeroed::<T>(x.len())?, zeroed::<T>(order)?);
            let columns = residuals.chunks_mut(order).zip(b.chunks(order)).zip(x.chunks(order));
            let mut errors: Vec<_> = columns.map(|((r, b), x)| residual(ctx, matrix, r, b, x)).collect();
            let mut is_gaining: Vec<_> = errors.iter().map(is_open).collect();
            for step in 1..=goal.most_steps {
                if !is_gaining.contains(&true) {
                    break;
                }
                worst.steps = worst.steps.max(step);
                self.substitute(ctx, form, &mut residuals, ALL)?;
                let columns = residuals.chunks_mut(order).zip(b.chunks(order)).zip(x.chunks_mut(order));
                for (((r, b), x), (errors, is_gaining)) in
                    columns.zip(errors.iter_mut().zip(&mut is_gaining)).filter(|each| *each.1.1)
                {
                    spare.iter_mut().zip(&*x).zip(&*r).for_each(|((better, &x), &correction)| *better = x + correction);
                    let new = residual(ctx, matrix, r, b, &spare);
                    let shrinks = |by: f64| {
                        new.by_component < by * errors.by_component || new.by_norm < 0.1 * by * errors.by_norm
                    };
                    let is_better = shrinks(1.0);
                    *is_gaining = is_open(&new) && shrinks(0.5);
                    if is_better {
                        x.copy_from_slice(&spare);
                        *errors = new;
                    }
                }
            }
            worst.backward_error = errors.iter().fold(worst.backward_error, |worst, errors| worst.max(errors.by_norm));
        }
        Ok(worst)
    }

    /// One step of inverse iteration finds the direction that is furthest from the range of the scaled matrix.
    /// Only a singular matrix leaves most of it in the residual, however long that is refined.
    pub(super) fn resists_refinement(&self, ctx: Ctx) -> Result<bool, Error> {
        let (order, scales) = (self.matrix.rows(), &self.factors()?.scales);
        let by_diagonal = |row: usize| T::Real::ONE / self.matrix.get(row, row).abs1().sqrt();
        let scale = |side: usize, at: usize| scales.as_ref().map_or_else(|| by_diagonal(at), |scales| scales[side][at]);
        let unscale = |side: usize, x: &mut [T]| {
            x.iter_mut().enumerate().for_each(|(at, x)| *x = x.scale(T::Real::ONE / scale(side, at)))
        };
        let [mut b, mut x, mut r] = [zeroed::<T>(order)?, zeroed(order)?, zeroed(order)?];
        fill_with_noise(ctx, as_parts_mut(&mut b), 4);
        unscale(1, &mut b);
        self.substitute(ctx, Form::Adjoint, &mut b, ALL)?;
        unscale(0, &mut b);
        let shrink = T::Real::from_f64(largest(ctx, &b).recip());
        b.iter_mut().for_each(|b| *b = b.scale(shrink));
        unscale(0, &mut b);
        self.refined(ctx, Form::Plain, &mut x, &b, Goal { roundings: 0.0, most_steps: 10 })?;
        self.matrix.sharpen_residual(ctx, &mut r, [&b, &x], 0.0);
        let squares =
            |x: &[T]| x.iter().enumerate().map(|(at, x)| x.scale(scale(0, at)).widened().norm_sqr()).sum::<f64>();
        Ok(order > 0 && (squares(&r) / squares(&b)).min(1.0) > 0.25)
    }
}
