//! The exponential: Taylor's series of A / 2ˢ, squared s times.
//!
//! Degree 18 takes only five products in the form that Bader, Blanes and Casas (2019) found, and no linear system.

use super::norms::{log_growth, log_norm, safe_halvings};
use super::polynomial::evaluate;
use super::slots::{INPUT, OUTPUT, Slot, Slots, Workspace};
use super::triangular::{Function, set_exact_diagonals, triangle_of};
use super::{Error, factorial, log_reach, power_of_two, real};
use crate::context::Ctx;
use crate::matrix::{C64, MatMut, MatRef, Matrix, Real, Scalar};

/// The highest degrees that boxing reaches with up to four products.
const SHORT_DEGREES: [usize; 5] = [1, 2, 4, 6, 9];
/// Up to this norm, degree 18 has a backward error below double precision's rounding. Single precision could go
/// further, but the terms would cancel.
const REACH: f64 = 1.09;

/// With W = B₁·B₅ + B₄, the series is B₂ + (B₃ + W)·W. These are the weights of X, X², X³ and X⁶ in B₁ to B₅.
pub(super) const WEIGHTS: [[f64; 4]; 5] = [
    [-0.10036558103014462, -0.00802924648241157, -0.00089213849804573, 0.0],
    [0.3978497494996451, 1.3678377846041172, 0.49828962252538267, -0.0006378981945947233],
    [1.680158138789062, 0.05717798464788655, -0.0069821012248805206, 3.349750170860705e-05],
    [-0.06764045190713819, 0.06759613017704597, 0.029555257042931552, -1.391802575160607e-05],
    [0.0, -0.09233646193671186, -0.016936493900208172, -1.400867981820361e-05],
];
/// The constant terms of B₃ + W and of W. Their product is 1.
pub(super) const CONSTANTS: [f64; 2] = [-11.058071288535288, -0.09043168323908106];

/// F = exp(A), for an A that is not empty.
pub fn exponential<T: Scalar>(ctx: Ctx, f: MatMut<T>, a: MatRef<T>) -> Result<(), Error> {
    let log_norm = log_norm(ctx, a).ok_or(Error::NotFinite)?;
    // The first term that is left out must be lost beside A, which is all that the entries off the diagonal have.
    if let Some(degree) = SHORT_DEGREES.into_iter().find(|&degree| log_norm <= log_reach::<T>(degree)) {
        let coefficients: Vec<T> = (0..=degree).map(|k| real(factorial(k).recip())).collect();
        return evaluate(ctx, f, &coefficients, a);
    }
    let mut workspace = Workspace::new(a.rows(), 4)?;
    let mut slots = Slots::new(ctx, f, a, &mut workspace);
    let (triangle, shift) = (triangle_of(a), useful_shift(ctx, a));
    let halvings = series(&mut slots, log_norm, shift);
    let mut power = Power { slot: OUTPUT, spare: 1, ones: vec![true; a.rows()] };
    if triangle.is_some() || shift != T::ZERO {
        let factor = T::narrowed((shift.widened() * power_of_two(-halvings)).exp());
        slots.combine(&[OUTPUT], &[(OUTPUT, T::Real::ONE)], MatRef::from_columns(&[factor; 2], 2, 1, 2));
        power.ones.fill(false);
    }
    for left in (0..=halvings).rev() {
        if let Some(uplo) = triangle {
            set_exact_diagonals(slots.get_mut(power.slot), Function::Exp, a, uplo, left);
        }
        if left > 0 {
            slots.check_diagonal(power.slot)?;
            power.square(&mut slots);
        }
    }
    power.absorb_ones(&mut slots, |_| true);
    slots.finish(power.slot)
}

/// The mean of the eigenvalues if they gather around it, or else zero. Taking it out saves squarings.
fn useful_shift<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> T {
    let n = a.rows() as f64;
    let mean: C64 = a.diagonal().iter().map(|entry| entry.widened() / n).sum();
    let halves_the_spread = || {
        let mean_square: C64 = (0..a.rows()).map(|i| ctx.isa().dot(a.row(i), a.col(i)).widened() / n).sum();
        (mean_square - mean * mean).abs() < mean_square.abs() / 2.0
    };
    if mean.abs() > REACH && halves_the_spread() { T::narrowed(mean) } else { T::ZERO }
}

