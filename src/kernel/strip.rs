//! A few rows of a matrix on the stack, and what an upper triangle on their right does to them.

use std::marker::PhantomData;
use std::ops::Range;

use crate::kernel::UninitBuffer;
use crate::kernel::copy::CopyColumns;
use crate::kernel::simd::{Leaf, Simd, chunk_len, opaque, opaque_ptr};
use crate::kernel::sums::{RowOffsets, Sums, tile_cols, twist};
use crate::matrix::{MatMut, MatRef, Scalar, unrolled};

/// `cols` columns of two vectors. It stands for `count` such strips, `step` apart, in the methods that say so.
///
/// Every `unsafe` method needs the strip's workspace to be alive, the columns that it names to be in the
/// strip and loaded, and any triangle or list of factors to have the strip's order.
#[derive(Clone, Copy)]
pub struct Strip<T, V> {
    start: *mut T,
    stride: isize,
    cols: usize,
    count: usize,
    step: usize,
    vector: PhantomData<V>,
}

/// What each column is finally multiplied by, or `None` for a unit diagonal.
pub type Factors<T> = Option<*const T>;

/// Calls a method with the register tile's width and the caller's `HALF` as its constants.
macro_rules! with_tile_cols {
    ($strip:ident.$method:ident($($argument:expr),*)) => {
        if const { tile_cols::<T, V>() == 3 } {
            $strip.$method::<3, HALF>($($argument),*)
        } else if const { tile_cols::<T, V>() == 4 } {
            $strip.$method::<4, HALF>($($argument),*)
        } else if const { tile_cols::<T, V>() == 6 } {
            $strip.$method::<6, HALF>($($argument),*)
        } else {
            $strip.$method::<8, HALF>($($argument),*)
        }
    };
}

impl<T: Scalar, V: Simd<T>> Strip<T, V> {
    pub const ROWS: usize = 2 * V::LANES;

    #[inline(always)]
    pub fn new(workspace: UninitBuffer<T>, cols: usize) -> Self {
        assert!(cols * Self::ROWS <= workspace.len);
        Self::several(workspace.start, cols, 1)
    }

    /// `count` strips, one after the other from `start` on.
    #[inline(always)]
    pub fn several(start: *mut T, cols: usize, count: usize) -> Self {
        Self { start, stride: Self::ROWS as isize, cols, count, step: cols * Self::ROWS, vector: PhantomData }
    }

    /// The first `count` strips of a matrix with contiguous columns, where they are.
    #[inline(always)]
    pub fn over(mut rows: MatMut<T>, count: usize) -> Self {
        let (start, stride, cols) = (rows.as_mut_ptr(), rows.as_ref().col_stride(), rows.cols());
        Self { start, stride, cols, count, step: Self::ROWS, vector: PhantomData }
    }

    #[inline(always)]
    fn nth(self, index: usize) -> Self {
        Self { start: self.start.wrapping_add(index * self.step), count: 1, ..self }
    }

    #[inline(always)]
    pub fn reversed(self) -> Self {
        Self { start: self.at(self.cols - 1), stride: -self.stride, ..self }
    }

    #[inline(always)]
    pub fn split_at(self, col: usize) -> (Self, Self) {
        (Self { cols: col, ..self }, Self { start: self.at(col), cols: self.cols - col, ..self })
    }

    #[inline(always)]
    pub fn at(self, col: usize) -> *mut T {
        self.start.wrapping_offset(col as isize * self.stride)
    }

    /// # Safety
    /// The conditions of [`Strip`] must hold for `col`.
    #[inline(always)]
    pub unsafe fn get(self, col: usize) -> [V; 2] {
        // SAFETY: the strip's conditions.
        unsafe { [V::load(self.at(col)), V::load(self.at(col).add(V::LANES))] }
    }

    /// # Safety
    /// The conditions of [`Strip`] must hold, but `col` need not be loaded.
    #[inline(always)]
    pub unsafe fn set(self, col: usize, [top, bottom]: [V; 2]) {
        // SAFETY: the strip's conditions.
        unsafe {
            top.store(self.at(col));
            bottom.store(self.at(col).add(V::LANES));
        }
    }

