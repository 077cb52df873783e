//! A = U·Σ·Vᴴ

use super::Failure;
use super::basis::Basis;
use super::bisection::singular_values;
use super::divide::{Divider, Unsorted};
use super::iteration::diagonalize_and_sort;
use super::range::{finite_size, into_range, scale};
use super::reduce::{Reduced, Reduction, TALL_FOR_VECTORS, is_tiny, reduce_for_values};
use super::unblocked::{Bidiagonal, reduce_in_place};
use crate::blas::level1::scal_real;
use crate::context::Ctx;
use crate::lapack::householder::{generate_past_first, generate_q};
use crate::lapack::scaling::scale_all;
use crate::lapack::vectors::no_rows;
use crate::matrix::{MatMut, Real, Scalar, Side};

/// Where U or Vᴴ goes.
pub enum Vectors<'a, T> {
    Unwanted,
    /// There is room for as many vectors as there are singular values, or for a whole basis.
    Into(MatMut<'a, T>),
    /// As many as there are singular values take the first columns or rows of A. Only one of the two may ask this.
    OverA,
}

impl<'a, T: Scalar> Vectors<'a, T> {
    fn transpose(self) -> Self {
        if let Self::Into(vectors) = self { Self::Into(vectors.transpose()) } else { self }
    }

    /// `a` gives the part of A that would be overwritten.
    fn place(self, a: impl FnOnce() -> Option<MatMut<'a, T>>) -> Option<MatMut<'a, T>> {
        match self {
            Self::Unwanted => None,
            Self::Into(vectors) => Some(vectors),
            Self::OverA => a(),
        }
    }
}

/// Puts the singular values into `work.d` in descending order, and destroys `a`.
///
/// Of a single row or column, the vector on the `signed` side takes the sign. Programs compare that with the reference,
/// where it is U for `gesdd` and Vᴴ for `gesvd`.
///
/// If it fails because `a` is not finite, the values are NaN and nothing else has changed.
pub fn svd<'a, T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    u: Vectors<'a, T>,
    v_adjoint: Vectors<'a, T>,
    signed: Side,
    mut work: Bidiagonal<T>,
) -> Result<(), Failure> {
    if a.is_empty() {
        return Ok(());
    }
    let factor = into_range(finite_size(ctx, a.as_ref()).inspect_err(|_| work.d.fill(T::Real::from_f64(f64::NAN)))?);
    scale(ctx, a.reborrow(), factor);
    // The transpose of Vᴴ is conj(V), which is also the U of Aᵀ.
    let is_tall = a.rows() >= a.cols();
    let (a, sides) =
        if is_tall { (a, [u, v_adjoint.transpose()]) } else { (a.transpose(), [v_adjoint.transpose(), u]) };
    let outcome = if a.cols() == 1 {
        work.d[0] = of_column(ctx, a, sides, is_tall == (signed == Side::Left));
        Ok(())
    } else {
        of_tall(ctx, a, sides, &mut work)
    };
    scale_all(work.d, T::Real::ONE / factor);
    scale_all(work.e, T::Real::ONE / factor);
    outcome
}

/// Gives the norm.
fn of_column<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, [long, short]: [Vectors<T>; 2], is_long_signed: bool) -> T::Real {
    let (tau, beta) = (ctx.isa().make_reflector(a.col(0)), a[(0, 0)].re());
    let is_negative = beta < T::Real::ZERO;
    let basis = match long {
        Vectors::Unwanted => None,
        Vectors::OverA => Some(a.reborrow()),
        Vectors::Into(mut basis) => {
            ctx.isa().copy_vector(basis.col(0), a.as_ref().col(0));
            Some(basis)
        }
    };
    if let Some(mut basis) = basis {
        generate_q(ctx, basis.reborrow(), &[tau]);
        if is_negative && is_long_signed {
            scal_real(ctx, basis.col(0), -T::Real::ONE);
        }
    }
    if let Some(mut number) = short.place(|| Some(a)) {
        number[(0, 0)] = if is_negative && !is_long_signed { -T::ONE } else { T::ONE };
    }
    beta.abs()
}

/// `sides` are U and conj(V).
fn of_tall<T: Scalar>(ctx: Ctx, a: MatMut<T>, sides: [Vectors<T>; 2], work: &mut Bidiagonal<T>) -> Result<(), Failure> {
    let (m, n) = (a.rows(), a.cols());
    if let [Vectors::Unwanted, Vectors::Unwanted] = sides {
        reduce_for_values(ctx, a, work);
        return singular_values(ctx, work.d, work.e);
    }
    let is_narrow =
        a.as_ref().row_stride() == 1 && m.saturating_mul(n.saturating_pow(3)) <= ctx.parameters().svd.in_place_work;
    let frees_a = sides.iter().any(|side| matches!(side, Vectors::OverA));
    let memory = || Some((Divider::new(ctx, n)?, Reduction::new(ctx, a.as_ref(), TALL_FOR_VECTORS, n, frees_a)?));
    let Some((mut divider, mut reduction)) = (!is_tiny(ctx, a.as_ref()) && !is_narrow).then(memory).flatten() else {
        return in_place(ctx, a, sides, work);
    };
    let (Reduced { d, e, left, right }, mut freed) = reduction.reduce(ctx, a, work);
    let ([small_u, small_v], [u, v]) = (divider.solve(ctx, d, e)?, sides);
    let u = u.place(|| freed.take());
    let v = v.place(|| freed.map(|a| a.into_block(0..n, 0..n).transpose()));

    // Half of the threads take each side if that is fair, and never wait for the others.
    let ctx = ctx.for_flops::<T>(4.0 * m as f64 * n as f64 * m as f64);
    let is_fair = ctx.threads().is_multiple_of(2) && u.is_some() && v.is_some() && 8 * m <= 9 * n;
    let expand = |ctx: Ctx, (place, small, basis): (Option<MatMut<T>>, Unsorted<T::Real>, Basis<T>)| {
        if let Some(mut place) = place {
            small.write(ctx, 0, place.block(0..n, 0..n));
            basis.expand(ctx, place, n);
        }
    };
    let sides = [(u, small_u, left), (v, small_v, right)];
    if is_fair {
        ctx.for_each_subteam(sides, expand);
    } else {
        sides.into_iter().for_each(|side| expand(ctx, side));
    }
    Ok(())
}

/// The way for tiny and narrow matrices, and for any matrix when there is no scratch memory.
fn in_place<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    [mut u, mut v]: [Vectors<T>; 2],
    work: &mut Bidiagonal<T>,
) -> Result<(), Failure> {
    let n = a.cols();
    reduce_in_place(ctx, a.reborrow(), work);
    if let Vectors::Into(u) = &mut u {
        ctx.isa().copy(u.col_range(0..n), a.as_ref());
    }
    if let Vectors::Into(v) = &mut v {
        ctx.isa().copy(v.reborrow(), a.as_ref().row_range(0..n).transpose());
    }
    let mut a = Some(a);
    let u = u.place(|| a.take()).map_or_else(
        || no_rows(n),
        |mut u| {
            generate_q(ctx, u.reborrow(), work.left);
            u
        },
    );
    let v = v.place(|| a.map(|a| a.into_block(0..n, 0..n).transpose())).map_or_else(
        || no_rows(n),
        |mut v| {
            generate_past_first(ctx, v.reborrow(), work.right);
            v
        },
    );
    diagonalize_and_sort(ctx.isa(), work.d, work.e, u, v)
}
