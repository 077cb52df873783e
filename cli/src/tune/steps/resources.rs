//! The number of cores: the crossovers between routes, and the model that fills the gaps between measured sizes.

use anyhow::Result;
use tenon::flow::Call;
use tenon::tuning::{Machine, Route, RoutineName, Sample, Scaling, Speedup};

use crate::tune::case::{key, rounded};
use crate::tune::notes::Timing;
use crate::tune::{Case, Tuner};

/// Below this order no GPU is timed.
const LEAST_GPU_ORDER: usize = 1000;

/// Square calls, close together where the crossovers lie. No size is a power of two, whose speed is a case apart.
pub fn ladder(name: RoutineName, threads: usize) -> impl Iterator<Item = Case> {
    let quarters = (0..12).chain((12..34).step_by(2));
    quarters.map(move |quarter| {
        let order = (62.5 * 2f64.powf(f64::from(quarter) / 4.0)) as usize / 4 * 4;
        Case { reach: if quarter < 12 { 1.12 } else { 1.2 }, ..Case::new(name, [order; 3], threads) }
    })
}

impl Tuner {
    /// Tries the other numbers of cores.
    pub fn tune_cores(&mut self, case: &Case) -> Result<()> {
        let present = self.benchmarker.host.plan(&self.machine, case).threads;
        let others = case.core_counts().into_iter().filter(|&cores| cores != present);
        let candidates: Vec<_> = others.map(|cores| case.on_cores(&self.machine, cores)).collect();
        let rounds = self.benchmarker.rounds(&[*case], &self.machine, 2 * candidates.len())?;
        if !candidates.is_empty() {
            self.challenge(case, candidates, rounds)?;
        }
        Ok(())
    }

    /// The numbers of cores and GPUs to time. Few cores are not tried on a call that gives each over `most_flops`.
    fn resources(&self, case: &Case, most_flops: f64) -> Vec<(usize, usize)> {
        let is_affordable = |&cores: &usize| cores == case.threads || case.work().flops <= most_flops * cores as f64;
        let suits_gpus =
            case.is_square() && case.shape[0] >= LEAST_GPU_ORDER && Call::typical(case.routine, case.shape).is_some();
        let with_gpus = (1..=self.benchmarker.host.gpus.len()).filter(|_| suits_gpus).map(|gpus| (case.threads, gpus));
        case.core_counts().into_iter().filter(is_affordable).map(|cores| (cores, 0)).chain(with_gpus).collect()
    }

    /// Times `cases` on each number of cores and GPUs.
    ///
    /// Other users of the machine only ever add time, for seconds on end. So a run has several surveys, far apart,
    /// and the least timing counts.
    pub fn survey(&mut self, cases: &[Case], most_flops: f64) -> Result<()> {
        let mut left = self.benchmarker.seconds_left();
        for (index, case) in cases.iter().enumerate() {
            let (resources, start) = (self.resources(case, most_flops), self.benchmarker.clock.now());
            let with = |&(cores, gpus): &(usize, usize)| match gpus {
                0 => case.on_cores(&self.machine, cores),
                _ => case.as_tasks(&self.machine, cores, gpus),
            };
            let machines: Vec<Machine> = resources.iter().map(with).collect();
            self.benchmarker.allow(left / (cases.len() - index) as f64);
            for (&(cores, gpus), seconds) in resources.iter().zip(self.benchmarker.least_times(case, &machines)?) {
                let gpus = self.benchmarker.host.gpus[..gpus].iter().map(|gpu| gpu.name.clone()).collect();
                self.notes.add_timing(Timing { case: *case, cores, gpus, seconds: rounded(seconds) });
            }
            left -= self.benchmarker.clock.now() - start;
        }
        Ok(())
    }

