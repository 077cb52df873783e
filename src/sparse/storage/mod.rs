//! A matrix in the format that multiplies vectors fastest.

mod jagged;
mod mirrored;

use std::sync::Arc;

use self::jagged::Jagged;
use self::mirrored::Mirrored;
use super::pass::{PIECE, sweep, sweep_by};
use super::{Cost, Csr, Error, Finish, Operator, row_product};
use crate::context::Ctx;
use crate::kernel::{Isa, SLICE, Slices, SparseRows};
use crate::machine::zeroed;
use crate::matrix::Real;

/// The rows that are converted together. Repeated slices are found only among these.
const BAND: usize = 64 * PIECE;

/// A way to store a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Compressed rows.
    Crs,
    /// Jagged diagonals, within each piece of rows.
    Jad,
    /// A row, a column and a value for each entry.
    Coo,
    /// Slices of 16 rows, for SIMD.
    Sliced,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Crs, Self::Jad, Self::Coo, Self::Sliced];

    pub fn name(self) -> &'static str {
        ["crs", "jad", "coo", "sliced"][self as usize]
    }

    /// What the lengths of the rows and the database's thresholds suggest.
    pub fn best_for<T: Real>(ctx: Ctx, matrix: &Csr<T>) -> Self {
        let (rows, entries) = (matrix.rows(), matrix.entries());
        let longest = |first: usize| (first..rows.min(first + SLICE)).map(|row| matrix.row_len(row)).max().unwrap_or(0);
        let padding = SLICE * (0..rows).step_by(SLICE).map(longest).sum::<usize>() - entries;
        if 2 * entries < rows {
            Self::Coo
        } else if padding * 100 < entries.saturating_mul(ctx.limits().sliced_padding) {
            Self::Sliced
        } else if entries < rows.saturating_mul(ctx.limits().jagged_row) {
            Self::Jad
        } else {
            Self::Crs
        }
    }
}

#[derive(Debug)]
enum Layout<T> {
    Crs,
    /// One for each piece.
    Jad(Vec<Jagged<T>>),
    /// The row of each entry.
    Coo(Vec<u32>),
    /// One for each band.
    Sliced(Vec<Slices<T>>),
    /// What the sliced format comes to for a symmetric matrix on a few diagonals.
    Mirrored(Mirrored<T>),
}

/// A matrix, of any shape, ready to multiply vectors.
#[derive(Debug)]
pub struct Stored<T> {
    csr: Arc<Csr<T>>,
    layout: Layout<T>,
    /// What a product reads of the matrix.
    bytes: usize,
}

/// Converts `height` rows at a time, on all threads.
fn convert<T: Real, Part: Send>(
    ctx: Ctx,
    matrix: &Csr<T>,
    height: usize,
    part: impl Fn(SparseRows<T>) -> Result<Part, Error> + Sync,
) -> Result<Vec<Part>, Error> {
    let mut parts: Vec<_> = (0..matrix.rows().div_ceil(height)).map(|_| Err(Error::OutOfMemory)).collect();
    ctx.for_bytes(matrix.bytes()).for_each(parts.iter_mut().enumerate(), |(index, converted)| {
        let starts = &matrix.starts[index * height..=matrix.rows().min((index + 1) * height)];
        *converted = part(SparseRows { starts, ..matrix.arrays() });
    });
    parts.into_iter().collect()
}

impl<T: Real> Stored<T> {
    /// In `format`, or else in the best one.
    pub fn new(ctx: Ctx, matrix: impl Into<Arc<Csr<T>>>, format: Option<Format>) -> Result<Self, Error> {
        let csr: Arc<Csr<T>> = matrix.into();
        let (layout, bytes) = match format.unwrap_or_else(|| Format::best_for(ctx, &csr)) {
            Format::Crs => (Layout::Crs, csr.bytes()),
            Format::Jad => (Layout::Jad(convert(ctx, &csr, PIECE, Jagged::new)?), csr.bytes() - 6 * csr.rows()),
            Format::Coo => {
                let mut rows = zeroed(csr.entries())?;
                (0..csr.rows()).for_each(|row| rows[csr.starts[row]..csr.starts[row + 1]].fill(row as u32));
                (Layout::Coo(rows), csr.entries() * (8 + size_of::<T>()))
            }
            Format::Sliced => {
                if let Some(mirrored) = Mirrored::new(ctx, &csr)? {
                    return Ok(Self { csr, bytes: mirrored.bytes(), layout: Layout::Mirrored(mirrored) });
                }
                let bands = convert(ctx, &csr, BAND, |rows| Ok(Slices::new(rows, csr.cols())?))?;
                let bytes = bands.iter().map(Slices::bytes).sum();
                (Layout::Sliced(bands), bytes)
            }
        };
        Ok(Self { csr, layout, bytes })
    }

