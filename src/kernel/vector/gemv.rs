//! Products of a vector with a full matrix.

use std::ops::Range;

use super::band::Band;
use super::lanes::{Factor, Lanes, Line, Sums, lead_in, load_lanes, opaque, opaque_index, sum_each};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, MAX_LANES, Simd};
use crate::matrix::{MatRef, Scalar, VecMut, VecRef, unrolled};

/// The operands of y = αAx + βy or of y = αAᵀx + βy.
///
/// A must not be empty. Its columns must be adjacent, and so must the vector that runs along them.
#[derive(Clone, Copy)]
struct Operands<'a, T> {
    y: Line<T>,
    alpha: T,
    a: MatRef<'a, T>,
    x: Line<T>,
    conjugate_x: bool,
    beta: T,
}

impl<T: Scalar> Operands<'_, T> {
    /// The rows before the first vector boundary, if all columns agree on it and are long enough to repay it.
    #[inline(always)]
    fn lead_in<V: Simd<T>>(self) -> usize {
        let repays = self.a.rows() >= 12 * V::LANES && self.columns_agree::<V>();
        if repays { lead_in::<T, V>(self.a.as_ptr()) } else { 0 }
    }

    /// Whether all columns have their vector boundaries in the same rows.
    #[inline(always)]
    fn columns_agree<V: Simd<T>>(self) -> bool {
        self.a.col_stride() % V::LANES as isize == 0
    }
}

/// y = αAx + βy: a tile of y stays in registers while the columns pass.
struct Tiled<'a, T>(Operands<'a, T>);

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
struct Streamed<'a, T>(Operands<'a, T>);

const INNER_CACHE_BYTES: usize = 40 << 10;
/// Shorter columns than this make too short a stream.
const STREAM_BYTES: usize = 512;

/// Whether the registers are too few for more than four complex columns at once.
const fn is_crowded<T: Scalar, V: Simd<T>>() -> bool {
    T::IS_COMPLEX && V::REGISTERS < 32
}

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

/// One of `R` vectors. A lone one is masked, and its unused lanes are zero.
///
/// # Safety
/// The processor must have `V`'s instructions, and the lanes must be readable at `from`: those of `mask`, at least one,
/// if `R` is 1, and otherwise all.
#[inline(always)]
unsafe fn load_entries<T: Scalar, V: Simd<T>, const R: usize>(from: *const T, mask: V::Mask) -> V {
    // SAFETY: the caller's promise.
    unsafe { if R == 1 { V::load_masked(from, mask) } else { V::load(from) } }
}

/// The same, but the unused lanes repeat the first, so that they raise no exception of their own.
///
/// # Safety
/// As for [`load_entries`].
#[inline(always)]
unsafe fn load_rows<T: Scalar, V: Simd<T>, const R: usize>(from: *const T, mask: V::Mask) -> V {
    // SAFETY: the caller vouches for the selected lanes, of which there is at least one.
    unsafe {
        let entries = load_entries::<T, V, R>(from, mask);
        if R == 1 { entries.select(V::splat(*from), mask) } else { entries }
    }
}

/// y = αAᵀx + βy: several dot products share each load of x.
struct Gather<'a, T>(Operands<'a, T>);

