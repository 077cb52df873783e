//! Compares databases on a noisy machine: timings are interleaved, and a winner must stand a significance test.

use anyhow::Result;
use tenon::tuning::{GpuModel, Machine, Processor};
use tenon_command::median;

use super::{Case, Host};

/// A gain smaller than this fraction is not worth a change.
const LEAST_GAIN: f64 = 0.005;
/// The standard deviations by which a challenger must lead. Seven wins in seven are just enough.
const SIGNIFICANT: f64 = 2.3;
const LARGE_LEAD: f64 = 0.04;
const LEAST_PAIRS: usize = 7;
const MOST_PAIRS: usize = 60;
const MOST_ROUNDS: usize = 15;
/// The fewest rounds whose median ignores a wild timing.
const RUN_OFF_ROUNDS: usize = 3;
/// A challenger may be given up after so many pairs.
const PATIENCE: usize = 3;
/// One that has won before gets more, so that a few wild timings do not undo it.
const WINNERS_PATIENCE: usize = 14;
/// A neighbour may lose this fraction for a case's gain.
const BEARABLE_LOSS: f64 = 0.01;

/// A source of timings.
pub trait Clock {
    /// The seconds that a call takes with this database.
    fn time(&mut self, host: &Host, case: &Case, machine: &Machine) -> Result<f64>;
    /// The seconds that have been spent, from any origin.
    fn now(&self) -> f64;
    /// The time models of the task kernels, from about `seconds` of measuring.
    fn kernel_models(&mut self, host: &Host, machine: &Machine, seconds: f64) -> Result<(Processor, Vec<GpuModel>)>;
    /// The last-level cache misses of a call on one thread, where they can be counted.
    fn cache_misses(&mut self, _: &Host, _: &Case, _: &Machine) -> Option<u64> {
        None
    }
}

pub struct Benchmarker {
    pub host: Host,
    pub clock: Box<dyn Clock>,
    deadline: f64,
}

impl Benchmarker {
    pub fn new(host: Host, clock: impl Clock + 'static) -> Self {
        Self { host, clock: Box::new(clock), deadline: f64::INFINITY }
    }

    /// From now on, repetitions are fitted into this time.
    pub fn allow(&mut self, seconds: f64) {
        self.deadline = self.clock.now() + seconds;
    }

    pub fn seconds_left(&self) -> f64 {
        self.deadline - self.clock.now()
    }

    /// The mean logarithm of the cases' times.
    fn score(&mut self, cases: &[Case], machine: &Machine) -> Result<f64> {
        let logs = cases.iter().map(|case| Ok(self.clock.time(&self.host, case, machine)?.ln()));
        Ok(logs.sum::<Result<f64>>()? / cases.len() as f64)
    }

    /// How many times over `samples` timings of the cases can be afforded. It also warms them up.
    pub fn rounds(&mut self, cases: &[Case], machine: &Machine, samples: usize) -> Result<usize> {
        if self.host.is_simulated {
            return Ok(1);
        }
        self.score(cases, machine)?;
        let start = self.clock.now();
        self.score(cases, machine)?;
        let round = (self.clock.now() - start) * samples as f64;
        Ok(((self.seconds_left() / round) as usize).clamp(1, MOST_ROUNDS))
    }

    /// Each machine's seconds for the cases, as a geometric mean.
    ///
    /// The machines take turns, and each round's own level is taken out before the medians, which cancels drift.
    pub fn times(&mut self, cases: &[Case], machines: &[&Machine], rounds: usize) -> Result<Vec<f64>> {
        let (mut levels, mut offsets) = (Vec::new(), vec![Vec::new(); machines.len()]);
        for round in 0..if self.host.is_simulated { 1 } else { rounds } {
            let mut scores = vec![0.0; machines.len()];
            for turn in 0..machines.len() {
                let index = if round % 2 == 0 { turn } else { machines.len() - 1 - turn };
                scores[index] = self.score(cases, machines[index])?;
            }
            let level = scores.iter().sum::<f64>() / scores.len() as f64;
            levels.push(level);
            offsets.iter_mut().zip(scores).for_each(|(offsets, score)| offsets.push(score - level));
        }
        let level = median(levels);
        Ok(offsets.into_iter().map(|offsets| (level + median(offsets)).exp()).collect())
    }

