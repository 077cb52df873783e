//! Passes over a whole matrix, shared among the threads. Each takes stored columns, and so touches pages of its own.

use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Part, Scalar, Uplo};

/// Threads take this many pieces each, which evens out triangles and page faults.
const PIECES_PER_THREAD: usize = 4;
/// Pieces start at multiples of this, so that a transposed copy reads whole cache lines.
const GRANULE: usize = 16;

/// Calls `work(block, [row, col])` on blocks that cover `a`, with the place of each.
#[inline]
pub fn for_each_block<T: Scalar>(ctx: Ctx, a: MatMut<T>, work: impl Fn(MatMut<T>, [usize; 2]) + Sync) {
    let ctx = ctx.for_bytes(a.rows() * a.cols() * size_of::<T>());
    if ctx.threads() == 1 {
        return work(a, [0, 0]);
    }
    let has_enough = |lines: usize| lines >= GRANULE * ctx.threads();
    let by_cols = match a.as_ref().has_contiguous_cols() {
        true => has_enough(a.cols()) || 4 * a.cols() >= a.rows(),
        false => !has_enough(a.rows()) && 4 * a.rows() < a.cols(),
    };
    let size = |len: usize| len.div_ceil(PIECES_PER_THREAD * ctx.threads()).next_multiple_of(GRANULE);
    let (height, width) = (size(a.rows()), size(a.cols()));
    if by_cols {
        ctx.for_each(a.col_chunks(width).enumerate(), |(index, block)| work(block, [0, index * width]));
    } else {
        ctx.for_each(a.row_chunks(height).enumerate(), |(index, block)| work(block, [index * height, 0]));
    }
}

pub fn copy_shared<T: Scalar>(ctx: Ctx, to: MatMut<T>, from: MatRef<T>) {
    for_each_block(ctx, to, |to, [row, col]| {
        let from = from.block(row..row + to.rows(), col..col + to.cols());
        ctx.isa().copy(to, from);
    });
}

/// Copies one triangle, and leaves the other as it is.
pub fn copy_triangle_shared<T: Scalar>(ctx: Ctx, to: MatMut<T>, from: MatRef<T>, uplo: Uplo) {
    for_each_block(ctx, to, |mut to, [top, left]| {
        for col in 0..to.cols() {
            let rows = Part::triangle(uplo).seen_from(top, left).rows_in_any(col..col + 1, to.rows());
            let from = from.col(left + col).range(top + rows.start..top + rows.end);
            ctx.isa().copy_vector(to.col(col).range(rows), from);
        }
    });
}

pub fn clear_shared<T: Scalar>(ctx: Ctx, a: MatMut<T>) {
    for_each_block(ctx, a, |mut block, _| block.fill(T::ZERO));
}

pub fn set_identity_shared<T: Scalar>(ctx: Ctx, mut a: MatMut<T>) {
    clear_shared(ctx, a.reborrow());
    (0..a.rows().min(a.cols())).for_each(|index| a[(index, index)] = T::ONE);
}
