//! Q = H₁·H₂···, as a QR factorization stores it.

use super::block::{BlockReflector, Direction, MAX_COLS, form_factor, share_columns, work_like};
use crate::blas::level1::{axpy, copy, dot};
use crate::blas::level2::{gemv, ger};
use crate::context::Ctx;
use crate::factor::{SHORT_REFLECTOR, reflect_short};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Side, VecMut, VecRef};
use crate::tuning::Panelled;

/// Reflector i has `tau[i]` and the vector whose tail lies below the diagonal in column i of `v`.
#[derive(Clone, Copy)]
pub struct Reflectors<'a, T> {
    pub v: MatRef<'a, T>,
    pub tau: &'a [T],
}

impl<T: Scalar> Reflectors<'_, T> {
    /// C := Q·C or C·Q, or the same with Qᴴ.
    pub fn apply(self, ctx: Ctx, side: Side, adjoint: bool, c: MatMut<T>) {
        let transposed = side == Side::Right;
        let (form, c) = (Form { adjoint, transposed }, if transposed { c.transpose() } else { c });
        let count = self.tau.len();
        assert!(self.v.rows() == c.rows() && self.v.cols() == count && count <= c.rows());
        if c.is_empty() || count == 0 {
            return;
        }
        let width = block_width(ctx, self.v, c.cols());
        match (width > 1).then(|| scratch::<T>(width * (count + c.cols().min(MAX_COLS)))).flatten() {
            Some(mut room) => self.apply_in_blocks(ctx, form, c, width, &mut room),
            None => self.apply_singly(ctx, form, c),
        }
    }

    fn apply_singly(self, ctx: Ctx, form: Form, mut c: MatMut<T>) {
        let rows = c.rows();
        for index in form.order(self.tau.len()) {
            let tail = self.v.col(index).range(index + 1..rows).conj_if(form.transposed);
            reflect(ctx, c.row_range(index..rows), self.tau[index].conj_if(form.adjoint), tail);
        }
    }

    /// With every T formed beforehand, each thread takes its columns through all the blocks without waiting.
    fn apply_in_blocks(self, ctx: Ctx, form: Form, c: MatMut<T>, width: usize, room: &mut [T]) {
        let (rows, count) = (c.rows(), self.tau.len());
        let (factors, room) = room.split_at_mut(width * count);
        let factors = self.form_factors(ctx, factors, width);
        let work = work_like(c.as_ref(), room, width);
        share_columns(ctx, c, work, count, |ctx, mut c, mut work| {
            for first in form.order(count.div_ceil(width)).map(|block| block * width) {
                let cols = first..count.min(first + width);
                let (v, t) = (self.v.block(first..rows, cols.clone()), factors.block(0..cols.len(), cols.clone()));
                let block = BlockReflector::new(v, t, Direction::Forward).adjoint_if(form.adjoint);
                let block = if form.transposed { block.transpose() } else { block };
                block.apply_with(ctx, c.row_range(first..rows), work.row_range(0..cols.len()));
            }
        });
    }

    /// The T of each block of `width` reflectors, side by side.
    pub(super) fn form_factors<'r>(self, ctx: Ctx, room: &'r mut [T], width: usize) -> MatRef<'r, T> {
        let (rows, count) = (self.v.rows(), self.tau.len());
        let mut factors = MatMut::from_columns(room, width, count, width);
        let ctx = ctx.for_flops::<T>(rows as f64 * count as f64 * width as f64);
        let (outer, inner) =
            if count >= width * ctx.threads() { (ctx, ctx.sequential()) } else { (ctx.sequential(), ctx) };
        outer.for_each(factors.reborrow().col_chunks(width).enumerate(), |(block, mut t)| {
            let cols = block * width..block * width + t.cols();
            let v = self.v.block(cols.start..rows, cols.clone());
            form_factor(inner, t.row_range(0..cols.len()), v, &self.tau[cols], Direction::Forward);
        });
        factors.into_ref()
    }
}

/// Which of Q, Qᴴ and their transposes multiplies from the left.
#[derive(Clone, Copy)]
struct Form {
    adjoint: bool,
    transposed: bool,
}

impl Form {
    /// The factors of the product, in the order in which they reach C.
    fn order(self, count: usize) -> impl Iterator<Item = usize> {
        (0..count).map(move |step| if self.adjoint == self.transposed { count - 1 - step } else { step })
    }
}

/// How many of the reflectors `v` to apply at once to `cols` columns. Few columns do not repay a wide T, or any.
pub(super) fn block_width<T: Scalar>(ctx: Ctx, v: MatRef<T>, cols: usize) -> usize {
    let (shape, limits) = ([v.rows(), cols, v.cols()], &ctx.parameters().reflectors);
    let is_small = ctx.is_tiny::<T>([v.rows(), cols, 8 * v.cols()]) || (v.rows() <= SHORT_REFLECTOR && cols <= 64);
    if is_small || v.cols() <= limits.single_count || (cols <= limits.single_cols && v.row_stride() == 1) {
        return 1;
    }
    let least = limits.least_block;
    let widest = if ctx.is_tiny::<T>(shape) { least } else { ctx.panel_width::<T>(Panelled::Ormqr, shape) };
    widest.min((cols / 2).next_multiple_of(least).max(least)).min(v.cols())
}

/// C := (I - tau·v·vᴴ)·C, where v is a one followed by `tail`.
pub fn reflect<T: Scalar>(ctx: Ctx, c: MatMut<T>, tau: T, tail: VecRef<T>) {
    if tau == T::ZERO {
        return;
    }
    if c.rows() <= SHORT_REFLECTOR && c.cols() <= 64 {
        return reflect_short(c, tau, tail);
    }
    if c.cols() == 1 {
        let (mut head, rest) = c.into_col(0).split_at(1);
        let weight = tau * (head[0] + dot(ctx, tail.conj_if(true), rest.as_ref()));
        head[0] -= weight;
        return axpy(ctx, rest, -weight, tail);
    }
    let mut room = [T::ZERO; 64];
    for c in c.col_chunks(room.len()) {
        let mut products = VecMut::from_slice(&mut room[..c.cols()]);
        let (mut head, rest) = c.split_at_row(1);
        copy(ctx, products.reborrow(), head.as_ref().row(0));
        gemv(ctx, products.reborrow(), T::ONE, rest.as_ref().transpose(), tail.conj_if(true), T::ONE);
        axpy(ctx, head.row(0), -tau, products.as_ref());
        ger(ctx, rest, -tau, tail, products.as_ref());
    }
}
