//! Packed triangles, and copies of their blocks.

use std::ops::{Deref, Range};

use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::lapack::Singular;
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Scalar, Uplo};

/// The columns that a thread copies at once.
const COPIED_COLS: usize = 32;

/// The columns of a triangle, one after the other in a shared or an exclusive slice.
#[derive(Clone, Copy)]
pub struct Packed<Entries> {
    pub entries: Entries,
    pub order: usize,
    pub uplo: Uplo,
}

pub fn packed_len(order: usize) -> usize {
    order * (order + 1) / 2
}

impl<T: Scalar, Entries: Deref<Target = [T]>> Packed<Entries> {
    pub fn as_ref(&self) -> Packed<&[T]> {
        Packed { entries: &self.entries, order: self.order, uplo: self.uplo }
    }

    /// Where column `col` starts.
    pub(super) fn start_of(&self, col: usize) -> usize {
        if self.uplo == Uplo::Upper { packed_len(col) } else { packed_len(self.order) - packed_len(self.order - col) }
    }

    /// The rows that some columns have.
    pub(super) fn rows_of(&self, cols: Range<usize>) -> Range<usize> {
        if self.uplo == Uplo::Upper { 0..cols.end } else { cols.start..self.order }
    }

    /// The triangle on the diagonal that shares the other rows of some columns.
    pub(super) fn beside(&self, cols: Range<usize>) -> Packed<&[T]> {
        let (entries, order) = match self.uplo {
            Uplo::Upper => (&self.entries[..self.start_of(cols.start)], cols.start),
            Uplo::Lower => (&self.entries[self.start_of(cols.end)..], self.order - cols.end),
        };
        Packed { entries, order, uplo: self.uplo }
    }

    /// Finds the first zero on the diagonal.
    pub fn check_diagonal(&self) -> Result<(), Singular> {
        let diagonal = |col: usize| self.entries[self.start_of(col) + col - self.rows_of(col..col + 1).start];
        (0..self.order).find(|&col| diagonal(col) == T::ZERO).map_or(Ok(()), |col| Err(Singular { col }))
    }

    /// Which of `rows` a column has, counted from the first of them and from the column's first.
    fn overlap(&self, rows: &Range<usize>, col: usize) -> [Range<usize>; 2] {
        let own = self.rows_of(col..col + 1);
        let (start, end) = (own.start.max(rows.start), own.end.min(rows.end));
        if start < end { [rows.start, own.start].map(|first| start - first..end - first) } else { [0..0, 0..0] }
    }
}

impl<T: Scalar> Packed<&[T]> {
    /// A block, copied into `workspace`. What lies outside the triangle is arbitrary.
    pub(super) fn unpack<'a>(self, ctx: Ctx, [rows, cols]: [Range<usize>; 2], workspace: &'a mut [T]) -> MatMut<'a, T> {
        let mut copy = MatMut::from_columns(workspace, rows.len(), cols.len(), compact_stride::<T>(rows.len()));
        let ctx = ctx.for_bytes(rows.len() * cols.len() * size_of::<T>());
        ctx.for_each(copy.reborrow().col_chunks(COPIED_COLS).enumerate(), |(index, mut part)| {
            for (own, col) in (0..part.cols()).zip(cols.start + index * COPIED_COLS..) {
                let [to, from] = self.overlap(&rows, col);
                let (mut column, stored) = (part.col(own), &self.entries[self.start_of(col)..]);
                column.as_slice().expect("the copy has columns")[to].copy_from_slice(&stored[from]);
            }
        });
        copy
    }
}

impl<T: Scalar> Packed<&mut [T]> {
    /// The inverse of `unpack`.
    pub(super) fn pack(&mut self, ctx: Ctx, [rows, cols]: [Range<usize>; 2], copy: MatRef<T>) {
        let shape = Packed { entries: &[] as &[T], order: self.order, uplo: self.uplo };
        let mut rest = &mut self.entries[shape.start_of(cols.start)..];
        let parts = cols.clone().step_by(COPIED_COLS).map(|first| {
            let end = cols.end.min(first + COPIED_COLS);
            (first..end, rest.split_off_mut(..shape.start_of(end) - shape.start_of(first)).unwrap_or_default())
        });
        ctx.for_bytes(rows.len() * cols.len() * size_of::<T>()).for_each(parts, |(own, entries)| {
            for col in own.clone() {
                let [from, to] = shape.overlap(&rows, col);
                let column = copy.col(col - cols.start).stored_slice().expect("the copy has columns");
                entries[shape.start_of(col) - shape.start_of(own.start)..][to].copy_from_slice(&column[from]);
            }
        });
    }
}

/// Space for a panel of `width` columns or rows.
pub(super) fn panel_workspace<T: Scalar>(order: usize, width: usize) -> Option<Scratch<T>> {
    scratch(panel_len::<T>(order, width))
}

fn panel_len<T>(order: usize, width: usize) -> usize {
    (compact_stride::<T>(order) * width).max(compact_stride::<T>(width) * order)
}

/// Space for the panel that is being worked on and, unless that is the whole matrix, for each other one in turn.
pub(super) struct Workspaces<T> {
    pub width: usize,
    workspace: Scratch<T>,
    own_len: usize,
}

impl<T: Scalar> Workspaces<T> {
    /// Nothing for an order that is best worked on in place.
    pub fn new(ctx: Ctx, order: usize) -> Option<Self> {
        let limits = &ctx.parameters().packed;
        if order <= limits.in_place_order {
            return None;
        }
        let of_width = |width: usize| {
            let (width, own_len) = (width.min(order), panel_len::<T>(order, width.min(order)));
            Some(Self { width, workspace: scratch(if width < order { 2 * own_len } else { own_len })?, own_len })
        };
        let fitting = limits.scratch_bytes / size_of::<T>() / order;
        of_width(if fitting >= order { order } else { limits.panel.max(fitting / 2) })
            .or_else(|| of_width(limits.panel))
    }

    pub fn both(&mut self) -> (&mut [T], &mut [T]) {
        self.workspace.split_at_mut(self.own_len)
    }
}

/// Runs of `width` columns that cover `order` of them.
pub(super) fn panels(order: usize, width: usize, forward: bool) -> impl Iterator<Item = Range<usize>> {
    let count = order.div_ceil(width);
    (0..count).map(move |turn| {
        let first = width * if forward { turn } else { count - 1 - turn };
        first..order.min(first + width)
    })
}

/// The `width` rows at the diagonal, and the others, of what has the rows of a panel.
pub(super) fn split_panel<T: Scalar>(panel: MatMut<T>, uplo: Uplo, width: usize) -> (MatMut<T>, MatMut<T>) {
    if uplo == Uplo::Lower {
        return panel.split_at_row(width);
    }
    let above = panel.rows() - width;
    let (others, square) = panel.split_at_row(above);
    (square, others)
}
