//! The word through which a worker is invited, started and woken. A new invitation replaces one that is unread.
//!
//! `tests/interleavings.rs` runs this file under loom.

use super::sync::Ordering::{AcqRel, Acquire, Relaxed};
use super::sync::{AtomicBool, AtomicU64};

const UNSTARTED: u64 = 0;
const ASLEEP: u64 = 1;
/// Every message has this bit, which no state has.
pub const MESSAGE: u64 = 1 << 63;

/// What the sender of a message found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient {
    /// The sender must start the thread.
    Unstarted,
    /// The sender must unpark the thread.
    Asleep,
    Awake,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Mailbox {
    word: AtomicU64,
    reader: Reader,
}

/// What only the worker writes. On a line of its own, so that reading a message costs one transfer and not two.
#[derive(Default)]
#[repr(align(128))]
struct Reader {
    last_taken: AtomicU64,
    is_idle: AtomicBool,
}

impl Mailbox {
    /// A message must differ from the one before.
    pub fn send(&self, message: u64) -> Recipient {
        match self.word.swap(message | MESSAGE, AcqRel) {
            UNSTARTED => Recipient::Unstarted,
            ASLEEP => Recipient::Asleep,
            _ => Recipient::Awake,
        }
    }

    /// Whether an awake worker is likely to look soon.
    pub fn is_watched(&self) -> bool {
        self.reader.is_idle.load(Relaxed)
    }

    /// The latest message, unless it has been taken.
    #[inline]
    pub fn peek(&self) -> Option<u64> {
        Some(self.word.load(Acquire))
            .filter(|&word| word & MESSAGE != 0 && word != self.reader.last_taken.load(Relaxed))
    }

    #[inline]
    pub fn take(&self, message: u64) {
        self.reader.last_taken.store(message, Relaxed);
        self.reader.is_idle.store(false, Relaxed);
    }

    #[inline]
    pub fn become_idle(&self) {
        self.reader.is_idle.store(true, Relaxed);
    }

    /// Calls `park` until there is a new message.
    pub fn sleep(&self, mut park: impl FnMut()) {
        if self.word.compare_exchange(self.reader.last_taken.load(Relaxed), ASLEEP, AcqRel, Relaxed).is_ok() {
            while self.word.load(Acquire) == ASLEEP {
                park();
            }
        }
    }
}
