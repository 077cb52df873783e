//! y = αAx + βy, as a sum of A's columns.

use std::ops::Range;

use super::{Operands, is_crowded, load_entries, load_rows};
use crate::kernel::simd::{Leaf, Simd};
use crate::kernel::vector::band::Band;
use crate::kernel::vector::lanes::{Factor, lead_in, opaque};
use crate::matrix::Scalar;

/// y = αAx + βy: a tile of y stays in registers while the columns pass.
pub(super) struct Tiled<'a, T>(pub Operands<'a, T>);

/// The most vectors in a tile; each has two accumulators.
const TILE: usize = 6;

impl<T: Scalar> Leaf<T> for Tiled<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (all, rows) = (self.0, self.0.a.rows());
        // SAFETY: each tile's vectors lie within the rows.
        unsafe {
            if rows <= V::LANES {
                return all.tile::<V, 1>([0]);
            }
            // The first and last vector are moved inwards, to overlap a neighbour in the same tile.
            let overhang = (V::LANES - all.lead_in::<V>()) % V::LANES;
            let (mut start, mut left) = (-(overhang as isize), (rows + overhang).div_ceil(V::LANES));
            while left > 0 {
                let count = if left == TILE + 1 { TILE - 2 } else { TILE.min(left) };
                match count {
                    2 => Tile::<T, 2>(&all, start).run::<V>(),
                    3 => Tile::<T, 3>(&all, start).run::<V>(),
                    4 => Tile::<T, 4>(&all, start).run::<V>(),
                    5 => Tile::<T, 5>(&all, start).run::<V>(),
                    _ => Tile::<T, TILE>(&all, start).run::<V>(),
                }
                (start, left) = (start + (count * V::LANES) as isize, left - count);
            }
        }
    }
}

/// `R` vectors of y, from the given row on.
struct Tile<'a, T, const R: usize>(&'a Operands<'a, T>, isize);

impl<T: Scalar, const R: usize> Leaf<T> for Tile<'_, T, R> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the caller vouches for the rows.
        unsafe { self.0.tile::<V, R>(tile_rows(self.1, V::LANES, self.0.a.rows())) }
    }
}

/// y = αAx + βy for a matrix that comes from afar or is very narrow: a few columns at a time stream past y.
pub(super) struct Streamed<'a, T>(pub Operands<'a, T>);

impl<T: Scalar> Leaf<T> for Streamed<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the caller's promise.
        unsafe {
            // With crowded registers, more streams pay only from afar.
            let width = if is_crowded::<T, V>() && !Band::full(self.0.a).is_large() { 4 } else { 6 };
            let (cols, beta) = (self.0.a.cols(), self.0.beta);
            // The odd columns take care of β.
            let odd = if beta == T::ONE { cols % width } else { (cols - 1) % width + 1 };
            match odd {
                0 => {}
                1 => self.0.stream::<V, 1, true>(0..1),
                2 => self.0.stream::<V, 2, true>(0..2),
                3 => self.0.stream::<V, 3, true>(0..3),
                4 => self.0.stream::<V, 4, true>(0..4),
                5 if const { !is_crowded::<T, V>() } => self.0.stream::<V, 5, true>(0..5),
                _ => V::call(Tiled(Operands { a: self.0.a.col_range(0..odd), ..self.0 })),
            }
            if const { is_crowded::<T, V>() } && width == 4 {
                self.0.stream::<V, 4, false>(odd..cols)
            } else {
                self.0.stream::<V, 6, false>(odd..cols)
            }
        }
    }
}

