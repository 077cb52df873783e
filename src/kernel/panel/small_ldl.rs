//! Bunch and Kaufman's factorization of a matrix whose columns are a few vectors long.
//!
//! The copy holds both triangles, so that any column can be searched and used as it lies.

use super::masked::{MAX_VECTORS, Permutation, Search, all_rows, hide};
use crate::kernel::simd::{Leaf, Simd, opaque};
use crate::kernel::{Isa, StackBuffer};
use crate::matrix::{MatMut, Real, Scalar, Symmetry};

/// Gives (1 + √17) / 8, which lets two steps of order one grow the entries as much as one of order two.
#[inline(always)]
pub fn growth_threshold<R: Real>() -> R {
    R::from_f64((1.0 + 17f64.sqrt()) / 8.0)
}

/// A block of D, and the row that was exchanged with its last.
#[derive(Clone, Copy, Default)]
pub struct BlockPivot {
    pub order: u8,
    pub partner: u8,
}

impl Isa {
    /// Overwrites the lower triangle of an `a` that [fits](Self::fits_masked) with L and D. Each block goes into
    /// `blocks`, which must be clear, at its first column. Of equal candidates, the first in memory wins.
    ///
    /// Gives false, with `a` unchanged, at a pivot that has no safe reciprocal.
    #[inline]
    pub fn small_ldl<T: Scalar>(self, a: MatMut<T>, symmetry: Symmetry, blocks: &mut [BlockPivot]) -> bool {
        assert!(self.fits_masked(a.as_ref()) && a.rows() == a.cols() && blocks.len() == a.rows());
        let is_hermitian = T::IS_COMPLEX && symmetry == Symmetry::Hermitian;
        // SAFETY: the sizes were checked.
        unsafe { self.run(&mut SmallLdl { a, is_hermitian, blocks }) }
    }
}

struct SmallLdl<'a, T> {
    a: MatMut<'a, T>,
    is_hermitian: bool,
    blocks: &'a mut [BlockPivot],
}

impl<T: Scalar> Leaf<T> for &mut SmallLdl<'_, T> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> bool {
        let (n, mut stack, is_hermitian) = (self.a.rows(), StackBuffer::uninit(), self.is_hermitian);
        let (vectors, start) = (n.div_ceil(V::LANES).next_power_of_two(), stack.workspace::<T>().start);
        let (a, copied) =
            (self.a.as_ref(), |row: usize, col: usize| start.wrapping_add(col * vectors * V::LANES + row));
        // SAFETY: the copy fits the stack and is filled first. Only the lower triangle of `a` is touched.
        unsafe {
            for vector in (0..n * vectors).map(opaque) {
                V::zero().store(start.add(vector * V::LANES));
            }
            for col in (0..n).map(opaque) {
                for row in (col..n).map(opaque) {
                    let entry = *a.ptr_at(row, col);
                    (*copied(col, row), *copied(row, col)) = (entry.conj_if(is_hermitian), entry);
                }
            }
            let is_factored = match vectors {
                1 => V::call(Elimination::<T, 1> { ldl: self, start }),
                2 => V::call(Elimination::<T, 2> { ldl: self, start }),
                _ => V::call(Elimination::<T, MAX_VECTORS> { ldl: self, start }),
            };
            if !is_factored {
                return false;
            }
            // A column of L is in the order that the rows had when it was made.
            let (a, mut order) = (self.a.as_ref(), Permutation::IDENTITY);
            for col in (0..n).map(opaque) {
                if let BlockPivot { order: size @ 1.., partner } = self.blocks[col] {
                    order.bring(order.row_at(partner.into()), col + usize::from(size) - 1);
                }
                let source = order.row_at(col);
                *a.ptr_at(col, col).cast_mut() = on_diagonal(*copied(source, source), is_hermitian);
                for row in (col + 1..n).map(opaque) {
                    *a.ptr_at(row, col).cast_mut() = *copied(order.row_at(row), source);
                }
            }
        }
        true
    }
}

#[inline(always)]
fn on_diagonal<T: Scalar>(entry: T, is_hermitian: bool) -> T {
    if is_hermitian { T::from_real(entry.re()) } else { entry }
}

/// For a copy at `start` whose columns are `M` vectors long.
struct Elimination<'a, 'b, T, const M: usize> {
    ldl: &'b mut SmallLdl<'a, T>,
    start: *mut T,
}