    /// Fills the strip from at most `ROWS` rows, with zeros below them.
    ///
    /// # Safety
    /// The strip's memory must be alive, and `rows` must have as many columns.
    #[inline(always)]
    pub unsafe fn load(self, rows: MatRef<T>) {
        // SAFETY: the strip's conditions; a whole strip with contiguous columns is two vectors a column.
        unsafe {
            if rows.rows() == Self::ROWS && rows.row_stride() == 1 {
                for col in 0..self.cols {
                    self.set(col, [V::load(rows.ptr_at(0, col)), V::load(rows.ptr_at(V::LANES, col))]);
                }
                return;
            }
            V::call(CopyColumns::<T, true> { to: self.start, stride: self.stride, from: rows });
            for col in 0..if rows.rows() <= V::LANES { self.cols } else { 0 } {
                V::zero().store(self.at(col).add(V::LANES));
            }
        }
    }

    /// The inverse of `load`.
    ///
    /// # Safety
    /// The conditions of [`Strip`] must hold, and `rows` must have as many columns and at most `ROWS` rows.
    #[inline(always)]
    pub unsafe fn store(self, mut rows: MatMut<T>) {
        let (to, view) = (rows.as_mut_ptr(), rows.as_ref());
        // SAFETY: as in `load`.
        unsafe {
            let from = MatRef::from_raw_parts(self.start, view.rows(), self.cols, 1, self.stride);
            if view.rows() == Self::ROWS && view.row_stride() == 1 {
                for col in 0..self.cols {
                    let ([top, bottom], to) = (self.get(col), to.offset(col as isize * view.col_stride()));
                    top.store(to);
                    bottom.store(to.add(V::LANES));
                }
            } else if view.row_stride() == 1 {
                V::call(CopyColumns::<T, false> { to, stride: view.col_stride(), from });
            } else if view.col_stride() == 1 {
                V::call(CopyColumns::<T, false> { to, stride: view.row_stride(), from: from.transpose() });
            } else {
                rows.copy_from(from);
            }
        }
    }

    /// As `load`, for all strips. If they are several, all are full.
    ///
    /// # Safety
    /// The strips' memory must be alive, and `rows` must have as many columns and fit them.
    #[inline(always)]
    pub unsafe fn load_all(self, rows: MatRef<T>) {
        // SAFETY: the strips' conditions.
        unsafe { if rows.rows() < Self::ROWS { self.load(rows) } else { V::call(Transfer::<T, true>::of(self, rows)) } }
    }

    /// The inverse of `load_all`.
    ///
    /// # Safety
    /// The conditions of [`Strip`] must hold, and the caller must have the sole right to write `rows`.
    #[inline(always)]
    pub unsafe fn store_all(self, rows: MatMut<T>) {
        // SAFETY: the strips' conditions, and the rows are ours to write.
        unsafe {
            if rows.rows() < Self::ROWS {
                self.store(rows)
            } else {
                V::call(Transfer::<T, false>::of(self, rows.as_ref()))
            }
        }
    }

    /// In all strips.
    ///
    /// # Safety
    /// The conditions of [`Strip`] must hold for all columns.
    #[inline(always)]
    pub unsafe fn scale(self, alpha: T) {
        for (index, col) in (0..self.count).flat_map(|index| (0..self.cols).map(move |col| (index, col))) {
            // SAFETY: the strips' conditions.
            unsafe { self.nth(index).set(col, times(self.nth(index).get(col), alpha)) };
        }
    }

    /// Exchanges two columns in all strips.
    ///
    /// # Safety
    /// The conditions of [`Strip`] must hold for both columns.
    #[inline(always)]
    pub unsafe fn exchange(self, first: usize, second: usize) {
        for index in (0..self.count * usize::from(first != second)).map(opaque) {
            // SAFETY: the strips' conditions.
            unsafe {
                let (strip, old) = (self.nth(index), self.nth(index).get(first));
                strip.set(first, strip.get(second));
                strip.set(second, old);
            }
        }
    }

