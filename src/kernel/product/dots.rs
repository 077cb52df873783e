//! A small C from long rows of A and long columns of B: each element is a dot product, and nothing is packed.

use super::Update;
use super::upcoming::is_distant;
use super::widths::next_slivers;
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, MAX_LANES, Simd, opaque, prefetch};
use crate::kernel::vector::lanes::Sums;
use crate::matrix::{MatMut, MatRef, Scalar};

/// The least bytes of each row and column in one slice of the sum.
const SLICE_BYTES: usize = 2048;
/// A slice of A up to this size stays in L1, while a B of many more columns streams past in longer runs.
const RESIDENT_BYTES: usize = 24 << 10;
/// The lanes of a tile's sums are added up four sums at a time, in at most this many groups.
const GROUPS: usize = 6;

/// Whether a slice of this many `rows` of A, which are `depth` long, stays in L1 while a flat B streams past.
#[inline(always)]
pub fn dots_stay_in_l1<T>(rows: usize, depth: usize) -> bool {
    rows * (depth * size_of::<T>()).min(2 * SLICE_BYTES) <= RESIDENT_BYTES
}

impl Isa {
    /// Updates `c` with A·B, where A has contiguous rows and B contiguous columns. A core has `cache_bytes` to itself.
    #[inline(always)]
    pub fn multiply_by_dots<T: Scalar>(
        self,
        c: MatMut<T>,
        update: Update<T>,
        a: MatRef<T>,
        b: MatRef<T>,
        cache_bytes: usize,
    ) {
        assert!(c.rows() == a.rows() && c.cols() == b.cols() && a.cols() == b.rows());
        assert!(a.has_contiguous_rows() && b.has_contiguous_cols());
        let bytes = (a.rows() + b.cols()) * a.cols() * size_of::<T>();
        let is_distant = is_distant(bytes, cache_bytes);
        let mut dots = Dots { c, update, a, b, is_last: true, is_flat: b.cols() > 8 * a.rows(), is_distant };
        // SAFETY: the sizes and layouts were checked.
        unsafe {
            if a.cols() * size_of::<T>() <= SLICE_BYTES || bytes <= RESIDENT_BYTES {
                self.run(&mut dots)
            } else {
                dots.by_slices(self, cache_bytes)
            }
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
    is_distant: bool,
}

/// What a tile prefetches with each vector of its sums.
#[derive(Clone, Copy)]
enum Prefetch<T> {
    Nothing,
    /// The next slice of two rows or columns.
    Lines([*const T; 2]),
    /// Its share of the next columns: the bytes from each of its own to the first prefetch, and from there to the next.
    Columns {
        offset: isize,
        step: isize,
    },
}

impl<T: Scalar> Dots<'_, T> {
    /// # Safety
    /// The sizes must agree. A must have contiguous rows, and B contiguous columns.
    #[inline(never)]
    unsafe fn by_slices(&mut self, isa: Isa, cache_bytes: usize) {
        let Self { a, b, update, .. } = *self;
        let bytes = match (self.is_flat, self.is_distant) {
            // With few registers, a tile loads so much that it needs its operands in L1.
            (false, _) if isa.tile::<T>().is_short() => SLICE_BYTES,
            // This slice and the next, which is being fetched, both stay in cache.
            (false, _) => (cache_bytes * 3 / 8 / (a.rows() + b.cols())).max(SLICE_BYTES),
            (true, false) => (RESIDENT_BYTES / a.rows()).max(2 * SLICE_BYTES),
            // Memory is fastest in long runs. A stays in cache, beside the columns of two tiles.
            (true, true) => (cache_bytes / 2 / (a.rows() + 12)).max(SLICE_BYTES),
        };
        let (depth, slice) = (a.cols(), (bytes / size_of::<T>()).next_multiple_of(MAX_LANES));
        let mut first = 0;
        while first < depth {
            let end = if depth - first < slice + slice / 2 { depth } else { first + slice };
            (self.a, self.b) = (a.col_range(first..end), b.row_range(first..end));
            (self.update, self.is_last) = (update.at_depth(first), end == depth);
            // SAFETY: a slice keeps the caller's promise.
            unsafe { isa.run(&mut *self) };
            first = end;
        }
    }

    /// Where the next slice has this row of A or, counting on, this column of B; failing that, something in cache.
    #[inline(always)]
    fn next_slice(&self, line: usize, current_col: usize) -> *const T {
        match line.checked_sub(self.a.rows()) {
            None => self.a.ptr_at(line, self.a.cols()),
            Some(col) if col < self.b.cols() => self.b.ptr_at(self.b.rows(), col),
            _ => self.b.ptr_at(0, current_col),
        }
    }
}

/// The rows and columns of a tile whose sums take three quarters of the registers, or nearly.
const fn largest_tile<T: Scalar, V: Simd<T>>() -> [usize; 2] {
    match (V::REGISTERS >= 32, T::IS_COMPLEX) {
        (true, false) => [4, 6],
        (true, true) => [4, 3],
        (false, false) => [3, 4],
        (false, true) => [2, 2],
    }
}

impl<T: Scalar> Leaf<T> for &mut Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (m, n) = (self.c.rows(), self.c.cols());
        let [tallest, widest] = largest_tile::<T, V>();
        let (mut col, mut fetched) = (0, 0);
        while col < n {
            let width = next_slivers(n - col, widest, true).1;
            let wanted = self.update.part.rows_in_any(col..col + width, m);
            let mut row = wanted.start;
            while row < wanted.end {
                let height = next_slivers(wanted.end - row, tallest, true).1;
                let upcoming = if self.is_distant && self.is_flat {
                    let start = width as isize * self.b.col_stride() + (row * self.b.rows() / m) as isize;
                    let step = (height * size_of::<V>()).div_ceil(m) as isize;
                    Prefetch::Columns { offset: start * size_of::<T>() as isize, step }
                } else if self.is_distant && !self.is_last && fetched < m + n {
                    Prefetch::Lines([self.next_slice(fetched, col), self.next_slice(fetched + 1, col)])
                } else {
                    Prefetch::Nothing
                };
                macro_rules! sizes {
                    ($($height:literal)*) => {
                        match height {
                            $($height => sizes!($height x 1 2 3 4 5 6),)*
                            _ => unreachable!(),
                        }
                    };
                    ($height:literal x $($width:literal)*) => {
                        match width {
                            $($width => if const { $height <= largest_tile::<T, V>()[0] && $width <= largest_tile::<T, V>()[1] } {
                                // SAFETY: the tile lies in C.
                                unsafe { V::call(DotTile::<T, $height, $width> { dots: &mut *self, row, col, upcoming }) }
                            })*
                            _ => unreachable!(),
                        }
                    };
                }
                sizes!(1 2 3 4);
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
    upcoming: Prefetch<T>,
}

impl<T: Scalar, const M: usize, const N: usize> Leaf<T> for DotTile<'_, '_, T, M, N> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let Self { dots, row, col, upcoming } = self;
        let (rows, cols): ([_; M], [_; N]) =
            (std::array::from_fn(|i| dots.a.ptr_at(row + i, 0)), std::array::from_fn(|j| dots.b.ptr_at(0, col + j)));
        let depth = dots.a.cols();
        let (conj_a, conj_b) = (dots.a.is_conjugated(), dots.b.is_conjugated());
        // SAFETY: the rows and columns are `depth` long, and the tile lies in C.
        unsafe {
            let mut sums = [[Sums::<V>::zero(); 4]; GROUPS];
            // Loads are aligned for A, if its rows agree. That only rotates the lanes, which changes no bit of their sum.
            let skew = rows[0].addr() / size_of::<T>() % V::LANES;
            let skew = if depth >= 8 * V::LANES && dots.a.row_stride() % V::LANES as isize == 0 { skew } else { 0 };
            let lines = (rows.map(|row| row.wrapping_sub(skew)), cols.map(|col| col.wrapping_sub(skew)));
            let (end, mut at) = (depth + skew, 0);
            if skew > 0 {
                add_products::<T, V, M, N, HEAD>(&mut sums, lines, 0, V::mask(skew));
                at = V::LANES;
            }
            let whole = end - end % V::LANES;
            // Each kind of prefetch gets a loop of its own.
            macro_rules! add_whole_vectors {
                ($prefetch:block) => {
                    while at < whole {
                        add_products::<T, V, M, N, BODY>(&mut sums, lines, at, V::mask(0));
                        $prefetch
                        at = opaque(at + V::LANES);
                    }
                };
            }
            match upcoming {
                Prefetch::Nothing => add_whole_vectors!({}),
                Prefetch::Lines([first, second]) => add_whole_vectors!({
                    prefetch(first.wrapping_add(at));
                    prefetch(second.wrapping_add(at));
                }),
                Prefetch::Columns { mut offset, step } => add_whole_vectors!({
                    for col in lines.1 {
                        prefetch(col.wrapping_byte_offset(offset));
                    }
                    offset = opaque((offset + step) as usize) as isize;
                }),
            }
            if whole < end {
                add_products::<T, V, M, N, TAIL>(&mut sums, lines, whole, V::mask(end - whole));
            }
            let mut totals = [[T::ZERO; 4]; GROUPS];
            for group in 0..(M * N).div_ceil(4) {
                let mut by_lane = [V::zero(); 4];
                for place in 0..4 {
                    by_lane[place] = sums[group][place].by_lane([conj_a, conj_b]);
                }
                totals[group] = V::sums(by_lane);
            }
            let (c, update) = (dots.c.as_ref(), dots.update.seen_from(row, col));
            let totals = &totals.as_flattened()[..M * N];
            let at = |i: usize, j: usize| c.ptr_at(row + i, col + j).cast_mut();
            if update.part.covers(M, N) && update.beta == T::ONE {
                (0..N).for_each(|j| (0..M).for_each(|i| *at(i, j) += update.alpha * totals[j * M + i]));
            } else if update.part.covers(M, N) && update.beta == T::ZERO {
                (0..N).for_each(|j| (0..M).for_each(|i| *at(i, j) = update.alpha * totals[j * M + i]));
            } else {
                // A copy, so that the other cases keep theirs in registers.
                let columns: [[T; M]; N] = std::array::from_fn(|j| std::array::from_fn(|i| totals[j * M + i]));
                update_any(dots.c.block(row..row + M, col..col + N), update, columns.as_flattened());
            }
        }
    }
}

/// Updates a tile with the `totals` of its columns, one after the other.
#[inline(never)]
fn update_any<T: Scalar>(mut c: MatMut<T>, update: Update<T>, totals: &[T]) {
    for (col, totals) in totals.chunks_exact(c.rows()).enumerate() {
        for row in update.part.rows_in_any(col..col + 1, totals.len()) {
            update.apply(totals[row], &mut c[(row, col)]);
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
    sums: &mut [[Sums<V>; 4]; GROUPS],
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
                let (group, place) = ((j * M + i) / 4, (j * M + i) % 4);
                sums[group][place] = sums[group][place].add_product(a[i], b);
            }
        }
    }
}
