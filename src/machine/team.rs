//! The process's one thread pool.
//!
//! Waking a sleeping rayon worker takes tens of microseconds, so workers linger in a job that
//! watches for the next parallel region. Nothing ever waits for a worker to *arrive*: a region is
//! open while its caller works, and whoever comes in time helps. A busy team, a forked child and
//! a system that refuses threads are thus all the same case, in which the caller works alone.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::float_mode::FloatMode;

/// The most threads that one call uses.
pub const MAX_THREADS: usize = 1024;
const LINGER: Duration = Duration::from_millis(1);
const SPINS_BEFORE_YIELD: u32 = 300;
const WORKER_STACK: usize = 1 << 20;

/// Cleared in a forked child, whose inherited team has no threads and may hold locks.
static TEAM: AtomicPtr<Team> = AtomicPtr::new(null_mut());

static LENDER: OnceLock<Runner> = OnceLock::new();

/// Does what [`run`] does.
pub type Runner = fn(usize, &(dyn Fn(usize) + Sync)) -> usize;

/// Makes a second copy of this code, such as the one in libtenon_mpi.so, use the first copy's threads.
pub fn borrow_from(lender: Runner) {
    LENDER.get_or_init(|| lender);
}

/// Runs `work(0)` here and `work(i)`, for distinct i below `threads`, on the workers that come in time.
///
/// Returns how many threads were invited. `work(0)` must be able to finish the job alone.
pub fn run(threads: usize, work: &(dyn Fn(usize) + Sync)) -> usize {
    if let Some(lender) = LENDER.get() {
        return lender(threads, work);
    }
    if threads > 1
        && let Ok(mut team) = team().try_lock()
        && let Some(crew) = team.hire(threads.min(MAX_THREADS) - 1)
    {
        return crew.run(threads - 1, work) + 1;
    }
    work(0);
    1
}

/// Waits for another thread: spinning at first, then giving way in case it needs this core.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    #[inline]
    pub fn pause(&mut self) {
        if self.is_yielding() {
            std::thread::yield_now();
        } else {
            self.0 += 1;
            std::hint::spin_loop();
        }
    }

    fn is_yielding(&self) -> bool {
        self.0 >= SPINS_BEFORE_YIELD
    }
}

type Team = Mutex<Roster>;

#[derive(Default)]
struct Roster {
    crew: Option<Crew>,
    /// The most workers ever asked for, so that a refusal is not tried again on every call.
    requested: usize,
}

fn team() -> &'static Team {
    extern "C" fn forget_team() {
        TEAM.store(null_mut(), Relaxed);
    }
    static WATCHING_FORKS: AtomicBool = AtomicBool::new(false);

    let mut team = TEAM.load(Acquire);
    if team.is_null() {
        // Racing threads may each register the handler; none goes on without it.
        if !WATCHING_FORKS.load(Acquire) {
            // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
            unsafe { libc::pthread_atfork(None, None, Some(forget_team)) };
            WATCHING_FORKS.store(true, Release);
        }
        let new = Box::into_raw(Box::default());
        team = TEAM.compare_exchange(null_mut(), new, AcqRel, Acquire).map_or_else(|winner| winner, |_| new);
    }
    // SAFETY: teams are leaked, so the pointer stays valid.
    unsafe { &*team }
}

impl Roster {
    /// A crew of at least `workers`, or the largest that the system allows.
    fn hire(&mut self, workers: usize) -> Option<&Crew> {
        if workers > self.requested {
            self.requested = workers;
            let present = self.crew.as_ref().map_or(0, |crew| crew.board.lingering.len());
            let sizes = std::iter::successors(Some(workers), |size| Some(size / 2));
            if let Some(crew) = sizes.take_while(|&size| size > present).find_map(Crew::start) {
                self.crew = Some(crew);
            }
        }
        self.crew.as_ref()
    }
}

struct Crew {
    pool: rayon::ThreadPool,
    board: Arc<Board>,
}

/// Where the caller posts a region and workers sign in and out.
#[repr(align(128))]
struct Board {
    /// The region's number, the `OPEN` bit, and how many workers are inside.
    door: AtomicU64,
    region: AtomicPtr<Region<'static>>,
    invited: AtomicUsize,
    /// Whether each worker has a lingering job.
    lingering: Box<[AtomicBool]>,
}

const OPEN: u64 = 1 << 15;
const INSIDE: u64 = OPEN - 1;
const NEXT_REGION: u64 = OPEN << 1;

struct Region<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    mode: FloatMode,
    panicked: AtomicBool,
}

