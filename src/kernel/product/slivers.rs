//! Slivers of register tiles: the loops around the innermost one.

use super::row::Row;
use super::short::ShortSlivers;
use super::tile::{CACHED, PACKED_A, PACKED_BOTH, PACKING, RegisterTile, STRIDED, TALL, TALL_VECTORS, may_be_tall};
use super::upcoming::{Columns, Cursor};
use super::{Product, Tile};
use crate::kernel::simd::{Leaf, Simd, opaque, opaque_ptr, prefetch};
use crate::kernel::sums::{RowOffsets, Sums, tile_cols, tile_vectors};
use crate::matrix::Scalar;

/// Slivers of one width and `rows` rows, from the corners `a`, `b` and `c` of a product's operands on.
///
/// They must lie within the operands, and C must have contiguous columns. There is at least one.
#[derive(Clone, Copy)]
pub struct Grid<'a, T> {
    pub product: &'a Product<'a, T>,
    pub a: *const T,
    pub b: *const T,
    pub c: *mut T,
    pub rows: usize,
    pub slivers: usize,
}

/// Steps of the sum in one turn of the loop, where the strides are known.
const UNROLL: usize = 4;

// Conditions that are `const` keep the impossible sizes from being compiled.
impl<T: Scalar> Grid<'_, T> {
    /// Runs slivers of `width` columns, with operands in any layout.
    ///
    /// # Safety
    /// The grid's conditions, and the width must be positive and within the register tile.
    #[inline(always)]
    pub unsafe fn run<V: Simd<T>>(self, width: usize) {
        let is_tall = may_be_tall::<T, V>(width) && self.product.a.packed_height == 0;
        macro_rules! widths {
            ($($width:literal)*) => {
                match width {
                    $($width => if const { $width <= tile_cols::<T, V>() } {
                        if const { may_be_tall::<T, V>($width) } && is_tall {
                            V::call(Slivers::<T, $width, TALL>(self))
                        } else {
                            V::call(Slivers::<T, $width, STRIDED>(self))
                        }
                    })*
                    _ => unreachable!(),
                }
            };
        }
        // SAFETY: the caller's promise.
        unsafe {
            let height = V::LANES * if is_tall { TALL_VECTORS } else { tile_vectors::<T, V>() };
            // One tile alone does not repay the start of the loops.
            if self.rows < height || (self.rows == height && self.slivers == 1 && !self.product.is_streamed) {
                return self.run_one_row::<V>(width);
            }
            widths!(1 2 3 4 5 6 7 8)
        }
    }

    /// As `run`, for no more rows than a whole tile has.
    ///
    /// # Safety
    /// As `run`.
    #[inline(always)]
    unsafe fn run_one_row<V: Simd<T>>(self, width: usize) {
        let (product, b) = (self.product, &self.product.b);
        let row = product.row(self.a, self.b, self.c, self.rows, self.slivers * width);
        // Only the first row of tiles finds B in memory.
        let streams_b = product.is_streamed && product.a.rows() == self.rows && b.depth_stride == 1;
        macro_rules! widths {
            ($($width:literal)*) => {$(
                if const { V::IS_NATIVE && tile_cols::<T, V>() == $width } && streams_b && width == $width {
                    // SAFETY: the caller's promise.
                    return unsafe { row.run_with_width::<V, $width, true>() };
                }
            )*};
        }
        widths!(3 4 6 8);
        // SAFETY: the caller's promise.
        unsafe { row.run::<V>(width) }
    }

    /// Runs slivers of the full width, for short sums.
    ///
    /// # Safety
    /// The grid's conditions, and the product must be short.
    #[inline(always)]
    pub unsafe fn run_short<V: Simd<T>>(self) {
        let (product, tile) = (self.product, Tile::of::<T, V>());
        let block = &product.row(self.a, self.b, self.c, self.rows, self.slivers * tile.cols);
        let ahead = if product.is_streamed { product.later_tile(tile.rows, tile.cols, self.rows) } else { 0 };
        // SAFETY: the caller's promise.
        unsafe { V::call(ShortSlivers { block, a_panel_stride: product.a.panel_stride, ahead }) }
    }

    /// Runs slivers of the full width, for a packed A and a B that is packed or has contiguous columns.
    ///
    /// # Safety
    /// The grid's conditions, and those just named.
    #[inline(always)]
    pub unsafe fn run_packed<V: Simd<T>>(self) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { !V::IS_NATIVE } {
                self.full_width::<V, STRIDED>();
            } else if self.product.b.packed_height != 0 {
                self.full_width::<V, PACKED_BOTH>();
            } else {
                self.full_width::<V, PACKED_A>();
            }
        }
    }

    /// Runs whole tiles of the full size down the first sliver, and leaves their part of A packed.
    ///
    /// # Safety
    /// The grid's conditions, and the product must have room for A.
    #[inline(always)]
    pub unsafe fn run_packing<V: Simd<T>>(self) {
        // SAFETY: the caller's promise.
        unsafe { self.full_width::<V, PACKING>() }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the conditions of [`Grid`] must hold.
    #[inline(always)]
    unsafe fn full_width<V: Simd<T>, const MODE: u8>(self) {
        macro_rules! widths {
            ($($width:literal)*) => {$(
                if const { tile_cols::<T, V>() == $width } {
                    // SAFETY: the caller's promise.
                    unsafe { V::call(Slivers::<T, $width, MODE>(self)) }
                }
            )*};
        }
        widths!(3 4 6 8);
    }
}

