//! Every variant of a routine, under several policies, and with a memory too small for it half the time.

use anyhow::{Result, bail};
use tenon::context::{Context, Ctx};
use tenon::device::{Element, Layout, MAX_DEVICES, Selection};
use tenon::matrix::Precision;
use tenon::trials::{Trial, eager_context};
use tenon::tuning::{Overrides, Policy, Routine, RoutineName};

use crate::problem::{Outcome, Problem};

/// Those with time models give the GPUs all that they can run; the others mix in the cores.
const POLICIES: [Policy; 5] = [Policy::Dmdas, Policy::Dmdas, Policy::Eager, Policy::Dm, Policy::Lws];
/// Matrices are cut into about this many tiles across, and a small memory holds this many tiles.
const TILES: usize = 5;
const SLOTS: usize = 7;

/// For the case of this `index`. `strip` is the length of the tiles, unless they are squares.
fn context(cores: Ctx, precision: Precision, size: usize, strip: Option<usize>, index: usize) -> Context {
    let tile = (size / TILES).max(2);
    let layout =
        Layout { element: Element::Scalar(precision), rows: strip.unwrap_or(tile), cols: tile, triangle: None };
    let memory = if index % 2 == 1 { SLOTS * layout.device_bytes().next_multiple_of(256) } else { usize::MAX };
    let (policy, devices) = (Some(POLICIES[index % POLICIES.len()]), Selection::Cuda { count: MAX_DEVICES, memory });
    eager_context(cores, tile, Overrides { policy, devices, ..Overrides::default() })
}

pub fn by_residual(cores: Ctx, name: RoutineName, size: usize) -> Result<bool> {
    let mut cases = Vec::new();
    for (index, problem) in Problem::variants(name, size).iter().enumerate() {
        let strip = (name.1.is_by_columns() || name.1 == Routine::Potrf).then_some(problem.shape[0]);
        let Outcome { report, residual, .. } = problem.solve(context(cores, name.0, size, strip, index).ctx(), 1)?;
        if let Some((_, fault)) = report.fault {
            bail!("the GPU failed in {problem:?}: {fault}");
        }
        cases.push((format!("{problem:?}"), residual, report.device_tasks.iter().any(|&tasks| tasks > 0)));
    }
    Ok(print_verdict(&name.to_string(), &cases))
}

/// Each case runs twice, and must repeat its bits.
pub fn beside_cores(cores: Ctx, trial: Trial, precision: Precision, size: usize) -> bool {
    let case = |variant| {
        let context = context(cores, precision, size, Some(size), variant);
        let [expected, first, second] =
            [cores, context.ctx(), context.ctx()].map(|ctx| trial.run(ctx, cores, precision, size, variant));
        match first.numbers == second.numbers {
            true => (format!("variant {variant}"), first.error(&expected), first.used_devices()),
            false => (format!("variant {variant}, whose bits do not repeat"), f64::INFINITY, true),
        }
    };
    print_verdict(&trial.name(precision), &Vec::from_iter((0..trial.variants()).map(case)))
}

/// Each case has a description, its error as a share of the bound, and whether a GPU took part.
fn print_verdict(name: &str, cases: &[(String, f64, bool)]) -> bool {
    for (case, error, _) in cases.iter().filter(|(_, error, _)| *error > 1.0) {
        println!("WRONG by {error:.3e} times the bound: {name}, {case}");
    }
    let (worst, on_gpus) =
        (cases.iter().map(|case| case.1).fold(0.0, f64::max), cases.iter().filter(|case| case.2).count());
    let remark = if on_gpus == 0 { "  NOTHING RAN ON A GPU" } else { "" };
    println!("{name:<8} {:>5} {on_gpus:>8} {worst:>20.3}{remark}", cases.len());
    worst <= 1.0 && on_gpus > 0
}
