//! MKL's aligned allocator, and its statistics.

use std::alloc::{self, Layout};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use super::{pass_on, positive};
use crate::machine::{release_all_scratch, release_scratch};

/// The least alignment. It leaves room before each block for the layout of its allocation.
const ALIGNMENT: usize = 64;

static BLOCKS: AtomicI64 = AtomicI64::new(0);
static BYTES: AtomicI64 = AtomicI64::new(0);
static PEAK_BYTES: AtomicI64 = AtomicI64::new(0);
static WATCHING_PEAK: AtomicBool = AtomicBool::new(false);

fn block_size(layout: Layout) -> usize {
    layout.size() - layout.align()
}

fn count(layout: Layout, blocks: i64) {
    let bytes = blocks * block_size(layout) as i64;
    BLOCKS.fetch_add(blocks, Relaxed);
    PEAK_BYTES.fetch_max(BYTES.fetch_add(bytes, Relaxed) + bytes, Relaxed);
}

fn allocate(size: usize, alignment: usize, source: unsafe fn(Layout) -> *mut u8) -> *mut c_void {
    let alignment = if alignment.is_power_of_two() { alignment.max(ALIGNMENT) } else { ALIGNMENT };
    let Ok(layout) = Layout::from_size_align(size.saturating_add(alignment), alignment) else { return null_mut() };
    // SAFETY: the layout is not empty, and its first `alignment` bytes come before the block.
    unsafe {
        let start = source(layout);
        if start.is_null() {
            return null_mut();
        }
        let block = start.add(alignment).cast::<Layout>();
        block.sub(1).write(layout);
        count(layout, 1);
        block.cast()
    }
}

/// # Safety
/// `block` must come from `allocate`.
unsafe fn layout_of(block: *mut c_void) -> Layout {
    // SAFETY: `allocate` put it there.
    unsafe { block.cast::<Layout>().sub(1).read() }
}

services! {
    /// Allocates on a multiple of `alignment`, and of 64. Returns null if there is no room.
    #[export(service: mkl_malloc)]
    fn MKL_malloc(size: usize, alignment: c_int) -> *mut c_void {
        allocate(size, positive(alignment).unwrap_or(0), alloc::alloc)
    }

    /// As MKL_malloc, for an array of zeros.
    #[export(service: mkl_calloc)]
    fn MKL_calloc(count: usize, size: usize, alignment: c_int) -> *mut c_void {
        allocate(count.saturating_mul(size), positive(alignment).unwrap_or(0), alloc::alloc_zeroed)
    }

    /// Resizes a block and keeps its alignment. Without room, returns null and leaves the block alone.
    #[export(service: mkl_realloc)]
    fn MKL_realloc(block: (*mut c_void), size: usize) -> *mut c_void {
        if block.is_null() {
            return allocate(size, ALIGNMENT, alloc::alloc);
        }
        // SAFETY: the caller's block is one of ours, and both blocks hold the bytes that are copied.
        unsafe {
            let layout = layout_of(block);
            let resized = if size == 0 { null_mut() } else { allocate(size, layout.align(), alloc::alloc) };
            if !resized.is_null() {
                resized.cast::<u8>().copy_from_nonoverlapping(block.cast(), size.min(block_size(layout)));
            }
            if size == 0 || !resized.is_null() {
                MKL_free(block);
            }
            resized
        }
    }

    /// Frees a block from MKL_malloc, MKL_calloc or MKL_realloc. Null is ignored.
    #[export(service: mkl_free)]
    fn MKL_free(block: (*mut c_void)) {
        if !block.is_null() {
            // SAFETY: the caller's block is one of ours.
            unsafe {
                let layout = layout_of(block);
                count(layout, -1);
                alloc::dealloc(block.cast::<u8>().sub(layout.align()), layout);
            }
        }
    }

    /// The bytes and the number of blocks that MKL_malloc has handed out. Scratch memory is not counted.
    #[export(service: mkl_mem_stat)]
    fn MKL_Mem_Stat(blocks: [c_int]) -> i64 {
        // SAFETY: the caller passes an integer to fill, or null.
        if let Some(blocks) = unsafe { blocks.as_mut() } {
            *blocks = BLOCKS.load(Relaxed) as c_int;
        }
        BYTES.load(Relaxed)
    }

    /// The most bytes handed out since MKL_PEAK_MEM_ENABLE or MKL_PEAK_MEM_RESET, or -1 if not enabled.
    #[export(service: mkl_peak_mem_usage)]
    fn MKL_Peak_Mem_Usage(mode: c_int) -> i64 {
        const DISABLE: c_int = 0;
        const ENABLE: c_int = 1;
        const RESET: c_int = -1;
        const REPORT: c_int = 2;
        match mode {
            DISABLE | ENABLE => {
                WATCHING_PEAK.store(mode == ENABLE, Relaxed);
                PEAK_BYTES.store(BYTES.load(Relaxed), Relaxed);
                0
            }
            RESET if WATCHING_PEAK.load(Relaxed) => PEAK_BYTES.swap(BYTES.load(Relaxed), Relaxed),
            REPORT if WATCHING_PEAK.load(Relaxed) => PEAK_BYTES.load(Relaxed),
            _ => -1,
        }
    }

    /// Returns the calling thread's idle scratch memory to the system.
    #[export(service: mkl_thread_free_buffers)]
    fn MKL_Thread_Free_Buffers() {
        pass_on("MKL_Thread_Free_Buffers", [0, 0]);
        release_scratch()
    }

    /// The same for every thread, the library's own included.
    #[export(service: mkl_free_buffers)]
    fn MKL_Free_Buffers() {
        pass_on("MKL_Free_Buffers", [0, 0]);
        release_all_scratch()
    }

    /// As MKL_Free_Buffers. The library remains usable.
    #[export(service: mkl_finalize)]
    fn MKL_Finalize() {
        pass_on("MKL_Finalize", [0, 0]);
        release_all_scratch()
    }

    /// Returns 0, for "refused": scratch memory is always recycled.
    #[export(service: mkl_disable_fast_mm)]
    fn MKL_Disable_Fast_MM() -> c_int {
        pass_on("MKL_Disable_Fast_MM", [0, 0]);
        0
    }
}
