//! The measurements of Zuckerman, Pérache and Jalby: one core's speed on blocks, and a product's on partitions.

use anyhow::Result;
use tenon::tuning::{Machine, Plan, Routine, Shape};

use crate::tune::benchmarker::ranking;
use crate::tune::case::{double, keys, rounded};
use crate::tune::notes::{BlockSpeeds, Grid, PartitionMap};
use crate::tune::steps::blocking::FINALISTS;
use crate::tune::{Case, Tuner};
use tenon_command::median;

const BLOCK_SIZES: [usize; 8] = [12, 24, 48, 96, 192, 384, 768, 1536];
const BLOCK_DEPTH: usize = 192;
/// A good block runs at this fraction of the best one's speed.
const GOOD: f64 = 0.9;
const MOST_COUNTS: usize = 6;

/// The least size, and the greatest unless it is the last, of the run of good ones around the best.
fn good_range(gflops: &[f64]) -> (usize, Option<usize>) {
    let best = ranking(gflops)[gflops.len() - 1];
    let is_poor = |index: &usize| gflops[*index] < GOOD * gflops[best];
    let least = (0..best).rev().find(is_poor).map_or(0, |poor| poor + 1);
    (BLOCK_SIZES[least], (best..gflops.len()).find(is_poor).map(|poor| BLOCK_SIZES[poor - 1]))
}

impl Tuner {
    pub fn measure_blocks(&mut self) -> Result<()> {
        let block = |shape: Shape| Case::new(double(Routine::Gemm), shape, 1);
        let face: Vec<_> = BLOCK_SIZES.iter().flat_map(|&m| BLOCK_SIZES.map(|n| block([m, n, BLOCK_DEPTH]))).collect();
        let rounds = self.benchmarker.rounds(&face, &self.machine, 2)?;
        let (gflops, side) = (self.speeds(&face, rounds)?, BLOCK_SIZES.len());
        let best = ranking(&gflops)[gflops.len() - 1];
        let [m, n, _] = face[best].shape;
        let by_depth = self.speeds(&BLOCK_SIZES.map(|k| block([m, n, k])), rounds)?;
        let by_rows: Vec<f64> = gflops.iter().copied().skip(best % side).step_by(side).collect();
        let ranges = [&by_rows, &gflops[best / side * side..][..side], &by_depth].map(good_range);

        let misses = face.iter().map(|case| {
            let misses = self.benchmarker.clock.cache_misses(&self.benchmarker.host, case, &self.machine)?;
            Some(rounded(1e6 * misses as f64 / case.work().flops))
        });
        let speeds = BlockSpeeds {
            misses_per_megaflop: misses.collect::<Option<_>>().unwrap_or_default(),
            by_face: Grid { rows: BLOCK_SIZES.into(), cols: BLOCK_SIZES.into(), gflops },
            depth: BLOCK_DEPTH,
            by_depth: Grid { rows: vec![m], cols: BLOCK_SIZES.into(), gflops: by_depth },
            good_min: ranges.map(|range| range.0),
            good_max: ranges.map(|range| range.1),
        };
        let [m, n, k] = speeds.good_min;
        self.remark(format!("one core is within 10% of its best from m = {m}, n = {n} or k = {k} on"));
        self.notes.block_speeds = Some(speeds);
        Ok(())
    }

    /// The cases take turns, so that a slow moment does not fall on one alone.
    fn speeds(&mut self, cases: &[Case], rounds: usize) -> Result<Vec<f64>> {
        let mut speeds = vec![Vec::new(); cases.len()];
        for _ in 0..rounds {
            for (case, speeds) in cases.iter().zip(&mut speeds) {
                speeds.push(case.gflops(self.benchmarker.clock.time(&self.benchmarker.host, case, &self.machine)?));
            }
        }
        Ok(speeds.into_iter().map(median).map(rounded).collect())
    }

    /// Times a grid of partitions along the two longest axes, and keeps one that beats the partitioner's.
    pub fn map_partitions(&mut self, case: &Case) -> Result<()> {
        let shortest = [2, 0, 1].into_iter().min_by_key(|&axis| case.shape[axis]).unwrap_or(2);
        let axes = [[1, 2], [0, 2], [0, 1]][shortest];
        let host = &self.benchmarker.host;
        let (profile, plan) = (host.profile(&self.machine, case), host.plan(&self.machine, case));
        let cut = |blocks| host.partition(&profile, &Plan { blocks, threads: case.threads, ..plan }, case).counts;
        let counts = |[rows, cols]: [usize; 2]| {
            let mut counts = [1; 3];
            (counts[axes[0]], counts[axes[1]]) = (rows, cols);
            counts
        };
        let ladder = |is_possible: &dyn Fn(usize) -> bool| -> Vec<usize> {
            let halves = (1..usize::BITS).map(|power| case.threads >> power).take_while(|&count| count > 1).take(2);
            let mut ladder: Vec<_> = halves.chain((0..5).map(|power| case.threads << power)).chain([1]).collect();
            ladder.sort_unstable();
            ladder.into_iter().filter(|&count| is_possible(count)).take(MOST_COUNTS).collect()
        };
        let rows = ladder(&|count| cut(Some(counts([count, 1])))[axes[0]] == count);
        let cols = ladder(&|count| cut(Some(counts([1, count])))[axes[1]] == count);
        let (planned, threaded) = (cut(None), case.on_cores(&self.machine, case.threads));
        let cells = rows.iter().flat_map(|&rows| cols.iter().map(move |&cols| Some(keys(counts([rows, cols])))));
        let machines: Vec<Machine> =
            cells.chain([None]).map(|blocks| case.edited(&threaded, |entry| entry.blocks = blocks)).collect();

        let rounds = self.benchmarker.rounds(&[*case], &self.machine, machines.len() + 4 * FINALISTS)?;
        let times = self.benchmarker.times(&[*case], &machines.iter().collect::<Vec<_>>(), rounds)?;
        let finalists = ranking(&times).into_iter().take(FINALISTS).map(|index| machines[index].clone());
        self.challenge(case, finalists.collect(), rounds)?;
        let mut gflops: Vec<f64> = times.iter().map(|&seconds| rounded(case.gflops(seconds))).collect();
        let planned_gflops = gflops.pop().unwrap_or_default();
        self.notes.partitions.retain(|old| !old.case.is_same_call(case));
        self.notes.partitions.push(PartitionMap {
            case: *case,
            axes,
            grid: Grid { rows, cols, gflops },
            planned,
            planned_gflops,
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_good_range_is_the_unbroken_run_within_a_tenth_of_the_best() {
        assert_eq!(good_range(&[95.0, 50.0, 91.0, 100.0, 93.0, 89.0, 95.0, 10.0]), (48, Some(192)));
        assert_eq!(good_range(&[10.0, 20.0, 40.0, 89.0, 90.0, 99.0, 100.0, 97.0]), (192, None));
    }
}
