//! Tiles of the caller's arrays, shared among threads and borrowed at run time.
//!
//! The compiler cannot see a task graph, so each use of a tile takes out a [`Loan`]. Loans that
//! conflict panic: a missing dependency is a loud failure and never a data race.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;

use super::{Element, Form, Grid, Layout, Rect, lock};
use crate::matrix::{MatMut, MatRef, Scalar, Uplo};

/// A column-major array of any element type.
#[derive(Debug)]
pub struct Array<'a> {
    start: *mut u8,
    element: Element,
    rows: usize,
    cols: usize,
    /// In elements.
    stride: usize,
    writable: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: an array is a borrow of plain data, and it is only reached through loans, which exclude each other.
unsafe impl Send for Array<'_> {}
// SAFETY: as above.
unsafe impl Sync for Array<'_> {}

impl<'a> Array<'a> {
    /// `None` unless the view is column-major and not conjugated.
    pub fn shared<T: Scalar>(view: MatRef<'a, T>) -> Option<Self> {
        let (rows, cols) = (view.rows(), view.cols());
        let stride = if cols > 1 { usize::try_from(view.col_stride()).ok()? } else { rows };
        let is_plain = (rows <= 1 || view.row_stride() == 1) && !(T::IS_COMPLEX && view.is_conjugated());
        let (start, element) = (view.as_ptr().cast_mut().cast(), Element::Scalar(T::PRECISION));
        is_plain.then_some(Self { start, element, rows, cols, stride, writable: false, borrow: PhantomData })
    }

    /// `None` unless the view is column-major.
    pub fn exclusive<T: Scalar>(mut view: MatMut<'a, T>) -> Option<Self> {
        let start = view.as_mut_ptr().cast();
        Some(Self { start, writable: true, ..Self::shared(view.into_ref())? })
    }

    /// The array under any view that BLAS can describe, and the form in which the view shows it.
    pub fn under<T: Scalar>(view: MatRef<'a, T>) -> Option<(Self, Form)> {
        [Form::Plain, Form::Transposed, Form::Adjoint]
            .into_iter()
            .find_map(|form| Some((Self::shared(form.apply(view))?, form)))
    }

    /// One column of indices.
    pub fn indices(indices: &'a mut [u32]) -> Self {
        let (start, rows) = (indices.as_mut_ptr().cast(), indices.len());
        Self { start, element: Element::Index, rows, cols: 1, stride: rows, writable: true, borrow: PhantomData }
    }

    /// Cuts the array up, in the order of [`Grid::tiles`].
    pub fn into_tiles(self, grid: &Grid) -> impl Iterator<Item = Tile<'a>> {
        assert!(grid.element == self.element && grid.row_cuts.is_sorted() && grid.col_cuts.is_sorted());
        assert!(grid.size() == (self.rows, self.cols));
        grid.tiles().map(move |(row, col, layout)| {
            let array = Array { start: self.address(row, col), rows: layout.rows, cols: layout.cols, ..self };
            Tile { array, layout, loans: Mutex::default() }
        })
    }

    fn address(&self, row: usize, col: usize) -> *mut u8 {
        self.start.wrapping_add((col * self.stride + row) * self.element.bytes())
    }
}

/// One block of an [`Array`].
#[derive(Debug)]
pub struct Tile<'a> {
    array: Array<'a>,
    layout: Layout,
    /// The parts on loan, and whether each is exclusive.
    loans: Mutex<Vec<(Rect, bool)>>,
}

impl<'a> Tile<'a> {
    /// A tile laid out as on a device.
    pub(super) fn pitched(memory: &'a mut [u128], layout: Layout) -> Self {
        assert!(layout.device_bytes() <= size_of_val(memory));
        let Layout { element, rows, cols, .. } = layout;
        let (start, stride) = (memory.as_mut_ptr().cast(), layout.pitch() / element.bytes());
        let array = Array { start, element, rows, cols, stride, writable: true, borrow: PhantomData };
        Self { array, layout, loans: Mutex::default() }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Lends the whole tile.
    pub fn lend(&self, exclusive: bool) -> Loan<'_> {
        self.lend_part(self.layout.whole(), exclusive)
    }

    pub fn lend_part(&self, part: Rect, exclusive: bool) -> Loan<'_> {
        assert!(part.area() > 0 && part.rows.end <= self.layout.rows && part.cols.end <= self.layout.cols);
        assert!(self.array.writable || !exclusive, "a task writes to an input");
        let mut loans = lock(&self.loans);
        let conflict = loans.iter().any(|(lent, is_exclusive)| (exclusive || *is_exclusive) && lent.overlaps(&part));
        assert!(!conflict, "a tile is written while it is in use");
        loans.push((part.clone(), exclusive));
        Loan { tile: self, part, exclusive }
    }
}

/// The right to read a part of a tile, or to write it if the loan is exclusive.
#[derive(Debug)]
pub struct Loan<'a> {
    tile: &'a Tile<'a>,
    part: Rect,
    exclusive: bool,
}

