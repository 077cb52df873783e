//! The cosine and the sine: Taylor's series in X², for X = A / 2ˢ, and s doublings of the angle.
//!
//! A doubling is sin 2X = 2·sin X·cos X and cos 2X = I - 2·sin²X. The cosine's own 2·cos²X - I would take one product
//! instead of two, but it multiplies the errors of small angles by 4 each time instead of by 2.
//! A triangular A takes cos²X - sin²X, which costs one more, but keeps the accuracy that its exact diagonals give.

use super::norms::{log_growth, log_norm, safe_halvings};
use super::slots::{INPUT, OUTPUT, Slot, Slots, Workspace};
use super::triangular::{Function, set_exact_diagonals, triangle_of};
use super::{Boxing, Error, factorial, log_reach, power_of_two, real};
use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Matrix, Scalar, Uplo};

/// The highest power of X² that is formed.
const BOX: usize = 4;
/// Three boxes reach this norm in double precision. Beyond it, the terms would cancel too much.
const MOST_REACH: f64 = 2.6;

const X: Slot = 1;
/// X², X⁴, X⁶ and X⁸.
const POWERS: [Slot; BOX] = [2, 3, 4, 5];
/// They take the places of all but the highest power.
const COSINE_BOXES: [Slot; 3] = [OUTPUT, 2, 6];
const SINE_BOXES: [Slot; 3] = [3, 4, 7];

/// F = cos(A) or sin(A), for an A that is not empty.
pub fn circular<T: Scalar>(ctx: Ctx, f: MatMut<T>, a: MatRef<T>, function: Function) -> Result<(), Error> {
    let log_norm = log_norm(ctx, a).ok_or(Error::NotFinite)?;
    let mut workspace = Workspace::new(a.rows(), 7)?;
    let mut slots = Slots::new(ctx, f, a, &mut workspace);
    let goal = Goal { function, triangle: triangle_of(a) };
    let scaling = Scaling::form_powers(&mut slots, log_norm, goal);

    let total = scaling.safe_halvings + scaling.halvings;
    let [mut cosine, mut sine] = scaling.series(&mut slots, goal.wanted(total));
    let mut spares = [COSINE_BOXES[1], SINE_BOXES[1]];
    for left in (0..=total).rev() {
        if left < total {
            slots.check_diagonal(sine)?;
            let (next, wanted) = (spares, goal.wanted(left));
            if wanted.cosine && goal.triangle.is_some() {
                slots.set_product(next[0], [cosine, cosine]);
                slots.multiply(next[0], -T::ONE, [sine, sine], T::ONE);
            } else if wanted.cosine {
                slots.multiply(next[0], real(-2.0), [sine, sine], T::ZERO);
                let mut doubled = slots.get_mut(next[0]);
                (0..a.rows()).for_each(|i| doubled[(i, i)] += T::ONE);
            }
            if wanted.sine {
                slots.multiply(next[1], real(2.0), [sine, cosine], T::ZERO);
            }
            (spares, [cosine, sine]) = ([cosine, sine], next);
        }
        if let Some(uplo) = goal.triangle {
            set_exact_diagonals(slots.get_mut(cosine), Function::Cos, a, uplo, left);
            set_exact_diagonals(slots.get_mut(sine), Function::Sin, a, uplo, left);
        }
    }
    slots.finish(if function == Function::Cos { cosine } else { sine })
}

#[derive(Clone, Copy)]
struct Goal {
    function: Function,
    triangle: Option<Uplo>,
}

impl Goal {
    fn wanted(self, doublings_left: i32) -> Wanted {
        match (self.function, doublings_left, self.triangle) {
            (Function::Cos, 0, _) => Wanted { cosine: true, sine: false },
            (Function::Cos, 1, None) | (_, 0, _) => Wanted { cosine: false, sine: true },
            _ => Wanted { cosine: true, sine: true },
        }
    }
}

/// Which of the two a function needs of an angle.
#[derive(Clone, Copy)]
struct Wanted {
    cosine: bool,
    sine: bool,
}

impl Wanted {
    fn count(self) -> usize {
        usize::from(self.cosine) + usize::from(self.sine)
    }
}