    pub fn csr(&self) -> &Arc<Csr<T>> {
        &self.csr
    }

    pub fn format(&self) -> Format {
        match self.layout {
            Layout::Crs => Format::Crs,
            Layout::Jad(_) => Format::Jad,
            Layout::Coo(_) => Format::Coo,
            Layout::Sliced(_) | Layout::Mirrored(_) => Format::Sliced,
        }
    }

    /// One piece of A x on this thread: `y` has [`PIECE`] rows from `first_row`, a multiple of that, or the last few.
    pub fn multiply_piece(&self, isa: Isa, first_row: usize, y: &mut [T], x: &[T]) {
        let csr = &*self.csr;
        assert!(first_row.is_multiple_of(PIECE) && y.len() == PIECE.min(csr.rows() - first_row) && x.len() == csr.cols);
        match &self.layout {
            Layout::Crs => {
                y.iter_mut().zip(first_row..).for_each(|(y, row)| *y = row_product(csr.row(row), |col| x[col as usize]))
            }
            Layout::Jad(pieces) => pieces[first_row / PIECE].multiply(y, x),
            Layout::Coo(rows) => {
                y.fill(T::ZERO);
                for entry in csr.starts[first_row]..csr.starts[first_row + y.len()] {
                    y[rows[entry] as usize - first_row] += csr.values[entry] * x[csr.columns[entry] as usize];
                }
            }
            Layout::Sliced(bands) => isa.multiply_slices(&bands[first_row / BAND], first_row % BAND, y, x),
            Layout::Mirrored(matrix) => matrix.multiply(isa, first_row, y, x),
        }
    }
}

impl<T: Real> Operator<T> for Stored<T> {
    fn rows(&self) -> usize {
        self.csr.rows()
    }

    fn apply(&self, ctx: Ctx, y: &mut [T], x: &[T]) {
        self.apply_then(ctx, y, x, &mut [], &|_, _, _| {});
    }

    fn apply_then(&self, ctx: Ctx, y: &mut [T], x: &[T], sums: &mut [f64], finish: Finish<T>) {
        // Repeated slices take no memory, but they do take time.
        let ctx = ctx.for_bytes(self.csr.bytes());
        if let Layout::Mirrored(matrix) = &self.layout {
            assert_eq!(x.len(), self.rows());
            return sweep_by(8 * PIECE, ctx, x.len(), [y], sums, &|rows, [y], sums| {
                matrix.multiply(ctx.isa(), rows.start, y, x);
                for (piece, first) in y.chunks_mut(PIECE).zip(rows.step_by(PIECE)) {
                    finish(first..first + piece.len(), piece, sums);
                }
            });
        }
        sweep(ctx, self.rows(), [y], sums, &|rows, [y], sums| {
            self.multiply_piece(ctx.isa(), rows.start, y, x);
            finish(rows, y, sums);
        });
    }

    fn sharpen_residual(&self, ctx: Ctx, r: &mut [T], b_and_x: [&[T]; 2], slack: f64) -> bool {
        self.csr.as_ref().sharpen_residual(ctx, r, b_and_x, slack)
    }

    fn rounding_reaches(&self, ctx: Ctx, x: &[T], size: f64) -> bool {
        self.csr.as_ref().rounding_reaches(ctx, x, size)
    }

    fn cost(&self) -> Cost {
        let vectors = (self.csr.rows() + self.csr.cols) * size_of::<T>();
        Cost { flops: 2.0 * self.csr.entries() as f64, bytes: (self.bytes + vectors) as f64 }
    }
}
