//! Whether a call takes the tasks route, and with which parameters.

use super::profile::or;
use super::{
    Entry, GpuModel, Load, Machine, Overrides, Policy, Processor, Profile, Route, Routine, RoutineName, Shape,
};
use crate::device::{Description, KernelKind, MAX_DEVICES, Selection};

/// GPUs that are this many times faster than all the cores get large tiles, which are too slow for a core.
const DOMINANT_GPU: f64 = 4.0;

/// The part of a profile that is for the tasks route.
#[derive(Clone, Debug)]
pub struct TaskSettings {
    pub core: Processor,
    pub gpus: Vec<GpuModel>,
    overrides: Overrides,
    /// The least m·n·k for which an entry can choose this route.
    listed_volume: usize,
    least_volume: usize,
    /// The same, unless no call can get a device.
    least_device_volume: usize,
    gpu_entry_count: usize,
}

/// The parameters of one call on the tasks route. Any positive numbers give right results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TaskPlan {
    pub policy: Policy,
    pub tile: usize,
    pub inner: usize,
    pub cores: usize,
}

impl TaskSettings {
    pub(super) fn new(machine: &Machine, tiny_flops: usize) -> Self {
        let listed = machine.entry.iter().filter(|entry| entry.route == Some(Route::Tasks));
        let listed_volume = listed.map(Entry::volume_out_of_reach).min().unwrap_or(usize::MAX).max(tiny_flops / 2);
        let core = machine.core.clone().unwrap_or_else(Processor::typical_core);
        let gpu_entry_count = machine.entry.iter().filter(|entry| entry.asks_for_gpus()).count();
        let (gpus, overrides) = (machine.gpu.clone(), Overrides::default());
        let mut settings =
            Self { core, gpus, overrides, listed_volume, least_volume: 0, least_device_volume: 0, gpu_entry_count };
        settings.set_overrides(Overrides::default());
        settings
    }

    #[inline(always)]
    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    pub fn set_overrides(&mut self, overrides: Overrides) {
        self.least_volume = match overrides.route {
            Some(Route::Tasks) => 0,
            Some(_) => usize::MAX,
            None => self.listed_volume,
        };
        let has_devices =
            overrides.devices.is_named() || (overrides.devices == Selection::Auto && self.gpu_entry_count > 0);
        self.least_device_volume = if has_devices { self.least_volume } else { usize::MAX };
        self.overrides = overrides;
    }

    /// The one test that every call pays for: false if it is too small for this route. Empty calls are.
    #[inline(always)]
    pub fn may_take(&self, [m, n, k]: Shape) -> bool {
        m.saturating_mul(n).saturating_mul(k) > self.least_volume
    }

    /// The same test for a routine that takes this route only with devices.
    #[inline(always)]
    pub fn may_take_to_devices(&self, [m, n, k]: Shape) -> bool {
        m.saturating_mul(n).saturating_mul(k) > self.least_device_volume
    }

    /// No call of this m·n·k or less takes this route.
    pub fn least_volume(&self) -> usize {
        self.least_volume
    }

    /// How many of the database's entries send calls to GPUs.
    pub fn gpu_entry_count(&self) -> usize {
        self.gpu_entry_count
    }

    /// The measured model of a device, or else a guess.
    pub fn gpu_model(&self, device: &Description) -> GpuModel {
        let guess = if matches!(self.overrides.devices, Selection::Emulated(_)) {
            GpuModel::emulated
        } else {
            GpuModel::nominal
        };
        self.gpus.iter().find(|gpu| gpu.name == device.name).cloned().unwrap_or_else(|| guess(device))
    }

    /// About how long `cores` cores take over a call.
    fn cpu_seconds(&self, name: RoutineName, shape: Shape, cores: usize) -> f64 {
        self.core.seconds(as_product(name, shape)) / cores as f64
    }
}

