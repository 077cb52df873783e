//! One pass over a few columns of a band: the step of every symmetric, triangular and banded product.
//!
//! Scalars are held as vectors with the same value in every lane.

use std::ops::Range;

use super::band::Band;
use super::lanes::{Factor, Lanes, Line, Spread, Sums, load_lanes, not_vectorised, opaque_index, sum_each};
use crate::kernel::simd::{Simd, part_count};
use crate::matrix::Scalar;

/// The operands of y += A t (*scatter*) and of Aᵀx (*gather*), which one pass over A can do together.
#[derive(Clone, Copy)]
pub struct Pass<'a, T, const SCATTER: bool, const GATHER: bool> {
    pub a: Band<'a, T>,
    pub x: Line<T>,
    pub y: Line<T>,
    pub conjugate_scattered: bool,
    pub conjugate_gathered: bool,
    pub conjugate_x: bool,
}

/// `W` neighbouring columns of a band. If there are several, they and the vectors must be adjacent.
#[derive(Clone, Copy)]
pub struct Panel<T, const W: usize> {
    pub first: usize,
    pub columns: [Line<T>; W],
}

/// Which rows of a panel a pass takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    All,
    BelowSquare,
    AboveSquare,
}

impl<T: Scalar, const W: usize> Panel<T, W> {
    #[inline(always)]
    pub fn new(a: Band<T>, first: usize) -> Self {
        let first = opaque_index(first);
        Self { first, columns: a.columns(first) }
    }

    /// The columns of a triangle that start `position` columns from its longest one.
    #[inline(always)]
    pub fn of_triangle(a: Band<T>, position: usize, lower: bool) -> Self {
        Self::new(a, if lower { position } else { a.cols - position - W })
    }

    /// An entry of the square on the diagonal.
    ///
    /// # Safety
    /// The entry must be in the band.
    #[inline(always)]
    pub unsafe fn square(self, row: usize, col: usize) -> T {
        // SAFETY: the caller vouches that the entry is in the band.
        unsafe { *self.columns[col].at(self.first + row) }
    }

    /// The elements of `x` that go with the columns.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and `x` must have an element for each column.
    #[inline(always)]
    pub unsafe fn elements<V: Simd<T>>(self, x: Line<T>) -> [V; W] {
        // SAFETY: the caller vouches for the instructions, and that `x` has an element for each column.
        unsafe {
            let mut elements = [V::zero(); W];
            for col in 0..W {
                elements[col] = V::splat(*x.at(self.first + col));
            }
            elements
        }
    }
}

