//! Sums over vectors.
//!
//! The accumulators form a ring in which each element has the slot after that of the one before, and
//! the ring is summed by halving. Turning the ring changes no bit, so the loop may start on a vector boundary.

use super::lanes::{
    FEW, Lanes, Line, STREAMING_BYTES, STREAMS, Sums, lead_in, load_lanes, opaque_index, prefers_runs, stream_len,
};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{Real, Scalar, VecRef};

/// What is summed, given the elements of `N` vectors. Zero elements must add nothing.
trait Term<T: Scalar, const N: usize>: Copy {
    /// Whether `Sums::crossed` is used, which leaves registers for half as many accumulators.
    const CROSSED: bool = false;

    fn scalar(self, elements: [T; N]) -> T;
    fn add_to<V: Simd<T>>(self, sums: Sums<V>, elements: [V; N]) -> Sums<V>;

    #[inline(always)]
    fn by_lane<V: Simd<T>>(self, sums: Sums<V>) -> V {
        sums.straight
    }
}

/// x·y, with the conjugation of each.
#[derive(Clone, Copy)]
struct Product([bool; 2]);

impl<T: Scalar> Term<T, 2> for Product {
    const CROSSED: bool = T::IS_COMPLEX;

    #[inline(always)]
    fn scalar(self, [x, y]: [T; 2]) -> T {
        x.conj_if(self.0[0]) * y.conj_if(self.0[1])
    }

    #[inline(always)]
    fn add_to<V: Simd<T>>(self, sums: Sums<V>, [x, y]: [V; 2]) -> Sums<V> {
        sums.add_product(x, y)
    }

    #[inline(always)]
    fn by_lane<V: Simd<T>>(self, sums: Sums<V>) -> V {
        sums.by_lane(self.0)
    }
}

/// The absolute value of each part.
#[derive(Clone, Copy)]
struct Magnitude;

impl<T: Scalar> Term<T, 1> for Magnitude {
    #[inline(always)]
    fn scalar(self, [x]: [T; 1]) -> T {
        T::from_parts(x.re().abs(), x.im().abs())
    }

    #[inline(always)]
    fn add_to<V: Simd<T>>(self, sums: Sums<V>, [x]: [V; 1]) -> Sums<V> {
        Sums { straight: sums.straight.add(x.abs()), ..sums }
    }
}

/// The square of each part, or of the cap if that is smaller.
#[derive(Clone, Copy)]
struct CappedSquare<R>(R);

impl<T: Scalar> Term<T, 1> for CappedSquare<T::Real> {
    #[inline(always)]
    fn scalar(self, [x]: [T; 1]) -> T {
        let capped = |part: T::Real| if part.abs() > self.0 { self.0 } else { part.abs() };
        T::from_parts(capped(x.re()).abs2(), capped(x.im()).abs2())
    }

    #[inline(always)]
    fn add_to<V: Simd<T>>(self, sums: Sums<V>, [x]: [V; 1]) -> Sums<V> {
        // SAFETY: `x` exists.
        let (minus, floor) = unsafe { (V::splat_real(-T::Real::ZERO), V::splat_real(-self.0)) };
        let capped = x.abs().flip_signs(minus).max(floor);
        Sums { straight: sums.straight.add_product(capped, capped), ..sums }
    }
}

/// The square of each part times a factor.
#[derive(Clone, Copy)]
struct ScaledSquare<R>(R);

impl<T: Scalar> Term<T, 1> for ScaledSquare<T::Real> {
    #[inline(always)]
    fn scalar(self, [x]: [T; 1]) -> T {
        T::from_parts((x.re() * self.0).abs2(), (x.im() * self.0).abs2())
    }

    #[inline(always)]
    fn add_to<V: Simd<T>>(self, sums: Sums<V>, [x]: [V; 1]) -> Sums<V> {
        // SAFETY: `x` exists.
        let scaled = x.mul(unsafe { V::splat_real(self.0) });
        Sums { straight: sums.straight.add_product(scaled, scaled), ..sums }
    }
}

/// Sums a term over `len` elements of each line, which must be valid and adjacent.
#[derive(Clone, Copy)]
struct Sum<T, F, const N: usize> {
    term: F,
    starts: [*const T; N],
    len: usize,
}

/// The same for a long vector, of which it reads several runs side by side.
struct StreamedSum<'a, T, F, const N: usize>(&'a Sum<T, F, N>);

impl<T: Scalar, F: Term<T, N>, const N: usize> Leaf<T> for Sum<T, F, N> {
    type Output = T;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            if self.len < 8 * V::LANES {
                self.in_rings::<V, 1, 2>(0)
            } else if const { prefers_runs::<V>(N) } && self.len * N * size_of::<T>() >= STREAMING_BYTES {
                V::call(StreamedSum(&self))
            } else if F::CROSSED {
                self.in_rings::<V, 1, 4>(0)
            } else {
                self.in_rings::<V, 1, 8>(0)
            }
        }
    }
}