impl<T: Scalar, const M: usize> Leaf<T> for Elimination<'_, '_, T, M> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> bool {
        let (n, is_reversed) = (self.ldl.a.rows(), self.ldl.a.as_ref().row_stride() < 0);
        let (is_hermitian, threshold) = (self.ldl.is_hermitian, growth_threshold::<T::Real>());
        let (copy, mut order, mut col) = (self.start.cast::<[V; M]>(), Permutation::IDENTITY, 0);
        // SAFETY: `order` and the searches give only rows of the copy.
        unsafe {
            let entry = |row: usize, col: usize| *copy.add(col).cast::<T>().add(row);
            let diagonal = |row: usize| on_diagonal(entry(row, row), is_hermitian);
            let mut remaining = all_rows::<T, V, M>(n);
            while col < n {
                let own = order.row_at(col);
                let below = Search::new(*copy.add(own), hide(remaining, own));
                let (size, mut chosen, mut is_pair) = (diagonal(own).abs1(), own, false);
                if size < threshold * below.size {
                    let place = |&row: &usize| order.place_of(row) ^ if is_reversed { usize::MAX } else { 0 };
                    let rival = below.all_largest().min_by_key(place).unwrap_or(own);
                    let largest = Search::new(*copy.add(rival), hide(remaining, rival)).size;
                    if size < threshold * below.size * (below.size / largest) || size == T::Real::ZERO {
                        (chosen, is_pair) = (rival, diagonal(rival).abs1() < threshold * largest);
                    }
                }
                let end = col + 1 + usize::from(is_pair);
                self.ldl.blocks[col] =
                    BlockPivot { order: (end - col) as u8, partner: order.bring(chosen, end - 1) as u8 };
                remaining = hide(remaining, chosen);
                if is_pair {
                    // As in `PairSolver`, dividing by the entry beside the diagonal first avoids overflow.
                    let Some(inverse) = entry(chosen, own).safe_reciprocal() else { return false };
                    let (d1, d2) = (diagonal(own) * inverse.conj_if(is_hermitian), diagonal(chosen) * inverse);
                    let Some(scale) = (d1 * d2 - T::ONE).safe_reciprocal() else { return false };
                    let (x, y) = (*copy.add(own), *copy.add(chosen));
                    let mut l = [x, y];
                    for vector in 0..M {
                        l[0][vector] = y[vector].sub_times(x[vector], d2).times(-scale * inverse.conj_if(is_hermitian));
                        l[1][vector] = x[vector].sub_times(y[vector], d1).times(-scale * inverse);
                    }
                    remaining = hide(remaining, own);
                    self.update::<V, 2>([own, chosen], l, remaining, &order, end);
                } else {
                    let Some(inverse) = diagonal(chosen).safe_reciprocal() else { return false };
                    let mut l = *copy.add(chosen);
                    for vector in 0..M {
                        l[vector] = l[vector].times(inverse);
                    }
                    self.update::<V, 1>([chosen], [l], remaining, &order, end);
                }
                col = end;
            }
        }
        true
    }
}

impl<T: Scalar, const M: usize> Elimination<'_, '_, T, M> {
    /// Subtracts L·Wᴴ from the columns from the place `end` on, where W is the `pivots`' columns. Then L replaces W.
    ///
    /// # Safety
    /// The pivots must be columns of the copy.
    #[inline(always)]
    unsafe fn update<V: Simd<T>, const ORDER: usize>(
        &self,
        pivots: [usize; ORDER],
        mut l: [[V; M]; ORDER],
        remaining: [V; M],
        order: &Permutation,
        end: usize,
    ) {
        // SAFETY: the caller's promise, and `order` gives only columns of the copy.
        unsafe {
            let (copy, zero) = (self.start.cast::<[V; M]>(), V::zero());
            for source in 0..ORDER {
                for vector in 0..M {
                    l[source][vector] = zero.if_less(remaining[vector], l[source][vector], zero);
                }
            }
            for place in (end..self.ldl.a.rows()).map(opaque) {
                let later = order.row_at(place);
                let mut rest = *copy.add(later);
                for source in 0..ORDER {
                    let weight = (*copy.add(pivots[source]).cast::<T>().add(later)).conj_if(self.ldl.is_hermitian);
                    for vector in 0..M {
                        rest[vector] = rest[vector].sub_times(l[source][vector], weight);
                    }
                }
                *copy.add(later) = rest;
            }
            for source in 0..ORDER {
                for vector in 0..M {
                    let old = &mut (*copy.add(pivots[source]))[vector];
                    *old = zero.if_less(remaining[vector], l[source][vector], *old);
                }
            }
        }
    }
}
