//! A matrix in the caller's format.

use std::ffi::c_int;
use std::ops::Range;

use tenon::matrix::Scalar;
use tenon::sparse::check_shape;

use super::least_squares::LeastSquares;
use super::lines::Lines;
use super::preparation::Preparation;
use super::{Element, Handle, INVALID, MISSING, publish, size, status};
use crate::constants::*;
use crate::ints::{Int, Ints, IntsPlace};
use crate::{Result, require};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csr,
    Csc,
    Bsr { side: usize, is_by_rows: bool },
    Coo { entries: usize },
}

impl Format {
    pub fn bsr(side: isize, layout: c_int) -> Result<Self> {
        require(
            (1..1 << 16).contains(&side) && matches!(layout, SPARSE_LAYOUT_ROW_MAJOR | SPARSE_LAYOUT_COLUMN_MAJOR),
            INVALID,
        )?;
        Ok(Self::Bsr { side: side as usize, is_by_rows: layout == SPARSE_LAYOUT_ROW_MAJOR })
    }

    pub fn coo(entries: isize) -> Result<Self> {
        size(entries).map(|entries| Self::Coo { entries })
    }

    /// Of a block.
    pub fn side(self) -> usize {
        if let Self::Bsr { side, .. } = self { side } else { 1 }
    }
}

/// Integers of the width that the caller uses.
#[derive(PartialEq)]
pub enum OwnInts {
    Narrow(Vec<u32>),
    Wide(Vec<i64>),
}

/// Its methods are safe, because whoever made it promised that the arrays exist for as long as it does.
pub struct Matrix<T: Scalar> {
    pub format: Format,
    pub base: usize,
    /// The rows and columns of blocks.
    pub blocks: [usize; 2],
    /// Where each line begins and ends, and each entry's index. In COO the first two are both the rows.
    pub ints: [Ints; 3],
    pub values: *mut T,
    /// What those point to, if the library made them.
    pub own: Option<([OwnInts; 2], Vec<T>)>,
    pub preparation: Preparation<T>,
    pub least_squares: Option<LeastSquares>,
}

// SAFETY: the arrays are only changed through an exclusive reference.
unsafe impl<T: Scalar> Sync for Matrix<T> {}

impl<T: Scalar> Matrix<T> {
    /// # Safety
    /// The arrays must be as the format says, for as long as the matrix lives.
    pub unsafe fn new(format: Format, base: usize, blocks: [usize; 2], ints: [Ints; 3], values: *mut T) -> Self {
        Self { format, base, blocks, ints, values, own: None, preparation: Preparation::default(), least_squares: None }
    }

    pub fn shape(&self) -> [usize; 2] {
        self.blocks.map(|count| count * self.format.side())
    }

    pub fn is_wide(&self) -> bool {
        self.ints[0].is_wide
    }

    /// The rows of CSR, the columns of CSC, the rows of blocks of BSR, or the entries of COO.
    pub fn line_count(&self) -> usize {
        match self.format {
            Format::Csc => self.blocks[1],
            Format::Coo { entries } => entries,
            _ => self.blocks[0],
        }
    }

