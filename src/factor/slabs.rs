//! QR of a very tall panel by slabs of rows (TSQR), which reads the panel twice and needs no meeting for each column.
//!
//! Each slab is factored alone, and then the stack of their Rs in the same way. That gives R and an orthonormal Q.
//! The usual reflectors follow from an LU factorization without pivoting, Q - S = V·U, where the diagonal S holds signs
//! that keep the pivots above 1. The method is that of Ballard and others, "Reconstructing Householder vectors from
//! tall-skinny QR" (2014).

use crate::blas::level2::ger;
use crate::blas::level3::{trmm, trsm};
use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Real, Scalar, Side};

/// A slab of a stack holds at least this many Rs, and at least this many rows.
const STACKED: usize = 4;
const STACKED_ROWS: usize = 256;

/// Factors a panel into V, written out whole, the taus, and the upper triangles T and R.
pub type Factorization<T> = fn(Ctx, MatMut<T>, &mut [T], MatMut<T>, MatMut<T>);

/// A [`Factorization`] that has `factor` do the slabs. Gives `None`, having done nothing, if the panel is too short for this way or memory is short.
pub fn qr_by_slabs<T: Scalar>(
    ctx: Ctx,
    mut v: MatMut<T>,
    tau: &mut [T],
    mut t: MatMut<T>,
    mut r: MatMut<T>,
    factor: Factorization<T>,
) -> Option<()> {
    let (n, (ctx, count)) = (v.cols(), plan_slabs(ctx, v.as_ref())?);
    let counts = std::iter::successors(Some(count), |&count| (count > 1).then(|| count.div_ceil(stacked(n))));
    let mut workspace = ctx.shared_scratch::<T>(counts.sum::<usize>() * workspace_per_slab(n))?;
    let (height, longer) = (v.rows() / count, v.rows() % count);
    let heights = (0..count).map(|slab| height + usize::from(slab < longer));
    let slabs = factor_slabs(ctx, v.reborrow(), heights, r.reborrow(), &mut workspace, factor);

    // Below its top, V is Q·U⁻¹.
    let mut top = slabs[0].top_of_q(ctx.sequential(), t.reborrow());
    factor_with_signs(ctx.sequential(), top.reborrow(), tau);
    let u = top.as_ref().upper();
    ctx.for_each(slabs, |mut slab| {
        trsm(ctx.sequential(), Side::Right, T::ONE, u, slab.x.reborrow());
        slab.expand(ctx.sequential());
    });
    finish(ctx.sequential(), v, tau, t, r);
    Some(())
}

/// The threads and the number of slabs, if slabs are the quicker way for this panel.
///
/// They take over half as many flops again. That pays if it spares many threads their meetings, or any the memory.
#[inline]
pub fn plan_slabs<'a, T: Scalar>(ctx: Ctx<'a>, panel: MatRef<T>) -> Option<(Ctx<'a>, usize)> {
    let (m, n, limits) = (panel.rows(), panel.cols(), &ctx.parameters().qr);
    if !(2..=limits.slab_cols).contains(&n) || m < 2 * limits.slab_aspect * n {
        return None;
    }
    let (ctx, bytes) = (ctx.for_flops::<T>(2.0 * (m * n) as f64 * n as f64), m * n * size_of::<T>());
    if ctx.threads() < limits.slab_threads && bytes <= limits.whole_bytes {
        return None;
    }
    let rounds = bytes.div_ceil(ctx.threads() * limits.slab_bytes).min(m / (limits.slab_aspect * n * ctx.threads()));
    Some((ctx, rounds * ctx.threads())).filter(|&(_, count)| count > 1)
}

fn stacked(n: usize) -> usize {
    STACKED.max(STACKED_ROWS / n)
}

/// A slab's place in the stack, its weights and its taus.
fn workspace_per_slab(n: usize) -> usize {
    n * (2 * n + 1)
}

/// Some rows whose part of the whole Q is (I - V·T·Vᴴ)·[X; 0]. Both X and the weights are upper triangles.
struct Slab<'a, T> {
    v: MatMut<'a, T>,
    /// T·V₁ᴴ, where V₁ is the square at the top of V.
    weights: MatMut<'a, T>,
    x: MatMut<'a, T>,
}

