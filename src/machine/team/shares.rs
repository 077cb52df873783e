//! Deals numbered blocks to threads: a contiguous run each, with stealing at the end.
//!
//! `tests/interleavings.rs` runs this file under loom.

use super::sync::AtomicU64;
use super::sync::Ordering::Relaxed;

/// A run's first and past-the-last block, in the low and high half.
#[repr(align(64))]
struct Run(AtomicU64);

/// The blocks `0..count` that nobody has claimed yet.
pub struct Shares(Vec<Run>);

impl Shares {
    pub fn new(count: usize, threads: usize) -> Self {
        let count = u64::from(u32::try_from(count).expect("fewer than 2^32 blocks"));
        let edge = |run: usize| (count * run as u64).div_ceil(threads as u64);
        Self((0..threads).map(|run| Run(AtomicU64::new(edge(run) | edge(run + 1) << 32))).collect())
    }

    /// The next block of `worker`'s own run.
    #[inline]
    pub fn claim(&self, worker: usize) -> Option<usize> {
        let before = self.0[worker].0.fetch_update(Relaxed, Relaxed, |run| has_blocks(run).then(|| run + 1)).ok()?;
        Some(before as u32 as usize)
    }

    #[inline]
    pub fn has_blocks(&self, worker: usize) -> bool {
        has_blocks(self.0[worker].0.load(Relaxed))
    }

    /// The last block of `victim`'s run.
    #[inline]
    pub fn steal(&self, victim: usize) -> Option<usize> {
        let shrink = |run| has_blocks(run).then(|| run - (1 << 32));
        Some((self.0[victim].0.fetch_update(Relaxed, Relaxed, shrink).ok()? >> 32) as usize - 1)
    }
}

#[inline]
fn has_blocks(run: u64) -> bool {
    run & u64::from(u32::MAX) < run >> 32
}
