//! Divides a product among sub-teams that each share a last-level cache, and cuts triangles by area.

use std::ops::Range;

use super::partition::{MAX_ACCUMULATOR_BYTES, granules};
use super::{Plan, Problem, Profile};
use crate::matrix::{MatMut, Part, Scalar};

/// The most blocks of C for each sub-team. With several, a fast team can take over from a slow one.
const MOST_BLOCKS_A_TEAM: usize = 4;

/// Each sub-team gets blocks of C in one *layer*, which is a range of k with an accumulator of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Division {
    pub teams: usize,
    pub layers: usize,
    threads: usize,
    blocks_a_team: usize,
    depth: usize,
    granules: [usize; 3],
}

impl Division {
    /// k is split only if C is too small to give each thread a block that runs near its best speed.
    pub fn new(problem: Problem, part: Part, plan: &Plan, profile: &Profile) -> Self {
        let ([m, n, k], threads, granules) = (problem.shape, plan.threads, granules(problem, profile));
        let teams = threads.div_ceil(profile.parameters.team.threads);
        let halves = if part.covers(m, n) { 1 } else { 2 };
        let depths = (0..usize::BITS).find_map(|shrink| {
            let fitting =
                |axis: usize| (problem.shape[axis] / (plan.block_min[axis] >> shrink).max(granules[axis])).max(1);
            let depths = threads.div_ceil(fitting(0).saturating_mul(fitting(1)).div_ceil(halves));
            (depths <= fitting(2)).then_some(depths)
        });
        let accumulators = MAX_ACCUMULATOR_BYTES / problem.scalar_bytes / m.saturating_mul(n).max(1);
        let layers = depths.unwrap_or(k / granules[2]).min(teams).min(1 + accumulators).max(1);
        let squares = (m / plan.nc / 2).saturating_mul(n / plan.nc / 2) / halves;
        let blocks_a_team = if layers == 1 { (squares / teams).clamp(1, MOST_BLOCKS_A_TEAM) } else { 1 };
        Self { teams, layers, threads, blocks_a_team, depth: k, granules }
    }

    fn first_team(&self, layer: usize) -> usize {
        layer * self.teams / self.layers
    }

    fn first_thread(&self, team: usize) -> usize {
        team * self.threads / self.teams
    }

    /// A layer's range of k.
    pub fn slab(&self, layer: usize) -> Range<usize> {
        let edge = |layer| self.depth * self.first_thread(self.first_team(layer)) / self.threads;
        edge(layer)..edge(layer + 1)
    }

    /// Emits a layer's blocks in the order of the teams, each with an area in proportion to its team's threads.
    pub fn cut<C: Divisible>(&self, layer: usize, whole: Block<C>, part: Part, emit: &mut dyn FnMut(Block<C>)) {
        let blocks = self.first_team(layer) * self.blocks_a_team..self.first_team(layer + 1) * self.blocks_a_team;
        let weight_before = |block| if self.blocks_a_team == 1 { self.first_thread(block) } else { block };
        let granules = [self.granules[0], self.granules[1]];
        Bisection { part, granules, aspect: 1, weight_before: &weight_before }.cut(whole, blocks, emit);
    }
}

/// A matrix, or a stand-in for one where only the cuts matter.
pub trait Divisible: Sized {
    /// Axis 0 cuts between rows.
    fn split(self, axis: usize, at: usize) -> (Self, Self);
}

impl<T: Scalar> Divisible for MatMut<'_, T> {
    fn split(self, axis: usize, at: usize) -> (Self, Self) {
        if axis == 0 { self.split_at_row(at) } else { self.split_at_col(at) }
    }
}

impl Divisible for () {
    fn split(self, _: usize, _: usize) -> (Self, Self) {
        ((), ())
    }
}

/// A piece of C, and where it lies.
#[derive(Debug)]
pub struct Block<C> {
    pub c: C,
    pub rows: Range<usize>,
    pub cols: Range<usize>,
}

impl<'a, T: Scalar> From<MatMut<'a, T>> for Block<MatMut<'a, T>> {
    fn from(c: MatMut<'a, T>) -> Self {
        Self { rows: 0..c.rows(), cols: 0..c.cols(), c }
    }
}

impl<C: Divisible> Block<C> {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() || self.cols.is_empty()
    }

    fn len(&self, axis: usize) -> usize {
        [&self.rows, &self.cols][axis].len()
    }

    fn split(self, axis: usize, at: usize) -> (Self, Self) {
        let Self { c, rows, cols } = self;
        let (first, second) = c.split(axis, at);
        let halves = |range: Range<usize>| (range.start..range.start + at, range.start + at..range.end);
        let ((top, bottom), (left, right)) =
            if axis == 0 { (halves(rows), (cols.clone(), cols)) } else { ((rows.clone(), rows), halves(cols)) };
        (Self { c: first, rows: top, cols: left }, Self { c: second, rows: bottom, cols: right })
    }

    /// `part` in the block's coordinates, turned so that `axis` runs along its columns.
    fn local(&self, part: Part, axis: usize) -> Part {
        let part = part.seen_from(self.rows.start, self.cols.start);
        if axis == 1 { part } else { part.transpose() }
    }
}

