//! The process's one team of worker threads.
//!
//! A thread opens a parallel *region* and sends an invitation to each worker's mailbox. Nothing ever waits for a worker
//! to arrive: the region is open while its owner works, and whoever comes in time helps. Busy workers, a forked
//! child and a system that refuses threads are thus all the same case, in which the owner does more itself.
//!
//! Workers sit in the order of the machine's caches, so a *sub-team*, a run of slots, is close together.

mod invitation;
mod latch;
mod mailbox;
mod region;
mod shares;
mod slots;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::OnceLock;
use std::sync::atomic as sync;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use once_cell::race::OnceRef;

use self::invitation::Invitation;
use self::shares::Shares;
use self::slots::{Place, Process, Workers};
pub use self::worker::{started_workers, with_signals_blocked};
use super::{Cpus, Layout, nearest_first};

/// The most threads that one call uses.
pub const MAX_THREADS: usize = 1024;
/// How long a waiting thread spins before it gives way. The spin instruction's own length differs tenfold by processor.
const SPINNING: Duration = Duration::from_micros(5);
/// How long the members of a loop have to come for their blocks.
const PATIENCE: Duration = Duration::from_micros(20);

/// What each member of a region runs, given its number. The owner's is 0.
pub type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// Does what [`run`] does.
pub type Runner = fn(usize, Work) -> usize;

static SHARED_TEAM: OnceLock<Runner> = OnceLock::new();
static HOST: OnceRef<Host> = OnceRef::new();

/// The program's own threading.
pub struct Host {
    /// The CPUs that its threads are bound to, if they are.
    pub places: fn() -> Option<Cpus>,
    /// The size of its team, if that should do our work in place of our own workers.
    pub team_size: fn() -> Option<usize>,
    /// Runs the work once on each thread of that team.
    pub run: fn(Work),
}

pub fn introduce(host: &'static Host) {
    let _ = HOST.set(host);
}

/// Makes a second copy of this code, such as the one in libtenon_mpi.so, use the first copy's threads.
pub fn borrow_from(runner: Runner) {
    SHARED_TEAM.get_or_init(|| runner);
}

/// The CPUs that the program was given. One thread's mask does not tell, since the program may have pinned that thread.
pub fn allowed_cpus() -> Cpus {
    let places = HOST.get().and_then(|host| (host.places)());
    places.unwrap_or_else(|| Cpus::of_this_thread() | Cpus::of_main_thread())
}

/// How those CPUs were arranged when threads were first wanted.
pub fn layout() -> &'static Layout {
    &Process::get().layout
}

#[derive(Clone, Copy)]
struct Request {
    members: usize,
    /// Those beyond the members make up the members' sub-teams.
    threads: usize,
    /// Whether a worker that leaves for another region may come back.
    is_resumable: bool,
}

/// Runs `work(0)` here and `work(i)`, for distinct i below `threads`, on the workers that come in time.
///
/// Returns how many threads were invited. `work(0)` must be able to finish the job alone.
pub fn run(threads: usize, work: Work) -> usize {
    open(Request { members: threads, threads, is_resumable: false }, work)
}

/// As [`run`], for work that asks [`is_recalled`] between its steps. A worker that left may call `work(i)` again.
pub fn run_resumable(threads: usize, work: Work) -> usize {
    open(Request { members: threads, threads, is_resumable: true }, work)
}

/// Runs `work(index)` for each index below `count`, on `members` threads that divide `threads` into sub-teams.
///
/// Each member starts on a contiguous run of its own, and then steals from its nearest neighbours.
pub fn deal(count: usize, members: usize, threads: usize, work: Work) -> usize {
    let shares = Shares::new(count, members);
    open(Request { members, threads, is_resumable: true }, &|member| {
        let start = (members > 2).then(Instant::now);
        while let Some(index) = shares.claim(member) {
            work(index);
            if is_recalled(member) {
                return;
            }
        }
        // In a short loop of a large team, a member with blocks left is on its way, and its cache has their data.
        let is_early = || start.is_some_and(|start| start.elapsed() < PATIENCE);
        if member > 0 && is_early() {
            return;
        }
        let mut backoff = Backoff::default();
        for victim in victims(member, members) {
            while shares.has_blocks(victim) && !is_recalled(member) {
                if is_early() {
                    backoff.pause();
                    continue;
                }
                // The victim may be waiting for this very core.
                start.inspect(|_| std::thread::yield_now());
                shares.steal(victim).into_iter().for_each(work);
            }
        }
    })
}

/// The other members of a region, those that share a cache with `member` first.
pub fn victims(member: usize, members: usize) -> impl Iterator<Item = usize> {
    nearest_first(member, members, if members > 2 { layout().group_size() } else { members })
}