impl<T: Scalar, F: Term<T, N>, const N: usize> Leaf<T> for StreamedSum<'_, T, F, N> {
    type Output = T;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> T {
        let len = stream_len::<T>(self.0.len);
        let (runs, done) = (Sum { len, ..*self.0 }, STREAMS * len);
        let rest = Sum { starts: runs.starts.map(|start| start.wrapping_add(done)), len: self.0.len - done, ..runs };
        // SAFETY: the runs and the rest make up the vector.
        unsafe {
            let sum =
                if F::CROSSED { runs.in_rings::<V, STREAMS, 1>(len) } else { runs.in_rings::<V, STREAMS, 2>(len) };
            sum + V::call(rest)
        }
    }
}

impl<T: Scalar, F: Term<T, N>, const N: usize> Sum<T, F, N> {
    /// The sum over `RUNS` runs of `len` elements that start `spacing` apart.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the lines must have all the runs.
    #[inline(always)]
    unsafe fn in_rings<V: Simd<T>, const RUNS: usize, const SLOTS: usize>(self, spacing: usize) -> T {
        // SAFETY: each load's chosen lanes lie within its run.
        unsafe {
            let mut rings = [[Sums::<V>::zero(); SLOTS]; RUNS];
            let mut at = if self.len < 32 * V::LANES { 0 } else { lead_in::<T, V>(self.starts[0]) };
            if at > 0 {
                let before = Lanes::Except(V::mask(V::LANES - at));
                self.add(&mut rings, SLOTS - 1, at.wrapping_sub(V::LANES), spacing, before);
            }
            if N == 2 && RUNS == 1 && size_of::<V>() == 32 && self.len >= 32 * V::LANES {
                match self.starts[N - 1].add(at).addr() % 64 {
                    48 => at = self.add_straddling::<V, SLOTS, 0>(&mut rings[0], at),
                    16 => at = self.add_straddling::<V, SLOTS, 1>(&mut rings[0], at),
                    _ => {}
                }
            }
            while at + SLOTS * V::LANES <= self.len {
                for slot in 0..SLOTS {
                    self.add(&mut rings, slot, at + slot * V::LANES, spacing, Lanes::All);
                }
                at += SLOTS * V::LANES;
            }
            // After each part of a round, the rings turn so that the next slot is the first again.
            for count in [4, 2, 1] {
                if count < SLOTS && at + count * V::LANES <= self.len {
                    for slot in 0..count {
                        self.add(&mut rings, slot, at + slot * V::LANES, spacing, Lanes::All);
                    }
                    for ring in &mut rings {
                        let before = *ring;
                        (0..SLOTS).for_each(|slot| ring[slot] = before[(slot + count) % SLOTS]);
                    }
                    at += count * V::LANES;
                }
            }
            if at < self.len {
                self.add(&mut rings, 0, at, spacing, Lanes::Only(V::mask(self.len - at)));
            }
            let mut total = -T::ZERO;
            for ring in &mut rings {
                for half in [4, 2, 1] {
                    for slot in 0..if half < SLOTS { half } else { 0 } {
                        ring[slot].straight = ring[slot].straight.add(ring[slot + half].straight);
                        ring[slot].crossed = ring[slot].crossed.add(ring[slot + half].crossed);
                    }
                }
                total += self.term.by_lane(ring[0]).sum();
            }
            total
        }
    }