/// A grid whose slivers have `N` columns.
struct Slivers<'a, T, const N: usize, const MODE: u8>(Grid<'a, T>);

impl<T: Scalar, const N: usize, const MODE: u8> Leaf<T> for Slivers<'_, T, N, MODE> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the grid's conditions.
        unsafe {
            if const { MODE == TALL } {
                self.run_with::<V, TALL_VECTORS>()
            } else if const { tile_vectors::<T, V>() == 2 } {
                self.run_with::<V, 2>()
            } else {
                self.run_with::<V, 3>()
            }
        }
    }
}

impl<T: Scalar, const N: usize, const MODE: u8> Slivers<'_, T, N, MODE> {
    /// # Safety
    /// The processor must have `V`'s instructions, and the conditions of [`Grid`] must hold for tiles of `M` vectors.
    #[inline(always)]
    unsafe fn run_with<V: Simd<T>, const M: usize>(self) {
        let Grid { mut product, a: top, mut b, c: mut column, rows, mut slivers } = self.0;
        let (height, mut packed) = (M * V::LANES, product.packed_a);
        let turns = if MODE >= PACKED_A { product.a.depth() / UNROLL } else { 0 };
        let mut upcoming = Cursor::new(product.upcoming.as_ref(), turns, rows / height * slivers);
        // The bytes of the next sliver of a packed B that each turn asks for, so that the last tile ends with it.
        let pace = if MODE == PACKED_BOTH { (N * UNROLL * size_of::<T>()).div_ceil(rows / height) } else { 0 };
        let bottom = top.wrapping_offset((rows - rows % height) as isize * product.a.panel_stride);
        let mut edge = product.row(bottom, b, column, rows % height, N);
        // SAFETY: the grid's conditions.
        unsafe {
            loop {
                let (mut a, mut c, mut rows_left, mut fetched) = (top, column, rows, 0);
                let mut next_b = (b.wrapping_offset(N as isize * product.b.panel_stride).cast(), pace.min(64));
                while rows_left >= height {
                    // Read afresh, the product's fields take no registers from the inner loop.
                    product = &*opaque_ptr(product);
                    let tile = RegisterTile::<T, M, N> { a, b, c, rows: height };
                    let mut wanted_c = Columns::NONE;
                    if product.is_streamed {
                        wanted_c = tile.wanted_c::<V>(product, rows);
                        if MODE < PACKED_A || turns < N {
                            (0..std::mem::take(&mut wanted_c.count)).for_each(|_| wanted_c.prefetch_next::<T>(height));
                        }
                        if if MODE == PACKED_BOTH { pace > 64 } else { product.b.depth_stride == 1 } {
                            tile.prefetch_b::<MODE>(product, &mut fetched, rows_left / height - 1);
                        }
                    }
                    let sums = match MODE {
                        PACKED_A => tile.sum_packed::<V, false>(product, &mut upcoming, wanted_c, &mut next_b),
                        PACKED_BOTH => tile.sum_packed::<V, true>(product, &mut upcoming, wanted_c, &mut next_b),
                        _ => match tile.ahead(product, rows_left) {
                            0 if MODE != PACKING => tile.sum::<V, CACHED>(product.walk(), 0, &mut packed),
                            ahead => tile.sum::<V, MODE>(product.walk(), ahead, &mut packed),
                        },
                    };
                    tile.finish(&sums, &product.target);
                    // Otherwise the optimiser keeps a pointer to each column up to date, on the stack.
                    a = opaque_ptr(a.wrapping_offset(height as isize * product.a.panel_stride));
                    (c, rows_left) = (opaque_ptr(c.wrapping_add(height)).cast_mut(), rows_left - height);
                }
                if MODE != PACKING && rows_left > 0 {
                    (edge.b, edge.c) = (b, c);
                    edge.run_with_width::<V, N, false>();
                }
                slivers -= 1;
                if slivers == 0 {
                    return;
                }
                b = opaque_ptr(b.wrapping_offset(N as isize * product.b.panel_stride));
                column = opaque_ptr(column.wrapping_offset(N as isize * product.target.stride)).cast_mut();
            }
        }
    }
}

