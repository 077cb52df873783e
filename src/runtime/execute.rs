//! Runs a graph on the team's threads and on devices.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::coherence::{Chunk, Direction};
use super::engine::{Engine, Launch, Work};
use super::simulate::assign;
use super::write_back::WriteBackBuffer;
use super::{Access, Activity, Assignment, Graph, Report, Scheduler, Setup, Span, TaskId, Track, Unit};
use crate::context::Ctx;
use crate::device::{Body, Breakdown, Buffer, Device, Fault, Fence, LANES, Loan, Rect, Tile, Window, lock, spin_lock};
use crate::machine::scratch;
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
        let kinds: BTreeMap<_, _> = graph.tasks().map(|task| (graph.kernel(task).kind(), task)).collect();
        kinds.values().try_for_each(|&task| device.prepare(graph.kernel(task)))?;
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

    fn unit(&self) -> Unit<'_> {
        Unit { model: &self.model, slots: self.slots, chunk_bytes: self.device.description().chunk_bytes }
    }
}

/// The devices of one run, and the tasks that each will get.
#[derive(Default)]
pub struct Devices<'a> {
    accelerators: Vec<Accelerator<'a>>,
    assigned: Assignment,
}

impl<'a> Devices<'a> {
    /// The choice depends on the models and on each device's whole memory, and not on what is free just now.
    pub fn assign(graph: &Graph, setup: Setup, accelerators: Vec<Accelerator<'a>>) -> Self {
        let slots = |each: &Accelerator| graph.slots_within(each.device.description().capacity_bytes);
        let units: Vec<_> = accelerators.iter().map(|each| Unit { slots: slots(each), ..each.unit() }).collect();
        let assigned = if units.is_empty() { Vec::new() } else { assign(graph, setup, &units) };
        Self { accelerators, assigned }
    }

    pub fn have_work(&self) -> bool {
        self.assigned.iter().any(Option::is_some)
    }

    pub fn names(&self) -> Vec<String> {
        self.accelerators.iter().map(|accelerator| accelerator.device.description().name.clone()).collect()
    }
}

/// Runs every task by calling `body` or on a device, and leaves the results in `tiles`.
///
/// If a device fails, all are given back, and the cores run the tasks whose results have not come home.
pub fn execute(ctx: Ctx, graph: &Graph, tiles: &[Tile], setup: Setup, devices: Devices, body: Body) -> Report {
    let setup = Setup { cores: setup.cores.min(pieces_of_work(graph, &devices.accelerators)), ..setup };
    let run_task = |task, loans: &mut [Loan]| body(graph.kernel(task), loans);
    let (mut report, at_home, broken) = match with_devices(ctx, graph, tiles, setup, &devices, &run_task) {
        Some((report, ..)) if report.fault.is_none() => return report,
        outcome => outcome.unwrap_or_default(),
    };
    drop(devices);
    let run_lost_task = |task: TaskId, loans: &mut [Loan]| match at_home.get(task) {
        Some(true) if broken.contains(&task) => Err(Breakdown),
        Some(true) => Ok(()),
        _ => run_task(task, loans),
    };
    report.append(on_cores(ctx, graph, tiles, setup, &run_lost_task));
    report
}

/// Gives the report, which tasks' results are home, and which tasks broke down. `None` if nothing was run.
fn with_devices(
    ctx: Ctx,
    graph: &Graph,
    tiles: &[Tile],
    setup: Setup,
    Devices { accelerators, assigned }: &Devices,
    body: TaskBody,
) -> Option<(Report, Vec<bool>, Vec<TaskId>)> {
    let units: Vec<_> = Some(accelerators).filter(|all| !all.is_empty())?.iter().map(Accelerator::unit).collect();
    let WriteBackBuffer { pieces, piece_bytes } = WriteBackBuffer::for_graph(graph, &units, setup.cores);
    let mut landing = scratch::<u8>(pieces * piece_bytes)?;
    let run = Run {
        graph,
        tiles,
        setup,
        accelerators,
        body,
        landing: landing.chunks_mut(piece_bytes).map(Mutex::new).collect(),
        slot_bytes: graph.slot_bytes(),
        start: Instant::now(),
        engine: Mutex::new(Engine::new(graph, setup, &units, Some(assigned))),
        changes: 0.into(),
        is_polling: false.into(),
        has_panicked: false.into(),
    };
    let engine = run.finish(ctx);
    let (at_home, broken) = (engine.tasks_at_home(), engine.broken.clone());
    Some((engine.into_report(), at_home, broken))
}

/// More cores than this would only be woken to find nothing to do.
fn pieces_of_work(graph: &Graph, accelerators: &[Accelerator]) -> usize {
    let chunks = |accelerator: &Accelerator| graph.slot_bytes().div_ceil(accelerator.device.description().chunk_bytes);
    graph.tasks().len().max(1) * accelerators.iter().map(chunks).max().unwrap_or(1)
}

type TaskBody<'a> = &'a (dyn Fn(TaskId, &mut [Loan]) -> Result<(), Breakdown> + Sync);

fn compute(graph: &Graph, tiles: &[Tile], task: TaskId, body: TaskBody) -> Result<(), Breakdown> {
    let loans = graph.operands(task).map(|(access, part)| tiles[access.datum].lend_part(part.clone(), access.writes()));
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
        report.has_broken_down |= outcome.is_err();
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
    landing: Vec<Mutex<&'a mut [u8]>>,
    slot_bytes: usize,
    start: Instant,
    engine: Mutex<Engine<'a>>,
    /// Counts the changes after which an idle core might find work.
    changes: AtomicUsize,
    is_polling: AtomicBool,
    has_panicked: AtomicBool,
}

impl<'a> Run<'a> {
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
        let window = |((access, part), &slot): ((Access, &Rect), &usize)| Window {
            buffer: self.buffer(slot, access.datum),
            part: part.clone(),
        };
        let operands: Vec<_> = self.graph.operands(*task).zip(slots).map(window).collect();
        self.accelerators[*device].device.launch(*lane, self.graph.kernel(*task), &operands, *after)
    }

    fn copy(&self, core: usize, chunk: &Chunk) -> Result<Fence, Fault> {
        let (device, buffer) = (&self.accelerators[chunk.device].device, self.buffer(chunk.slot, chunk.datum));
        let (window, piece) = (Window { buffer, part: chunk.part.clone() }, chunk.piece.map(|at| &self.landing[at]));
        let lend = |exclusive| self.tiles[chunk.datum].lend_part(chunk.part.clone(), exclusive);
        match (chunk.direction, piece) {
            (Direction::Upload, _) => return device.upload(core, &lend(false), buffer),
            (Direction::Commit, Some(piece)) => lend(true).scatter(&lock(piece)),
            (_, Some(piece)) => {
                device.download(core, &window, &mut |bytes| lock(piece)[..bytes.len()].copy_from_slice(bytes))?
            }
            (_, None) => device.download(core, &window, &mut |bytes| lend(true).scatter(bytes))?,
        }
        Ok(0)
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
    let launched: BTreeMap<_, _> = launches.collect();
    let mut free_since = BTreeMap::new();
    for span in spans {
        if let (Track::Lane { .. }, Activity::Task(task, _)) = (span.track, span.activity) {
            span.start = launched[&task].max(free_since.insert(span.track, span.end).unwrap_or(0.0));
        }
    }
}
