//! Builds a matrix from entries in any order. Duplicates are summed, in the order in which they were given.

use super::csr::check_shape;
use super::{Csr, Error};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Scalar;

/// Entries as they were given.
#[derive(Clone, Debug)]
pub struct Triplets<T> {
    shape: [usize; 2],
    places: Vec<[u32; 2]>,
    values: Vec<T>,
}

/// Where each given entry went, so that new values can follow. Entries that came in order need no list.
#[derive(Clone, Debug, Default)]
pub struct Placement(Option<Vec<usize>>);

/// `index` counted from zero, if it names one of `count` rows or columns that count from `base`.
pub(super) fn checked(what: &str, index: i64, base: i64, count: usize, entry: usize) -> Result<u32, Error> {
    match index.checked_sub(base).and_then(|index| usize::try_from(index).ok()) {
        Some(index) if index < count => Ok(index as u32),
        _ => {
            let (entry, last) = (entry as i64 + base, count as i64 + base - 1);
            Err(Error::BadIndex(format!("entry {entry} has {what} index {index}, outside {base} to {last}")))
        }
    }
}

impl<T: Scalar> Triplets<T> {
    pub fn new(rows: usize, cols: usize) -> Result<Self, Error> {
        check_shape(rows, cols)?;
        Ok(Self { shape: [rows, cols], places: Vec::new(), values: Vec::new() })
    }

    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub fn push(&mut self, row: usize, col: usize, value: T) -> Result<(), Error> {
        self.extend(0, [(row as i64, col as i64, value)])
    }

    /// Adds all of `entries`, whose indices count from `base`, or none.
    pub fn extend<I: Into<i64>>(
        &mut self,
        base: i64,
        entries: impl IntoIterator<Item = (I, I, T)>,
    ) -> Result<(), Error> {
        let ([rows, cols], before) = (self.shape, self.values.len());
        let added = entries.into_iter().enumerate().try_for_each(|(entry, (row, col, value))| {
            let place =
                [checked("row", row.into(), base, rows, entry)?, checked("column", col.into(), base, cols, entry)?];
            self.places.try_reserve(1)?;
            self.values.try_reserve(1)?;
            self.places.push(place);
            self.values.push(value);
            Ok(())
        });
        if added.is_err() {
            self.places.truncate(before);
            self.values.truncate(before);
        }
        added
    }

    pub fn assemble(&self) -> Result<(Csr<T>, Placement), Error> {
        let [rows, cols] = self.shape;
        let mut ends = zeroed::<usize>(rows + 1)?;
        self.places.iter().for_each(|&[row, _]| ends[row as usize + 1] += 1);
        (0..rows).for_each(|row| ends[row + 1] += ends[row]);
        let mut order = zeroed::<usize>(self.places.len())?;
        for (given, &[row, _]) in self.places.iter().enumerate() {
            order[ends[row as usize]] = given;
            ends[row as usize] += 1;
        }

        let (mut slots, mut first, mut stored) = (zeroed::<usize>(order.len())?, 0, 0);
        let mut matrix = Csr::with_lengths(rows, cols, |row| {
            let (members, before) = (&mut order[first..ends[row]], stored);
            members.sort_unstable_by_key(|&given| self.places[given][1]);
            for duplicates in members.chunk_by(|&a, &b| self.places[a] == self.places[b]) {
                duplicates.iter().for_each(|&given| slots[given] = stored);
                stored += 1;
            }
            first = ends[row];
            stored - before
        })?;
        slots.iter().zip(&self.places).for_each(|(&slot, &[_, col])| matrix.columns[slot] = col);
        let is_in_order = slots.iter().enumerate().all(|(given, &slot)| given == slot);
        let placement = Placement((!is_in_order).then_some(slots));
        placement.fill(&mut matrix, &self.values);
        Ok((matrix, placement))
    }
}

impl Placement {
    /// How many entries `matrix` was given.
    pub fn given<T: Scalar>(&self, matrix: &Csr<T>) -> usize {
        self.0.as_ref().map_or(matrix.entries(), Vec::len)
    }

    /// Replaces the values of `matrix` with `values`, which are in the order of the given entries.
    pub fn fill<T: Scalar>(&self, matrix: &mut Csr<T>, values: &[T]) {
        let Some(slots) = &self.0 else { return matrix.values.copy_from_slice(values) };
        matrix.values.fill(T::ZERO);
        slots.iter().zip(values).for_each(|(&slot, &value)| matrix.values[slot] += value);
    }
}

impl<T: Scalar> Csr<T> {
    /// How many entries the `starts` of someone's rows promise, once checked.
    pub fn promised_entries<I: Copy + Into<i64>>(starts: &[I], base: i64) -> Result<usize, Error> {
        let start = |row: usize| -> i64 { starts[row].into() };
        if start(0) != base {
            return Err(Error::BadIndex(format!("the first row starts at {}, but the base is {base}", start(0))));
        }
        match (1..starts.len()).find(|&row| start(row) < start(row - 1)) {
            Some(end) => Err(Error::BadIndex(format!("row {} ends before it starts", end as i64 - 1 + base))),
            None => Ok((start(starts.len() - 1) - base) as usize),
        }
    }

    /// Copies compressed rows whose indices count from `base`, and may be out of order or repeated within a row.
    pub fn from_arrays<I: Copy + Into<i64> + Sync>(
        ctx: Ctx,
        cols: usize,
        (starts, columns, values): (&[I], &[I], &[T]),
        base: i64,
    ) -> Result<(Self, Placement), Error> {
        assert!(Self::promised_entries(starts, base)? == values.len() && columns.len() == values.len());
        let (rows, start) = (starts.len() - 1, |row: usize| (starts[row].into() - base) as usize);
        let mut matrix = Self::with_lengths(rows, cols, |row| start(row + 1) - start(row))?;
        matrix.fill_shares(ctx.for_bytes(matrix.bytes()), |rows, starts, our_columns, our_values| {
            let entries = starts[rows.start]..starts[rows.end];
            our_values.copy_from_slice(&values[entries.clone()]);
            for (col, entry) in our_columns.iter_mut().zip(entries) {
                *col = checked("column", columns[entry].into(), base, cols, entry)?;
            }
            Ok(())
        })?;
        if (0..rows).all(|row| matrix.row(row).0.is_sorted_by(|a, b| a < b)) {
            return Ok((matrix, Placement::default()));
        }
        let mut places = Vec::new();
        places.try_reserve_exact(values.len())?;
        (0..rows).for_each(|row| places.extend(matrix.row(row).0.iter().map(|&col| [row as u32, col])));
        Triplets { shape: [rows, cols], places, values: matrix.values }.assemble()
    }
}
