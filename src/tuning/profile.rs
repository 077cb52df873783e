//! One machine's tuning, ready to be asked about a call.

use std::num::NonZeroU32;

use super::{
    Entry, Machine, Panel, PanelledName, Parameters, Route, Routine, RoutineName, Scaling, Shape, Source, TaskSettings,
    Work,
};
use crate::machine::Topology;
use crate::matrix::Precision;

/// Thresholds that hold for every routine. Flops are counted as their cost in real double precision.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Limits {
    /// Calls up to this size go straight to a kernel, without a look at the entries.
    pub tiny_flops: usize,
    /// The arithmetic that repays one more thread.
    pub thread_flops: usize,
    /// The memory traffic that repays one more thread, in levels 1 and 2.
    pub thread_bytes: usize,
    /// How much of an operand stays in a core's own cache while others stream past.
    pub core_cache_bytes: usize,
    /// The part of the last-level cache that one thread's block may fill.
    pub shared_cache_bytes: usize,
    /// With this many blocks each, threads even out their different speeds by stealing.
    pub blocks_per_thread: usize,
    /// A sparse matrix is stored in slices if that pads it by less than this percentage.
    pub sliced_padding: usize,
    /// Failing that, it is stored in jagged diagonals if its rows have fewer entries than this on average.
    pub jagged_row: usize,
}

/// The parameters of one call. Any positive numbers give right results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub route: Route,
    /// At least 1, and 1 on the sequential route.
    pub threads: usize,
    /// Rows of a packed block of A.
    pub mc: usize,
    /// The depth of a packed block.
    pub kc: usize,
    /// Columns of a packed block of B.
    pub nc: usize,
    /// Columns of a factorization's panel.
    pub panel: usize,
    /// The smallest block, in each dimension, on which one core runs within 10% of its best.
    pub block_min: Shape,
    /// The largest such block.
    pub block_max: Shape,
    /// The numbers of blocks, if they were measured and are not left to the partitioner.
    pub blocks: Option<[usize; 3]>,
}

/// A core does about this much arithmetic while it moves one byte of an operand.
const FLOPS_PER_BYTE: f64 = 1.5;

/// An entry with the logarithms of its shape.
type Placed = ([f32; 3], Entry);

/// The thresholds and measured entries for the machine that we run on.
#[derive(Clone, Debug)]
pub struct Profile {
    pub topology: Topology,
    pub limits: Limits,
    pub parameters: Parameters,
    pub source: Source,
    pub tasks: TaskSettings,
    /// By precision and routine.
    entries: [[Vec<Placed>; Routine::ALL.len()]; 4],
    panels: Vec<Panel>,
    models: Vec<Scaling>,
}

impl Profile {
    /// Defaults from the cache sizes alone.
    pub fn derived(topology: Topology) -> Self {
        Self::new(topology, &Machine::default())
    }

    pub fn new(topology: Topology, machine: &Machine) -> Self {
        let given = machine.thresholds;
        let limits = Limits {
            tiny_flops: given.tiny_flops.map_or(300_000, |flops| flops as usize),
            thread_flops: or(given.thread_flops, 150_000),
            thread_bytes: or(given.thread_bytes, 192 << 10),
            core_cache_bytes: or(given.core_cache_bytes, (topology.l2 / 2).clamp(64 << 10, 1 << 20)),
            shared_cache_bytes: or(given.shared_cache_bytes, topology.last_level / 4),
            blocks_per_thread: or(given.blocks_per_thread, 2),
            sliced_padding: given.sliced_padding.map_or(60, |percent| percent as usize),
            jagged_row: given.jagged_row.map_or(16, |entries| entries as usize),
        };
        let tasks = TaskSettings::new(machine, limits.tiny_flops);
        let (source, models) = (Source::CacheSizes, machine.model.clone());
        let (parameters, panels) = (Parameters::new(&topology, &machine.parameters), machine.panel.clone());
        let mut profile =
            Self { topology, limits, parameters, source, tasks, entries: Default::default(), panels, models };
        for entry in &machine.entry {
            let RoutineName(precision, routine) = entry.routine;
            let position = position_of(entry.shape);
            profile.entries[precision as usize][routine as usize].push((position, entry.clone()));
        }
        profile
    }