    /// The lines of a compressed format. `I` must be as wide as its integers.
    pub fn lines<I: Int>(&self) -> Lines<'_, T, I> {
        assert!(!matches!(self.format, Format::Coo { .. }) && self.is_wide() == (size_of::<I>() == 8));
        let [begins, ends, indices] = self.ints;
        // SAFETY: the promise of `new`.
        unsafe { Lines::new(self.line_count(), self.base, [begins, ends], indices.start(), self.values) }
    }

    /// About how many entries there are, if the lines follow each other.
    pub fn entries(&self) -> usize {
        match (self.format, self.line_count()) {
            (Format::Coo { .. }, count) | (_, count @ 0) => count,
            // SAFETY: the promise of `new`.
            (format, count) => unsafe {
                self.ints[1].get(count - 1).abs_diff(self.ints[0].get(0)).min(1 << 40) * format.side().pow(2)
            },
        }
    }

    pub fn bytes(&self) -> usize {
        (self.entries() + self.line_count()) * (4 + size_of::<T>())
    }

    /// Calls `visit` with the row, the column and the place in `values` of each entry of these lines.
    #[inline(always)]
    pub fn visit_places(&self, lines: Range<usize>, mut visit: impl FnMut(usize, usize, usize)) -> Result {
        let (format, side, [rows, cols]) = (self.format, self.format.side(), self.blocks);
        assert!(lines.end <= self.line_count());
        // SAFETY: the promise of `new`, for the lines and for the entries that they claim.
        let read = |array: usize, at: usize| unsafe { self.ints[array].get(at) as usize }.wrapping_sub(self.base);
        for line in lines {
            let (own, entries) = match format {
                Format::Coo { .. } => (read(0, line), line..line + 1),
                _ => (line, read(0, line)..read(1, line)),
            };
            require(entries.start <= entries.end && entries.end <= isize::MAX as usize, INVALID)?;
            for entry in entries {
                let [row, col] = if format == Format::Csc { [read(2, entry), own] } else { [own, read(2, entry)] };
                require(row < rows && col < cols, INVALID)?;
                let Format::Bsr { is_by_rows, .. } = format else {
                    visit(row, col, entry);
                    continue;
                };
                for outer in 0..side {
                    for inner in 0..side {
                        let [down, across] = if is_by_rows { [outer, inner] } else { [inner, outer] };
                        visit(row * side + down, col * side + across, (entry * side + outer) * side + inner);
                    }
                }
            }
        }
        Ok(())
    }

    /// The same with each entry's value.
    #[inline(always)]
    pub fn visit(&self, lines: Range<usize>, mut visit: impl FnMut(usize, usize, T)) -> Result {
        // SAFETY: the promise of `new`.
        self.visit_places(
            lines,
            #[inline(always)]
            |row, col, place| visit(row, col, unsafe { *self.values.add(place) }),
        )
    }
}

pub fn base_of(code: c_int) -> Result<usize> {
    require(matches!(code, SPARSE_INDEX_BASE_ZERO | SPARSE_INDEX_BASE_ONE), INVALID).map(|()| code as usize)
}

/// # Safety
/// The caller's promise.
pub unsafe fn create<T: Element>(
    place: *mut *mut Handle,
    format: Format,
    base: c_int,
    [rows, cols]: [isize; 2],
    ints: [Ints; 3],
    values: *mut T,
) -> Result {
    // SAFETY: the caller's promise. Null arrays are let through only if they have no elements.
    unsafe {
        publish(place, || {
            let matrix = Matrix::new(format, base_of(base)?, [size(rows)?, size(cols)?], ints, values);
            check_shape(matrix.blocks[0].saturating_mul(format.side()), matrix.blocks[1].saturating_mul(format.side()))
                .map_err(status)?;
            require(matrix.line_count() == 0 || !(ints[0].is_null() || ints[1].is_null()), MISSING)?;
            require(!(ints[2].is_null() || values.is_null()) || matrix.entries() == 0, MISSING)?;
            Ok(matrix)
        })
    }
}

/// A format, and where to put what else it has to tell.
pub enum Wanted {
    Csr,
    Csc,
    Bsr(*mut c_int, Ints),
    Coo(Ints),
}

/// # Safety
/// The caller's promise.
pub unsafe fn export<T: Element>(
    handle: *mut Handle,
    wanted: Wanted,
    base: *mut c_int,
    blocks: [Ints; 2],
    places: &[IntsPlace; 3],
    values: *mut *mut T,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let (matrix, _) = super::operand::<T>(super::plain(handle))?;
        require(!(base.is_null() || values.is_null() || blocks.iter().any(|each| each.is_null())), MISSING)?;
        require(places.iter().all(|each| !each.place.is_null()), MISSING)?;
        require(places[0].is_wide == matrix.is_wide(), INVALID)?;
        match (wanted, matrix.format) {
            (Wanted::Csr, Format::Csr) | (Wanted::Csc, Format::Csc) => {}
            (Wanted::Bsr(layout, size), Format::Bsr { side, is_by_rows }) => {
                require(!layout.is_null() && !size.is_null(), MISSING)?;
                *layout = if is_by_rows { SPARSE_LAYOUT_ROW_MAJOR } else { SPARSE_LAYOUT_COLUMN_MAJOR };
                size.set(0, side as isize);
            }
            (Wanted::Coo(count), Format::Coo { entries }) if !count.is_null() => count.set(0, entries as isize),
            _ => return Err(INVALID),
        }
        (*base, *values) = (matrix.base as c_int, matrix.values);
        blocks.iter().zip(matrix.blocks).for_each(|(place, count)| place.set(0, count as isize));
        places.iter().zip(matrix.ints).for_each(|(each, ints)| *each.place = ints.start());
    }
    Ok(())
}