impl<T: Scalar> Leaf<T> for Gather<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (cols, lead_in, mut first) = (self.0.a.cols(), self.0.lead_in::<V>(), 0);
        // SAFETY: the leaf's conditions.
        unsafe {
            // The way depends on the height alone, so that the bits do not depend on the leading dimension.
            macro_rules! heights {
                ($($rows:literal)*) => {$(
                    if const { $rows <= 3 || (!T::IS_COMPLEX && 2 * $rows <= V::LANES) } && self.0.a.rows() == $rows {
                        return self.0.short_dots::<$rows>();
                    }
                )*};
            }
            heights!(2 3 4 5 6 7 8);
            if cols >= V::LANES && self.0.a.rows() <= 4 * V::LANES {
                first = V::call(ShortColumns(&self.0));
            }
            // Whole vectors of y at a time: a load would wait for a partial store that it overlaps.
            while const { V::LANES == 16 } && first + 16 <= cols {
                self.0.dots::<V, 8, 2, false>(first, lead_in);
                first += 16;
            }
            while const { !T::IS_COMPLEX || V::LANES == 8 } && first + 8 <= cols {
                self.0.dots::<V, 8, 1, false>(first, lead_in);
                first += 8;
            }
            // Each pass reads all of x, and a column that it repeats costs as much as another.
            if const { !T::IS_COMPLEX } && first + 7 == cols {
                return self.0.dots::<V, 7, 1, false>(first, lead_in);
            }
            while first + 4 <= cols {
                if const { !is_crowded::<T, V>() } && (first + 5..=first + 6).contains(&cols) {
                    return self.0.dots::<V, 6, 1, true>(first, lead_in);
                }
                self.0.dots::<V, 4, 1, false>(first, lead_in);
                first += 4;
            }
            match cols - first {
                0 => {}
                1 | 2 => self.0.dots::<V, 2, 1, true>(first, lead_in),
                _ => self.0.dots::<V, 4, 1, true>(first, lead_in),
            }
        }
    }
}

/// The same for columns of at most four vectors, while x stays in registers. Gives the first column that is left.
struct ShortColumns<'a, T>(&'a Operands<'a, T>);

impl<T: Scalar> Leaf<T> for ShortColumns<'_, T> {
    type Output = usize;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> usize {
        // SAFETY: the leaf's conditions.
        unsafe {
            match self.0.a.rows().div_ceil(V::LANES) {
                1 => self.0.dots_with_held_x::<V, 1>(),
                2 => self.0.dots_with_held_x::<V, 2>(),
                3 => self.0.dots_with_held_x::<V, 3>(),
                _ => self.0.dots_with_held_x::<V, 4>(),
            }
        }
    }
}

