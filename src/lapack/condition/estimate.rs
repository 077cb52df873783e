//! The 1-norm of an inverse from a few solutions, by Hager's method with Higham's safeguards.
//!
//! The solutions are plain ones, which may overflow. Their right-hand sides are scaled by the matrix's norm,
//! so they overflow only where the condition number itself does.

use crate::context::Ctx;
use crate::matrix::{MatMut, Real, Scalar, VecRef};

/// The most columns of the inverse that are tried.
const TRIED_COLS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Norm {
    One,
    Infinity,
}

/// The factors of a square matrix A. Exchanges of its rows may be left out, since they change no norm.
pub trait Factors<T: Scalar> {
    fn order(&self) -> usize;
    /// B := A⁻¹·B or A⁻ᴴ·B
    fn solve(&self, ctx: Ctx, adjoint: bool, b: MatMut<T>);
    fn has_zero_pivot(&self) -> bool;
    /// Whether `test` holds for each of some vectors that cover the entries.
    fn all(&self, test: &dyn Fn(VecRef<T>) -> bool) -> bool;
}

/// 1 / (‖A‖·‖A⁻¹‖), given `size`, which is ‖A‖. `work` has room for two columns.
///
/// It is zero for a singular A, infinite if the inverse seems to be zero, and NaN for factors that are not finite.
pub fn reciprocal_condition<T: Scalar>(
    ctx: Ctx,
    a: &dyn Factors<T>,
    norm: Norm,
    size: T::Real,
    work: &mut [T],
) -> T::Real {
    let (zero, one, epsilon) = (T::Real::ZERO, T::Real::ONE, T::Real::EPSILON);
    if a.order() == 0 {
        return one;
    } else if size.is_nan() {
        return size;
    } else if size == zero || size > T::Real::MAX || a.has_zero_pivot() {
        return zero;
    }
    // Solutions are about scale / size times the condition number, and their products with A scale times it.
    let least = T::Real::MIN_POSITIVE / epsilon;
    let scale = if size < one { size.max(least) } else { one.max(size * least) };
    for scale in [scale, least.max(scale * epsilon * epsilon)] {
        let solve = |adjoint: bool, b: MatMut<T>| a.solve(ctx, adjoint != (norm == Norm::Infinity), b);
        if let Some(estimate) = one_norm(a.order(), scale, &solve, work) {
            return scale / size / estimate;
        } else if !a.all(&|entries| ctx.isa().largest_part(entries) <= T::Real::MAX) {
            return T::Real::from_f64(f64::NAN);
        }
    }
    zero
}

/// A lower bound of `scale` times ‖M‖₁, where `apply` multiplies by M or Mᴴ. Nothing if a product is not finite.
fn one_norm<T: Scalar>(n: usize, scale: T::Real, apply: &dyn Fn(bool, MatMut<T>), work: &mut [T]) -> Option<T::Real> {
    // Entries that alternate and grow catch the matrices that mislead the search. They share its first pass.
    let (count, work) = (T::Real::from_f64(n as f64), &mut work[..2 * n]);
    for row in 0..n {
        let growth = (1.0 + row as f64 / (n - 1).max(1) as f64) * if row % 2 == 0 { 1.0 } else { -1.0 };
        (work[row], work[n + row]) = (T::from_real(scale / count), T::from_real(scale * T::Real::from_f64(growth)));
    }
    apply(false, MatMut::from_columns(work, n, 2, n));
    let (x, signs) = work.split_at_mut(n);
    let (mut estimate, alternating) = (sum_of_sizes(x)?, sum_of_sizes(signs)? / (T::Real::from_f64(1.5) * count));
    let mut tried = None;
    for _ in 0..if n > 1 { TRIED_COLS } else { 0 } {
        // The gradient of the norm at x points to the most promising column.
        x.iter_mut().for_each(|entry| *entry = sign(*entry).scale(scale));
        signs.copy_from_slice(x);
        apply(true, MatMut::from_columns(x, n, 1, n));
        let (col, steepest) = largest(x)?;
        if tried.is_some_and(|last: usize| steepest == if T::IS_COMPLEX { modulus(x[last]) } else { x[last].re() }) {
            break;
        }
        x.fill(T::ZERO);
        (x[col], tried) = (T::from_real(scale), Some(col));
        apply(false, MatMut::from_columns(x, n, 1, n));
        let (before, sum) = (estimate, sum_of_sizes(x)?);
        estimate = estimate.max(sum);
        let repeats = !T::IS_COMPLEX && x.iter().zip(&*signs).all(|(&entry, &old)| sign(entry).scale(scale) == old);
        if repeats || sum <= before {
            break;
        }
    }
    Some(estimate.max(alternating))
}

/// The modulus, without the cost of `hypot` where the square is safe.
#[inline]
pub(super) fn modulus<T: Scalar>(entry: T) -> T::Real {
    if T::IS_COMPLEX && entry.is_moderate() { entry.abs2().sqrt() } else { entry.abs() }
}

fn sum_of_sizes<T: Scalar>(x: &[T]) -> Option<T::Real> {
    Some(x.iter().fold(T::Real::ZERO, |sum, &entry| sum + modulus(entry))).filter(|&sum| sum <= T::Real::MAX)
}

/// The place and the size of the first largest entry, if all are finite.
fn largest<T: Scalar>(x: &[T]) -> Option<(usize, T::Real)> {
    x.iter().map(|&entry| modulus(entry)).enumerate().try_fold((0, T::Real::ZERO), |best, (row, size)| {
        (size <= T::Real::MAX).then_some(if size > best.1 { (row, size) } else { best })
    })
}

fn sign<T: Scalar>(entry: T) -> T {
    if !T::IS_COMPLEX {
        return if entry.re() > T::Real::ZERO { T::ONE } else { -T::ONE };
    }
    let size = modulus(entry);
    if size > T::Real::MIN_POSITIVE { T::from_parts(entry.re() / size, entry.im() / size) } else { T::ONE }
}
