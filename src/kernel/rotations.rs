//! Sequences of plane rotations, as QR iterations apply them to the columns of a matrix of vectors.
//!
//! A strip of rows goes through the whole sequence while it is in the cache, and the column that two
//! successive rotations share stays in registers.

use std::mem::MaybeUninit;

use super::Isa;
use super::simd::{Leaf, Simd};
use crate::matrix::{MatMut, Scalar};

/// Replaces the columns x = `from` and y = `to` by c·x + s·y and c·y - s·x.
///
/// A sweep is fastest if each rotation's `to` is the next one's `from`.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlaneRotation<R> {
    pub from: u32,
    pub to: u32,
    pub c: R,
    pub s: R,
}

/// Rows that are apart in memory, and few enough not to collide in L1.
const SCALAR_STRIP: usize = 8;

impl Isa {
    /// Applies `rotations` to `z` in order. It is fastest on contiguous columns of whole vectors.
    pub fn rotate_columns<T: Scalar>(self, mut z: MatMut<T>, rotations: &[PlaneRotation<T::Real>]) {
        let cols = z.cols();
        assert!(rotations.iter().all(|turn| turn.from != turn.to && (turn.from.max(turn.to) as usize) < cols));
        if z.as_ref().has_contiguous_cols() {
            // SAFETY: the columns are contiguous, and each rotation names two of them.
            return unsafe { self.run(Rotate { z, rotations }) };
        }
        // Within a row, each rotation waits for the one before. So it goes through several rows before the next starts.
        while z.rows() > 0 {
            let mut strip = z.take_rows(z.rows().min(SCALAR_STRIP));
            for &PlaneRotation { from, to, c, s } in rotations {
                for row in 0..strip.rows() {
                    let (first, second) = ((row, from as usize), (row, to as usize));
                    let (x, y) = (strip[first], strip[second]);
                    (strip[first], strip[second]) = (x.scale(c) + y.scale(s), y.scale(c) - x.scale(s));
                }
            }
        }
    }
}

/// Collects rotations for the columns of a matrix, which gets them in batches. Call `flush` after the last.
pub struct RotationQueue<'a, T: Scalar> {
    isa: Isa,
    z: MatMut<'a, T>,
    /// The first `len` are set.
    waiting: [MaybeUninit<PlaneRotation<T::Real>>; BATCH],
    len: usize,
}

const BATCH: usize = 128;

impl<'a, T: Scalar> RotationQueue<'a, T> {
    /// A matrix without rows stands for vectors that nobody wants.
    #[inline(always)]
    pub fn new(isa: Isa, z: MatMut<'a, T>) -> Self {
        Self { isa, z, waiting: [const { MaybeUninit::uninit() }; BATCH], len: 0 }
    }

    #[inline(always)]
    pub fn has_vectors(&self) -> bool {
        self.z.rows() > 0
    }

    /// See [`PlaneRotation`].
    #[inline(always)]
    pub fn push(&mut self, from: usize, to: usize, c: T::Real, s: T::Real) {
        if self.len >= BATCH {
            self.flush();
        }
        self.waiting[self.len % BATCH].write(PlaneRotation { from: from as u32, to: to as u32, c, s });
        self.len += 1;
    }

    /// Applies what is waiting, and lends the matrix.
    pub fn flush(&mut self) -> MatMut<'_, T> {
        // SAFETY: `push` has set these.
        let waiting = unsafe { self.waiting[..std::mem::take(&mut self.len)].assume_init_ref() };
        if self.z.rows() > 0 && !waiting.is_empty() {
            self.isa.rotate_columns(self.z.reborrow(), waiting);
        }
        self.z.reborrow()
    }
}

struct Rotate<'a, T: Scalar> {
    z: MatMut<'a, T>,
    rotations: &'a [PlaneRotation<T::Real>],
}

