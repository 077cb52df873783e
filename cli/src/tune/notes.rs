//! What a run measured and how far it got. It is kept beside the database, which every process must parse.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tenon::tuning::Shape;

use super::Case;
use super::search::Point;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// Present until the run ends.
    pub progress: Option<Progress>,
    /// Where the search of the next larger size starts, by kind of call.
    pub starts: BTreeMap<String, Start>,
    /// The profile before the run's searches, as a database.
    pub baseline: String,
    pub block_speeds: Option<BlockSpeeds>,
    pub partitions: Vec<PartitionMap>,
    pub comparisons: Vec<Comparison>,
    pub timings: Vec<Timing>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// A run resumes only one that was asked for the same.
    pub request: String,
    /// One core's speed, from which the list of steps is made.
    pub core_gflops: f64,
    pub steps_done: usize,
    pub steps_skipped: usize,
    pub seconds_spent: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Start {
    pub point: Point,
    pub cores: usize,
    pub gpus: usize,
}

/// Values on a grid, row by row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    pub rows: Vec<usize>,
    pub cols: Vec<usize>,
    pub gflops: Vec<f64>,
}

/// One core's speed on blocks of a product.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlockSpeeds {
    /// By m and n, with k = `depth`.
    pub by_face: Grid,
    pub depth: usize,
    /// By k, for the best m and n.
    pub by_depth: Grid,
    /// For each cell of `by_face`; empty without counters.
    pub misses_per_megaflop: Vec<f64>,
    pub good_min: Shape,
    /// `None` where the largest block tried is still good.
    pub good_max: [Option<usize>; 3],
}

/// A product's speed by its numbers of blocks along two axes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionMap {
    pub case: Case,
    pub axes: [usize; 2],
    pub grid: Grid,
    /// What the partitioner chooses by itself.
    pub planned: [usize; 3],
    pub planned_gflops: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub case: Case,
    pub default_gflops: f64,
    pub tuned_gflops: f64,
    pub setting: String,
}

/// A sample for the fitted model: the least of several timings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub case: Case,
    pub cores: usize,
    /// Their names.
    pub gpus: Vec<String>,
    pub seconds: f64,
}

impl Notes {
    pub fn add_timing(&mut self, new: Timing) {
        let is_same =
            |old: &&mut Timing| old.case.is_same_call(&new.case) && (old.cores, &old.gpus) == (new.cores, &new.gpus);
        match self.timings.iter_mut().find(is_same) {
            Some(old) => old.seconds = old.seconds.min(new.seconds),
            None => self.timings.push(new),
        }
    }
}

impl Case {
    /// Whether both name the same call, which one read back from the notes can.
    pub fn is_same_call(&self, other: &Self) -> bool {
        (self.routine, self.shape, self.threads) == (other.routine, other.shape, other.threads)
    }
}
