//! The product of two blocks that fit in cache.

mod dots;
mod in_place;
mod merge;
mod panels;
mod rounding;
mod row;
mod scalars;
mod shallow;
mod short;
mod slivers;
mod sweep;
mod tile;
mod triangle;
mod turned;
mod upcoming;
mod widths;

use std::marker::PhantomData;
use std::ops::Range;

pub use dots::dots_stay_in_l1;
pub use panels::Panels;
use tile::{Alpha, Target, Walk};
use upcoming::Upcoming;
pub use upcoming::{are_close, is_distant};

use super::simd::{Leaf, Simd};
use super::sums::{tile_cols, tile_vectors};
use super::vector::lanes::lead_in;
use super::{Isa, UninitBuffer};
use crate::matrix::{MatMut, MatRef, Part, Scalar};

/// The size of the register tile, in scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub rows: usize,
    pub cols: usize,
    /// The rows in one vector.
    pub lanes: usize,
}

impl Tile {
    #[inline(always)]
    const fn of<T: Scalar, V: Simd<T>>() -> Self {
        Self { rows: tile_vectors::<T, V>() * V::LANES, cols: tile_cols::<T, V>(), lanes: V::LANES }
    }

    /// Whether the processor has only the registers for a tile that is two vectors high.
    #[inline(always)]
    pub fn is_short(self) -> bool {
        self.rows <= 2 * self.lanes
    }

    /// How many of `rows` rows the next tile takes. A last one of a single vector would spend its time on loading B.
    #[inline(always)]
    fn next_height(self, rows: usize) -> usize {
        let is_shortened = !self.is_short() && rows > self.rows && rows <= self.rows + self.lanes;
        if is_shortened { self.rows / 3 * 2 } else { rows.min(self.rows) }
    }
}

/// What becomes of a product P: C := alpha·P + beta·C, in `part` of C. If beta is 0, C is not read.
#[derive(Clone, Copy, Debug)]
pub struct Update<T> {
    pub alpha: T,
    pub beta: T,
    pub part: Part,
}

impl<T: Scalar> Update<T> {
    /// An update of all of C.
    #[inline(always)]
    pub fn new(alpha: T, beta: T) -> Self {
        Self { alpha, beta, part: Part::ALL }
    }

    #[inline(always)]
    pub fn transpose(self) -> Self {
        Self { part: self.part.transpose(), ..self }
    }

    /// Updates one element with its element of the product.
    #[inline(always)]
    pub fn apply(self, product: T, c: &mut T) {
        self.add(self.alpha * product, c);
    }

    /// As `apply`, for an element that has been multiplied by alpha already.
    #[inline(always)]
    pub fn add(self, scaled: T, c: &mut T) {
        *c = match self.beta {
            beta if beta == T::ONE => scaled + *c,
            beta if beta == T::ZERO => scaled,
            beta => scaled + beta * *c,
        };
    }

    /// The update of the block of C that starts at (`row`, `col`).
    #[inline(always)]
    pub fn seen_from(self, row: usize, col: usize) -> Self {
        Self { part: self.part.seen_from(row, col), ..self }
    }

    /// The update for a slice of the sum that starts at `depth`: only the first slice scales C.
    #[inline(always)]
    pub fn at_depth(self, depth: usize) -> Self {
        Self { beta: if depth == 0 { self.beta } else { T::ONE }, ..self }
    }
}

impl Isa {
    #[inline(always)]
    pub fn tile<T: Scalar>(self) -> Tile {
        struct Measure;
        impl<T: Scalar> Leaf<T> for Measure {
            type Output = Tile;

            #[inline(always)]
            unsafe fn run<V: Simd<T>>(self) -> Tile {
                Tile::of::<T, V>()
            }
        }
        // SAFETY: the leaf has no conditions.
        unsafe { self.run_inline::<T, _>(Measure) }
    }

    /// How many elements lie between `start` and the next vector boundary; 0 if aligning them would gain nothing.
    #[inline(always)]
    pub fn lead_in<T: Scalar>(self, start: *const T) -> usize {
        struct LeadIn<T>(*const T);
        impl<T: Scalar> Leaf<T> for LeadIn<T> {
            type Output = usize;

            #[inline(always)]
            unsafe fn run<V: Simd<T>>(self) -> usize {
                lead_in::<T, V>(self.0)
            }
        }
        // SAFETY: the leaf has no conditions.
        unsafe { self.run_inline(LeadIn(start)) }
    }

