//! Pages straight from the system.

use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};

pub const HUGE_PAGE: usize = 2 << 20;
/// Smaller requests share one size of mapping, on ordinary pages.
pub const SMALL_MAPPING: usize = 128 << 10;

pub struct Mapping {
    pub start: NonNull<u8>,
    pub bytes: usize,
}

// SAFETY: a mapping is owned memory, like a `Box<[u8]>`.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Large mappings ask for huge pages: those spare the TLB, and fill a cache's sets evenly.
    #[cold]
    pub fn new(bytes: usize) -> Option<Self> {
        if bytes <= SMALL_MAPPING {
            return Self::map(SMALL_MAPPING);
        }
        let bytes = bytes.checked_next_multiple_of(HUGE_PAGE)?;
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