impl Entry {
    /// An m·n·k that is safely below that of every call in reach. On GPUs, related routines of other shapes follow too.
    fn volume_out_of_reach(&self) -> usize {
        let Some(reach) = self.reach.filter(|_| !self.asks_for_gpus()) else { return 0 };
        // The bounds keep a wild reach from raising a floating-point exception in the host program.
        let least = self.shape.map(|size| (f64::from(size.get()) / reach.clamp(1.0, 1e9)) as i64 as usize);
        least.into_iter().fold(1, usize::saturating_mul) / 2
    }

    pub fn asks_for_gpus(&self) -> bool {
        self.route == Some(Route::Tasks) && self.gpus.is_some_and(|gpus| gpus > 0)
    }
}

impl Profile {
    /// The most devices that a call asks for, perhaps none. `None` if it does not take the tasks route.
    pub fn task_devices(&self, name: RoutineName, shape: Shape, threads: usize) -> Option<usize> {
        let (entry, Overrides { route, devices, .. }) = (self.nearest(name, shape, threads), &self.tasks.overrides);
        let is_chosen = route.or(entry.and_then(|entry| entry.route)) == Some(Route::Tasks);
        is_chosen.then(|| match devices {
            Selection::None => 0,
            Selection::Auto => entry.and_then(|entry| entry.gpus).map_or(0, |gpus| MAX_DEVICES.min(gpus as usize)),
            Selection::Cuda { .. } | Selection::Emulated(_) => MAX_DEVICES,
        })
    }

    /// The parameters for a call with these GPUs, or `None` if without any it is not for this route.
    pub fn task_plan(&self, name: RoutineName, shape: Shape, threads: usize, gpus: &[&GpuModel]) -> Option<TaskPlan> {
        let (entry, overrides) = (self.nearest(name, shape, threads), &self.tasks.overrides);
        let is_emulated = matches!(overrides.devices, Selection::Emulated(_));
        let has_gpus = !gpus.is_empty() && !is_emulated;
        // An entry's sizes were measured either with GPUs or without, and suit only that case.
        let is_for_gpus = |entry: &Entry| entry.gpus.is_some_and(|gpus| gpus > 0);
        let fitting = entry.filter(|entry| is_for_gpus(entry) == has_gpus || is_emulated);
        if gpus.is_empty() && overrides.route.or(fitting.and_then(|entry| entry.route)) != Some(Route::Tasks) {
            return None;
        }
        let derived = self.tasks.derived_plan(name, shape, threads, if is_emulated { &[] } else { gpus });
        let policy = overrides.policy.or(fitting.and_then(|entry| entry.policy)).unwrap_or(derived.policy);
        Some(fitting.map_or(TaskPlan { policy, ..derived }, |entry| TaskPlan {
            policy,
            tile: or(entry.tile, derived.tile),
            inner: or(entry.inner, derived.inner),
            cores: or(entry.cores, threads).min(threads),
        }))
    }
}

impl TaskSettings {
    /// The parameters when the database has none.
    pub fn derived_plan(&self, name: RoutineName, shape: Shape, cores: usize, gpus: &[&GpuModel]) -> TaskPlan {
        let (order, routine) = (shape.iter().map(|&size| size as f64).product::<f64>().cbrt(), name.1);
        let (tile, inner) = if gpus.is_empty() {
            // Enough tiles to keep the cores busy near the end, each large enough to repay its packing.
            let (pieces, largest) = match routine {
                Routine::Getrf | Routine::Geqrf => (8.0 + 2.0 * cores as f64, 192),
                Routine::Potrf => (6.0 * (cores as f64).sqrt(), 384),
                _ => (2.5 * (cores as f64).sqrt(), 768),
            };
            (((order / pieces) as usize).next_multiple_of(48).clamp(48, largest), 96)
        } else {
            let is_dominant = DOMINANT_GPU * gpu_seconds(name, shape, gpus) < self.cpu_seconds(name, shape, cores);
            let (pieces, largest) = match routine {
                _ if !is_dominant => (16.0, 512),
                Routine::Potrf | Routine::Getrf | Routine::Geqrf => (16.0, 1024),
                _ => (8.0, 2048),
            };
            (((order / pieces) as usize).next_power_of_two().clamp(largest / 2, largest), 512)
        };
        TaskPlan { policy: Policy::Dmdas, tile, inner, cores }
    }
}

