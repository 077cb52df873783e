//! Scales, transposes and re-spaces a matrix within its own array.

use super::omatcopy;
use crate::context::Ctx;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar};

const TILE: usize = 32;

/// How a column-major `rows` × `cols` matrix is to be laid out afresh.
#[derive(Clone, Copy, Debug)]
pub struct Reshaping {
    pub rows: usize,
    pub cols: usize,
    pub transposed: bool,
    pub conjugated: bool,
    pub old_stride: usize,
    pub new_stride: usize,
}

impl Reshaping {
    /// The rows and columns of the result.
    pub fn new_shape(self) -> (usize, usize) {
        if self.transposed { (self.cols, self.rows) } else { (self.rows, self.cols) }
    }

    /// The length of an array that holds either layout.
    pub fn extent(self) -> usize {
        let extent = |(rows, cols), stride| if rows == 0 || cols == 0 { 0 } else { (cols - 1) * stride + rows };
        extent((self.rows, self.cols), self.old_stride).max(extent(self.new_shape(), self.new_stride))
    }
}

/// A = α op(A). Elements that belong to neither layout are not touched.
pub fn imatcopy<T: Scalar>(ctx: Ctx, data: &mut [T], alpha: T, how: Reshaping) {
    let (Reshaping { rows, cols, old_stride, new_stride, .. }, (new_rows, new_cols)) = (how, how.new_shape());
    if rows == 0 || cols == 0 {
        return;
    }
    if alpha == T::ZERO {
        return MatMut::from_columns(data, new_rows, new_cols, new_stride).fill(T::ZERO);
    }
    if how.transposed && rows != cols {
        let fits = rows * cols * size_of::<T>() <= (4 * ctx.limits().shared_cache_bytes).min(32 << 20);
        if let Some(mut workspace) = fits.then(|| scratch(rows * cols)).flatten() {
            let mut copy = MatMut::from_columns(&mut workspace, rows, cols, rows);
            omatcopy(ctx, copy.reborrow(), T::ONE, MatRef::from_columns(data, rows, cols, old_stride));
            let result = MatMut::from_columns(data, cols, rows, new_stride);
            return omatcopy(ctx, result, alpha, copy.as_ref().transpose().conj_if(how.conjugated));
        }
        transpose_by_cycles(data, how);
    } else {
        if how.transposed {
            transpose_square(ctx, MatMut::from_columns(data, rows, cols, old_stride));
        }
        // In the order that never overwrites a column still to be moved.
        for step in 1..if old_stride == new_stride { 0 } else { cols } {
            let col = if new_stride < old_stride { step } else { cols - step };
            data.copy_within(col * old_stride..col * old_stride + rows, col * new_stride);
        }
    }
    let mut result = MatMut::from_columns(data, new_rows, new_cols, new_stride);
    for col in 0..new_cols {
        if T::IS_COMPLEX && how.conjugated {
            ctx.isa().scale_parts(result.col(col), T::from_parts(T::Real::ONE, -T::Real::ONE));
        }
        if alpha != T::ONE {
            ctx.isa().scale_into(result.col(col), alpha, None);
        }
    }
}

fn transpose_square<T: Scalar>(ctx: Ctx, mut a: MatMut<T>) {
    let order = a.rows();
    if order <= 8 {
        return (0..order).for_each(|col| (0..col).for_each(|row| a.swap((row, col), (col, row))));
    }
    let half = (order / 2).next_multiple_of(8);
    let (a11, a12, a21, a22) = a.split_at(half, half);
    let ctx = ctx.for_bytes(order * order / 2 * size_of::<T>());
    ctx.for_each(a21.col_chunks(TILE).zip(a12.row_chunks(TILE)), |(lower, upper)| {
        let mut workspace = [T::ZERO; TILE * TILE];
        for (mut lower, mut upper) in lower.row_chunks(TILE).zip(upper.col_chunks(TILE)) {
            let mut held = MatMut::from_columns(&mut workspace, upper.rows(), upper.cols(), TILE);
            ctx.isa().copy(held.reborrow(), lower.as_ref().transpose());
            ctx.isa().copy(lower.reborrow(), upper.as_ref().transpose());
            ctx.isa().copy(upper.reborrow(), held.as_ref());
        }
    });
    transpose_square(ctx, a11);
    transpose_square(ctx, a22);
}

/// Needs no memory. Each entry displaces the next, along a chain that ends in a vacant place or around a cycle.
fn transpose_by_cycles<T: Scalar>(data: &mut [T], how: Reshaping) {
    let Reshaping { rows, cols, old_stride, new_stride, .. } = how;
    let destination = |place: usize| {
        let (row, col) = (place % old_stride, place / old_stride);
        (row < rows && col < cols).then_some(row * new_stride + col)
    };
    for start in (0..cols).flat_map(|col| col * old_stride..col * old_stride + rows) {
        let onwards = || std::iter::successors(destination(start), |&place| destination(place));
        let begins_chain = start % new_stride >= cols || start / new_stride >= rows;
        // A cycle is turned once, from its lowest place.
        if begins_chain || onwards().find(|&place| place <= start) == Some(start) {
            let mut carried = data[start];
            for place in onwards() {
                std::mem::swap(&mut carried, &mut data[place]);
                if place == start {
                    break;
                }
            }
        }
    }
}