    /// The first `depth` columns times the `depth` × `N` matrix whose corner is at `b`.
    ///
    /// # Safety
    /// The conditions of [`Strip`] must hold for those columns, and `b` must have that matrix at these strides.
    #[inline(always)]
    pub unsafe fn product<const N: usize>(
        self,
        depth: usize,
        mut b: *const T,
        strides: (isize, isize),
    ) -> Sums<V, 2, N> {
        // SAFETY: the strip's conditions, and the caller vouches for the matrix.
        unsafe {
            let (mut sums, offsets, mut rest) = (Sums::zero(), RowOffsets::new::<T>(strides.1), self);
            for _ in 0..depth {
                sums.add_outer(rest.get(0), b, offsets);
                (rest.start, b) = (opaque_ptr(rest.at(1)).cast_mut(), opaque_ptr(b.wrapping_offset(strides.0)));
            }
            sums
        }
    }

    /// X := X·U⁻¹ in all strips, given the reciprocals of U's diagonal. With `HALF`, only in their top vectors.
    ///
    /// # Safety
    /// The conditions of [`Strip`] must hold for all columns, the triangle and the reciprocals.
    #[inline(always)]
    pub unsafe fn solve<const HALF: bool>(self, upper: MatRef<T>, reciprocals: Factors<T>) {
        // SAFETY: the strip's conditions.
        unsafe { V::call(Act::<T, true, HALF>::of(self, upper, reciprocals)) }
    }

    /// The tile that is not full comes first, where it has nothing to subtract.
    ///
    /// # Safety
    /// As `solve`.
    #[inline(always)]
    unsafe fn solve_in_tiles<const N: usize, const HALF: bool>(self, upper: MatRef<T>, reciprocals: Factors<T>) {
        let (mut first, mut end) = (0, 1 + (self.cols - 1) % N);
        while end <= self.cols {
            // SAFETY: the strip's conditions.
            unsafe { self.act_on_tile::<N, true, HALF>(first..end, upper, reciprocals) };
            (first, end) = (opaque(end), end + N);
        }
    }

    /// Solves for `cols` given the columns before them, or multiplies them. Only the first tile may be narrower than `N`.
    ///
    /// # Safety
    /// As `solve`, and `cols` must be at most `N` of the strip's.
    #[inline(always)]
    unsafe fn act_on_tile<const N: usize, const SOLVE: bool, const HALF: bool>(
        self,
        cols: Range<usize>,
        upper: MatRef<T>,
        factors: Factors<T>,
    ) {
        let (first, is_conjugated) = (cols.start, upper.is_conjugated());
        // SAFETY: the strip's conditions.
        unsafe {
            let sums = self.product::<N>(first, upper.ptr_at(0, first), (upper.row_stride(), upper.col_stride()));
            let mut tile = [[V::zero(); 2]; N];
            for col in 0..N {
                tile[col] = [sums.total(0, col, twist(is_conjugated)), sums.total(1, col, twist(is_conjugated))];
            }
            let (mut column, rows) =
                (upper.ptr_at(first, first), RowOffsets::<N>::new::<T>(opaque(upper.row_stride() as usize) as isize));
            let mut rest = self.split_at(first).1;
            unrolled!(col in 0..N, while col < cols.end - first, {
                let (old, [top, bottom]) = (rest.get(0), tile[col]);
                let own = if SOLVE { old } else { finished(old, factors, first + col) };
                let mut x = match SOLVE {
                    true => [own[0].sub(top), own[1].sub(bottom)],
                    false => [own[0].add(top), own[1].add(bottom)],
                };
                for earlier in 0..col {
                    let entry = (*rows.of(column, earlier)).conj_if(is_conjugated);
                    x = if SOLVE { minus_times(x, tile[earlier], entry) } else { plus_times(x, tile[earlier], entry) };
                }
                let new = if SOLVE { finished(x, factors, first + col) } else { x };
                // The optimiser drops all the arithmetic of a vector that is not stored.
                if HALF { new[0].store(rest.at(0)) } else { rest.set(0, new) };
                tile[col] = if SOLVE { new } else { old };
                rest.start = opaque_ptr(rest.at(1)).cast_mut();
                column = opaque_ptr(column.wrapping_offset(upper.col_stride()));
            });
        }
    }

