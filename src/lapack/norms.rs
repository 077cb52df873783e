//! Matrix norms, for any storage. A NaN anywhere makes each of them NaN.

use std::ops::{Add, Range};

use super::auxiliary::{Structured, SumOfSquares};
use crate::context::Ctx;
use crate::matrix::{MatRef, Real, Scalar, VecRef};

/// The columns are cut into this many pieces for each thread, which evens out triangles.
const PIECES_PER_THREAD: usize = 4;
/// Columns up to this length do not repay a call to a kernel.
const SHORT_COLUMN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    Max,
    One,
    Infinity,
    Frobenius,
}

/// The largest modulus.
pub fn max_norm<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> T::Real {
    Structured::general(a).max_norm(ctx)
}

/// The largest size of a real or imaginary part.
#[inline]
pub fn largest_part<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> T::Real {
    if a.rows() * a.cols() > 2 * SHORT_COLUMN {
        return largest_of_many(ctx, a);
    }
    // NaN is noted apart, which leaves a plain maximum.
    let (mut largest, mut has_nan) = (T::Real::ZERO, false);
    for size in (0..a.cols()).flat_map(|col| a.col(col).iter()).map(largest_part_of) {
        (largest, has_nan) = (if size > largest { size } else { largest }, has_nan | size.is_nan());
    }
    if has_nan { T::Real::from_f64(f64::NAN) } else { largest }
}

#[inline(always)]
fn largest_part_of<T: Scalar>(entry: T) -> T::Real {
    if T::IS_COMPLEX { larger(entry.re().abs(), entry.im().abs()) } else { entry.abs() }
}

#[inline(never)]
fn largest_of_many<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> T::Real {
    let a = if a.rows() == 1 && a.col_stride() == 1 { a.transpose() } else { a };
    // One long column saves a call for each, but threads can only share several.
    let is_joined = a.rows() <= SHORT_COLUMN || ctx.for_bytes(a.rows() * a.cols() * size_of::<T>()).threads() == 1;
    Structured::general(a.as_one_column().filter(|_| is_joined).unwrap_or(a)).largest_part(ctx)
}

impl<T: Scalar> Structured<'_, T> {
    /// `sums` is asked for a number for each row, if the norm is one of rows or of a mirrored matrix's columns.
    #[inline]
    pub fn norm<'s>(&self, ctx: Ctx, norm: Norm, sums: impl FnOnce(usize) -> &'s mut [T::Real]) -> T::Real {
        match norm {
            Norm::Max => self.max_norm(ctx),
            Norm::One if !self.is_mirrored() => self.largest_column_sum(ctx),
            Norm::One | Norm::Infinity => self.largest_row_sum(ctx, sums(self.structure.rows)),
            Norm::Frobenius => self.frobenius_norm(ctx),
        }
    }

    fn max_norm(&self, ctx: Ctx) -> T::Real {
        if !T::IS_COMPLEX {
            return self.largest_part(ctx);
        }
        self.over_columns(ctx, larger, |(x, diagonal)| larger(largest_modulus(ctx, x), modulus_or_zero(diagonal)))
    }

    fn largest_part(&self, ctx: Ctx) -> T::Real {
        self.over_columns(ctx, larger, |(x, diagonal)| {
            let first = diagonal.map_or(T::Real::ZERO, largest_part_of);
            if x.len() <= SHORT_COLUMN {
                x.iter().map(largest_part_of).fold(first, larger)
            } else {
                larger(first, ctx.isa().largest_part(x))
            }
        })
    }

    pub(super) fn largest_column_sum(&self, ctx: Ctx) -> T::Real {
        self.over_columns(ctx, larger, |(x, diagonal)| sum_of_moduli(ctx, x) + modulus_or_zero(diagonal))
    }

    pub(super) fn frobenius_norm(&self, ctx: Ctx) -> T::Real {
        let copies = if self.is_mirrored() { 2.0 } else { 1.0 };
        let pass = |factor: T::Real| {
            let squares = |x: VecRef<T>| ctx.isa().sum_scaled_squares(x, factor).to_f64();
            self.over_columns(ctx, f64::add, |(x, diagonal)| {
                copies * squares(x) + diagonal.map_or(0.0, |entry| squares(VecRef::from_slice(&[entry])))
            })
        };
        SumOfSquares::measure(pass, || self.largest_part(ctx)).root()
    }

    pub(super) fn largest_row_sum(&self, ctx: Ctx, sums: &mut [T::Real]) -> T::Real {
        assert!(sums.len() == self.structure.rows);
        let ctx = ctx.for_bytes(self.structure.entry_bound() * size_of::<T>());
        let height = sums.len().div_ceil(ctx.threads()).next_multiple_of(16).max(1);
        ctx.for_each(sums.chunks_mut(height).enumerate(), |(index, sums)| self.sum_rows(ctx, index * height, sums));
        ctx.isa().largest_part(VecRef::from_slice(sums))
    }

    /// Gives `sums` those of the rows from `top` on.
    fn sum_rows(&self, ctx: Ctx, top: usize, sums: &mut [T::Real]) {
        let wanted = top..top + sums.len();
        let rows_of = |col: usize| {
            let rows = self.rows_of(col);
            rows.start.max(wanted.start)..rows.end.min(wanted.end)
        };
        sums.fill(T::Real::ZERO);
        let (mut cols, mut added) = (self.structure.cols_of(wanted.clone()), 0);
        while let Some(col) = cols.next() {
            let rows = rows_of(col);
            if col >= added && !rows.is_empty() {
                let (sums, x) = (&mut sums[rows.start - top..rows.end - top], |col| self.entries(rows.clone(), col));
                // Four real columns share a pass over the sums, if they have the same rows.
                if !T::IS_COMPLEX
                    && cols.len() >= 3
                    && rows_of(col + 3) == rows
                    && let [Some(w), Some(x), Some(y), Some(z)] =
                        [0, 1, 2, 3].map(|later| x(col + later).stored_slice())
                {
                    for ((sum, (w, x)), (y, z)) in sums.iter_mut().zip(w.iter().zip(x)).zip(y.iter().zip(z)) {
                        *sum = *sum + w.abs() + x.abs() + y.abs() + z.abs();
                    }
                    added = col + 4;
                } else {
                    add_moduli(ctx, sums, x(col));
                }
            }
            if wanted.contains(&col)
                && let (x, Some(diagonal)) = self.column(col)
            {
                sums[col - top] +=
                    modulus(diagonal) + if self.is_mirrored() { sum_of_moduli(ctx, x) } else { T::Real::ZERO };
            }
        }
    }

    /// Measures each column, and combines the results in an order that only the number of threads decides.
    #[inline(always)]
    fn over_columns<R: Real>(
        &self,
        ctx: Ctx,
        combine: impl Fn(R, R) -> R + Sync,
        measure: impl Fn((VecRef<T>, Option<T>)) -> R + Sync,
    ) -> R {
        let of_piece = |cols: Range<usize>| cols.fold(R::ZERO, |total, col| combine(total, measure(self.column(col))));
        let (cols, ctx) = (self.structure.cols, ctx.for_bytes(self.structure.entry_bound() * size_of::<T>()));
        if ctx.threads() == 1 || cols == 1 {
            return of_piece(0..cols);
        }
        measure_pieces(ctx, cols, &of_piece).into_iter().fold(R::ZERO, &combine)
    }
}

