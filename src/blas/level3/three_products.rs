//! The complex product from three real ones instead of four:
//!
//! A·B = (1 - i)·Aʳ·Bʳ - (1 + i)·Aⁱ·Bⁱ + i·(Aʳ + Aⁱ)·(Bʳ + Bⁱ)
//!
//! The error of an imaginary part is then small beside |A|·|B|, but not beside that part itself.

use super::ranges::{chunks, even_size};
use super::{compact_stride, gemm};
use crate::context::Ctx;
use crate::kernel::Update;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Part, Real, Scalar};
use crate::tuning::{Bisection, Block};

/// C := alpha·A·B + beta·C. Gives `None`, with nothing changed, if the product is too small to gain.
pub fn gemm_in_three<T: Scalar>(ctx: Ctx, c: MatMut<T>, alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T) -> Option<()> {
    let (c, a, b) =
        if c.as_ref().row_stride() == 1 { (c, a, b) } else { (c.transpose(), b.transpose(), a.transpose()) };
    let (m, n, limits) = (c.rows(), c.cols(), &ctx.parameters().gemm3m);
    let least = limits.least_side;
    if alpha == T::ZERO || m.min(n).min(a.cols()) < least || (m / least) * (n / least) < ctx.threads() {
        return None;
    }
    let count = (m.div_ceil(limits.block_side) * n.div_ceil(limits.block_side)).next_multiple_of(ctx.threads());
    let (tile, mut blocks) = (ctx.isa().tile::<T::Real>(), Vec::new());
    let granules = [tile.rows, tile.cols];
    let bisection = Bisection { part: Part::ALL, granules, aspect: 1, weight_before: &|block| block };
    bisection.cut(c.into(), 0..count, &mut |block| blocks.extend((!block.is_empty()).then_some(block)));
    ctx.for_each(blocks, |Block { mut c, rows, cols }| {
        let (ctx, a, b) = (ctx.sequential(), a.row_range(rows), b.col_range(cols));
        if multiply_block(ctx, c.reborrow(), Update::new(alpha, beta), a, b).is_none() {
            gemm(ctx, c, alpha, a, b, beta);
        }
    });
    Some(())
}

/// Gives `None`, with nothing changed, if memory is short.
fn multiply_block<T: Scalar>(ctx: Ctx, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) -> Option<()> {
    let (m, n, depth) = (c.rows(), c.cols(), even_size(a.cols(), ctx.parameters().gemm3m.depth, 1));
    let workspace_len = |rows: usize, cols: usize| scratch::<T::Real>(3 * (rows * cols + 32 * (rows + cols)));
    let (mut sums, mut left, mut right) = (workspace_len(m, n)?, workspace_len(m, depth)?, workspace_len(depth, n)?);
    let mut products = three(&mut sums, m, n);
    for slice in chunks(0..a.cols(), depth) {
        let beta = if slice.start == 0 { T::Real::ZERO } else { T::Real::ONE };
        let factors =
            split(a.col_range(slice.clone()), &mut left).into_iter().zip(split(b.row_range(slice), &mut right));
        for (product, (a, b)) in products.iter_mut().zip(factors) {
            gemm(ctx, product.reborrow(), T::Real::ONE, a, b, beta);
        }
    }
    for col in 0..n {
        let [real, imaginary, mixed] = products.each_ref().map(|product| contiguous(product.as_ref(), col));
        let mut column = c.col(col);
        let entries = column.as_slice()?.iter_mut().zip(real).zip(imaginary).zip(mixed);
        entries.for_each(|(((entry, &real), &imaginary), &mixed)| {
            update.apply(T::from_parts(real - imaginary, mixed - real - imaginary), entry);
        });
    }
    Some(())
}

fn three<R: Scalar>(workspace: &mut [R], rows: usize, cols: usize) -> [MatMut<'_, R>; 3] {
    let mut all = MatMut::from_columns(workspace, rows, 3 * cols, compact_stride::<R>(rows));
    [(); 3].map(|()| all.take_cols(cols))
}

fn contiguous<T: Scalar>(a: MatRef<'_, T>, col: usize) -> &[T] {
    a.col(col).stored_slice().expect("the columns are contiguous")
}

/// The real parts of `a`, its imaginary parts and their sums, each laid out as `a` is.
fn split<'a, T: Scalar>(a: MatRef<T>, workspace: &'a mut [T::Real]) -> [MatRef<'a, T::Real>; 3] {
    if a.row_stride() != 1 {
        return split(a.transpose(), workspace).map(MatRef::transpose);
    }
    let (mut parts, sign) =
        (three(workspace, a.rows(), a.cols()), T::Real::from_f64(if a.is_conjugated() { -1.0 } else { 1.0 }));
    for col in 0..a.cols() {
        let [mut real, mut imaginary, mut sum] = parts.each_mut().map(|part| part.col(col));
        let [real, imaginary, sum] =
            [&mut real, &mut imaginary, &mut sum].map(|part| part.as_slice().unwrap_or_default());
        for (((entry, real), imaginary), sum) in contiguous(a, col).iter().zip(real).zip(imaginary).zip(sum) {
            (*real, *imaginary, *sum) = (entry.re(), sign * entry.im(), entry.re() + sign * entry.im());
        }
    }
    parts.map(MatMut::into_ref)
}
