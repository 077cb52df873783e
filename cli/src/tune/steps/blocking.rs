//! The block sizes of the sequential and multicore routes.

use anyhow::Result;
use tenon::tuning::{Entry, Machine, Route, Routine};

use crate::tune::case::{key, keys};
use crate::tune::notes::Start;
use crate::tune::search::{Point, Space};
use crate::tune::{Case, Tuner};

const DEPTHS: [usize; 9] = [64, 96, 128, 192, 256, 320, 384, 512, 768];
const HEIGHTS: [usize; 9] = [48, 72, 96, 144, 192, 288, 384, 576, 864];
const PANELS: [usize; 13] = [16, 24, 32, 48, 72, 96, 120, 144, 168, 192, 240, 288, 384];
/// So many of a search's best points are timed again, since it has seen each only briefly.
pub const FINALISTS: usize = 3;
/// A time below this fraction of the best so far is suspect.
const LEAP: f64 = 0.9;

/// The values up to the first that covers `len`; larger ones would all do the same.
pub fn up_to(values: &[usize], len: usize) -> Vec<usize> {
    values[..values.iter().position(|&value| value >= len).map_or(values.len(), |index| index + 1)].to_vec()
}

/// For a product nb is `kc` and ib is `mc`, and for a factorization nb is `panel`. `None` if it has neither.
pub fn space(case: &Case, usual_mc: usize) -> Option<Space> {
    let [m, _, k] = case.shape;
    let (nb, ib) = match case.routine.1 {
        Routine::Gemm | Routine::Syrk => (up_to(&DEPTHS, k), up_to(&HEIGHTS, m)),
        Routine::Trsm | Routine::Trmm => return None,
        _ => (up_to(&PANELS, k / 2), Vec::new()),
    };
    Some(Space { nb, ib, is_nested: false, usual_ib: usual_mc })
}

pub fn at(case: &Case, machine: &Machine, Point { nb, ib }: Point) -> Machine {
    case.edited(machine, |entry| match case.routine.1 {
        Routine::Gemm | Routine::Syrk => (entry.kc, entry.mc) = (key(nb), key(ib)),
        _ => entry.panel = key(nb),
    })
}

impl Tuner {
    pub fn tune_blocking(&mut self, case: &Case) -> Result<()> {
        let plan = self.benchmarker.host.plan(&self.machine, case);
        let is_product = matches!(case.routine.1, Routine::Gemm | Routine::Syrk);
        let Some(space) = space(case, plan.mc) else { return Ok(()) };
        // Where tasks have won, the other routes must be able to win again.
        let base =
            if plan.route == Route::Tasks { case.on_cores(&self.machine, case.threads) } else { self.machine.clone() };

        let family = format!("{} on {}", case.routine, case.threads);
        let present = Point { nb: if is_product { plan.kc } else { plan.panel }, ib: plan.mc };
        let start = self.notes.starts.get(&family).filter(|_| case.is_square()).map_or(present, |start| start.point);
        let rounds =
            self.benchmarker.rounds(&[*case], &base, 2 * self.strategy.typical_points(&space) + 4 * FINALISTS + 6)?;
        let mut record = 1.0;
        let cost = |point| {
            let mut ratio = || self.benchmarker.ratio(&[*case], &at(case, &base, point), &base, rounds);
            let mut cost = ratio()?;
            // One lucky timing would end the walk at a poor point, so a leap must be seen twice.
            if cost < LEAP * record {
                cost = cost.max(ratio()?);
            }
            record = cost.min(record);
            Ok(cost)
        };
        let visited = self.strategy.search(&space, Some(start), cost)?;

        let mut finalists: Vec<_> = visited.iter().take(FINALISTS).map(|&(point, _)| at(case, &base, point)).collect();
        if case.deciding_entry(&base).is_some() {
            finalists.push(case.edited(&base, |entry| {
                *entry =
                    Entry { threads: entry.threads, reach: entry.reach, ..Entry::blank(entry.routine, entry.shape) }
            }));
        }
        self.challenge(case, finalists, 2 * rounds)?;
        if case.is_square() {
            self.notes.starts.insert(family, Start { point: visited[0].0, cores: case.threads, gpus: 0 });
        }
        if is_product { self.tune_ranges(case, rounds) } else { Ok(()) }
    }

    /// Offers the partitioner the good blocks that were measured, and the product other widths of B.
    fn tune_ranges(&mut self, case: &Case, rounds: usize) -> Result<()> {
        let (host, plan) = (&self.benchmarker.host, self.benchmarker.host.plan(&self.machine, case));
        let widths = [plan.nc / 4, plan.nc / 2, 2 * plan.nc].into_iter().filter(|&nc| nc.min(plan.nc) < case.shape[1]);
        let mut candidates: Vec<_> = widths.map(|nc| case.edited(&self.machine, |entry| entry.nc = key(nc))).collect();
        if let Some(speeds) = &self.notes.block_speeds {
            let largest = speeds.good_max.map(|size| size.unwrap_or(usize::MAX));
            let mut settings = vec![host.setting_of(&self.machine, case)];
            // A block that is just good enough still loses a tenth, so larger ones get a chance too.
            for factor in [1, 2, 4, 8] {
                let candidate = case.edited(&self.machine, |entry| {
                    (entry.block_min, entry.blocks) =
                        (Some(keys(speeds.good_min.map(|size| size.saturating_mul(factor)))), None);
                    entry.block_max = speeds.good_max.iter().any(Option::is_some).then(|| keys(largest));
                });
                let setting = host.setting_of(&candidate, case);
                if !settings.contains(&setting) {
                    settings.push(setting);
                    candidates.push(candidate);
                }
            }
        }
        if !candidates.is_empty() {
            self.challenge(case, candidates, rounds)?;
        }
        Ok(())
    }
}
