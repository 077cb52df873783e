//! Counts down the tasks that something waits for.
//!
//! `tests/interleavings.rs` runs this file under loom.

use super::sync::AtomicUsize;
use super::sync::Ordering::{AcqRel, Relaxed};

const BROKEN: usize = 1 << (usize::BITS - 1);

pub struct Countdown(AtomicUsize);

impl Countdown {
    pub fn new(count: usize) -> Self {
        Self(AtomicUsize::new(count))
    }

    /// One of the tasks has ended. The last to say so hears whether any broke down, and sees all that they wrote.
    #[inline]
    pub fn arrive(&self, is_broken: bool) -> Option<bool> {
        if is_broken {
            self.0.fetch_or(BROKEN, Relaxed);
        }
        let before = self.0.fetch_sub(1, AcqRel);
        (before & !BROKEN == 1).then_some(before & BROKEN != 0)
    }
}
