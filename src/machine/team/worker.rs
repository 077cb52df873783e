//! A worker's life: it waits for invitations, spinning for a while and then asleep.

use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::invitation::Invitation;
use super::slots::{Place, Process, Team};
use super::{Backoff, allowed_cpus, region};
use crate::machine::Cpus;
use crate::machine::arena::release_spare_scratch;

/// Waking a thread takes tens of microseconds, so after a region a worker watches this long for the next.
const LINGER: Duration = Duration::from_millis(1);
const BETWEEN_HOLDS: Duration = Duration::from_micros(3);
const NAP: Duration = Duration::from_millis(100);
const NAPS: usize = 5;
const STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// All the CPUs that this worker was given, if it is now bound to some of them.
    static UNBOUND_CPUS: Cell<Option<Cpus>> = const { Cell::new(None) };
}

/// Starts the thread of a slot. One that the system refuses is never asked for again.
pub fn start(team: &'static Team, slot: usize) -> bool {
    let builder = std::thread::Builder::new().name(format!("tenon-{}", slot + 1)).stack_size(STACK_BYTES);
    let cpus = UNBOUND_CPUS.get().unwrap_or_else(allowed_cpus);
    // A thread inherits its creator's CPUs, and OpenMP may have pinned the creator to one.
    team.started.fetch_add(1, Relaxed);
    cpus.run(|| with_signals_blocked(|| builder.spawn(move || serve(Place::alone(team, slot))))).is_ok()
}

/// How many threads this process has asked the system for.
pub fn started_workers() -> usize {
    Process::get().own.started.load(Relaxed)
}

fn serve(place: Place) {
    let (slot, mut interrupted) = (place.own_slot(), Vec::new());
    slot.thread.get_or_init(std::thread::current);
    loop {
        let mut backoff = Backoff::default();
        while !attend_next(place, &mut interrupted) {
            if backoff.waited() > LINGER {
                let mut naps = if place.slot == 0 { 0..NAPS } else { 0..0 };
                slot.mailbox.sleep(|| doze(naps.next()));
            } else {
                backoff.pause();
            }
        }
    }
}

/// The first worker sleeps in naps at first. If they all pass, the program has turned to other things.
fn doze(nap: Option<usize>) {
    let Some(nap) = nap else { return std::thread::park() };
    if nap + 1 == NAPS {
        release_spare_scratch();
    }
    std::thread::park_timeout(NAP);
}

/// Makes one of the host's threads a worker until `is_over`.
pub fn serve_until(place: Place, is_over: impl Fn() -> bool) {
    let (mut backoff, mut interrupted) = (Backoff::default(), Vec::new());
    while !is_over() {
        if attend_next(place, &mut interrupted) { backoff = Backoff::default() } else { backoff.pause() }
    }
}

/// Follows a new invitation, or else goes back to the last region that one `interrupted`. False if there is neither.
fn attend_next(place: Place, interrupted: &mut Vec<Invitation>) -> bool {
    let mailbox = &place.own_slot().mailbox;
    let invitation = mailbox.peek().inspect(|&message| mailbox.take(message)).map(Invitation::decode);
    let Some(invitation) = invitation.or_else(|| interrupted.pop()) else { return false };
    if region::attend(place, invitation) == Some(true) && mailbox.peek().is_some() {
        interrupted.push(invitation);
    } else if interrupted.is_empty() {
        mailbox.become_idle();
    }
    true
}

/// Attends urgent regions from inside other work, for as long as their owner holds on to its helpers.
pub fn attend_urgent(place: Place) {
    let (mailbox, mut backoff, mut holder) = (&place.own_slot().mailbox, Backoff::default(), None);
    let mut afterwards = Backoff::default();
    loop {
        match mailbox.peek().map(|message| (message, Invitation::decode(message))) {
            Some((message, invitation)) if invitation.is_urgent => {
                mailbox.take(message);
                region::attend(place, invitation);
                (holder, backoff) = (Some(&place.team.slot(invitation.owner).offers), Backoff::default());
            }
            None if holder.is_some_and(|holder| holder.is_holding.load(Relaxed)) => {
                backoff.pause();
                afterwards = Backoff::default();
            }
            // A panel follows its last update at once.
            None if holder.is_some() && afterwards.waited() < BETWEEN_HOLDS => afterwards.pause(),
            _ => return,
        }
    }
}

/// Keeps a worker in the cache group of its slot, or lets it go again.
#[inline]
pub fn bind(place: Place, is_bound: bool) {
    let layout = &Process::get().layout;
    if !place.team.starts_threads || !layout.has_groups() || UNBOUND_CPUS.get().is_some() == is_bound {
        return;
    }
    // The caller has the first core. It is the host's thread, so it is never bound, but the system finds it that one.
    let (Some(group), present) = (layout.group_of(place.slot + 1), Cpus::of_this_thread()) else { return };
    match UNBOUND_CPUS.take() {
        None => {
            UNBOUND_CPUS.set(Some(present));
            (present & group).confine_this_thread();
        }
        // Unless somebody has moved the thread since.
        Some(all) if present == all & group => all.confine_this_thread(),
        Some(_) => {}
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
