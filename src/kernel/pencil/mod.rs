//! Chains of plane rotations with a complex sine, as the reduction of a pencil applies them.
//!
//! In a *chain*, turn k acts on the lines k and k + 1, and the last one comes first. The line that two turns share stays
//! in registers. No entry's bits depend on how many others are updated beside it.

use super::Isa;
use super::simd::{Leaf, MAX_LANES, Simd, transpose_square};
use crate::matrix::{MatMut, Real, Scalar};

/// A real c, and s. They replace the columns x and y by c·x + s·y and c·y - conj(s)·x. Rows get the conjugate.
pub type Turn<T> = [T; 2];

/// So many vectors of columns take turns, which hides the wait for the row that is carried.
const GROUPS: usize = 4;

impl Isa {
    /// Multiplies contiguous columns by a chain, or by its conjugate.
    pub fn turn_columns<T: Scalar>(self, z: MatMut<T>, chain: &[Turn<T>], conjugate: bool) {
        assert!(z.as_ref().has_contiguous_cols() && z.cols() == chain.len() + 1);
        // SAFETY: the columns are contiguous, and each turn has two.
        unsafe { self.run(TurnColumns { z, chain, conjugate }) }
    }

    /// Multiplies contiguous columns by the adjoint of a chain, from the left.
    pub fn turn_rows<T: Scalar>(self, a: MatMut<T>, chain: &[Turn<T>]) {
        assert!(a.as_ref().has_contiguous_cols() && a.rows() == chain.len() + 1);
        // SAFETY: the columns are contiguous, and each turn has two rows.
        unsafe { self.run(TurnRows { a, chain }) }
    }
}

/// A turn, spread over vectors.
#[derive(Clone, Copy)]
struct Plane<V> {
    c: V,
    re: V,
    /// What multiplies a lane with its parts exchanged.
    im: V,
}

impl<V: Copy> Plane<V> {
    /// `signs` comes from [`signs`].
    #[inline(always)]
    fn new<T: Scalar>([c, s]: Turn<T>, signs: V) -> Self
    where
        V: Simd<T>,
    {
        // SAFETY: a vector exists.
        unsafe {
            Self { c: V::splat_real(c.re()), re: V::splat_real(s.re()), im: V::splat_real(s.im()).flip_signs(signs) }
        }
    }

    /// The new x, which is carried on, has y's share added last.
    #[inline(always)]
    fn on<T: Scalar>(self, x: V, y: V) -> (V, V)
    where
        V: Simd<T>,
    {
        let (first, second) = (x.mul(self.c).add_product(y, self.re), y.mul(self.c).sub_product(x, self.re));
        match T::IS_COMPLEX {
            true => (first.add_product(y.swap_parts(), self.im), second.add_product(x.swap_parts(), self.im)),
            false => (first, second),
        }
    }
}

/// # Safety
/// The processor must have `V`'s instructions.
#[inline(always)]
unsafe fn signs<T: Scalar, V: Simd<T>>(conjugate: bool) -> V {
    let [re, im] = if conjugate { [0.0, -0.0] } else { [-0.0, 0.0] }.map(T::Real::from_f64);
    // SAFETY: the caller's promise.
    unsafe { V::splat(T::from_parts(re, im)) }
}

struct TurnColumns<'a, T> {
    z: MatMut<'a, T>,
    chain: &'a [Turn<T>],
    conjugate: bool,
}

impl<T: Scalar> Leaf<T> for TurnColumns<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) {
        let (rows, mut row) = (self.z.rows(), 0);
        // SAFETY: each strip lies within the rows.
        unsafe {
            let mask = V::mask(rows % V::LANES);
            while row < rows {
                row += match (rows - row) / V::LANES {
                    8.. if V::IS_NATIVE => self.strip::<V, 8, false>(row, mask),
                    4.. if V::IS_NATIVE => self.strip::<V, 4, false>(row, mask),
                    2.. => self.strip::<V, 2, false>(row, mask),
                    1 => self.strip::<V, 1, false>(row, mask),
                    0 => self.strip::<V, 1, true>(row, mask),
                };
            }
        }
    }
}

