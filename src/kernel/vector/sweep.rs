//! The loop that applies an element-by-element function to vectors.

use std::mem::transmute_copy;

use super::lanes::{FEW, Line, STREAMING_BYTES, STREAMS, lead_in, not_vectorised, prefers_runs, stream_len};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, prefetch};
use crate::machine::CACHE_LINE;
use crate::matrix::Scalar;

/// From this size on, a sweep of 64-byte vectors is one run that asks for its lines a page ahead: the processor stops
/// at each page's end. Cores with narrower vectors draw more from memory with several runs.
pub const PREFETCHED_BYTES: usize = 6 << 20;
const AHEAD_BYTES: usize = 4096;

/// A function from the elements of `N` vectors to new values for the first `WRITTEN` of them.
pub trait Map<T: Scalar, const N: usize>: Copy {
    const WRITTEN: usize = 1;

    fn scalars(self, elements: [T; N]) -> [T; N];
    fn vectors<V: Simd<T>>(self, elements: [V; N]) -> [V; N];
}

/// Applies a map to `len` adjacent elements from each start, which must be valid. Starts may coincide.
#[derive(Clone, Copy)]
struct Sweep<T, M, const N: usize> {
    map: M,
    starts: [*mut T; N],
    len: usize,
}

/// The same for a long vector, of which it works on several runs side by side, or prefetches one.
struct StreamedSweep<'a, T, M, const N: usize>(&'a Sweep<T, M, N>);

impl<T: Scalar, M: Map<T, N>, const N: usize> Leaf<T> for Sweep<T, M, N> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.len < V::LANES {
                one_by_one(self.map, self.starts.map(|start| Line { start, stride: 1 }), self.len);
            } else if self.len * N * size_of::<T>()
                < if prefers_runs::<V>(N) { STREAMING_BYTES } else { PREFETCHED_BYTES }
            {
                self.by_vectors::<V, false>();
            } else {
                V::call(StreamedSweep(&self));
            }
        }
    }
}

impl<T: Scalar, M: Map<T, N>, const N: usize> Leaf<T> for StreamedSweep<'_, T, M, N> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the caller's promise.
        unsafe { self.0.by_vectors::<V, true>() }
    }
}

