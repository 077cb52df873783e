//! The numerical rank of a pivoted triangle, by Bischof's incremental condition estimation.
//!
//! Each extreme singular value has an estimate σ = ‖xᴴ·R‖ with a unit x. When R gains a column (w, γ), the best of
//! the vectors (s·x, c) is a left singular vector of the triangle [σ, xᴴ·w; 0, γ].

use crate::blas::level1::{dot, scal};
use crate::context::Ctx;
use crate::matrix::{MatRef, Real, Scalar, VecMut, VecRef};

/// The order of the largest leading triangle of `r` whose estimated condition number is at most 1 / `rcond`.
///
/// Each of the `vectors` has room for a number in each row.
pub fn numerical_rank<T: Scalar>(ctx: Ctx, r: MatRef<T>, rcond: T::Real, vectors: [&mut [T]; 2]) -> usize {
    if r.is_empty() || r.get(0, 0) == T::ZERO {
        return 0;
    }
    let mut estimates = vectors.map(|x| {
        x[0] = T::ONE;
        Estimate { value: r.get(0, 0).abs().to_f64(), x }
    });
    let order = r.rows().min(r.cols());
    let is_sound = |col: &usize| {
        let ([least, most], column) = (&mut estimates, r.col(*col).range(0..col + 1));
        least.extend(ctx, column, Extreme::Least);
        most.extend(ctx, column, Extreme::Most);
        r.get(*col, *col) != T::ZERO && most.value * rcond.to_f64() <= least.value
    };
    1 + (1..order).take_while(is_sound).count()
}

#[derive(Clone, Copy, PartialEq)]
enum Extreme {
    Least,
    Most,
}

struct Estimate<'a, T> {
    value: f64,
    x: &'a mut [T],
}

impl<T: Scalar> Estimate<'_, T> {
    fn extend(&mut self, ctx: Ctx, column: VecRef<T>, extreme: Extreme) {
        let order = column.len() - 1;
        let alpha = dot(ctx, VecRef::from_slice(&self.x[..order]).conj_if(true), column.range(0..order));
        let ((g, alpha_phase), (h, gamma_phase)) = (polar(alpha), polar(column.get(order)));
        let (value, [s, c]) = singular_pair(self.value, g, h, extreme);
        scal(ctx, VecMut::from_slice(&mut self.x[..order]), alpha_phase.scale(T::Real::from_f64(s)));
        (self.value, self.x[order]) = (value, gamma_phase.scale(T::Real::from_f64(c)));
    }
}

/// The modulus and the phase.
fn polar<T: Scalar>(number: T) -> (f64, T) {
    let size = number.abs();
    let phase = match size >= T::Real::MIN_POSITIVE {
        _ if !T::IS_COMPLEX => T::from_real(T::Real::ONE.copysign(number.re())),
        true => number.divide(T::from_real(size)),
        false => T::ONE,
    };
    (size.to_f64(), phase)
}

/// One singular value of [f, g; 0, h], whose entries are not negative, and its left vector.
fn singular_pair(f: f64, g: f64, h: f64, extreme: Extreme) -> (f64, [f64; 2]) {
    let most = (0.5 * ((f + h).hypot(g) + (f - h).hypot(g))).max(f64::from_bits(1));
    let least = f.min(h) * (f.max(h) / most);
    // The vector of the larger value is at half the angle of (along, across).
    let [f, g, h] = [f, g, h].map(|entry| entry / most);
    let (along, across) = ((f - h) * (f + h) + g * g, 2.0 * g * h);
    let sum = (along.hypot(across) + along.abs()).max(f64::MIN_POSITIVE);
    let (x, y) = if along >= 0.0 { (sum, across) } else { (across, sum) };
    let length = x.hypot(y);
    if extreme == Extreme::Most { (most, [x / length, y / length]) } else { (least, [-y / length, x / length]) }
}
