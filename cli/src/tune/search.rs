//! The six searches for a block size nb and an inner block size ib, after Cámara, Cuenca and Boratto,
//! "Improving the Performance of Task-Based Linear Algebra Software with Autotuning Techniques".

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// A walk goes on past a value that is at most this fraction slower than its best, lest it stop in a local minimum.
pub const TOLERANCE: f64 = 0.02;
/// It ends after so many such values in a row, or it would cross every plateau.
const PATIENCE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    /// Every nb
    #[value(name = "Exhaustive_NB")]
    ExhaustiveNb,
    /// Every nb with every ib
    #[value(name = "Exhaustive_NB+IB")]
    ExhaustiveNbIb,
    /// nb both ways from the last size's best
    #[value(name = "Guided_NB")]
    GuidedNb,
    /// Every nb, and ib both ways from the last nb's best
    #[value(name = "Guided_NB+IB_2D")]
    GuidedIb,
    /// nb upward from the last size's best, and ib both ways
    #[value(name = "Guided_NB_1D+IB_2D")]
    GuidedUpward,
    /// nb and ib both ways from the last size's best
    #[value(name = "Guided_NB_2D+IB_2D")]
    GuidedBothWays,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub nb: usize,
    pub ib: usize,
}

/// The values to choose from, in ascending order.
pub struct Space {
    /// Not empty.
    pub nb: Vec<usize>,
    /// Empty if the routine has no inner block.
    pub ib: Vec<usize>,
    /// Whether ib is at most nb.
    pub is_nested: bool,
    /// The ib of the searches that do not vary it.
    pub usual_ib: usize,
}

impl Space {
    fn inner(&self, nb: usize, varies: bool) -> Vec<usize> {
        let allowed: Vec<_> = self.ib.iter().copied().filter(|&ib| varies && (!self.is_nested || ib <= nb)).collect();
        if allowed.is_empty() { vec![self.usual_ib] } else { allowed }
    }

    pub fn points(&self) -> Vec<Point> {
        self.nb.iter().flat_map(|&nb| self.inner(nb, true).into_iter().map(move |ib| Point { nb, ib })).collect()
    }
}

/// Where a walk goes from its start.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Everywhere,
    /// Until the first value that is no better.
    Upward,
    BothWays,
}

impl Strategy {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().into()).unwrap_or_default()
    }

    fn ways(self) -> (Way, Option<Way>) {
        match self {
            Self::ExhaustiveNb => (Way::Everywhere, None),
            Self::ExhaustiveNbIb => (Way::Everywhere, Some(Way::Everywhere)),
            Self::GuidedNb => (Way::BothWays, None),
            Self::GuidedIb => (Way::Everywhere, Some(Way::BothWays)),
            Self::GuidedUpward => (Way::Upward, Some(Way::BothWays)),
            Self::GuidedBothWays => (Way::BothWays, Some(Way::BothWays)),
        }
    }

    /// About how many points it will visit.
    pub fn typical_points(self, space: &Space) -> usize {
        let along = |way, values: usize| if way == Way::Everywhere { values.max(1) } else { values.clamp(1, 4) };
        let (outer, inner) = self.ways();
        along(outer, space.nb.len()) * inner.map_or(1, |way| along(way, space.points().len() / space.nb.len()))
    }

    /// The points visited with their costs, the best first. Without a `start` it begins at the smallest values.
    pub fn search(
        self,
        space: &Space,
        start: Option<Point>,
        mut cost: impl FnMut(Point) -> Result<f64>,
    ) -> Result<Vec<(Point, f64)>> {
        let ((outer, inner), start) = (self.ways(), start.unwrap_or(Point { nb: 0, ib: 0 }));
        let mut visited: Vec<(Point, f64)> = Vec::new();
        // The best ib of each nb so far; the next nb starts from that of its neighbour.
        let mut best_inner: Vec<Point> = Vec::new();
        walk(&space.nb, start.nb, outer, |nb| {
            let from = best_inner.iter().min_by_key(|known| known.nb.abs_diff(nb)).map_or(start.ib, |known| known.ib);
            let (ib, least) = walk(&space.inner(nb, inner.is_some()), from, inner.unwrap_or(Way::Everywhere), |ib| {
                let cost = cost(Point { nb, ib })?;
                visited.push((Point { nb, ib }, cost));
                Ok(cost)
            })?;
            best_inner.push(Point { nb, ib });
            Ok(least)
        })?;
        visited.sort_by(|a, b| a.1.total_cmp(&b.1));
        Ok(visited)
    }
}

/// The best value found and its cost, starting at the one nearest to `start`.
fn walk(values: &[usize], start: usize, way: Way, mut cost: impl FnMut(usize) -> Result<f64>) -> Result<(usize, f64)> {
    let nearest = (0..values.len()).min_by_key(|&index| values[index].abs_diff(start));
    let first = nearest.filter(|_| way != Way::Everywhere).unwrap_or(0);
    let mut best = (values[first], cost(values[first])?);
    let below = if way == Way::BothWays { values[..first].iter().rev().copied().collect() } else { Vec::new() };
    for onward in [&values[first + 1..], &below] {
        let mut misses = 0;
        for &value in onward {
            let cost = cost(value)?;
            (best, misses) = if cost < best.1 { ((value, cost), 0) } else { (best, misses + 1) };
            let is_tolerated = way == Way::BothWays && cost <= best.1 * (1.0 + TOLERANCE) && misses < PATIENCE;
            if misses > 0 && way != Way::Everywhere && !is_tolerated {
                break;
            }
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    /// The paper's block sizes.
    fn space() -> Space {
        let nb = vec![208, 256, 288, 320, 384, 448, 512, 576];
        Space { nb, ib: (8..=576).step_by(8).collect(), is_nested: true, usual_ib: 32 }
    }

    fn bowl(Point { nb, ib }: Point) -> Result<f64> {
        Ok(1.0 + 4.0 * (nb as f64 / 384.0).ln().powi(2) + 4.0 * (ib as f64 / 72.0).ln().powi(2))
    }

    #[test]
    fn each_search_finds_the_bottom_of_a_bowl_and_the_guided_ones_visit_few_points() {
        let search = |strategy: &Strategy| {
            let visited = strategy.search(&space(), Some(Point { nb: 320, ib: 64 }), bowl).unwrap();
            (visited[0].0.nb, visited[0].0.ib, visited.len())
        };
        let found: Vec<_> = Strategy::value_variants().iter().map(search).collect();
        assert_eq!(found, [(384, 32, 8), (384, 72, 374), (384, 32, 4), (384, 72, 26), (384, 72, 10), (384, 72, 13)]);
    }

    #[test]
    fn only_the_two_way_search_can_go_back_to_a_smaller_block() {
        let best = |strategy: Strategy| strategy.search(&space(), Some(Point { nb: 512, ib: 160 }), bowl).unwrap()[0].0;
        assert_eq!(best(Strategy::GuidedUpward), Point { nb: 512, ib: 72 });
        assert_eq!(best(Strategy::GuidedBothWays), Point { nb: 384, ib: 72 });
    }

    #[test]
    fn the_tolerance_crosses_a_small_bump_but_not_a_large_one() {
        let best = |bump: f64| {
            let costs = [1.0, bump, 0.8, 2.0, 0.1];
            let space = Space { nb: (0..5).collect(), ib: Vec::new(), is_nested: false, usual_ib: 0 };
            Strategy::GuidedNb.search(&space, None, |point| Ok(costs[point.nb])).unwrap()[0].0.nb
        };
        assert_eq!([best(1.01), best(1.05)], [2, 0]);
    }
}
