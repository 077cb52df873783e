//! A small C from long rows of A and long columns of B: each element is a dot product, and nothing is packed.

use super::Update;
use super::widths::next_slivers;
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, MAX_LANES, Simd, opaque, prefetch};
use crate::matrix::{MatMut, MatRef, Scalar};

/// The bytes of each row and column in one slice: a tile's columns of B then stay in L1.
const SLICE_BYTES: usize = 2048;
/// A slice of A up to this size stays in L1 instead, while a B of many more columns streams past in longer runs.
const RESIDENT_BYTES: usize = 24 << 10;

impl Isa {
    /// Updates `c` with A·B, where A has contiguous rows and B contiguous columns.
    pub fn multiply_by_dots<T: Scalar>(self, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
        assert!(c.rows() == a.rows() && c.cols() == b.cols() && a.cols() == b.rows());
        assert!(a.has_contiguous_rows() && b.has_contiguous_cols());
        let is_flat = b.cols() > 8 * a.rows();
        let bytes = if is_flat { (RESIDENT_BYTES / a.rows()).max(2 * SLICE_BYTES) } else { SLICE_BYTES };
        let (depth, slice) = (a.cols(), (bytes / size_of::<T>()).next_multiple_of(MAX_LANES));
        let mut first = 0;
        while first < depth {
            let end = if depth - first < slice + slice / 2 { depth } else { first + slice };
            let (a, b, update) = (a.col_range(first..end), b.row_range(first..end), update.at_depth(first));
            // SAFETY: the sizes and layouts were checked.
            unsafe { self.run(&mut Dots { c: c.reborrow(), update, a, b, is_last: end == depth, is_flat }) };
            first = end;
        }
    }
}

struct Dots<'a, T> {
    c: MatMut<'a, T>,
    update: Update<T>,
    a: MatRef<'a, T>,
    b: MatRef<'a, T>,
    is_last: bool,
    is_flat: bool,
}

impl<T: Scalar> Dots<'_, T> {
    /// Where the next slice has this row of A or, counting on, this column of B; failing that, something in cache.
    #[inline(always)]
    fn next_slice(&self, line: usize, current_col: usize) -> *const T {
        match line.checked_sub(self.a.rows()) {
            None if !self.is_last => self.a.ptr_at(line, self.a.cols()),
            Some(col) if !self.is_last && col < self.b.cols() => self.b.ptr_at(self.b.rows(), col),
            _ => self.b.ptr_at(0, current_col),
        }
    }
}

impl<T: Scalar> Leaf<T> for &mut Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (m, n) = (self.c.rows(), self.c.cols());
        let (tallest, widest) = if T::IS_COMPLEX { (2, 2) } else { (3, 4) };
        let (mut col, mut fetched) = (0, 0);
        while col < n {
            let width = next_slivers(n - col, widest, true).1;
            let wanted = self.update.part.rows_in_any(col..col + width, m);
            let mut row = wanted.start;
            while row < wanted.end {
                let height = next_slivers(wanted.end - row, tallest, true).1;
                // Each tile fetches two of the next columns, or the next slice of two rows or columns.
                let upcoming = match self.is_flat {
                    true => [0, 1].map(|next| self.b.ptr_at(0, n.min(col + width + (fetched + next) % widest))),
                    false => [self.next_slice(fetched, col), self.next_slice(fetched + 1, col)],
                };
                macro_rules! sizes {
                    ($($height:literal x $width:literal),*) => {$(
                        if const { !T::IS_COMPLEX || ($height <= 2 && $width <= 2) } {
                            if (height, width) == ($height, $width) {
                                // SAFETY: the tile lies in C.
                                unsafe { V::call(DotTile::<T, $height, $width> { dots: &mut *self, row, col, upcoming }) };
                            }
                        }
                    )*};
                }
                sizes!(3 x 4, 3 x 3, 2 x 4, 2 x 3, 2 x 2, 3 x 2, 3 x 1, 2 x 1, 1 x 4, 1 x 3, 1 x 2, 1 x 1);
                (row, fetched) = (row + height, fetched + 2);
            }
            col += width;
        }
    }
}

struct DotTile<'a, 'b, T, const M: usize, const N: usize> {
    dots: &'b mut Dots<'a, T>,
    row: usize,
    col: usize,
    upcoming: [*const T; 2],
}

