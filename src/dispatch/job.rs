//! One call on the tasks route, from the choice of devices to the report.

use std::time::Instant;

use super::{devices, tracing};
use crate::context::{Ctx, journal};
use crate::device::{Array, Body};
use crate::flow::{Call, Program, Tiling};
use crate::machine::log;
use crate::runtime::{Accelerator, Graph, Report, Setup, execute};
use crate::tuning::TaskPlan;

/// A column of this many elements is within the largest pitch that CUDA can copy.
const MAX_SIZE: usize = 1 << 26;

pub struct Job<'a> {
    ctx: Ctx<'a>,
    call: Call,
    body: Body<'a>,
    plan: TaskPlan,
    pub tiling: Tiling,
    program: Program,
    accelerators: Vec<Accelerator<'a>>,
}

impl<'a> Job<'a> {
    /// `None` if the call is for another route, as it is when the GPUs that it counted on cannot be had.
    pub fn prepare(ctx: Ctx<'a>, call: Call, body: Body<'a>) -> Option<Self> {
        let (profile, Call { name, shape, .. }, threads) = (ctx.profile(), call, ctx.threads());
        let is_in_range = shape.iter().all(|size| (1..=MAX_SIZE).contains(size));
        let wanted = profile.task_devices(name, shape, threads).filter(|_| is_in_range)?;
        let mut opened = devices::open(ctx, name.1, wanted, body);
        loop {
            let plan = profile.task_plan(name, shape, threads, &devices::models(&opened))?;
            let smallest = opened.iter().map(|(device, _)| device.description().free_bytes).min();
            let (tiling, had_devices) = (Tiling::fit(&call, plan.tile, plan.inner, smallest), !opened.is_empty());
            let program = call.program(tiling);
            let accelerators = devices::reserve(std::mem::take(&mut opened), &program.graph);
            // If every device has refused its memory, the plan is made again for the cores alone.
            if !(had_devices && accelerators.is_empty()) {
                return Some(Self { ctx, call, body, plan, tiling, program, accelerators });
            }
        }
    }

    /// `arrays` come in the order of the kernel's operands.
    pub fn run(self, arrays: Vec<Array>) -> Report {
        let (settings, TaskPlan { policy, cores, .. }) = (&self.ctx.profile().tasks, self.plan);
        let trace = settings.overrides().trace.as_deref();
        let setup = Setup { policy, cores, core_model: &settings.core, record_spans: trace.is_some() };
        let (tiles, start) = (self.program.tiles(arrays), Instant::now());
        let run = |graph: &Graph, accelerators: &[Accelerator]| {
            execute(self.ctx, graph, &tiles, setup, accelerators, self.body).unwrap_or_else(|lost| {
                // BLAS has no way to report this, and the caller must not go on with these numbers.
                log(format_args!("error: {}: {lost}. Set TENON_DEVICES=none to use only the CPU.", self.call.name));
                std::process::abort()
            })
        };
        let mut report = run(&self.program.graph, &self.accelerators);
        if let Some(epilogue) = &self.program.epilogue {
            report.append(run(epilogue, &[]));
        }
        if let Some((device, fault)) = &report.fault {
            devices::warn_once(self.accelerators[*device].name(), fault);
        }
        if let Some(path) = trace {
            tracing::add(path, &self.call, start, &report);
        }
        self.note(&report);
        report
    }

    fn note(&self, report: &Report) {
        let (Tiling { tile, inner, .. }, policy, gpus) = (self.tiling, self.plan.policy, self.accelerators.len());
        let (cpu_tasks, gpu_tasks) = (report.core_tasks, report.device_tasks.iter().sum::<usize>());
        let (evictions, recovered) = (report.evictions, if report.fault.is_some() { " recovered=yes" } else { "" });
        journal::note_tasks(
            (self.call.name, self.call.shape, self.ctx.threads()),
            format_args!(
                "policy={policy} tile={tile} inner={inner} gpus={gpus} cpu_tasks={cpu_tasks} gpu_tasks={gpu_tasks} \
             evictions={evictions}{recovered}"
            ),
        );
    }
}
