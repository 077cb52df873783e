//! Runs a recurrence over the rows of a matrix on several threads, with the very arithmetic of the plain loop.
//!
//! A row's *level* is the length of the longest chain of earlier rows that it is coupled to. Rows are cut into bands by
//! their number, and into lanes by their level. A tile, where a band meets a lane, then waits only for earlier bands
//! and lanes. So the tiles on one antidiagonal are independent.

use std::ops::Range;

use super::{Error, Rows};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Scalar;

const LANES_A_THREAD: usize = 6;

/// Runs of consecutive rows, in ascending order.
type Tile = Vec<Range<u32>>;

/// The tiles of each antidiagonal.
#[derive(Debug)]
pub struct Wavefront(Vec<Vec<Tile>>);

impl Wavefront {
    /// Two rows are coupled if either has an entry in the other's column.
    pub fn new<T: Scalar>(ctx: Ctx, matrix: Rows<T>) -> Result<Self, Error> {
        let (order, ctx) = (matrix.rows(), ctx.for_bytes(matrix.bytes() / 8));
        let lanes = LANES_A_THREAD * ctx.threads();
        let bands = (2 * matrix.bytes() / ctx.limits().thread_bytes.max(1) / lanes).min(8 * lanes);
        if ctx.threads() == 1 || bands < 4 {
            return Ok(Self(vec![vec![std::iter::once(0..order as u32).collect()]]));
        }
        let (mut levels, mut highest) = (zeroed::<u32>(order)?, 0);
        for row in 0..order {
            let earlier = matrix.iter_row(row).filter(|&(col, _)| col < row);
            let level = earlier.fold(levels[row], |level, (col, _)| level.max(levels[col] + 1));
            (levels[row], highest) = (level, highest.max(level));
            matrix.iter_row(row).filter(|&(col, _)| col > row).for_each(|(col, _)| levels[col] = levels[col].max(level + 1));
        }
        let (height, width) = (order.div_ceil(bands), highest / lanes as u32 + 1);
        let mut grid = vec![vec![Tile::new(); lanes]; bands];
        ctx.for_each(grid.iter_mut().zip(levels.chunks(height)).enumerate(), |(band, (tiles, levels))| {
            for (row, level) in ((band * height) as u32..).zip(levels) {
                let tile = &mut tiles[(level / width) as usize];
                match tile.last_mut() {
                    Some(run) if run.end == row => run.end += 1,
                    _ => tile.push(row..row + 1),
                }
            }
        });
        let mut steps = vec![Vec::new(); bands + lanes];
        for (band, tiles) in grid.into_iter().enumerate() {
            tiles.into_iter().enumerate().filter(|(_, tile)| !tile.is_empty()).for_each(|(lane, tile)| steps[band + lane].push(tile));
        }
        Ok(Self(steps))
    }

    /// Gives `work` every row, in runs, each after the earlier rows that it is coupled to. It must go up through a run.
    pub fn forwards(&self, ctx: Ctx, work: &(dyn Fn(Range<usize>) + Sync)) {
        for tiles in &self.0 {
            ctx.for_each_index(tiles.len(), |tile| tiles[tile].iter().for_each(|run| work(run.start as usize..run.end as usize)));
        }
    }

    /// The same from the last row to the first. `work` must go down through a run.
    pub fn backwards(&self, ctx: Ctx, work: &(dyn Fn(Range<usize>) + Sync)) {
        for tiles in self.0.iter().rev() {
            ctx.for_each_index(tiles.len(), |tile| {
                tiles[tile].iter().rev().for_each(|run| work(run.start as usize..run.end as usize));
            });
        }
    }
}