impl<T: Scalar, const M: usize, const N: usize> Leaf<T> for DotTile<'_, '_, T, M, N> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let Self { dots, row, col, upcoming } = self;
        let (rows, cols): ([_; M], [_; N]) =
            (std::array::from_fn(|i| dots.a.ptr_at(row + i, 0)), std::array::from_fn(|j| dots.b.ptr_at(0, col + j)));
        let (depth, update) = (dots.a.cols(), dots.update);
        let (conj_a, conj_b) = (dots.a.is_conjugated(), dots.b.is_conjugated());
        // SAFETY: the rows and columns are `depth` long, and the tile lies in C.
        unsafe {
            // Products of like parts, and of unlike parts.
            let (mut like, mut unlike) = ([[V::zero(); 4]; M], [[V::zero(); 4]; M]);
            // Loads are aligned for A's first row. That only rotates the lanes, which changes no bit of their sum.
            let skew = rows[0].addr() / size_of::<T>() % V::LANES;
            let skew = if depth >= 8 * V::LANES { skew } else { 0 };
            let lines = (rows.map(|row| row.wrapping_sub(skew)), cols.map(|col| col.wrapping_sub(skew)));
            let (end, mut at) = (depth + skew, 0);
            if skew > 0 {
                add_products::<T, V, M, N, HEAD>(&mut like, &mut unlike, lines, 0, V::mask(skew));
                at = V::LANES;
            }
            let whole = end - end % V::LANES;
            while at < whole {
                add_products::<T, V, M, N, BODY>(&mut like, &mut unlike, lines, at, V::mask(0));
                prefetch(upcoming[0].wrapping_add(at));
                prefetch(upcoming[1].wrapping_add(at));
                at = opaque(at + V::LANES);
            }
            if whole < end {
                add_products::<T, V, M, N, TAIL>(&mut like, &mut unlike, lines, whole, V::mask(end - whole));
            }
            for i in 0..M {
                let (like, unlike) = (V::sums(like[i]), V::sums(unlike[i]));
                for j in 0..N {
                    let (like, unlike) = (like[j], unlike[j]);
                    let sum = match conj_a == conj_b {
                        _ if !T::IS_COMPLEX => like,
                        true => T::from_parts(like.re() - like.im(), unlike.re() + unlike.im()),
                        false => T::from_parts(like.re() + like.im(), unlike.im() - unlike.re()),
                    };
                    if update.part.seen_from(row + i, col + j).covers(1, 1) {
                        update.apply(sum.conj_if(conj_a), &mut *dots.c.as_ref().ptr_at(row + i, col + j).cast_mut());
                    }
                }
            }
        }
    }
}

// Which lanes of a vector belong to the operand: those outside the mask, all, or those inside.
const HEAD: u8 = 0;
const BODY: u8 = 1;
const TAIL: u8 = 2;

/// # Safety
/// The processor must have `V`'s instructions, and the lanes that `LANES` and `mask` choose must be readable at `from`.
#[inline(always)]
unsafe fn load<T: Scalar, V: Simd<T>, const LANES: u8>(from: *const T, mask: V::Mask) -> V {
    // SAFETY: the caller vouches for these lanes.
    unsafe {
        match LANES {
            HEAD => V::load_except(from, mask),
            BODY => V::load(from),
            _ => V::load_masked(from, mask),
        }
    }
}

/// # Safety
/// The processor must have `V`'s instructions, and the lanes that `LANES` and `mask` choose must be readable at `at` in
/// each row and column.
#[inline(always)]
unsafe fn add_products<T: Scalar, V: Simd<T>, const M: usize, const N: usize, const LANES: u8>(
    like: &mut [[V; 4]; M],
    unlike: &mut [[V; 4]; M],
    (rows, cols): ([*const T; M], [*const T; N]),
    at: usize,
    mask: V::Mask,
) {
    // SAFETY: the caller vouches for a vector at `at` in each row and column.
    unsafe {
        let mut a = [V::zero(); M];
        for i in 0..M {
            a[i] = load::<T, V, LANES>(rows[i].wrapping_add(at), mask);
        }
        for j in 0..N {
            let b = load::<T, V, LANES>(cols[j].wrapping_add(at), mask);
            for i in 0..M {
                like[i][j] = like[i][j].add_product(a[i], b);
                if T::IS_COMPLEX {
                    unlike[i][j] = unlike[i][j].add_product(a[i], b.swap_parts());
                }
            }
        }
    }
}
