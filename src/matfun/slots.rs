//! The square matrices of one evaluation, and the two operations on them: products and weighted sums.

use super::Error;
use super::norms::check_result;
use crate::context::Ctx;
use crate::dispatch;
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// The number of a matrix. The workspace counts from 1.
pub type Slot = usize;
pub const OUTPUT: Slot = 0;
/// It is never written.
pub const INPUT: Slot = usize::MAX;

/// Sums are formed from pieces of columns this long, which stay in the nearest cache.
const PIECE_BYTES: usize = 4 << 10;

/// Memory for some matrices. Pages that stay untouched cost nothing.
pub struct Workspace<T> {
    buffer: Scratch<T>,
    stride: usize,
    matrix_len: usize,
}

impl<T: Scalar> Workspace<T> {
    pub fn new(order: usize, matrices: usize) -> Result<Self, Error> {
        // An odd number of cache lines spreads a row over all the cache's sets.
        let line = 64 / size_of::<T>();
        let stride = if order < 8 * line { order } else { (order.div_ceil(line) | 1) * line };
        let matrix_len = stride.checked_mul(order).ok_or(Error::OutOfMemory)?;
        let buffer = matrix_len.checked_mul(matrices).and_then(scratch).ok_or(Error::OutOfMemory)?;
        Ok(Self { buffer, stride, matrix_len })
    }
}

/// The input and the output must be square, and not empty.
pub struct Slots<'a, T> {
    pub ctx: Ctx<'a>,
    input: MatRef<'a, T>,
    matrices: Vec<MatMut<'a, T>>,
}

impl<'a, T: Scalar> Slots<'a, T> {
    pub fn new(ctx: Ctx<'a>, output: MatMut<'a, T>, input: MatRef<'a, T>, workspace: &'a mut Workspace<T>) -> Self {
        let (n, stride) = (input.rows(), workspace.stride);
        assert!(input.cols() == n && output.rows() == n && output.cols() == n);
        let others =
            workspace.buffer.chunks_mut(workspace.matrix_len).map(|buffer| MatMut::from_columns(buffer, n, n, stride));
        Self { ctx, input, matrices: [output].into_iter().chain(others).collect() }
    }

    pub fn order(&self) -> usize {
        self.input.rows()
    }

    pub fn get(&self, slot: Slot) -> MatRef<'_, T> {
        if slot == INPUT { self.input } else { self.matrices[slot].as_ref() }
    }

    pub fn get_mut(&mut self, slot: Slot) -> MatMut<'_, T> {
        self.matrices[slot].reborrow()
    }

    /// Lends `work` one matrix to write, and the others to read.
    pub fn write(&mut self, slot: Slot, work: impl FnOnce(MatMut<T>, &Self)) {
        let mut matrix = self.matrices[slot].take_cols(self.input.cols());
        work(matrix.reborrow(), self);
        self.matrices[slot] = matrix;
    }

    /// `to` = alpha·`left`·`right` + beta·`to`
    pub fn multiply(&mut self, to: Slot, alpha: T, [left, right]: [Slot; 2], beta: T) {
        self.write(to, |to, slots| dispatch::gemm(slots.ctx, to, alpha, slots.get(left), slots.get(right), beta));
    }

    pub fn set_product(&mut self, to: Slot, factors: [Slot; 2]) {
        self.multiply(to, T::ONE, factors, T::ZERO);
    }

    pub fn add_product(&mut self, to: Slot, factors: [Slot; 2]) {
        self.multiply(to, T::ONE, factors, T::ONE);
    }

    /// Sets each of `sums` to a weighted sum of the identity and the `terms`, all in one pass.
    ///
    /// `weights` has a column for each sum. A term is first multiplied by its factor, and a sum may replace it.
    pub fn combine(&mut self, sums: &[Slot], terms: &[(Slot, T::Real)], weights: MatRef<T>) {
        assert!(weights.rows() == 1 + terms.len() && weights.cols() == sums.len());
        let (n, input, isa) = (self.order(), self.input, self.ctx.isa());
        let ctx = self.ctx.for_bytes(n * n * size_of::<T>() * (sums.len() + terms.len()));
        let width = n.div_ceil(if ctx.threads() == 1 { 1 } else { 4 * ctx.threads() }).max(1);
        let mut rests: Vec<_> = self.matrices.iter_mut().map(MatMut::reborrow).collect();
        let blocks = (0..n).step_by(width).map(|first| {
            (first, rests.iter_mut().map(|rest| rest.take_cols(width.min(n - first))).collect::<Vec<_>>())
        });
        let height = n.min(PIECE_BYTES / size_of::<T>());
        ctx.for_each(blocks, |(first, mut blocks)| {
            let mut buffer = vec![T::ZERO; height * terms.len()];
            for col in 0..blocks[OUTPUT].cols() {
                for rows in (0..n).step_by(height).map(|top| top..n.min(top + height)) {
                    let mut pieces = MatMut::from_columns(&mut buffer, rows.len(), terms.len(), height);
                    for (index, &(slot, factor)) in terms.iter().enumerate() {
                        let column = blocks.get(slot).map_or(input.col(first + col), |block| block.as_ref().col(col));
                        isa.scale_into(pieces.col(index), T::from_real(factor), Some(column.range(rows.clone())));
                    }
                    for (index, &slot) in sums.iter().enumerate() {
                        let weights = weights.col(index).range(1..weights.rows());
                        isa.gemv(blocks[slot].col(col).range(rows.clone()), T::ONE, pieces.as_ref(), weights, T::ZERO);
                    }
                }
                for (index, &slot) in sums.iter().enumerate() {
                    blocks[slot][(first + col, col)] += weights.get(0, index);
                }
            }
        });
    }

    /// Horner's rule with B = `factor`·`power`: leaves Q₀ + B·(Q₁ + B·(Q₂ + ...)) in the place of Q₀.
    pub fn horner(&mut self, boxes: &[Slot], factor: T, power: Slot) {
        boxes.windows(2).rev().for_each(|pair| self.multiply(pair[0], factor, [power, pair[1]], T::ONE));
    }

    /// Fails if the diagonal has overflowed, which spares the rest of a long run of squarings.
    pub fn check_diagonal(&self, slot: Slot) -> Result<(), Error> {
        let is_finite = |entry: T| entry.re().abs() <= T::Real::MAX && entry.im().abs() <= T::Real::MAX;
        if self.get(slot).diagonal().iter().all(is_finite) { Ok(()) } else { Err(Error::Overflow) }
    }

    /// Makes `slot` the result.
    pub fn finish(mut self, slot: Slot) -> Result<(), Error> {
        if slot != OUTPUT {
            self.write(OUTPUT, |output, slots| slots.ctx.isa().copy(output, slots.get(slot)));
        }
        check_result(self.ctx, self.get(OUTPUT))
    }
}