    pub fn entry_count(&self) -> usize {
        self.entries.iter().flatten().map(Vec::len).sum()
    }

    /// The fitted time model of a routine.
    #[inline]
    pub fn scaling(&self, name: RoutineName) -> Option<&Scaling> {
        self.models.iter().find(|model| model.routine == name)
    }

    /// The entry that decides a call: of those in reach and for the nearest thread count, the one of the nearest shape.
    ///
    /// Distances are ratios. What was measured on one thread says nothing about several, nor the reverse,
    /// and no entry reaches beyond twice or half its thread count.
    #[inline]
    pub fn nearest(
        &self,
        RoutineName(precision, routine): RoutineName,
        shape: Shape,
        threads: usize,
    ) -> Option<&Entry> {
        let entries = &self.entries[precision as usize][routine as usize];
        let scopes = entries.iter().map(|(position, entry)| (*position, entry.shape, entry.threads, entry.reach));
        nearest_of(scopes.zip(entries), shape, threads).map(|(_, entry)| entry)
    }

    /// The width of a routine's panels, for a call that may use up to `threads` threads.
    pub fn panel_width(
        &self,
        name @ PanelledName(precision, routine): PanelledName,
        shape: Shape,
        threads: usize,
    ) -> usize {
        let own = self.panels.iter().filter(|panel| panel.routine == name);
        let scopes = own.map(|panel| ((position_of(panel.shape), panel.shape, panel.threads, panel.reach), panel));
        let shares = Routine::Geqrf.flops(shape) * precision.cost() / (4.0 * self.limits.thread_flops as f64);
        let default = routine.default_width(precision, shape, (shares as usize).clamp(1, threads));
        or(nearest_of(scopes, shape, threads).and_then(|panel| panel.width), default)
    }

    /// The parameters for a call that may use up to `threads` threads.
    pub fn plan(&self, name: RoutineName, shape: Shape, threads: usize) -> Plan {
        let plan = self.measured_plan(name, shape, threads);
        match self.tasks.overrides().route {
            Some(Route::Sequential) => Plan { route: Route::Sequential, threads: 1, ..plan },
            Some(Route::Multicore) => Plan { route: cpu_route(threads), threads, ..plan },
            Some(Route::Tasks) | None => plan,
        }
    }

    #[inline]
    fn measured_plan(&self, name: RoutineName, shape: Shape, threads: usize) -> Plan {
        let derived = self.derived_plan(name, shape, threads);
        let Some(entry) = self.nearest(name, shape, threads) else { return derived };
        let cores = match entry.route {
            Some(Route::Sequential) => 1,
            Some(_) => or(entry.cores, threads).min(threads),
            None => or(entry.cores, derived.threads).min(threads),
        };
        let sizes = |given: Option<[NonZeroU32; 3]>| given.map(|sizes| sizes.map(|size| size.get() as usize));
        Plan {
            route: if entry.route == Some(Route::Tasks) { Route::Tasks } else { cpu_route(cores) },
            threads: cores,
            mc: or(entry.mc, derived.mc),
            kc: or(entry.kc, derived.kc),
            nc: or(entry.nc, derived.nc),
            panel: or(entry.panel, derived.panel),
            block_min: sizes(entry.block_min).unwrap_or(derived.block_min),
            block_max: sizes(entry.block_max).unwrap_or(derived.block_max),
            blocks: sizes(entry.blocks).filter(|_| or(entry.threads, threads) == threads),
        }
    }

