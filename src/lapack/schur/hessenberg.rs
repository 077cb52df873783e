//! A = Q·H·Qᴴ with an upper Hessenberg H, by Householder reflectors.

use std::ops::Range;

use crate::blas::level2::{gemv, ger};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::{gemm, trmm};
use crate::factor::reflect_short;
use crate::lapack::steps::{add_product, for_pass, transposed_product, wide_product};
use crate::machine::lockstep::Lockstep;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Side, VecMut, VecRef};

/// Up to this size, a reflector is applied without a kernel.
const SHORT_ENTRIES: usize = 40;

/// Reduces a matrix that is triangular outside `active`. It must be stored by columns.
///
/// Column j's reflector has `tau[j]`, and its tail replaces the entries that it clears. `spare` is as long as a column.
pub fn reduce_to_hessenberg<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    active: Range<usize>,
    tau: &mut [T],
    spare: &mut [T],
) {
    let (n, Range { mut start, end }, limits) = (a.rows(), active, &ctx.parameters().hessenberg);
    tau.fill(T::ZERO);
    let width = limits.panel * if end - start < limits.wide_order { 1 } else { 2 };
    let (unblocked, stride) = (2 * width, compact_stride::<T>(n));
    let team_for = |order: usize| for_pass(ctx, order * order * size_of::<T>(), limits.thread_bytes);
    let workspace_len = || (4 * stride + width) * width + team_for(end - start).threads() * n.next_multiple_of(16);
    if let Some(mut workspace) = (end - start > unblocked).then(|| scratch::<T>(workspace_len())).flatten() {
        let (tall, t) = workspace.split_at_mut(4 * stride * width);
        let (t, sums) = t.split_at_mut(width * width);
        let mut tall = MatMut::from_columns(tall, stride, 4 * width, stride);
        while end - start > unblocked {
            let (pair, work) = tall.reborrow().split_at_col(2 * width);
            let t = MatMut::from_columns(t, width, width, width);
            let mut panel = Panel { ctx, pair: pair.into_block(0..end - start - 1, 0..2 * width), t };
            team_for(end - start).in_lockstep(|team| {
                panel.reduce(team, a.block(start + 1..end, start..end), &mut tau[start..start + width], spare, sums);
            });
            panel.update(a.block(0..end, start + 1..n), work);
            start += width;
        }
    }
    for col in start..end.saturating_sub(1) {
        let (mut done, mut rest) = a.row_range(0..end).split_at_col(col + 1);
        let step = Elimination::new(ctx, done.block(col + 1..end, col..col + 1));
        step.apply_right(rest.col_range(0..end - col - 1), spare);
        step.apply_left(rest.row_range(col + 1..end), spare);
        tau[col] = step.tau;
        step.finish();
    }
}

/// The reflector H that clears a column, which holds all of v for the while.
pub struct Elimination<'a, T> {
    ctx: Ctx<'a>,
    v: VecMut<'a, T>,
    beta: T,
    tau: T,
}

impl<'a, T: Scalar> Elimination<'a, T> {
    pub fn new(ctx: Ctx<'a>, mut column: MatMut<'a, T>) -> Self {
        let tau = ctx.isa().make_reflector(column.col(0));
        let beta = std::mem::replace(&mut column[(0, 0)], T::ONE);
        Self { ctx, v: column.into_col(0), beta, tau }
    }

    /// C := Hᴴ·C
    pub fn apply_left(&self, c: MatMut<T>, spare: &mut [T]) {
        let (v, mut sums) = (self.v.as_ref(), VecMut::from_slice(&mut spare[..c.cols()]));
        if c.rows() * c.cols() <= SHORT_ENTRIES {
            reflect_short(c, self.tau.conj(), v.split_at(1).1);
        } else if self.tau != T::ZERO {
            gemv(self.ctx, sums.reborrow(), T::ONE, c.as_ref().adjoint(), v, T::ZERO);
            ger(self.ctx, c, -self.tau.conj(), v, sums.as_ref().conj_if(true));
        }
    }

    /// C := C·H
    pub fn apply_right(&self, c: MatMut<T>, spare: &mut [T]) {
        let (v, mut sums) = (self.v.as_ref(), VecMut::from_slice(&mut spare[..c.rows()]));
        if c.rows() * c.cols() <= SHORT_ENTRIES {
            reflect_short(c.transpose(), self.tau, v.split_at(1).1.conj_if(true));
        } else if self.tau != T::ZERO {
            gemv(self.ctx, sums.reborrow(), T::ONE, c.as_ref(), v, T::ZERO);
            ger(self.ctx, c, -self.tau, sums.as_ref(), v.conj_if(true));
        }
    }

    /// Leaves beta and the tail of v in the column.
    pub fn finish(mut self) -> VecMut<'a, T> {
        self.v[0] = self.beta;
        self.v
    }
}

