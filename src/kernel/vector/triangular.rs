//! Products and solves with a triangular band, in place.
//!
//! As in the reference, a column is passed over when the element that multiplies it is zero,
//! so that a sparse vector is quick and meets no NaN or zero pivot that it does not need.

use super::band::Band;
use super::lanes::{Line, Spread, is_zero};
use super::panel::{Panel, Pass, Rows};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{Diag, Real, Scalar, VecMut};

const WIDTH: usize = 4;

/// Works with the stored triangle if it scatters, and with its transpose if it gathers.
///
/// The triangle must be upper unless `LOWER`, and x must be exclusive and of its order.
#[derive(Clone, Copy)]
struct Substitution<'a, T, const SOLVE: bool, const SCATTER: bool, const GATHER: bool, const LOWER: bool> {
    a: Band<'a, T>,
    x: Line<T>,
    diag: Diag,
}

/// The same for a range of steps, a column at a time.
struct Singles<'a, S>(&'a S, usize, usize);

impl<T: Scalar, const SOLVE: bool, const SCATTER: bool, const GATHER: bool, const LOWER: bool> Leaf<T>
    for Substitution<'_, T, SOLVE, SCATTER, GATHER, LOWER>
{
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // The odd columns are the longest, which leaves the panels a round number of rows. But a lone column gathers
        // slowly, so with long vectors they are the shortest.
        let odd_are_longest = SCATTER || V::LANES <= WIDTH;
        let order = self.a.cols;
        let odd = if self.pass().has_panels(WIDTH) { order % WIDTH } else { order };
        let (mut step, end) = if (SOLVE == SCATTER) == odd_are_longest { (odd, order) } else { (0, order - odd) };
        // SAFETY: every step is below the order, and is taken once.
        unsafe {
            if step > 0 {
                V::call(Singles(&self, 0, step));
            }
            while step < end {
                if self.columns::<V, WIDTH>(step).is_none() {
                    V::call(Singles(&self, step, step + WIDTH));
                }
                step += WIDTH;
            }
            if end < order {
                V::call(Singles(&self, end, order));
            }
        }
    }
}

impl<T: Scalar, const SOLVE: bool, const SCATTER: bool, const GATHER: bool, const LOWER: bool> Leaf<T>
    for Singles<'_, Substitution<'_, T, SOLVE, SCATTER, GATHER, LOWER>>
{
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let substitution = *self.0;
        for step in self.1..self.2 {
            // SAFETY: the caller vouches for the steps.
            unsafe { substitution.columns::<V, 1>(step) };
        }
    }
}