    /// The cores for a call that no entry gives any: by the fitted model, or else by `thread_flops`.
    fn derived_cores(&self, name @ RoutineName(_, routine): RoutineName, shape: Shape, threads: usize) -> usize {
        if threads == 1 {
            return 1;
        }
        // Models are fitted to square calls, in which flops and bytes grow together.
        let (work, is_square) =
            (Work::of(name, shape), shape.iter().all(|&len| shape.iter().all(|&other| len <= 3 * other)));
        if let Some(model) = self.scaling(name).filter(|model| is_square && model.covers(threads)) {
            return model.best_cores(work, threads, &[]);
        }
        // A factorization's panel is a serial chain, so it needs more work to share.
        let shares = match routine {
            Routine::Potrf | Routine::Geqrf => 9.0,
            Routine::Getrf => 12.0,
            _ => 1.0,
        };
        let share = self.limits.thread_flops as f64 * shares;
        // A second thread must fetch its part of the result from the caller's cache, which a few flops do not repay.
        if work.flops < 2.0 * share && work.bytes < 2.0 * self.limits.thread_bytes as f64 {
            return 1;
        }
        (((work.flops + FLOPS_PER_BYTE * work.bytes) / share) as usize).clamp(1, threads)
    }

    fn derived_plan(&self, name @ RoutineName(precision, routine): RoutineName, shape: Shape, threads: usize) -> Plan {
        let threads = self.derived_cores(name, shape, threads);
        // A sliver of B, `kc` deep, stays in L1 while a block of A streams past it from L2.
        let kc = [384, 256, 256, 192][precision as usize];
        let (sliver_bytes, team) = (kc * precision.bytes(), &self.parameters.team);
        Plan {
            route: cpu_route(threads),
            threads,
            mc: (self.limits.core_cache_bytes / sliver_bytes).max(1),
            kc,
            // A is packed again for each panel. A wider one than this would not be kept between calls.
            nc: (self.limits.shared_cache_bytes.min(6 << 20) / sliver_bytes).max(1),
            panel: derived_panel(precision, routine, shape, threads, self.parameters.qr.tall_aspect),
            // A short sum spends its time on C, which whole columns stream best, and little on packing A for each block.
            block_min: [192, shape[2].saturating_mul(team.block_cols_per_step).clamp(team.least_block_cols, 192), 1024],
            block_max: [usize::MAX; 3],
            blocks: None,
        }
    }
}

/// Wider panels make the updates faster and the serial part longer, so the width grows with the matrix.
fn derived_panel(
    precision: Precision,
    routine: Routine,
    [m, n, _]: Shape,
    threads: usize,
    tall_aspect: usize,
) -> usize {
    let (order, tiles) = (m.min(n), if precision == Precision::S { 48 } else { 24 });
    let ideal = ((order as f32).sqrt() as usize * if routine == Routine::Geqrf { 3 } else { 5 } / 2)
        .min(order / (2 * threads.min(8)));
    // Each panel of a very tall QR costs a pass over the rest of the matrix.
    if ideal < 20 && (routine != Routine::Geqrf || m / tall_aspect < n) {
        16
    } else {
        ((ideal + tiles / 2) / tiles * tiles).clamp(24, 384)
    }
}

/// The calls that an entry is for: the logarithms of its shape, that shape, its thread count and its reach.
type Scope = ([f32; 3], [NonZeroU32; 3], Option<NonZeroU32>, Option<f64>);

#[inline]
fn nearest_of<Item>(items: impl Iterator<Item = (Scope, Item)>, shape: Shape, threads: usize) -> Option<Item> {
    let (wanted, mut nearest, mut least) = (shape.map(log2), None, (f32::MAX, f32::MAX));
    for ((position, own, measured, reach), item) in items {
        let measured = or(measured, threads);
        let squares = (0..3).map(|axis| (position[axis] - wanted[axis]).powi(2));
        let distance = ((log2(measured) - log2(threads)).abs(), squares.sum());
        if (measured == 1) == (threads == 1) && distance.0 <= 1.0 && distance < least && reaches(own, reach, shape) {
            (nearest, least) = (Some(item), distance);
        }
    }
    nearest
}

