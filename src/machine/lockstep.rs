//! Thousands of short parallel steps inside one region.
//!
//! A step of a reduction lasts microseconds, and its data lies in the cache of whoever had it in the step before. So
//! part i of every step is member i's, and the leader waits for that member in place of stealing. It does the part
//! itself only if the member is absent or late, and can thus finish alone.
//!
//! `tests/interleavings.rs` runs this file under loom.

use std::ptr::null_mut;
use std::time::Duration;

use super::parts::Parts;
use super::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::sync::{AtomicBool, AtomicPtr, AtomicU64};
use super::team::{MAX_THREADS, Work, is_recalled};
use super::{Instant, hint, thread};

/// A member that has not begun its part after this long has probably lost its core.
const PATIENCE: Duration = Duration::from_micros(100);
/// A step is announced as its number times this, plus its number of parts.
const STEP: u64 = 2 * MAX_THREADS as u64;
const CLOSED: u64 = u64::MAX;

/// How often one of a pair looks before it begins to give way.
const PAIR_SPINS: u32 = 300;
/// A larger team is likely to share cores, and then the thread that is awaited may need this very one. So its threads
/// give way this long after the start of a step, which is about when the shortest steps end.
const SHORT_STEP: Duration = Duration::from_micros(6);

/// The wait for the end of a step that starts now.
enum Wait {
    Spins(u32),
    Since(Instant),
}

impl Wait {
    fn new(threads: usize) -> Self {
        if threads > 2 { Self::Since(Instant::now()) } else { Self::Spins(PAIR_SPINS) }
    }

    fn pause(&mut self) {
        match self {
            Self::Since(start) if start.elapsed() > SHORT_STEP => *self = Self::Spins(0),
            Self::Since(_) => hint::spin_loop(),
            Self::Spins(0) => thread::yield_now(),
            Self::Spins(left) => {
                *left -= 1;
                hint::spin_loop();
            }
        }
    }
}

/// What the leader and the members share.
#[repr(align(128))]
pub struct Barrier {
    step: AtomicU64,
    work: AtomicPtr<Work<'static>>,
    members: Vec<Member>,
}

#[derive(Default)]
#[repr(align(128))]
struct Member {
    is_present: AtomicBool,
    /// The last steps in which this state's part was begun, and finished.
    claimed: AtomicU64,
    done: AtomicU64,
}

impl Member {
    fn claim(&self, step: u64) -> Option<Claim<'_>> {
        (self.claimed.fetch_max(step, AcqRel) < step).then(|| Claim { state: self, step })
    }
}

/// Dropping it reports the part as done, even after a panic.
struct Claim<'a> {
    state: &'a Member,
    step: u64,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.state.done.store(self.step, Release);
    }
}

impl Barrier {
    pub fn new(threads: usize) -> Self {
        let members = (0..threads.min(MAX_THREADS)).map(|_| Member::default()).collect();
        Self { step: 0.into(), work: null_mut::<Work>().into(), members }
    }

    /// The right to announce steps, which is given once. Dropping it dismisses the members.
    pub fn lead(&self) -> Lockstep<'_> {
        assert!(!self.members[0].is_present.swap(true, Relaxed), "a barrier has one leader");
        Lockstep { barrier: Some(self) }
    }

    /// Does part `member` of each step, until the leader has finished or another caller needs this worker.
    pub fn follow(&self, member: usize) {
        let (state, mut seen, mut wait) = (&self.members[member], 0, Wait::new(self.members.len()));
        loop {
            let step = self.step.load(Acquire);
            if step == CLOSED || is_recalled(member) {
                return state.is_present.store(false, Relaxed);
            }
            if step == seen {
                wait.pause();
                continue;
            }
            seen = step;
            state.is_present.store(true, Relaxed);
            wait = Wait::new(self.members.len());
            if (1..step % STEP).contains(&(member as u64))
                && let Some(_claim) = state.claim(step)
            {
                // SAFETY: the leader stays in a step until all its parts are claimed, so this claim is for the current
                // one. It keeps the work alive until the claim is dropped.
                unsafe { (*self.work.load(Relaxed))(member) };
            }
        }
    }
}

/// The leader's hold on its members.
pub struct Lockstep<'a> {
    barrier: Option<&'a Barrier>,
}

impl Lockstep<'_> {
    pub const fn alone() -> Self {
        Self { barrier: None }
    }

    /// The most parts in a step.
    #[inline]
    pub fn threads(&self) -> usize {
        self.barrier.map_or(1, |barrier| barrier.members.len())
    }

    /// One step: runs `work` on each part, and returns when all are done.
    #[inline]
    pub fn step<Part: Send>(&mut self, parts: impl IntoIterator<Item = Part>, work: impl Fn(Part) + Sync) {
        let parts = parts.into_iter();
        let Some(barrier) = self.barrier.filter(|_| parts.size_hint().1 != Some(1)) else {
            return parts.for_each(work);
        };
        let parts = Parts::new(parts, barrier.members.len());
        run(barrier, parts.count(), &|index| parts.take(index, &work));
    }
}

impl Drop for Lockstep<'_> {
    fn drop(&mut self) {
        self.barrier.iter().for_each(|barrier| barrier.step.store(CLOSED, Release));
    }
}

fn run(barrier: &Barrier, count: usize, work: Work) {
    if count == 0 {
        return;
    }
    let (members, step) = (&barrier.members[1..count], (barrier.step.load(Relaxed) / STEP + 1) * STEP + count as u64);
    barrier.work.store((&raw const work).cast_mut().cast(), Relaxed);
    barrier.step.store(step, Release);
    let _ending = Ending { members, step };
    let (mut wait, mut since) = (Wait::new(barrier.members.len()), None);
    work(0);
    let take_over = |state: &Member, part: usize| state.claim(step).map(|_claim| work(part)).is_some();
    for (state, part) in members.iter().zip(1..).filter(|(state, _)| !state.is_present.load(Relaxed)) {
        take_over(state, part);
    }
    for (state, part) in members.iter().zip(1..) {
        while state.done.load(Acquire) != step {
            let is_late =
                state.claimed.load(Relaxed) != step && since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
            if is_late && take_over(state, part) {
                state.is_present.store(false, Relaxed);
            } else {
                wait.pause();
            }
        }
    }
}

/// Keeps a step's work alive while a member may use it, even if the leader's own part panics.
struct Ending<'a> {
    members: &'a [Member],
    step: u64,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        let mut wait = Wait::Spins(0);
        for state in self.members {
            while state.done.load(Acquire) != self.step && state.claim(self.step).is_none() {
                wait.pause();
            }
        }
    }
}
