//! Runs a recurrence over the rows of a matrix on several threads, with the very arithmetic of the plain loop.
//!
//! A row's *level* is the length of the longest chain of earlier rows that it is coupled to. Rows are cut into bands by
//! their number, and into lanes by their level. A tile, where a band meets a lane, then waits only for earlier bands
//! and lanes. So each thread takes the next band, and follows the thread of the band before it from lane to lane.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Error, Rows};
use crate::context::Ctx;
use crate::machine::team::Backoff;
use crate::machine::zeroed;
use crate::matrix::Scalar;

const LANES_A_THREAD: usize = 6;

/// Runs of consecutive rows, in ascending order.
type Tile = Vec<Range<u32>>;

/// How many tiles of a band are done. It has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
struct Progress(AtomicUsize);

/// The tiles of each band.
#[derive(Debug)]
pub struct Wavefront(Vec<Vec<Tile>>);

impl Wavefront {
    /// Two rows are coupled if either has an entry in the other's column.
    pub fn new<T: Scalar>(ctx: Ctx, matrix: Rows<T>) -> Result<Self, Error> {
        let (order, ctx) = (matrix.rows(), ctx.for_bytes(matrix.bytes() / 2));
        let lanes = LANES_A_THREAD * ctx.threads();
        let bands = (16 * matrix.bytes() / ctx.limits().thread_bytes.max(1) / lanes).min(16 * lanes);
        if ctx.threads() == 1 || bands < 4 {
            return Ok(Self(vec![vec![std::iter::once(0..order as u32).collect()]]));
        }
        let (mut levels, mut highest) = (zeroed::<u32>(order)?, 0);
        for row in 0..order {
            let earlier = matrix.iter_row(row).filter(|&(col, _)| col < row);
            let level = earlier.fold(levels[row], |level, (col, _)| level.max(levels[col] + 1));
            (levels[row], highest) = (level, highest.max(level));
            matrix
                .iter_row(row)
                .filter(|&(col, _)| col > row)
                .for_each(|(col, _)| levels[col] = levels[col].max(level + 1));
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
        Ok(Self(grid))
    }

    /// Calls `visit(band, lane)` after it has returned for all tiles that have neither number greater.
    fn follow(&self, ctx: Ctx, visit: &(dyn Fn(usize, usize) + Sync)) {
        let (bands, lanes) = (self.0.len(), self.0[0].len());
        if bands == 1 {
            return visit(0, 0);
        }
        let (next, progress) = (AtomicUsize::new(0), Vec::from_iter((0..bands).map(|_| Progress::default())));
        // A band is claimed only by a thread that is at work, so no one waits for a thread that may not come.
        ctx.with_threads(ctx.threads().min(lanes / LANES_A_THREAD)).together(|_| {
            while let band = next.fetch_add(1, Relaxed)
                && band < bands
            {
                for lane in 0..lanes {
                    let mut backoff = Backoff::default();
                    while band > 0 && progress[band - 1].0.load(Acquire) <= lane {
                        backoff.pause();
                    }
                    visit(band, lane);
                    progress[band].0.store(lane + 1, Release);
                }
            }
        });
    }

    /// Gives `work` every row, in runs, each after the earlier rows that it is coupled to. It must go up through a run.
    pub fn forwards(&self, ctx: Ctx, work: &(dyn Fn(Range<usize>) + Sync)) {
        self.follow(ctx, &|band, lane| {
            self.0[band][lane].iter().for_each(|run| work(run.start as usize..run.end as usize))
        });
    }

    /// The same from the last row to the first. `work` must go down through a run.
    pub fn backwards(&self, ctx: Ctx, work: &(dyn Fn(Range<usize>) + Sync)) {
        self.follow(ctx, &|band, lane| {
            let tiles = &self.0[self.0.len() - 1 - band];
            tiles[tiles.len() - 1 - lane].iter().rev().for_each(|run| work(run.start as usize..run.end as usize));
        });
    }
}
