//! Q = H₁·H₂···, as a QR factorization stores it, and the same backwards, as QL does.

use std::ops::Range;

use super::block::{BlockReflector, Direction, MAX_COLS, form_factor, share_columns, work_like};
use super::single::reflect_toward;
use super::tall::{FEW_COLS, Placed, apply_by_rows};
use crate::context::Ctx;
use crate::dispatch::may_use_devices;
use crate::kernel::SHORT_REFLECTOR;
use crate::lapack::devices;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Side};
use crate::tuning::Panelled;

/// Reflector i has `tau[i]` and the vector whose tail lies below the diagonal in column i of `v`.
///
/// Going backward, the tail lies above the diagonal that ends in the last corner.
#[derive(Clone, Copy)]
pub struct Reflectors<'a, T> {
    pub v: MatRef<'a, T>,
    pub tau: &'a [T],
}

impl<T: Scalar> Reflectors<'_, T> {
    /// C := Q·C or C·Q, or the same with Qᴴ.
    #[inline]
    pub fn apply(self, ctx: Ctx, side: Side, adjoint: bool, c: MatMut<T>) {
        self.apply_toward(ctx, Direction::Forward, side, adjoint, c);
    }

    /// As `apply`, for either direction.
    pub fn apply_toward(self, ctx: Ctx, direction: Direction, side: Side, adjoint: bool, mut c: MatMut<T>) {
        if may_use_devices(ctx, [c.rows(), c.cols(), self.tau.len()])
            && direction == Direction::Forward
            && devices::apply_q(ctx, self.v, self.tau, side, adjoint, c.reborrow()).is_some()
        {
            return;
        }
        let ((form, c), count) = (Form::of(direction, side, adjoint, c), self.tau.len());
        assert!(self.v.rows() == c.rows() && self.v.cols() == count && count <= c.rows());
        if c.is_empty() || count == 0 {
            return;
        }
        let width = block_width(ctx, self.v, c.cols());
        let Some(mut workspace) = (width > 1).then(|| scratch::<T>(width * (count + c.cols().min(MAX_COLS)))).flatten()
        else {
            return self.apply_singly(ctx, form, c);
        };
        let (factors, workspace) = workspace.split_at_mut(width * count);
        let mut factors = MatMut::from_columns(factors, width, count, width);
        self.form_factors(ctx, factors.reborrow(), direction);
        Blocks { v: self.v, factors: factors.as_ref() }.multiply(ctx, form, c, workspace);
    }

    fn apply_singly(self, ctx: Ctx, form: Form, mut c: MatMut<T>) {
        let (order, direction) = (c.rows(), form.direction);
        let reflectors = form.order(self.tau.len()).map(|step| {
            let (col, rows) =
                (direction.span(step..step + 1, self.tau.len()).start, direction.span(step + 1..order, order));
            Placed {
                tau: self.tau[col].conj_if(form.adjoint),
                head: direction.span(step..step + 1, order).start,
                first: rows.start,
                tail: self.v.col(col).range(rows).conj_if(form.transposed),
            }
        });
        let (bytes, share) = (order * c.cols() * size_of::<T>(), ctx.parameters().reflectors.thread_bytes);
        if c.cols() <= FEW_COLS && bytes / 2 >= share && self.tau.len() > 1 {
            let team = ctx.for_bytes(bytes * self.tau.len());
            if team.threads() > 1 {
                let team = team.with_threads(team.threads().min(bytes / share));
                return apply_by_rows(team, reflectors.filter(|reflector| reflector.tau != T::ZERO), c);
            }
        }
        for Placed { tau, head, first, tail } in reflectors {
            let top = head.min(first);
            reflect_toward(ctx, direction, c.row_range(top..top + 1 + tail.len()), tau, tail);
        }
    }

    /// Writes the T of each block side by side, from the longest reflectors on. A block has as many as `factors` has rows.
    pub fn form_factors(self, ctx: Ctx, factors: MatMut<T>, direction: Direction) {
        let (width, count) = (factors.rows(), self.tau.len());
        let ctx = ctx.for_flops::<T>(self.v.rows() as f64 * count as f64 * width as f64);
        let form = |ctx: Ctx, (block, mut t): (usize, MatMut<T>)| {
            let (rows, cols) = extent(self.v, block * width..block * width + t.cols(), direction);
            form_factor(ctx, t.row_range(0..cols.len()), self.v.block(rows, cols.clone()), &self.tau[cols], direction);
        };
        let blocks = factors.col_chunks(width).enumerate();
        if count >= width * ctx.threads() {
            ctx.for_each(blocks, |block| form(ctx.sequential(), block));
        } else if blocks.len() == 1 || 2 * blocks.len() > ctx.threads() {
            blocks.for_each(|block| form(ctx, block));
        } else {
            ctx.for_each_subteam(blocks, form);
        }
    }
}

