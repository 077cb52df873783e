//! Solutions for one or two vectors with a triangle that is in the shared cache, by threads in lockstep.

use crate::blas::level2::gemv;
use crate::blas::level3::gemm;
use crate::context::Ctx;
use crate::lapack::solve_triangle;
use crate::lapack::steps::rows_per_thread;
use crate::machine::lockstep::Lockstep;
use crate::matrix::{MatMut, MatRef, Scalar, Triangular, Uplo};

/// B := A⁻¹·B
pub fn substitute<T: Scalar>(ctx: Ctx, a: Triangular<T>, b: MatMut<T>) {
    let (a, mut b) = without_zeros(a, b);
    let (order, width) = (a.order(), ctx.parameters().band_solver.estimate_panel);
    let bytes = order * order / 2 * size_of::<T>();
    if order <= width {
        return (0..b.cols()).for_each(|col| solve_triangle(ctx, a, b.col_range(col..col + 1)));
    } else if bytes > ctx.parameters().band_solver.estimate_bytes {
        return solve_triangle(ctx, a, b);
    }
    let (alone, by_cols, count) = (ctx.sequential(), a.matrix.has_contiguous_cols(), order.div_ceil(width));
    ctx.for_bytes(bytes * width / order).in_lockstep(|team| {
        for turn in 0..count {
            let first = width * if a.uplo == Uplo::Lower { turn } else { count - 1 - turn };
            let own = first..order.min(first + width);
            let square = a.matrix.block(own.clone(), own.clone()).triangle(a.uplo, a.diag);
            let solve_square = |b: &mut MatMut<T>| {
                (0..b.cols()).for_each(|col| solve_triangle(alone, square, b.block(own.clone(), col..col + 1)));
            };
            // The product reads whole stored columns: those of this square, with the rows after it or before it.
            let others = if (a.uplo == Uplo::Lower) == by_cols { own.end..order } else { 0..own.start };
            let (rows, cols) = if by_cols { (others, own.clone()) } else { (own.clone(), others) };
            if by_cols {
                solve_square(&mut b);
            }
            if !rows.is_empty() && !cols.is_empty() {
                let (start, edge) = (rows.start.min(cols.start), rows.start.max(cols.start));
                let (top, bottom) = b.row_range(start..rows.end.max(cols.end)).split_at_row(edge - start);
                let (target, solved) = if rows.start < cols.start { (top, bottom) } else { (bottom, top) };
                subtract_product(ctx, team, target, a.matrix.block(rows, cols), solved.as_ref());
            }
            if !by_cols {
                solve_square(&mut b);
            }
        }
    });
}

/// The system without the unknowns that stay zero because a substitution meets them first.
fn without_zeros<'a, 'b, T: Scalar>(a: Triangular<'a, T>, b: MatMut<'b, T>) -> (Triangular<'a, T>, MatMut<'b, T>) {
    let is_used = |row: usize| b.as_ref().row(row).iter().any(|entry| entry != T::ZERO);
    if a.uplo == Uplo::Lower {
        let first = (0..b.rows()).position(is_used).unwrap_or(0);
        (a.split_at(first).2, b.split_at_row(first).1)
    } else {
        let end = (0..b.rows()).rposition(is_used).map_or(b.rows(), |last| last + 1);
        (a.split_at(end).0, b.split_at_row(end).0)
    }
}

/// Y -= A·X
fn subtract_product<T: Scalar>(ctx: Ctx, team: &mut Lockstep, y: MatMut<T>, a: MatRef<T>, x: MatRef<T>) {
    let height = rows_per_thread::<T>(ctx, team, a.rows(), a.cols());
    team.step(y.row_chunks(height).enumerate(), |(index, y)| {
        let a = a.row_range(index * height..index * height + y.rows());
        if y.cols() == 1 {
            gemv(ctx.sequential(), y.into_col(0), -T::ONE, a, x.col(0), T::ONE);
        } else {
            gemm(ctx.sequential(), y, -T::ONE, a, x, T::ONE);
        }
    });
}