/// Halves a block again and again, so that any number of pieces, even a prime, get compact shapes and their due of `part`.
pub struct Bisection<'a> {
    pub part: Part,
    /// Pieces start at multiples of these.
    pub granules: [usize; 2],
    /// Pieces tend to be this many times wider than high.
    pub aspect: usize,
    /// The total weight of the pieces before this one.
    pub weight_before: &'a dyn Fn(usize) -> usize,
}

impl Bisection<'_> {
    /// Emits one block for each of `pieces`, neighbours in a row. Some may be empty.
    pub fn cut<C: Divisible>(&self, block: Block<C>, pieces: Range<usize>, emit: &mut dyn FnMut(Block<C>)) {
        let block = self.trim(self.trim(block, 0), 1);
        if pieces.len() <= 1 {
            return emit(block);
        }
        let middle = pieces.start + pieces.len() / 2;
        let [before, between, after] = [pieces.start, middle, pieces.end].map(self.weight_before);
        let is_divisible = |axis: usize| block.len(axis) > self.granules[axis];
        let is_tall = block.len(0).saturating_mul(self.aspect) > block.len(1);
        let axis = usize::from(!is_divisible(0) || (!is_tall && is_divisible(1)));
        let at = self.edge(&block, axis, (between - before) as f64 / (after - before) as f64);
        let (first, second) = block.split(axis, at);
        self.cut(first, pieces.start..middle, emit);
        self.cut(second, middle..pieces.end, emit);
    }

    /// Drops what lies outside the part at both ends of an axis.
    fn trim<C: Divisible>(&self, block: Block<C>, axis: usize) -> Block<C> {
        let wanted = block.local(self.part, 1 - axis).rows_in_any(0..block.len(1 - axis), block.len(axis));
        block.split(axis, wanted.end).0.split(axis, wanted.start - wanted.start % self.granules[axis]).1
    }

    /// The multiple of the granule that has nearest to `share` of the area before it.
    fn edge<C: Divisible>(&self, block: &Block<C>, axis: usize, share: f64) -> usize {
        let (part, len, across, granule) =
            (block.local(self.part, axis), block.len(axis), block.len(1 - axis), self.granules[axis]);
        if part.covers(across, len) {
            return len.min((share * len as f64 / granule as f64 + 0.5) as usize * granule);
        }
        let areas = (0..len).step_by(granule).map(|start| {
            let lines = start..len.min(start + granule);
            lines.len() * part.rows_in_any(lines, across).len()
        });
        let (wanted, mut covered) = ((share * areas.clone().sum::<usize>() as f64) as usize, 0);
        let is_before = |area: &usize| {
            covered += area;
            covered - area / 2 < wanted
        };
        len.min(areas.take_while(is_before).count() * granule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Uplo;
    use crate::testing::Random;

    fn pieces(part: Part, [m, n]: [usize; 2], count: usize) -> Vec<Block<()>> {
        let (bisection, mut pieces) =
            (Bisection { part, granules: [8, 6], aspect: 1, weight_before: &|piece| piece }, Vec::new());
        bisection.cut(Block { c: (), rows: 0..m, cols: 0..n }, 0..count, &mut |piece| pieces.push(piece));
        pieces
    }

    fn area(part: Part, block: &Block<()>) -> usize {
        let column = |col| block.local(part, 1).rows_in_any(col..col + 1, block.len(0)).len();
        (0..block.len(1)).map(column).sum()
    }

    const PARTS: [fn() -> Part; 3] = [|| Part::ALL, || Part::triangle(Uplo::Lower), || Part::triangle(Uplo::Upper)];

    #[test]
    fn pieces_hold_each_wanted_element_once_and_start_on_granules() {
        let mut random = Random::new(5);
        for _ in 0..300 {
            let (part, size) = (random.pick(&PARTS)(), [(); 2].map(|()| 1 + random.below(150)));
            let count = 1 + random.below(130);
            let pieces = pieces(part, size, count);
            let whole = area(part, &Block { c: (), rows: 0..size[0], cols: 0..size[1] });
            assert_eq!((pieces.len(), pieces.iter().map(|piece| area(part, piece)).sum()), (count, whole));
            assert!(
                pieces.iter().all(|piece| piece.is_empty() || (piece.rows.start % 8 == 0 && piece.cols.start % 6 == 0))
            );
        }
    }

    #[test]
    fn pieces_are_equal_and_compact_for_any_count() {
        for (part, count) in PARTS.into_iter().flat_map(|part| [2, 16, 61, 128].map(|count| (part(), count))) {
            let pieces = pieces(part, [4000, 4000], count);
            let mean = pieces.iter().map(|piece| area(part, piece)).sum::<usize>() / count;
            for piece in pieces {
                assert!(area(part, &piece).abs_diff(mean) < mean / 20, "{piece:?}");
                assert!((piece.len(0) + piece.len(1)).pow(2) < 12 * mean, "{piece:?}");
            }
        }
    }
}
