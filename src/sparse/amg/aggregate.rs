//! Gathers strongly coupled nodes into aggregates.

use crate::machine::zeroed;
use crate::matrix::Real;
use crate::sparse::{Csr, Error};

/// The aggregate of a node that has none.
pub const NONE: u32 = u32::MAX;

/// Tells strong couplings from weak ones, in a way that no scaling of the unknowns changes.
#[derive(Clone, Copy)]
pub struct Strength<'a, T> {
    pub matrix: &'a Csr<T>,
    /// One over the root of each diagonal entry's size.
    pub scales: &'a [T],
    pub threshold: T,
}

impl<T: Real> Strength<'_, T> {
    #[inline]
    pub fn of(self, col: usize, value: T) -> T {
        value.abs() * self.scales[col]
    }

    /// The least strength that counts as strong in a row. It is never zero.
    #[inline]
    pub fn bar(self, row: usize) -> T {
        let strongest = self.matrix.iter_row(row).fold(T::ZERO, |most, (col, value)| match self.of(col, value) {
            strength if strength > most && col != row => strength,
            _ => most,
        });
        (self.threshold * strongest).max(T::MIN_POSITIVE)
    }

    /// Each strong neighbour of a row, with its strength.
    fn neighbours(self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone {
        let bar = self.bar(row);
        let couplings = self.matrix.iter_row(row).map(move |(col, value)| (col, self.of(col, value)));
        couplings.filter(move |&(col, strength)| col != row && strength >= bar)
    }

    /// The aggregate of each node, and how many aggregates there are. A node without neighbours is left to the smoother.
    pub fn aggregates(self) -> Result<(Vec<u32>, usize), Error> {
        let nodes = self.matrix.rows();
        let (mut cores, mut count) = (zeroed::<u32>(nodes)?, 0);
        cores.fill(NONE);
        // A node whose whole neighbourhood is free founds an aggregate with it.
        for node in 0..nodes {
            if cores[node] == NONE {
                let neighbours = self.neighbours(node);
                if neighbours.clone().all(|(other, _)| cores[other] == NONE) && neighbours.clone().next().is_some() {
                    neighbours.for_each(|(other, _)| cores[other] = count);
                    cores[node] = count;
                    count += 1;
                }
            }
        }
        // Any other node was stopped by a neighbour in an aggregate, and joins the strongest such.
        let mut all = zeroed::<u32>(nodes)?;
        for (node, aggregate) in all.iter_mut().enumerate() {
            *aggregate = cores[node];
            if *aggregate == NONE {
                let taken = self.neighbours(node).filter(|&(other, _)| cores[other] != NONE);
                let strongest = taken.reduce(|best, next| if next.1 > best.1 { next } else { best });
                *aggregate = strongest.map_or(NONE, |(other, _)| cores[other]);
            }
        }
        Ok((all, count as usize))
    }
}
