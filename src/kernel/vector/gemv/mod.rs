//! Products of a vector with a full matrix.

mod columns;
mod dots;

use columns::{Streamed, Tiled};
use dots::Gather;

use super::band::Band;
use super::lanes::{Line, lead_in};
use crate::kernel::Isa;
use crate::kernel::simd::Simd;
use crate::matrix::{MatRef, Scalar, VecMut, VecRef};

const INNER_CACHE_BYTES: usize = 40 << 10;
/// Shorter columns than this make too short a stream.
const STREAM_BYTES: usize = 512;

/// Whether the registers are too few for more than four complex columns at once.
const fn is_crowded<T: Scalar, V: Simd<T>>() -> bool {
    T::IS_COMPLEX && V::REGISTERS < 32
}

/// The operands of y = αAx + βy or of y = αAᵀx + βy.
///
/// A must not be empty. Its columns must be adjacent, and so must the vector that runs along them.
#[derive(Clone, Copy)]
struct Operands<'a, T> {
    y: Line<T>,
    alpha: T,
    a: MatRef<'a, T>,
    x: Line<T>,
    conjugate_x: bool,
    beta: T,
}

impl<T: Scalar> Operands<'_, T> {
    /// The rows before the first vector boundary, if all columns agree on it and are long enough to repay it.
    #[inline(always)]
    fn lead_in<V: Simd<T>>(self) -> usize {
        let repays = self.a.rows() >= 12 * V::LANES && self.columns_agree::<V>();
        if repays { lead_in::<T, V>(self.a.as_ptr()) } else { 0 }
    }

    /// Whether all columns have their vector boundaries in the same rows.
    #[inline(always)]
    fn columns_agree<V: Simd<T>>(self) -> bool {
        self.a.col_stride() % V::LANES as isize == 0
    }
}

/// One of `R` vectors. A lone one is masked, and its unused lanes are zero.
///
/// # Safety
/// The processor must have `V`'s instructions, and the lanes must be readable at `from`: those of `mask`, at least one,
/// if `R` is 1, and otherwise all.
#[inline(always)]
unsafe fn load_entries<T: Scalar, V: Simd<T>, const R: usize>(from: *const T, mask: V::Mask) -> V {
    // SAFETY: the caller's promise.
    unsafe { if R == 1 { V::load_masked(from, mask) } else { V::load(from) } }
}

/// The same, but the unused lanes repeat the first, so that they raise no exception of their own.
///
/// # Safety
/// As for [`load_entries`].
#[inline(always)]
unsafe fn load_rows<T: Scalar, V: Simd<T>, const R: usize>(from: *const T, mask: V::Mask) -> V {
    // SAFETY: the caller vouches for the selected lanes, of which there is at least one.
    unsafe {
        let entries = load_entries::<T, V, R>(from, mask);
        if R == 1 { entries.select(V::splat(*from), mask) } else { entries }
    }
}

impl Isa {
    /// y = αAx + βy for a matrix that is not empty, where a zero β does not read y.
    ///
    /// Fast if A's columns and y are adjacent, or A's rows and x.
    #[inline(always)]
    pub fn gemv<T: Scalar>(self, mut y: VecMut<T>, alpha: T, a: MatRef<T>, x: VecRef<T>, beta: T) {
        assert!(!a.is_empty() && a.rows() == y.len() && a.cols() == x.len());
        let operands =
            Operands { y: Line::of_mut(y.reborrow()), alpha, a, x: Line::of(x), conjugate_x: x.is_conjugated(), beta };
        let gathers = a.col_stride() == 1 && x.stride() == 1;
        // SAFETY: the shapes agree, and each leaf gets the adjacency that it needs.
        unsafe {
            if a.row_stride() == 1 && operands.y.stride == 1 && !(gathers && a.rows() == 1) {
                let column_bytes = a.rows() * size_of::<T>();
                if column_bytes >= STREAM_BYTES && (a.cols() <= 3 || self.repays_streams::<T>(column_bytes, a.cols())) {
                    self.run(Streamed(operands));
                } else {
                    self.narrowed_if(column_bytes <= Self::NARROW_BYTES).run(Tiled(operands));
                }
            } else if gathers {
                self.run(Gather(Operands { a: a.transpose(), ..operands }));
            } else {
                self.strided_gemv(y.reborrow(), alpha, a.afresh(), x.afresh(), beta);
            }
        }
    }

    /// Each few columns that stream have a start and two ends of their own, which wide vectors take longer to repay.
    #[inline(always)]
    fn repays_streams<T: Scalar>(self, column_bytes: usize, cols: usize) -> bool {
        let is_wide = self.tile::<T>().lanes * size_of::<T>() > Self::NARROW_BYTES;
        let least = if is_wide { (2 * STREAM_BYTES) << usize::from(T::IS_COMPLEX) } else { STREAM_BYTES };
        column_bytes >= least && column_bytes * cols > INNER_CACHE_BYTES
    }

    #[inline(never)]
    fn strided_gemv<T: Scalar>(self, mut y: VecMut<T>, alpha: T, a: MatRef<T>, x: VecRef<T>, beta: T) {
        if beta == T::ZERO {
            y.update(|_, _| T::ZERO);
        } else if beta != T::ONE {
            self.scale_into(y.reborrow(), beta, None);
        }
        self.add_band_product(y, alpha, Band::full(a), x);
    }
}
