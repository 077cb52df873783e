//! Operands as the register tile reads them: in the caller's array, or packed.

use std::marker::PhantomData;
use std::ops::Range;

use super::Tile;
use crate::kernel::copy::CopyColumns;
use crate::kernel::simd::{Leaf, Simd};
use crate::kernel::{Isa, UninitBuffer};
use crate::matrix::{MatRef, Scalar};

/// A `rows` × `depth` operand: A, or the transpose of B.
///
/// Packing stores it as panels of one tile's rows (for B, one tile's columns), each column by column.
#[derive(Clone, Copy, Debug)]
pub struct Panels<'a, T> {
    pub(super) start: *const T,
    rows: usize,
    depth: usize,
    /// From one row to the next, within a panel.
    pub(super) row_stride: isize,
    pub(super) depth_stride: isize,
    /// What each row of the panels before adds to a panel's address.
    pub(super) panel_stride: isize,
    /// The rows in a packed panel, or 0 in place.
    pub(super) packed_height: usize,
    pub(super) conjugated: bool,
    borrow: PhantomData<&'a T>,
}

// SAFETY: an operand is a shared borrow of its elements.
unsafe impl<T: Sync> Sync for Panels<'_, T> {}

impl<'a, T: Scalar> Panels<'a, T> {
    /// The operand where it is. As a left operand it needs contiguous columns.
    #[inline(always)]
    pub fn in_place(view: MatRef<'a, T>) -> Self {
        Self {
            start: view.as_ptr(),
            rows: view.rows(),
            depth: view.cols(),
            row_stride: view.row_stride(),
            depth_stride: view.col_stride(),
            panel_stride: view.row_stride(),
            packed_height: 0,
            conjugated: view.is_conjugated(),
            borrow: PhantomData,
        }
    }

    /// This operand as it is once packed at `start`.
    #[inline(always)]
    pub(super) fn packed_at<'b>(self, start: *const T, height: usize) -> Panels<'b, T> {
        let (depth_stride, panel_stride) = (height as isize, self.depth as isize);
        Panels { start, row_stride: 1, depth_stride, panel_stride, packed_height: height, borrow: PhantomData, ..self }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Some of the rows. If packed, they must start a panel.
    #[inline(always)]
    pub fn row_range(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        assert!(self.packed_height == 0 || rows.start.is_multiple_of(self.packed_height));
        Self { start: self.panel_at(rows.start), rows: rows.end - rows.start, ..self }
    }

    /// The address of the panel that starts at `row`.
    #[inline(always)]
    pub(super) fn panel_at(&self, row: usize) -> *const T {
        self.start.wrapping_offset(row as isize * self.panel_stride)
    }

    /// What is stored for the rows from `row` on, of an operand in place.
    #[inline(always)]
    pub(super) fn rows_from(&self, row: usize) -> MatRef<'a, T> {
        assert!(self.packed_height == 0 && row <= self.rows);
        // SAFETY: these are elements of the view that `in_place` was given.
        unsafe {
            MatRef::from_raw_parts(self.panel_at(row), self.rows - row, self.depth, self.row_stride, self.depth_stride)
        }
    }
}

impl Isa {
    /// The workspace that `pack_left` needs.
    #[inline]
    pub fn packed_left_len<T: Scalar>(self, rows: usize, depth: usize) -> usize {
        rows.next_multiple_of(self.tile::<T>().rows) * depth
    }

    /// The workspace that `pack_right` needs.
    #[inline]
    pub fn packed_right_len<T: Scalar>(self, depth: usize, cols: usize) -> usize {
        cols.next_multiple_of(self.tile::<T>().cols) * depth
    }

    #[inline]
    pub fn pack_left<'a, T: Scalar>(self, a: MatRef<T>, workspace: UninitBuffer<'a, T>) -> Panels<'a, T> {
        assert!(workspace.len >= self.packed_left_len::<T>(a.rows(), a.cols()));
        // SAFETY: there is room.
        let height = unsafe { self.run(Pack::<T, true> { to: workspace.start, from: a }) };
        Panels::in_place(a).packed_at(workspace.start, height)
    }

    #[inline]
    pub fn pack_right<'a, T: Scalar>(self, b: MatRef<T>, workspace: UninitBuffer<'a, T>) -> Panels<'a, T> {
        assert!(workspace.len >= self.packed_right_len::<T>(b.rows(), b.cols()));
        // SAFETY: there is room.
        let height = unsafe { self.run(Pack::<T, false> { to: workspace.start, from: b.transpose() }) };
        Panels::in_place(b.transpose()).packed_at(workspace.start, height)
    }

    /// The left operand that `pack_left(a, ..)` left in `packed`, for threads that share one packing.
    #[inline]
    pub fn packed_left<'a, T: Scalar>(self, a: MatRef<T>, packed: &'a [T]) -> Panels<'a, T> {
        assert!(packed.len() >= self.packed_left_len::<T>(a.rows(), a.cols()));
        Panels::in_place(a).packed_at(packed.as_ptr(), self.tile::<T>().rows)
    }

    /// The same for `pack_right(b, ..)`.
    #[inline]
    pub fn packed_right<'a, T: Scalar>(self, b: MatRef<T>, packed: &'a [T]) -> Panels<'a, T> {
        assert!(packed.len() >= self.packed_right_len::<T>(b.rows(), b.cols()));
        Panels::in_place(b.transpose()).packed_at(packed.as_ptr(), self.tile::<T>().cols)
    }
}

/// Packs `from` for the left or the right side of the tile, and gives the panels' height.
///
/// `to` must have room for a whole number of panels.
pub(super) struct Pack<'a, T, const LEFT: bool> {
    pub to: *mut T,
    pub from: MatRef<'a, T>,
}

/// Columns that are packed side by side: enough to fill cache lines, few enough for the prefetcher.
const STREAMS: usize = 8;

impl<T: Scalar, const LEFT: bool> Leaf<T> for Pack<'_, T, LEFT> {
    type Output = usize;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> usize {
        let Self { to, from } = self;
        let height = const { if LEFT { Tile::of::<T, V>().rows } else { Tile::of::<T, V>().cols } };
        let (rows, depth) = (from.rows(), from.cols());
        let whole_panels = if from.has_contiguous_cols() { rows / height } else { 0 };
        // SAFETY: each element of `from` goes to its place in a panel.
        unsafe {
            for first in (0..depth).step_by(STREAMS) {
                for panel in 0..whole_panels {
                    for col in first..depth.min(first + STREAMS) {
                        from.ptr_at(panel * height, col)
                            .copy_to_nonoverlapping(to.add((panel * depth + col) * height), height);
                    }
                }
            }
            for row in (whole_panels * height..rows).step_by(height) {
                let from = from.row_range(row..rows.min(row + height));
                V::call(CopyColumns::<T, false> { to: to.add(row * depth), stride: height as isize, from });
            }
        }
        height
    }
}
