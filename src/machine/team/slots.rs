//! The team's memory: a slot for each worker and each calling thread, and each thread's place among them.

use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
use std::thread::Thread;

use once_cell::race::OnceBox;

use super::MAX_THREADS;
use super::latch::Latch;
use super::mailbox::Mailbox;
use crate::machine::Layout;

/// More calling threads than this at once get no workers.
const MAX_CALLERS: usize = u64::BITS as usize;
/// Enough to halve the largest team down to one thread, with a loop at each end.
const MAX_DEPTH: usize = 12;
/// A region's workers enter by this many latches at most.
pub const GATES: usize = 16;

/// Cleared in a forked child, whose inherited team has no threads.
static PROCESS: AtomicPtr<Process> = AtomicPtr::new(null_mut());

thread_local! {
    /// `None` outside all regions.
    static PLACE: Cell<Option<Place>> = const { Cell::new(None) };
}

pub struct Process {
    pub layout: Layout,
    /// Has threads of its own.
    pub own: Team,
    /// Its slots are for the host's threads.
    pub hosted: Team,
}

impl Process {
    #[inline]
    pub fn get() -> &'static Self {
        let known = PROCESS.load(Acquire);
        // SAFETY: what `PROCESS` points to is leaked.
        unsafe { &*if known.is_null() { Self::start() } else { known } }
    }

    #[cold]
    fn start() -> *mut Self {
        extern "C" fn forget() {
            PROCESS.store(null_mut(), Relaxed);
        }
        static WATCHING_FORKS: AtomicBool = AtomicBool::new(false);
        // Racing threads may each register the handler; none goes on without it.
        if !WATCHING_FORKS.load(Acquire) {
            // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
            unsafe { libc::pthread_atfork(None, None, Some(forget)) };
            WATCHING_FORKS.store(true, Release);
        }
        let layout = Layout::of(super::allowed_cpus());
        let new = Box::into_raw(Box::new(Self { layout, own: Team::new(true), hosted: Team::new(false) }));
        PROCESS.compare_exchange(null_mut(), new, AcqRel, Acquire).map_or_else(|winner| winner, |_| new)
    }
}

/// Workers have the first slots, in the order of the machine's [`Layout`]. Callers have the rest.
pub struct Team {
    slots: Box<[OnceBox<Slot>]>,
    /// A bit for each caller's slot that is taken.
    callers: AtomicU64,
    pub starts_threads: bool,
    pub started: AtomicUsize,
}

#[derive(Default)]
pub struct Slot {
    pub mailbox: Mailbox,
    pub offers: Offers,
    pub latches_by_depth: [OnceBox<RegionLatches>; MAX_DEPTH],
    pub thread: OnceLock<Thread>,
}

/// What idle workers watch. They are apart from the mailbox, which its worker polls.
#[derive(Default)]
#[repr(align(128))]
pub struct Offers {
    /// An invitation for anyone who is idle, or zero.
    pub offer: AtomicU64,
    /// The place in program order of the task that the offer is part of.
    pub task: AtomicUsize,
    /// Whether more urgent regions are about to follow.
    pub is_holding: AtomicBool,
}

/// Where the workers find a region, which itself lives on its owner's stack.
#[derive(Default)]
pub struct RegionLatches {
    pub latches: [Latch; GATES],
    pub epoch: AtomicU32,
}

impl Team {
    fn new(starts_threads: bool) -> Self {
        let slots = (0..MAX_THREADS + MAX_CALLERS).map(|_| OnceBox::new()).collect();
        Self { slots, callers: 0.into(), starts_threads, started: 0.into() }
    }

    #[inline]
    pub fn slot(&self, index: usize) -> &Slot {
        self.slots[index].get_or_init(Box::default)
    }

    /// Admits a caller that wants `threads` threads on `cores` cores. Concurrent callers divide the workers.
    pub fn admit(&'static self, threads: usize, cores: usize) -> Option<Caller> {
        let lowest_free = |taken: u64| Some(taken | taken.checked_add(1)?);
        let others = self.callers.fetch_update(Acquire, Relaxed, lowest_free).ok()?;
        let (rank, callers) = (others.trailing_ones() as usize, others.count_ones() as usize + 1);
        let workers = threads.max(cores).min(MAX_THREADS).saturating_sub(callers);
        let [first, end] = [rank, rank + 1].map(|rank| rank * workers / callers);
        Some(Caller { team: self, slot: MAX_THREADS + rank, helpers: Workers { first, len: end - first } })
    }

    /// As `admit`, but only if there is no other caller.
    pub fn admit_alone(&'static self, threads: usize) -> Option<Caller> {
        self.callers.compare_exchange(0, 1, Acquire, Relaxed).ok()?;
        Some(Caller { team: self, slot: MAX_THREADS, helpers: Workers { first: 0, len: threads - 1 } })
    }
}

/// A calling thread's slot, until this is dropped.
pub struct Caller {
    team: &'static Team,
    slot: usize,
    helpers: Workers,
}

impl Caller {
    pub fn place(&self) -> Place {
        Place { helpers: self.helpers, ..Place::alone(self.team, self.slot) }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.team.callers.fetch_and(!(1 << (self.slot - MAX_THREADS)), Release);
    }
}

/// Consecutive slots.
#[derive(Clone, Copy, Debug)]
pub struct Workers {
    pub first: usize,
    pub len: usize,
}

/// Where a thread sits, and whom it may invite.
#[derive(Clone, Copy)]
pub struct Place {
    pub team: &'static Team,
    pub slot: usize,
    /// How many regions it has open.
    pub depth: usize,
    /// Its sub-team.
    pub helpers: Workers,
    /// The owner's slot and the workers of the innermost region that it is in.
    pub peers: (usize, Workers),
    /// Whether it is in an urgent region, where it must not stop for another: the two could wait for each other.
    pub is_urgent: bool,
    /// Whether workers stay in the cache groups of their slots.
    pub is_bound: bool,
}

impl Place {
    pub fn alone(team: &'static Team, slot: usize) -> Self {
        let helpers = Workers { first: 0, len: 0 };
        Self { team, slot, depth: 0, helpers, peers: (slot, helpers), is_urgent: false, is_bound: false }
    }

    #[inline]
    pub fn current() -> Option<Self> {
        PLACE.get()
    }

    /// Runs `work` with this as the thread's place.
    #[inline]
    pub fn occupy<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Place>);
        impl Drop for Restore {
            fn drop(&mut self) {
                PLACE.set(self.0);
            }
        }
        let _restore = Restore(PLACE.replace(Some(self)));
        work()
    }

    #[inline]
    pub fn own_slot(&self) -> &'static Slot {
        self.team.slot(self.slot)
    }

    /// Its number among its peers, of which the owner is 0.
    pub fn rank(&self) -> usize {
        if self.slot == self.peers.0 { 0 } else { self.slot + 1 - self.peers.1.first }
    }

    pub fn peer(&self, rank: usize) -> &'static Slot {
        self.team.slot(if rank == 0 { self.peers.0 } else { self.peers.1.first + rank - 1 })
    }
}
