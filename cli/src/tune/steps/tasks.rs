//! The tasks route, in the order of Cámara, Cuenca and Boratto: tiles, then resources, then the policy.

use anyhow::Result;
use tenon::tuning::{Machine, Policy, Route, Routine};

use super::blocking::{FINALISTS, up_to};
use crate::tune::case::key;
use crate::tune::notes::Start;
use crate::tune::search::{Point, Space, TOLERANCE};
use crate::tune::{Case, Host, Tuner};

const TILES: [usize; 14] = [32, 48, 72, 96, 120, 144, 192, 240, 288, 384, 480, 576, 672, 768];
const GPU_TILES: [usize; 11] = [128, 192, 256, 320, 384, 512, 640, 768, 1024, 1536, 2048];
/// Finer tiles than this many across cost more in tasks than they can gain.
const MOST_ACROSS: usize = 32;
const INNER_STEP: usize = 8;

/// nb is `tile`, and ib is `inner`, which only QR has and the simulator does not model.
pub fn space(host: &Host, case: &Case, gpus: usize) -> Space {
    let longest =
        if case.routine.1.is_by_columns() { case.shape[1] } else { case.shape.into_iter().max().unwrap_or(1) };
    let mut nb = up_to(if gpus > 0 { &GPU_TILES } else { &TILES }, longest / 2);
    let largest = nb[nb.len() - 1];
    nb.retain(|&tile| tile * MOST_ACROSS >= longest || tile == largest);
    let has_inner = case.routine.1 == Routine::Geqrf && !host.is_simulated;
    let ib = (INNER_STEP..=if has_inner { largest } else { 0 }).step_by(INNER_STEP).collect();
    Space { nb, ib, is_nested: true, usual_ib: 0 }
}

/// An ib of 0 leaves `inner` to the library.
pub fn at(case: &Case, machine: &Machine, Start { point, cores, gpus }: Start) -> Machine {
    case.edited(&case.as_tasks(machine, cores, gpus), |entry| {
        (entry.tile, entry.inner) = (key(point.nb), key(point.ib))
    })
}

pub fn with_policy(case: &Case, machine: &Machine, policy: Policy) -> Machine {
    case.edited(machine, |entry| entry.policy = Some(policy))
}

impl Tuner {
    pub fn tune_tasks(&mut self, case: &Case) -> Result<()> {
        let (family, all_gpus) =
            (format!("{} tasks on {}", case.routine, case.threads), self.benchmarker.host.gpus.len());
        let untuned = case.as_tasks(&self.machine, case.threads, all_gpus);
        let last = self.notes.starts.get(&family).copied().filter(|_| case.is_square());
        let points = self.strategy.typical_points(&space(&self.benchmarker.host, case, all_gpus));
        let rounds = self.benchmarker.rounds(&[*case], &untuned, 2 * points * (2 + all_gpus) + 30)?;
        let ranked = self.add_resources(case, last, &untuned, rounds)?;
        let mut finalists: Vec<_> = ranked.iter().copied().take(FINALISTS).collect();
        let machines: Vec<_> = finalists.iter().map(|&start| at(case, &self.machine, start)).collect();
        let best = finalists.swap_remove(self.benchmarker.fastest(&[*case], &machines, rounds)?);
        if case.is_square() {
            self.notes.starts.insert(family, best);
        }

        let mut tuned = at(case, &self.machine, best);
        // A GPU that does not pay under one policy may do so under another.
        let with_more_gpus = ranked.iter().filter(|start| start.gpus == best.gpus + 1).take(FINALISTS);
        let starts = [&best].into_iter().chain(with_more_gpus).map(|&start| at(case, &self.machine, start));
        let mut policies: Vec<_> =
            starts.flat_map(|start| Policy::ALL.map(|policy| with_policy(case, &start, policy))).collect();
        let other = policies.swap_remove(self.benchmarker.fastest(&[*case], &policies, rounds)?);
        if self.benchmarker.gain(&[*case], &other, &tuned)?.is_some() {
            tuned = other;
        }
        if self.challenge(case, vec![tuned.clone(), untuned.clone()], rounds)? || self.benchmarker.host.is_simulated {
            return Ok(());
        }
        self.keep_for_other_routes(case, &tuned, &untuned)
    }

    /// Adds cores and then GPUs while that does no harm, with a search for the tiles at each step. The best come first.
    fn add_resources(
        &mut self,
        case: &Case,
        last: Option<Start>,
        anchor: &Machine,
        rounds: usize,
    ) -> Result<Vec<Start>> {
        let cores = case.core_counts().into_iter().map(|cores| (cores, 0));
        let steps = cores.chain((1..=self.benchmarker.host.gpus.len()).map(|gpus| (case.threads, gpus)));
        let (mut best, mut wants_cores): (Vec<(Start, f64)>, _) = (Vec::new(), true);
        for (cores, gpus) in steps.filter(|&step| last.is_none_or(|last| step >= (last.cores.min(case.threads), 0))) {
            // Fewer GPUs than the last size had are not tried, unless this machine has lost some.
            let is_outgrown = last.is_some_and(|last| gpus < last.gpus.min(self.benchmarker.host.gpus.len()));
            if is_outgrown || (gpus == 0 && !wants_cores) {
                continue;
            }
            let start: Option<Point> = best.first().map(|found| found.0).or(last).map(|start| start.point);
            let space = space(&self.benchmarker.host, case, gpus);
            let cost = |point| {
                self.benchmarker.ratio(&[*case], &at(case, &self.machine, Start { point, cores, gpus }), anchor, rounds)
            };
            let visited = self.strategy.search(&space, start, cost)?;
            let is_worse = best.first().is_some_and(|found| visited[0].1 > found.1 * (1.0 + TOLERANCE));
            best.extend(visited.into_iter().map(|(point, cost)| (Start { point, cores, gpus }, cost)));
            best.sort_by(|a, b| a.1.total_cmp(&b.1));
            wants_cores &= !is_worse;
            if is_worse && gpus > 0 {
                break;
            }
        }
        Ok(best.into_iter().map(|found| found.0).collect())
    }

    /// What a lost race on the cores still shows: better tiles for when `TENON_ROUTE` asks for tasks.
    fn keep_for_other_routes(&mut self, case: &Case, tuned: &Machine, untuned: &Machine) -> Result<()> {
        if self.benchmarker.host.plan(&self.machine, case).route != Route::Tasks
            && self.benchmarker.host.gpus.is_empty()
            && let Some(found) = case.deciding_entry(tuned)
            && let Some(gain) = self.benchmarker.gain(&[*case], tuned, untuned)?
        {
            let machine = case.edited(&self.machine, |entry| {
                (entry.tile, entry.inner, entry.policy) = (found.tile, found.inner, found.policy)
            });
            self.adopt(machine, gain, format!("{case}, if run as {}", self.benchmarker.host.setting_of(tuned, case)));
        }
        Ok(())
    }
}
