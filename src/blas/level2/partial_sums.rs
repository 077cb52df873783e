//! Lets several threads add to one vector.

use crate::context::Ctx;
use crate::machine::scratch;
use crate::matrix::{Scalar, VecMut};

const MOST_BYTES: usize = 16 << 20;

/// Only as many threads as have room for a vector of `len` each, and more work in `bytes` than to sum it.
#[inline(always)]
pub fn for_partial_sums<T>(ctx: Ctx, len: usize, bytes: usize) -> Ctx {
    let ctx = ctx.for_bytes(bytes);
    if ctx.threads() == 1 {
        return ctx;
    }
    ctx.with_threads(ctx.threads().min((bytes / 8).min(MOST_BYTES) / (len * size_of::<T>())))
}

/// Has `add(sum, part)` add the `count` parts to vectors of their own, which are then added to `y` in order.
pub fn add_parts<T: Scalar, Part: Send>(
    ctx: Ctx,
    mut y: VecMut<T>,
    count: usize,
    parts: impl Iterator<Item = Part>,
    add: impl Fn(VecMut<T>, Part) + Sync,
) {
    // Whole cache lines, which no two threads share.
    let (len, stride) = (y.len(), y.len().next_multiple_of(32));
    let Some(mut sums) = scratch::<T>((count - 1) * stride) else {
        return parts.for_each(|part| add(y.reborrow(), part));
    };
    let own = sums.chunks_mut(stride).map(|sum| (VecMut::from_slice(&mut sum[..len]), true));
    ctx.for_each_to_and_fro([(y.reborrow(), false)].into_iter().chain(own).zip(parts), |((mut sum, fresh), part)| {
        if fresh {
            sum.update(|_, _| T::ZERO);
        }
        add(sum, part);
    });
    let add_rows = |first: usize, mut y: VecMut<T>| {
        let rows = first..first + y.len();
        sums.chunks(stride).for_each(|sum| ctx.isa().add_vector(y.reborrow(), &sum[rows.clone()]));
    };
    match ctx.for_bytes(size_of_val(&*sums)) {
        adders if adders.threads() == 1 => add_rows(0, y),
        adders => {
            let height = len.div_ceil(adders.threads()).next_multiple_of(32);
            adders.for_each(y.chunks(height).enumerate(), |(index, y)| add_rows(index * height, y));
        }
    }
}