/// Cuts `a` into slabs of these `heights`, factors them, and puts the R of the whole into `r`.
fn factor_slabs<'a, T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<'a, T>,
    heights: impl ExactSizeIterator<Item = usize>,
    r: MatMut<T>,
    workspace: &'a mut [T],
    factor: Factorization<T>,
) -> Vec<Slab<'a, T>> {
    let (n, count, alone) = (a.cols(), heights.len(), ctx.sequential());
    let (own, workspace) = workspace.split_at_mut(count * workspace_per_slab(n));
    let (stack, factors) = own.split_at_mut(count * n * n);
    let mut stack = MatMut::from_columns(stack, count * n, n, count * n);
    let (mut weights, taus) = MatMut::from_columns(factors, n, count * (n + 1), n).split_at_col(count * n);
    let mut slabs: Vec<_> = heights.map(|height| a.take_rows(height)).collect();
    let outputs = stack.reborrow().row_chunks(n).zip(weights.reborrow().col_chunks(n)).zip(taus.col_chunks(1));
    ctx.for_each(slabs.iter_mut().zip(outputs), |(v, ((mut r, mut t), mut tau))| {
        [&mut r, &mut t].into_iter().for_each(|triangle| triangle.fill(T::ZERO));
        factor(alone, v.reborrow(), tau.col(0).as_slice().unwrap_or_default(), t.reborrow(), r);
        trmm(alone, Side::Right, T::ONE, v.as_ref().row_range(0..n).unit_lower().adjoint(), t);
    });
    orthonormalize(ctx, stack.reborrow(), r, workspace, factor);
    let triangles = weights.col_chunks(n).zip(stack.row_chunks(n));
    slabs.into_iter().zip(triangles).map(|(v, (weights, x))| Slab { v, weights, x }).collect()
}

/// Overwrites a stack of upper triangles with its Q, which is again such a stack, and puts R into `r`.
fn orthonormalize<T: Scalar>(
    ctx: Ctx,
    mut stack: MatMut<T>,
    mut r: MatMut<T>,
    workspace: &mut [T],
    factor: Factorization<T>,
) {
    let (m, n) = (stack.rows(), stack.cols());
    if m == n {
        ctx.isa().copy(r.reborrow(), stack.as_ref());
        return stack.update(|row, col, _| if row == col { T::ONE } else { T::ZERO });
    }
    let (ctx, height) = (ctx.for_flops::<T>(2.0 * (m * n) as f64 * n as f64), stacked(n) * n);
    let heights = (0..m).step_by(height).map(|first| height.min(m - first));
    ctx.for_each(factor_slabs(ctx, stack, heights, r, workspace, factor), |slab| slab.expand(ctx.sequential()));
}

impl<T: Scalar> Slab<'_, T> {
    /// Writes the first rows of its part of Q into the square `top`.
    fn top_of_q<'t>(&self, ctx: Ctx, mut top: MatMut<'t, T>) -> MatMut<'t, T> {
        ctx.isa().copy(top.reborrow(), self.v.as_ref().row_range(0..self.v.cols()));
        trmm(ctx, Side::Right, -T::ONE, self.weights.as_ref().upper(), top.reborrow());
        (0..top.cols()).for_each(|col| top[(col, col)] += T::ONE);
        trmm(ctx, Side::Right, T::ONE, self.x.as_ref().upper(), top.reborrow());
        top
    }

    /// Overwrites V with its part of Q.
    fn expand(mut self, ctx: Ctx) {
        let (n, x) = (self.v.cols(), self.x.as_ref());
        trmm(ctx, Side::Right, -T::ONE, x.upper(), self.weights.reborrow());
        trmm(ctx, Side::Right, T::ONE, self.weights.as_ref().upper(), self.v.reborrow());
        (0..n).for_each(|col| ctx.isa().axpy(self.v.col(col).range(0..col + 1), T::ONE, x.col(col).range(0..col + 1)));
    }
}

/// Overwrites `a` with the factors of A - S = L·U. Each of the `signs` is the one that makes its pivot the larger.
fn factor_with_signs<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, signs: &mut [T]) {
    for sign in signs {
        *sign = T::from_real(-T::Real::ONE.copysign(a[(0, 0)].re()));
        let (mut pivot, row, mut column, mut rest) = a.split_at(1, 1);
        pivot[(0, 0)] -= *sign;
        ctx.isa().scale_into(column.col(0), T::ONE.divide(pivot[(0, 0)]), None);
        ger(ctx, rest.reborrow(), -T::ONE, column.as_ref().col(0), row.as_ref().row(0));
        a = rest;
    }
}