    /// Fits the model and the crossover to the surveys of `cases`, which are all of one routine.
    ///
    /// Where the model would choose other cores than the measurements, an entry overrules it.
    pub fn fit_model(&mut self, cases: &[Case]) -> Result<()> {
        let Some(name) = cases.first().map(|case| case.routine) else { return Ok(()) };
        let mut choices = Vec::new();
        for case in cases {
            choices.extend(self.best_cores(case)?.map(|cores| (*case, cores)));
        }
        let squares: Vec<_> =
            choices.iter().copied().filter(|(case, _)| case.is_square() && case.threads > 1).collect();
        let place = crossover(&squares.iter().map(|&(_, cores)| cores).collect::<Vec<_>>());
        let sequential_flops = match (squares[..place].last(), squares.get(place)) {
            (Some((last, _)), Some((next, _))) => {
                self.remark(format!("{name} turns multicore between n = {} and {}", last.shape[0], next.shape[0]));
                (last.work().flops * next.work().flops).sqrt()
            }
            (Some((last, _)), None) => last.work().flops,
            // It lies below every size that was measured.
            (None, Some((first, _))) => {
                let share = self.benchmarker.host.profile(&self.machine, first).limits.thread_flops;
                (0.9 * first.work().flops).min(2.0 * share as f64)
            }
            (None, None) => 0.0,
        };

        // The formula knows neither the bounds that memory sets to thin calls, nor why small ones cannot be shared.
        let is_telling = |Timing { case, cores, .. }: &&Timing| {
            case.routine == name && case.is_square() && (*cores == 1 || case.work().flops > sequential_flops)
        };
        let samples = self.notes.timings.iter().filter(is_telling).map(|&Timing { case, cores, ref gpus, seconds }| {
            Sample { work: case.work(), cores, gpus: gpus.len(), seconds }
        });
        let names: Vec<String> = self.benchmarker.host.gpus.iter().map(|gpu| gpu.name.clone()).collect();
        let threads = key(cases[0].threads);
        // A model that was measured on more cores knows more.
        let is_outranked = self.machine.model.iter().any(|old| old.routine == name && old.threads > threads);
        if !is_outranked && let Some(model) = Scaling::fit(name, &samples.collect::<Vec<_>>(), &names) {
            self.machine.model.retain(|old| old.routine != name);
            self.machine.model.push(tidy(Scaling { sequential_flops, threads, ..model }));
        }
        self.pin(&choices);
        Ok(())
    }

    /// The surveys' fastest number of cores if it beats the present one, or else that. `None` on the tasks route.
    fn best_cores(&mut self, case: &Case) -> Result<Option<usize>> {
        let plan = self.benchmarker.host.plan(&self.machine, case);
        if plan.route == Route::Tasks || self.benchmarker.host.is_simulated {
            return Ok(None);
        }
        let own = self.notes.timings.iter().filter(|timing| timing.case.is_same_call(case) && timing.gpus.is_empty());
        let cores = own.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).map_or(plan.threads, |timing| timing.cores);
        let is_better = cores != plan.threads
            && self.benchmarker.gain(&[*case], &case.on_cores(&self.machine, cores), &self.machine)?.is_some();
        Ok(Some(if is_better { cores } else { plan.threads }))
    }

    /// Adds entries until each call gets its cores. One entry can upset a neighbour, but never a call with its own.
    fn pin(&mut self, choices: &[(Case, usize)]) {
        for _ in choices {
            let is_wrong =
                |&&(case, cores): &&(Case, usize)| self.benchmarker.host.plan(&self.machine, &case).threads != cores;
            let Some((case, cores)) = choices.iter().find(is_wrong) else { return };
            self.machine = case.on_cores(&self.machine, *cores);
        }
    }
}

/// How many of these calls, in order of size, should be sequential so that the fewest get other cores than their best.
fn crossover(best_cores: &[usize]) -> usize {
    let wrong =
        |place| best_cores.iter().enumerate().filter(|&(index, &cores)| (index < place) != (cores == 1)).count();
    (0..=best_cores.len()).min_by_key(|&place| wrong(place)).unwrap_or(0)
}

fn tidy(mut model: Scaling) -> Scaling {
    model.flop_ps = model.flop_ps.max(1e-6);
    let speedups = model.speedups.values_mut().map(|Speedup(speedup)| speedup);
    let constants = [
        &mut model.flop_ps,
        &mut model.byte_ps,
        &mut model.exchange_ps,
        &mut model.core_us,
        &mut model.gpu_us,
        &mut model.sequential_flops,
    ];
    speedups.chain(constants).for_each(|value| *value = rounded(*value));
    model
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stray_size_does_not_move_the_crossover() {
        let choices: [&[usize]; 4] = [&[1, 1, 1, 2, 2, 1, 4], &[2, 1, 1, 2], &[2, 4], &[1, 1]];
        assert_eq!(choices.map(crossover), [3, 3, 0, 2]);
    }
}
