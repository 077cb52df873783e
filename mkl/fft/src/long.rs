//! The arithmetic between the passes over a long line.

use std::ops::Range;

use num_complex::Complex;
use rustfft::{FftDirection, FftNum};

use crate::pass::Line;
use crate::twiddles::root;

/// The pairs that one thread untangles at once.
pub const PAIRS: usize = 1 << 10;

/// Turns the transform of 2 `half` real numbers, taken as `half` complex ones, into their own transform, or back.
pub struct Tangle<T> {
    pub half: usize,
    direction: FftDirection,
    /// The first roots of order 2 `half`.
    fine: Vec<Complex<T>>,
}

impl<T: FftNum> Tangle<T> {
    pub fn new(direction: FftDirection, half: usize) -> Self {
        Self { half, direction, fine: (0..PAIRS).map(|power| root(direction, power, 2 * half)).collect() }
    }

    /// Does the elements k and `half` - k, for at most [`PAIRS`] of k up to `half` / 2.
    ///
    /// # Safety
    /// The lines must have those elements, but only the real transform has the one at `half`. They may be the same.
    pub unsafe fn apply(&self, pairs: Range<usize>, from: Line<T>, to: Line<T>) {
        let (is_forward, coarse) =
            (self.direction == FftDirection::Forward, root::<T>(self.direction, pairs.start, 2 * self.half));
        let (one, zero) = (T::one(), T::zero());
        let (factor, turn) = if is_forward {
            (one / (one + one), coarse * -Complex::new(zero, one))
        } else {
            (one, coarse * Complex::new(zero, one))
        };
        for (k, fine) in pairs.zip(&self.fine) {
            // SAFETY: the caller's promise.
            unsafe {
                let low = from.get(k);
                if k == 0 && is_forward {
                    to.set(0, Complex::new(low.re + low.im, zero));
                    to.set(self.half, Complex::new(low.re - low.im, zero));
                    continue;
                }
                let high = from.get(self.half - k).conj();
                if k == 0 {
                    to.set(0, Complex::new(low.re + high.re, low.re - high.re));
                    continue;
                }
                let (even, odd) = (low + high, (low - high) * (fine * turn));
                to.set(k, (even + odd) * factor);
                to.set(self.half - k, (even - odd).conj() * factor);
            }
        }
    }
}
