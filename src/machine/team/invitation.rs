//! An invitation to a parallel region, in the one word that a mailbox holds.

use super::latch::Epoch;

/// It stays harmless after its region has ended: it names a latch, which lives for ever, and the latch refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invitation {
    /// The slot of the region's owner.
    pub owner: usize,
    /// How many other regions the owner has open around this one.
    pub depth: usize,
    pub latch: usize,
    /// The number that the region's work gets.
    pub member: usize,
    /// Whether others wait for this region, so that the worker should put its own work aside.
    pub is_urgent: bool,
    pub epoch: Epoch,
}

impl Invitation {
    #[inline]
    pub fn encode(self) -> u64 {
        let place =
            self.owner << 19 | self.depth << 15 | self.latch << 11 | self.member << 1 | usize::from(self.is_urgent);
        (place as u64) << 32 | u64::from(self.epoch)
    }

    #[inline]
    pub fn decode(word: u64) -> Self {
        let field = |shift: u32, bits: u32| (word >> (32 + shift) & ((1 << bits) - 1)) as usize;
        Self {
            owner: field(19, 11),
            depth: field(15, 4),
            latch: field(11, 4),
            member: field(1, 10),
            is_urgent: field(0, 1) == 1,
            epoch: word as Epoch,
        }
    }
}
