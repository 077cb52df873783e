//! Who computes which tile of a product.
//!
//! A remote cluster gets whole panels, and computes every free tile where its rows and columns cross. So its share
//! grows from the first corner, as the square of what it has been sent. The master's own cluster starts from the far
//! corner, and when the two meet it takes back whatever the others have not returned.

/// A row and a column of blocks.
pub type Tile = [usize; 2];

/// A row of blocks of A (side 0), or a column of blocks of B (side 1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Panel {
    pub side: usize,
    pub index: usize,
}

/// What to send a remote cluster next.
#[derive(Debug, PartialEq)]
pub struct Delivery {
    pub panel: Option<Panel>,
    pub tiles: Vec<Tile>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Free,
    Taken,
    Done,
}

struct Remote {
    workers: usize,
    panels: [Vec<usize>; 2],
    /// The tiles that it owes, oldest first.
    backlog: Vec<Tile>,
    /// Whether a search has found nothing free since tiles were last released.
    is_exhausted: bool,
}

pub struct Schedule {
    counts: [usize; 2],
    states: Vec<State>,
    left: usize,
    /// The master's cluster takes from the end.
    local_order: Vec<Tile>,
    remotes: Vec<Remote>,
    revoked: Vec<(usize, Tile)>,
}

impl Schedule {
    pub fn new(counts: [usize; 2]) -> Self {
        let left = counts[0] * counts[1];
        let mut local_order: Vec<Tile> = (0..left).map(|index| [index / counts[1], index % counts[1]]).collect();
        local_order.sort_by_key(|&[row, col]| row.max(col));
        Self { counts, states: vec![State::Free; left], left, local_order, remotes: vec![], revoked: vec![] }
    }

    pub fn tiles_left(&self) -> usize {
        self.left
    }

    /// Remote clusters are numbered in the order of these calls.
    pub fn add_remote(&mut self, workers: usize) {
        self.remotes.push(Remote { workers, panels: Default::default(), backlog: vec![], is_exhausted: false });
    }

    pub fn next_local(&mut self) -> Option<Tile> {
        while let Some(tile) = self.local_order.pop() {
            if self.is_free(tile) {
                self.set(tile, State::Taken);
                return Some(tile);
            }
        }
        let (remote, slowest) = self.remotes.iter_mut().enumerate().max_by_key(|(_, remote)| remote.backlog.len())?;
        let tile = slowest.backlog.pop()?;
        self.revoked.push((remote, tile));
        Some(tile)
    }

    /// More work for a cluster whose link has room, unless it has enough for the time that four more panels take.
    pub fn next_remote(&mut self, remote: usize) -> Option<Delivery> {
        let Remote { workers, panels, backlog, is_exhausted } = &self.remotes[remote];
        if backlog.len() > 2 * (panels[0].len() + panels[1].len() + workers) {
            return None;
        }
        let found = if *is_exhausted { None } else { self.free_work(remote) };
        self.remotes[remote].is_exhausted = found.is_none();
        let delivery = found.or_else(|| self.relieve_another(remote))?;
        delivery.tiles.iter().for_each(|&tile| self.set(tile, State::Taken));
        self.remotes[remote].backlog.extend(&delivery.tiles);
        Some(delivery)
    }

    /// Records a result, and says whether it is the tile's first.
    pub fn finish(&mut self, tile: Tile) -> bool {
        let is_first = self.state(tile) != State::Done;
        self.left -= usize::from(is_first);
        self.set(tile, State::Done);
        self.remotes.iter_mut().for_each(|remote| remote.backlog.retain(|&owed| owed != tile));
        is_first
    }

    /// Frees what a cluster owes. It must not be offered work again.
    pub fn lose(&mut self, remote: usize) {
        self.remotes[remote].panels = Default::default();
        for tile in std::mem::take(&mut self.remotes[remote].backlog) {
            self.set(tile, State::Free);
            self.local_order.push(tile);
        }
        self.remotes.iter_mut().for_each(|remote| remote.is_exhausted = false);
    }

    /// A tile that has been taken from a cluster, which may as well stop on it.
    pub fn next_revoked(&mut self) -> Option<(usize, Tile)> {
        self.revoked.pop()
    }

    fn state(&self, [row, col]: Tile) -> State {
        self.states[row * self.counts[1] + col]
    }

    fn is_free(&self, tile: Tile) -> bool {
        self.state(tile) == State::Free
    }

    fn set(&mut self, [row, col]: Tile, state: State) {
        self.states[row * self.counts[1] + col] = state;
    }

