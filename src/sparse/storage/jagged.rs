//! Jagged diagonals: the first entries of all rows, then the second ones, and so on, with the longest rows first.
//!
//! There is no padding and no short loop, which suits short rows of uneven length. Rows are sorted only within
//! a piece, so that x and y stay in cache.

use std::cmp::Reverse;

use crate::kernel::SparseRows;
use crate::machine::zeroed;
use crate::matrix::Real;
use crate::sparse::Error;
use crate::sparse::pass::PIECE;

/// One piece of rows.
#[derive(Debug)]
pub struct Jagged<T> {
    /// The rows by falling length.
    order: Vec<u16>,
    /// How many rows reach each diagonal.
    lengths: Vec<u16>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Real> Jagged<T> {
    pub fn new(SparseRows { starts, columns, values }: SparseRows<T>) -> Result<Self, Error> {
        let (rows, len) = (starts.len() - 1, |row: &u16| starts[*row as usize + 1] - starts[*row as usize]);
        let mut order: Vec<u16> = (0..rows as u16).collect();
        order.sort_by_key(|row| Reverse(len(row)));
        let (entries, mut filled) = (starts[rows] - starts[0], 0);
        let lengths = zeroed(len(&order[0]))?;
        let mut piece = Self { order, lengths, columns: zeroed(entries)?, values: zeroed(entries)? };
        for (diagonal, length) in piece.lengths.iter_mut().enumerate() {
            for row in piece.order.iter().take_while(|row| len(row) > diagonal) {
                let entry = starts[*row as usize] + diagonal;
                (piece.columns[filled], piece.values[filled]) = (columns[entry], values[entry]);
                filled += 1;
                *length += 1;
            }
        }
        Ok(piece)
    }

    pub fn multiply(&self, y: &mut [T], x: &[T]) {
        let (mut sums, mut first) = ([T::ZERO; PIECE], 0);
        for &length in &self.lengths {
            let entries = first..first + length as usize;
            first = entries.end;
            for ((sum, &col), &value) in sums.iter_mut().zip(&self.columns[entries.clone()]).zip(&self.values[entries])
            {
                *sum += value * x[col as usize];
            }
        }
        self.order.iter().zip(&sums).for_each(|(&row, &sum)| y[row as usize] = sum);
    }
}