impl<T: Scalar> Operands<'_, T> {
    /// Adds `cols`, `W` at a time, to a y that it first `SCALES` by β or not. There must be a whole vector of rows.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The matrix must have `cols` and a whole vector of rows, and x and y
    /// must fit its shape.
    #[inline(always)]
    unsafe fn stream<V: Simd<T>, const W: usize, const SCALES: bool>(self, cols: Range<usize>) {
        let (last, beta) = (self.a.rows() - V::LANES, if SCALES { self.beta } else { T::ONE });
        let (reads, scales) = (beta != T::ZERO, beta != T::ZERO && beta != T::ONE);
        let lead_in = if self.columns_agree::<V>() { self.lead_in::<V>() } else { lead_in::<T, V>(self.y.start) };
        let second = (lead_in + V::LANES - 1) % V::LANES + 1;
        // SAFETY: the columns are the matrix's, and no vector starts after `last`.
        unsafe {
            for first in cols.step_by(W) {
                let columns = std::array::from_fn(|col| opaque(self.a.ptr_at(0, first + col)));
                let mut factors = [Factor::<V>::new(T::ZERO, false); W];
                for col in 0..W {
                    let factor = self.alpha * (*self.x.at(first + col)).conj_if(self.conjugate_x);
                    factors[col] = Factor::new(factor, self.a.is_conjugated());
                }
                // The two ends are computed first and stored last, so they may overlap the aligned middle.
                let ends = [
                    self.add_columns(columns, &factors, 0, [reads, scales]),
                    self.add_columns(columns, &factors, last, [reads, scales]),
                ];
                let mut at = second;
                while !T::IS_COMPLEX && at + V::LANES < last {
                    let pair = [
                        self.add_columns(columns, &factors, at, [reads, scales]),
                        self.add_columns(columns, &factors, at + V::LANES, [reads, scales]),
                    ];
                    pair[0].store(self.y.start.add(at));
                    pair[1].store(self.y.start.add(at + V::LANES));
                    at += 2 * V::LANES;
                }
                while at < last {
                    self.add_columns(columns, &factors, at, [reads, scales]).store(self.y.start.add(at));
                    at += V::LANES;
                }
                ends[0].store(self.y.start);
                ends[1].store(self.y.start.add(last));
            }
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and y and each of the `columns` must have a whole vector at `at`.
    #[inline(always)]
    unsafe fn add_columns<V: Simd<T>, const W: usize>(
        self,
        columns: [*const T; W],
        by: &[Factor<V>; W],
        at: usize,
        [reads, scales]: [bool; 2],
    ) -> V {
        // SAFETY: the caller vouches for a whole vector at `at`.
        unsafe {
            // By the two parts of the factors, or by the two halves of the columns.
            let y = if reads { V::load(self.y.start.add(at)) } else { V::zero() };
            let (mut first, mut second) = (if scales { y.times(self.beta) } else { y }, V::zero());
            for col in 0..W {
                let entries = V::load(columns[col].add(at));
                if T::IS_COMPLEX || col % 2 == 0 {
                    first = first.add_product(entries, by[col].straight);
                }
                if T::IS_COMPLEX {
                    second = second.add_product(entries, by[col].crossed.swap_parts());
                } else if col % 2 == 1 {
                    second = second.add_product(entries, by[col].straight);
                }
            }
            first.add(if T::IS_COMPLEX { second.swap_parts() } else { second })
        }
    }
}

/// The first row of each vector of a tile.
#[inline(always)]
fn tile_rows<const R: usize>(start: isize, lanes: usize, rows: usize) -> [usize; R] {
    let mut at = std::array::from_fn(|vector| (start + (vector * lanes) as isize) as usize);
    (at[0], at[R - 1]) = (start.max(0) as usize, at[R - 1].min(rows - lanes));
    at
}

impl<T: Scalar> Operands<'_, T> {
    /// Updates the vectors of y that start at the given rows. A lone vector may be partial.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The matrix and y must have those rows, and x an element for each
    /// column.
    #[inline(always)]
    unsafe fn tile<V: Simd<T>, const R: usize>(self, at: [usize; R]) {
        // SAFETY: the caller vouches for the rows, and x has an element for each column.
        unsafe {
            let mask = V::mask(if R == 1 { self.a.rows() } else { V::LANES });
            // By the real and imaginary parts of x, or by even and odd columns.
            let (mut first, mut second) = ([V::zero(); R], [V::zero(); R]);
            let mut resting = (first, second);
            let (mut column, mut x, stride) = (self.a.as_ptr(), self.x, self.a.col_stride());
            let step = if T::IS_COMPLEX { 1 } else { 2 };
            for _ in 0..self.a.cols() / step {
                // A lone vector's sums would wait for one another, so they take turns with a second pair.
                if R == 1 {
                    (first, second, resting) = (resting.0, resting.1, (first, second));
                }
                let (x0, x1) =
                    if T::IS_COMPLEX { ((*x.start).re(), (*x.start).im()) } else { ((*x.start).re(), (*x.at(1)).re()) };
                let (mut x0, mut x1) = (V::splat_real(x0), V::splat_real(x1));
                // An infinite x must not meet the zeros in the unused lanes.
                if R == 1 {
                    (x0, x1) = (x0.select(V::zero(), mask), x1.select(V::zero(), mask));
                }
                for vector in 0..R {
                    let from = column.add(at[vector]);
                    let entries = load_entries::<T, V, R>(from, mask);
                    first[vector] = first[vector].add_product(entries, x0);
                    let entries =
                        if T::IS_COMPLEX { entries } else { load_entries::<T, V, R>(from.offset(stride), mask) };
                    second[vector] = second[vector].add_product(entries, x1);
                }
                (column, x) = (column.wrapping_offset(step as isize * stride), x.skip(step));
            }
            if R == 1 {
                (first[0], second[0]) = (first[0].add(resting.0[0]), second[0].add(resting.1[0]));
                // Nor must an infinite α.
                first[0] = first[0].select(V::splat(first[0].first()), mask);
                second[0] = second[0].select(V::splat(second[0].first()), mask);
            }
            if !self.a.cols().is_multiple_of(step) {
                for vector in 0..R {
                    let entries = load_rows::<T, V, R>(column.add(at[vector]), mask);
                    first[vector] = first[vector].add_product(entries, V::splat(*x.start));
                }
            }
            let mut y = [V::zero(); R];
            if self.beta != T::ZERO {
                for vector in 0..R {
                    y[vector] = load_rows::<T, V, R>(self.y.start.add(at[vector]), mask);
                }
                if self.beta != T::ONE {
                    for vector in 0..R {
                        y[vector] = y[vector].times(self.beta);
                    }
                }
            }
            let alpha_i = T::from_parts(-self.alpha.im(), self.alpha.re());
            let by_re = Factor::<V>::new(self.alpha, self.a.is_conjugated());
            let by_im = Factor::<V>::new(if self.conjugate_x { -alpha_i } else { alpha_i }, self.a.is_conjugated());
            for vector in 0..R {
                let sum = if T::IS_COMPLEX {
                    by_im.add_to(by_re.add_to(y[vector], first[vector]), second[vector])
                } else {
                    by_re.add_to(y[vector], first[vector].add(second[vector]))
                };
                if R == 1 { sum.store_masked(self.y.start, mask) } else { sum.store(self.y.start.add(at[vector])) }
            }
        }
    }
}