    /// The free tiles where `panel` meets the panels `across` it.
    fn crossings(&self, panel: Panel, across: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Tile> {
        let tile = move |other| if panel.side == 0 { [panel.index, other] } else { [other, panel.index] };
        across.into_iter().map(tile).filter(|&tile| self.is_free(tile))
    }

    fn free_work(&mut self, remote: usize) -> Option<Delivery> {
        let held = &self.remotes[remote].panels;
        let unlocked = |panel: Panel| self.crossings(panel, held[1 - panel.side].iter().copied());
        let tiles: Vec<_> = held[0].iter().flat_map(|&index| unlocked(Panel { side: 0, index })).collect();
        if !tiles.is_empty() {
            return Some(Delivery { panel: None, tiles });
        }
        // Clusters that share a panel would soon take each other's tiles.
        let is_unshared =
            |panel: Panel| self.remotes.iter().all(|other| !other.panels[panel.side].contains(&panel.index));
        let panel = (0..2)
            .flat_map(|side| (0..self.counts[side]).map(move |index| Panel { side, index }))
            .filter(|panel| !held[panel.side].contains(&panel.index))
            .filter(|&panel| self.crossings(panel, 0..self.counts[1 - panel.side]).next().is_some())
            .max_by_key(|&panel| (unlocked(panel).count(), is_unshared(panel), std::cmp::Reverse(panel.index)))?;
        let tiles = unlocked(panel).collect();
        self.remotes[remote].panels[panel.side].push(panel.index);
        Some(Delivery { panel: Some(panel), tiles })
    }

    /// A tile that waits in another cluster's queue, for an idle cluster that has its panels.
    fn relieve_another(&mut self, remote: usize) -> Option<Delivery> {
        let idle = Some(&self.remotes[remote]).filter(|remote| remote.backlog.len() < remote.workers)?;
        let is_covered = |tile: &Tile| (0..2).all(|side| idle.panels[side].contains(&tile[side]));
        let (other, place) = self.remotes.iter().enumerate().find_map(|(other, busy)| {
            Some((other, busy.workers + busy.backlog.get(busy.workers..)?.iter().rposition(is_covered)?))
        })?;
        let tile = self.remotes[other].backlog.remove(place);
        self.revoked.push((other, tile));
        Some(Delivery { panel: None, tiles: vec![tile] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lth_pair_of_panels_gives_2l_minus_1_tiles() {
        let mut schedule = Schedule::new([9, 9]);
        schedule.add_remote(1);
        for pair in 1..=6 {
            let tiles: Vec<_> = (0..2).flat_map(|_| schedule.next_remote(0).unwrap().tiles).collect();
            assert_eq!(tiles.len(), 2 * pair - 1);
            assert!(tiles.into_iter().all(|tile| schedule.finish(tile)));
            assert_eq!(schedule.next_local().unwrap().iter().max(), Some(&8));
        }
    }

    #[test]
    fn a_cluster_that_returns_nothing_is_sent_little_and_relieved_of_all() {
        let mut schedule = Schedule::new([30, 30]);
        schedule.add_remote(1);
        let owed: usize = std::iter::from_fn(|| schedule.next_remote(0)).map(|delivery| delivery.tiles.len()).sum();
        assert!((1..50).contains(&owed), "{owed}");
        assert_eq!(std::iter::from_fn(|| schedule.next_local()).count(), 900);
        assert_eq!(std::iter::from_fn(|| schedule.next_revoked()).count(), owed);
    }

    #[test]
    fn every_tile_is_finished_once_whoever_is_slow_or_lost() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let counts = [random.usize(1..9), random.usize(1..9)];
            let mut schedule = Schedule::new(counts);
            // The last queue is the local cluster's, which in some runs never asks for work.
            let (mut queues, mut panels, mut alive) = (vec![Vec::new(); 4], vec![Vec::new(); 3], [true; 3]);
            (0..3).for_each(|_| schedule.add_remote(random.usize(1..3)));
            let mut finished = Vec::new();
            for turn in 0.. {
                assert!(turn < 100_000, "seed {seed} is stuck");
                let who = random.usize(..3 + seed as usize % 2);
                if random.bool() {
                    finished.extend(queues[who].pop().filter(|&tile| schedule.finish(tile)));
                } else if who == 3 {
                    queues[3].extend(schedule.next_local());
                } else if who > 0 && alive[who] && random.u8(..20) == 0 {
                    (alive[who], queues[who]) = (false, vec![]);
                    schedule.lose(who);
                } else if let Some(delivery) = alive[who].then(|| schedule.next_remote(who)).flatten() {
                    assert!(delivery.panel.is_none_or(|panel| !panels[who].contains(&panel)));
                    panels[who].extend(delivery.panel);
                    let has = |tile: &Tile| (0..2).all(|side| panels[who].contains(&Panel { side, index: tile[side] }));
                    assert!(delivery.tiles.iter().all(has));
                    queues[who].extend(delivery.tiles);
                }
                if let Some((remote, tile)) = schedule.next_revoked().filter(|_| random.bool()) {
                    queues[remote].retain(|&queued| queued != tile);
                }
                if schedule.tiles_left() == 0 {
                    break;
                }
            }
            finished.sort();
            assert!(finished.len() == counts[0] * counts[1] && finished.windows(2).all(|pair| pair[0] != pair[1]));
        }
    }
}
