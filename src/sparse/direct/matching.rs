//! Matches rows with columns so that the product of the matched entries is greatest (Duff and Koster, 2001).
//!
//! An entry costs the logarithm of how much smaller it is than its row's largest. Each row that a greedy start leaves
//! over finds the cheapest alternating path to a free column, by Dijkstra's method.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::{Real, Scalar};
use crate::sparse::{Csr, Error};

const FREE: u32 = u32::MAX;
/// The diagonal counts as this many times larger, because leaving it costs fill.
const DIAGONAL_FAVOUR: f64 = 16.0;
/// Along a long chain the dual variables grow without bound, and scaling by them would do harm.
const LARGEST_DUAL: f64 = 30.0;

pub struct Matching {
    /// The column of each row. Rows that have none get the columns that are left.
    pub cols: Vec<u32>,
    pub is_complete: bool,
    /// Factors for the rows and the columns that make the matched entries about 1, and none larger.
    pub scales: Option<[Vec<f64>; 2]>,
}

struct Search<'a> {
    costs: &'a Csr<f64>,
    col_of: Vec<u32>,
    row_of: Vec<u32>,
    /// An entry's cost is at least the sum of its two duals, and equals it if the entry is matched.
    row_duals: Vec<f64>,
    col_duals: Vec<f64>,
    /// A column that a search reached in vain is of no use to later ones, and keeps a distance of minus infinity.
    distances: Vec<f64>,
    reached_from: Vec<u32>,
}

fn filled<X: crate::matrix::Plain>(len: usize, value: X) -> Result<Vec<X>, Error> {
    let mut values = zeroed(len)?;
    values.fill(value);
    Ok(values)
}

impl Matching {
    pub fn new<T: Scalar>(ctx: Ctx, matrix: &Csr<T>) -> Result<Self, Error> {
        let order = matrix.rows();
        let size =
            |row, col, value: T| value.abs1().to_f64().ln() + if row == col { DIAGONAL_FAVOUR.ln() } else { 0.0 };
        let mut costs = matrix.map(ctx, size)?;
        let mut largest = zeroed::<f64>(order)?;
        for (row, largest) in largest.iter_mut().enumerate() {
            let costs = &mut costs.values[costs.starts[row]..costs.starts[row + 1]];
            *largest = costs.iter().copied().fold(f64::MIN_POSITIVE.ln(), f64::max);
            costs.iter_mut().for_each(|cost| *cost = *largest - *cost);
        }
        let mut search = Search::greedy(&costs)?;
        let mut is_complete = true;
        for row in 0..order {
            is_complete &= search.col_of[row] != FREE || search.augment(row);
        }
        let Search { mut col_of, row_of, row_duals, col_duals, .. } = search;
        let left_over = (0..order as u32).filter(|&col| row_of[col as usize] == FREE);
        col_of.iter_mut().filter(|col| **col == FREE).zip(left_over).for_each(|(col, free)| *col = free);

        let is_tame = is_complete && row_duals.iter().all(|dual| dual.abs() < LARGEST_DUAL);
        let rows = row_duals.iter().zip(largest).map(|(dual, largest)| (dual - largest).exp());
        let scales = is_tame.then(|| [rows.collect(), col_duals.iter().map(|dual| dual.exp()).collect()]);
        Ok(Self { cols: col_of, is_complete, scales })
    }

