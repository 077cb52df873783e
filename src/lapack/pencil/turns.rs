//! Plane rotations, one at a time.

use std::ops::Range;

use super::Equivalence;
use crate::blas::level1::rotg;
use crate::kernel::Isa;
use crate::kernel::pencil::Turn;
use crate::lapack::vectors::two_columns;
use crate::matrix::{MatMut, Real, Scalar};

/// Products of two squares in this range are normal numbers.
const SAFE_SQUARES: Range<f64> = 1e-140..1e140;

/// The r and the turn that takes the rows (x; y) to (r; 0).
#[inline(always)]
pub fn clear_lower<T: Scalar>(x: T, y: T) -> (T, Turn<T>) {
    let (f, g) = (x.widened(), y.widened());
    let square = |value: T| if T::IS_COMPLEX { value.widened().abs2() } else { value.re().to_f64().abs2() };
    let (own, total) = (square(x), square(x) + square(y));
    if y == T::ZERO || !(own > SAFE_SQUARES.start && total < SAFE_SQUARES.end) {
        return clear_carefully(x, y);
    }
    let real = |value: f64| T::from_real(T::Real::from_f64(value));
    if !T::IS_COMPLEX {
        let r = total.sqrt().copysign(f.re);
        return (real(r), [real(f.re / r), real(g.re / r)]);
    }
    let inverse = (own * total).sqrt().recip();
    (T::narrowed(f * (total * inverse)), [real(own * inverse), T::narrowed(f.conj() * g * inverse)])
}

#[inline(never)]
fn clear_carefully<T: Scalar>(x: T, y: T) -> (T, Turn<T>) {
    let rotation = rotg(x, y);
    (rotation.r, [T::from_real(rotation.c), rotation.s.conj()])
}

/// The r and the turn that takes the columns (x, y) to (0, r).
#[inline(always)]
pub fn clear_left<T: Scalar>(x: T, y: T) -> (T, Turn<T>) {
    let (r, [c, s]) = clear_lower(y, x);
    (r, [c, -s])
}

/// What a turn makes of the entries of two columns.
#[inline(always)]
pub fn of_columns<T: Scalar>([c, s]: Turn<T>, x: T, y: T) -> [T; 2] {
    [x.scale(c.re()) + s * y, y.scale(c.re()) - s.conj() * x]
}

/// What a turn makes of the entries of two rows.
#[inline(always)]
pub fn of_rows<T: Scalar>([c, s]: Turn<T>, x: T, y: T) -> [T; 2] {
    of_columns([c, s.conj()], x, y)
}

/// Turns two short columns.
#[inline(always)]
pub fn turn_short_columns<T: Scalar>(a: MatMut<T>, turn: Turn<T>) {
    let [mut x, mut y] = two_columns(a, [0, 1]);
    let [x, y] = [x.as_slice(), y.as_slice()].map(|column| column.expect("columns are contiguous"));
    x.iter_mut().zip(y).for_each(|(x, y)| [*x, *y] = of_columns(turn, *x, *y));
}

impl<T: Scalar> Equivalence<'_, T> {
    /// Turns the rows `at` and `at + 1` of the block `active`, where H may have a bulge in the column before.
    pub(super) fn turn_rows(&mut self, isa: Isa, active: Range<usize>, at: usize, turn: Turn<T>) {
        let (before, end) = (at.saturating_sub(1).max(active.start), self.reach(active).end);
        for mut rows in [self.h.block(at..at + 2, before..end), self.t.block(at..at + 2, at..end)] {
            for col in 0..rows.cols() {
                [rows[(0, col)], rows[(1, col)]] = of_rows(turn, rows[(0, col)], rows[(1, col)]);
            }
        }
        isa.turn_columns(self.q.col_range(at..at + 2), &[turn], false);
    }

    /// Turns the columns `at` and `at + 1` of the block `active`.
    pub(super) fn turn_columns(&mut self, isa: Isa, active: Range<usize>, at: usize, turn: Turn<T>) {
        let (end, first, both) = (active.end.min(at + 3), self.reach(active).start, at..at + 2);
        for columns in
            [self.h.block(first..end, both.clone()), self.t.block(first..at + 2, both.clone()), self.z.col_range(both)]
        {
            isa.turn_columns(columns, &[turn], false);
        }
    }

    /// Clears the entry of H in `col` and the row after `at`, by turning those two rows.
    pub(super) fn clear_in_h(&mut self, isa: Isa, active: Range<usize>, at: usize, col: usize) {
        self.turn_rows(isa, active, at, clear_lower(self.h[(at, col)], self.h[(at + 1, col)]).1);
        self.h[(at + 1, col)] = T::ZERO;
    }

    /// Clears the entry of T below the diagonal in the column `at`, by turning two rows.
    pub(super) fn clear_in_t(&mut self, isa: Isa, at: usize) {
        self.turn_rows(isa, at..at + 2, at, clear_lower(self.t[(at, at)], self.t[(at + 1, at)]).1);
        self.t[(at + 1, at)] = T::ZERO;
    }
}