impl<T: Scalar, M: Map<T, N>, const N: usize> Sweep<T, M, N> {
    /// # Safety
    /// The processor must have `V`'s instructions, and the lines must be contiguous and have at least one whole vector
    /// of elements.
    #[inline(always)]
    unsafe fn by_vectors<V: Simd<T>, const STREAMED: bool>(self) {
        const UNROLL: usize = 4;
        // SAFETY: no vector starts after `last`.
        unsafe {
            // The two ends are computed first and stored last, so they may overlap the aligned middle.
            let last = self.len - V::LANES;
            let ends = [self.compute::<V>(0), self.compute(last)];
            let mut at = V::LANES;
            if self.len >= 8 * V::LANES {
                at = (lead_in::<T, V>(self.starts[0]) + V::LANES - 1) % V::LANES + 1;
            }
            if STREAMED && size_of::<V>() >= 64 && self.len * N * size_of::<T>() >= PREFETCHED_BYTES {
                let step = (2 * V::LANES).max(CACHE_LINE / size_of::<T>());
                while at + step <= last {
                    for start in self.starts {
                        for line in (0..step * size_of::<T>()).step_by(CACHE_LINE) {
                            prefetch(start.add(at).wrapping_byte_add(AHEAD_BYTES + line));
                        }
                    }
                    for pair in (0..step).step_by(2 * V::LANES) {
                        self.update::<V, 2>(at + pair);
                    }
                    at += step;
                }
            } else if STREAMED {
                let len = stream_len::<T>(last - at);
                for offset in (at..at + len).step_by(2 * V::LANES) {
                    for run in 0..STREAMS {
                        self.update::<V, 2>(offset + run * len);
                    }
                }
                at += STREAMS * len;
            } else if N == 2
                && M::WRITTEN == 1
                && self.len >= 16 * V::LANES
                && let Some(mut input) = Straddling::<V>::at(self.starts[N - 1].add(at))
            {
                while at + UNROLL * V::LANES <= last {
                    let mut results = [ends[0]; UNROLL];
                    for vector in 0..UNROLL {
                        let mut elements = [V::load(self.starts[0].add(at + vector * V::LANES)); N];
                        elements[N - 1] = input.next(self.starts[N - 1].add(at + vector * V::LANES));
                        results[vector] = self.map.vectors(elements);
                    }
                    for vector in 0..UNROLL {
                        self.store(results[vector], at + vector * V::LANES);
                    }
                    at += UNROLL * V::LANES;
                }
            }
            while at + (UNROLL - 1) * V::LANES < last {
                self.update::<V, UNROLL>(at);
                at += UNROLL * V::LANES;
            }
            for _ in 1..UNROLL {
                if at >= last {
                    break;
                }
                self.update::<V, 1>(at);
                at += V::LANES;
            }
            self.store(ends[0], 0);
            self.store(ends[1], last);
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the lines must have `VECTORS` whole vectors at `at`.
    #[inline(always)]
    unsafe fn update<V: Simd<T>, const VECTORS: usize>(self, at: usize) {
        // SAFETY: the caller vouches for so many whole vectors at `at`.
        unsafe {
            let mut results = [[V::zero(); N]; VECTORS];
            for vector in 0..VECTORS {
                results[vector] = self.compute(at + vector * V::LANES);
            }
            for vector in 0..VECTORS {
                self.store(results[vector], at + vector * V::LANES);
            }
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the lines must have a whole vector at `at`.
    #[inline(always)]
    unsafe fn compute<V: Simd<T>>(self, at: usize) -> [V; N] {
        // SAFETY: the caller vouches for a whole vector at `at`.
        unsafe {
            let mut elements = [V::zero(); N];
            for line in 0..N {
                elements[line] = V::load(self.starts[line].add(at));
            }
            self.map.vectors(elements)
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the lines that the map writes must have a whole vector at `at`.
    #[inline(always)]
    unsafe fn store<V: Simd<T>>(self, results: [V; N], at: usize) {
        for line in 0..M::WRITTEN {
            // SAFETY: the caller vouches for a whole vector at `at`.
            unsafe { results[line].store(self.starts[line].add(at)) };
        }
    }
}

/// # Safety
/// Each line must have `len` elements, and those that the map writes must be exclusive.
#[inline(always)]
unsafe fn one_by_one<T: Scalar, M: Map<T, N>, const N: usize>(map: M, mut lines: [Line<T>; N], len: usize) {
    for _ in 0..len {
        // SAFETY: each line is at one of the `len` elements for which the caller vouches.
        unsafe {
            let results = map.scalars(lines.map(|line| *line.start));
            (0..M::WRITTEN).for_each(|line| *lines[line].start = results[line]);
        }
        lines = lines.map(|line| line.skip(1));
        not_vectorised();
    }
}

/// Reads vectors that lie across two aligned ones, as `malloc` often leaves one of two operands, by joining halves.
///
/// That is quicker than loads of which every other one straddles a cache line.
struct Straddling<V>(V);

impl<V: Copy> Straddling<V> {
    /// A reader from `from` on, if that is the middle of an aligned vector.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and a vector at `from` must be readable.
    #[inline(always)]
    unsafe fn at<T: Scalar>(from: *const T) -> Option<Self>
    where
        V: Simd<T>,
    {
        if size_of::<V>() == 32 && from.addr() % 32 == 16 {
            // SAFETY: the caller's promise.
            Some(Self(unsafe { V::load_chunks(from, 0) }))
        } else {
            None
        }
    }

    /// # Safety
    /// `from` must follow the vector read last, and one and a half vectors there must be readable.
    #[inline(always)]
    unsafe fn next<T: Scalar>(&mut self, from: *const T) -> V
    where
        V: Simd<T>,
    {
        // SAFETY: the caller's promise; a reader exists only for vectors of four words.
        unsafe {
            let (before, after) = (self.0, V::load(from.add(V::LANES / 2)));
            let [a, b]: [[f64; 4]; 2] = [transmute_copy(&before), transmute_copy(&after)];
            self.0 = after;
            transmute_copy(&[a[2], a[3], b[0], b[1]])
        }
    }
}

impl Isa {
    /// # Safety
    /// Each line must have `len` elements, and those that the map writes must be exclusive.
    #[inline(always)]
    pub(super) unsafe fn sweep<T: Scalar, const N: usize>(self, map: impl Map<T, N>, len: usize, lines: [Line<T>; N]) {
        // SAFETY: the caller's promise.
        unsafe {
            if len >= FEW && lines.iter().all(|line| line.stride == 1) {
                self.run(Sweep { map, starts: lines.map(|line| line.start), len });
            } else {
                one_by_one(map, lines, len);
            }
        }
    }
}
