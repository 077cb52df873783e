//! One register tile: its sum over k, and its update of C.

use crate::kernel::simd::{Simd, opaque, opaque_ptr, part_count, prefetch};
use crate::kernel::sums::{RowOffsets, Sums, tile_cols, twist};
use crate::machine::CACHE_LINE;
use crate::matrix::Scalar;

// How tiles read their operands. All but the first are for whole tiles of the full size.
/// Any strides, and nothing is prefetched.
pub const CACHED: u8 = 0;
pub const STRIDED: u8 = 1;
/// As `STRIDED`, for narrow tiles of twice the height. A is in place.
pub const TALL: u8 = 2;
/// As `STRIDED`, and A is stored packed as it is read.
pub const PACKING: u8 = 3;
/// A is packed, and B has contiguous columns.
pub const PACKED_A: u8 = 4;
pub const PACKED_BOTH: u8 = 5;

/// The vectors in a column of a tall tile.
pub const TALL_VECTORS: usize = 6;

/// Whether tiles of this width leave the registers to be tall. That gives them enough sums to hide the adder's latency.
#[inline(always)]
pub const fn may_be_tall<T: Scalar, V: Simd<T>>(width: usize) -> bool {
    V::REGISTERS >= 32 && 2 * width <= tile_cols::<T, V>()
}

/// The way along k: at least one step.
#[derive(Clone, Copy)]
pub struct Walk {
    pub steps: usize,
    pub a_step: isize,
    pub b_step: isize,
    /// From one of the tile's columns of B to the next.
    pub b_stride: isize,
}

/// What becomes of the sums, in a C whose columns are `stride` apart.
#[derive(Clone, Copy)]
pub struct Target<T> {
    pub alpha: Alpha<T>,
    pub beta: T,
    pub stride: isize,
}

impl<T: Scalar> Target<T> {
    /// Whether `finish_plainly` can make this update.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.alpha.is_real() && (self.beta == T::ONE || self.beta == T::ZERO)
    }
}

/// Alpha and both conjugations, as factors for the parts of a tile's total and for its swapped parts.
#[derive(Clone, Copy)]
pub struct Alpha<T> {
    twist: T,
    straight: T,
    swapped: T,
}

impl<T: Scalar> Alpha<T> {
    /// conj(A)·B is the conjugate of A·conj(B).
    #[inline(always)]
    pub fn new(alpha: T, conj_a: bool, conj_b: bool) -> Self {
        let (re, im) = (alpha.re(), alpha.im());
        let (straight, swapped) =
            (T::from_parts(re, re).conj_if(conj_a), T::from_parts(if conj_a { im } else { -im }, im));
        Self { twist: twist(conj_a != conj_b), straight, swapped }
    }

    #[inline(always)]
    pub fn is_real(&self) -> bool {
        !T::IS_COMPLEX || self.swapped == T::ZERO
    }

    /// One vector of the `sums` times an alpha that is real, plus the `old` vector if there is one.
    #[inline(always)]
    pub fn add_real_multiple<V: Simd<T>, const M: usize, const N: usize>(
        &self,
        old: Option<V>,
        sums: &Sums<V, M, N>,
        row: usize,
        col: usize,
    ) -> V {
        // SAFETY: vectors exist.
        let (total, factor) = (sums.total(row, col, self.twist), unsafe { V::splat(self.straight) });
        match old {
            Some(old) => old.add_product(total, factor),
            None => total.mul(factor),
        }
    }
}

/// `N` columns of `M` vectors. Its methods need it to lie in the operands.
///
/// If the rows do not fill the vectors, the last overlaps the one before, and both get the same values
/// there. So only a tile of less than one vector is `MASKED`, which is slower.
pub struct RegisterTile<T, const M: usize, const N: usize, const MASKED: bool = false> {
    pub a: *const T,
    pub b: *const T,
    pub c: *mut T,
    pub rows: usize,
}

impl<T: Scalar, const M: usize, const N: usize, const MASKED: bool> RegisterTile<T, M, N, MASKED> {
    pub const LINE: usize = CACHE_LINE / size_of::<T>();

    /// The row at which a vector starts.
    #[inline(always)]
    fn start<V: Simd<T>>(&self, vector: usize) -> usize {
        if M > 1 && vector + 1 == M { self.rows - V::LANES } else { vector * V::LANES }
    }