    /// X := X·U⁻¹ on the first `rows` rows of all strips, for a diagonal whose reciprocals would overflow or lose digits.
    ///
    /// # Safety
    /// The conditions of [`Strip`] must hold for all columns and the triangle, and a strip must have `rows` rows.
    #[cold]
    pub unsafe fn solve_by_division(self, upper: MatRef<T>, rows: usize) {
        for index in 0..self.count {
            let rows = Self::ROWS.min(rows);
            // SAFETY: the strips' conditions.
            let mut x = unsafe { MatMut::from_raw_parts(self.nth(index).start, rows, self.cols, 1, self.stride) };
            for (col, row) in (0..self.cols).flat_map(|col| (0..rows).map(move |row| (col, row))) {
                let subtract = |rest: T, earlier| rest - x[(row, earlier)] * upper.get(earlier, col);
                x[(row, col)] = (0..col).fold(x[(row, col)], subtract).divide(upper.get(col, col));
            }
        }
    }

    /// X := X·U in all strips, given U's diagonal. With `HALF`, only in their top vectors.
    ///
    /// # Safety
    /// The conditions of [`Strip`] must hold for all columns, the triangle and the diagonal.
    #[inline(always)]
    pub unsafe fn multiply<const HALF: bool>(self, upper: MatRef<T>, diagonal: Factors<T>) {
        // SAFETY: the strip's conditions.
        unsafe { V::call(Act::<T, false, HALF>::of(self, upper, diagonal)) }
    }

    /// From the last column to the first, so that each reads only columns that are still unchanged.
    ///
    /// # Safety
    /// As `multiply`.
    #[inline(always)]
    unsafe fn multiply_in_tiles<const N: usize, const HALF: bool>(self, upper: MatRef<T>, diagonal: Factors<T>) {
        let mut end = self.cols;
        while end > 0 {
            let first = opaque(end.saturating_sub(N));
            // SAFETY: the strip's conditions.
            unsafe { self.act_on_tile::<N, false, HALF>(first..end, upper, diagonal) };
            end = first;
        }
    }
}

/// A solve or a product as a function of its own, with all the registers to itself.
struct Act<'a, T, const SOLVE: bool, const HALF: bool> {
    strips: Strip<T, ()>,
    upper: MatRef<'a, T>,
    factors: Factors<T>,
}

impl<T, V> Strip<T, V> {
    /// The same strips for other vectors, or for none.
    #[inline(always)]
    fn cast<W>(self) -> Strip<T, W> {
        let Self { start, stride, cols, count, step, .. } = self;
        Strip { start, stride, cols, count, step, vector: PhantomData }
    }
}

impl<'a, T: Scalar, const SOLVE: bool, const HALF: bool> Act<'a, T, SOLVE, HALF> {
    #[inline(always)]
    fn of<V>(strips: Strip<T, V>, upper: MatRef<'a, T>, factors: Factors<T>) -> Self {
        Self { strips: Strip { cols: upper.cols(), ..strips.cast() }, upper, factors }
    }
}

impl<T: Scalar, const SOLVE: bool, const HALF: bool> Leaf<T> for Act<'_, T, SOLVE, HALF> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let strips = self.strips.cast::<V>();
        for index in (0..strips.count).map(opaque) {
            let strip = strips.nth(index);
            // SAFETY: the strip's conditions.
            unsafe {
                if SOLVE {
                    with_tile_cols!(strip.solve_in_tiles(self.upper, self.factors))
                } else {
                    with_tile_cols!(strip.multiply_in_tiles(self.upper, self.factors))
                }
            }
        }
    }
}

/// Copies full strips from the rows of a matrix, with `LOAD`, or else back to them.
struct Transfer<'a, T, const LOAD: bool> {
    strips: Strip<T, ()>,
    rows: MatRef<'a, T>,
}

impl<'a, T: Scalar, const LOAD: bool> Transfer<'a, T, LOAD> {
    #[inline(always)]
    fn of<V>(strips: Strip<T, V>, rows: MatRef<'a, T>) -> Self {
        Self { strips: strips.cast(), rows }
    }
}

