//! Cuts a matrix product into blocks for the cores, after Zuckerman, Pérache and Jalby,
//! "Fine Tuning Matrix Multiplications on Multicore" (HiPC 2008), turned to column-major order.

use std::ops::Range;

use super::{Plan, Profile, Shape};
use crate::matrix::LONG_SUM;

/// What the partitioner needs to know of one product.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    pub shape: Shape,
    pub scalar_bytes: usize,
    /// The register tile's rows and columns; blocks hold whole tiles.
    pub tile: [usize; 2],
}

/// How many blocks there are along m, n and k, and how many threads share them evenly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    pub counts: [usize; 3],
    pub threads: usize,
    shape: Shape,
    /// Blocks start at multiples of these.
    pub granules: Shape,
}

/// The private copies of C that a split of k needs take at most this much in all.
pub(super) const MAX_ACCUMULATOR_BYTES: usize = 16 << 20;
/// A block that is only there to be stolen has this many times the work that repays a thread.
const BLOCK_IN_THREAD_SHARES: f64 = 4.0;
/// Bounds the search, and the bookkeeping of a call.
const MAX_BLOCKS: usize = 1 << 14;

/// The partition that splits k least, then m least, then n least, among those whose blocks
///
/// 1. run near one core's best speed,
/// 2. fit a thread's share of the last-level cache, and
/// 3. number a multiple of the threads.
///
/// Splitting n is harmless, splitting m risks sharing cache lines of C, and splitting k needs
/// private accumulators. If no partition qualifies, smaller blocks are allowed, and then fewer threads.
/// Numbers of blocks that the plan names are taken as they are, as far as the shape allows.
pub fn partition(problem: Problem, plan: &Plan, profile: &Profile) -> Partition {
    let (Problem { shape, scalar_bytes, .. }, granules) = (problem, granules(problem, profile));
    let accumulators = MAX_ACCUMULATOR_BYTES / scalar_bytes / shape[0].saturating_mul(shape[1]).max(1);
    if let Some(wanted) = plan.blocks {
        let (mut counts, mut workspace) = ([1; 3], MAX_BLOCKS);
        for axis in [1, 0, 2] {
            let most =
                (shape[axis] / granules[axis]).min(if axis == 2 { accumulators.min(workspace) } else { workspace });
            counts[axis] = wanted[axis].min(most).max(1);
            workspace /= counts[axis];
        }
        return Partition { counts, threads: plan.threads.min(counts.iter().product()), shape, granules };
    }
    for threads in (2..=plan.threads).rev() {
        let budget = cache_budget(profile, threads) / scalar_bytes;
        for shrink in 0..usize::BITS {
            let least: Shape = std::array::from_fn(|axis| (plan.block_min[axis] >> shrink).max(granules[axis]));
            let mut most: Shape = std::array::from_fn(|axis| (shape[axis] / least[axis]).clamp(1, MAX_BLOCKS));
            most[2] = most[2].min(accumulators).max(1);
            let search = Search { shape, plan, threads, budget, most };
            if let Some(counts) = search.best() {
                let flops = 2.0 * shape.iter().map(|&len| len as f64).product::<f64>();
                let worthwhile = (flops / (BLOCK_IN_THREAD_SHARES * profile.limits.thread_flops as f64)) as usize;
                let worthwhile = worthwhile.min(profile.limits.blocks_per_thread * threads);
                return Partition { counts: search.overloaded(counts, worthwhile), threads, shape, granules };
            }
            if least == granules {
                break;
            }
        }
    }
    Partition { counts: [1; 3], threads: 1, shape, granules }
}

/// Blocks hold whole tiles and whole cache lines.
pub(super) fn granules(Problem { scalar_bytes, tile, .. }: Problem, profile: &Profile) -> Shape {
    let line = (profile.topology.cache_line / scalar_bytes).max(1);
    let whole_lines = (1..=line).map(|tiles| tiles * tile[0]).find(|rows| rows.is_multiple_of(line));
    [whole_lines.unwrap_or(tile[0]), tile[1], LONG_SUM / 2]
}