    #[inline(always)]
    pub fn multiply<T: Scalar>(self, product: Product<T>) {
        // SAFETY: a product's constructors check its sizes.
        unsafe { self.run(&product) }
    }
}

/// The update of a block of C with the product of `a` and the transpose of `b`.
pub struct Product<'a, T> {
    c: *mut T,
    c_row_stride: isize,
    target: Target<T>,
    part: Part,
    a: Panels<'a, T>,
    b: Panels<'a, T>,
    /// Null, or room for all of `a`, which is then in place.
    packed_a: *mut T,
    /// Whether B and C are worth prefetching.
    is_streamed: bool,
    /// The next block of A. If there is one, even an empty one, an A in place is prefetched too.
    upcoming: Option<Upcoming>,
    borrow: PhantomData<&'a mut T>,
}

impl<'a, T: Scalar> Product<'a, T> {
    /// A product whose operands are in cache. They must have at least one column.
    #[inline(always)]
    pub fn new(mut c: MatMut<'a, T>, update: Update<T>, a: Panels<'a, T>, b: Panels<'a, T>) -> Self {
        assert!(c.rows() == a.rows() && c.cols() == b.rows() && a.depth() == b.depth() && a.depth() > 0);
        Self {
            c: c.as_mut_ptr(),
            c_row_stride: c.as_ref().row_stride(),
            target: Target {
                alpha: Alpha::new(update.alpha, a.conjugated, b.conjugated),
                beta: update.beta,
                stride: c.as_ref().col_stride(),
            },
            part: update.part,
            a,
            b,
            packed_a: std::ptr::null_mut(),
            is_streamed: false,
            upcoming: None,
            borrow: PhantomData,
        }
    }

    /// As `new`, for A·B as they lie.
    #[inline(always)]
    pub fn in_place(c: MatMut<'a, T>, update: Update<T>, a: MatRef<'a, T>, b: MatRef<'a, T>) -> Self {
        Self::new(c, update, Panels::in_place(a), Panels::in_place(b.transpose()))
    }

    /// A product whose `a`, in any layout, is packed into `workspace`: while it is first used, if its columns are contiguous.
    #[inline(always)]
    pub fn packing(
        isa: Isa,
        c: MatMut<'a, T>,
        update: Update<T>,
        a: MatRef<'a, T>,
        b: Panels<'a, T>,
        workspace: UninitBuffer<'a, T>,
    ) -> Self {
        if a.row_stride() != 1 {
            return Self::new(c, update, isa.pack_left(a, workspace), b);
        }
        assert!(workspace.len >= isa.packed_left_len::<T>(a.rows(), a.cols()));
        let product = Self::new(c, update, Panels::in_place(a), b);
        Self { packed_a: workspace.start, upcoming: Some(Upcoming::NOTHING), ..product }
    }

    /// The same product as a part of a larger one: it prefetches B and C, and A if it has an `upcoming` block.
    /// A core has `cache_bytes` to itself.
    #[inline(always)]
    pub fn streamed(self, [m, n, k]: [usize; 3], upcoming: Option<MatRef<T>>, cache_bytes: usize) -> Self {
        let is_worth_fetching = |stride: isize, rows: usize| {
            // Columns with more than padding between them are taken for a block of a square matrix.
            let stride = stride.unsigned_abs();
            let (cols, bytes) = (if are_close(stride, rows) { n } else { n.max(stride) }, stride * size_of::<T>());
            // The processor's own prefetcher follows columns that are close together, and a small matrix is in cache.
            bytes > 256 && bytes.saturating_mul(cols) > 2 * cache_bytes
        };
        let is_streamed = is_worth_fetching(self.target.stride, m) || is_worth_fetching(self.b.row_stride, k);
        Self { is_streamed, upcoming: upcoming.map(Upcoming::new), ..self }
    }

    #[inline(always)]
    fn walk(&self) -> Walk {
        let Self { a, b, .. } = self;
        Walk { steps: a.depth(), a_step: a.depth_stride, b_step: b.depth_stride, b_stride: b.row_stride }
    }

    /// The product for a block of C whose corner starts a panel of each operand.
    #[inline(always)]
    fn block(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let (c, part) = (self.c_at(rows.start, cols.start), self.part.seen_from(rows.start, cols.start));
        Self { c, part, a: self.a.row_range(rows), b: self.b.row_range(cols), ..*self }
    }
}
