//! Makes matrices that own their arrays.

use std::ffi::c_int;

use tenon::context::Ctx;
use tenon::machine::zeroed;
use tenon::matrix::Scalar;
use tenon::sparse::{Csr, check_shape};

use super::matrix::{OwnInts, base_of};
use super::{
    Dense, Description, Element, Form, Format, Handle, MISSING, Matrix, ctx, dense, dense_mut, operand, publish, size,
    status,
};
use crate::constants::*;
use crate::handle::Marked;
use crate::ints::Ints;
use crate::{Result, require};

/// How a result is to be stored.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    base: usize,
    is_wide: bool,
}

impl OwnInts {
    fn ints(&mut self) -> Ints {
        match self {
            Self::Narrow(list) => Ints::new(list.as_mut_ptr()),
            Self::Wide(list) => Ints::new(list.as_mut_ptr()),
        }
    }
}

/// The starts of the rows of blocks, their columns, and the values.
fn blocks_of<T: Scalar>(
    ctx: Ctx,
    csr: &Csr<T>,
    side: usize,
    is_by_rows: bool,
) -> Result<(Vec<usize>, Vec<u32>, Vec<T>)> {
    let (shape, rows_of) = ([csr.rows(), csr.cols()].map(|len| len.div_ceil(side)), |block: usize| {
        block * side..csr.rows().min((block + 1) * side)
    });
    let pattern = Csr::from_sums(ctx.for_bytes(csr.bytes()), shape, 0, |block, sum, _| {
        rows_of(block).for_each(|row| sum.extend(csr.iter_row(row).map(|(col, _)| (col / side, 0f32))));
    });
    let (starts, columns, _) = pattern.map_err(status)?.into_arrays();
    let mut values = zeroed(columns.len().saturating_mul(side * side)).map_err(status)?;
    for row in 0..csr.rows() {
        let mut block = starts[row / side];
        for (col, value) in csr.iter_row(row) {
            block += columns[block..].iter().take_while(|&&each| (each as usize) < col / side).count();
            let [outer, inner] = if is_by_rows { [row % side, col % side] } else { [col % side, row % side] };
            values[(block * side + outer) * side + inner] = value;
        }
    }
    Ok((starts, columns, values))
}

impl Style {
    pub fn of<T: Scalar>(matrix: &Matrix<T>) -> Self {
        Self { format: matrix.format, base: matrix.base, is_wide: matrix.is_wide() }
    }

    /// Whether `store` wants the transposed matrix.
    pub fn is_by_columns(self) -> bool {
        self.format == Format::Csc
    }

    fn integers(self, len: usize, values: impl Iterator<Item = usize>) -> Result<OwnInts> {
        fn collected<I>(len: usize, values: impl Iterator<Item = I>) -> Result<Vec<I>> {
            let mut list = Vec::new();
            list.try_reserve_exact(len).map_err(status)?;
            list.extend(values);
            Ok(list)
        }
        match self.is_wide {
            true => collected(len, values.map(|value| (value + self.base) as i64)).map(OwnInts::Wide),
            false => collected(len, values.map(|value| (value + self.base) as u32)).map(OwnInts::Narrow),
        }
    }