    /// # Safety
    /// The processor must have `V`'s instructions.
    #[inline(always)]
    unsafe fn mask<V: Simd<T>>(&self) -> V::Mask {
        // SAFETY: a masked tile has fewer rows than a vector.
        unsafe { V::mask(if MASKED { self.rows } else { 0 }) }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the tile's rows must be readable at `from`.
    #[inline(always)]
    pub unsafe fn load<V: Simd<T>>(&self, from: *const T) -> [V; M] {
        // SAFETY: the caller vouches for the column.
        unsafe {
            let mut column = [V::zero(); M];
            for row in 0..M {
                column[row] = V::load_if::<MASKED>(from.add(self.start::<V>(row)), self.mask::<V>());
            }
            column
        }
    }

    /// Asks for what follows a column of A by `columns` of its own length.
    #[inline(always)]
    pub fn prefetch_a<V: Simd<T>>(a: *const T, columns: usize) {
        for line in 0..(M * V::LANES).div_ceil(Self::LINE) {
            prefetch(a.wrapping_add(columns * M * V::LANES + line * Self::LINE));
        }
    }

    /// Unless the operands are `CACHED`, each step asks for the rows of A that lie so many bytes `ahead` of its own.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The operands must have the tile's rows and columns for each of the
    /// steps, of which there is at least one.
    #[inline(always)]
    pub unsafe fn sum<V: Simd<T>, const MODE: u8>(
        &self,
        walk: Walk,
        ahead: isize,
        packed: &mut *mut T,
    ) -> Sums<V, M, N> {
        let Walk { mut steps, a_step, b_step, b_stride } = walk;
        let (offsets, mut a, mut b) = (RowOffsets::new::<T>(b_stride), self.a, self.b);
        // SAFETY: the tile's conditions; a product has at least one step.
        unsafe {
            let mut sums = Sums::zero();
            loop {
                let column = self.load::<V>(a);
                for row in 0..M * usize::from(MODE == PACKING) {
                    column[row].store(*packed);
                    *packed = packed.add(V::LANES);
                }
                if MODE != CACHED {
                    Self::prefetch_a::<V>(a.wrapping_byte_offset(ahead), 0);
                }
                sums.add_outer(column, b, offsets);
                (a, b) = (opaque_ptr(a.wrapping_offset(a_step)), opaque_ptr(b.wrapping_offset(b_step)));
                steps -= 1;
                if steps == 0 {
                    return sums;
                }
            }
        }
    }

    /// Whether the tile has too few sums to hide the adder's latency, and leaves the registers for as many again.
    pub const fn is_narrow<V: Simd<T>>() -> bool {
        V::IS_NATIVE && M * N * part_count::<T>() <= if V::REGISTERS >= 32 { 6 } else { 4 }
    }

    /// As `sum`, for a tile that `is_narrow`: two or four sets of sums take turns.
    ///
    /// # Safety
    /// As `sum`.
    #[inline(always)]
    pub unsafe fn sum_in_turns<V: Simd<T>>(&self, walk: Walk) -> Sums<V, M, N> {
        let Walk { mut steps, a_step, b_step, b_stride } = walk;
        let (offsets, mut a, mut b) = (RowOffsets::new::<T>(b_stride), self.a, self.b);
        let sets = if M * N * part_count::<T>() <= V::REGISTERS / 10 { 4 } else { 2 };
        // SAFETY: the tile's conditions.
        unsafe {
            let mut sums = [Sums::zero(), Sums::zero(), Sums::zero(), Sums::zero()];
            while steps >= sets {
                for set in 0..sets {
                    sums[set].add_outer(self.load::<V>(a), b, offsets);
                    (a, b) = (opaque_ptr(a.wrapping_offset(a_step)), opaque_ptr(b.wrapping_offset(b_step)));
                }
                steps = opaque(steps - sets);
            }
            while steps > 0 {
                sums[0].add_outer(self.load::<V>(a), b, offsets);
                (a, b, steps) = (a.wrapping_offset(a_step), b.wrapping_offset(b_step), opaque(steps - 1));
            }
            let [first, second, third, fourth] = sums;
            if sets == 2 { first.plus(second) } else { first.plus(second).plus(third.plus(fourth)) }
        }
    }

    /// As `sum`. Meanwhile it asks for the next `N` columns of B, one after the other, as memory gives them fastest.
    ///
    /// # Safety
    /// As `sum`.
    #[inline(always)]
    pub unsafe fn sum_fetching_b<V: Simd<T>>(&self, walk: Walk) -> Sums<V, M, N> {
        let Walk { mut steps, a_step, b_step, b_stride } = walk;
        let (offsets, mut a, mut b) = (RowOffsets::new::<T>(b_stride), self.a, self.b);
        let (mut next_column, run) = (b.wrapping_offset(N as isize * b_stride), steps.div_ceil(N));
        // SAFETY: the tile's conditions.
        unsafe {
            let mut sums = Sums::zero();
            while steps > 0 {
                let (mut wanted, end) = (next_column, steps.saturating_sub(run));
                while steps > end {
                    prefetch(wanted);
                    sums.add_outer(self.load::<V>(a), b, offsets);
                    (a, b) = (opaque_ptr(a.wrapping_offset(a_step)), opaque_ptr(b.wrapping_offset(b_step)));
                    (wanted, steps) = (wanted.wrapping_add(N), opaque(steps - 1));
                }
                next_column = next_column.wrapping_offset(b_stride);
            }
            sums
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the tile must lie in C.
    #[inline(always)]
    pub unsafe fn finish<V: Simd<T>>(&self, sums: &Sums<V, M, N>, target: &Target<T>) {
        let Target { alpha, beta, stride } = *target;
        // SAFETY: the tile's conditions.
        unsafe {
            // All loads come first, since the vectors may overlap.
            let mut results = [[V::zero(); M]; N];
            for col in 0..N {
                for row in 0..M {
                    results[col][row] = sums.total(row, col, alpha.twist);
                }
            }
            let mut factor = V::splat(alpha.straight);
            if !alpha.is_real() {
                for col in 0..N {
                    for row in 0..M {
                        let total = results[col][row];
                        results[col][row] = total.mul(factor).add_product(total.swap_parts(), V::splat(alpha.swapped));
                    }
                }
                factor = V::splat_real(T::Real::ONE);
            }
            if beta == T::ONE {
                self.combine::<V, true, false>(&mut results, factor, target);
            } else if beta == T::ZERO {
                self.combine::<V, false, false>(&mut results, factor, target);
            } else {
                self.combine::<V, true, true>(&mut results, factor, target);
            }
            for col in 0..N {
                for row in 0..M {
                    let (result, to) =
                        (results[col][row], self.c.offset(col as isize * stride).add(self.start::<V>(row)));
                    result.store_if::<MASKED>(to, self.mask::<V>());
                }
            }
        }
    }

    /// As `finish`, for a real alpha. Beta is 1 if C is `READ`, and otherwise 0. The vectors must not overlap.
    ///
    /// # Safety
    /// As `finish`.
    #[inline(always)]
    pub unsafe fn finish_plainly<V: Simd<T>, const READ: bool>(
        &self,
        sums: &Sums<V, M, N>,
        alpha: &Alpha<T>,
        stride: isize,
    ) {
        // SAFETY: the tile's conditions.
        unsafe {
            let (alpha, mut column) = (*alpha, self.c);
            for col in 0..N {
                for row in 0..M {
                    let to = column.add(row * V::LANES);
                    alpha.add_real_multiple(if READ { Some(V::load(to)) } else { None }, sums, row, col).store(to);
                }
                column = opaque_ptr(column.wrapping_offset(stride)).cast_mut();
            }
        }
    }

    /// Turns totals into `factor`·total + beta·C, part by part, where C is `READ` at all and needs to be `SCALED`.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the tile must lie in C.
    #[inline(always)]
    unsafe fn combine<V: Simd<T>, const READ: bool, const SCALED: bool>(
        &self,
        totals: &mut [[V; M]; N],
        factor: V,
        target: &Target<T>,
    ) {
        let Target { beta, stride, .. } = *target;
        // SAFETY: the tile's conditions.
        unsafe {
            for col in 0..N {
                let old = if READ { self.load(self.c.offset(col as isize * stride)) } else { [V::zero(); M] };
                for row in 0..M {
                    let (total, old) = (totals[col][row], if SCALED { old[row].times(beta) } else { old[row] });
                    totals[col][row] = if READ { old.add_product(total, factor) } else { total.mul(factor) };
                }
            }
        }
    }
}