    /// Whole rounds from `at` on, where every other vector of the last line straddles two cache lines,
    /// as `malloc` often has it. Those load quicker in halves. Returns where it stopped.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the lines must have their `len` elements.
    #[inline(always)]
    unsafe fn add_straddling<V: Simd<T>, const SLOTS: usize, const PARITY: usize>(
        self,
        ring: &mut [Sums<V>; SLOTS],
        mut at: usize,
    ) -> usize {
        // The compiler would join halves that it knew to be adjacent.
        let half = opaque_index(V::LANES / 2) as isize;
        while at + SLOTS * V::LANES <= self.len {
            for slot in 0..SLOTS {
                // SAFETY: the round lies within the `len` elements.
                unsafe {
                    let (mut elements, last) = ([V::load(self.starts[0].add(at)); N], self.starts[N - 1].add(at));
                    elements[N - 1] = if slot % 2 == PARITY { V::load_chunks(last, half) } else { V::load(last) };
                    ring[slot] = self.term.add_to(ring[slot], elements);
                }
                at += V::LANES;
            }
        }
        at
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the lines must have the chosen `lanes` at `at` in each run.
    #[inline(always)]
    unsafe fn add<V: Simd<T>, const RUNS: usize, const SLOTS: usize>(
        self,
        rings: &mut [[Sums<V>; SLOTS]; RUNS],
        slot: usize,
        at: usize,
        spacing: usize,
        lanes: Lanes<V::Mask>,
    ) {
        for run in 0..RUNS {
            let mut elements = [rings[run][slot].straight; N];
            for line in 0..N {
                // SAFETY: the caller vouches for the lanes.
                elements[line] =
                    unsafe { load_lanes(self.starts[line].wrapping_add(run * spacing).wrapping_add(at), lanes) };
            }
            rings[run][slot] = self.term.add_to(rings[run][slot], elements);
        }
    }
}

#[inline(never)]
fn strided_sum<T: Scalar, const N: usize>(term: impl Term<T, N>, vectors: [VecRef<T>; N]) -> T {
    let len = vectors[0].len();
    // SAFETY: the vectors have one length, and every index is below it.
    let term = |index: usize| term.scalar(vectors.map(|x| unsafe { *Line::of(x).at(index) }));
    let (mut sum, whole) = (T::ZERO, len - len % 4);
    for at in (0..whole).step_by(4) {
        sum += (term(at) + term(at + 1)) + (term(at + 2) + term(at + 3));
    }
    (whole..len).fold(sum, |sum, at| sum + term(at))
}

/// The dot product of vectors of one length, summed in double precision.
struct WideDot<'a, R>(VecRef<'a, R>, VecRef<'a, R>);

impl<R: Real> Leaf<f64> for WideDot<'_, R> {
    type Output = f64;

    #[inline(always)]
    unsafe fn run<V: Simd<f64>>(self) -> f64 {
        const SLOTS: usize = 16;
        let (Self(x, y), mut sums, mut done) = (self, [0.0; SLOTS], 0);
        if let (Some(x), Some(y)) = (x.stored_slice(), y.stored_slice()) {
            for (x, y) in x.as_chunks::<SLOTS>().0.iter().zip(y.as_chunks::<SLOTS>().0) {
                (0..SLOTS).for_each(|slot| sums[slot] += x[slot].to_f64() * y[slot].to_f64());
                done += SLOTS;
            }
        }
        (done..x.len()).fold(sums.iter().sum(), |sum, at| sum + x.get(at).to_f64() * y.get(at).to_f64())
    }
}

impl Isa {
    /// Σ xᵢ yᵢ
    #[inline(always)]
    pub fn dot<T: Scalar>(self, x: VecRef<T>, y: VecRef<T>) -> T {
        self.sum(Product([x.is_conjugated(), y.is_conjugated()]), [x, y])
    }

    /// Σ xᵢ yᵢ in double precision.
    #[inline]
    pub fn wide_dot<R: Real>(self, x: VecRef<R>, y: VecRef<R>) -> f64 {
        assert!(x.len() == y.len());
        // SAFETY: the leaf is safe code.
        unsafe { self.run(WideDot(x, y)) }
    }

    /// The sum of the absolute values of all parts.
    #[inline(always)]
    pub fn sum_magnitudes<T: Scalar>(self, x: VecRef<T>) -> T::Real {
        self.sum_parts(Magnitude, x)
    }

    /// The sum of the squares of all parts, of which those larger than `cap` count as `cap`.
    #[inline(always)]
    pub fn sum_capped_squares<T: Scalar>(self, x: VecRef<T>, cap: T::Real) -> T::Real {
        self.sum_parts(CappedSquare(cap), x)
    }

    /// The sum of the squares of all parts of `factor * x`.
    #[inline(always)]
    pub fn sum_scaled_squares<T: Scalar>(self, x: VecRef<T>, factor: T::Real) -> T::Real {
        self.sum_parts(ScaledSquare(factor), x)
    }

    #[inline(always)]
    fn sum_parts<T: Scalar>(self, term: impl Term<T, 1>, x: VecRef<T>) -> T::Real {
        let sum = self.sum(term, [x]);
        if T::IS_COMPLEX { sum.re() + sum.im() } else { sum.re() }
    }

    #[inline(always)]
    fn sum<T: Scalar, const N: usize>(self, term: impl Term<T, N>, vectors: [VecRef<T>; N]) -> T {
        let len = vectors[0].len();
        assert!(vectors.iter().all(|x| x.len() == len));
        // SAFETY: the vectors have this length, and the leaf gets only adjacent ones.
        unsafe {
            if len < FEW {
                (0..len).fold(T::ZERO, |sum, index| sum + term.scalar(vectors.map(|x| *Line::of(x).at(index))))
            } else if vectors.iter().all(|x| x.stride() == 1) {
                self.run(Sum { term, starts: vectors.map(VecRef::as_ptr), len })
            } else {
                strided_sum(term, vectors)
            }
        }
    }
}
