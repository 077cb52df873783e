//! The register tile: the innermost loop of every level-3 routine.

use super::simd::{Simd, opaque};
use crate::matrix::Scalar;

/// The most vectors in a column of the tile.
#[inline(always)]
pub const fn tile_vectors<T: Scalar, V: Simd<T>>() -> usize {
    if V::REGISTERS >= 32 { 3 } else { 2 }
}

/// The most columns in the tile: the sums take three quarters of the registers.
#[inline(always)]
pub const fn tile_cols<T: Scalar, V: Simd<T>>() -> usize {
    V::REGISTERS * 3 / 4 / tile_vectors::<T, V>() / if T::IS_COMPLEX { 2 } else { 1 }
}

/// Calls a method with `V`, the tile's vectors and columns, and a pair of flags as its constants.
///
/// Portable code is not compiled so many times. It gives `$otherwise`.
macro_rules! with_native_tile {
    ($leaf:ident.$method:ident, $flags:expr, $otherwise:expr) => {
        with_native_tile!([2, 3] [2, 6] [3, 4] [3, 8], $leaf.$method, $flags, $otherwise)
    };
    ($([$m:literal, $n:literal])+, $leaf:ident.$method:ident, $flags:expr, $otherwise:expr) => {
        $(if const {
            use $crate::kernel::sums::{tile_cols, tile_vectors};
            V::IS_NATIVE && tile_vectors::<T, V>() == $m && tile_cols::<T, V>() == $n
        } {
            match $flags {
                (true, true) => $leaf.$method::<V, $m, $n, true, true>(),
                (true, false) => $leaf.$method::<V, $m, $n, true, false>(),
                (false, true) => $leaf.$method::<V, $m, $n, false, true>(),
                (false, false) => $leaf.$method::<V, $m, $n, false, false>(),
            }
        } else)+ {
            $otherwise
        }
    };
}
pub(super) use with_native_tile;

/// Where the elements of a row of B are, in bytes from the first.
#[derive(Clone, Copy)]
pub struct RowOffsets<const N: usize>([isize; N]);

impl<const N: usize> RowOffsets<N> {
    /// Odd multiples of the stride are kept in registers, and the addressing modes double them.
    #[inline(always)]
    pub fn new<T>(stride: isize) -> Self {
        let mut offsets = [0; N];
        for col in 1..N {
            let bytes = col as isize * stride * size_of::<T>() as isize;
            offsets[col] = if col % 2 == 0 { 2 * offsets[col / 2] } else { opaque(bytes as usize) as isize };
        }
        Self(offsets)
    }

    /// The address of element `index` of the row at `start`.
    #[inline(always)]
    pub fn of<T>(&self, start: *const T, index: usize) -> *const T {
        start.wrapping_byte_offset(self.0[index])
    }

    #[inline(always)]
    pub fn adjacent<T>() -> Self {
        Self(std::array::from_fn(|col| (col * size_of::<T>()) as isize))
    }
}

/// Sums of products for `N` columns of `M` vectors.
///
/// Complex products by the real and by the imaginary parts of B are summed apart, so the loop has
/// no shuffle and knows nothing of conjugation.
pub struct Sums<V, const M: usize, const N: usize> {
    by_re: [[V; M]; N],
    by_im: [[V; M]; N],
}

impl<V, const M: usize, const N: usize> Sums<V, M, N> {
    /// # Safety
    /// The processor must have `V`'s instructions.
    #[inline(always)]
    pub unsafe fn zero<T: Scalar>() -> Self
    where
        V: Simd<T>,
    {
        // SAFETY: the caller's promise.
        let zeros = [[unsafe { V::zero() }; M]; N];
        Self { by_re: zeros, by_im: zeros }
    }

    /// Adds the outer product of the column `a` and the row at `b`.
    ///
    /// # Safety
    /// The row's `N` elements must be readable.
    #[inline(always)]
    pub unsafe fn add_outer<T: Scalar>(&mut self, a: [V; M], b: *const T, offsets: RowOffsets<N>)
    where
        V: Simd<T>,
    {
        for col in 0..N {
            // SAFETY: the caller's promise; a complex scalar is two parts.
            unsafe {
                let parts = offsets.of(b, col).cast::<T::Real>();
                let re = V::splat_real(*parts);
                for row in 0..M {
                    self.by_re[col][row] = self.by_re[col][row].add_product(a[row], re);
                }
                if T::IS_COMPLEX {
                    let im = V::splat_real(*parts.add(1));
                    for row in 0..M {
                        self.by_im[col][row] = self.by_im[col][row].add_product(a[row], im);
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub fn plus<T: Scalar>(mut self, other: Self) -> Self
    where
        V: Simd<T>,
    {
        for col in 0..N {
            for row in 0..M {
                self.by_re[col][row] = self.by_re[col][row].add(other.by_re[col][row]);
                self.by_im[col][row] = self.by_im[col][row].add(other.by_im[col][row]);
            }
        }
        self
    }

    /// One vector of A·B, or of A·conj(B) if `twist` was made for that.
    #[inline(always)]
    pub fn total<T: Scalar>(&self, row: usize, col: usize, twist: T) -> V
    where
        V: Simd<T>,
    {
        if !T::IS_COMPLEX {
            return self.by_re[col][row];
        }
        // SAFETY: vectors exist.
        self.by_re[col][row].add_product(self.by_im[col][row].swap_parts(), unsafe { V::splat(twist) })
    }
}

/// The signs with which `Sums::total` joins its two halves.
#[inline(always)]
pub fn twist<T: Scalar>(conj_b: bool) -> T {
    let signs = T::from_parts(T::Real::ONE, -T::Real::ONE);
    if conj_b { signs } else { -signs }
}