/// The rows and columns of `v` that some reflectors fill. `steps` count from the longest.
#[inline(always)]
fn extent<T: Scalar>(v: MatRef<T>, steps: Range<usize>, direction: Direction) -> (Range<usize>, Range<usize>) {
    (direction.span(steps.start..v.rows(), v.rows()), direction.span(steps, v.cols()))
}

/// Reflectors with the `factors` that [`Reflectors::form_factors`] gives.
#[derive(Clone, Copy)]
pub struct Blocks<'a, T> {
    pub v: MatRef<'a, T>,
    pub factors: MatRef<'a, T>,
}

impl<T: Scalar> Blocks<'_, T> {
    /// As [`Reflectors::apply`]. `workspace` has at least one number for each reflector of a block.
    pub fn apply(self, ctx: Ctx, side: Side, adjoint: bool, c: MatMut<T>, workspace: &mut [T]) {
        let (form, c) = Form::of(Direction::Forward, side, adjoint, c);
        if !c.is_empty() && !self.v.is_empty() {
            self.multiply(ctx, form, c, workspace);
        }
    }

    /// With every T formed beforehand, each thread takes its columns through all the blocks without waiting.
    fn multiply(self, ctx: Ctx, form: Form, c: MatMut<T>, workspace: &mut [T]) {
        let (width, count) = (self.factors.rows(), self.v.cols());
        let work = work_like(c.as_ref(), workspace, width);
        share_columns(ctx, c, work, count, |ctx, mut c, mut work| {
            for first in form.order(count.div_ceil(width)).map(|block| block * width) {
                let steps = first..count.min(first + width);
                let t = self.factors.block(0..steps.len(), steps.clone());
                let (rows, cols) = extent(self.v, steps, form.direction);
                let block = BlockReflector::new(self.v.block(rows.clone(), cols), t, form.direction);
                let block = block.adjoint_if(form.adjoint);
                let block = if form.transposed { block.transpose() } else { block };
                block.apply_with(ctx, c.row_range(rows), work.row_range(0..t.rows()));
            }
        });
    }
}

/// Which of Q, Qᴴ and their transposes multiplies from the left.
#[derive(Clone, Copy)]
struct Form {
    direction: Direction,
    adjoint: bool,
    transposed: bool,
}

impl Form {
    /// The form of a product from either side, and what it multiplies.
    fn of<T: Scalar>(direction: Direction, side: Side, adjoint: bool, c: MatMut<T>) -> (Self, MatMut<T>) {
        let transposed = side == Side::Right;
        (Self { direction, adjoint, transposed }, if transposed { c.transpose() } else { c })
    }

    /// The factors of the product, in the order in which they reach C.
    fn order(self, count: usize) -> impl Iterator<Item = usize> {
        (0..count).map(move |step| if self.adjoint == self.transposed { count - 1 - step } else { step })
    }
}

/// How many of the reflectors `v` to apply at once to `cols` columns. Few columns do not repay a wide T, or any.
pub fn block_width<T: Scalar>(ctx: Ctx, v: MatRef<T>, cols: usize) -> usize {
    let (shape, limits) = ([v.rows(), cols, v.cols()], &ctx.parameters().reflectors);
    let is_small = ctx.is_tiny::<T>([v.rows(), cols, 8 * v.cols()]) || (v.rows() <= SHORT_REFLECTOR && cols <= 64);
    if is_small || v.cols() <= limits.single_count || (cols <= limits.single_cols && v.row_stride() == 1) {
        return 1;
    }
    let least = limits.least_block;
    let widest = if ctx.is_tiny::<T>(shape) { least } else { ctx.panel_width::<T>(Panelled::Ormqr, shape) };
    widest.min((cols / 2).next_multiple_of(least).max(least)).min(v.cols())
}