/// A call's arithmetic, as if it were all one product.
fn as_product(RoutineName(precision, routine): RoutineName, shape: Shape) -> Load {
    Load { kind: KernelKind::Gemm, precision, flops: routine.flops(shape), bytes: 0 }
}

fn gpu_seconds(name: RoutineName, shape: Shape, gpus: &[&GpuModel]) -> f64 {
    gpus.iter().map(|gpu| gpu.processor.seconds(as_product(name, shape)).recip()).sum::<f64>().recip()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Topology;
    use crate::matrix::Precision;
    use crate::tuning::Database;

    const DGEMM: RoutineName = RoutineName(Precision::D, Routine::Gemm);

    fn profile(keys: &str) -> Profile {
        let text = format!(
            "format = 1\n[[machine]]\ncpu = 'any'\nentry = [{{ routine = 'dgemm', shape = [9, 9, 9], {keys} }}]"
        );
        Profile::new(Topology::MODEST, &Database::parse(&text).unwrap().machine[0])
    }

    fn gpu(gflops: f64) -> GpuModel {
        GpuModel::nominal(&Description {
            name: "x".into(),
            capacity_bytes: 0,
            free_bytes: 0,
            chunk_bytes: 0,
            gflops,
            single_speedup: 2.0,
        })
    }

    #[test]
    fn the_database_chooses_every_parameter_and_the_environment_overrules_it() {
        let mut profile = profile("route = 'tasks', policy = 'lws', tile = 77, inner = 11, cores = 3, gpus = 2");
        let (shape, gpu) = ([500; 3], gpu(1e4));
        assert!(profile.tasks.may_take(shape) && !profile.tasks.may_take([8; 3]));
        assert_eq!(profile.task_devices(DGEMM, shape, 8), Some(2));
        let plan = TaskPlan { policy: Policy::Lws, tile: 77, inner: 11, cores: 3 };
        assert_eq!(profile.task_plan(DGEMM, shape, 8, &[&gpu]), Some(plan));
        assert_eq!(profile.task_plan(DGEMM, shape, 8, &[]), None);

        profile.tasks.set_overrides(Overrides { policy: Some(Policy::Dm), ..Overrides::default() });
        assert_eq!(profile.task_plan(DGEMM, shape, 8, &[&gpu]), Some(TaskPlan { policy: Policy::Dm, ..plan }));
        profile.tasks.set_overrides(Overrides { route: Some(Route::Sequential), ..Overrides::default() });
        assert!(!profile.tasks.may_take([9000; 3]) && profile.plan(DGEMM, shape, 8).threads == 1);
    }

    #[test]
    fn calls_far_below_the_reach_of_every_entry_skip_this_route() {
        let text = "format = 2\n[[machine]]\ncpu = 'any'
            entry = [{ routine = 'dtrsm', shape = [900, 900, 900], reach = 1.5, route = 'tasks' }]";
        let profile = Profile::new(Topology::MODEST, &Database::parse(text).unwrap().machine[0]);
        assert_eq!([400, 600].map(|order| profile.tasks.may_take([order; 3])), [false, true]);
    }

    #[test]
    fn no_call_asks_for_a_gpu_unless_its_entry_does() {
        let devices = |keys| profile(keys).task_devices(DGEMM, [40_000; 3], 2);
        assert_eq!(["kc = 9", "route = 'multicore'", "gpus = 1"].map(devices), [None; 3]);
        assert_eq!(["route = 'tasks'", "route = 'tasks', gpus = 1"].map(devices), [Some(0), Some(1)]);
        assert!(!profile("kc = 9").tasks.may_take([40_000; 3]));
        let may_go = |keys| profile(keys).tasks.may_take_to_devices([40_000; 3]);
        assert_eq!(["route = 'tasks'", "route = 'tasks', gpus = 1"].map(may_go), [false, true]);
    }
}
