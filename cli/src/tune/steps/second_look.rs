//! A shared machine changes its mood every few seconds, so each change must win again later in the run.

use anyhow::Result;
use tenon::tuning::{Database, FORMAT, Machine};

use super::thresholds::Tunable;
use crate::tune::{Case, Tuner};

impl Tuner {
    /// From now on, changes that do not win again go back to what the profile is now.
    pub fn set_baseline(&mut self) {
        self.notes.baseline = Database { format: FORMAT, machine: vec![self.machine.clone()] }.to_toml();
    }

    fn baseline(&self) -> Machine {
        let noted = Database::parse(&self.notes.baseline).ok().and_then(|mut database| database.machine.pop());
        noted.unwrap_or_else(|| self.machine.clone())
    }

    pub fn confirm_threshold(&mut self, tunable: &Tunable) -> Result<()> {
        let (before, now) = (tunable.get(&self.baseline())?, tunable.get(&self.machine)?);
        if now.is_none() || now == before {
            return Ok(());
        }
        self.undo_unless_slower(
            &tunable.basket(self.benchmarker.host.threads),
            tunable.set(&self.machine, before)?,
            tunable.key,
        )
    }

    pub fn confirm_entry(&mut self, case: &Case) -> Result<()> {
        let (host, mut undone) = (&self.benchmarker.host, self.machine.clone());
        match self.baseline().entry.into_iter().find(|entry| case.owns(entry)) {
            Some(before) => undone = case.edited(&undone, |entry| *entry = before),
            None => undone.entry.retain(|entry| !case.owns(entry)),
        }
        // An entry may hold only what is meant for another route.
        if host.setting_of(&undone, case) == host.setting_of(&self.machine, case) {
            return Ok(());
        }
        self.undo_unless_slower(&[*case], undone, &case.to_string())
    }

    fn undo_unless_slower(&mut self, cases: &[Case], undone: Machine, what: &str) -> Result<()> {
        if !self.benchmarker.wins_again(cases, &self.machine, &undone)? {
            self.machine = undone;
            self.remark(format!("{what}: undone, since it did not win again"));
        }
        Ok(())
    }
}
