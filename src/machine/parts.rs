//! The parts of a parallel loop or step, which the threads take by number.

use std::mem::MaybeUninit;
use std::sync::Mutex;

/// Each on a cache line of its own, so that threads take their parts without disturbing each other.
pub struct Parts<Part>(Vec<Slot<Part>>);

/// Padding is much quicker to allocate than alignment.
#[repr(C)]
struct Slot<Part>(Mutex<Option<Part>>, MaybeUninit<[u8; 64]>);

impl<Part> Parts<Part> {
    /// Makes room for the `expected` number at once, since an iterator seldom knows its length.
    pub fn new(parts: impl IntoIterator<Item = Part>, expected: usize) -> Self {
        let mut slots = Vec::with_capacity(expected);
        slots.extend(parts.into_iter().map(|part| Slot(Mutex::new(Some(part)), MaybeUninit::uninit())));
        Self(slots)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Runs `work` on a part, unless it has been taken.
    pub fn take(&self, index: usize, work: impl FnOnce(Part)) {
        if let Some(part) = self.0[index].0.lock().ok().and_then(|mut slot| slot.take()) {
            work(part);
        }
    }
}