    /// For a symmetric matrix: cuts the matching's cycles into pairs, which make good pivots of order two.
    ///
    /// Gives each unknown's partner, or itself (Duff and Pralet, 2005).
    pub fn partners<T: Scalar>(&self, matrix: &Csr<T>) -> Result<Vec<u32>, Error> {
        let (mut partners, mut cycle) = (filled(self.cols.len(), FREE)?, Vec::new());
        for first in 0..partners.len() {
            cycle.clear();
            let mut member = first;
            while partners[member] == FREE {
                partners[member] = member as u32;
                cycle.push(member);
                member = self.cols[member] as usize;
            }
            // An odd cycle leaves out the unknown that does best alone.
            let diagonal = |place: &usize| matrix.get(cycle[*place], cycle[*place]).abs1().to_f64();
            let best = (0..cycle.len()).max_by(|one, other| diagonal(one).total_cmp(&diagonal(other)));
            if let Some(best) = best.filter(|_| cycle.len() % 2 == 1) {
                cycle.rotate_left(best + 1);
            }
            for &[one, other] in cycle.as_chunks().0.iter().filter(|&&[one, other]| matrix.get(one, other) != T::ZERO) {
                (partners[one], partners[other]) = (other as u32, one as u32);
            }
        }
        Ok(partners)
    }
}

impl<'a> Search<'a> {
    fn greedy(costs: &'a Csr<f64>) -> Result<Self, Error> {
        let order = costs.rows();
        let mut search = Self {
            costs,
            col_of: filled(order, FREE)?,
            row_of: filled(order, FREE)?,
            row_duals: zeroed(order)?,
            col_duals: filled(order, f64::MAX)?,
            distances: filled(order, f64::INFINITY)?,
            reached_from: zeroed(order)?,
        };
        for (&col, &cost) in costs.columns.iter().zip(&costs.values) {
            search.col_duals[col as usize] = search.col_duals[col as usize].min(cost);
        }
        for row in 0..order {
            let reduced = || costs.iter_row(row).map(|(col, cost)| (col, cost - search.col_duals[col]));
            let least = reduced().fold(f64::MAX, |least, (_, cost)| least.min(cost));
            let best = reduced().find(|&(col, cost)| cost == least && search.row_of[col] == FREE);
            search.row_duals[row] = least;
            if let Some((col, _)) = best {
                (search.col_of[row], search.row_of[col]) = (col as u32, row as u32);
            }
        }
        Ok(search)
    }

    /// Matches `root`, or gives false if no path leads from it to a free column.
    fn augment(&mut self, root: usize) -> bool {
        let (mut heap, mut touched, mut settled) = (BinaryHeap::new(), Vec::new(), Vec::new());
        let (mut row, mut so_far, mut end, mut shortest) = (root, 0.0, None, f64::INFINITY);
        loop {
            for (col, cost) in self.costs.iter_row(row) {
                let distance = so_far + (cost - self.row_duals[row] - self.col_duals[col]).max(0.0);
                if cost.is_finite() && distance < self.distances[col].min(shortest) {
                    touched.push(col);
                    (self.distances[col], self.reached_from[col]) = (distance, row as u32);
                    if self.row_of[col] == FREE {
                        (end, shortest) = (Some(col), distance);
                    } else {
                        // The bits of numbers that are not negative have their order.
                        heap.push(Reverse((distance.to_bits(), col)));
                    }
                }
            }
            let mut nearest = std::iter::from_fn(|| heap.pop()).map(|Reverse((bits, col))| (f64::from_bits(bits), col));
            match nearest.find(|&(distance, col)| distance == self.distances[col]) {
                Some((distance, col)) if distance < shortest => {
                    settled.push(col);
                    (row, so_far) = (self.row_of[col] as usize, distance);
                }
                _ => break,
            }
        }
        let Some(mut col) = end else {
            touched.into_iter().for_each(|col| self.distances[col] = f64::NEG_INFINITY);
            return false;
        };
        self.row_duals[root] += shortest;
        for col in settled {
            self.row_duals[self.row_of[col] as usize] += shortest - self.distances[col];
            self.col_duals[col] -= shortest - self.distances[col];
        }
        touched.into_iter().for_each(|col| self.distances[col] = f64::INFINITY);
        while col != FREE as usize {
            self.row_of[col] = self.reached_from[col];
            col = std::mem::replace(&mut self.col_of[self.reached_from[col] as usize], col as u32) as usize;
        }
        true
    }
}
