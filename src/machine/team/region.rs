//! One parallel region: its owner opens it, invites workers through a tree, works, and waits for those inside.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::invitation::Invitation;
use super::latch::Latch;
use super::mailbox::{MESSAGE, Recipient};
use super::slots::{GATES, Place, RegionLatches, Workers};
use super::{Backoff, Request, Work, worker};
use crate::machine::float_mode::FloatMode;

/// The fewest members that share a latch. Up to this many, the owner invites all by itself.
const LEAST_GROUP: usize = 8;

pub struct Region<'a> {
    work: Work<'a>,
    mode: FloatMode,
    owner: Place,
    members: usize,
    /// The members divide this many slots, the owner's included, into their sub-teams.
    slots: usize,
    /// The members that share a latch. The first of them invites the others.
    group: usize,
    is_resumable: bool,
    has_panicked: AtomicBool,
}

/// Runs a region with as many of the members as `owner` has slots for, and gives their number.
pub fn run(owner: Place, request: Request, work: Work) -> usize {
    let slots = request.threads.min(owner.helpers.len + 1);
    let members = request.members.min(slots);
    let region = Region::new(owner, members, slots, request.is_resumable, work);
    let Some(opening) = (members > 1).then(|| Opening::new(&region)).flatten() else {
        owner.occupy(|| work(0));
        return 1;
    };
    for latch in 1..opening.latches.len() {
        let leader = Invitation { latch, member: latch * region.group, ..opening.invitation };
        if !region.invite(leader) && opening.latches[latch].claim_relay() {
            region.relay(leader);
        }
    }
    region.relay(opening.invitation);
    region.place_of(0, Place { depth: owner.depth + 1, ..owner }).occupy(|| work(0));
    opening.finish(&region);
    members
}

/// Runs `work(0)`, and lets any of the owner's peers that is idle meanwhile run `work(1)`.
pub fn offer(owner: Place, work: Work) {
    let region = Region::new(owner, 1, 1, false, work);
    let Some(opening) = Opening::new(&region) else { return work(0) };
    let notice = &owner.own_slot().offers.offer;
    let outer = notice.swap(Invitation { member: 1, ..opening.invitation }.encode() | MESSAGE, Release);
    Place { depth: owner.depth + 1, ..owner }.occupy(|| work(0));
    notice.store(outer, Release);
    opening.finish(&region);
}

/// Takes up a peer's offer, if it still stands.
pub fn accept_offer(guest: Place, notice: &AtomicU64) -> bool {
    let word = notice.load(Acquire);
    let has_helped = word != 0 && attend(guest, Invitation::decode(word)).is_some();
    if word != 0 && guest.own_slot().mailbox.peek().is_none() {
        // Nothing was left, so spare the others the visit.
        let _ = notice.compare_exchange(word, 0, Relaxed, Relaxed);
    }
    has_helped
}

/// Works in the region of `invitation`. Gives `None` if that has closed, or else whether it may be attended again.
pub fn attend(guest: Place, invitation: Invitation) -> Option<bool> {
    let own = guest.team.slot(invitation.owner).latches_by_depth[invitation.depth].get()?;
    let latch = &own.latches[invitation.latch];
    let address = latch.enter(invitation.epoch)?;
    // SAFETY: we entered while the latch was open, and the owner keeps its region alive until we leave.
    let region = unsafe { &*std::ptr::with_exposed_provenance::<Region>(address) };
    if invitation.member.is_multiple_of(region.group) && latch.claim_relay() {
        region.relay(invitation);
    }
    let (own_mode, is_resumable) = (FloatMode::current(), region.is_resumable);
    region.mode.adopt();
    if !invitation.is_urgent {
        worker::bind(guest, region.owner.is_bound);
    }
    let place = Place { is_urgent: invitation.is_urgent, ..region.place_of(invitation.member, guest) };
    if catch_unwind(AssertUnwindSafe(|| place.occupy(|| (region.work)(invitation.member)))).is_err() {
        region.has_panicked.store(true, Relaxed);
    }
    latch.leave();
    own_mode.adopt();
    Some(is_resumable)
}

impl<'a> Region<'a> {
    fn new(owner: Place, members: usize, slots: usize, is_resumable: bool, work: Work<'a>) -> Self {
        let (mode, group) = (FloatMode::current(), members.div_ceil(GATES).max(LEAST_GROUP));
        Self { work, mode, owner, members, slots, group, is_resumable, has_panicked: false.into() }
    }

    /// How many slots come before a member's.
    fn offset(&self, member: usize) -> usize {
        if self.slots == self.members { member } else { member * self.slots / self.members }
    }

    /// The place inside this region of a member whose place outside is `outside`.
    fn place_of(&self, member: usize, outside: Place) -> Place {
        let (first, offset) = (self.owner.helpers.first, self.offset(member));
        let helpers = Workers { first: first + offset, len: self.offset(member + 1) - offset - 1 };
        // One who took up an offer has no slot of the region's own.
        let peers = if member < self.members {
            (self.owner.slot, Workers { first, len: self.slots - 1 })
        } else {
            (outside.slot, helpers)
        };
        Place { helpers, peers, is_bound: self.owner.is_bound, ..outside }
    }

    /// Gives whether a group's leader will read the invitation soon.
    fn invite(&self, invitation: Invitation) -> bool {
        let (team, index) = (self.owner.team, self.owner.helpers.first + self.offset(invitation.member) - 1);
        let slot = team.slot(index);
        match slot.mailbox.send(invitation.encode()) {
            Recipient::Asleep => slot.thread.get().map(|thread| thread.unpark()).is_some(),
            Recipient::Unstarted => team.starts_threads && worker::start(team, index),
            // Only a group's leader is worth the look.
            Recipient::Awake => invitation.member.is_multiple_of(self.group) && slot.mailbox.is_watched(),
        }
    }

    /// Invites the other members of the leader's group.
    fn relay(&self, leader: Invitation) {
        for member in leader.member + 1..self.members.min(leader.member + self.group) {
            self.invite(Invitation { member, ..leader });
        }
    }
}

/// Open latches. Dropping it closes them and waits for those inside, even if the owner's share panics.
struct Opening {
    latches: &'static [Latch],
    invitation: Invitation,
}

impl Opening {
    /// `None` if the owner has too many regions open. `region` must outlive the result.
    fn new(region: &Region) -> Option<Self> {
        let Place { slot: owner, depth, is_urgent, .. } = region.owner;
        let own: &RegionLatches = region.owner.own_slot().latches_by_depth.get(depth)?.get_or_init(Box::default);
        let epoch = own.epoch.load(Relaxed).wrapping_add(1);
        own.epoch.store(epoch, Relaxed);
        let latches = &own.latches[..region.members.div_ceil(region.group)];
        latches.iter().for_each(|latch| latch.open(epoch, std::ptr::from_ref(region).expose_provenance()));
        Some(Self { latches, invitation: Invitation { owner, depth, latch: 0, member: 0, is_urgent, epoch } })
    }

    fn finish(self, region: &Region) {
        drop(self);
        assert!(!region.has_panicked.load(Relaxed), "a worker thread panicked");
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        self.latches.iter().for_each(Latch::close);
        let mut backoff = Backoff::default();
        for latch in self.latches {
            while !latch.is_empty() {
                backoff.pause();
            }
        }
    }
}
