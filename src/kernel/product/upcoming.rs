//! Prefetching of the next block of A, spread over the last tiles of this one.

use crate::kernel::simd::{opaque_ptr, prefetch};
use crate::machine::CACHE_LINE;
use crate::matrix::{MatRef, Scalar};

/// Whether so many `bytes` are taken to come from memory, if a core has `cache_bytes` to itself. The processor's own
/// prefetcher keeps up with fewer, and more prefetches only compete with the loads.
#[inline(always)]
pub fn is_distant(bytes: usize, cache_bytes: usize) -> bool {
    bytes / 4 > cache_bytes
}

/// Whether only padding lies between columns of so many `rows`. The processor's own prefetcher then follows them.
#[inline(always)]
pub fn are_close(stride: usize, rows: usize) -> bool {
    stride < rows + 32
}

/// A block as `count` runs of adjacent bytes.
#[derive(Clone, Copy)]
pub struct Upcoming {
    start: *const u8,
    run_bytes: usize,
    stride: isize,
    count: usize,
}

impl Upcoming {
    pub const NOTHING: Self = Self { start: std::ptr::null(), run_bytes: 0, stride: 0, count: 0 };

    pub fn new<T: Scalar>(block: MatRef<T>) -> Self {
        let block = if block.row_stride() == 1 { block } else { block.transpose() };
        if block.row_stride() != 1 || block.is_empty() {
            return Self::NOTHING;
        }
        let (run_bytes, stride) = (block.rows() * size_of::<T>(), block.col_stride() * size_of::<T>() as isize);
        Self { start: block.as_ptr().cast(), run_bytes, stride, count: block.cols() }
    }

    /// The bytes from `here` to an element of the first run, or 0 if there is no such element.
    #[inline(always)]
    pub fn distance_from<T>(&self, here: *const T, index: usize) -> isize {
        let offset = index * size_of::<T>();
        if offset < self.run_bytes { (self.start.addr() + offset).wrapping_sub(here.addr()) as isize } else { 0 }
    }
}

/// Hands each tile a piece of one run.
pub struct Cursor {
    rest: Upcoming,
    offset: usize,
    /// How many prefetches a tile makes, and how far apart.
    turns: usize,
    step: usize,
    /// Tiles that come so early that what they fetched would be evicted again.
    idle_tiles: usize,
}

impl Cursor {
    #[inline(always)]
    pub fn new(block: Option<&Upcoming>, turns: usize, tiles: usize) -> Self {
        let Some(block) = block.filter(|block| block.count > 0 && turns > 0) else {
            return Self { rest: Upcoming::NOTHING, offset: 0, turns, step: 0, idle_tiles: 0 };
        };
        let tiles_per_run = block.run_bytes.div_ceil(turns * CACHE_LINE);
        let step = block.run_bytes.div_ceil(turns * tiles_per_run);
        Self { rest: *block, offset: 0, turns, step, idle_tiles: tiles.saturating_sub(block.count * tiles_per_run) }
    }

    /// Where the next tile starts to prefetch, and its step. With nothing to fetch, it stays at `cached`.
    #[inline(always)]
    pub fn next_run(&mut self, cached: *const u8) -> (*const u8, usize) {
        if self.idle_tiles > 0 || self.rest.count == 0 {
            self.idle_tiles = self.idle_tiles.saturating_sub(1);
            return (cached, 0);
        }
        let start = self.rest.start.wrapping_add(self.offset);
        self.offset += self.turns * self.step;
        if self.offset >= self.rest.run_bytes {
            (self.offset, self.rest.count) = (0, self.rest.count - 1);
            self.rest.start = self.rest.start.wrapping_offset(self.rest.stride);
        }
        (start, self.step)
    }
}

/// Columns of C that are asked for one at a time: in a burst, the processor drops prefetches.
pub struct Columns {
    pub next: *const u8,
    pub stride: isize,
    pub count: usize,
}

impl Columns {
    pub const NONE: Self = Self { next: std::ptr::null(), stride: 0, count: 0 };

    #[inline(always)]
    pub fn prefetch_next<T>(&mut self, rows: usize) {
        for line in 0..(rows * size_of::<T>()).div_ceil(CACHE_LINE) {
            prefetch(self.next.wrapping_add(line * CACHE_LINE));
        }
        prefetch(self.next.wrapping_add(rows * size_of::<T>() - 1));
        self.next = opaque_ptr(self.next.wrapping_offset(self.stride));
    }
}
