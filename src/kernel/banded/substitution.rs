//! Substitution with a lower triangular band, with or without the row exchanges of an elimination.

use super::sides::{Many, One, Sides};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::kernel::vector::lanes::not_vectorised;
use crate::matrix::{Diag, MatMut, MatRef, Scalar};

/// The most vectors of right-hand sides that go side by side.
pub const STRIP_VECTORS: usize = 4;

/// The steps for some columns of the band.
#[derive(Clone, Copy)]
pub struct Substitution<'a, T> {
    /// Each column from its diagonal down. Only a transposed band may be conjugated.
    pub columns: MatRef<'a, T>,
    pub diag: Diag,
    /// For each column, how far down the row is with which its own was exchanged. Empty if there are no exchanges.
    pub distances: &'a [u32],
    pub transposed: bool,
}

impl Isa {
    /// Takes the steps on `x`, whose columns are the unknowns from the first step's on, as far as the last reaches.
    ///
    /// It has one row, or up to `STRIP_VECTORS` whole vectors of adjacent rows.
    pub fn substitute_band<T: Scalar>(self, steps: Substitution<T>, x: MatMut<T>) {
        assert!(x.cols() >= steps.columns.cols() && !steps.columns.is_empty());
        assert!(steps.transposed || !steps.columns.is_conjugated());
        // SAFETY: `x` has a column for each step.
        unsafe { self.run(Strip { steps, x }) }
    }
}

struct Strip<'a, T> {
    steps: Substitution<'a, T>,
    x: MatMut<'a, T>,
}

/// The same with `N` vectors of rows, or with one row if that is 0.
struct Rows<'a, T, const N: usize>(Strip<'a, T>);

impl<T: Scalar> Leaf<T> for Strip<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let rows = self.x.rows();
        assert!(rows == 1 || (self.x.as_ref().row_stride() == 1 && rows.is_multiple_of(V::LANES)));
        // SAFETY: the rows are as each leaf expects.
        unsafe {
            match rows / V::LANES {
                _ if rows == 1 => V::call(Rows::<T, 0>(self)),
                1 => V::call(Rows::<T, 1>(self)),
                2 => V::call(Rows::<T, 2>(self)),
                3 => V::call(Rows::<T, 3>(self)),
                STRIP_VECTORS => V::call(Rows::<T, STRIP_VECTORS>(self)),
                _ => unreachable!("a strip has 1 to {STRIP_VECTORS} vectors"),
            }
        }
    }
}

impl<T: Scalar, const N: usize> Leaf<T> for Rows<'_, T, N> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the leaf's conditions.
        unsafe { if const { N == 0 } { self.0.solve::<One<T, V>>() } else { self.0.solve::<Many<V, N>>() } }
    }
}

impl<T: Scalar> Strip<'_, T> {
    /// # Safety
    /// A column of `x` must be one `S`, and the processor must have its instructions.
    #[inline(always)]
    unsafe fn solve<S: Sides<T>>(mut self) {
        let Substitution { columns, diag, distances, transposed } = self.steps;
        let (start, stride, len) = (self.x.as_mut_ptr(), self.x.as_ref().col_stride(), self.x.cols());
        let (steps, conjugated) = (columns.cols(), columns.is_conjugated());
        let x = |index: usize| start.wrapping_offset(index as isize * stride);
        let reach_of = |col: usize| (columns.rows() - 1).min(len - 1 - col);
        let distance_of = |col: usize| distances.get(col).map_or(0, |&distance| reach_of(col).min(distance as usize));
        // The unknown that the next step waits for stays in registers.
        // SAFETY: no step goes further than its reach, which is inside both `x` and the columns.
        unsafe {
            if !transposed {
                let mut held = S::load(x(0));
                for col in 0..steps {
                    let (reach, distance) = (reach_of(col), distance_of(col));
                    if distance != 0 {
                        let other = S::load(x(col + distance));
                        std::mem::replace(&mut held, other).store(x(col + distance));
                    }
                    let solved = if diag == Diag::Unit { held } else { held.over(*columns.ptr_at(0, col)) };
                    solved.store(x(col));
                    if col + 1 == len {
                        return;
                    }
                    held = S::load(x(col + 1));
                    if reach > 0 {
                        held = held.minus(solved, *columns.ptr_at(1, col), false);
                    }
                    for down in 2..reach + 1 {
                        not_vectorised();
                        S::load(x(col + down)).minus(solved, *columns.ptr_at(down, col), false).store(x(col + down));
                    }
                }
                return held.store(x(steps));
            }
            let mut held = if steps < len { S::load(x(steps)) } else { S::zero() };
            for col in (0..steps).rev() {
                let (reach, distance) = (reach_of(col), distance_of(col));
                let (mut rest, mut down) = (S::load(x(col)), reach);
                if down > 4 {
                    let mut other = S::zero();
                    while down > 4 {
                        not_vectorised();
                        rest = rest.minus(S::load(x(col + down)), *columns.ptr_at(down, col), conjugated);
                        other = other.minus(S::load(x(col + down - 1)), *columns.ptr_at(down - 1, col), conjugated);
                        down -= 2;
                    }
                    rest = rest.plus(other);
                }
                while down > 1 {
                    not_vectorised();
                    rest = rest.minus(S::load(x(col + down)), *columns.ptr_at(down, col), conjugated);
                    down -= 1;
                }
                if reach > 0 {
                    rest = rest.minus(held, *columns.ptr_at(1, col), conjugated);
                }
                held = if diag == Diag::Unit { rest } else { rest.over((*columns.ptr_at(0, col)).conj_if(conjugated)) };
                if distance != 0 {
                    let other = S::load(x(col + distance));
                    std::mem::replace(&mut held, other).store(x(col + distance));
                }
                held.store(x(col));
            }
        }
    }
}
