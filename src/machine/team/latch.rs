//! Lets workers into a parallel region while it is open, and tells its owner when all have left.
//!
//! `tests/interleavings.rs` runs this file under loom.

use super::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::sync::{AtomicU64, AtomicUsize};

/// Tells the regions that use one latch apart, so that a late worker cannot enter the wrong one.
pub type Epoch = u32;

const OPEN: u64 = 1 << 31;
const RELAYED: u64 = 1 << 30;
const INSIDE: u64 = RELAYED - 1;

#[derive(Default)]
#[repr(align(128))]
pub struct Latch {
    /// The epoch in the high half; below it two flags and the number of workers inside.
    state: AtomicU64,
    region: AtomicUsize,
}

impl Latch {
    /// The latch must be closed and empty. Whoever enters sees what was written before.
    pub fn open(&self, epoch: Epoch, region: usize) {
        self.region.store(region, Relaxed);
        self.state.store(u64::from(epoch) << 32 | OPEN, Release);
    }

    /// The address of the region of that epoch, unless it has closed.
    pub fn enter(&self, epoch: Epoch) -> Option<usize> {
        // A guess fetches the cache line once, where a load before the exchange would fetch it twice.
        let opened = u64::from(epoch) << 32 | OPEN;
        let mut state = opened;
        while let Err(found) = self.state.compare_exchange(state, state + 1, Acquire, Relaxed) {
            state = Some(found).filter(|found| found & !(RELAYED | INSIDE) == opened)?;
        }
        Some(self.region.load(Relaxed))
    }

    /// True for the first to ask in each epoch, who must pass the invitation on to this latch's other workers.
    pub fn claim_relay(&self) -> bool {
        self.state.fetch_or(RELAYED, Relaxed) & RELAYED == 0
    }

    pub fn leave(&self) {
        self.state.fetch_sub(1, Release);
    }

    pub fn close(&self) {
        self.state.fetch_and(!OPEN, AcqRel);
    }

    /// Once this holds for a closed latch, the owner sees all that the workers wrote.
    pub fn is_empty(&self) -> bool {
        self.state.load(Acquire) & INSIDE == 0
    }
}