    /// The matrix with these `lines`. BSR is padded to whole blocks.
    pub fn store<T: Scalar>(self, ctx: Ctx, lines: Csr<T>) -> Result<Matrix<T>> {
        let mut blocks = [lines.rows(), lines.cols()].map(|len| len.div_ceil(self.format.side()));
        blocks.rotate_left(self.is_by_columns().into());
        let (starts, mut indices, mut values) = match self.format {
            Format::Bsr { side, is_by_rows } => blocks_of(ctx, &lines, side, is_by_rows)?,
            _ => lines.into_arrays(),
        };
        let entries = indices.len();
        require(self.is_wide || entries < i32::MAX as usize, SPARSE_STATUS_ALLOC_FAILED)?;
        let (format, mut first) = match self.format {
            Format::Coo { .. } => {
                let rows =
                    starts.windows(2).enumerate().flat_map(|(row, pair)| std::iter::repeat_n(row, pair[1] - pair[0]));
                (Format::Coo { entries }, self.integers(entries, rows)?)
            }
            format => (format, self.integers(starts.len(), starts.iter().copied())?),
        };
        let mut second = if self.is_wide {
            self.integers(entries, indices.iter().map(|&index| index as usize))?
        } else {
            if self.base == 1 {
                indices.iter_mut().for_each(|index| *index += 1);
            }
            OwnInts::Narrow(indices)
        };
        let ints = [first.ints(), first.ints().skip(usize::from(!matches!(format, Format::Coo { .. }))), second.ints()];
        // SAFETY: the arrays have that format, and the matrix keeps them.
        let matrix = unsafe { Matrix::new(format, self.base, blocks, ints, values.as_mut_ptr()) };
        Ok(Matrix { own: Some(([first, second], values)), ..matrix })
    }
}

/// Without a format it keeps the source's.
///
/// # Safety
/// The caller's promise.
pub unsafe fn convert(
    source: *mut Handle,
    format: Result<Option<Format>>,
    operation: c_int,
    result: *mut *mut Handle,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        typed!(Marked::get(source).ok_or(MISSING)?, matrix => publish(result, || {
            let style = Style { format: format?.unwrap_or(matrix.format), ..Style::of(matrix) };
            let form = Form::new(operation, Description::GENERAL, matrix)?.transposed_if(style.is_by_columns());
            style.store(ctx(), matrix.csr(ctx(), form)?)
        }))
    }
}

/// Takes the entries that are not zero, from the part that the description names.
///
/// # Safety
/// The caller's promise.
pub unsafe fn from_dense<T: Element, I>(
    [rows, cols]: [isize; 2],
    given: Dense<*const T>,
    base: c_int,
    description: Description,
    format: Result<Format>,
    result: *mut *mut Handle,
) -> Result {
    // SAFETY: the caller's promise. Only the shape of the matrix without arrays is asked for.
    unsafe {
        publish(result, || {
            let (shape, style) = (
                [size(rows)?, size(cols)?],
                Style { format: format?, base: base_of(base)?, is_wide: size_of::<I>() == 8 },
            );
            check_shape(shape[0], shape[1]).map_err(status)?;
            let empty = Matrix::<T>::new(
                Format::Coo { entries: 0 },
                0,
                shape,
                [Ints::new(std::ptr::null::<i32>()); 3],
                std::ptr::null_mut(),
            );
            let (given, form) = (dense(given, shape)?, Form::new(SPARSE_OPERATION_NON_TRANSPOSE, description, &empty)?);
            let entry = |row: usize, col: usize| match row == col {
                true if form.is_unit => T::ONE,
                false if !form.sides[usize::from(row < col)] => T::ZERO,
                _ => given.get(row, col),
            };
            let shape = Form::PLAIN.transposed_if(style.is_by_columns()).shape(&empty);
            let lines =
                Csr::from_sums(ctx().for_bytes(shape[0] * shape[1] * size_of::<T>()), shape, 0, |line, sum, _| {
                    let entries = (0..shape[1])
                        .map(|at| (at, if style.is_by_columns() { entry(at, line) } else { entry(line, at) }));
                    sum.extend(entries.filter(|&(_, value)| value != T::ZERO));
                });
            style.store(ctx(), lines.map_err(status)?)
        })
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn to_dense<T: Element>(source: *mut Handle, description: Description, target: Dense<*mut T>) -> Result {
    // SAFETY: the caller's promise.
    let (matrix, form) = unsafe { operand::<T>((SPARSE_OPERATION_NON_TRANSPOSE, source, description))? };
    // SAFETY: the caller's promise.
    let (mut target, rows) = (unsafe { dense_mut(target, matrix.shape())? }, matrix.rows(ctx(), form)?);
    target.fill(T::ZERO);
    (0..target.rows()).for_each(|row| rows.view().iter_row(row).for_each(|(col, value)| target[(row, col)] += value));
    Ok(())
}
