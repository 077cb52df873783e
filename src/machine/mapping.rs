//! Pages straight from the system.

use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};

pub const HUGE_PAGE: usize = 2 << 20;
/// Smaller requests share one size of mapping, on ordinary pages.
pub const SMALL_MAPPING: usize = 128 << 10;
/// So do requests up to this size that can do without huge pages.
pub const MEDIUM_MAPPING: usize = HUGE_PAGE - SMALL_MAPPING;

pub struct Mapping {
    pub start: NonNull<u8>,
    pub bytes: usize,
}

// SAFETY: a mapping is owned memory, like a `Box<[u8]>`.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// The size of the mapping that a request gets. Huge pages spare the TLB, and fill a cache's sets evenly.
    #[inline]
    pub fn size_for(bytes: usize, wants_huge_pages: bool) -> Option<usize> {
        match bytes {
            ..=SMALL_MAPPING => Some(SMALL_MAPPING),
            ..=MEDIUM_MAPPING if !wants_huge_pages => Some(MEDIUM_MAPPING),
            _ => bytes.checked_next_multiple_of(HUGE_PAGE),
        }
    }

    /// `bytes` comes from [`size_for`](Self::size_for).
    #[cold]
    pub fn new(bytes: usize) -> Option<Self> {
        if bytes < HUGE_PAGE {
            return Self::map(bytes);
        }
        let padded = ManuallyDrop::new(Self::map(bytes.checked_add(HUGE_PAGE)?)?);
        let head = padded.start.align_offset(HUGE_PAGE);
        // SAFETY: the head and tail that are unmapped, and the middle that stays, lie in `padded`.
        unsafe {
            let start = padded.start.add(head);
            if head > 0 {
                libc::munmap(padded.start.as_ptr().cast(), head);
            }
            libc::munmap(start.add(bytes).as_ptr().cast(), HUGE_PAGE - head);
            libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_HUGEPAGE);
            Some(Self { start, bytes })
        }
    }

    fn map(bytes: usize) -> Option<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping touches no existing memory.
        let start = unsafe { libc::mmap(null_mut(), bytes, access, kind, -1, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        Some(Self { start: NonNull::new(start.cast())?, bytes })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, and nothing borrows it.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}
