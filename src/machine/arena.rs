//! Scratch memory: each thread recycles a few mappings of its own.

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::mapping::{HUGE_PAGE, Mapping};
use crate::matrix::Plain;

/// What a thread keeps for reuse while it has other scratch memory in use.
const KEPT_BYTES: usize = 32 << 20;
/// What it keeps for its next call. The rest goes to [`SPARE`].
const KEPT_BETWEEN_CALLS: usize = 8 << 20;
const KEPT_MAPPINGS: usize = 12;

/// The first of a list that only grows.
static ARENAS: Arena = Arena::new();

/// What threads have given up at the end of their calls, for any of them to take.
static SPARE: Arena = Arena::new();
/// It keeps nothing until a program has asked again for memory that was returned, since new pages are slow to get.
static DEMAND: AtomicU8 = AtomicU8::new(UNKNOWN);
const UNKNOWN: u8 = 0;
const RETURNED: u8 = 1;
const REPEATED: u8 = 2;

thread_local! {
    static OWN: Lease = const { Lease { arena: Cell::new(None), lent: Cell::new(0), wants_huge_pages: Cell::new(true) } };
}

/// One thread's idle mappings. Nobody ever waits for the lock, so a fork cannot leave it in anyone's way.
#[repr(align(128))]
struct Arena {
    idle: Mutex<Idle>,
    is_leased: AtomicBool,
    next: OnceBox<Arena>,
}

impl Arena {
    const fn new() -> Self {
        let idle = Idle { slots: [const { None }; KEPT_MAPPINGS], len: 0, bytes: 0 };
        Self { idle: Mutex::new(idle), is_leased: AtomicBool::new(false), next: OnceBox::new() }
    }

    fn release(&self) {
        let _ = self.idle.try_lock().map(|mut idle| idle.shrink_to(0, drop));
    }
}

/// A thread's hold on an arena, which passes to another thread when this one ends.
struct Lease {
    arena: Cell<Option<&'static Arena>>,
    /// How many of its mappings are in use.
    lent: Cell<usize>,
    wants_huge_pages: Cell<bool>,
}

impl Lease {
    #[inline]
    fn arena(&self) -> &'static Arena {
        self.arena.get().unwrap_or_else(|| self.begin())
    }

    /// A pthread key ends the lease. Registering a `Drop` would wait for the loader's lock, which a library holds while
    /// its constructor calls us.
    #[cold]
    fn begin(&self) -> &'static Arena {
        static KEY: OnceBox<Option<libc::pthread_key_t>> = OnceBox::new();
        extern "C" fn end(_: *mut c_void) {
            if let Some(arena) = OWN.with(|own| own.arena.take()) {
                arena.release();
                arena.is_leased.store(false, Relaxed);
            }
        }
        let mut arena = &ARENAS;
        while arena.is_leased.swap(true, Relaxed) {
            arena = arena.next.get_or_init(|| Box::new(Arena::new()));
        }
        let mut key = 0;
        // SAFETY: `key` is writable, and `end` stays valid because the library is never unloaded.
        let create = || Box::new((unsafe { libc::pthread_key_create(&mut key, Some(end)) } == 0).then_some(key));
        if let Some(key) = *KEY.get_or_init(create) {
            // SAFETY: the key exists, and its value is never read.
            unsafe { libc::pthread_setspecific(key, std::ptr::from_ref(arena).cast()) };
        }
        self.arena.set(Some(arena));
        arena
    }
}

/// The most recently used last.
struct Idle {
    slots: [Option<Mapping>; KEPT_MAPPINGS],
    len: usize,
    bytes: usize,
}

impl Idle {
    /// The latest mapping that holds `bytes`, unless a larger request is likely to want it.
    #[inline]
    fn take(&mut self, bytes: usize) -> Option<Mapping> {
        let useful = bytes..=if bytes > HUGE_PAGE { bytes.saturating_mul(4) } else { HUGE_PAGE + bytes };
        let is_useful = |slot: &Option<Mapping>| slot.as_ref().is_some_and(|mapping| useful.contains(&mapping.bytes));
        self.remove(self.slots[..self.len].iter().rposition(is_useful)?)
    }

    #[inline]
    fn remove(&mut self, index: usize) -> Option<Mapping> {
        let mapping = self.slots[index].take()?;
        (index + 1..self.len).for_each(|later| self.slots.swap(later - 1, later));
        (self.len, self.bytes) = (self.len - 1, self.bytes - mapping.bytes);
        Some(mapping)
    }

    /// Keeps `mapping` at the expense of the oldest ones, if it is not larger than `limit` by itself.
    #[inline]
    fn keep(&mut self, mapping: Mapping, limit: usize, evict: fn(Mapping)) {
        let Some(rest) = limit.checked_sub(mapping.bytes) else {
            self.shrink_to(limit, evict);
            return evict(mapping);
        };
        self.shrink_to(rest, evict);
        if self.len == KEPT_MAPPINGS {
            self.remove(0);
        }
        (self.len, self.bytes) = (self.len + 1, self.bytes + mapping.bytes);
        self.slots[self.len - 1] = Some(mapping);
    }

    #[inline]
    fn shrink_to(&mut self, bytes: usize, evict: fn(Mapping)) {
        while self.bytes > bytes {
            self.remove(0).into_iter().for_each(evict);
        }
    }
}

/// A page-aligned slice of arbitrary contents, recycled when dropped.
pub struct Scratch<T> {
    mapping: ManuallyDrop<Mapping>,
    len: usize,
    is_new: bool,
    element: PhantomData<T>,
}

