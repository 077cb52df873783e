//! The search for the largest or smallest element.

use std::hint::select_unpredictable;

use super::lanes::{FEW, STREAMING_BYTES, STREAMS, lead_in, not_vectorised, stream_len};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{Real, Scalar, VecRef};

/// The best element so far.
#[derive(Clone, Copy, Debug)]
pub struct Extreme<R> {
    pub index: usize,
    /// |re| + |im|, negated in a search for the smallest; -∞ if every element was NaN.
    pub score: R,
}

impl<R: Real> Extreme<R> {
    #[inline(always)]
    pub fn none() -> Self {
        Self { index: 0, score: R::from_f64(f64::NEG_INFINITY) }
    }

    /// The better of the two; `self` on a tie.
    #[inline(always)]
    pub fn or(self, later: Self) -> Self {
        let better = later.score > self.score;
        let score = if better { later.score } else { self.score };
        Self { index: select_unpredictable(better, later.index, self.index), score }
    }
}

/// Finds the block that holds the winner, and then looks through that block again.
///
/// The `len` elements must be valid and adjacent.
#[derive(Clone, Copy)]
struct Search<T, const SMALLEST: bool> {
    start: *const T,
    len: usize,
}

/// The same for a long vector, of which it reads several runs side by side.
struct StreamedSearch<T, const SMALLEST: bool>(Search<T, SMALLEST>);

/// Vectors in a block.
const BLOCK: usize = 32;

impl<T: Scalar, const SMALLEST: bool> Leaf<T> for Search<T, SMALLEST> {
    type Output = Extreme<T::Real>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> Self::Output {
        // SAFETY: the ranges lie in the vector, which has at least one whole vector of elements.
        unsafe {
            if self.len < V::LANES {
                return one_by_one::<T, SMALLEST>(VecRef::from_raw_parts(self.start, self.len, 1));
            } else if self.len <= BLOCK * V::LANES {
                return self.locate::<V>(self.best_of::<V>(0, self.len));
            } else if self.len * size_of::<T>() >= STREAMING_BYTES {
                return V::call(StreamedSearch(self));
            }
            let lead_in = lead_in::<T, V>(self.start);
            self.locate::<V>(self.best_of::<V>(0, lead_in).or(self.best_block::<V>(lead_in)))
        }
    }
}

impl<T: Scalar, const SMALLEST: bool> Leaf<T> for StreamedSearch<T, SMALLEST> {
    type Output = Extreme<T::Real>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> Self::Output {
        let (all, lead_in) = (self.0, lead_in::<T, V>(self.0.start));
        let (len, block) = (stream_len::<T>(all.len - lead_in), 2 * BLOCK * V::LANES);
        let mut best = [Extreme::none(); STREAMS];
        // SAFETY: the lead-in, the runs and the rest make up the vector, and a run is an even number of vectors.
        unsafe {
            for first in (0..len).step_by(block) {
                let mut most = [V::splat_real(Extreme::none().score); STREAMS];
                for at in (lead_in + first..lead_in + len.min(first + block)).step_by(2 * V::LANES) {
                    for run in 0..STREAMS {
                        most[run] =
                            most[run].max(all.scores(run * len + at)).max(all.scores(run * len + at + V::LANES));
                    }
                }
                for run in 0..STREAMS {
                    best[run] =
                        best[run].or(Extreme { index: lead_in + run * len + first, score: most[run].largest() });
                }
            }
            let best = best.into_iter().fold(all.best_of::<V>(0, lead_in), Extreme::or);
            all.locate::<V>(best.or(all.best_block::<V>(lead_in + STREAMS * len)))
        }
    }
}

impl<T: Scalar, const SMALLEST: bool> Search<T, SMALLEST> {
    /// # Safety
    /// The processor must have `V`'s instructions, and there must be a whole vector of elements at `at`.
    #[inline(always)]
    unsafe fn scores<V: Simd<T>>(self, at: usize) -> V {
        // SAFETY: the caller vouches for a whole vector at `at`.
        unsafe {
            let sizes = V::load(self.start.add(at)).abs1();
            if SMALLEST { sizes.flip_signs(V::splat_real(-T::Real::ZERO)) } else { sizes }
        }
    }

    /// The best score in the vectors that cover `first..end`, with `first` as its index.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The range must lie in the elements, which fill at least one vector.
    #[inline(always)]
    unsafe fn best_of<V: Simd<T>>(self, first: usize, end: usize) -> Extreme<T::Real> {
        // SAFETY: the caller vouches for the range, and the last vector is moved back into the elements.
        unsafe {
            let (mut most, mut at) = ([V::splat_real(Extreme::none().score); 4], first);
            while at + 8 * V::LANES <= end {
                for vector in 0..8 {
                    most[vector % 4] = most[vector % 4].max(self.scores(at + vector * V::LANES));
                }
                at += 8 * V::LANES;
            }
            while at < end {
                most[0] = most[0].max(self.scores(at.min(self.len - V::LANES)));
                at += V::LANES;
                not_vectorised();
            }
            Extreme { index: first, score: most[1].max(most[2]).max(most[3]).max(most[0]).largest() }
        }
    }

    /// The first of the best blocks from `at` on.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the elements must fill at least one vector.
    #[inline(always)]
    unsafe fn best_block<V: Simd<T>>(self, mut at: usize) -> Extreme<T::Real> {
        let mut best = Extreme::none();
        while at < self.len {
            // SAFETY: the block lies in the vector.
            best = best.or(unsafe { self.best_of::<V>(at, self.len.min(at + BLOCK * V::LANES)) });
            at += BLOCK * V::LANES;
        }
        best
    }

    /// The first element with the block's score, from the block on.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The block must come from `best_block` or `best_of` on the same
    /// elements.
    #[inline(always)]
    unsafe fn locate<V: Simd<T>>(self, block: Extreme<T::Real>) -> Extreme<T::Real> {
        let (mut at, last) = (block.index, self.len - V::LANES);
        loop {
            at = at.min(last);
            // SAFETY: no vector starts after `last`.
            let hits = unsafe { self.scores::<V>(at).equal_bits(V::splat_real(block.score)) };
            if hits != 0 {
                return Extreme {
                    index: at + hits.trailing_zeros() as usize / if T::IS_COMPLEX { 2 } else { 1 },
                    ..block
                };
            } else if at == last {
                return block;
            }
            at += V::LANES;
        }
    }
}

#[inline(always)]
fn one_by_one<T: Scalar, const SMALLEST: bool>(x: VecRef<T>) -> Extreme<T::Real> {
    x.iter().enumerate().fold(Extreme::none(), |best, (index, x)| {
        not_vectorised();
        best.or(Extreme { index, score: if SMALLEST { -x.abs1() } else { x.abs1() } })
    })
}

impl Isa {
    /// The first element of the largest, or smallest, |re| + |im|. NaN is passed over.
    #[inline(always)]
    pub fn search<T: Scalar, const SMALLEST: bool>(self, x: VecRef<T>) -> Extreme<T::Real> {
        if x.len() < 2 * FEW || x.stride() != 1 {
            return one_by_one::<T, SMALLEST>(x);
        }
        // SAFETY: the elements are the view's, and adjacent.
        unsafe { self.run(Search::<T, SMALLEST> { start: x.as_ptr(), len: x.len() }) }
    }
}