#[derive(Clone, Copy)]
struct Scaling {
    /// Those before the powers are formed, which keep them from overflowing.
    safe_halvings: i32,
    halvings: i32,
    /// Of the series in X².
    boxing: Boxing,
}

impl Scaling {
    /// Forms X and the powers, and chooses the degree and the halvings that need the fewest products.
    fn form_powers<T: Scalar>(slots: &mut Slots<T>, log_norm: f64, goal: Goal) -> Self {
        let safe_halvings = safe_halvings::<T>(log_norm, 2 * BOX);
        let factor = real(power_of_two(-safe_halvings));
        slots.combine(&[X], &[(INPUT, factor)], MatRef::from_columns(&[T::ZERO, T::ONE], 2, 1, 2));
        // The first term that is left out must be lost beside X², which is all that cos X has off the diagonal.
        let short = (1..=BOX).find(|&degree| log_norm <= log_reach::<T>(2 * degree));
        slots.set_product(POWERS[0], [X, X]);
        (1..short.unwrap_or(BOX)).for_each(|k| slots.set_product(POWERS[k], [POWERS[k / 2], POWERS[(k - 1) / 2]]));
        if let Some(degree) = short {
            return Self { safe_halvings, halvings: 0, boxing: Boxing::new(degree, degree) };
        }
        let reach = |boxes: usize| log_reach::<T>(2 * BOX * boxes + 2).min(MOST_REACH.log2());
        let [square, .., highest] = POWERS.map(|slot| slots.get(slot));
        let growth = match log_norm <= reach(2) {
            true => log_norm,
            false => log_growth(slots.ctx, square, &[square, highest, highest], 2 * BOX + 1) / 2.0,
        };
        let [fewer, more] = [2, 3].map(|boxes| {
            let halvings = (growth - reach(boxes)).ceil().max(0.0) as i32;
            Self { safe_halvings, halvings, boxing: Boxing { size: BOX, boxes } }
        });
        if more.products(goal) <= fewer.products(goal) { more } else { fewer }
    }

    /// Those that follow the powers.
    fn products(self, goal: Goal) -> usize {
        let total = self.safe_halvings + self.halvings;
        let (first, doublings) = (goal.wanted(total), (0..total).map(|left| goal.wanted(left).count()));
        first.count() * (self.boxing.boxes - 1) + usize::from(first.sine) + doublings.sum::<usize>()
    }

    /// Sums the wanted series, and returns the slots of the cosine and the sine.
    fn series<T: Scalar>(self, slots: &mut Slots<T>, wanted: Wanted) -> [Slot; 2] {
        let Boxing { size, boxes } = self.boxing;
        let chosen = [(wanted.cosine, &COSINE_BOXES[..boxes], 0), (wanted.sine, &SINE_BOXES[..boxes], 1)];
        let chosen = chosen.into_iter().filter_map(|(is_wanted, sums, first)| is_wanted.then_some((sums, first)));
        let (mut sums, mut weights) = (Vec::new(), Vec::new());
        for (boxes, first_power) in chosen.clone() {
            let coefficient =
                |k: usize| real(if k.is_multiple_of(2) { 1.0 } else { -1.0 } / factorial(2 * k + first_power));
            weights.push(self.boxing.weights(&(0..=size * boxes.len()).map(coefficient).collect::<Vec<T>>()));
            sums.extend_from_slice(boxes);
        }
        let weights = Matrix::from_fn(size + 1, sums.len(), |k, sum| weights[sum / boxes].as_ref().get(k, sum % boxes));
        let factor = |power: usize| power_of_two(-(power as i32) * self.halvings);
        let powers: Vec<_> = (0..size).map(|k| (POWERS[k], real(factor(2 * k + 2)))).collect();
        slots.combine(&sums, &powers, weights.as_ref());
        let highest = POWERS[BOX - 1];
        chosen.for_each(|(boxes, _)| slots.horner(boxes, real(factor(2 * BOX)), highest));
        if wanted.sine {
            slots.multiply(highest, real(factor(1)), [X, SINE_BOXES[0]], T::ZERO);
        }
        [COSINE_BOXES[0], highest]
    }
}