/// Leaves exp(X) - I in the output, for X = (A - shift·I) / 2ˢ, and returns s.
fn series<T: Scalar>(slots: &mut Slots<T>, log_norm: f64, shift: T) -> i32 {
    let [x, x2, x3, x6] = [1, 2, 3, 4];
    let first_halvings = safe_halvings::<T>(log_norm, 6);
    let factor = T::Real::from_f64(power_of_two(-first_halvings));
    slots.combine(&[x], &[(INPUT, factor)], MatRef::from_columns(&[-shift.scale(factor), T::ONE], 2, 1, 2));
    slots.set_product(x2, [x, x]);
    slots.set_product(x3, [x2, x]);
    slots.set_product(x6, [x3, x3]);

    let halvings = if log_norm <= REACH.log2() {
        0
    } else {
        let growth = log_growth(slots.ctx, slots.get(x), &[x, x6, x6, x6].map(|slot| slots.get(slot)), 19);
        (growth - REACH.log2()).ceil().max(0.0) as i32
    };
    let powers = [(x, 1), (x2, 2), (x3, 3), (x6, 6)].map(|(slot, k)| (slot, real(power_of_two(-k * halvings))));
    let sums @ [b1, b2, b3, w, b5] = [x, OUTPUT, x2, x3, x6];
    let weights = Matrix::from_fn(5, 5, |row, sum| if row == 0 { T::ZERO } else { real(WEIGHTS[sum][row - 1]) });
    slots.combine(&sums, &powers, weights.as_ref());
    slots.add_product(w, [b1, b5]);
    // The constant terms are multiplied out, so that the identity never swamps a small X.
    let [of_sum, of_w] = CONSTANTS;
    let weights = [0.0, 0.0, 1.0, 1.0, 0.0, 1.0, of_w, of_w + of_sum].map(real::<T>);
    slots.combine(&[b3, b2], &[b2, b3, w].map(|slot| (slot, T::Real::ONE)), MatRef::from_columns(&weights, 4, 2, 4));
    slots.add_product(b2, [b3, w]);
    first_halvings + halvings
}

/// The matrix D + F that is being squared. D holds a 1 wherever the diagonal is near 1, and a 0 elsewhere.
///
/// That keeps the digits of the slow parts of a stiff matrix, which the halvings have left at 1 plus very little.
struct Power {
    /// F
    slot: Slot,
    spare: Slot,
    /// D
    ones: Vec<bool>,
}

impl Power {
    /// Moves ones from D to F, where the entry of F passes `is_due`.
    fn absorb_ones<T: Scalar>(&mut self, slots: &mut Slots<T>, is_due: impl Fn(T) -> bool) {
        let mut f = slots.get_mut(self.slot);
        for (i, one) in self.ones.iter_mut().enumerate() {
            if *one && is_due(f[(i, i)]) {
                (*one, f[(i, i)]) = (false, f[(i, i)] + T::ONE);
            }
        }
    }

    /// (D + F)² = D + (D·F + F·D + F²)
    fn square<T: Scalar>(&mut self, slots: &mut Slots<T>) {
        self.absorb_ones(slots, |entry| entry.abs1() > real(0.5));
        if self.ones.contains(&true) {
            slots.write(self.spare, |cross, slots| cross_terms(slots.ctx, cross, slots.get(self.slot), &self.ones));
            slots.add_product(self.spare, [self.slot; 2]);
        } else {
            slots.set_product(self.spare, [self.slot; 2]);
        }
        (self.slot, self.spare) = (self.spare, self.slot);
    }
}

/// `cross` = D·F + F·D
fn cross_terms<T: Scalar>(ctx: Ctx, cross: MatMut<T>, f: MatRef<T>, ones: &[bool]) {
    let d: Vec<T::Real> = ones.iter().map(|&one| real(one.into())).collect();
    let ctx = ctx.for_bytes(2 * d.len() * d.len() * size_of::<T>());
    let width = d.len().div_ceil(ctx.threads());
    ctx.for_each(cross.col_chunks(width).enumerate(), |(index, mut block)| {
        for (col, j) in (0..block.cols()).zip(index * width..) {
            let (mut to, from, dj) = (block.col(col), f.col(j), d[j]);
            match (to.as_slice(), from.stored_slice()) {
                (Some(to), Some(from)) => {
                    to.iter_mut().zip(from).zip(&d).for_each(|((to, from), &di)| *to = from.scale(di + dj));
                }
                _ => to.update(|i, _| from.get(i).scale(d[i] + dj)),
            }
        }
    });
}
