//! Trials of the routines that go to devices by a relative's entry: seeded calls whose results should be the cores'.
//!
//! `gpu-check` runs them on a GPU, and the tests on emulated devices. They live here so that the command runs the
//! library's machine code, and need not compile every leaf again.

mod calls;
#[cfg(test)]
mod tests;

use crate::context::journal::Record;
use crate::context::{Context, Ctx};
use crate::machine::Topology;
use crate::matrix::{C32, C64, Precision};
use crate::tuning::{Cost, Database, Overrides, Processor, Profile, Route, Routine, RoutineName};

/// A result may differ from the cores' by this many times ε, the size, and its largest entry.
const BOUND: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trial {
    Gemmt,
    Syr2k,
    Symm,
    Trmm,
    Getrs,
    Potrs,
    Gesv,
    Posv,
    Gels,
    Getri,
    Potri,
    Ormqr,
    Orgqr,
    Syevd,
    Sygvd,
    Gesdd,
    Polyval,
}

/// What a trial's call gave.
pub struct Outcome {
    /// Its arrays. Vectors whose signs are free have been multiplied out.
    pub numbers: Vec<C64>,
    pub record: Record,
    tolerance: f64,
}

impl Trial {
    pub const ALL: [Self; 17] = {
        use Trial::*;
        [
            Gemmt, Syr2k, Symm, Trmm, Getrs, Potrs, Gesv, Posv, Gels, Getri, Potri, Ormqr, Orgqr, Syevd, Sygvd, Gesdd,
            Polyval,
        ]
    };

    /// Such as `dgemmt`. Complex eigensolvers have their real names too.
    pub fn name(self, precision: Precision) -> String {
        format!("{}{self:?}", precision.prefix()).to_lowercase()
    }

    /// How many combinations of options and shapes it has. The first is the plainest.
    pub fn variants(self) -> usize {
        match self {
            Self::Getri => 1,
            Self::Potrs | Self::Potri | Self::Gesv | Self::Syevd => 2,
            Self::Getrs | Self::Orgqr | Self::Gesdd | Self::Polyval => 3,
            Self::Posv | Self::Gels => 4,
            Self::Sygvd => 6,
            Self::Syr2k | Self::Symm | Self::Ormqr => 16,
            Self::Gemmt => 18,
            Self::Trmm => 24,
        }
    }

    /// Makes the call in `ctx`, on matrices of about `size`. Inputs that are results themselves come from the `cores`.
    pub fn run(self, ctx: Ctx, cores: Ctx, precision: Precision, size: usize, variant: usize) -> Outcome {
        let run = [calls::run::<f32>, calls::run::<f64>, calls::run::<C32>, calls::run::<C64>][precision as usize];
        let (numbers, record) = run(self, ctx, cores, size, variant);
        let epsilon = if matches!(precision, Precision::S | Precision::C) { f32::EPSILON.into() } else { f64::EPSILON };
        Outcome { numbers, record, tolerance: BOUND * epsilon * size as f64 }
    }
}

impl Outcome {
    /// The largest difference from `expected`, as a share of the bound. It is infinite for a NaN.
    pub fn error(&self, expected: &Self) -> f64 {
        let largest = expected.numbers.iter().map(|number| number.l1_norm()).fold(0.0, f64::max);
        let differences = self.numbers.iter().zip(&expected.numbers).map(|(got, wanted)| (got - wanted).l1_norm());
        let shares = differences.map(|difference| difference / (self.tolerance * largest));
        shares.map(|share| if share.is_nan() { f64::INFINITY } else { share }).fold(0.0, f64::max)
    }

    /// Whether the last part of the call that took the tasks route ran anything on a device.
    pub fn used_devices(&self) -> bool {
        self.record.route == Route::Tasks && !self.record.parameters.contains("gpu_tasks=0")
    }
}

/// A context like `ctx` whose calls all take the tasks route, in tiles of this size, and leave devices all they can run.
pub fn eager_context(ctx: Ctx, tile: usize, overrides: Overrides) -> Context {
    let names =
        Precision::ALL.into_iter().flat_map(|precision| Routine::ALL.map(|routine| RoutineName(precision, routine)));
    let entry = |name| {
        format!("{{ routine = '{name}', shape = [1, 1, 1], gpus = 1, tile = {tile}, inner = {} }}", tile / 2 + 1)
    };
    let text =
        format!("format = 1\n[[machine]]\ncpu = 'any'\nentry = [{}]", Vec::from_iter(names.map(entry)).join(", "));
    let mut profile =
        Profile::new(Topology::MODEST, &Database::parse(&text).expect("the entries are sound").machine[0]);
    profile.tasks.core = Processor { single_speedup: 1.0, default: Cost::new(1e-3, 1e6), kernels: [].into() };
    profile.tasks.set_overrides(Overrides { route: Some(Route::Tasks), ..overrides });
    Context::new(ctx.isa(), profile, ctx.threads())
}
