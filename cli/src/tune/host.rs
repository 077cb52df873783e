//! The machine that is tuned, real or simulated.

use std::num::NonZeroU32;

use tenon::device::Selection;
use tenon::kernel::Isa;
use tenon::machine::Topology;
use tenon::matrix::{C32, C64};
use tenon::tuning::{GpuModel, Machine, Overrides, Partition, Plan, Problem, Profile, Route, Routine, partition};

use super::Case;

#[derive(Clone, Debug)]
pub struct Host {
    /// The processor's name, or the platform's.
    pub cpu: String,
    pub isa: Isa,
    pub topology: Topology,
    pub threads: usize,
    /// In the order in which calls take them.
    pub gpus: Vec<GpuModel>,
    /// The simulator knows only the tasks route, and has no noise.
    pub is_simulated: bool,
}

impl Host {
    /// The name of its profile and of its notes.
    pub fn label(&self) -> String {
        format!("{} ({})", self.cpu, if self.is_simulated { "simulated" } else { self.isa.name() })
    }

    /// A profile in which only the entries' `gpus` ask for GPUs, so that a timing is of what it is meant to be.
    pub fn profile(&self, machine: &Machine, case: &Case) -> Profile {
        let mut profile = Profile::new(self.topology, machine);
        let devices = if self.gpus_for(&profile, case) > 0 { Selection::Auto } else { Selection::None };
        let route = self.is_simulated.then_some(Route::Tasks);
        profile.tasks.set_overrides(Overrides { route, devices, ..Overrides::default() });
        profile
    }

    /// A simulated call that the database says nothing about takes every GPU.
    pub fn gpus_for(&self, profile: &Profile, case: &Case) -> usize {
        let entry = profile.nearest(case.routine, case.shape, case.threads);
        match entry.map_or((None, None), |entry| (entry.route, entry.gpus)) {
            (Some(Route::Tasks), gpus) => self.gpus.len().min(gpus.unwrap_or(0) as usize),
            (None, _) if self.is_simulated => self.gpus.len(),
            _ => 0,
        }
    }

    pub fn plan(&self, machine: &Machine, case: &Case) -> Plan {
        self.profile(machine, case).plan(case.routine, case.shape, case.threads)
    }

    /// How a call is carried out, in the words of the database. `gpus` is `None` if it cannot be as tasks.
    pub fn setting(&self, profile: &Profile, case: &Case, gpus: Option<&[&GpuModel]>) -> Setting {
        let Case { routine: name, shape, threads, .. } = *case;
        let plan = profile.plan(name, shape, threads);
        if let Some((tasks, gpus)) =
            gpus.and_then(|gpus| Some((profile.task_plan(name, shape, threads, gpus)?, gpus.len())))
        {
            let inner = if name.1 == Routine::Geqrf {
                format!(" inner={}", tasks.inner.min(tasks.tile))
            } else {
                String::new()
            };
            let parameters = format!("gpus={gpus} policy={} tile={}{inner}", tasks.policy, tasks.tile);
            return Setting { route: Route::Tasks, cores: tasks.cores, gpus, parameters };
        }
        let (cores, parameters) = match name.1 {
            Routine::Gemm | Routine::Syrk => {
                let Partition { counts: [m, n, k], threads, .. } = self.partition(profile, &plan, case);
                (threads, format!("mc={} kc={} nc={} blocks={m}×{n}×{k}", plan.mc, plan.kc, plan.nc))
            }
            Routine::Trsm | Routine::Trmm => (plan.threads, String::new()),
            _ => (plan.threads, format!("panel={}", plan.panel)),
        };
        Setting { route: if cores > 1 { Route::Multicore } else { Route::Sequential }, cores, gpus: 0, parameters }
    }

    pub fn setting_of(&self, machine: &Machine, case: &Case) -> Setting {
        let profile = self.profile(machine, case);
        self.setting(&profile, case, Some(&self.gpus[..self.gpus_for(&profile, case)].iter().collect::<Vec<_>>()))
    }

    pub fn partition(&self, profile: &Profile, plan: &Plan, case: &Case) -> Partition {
        let precision = case.routine.0;
        let tile =
            [Isa::tile::<f32>, Isa::tile::<f64>, Isa::tile::<C32>, Isa::tile::<C64>][precision as usize](self.isa);
        let problem = Problem { shape: case.shape, scalar_bytes: precision.bytes(), tile: [tile.rows, tile.cols] };
        partition(problem, &Plan { blocks: plan.blocks.filter(|_| plan.threads > 1), ..*plan }, profile)
    }

    /// What the fitted model says of a setting, if the routine has one.
    pub fn predicted_seconds(&self, profile: &Profile, case: &Case, setting: &Setting) -> Option<f64> {
        let model = profile.scaling(case.routine)?;
        let speedups = self.gpus[..setting.gpus].iter().map(|gpu| Some(model.speedups.get(&gpu.name)?.0));
        Some(model.seconds(case.work(), setting.cores, &speedups.collect::<Option<Vec<_>>>()?))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub route: Route,
    pub cores: usize,
    pub gpus: usize,
    pub parameters: String,
}

impl std::fmt::Display for Setting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(format!("{} cores={} {}", self.route, self.cores, self.parameters).trim_end())
    }
}

pub fn sizes(keys: [NonZeroU32; 3]) -> [usize; 3] {
    keys.map(|size| size.get() as usize)
}
