//! The state of a run, and the rule that every step obeys: a change is kept only if it wins beyond the noise.

use anyhow::Result;
use tenon::tuning::Machine;

use super::case::rounded;
use super::notes::{Comparison, Notes};
use super::search::Strategy;
use super::{Benchmarker, Case};

pub struct Tuner {
    pub benchmarker: Benchmarker,
    /// The best profile so far.
    pub machine: Machine,
    pub notes: Notes,
    pub strategy: Strategy,
    /// Lines for the user, which the caller takes away.
    pub log: Vec<String>,
}

impl Tuner {
    /// Adopts the fastest of the `candidates` that harm no neighbour, if it beats the present setting of `case`.
    pub fn challenge(&mut self, case: &Case, mut candidates: Vec<Machine>, rounds: usize) -> Result<bool> {
        while !candidates.is_empty() {
            let winner = candidates.swap_remove(self.benchmarker.fastest(&[*case], &candidates, rounds)?);
            // Picking the fastest flatters it, so the test has timings of its own.
            let Some(gain) = self.benchmarker.gain(&[*case], &winner, &self.machine)? else { break };
            if self.benchmarker.host.is_simulated
                || !self.benchmarker.harms(&case.neighbours(), &winner, &self.machine)?
            {
                let setting = self.benchmarker.host.setting_of(&winner, case);
                self.adopt(winner, gain, format!("{case}: {setting}"));
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn adopt(&mut self, machine: Machine, gain: f64, what: String) {
        self.machine = machine;
        self.log.push(format!("{:>+7.1}%  {what}", 100.0 * (gain - 1.0)));
    }

    pub fn remark(&mut self, what: String) {
        self.log.push(format!("{:10}{what}", ""));
    }

    /// Times the result beside the defaults, for the report.
    pub fn review(&mut self, case: &Case) -> Result<()> {
        let rounds = self.benchmarker.rounds(&[*case], &self.machine, 2)?.max(3);
        let defaults = Machine { core: self.machine.core.clone(), gpu: self.machine.gpu.clone(), ..Machine::default() };
        let times = self.benchmarker.times(&[*case], &[&defaults, &self.machine], rounds)?;
        let [default_gflops, tuned_gflops] = [times[0], times[1]].map(|seconds| rounded(case.gflops(seconds)));
        if let Some(entry) = self.machine.entry.iter_mut().find(|entry| case.owns(entry)) {
            entry.gflops = Some(tuned_gflops);
        }
        let setting = self.benchmarker.host.setting_of(&self.machine, case).to_string();
        self.notes.comparisons.retain(|old| !old.case.is_same_call(case));
        self.notes.comparisons.push(Comparison { case: *case, default_gflops, tuned_gflops, setting });
        Ok(())
    }

    /// Stores the time models of the task kernels, which the policies and the choice of GPUs go by.
    pub fn model_kernels(&mut self) -> Result<()> {
        let seconds = self.benchmarker.seconds_left();
        let (core, gpus) = self.benchmarker.clock.kernel_models(&self.benchmarker.host, &self.machine, seconds)?;
        self.machine.core = Some(core);
        for gpu in gpus {
            self.machine.gpu.retain(|old| old.name != gpu.name);
            self.machine.gpu.push(gpu);
        }
        Ok(())
    }
}