/// The bytes of last-level cache that each of `threads` threads, spread over the sockets, may fill.
fn cache_budget(profile: &Profile, threads: usize) -> usize {
    let topology = profile.topology;
    let sharers = threads.div_ceil(topology.sockets).min(topology.last_level_cpus).max(1);
    profile.limits.shared_cache_bytes.min(topology.last_level / sharers)
}

struct Search<'a> {
    shape: Shape,
    plan: &'a Plan,
    threads: usize,
    /// In scalars.
    budget: usize,
    /// The most blocks along each axis that are still large enough.
    most: [usize; 3],
}

impl Search<'_> {
    /// Blocks too large for the cache are a lesser evil than blocks too small for a core, or a needless split of k.
    fn best(&self) -> Option<[usize; 3]> {
        let mut depths = 1..=self.most[2].min(self.threads);
        depths.find_map(|depths| self.with_depths(depths, true).or_else(|| self.with_depths(depths, false)))
    }

    /// More blocks along an axis that is split anyway, up to `worthwhile` in all.
    fn overloaded(&self, mut counts: [usize; 3], worthwhile: usize) -> [usize; 3] {
        let axis = [2, 1, 0].into_iter().find(|&axis| counts[axis] > 1).unwrap_or(1);
        let wanted = worthwhile.min(MAX_BLOCKS);
        // Each private accumulator must be added up at the end.
        let most =
            if axis == 2 { self.most[2].min(self.shape[2] / (2 * self.plan.block_min[2])) } else { self.most[axis] };
        counts[axis] *= (wanted / counts.iter().product::<usize>()).min(most / counts[axis]).max(1);
        counts
    }

    fn with_depths(&self, depths: usize, must_fit: bool) -> Option<[usize; 3]> {
        let [m, n, k] = self.shape;
        (1..=self.most[0]).find_map(|rows| {
            let height = m.div_ceil(rows);
            // The sequential product works through k in slices, so only one slice is in cache at a time.
            let slice = k.div_ceil(depths).min(self.plan.kc);
            let fitting = self.budget.saturating_sub(height.saturating_mul(slice)) / (height + slice).max(1);
            let widest = if height <= self.plan.block_max[0] { fitting.min(self.plan.block_max[1]) } else { 0 };
            let fewest = if must_fit { n.div_ceil(std::num::NonZero::new(widest)?.get()) } else { 1 };
            let cols = fewest.max(1).next_multiple_of(self.threads / gcd(self.threads, rows * depths));
            (cols <= self.most[1] && rows * cols * depths <= MAX_BLOCKS).then_some([rows, cols, depths])
        })
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Partition {
    pub fn block_count(&self) -> usize {
        self.counts.iter().product()
    }

    /// Where block `index` along `axis` starts; the index past the last block gives the axis's length.
    pub fn edge(&self, axis: usize, index: usize) -> usize {
        let (len, granule) = (self.shape[axis], self.granules[axis]);
        let granules = (len.div_ceil(granule) as u128 * index as u128).div_ceil(self.counts[axis] as u128) as usize;
        len.min(granules * granule)
    }

    /// The blocks along `axis`, as equal as whole tiles and cache lines allow.
    pub fn ranges(&self, axis: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        (0..self.counts[axis]).map(move |index| self.edge(axis, index)..self.edge(axis, index + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Topology;
    use crate::matrix::Precision;
    use crate::testing::Random;
    use crate::tuning::{Routine, RoutineName};

    const DESKTOP: Topology =
        Topology { cpus: 8, l2: 512 << 10, last_level: 32 << 20, last_level_cpus: 8, ..Topology::MODEST };
    const TWO_SOCKETS: Topology =
        Topology { cpus: 64, sockets: 2, last_level: 64 << 20, last_level_cpus: 32, ..DESKTOP };

    fn cut(topology: Topology, threads: usize, shape: Shape) -> (Partition, Plan) {
        let profile = Profile::derived(topology);
        let plan = Plan { threads, ..profile.plan(RoutineName(Precision::D, Routine::Gemm), shape, threads) };
        (partition(Problem { shape, scalar_bytes: 8, tile: [8, 6] }, &plan, &profile), plan)
    }

    #[test]
    fn the_least_harmful_dimension_is_split_first() {
        let split_axes = |shape| cut(DESKTOP, 4, shape).0.counts.map(|count| count > 1);
        assert_eq!(split_axes([800, 800, 800]), [false, true, false]);
        assert_eq!(split_axes([10, 20000, 10]), [false, true, false]);
        assert_eq!(split_axes([20000, 10, 10]), [true, false, false]);
        assert_eq!(split_axes([30, 30, 50000]), [false, false, true]);
    }

    #[test]
    fn a_short_sum_is_cut_between_columns() {
        assert_eq!(cut(Topology::MODEST, 2, [900, 300, 4]).0.counts, [1, 2, 1]);
        assert_eq!(cut(Topology::MODEST, 2, [900, 300, 400]).0.counts[1], 1);
    }

    #[test]
    fn on_64_cores_and_two_sockets_blocks_are_fast_fit_the_cache_and_balance() {
        for shape in [[4000, 4000, 4000], [20000, 20000, 100], [4000, 4000, 10], [50000, 400, 400]] {
            let (partition, plan) = cut(TWO_SOCKETS, 64, shape);
            assert!(partition.threads == 64 && partition.block_count() % 64 == 0 && partition.counts[2] == 1);
            let [height, width] = [0, 1].map(|axis| shape[axis].div_ceil(partition.counts[axis]));
            assert!(height >= plan.block_min[0] && width >= plan.block_min[1], "{partition:?}");
            let slice = shape[2].min(plan.kc);
            assert!(8 * (height * width + (height + width) * slice) <= (64 << 20) / 32, "{partition:?}");
        }
    }

    #[test]
    fn a_second_socket_doubles_the_cache() {
        let one_socket = Topology { sockets: 1, last_level_cpus: 64, ..TWO_SOCKETS };
        let blocks = |topology| cut(topology, 64, [20000, 20000, 32]).0.block_count();
        assert!(blocks(TWO_SOCKETS) < blocks(one_socket));
    }

    #[test]
    fn measured_numbers_of_blocks_are_taken_as_far_as_the_shape_allows() {
        let counts = |shape, blocks| {
            let plan = Plan { blocks: Some(blocks), ..cut(DESKTOP, 4, shape).1 };
            partition(Problem { shape, scalar_bytes: 8, tile: [8, 6] }, &plan, &Profile::derived(DESKTOP)).counts
        };
        assert_eq!(counts([800; 3], [3, 5, 2]), [3, 5, 2]);
        assert_eq!(counts([20, 20, 20], [usize::MAX; 3]), [2, 3, 1]);
        assert_eq!(counts([1 << 20; 3], [usize::MAX; 3]), [1, MAX_BLOCKS, 1]);
    }

    #[test]
    fn too_little_work_uses_fewer_threads() {
        assert_eq!(cut(TWO_SOCKETS, 64, [16, 12, 1]).0.threads, 4);
        assert_eq!(cut(TWO_SOCKETS, 64, [3, 3, 1]).0.threads, 1);
    }

    #[test]
    fn blocks_tile_the_product_without_splitting_a_cache_line() {
        let mut random = Random::new(1);
        for _ in 0..500 {
            let shape = [(); 3].map(|()| {
                let bound = random.pick(&[10, 300, 30_000, 1 << 31]);
                1 + random.below(bound)
            });
            let (partition, _) = cut(TWO_SOCKETS, 1 + random.below(64), shape);
            assert_eq!(partition.block_count() % partition.threads, 0);
            for axis in 0..3 {
                assert_eq!(partition.ranges(axis).map(|range| range.len()).sum::<usize>(), shape[axis]);
                assert!(partition.ranges(axis).all(|range| !range.is_empty()), "{partition:?}");
            }
            assert!(partition.ranges(0).all(|rows| rows.start * 8 % 64 == 0));
        }
    }
}
