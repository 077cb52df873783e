//! One parallel region: its owner opens it, invites workers through a tree, works, and waits for those inside.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::gate::Gate;
use super::mailbox::{MESSAGE, Recipient};
use super::seats::{GATES, Place, Post, Workers};
use super::ticket::Ticket;
use super::{Backoff, Request, Work, worker};
use crate::machine::float_mode::FloatMode;

/// The fewest members that share a gate. Up to this many, the owner invites all by itself.
const LEAST_GROUP: usize = 8;

pub struct Region<'a> {
    work: Work<'a>,
    mode: FloatMode,
    owner: Place,
    members: usize,
    /// The members divide this many seats, the owner's included, into their sub-teams.
    seats: usize,
    /// The members that share a gate. The first of them invites the others.
    group: usize,
    is_resumable: bool,
    has_panicked: AtomicBool,
}

/// Runs a region with as many of the members as `owner` has seats for, and gives their number.
pub fn run(owner: Place, request: Request, work: Work) -> usize {
    let seats = request.threads.min(owner.helpers.len + 1);
    let members = request.members.min(seats);
    let region = Region::new(owner, members, seats, request.is_resumable, work);
    let Some(opening) = (members > 1).then(|| Opening::new(&region)).flatten() else {
        owner.occupy(|| work(0));
        return 1;
    };
    for gate in 1..opening.gates.len() {
        let leader = Ticket { gate, member: gate * region.group, ..opening.ticket };
        if !region.invite(leader) && opening.gates[gate].claim_relay() {
            region.relay(leader);
        }
    }
    region.relay(opening.ticket);
    region.place_of(0, Place { depth: owner.depth + 1, ..owner }).occupy(|| work(0));
    opening.finish(&region);
    members
}

/// Runs `work(0)`, and lets any of the owner's peers that is idle meanwhile run `work(1)`.
pub fn offer(owner: Place, work: Work) {
    let region = Region::new(owner, 1, 1, false, work);
    let Some(opening) = Opening::new(&region) else { return work(0) };
    let notice = &owner.own_seat().notices.offer;
    let outer = notice.swap(Ticket { member: 1, ..opening.ticket }.encode() | MESSAGE, Release);
    Place { depth: owner.depth + 1, ..owner }.occupy(|| work(0));
    notice.store(outer, Release);
    opening.finish(&region);
}

/// Takes up a peer's offer, if it still stands.
pub fn accept_offer(guest: Place, notice: &AtomicU64) -> bool {
    let word = notice.load(Acquire);
    let has_helped = word != 0 && attend(guest, Ticket::decode(word)).is_some();
    if word != 0 && guest.own_seat().mailbox.peek().is_none() {
        // Nothing was left, so spare the others the visit.
        let _ = notice.compare_exchange(word, 0, Relaxed, Relaxed);
    }
    has_helped
}

/// Works in the region of `ticket`. Gives `None` if that has closed, or else whether it may be attended again.
pub fn attend(guest: Place, ticket: Ticket) -> Option<bool> {
    let post = guest.team.seat(ticket.owner).posts[ticket.depth].get()?;
    let gate = &post.gates[ticket.gate];
    let address = gate.enter(ticket.epoch)?;
    // SAFETY: we entered while the gate was open, and the owner keeps its region alive until we leave.
    let region = unsafe { &*std::ptr::with_exposed_provenance::<Region>(address) };
    if ticket.member.is_multiple_of(region.group) && gate.claim_relay() {
        region.relay(ticket);
    }
    let (own_mode, is_resumable) = (FloatMode::current(), region.is_resumable);
    region.mode.adopt();
    if !ticket.is_urgent {
        worker::bind(guest, region.owner.is_bound);
    }
    let place = Place { is_urgent: ticket.is_urgent, ..region.place_of(ticket.member, guest) };
    if catch_unwind(AssertUnwindSafe(|| place.occupy(|| (region.work)(ticket.member)))).is_err() {
        region.has_panicked.store(true, Relaxed);
    }
    gate.leave();
    own_mode.adopt();
    Some(is_resumable)
}

impl<'a> Region<'a> {
    fn new(owner: Place, members: usize, seats: usize, is_resumable: bool, work: Work<'a>) -> Self {
        let (mode, group) = (FloatMode::current(), members.div_ceil(GATES).max(LEAST_GROUP));
        Self { work, mode, owner, members, seats, group, is_resumable, has_panicked: false.into() }
    }

    /// How many seats come before a member's.
    fn offset(&self, member: usize) -> usize {
        if self.seats == self.members { member } else { member * self.seats / self.members }
    }

    /// The place inside this region of a member whose place outside is `outside`.
    fn place_of(&self, member: usize, outside: Place) -> Place {
        let (first, offset) = (self.owner.helpers.first, self.offset(member));
        let helpers = Workers { first: first + offset, len: self.offset(member + 1) - offset - 1 };
        // One who took up an offer has no seat of the region's own.
        let peers = if member < self.members {
            (self.owner.seat, Workers { first, len: self.seats - 1 })
        } else {
            (outside.seat, helpers)
        };
        Place { helpers, peers, is_bound: self.owner.is_bound, ..outside }
    }

    /// Gives whether a group's leader will read the invitation soon.
    fn invite(&self, ticket: Ticket) -> bool {
        let (team, index) = (self.owner.team, self.owner.helpers.first + self.offset(ticket.member) - 1);
        let seat = team.seat(index);
        match seat.mailbox.send(ticket.encode()) {
            Recipient::Asleep => seat.thread.get().map(|thread| thread.unpark()).is_some(),
            Recipient::Unstarted => team.starts_threads && worker::start(team, index),
            // Only a group's leader is worth the look.
            Recipient::Awake => ticket.member.is_multiple_of(self.group) && seat.mailbox.is_watched(),
        }
    }

    /// Invites the other members of the leader's group.
    fn relay(&self, leader: Ticket) {
        for member in leader.member + 1..self.members.min(leader.member + self.group) {
            self.invite(Ticket { member, ..leader });
        }
    }
}

/// Open gates. Dropping it closes them and waits for those inside, even if the owner's share panics.
struct Opening {
    gates: &'static [Gate],
    ticket: Ticket,
}

impl Opening {
    /// `None` if the owner has too many regions open. `region` must outlive the result.
    fn new(region: &Region) -> Option<Self> {
        let Place { seat: owner, depth, is_urgent, .. } = region.owner;
        let post: &Post = region.owner.own_seat().posts.get(depth)?.get_or_init(Box::default);
        let epoch = post.epoch.load(Relaxed).wrapping_add(1);
        post.epoch.store(epoch, Relaxed);
        let gates = &post.gates[..region.members.div_ceil(region.group)];
        gates.iter().for_each(|gate| gate.open(epoch, std::ptr::from_ref(region).expose_provenance()));
        Some(Self { gates, ticket: Ticket { owner, depth, gate: 0, member: 0, is_urgent, epoch } })
    }

    fn finish(self, region: &Region) {
        drop(self);
        assert!(!region.has_panicked.load(Relaxed), "a worker thread panicked");
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        self.gates.iter().for_each(Gate::close);
        let mut backoff = Backoff::default();
        for gate in self.gates {
            while !gate.is_empty() {
                backoff.pause();
            }
        }
    }
}
