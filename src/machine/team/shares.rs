//! Deals numbered blocks to threads: a contiguous run each, with stealing at the end.
//!
//! `tests/interleavings.rs` runs this file under loom.

use super::sync::AtomicU64;
use super::sync::Ordering::Relaxed;

/// A run's first and past-the-last block, in the low and high half.
type Run = AtomicU64;

/// One to a cache line.
#[repr(C)]
struct Padded(Run, [u64; 7]);

/// The blocks `0..count` that nobody has claimed yet.
pub struct Shares {
    /// A pair's runs share a cache line, which spares an allocation and costs no more transfers.
    pair: [Run; 2],
    many: Vec<Padded>,
}

impl Shares {
    pub fn new(count: usize, threads: usize) -> Self {
        let count = u64::from(u32::try_from(count).expect("fewer than 2^32 blocks"));
        let edge = |run: usize| count.min((count * run as u64).div_ceil(threads as u64));
        let run = |run: usize| Run::new(edge(run) | edge(run + 1) << 32);
        let many =
            if threads > 2 { (0..threads).map(|index| Padded(run(index), [0; 7])).collect() } else { Vec::new() };
        Self { pair: [0, 1].map(run), many }
    }

    #[inline]
    fn run(&self, worker: usize) -> &Run {
        if self.many.is_empty() { &self.pair[worker] } else { &self.many[worker].0 }
    }

    /// The next block of `worker`'s own run.
    #[inline]
    pub fn claim(&self, worker: usize) -> Option<usize> {
        let before = self.run(worker).fetch_update(Relaxed, Relaxed, |run| has_blocks(run).then(|| run + 1)).ok()?;
        Some(before as u32 as usize)
    }

    #[inline]
    pub fn has_blocks(&self, worker: usize) -> bool {
        has_blocks(self.run(worker).load(Relaxed))
    }

    /// The last block of `victim`'s run.
    #[inline]
    pub fn steal(&self, victim: usize) -> Option<usize> {
        let shrink = |run| has_blocks(run).then(|| run - (1 << 32));
        Some((self.run(victim).fetch_update(Relaxed, Relaxed, shrink).ok()? >> 32) as usize - 1)
    }
}

#[inline]
fn has_blocks(run: u64) -> bool {
    run & u64::from(u32::MAX) < run >> 32
}
