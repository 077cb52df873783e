//! The entries that send calls to GPUs, beyond those whose tiles are searched. Without an entry, no call goes there.

use anyhow::Result;
use tenon::tuning::{Entry, RoutineName};

use crate::tune::case::{key, keys};
use crate::tune::host::sizes;
use crate::tune::{Case, Tuner};

/// An entry this many times as large as a call, with this reach, covers sizes from the call's to 256 times that.
const FAR_REACH: usize = 16;

impl Tuner {
    /// Tries all the GPUs, with the tiles that the library would choose.
    pub fn try_gpus(&mut self, case: &Case) -> Result<()> {
        let on_gpus = case.as_tasks(&self.machine, case.threads, self.benchmarker.host.gpus.len());
        self.challenge(case, vec![on_gpus], 1).map(drop)
    }

    /// A GPU's lead grows with the size. So if it won the largest square call that has an entry, it gets larger ones.
    pub fn extend_gpus_upward(&mut self, name: RoutineName) {
        let threads = self.benchmarker.host.threads;
        let is_own = |entry: &Entry| (entry.routine, entry.threads) == (name, key(threads));
        let far = Some(FAR_REACH as f64);
        self.machine.entry.retain(|entry| !(is_own(entry) && entry.reach == far && entry.asks_for_gpus()));
        let squares = self.machine.entry.iter().filter(|entry| is_own(entry) && entry.shape == [entry.shape[0]; 3]);
        let Some(largest) = squares.max_by_key(|entry| entry.shape).filter(|entry| entry.asks_for_gpus()) else {
            return;
        };
        let (order, shape) = (largest.shape[0], keys(sizes(largest.shape).map(|size| size * FAR_REACH)));
        // The library's own tiles grow with the matrix, and the measured ones would not.
        let entry = Entry { shape, reach: far, tile: None, inner: None, gflops: None, ..largest.clone() };
        self.machine.entry.push(entry);
        self.remark(format!("{name} uses the GPUs above n = {order} too"));
    }
}