impl<T: Scalar, const LOAD: bool> Leaf<T> for Transfer<'_, T, LOAD> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (strips, rows, chunk) = (self.strips.cast::<V>(), self.rows, chunk_len::<T>());
        let (height, stride) = (Strip::<T, V>::ROWS, rows.row_stride());
        // Vector `index` of all, counted down the strips.
        let place = |index: usize, col: usize| {
            strips.start.wrapping_add(index / 2 * strips.step + index % 2 * V::LANES + col * height)
        };
        // SAFETY: the strips are full and lie one after the other, and `rows` has their size.
        unsafe {
            if stride == 1 {
                for col in (0..strips.cols).map(opaque) {
                    let (mut outer, mut inner) = (rows.ptr_at(0, col).cast_mut(), place(0, col));
                    for _ in 0..strips.count {
                        let (from, to) = if LOAD { (outer, inner) } else { (inner, outer) };
                        V::load(from).store(to);
                        V::load(from.add(V::LANES)).store(to.add(V::LANES));
                        (outer, inner) = (opaque_ptr(outer.add(height)).cast_mut(), inner.wrapping_add(strips.step));
                    }
                }
            } else if rows.col_stride() == 1 && strips.cols >= chunk {
                for index in (0..2 * strips.count).map(opaque) {
                    let (outer, inner, last) = (rows.ptr_at(index * V::LANES, 0), place(index, 0), strips.cols - chunk);
                    let mut col = 0;
                    // The last chunk overlaps the one before.
                    loop {
                        let (outer, inner) = (outer.add(col).cast_mut(), inner.add(col * height));
                        let mut columns = if LOAD { V::load_transposed(outer, stride) } else { [V::zero(); 4] };
                        for offset in 0..chunk {
                            if LOAD {
                                columns[offset].store(inner.add(offset * height));
                            } else {
                                columns[offset] = V::load(inner.add(offset * height));
                            }
                        }
                        if !LOAD {
                            V::store_transposed(columns, outer, stride);
                        }
                        if col == last {
                            break;
                        }
                        col = opaque(last.min(col + chunk));
                    }
                }
            } else {
                for (index, col) in
                    (0..2 * strips.count).flat_map(|index| (0..strips.cols).map(move |col| (index, col)))
                {
                    let (mut outer, inner) = (rows.ptr_at(index * V::LANES, col).cast_mut(), place(index, col));
                    for lane in 0..V::LANES {
                        if LOAD {
                            *inner.add(lane) = *outer
                        } else {
                            *outer = *inner.add(lane)
                        }
                        outer = opaque_ptr(outer.wrapping_offset(stride)).cast_mut();
                    }
                }
            }
        }
    }
}

/// # Safety
/// The processor must have `V`'s instructions, and `factors` must have an entry for `col`.
#[inline(always)]
unsafe fn finished<T: Scalar, V: Simd<T>>(x: [V; 2], factors: Factors<T>, col: usize) -> [V; 2] {
    match factors {
        // SAFETY: the caller names a column of the strip.
        Some(factors) => times(x, unsafe { *factors.add(col) }),
        None => x,
    }
}

#[inline(always)]
pub fn times<T: Scalar, V: Simd<T>>(x: [V; 2], factor: T) -> [V; 2] {
    [x[0].times(factor), x[1].times(factor)]
}

#[inline(always)]
pub fn plus_times<T: Scalar, V: Simd<T>>(sum: [V; 2], x: [V; 2], factor: T) -> [V; 2] {
    [sum[0].add_times(x[0], factor), sum[1].add_times(x[1], factor)]
}

#[inline(always)]
pub fn minus_times<T: Scalar, V: Simd<T>>(rest: [V; 2], x: [V; 2], factor: T) -> [V; 2] {
    [rest[0].sub_times(x[0], factor), rest[1].sub_times(x[1], factor)]
}

/// The first `count` lanes of `head`, and the rest of `tail`.
#[inline(always)]
pub fn first_lanes<T: Scalar, V: Simd<T>>(head: [V; 2], tail: [V; 2], count: usize) -> [V; 2] {
    // SAFETY: vectors exist, and both counts are at most a vector's lanes.
    let masks = unsafe { [V::mask(count.min(V::LANES)), V::mask(count.saturating_sub(V::LANES).min(V::LANES))] };
    [head[0].select(tail[0], masks[0]), head[1].select(tail[1], masks[1])]
}