impl<T: Scalar, const SCATTER: bool, const GATHER: bool> Pass<'_, T, SCATTER, GATHER> {
    #[inline(always)]
    fn is_adjacent(self) -> bool {
        self.a.row_stride == 1 && self.x.stride == 1 && self.y.stride == 1
    }

    /// Whether `width` columns can be taken at once.
    #[inline(always)]
    pub fn has_panels(self, width: usize) -> bool {
        self.is_adjacent() && self.a.has_panels(width)
    }

    /// Tells the compiler what `has_panels` has found, if there is more than one column.
    #[inline(always)]
    pub fn for_width(self, width: usize) -> Self {
        if width > 1 { Self { x: self.x.with_unit_stride(), y: self.y.with_unit_stride(), ..self } } else { self }
    }

    /// Adds the columns times `factors` to y, or subtracts them, and returns what each column gathers.
    ///
    /// The `near` rows that are next to the square go one by one. In a solve, they are what the previous panel has just
    /// found or the next one waits for, so the vectors' long way there and back overlaps with that panel's divisions.
    ///
    /// # Safety
    /// x and y must have an element for each row. Several columns need `has_panels`, and a row that they share.
    #[inline(always)]
    pub unsafe fn over<V: Simd<T>, const W: usize>(
        self,
        panel: Panel<T, W>,
        rows: Rows,
        near: usize,
        factors: [V; W],
        subtract: bool,
    ) -> [V; W] {
        let (a, first) = (self.a, panel.first);
        // The rows that all the columns have.
        let start = if rows == Rows::BelowSquare { first + W } else { a.rows_of(first + W - 1).start };
        let end = if rows == Rows::AboveSquare { first } else { a.rows_of(first).end };
        // SAFETY: each row is taken only with the columns that have it.
        unsafe {
            let mut spread = [Spread::new(factors[0], false); W];
            for col in 0..W {
                spread[col] = Spread::new(factors[col], self.conjugate_scattered);
            }
            let (mut gathered, mut totals) = ([V::zero(); W], [-T::ZERO; W]);
            if W == 1 && (end < start + 2 * V::LANES || !self.is_adjacent()) {
                for row in start..end {
                    self.row(panel, row, 0..1, &spread, subtract, &mut gathered);
                    not_vectorised();
                }
                return gathered;
            }
            let has_near = W > 1 && end >= start + near;
            let taken = if has_near { near } else { 0 };
            let far = if rows == Rows::BelowSquare { start + taken..end } else { start..end - taken };
            // A constant bound unrolls the loop.
            for turn in 0..near {
                let distance = if GATHER { near - 1 - turn } else { turn };
                if has_near {
                    let row = if rows == Rows::BelowSquare { start + distance } else { end - 1 - distance };
                    self.row(panel, row, 0..W, &spread, subtract, &mut gathered);
                }
            }
            if far.start < far.end {
                totals = self.by_vectors(panel, far, rows, factors, subtract);
            }
            // Where the band's edge crosses the panel.
            if rows != Rows::AboveSquare && end < a.rows {
                for depth in 1..W {
                    if end + depth <= a.rows {
                        self.row(panel, end + depth - 1, depth..W, &spread, subtract, &mut gathered);
                    }
                }
            }
            if rows != Rows::BelowSquare && start > 0 {
                for height in 1..W {
                    if height <= start {
                        self.row(panel, start - height, 0..W - height, &spread, subtract, &mut gathered);
                    }
                }
            }
            for col in 0..W {
                gathered[col] = V::splat(if W > 1 { gathered[col].first() + totals[col] } else { totals[col] });
            }
            gathered
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the vectors and each of the `cols` must have the row.
    #[inline(always)]
    unsafe fn row<V: Simd<T>, const W: usize>(
        self,
        panel: Panel<T, W>,
        row: usize,
        cols: Range<usize>,
        factors: &[Spread<V>; W],
        subtract: bool,
        gathered: &mut [V; W],
    ) {
        // SAFETY: the caller vouches that the columns have the row.
        unsafe {
            let mut y = if SCATTER { V::splat(*self.y.at(row)) } else { V::zero() };
            let x = if GATHER { V::splat(*self.x.at(row)).conj_if(self.conjugate_x) } else { V::zero() };
            let x = Spread::new(x, self.conjugate_gathered);
            for col in 0..W {
                if cols.contains(&col) {
                    let entry = *panel.columns[col].at(row);
                    if SCATTER {
                        y = factors[col].accumulate(y, subtract, entry);
                    }
                    if GATHER {
                        gathered[col] = x.accumulate(gathered[col], false, entry);
                    }
                }
            }
            if SCATTER {
                *self.y.at(row) = y.first();
            }
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the vectors and all of the panel's columns must have the `rows`.
    #[inline(always)]
    unsafe fn by_vectors<V: Simd<T>, const W: usize>(
        self,
        panel: Panel<T, W>,
        rows: Range<usize>,
        side: Rows,
        scalars: [V; W],
        subtract: bool,
    ) -> [T; W] {
        // SAFETY: each step's chosen lanes lie within `rows`, for which the caller vouches.
        unsafe {
            let mut factors = [Factor::<V>::new(T::ZERO, false); W];
            for col in 0..W {
                factors[col] = Factor::from_spread(scalars[col], self.conjugate_scattered);
            }
            let mut sums = [Sums::<V>::zero(); W];
            // The odd rows are those by the diagonal, so that each panel loads y just as the one before stored it.
            let odd = (rows.end - rows.start) % V::LANES;
            let (odd_at, mut at, end) = if side == Rows::BelowSquare {
                (rows.start, rows.start + odd, rows.end)
            } else {
                (rows.end - odd, rows.start, rows.end - odd)
            };
            if odd > 0 {
                // In a solve, a whole vector's window must not reach the rows at the square: even idle lanes make loads
                // wait for stores. Only 64-byte vectors store their last lanes quickly.
                let ends_early = side == Rows::AboveSquare && (!SCATTER || (subtract && size_of::<V>() == 64));
                let (mask, mut factors) = (V::mask(if ends_early { V::LANES - odd } else { odd }), factors);
                // An infinite factor must not meet the zeros in the unused lanes.
                for Factor { straight, crossed } in &mut factors {
                    for factor in [straight, crossed] {
                        *factor =
                            if ends_early { V::zero().select(*factor, mask) } else { factor.select(V::zero(), mask) };
                    }
                }
                let (at, lanes) = if ends_early {
                    (rows.end.wrapping_sub(V::LANES), Lanes::Except(mask))
                } else {
                    (odd_at, Lanes::Only(mask))
                };
                let y = self.step(panel, at, lanes, &factors, subtract, &mut sums);
                if SCATTER && ends_early {
                    let parts = |lanes: usize| (1 << (lanes * part_count::<T>())) - 1;
                    y.store_run(self.y.start.wrapping_add(at), parts(V::LANES) ^ parts(V::LANES - odd));
                } else if SCATTER {
                    y.store_masked(self.y.start.add(at), mask);
                }
            }
            at = opaque_index(at);
            while at < end {
                let y = self.step(panel, at, Lanes::All, &factors, subtract, &mut sums);
                if SCATTER {
                    y.store(self.y.start.add(at));
                }
                at += V::LANES;
            }
            let (mut by_lane, mut totals) = ([V::zero(); W], [T::ZERO; W]);
            for col in 0..W {
                by_lane[col] = sums[col].by_lane([self.conjugate_gathered, self.conjugate_x]);
                totals[col] = by_lane[col].sum();
            }
            // Whole vectors of sums are cheaper together.
            if GATHER && W >= V::LANES {
                for group in 0..W / V::LANES {
                    sum_each(&by_lane[group * V::LANES..][..V::LANES]).store(totals.as_mut_ptr().add(group * V::LANES));
                }
            }
            totals
        }
    }

    /// Gives what becomes of y, if the pass scatters.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the vectors and all of the panel's columns must have the chosen
    /// `lanes` at `at`.
    #[inline(always)]
    unsafe fn step<V: Simd<T>, const W: usize>(
        self,
        panel: Panel<T, W>,
        at: usize,
        lanes: Lanes<V::Mask>,
        factors: &[Factor<V>; W],
        subtract: bool,
        sums: &mut [Sums<V>; W],
    ) -> V {
        // SAFETY: the caller vouches for the lanes at `at`.
        unsafe {
            let y = self.y.start.wrapping_add(at);
            let x: V = if GATHER { load_lanes(self.x.start.wrapping_add(at), lanes) } else { V::zero() };
            let (mut straight, mut crossed) = (if SCATTER { load_lanes(y, lanes) } else { V::zero() }, V::zero());
            for col in 0..W {
                let entries: V = load_lanes(panel.columns[col].start.wrapping_add(at), lanes);
                if SCATTER {
                    let by = factors[col].straight;
                    straight =
                        if subtract { straight.sub_product(entries, by) } else { straight.add_product(entries, by) };
                    crossed = crossed.add_product(entries, factors[col].crossed.swap_parts());
                }
                if GATHER {
                    sums[col] = sums[col].add_product(entries, x);
                }
            }
            match subtract {
                _ if !T::IS_COMPLEX => straight,
                true => straight.sub(crossed.swap_parts()),
                false => straight.add(crossed.swap_parts()),
            }
        }
    }
}
