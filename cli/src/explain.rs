//! `tenon explain`: what the library would do with one call, and why.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tenon::context::{Context, journal};
use tenon::device::Selection;
use tenon::flow::Call;
use tenon::lapack::test_problem::test_problem;
use tenon::tuning::{Entry, Profile, Route, RoutineName};

use crate::info::counted;
use crate::simulate::shape;
use crate::tune::host::Setting;
use crate::tune::{Case, Host, store};

/// A call with fewer flops than this is simply run, to see whether it asks the database at all.
const CHEAP_FLOPS: f64 = 5e7;

#[derive(clap::Args)]
pub struct Arguments {
    /// s, d, c or z before gemm, syrk, herk, trsm, trmm, potrf, getrf or geqrf
    #[arg(value_parser = |text: &str| RoutineName::try_from(text.to_owned()))]
    routine: RoutineName,
    /// N for square matrices; or M N K for gemm, N K for syrk, M N for the others, with a triangle on the left
    #[arg(required = true, num_args = 1..=3)]
    sizes: Vec<NonZeroUsize>,
    /// The database to ask [default: the one that a program would load]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (mut host, overrides) = Host::local();
    let (machine, source) = store::profile_of(&host, arguments.db.as_deref())?;
    let mut profile = Profile::new(host.topology, &machine);
    profile.tasks.set_overrides(overrides.clone());
    let case =
        Case::new(arguments.routine, shape(arguments.routine.1, &arguments.sizes, u32::MAX as usize)?, host.threads);
    let Case { routine: name, shape, threads, .. } = case;

    let is_for_tasks = profile.tasks.may_take(shape) && Call::typical(name, shape).is_some();
    let devices = profile.task_devices(name, shape, threads).filter(|_| is_for_tasks);
    if devices.is_some_and(|devices| devices > 0) {
        host.find_gpus(&overrides.devices);
    }
    let offered: Vec<_> =
        host.gpus.iter().map(|gpu| machine.gpu.iter().find(|own| own.name == gpu.name).unwrap_or(gpu)).collect();
    let gpus = offered.len().min(devices.unwrap_or(0));
    let is_tiny = devices.is_none() && is_tiny(&host, &profile, &case);
    let setting = match is_tiny {
        true => Setting { route: Route::Sequential, cores: 1, gpus: 0, parameters: "none".into() },
        false => host.setting(&profile, &case, devices.map(|_| &offered[..gpus])),
    };
    let entry = profile.nearest(name, shape, threads).filter(|_| !is_tiny);
    let split = profile.split(name, shape, 1, setting.cores, &offered[..gpus]);
    let (seconds, basis) = match host.predicted_seconds(&profile, &case, &setting) {
        Some(seconds) => (seconds, "by the fitted model"),
        None => (split.seconds, "a rough guess; `tenon tune` fits a model"),
    };

    let mut facts = vec![
        ("call", case.to_string()),
        ("route", format!("{} on {}", setting.route, counted(setting.cores, "core", "cores"))),
        (
            "parameters",
            if setting.parameters.is_empty() { "those of the products inside".into() } else { setting.parameters },
        ),
        ("predicted", format!("{:.4} ms, {:.1} GFLOP/s ({basis})", 1e3 * seconds, case.gflops(seconds))),
        ("database", source.to_string()),
        ("entry", entry.map_or("none: the parameters are the defaults".into(), Entry::to_string)),
        ("cores by", cores_by(&profile, &case, entry, is_tiny).into()),
    ];
    if gpus > 0 {
        let on_gpus =
            offered.iter().zip(&split.gpu_shares).map(|(gpu, share)| format!(", {} {:.0}%", gpu.name, 100.0 * share));
        facts.push(("shares", format!("cores {:.0}%{}", 100.0 * split.cpu_share, on_gpus.collect::<String>())));
    }
    if matches!(overrides.devices, Selection::Emulated(_)) {
        facts.push(("note", "emulated devices are left out".into()));
    }
    for (name, fact) in facts {
        writeln!(io::stdout(), "{name:10} {fact}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Each routine has its own idea of a call that is too small for a plan, so the library itself is asked.
fn is_tiny(host: &Host, profile: &Profile, case: &Case) -> bool {
    let cheap = (case.work().flops <= CHEAP_FLOPS).then(|| test_problem(case.routine, case.variant, case.shape));
    let Some(mut call) = cheap.flatten() else { return case.work().flops <= profile.limits.tiny_flops as f64 };
    let context = Context::new(host.isa, profile.clone(), case.threads);
    context.set_verbose(true);
    call.restore();
    journal::record(|| call.run(context.ctx())).1.question.is_none()
}

fn cores_by(profile: &Profile, case: &Case, entry: Option<&Entry>, is_tiny: bool) -> &'static str {
    if is_tiny {
        "tiny_flops: so small a call goes straight to a kernel"
    } else if profile.tasks.overrides().route.is_some() {
        "the environment"
    } else if case.threads == 1 {
        "the number of threads"
    } else if entry.is_some_and(|entry| entry.route.is_some() || entry.cores.is_some()) {
        "the entry"
    } else if profile.scaling(case.routine).is_some_and(|model| model.covers(case.threads)) {
        "the fitted model"
    } else {
        "thread_flops"
    }
}
