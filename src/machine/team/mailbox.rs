//! The word through which a worker is invited, started and woken. A new invitation replaces one that is unread.
//!
//! `tests/interleavings.rs` runs this file under loom.

use super::sync::AtomicU64;
use super::sync::Ordering::{AcqRel, Acquire, Relaxed};

const UNSTARTED: u64 = 0;
const IDLE: u64 = 1;
const ASLEEP: u64 = 2;
const BUSY: u64 = 3;
/// Every message has this bit, which no state has.
pub const MESSAGE: u64 = 1 << 63;

/// What the sender of a message found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient {
    /// The sender must start the thread.
    Unstarted,
    /// The sender must unpark the thread.
    Asleep,
    Idle,
    /// It may not look for a long time.
    Busy,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Mailbox(AtomicU64);

impl Mailbox {
    pub fn send(&self, message: u64) -> Recipient {
        match self.0.swap(message | MESSAGE, AcqRel) {
            UNSTARTED => Recipient::Unstarted,
            ASLEEP => Recipient::Asleep,
            IDLE => Recipient::Idle,
            _ => Recipient::Busy,
        }
    }

    #[inline]
    pub fn peek(&self) -> Option<u64> {
        Some(self.0.load(Relaxed)).filter(|word| word & MESSAGE != 0)
    }

    /// Takes `message`, which `peek` gave, unless another has replaced it. The worker is then busy.
    pub fn take(&self, message: u64) -> bool {
        self.0.compare_exchange(message, BUSY, Acquire, Relaxed).is_ok()
    }

    pub fn become_idle(&self) {
        let _ = self.0.compare_exchange(BUSY, IDLE, Relaxed, Relaxed);
    }

    /// Calls `park` until an idle worker has a message.
    pub fn sleep(&self, mut park: impl FnMut()) {
        if self.0.compare_exchange(IDLE, ASLEEP, AcqRel, Relaxed).is_ok() {
            while self.0.load(Acquire) == ASLEEP {
                park();
            }
        }
    }
}
