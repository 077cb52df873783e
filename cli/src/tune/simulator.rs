//! Timings from the simulator of the task runtime.

use anyhow::{Context as _, Result};
use tenon::flow::{Call, Tiling};
use tenon::kernel::Isa;
use tenon::machine::Topology;
use tenon::runtime::Setup;
use tenon::tuning::{Card, GpuModel, Machine, Platform, Processor, Route};

use super::benchmarker::{Benchmarker, Clock};
use super::{Case, Host};
use crate::simulate::{bytes_of, predict};

struct Simulator(Platform);

impl Benchmarker {
    pub fn simulated(platform: Platform) -> Self {
        let host = Host {
            cpu: platform.name.clone(),
            isa: Isa::best(),
            topology: Topology::MODEST,
            threads: platform.cores.get().into(),
            gpus: platform.gpus().map(|card| card.model.clone()).collect(),
            is_simulated: true,
        };
        Self::new(host, Simulator(platform))
    }
}

impl Clock for Simulator {
    fn time(&mut self, host: &Host, case: &Case, machine: &Machine) -> Result<f64> {
        let (Case { routine: name, shape, threads, .. }, mut profile) = (*case, host.profile(machine, case));
        profile.tasks.core = self.0.core.clone();
        let cards: Vec<Card> = self.0.gpus().take(host.gpus_for(&profile, case)).cloned().collect();
        let plan = profile.task_plan(name, shape, threads, &cards.iter().map(|card| &card.model).collect::<Vec<_>>());
        let (call, plan) =
            Call::typical(name, shape).zip(plan).with_context(|| format!("{name} has no task program"))?;
        let is_sequential =
            profile.nearest(name, shape, threads).is_some_and(|entry| entry.route == Some(Route::Sequential));
        let cores = if is_sequential { 1 } else { plan.cores };
        let tiling = Tiling::fit(&call, plan.tile, plan.inner, cards.iter().map(bytes_of).min());
        let setup = Setup { policy: plan.policy, cores, core_model: &self.0.core, record_spans: false };
        Ok(predict(&call.program(tiling), setup, &cards).seconds.max(1e-9))
    }

    /// Simulations are not rationed.
    fn now(&self) -> f64 {
        0.0
    }

    fn kernel_models(&mut self, _: &Host, _: &Machine, _: f64) -> Result<(Processor, Vec<GpuModel>)> {
        Ok((self.0.core.clone(), self.0.gpu.iter().map(|card| card.model.clone()).collect()))
    }
}
