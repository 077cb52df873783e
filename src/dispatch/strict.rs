//! Level 3 with the same bits for every number of threads, which `MKL_CBWR=...,STRICT` promises.
//!
//! The result is cut into blocks by its shape alone, and one thread computes each block whole.

use crate::blas::level3;
use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Scalar, Side, Symmetry, Triangular, Uplo};

/// Not in the database, since the bits depend on it. It is a multiple of every register tile.
const BLOCK: usize = 384;

#[cold]
pub fn gemm<T: Scalar>(ctx: Ctx, c: MatMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) {
    let blocks = strips(c, Side::Left)
        .flat_map(|(left, strip)| strips(strip, Side::Right).map(move |(top, block)| (top, left, block)));
    ctx.for_each(blocks, |(top, left, c)| {
        let (a, b) = (a.row_range(top..top + c.rows()), b.col_range(left..left + c.cols()));
        level3::gemm(ctx.sequential(), c, alpha, a, b, beta);
    });
}

#[cold]
#[allow(clippy::too_many_arguments, reason = "they are those of level3::symm")]
pub fn symm<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    side: Side,
    symmetry: Symmetry,
    alpha: T,
    a: MatRef<T>,
    uplo: Uplo,
    b: MatRef<T>,
    beta: T,
) {
    ctx.for_each(strips(c, side), |(first, c)| {
        let b = match side {
            Side::Left => b.col_range(first..first + c.cols()),
            Side::Right => b.row_range(first..first + c.rows()),
        };
        level3::symm(ctx.sequential(), c, side, symmetry, alpha, a, uplo, b, beta);
    });
}

#[cold]
pub fn trsm<T: Scalar>(ctx: Ctx, side: Side, alpha: T, a: Triangular<T>, b: MatMut<T>) {
    ctx.for_each(strips(b, side), |(_, b)| level3::trsm(ctx.sequential(), side, alpha, a, b));
}

/// The parts of `c` that a matrix on `side` acts on independently, each with its first column or row.
fn strips<T: Scalar>(c: MatMut<'_, T>, side: Side) -> impl Iterator<Item = (usize, MatMut<'_, T>)> {
    let by_columns = move |c| if side == Side::Left { c } else { MatMut::transpose(c) };
    (0..).step_by(BLOCK).zip(by_columns(c).col_chunks(BLOCK).map(by_columns))
}
