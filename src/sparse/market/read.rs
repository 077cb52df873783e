//! Whole matrices, vectors and summaries from files. Errors do not name the file, which the caller knows.

use std::ops::Range;

use super::{Entry, Header, Reader};
use crate::blas::level1::nrm2;
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::{C64, Scalar, VecRef};
use crate::sparse::{Csr, Error, Triplets};

/// A matrix takes memory for each row and column, so it may have only this many more of either than entries.
const MOST_EMPTY: u64 = 1 << 22;

fn narrowed<T: Scalar>(value: C64) -> Result<T, Error> {
    let rounded = T::narrowed(value);
    if value.im != 0.0 && !T::IS_COMPLEX {
        Err(Error::BadFile("the value is complex, and a real one is needed here".into()))
    } else if value.is_finite() && !rounded.widened().is_finite() {
        Err(Error::BadFile(format!(
            "{:e} is too large for single precision",
            if value.re.abs() < value.im.abs() { value.im } else { value.re }
        )))
    } else {
        Ok(rounded)
    }
}

pub fn read_matrix<T: Scalar>(reader: Reader) -> Result<Csr<T>, Error> {
    let rows = reader.header().rows;
    read_rows(reader, 0..rows)
}

/// Keeps only `rows`, with all their columns.
pub fn read_rows<T: Scalar>(reader: Reader, rows: Range<usize>) -> Result<Csr<T>, Error> {
    let header = reader.header();
    let mut triplets = Triplets::new(rows.len(), header.cols)?;
    reader.for_each(rows.clone(), &mut |Entry { row, col, value }| match narrowed(value)? {
        value if header.is_array && value == T::ZERO => Ok(()),
        value => triplets.push(row as usize - rows.start, col as usize, value),
    })?;
    let Header { rows, cols, listed, .. } = header;
    if rows.max(cols) as u64 > 2 * listed + MOST_EMPTY {
        return Err(Error::BadFile(format!(
            "the matrix is {rows} by {cols} with {listed} entries, past the limit of {MOST_EMPTY} empty rows or columns"
        )));
    }
    Ok(triplets.assemble()?.0)
}

/// Some `rows` of up to `most` vectors of length `len`, one vector after the other. A single vector may be a row.
pub fn read_columns<T: Scalar>(reader: Reader, len: usize, most: usize, rows: Range<usize>) -> Result<Vec<T>, Error> {
    let header = reader.header();
    let is_row = header.rows == 1 && header.cols == len;
    let count = if is_row { 1 } else { header.cols };
    if !is_row && (header.rows != len || !(1..=most).contains(&count)) {
        let wanted = if most == 1 { "1".into() } else { format!("at most {most}") };
        return Err(Error::BadFile(format!("it is {} by {}, but must be {len} by {wanted}", header.rows, header.cols)));
    }
    let mut values = zeroed::<T>(rows.len() * count)?;
    reader.for_each(0..header.rows, &mut |Entry { row, col, value }| {
        let (row, col, value) = if is_row { (col, row, narrowed(value)?) } else { (row, col, narrowed(value)?) };
        if rows.contains(&(row as usize)) {
            values[col as usize * rows.len() + row as usize - rows.start] += value;
        }
        Ok(())
    })?;
    Ok(values)
}

/// What a file holds, once symmetry is spelled out and duplicates are summed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub header: Header,
    /// Listed zeros included. An array stores every place.
    pub stored: usize,
    pub nonzeros: usize,
    pub frobenius: f64,
    /// Missing entries included.
    pub zero_diagonal: usize,
}

/// Takes any shape and field, in memory that follows the entries alone.
pub fn summarise(ctx: Ctx, reader: Reader) -> Result<Summary, Error> {
    let (header, mut entries) = (reader.header(), Vec::new());
    reader.for_each(0..header.rows, &mut |entry| {
        entries.try_reserve(1)?;
        entries.push(entry);
        Ok(())
    })?;
    entries.sort_unstable_by_key(|entry| (entry.row, entry.col));
    entries.dedup_by(|later, kept| {
        let is_duplicate = (later.row, later.col) == (kept.row, kept.col);
        kept.value += if is_duplicate { later.value } else { C64::ZERO };
        is_duplicate
    });
    let stored = if header.is_array { header.rows * header.cols } else { entries.len() };
    entries.retain(|entry| entry.value != C64::ZERO);
    let zero_diagonal = header.rows.min(header.cols) - entries.iter().filter(|entry| entry.row == entry.col).count();
    let mut sizes = zeroed(entries.len())?;
    sizes.iter_mut().zip(&entries).for_each(|(size, entry)| *size = entry.value.norm());
    Ok(Summary {
        header,
        stored,
        nonzeros: sizes.len(),
        frobenius: nrm2(ctx, VecRef::from_slice(&sizes)),
        zero_diagonal,
    })
}
