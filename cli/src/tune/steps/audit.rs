//! Drops what an earlier profile got wrong. An entry without a reach decides far more calls than new ones can cover.

use anyhow::Result;
use tenon::matrix::Precision;
use tenon::tuning::{GivenParameters, Machine, Routine, RoutineName, Thresholds};

use crate::tune::host::sizes;
use crate::tune::{Case, Tuner};

impl Tuner {
    /// Tries each routine without its entries and its model, on calls of up to `most_flops`.
    pub fn audit(&mut self, most_flops: f64) -> Result<()> {
        let threads = self.benchmarker.host.threads;
        // Products come first, since the other routines are made of them.
        let names =
            Routine::ALL.iter().flat_map(|&routine| Precision::ALL.map(|precision| RoutineName(precision, routine)));
        let squares = |order| {
            names.clone().flat_map(move |name| [1, threads].map(|threads| Case::new(name, [order; 3], threads)))
        };
        for case in squares(200) {
            self.audit_call(&case)?;
        }
        let own = self.machine.entry.iter().filter_map(|entry| {
            let allowed = entry.threads.map_or(threads, |allowed| allowed.get() as usize);
            (allowed <= threads).then(|| Case::new(entry.routine, sizes(entry.shape), allowed))
        });
        for case in squares(900).chain(own).collect::<Vec<_>>() {
            let is_affordable = case.work().flops <= most_flops && case.work().bytes <= most_flops / 50.0;
            if is_affordable && case.routine.1.can_have(case.shape) && self.benchmarker.seconds_left() > 0.0 {
                self.audit_call(&case)?;
            }
        }
        Ok(())
    }

    fn audit_call(&mut self, case: &Case) -> Result<()> {
        let name = case.routine;
        // Wrong thresholds could hide a wrong entry, and have a step of their own.
        let plain = |machine: &Machine| Machine {
            thresholds: Thresholds::default(),
            parameters: GivenParameters::default(),
            ..machine.clone()
        };
        while let Some(entry) = case.deciding_entry(&self.machine) {
            let mut without = plain(&self.machine);
            without.entry.retain(|other| other.routine != name);
            let Some(gain) = self.benchmarker.gain(&[*case], &without, &plain(&self.machine))? else { break };
            let mut machine = self.machine.clone();
            machine
                .entry
                .retain(|other| (other.routine, other.shape, other.threads) != (name, entry.shape, entry.threads));
            self.adopt(machine, gain, format!("{case}: dropped {entry}"));
        }
        let mut without = self.machine.clone();
        without.model.retain(|model| model.routine != name);
        if self.benchmarker.host.plan(&plain(&without), case) != self.benchmarker.host.plan(&plain(&self.machine), case)
            && let Some(gain) = self.benchmarker.gain(&[*case], &plain(&without), &plain(&self.machine))?
        {
            self.adopt(without, gain, format!("{case}: dropped the model"));
        }
        Ok(())
    }
}