/// Some reflectors as Q = I - V·T·Vᴴ, with Y = A·V·T, so that A·Q = A - Y·Vᴴ.
struct Panel<'a, T> {
    ctx: Ctx<'a>,
    /// Y beside V, which has its ones and zeros. Both have only the rows that the reflectors act on.
    pair: MatMut<'a, T>,
    t: MatMut<'a, T>,
}

impl<T: Scalar> Panel<'_, T> {
    /// Reduces the first columns of `a`, which has one column more than it has rows. The others are only read.
    fn reduce(&mut self, team: &mut Lockstep, mut a: MatMut<T>, tau: &mut [T], spare: &mut [T], workspace: &mut [T]) {
        let (ctx, rows, width) = (self.ctx.sequential(), a.rows(), tau.len());
        let (mut y, mut v) = self.pair.reborrow().split_at_col(width);
        let product = |to: VecMut<T>, alpha, a: MatRef<T>, x: VecRef<T>, beta| gemv(ctx, to, alpha, a, x, beta);
        self.t.fill(T::ZERO);
        for col in 0..width {
            let (mut column, later) = a.col_range(col..rows + 1).split_at_col(1);
            let ((old_y, mut new_y), (old_v, mut new_v)) =
                (y.reborrow().split_at_col(col), v.reborrow().split_at_col(col));
            let (old_t, mut new_t) = self.t.row_range(0..col).split_at_col(col);
            let (old_y, old_v, old_t) = (old_y.as_ref(), old_v.as_ref(), old_t.as_ref());
            let (mut sums, mut new_t) = (VecMut::from_slice(&mut spare[..col]), new_t.col(0));
            if col > 0 {
                add_product(ctx, team, column.col(0), -T::ONE, old_y, old_v.row(col - 1).conj_if(true));
                transposed_product(ctx, team, sums.reborrow(), old_v.conj_if(true), column.as_ref().col(0), workspace);
                product(new_t.reborrow(), T::ONE, old_t.adjoint(), sums.as_ref(), T::ZERO);
                add_product(ctx, team, column.col(0), -T::ONE, old_v, new_t.as_ref());
            }
            let step = Elimination::new(ctx, column.row_range(col..rows));
            let vector = step.v.as_ref();
            tau[col] = step.tau;
            new_v.block(0..col, 0..1).fill(T::ZERO);
            ctx.isa().copy_vector(new_v.col(0).range(col..rows), vector);
            wide_product(ctx, team, new_y.col(0), step.tau, later.as_ref(), vector, workspace);
            transposed_product(ctx, team, sums.reborrow(), old_v.row_range(col..rows).conj_if(true), vector, workspace);
            add_product(ctx, team, new_y.col(0), -step.tau, old_y, sums.as_ref());
            product(new_t, -step.tau, old_t, sums.as_ref(), T::ZERO);
            step.finish();
            self.t[(col, col)] = tau[col];
        }
    }

    /// Applies Q to the rest of `a`, whose last rows and first columns are those that it acts on.
    fn update(&self, a: MatMut<T>, mut work: MatMut<T>) {
        let (ctx, rows, width, t) = (self.ctx, self.pair.rows(), self.t.rows(), self.t.as_ref().upper());
        let (pair, above) = (self.pair.as_ref(), a.rows() - rows);
        let (y, v) = pair.split_at_col(width);
        let (mut top, rest) = a.split_at_row(above);
        let (mut top, mut sums) = (top.col_range(0..rows), work.block(0..above, 0..width));
        gemm(ctx, sums.reborrow(), T::ONE, top.as_ref(), v, T::ZERO);
        trmm(ctx, Side::Right, T::ONE, t, sums.reborrow());
        gemm(ctx, top.reborrow(), -T::ONE, sums.as_ref(), v.adjoint(), T::ONE);

        // Qᴴ·(A - Y·Uᴴ) = A - Y·Uᴴ - V·Wᴴ, with W = (Aᴴ·V - U·Yᴴ·V)·T. U is the part of V that meets these columns.
        let rest = rest.split_at_col(width - 1).1;
        let (cols, met) = (rest.cols(), v.row_range(width - 1..rows));
        let mut factors = work.block(0..cols, 0..2 * width);
        let (mut u, mut w) = factors.reborrow().split_at_col(width);
        gemm(ctx, w.reborrow(), T::ONE, rest.as_ref().adjoint(), v, T::ZERO);
        let mut overlap = u.row_range(0..width);
        gemm(ctx, overlap.reborrow(), T::ONE, y.adjoint(), v, T::ZERO);
        gemm(ctx, w.row_range(0..met.rows()), -T::ONE, met, overlap.as_ref(), T::ONE);
        trmm(ctx, Side::Right, T::ONE, t, w);
        ctx.isa().copy(u.row_range(0..met.rows()), met);
        u.row_range(met.rows()..cols).fill(T::ZERO);
        gemm(ctx, rest, -T::ONE, pair, factors.as_ref().adjoint(), T::ONE);
    }
}
