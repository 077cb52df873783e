//! LU of a narrow panel in Crout's order: each column is updated, scaled and searched in one pass.

use super::pass::{PanelTeam, Pass, Scale};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, opaque, opaque_ptr};
use crate::matrix::{MatMut, Real, Scalar};

impl Isa {
    /// Overwrites `a`, which is no wider than tall, with L and U. Gives the first column whose pivot is zero.
    #[inline]
    pub fn lu_panel<T: Scalar>(self, a: MatMut<T>, pivots: &mut [u32], team: Option<PanelTeam>) -> Option<usize> {
        assert!(a.as_ref().has_contiguous_cols() && a.cols() <= a.rows() && pivots.len() == a.cols());
        // SAFETY: the layout and sizes were checked.
        unsafe { self.run(Lu { a, pivots, team }) }
    }
}

const NOTED: usize = 8;

struct Lu<'a, T> {
    a: MatMut<'a, T>,
    pivots: &'a mut [u32],
    team: Option<PanelTeam<'a>>,
}

impl<T: Scalar> Leaf<T> for Lu<'_, T> {
    type Output = Option<usize>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) -> Option<usize> {
        let (rows, cols, stride) = (self.a.rows(), self.a.cols(), self.a.as_ref().col_stride());
        let start = self.a.as_mut_ptr();
        let at = |row: usize, col: usize| start.wrapping_offset(col as isize * stride).wrapping_add(row);
        let (mut singular, mut reciprocal) = (None, T::ONE);
        let mut storage = std::mem::MaybeUninit::<[V; NOTED]>::uninit();
        let (sizes, workspace) = (storage.as_mut_ptr().cast::<V>(), if self.team.is_none() { NOTED } else { 0 });
        // SAFETY: every address is that of an element of the panel.
        unsafe {
            for col in (0..cols).map(opaque) {
                let (largest, skipped, noted) = (V::zero(), 0, 0);
                let pass = Eliminate { start, stride, col, reciprocal, largest, skipped, sizes, workspace, noted }
                    .run::<4>(self.team, col, rows);
                let largest = pass.largest.largest();
                // A real pivot's size is known before its place, so the division need not wait for the search.
                let real_reciprocal = largest.safe_reciprocal().filter(|_| !T::IS_COMPLEX);
                // As in the reference, a NaN is the pivot only if it comes first.
                let row = col + if (*at(col, col)).is_nan() { 0 } else { pass.position(rows - col, largest) };
                let pivot = *at(row, col);
                self.pivots[col] = row as u32;
                // The pivot's row becomes a row of U.
                for later in (col + 1..cols).map(opaque) {
                    let mut entry = at(row, later).replace(*at(col, later));
                    let (mut l, u) = (at(row, 0).cast_const(), at(0, later));
                    for earlier in 0..col {
                        entry -= *l * *u.add(opaque(earlier));
                        l = opaque_ptr(l.offset(stride));
                    }
                    *at(col, later) = entry;
                }
                for other in (0..col + 1).map(opaque) {
                    std::ptr::swap(at(col, other), at(row, other));
                }
                if let Some(size) = real_reciprocal.filter(|_| !pivot.is_nan()) {
                    reciprocal = T::from_real(size.copysign(pivot.re()));
                    continue;
                }
                reciprocal = match pivot.safe_reciprocal() {
                    Some(reciprocal) => reciprocal,
                    None if pivot == T::ZERO => {
                        singular = singular.or(Some(col));
                        T::ONE
                    }
                    None => {
                        self.a.block(col + 1..rows, col..col + 1).update(|_, _, entry| entry.divide(pivot));
                        T::ONE
                    }
                };
            }
            if cols > 0 {
                Pass::<T, V>::run::<4>(Scale { column: at(0, cols - 1), factor: reciprocal }, self.team, cols, rows);
            }
        }
        singular
    }
}

/// Scales the column before `col` into L, subtracts L·U from column `col`, and notes the largest result.
#[derive(Clone, Copy)]
struct Eliminate<T, V> {
    start: *mut T,
    stride: isize,
    col: usize,
    reciprocal: T,
    largest: V,
    /// The rows above the first thread's piece that has the largest size. The search leaves them in their cores' caches.
    skipped: usize,
    /// The sizes of the first `workspace` vectors: reading the column again would wait for its stores.
    sizes: *mut V,
    workspace: usize,
    noted: usize,
}

impl<T: Scalar, V: Simd<T>> Pass<T, V> for Eliminate<T, V> {
    #[inline(always)]
    unsafe fn rows<const VECTORS: usize, const MASKED: bool>(&mut self, row: usize, mask: V::Mask) {
        // SAFETY: the rows lie in the panel, below the known rows of U in column `col`.
        unsafe {
            let column = self.start.offset(self.col as isize * self.stride);
            let mut x = [V::zero(); VECTORS];
            for vector in 0..VECTORS {
                x[vector] = V::load_if::<MASKED>(column.add(row + vector * V::LANES), mask);
            }
            if self.col > 0 {
                let mut l = self.start.add(row);
                for earlier in (0..self.col - 1).map(opaque) {
                    for vector in 0..VECTORS {
                        x[vector] = x[vector]
                            .sub_times(V::load_if::<MASKED>(l.add(vector * V::LANES), mask), *column.add(earlier));
                    }
                    l = l.offset(self.stride);
                }
                let u = *column.add(self.col - 1);
                for vector in 0..VECTORS {
                    let multipliers = V::load_if::<MASKED>(l.add(vector * V::LANES), mask).times(self.reciprocal);
                    x[vector] = x[vector].sub_times(multipliers, u);
                    multipliers.store_if::<MASKED>(l.add(vector * V::LANES), mask);
                    x[vector].store_if::<MASKED>(column.add(row + vector * V::LANES), mask);
                }
            }
            for vector in 0..VECTORS {
                self.largest = self.largest.max(x[vector].abs1());
                if self.noted < self.workspace {
                    self.sizes.add(self.noted + vector).write(x[vector].abs1());
                }
            }
            self.noted += VECTORS;
        }
    }

    #[inline(always)]
    fn merge(&mut self, later: &Self, first_row: usize) {
        if later.largest.largest() > self.largest.largest() {
            (self.largest, self.skipped) = (later.largest, first_row - self.col);
        }
    }
}

impl<T: Scalar, V: Simd<T>> Eliminate<T, V> {
    /// After the pass over `len` rows, the first of them whose size is `largest`.
    ///
    /// # Safety
    /// The column must have `len` rows, and the pass must have covered them.
    #[inline(always)]
    unsafe fn position(&self, len: usize, largest: T::Real) -> usize {
        // SAFETY: only noted sizes and the `len` rows are read.
        unsafe {
            let (wanted, mut index) = (V::splat_real(largest), self.skipped);
            while index < len {
                let rest = self.start.offset(self.col as isize * self.stride).add(self.col + index);
                let sizes = match index / V::LANES {
                    vector if vector < self.workspace => *self.sizes.add(vector),
                    _ if index + V::LANES <= len => V::load(rest).abs1(),
                    _ => V::load_masked(rest, V::mask(len - index)).abs1(),
                };
                let parts = sizes.equal_bits(wanted);
                if parts != 0 {
                    return (index + (parts.trailing_zeros() as usize >> usize::from(T::IS_COMPLEX))).min(len - 1);
                }
                index = opaque(index + V::LANES);
            }
            0
        }
    }
}
