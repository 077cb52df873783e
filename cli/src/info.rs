//! `tenon info`: what a program started from this environment would get.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use tenon::context::Context;
use tenon::kernel::Isa;
use tenon::machine::{cpu_name, warn};

use crate::library;

pub fn run() -> Result<ExitCode> {
    let start = Instant::now();
    let (context, warnings) = Context::from_environment();
    let set_up = start.elapsed().as_secs_f64();
    warnings.iter().for_each(warn);
    let ctx = context.ctx();
    let (profile, topology) = (ctx.profile(), &ctx.profile().topology);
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
        ("set-up", format!("{:.2} ms at a program's first call", 1e3 * set_up)),
    ];
    for (name, fact) in facts {
        writeln!(io::stdout(), "{name:10} {fact}")?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
