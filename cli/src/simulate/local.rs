//! This machine as a platform: kernel times from a small training run, and real runs to compare with.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use anyhow::{Context as _, Result, ensure};
use tenon::context::Context;
use tenon::device::{Array, Element, KernelKind};
use tenon::flow::{Call, Tiling, run_kernel};
use tenon::machine::{cpu_name, warn};
use tenon::matrix::{C32, C64, MatMut, Real, Scalar};
use tenon::runtime::{Activity, Devices, Report, Setup, execute};
use tenon::tuning::{Cost, Load, Platform, Policy, Processor, Routine};

/// The training problem is at most this many tiles across.
const TRAINING_TILES: usize = 8;
/// Runs are repeated, and the median taken, until there are this many and they have taken this long.
const LEAST_RUNS: usize = 5;
const LEAST_SECONDS: f64 = 0.5;
const MAX_RUNS: usize = 200;
/// Real runs are refused beyond this, since they would take minutes.
const MAX_FLOPS_PER_CORE: f64 = 1e12;

pub struct Local(Context);

impl Local {
    pub fn new() -> Self {
        let (context, warnings) = Context::from_environment();
        warnings.iter().for_each(warn);
        Self(context)
    }

    pub fn with(context: Context) -> Self {
        Self(context)
    }

    /// Each task of one run in real double precision, with its seconds.
    pub fn task_times(&self, call: &Call, tiling: Tiling, cores: usize) -> Result<Vec<(Load, f64)>> {
        let setup =
            Setup { policy: Policy::Dmdas, cores, core_model: &self.0.ctx().profile().tasks.core, record_spans: true };
        Ok(tasks_of(&self.run::<f64>(call, tiling, setup)?).collect())
    }

    pub fn platform(&self) -> Result<Platform> {
        let cores = NonZeroU16::new(self.0.ctx().threads().try_into()?).context("there are no cores")?;
        Ok(Platform { name: cpu_name(), cores, core: self.0.ctx().profile().tasks.core.clone(), gpu: Vec::new() })
    }

    /// Times each kernel where it will run: in the same program, on a smaller matrix, with all the cores busy.
    pub fn calibrate(&self, call: &Call, tiling: Tiling, cores: usize) -> Result<Processor> {
        // Whole tiles are dropped, so that the edges and the columns' clashes in the cache stay alike.
        let shrink = |size: usize| size - size.div_ceil(tiling.tile).saturating_sub(TRAINING_TILES) * tiling.tile;
        let training = Call::typical(call.name, call.shape.map(shrink)).context("the routine has no task program")?;
        let mut model = self.0.ctx().profile().tasks.core.clone();
        let setup = Setup { policy: Policy::Dmdas, cores, core_model: &model, record_spans: true };
        let report = self.median_run(&training, tiling, setup)?;
        // For each kernel, the time that it would take at 1 GFLOP/s, and the time that it took.
        let unit = Processor { default: Cost::new(1.0, 0.0), kernels: BTreeMap::new(), ..model };
        let mut totals = BTreeMap::<KernelKind, (f64, f64)>::new();
        for (load, seconds) in tasks_of(&report) {
            let (work, time) = totals.entry(load.kind).or_default();
            (*work, *time) = (*work + unit.seconds(load), *time + seconds);
        }
        model.kernels.extend(totals.into_iter().map(|(kind, (work, time))| (kind, Cost::new(work / time, 0.0))));
        Ok(model)
    }

    pub fn measure(&self, call: &Call, tiling: Tiling, setup: Setup) -> Result<f64> {
        Ok(self.median_run(call, tiling, Setup { record_spans: false, ..setup })?.seconds)
    }

    fn median_run(&self, call: &Call, tiling: Tiling, setup: Setup) -> Result<Report> {
        let flops = call.name.1.flops(call.shape) * call.name.0.cost();
        ensure!(flops <= MAX_FLOPS_PER_CORE * setup.cores as f64, "{:?} is too large to run for real", call.shape);
        let run = [Self::run::<f32>, Self::run::<f64>, Self::run::<C32>, Self::run::<C64>][call.name.0 as usize];
        let mut reports: Vec<Report> = Vec::new();
        let is_brief = |reports: &[Report]| reports.iter().map(|report| report.seconds).sum::<f64>() < LEAST_SECONDS;
        while reports.len() < LEAST_RUNS || (is_brief(&reports) && reports.len() < MAX_RUNS) {
            reports.push(run(self, call, tiling, setup)?);
        }
        reports.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Ok(reports.swap_remove(reports.len() / 2))
    }

    fn run<T: Scalar>(&self, call: &Call, tiling: Tiling, setup: Setup) -> Result<Report> {
        let (ctx, program) = (self.0.ctx(), call.program(tiling));
        let is_dominant = matches!(call.name.1, Routine::Trsm | Routine::Potrf);
        let mut storage = Vec::new();
        for grid in program.grids() {
            let (rows, cols) = grid.size();
            let (mut values, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
            values.try_reserve_exact(rows * cols).context("there is not enough memory for a real run")?;
            let diagonal = |index: usize| if is_dominant && index % rows == index / rows { rows as f64 } else { 0.0 };
            values.extend(
                (0..rows * cols).map(|index| T::from_real(T::Real::from_f64(random.f64() - 0.5 + diagonal(index)))),
            );
            storage.push((grid, values, vec![0; rows]));
        }
        let arrays = storage.iter_mut().filter_map(|(grid, values, pivots)| match (grid.element, grid.size()) {
            (Element::Index, _) => Some(Array::indices(pivots)),
            (Element::Scalar(_), (rows, cols)) => Array::exclusive(MatMut::from_columns(values, rows, cols, rows)),
        });
        let tiles = program.tiles(arrays.collect());
        let run = |graph| {
            execute(ctx, graph, &tiles, setup, Devices::default(), &|kernel, loans| run_kernel(ctx, kernel, loans))
        };
        let mut report = run(&program.graph);
        if let Some(epilogue) = &program.epilogue {
            report.append(run(epilogue));
        }
        ensure!(!report.has_broken_down, "the test matrix is not positive definite");
        Ok(report)
    }
}

fn tasks_of(report: &Report) -> impl Iterator<Item = (Load, f64)> {
    report.spans.iter().filter_map(|span| match span.activity {
        Activity::Task(_, load) => Some((load, span.end - span.start)),
        _ => None,
    })
}