impl<T: Scalar> TurnColumns<'_, T> {
    /// Takes `VECTORS` vectors' worth of rows, which must be there, through the chain. Gives their number.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the matrix must have those rows, or the lanes of `mask` if it is
    /// `MASKED`.
    #[inline(always)]
    unsafe fn strip<V: Simd<T>, const VECTORS: usize, const MASKED: bool>(
        &mut self,
        row: usize,
        mask: V::Mask,
    ) -> usize {
        let (mut column, stride) =
            (self.z.as_ref().ptr_at(row, self.chain.len()).cast_mut(), self.z.as_ref().col_stride());
        // SAFETY: the caller vouches for the rows, and each turn has a column before the one that is carried.
        unsafe {
            let (signs, mut carried) = (signs::<T, V>(self.conjugate), [V::zero(); VECTORS]);
            for vector in 0..VECTORS {
                carried[vector] = V::load_if::<MASKED>(column.add(vector * V::LANES), mask);
            }
            for &turn in self.chain.iter().rev() {
                let (plane, before) = (Plane::new(turn, signs), column.offset(-stride));
                for vector in 0..VECTORS {
                    let (x, y) = plane.on(V::load_if::<MASKED>(before.add(vector * V::LANES), mask), carried[vector]);
                    y.store_if::<MASKED>(column.add(vector * V::LANES), mask);
                    carried[vector] = x;
                }
                column = before;
            }
            for vector in 0..VECTORS {
                carried[vector].store_if::<MASKED>(column.add(vector * V::LANES), mask);
            }
        }
        VECTORS * V::LANES
    }
}

struct TurnRows<'a, T> {
    a: MatMut<'a, T>,
    chain: &'a [Turn<T>],
}

impl<T: Scalar> Leaf<T> for TurnRows<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let mut carried = [T::ZERO; GROUPS * MAX_LANES];
        for mut a in self.a.col_chunks(GROUPS * V::LANES) {
            let (width, mut rest) = (a.cols(), self.chain);
            (0..width).for_each(|col| carried[col] = a[(rest.len(), col)]);
            // SAFETY: the turns of a tile have a row each, and one more below.
            unsafe {
                while let Some(row) = rest.len().checked_sub(V::LANES) {
                    tiles::<T, V, false>(&mut a, row, &rest[row..], &mut carried);
                    rest = &rest[..row];
                }
                if !rest.is_empty() {
                    tiles::<T, V, true>(&mut a, 0, rest, &mut carried);
                }
            }
            (0..width).for_each(|col| a[(0, col)] = carried[col]);
        }
    }
}

/// Takes a row for each of the `turns` from `row` on, and gives as many from the next row on.
///
/// They must be in `a`, and fill a vector unless it is `MASKED`. Square tiles are transposed in registers.
///
/// # Safety
/// The processor must have `V`'s instructions, and the rows must be as the text above says.
#[inline(always)]
unsafe fn tiles<T: Scalar, V: Simd<T>, const MASKED: bool>(
    a: &mut MatMut<T>,
    row: usize,
    turns: &[Turn<T>],
    carried: &mut [T; GROUPS * MAX_LANES],
) {
    let stride = a.as_ref().col_stride();
    // SAFETY: the caller vouches for the rows, and only the columns that there are are touched.
    unsafe {
        let (signs, mask) = (signs::<T, V>(true), V::mask(turns.len()));
        for first in (0..a.cols()).step_by(V::LANES) {
            let (start, width) = (a.as_ref().ptr_at(row, first).cast_mut(), a.cols() - first);
            let (mut tile, mut y) = ([V::zero(); MAX_LANES], V::load(carried.as_ptr().add(first)));
            for col in 0..V::LANES {
                if col < width {
                    tile[col] = V::load_if::<MASKED>(start.offset(col as isize * stride), mask);
                }
            }
            tile = transpose_square(tile);
            for row in (0..V::LANES).rev() {
                if !MASKED || row < turns.len() {
                    (y, tile[row]) = Plane::new(*turns.get_unchecked(row), signs).on(tile[row], y);
                }
            }
            y.store(carried.as_mut_ptr().add(first));
            tile = transpose_square(tile);
            for col in 0..V::LANES {
                if col < width {
                    tile[col].store_if::<MASKED>(start.offset(col as isize * stride).add(1), mask);
                }
            }
        }
    }
}