impl<T: Scalar> Leaf<T> for Rotate<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) {
        let (rows, mut row) = (self.z.rows(), 0);
        // SAFETY: each strip lies within the rows.
        unsafe {
            let mask = V::mask(rows % V::LANES);
            while row < rows {
                row += match (rows - row) / V::LANES {
                    8.. if V::IS_NATIVE => self.strip::<V, 8, false>(row, mask),
                    4.. if V::IS_NATIVE => self.strip::<V, 4, false>(row, mask),
                    2.. => self.strip::<V, 2, false>(row, mask),
                    1 => self.strip::<V, 1, false>(row, mask),
                    0 => self.strip::<V, 1, true>(row, mask),
                };
            }
        }
    }
}

impl<T: Scalar> Rotate<'_, T> {
    /// Takes `VECTORS` vectors' worth of rows through the sequence, and gives their number.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The matrix must have those rows, or the lanes of `mask` if it is
    /// `MASKED`, and each rotation's columns.
    #[inline(always)]
    unsafe fn strip<V: Simd<T>, const VECTORS: usize, const MASKED: bool>(
        &mut self,
        row: usize,
        mask: V::Mask,
    ) -> usize {
        let (start, stride) = (self.z.as_mut_ptr().wrapping_add(row), self.z.as_ref().col_stride());
        let at = |col: u32, vector: usize| start.wrapping_offset(col as isize * stride).wrapping_add(vector * V::LANES);
        let mut rest = self.rotations;
        // SAFETY: the caller vouches for the rows, and `rotate_columns` has checked the columns.
        unsafe {
            while let Some(first) = rest.first() {
                let (mut col, mut carried) = (first.from, [V::zero(); VECTORS]);
                for vector in 0..VECTORS {
                    carried[vector] = V::load_if::<MASKED>(at(col, vector), mask);
                }
                while let [turn, later @ ..] = rest
                    && turn.from == col
                {
                    let (c, s) = (V::splat_real(turn.c), V::splat_real(turn.s));
                    for vector in 0..VECTORS {
                        let (x, y) = (carried[vector], V::load_if::<MASKED>(at(turn.to, vector), mask));
                        y.mul(s).add_product(x, c).store_if::<MASKED>(at(col, vector), mask);
                        carried[vector] = y.mul(c).sub_product(x, s);
                    }
                    (col, rest) = (turn.to, later);
                }
                for vector in 0..VECTORS {
                    carried[vector].store_if::<MASKED>(at(col, vector), mask);
                }
            }
        }
        VECTORS * V::LANES
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{C32, Matrix, Real};

    fn matches_single_rotations<T: Scalar>() {
        let real = T::Real::from_f64;
        let sweeps = (0..6).map(|col| (col, col + 1)).chain((2..6).rev().map(|col| (col + 1, col))).chain([(0, 4)]);
        let turns: Vec<_> = sweeps.cycle().take(BATCH + 9).zip(1i32..).collect();
        for (isa, rows) in Isa::available().flat_map(|isa| [0, 1, 7, 61, 255].map(|rows| (isa, rows))) {
            let entry = |row: usize, col: usize| T::from_parts(real(((row + 9 * col) as f64).sin()), real(0.5));
            let (mut z, mut wanted) = (Matrix::from_fn(rows, 7, entry), Matrix::from_fn(rows, 7, entry));
            let mut by_rows = Matrix::from_fn(7, rows, |col, row| entry(row, col));
            let mut queues = [z.as_mut(), by_rows.as_mut().transpose()].map(|z| RotationQueue::new(isa, z));
            let mut wanted = wanted.as_mut();
            for &((from, to), angle) in &turns {
                let (c, s) = (real(f64::cos(angle.into())), real(f64::sin(angle.into())));
                queues.iter_mut().for_each(|queue| queue.push(from, to, c, s));
                for row in 0..rows {
                    let (x, y) = (wanted[(row, from)], wanted[(row, to)]);
                    (wanted[(row, from)], wanted[(row, to)]) = (x.scale(c) + y.scale(s), y.scale(c) - x.scale(s));
                }
            }
            for queue in &mut queues {
                queue.flush().update(|row, col, got| {
                    assert!((got - wanted[(row, col)]).abs() < real(50.0) * T::Real::EPSILON, "{isa}, {rows} rows");
                    got
                });
            }
        }
    }

    #[test]
    fn a_queue_gives_what_single_rotations_give() {
        matches_single_rotations::<f64>();
        matches_single_rotations::<C32>();
    }
}