#[inline]
fn reaches(own: [NonZeroU32; 3], reach: Option<f64>, shape: Shape) -> bool {
    let mut pairs = own.iter().zip(shape).map(|(own, size)| (f64::from(own.get()), size as f64));
    reach.is_none_or(|reach| pairs.all(|(own, size)| own.max(size) <= reach * own.min(size)))
}

fn position_of(shape: [NonZeroU32; 3]) -> [f32; 3] {
    shape.map(|size| log2(size.get() as usize))
}

fn cpu_route(threads: usize) -> Route {
    if threads > 1 { Route::Multicore } else { Route::Sequential }
}

pub(super) fn or(given: Option<NonZeroU32>, default: usize) -> usize {
    given.map_or(default, |value| value.get() as usize)
}

/// A logarithm that is exact at powers of two and linear between them: cheap, and the same everywhere.
#[inline]
fn log2(size: usize) -> f32 {
    (size.max(1) as f32).to_bits() as f32 / (1 << 23) as f32 - 127.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tuning::Database;

    const DGEMM: RoutineName = RoutineName(Precision::D, Routine::Gemm);

    fn profile() -> Profile {
        let text = "format = 1\n[[machine]]\ncpu = 'any'\nentry = [
            { routine = 'dgemm', shape = [100, 100, 100], threads = 2, route = 'sequential', kc = 1 },
            { routine = 'dgemm', shape = [1000, 1000, 1000], threads = 2, route = 'multicore', kc = 2 },
            { routine = 'dgemm', shape = [4000, 4000, 10], threads = 2, kc = 3 },
            { routine = 'dgemm', shape = [1000, 1000, 1000], threads = 32, cores = 20, kc = 4 }]";
        Profile::new(Topology::MODEST, &Database::parse(text).unwrap().machine[0])
    }

    #[test]
    fn the_nearest_shape_by_ratio_wins() {
        let depth = |shape| profile().plan(DGEMM, shape, 2).kc;
        assert_eq!([depth([250; 3]), depth([400; 3]), depth([900, 900, 12])], [1, 2, 3]);
        assert_eq!(profile().plan(DGEMM, [250; 3], 2).route, Route::Sequential);
        assert_eq!(profile().plan(DGEMM, [400; 3], 2).route, Route::Multicore);
    }

    #[test]
    fn an_entry_out_of_reach_gives_way_to_a_farther_one_or_to_the_defaults() {
        let text = "format = 1\n[[machine]]\ncpu = 'any'\nentry = [
            { routine = 'dgemm', shape = [600, 600, 600], reach = 1.5, kc = 1 },
            { routine = 'dgemm', shape = [4000, 4000, 4000], reach = 5, kc = 2 }]";
        let profile = Profile::new(Topology::MODEST, &Database::parse(text).unwrap().machine[0]);
        let depth = |shape| profile.nearest(DGEMM, shape, 2).map(|entry| or(entry.kc, 0));
        assert_eq!([[400; 3], [900; 3], [901; 3], [600, 600, 399]].map(depth), [Some(1), Some(1), Some(2), None]);
    }

    #[test]
    fn entries_apply_to_their_own_routine_and_kind_of_thread_count() {
        let derived = Profile::derived(Topology::MODEST);
        assert_eq!(profile().plan(DGEMM, [1000; 3], 1), derived.plan(DGEMM, [1000; 3], 1));
        let sgemm = RoutineName(Precision::S, Routine::Gemm);
        assert_eq!(profile().plan(sgemm, [1000; 3], 2), derived.plan(sgemm, [1000; 3], 2));
        assert_eq!(profile().plan(DGEMM, [1000; 3], 8), derived.plan(DGEMM, [1000; 3], 8));
        assert_eq!(profile().plan(DGEMM, [1000; 3], 24).threads, 20);
        assert_eq!(profile().plan(DGEMM, [1000; 3], 16).threads, 16);
    }
}
