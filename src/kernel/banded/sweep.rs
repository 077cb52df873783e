//! Runs a short recurrence down or up the columns of a matrix, which go side by side through transposed tiles.

use super::sides::{Many, One, Sides};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, MAX_LANES, Simd, transpose_square};
use crate::matrix::{MatMut, Scalar, unrolled};

/// The columns that a sweep takes at once, unless one vector has more lanes.
pub const SWEPT_COLS: usize = 8;
/// Only in the first so many steps may a recurrence ask for a coefficient that does not exist.
const EDGE: usize = 2;

pub trait Recurrence<T: Scalar>: Copy {
    const BACKWARD: bool;
    /// Whether a step yields the row of the step before. The first row is then the first state, and the last state
    /// the last row.
    const LAGS: bool = false;

    fn order(self) -> usize;

    /// Takes in `row` and gives a result. The state starts as zero.
    ///
    /// # Safety
    /// `row` is below the order. Without `AT_EDGE`, it is not one of the first `EDGE` of the sweep.
    unsafe fn step<S: Sides<T>, const AT_EDGE: bool>(self, row: usize, input: S, state: &mut [S; 2]) -> S;
}

impl Isa {
    /// How many columns `sweep_columns` takes.
    #[inline]
    pub(super) fn swept_cols<T: Scalar>(self) -> usize {
        let lanes = self.tile::<T>().lanes;
        SWEPT_COLS.clamp(lanes, 4 * lanes)
    }

    #[inline]
    pub(super) fn sweep_columns<T: Scalar>(self, recurrence: impl Recurrence<T>, b: MatMut<T>) {
        assert!(b.as_ref().has_contiguous_cols() && b.rows() == recurrence.order() && !b.is_empty());
        // SAFETY: the layout and sizes were checked.
        unsafe { self.run(Sweep { recurrence, b }) }
    }
}

/// `b` has contiguous columns of the recurrence's order, and is not empty. Only `swept_cols` of them are swept.
struct Sweep<'a, T, R> {
    recurrence: R,
    b: MatMut<'a, T>,
}

impl<T: Scalar, R: Recurrence<T>> Leaf<T> for Sweep<'_, T, R> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the leaf's conditions.
        unsafe {
            if self.b.cols() == 1 {
                self.alone::<V>()
            } else if const { V::LANES >= SWEPT_COLS } {
                self.side_by_side::<V, 1>()
            } else if const { 2 * V::LANES == SWEPT_COLS } {
                self.side_by_side::<V, 2>()
            } else {
                self.side_by_side::<V, 4>()
            }
        }
    }
}

impl<T: Scalar, R: Recurrence<T>> Sweep<'_, T, R> {
    const LAG: usize = R::LAGS as usize;

    #[inline(always)]
    fn row_of(order: usize, step: usize) -> usize {
        if R::BACKWARD { order - 1 - step } else { step }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the sweep's arrays must have its order.
    #[inline(always)]
    unsafe fn alone<V: Simd<T>>(mut self) {
        let (order, x) = (self.b.rows(), self.b.as_mut_ptr());
        let at = |step: usize| x.wrapping_add(Self::row_of(order, step));
        // SAFETY: every step is below the order.
        unsafe {
            let mut state = [if R::LAGS { One::<T, V>::load(at(0)) } else { One::zero() }, One::zero()];
            for step in Self::LAG..order.min(EDGE) {
                let row = Self::row_of(order, step);
                self.recurrence.step::<_, true>(row, One::load(at(step)), &mut state).store(at(step - Self::LAG));
            }
            for step in EDGE..order {
                let row = Self::row_of(order, step);
                self.recurrence.step::<_, false>(row, One::load(at(step)), &mut state).store(at(step - Self::LAG));
            }
            if R::LAGS {
                state[0].store(at(order - 1));
            }
        }
    }

    /// Spare lanes repeat the last column, so they raise no flag of their own and store what it stores.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the sweep's arrays must have its order.
    #[inline(always)]
    unsafe fn side_by_side<V: Simd<T>, const N: usize>(mut self) {
        let (order, last, stride) = (self.b.rows(), self.b.cols() - 1, self.b.as_ref().col_stride());
        let mut columns = [self.b.as_mut_ptr(); MAX_LANES];
        for col in 0..N * V::LANES {
            columns[col] = columns[0].wrapping_offset(col.min(last) as isize * stride);
        }
        let edge = if order < EDGE { order } else { EDGE + (order - EDGE) % V::LANES };
        // SAFETY: every step is below the order, and the tiles fill the steps after the edge.
        unsafe {
            let mut state = [Many::<V, N>::zero(); 2];
            for step in 0..edge {
                let (row, mut lanes) = (Self::row_of(order, step), [T::ZERO; MAX_LANES]);
                for col in 0..N * V::LANES {
                    lanes[col] = *columns[col].add(row);
                }
                let input = Many::load(lanes.as_ptr());
                if step < Self::LAG {
                    state[0] = input;
                } else {
                    let output = self.recurrence.step::<_, true>(row, input, &mut state);
                    scatter(output, &columns, Self::row_of(order, step - Self::LAG));
                }
            }
            let mut step = edge;
            while step < order {
                let top = |step: usize| if R::BACKWARD { order - step - V::LANES } else { step };
                self.tile(&columns, top(step), top(step - Self::LAG), &mut state);
                step += V::LANES;
            }
            if R::LAGS {
                scatter(state[0], &columns, Self::row_of(order, order - 1));
            }
        }
    }

    /// The steps for `LANES` rows from `from` on, whose results go to the rows from `to` on.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and each of the `columns` must have both runs of rows, which lie
    /// past the edge.
    #[inline(always)]
    unsafe fn tile<V: Simd<T>, const N: usize>(
        &self,
        columns: &[*mut T; MAX_LANES],
        from: usize,
        to: usize,
        state: &mut [Many<V, N>; 2],
    ) {
        // SAFETY: the caller vouches for both runs of rows, which are past the edge.
        unsafe {
            let mut squares = [[V::zero(); MAX_LANES]; N];
            for square in 0..N {
                for lane in 0..V::LANES {
                    squares[square][lane] = V::load(columns[square * V::LANES + lane].add(from));
                }
                squares[square] = transpose_square(squares[square]);
            }
            unrolled!(step in 0..V::LANES, while true, {
                let (row, mut input) = (Self::row_of(V::LANES, step), Many::<V, N>::zero());
                for square in 0..N {
                    input.0[square] = squares[square][row];
                }
                let output = self.recurrence.step::<_, false>(from + row, input, state);
                for square in 0..N {
                    squares[square][row] = output.0[square];
                }
            });
            for square in 0..N {
                let turned = transpose_square(squares[square]);
                for lane in 0..V::LANES {
                    turned[lane].store(columns[square * V::LANES + lane].add(to));
                }
            }
        }
    }
}

/// # Safety
/// `row` must be in each of the first `N * LANES` columns.
#[inline(always)]
unsafe fn scatter<T: Scalar, V: Simd<T>, const N: usize>(sides: Many<V, N>, columns: &[*mut T; MAX_LANES], row: usize) {
    let mut lanes = [T::ZERO; MAX_LANES];
    // SAFETY: the caller's promise; a sweep has at most `MAX_LANES` columns.
    unsafe {
        sides.store(lanes.as_mut_ptr());
        for col in 0..N * V::LANES {
            *columns[col].add(row) = lanes[col];
        }
    }
}