    /// Each machine's least seconds for a call, from one round and as many more as there is time for.
    pub fn least_times(&mut self, case: &Case, machines: &[Machine]) -> Result<Vec<f64>> {
        let mut least = vec![f64::INFINITY; machines.len()];
        for _ in 0..MOST_ROUNDS {
            let start = self.clock.now();
            for (least, machine) in least.iter_mut().zip(machines) {
                *least = least.min(self.clock.time(&self.host, case, machine)?);
            }
            if self.host.is_simulated || self.seconds_left() < self.clock.now() - start {
                break;
            }
        }
        Ok(least)
    }

    /// The time with `machine` over the time with `anchor`.
    pub fn ratio(&mut self, cases: &[Case], machine: &Machine, anchor: &Machine, rounds: usize) -> Result<f64> {
        let times = self.times(cases, &[machine, anchor], rounds)?;
        Ok(times[0] / times[1])
    }

    /// The index of the machine that looks fastest.
    pub fn fastest(&mut self, cases: &[Case], machines: &[Machine], rounds: usize) -> Result<usize> {
        if machines.len() == 1 {
            return Ok(0);
        }
        let order = ranking(&self.times(cases, &machines.iter().collect::<Vec<_>>(), rounds)?);
        if rounds >= RUN_OFF_ROUNDS || self.host.is_simulated {
            return Ok(order[0]);
        }
        // One wild timing decides a short race, so the first two meet again.
        let ratio = self.ratio(cases, &machines[order[1]], &machines[order[0]], RUN_OFF_ROUNDS)?;
        Ok(order[usize::from(ratio < 1.0)])
    }

    /// How many times faster `challenger` is, if it is faster beyond the noise.
    pub fn gain(&mut self, cases: &[Case], challenger: &Machine, incumbent: &Machine) -> Result<Option<f64>> {
        self.gain_above(LEAST_GAIN, PATIENCE, cases, challenger, incumbent)
    }

    /// Whether a winner wins again. There are few, and each was costly to find, so the clock does not cut this short.
    pub fn wins_again(&mut self, cases: &[Case], winner: &Machine, loser: &Machine) -> Result<bool> {
        let deadline = std::mem::replace(&mut self.deadline, f64::INFINITY);
        let gain = self.gain_above(LEAST_GAIN, WINNERS_PATIENCE, cases, winner, loser);
        self.deadline = deadline;
        Ok(gain?.is_some())
    }

    /// Whether any of the cases is slower with `challenger`, beyond the noise.
    pub fn harms(&mut self, cases: &[Case], challenger: &Machine, incumbent: &Machine) -> Result<bool> {
        for &case in cases {
            if self.gain_above(BEARABLE_LOSS, PATIENCE, &[case], incumbent, challenger)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Times pairs until Wilcoxon's signed-rank test decides, or hope or time runs out.
    fn gain_above(
        &mut self,
        least: f64,
        patience: usize,
        cases: &[Case],
        one: &Machine,
        other: &Machine,
    ) -> Result<Option<f64>> {
        let mut leads = Vec::new();
        while one != other && leads.len() < MOST_PAIRS {
            let is_first = leads.len() % 2 == 0;
            let (first, second) = if is_first { (one, other) } else { (other, one) };
            let difference = self.score(cases, first)? - self.score(cases, second)?;
            leads.push(if is_first { -difference } else { difference } - least);
            let (pairs, deviations) = (leads.len(), signed_rank(&leads));
            if deviations >= if self.host.is_simulated { 1.0 } else { SIGNIFICANT } {
                return Ok(Some((median(leads) + least).exp()));
            }
            // The bar of hope rises from three losses in three to nearly significant at the end.
            let is_hopeless = pairs >= patience && deviations < 0.6 * (pairs as f64).sqrt() - 2.4;
            // One wild timing can hold back the test for a while, so a large lead is followed up even in overtime.
            let is_promising = deviations >= 1.5 || median(leads.clone()) > LARGE_LEAD;
            let is_late = pairs >= LEAST_PAIRS && self.seconds_left() < 0.0;
            if self.host.is_simulated || is_hopeless || (is_late && !is_promising) {
                break;
            }
        }
        Ok(None)
    }
}

/// Wilcoxon's statistic in standard deviations: how surely the values lie above zero.
fn signed_rank(values: &[f64]) -> f64 {
    let order = ranking(&values.iter().map(|value| value.abs()).collect::<Vec<_>>());
    let signed = order.iter().zip(1..).map(|(&index, rank)| values[index].signum() * f64::from(rank));
    signed.clone().sum::<f64>() / signed.map(|rank| rank * rank).sum::<f64>().sqrt()
}

/// The indices, from the least value up.
pub fn ranking(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}
