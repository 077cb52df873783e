//! Runs a graph on the team's threads and on devices.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::coherence::{Chunk, Direction};
use super::engine::{Engine, Launch, Work};
use super::{Activity, Graph, Report, Scheduler, Setup, Span, TaskId, Track, Unit, recovery};
use crate::context::Ctx;
use crate::device::{Body, Breakdown, Buffer, Device, Fault, Fence, LANES, Loan, Tile, lock, spin_lock};
use crate::machine::team::Backoff;
use crate::tuning::GpuModel;

/// A core that has found no work for this long sleeps between looks.
const PATIENCE: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);

/// A device with memory reserved for one graph.
pub struct Accelerator<'a> {
    device: Box<dyn Device + 'a>,
    model: GpuModel,
    slots: usize,
}

impl<'a> Accelerator<'a> {
    /// Reserves room for all the graph's tiles, or for as many as the device will give.
    pub fn new(mut device: Box<dyn Device + 'a>, model: GpuModel, graph: &Graph) -> Result<Self, Fault> {
        let mut budget = device.description().free_bytes;
        loop {
            let slots = Some(graph.slots_within(budget)).filter(|&slots| slots > 0).ok_or(Fault::OutOfMemory)?;
            let bytes = slots * graph.slot_bytes();
            match device.reserve(bytes) {
                Err(Fault::OutOfMemory) => budget = bytes / 2,
                result => return result.map(|()| Self { device, model, slots }),
            }
        }
    }

    pub fn name(&self) -> &str {
        &self.device.description().name
    }
}

/// A device failed and took with it data that cannot be computed again.
#[derive(Debug, thiserror::Error)]
#[error("device {device} failed in the middle of a call, and a part of the result is lost: {fault}")]
pub struct Lost {
    pub device: usize,
    pub fault: Fault,
}

/// Runs every task by calling `body` or on a device, and leaves the results in `tiles`.
pub fn execute(
    ctx: Ctx,
    graph: &Graph,
    tiles: &[Tile],
    setup: Setup,
    accelerators: &[Accelerator],
    body: Body,
) -> Result<Report, Lost> {
    let setup = Setup { cores: setup.cores.min(pieces_of_work(graph, accelerators)), ..setup };
    let units: Vec<_> = (accelerators.iter())
        .map(|Accelerator { device, model, slots }| Unit {
            model,
            slots: *slots,
            chunk_bytes: device.description().chunk_bytes,
        })
        .collect();
    let run_task = |task, loans: &mut [Loan]| body(graph.kernel(task), loans);
    if accelerators.is_empty() {
        return Ok(on_cores(ctx, graph, tiles, setup, &run_task));
    }
    let engine = Run::new(graph, tiles, setup, accelerators, &units, &run_task).finish(ctx);
    let Some((device, fault)) = engine.report.fault.clone() else { return Ok(engine.into_report()) };

    let kept = recovery::kept_tasks(graph, &engine.versions_at_home()).ok_or(Lost { device, fault })?;
    let broken = engine.broken.clone();
    let run_lost_task = |task: TaskId, loans: &mut [Loan]| match broken.iter().find(|(which, _)| *which == task) {
        _ if !kept[task] => run_task(task, loans),
        Some(&(_, breakdown)) => Err(breakdown),
        None => Ok(()),
    };
    let mut report = engine.into_report();
    report.append(on_cores(ctx, graph, tiles, setup, &run_lost_task));
    Ok(report)
}

/// More cores than this would only be woken to find nothing to do.
fn pieces_of_work(graph: &Graph, accelerators: &[Accelerator]) -> usize {
    let chunks = |accelerator: &Accelerator| graph.slot_bytes().div_ceil(accelerator.device.description().chunk_bytes);
    graph.tasks().len().max(1) * accelerators.iter().map(chunks).max().unwrap_or(1)
}

type TaskBody<'a> = &'a (dyn Fn(TaskId, &mut [Loan]) -> Result<(), Breakdown> + Sync);

fn compute(graph: &Graph, tiles: &[Tile], task: TaskId, body: TaskBody) -> Result<(), Breakdown> {
    let loans = graph.accesses(task).iter().map(|access| tiles[access.datum].lend(access.writes()));
    body(task, &mut loans.collect::<Vec<_>>())
}