/// Given L and U in `t` and the signs in `tau`, makes V₁ = L, T = -U·S·L⁻ᴴ and the taus, and multiplies R by S.
fn finish<T: Scalar>(ctx: Ctx, mut v: MatMut<T>, tau: &mut [T], mut t: MatMut<T>, mut r: MatMut<T>) {
    let n = tau.len();
    for col in 0..n {
        let (mut u, mut l) = t.col(col).split_at(col + 1);
        v.col(col).range(0..col + 1).update(|row, _| if row == col { T::ONE } else { T::ZERO });
        ctx.isa().copy_vector(v.col(col).range(col + 1..n), l.as_ref());
        l.update(|_, _| T::ZERO);
        // A column with nothing to clear needs no reflection. LAPACK leaves it alone, where this would negate its row.
        let is_clear = u[col].im() == T::Real::ZERO
            && v.as_ref().col(col).range(col + 1..v.rows()).iter().all(|entry| entry == T::ZERO);
        ctx.isa().scale_into(u.reborrow(), if is_clear { T::ZERO } else { -tau[col] }, None);
        tau[col] = if is_clear { -tau[col] } else { tau[col] };
        r.col(col).range(0..col + 1).update(|row, entry| tau[row] * entry);
    }
    trsm(ctx, Side::Right, T::ONE, v.as_ref().row_range(0..n).unit_lower().adjoint(), t.reborrow());
    tau.iter_mut().enumerate().for_each(|(col, tau)| *tau = t[(col, col)]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::factor::{qr, qr_with_factor};
    use crate::matrix::Matrix;
    use crate::testing::{Random, assert_close, contexts, for_each_scalar, identity, many_threads, nan, product};

    /// Factors by slabs, and gives V, T, R and the taus.
    fn factored<T: Scalar>(ctx: Ctx, a: &Matrix<T>) -> ([Matrix<T>; 3], Vec<T>) {
        let (n, mut v) = (a.as_ref().cols(), a.clone());
        let ([mut t, mut r], mut tau) = ([(); 2].map(|()| Matrix::zeros(n, n)), vec![nan(); n]);
        assert_eq!(qr_by_slabs(ctx, v.as_mut(), &mut tau, t.as_mut(), r.as_mut(), qr_with_factor), Some(()));
        ([v, t, r], tau)
    }

    fn rows_for(ctx: Ctx, random: &mut Random, n: usize) -> usize {
        6 * n * ctx.threads().max(40) + random.below(50)
    }

    #[test]
    fn slabs_give_the_reflectors_of_the_plain_method() {
        fn check<T: Scalar>(ctx: Ctx, random: &mut Random) {
            let n = 2 + random.below(9);
            let m = rows_for(ctx, random, n).max(1200);
            let mut plain = random.matrix::<T>(m, n);
            let (([v, _, r], tau), mut plain_tau) = (factored(ctx, &plain), vec![T::ZERO; n]);
            contexts()[0].ctx().isa().qr_panel(plain.as_mut(), &mut plain_tau, None);
            let stored = Matrix::from_fn(m, n, |i, j| if i <= j { r.as_ref().get(i, j) } else { v.as_ref().get(i, j) });
            assert_close(stored.as_ref(), plain.as_ref(), m, (m, n));
            let [tau, plain_tau] = [&tau, &plain_tau].map(|tau| MatRef::from_columns(tau, n, 1, n));
            assert_close(tau, plain_tau, 8 * n, (m, n));
        }
        for (ctx, seed) in many_threads().chain(many_threads().take(1).map(|ctx| ctx.with_threads(1))).zip(0..) {
            for_each_scalar!(check(ctx, &mut Random::new(seed)));
        }
    }

    #[test]
    fn dependent_and_zero_columns_leave_q_unitary() {
        fn check<T: Scalar>(ctx: Ctx, random: &mut Random) {
            let (n, m) = (7, rows_for(ctx, random, 7));
            let first = random.matrix::<T>(m, 2);
            let a = Matrix::from_fn(m, n, |i, j| if j == 3 || i < j { T::ZERO } else { first.as_ref().get(i, j % 2) });
            let ([v, t, r], _) = factored(ctx, &a);
            let weights = product(t.as_ref(), v.as_ref().row_range(0..n).adjoint());
            let mut q = product(v.as_ref(), weights.as_ref());
            q.as_mut().update(|i, j, entry| if i == j { T::ONE - entry } else { -entry });
            assert_close(product(q.as_ref().adjoint(), q.as_ref()).as_ref(), identity(n).as_ref(), m.isqrt() * n, m);
            assert_close(product(q.as_ref(), r.as_ref()).as_ref(), a.as_ref(), m.isqrt() * n, m);
        }
        for (ctx, seed) in many_threads().zip(0..) {
            for_each_scalar!(check(ctx, &mut Random::new(seed)));
        }
    }

    #[test]
    fn a_tall_triangle_stays_as_it_is() {
        for ctx in many_threads() {
            let mut random = Random::new(1);
            let (m, top) = (rows_for(ctx, &mut random, 3), random.matrix::<f64>(3, 3));
            let r = Matrix::from_fn(m, 3, |i, j| if i <= j { top.as_ref().get(i, j) } else { 0.0 });
            assert!(plan_slabs(ctx, r.as_ref()).is_some());
            let (mut factors, mut tau) = (r.clone(), [1.0; 3]);
            qr(ctx, factors.as_mut(), &mut tau);
            assert_eq!((factors, tau), (r, [0.0; 3]));
        }
    }
}