impl Loan<'_> {
    pub fn layout(&self) -> Layout {
        self.tile.layout
    }

    pub fn part(&self) -> &Rect {
        &self.part
    }

    pub fn matrix<T: Scalar>(&self) -> MatRef<'_, T> {
        let (start, stride) = (self.start(Element::Scalar(T::PRECISION), false), self.tile.array.stride as isize);
        // SAFETY: the part lies in an array of `T`, and nobody writes it while it is lent.
        unsafe { MatRef::from_raw_parts(start.cast(), self.part.rows.len(), self.part.cols.len(), 1, stride) }
    }

    pub fn matrix_mut<T: Scalar>(&mut self) -> MatMut<'_, T> {
        let (start, stride) = (self.start(Element::Scalar(T::PRECISION), true), self.tile.array.stride as isize);
        // SAFETY: the part lies in a writable array of `T`, and this loan is the only one of it.
        unsafe { MatMut::from_raw_parts(start.cast(), self.part.rows.len(), self.part.cols.len(), 1, stride) }
    }

    pub fn indices(&self) -> &[u32] {
        // SAFETY: the first column of the part holds this many indices, and nobody writes it while it is lent.
        unsafe { std::slice::from_raw_parts(self.start(Element::Index, false).cast(), self.part.rows.len()) }
    }

    pub fn indices_mut(&mut self) -> &mut [u32] {
        // SAFETY: the first column of the part holds this many indices, and this loan is the only one of it.
        unsafe { std::slice::from_raw_parts_mut(self.start(Element::Index, true).cast(), self.part.rows.len()) }
    }

    fn start(&self, element: Element, to_write: bool) -> *mut u8 {
        assert!(element == self.tile.layout.element && (self.exclusive || !to_write));
        self.tile.array.address(self.part.rows.start, self.part.cols.start)
    }

    /// The size of the part.
    pub(super) fn bytes(&self) -> usize {
        self.tile.layout.of_part(&self.part).bytes()
    }

    /// Copies the part to `staging`, one column straight after another.
    pub(super) fn gather(&self, staging: &mut [u8]) {
        for (column, staged) in self.columns() {
            let staged = &mut staging[staged];
            // SAFETY: `column` starts this many bytes of the part, which nobody writes while it is lent.
            staged.copy_from_slice(unsafe { std::slice::from_raw_parts(column, staged.len()) });
        }
    }

    /// Overwrites the part with `staging`, which holds one column straight after another.
    pub fn scatter(&mut self, staging: &[u8]) {
        assert!(self.exclusive);
        for (column, staged) in self.columns() {
            // SAFETY: `column` starts this many bytes of the part, and this loan is the only one of it.
            unsafe { std::slice::from_raw_parts_mut(column, staged.len()) }.copy_from_slice(&staging[staged]);
        }
    }

    /// For each column, the address of what is ours of it, and its place in a staging buffer.
    fn columns(&self) -> impl Iterator<Item = (*mut u8, Range<usize>)> {
        let (Rect { rows, cols }, layout) = (&self.part, self.tile.layout);
        cols.clone().filter_map(move |col| {
            let ours = match layout.triangle {
                None => rows.clone(),
                Some(Uplo::Lower) => rows.start.max(col)..rows.end,
                Some(Uplo::Upper) => rows.start..rows.end.min(col + 1),
            };
            let staged = |row| ((col - cols.start) * rows.len() + row - rows.start) * layout.element.bytes();
            (!ours.is_empty()).then(|| (self.tile.array.address(ours.start, col), staged(ours.start)..staged(ours.end)))
        })
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut loans = lock(&self.tile.loans);
        if let Some(index) = loans.iter().position(|(part, _)| *part == self.part) {
            loans.swap_remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Matrix, Precision};

    fn only_tile(matrix: &mut Matrix<f32>, triangle: Option<Uplo>) -> Tile<'_> {
        let element = Element::Scalar(Precision::S);
        let grid = Grid { element, row_cuts: vec![0, 3], col_cuts: vec![0, 3], triangle };
        Array::exclusive(matrix.as_mut()).unwrap().into_tiles(&grid).next().unwrap()
    }

    #[test]
    #[should_panic(expected = "written while it is in use")]
    fn a_conflicting_loan_panics() {
        let mut matrix = Matrix::zeros(3, 3);
        let tile = only_tile(&mut matrix, None);
        let _reading = tile.lend(false);
        tile.lend_part(Rect { rows: 2..3, cols: 1..2 }, true);
    }

    #[test]
    fn a_copy_leaves_the_other_triangle_alone() {
        for uplo in [Uplo::Lower, Uplo::Upper] {
            let mut matrix = Matrix::zeros(3, 3);
            only_tile(&mut matrix, Some(uplo)).lend(true).scatter(&1f32.to_ne_bytes().repeat(9));
            assert_eq!(matrix, Matrix::from_fn(3, 3, |i, j| f32::from(uplo.contains(i, j))));
        }
    }
}
