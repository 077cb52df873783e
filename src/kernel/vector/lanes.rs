//! What the vector leaves share: strided addresses, and complex arithmetic on interleaved lanes.

use crate::kernel::simd::{MAX_LANES, Simd, chunk_len};
use crate::matrix::{Scalar, VecMut, VecRef};

/// The addresses of a vector's elements.
#[derive(Clone, Copy)]
pub struct Line<T> {
    pub start: *mut T,
    pub stride: isize,
}

impl<T: Scalar> Line<T> {
    /// For reading only. The view's conjugation is left to the caller.
    #[inline(always)]
    pub fn of(x: VecRef<T>) -> Self {
        Self { start: x.as_ptr().cast_mut(), stride: x.stride() }
    }

    #[inline(always)]
    pub fn of_mut(mut x: VecMut<T>) -> Self {
        Self { stride: x.as_ref().stride(), start: x.as_mut_ptr() }
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> *mut T {
        self.start.wrapping_offset(index as isize * self.stride)
    }

    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self { start: self.at(count), ..self }
    }

    /// Tells the compiler what the caller has checked.
    #[inline(always)]
    pub fn with_unit_stride(self) -> Self {
        Self { stride: 1, ..self }
    }
}

/// Keeps the compiler from vectorising a loop that is short or strided, where that only adds checks.
#[inline(always)]
pub fn not_vectorised() {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) }
}

/// Hides where an address came from, so that it keeps a register instead of being worked out again in a loop.
#[inline(always)]
pub fn opaque<T>(pointer: *const T) -> *const T {
    let mut pointer = pointer.cast::<u8>();
    // SAFETY: the assembly is only a comment.
    unsafe { std::arch::asm!("/* {} */", inout(reg) pointer, options(pure, readonly, nostack, preserves_flags)) };
    pointer.cast()
}

/// Hides how an index changes, so that the compiler does not keep a running copy of all that depends on it.
#[inline(always)]
pub fn opaque_index(index: usize) -> usize {
    opaque(std::ptr::without_provenance::<u8>(index)).addr()
}

/// How many elements lie between `start` and the next vector boundary; 0 if no element is on one.
///
/// Vectors of 16 bytes are never aligned: they seldom straddle cache lines, and their `sum` depends on lane order.
#[inline(always)]
pub fn lead_in<T: Scalar, V: Simd<T>>(start: *const T) -> usize {
    let bytes = start.addr().wrapping_neg() % size_of::<V>();
    if size_of::<V>() > 16 && bytes.is_multiple_of(size_of::<T>()) { bytes / size_of::<T>() } else { 0 }
}

/// Fewer elements than this do not repay a call to a leaf.
pub const FEW: usize = 4;

/// From this size on, a pass is fed from beyond a core's own caches, which deliver most to several streams at once.
pub const STREAMING_BYTES: usize = 256 << 10;
pub const STREAMS: usize = 4;

/// Whether that holds for passes over two vectors or more. Cores with 64-byte vectors do better with one run of each.
pub const fn prefers_runs<V>(vectors: usize) -> bool {
    vectors == 1 || size_of::<V>() < 64
}

/// The length of each of `STREAMS` runs that nearly fill `len`: whole cache lines, staggered over the cache's sets.
#[inline(always)]
pub fn stream_len<T>(len: usize) -> usize {
    let stagger = 512 / size_of::<T>();
    ((len / STREAMS / stagger - 1) | 1) * stagger
}

/// The lanes of a vector that hold elements; the others are loaded as zero.
#[derive(Clone, Copy)]
pub enum Lanes<Mask> {
    All,
    Only(Mask),
    Except(Mask),
}

/// # Safety
/// The processor must have `V`'s instructions, and the chosen lanes must be readable.
#[inline(always)]
pub unsafe fn load_lanes<T: Scalar, V: Simd<T>>(from: *const T, lanes: Lanes<V::Mask>) -> V {
    // SAFETY: the caller's promise.
    unsafe {
        match lanes {
            Lanes::All => V::load(from),
            Lanes::Only(mask) => V::load_masked(from, mask),
            Lanes::Except(mask) => V::load_except(from, mask),
        }
    }
}

/// A scalar, laid out to multiply vectors or their conjugates.
#[derive(Clone, Copy)]
pub struct Factor<V> {
    /// Multiplies the vector as it is.
    pub straight: V,
    /// Multiplies the vector with its parts swapped.
    pub crossed: V,
}

impl<V> Factor<V> {
    /// Multiplies x, or its conjugate, by `factor`.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions.
    #[inline(always)]
    pub unsafe fn new<T: Scalar>(factor: T, conjugate_x: bool) -> Self
    where
        V: Simd<T>,
    {
        // SAFETY: the caller's promise.
        let (re, im) = unsafe { (V::splat_real(factor.re()), V::splat_real(factor.im())) };
        Self { straight: re.conj_if(conjugate_x), crossed: im.conj_if(!conjugate_x).swap_parts() }
    }

    /// As `new`, for a factor that is in every lane.
    #[inline(always)]
    pub fn from_spread<T: Scalar>(factor: V, conjugate_x: bool) -> Self
    where
        V: Simd<T>,
    {
        if T::IS_COMPLEX {
            // SAFETY: a vector exists.
            unsafe { Self::new(factor.first(), conjugate_x) }
        } else {
            Self { straight: factor, crossed: factor }
        }
    }

    /// The same bits as the scalar product.
    #[inline(always)]
    pub fn times<T: Scalar>(self, x: V) -> V
    where
        V: Simd<T>,
    {
        let product = x.mul(self.straight);
        if T::IS_COMPLEX { product.add(x.swap_parts().mul(self.crossed)) } else { product }
    }

