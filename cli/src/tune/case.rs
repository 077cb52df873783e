//! One call to time, and the databases that differ in how they treat it.

use std::fmt;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use tenon::lapack::test_problem::Variant;
use tenon::machine::Topology;
use tenon::matrix::Precision;
use tenon::tuning::{Entry, Machine, Profile, Route, Routine, RoutineName, Shape, Work};

/// With training sizes a factor of 2 apart, entries of this reach leave no gap.
pub const USUAL_REACH: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub routine: RoutineName,
    pub shape: Shape,
    pub threads: usize,
    #[serde(skip)]
    pub variant: Variant,
    /// That of the entry which is written for it.
    #[serde(skip)]
    pub reach: f64,
}

pub const fn double(routine: Routine) -> RoutineName {
    RoutineName(Precision::D, routine)
}

/// A value for an entry's key.
pub fn key(value: usize) -> Option<NonZeroU32> {
    NonZeroU32::new(value.try_into().unwrap_or(u32::MAX))
}

pub fn keys(shape: Shape) -> [NonZeroU32; 3] {
    shape.map(|size| key(size).unwrap_or(NonZeroU32::MIN))
}

/// To four significant digits, which is more than any timing has.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

impl Case {
    pub fn new(routine: RoutineName, shape @ [m, n, k]: Shape, threads: usize) -> Self {
        // A long sum into a small result is nearly always Aᵀ·B.
        let is_deep = matches!(routine.1, Routine::Gemm | Routine::Syrk) && k / 8 > m.max(n);
        let variant = if is_deep { Variant::Transposed } else { Variant::Plain };
        Self { routine, shape, threads, variant, reach: USUAL_REACH }
    }

    pub fn work(&self) -> Work {
        let work = Work::of(self.routine, self.shape);
        if let Variant::Driver(driver) = self.variant { Work { flops: driver.flops(self.shape), ..work } } else { work }
    }

    pub fn is_square(&self) -> bool {
        self.shape == [self.shape[0]; 3]
    }

    pub fn gflops(&self, seconds: f64) -> f64 {
        self.routine.1.flops(self.shape) * if self.routine.0.is_complex() { 4e-9 } else { 1e-9 } / seconds
    }

    /// Other calls that its entry would decide, and which must not pay for its gain.
    pub fn neighbours(&self) -> Vec<Self> {
        let variant = if self.variant == Variant::Plain { Variant::Transposed } else { Variant::Plain };
        let mut others = Vec::from_iter((!self.routine.1.is_by_columns()).then_some(Self { variant, ..*self }));
        if self.reach >= USUAL_REACH {
            let scaled = |factor: f64| self.shape.map(|size| (size as f64 * factor).ceil() as usize);
            others.extend([0.75, 1.3].map(|factor| Self { shape: scaled(factor), ..*self }));
        }
        others
    }

    /// Whether `entry` is for exactly this call.
    pub fn owns(&self, entry: &Entry) -> bool {
        (entry.routine, entry.shape, entry.threads) == (self.routine, keys(self.shape), key(self.threads))
    }

    pub fn deciding_entry(&self, machine: &Machine) -> Option<Entry> {
        Profile::new(Topology::MODEST, machine).nearest(self.routine, self.shape, self.threads).cloned()
    }

    /// `machine` with an entry of this call's own: the one that decides it now, changed by `edit`.
    pub fn edited(&self, machine: &Machine, edit: impl FnOnce(&mut Entry)) -> Machine {
        let (shape, threads) = (keys(self.shape), key(self.threads));
        let old = self.deciding_entry(machine).unwrap_or_else(|| Entry::blank(self.routine, shape));
        let reach = if self.owns(&old) { old.reach.map(|reach| reach.max(self.reach)) } else { Some(self.reach) };
        let blocks = old.blocks.filter(|_| old.threads.is_none() || old.threads == threads);
        let mut entry = Entry { shape, threads, reach, blocks, gflops: None, ..old };
        edit(&mut entry);
        let mut machine = machine.clone();
        machine.entry.retain(|other| !self.owns(other));
        // Of two entries that are equally near, the first wins.
        let order = |entry: &Entry| {
            (entry.routine.1 as usize, entry.routine.0, entry.threads.is_none(), entry.threads, entry.shape)
        };
        let place = machine.entry.iter().position(|other| order(other) > order(&entry));
        machine.entry.insert(place.unwrap_or(machine.entry.len()), entry);
        machine
    }

    /// `machine` with this call on so many cores, and not as tasks.
    pub fn on_cores(&self, machine: &Machine, cores: usize) -> Machine {
        self.edited(machine, |entry| {
            entry.route = Some(if cores == 1 { Route::Sequential } else { Route::Multicore });
            entry.cores = key(cores).filter(|_| 1 < cores && cores < self.threads);
        })
    }

    /// `machine` with this call as tasks on these resources.
    pub fn as_tasks(&self, machine: &Machine, cores: usize, gpus: usize) -> Machine {
        self.edited(machine, |entry| {
            if entry.gpus.is_some_and(|old| old > 0) != (gpus > 0) {
                (entry.tile, entry.inner) = (None, None);
            }
            (entry.route, entry.gpus) = (Some(Route::Tasks), Some(gpus as u32));
            entry.cores = key(cores).filter(|_| cores < self.threads);
        })
    }

    /// The numbers of cores worth trying: powers of two, and all.
    pub fn core_counts(&self) -> Vec<usize> {
        (0..usize::BITS)
            .map(|power| 1 << power)
            .take_while(|&cores| cores < self.threads)
            .chain([self.threads])
            .collect()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { routine, shape: [m, n, k], threads, .. } = self;
        formatter.pad(&format!("{routine} {m}×{n}×{k}, {}", crate::info::counted(*threads, "thread", "threads")))
    }
}