#[inline(never)]
fn measure_pieces<R: Real>(ctx: Ctx, cols: usize, of_piece: &(dyn Fn(Range<usize>) -> R + Sync)) -> Vec<R> {
    let count = cols.min(PIECES_PER_THREAD * ctx.threads());
    let mut results = vec![R::ZERO; count];
    ctx.for_each(results.iter_mut().enumerate(), |(index, result)| {
        *result = of_piece(cols * index / count..cols * (index + 1) / count);
    });
    results
}

/// The larger number; NaN wins.
#[inline(always)]
pub(super) fn larger<R: Real>(first: R, second: R) -> R {
    if second > first || second.is_nan() { second } else { first }
}

/// Whether numbers up to this size have squares that do not overflow, and that matter only if they do not underflow.
#[inline(always)]
fn can_square<R: Real>(largest: R) -> bool {
    largest >= R::MIN_POSITIVE.sqrt() / (R::EPSILON * R::EPSILON) && largest <= R::MAX.sqrt() * R::from_f64(0.5)
}

#[inline(always)]
pub(super) fn modulus<T: Scalar>(entry: T) -> T::Real {
    let can_square = T::IS_COMPLEX && can_square(larger(entry.re().abs(), entry.im().abs()));
    if can_square { entry.abs2().sqrt() } else { entry.abs() }
}

#[inline(always)]
fn modulus_or_zero<T: Scalar>(entry: Option<T>) -> T::Real {
    entry.map_or(T::Real::ZERO, modulus)
}

/// The entries of a long complex vector, if all may be squared without a test for each.
#[inline(always)]
fn squarable<'a, T: Scalar>(ctx: Ctx, x: VecRef<'a, T>) -> Option<&'a [T]> {
    x.stored_slice().filter(|_| T::IS_COMPLEX && x.len() > SHORT_COLUMN && can_square(ctx.isa().largest_part(x)))
}

pub(super) fn largest_modulus<T: Scalar>(ctx: Ctx, x: VecRef<T>) -> T::Real {
    match squarable(ctx, x) {
        _ if !T::IS_COMPLEX => ctx.isa().largest_part(x),
        Some(entries) => entries.iter().fold(T::Real::ZERO, |largest, entry| largest.max(entry.abs2())).sqrt(),
        None => x.iter().map(modulus).fold(T::Real::ZERO, larger),
    }
}

#[inline(always)]
fn sum_of_moduli<T: Scalar>(ctx: Ctx, x: VecRef<T>) -> T::Real {
    match squarable(ctx, x) {
        _ if !T::IS_COMPLEX && x.len() > SHORT_COLUMN => ctx.isa().sum_magnitudes(x),
        Some(entries) => entries.iter().fold(T::Real::ZERO, |sum, entry| sum + entry.abs2().sqrt()),
        None => x.iter().map(modulus).fold(T::Real::ZERO, Add::add),
    }
}

#[inline(always)]
fn add_moduli<T: Scalar>(ctx: Ctx, sums: &mut [T::Real], x: VecRef<T>) {
    match (squarable(ctx, x), x.stored_slice()) {
        (Some(entries), _) => sums.iter_mut().zip(entries).for_each(|(sum, entry)| *sum += entry.abs2().sqrt()),
        (None, Some(entries)) => sums.iter_mut().zip(entries).for_each(|(sum, &entry)| *sum += modulus(entry)),
        (None, None) => sums.iter_mut().zip(x.iter()).for_each(|(sum, entry)| *sum += modulus(entry)),
    }
}
