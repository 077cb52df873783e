//! Gathers strongly coupled nodes into aggregates.

use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Real;
use crate::sparse::pass::sweep;
use crate::sparse::{Csr, Error};

/// The aggregate of a node that has none.
pub const NONE: u32 = u32::MAX;

/// Tells strong couplings from weak ones, in a way that no scaling of the unknowns changes.
pub struct Strength<'a, T> {
    pub matrix: &'a Csr<T>,
    /// One over the root of each diagonal entry's size.
    pub scales: &'a [T],
    pub threshold: T,
    /// The least strength that counts as strong in each row. It is never zero.
    pub bars: Vec<T>,
}

impl<'a, T: Real> Strength<'a, T> {
    pub fn new(ctx: Ctx, matrix: &'a Csr<T>, scales: &'a [T], threshold: T) -> Result<Self, Error> {
        let (strength, mut bars) = (Self { matrix, scales, threshold, bars: Vec::new() }, zeroed(matrix.rows())?);
        sweep(ctx.for_bytes(matrix.bytes()), matrix.rows(), [&mut bars], &mut [], &|rows, [bars], _| {
            for (bar, row) in bars.iter_mut().zip(rows) {
                let strongest =
                    matrix.iter_row(row).fold(T::ZERO, |most, (col, value)| match strength.of(col, value) {
                        strength if strength > most && col != row => strength,
                        _ => most,
                    });
                *bar = (threshold * strongest).max(T::MIN_POSITIVE);
            }
        });
        Ok(Self { bars, ..strength })
    }

    #[inline]
    pub fn of(&self, col: usize, value: T) -> T {
        value.abs() * self.scales[col]
    }

    /// Each strong neighbour of a row, with its strength.
    fn neighbours(&self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone {
        let bar = self.bars[row];
        let couplings = self.matrix.iter_row(row).map(move |(col, value)| (col, self.of(col, value)));
        couplings.filter(move |&(col, strength)| col != row && strength >= bar)
    }

    /// The aggregate of each node, and how many aggregates there are. A node without neighbours is left to the smoother.
    pub fn aggregates(&self, ctx: Ctx) -> Result<(Vec<u32>, usize), Error> {
        let nodes = self.matrix.rows();
        let (mut cores, mut count) = (zeroed::<u32>(nodes)?, 0);
        cores.fill(NONE);
        // A node whose whole neighbourhood is free founds an aggregate with it. Only in this order do they tile a grid.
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
        sweep(ctx.for_bytes(self.matrix.bytes()), nodes, [&mut all], &mut [], &|nodes, [all], _| {
            for (node, aggregate) in nodes.zip(all) {
                *aggregate = cores[node];
                if *aggregate == NONE {
                    let taken = self.neighbours(node).filter(|&(other, _)| cores[other] != NONE);
                    let strongest = taken.reduce(|best, next| if next.1 > best.1 { next } else { best });
                    *aggregate = strongest.map_or(NONE, |(other, _)| cores[other]);
                }
            }
        });
        Ok((all, count as usize))
    }
}
