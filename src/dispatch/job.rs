//! One call on the tasks route, from the choice of devices to the report.

use std::time::Instant;

use super::{devices, tracing};
use crate::context::{Ctx, journal};
use crate::device::{Array, Body};
use crate::flow::{Builder, Call, Cut, Program, Tiling, run_kernel};
use crate::matrix::Scalar;
use crate::runtime::{Devices, Report, Setup, execute};
use crate::tuning::{GpuModel, Routine, RoutineName, Shape, TaskPlan};

/// A column of this many elements is within the largest pitch that CUDA can copy.
const MAX_SIZE: usize = 1 << 26;

type SharedProgram<'a> = &'a dyn Fn(&mut Builder, usize, &[&GpuModel]);

/// A call that may take the tasks route.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    ctx: Ctx<'a>,
    call: Call,
    /// Whether the cores alone have a better way.
    needs_devices: bool,
}

impl<'a> Request<'a> {
    /// A call of a routine that has entries in the database, and a task program.
    pub fn new<T: Scalar>(ctx: Ctx<'a>, routine: Routine, shape: Shape) -> Self {
        let call = Call::typical(RoutineName(T::PRECISION, routine), shape).expect("the routine has a task program");
        Self { ctx, call, needs_devices: false }
    }

    /// A call that goes to the devices when this call of a `relative` would.
    pub fn for_devices<T: Scalar>(ctx: Ctx<'a>, relative: Routine, shape: Shape, cut: Cut) -> Self {
        Self { ctx, call: Call { name: RoutineName(T::PRECISION, relative), shape, cut }, needs_devices: true }
    }

    /// Whether the database and the environment send it to devices. There may be none.
    #[inline]
    pub fn asks_for_devices(self) -> bool {
        super::may_use_devices(self.ctx, self.call.shape) && self.wanted_devices().is_some_and(|count| count > 0)
    }

    /// Gives `work` the job for a `program`. `None` if the call is for another route, as it is when the devices that
    /// it counted on cannot be had.
    pub fn with_job<R>(self, program: &dyn Fn(&mut Builder), work: impl FnOnce(Job) -> Option<R>) -> Option<R> {
        self.with_shared_job(&|builder, _, _| program(builder), work)
    }

    /// As `with_job`, for a program that is told its cores and devices.
    pub fn with_shared_job<R>(self, program: SharedProgram, work: impl FnOnce(Job) -> Option<R>) -> Option<R> {
        work(self.prepare(program, &|kernel, operands| run_kernel(self.ctx, kernel, operands))?)
    }

    pub fn run(self, program: &dyn Fn(&mut Builder), arrays: Vec<Array>) -> Option<Report> {
        self.with_job(program, |job| Some(job.run(arrays)))
    }

    /// As `with_shared_job`, for a program whose kernels have a `body` of their own.
    pub fn prepare(self, program: SharedProgram, body: Body<'a>) -> Option<Job<'a>> {
        let Self { ctx, call: call @ Call { name, shape, .. }, needs_devices } = self;
        let mut opened = devices::open(ctx, self.wanted_devices()?, body);
        while !(needs_devices && opened.is_empty()) {
            let plan = ctx.profile().task_plan(name, shape, ctx.threads(), &devices::models(&opened))?;
            let smallest = opened.iter().map(|(device, _)| device.description().capacity_bytes).min();
            let tiling = Tiling::fit(&call, plan.tile, plan.inner, smallest);
            let program = call.build(tiling, &|builder| program(builder, plan.cores, &devices::models(&opened)));
            let accelerators = devices::reserve(ctx, std::mem::take(&mut opened), &program.graph);
            // If every device has refused its memory, the plan is made again for the cores alone.
            if smallest.is_none() || !accelerators.is_empty() {
                let devices = Devices::assign(&program.graph, setup(ctx, plan), accelerators);
                return (!needs_devices || devices.have_work()).then_some(Job {
                    ctx,
                    call,
                    body,
                    plan,
                    tiling,
                    program,
                    devices,
                });
            }
        }
        None
    }

    fn wanted_devices(self) -> Option<usize> {
        let (profile, Call { name, shape, .. }) = (self.ctx.profile(), self.call);
        let length = if let Cut::Strips { length, .. } = self.call.cut { length } else { 1 };
        let is_in_range = shape.iter().chain([&length]).all(|size| (1..=MAX_SIZE).contains(size));
        profile.task_devices(name, shape, self.ctx.threads()).filter(|_| is_in_range && profile.tasks.may_take(shape))
    }
}

fn setup(ctx: Ctx<'_>, TaskPlan { policy, cores, .. }: TaskPlan) -> Setup<'_> {
    let settings = &ctx.profile().tasks;
    Setup { policy, cores, core_model: &settings.core, record_spans: settings.overrides().trace.is_some() }
}

/// A call that has its devices, and will finish.
pub struct Job<'a> {
    ctx: Ctx<'a>,
    call: Call,
    body: Body<'a>,
    plan: TaskPlan,
    pub tiling: Tiling,
    program: Program,
    devices: Devices<'a>,
}

impl Job<'_> {
    /// `arrays` come in the order in which the program declares them.
    pub fn run(self, arrays: Vec<Array>) -> Report {
        let Self { ctx, call, body, plan, tiling: Tiling { tile, inner, .. }, program, devices } = self;
        let (tiles, names, start) = (program.tiles(arrays), devices.names(), Instant::now());
        let mut report = execute(ctx, &program.graph, &tiles, setup(ctx, plan), devices, body);
        if let Some(epilogue) = &program.epilogue {
            report.append(execute(ctx, epilogue, &tiles, setup(ctx, plan), Devices::default(), body));
        }
        if let Some((device, fault)) = &report.fault {
            devices::warn_once(ctx, &names[*device], fault);
        }
        if let Some(path) = &ctx.profile().tasks.overrides().trace {
            tracing::add(path, &call, start, &report);
        }
        let (policy, gpus, cpu_tasks, evictions) = (plan.policy, names.len(), report.core_tasks, report.evictions);
        let gpu_tasks: usize = report.device_tasks.iter().sum();
        let recovered = if report.fault.is_some() { " recovered=yes" } else { "" };
        journal::note_tasks(
            (call.name, call.shape, ctx.threads()),
            format_args!(
                "policy={policy} tile={tile} inner={inner} gpus={gpus} cpu_tasks={cpu_tasks} gpu_tasks={gpu_tasks} \
                 evictions={evictions}{recovered}"
            ),
        );
        report
    }
}
