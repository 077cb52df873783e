//! The panel widths of the routines that have no entries.

use anyhow::Result;
use tenon::matrix::Precision;
use tenon::tuning::{Machine, Panel, Panelled, PanelledName};

use super::thresholds::call;
use crate::tune::case::{USUAL_REACH, key, keys};
use crate::tune::{Case, Tuner};

/// With the usual reach, these leave no gap.
pub const PANEL_ORDERS: [usize; 3] = [250, 500, 1000];

/// A call that spends much of its time in `routine`, and its neighbours within the reach of a panel.
pub fn basket(routine: Panelled, order: usize, threads: usize) -> Vec<Case> {
    let (name, has_columns) = match routine {
        Panelled::Sytrf => ("sysv", false),
        Panelled::Geqp3 => ("geqp3", false),
        Panelled::Ormqr => ("ormqr", true),
        Panelled::Sytrd => ("syevx", false),
        Panelled::Gebrd => ("gesvdx", false),
    };
    [order * 3 / 4, order * 5 / 4].map(|n| call(name, [n, n, n * usize::from(has_columns)], threads)).into()
}

impl Tuner {
    pub fn tune_panel(&mut self, routine: Panelled, order: usize) -> Result<()> {
        let (threads, name) = (self.benchmarker.host.threads, PanelledName(Precision::D, routine));
        let own = Panel {
            routine: name,
            shape: keys([order; 3]),
            threads: key(threads),
            reach: Some(USUAL_REACH),
            width: None,
        };
        let others = self
            .machine
            .panel
            .iter()
            .filter(|old| (old.routine, old.shape, old.threads) != (name, own.shape, own.threads));
        // A width of 0 stands for the default.
        let widths: &[usize] = match routine {
            Panelled::Sytrf | Panelled::Ormqr => &[0, 16, 24, 32, 48, 72, 96],
            _ => &[0, 4, 8, 12, 16, 24, 32],
        };
        let with_width = |&width: &usize| {
            let panel = [Panel { width: key(width), ..own }].into_iter().chain(others.clone().cloned());
            Machine { panel: panel.collect(), ..self.machine.clone() }
        };
        let (basket, before) = (basket(routine, order, threads), self.machine.clone());
        let candidates = widths.iter().map(with_width).collect();
        self.challenge_on(&basket, candidates, |index| format!("{name} {order}: width = {}", widths[index]))?;
        if self.machine != before && !self.benchmarker.wins_again(&basket, &self.machine, &before)? {
            self.machine = before;
            self.remark(format!("{name} {order}: undone, since it did not win again"));
        }
        Ok(())
    }
}
