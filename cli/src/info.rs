//! `tenon info`: what a program started from this environment would get.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use tenon::context::Context;
use tenon::device::{Fault, Selection, cuda};
use tenon::kernel::Isa;
use tenon::machine::{Topology, cpu_name, warn};

use tenon_cli::library;

pub fn run() -> Result<ExitCode> {
    let start = Instant::now();
    let (context, warnings) = Context::from_environment();
    let set_up = start.elapsed().as_secs_f64();
    warnings.iter().for_each(warn);
    let ctx = context.ctx();
    let (profile, topology) = (ctx.profile(), Topology::detect());
    let available: Vec<_> = Isa::available().map(Isa::name).collect();
    let [l1, l2, last_level] = [topology.l1, topology.l2, topology.last_level].map(|bytes| bytes / 1024);
    let facts = [
        ("version", tenon::VERSION.to_owned()),
        ("library", library::locate().map_or_else(|cause| cause.to_string(), |path| path.display().to_string())),
        ("processor", cpu_name()),
        ("CPUs", format!("{} in {}", topology.cpus, counted(topology.sockets, "socket", "sockets"))),
        ("caches", format!("L1 {l1} KiB, L2 {l2} KiB, last level {last_level} KiB")),
        ("kernels", format!("{} (TENON_ISA may be {})", ctx.isa(), available.join(", "))),
        ("threads", ctx.threads().to_string()),
        ("tuning", format!("{} ({})", profile.source, counted(profile.entry_count(), "entry", "entries"))),
        ("GPUs", gpus(&context)),
        ("set-up", format!("{:.2} ms at a program's first call", 1e3 * set_up)),
    ];
    for (name, fact) in facts {
        writeln!(io::stdout(), "{name:10} {fact}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Which GPUs there are, and what makes calls use them. It creates no context on any.
fn gpus(context: &Context) -> String {
    if let Some(promise) = context.reproducibility() {
        return format!("not used, because of MKL_CBWR={promise}");
    }
    let settings = &context.ctx().profile().tasks;
    let (most, usage) = match (&settings.overrides().devices, settings.gpu_entry_count()) {
        (Selection::None, _) => return "not used, because of TENON_DEVICES".into(),
        (Selection::Emulated(devices), _) => return counted(devices.len(), "emulated device", "emulated devices"),
        (&Selection::Cuda { count, .. }, _) => (count, "used because of TENON_DEVICES".into()),
        (Selection::Auto, 0) => (
            usize::MAX,
            "unused. `tenon tune` finds the calls that a GPU speeds up; TENON_DEVICES=cuda sends it all that it can take"
                .into(),
        ),
        (Selection::Auto, count) => (usize::MAX, format!("used by {} of the database", counted(count, "entry", "entries"))),
    };
    match cuda::gpus().and_then(|gpus| gpus.iter().take(most).map(cuda::Gpu::name).collect::<Result<Vec<_>, _>>()) {
        Ok(names) if names.is_empty() => "none".into(),
        Ok(names) => format!("{}: {usage}", names.join(", ")),
        Err(fault @ Fault::Absent("libcublas")) => {
            format!("unused: {fault}. Install it, or add its folder to LD_LIBRARY_PATH")
        }
        Err(fault) => format!("none: {fault}"),
    }
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