fn open(request: Request, work: Work) -> usize {
    if request.members <= 1 {
        work(0);
        return 1;
    }
    if let Some(runner) = SHARED_TEAM.get() {
        return runner(request.members, work);
    }
    if let Some(place) = Place::current() {
        return region::run(place, request, work);
    }
    let process = Process::get();
    if let Some(invited) = HOST.get().and_then(|host| open_on_host(host, process, request, work)) {
        return invited;
    }
    let cores = process.layout.cores();
    let Some(caller) = process.own.admit(request.threads, cores) else {
        work(0);
        return 1;
    };
    // A smaller team is not bound: other processes may run on the same CPUs, and all would crowd the first ones.
    region::run(Place { is_bound: request.threads >= cores, ..caller.place() }, request, work)
}

/// The host's threads spin between their own regions, so ours would have to fight them for the cores.
fn open_on_host(host: &Host, process: &'static Process, request: Request, work: Work) -> Option<usize> {
    let size = (host.team_size)().filter(|&size| size >= request.threads)?.min(MAX_THREADS);
    let (caller, invited) = (process.hosted.admit_alone(size)?, OnceLock::new());
    (host.run)(&|thread| match thread {
        0 => _ = invited.set(region::run(caller.place(), request, work)),
        _ if thread >= request.threads.min(size) => {}
        _ => worker::serve_until(Place::alone(&process.hosted, thread - 1), || invited.get().is_some()),
    });
    invited.into_inner()
}

/// For a member between two steps. It serves any urgent region, and gives true if it should leave for another caller's.
#[inline]
pub fn is_recalled(member: usize) -> bool {
    let Some(place) = Place::current().filter(|place| !place.is_urgent) else { return false };
    let Some(message) = place.own_slot().mailbox.peek() else { return false };
    if Invitation::decode(message).is_urgent {
        worker::attend_urgent(place);
        return false;
    }
    member > 0
}

/// For a member of a region. Runs `work` with up to `threads` of its nearest peers as its sub-team.
///
/// They put their own work aside at its next step, and stay until `work` ends.
pub fn hold<R>(threads: usize, work: impl FnOnce() -> R) -> R {
    let Some(place) = Place::current().filter(|_| threads > 1) else { return work() };
    let (rank, Workers { first, len }) = (place.rank(), place.peers.1);
    let (before, after) = (rank.saturating_sub(1).min(threads - 1), (len - rank).min(threads - 1));
    let helpers = if after >= before {
        Workers { first: first + rank, len: after }
    } else {
        Workers { first: first + rank - 1 - before, len: before }
    };
    struct Release(&'static AtomicBool);
    impl Drop for Release {
        fn drop(&mut self) {
            self.0.store(false, Relaxed);
        }
    }
    let release = Release(&place.own_slot().offers.is_holding);
    release.0.store(true, Relaxed);
    Place { helpers, is_urgent: true, ..place }.occupy(work)
}

/// For a member of a region. Runs `work(0)`, and meanwhile lets peers that call [`help_a_peer`] run `work(1)`.
pub fn offer(work: Work) {
    Place::current().map_or_else(|| work(0), |place| region::offer(place, work));
}

/// Marks this member's offers, until further notice, as parts of the task with this place in program order.
pub fn begin_task(task: usize) {
    Place::current().inspect(|place| place.own_slot().offers.task.store(task, Relaxed));
}

/// For a member between tasks. Takes up the [`offer`] of the earliest task if that `is_worth` it, or else gives false.
pub fn help_a_peer(is_worth: impl Fn(usize) -> bool) -> bool {
    Place::current().is_some_and(|place| {
        let offers = (0..=place.peers.1.len).map(|rank| &place.peer(rank).offers);
        let earliest = offers.filter(|peer| peer.offer.load(Relaxed) != 0).min_by_key(|peer| peer.task.load(Relaxed));
        earliest.is_some_and(|peer| is_worth(peer.task.load(Relaxed)) && region::accept_offer(place, &peer.offer))
    })
}

/// Whether this thread is in a region with others.
pub fn has_peers() -> bool {
    Place::current().is_some_and(|place| place.peers.1.len > 0)
}

/// How many threads a region that this thread opens now could have, or `None` outside all regions.
pub fn subteam_size() -> Option<usize> {
    Place::current().map(|place| place.helpers.len + 1)
}

/// Waits for another thread: spinning at first, then giving way in case it needs this core.
#[derive(Default)]
pub struct Backoff {
    since: Option<Instant>,
    waited: Duration,
}

impl Backoff {
    #[inline]
    pub fn pause(&mut self) {
        if self.waited > SPINNING {
            std::thread::yield_now()
        } else {
            std::hint::spin_loop()
        }
        self.waited = self.since.get_or_insert_with(Instant::now).elapsed();
    }

    /// The time since the first pause, as of the last.
    pub fn waited(&self) -> Duration {
        self.waited
    }
}
