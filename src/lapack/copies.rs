//! Passes over a whole matrix, shared among the threads. Each takes stored columns, and so touches pages of its own.

use crate::context::Ctx;
use crate::kernel::auxiliary::{Source, stream};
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
    for_each_block(ctx, to, |to, [top, left]| {
        let from = from.block(top..top + to.rows(), left..left + to.cols());
        copy_columns(ctx, to, from, Part::triangle(uplo).seen_from(top, left));
    });
}

#[inline]
fn copy_columns<T: Scalar>(ctx: Ctx, mut to: MatMut<T>, from: MatRef<T>, part: Part) {
    for col in 0..to.cols() {
        let rows = part.rows_in_any(col..col + 1, to.rows());
        ctx.isa().copy_vector(to.col(col).range(rows.clone()), from.col(col).range(rows));
    }
}

/// Overwrites a part of `to`, for a caller who may not read it soon. Both matrices have contiguous columns.
///
/// What is too large to stay in the caches goes past them, which saves reading the old entries.
#[inline]
pub fn overwrite<T: Scalar>(ctx: Ctx, to: MatMut<T>, part: Part, source: Source<T>) {
    let (column_bytes, limits) = (to.rows() * size_of::<T>(), &ctx.parameters().auxiliary);
    let is_long = column_bytes >= limits.long_column_bytes;
    let touched = column_bytes * to.cols() * if matches!(source, Source::Matrix(_)) { 2 } else { 1 };
    let streams = is_long && touched >= limits.streaming_bytes;
    for_each_block(ctx, to, |mut to, [top, left]| {
        let (part, source) = (part.seen_from(top, left), source.block(top..top + to.rows(), left..left + to.cols()));
        match source {
            _ if streams => stream(to, part, source),
            Source::Matrix(from) if part.covers(to.rows(), to.cols()) => ctx.isa().copy(to, from),
            Source::Matrix(from) => copy_columns(ctx, to, from, part),
            Source::Value(value) => (0..to.cols()).for_each(|col| {
                let rows = part.rows_in_any(col..col + 1, to.rows());
                to.col(col).range(rows).update(|_, _| value);
            }),
        }
    });
}

pub fn scale_shared<T: Scalar>(ctx: Ctx, a: MatMut<T>, factor: T::Real) {
    if factor != T::Real::ONE {
        for_each_block(ctx, a, |mut block, _| {
            (0..block.cols()).for_each(|col| ctx.isa().scale_parts(block.col(col), T::from_parts(factor, factor)));
        });
    }
}

/// Puts the rows and the columns of `a`, whose columns are contiguous, into the opposite order.
pub fn reverse_shared<T: Scalar>(ctx: Ctx, mut a: MatMut<T>) {
    let (half, ctx) = (a.cols() / 2, ctx.for_bytes(a.rows() * a.cols() * size_of::<T>()));
    let (left, mut middle) = (a.take_cols(half), a.take_cols(a.cols() - half));
    let width = half.div_ceil(ctx.threads()).max(1);
    let contiguous = "the columns are contiguous";
    ctx.for_each(left.col_chunks(width).zip(a.reverse_cols().col_chunks(width)), |(mut left, mut right)| {
        for col in 0..left.cols() {
            let (mut x, mut y) = (left.col(col), right.col(col));
            let (x, y) = x.as_slice().zip(y.as_slice()).expect(contiguous);
            x.iter_mut().zip(y.iter_mut().rev()).for_each(|(x, y)| std::mem::swap(x, y));
        }
    });
    (0..middle.cols()).for_each(|col| middle.col(col).as_slice().expect(contiguous).reverse());
}

#[inline]
pub fn clear_shared<T: Scalar>(ctx: Ctx, a: MatMut<T>) {
    if !a.is_empty() {
        for_each_block(ctx, a, |mut block, _| block.fill(T::ZERO));
    }
}

pub fn set_identity_shared<T: Scalar>(ctx: Ctx, mut a: MatMut<T>) {
    clear_shared(ctx, a.reborrow());
    (0..a.rows().min(a.cols())).for_each(|index| a[(index, index)] = T::ONE);
}