impl<T: Scalar> Operands<'_, T> {
    /// Updates whole vectors of y, and gives the number of their elements.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The rows must take `R` vectors, and x and y must fit the matrix.
    #[inline(always)]
    unsafe fn dots_with_held_x<V: Simd<T>, const R: usize>(self) -> usize {
        let (conjugate, whole) = (self.a.is_conjugated(), self.a.cols() - self.a.cols() % V::LANES);
        // SAFETY: the last vector of x and of each column is masked to the rows, and y has an element for each column.
        unsafe {
            let last = V::mask(self.a.rows() - (R - 1) * V::LANES);
            let (mut x, mut column) = ([V::zero(); R], self.a.as_ptr());
            for vector in 0..R {
                let lanes = if vector + 1 < R { Lanes::All } else { Lanes::Only(last) };
                // conj(A)·x is the conjugate of A·conj(x).
                x[vector] = load_lanes::<T, V>(self.x.start.add(vector * V::LANES), lanes)
                    .conj_if(conjugate != self.conjugate_x);
            }
            for first in (0..whole).step_by(V::LANES) {
                let mut by_lane = [V::zero(); MAX_LANES];
                unrolled!(col in 0..V::LANES, while true, {
                    let mut sums = Sums::<V>::zero();
                    for vector in 0..R {
                        let lanes = if vector + 1 < R { Lanes::All } else { Lanes::Only(last) };
                        sums = sums.add_product(load_lanes(column.add(vector * V::LANES), lanes), x[vector]);
                    }
                    (by_lane[col], column) = (sums.by_lane([false; 2]), opaque(column.wrapping_offset(self.a.col_stride())));
                });
                self.finish(sum_each(&by_lane[..V::LANES]).conj_if(conjugate), first, V::LANES);
            }
        }
        whole
    }

    /// For columns of so few rows, such as points in space, that they do not repay a sum across lanes.
    ///
    /// # Safety
    /// The matrix and x must have `ROWS` rows, and y an element for each column.
    #[inline(always)]
    unsafe fn short_dots<const ROWS: usize>(self) {
        let (cols, conjugate) = (self.a.cols(), self.a.is_conjugated());
        // SAFETY: the caller vouches for the rows, and y has an element for each column.
        unsafe {
            let x: [T; ROWS] =
                std::array::from_fn(|row| self.alpha * (*self.x.start.add(row)).conj_if(self.conjugate_x));
            let x = x.map(|x| x.conj_if(conjugate));
            let dot = |column: &[T; ROWS]| {
                (1..ROWS).fold(column[0] * x[0], |sum, row| sum + column[row] * x[row]).conj_if(conjugate)
            };
            if self.a.col_stride() != ROWS as isize || self.y.stride != 1 {
                for col in (0..cols).map(opaque_index) {
                    *self.y.at(col) = times_beta(self.y.at(col), self.beta) + dot(&*self.a.ptr_at(0, col).cast());
                }
                return;
            }
            // The optimiser turns these loops into shuffles of whole vectors.
            let y = std::slice::from_raw_parts_mut(self.y.start, cols);
            if self.beta == T::ZERO {
                y.fill(T::ZERO);
            } else if self.beta != T::ONE {
                y.iter_mut().for_each(|y| *y = self.beta * *y);
            }
            let columns = std::slice::from_raw_parts(self.a.as_ptr().cast::<[T; ROWS]>(), cols);
            y.iter_mut().zip(columns).for_each(|(y, column)| *y += dot(column));
        }
    }

    /// Updates `W` elements of y from `first` on in each of some `PASSES`. Past the `EDGE` of the matrix, its last column is repeated.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. x and y must fit the matrix's shape, and all those columns must be in
    /// it unless this is the `EDGE`.
    #[inline(always)]
    unsafe fn dots<V: Simd<T>, const W: usize, const PASSES: usize, const EDGE: bool>(
        self,
        first: usize,
        lead_in: usize,
    ) {
        let (rows, count) = (self.a.rows(), if EDGE { self.a.cols() - first } else { PASSES * W });
        // SAFETY: each step's chosen lanes lie within the rows, and y has an element for each column.
        unsafe {
            let mut by_lane = [[V::zero(); W]; PASSES];
            unrolled!(pass in 0..PASSES, while true, {
                let columns: [_; W] =
                    std::array::from_fn(|col| opaque(self.a.ptr_at(0, first + (pass * W + col).min(count - 1))));
                let (mut sums, mut at) = ([Sums::<V>::zero(); W], lead_in);
                // These rows go into the last lanes, which only turns the sums of an unaligned loop.
                if at > 0 {
                    self.add_rows(&mut sums, columns, at.wrapping_sub(V::LANES), Lanes::Except(V::mask(V::LANES - at)));
                }
                while at + V::LANES <= rows {
                    self.add_rows(&mut sums, columns, at, Lanes::All);
                    at += V::LANES;
                }
                if at < rows {
                    self.add_rows(&mut sums, columns, at, Lanes::Only(V::mask(rows - at)));
                }
                for col in 0..W {
                    by_lane[pass][col] = sums[col].by_lane([self.a.is_conjugated(), self.conjugate_x]);
                }
            });
            let by_lane = by_lane.as_flattened();
            for group in 0..by_lane.len().div_ceil(V::LANES) {
                let (from, to) = (group * V::LANES, by_lane.len().min((group + 1) * V::LANES));
                if from < count {
                    self.finish(sum_each(&by_lane[from..to]), first + from, to.min(count) - from);
                }
            }
        }
    }

    /// Combines the first `count` lanes of `sums` with as many elements of y.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and y must have `count` elements from `first` on.
    #[inline(always)]
    unsafe fn finish<V: Simd<T>>(self, sums: V, first: usize, count: usize) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let (y, mask) = (self.y.skip(first), V::mask(count));
            if y.stride != 1 {
                let products = sums.times(self.alpha);
                for index in 0..count {
                    *y.at(index) = times_beta(y.at(index), self.beta) + *(&raw const products).cast::<T>().add(index);
                }
                return;
            }
            let mut old = V::zero();
            if self.beta != T::ZERO {
                old = if count == V::LANES { V::load(y.start) } else { load_rows::<T, V, 1>(y.start, mask) };
                old = if self.beta == T::ONE { old } else { old.times(self.beta) };
            }
            old.add_times(sums, self.alpha).store_masked(y.start, mask);
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and x and each of the `columns` must have the chosen `lanes` at
    /// `at`.
    #[inline(always)]
    unsafe fn add_rows<V: Simd<T>, const W: usize>(
        self,
        sums: &mut [Sums<V>; W],
        columns: [*const T; W],
        at: usize,
        lanes: Lanes<V::Mask>,
    ) {
        // SAFETY: the caller vouches for the lanes at `at`.
        unsafe {
            let x: V = load_lanes(self.x.start.wrapping_add(at), lanes);
            for col in 0..W {
                sums[col] = sums[col].add_product(load_lanes(columns[col].wrapping_add(at), lanes), x);
            }
        }
    }
}