/// Without devices there is no engine, and so no lock that all the cores take.
fn on_cores(ctx: Ctx, graph: &Graph, tiles: &[Tile], setup: Setup, body: TaskBody) -> Report {
    #[derive(Default)]
    #[repr(align(128))]
    struct CoreReport(Mutex<Report>);

    let (start, reports) = (Instant::now(), Vec::from_iter((0..setup.cores).map(|_| CoreReport::default())));
    let scheduler = Scheduler::new(graph.dependencies(), setup.policy, setup.cores, 0);
    let now = || setup.record_spans.then(|| start.elapsed().as_secs_f64());
    scheduler.run(ctx, &|task, releaser| scheduler.usual_queue(task, releaser, setup.cores), &|task, core| {
        let (start, outcome) = (now(), compute(graph, tiles, task, body));
        let mut report = lock(&reports[core].0);
        report.core_tasks += 1;
        report.breakdown = report.breakdown.into_iter().chain(outcome.err()).min();
        if let Some((start, end)) = start.zip(now()) {
            report.spans.push(Span {
                track: Track::Core(core),
                activity: Activity::Task(task, graph.load(task)),
                start,
                end,
            });
        }
        outcome.is_ok()
    });
    let mut whole = Report::default();
    reports.iter().for_each(|report| whole.append(std::mem::take(&mut lock(&report.0))));
    Report { seconds: start.elapsed().as_secs_f64(), ..whole }
}

/// A run with devices.
struct Run<'a> {
    graph: &'a Graph,
    tiles: &'a [Tile<'a>],
    setup: Setup<'a>,
    accelerators: &'a [Accelerator<'a>],
    body: TaskBody<'a>,
    slot_bytes: usize,
    start: Instant,
    engine: Mutex<Engine<'a>>,
    /// Counts the changes after which an idle core might find work.
    changes: AtomicUsize,
    is_polling: AtomicBool,
    has_panicked: AtomicBool,
}

