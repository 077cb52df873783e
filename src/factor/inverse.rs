//! The inverse of a triangle, as a task program.
//!
//! It solves X·A = I block by block. For an upper triangle, a block of columns gathers X·A from the blocks before it,
//! and is then divided by its own corner of A. A lower triangle is the same from the last column back.

use std::ops::{ControlFlow, Range};

use super::program::{self, Panel, Steps, panel_buffers, panel_width};
use crate::blas::level3::{multiply_packed, solve_and_pack, trmm};
use crate::context::Ctx;
use crate::kernel::Update;
use crate::matrix::{Diag, MatMut, Scalar, Side, Uplo};

/// Overwrites one triangle of `a`, which has no zero on its diagonal, with its inverse, on several threads.
///
/// `invert_corner` does the same for a diagonal block. Gives `None`, with `a` unchanged, if one thread is as good.
pub fn invert_by_panels<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    uplo: Uplo,
    diag: Diag,
    invert_corner: &(dyn Fn(MatMut<T>) + Sync),
) -> Option<()> {
    let (n, limits) = (a.rows(), &ctx.parameters().triangle);
    if n < limits.panelled_order || a.as_ref().row_stride() != 1 || ctx.threads() == 1 {
        return None;
    }
    let ctx = ctx.for_flops::<T>((n as f64).powi(3) / 18.0);
    let width = panel_width(limits.panel.min(n.div_ceil(8)), n).next_multiple_of(ctx.isa().tile::<T>().rows);
    let mut buffers = panel_buffers(ctx, ctx.isa().packed_left_len::<T>(n, width))?;
    let blocks = if uplo == Uplo::Upper { a } else { a.reverse_cols() };
    program::run(ctx, &Inversion { n, uplo, diag, invert_corner }, blocks, &mut vec![(); n], width, &mut buffers);
    Some(())
}

struct Inversion<'a, T> {
    n: usize,
    uplo: Uplo,
    diag: Diag,
    invert_corner: &'a (dyn Fn(MatMut<T>) + Sync),
}

impl<T: Scalar> Inversion<'_, T> {
    /// The rows of a panel's corner, and those that earlier panels have.
    fn rows(&self, first: usize, width: usize) -> (Range<usize>, Range<usize>) {
        let n = self.n;
        if self.uplo == Uplo::Upper {
            (first..first + width, 0..first)
        } else {
            (n - first - width..n - first, n - first..n)
        }
    }

    /// Those two parts of a block, with its columns the right way round.
    fn split<'a>(&self, block: MatMut<'a, T>, corner: Range<usize>) -> (MatMut<'a, T>, MatMut<'a, T>) {
        let (above, rest) =
            if self.uplo == Uplo::Upper { block } else { block.reverse_cols() }.split_at_row(corner.start);
        let (corner, below) = rest.split_at_row(corner.len());
        (corner, if self.uplo == Uplo::Upper { above } else { below })
    }
}

impl<T: Scalar> Steps<T> for Inversion<'_, T> {
    type Extra = ();

    fn panel(&self, ctx: Ctx, first: usize, block: MatMut<T>, _: &mut [()], packed: &mut [T]) -> ControlFlow<()> {
        let rows = self.rows(first, block.cols()).0;
        let (corner, gathered) = self.split(block, rows);
        solve_and_pack(ctx, -T::ONE, corner.as_ref().triangle(self.uplo, self.diag), gathered, packed);
        (self.invert_corner)(corner);
        ControlFlow::Continue(())
    }

    fn update(&self, ctx: Ctx, pieces: usize, panel: &Panel<T, ()>, _: usize, block: MatMut<T>) {
        let (corner, earlier) = self.rows(panel.first, panel.columns.cols());
        let x = if self.uplo == Uplo::Upper { panel.columns } else { panel.columns.reverse_cols() };
        let (beside, gathered) = self.split(block, corner.clone());
        let left = ctx.isa().packed_left(x.row_range(earlier), panel.packed);
        multiply_packed(ctx, pieces, gathered, Update::new(T::ONE, T::ONE), left, beside.as_ref());
        let x = x.row_range(corner).triangle(self.uplo, self.diag);
        let strip = beside.cols().div_ceil(pieces).next_multiple_of(ctx.isa().tile::<T>().rows);
        ctx.share(beside.col_chunks(strip), |columns| trmm(ctx.sequential(), Side::Left, T::ONE, x, columns));
    }
}