impl<'a, T: Scalar, const SOLVE: bool, const SCATTER: bool, const GATHER: bool, const LOWER: bool>
    Substitution<'a, T, SOLVE, SCATTER, GATHER, LOWER>
{
    #[inline(always)]
    fn pass(self) -> Pass<'a, T, SCATTER, GATHER> {
        let Self { a, x, .. } = self;
        Pass { a, x, y: x, conjugate_scattered: a.conjugated, conjugate_gathered: a.conjugated, conjugate_x: false }
    }

    /// Takes `W` steps. Changes nothing and gives `None` if one is to be passed over or needs care.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The triangle must have `W` more columns after `step` steps, and x
    /// must have its order.
    #[inline(always)]
    unsafe fn columns<V: Simd<T>, const W: usize>(self, step: usize) -> Option<()> {
        let (pass, from_longest) = (self.pass().for_width(W), SOLVE == SCATTER);
        let panel = Panel::<T, W>::of_triangle(self.a, if from_longest { step } else { self.a.cols - step - W }, LOWER);
        let rows = if LOWER { Rows::BelowSquare } else { Rows::AboveSquare };
        let near = if SOLVE && !T::IS_COMPLEX { WIDTH } else { 0 };
        // SAFETY: the leaf's conditions; only the square's stored triangle is read.
        unsafe {
            let before = panel.elements::<V>(pass.x);
            let gathered = if GATHER { pass.over(panel, rows, near, before, false) } else { before };
            let mut x = before;
            for col in 0..W {
                x[col] = match (SOLVE, GATHER) {
                    (true, true) => before[col].sub(gathered[col]),
                    (true, false) => before[col],
                    (false, true) => self.times_diagonal(panel, col, before[col]).add(gathered[col]),
                    (false, false) if is_zero(before[col]) => return None,
                    (false, false) => self.times_diagonal(panel, col, before[col]),
                };
            }
            // Down the columns of the square, or of its transpose.
            let downwards = LOWER == SCATTER;
            for turn in 0..W {
                let col = if downwards { turn } else { W - 1 - turn };
                if SOLVE && SCATTER && is_zero(x[col]) {
                    return None;
                } else if SOLVE {
                    x[col] = self.over_diagonal(panel, col, x[col])?;
                }
                let factor = Spread::new(if SOLVE { x[col] } else { before[col] }, self.a.conjugated);
                for row in 0..W {
                    if row != col && (row > col) == downwards {
                        let entry = if SCATTER { panel.square(row, col) } else { panel.square(col, row) };
                        x[row] = factor.accumulate(x[row], SOLVE, entry);
                    }
                }
            }
            for col in 0..W {
                *pass.y.at(panel.first + col) = x[col].first();
            }
            if SCATTER {
                pass.over(panel, rows, near, if SOLVE { x } else { before }, SOLVE);
            }
        }
        Some(())
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and `col` must be below `W`.
    #[inline(always)]
    unsafe fn times_diagonal<V: Simd<T>, const W: usize>(self, panel: Panel<T, W>, col: usize, x: V) -> V {
        if self.diag == Diag::Unit {
            return x;
        }
        // SAFETY: a diagonal that is not implied is stored, and `x` exists.
        unsafe {
            Spread::new(x, self.a.conjugated).accumulate(V::splat_real(-T::Real::ZERO), false, panel.square(col, col))
        }
    }

    /// Real pivots divide. A complex one of moderate size is inverted, and any other is left to a lone column.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and `col` must be below `W`.
    #[inline(always)]
    unsafe fn over_diagonal<V: Simd<T>, const W: usize>(self, panel: Panel<T, W>, col: usize, x: V) -> Option<V> {
        if self.diag == Diag::Unit {
            return Some(x);
        }
        // SAFETY: a diagonal that is not implied is stored, and `x` exists.
        unsafe {
            let (pivot, least) = (panel.square(col, col), T::Real::EPSILON * T::Real::EPSILON);
            if !T::IS_COMPLEX {
                Some(V::splat(x.first().divide(pivot)))
            } else if pivot.abs1() > least && pivot.abs1() < T::Real::ONE / least {
                let conjugate_inverse = pivot.scale(T::Real::ONE / pivot.abs2());
                Some(Spread::new(x, !self.a.conjugated).accumulate(V::zero(), false, conjugate_inverse))
            } else if W == 1 {
                Some(V::splat(careful_quotient(x.first(), pivot.conj_if(self.a.conjugated))))
            } else {
                None
            }
        }
    }
}

#[cold]
#[inline(never)]
fn careful_quotient<T: Scalar>(x: T, pivot: T) -> T {
    x.divide(pivot)
}

impl Isa {
    /// x = A⁻¹x if `SOLVE`, else x = Ax, for a whole triangle A.
    #[inline(always)]
    pub fn substitute<T: Scalar, const SOLVE: bool>(self, x: VecMut<T>, a: Band<T>, diag: Diag) {
        assert!(a.is_triangle() && a.cols == x.len() && a.window == (0, a.cols));
        let x = Line::of_mut(x);
        // SAFETY: the vector is exclusive and of the triangle's order, and each leaf gets the triangle it expects.
        unsafe {
            match (a.transposed, a.above == 0) {
                (false, true) => self.run(Substitution::<T, SOLVE, true, false, true> { a, x, diag }),
                (false, false) => self.run(Substitution::<T, SOLVE, true, false, false> { a, x, diag }),
                (true, true) => self.run(Substitution::<T, SOLVE, false, true, true> { a, x, diag }),
                (true, false) => self.run(Substitution::<T, SOLVE, false, true, false> { a, x, diag }),
            }
        }
    }
}