impl<T: Scalar> Product<'_, T> {
    #[inline(always)]
    pub(super) fn row(&self, a: *const T, b: *const T, c: *mut T, rows: usize, cols: usize) -> Row<T> {
        Row { a, b, c, rows, cols, b_panel_stride: self.b.panel_stride, walk: self.walk(), target: self.target }
    }

    /// The elements of C from a tile to one that is far enough ahead to be prefetched.
    #[inline(always)]
    fn later_tile(&self, height: usize, width: usize, sliver_rows: usize) -> isize {
        if sliver_rows <= 32 * height { width as isize * self.target.stride } else { 4 * height as isize }
    }
}

/// What only whole tiles do.
impl<T: Scalar, const M: usize, const N: usize> RegisterTile<T, M, N> {
    /// The bytes from this tile's A to that of a later tile, which may be in the next block. Rows beyond the block may be
    /// another thread's, and only the first sliver finds A in memory.
    #[inline(always)]
    fn ahead(&self, product: &Product<T>, rows_left: usize) -> isize {
        let rows = TALL_VECTORS * self.rows / M;
        match (product.a.packed_height, &product.upcoming) {
            (0, None) => 0,
            (0, _) if self.b != product.b.panel_at(0) => 0,
            (0, Some(upcoming)) if rows + self.rows / 2 > rows_left => {
                upcoming.distance_from(self.a, rows.saturating_sub(rows_left))
            }
            _ => (rows * size_of::<T>()) as isize,
        }
    }

    /// A deep tile outlasts a trip to memory, so it fetches its own C. Others fetch that of a later tile.
    #[inline(always)]
    fn wanted_c<V: Simd<T>>(&self, product: &Product<T>, sliver_rows: usize) -> Columns {
        let ahead = if product.a.depth() >= 128 { 0 } else { product.later_tile(M * V::LANES, N, sliver_rows) };
        let (next, stride) = (self.c.wrapping_offset(ahead).cast(), product.target.stride * size_of::<T>() as isize);
        Columns { next, stride, count: N }
    }

    /// Asks for more of the next sliver of a B that is packed or has contiguous columns, at a pace that ends with the last tile of this one.
    #[inline(always)]
    fn prefetch_b<const MODE: u8>(&self, product: &Product<T>, fetched: &mut usize, tiles_left: usize) {
        let (right, depth) = (&product.b, product.b.depth());
        while *fetched < depth {
            let next = self.b.wrapping_offset(N as isize * right.panel_stride);
            for col in 0..N {
                prefetch(match MODE {
                    PACKED_BOTH => next.wrapping_add(*fetched * N + col * Self::LINE),
                    _ => next.wrapping_add(*fetched).wrapping_offset(col as isize * right.row_stride),
                });
            }
            *fetched = opaque(*fetched + Self::LINE);
            if *fetched + 2 * Self::LINE * tiles_left >= depth {
                return;
            }
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions. The tile must lie in the product, whose A is packed, and whose B is
    /// too if `PACKED_B`.
    #[inline(always)]
    unsafe fn sum_packed<V: Simd<T>, const PACKED_B: bool>(
        &self,
        product: &Product<T>,
        upcoming: &mut Cursor,
        mut wanted_c: Columns,
        (next_b, pace): &mut (*const u8, usize),
    ) -> Sums<V, M, N> {
        let (mut a, mut b, height) = (self.a, self.b, M * V::LANES);
        let (offsets, b_step) =
            if PACKED_B { (RowOffsets::adjacent::<T>(), N) } else { (RowOffsets::new::<T>(product.b.row_stride), 1) };
        let (mut wanted, wanted_step) = upcoming.next_run(a.cast());
        // SAFETY: the tile's conditions.
        unsafe {
            let mut sums = Sums::zero();
            // Written out, since the optimiser will not unroll so large a body.
            macro_rules! turn {
                ($($step:literal)*) => {
                    $(
                        Self::prefetch_a::<V>(a.add($step * height), 8);
                        sums.add_outer(self.load(a.add($step * height)), b.add($step * b_step), offsets);
                    )*
                    prefetch(wanted);
                    wanted = wanted.wrapping_add(wanted_step);
                    if PACKED_B {
                        prefetch(*next_b);
                        *next_b = next_b.wrapping_add(*pace);
                    }
                    (a, b) = (opaque_ptr(a.add(UNROLL * height)), opaque_ptr(b.wrapping_add(UNROLL * b_step)));
                };
            }
            let later_turns = product.a.depth() / UNROLL - wanted_c.count;
            for _ in 0..opaque(wanted_c.count) {
                wanted_c.prefetch_next::<T>(height);
                turn!(0 1 2 3);
            }
            for _ in 0..opaque(later_turns) {
                turn!(0 1 2 3);
            }
            for _ in 0..opaque(product.a.depth() % UNROLL) {
                sums.add_outer(self.load(a), b, offsets);
                (a, b) = (opaque_ptr(a.add(height)), opaque_ptr(b.wrapping_add(b_step)));
            }
            sums
        }
    }
}
