//! The norms of a matrix that is stored as three diagonals.

use super::auxiliary::SumOfSquares;
use super::norms::{Norm, larger, largest_modulus, modulus};
use crate::context::Ctx;
use crate::matrix::{Real, Scalar, VecRef};

/// The main diagonal is not empty. It may be real where the others are complex.
pub fn tridiagonal_norm<T: Scalar, D: Scalar<Real = T::Real>>(
    ctx: Ctx,
    norm: Norm,
    below: &[T],
    main: &[D],
    above: &[T],
) -> T::Real {
    let (d, sides) = (VecRef::from_slice(main), [below, above].map(VecRef::from_slice));
    match norm {
        Norm::Max => sides.map(|side| largest_modulus(ctx, side)).into_iter().fold(largest_modulus(ctx, d), larger),
        Norm::One => largest_line_sum(above, main, below),
        Norm::Infinity => largest_line_sum(below, main, above),
        Norm::Frobenius => SumOfSquares::measure(
            |factor| {
                let beside = sides.map(|side| ctx.isa().sum_scaled_squares(side, factor).to_f64());
                ctx.isa().sum_scaled_squares(d, factor).to_f64() + beside[0] + beside[1]
            },
            || sides.map(|side| ctx.isa().largest_part(side)).into_iter().fold(ctx.isa().largest_part(d), larger),
        )
        .root(),
    }
}

/// Line i has `before[i - 1]`, `main[i]` and `after[i]`.
fn largest_line_sum<T: Scalar, D: Scalar<Real = T::Real>>(before: &[T], main: &[D], after: &[T]) -> T::Real {
    let size = |side: &[T], index: usize| side.get(index).map_or(T::Real::ZERO, |&entry| modulus(entry));
    let sum = |(line, &entry): (usize, &D)| modulus(entry) + size(after, line) + size(before, line.wrapping_sub(1));
    main.iter().enumerate().map(sum).fold(T::Real::ZERO, larger)
}