impl<T: Plain> Scratch<T> {
    /// Its huge pages, unless it is recycled. The system has yet to clear each of them.
    pub fn untouched_pages(&mut self) -> impl Iterator<Item = &mut [T]> {
        let len = if self.is_new && self.mapping.bytes >= HUGE_PAGE { self.len } else { 0 };
        self[..len].chunks_mut(HUGE_PAGE / size_of::<T>())
    }
}

/// Borrows `len` elements, or gives `None` if the system has no room: every caller needs a way without.
pub fn scratch<T: Plain>(len: usize) -> Option<Scratch<T>> {
    #[cfg(test)]
    if IS_REFUSED.get() {
        return None;
    }
    let bytes = Mapping::size_for(len.checked_mul(size_of::<T>())?, OWN.with(|own| own.wants_huge_pages.get()))?;
    let recycled = OWN.with(|own| own.arena().idle.try_lock().ok()?.take(bytes)).or_else(|| take_spare(bytes));
    let is_new = recycled.is_none();
    let mapping = recycled.or_else(|| Mapping::new(bytes)).or_else(|| {
        release_scratch();
        release_spare_scratch();
        Mapping::new(bytes)
    })?;
    OWN.with(|own| own.lent.update(|lent| lent + 1));
    Some(Scratch { mapping: ManuallyDrop::new(mapping), len, is_new, element: PhantomData })
}

/// Runs short tasks that others wait for. Clearing a new huge page could take longer than the task that asks for it.
pub fn sparing_huge_pages(tasks: impl FnOnce()) {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            OWN.with(|own| own.wants_huge_pages.set(self.0));
        }
    }
    let _restore = Restore(OWN.with(|own| own.wants_huge_pages.replace(false)));
    tasks();
}

#[cfg(test)]
thread_local! {
    static IS_REFUSED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `test` on a thread that gets no scratch memory.
#[cfg(test)]
pub fn without_scratch(test: impl FnOnce()) {
    IS_REFUSED.set(true);
    test();
    IS_REFUSED.set(false);
}

/// Returns the calling thread's idle scratch memory to the system.
pub fn release_scratch() {
    OWN.with(|own| own.arena.get().into_iter().for_each(Arena::release));
}

/// The same for every thread.
pub fn release_all_scratch() {
    std::iter::successors(Some(&ARENAS), |arena| arena.next.get()).for_each(Arena::release);
    release_spare_scratch();
}

/// The same for the memory that no thread has kept for itself.
pub fn release_spare_scratch() {
    DEMAND.store(UNKNOWN, Relaxed);
    SPARE.release();
}

#[cold]
fn take_spare(bytes: usize) -> Option<Mapping> {
    if bytes < HUGE_PAGE {
        return None;
    }
    let _ = DEMAND.compare_exchange(RETURNED, REPEATED, Relaxed, Relaxed);
    SPARE.idle.try_lock().ok()?.take(bytes)
}

#[cold]
fn give_up(mapping: Mapping) {
    if DEMAND.fetch_max(RETURNED, Relaxed) == REPEATED && mapping.bytes >= HUGE_PAGE {
        let _ = SPARE.idle.try_lock().map(|mut spare| spare.keep(mapping, KEPT_BYTES, drop));
    }
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        // SAFETY: `self` is never used again.
        let mapping = unsafe { ManuallyDrop::take(&mut self.mapping) };
        OWN.with(|own| {
            own.lent.update(|lent| lent.saturating_sub(1));
            let limit = if own.lent.get() == 0 { KEPT_BETWEEN_CALLS } else { KEPT_BYTES };
            let _ = own.arena().idle.try_lock().map(|mut idle| idle.keep(mapping, limit, give_up));
        });
    }
}

impl<T: Plain> Deref for Scratch<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is ours, aligned, initialised and large enough; any bits are a valid `T`.
        unsafe { std::slice::from_raw_parts(self.mapping.start.as_ptr().cast(), self.len) }
    }
}

impl<T: Plain> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.start.as_ptr().cast(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_recycled_but_never_lent_twice() {
        let mut first = scratch::<f64>(300_000).unwrap();
        first.fill(1.0);
        let address = first.as_ptr();
        assert_ne!(scratch::<f64>(300_000).unwrap().as_ptr(), address);
        release_scratch();
        drop(first);
        assert_eq!(scratch::<f64>(290_000).unwrap().as_ptr(), address);
    }

    #[test]
    fn a_thread_keeps_much_during_a_call_and_little_after_it() {
        let kept = || OWN.with(|own| own.arena().idle.lock().unwrap().bytes);
        let outer = scratch::<u8>(1).unwrap();
        drop([(); 4].map(|()| scratch::<u8>(6 << 20).unwrap()));
        assert!(kept() > KEPT_BETWEEN_CALLS);
        drop(outer);
        assert!(kept() <= KEPT_BETWEEN_CALLS);
    }

    #[test]
    fn a_task_takes_no_new_huge_page_and_only_new_ones_are_untouched() {
        release_scratch();
        sparing_huge_pages(|| assert_eq!(scratch::<u8>(300_000).unwrap().untouched_pages().count(), 0));
        let mut huge = scratch::<u8>(300_000).unwrap();
        assert_eq!(huge.mapping.bytes, HUGE_PAGE);
        assert_eq!(scratch::<u8>(33 << 20).unwrap().untouched_pages().count(), 17);
        huge.fill(1);
        drop(huge);
        assert_eq!(scratch::<u8>(300_000).unwrap().untouched_pages().count(), 0);
    }

    #[test]
    fn impossible_requests_fail_softly() {
        assert!(scratch::<f64>(usize::MAX / 2).is_none());
        assert!(scratch::<u8>(1 << 60).is_none());
    }
}