impl Crew {
    fn start(workers: usize) -> Option<Self> {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(workers).stack_size(WORKER_STACK);
        let pool = with_signals_blocked(|| builder.thread_name(|index| format!("tenon-{}", index + 1)).build()).ok()?;
        let lingering = (0..workers).map(|_| AtomicBool::new(false)).collect();
        let board = Board { door: 0.into(), region: null_mut::<Region>().into(), invited: 0.into(), lingering };
        Some(Self { pool, board: Arc::new(board) })
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) -> usize {
        let board = &*self.board;
        let workers = workers.min(board.lingering.len());
        let region = Region { work, mode: FloatMode::current(), panicked: false.into() };
        board.region.store((&raw const region).cast_mut().cast(), Relaxed);
        board.invited.store(workers, Relaxed);
        board.door.fetch_add(NEXT_REGION + OPEN, SeqCst);
        let closing = Closing(board);
        for worker in 0..workers {
            if !board.lingering[worker].load(SeqCst) && !board.lingering[worker].swap(true, SeqCst) {
                let board = Arc::clone(&self.board);
                self.pool.spawn(move || board.linger(worker));
            }
        }
        work(0);
        drop(closing);
        assert!(!region.panicked.load(Relaxed), "a worker thread panicked");
        workers
    }
}

/// Closes the region and waits for those inside, even if the caller's share panics.
struct Closing<'a>(&'a Board);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        let mut door = self.0.door.fetch_sub(OPEN, AcqRel);
        let mut backoff = Backoff::default();
        while door & INSIDE != 0 {
            backoff.pause();
            door = self.0.door.load(Acquire);
        }
    }
}

impl Board {
    /// Helps with each region that invites `worker`, until none has come for a while.
    fn linger(&self, worker: usize) {
        let (mut served, mut backoff, mut idle_since) = (0, Backoff::default(), None);
        loop {
            let door = self.door.load(SeqCst);
            if self.invites(door, worker, served) {
                if self.door.compare_exchange_weak(door, door + 1, Acquire, Relaxed).is_ok() {
                    self.help(worker);
                    (served, backoff, idle_since) = (door / NEXT_REGION, Backoff::default(), None);
                }
            } else if backoff.is_yielding() && idle_since.get_or_insert_with(Instant::now).elapsed() > LINGER {
                self.lingering[worker].store(false, SeqCst);
                // A caller that saw us lingering just now has not spawned a successor.
                if !self.invites(self.door.load(SeqCst), worker, served) || self.lingering[worker].swap(true, SeqCst) {
                    return;
                }
            } else {
                backoff.pause();
            }
        }
    }

    fn invites(&self, door: u64, worker: usize, served: u64) -> bool {
        door & OPEN != 0 && door / NEXT_REGION != served && worker < self.invited.load(Relaxed)
    }

    fn help(&self, worker: usize) {
        // SAFETY: we signed in while the door was open, and the caller keeps its region alive until we sign out.
        let region = unsafe { &*self.region.load(Relaxed) };
        region.mode.adopt();
        if catch_unwind(AssertUnwindSafe(|| (region.work)(worker + 1))).is_err() {
            region.panicked.store(true, Relaxed);
        }
        self.door.fetch_sub(1, Release);
    }
}

/// Threads started by `start` leave the host's asynchronous signals to the host's own threads.
pub fn with_signals_blocked<R>(start: impl FnOnce() -> R) -> R {
    // SAFETY: the sets are plain data that outlive the calls, and the old mask is put back.
    unsafe {
        let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGPROF] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        started
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_worker_joins_a_region_at_most_once() {
        for round in 0..2000 {
            let threads = 2 + round % 3;
            let visits = [const { AtomicUsize::new(0) }; 4];
            run(threads, &|worker| _ = visits[worker].fetch_add(1, Relaxed));
            let visits = visits.map(AtomicUsize::into_inner);
            assert!(visits[0] == 1 && visits.iter().all(|&count| count <= 1), "{visits:?}");
            assert!(visits[threads..].iter().all(|&count| count == 0), "{visits:?}");
        }
    }

    #[test]
    fn a_worker_comes_even_after_it_has_gone_to_sleep() {
        for _ in 0..3 {
            let came = AtomicBool::new(false);
            let work = |worker| {
                came.fetch_or(worker == 1, Relaxed);
                std::thread::sleep(LINGER);
            };
            // Other tests may hold the team for a while, and then no worker is invited.
            assert!((0..300_000).any(|_| run(2, &work) == 2 && came.load(Relaxed)));
            std::thread::sleep(3 * LINGER);
        }
    }

    #[test]
    fn a_region_inside_a_region_runs_alone() {
        let inner = AtomicUsize::new(0);
        if run(2, &|_| _ = inner.fetch_max(run(2, &|_| {}), Relaxed)) == 2 {
            assert_eq!(inner.into_inner(), 1);
        }
    }
}
