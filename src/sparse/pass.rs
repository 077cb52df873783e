//! Threaded passes over vectors, in pieces small enough that several loops over one cost a single trip to memory.
//!
//! The cuts depend on the length alone, so sums have the same bits for any number of threads.

use std::ops::Range;

use crate::context::Ctx;
use crate::kernel::Isa;
use crate::matrix::noise;
use crate::matrix::{Precision, Real, VecRef};

/// The rows in a piece.
pub const PIECE: usize = 512;

/// The rows that a thread takes at a time: whole pieces.
fn task_len(len: usize) -> usize {
    let pieces = len.div_ceil(PIECE);
    PIECE * (pieces / 8).clamp(1, 8).max(pieces.div_ceil(256))
}

/// The work on one piece: its rows, those rows of each output, and the sums to add to.
pub type Work<'a, T, const N: usize> = &'a (dyn Fn(Range<usize>, [&mut [T]; N], &mut [f64]) + Sync);

/// Runs `work` on each piece of `outputs`, which have `len` rows, and sets `sums` to the totals of what it adds.
pub fn sweep<T: Send, const N: usize>(
    ctx: Ctx,
    len: usize,
    outputs: [&mut [T]; N],
    sums: &mut [f64],
    work: Work<T, N>,
) {
    sweep_by(PIECE, ctx, len, outputs, sums, work);
}

/// As `sweep`, with up to `step` rows at a time, which are whole pieces.
pub(super) fn sweep_by<T: Send, const N: usize>(
    step: usize,
    ctx: Ctx,
    len: usize,
    outputs: [&mut [T]; N],
    sums: &mut [f64],
    work: Work<T, N>,
) {
    assert!(outputs.iter().all(|output| output.len() == len));
    let (rows, count) = (task_len(len), sums.len());
    let mut partial_sums = vec![0.0; len.div_ceil(rows) * count.max(1)];
    let mut outputs = outputs.map(|output| output.chunks_mut(rows));
    let tasks = partial_sums.chunks_mut(count.max(1)).enumerate();
    let tasks = tasks.map(|(task, sums)| (task * rows, outputs.each_mut().map(|rest| rest.next().unwrap()), sums));
    ctx.for_each(tasks, |(first, mut outputs, sums)| {
        let last = len.min(first + rows);
        for start in (first..last).step_by(step) {
            let end = last.min(start + step);
            work(start..end, outputs.each_mut().map(|output| &mut output[start - first..end - first]), sums);
        }
    });
    for (index, sum) in sums.iter_mut().enumerate() {
        *sum = partial_sums.iter().skip(index).step_by(count).sum();
    }
}

/// Sets each element of `output` to `formula` of itself and of `inputs`, on as many threads as that repays.
pub fn update<T: Real, const N: usize>(
    ctx: Ctx,
    output: &mut [T],
    inputs: [&[T]; N],
    formula: impl Fn(T, [T; N]) -> T + Sync + Copy,
) {
    let ctx = ctx.for_bytes((N + 1) * size_of_val(output));
    sweep(ctx, output.len(), [output], &mut [], &|rows, [output], _| {
        ctx.isa().elementwise(output, inputs.map(|input| &input[rows.clone()]), formula);
    });
}

/// x · y on one thread, in double precision.
#[inline(never)]
pub fn dot<T: Real>(isa: Isa, x: &[T], y: &[T]) -> f64 {
    let (x, y) = (VecRef::from_slice(x), VecRef::from_slice(y));
    if T::PRECISION == Precision::S { isa.wide_dot(x, y) } else { isa.dot(x, y).to_f64() }
}

/// The dot product of each pair of this process's rows.
pub fn dots<T: Real, const N: usize>(ctx: Ctx, pairs: [(&[T], &[T]); N]) -> [f64; N] {
    let (len, mut totals) = (pairs[0].0.len(), [0.0; N]);
    sweep::<T, 0>(ctx.for_bytes(2 * N * len * size_of::<T>()), len, [], &mut totals, &|rows, [], sums| {
        for (sum, (x, y)) in sums.iter_mut().zip(pairs) {
            *sum += dot(ctx.isa(), &x[rows.clone()], &y[rows.clone()]);
        }
    });
    totals
}

/// Fills `x` with numbers in [-1, 1) that look random and depend only on `seed` and on their place.
pub fn fill_with_noise<T: Real>(ctx: Ctx, x: &mut [T], seed: u64) {
    sweep(ctx.for_bytes(4 * size_of_val(x)), x.len(), [x], &mut [], &|rows, [x], _| {
        x.iter_mut().zip(rows).for_each(|(x, row)| *x = T::from_f64(noise(seed << 32 ^ row as u64)));
    });
}