    /// `sum + x * factor`
    #[inline(always)]
    pub fn add_to<T: Scalar>(self, sum: V, x: V) -> V
    where
        V: Simd<T>,
    {
        let sum = sum.add_product(x, self.straight);
        if T::IS_COMPLEX { sum.add_product(x.swap_parts(), self.crossed) } else { sum }
    }
}

/// Running sums of products, part by part. Signs are applied only at the end.
#[derive(Clone, Copy)]
pub struct Sums<V> {
    pub straight: V,
    /// Unused for real scalars.
    pub crossed: V,
}

impl<V: Copy> Sums<V> {
    /// # Safety
    /// The processor must have `V`'s instructions.
    #[inline(always)]
    pub unsafe fn zero<T: Scalar>() -> Self
    where
        V: Simd<T>,
    {
        // SAFETY: the caller's promise.
        let zero = unsafe { V::zero() };
        Self { straight: zero, crossed: zero }
    }

    #[inline(always)]
    pub fn add_product<T: Scalar>(self, a: V, x: V) -> Self
    where
        V: Simd<T>,
    {
        let crossed = if T::IS_COMPLEX { self.crossed.add_product(a, x.swap_parts()) } else { self.crossed };
        Self { straight: self.straight.add_product(a, x), crossed }
    }

    /// The sum of a·x in each lane, with either side conjugated.
    #[inline(always)]
    pub fn by_lane<T: Scalar>(self, [conjugate_a, conjugate_x]: [bool; 2]) -> V
    where
        V: Simd<T>,
    {
        if !T::IS_COMPLEX {
            return self.straight;
        }
        // The parts are (ar·xr, ai·xi) and (ar·xi, ai·xr).
        let (re, im) =
            (self.straight.conj_if(conjugate_a == conjugate_x), self.crossed.conj_if(conjugate_a != conjugate_x));
        let (low, high) = if size_of::<T>() == 8 { re.zip32(im) } else { (re, im) };
        let (first_terms, second_terms) = low.zip64(high);
        first_terms.add(second_terms).conj_if(conjugate_x)
    }
}

/// The vector whose lane i is the sum of the lanes of `vectors[i]`, added by halving; lanes past them repeat.
#[inline(always)]
pub fn sum_each<T: Scalar, V: Simd<T>>(vectors: &[V]) -> V {
    let (rows, chunks) = (chunk_len::<T>(), V::LANES / chunk_len::<T>());
    let (mut square, mut folded) = ([vectors[0]; MAX_LANES], [vectors[0]; 4]);
    for lane in 0..V::LANES {
        square[lane] = vectors[lane % vectors.len()];
    }
    for row in 0..rows {
        let mut parts = [vectors[0]; 4];
        for chunk in 0..chunks {
            let start = square.as_ptr().cast::<T>().wrapping_add(row * V::LANES + chunk * rows);
            // SAFETY: vectors exist, and this reads one chunk of every `rows`-th of the first `LANES`.
            parts[chunk] = unsafe { V::load_chunks(start, (rows * V::LANES) as isize) };
        }
        folded[row] = match chunks {
            1 => parts[0],
            2 => parts[0].add(parts[1]),
            _ => parts[0].add(parts[2]).add(parts[1].add(parts[3])),
        };
    }
    let [mut a, mut b, c, d] = folded;
    if rows == 4 {
        let (ab, cd) = (a.zip32(b), c.zip32(d));
        (a, b) = (ab.0.add(ab.1), cd.0.add(cd.1));
    }
    let (low, high) = a.zip64(b);
    if rows == 1 { a } else { low.add(high) }
}

/// One scalar in every lane, ready to multiply single entries or their conjugates.
///
/// Beside scalar code this fuses the multiply-adds, and takes a quarter of the instructions for complex numbers.
/// Plain products and quotients stay scalar: the compiler would let the unused lanes of those hold anything.
#[derive(Clone, Copy)]
pub struct Spread<V> {
    pub value: V,
    /// The value times i, or times -i for conjugated entries.
    turned: V,
}

impl<V: Copy> Spread<V> {
    #[inline(always)]
    pub fn new<T: Scalar>(value: V, conjugate_entries: bool) -> Self
    where
        V: Simd<T>,
    {
        Self { value, turned: value.conj_if(!conjugate_entries).swap_parts().conj_if(conjugate_entries) }
    }

    /// `sum + entry * value`, or `sum - entry * value`.
    #[inline(always)]
    pub fn accumulate<T: Scalar>(self, sum: V, subtract: bool, entry: T) -> V
    where
        V: Simd<T>,
    {
        // SAFETY: a vector exists.
        let (re, im) = unsafe { (V::splat_real(entry.re()), V::splat_real(entry.im())) };
        match (T::IS_COMPLEX, subtract) {
            (false, false) => sum.add_product(self.value, re),
            (false, true) => sum.sub_product(self.value, re),
            (true, false) => sum.add_product(self.value, re).add_product(self.turned, im),
            (true, true) => sum.sub_product(self.value, re).sub_product(self.turned, im),
        }
    }
}

/// Whether a scalar that is in every lane is zero.
#[inline(always)]
pub fn is_zero<T: Scalar, V: Simd<T>>(value: V) -> bool {
    // SAFETY: a vector exists.
    if T::IS_COMPLEX { value.equal_bits(unsafe { V::zero() }) & 3 == 3 } else { value.first() == T::ZERO }
}