/// `beta * y`, where a zero beta does not read y and a unit beta leaves infinities alone.
///
/// # Safety
/// `y` must be readable, unless `beta` is zero.
#[inline(always)]
unsafe fn times_beta<T: Scalar>(y: *const T, beta: T) -> T {
    if beta == T::ZERO {
        return T::ZERO;
    }
    // SAFETY: the caller vouches for `y`. Were the read not volatile, the compiler might multiply before the test.
    let y = unsafe { y.read_volatile() };
    if T::IS_COMPLEX && beta == T::ONE { y } else { beta * y }
}

impl Isa {
    /// y = αAx + βy for a matrix that is not empty, where a zero β does not read y.
    ///
    /// Fast if A's columns and y are adjacent, or A's rows and x.
    #[inline(always)]
    pub fn gemv<T: Scalar>(self, mut y: VecMut<T>, alpha: T, a: MatRef<T>, x: VecRef<T>, beta: T) {
        assert!(!a.is_empty() && a.rows() == y.len() && a.cols() == x.len());
        let operands =
            Operands { y: Line::of_mut(y.reborrow()), alpha, a, x: Line::of(x), conjugate_x: x.is_conjugated(), beta };
        let gathers = a.col_stride() == 1 && x.stride() == 1;
        // SAFETY: the shapes agree, and each leaf gets the adjacency that it needs.
        unsafe {
            if a.row_stride() == 1 && operands.y.stride == 1 && !(gathers && a.rows() == 1) {
                let column_bytes = a.rows() * size_of::<T>();
                if column_bytes >= STREAM_BYTES && (a.cols() <= 3 || self.repays_streams::<T>(column_bytes, a.cols())) {
                    self.run(Streamed(operands));
                } else {
                    self.narrowed_if(column_bytes <= Self::NARROW_BYTES).run(Tiled(operands));
                }
            } else if gathers {
                self.run(Gather(Operands { a: a.transpose(), ..operands }));
            } else {
                self.strided_gemv(y.reborrow(), alpha, a.afresh(), x.afresh(), beta);
            }
        }
    }

    /// Each few columns that stream have a start and two ends of their own, which wide vectors take longer to repay.
    #[inline(always)]
    fn repays_streams<T: Scalar>(self, column_bytes: usize, cols: usize) -> bool {
        let is_wide = self.tile::<T>().lanes * size_of::<T>() > Self::NARROW_BYTES;
        let least = if is_wide { (2 * STREAM_BYTES) << usize::from(T::IS_COMPLEX) } else { STREAM_BYTES };
        column_bytes >= least && column_bytes * cols > INNER_CACHE_BYTES
    }

    #[inline(never)]
    fn strided_gemv<T: Scalar>(self, mut y: VecMut<T>, alpha: T, a: MatRef<T>, x: VecRef<T>, beta: T) {
        if beta == T::ZERO {
            y.update(|_, _| T::ZERO);
        } else if beta != T::ONE {
            self.scale_into(y.reborrow(), beta, None);
        }
        self.add_band_product(y, alpha, Band::full(a), x);
    }
}
