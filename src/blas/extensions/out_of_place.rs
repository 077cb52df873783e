//! Copies and sums into another matrix. A zero factor does not read its operand.

use crate::blas::level1::piece_count;
use crate::context::Ctx;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar};

/// The side of the tiles in which a transposed operand is turned.
const TILE: usize = 64;

/// B = αA
pub fn omatcopy<T: Scalar>(ctx: Ctx, b: MatMut<T>, alpha: T, a: MatRef<T>) {
    by_columns(ctx, b, [a], |mut b, [a]| {
        if alpha == T::ZERO {
            b.fill(T::ZERO);
        } else if alpha == T::ONE {
            ctx.isa().copy(b, a);
        } else if a.has_contiguous_cols() {
            (0..a.cols()).for_each(|col| ctx.isa().scale_into(b.col(col), alpha, Some(a.col(col))));
        } else {
            by_tiles(b, [a], |mut b, [a]| {
                ctx.isa().copy(b.reborrow(), a);
                (0..a.cols()).for_each(|col| ctx.isa().scale_into(b.col(col), alpha, None));
            });
        }
    });
}

/// C = αA + βB
pub fn omatadd<T: Scalar>(ctx: Ctx, c: MatMut<T>, alpha: T, a: MatRef<T>, beta: T, b: MatRef<T>) {
    if beta == T::ZERO {
        return omatcopy(ctx, c, alpha, a);
    } else if alpha == T::ZERO {
        return omatcopy(ctx, c, beta, b);
    }
    let add = |mut c: MatMut<T>, [a, b]: [MatRef<T>; 2]| {
        (0..a.cols()).for_each(|col| ctx.isa().combine(c.col(col), alpha, a.col(col), beta, Some(b.col(col))));
    };
    by_columns(ctx, c, [a, b], |c, operands| {
        let turns = operands.iter().any(|operand| !operand.has_contiguous_cols());
        let Some(mut workspace) = turns.then(|| scratch(2 * TILE * TILE)).flatten() else { return add(c, operands) };
        by_tiles(c, operands, |c, [a, b]| {
            let (for_a, for_b) = workspace.split_at_mut(TILE * TILE);
            add(c, [with_adjacent_cols(ctx, a, for_a), with_adjacent_cols(ctx, b, for_b)]);
        });
    });
}

fn with_adjacent_cols<'a, T: Scalar>(ctx: Ctx, a: MatRef<'a, T>, workspace: &'a mut [T]) -> MatRef<'a, T> {
    if a.has_contiguous_cols() {
        return a;
    }
    let mut copy = MatMut::from_columns(workspace, a.rows(), a.cols(), a.rows());
    ctx.isa().copy(copy.reborrow(), a);
    copy.into_ref()
}

/// Shares out blocks of columns, after transposing everything if the output is stored by rows.
fn by_columns<T: Scalar, const N: usize>(
    ctx: Ctx,
    output: MatMut<T>,
    inputs: [MatRef<T>; N],
    work: impl Fn(MatMut<T>, [MatRef<T>; N]) + Sync,
) {
    assert!(inputs.iter().all(|input| (input.rows(), input.cols()) == (output.rows(), output.cols())));
    if output.is_empty() {
        return;
    }
    let by_rows = output.as_ref().row_stride().abs() > output.as_ref().col_stride().abs();
    let (output, inputs) = if by_rows { (output.transpose(), inputs.map(MatRef::transpose)) } else { (output, inputs) };
    let bytes = output.rows() * output.cols() * (N + 1) * size_of::<T>();
    let ctx = ctx.for_bytes(bytes);
    let width = output.cols().div_ceil(piece_count(ctx, bytes)).next_multiple_of(16);
    ctx.for_each(output.col_chunks(width).enumerate(), |(index, block)| {
        let cols = index * width..index * width + block.cols();
        work(block, inputs.map(|input| input.col_range(cols.clone())));
    });
}

fn by_tiles<T: Scalar, const N: usize>(
    mut output: MatMut<T>,
    inputs: [MatRef<T>; N],
    mut work: impl FnMut(MatMut<T>, [MatRef<T>; N]),
) {
    let tiles = |len: usize| (0..len).step_by(TILE).map(move |first| first..len.min(first + TILE));
    for cols in tiles(output.cols()) {
        for rows in tiles(output.rows()) {
            work(output.block(rows.clone(), cols.clone()), inputs.map(|input| input.block(rows.clone(), cols.clone())));
        }
    }
}
