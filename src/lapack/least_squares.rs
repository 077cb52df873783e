//! Over- and underdetermined systems of full rank.

use super::copies::scale_shared;
use super::devices;
use super::householder::Reflectors;
use super::lq::lq_unscaled;
use super::norms::{largest_part, max_norm};
use super::triangular::{Singular, check_diagonal, solve_triangle};
use crate::context::Ctx;
use crate::dispatch::{may_use_devices, qr};
use crate::matrix::{MatMut, MatRef, Real, Scalar, Side};

/// Solves A·X = B, or with `adjoint` Aᴴ·X = B, for the least residual or else the least norm.
///
/// `b` is as tall as the longer side of A. B starts in its first rows and X ends there; below a shorter X are the
/// residual's coordinates. `a` and `tau` get the QR factors, or for a wide A the LQ factors.
pub fn least_squares<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    adjoint: bool,
    tau: &mut [T],
    mut b: MatMut<T>,
) -> Result<(), Singular> {
    let (rank, is_tall) = (tau.len(), a.rows() >= a.cols());
    let (equations, unknowns) = if adjoint { (a.cols(), a.rows()) } else { (a.rows(), a.cols()) };
    let Some(scaling) = Scaling::apply(ctx, a.reborrow(), b.row_range(0..equations)) else {
        b.fill(T::ZERO);
        return Ok(());
    };

    if may_use_devices(ctx, [b.rows(), rank, rank])
        && let Some((outcome, _)) = devices::least_squares(ctx, a.reborrow(), adjoint, tau, b.reborrow())
    {
        return outcome.map(|()| scaling.undo(ctx, b, unknowns));
    }
    let factors = if is_tall {
        qr(ctx, a.reborrow(), tau);
        a.as_ref()
    } else {
        lq_unscaled(ctx, a.reborrow(), tau);
        a.as_ref().adjoint()
    };
    let (q, r) = (Reflectors { v: factors, tau }, factors.row_range(0..rank).upper());
    check_diagonal(r)?;
    if is_tall != adjoint {
        q.apply(ctx, Side::Left, true, b.reborrow());
        solve_triangle(ctx, r, b.row_range(0..rank));
    } else {
        solve_triangle(ctx, r.adjoint(), b.row_range(0..rank));
        b.row_range(rank..unknowns).fill(T::ZERO);
        q.apply(ctx, Side::Left, false, b.reborrow());
    }

    scaling.undo(ctx, b, unknowns);
    Ok(())
}

/// The factors that took A and B away from both ends of the range of numbers.
#[derive(Clone, Copy)]
pub(super) struct Scaling<R> {
    pub of_a: R,
    of_b: R,
}

impl<R: Real> Scaling<R> {
    /// Gives `None` if there is nothing to solve, because A is zero or B is empty.
    pub fn apply<T: Scalar<Real = R>>(ctx: Ctx, a: MatMut<T>, b: MatMut<T>) -> Option<Self> {
        let of_a = if b.is_empty() { None } else { into_range(ctx, a.as_ref()) }?;
        let of_b = into_range(ctx, b.as_ref()).unwrap_or(R::ONE);
        scale_shared(ctx, a, of_a);
        scale_shared(ctx, b, of_b);
        Some(Self { of_a, of_b })
    }

    /// `b` holds X above the residual's coordinates. Both factors go at once, so that no small component is lost between them.
    pub fn undo<T: Scalar<Real = R>>(self, ctx: Ctx, b: MatMut<T>, unknowns: usize) {
        let (x, residual) = b.split_at_row(unknowns);
        scale_shared(ctx, x, self.of_a / self.of_b);
        scale_shared(ctx, residual, R::ONE / self.of_b);
    }
}

/// The factor that moves `a` away from both ends of the range, unless it is zero.
fn into_range<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> Option<T::Real> {
    let (size, least) = (largest_part(ctx, a), T::Real::MIN_POSITIVE / T::Real::EPSILON);
    if size == T::Real::ZERO {
        return None;
    }
    let target = size.max(least).min(T::Real::ONE / least);
    if target == size || size.is_nan() || size > T::Real::MAX {
        return Some(T::Real::ONE);
    }
    // The factors stay scaled, and like the reference's if the size is a modulus, which must not overflow.
    Some(target / if size < T::Real::MAX * T::Real::from_f64(0.5) { max_norm(ctx, a) } else { size })
}