impl<'a> Run<'a> {
    fn new(
        graph: &'a Graph,
        tiles: &'a [Tile<'a>],
        setup: Setup<'a>,
        accelerators: &'a [Accelerator<'a>],
        units: &'a [Unit<'a>],
        body: TaskBody<'a>,
    ) -> Self {
        Self {
            graph,
            tiles,
            setup,
            accelerators,
            body,
            slot_bytes: graph.slot_bytes(),
            start: Instant::now(),
            engine: Mutex::new(Engine::new(graph, setup, units)),
            changes: 0.into(),
            is_polling: false.into(),
            has_panicked: false.into(),
        }
    }

    fn finish(self, ctx: Ctx) -> Engine<'a> {
        ctx.with_threads(self.setup.cores).together(|core| self.serve(core));
        let seconds = self.now();
        let mut engine = self.engine.into_inner().expect("a panic has ended the call already");
        engine.report.seconds = seconds;
        date_kernels(&mut engine.report.spans);
        engine
    }

    fn serve(&self, core: usize) {
        let _alarm = PanicAlarm(&self.has_panicked);
        let mut engine = self.engine();
        engine.arrive(core);
        while !engine.is_over() && !self.has_panicked.load(Relaxed) {
            let Some(work) = engine.next(core) else {
                let seen = self.changes.load(Relaxed);
                drop(engine);
                self.idle(seen);
                engine = self.engine();
                continue;
            };
            // Taking work can make more: a transfer has other chunks, and a launch frees a place.
            self.announce();
            drop(engine);
            let start = self.setup.record_spans.then(|| self.now());
            engine = self.perform(core, &work);
            if let Some(start) = start {
                let (track, activity) = (Track::Core(core), Activity::of(&work, self.graph));
                engine.report.spans.push(Span { track, activity, start, end: self.now() });
            }
            self.announce();
        }
    }

    /// Does the work and tells the engine, which it returns locked.
    fn perform(&self, core: usize, work: &Work) -> MutexGuard<'_, Engine<'a>> {
        let mut engine;
        match work {
            &Work::Compute(task) => {
                let outcome = compute(self.graph, self.tiles, task, self.body);
                engine = self.poll_and_lock();
                engine.computed(core, task, outcome);
            }
            Work::Launch(launch) => {
                let outcome = self.launch(launch);
                engine = self.poll_and_lock();
                engine.launched(launch, outcome);
            }
            Work::Copy(chunk) => {
                let outcome = self.copy(core, chunk);
                engine = self.poll_and_lock();
                engine.copied(chunk, outcome);
            }
        }
        engine
    }

    fn launch(&self, Launch { device, lane, task, slots, after }: &Launch) -> Result<(), Fault> {
        let accesses = self.graph.accesses(*task).iter();
        let operands: Vec<_> = accesses.zip(slots).map(|(access, &slot)| self.buffer(slot, access.datum)).collect();
        self.accelerators[*device].device.launch(*lane, self.graph.kernel(*task), &operands, *after)
    }

    fn copy(&self, core: usize, chunk: &Chunk) -> Result<Fence, Fault> {
        let (device, buffer) = (&self.accelerators[chunk.device].device, self.buffer(chunk.slot, chunk.datum));
        let mut loan = self.tiles[chunk.datum].lend_part(chunk.part.clone(), chunk.direction == Direction::Download);
        match chunk.direction {
            Direction::Upload => device.upload(core, &loan, buffer),
            Direction::Download => device.download(core, buffer, &mut loan).map(|()| 0),
        }
    }

    fn buffer(&self, slot: usize, datum: usize) -> Buffer {
        Buffer { offset: slot * self.slot_bytes, layout: self.graph.layout(datum) }
    }

    /// Tells the engine of the kernels that have finished, unless another core is at it.
    fn poll(&self) {
        if self.is_polling.load(Relaxed) || self.is_polling.swap(true, Acquire) {
            return;
        }
        for (device, lane) in (0..self.accelerators.len()).flat_map(|device| (0..LANES).map(move |lane| (device, lane)))
        {
            let finished = self.accelerators[device].device.collect(lane);
            if finished == Ok(0) {
                continue;
            }
            let mut engine = self.engine();
            for _ in 0..finished.map_err(|fault| engine.halt(device, fault)).unwrap_or(0) {
                if let Some(task) = engine.completed(device, lane).filter(|_| self.setup.record_spans) {
                    let (activity, end) = (Activity::Task(task, self.graph.load(task)), self.now());
                    engine.report.spans.push(Span { track: Track::Lane { device, lane }, activity, start: end, end });
                }
            }
            self.announce();
        }
        self.is_polling.store(false, Release);
    }

    fn poll_and_lock(&self) -> MutexGuard<'_, Engine<'a>> {
        self.poll();
        self.engine()
    }

    /// Waits for a change, watching the devices meanwhile.
    fn idle(&self, seen: usize) {
        let (mut backoff, since) = (Backoff::default(), Instant::now());
        while self.changes.load(Relaxed) == seen && !self.has_panicked.load(Relaxed) {
            self.poll();
            if since.elapsed() < PATIENCE { backoff.pause() } else { std::thread::sleep(NAP) }
        }
    }

    fn engine(&self) -> MutexGuard<'_, Engine<'a>> {
        spin_lock(&self.engine)
    }

    /// The engine must be locked.
    fn announce(&self) {
        self.changes.store(self.changes.load(Relaxed).wrapping_add(1), Relaxed);
    }

    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }
}

/// Keeps the other cores from waiting for ever on a task whose core has panicked.
struct PanicAlarm<'a>(&'a AtomicBool);

impl Drop for PanicAlarm<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.store(true, Relaxed);
        }
    }
}

/// The host sees only a kernel's end. It started when it was launched, or when its lane came free.
fn date_kernels(spans: &mut [Span]) {
    let launches = spans.iter().filter_map(|span| match span.activity {
        Activity::Launch(task) => Some((task, span.start)),
        _ => None,
    });
    let launched: std::collections::BTreeMap<_, _> = launches.collect();
    let mut free_since = std::collections::BTreeMap::new();
    for span in spans {
        if let (Track::Lane { .. }, Activity::Task(task, _)) = (span.track, span.activity) {
            span.start = launched[&task].max(free_since.insert(span.track, span.end).unwrap_or(0.0));
        }
    }
}
