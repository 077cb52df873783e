//! Remembers the verdict on each call of a stub, for as long as it must stay true.
//!
//! A newly loaded object can overturn any verdict: it may take the address of an unloaded one, or bring a second
//! calling convention. The C runtime of every object that has us in its scope calls [`LOAD_HOOK`] before the object's
//! first constructor. We define that symbol, and forget everything there.
//!
//! [`LOAD_HOOK`]: super::objects::LOAD_HOOK

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::objects::generation;

/// The stubs know this number too, and the form of an entry.
const SLOTS: usize = 8192;
const VERDICT_BITS: u64 = 3;

/// An entry is a [`Call`]'s key plus its verdict, in the call's slot or in the next.
type Table = [AtomicU64; SLOTS + 1];

/// The stubs read this table themselves.
#[unsafe(export_name = "tenon_caller_verdicts")]
static LASTING: Table = [const { AtomicU64::new(0) }; SLOTS + 1];
/// Verdicts that an unloading can overturn. No hook tells of that, so each call asks the loader first.
static CHECKED: Table = [const { AtomicU64::new(0) }; SLOTS + 1];
/// What is known about all callers at once, or zero.
static SUMMARY: AtomicU64 = AtomicU64::new(0);

static IS_EMPTY: AtomicBool = AtomicBool::new(true);
static TIMES_FORGOTTEN: AtomicU64 = AtomicU64::new(0);
static GENERATION: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub struct Call {
    pub return_address: usize,
    /// Four times the stub's number, which fits 16 bits.
    pub stub: usize,
}

impl Call {
    fn key(self) -> u64 {
        (self.return_address << 16 | self.stub) as u64
    }

    fn slots(self, table: &Table) -> &[AtomicU64] {
        &table[(self.return_address + self.stub) % SLOTS..][..2]
    }
}

/// The load hook jumps here, perhaps before this library is initialised.
#[unsafe(export_name = "tenon_forget_callers")]
pub extern "C" fn forget() {
    TIMES_FORGOTTEN.fetch_add(1, SeqCst);
    if !IS_EMPTY.swap(true, SeqCst) {
        let entries = LASTING.iter().chain(&CHECKED).chain([&SUMMARY]);
        entries.filter(|entry| entry.load(SeqCst) != 0).for_each(|entry| entry.store(0, SeqCst));
    }
}

/// The verdicts as of one moment. What is worked out from then on is dropped if an object is loaded meanwhile.
#[derive(Clone, Copy)]
pub struct Memory {
    times_forgotten: u64,
}

impl Memory {
    pub fn up_to_date() -> Self {
        let now = generation();
        if GENERATION.load(SeqCst) != now {
            forget();
            GENERATION.store(now, SeqCst);
        }
        Self { times_forgotten: TIMES_FORGOTTEN.load(SeqCst) }
    }

    pub fn verdict(self, call: Call) -> Option<u8> {
        let mut entries = call.slots(&CHECKED).iter().map(|slot| slot.load(Relaxed) ^ call.key());
        entries.find(|&verdict| verdict <= VERDICT_BITS).map(|verdict| verdict as u8)
    }

    pub fn keep_verdict(self, call: Call, verdict: u8, is_lasting: bool) {
        let slots = call.slots(if is_lasting { &LASTING } else { &CHECKED });
        if let older @ 1.. = slots[0].load(SeqCst) {
            self.keep(&slots[1], older);
        }
        self.keep(&slots[0], call.key() | u64::from(verdict));
    }

    pub fn summary(self) -> Option<u64> {
        Some(SUMMARY.load(Relaxed)).filter(|&summary| summary != 0)
    }

    pub fn keep_summary(self, summary: u64) {
        self.keep(&SUMMARY, summary);
    }

    fn keep(self, slot: &AtomicU64, entry: u64) {
        slot.store(entry, SeqCst);
        IS_EMPTY.store(false, SeqCst);
        if TIMES_FORGOTTEN.load(SeqCst) != self.times_forgotten {
            slot.store(0, SeqCst);
        }
    }
}
