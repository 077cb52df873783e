//! Runs the lock-free parts of the team and the scheduler under loom, which tries every order of their steps.
//!
//! The files are compiled a second time here, with loom's atomics as their `sync`.

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic as sync;
use loom::{hint, thread};

#[path = "../src/runtime/countdown.rs"]
mod countdown;
#[path = "../src/machine/team/latch.rs"]
mod latch;
#[path = "../src/machine/lockstep.rs"]
mod lockstep;
#[path = "../src/machine/team/mailbox.rs"]
mod mailbox;
#[path = "../src/machine/parts.rs"]
mod parts;
#[path = "../src/machine/team/shares.rs"]
mod shares;

use countdown::Countdown;
use latch::Latch;
use lockstep::{Barrier, Lockstep};
use mailbox::{MESSAGE, Mailbox, Recipient};
use shares::Shares;

/// What `lockstep` needs of the team.
mod team {
    pub const MAX_THREADS: usize = 1024;
    pub type Work<'a> = &'a (dyn Fn(usize) + Sync);

    pub fn is_recalled(_: usize) -> bool {
        false
    }
}

/// A clock by which every member is late, so that the leader races it for its part.
struct Instant;

impl Instant {
    fn now() -> Self {
        Self
    }

    fn elapsed(&self) -> std::time::Duration {
        std::time::Duration::MAX
    }
}

/// Plain memory. Loom fails the test if two uses of it are not ordered.
#[derive(Default)]
struct Plain(UnsafeCell<u32>);

// SAFETY: loom checks each use.
unsafe impl Sync for Plain {}

impl Plain {
    fn get(&self) -> u32 {
        // SAFETY: loom checks that nobody writes meanwhile.
        self.0.with(|value| unsafe { *value })
    }

    fn set(&self, new: u32) {
        // SAFETY: loom checks that nobody else uses it meanwhile.
        self.0.with_mut(|value| unsafe { *value = new });
    }
}

/// For tests with too many orders to try: those in which threads are interrupted up to three times.
fn with_few_preemptions(test: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(test);
}

#[test]
fn a_worker_is_inside_its_own_region_or_none() {
    loom::model(|| {
        let shared = Arc::new((Latch::default(), Plain::default(), Plain::default()));
        let theirs = shared.clone();
        let worker = thread::spawn(move || {
            let (latch, region, result) = &*theirs;
            if let Some(address) = latch.enter(1) {
                assert_eq!((address, region.get()), (10, 1));
                result.set(7);
                latch.leave();
            }
        });
        let (latch, region, result) = &*shared;
        for epoch in [1, 2] {
            region.set(epoch);
            latch.open(epoch, 10 * epoch as usize);
            latch.close();
            while !latch.is_empty() {
                thread::yield_now();
            }
            result.set(0);
        }
        worker.join().unwrap();
        assert_eq!(result.get(), 0);
    });
}

#[test]
fn exactly_one_of_owner_and_leader_relays() {
    loom::model(|| {
        let latch = Arc::new(Latch::default());
        latch.open(1, 0);
        let theirs = latch.clone();
        let leader = thread::spawn(move || theirs.enter(1).is_some() && theirs.claim_relay());
        assert_ne!(latch.claim_relay(), leader.join().unwrap());
    });
}

#[test]
fn a_worker_that_falls_asleep_misses_no_message() {
    loom::model(|| {
        let shared = Arc::new((Mailbox::default(), Plain::default()));
        assert_eq!(shared.0.send(0), Recipient::Unstarted);
        let theirs = shared.clone();
        let worker = thread::spawn(move || {
            let (mailbox, payload) = &*theirs;
            loop {
                match mailbox.peek() {
                    Some(MESSAGE) => {
                        mailbox.take(MESSAGE);
                        mailbox.become_idle();
                        assert!(mailbox.is_watched());
                    }
                    Some(_) => return payload.get(),
                    None => mailbox.sleep(thread::park),
                }
            }
        });
        shared.1.set(5);
        if shared.0.send(1) == Recipient::Asleep {
            worker.thread().unpark();
        }
        assert_eq!(worker.join().unwrap(), 5);
    });
}

#[test]
fn each_block_goes_to_its_owner_or_to_one_thief() {
    with_few_preemptions(|| {
        let shares = Arc::new(Shares::new(3, 1));
        let thieves = [(); 2].map(|()| {
            let shares = shares.clone();
            thread::spawn(move || shares.steal(0))
        });
        let mut blocks: Vec<_> = std::iter::from_fn(|| shares.claim(0)).collect();
        assert!(blocks.iter().copied().eq(0..blocks.len()));
        blocks.extend(thieves.into_iter().filter_map(|thief| thief.join().unwrap()));
        blocks.sort_unstable();
        assert_eq!((blocks, shares.has_blocks(0)), (vec![0, 1, 2], false));
    });
}

#[test]
fn the_last_predecessor_alone_releases_a_task_and_sees_what_all_wrote() {
    loom::model(|| {
        let shared = Arc::new((Countdown::new(3), [(); 3].map(|()| Plain::default())));
        let end = |shared: &(Countdown, [Plain; 3]), task: usize| {
            shared.1[task].set(1);
            shared.0.arrive(task == 1).map(|is_broken| (is_broken, shared.1.iter().map(Plain::get).sum::<u32>()))
        };
        let others = [1, 2].map(|task| {
            let shared = shared.clone();
            thread::spawn(move || end(&shared, task))
        });
        let releases = end(&shared, 0).into_iter().chain(others.into_iter().filter_map(|other| other.join().unwrap()));
        assert_eq!(releases.collect::<Vec<_>>(), [(true, 3)]);
    });
}

#[test]
fn each_part_of_a_step_is_done_once_and_before_the_next_step() {
    with_few_preemptions(|| {
        let (barrier, parts) = (Arc::new(Barrier::new(2)), [(); 2].map(|()| Plain::default()));
        let theirs = barrier.clone();
        let member = thread::spawn(move || theirs.follow(1));
        for (mut steps, rounds) in [(barrier.lead(), 1..3), (Lockstep::alone(), 3..4)] {
            for round in rounds {
                steps.step(&parts, |part| part.set(part.get() + 1));
                assert_eq!(parts.each_ref().map(Plain::get), [round; 2], "{} threads", steps.threads());
            }
        }
        member.join().unwrap();
    });
}
