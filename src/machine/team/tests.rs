//! Other tests use the team at the same time, so a test that needs a worker tries until it has had one.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::thread::{self, ThreadId};

use super::*;

/// Waits a little for something that may never happen.
fn awaits(condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !condition() && start.elapsed() < Duration::from_millis(200) {
        thread::sleep(Duration::from_micros(200));
    }
    condition()
}

#[track_caller]
fn eventually(attempt: impl Fn() -> bool) {
    let pause = |_: &usize| thread::sleep(Duration::from_millis(3));
    assert!((0..100_000).inspect(pause).any(|_| attempt()));
}

#[test]
fn an_invitation_keeps_its_largest_fields() {
    let invitation =
        Invitation { owner: MAX_THREADS + 63, depth: 11, latch: 15, member: 1023, is_urgent: true, epoch: u32::MAX };
    assert_eq!(Invitation::decode(invitation.encode() | mailbox::MESSAGE), invitation);
}

#[test]
fn each_member_joins_a_region_at_most_once() {
    for round in 0..1000 {
        let threads = [2, 3, 9, 61][round % 4];
        let visits = [const { AtomicUsize::new(0) }; 64];
        run(threads, &|member| _ = visits[member].fetch_add(1, Relaxed));
        let visits = visits.map(AtomicUsize::into_inner);
        assert!(visits[0] == 1 && visits.iter().all(|&count| count <= 1), "{visits:?}");
        assert!(visits[threads..].iter().all(|&count| count == 0), "{visits:?}");
    }
}

#[test]
fn the_tree_reaches_every_invited_worker_even_asleep() {
    for _ in 0..2 {
        eventually(|| {
            let came = AtomicUsize::new(0);
            // Others may take half of the workers, but 20 are still three groups.
            let invited = run(48, &|member| {
                came.fetch_add(1, Relaxed);
                _ = member > 0 || awaits(|| came.load(Relaxed) == 48);
            });
            invited >= 20 && came.into_inner() == invited
        });
    }
}

#[test]
fn a_region_inside_a_region_runs_alone() {
    eventually(|| {
        let inner = AtomicUsize::new(0);
        let came = AtomicUsize::new(0);
        run(32, &|_| {
            inner.fetch_max(run(2, &|_| {}), Relaxed);
            came.fetch_add(1, Relaxed);
            awaits(|| came.load(Relaxed) > 1);
        });
        // Only an attempt in which a worker took part counts, and that one must have had no third thread.
        let had_worker = came.into_inner() > 1;
        if had_worker {
            assert_eq!(inner.into_inner(), 1);
        }
        had_worker
    });
}

#[test]
fn subteams_have_threads_of_their_own() {
    eventually(|| {
        let (seen, came) = (Mutex::new(Vec::<(usize, ThreadId)>::new()), AtomicUsize::new(0));
        deal(2, 2, 64, &|half| {
            run(2, &|_| {
                seen.lock().unwrap().push((half, thread::current().id()));
                came.fetch_add(1, Relaxed);
                awaits(|| came.load(Relaxed) == 4);
            });
        });
        let seen = seen.into_inner().unwrap();
        seen.iter().map(|&(_, thread)| thread).collect::<std::collections::HashSet<_>>().len() == 4
    });
}

#[test]
fn a_second_caller_gets_workers_from_the_first_which_then_gets_them_back() {
    eventually(|| {
        let (inside, visits, is_over) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
        let first = |member: usize| {
            inside.fetch_add(1, Relaxed);
            visits.fetch_add(1, Relaxed);
            while !is_over.load(Relaxed) && !is_recalled(member) {
                thread::sleep(Duration::from_micros(200));
            }
            inside.fetch_sub(1, Relaxed);
        };
        thread::scope(|scope| {
            let first = scope.spawn(|| run_resumable(24, &first));
            awaits(|| inside.load(Relaxed) == 24);
            let (before, helped) = (inside.load(Relaxed), AtomicBool::new(false));
            run(24, &|member| _ = helped.fetch_or(member > 0, Relaxed) || awaits(|| helped.load(Relaxed)));
            let came_back = awaits(|| inside.load(Relaxed) == before && visits.load(Relaxed) > before);
            is_over.store(true, Relaxed);
            first.join().unwrap() == before && helped.into_inner() && came_back
        })
    });
}

#[test]
fn peers_take_up_an_offer_and_serve_a_hold() {
    eventually(|| {
        let (is_over, taken, held) = (AtomicBool::new(false), AtomicBool::new(false), AtomicUsize::new(0));
        run_resumable(32, &|member| {
            if member > 0 {
                while !is_over.load(Relaxed) && !is_recalled(member) {
                    help_a_peer(|_| true);
                    thread::sleep(Duration::from_micros(200));
                }
                return;
            }
            offer(&|member| _ = taken.fetch_or(member > 0, Relaxed) || awaits(|| taken.load(Relaxed)));
            let meet = |_| _ = held.fetch_add(1, Relaxed) > 3 || awaits(|| held.load(Relaxed) == 3);
            assert!(hold(3, || run(8, &meet)) <= 3);
            is_over.store(true, Relaxed);
        });
        taken.into_inner() && held.into_inner() == 3
    });
}
