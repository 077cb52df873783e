//! The one pass over the matrix that a step of bidiagonal reduction needs.
//!
//! The dot product of a column with the left reflector gives that column's entry of the next row, and the right
//! reflector is a multiple of that row. So each column joins the product with it while it is still in the cache.

use super::lanes::{Factor, Sums, opaque};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{MatMut, Scalar};

/// For each column j, in this order:
///
/// - with `overdue`, aⱼ -= u⁻·y⁻ⱼ + x⁻·s⁻ⱼ, and `y` and `r` count as zero;
/// - yⱼ += `tau`·uᴴ·aⱼ and rⱼ += aⱼ\[`row`\] - yⱼ;
/// - `sum` += aⱼ·conj(rⱼ);
/// - the entry above `row`, if there is one, becomes s⁻ⱼ.
pub struct TwoSided<'a, T> {
    /// Contiguous columns of whole cache lines, in whole groups.
    pub a: MatMut<'a, T>,
    pub row: usize,
    pub u: &'a [T],
    pub tau: T,
    /// u⁻ and x⁻.
    pub overdue: Option<[&'a [T]; 2]>,
    /// y⁻ and s⁻.
    pub earlier: [&'a [T]; 2],
    pub y: &'a mut [T],
    pub r: &'a mut [T],
    pub sum: &'a mut [T],
    /// Starting where the last pass ended finds those columns in the cache.
    pub backwards: bool,
}

/// The columns of a [`TwoSided`] pass come in groups of this many.
pub const COLUMN_GROUP: usize = 8;

impl Isa {
    pub fn two_sided_pass<T: Scalar>(self, pass: TwoSided<T>) {
        let (rows, cols) = (pass.a.rows(), pass.a.cols());
        assert!(pass.a.as_ref().row_stride() == 1 && pass.row < rows && (rows * size_of::<T>()).is_multiple_of(64));
        assert!(cols > 0 && cols.is_multiple_of(COLUMN_GROUP));
        assert!([pass.u, pass.sum].iter().chain(pass.overdue.iter().flatten()).all(|along| along.len() == rows));
        assert!([&*pass.y, pass.r].iter().chain(&pass.earlier).all(|across| across.len() == cols));
        // SAFETY: the layout and all the lengths were checked.
        unsafe { self.run(pass) }
    }
}

impl<T: Scalar> Leaf<T> for TwoSided<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the caller's promise; each width divides `COLUMN_GROUP`.
        unsafe {
            // As many columns at once as have room for their factors in the registers.
            match (self.overdue.is_some(), const { V::REGISTERS / if T::IS_COMPLEX { 2 } else { 1 } }) {
                (true, 32..) => self.sweep::<V, 8, true>(),
                (true, 16..) => self.sweep::<V, 4, true>(),
                (true, _) => self.sweep::<V, 2, true>(),
                (false, 16..) => self.sweep::<V, 8, false>(),
                (false, _) => self.sweep::<V, 4, false>(),
            }
        }
    }
}

impl<T: Scalar> TwoSided<'_, T> {
    /// Goes down `W` columns for their dot products, and back up for the sum: what was read last is surest to be cached.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. Whole vectors must fill the rows and whole groups the columns, and
    /// each slice must be as long as its side.
    #[inline(always)]
    unsafe fn sweep<V: Simd<T>, const W: usize, const OVERDUE: bool>(mut self) {
        let (vectors, cols, stride) = (self.a.rows() / V::LANES, self.a.cols(), self.a.as_ref().col_stride());
        let (start, u, sum) = (self.a.as_mut_ptr(), self.u.as_ptr(), self.sum.as_mut_ptr());
        let [old_u, old_x] = self.overdue.map_or([u; 2], |pair| pair.map(<[T]>::as_ptr));
        let [old_y, old_s] = self.earlier.map(<[T]>::as_ptr);
        // SAFETY: whole vectors fill the rows and whole groups the columns; each slice is as long as one or the other.
        unsafe {
            for done in (0..cols).step_by(W) {
                let first = if self.backwards { cols - W - done } else { done };
                let (mut columns, [mut by_u, mut by_x, mut weights]) =
                    ([start; W], [[Factor::<V>::new(T::ZERO, false); W]; 3]);
                for col in 0..W {
                    columns[col] = opaque(start.offset((first + col) as isize * stride)).cast_mut();
                    if OVERDUE {
                        by_u[col] = Factor::new(*old_y.add(first + col), false);
                        by_x[col] = Factor::new(*old_s.add(first + col), false);
                    }
                }
                let mut dots = [Sums::<V>::zero(); W];
                for at in (0..vectors).map(|vector| vector * V::LANES) {
                    let (u, zero) = (V::load(u.add(at)), V::zero());
                    let (old_u, old_x) = (zero.sub(V::load(old_u.add(at))), zero.sub(V::load(old_x.add(at))));
                    for col in 0..W {
                        let mut entries = V::load(columns[col].add(at));
                        if OVERDUE {
                            entries = by_x[col].add_to(by_u[col].add_to(entries, old_u), old_x);
                            entries.store(columns[col].add(at));
                        }
                        dots[col] = dots[col].add_product(entries, u);
                    }
                }
                let mut by_lane = [[V::zero(); 4]; COLUMN_GROUP / 4];
                for col in 0..W {
                    by_lane[col / 4][col % 4] = dots[col].by_lane([false, true]);
                }
                let products = [V::sums(by_lane[0]), V::sums(by_lane[1])];
                for col in 0..W {
                    let (y, r) = (self.y.get_unchecked_mut(first + col), self.r.get_unchecked_mut(first + col));
                    let (entry, product) = (*columns[col].add(self.row), self.tau * products[col / 4][col % 4]);
                    *y = if OVERDUE { product } else { *y + product };
                    *r = if OVERDUE { entry - *y } else { *r + entry - *y };
                    weights[col] = Factor::new(r.conj(), false);
                }
                for at in (0..vectors).rev().map(|vector| vector * V::LANES) {
                    let mut halves = [V::load(sum.add(at)), V::zero()];
                    for col in 0..W {
                        halves[col % 2] = weights[col].add_to(halves[col % 2], V::load(columns[col].add(at)));
                    }
                    halves[0].add(halves[1]).store(sum.add(at));
                }
                // Last, since a vector load would have to wait for these stores.
                for col in (0..W).filter(|_| self.row > 0) {
                    *columns[col].add(self.row - 1) = *old_s.add(first + col);
                }
            }
        }
    }
}
