//! Tridiagonal systems. Threads take right-hand sides of their own.

use crate::context::Ctx;
use crate::factor::NotPositive;
use crate::kernel::banded::{DefiniteTridiagonal, Elimination, SWEPT_COLS, TridiagonalFactors};
use crate::lapack::{Indices, Singular};
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar};

/// Overwrites the three diagonals, lowest first, with L and U. `fill` gets the third diagonal of U.
pub fn lu<T: Scalar>(ctx: Ctx, a: [&mut [T]; 3], fill: &mut [T], pivots: impl Indices) -> Result<(), Singular> {
    if let Some(last) = a[1].len().checked_sub(1) {
        pivots.set(last, last as isize + 1);
    }
    outcome(ctx.isa().tridiagonal_lu(
        a,
        #[inline(always)]
        |step| {
            pivots.set(step.row, step.row as isize + 1 + isize::from(step.is_exchanged));
            fill.get_mut(step.row).into_iter().for_each(|entry| *entry = step.fill);
            step.multiplier
        },
    ))
}

/// B := A⁻¹·B or A⁻ᵀ·B
pub fn lu_solve<T: Scalar>(
    ctx: Ctx,
    a: TridiagonalFactors<T, impl Fn(usize) -> bool + Copy + Sync>,
    transposed: bool,
    b: MatMut<T>,
) {
    share_sides(ctx, b, |b| ctx.isa().solve_tridiagonal(a, transposed, b));
}

/// B := A⁻¹·B. The third diagonal of U overwrites the lowest of A, and L is not kept.
pub fn solve<T: Scalar>(ctx: Ctx, [below, main, above]: [&mut [T]; 3], mut b: MatMut<T>) -> Result<(), Singular> {
    let (isa, steps) = (ctx.isa(), below.len());
    if b.cols() > 1
        && steps * b.cols() > ctx.parameters().band_solver.fused_entries
        && let Some((mut multipliers, mut exchanges)) = scratch::<T>(steps).zip(scratch::<u8>(steps))
    {
        let (multipliers, exchanges) = (&mut *multipliers, &mut *exchanges);
        outcome(isa.tridiagonal_lu(
            [below, main, above],
            #[inline(always)]
            |step| {
                (multipliers[step.row], exchanges[step.row]) = (step.multiplier, step.is_exchanged.into());
                step.fill
            },
        ))?;
        let is_exchanged = |row: usize| exchanges[row] != 0;
        let factors = TridiagonalFactors { multipliers, is_exchanged, upper: [main, above, below], conjugated: false };
        lu_solve(ctx, factors, false, b);
        return Ok(());
    }
    // The right-hand sides follow each step, in the time that its division takes.
    let mut sides = b.reborrow();
    outcome(isa.tridiagonal_lu(
        [below, main, above],
        #[inline(always)]
        move |Elimination { row, is_exchanged, multiplier, fill }| {
            for col in 0..sides.cols() {
                let (own, next) = (sides[(row, col)], sides[(row + 1, col)]);
                let (kept, reduced) = if is_exchanged { (next, own) } else { (own, next) };
                (sides[(row, col)], sides[(row + 1, col)]) = (kept, reduced - multiplier * kept);
            }
            fill
        },
    ))?;
    share_sides(ctx, b, |b| isa.solve_tridiagonal_upper([main, above, below], false, b));
    Ok(())
}

/// Overwrites the diagonal with D and the one under it with that of L, where A = L·D·Lᴴ.
pub fn ldl<T: Scalar>(ctx: Ctx, main: &mut [T::Real], below: &mut [T]) -> Result<(), NotPositive> {
    ctx.isa().tridiagonal_ldl(main, below).map_or(Ok(()), |row| Err(NotPositive { order: row + 1 }))
}

/// B := A⁻¹·B
pub fn ldl_solve<T: Scalar>(ctx: Ctx, a: DefiniteTridiagonal<T>, b: MatMut<T>) {
    share_sides(ctx, b, |b| ctx.isa().solve_definite_tridiagonal(a, b));
}

fn outcome(first_zero: Option<usize>) -> Result<(), Singular> {
    first_zero.map_or(Ok(()), |col| Err(Singular { col }))
}

fn share_sides<T: Scalar>(ctx: Ctx, b: MatMut<T>, solve: impl Fn(MatMut<T>) + Sync) {
    if !b.is_empty() {
        // Two sweeps each read and write them.
        let ctx = ctx.for_bytes(4 * b.rows() * b.cols() * size_of::<T>());
        let width = b.cols().div_ceil(ctx.threads()).next_multiple_of(SWEPT_COLS);
        ctx.for_each(b.col_chunks(width), solve);
    }
}
