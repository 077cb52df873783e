//! Lets workers into a parallel region while it is open, and tells its owner when all have left.
//!
//! `tests/interleavings.rs` runs this file under loom.

use super::sync::AtomicU64;
use super::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Tells the regions that use one gate apart, so that a late worker cannot enter the wrong one.
pub type Epoch = u32;

const OPEN: u64 = 1 << 31;
const RELAYED: u64 = 1 << 30;
const INSIDE: u64 = RELAYED - 1;

/// The epoch in the high half; below it two flags and the number of workers inside.
#[derive(Default)]
#[repr(align(128))]
pub struct Gate(AtomicU64);

impl Gate {
    /// The gate must be closed and empty. Whoever enters sees what was written before.
    pub fn open(&self, epoch: Epoch) {
        self.0.store(u64::from(epoch) << 32 | OPEN, Release);
    }

    /// False if the region of that epoch has closed.
    pub fn enter(&self, epoch: Epoch) -> bool {
        let admit = |word: u64| (word & OPEN != 0 && word >> 32 == u64::from(epoch)).then_some(word + 1);
        self.0.fetch_update(Acquire, Relaxed, admit).is_ok()
    }

    /// True for the first to ask in each epoch, who must pass the invitation on to this gate's other workers.
    pub fn claim_relay(&self) -> bool {
        self.0.fetch_or(RELAYED, Relaxed) & RELAYED == 0
    }

    pub fn leave(&self) {
        self.0.fetch_sub(1, Release);
    }

    pub fn close(&self) {
        self.0.fetch_and(!OPEN, AcqRel);
    }

    /// Once this holds for a closed gate, the owner sees all that the workers wrote.
    pub fn is_empty(&self) -> bool {
        self.0.load(Acquire) & INSIDE == 0
    }
}
