//! Residuals as if computed in twice the precision.
//!
//! Where rows differ widely in scale, the rounding of a plain b - A x can be larger than the tolerance, and then hides
//! a residual that misses it.

use super::Csr;
use super::pass::sweep;
use crate::context::Ctx;
use crate::matrix::{C64, Real, Scalar, VecRef};

/// A sum, and the errors that were made in it.
#[derive(Clone, Copy)]
struct Compensated(f64, f64);

impl Compensated {
    #[inline(always)]
    fn subtract(&mut self, a: f64, b: f64) {
        let product = -a * b;
        let sum = self.0 + product;
        let taken = sum - self.0;
        *self = Self(sum, self.1 + ((self.0 - (sum - taken)) + (product - taken)) + (-a).mul_add(b, -product));
    }
}

/// `b` less the product of each pair.
#[inline(always)]
pub fn exact_difference<T: Scalar>(b: T, pairs: impl Iterator<Item = (T, T)>) -> T {
    let (mut re, mut im) = (Compensated(b.re().to_f64(), 0.0), Compensated(b.im().to_f64(), 0.0));
    for (a, x) in pairs {
        let (a, x) = (a.widened(), x.widened());
        re.subtract(a.re, x.re);
        if T::IS_COMPLEX {
            re.subtract(-a.im, x.im);
            im.subtract(a.re, x.im);
            im.subtract(a.im, x.re);
        }
    }
    T::narrowed(C64::new(re.0 + re.1, im.0 + im.1))
}

impl<T: Scalar> Csr<T> {
    /// ‖b - A x‖ / (‖A‖ ‖x‖ + ‖b‖), in the ∞-norm: by how much A and b must change for x to be exact.
    pub fn backward_error(&self, ctx: Ctx, b: &[T], x: &[T]) -> f64 {
        let mut r = b.to_vec();
        self.sharpen_residual(ctx, &mut r, [b, x], 0.0);
        let [r, b, x] = [&r, b, x].map(|vector| vector.iter().map(|value| value.widened().norm()).fold(0.0, f64::max));
        let sums = (0..self.rows()).map(|row| self.row(row).1.iter().map(|value| value.widened().norm()).sum());
        if r == 0.0 { 0.0 } else { r / (sums.fold(0.0, f64::max) * x + b) }
    }

    /// As `Operator::rounding_reaches`.
    pub fn rounding_reaches(&self, ctx: Ctx, x: &[T], size: f64) -> bool {
        let (ctx, isa, mut squares) = (ctx.for_bytes(self.bytes()), ctx.isa(), [0.0]);
        let largest = |values: &[T]| isa.largest_part(VecRef::from_slice(values)).to_f64();
        let (unit, largest_x) = (T::Real::EPSILON.to_f64() / size, largest(x));
        sweep::<T, 0>(ctx, self.rows(), [], &mut squares, &|rows, [], squares| {
            let values = &self.values[self.starts[rows.start]..self.starts[rows.end]];
            squares[0] += (unit * largest(values) * largest_x).powi(2) * values.len() as f64;
        });
        // Rounding errors add up like a random walk, and this is ten times its length.
        100.0 * squares[0] >= 1.0 || squares[0].is_nan()
    }

    /// As `Operator::sharpen_residual`.
    pub fn sharpen_residual(&self, ctx: Ctx, r: &mut [T], [b, x]: [&[T]; 2], slack: f64) -> bool {
        let (ctx, isa) = (ctx.for_bytes(self.bytes()), ctx.isa());
        if !self.rounding_reaches(ctx, x, slack) {
            return false;
        }
        sweep(ctx, self.rows(), [r], &mut [], &|rows, [r], _| {
            isa.compiled(
                #[inline(always)]
                || {
                    for (r, row) in r.iter_mut().zip(rows) {
                        *r = exact_difference(b[row], self.iter_row(row).map(|(col, value)| (value, x[col])));
                    }
                },
            );
        });
        true
    }
}
