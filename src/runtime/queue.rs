//! One worker's ready tasks, by rank.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::Relaxed};

use super::TaskId;
use crate::device::spin_lock;

type Heap = BinaryHeap<(i64, Reverse<TaskId>)>;

const PORTABLE: usize = 0;
const HOST_ONLY: usize = 1;

/// Tasks that devices cannot run are kept apart, so that a device need not search past them.
#[derive(Default)]
#[repr(align(128))]
pub struct Queue {
    heaps: Mutex<[Heap; 2]>,
    /// So that a thief sees an empty queue without taking its lock.
    lens: [AtomicUsize; 2],
    /// The highest rank in it, if it is not empty.
    top: AtomicI64,
    /// Whether its worker is there. One that is not may never come.
    pub is_attended: AtomicBool,
}

impl Queue {
    #[inline]
    pub fn len(&self, for_core: bool) -> usize {
        self.lens[PORTABLE].load(Relaxed) + if for_core { self.lens[HOST_ONLY].load(Relaxed) } else { 0 }
    }

    /// The rank of the task that a core would get.
    #[inline]
    pub fn top(&self) -> Option<i64> {
        (self.len(true) > 0).then(|| self.top.load(Relaxed))
    }

    fn publish(&self, heaps: &[Heap; 2], kind: usize) {
        self.top.store(heaps[PORTABLE].peek().max(heaps[HOST_ONLY].peek()).map_or(0, |&(rank, _)| rank), Relaxed);
        self.lens[kind].store(heaps[kind].len(), Relaxed);
    }

    pub fn push(&self, task: TaskId, rank: i64, is_portable: bool) {
        let (mut heaps, kind) = (spin_lock(&self.heaps), if is_portable { PORTABLE } else { HOST_ONLY });
        heaps[kind].push((rank, Reverse(task)));
        self.publish(&heaps, kind);
    }

    #[inline]
    pub fn pop(&self, for_core: bool) -> Option<TaskId> {
        let mut heaps = (self.len(for_core) > 0).then(|| spin_lock(&self.heaps))?;
        let kind = if for_core && heaps[HOST_ONLY].peek() > heaps[PORTABLE].peek() { HOST_ONLY } else { PORTABLE };
        let (_, Reverse(task)) = heaps[kind].pop()?;
        self.publish(&heaps, kind);
        Some(task)
    }
}
