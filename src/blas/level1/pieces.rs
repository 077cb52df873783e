//! Cuts long vectors into pieces, for the threads and their caches.

use std::ops::Range;

use crate::context::Ctx;
use crate::kernel::vector::PREFETCHED_BYTES;
use crate::matrix::{Scalar, VecMut};

/// How many pieces to cut a pass over `bytes` into: several for each thread if it is long, which balances the threads.
/// More of them let a pass that goes backwards start on what is still in cache.
pub fn piece_count(ctx: Ctx, bytes: usize) -> usize {
    let shares = bytes / ctx.threads() / ctx.limits().thread_bytes;
    match ctx.threads() {
        threads if ctx.goes_to_and_fro() => threads * (shares / 2).clamp(1, 16),
        1 => 1,
        threads => threads * (shares / 4).clamp(1, 4),
    }
}

/// Whether a pass over `vectors` of `len` elements is worth cutting.
#[inline(always)]
fn is_long<T>(ctx: Ctx, len: usize, vectors: usize) -> bool {
    len.wrapping_mul(vectors * size_of::<T>()) / 2 >= ctx.limits().thread_bytes
}

/// Whether an update is cut. One thread must go from first to last, since a copy may overlap its source.
#[inline(always)]
fn is_shared<T>(ctx: Ctx, len: usize, vectors: usize) -> bool {
    is_long::<T>(ctx, len, vectors) && ctx.threads() > 1
}

/// The threads for a long pass, and the length of its pieces.
fn plan<T>(ctx: Ctx, len: usize, vectors: usize) -> (Ctx, usize) {
    let bytes = len.saturating_mul(vectors * size_of::<T>());
    let ctx = ctx.for_bytes(bytes);
    (ctx, len.div_ceil(piece_count(ctx, bytes)).next_multiple_of(16))
}

/// As `plan`. A share that has room for two pieces which the kernel would prefetch gets only such pieces.
fn plan_update<T>(ctx: Ctx, len: usize, vectors: usize) -> (Ctx, usize) {
    let (ctx, piece) = plan::<T>(ctx, len, vectors);
    let (share, prefetched) = (len.div_ceil(ctx.threads()), PREFETCHED_BYTES.div_ceil(vectors * size_of::<T>()));
    (
        ctx,
        if share < 2 * prefetched { piece } else { piece.max(share.div_ceil(share / prefetched).next_multiple_of(16)) },
    )
}

/// Calls `work` on pieces of `y`, with the range of each. The pass touches `vectors` vectors in all.
#[inline(always)]
pub fn update<T: Scalar>(ctx: Ctx, y: VecMut<T>, vectors: usize, work: impl Fn(VecMut<T>, Range<usize>) + Sync) {
    let len = y.len();
    if !is_shared::<T>(ctx, len, vectors) {
        return work(y, 0..len);
    }
    out_of_line(move || {
        let (ctx, piece) = plan_update::<T>(ctx, len, vectors);
        ctx.for_each_to_and_fro(y.chunks(piece).enumerate(), |(index, y)| {
            work(y, index * piece..len.min((index + 1) * piece))
        });
    });
}

/// Calls `work` on matching pieces of `x` and `y`.
#[inline(always)]
pub fn update_both<T: Scalar>(ctx: Ctx, x: VecMut<T>, y: VecMut<T>, work: impl Fn(VecMut<T>, VecMut<T>) + Sync) {
    assert!(x.len() == y.len());
    if !is_shared::<T>(ctx, x.len(), 2) {
        return work(x, y);
    }
    out_of_line(move || {
        let (ctx, piece) = plan_update::<T>(ctx, x.len(), 2);
        ctx.for_each_to_and_fro(x.chunks(piece).zip(y.chunks(piece)), |(x, y)| work(x, y));
    });
}

/// Combines, from left to right, the results of `work` on pieces of `0..len`.
#[inline(always)]
pub fn reduce<T: Scalar, R: Send>(
    ctx: Ctx,
    len: usize,
    vectors: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
    combine: impl Fn(R, R) -> R,
) -> R {
    if !is_long::<T>(ctx, len, vectors) {
        return work(0..len);
    }
    out_of_line(move || {
        let (ctx, piece) = plan::<T>(ctx, len, vectors);
        let mut results: Vec<_> = (0..len.div_ceil(piece)).map(|_| None).collect();
        ctx.for_each_to_and_fro(results.iter_mut().enumerate(), |(index, result)| {
            *result = Some(work(index * piece..len.min((index + 1) * piece)));
        });
        results.into_iter().flatten().reduce(combine).expect("a long vector is not empty")
    })
}

/// Keeps the code for threads out of the way of short calls.
#[cold]
#[inline(never)]
pub fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::testing::contexts;

    #[test]
    fn one_thread_updates_a_long_vector_from_first_to_last_every_time() {
        let mut y = vec![0f64; 400_000];
        for ctx in contexts().iter().flat_map(|context| [context.ctx().sequential(); 2]) {
            let reached = Mutex::new(0);
            update(ctx, VecMut::from_slice(&mut y), 2, |_, range| {
                assert_eq!(std::mem::replace(&mut *reached.lock().unwrap(), range.end), range.start);
            });
            assert_eq!(reached.into_inner().unwrap(), y.len());
        }
    }
}
