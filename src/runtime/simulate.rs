//! Runs a graph in virtual time: the same engine, with each piece of work taking its modelled time.
//!
//! A core stages a chunk and then the link carries it, one chunk at a time in each direction.
//! A device runs one kernel at a time, in the order of launch. Nothing else is contended.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::coherence::{Chunk, Direction};
use super::engine::{Engine, Launch, Work};
use super::{Activity, Assignment, Graph, Report, Setup, Span, Track, Unit};
use crate::tuning::{GpuModel, Link};

/// Virtual time in nanoseconds. The fence of an upload is the time at which it lands.
type Time = u64;

/// What it costs a core to queue a kernel.
const LAUNCH_TIME: Time = 10_000;

fn nanoseconds(seconds: f64) -> Time {
    // The cap keeps sums of absurd models from overflowing.
    ((seconds * 1e9).round() as Time).min(1 << 40)
}

/// When each part of a device is next free.
#[derive(Clone, Copy, Default)]
struct FreeAt {
    processor: Time,
    links: [Time; 2],
}

struct Simulation<'a> {
    graph: &'a Graph,
    setup: Setup<'a>,
    units: &'a [Unit<'a>],
    engine: Engine<'a>,
    now: Time,
    /// When each busy track finishes what it is doing. A lane may be listed several times.
    endings: BinaryHeap<Reverse<(Time, Track)>>,
    /// What each core is doing, and the fence if that is an upload.
    doing: Vec<Option<(Work, Time)>>,
    devices: Vec<FreeAt>,
}

/// Predicts a run of `graph` without touching any data.
pub fn simulate(graph: &Graph, setup: Setup, units: &[Unit]) -> Report {
    let assigned = (!units.is_empty()).then(|| assign(graph, setup, units));
    let (engine, seconds) = run(graph, setup, units, assigned.as_ref());
    Report { seconds, ..engine.into_report() }
}

/// Where the policy puts each task, if everything takes its modelled time.
///
/// A real call waits for this. So a tile moves as one chunk, at the rate at which all the cores would stage it.
pub(super) fn assign(graph: &Graph, setup: Setup, units: &[Unit]) -> Assignment {
    if let Some(assigned) = graph.own_assignment(units.len()) {
        return assigned;
    }
    let pooled = |unit: &Unit| {
        let link = Link { staging_gb_per_s: unit.model.link.staging_gb_per_s * setup.cores as f64, ..unit.model.link };
        GpuModel { link, ..unit.model.clone() }
    };
    let (models, chunk_bytes) = (Vec::from_iter(units.iter().map(pooled)), graph.slot_bytes());
    let units: Vec<_> = units.iter().zip(&models).map(|(unit, model)| Unit { model, chunk_bytes, ..*unit }).collect();
    run(graph, Setup { record_spans: false, ..setup }, &units, None).0.assignment
}

fn run<'a>(
    graph: &'a Graph,
    setup: Setup<'a>,
    units: &'a [Unit],
    assigned: Option<&'a Assignment>,
) -> (Engine<'a>, f64) {
    let mut simulation = Simulation {
        graph,
        setup,
        units,
        engine: Engine::new(graph, setup, units, assigned),
        now: 0,
        endings: BinaryHeap::new(),
        doing: (0..setup.cores).map(|_| None).collect(),
        devices: vec![FreeAt::default(); units.len()],
    };
    (0..setup.cores).for_each(|core| simulation.engine.arrive(core));
    while !simulation.engine.is_over() {
        while simulation.start_idle_cores() {}
        simulation.advance();
    }
    (simulation.engine, simulation.now as f64 * 1e-9)
}

impl Simulation<'_> {
    /// True if any core found work.
    fn start_idle_cores(&mut self) -> bool {
        let (mut has_started, mut has_run_dry) = (false, false);
        for core in 0..self.setup.cores {
            if self.doing[core].is_some() || (has_run_dry && !self.engine.has_own_work(core)) {
                continue;
            }
            let Some(work) = self.engine.next(core) else {
                has_run_dry |= !self.engine.has_own_work(core);
                continue;
            };
            let (end, fence) = match &work {
                Work::Compute(task) => {
                    (self.now + nanoseconds(self.setup.core_model.seconds(self.graph.load(*task))), 0)
                }
                Work::Launch(launch) => (self.launch(launch), 0),
                Work::Copy(chunk) => self.copy(chunk),
            };
            self.occupy(Track::Core(core), Activity::of(&work, self.graph), self.now, end);
            (self.doing[core], has_started) = (Some((work, fence)), true);
        }
        has_started
    }

    fn launch(&mut self, &Launch { device, lane, task, after, .. }: &Launch) -> Time {
        let (load, queued) = (self.graph.load(task), self.now + LAUNCH_TIME);
        let start = queued.max(after).max(self.devices[device].processor);
        let end = start + nanoseconds(self.units[device].model.processor.seconds(load));
        self.devices[device].processor = end;
        self.occupy(Track::Lane { device, lane }, Activity::Task(task, load), start, end);
        queued
    }

    /// When the core is free again, and the fence.
    fn copy(&mut self, chunk: &Chunk) -> (Time, Time) {
        let link = self.units[chunk.device].model.link;
        let bytes = self.graph.layout(chunk.datum).of_part(&chunk.part).bytes();
        let at_rate = |gb_per_s: f64| nanoseconds(1e-9 * bytes as f64 / gb_per_s);
        let (staging, latency) = (at_rate(link.staging_gb_per_s), nanoseconds(1e-6 * link.latency_us));
        if chunk.direction == Direction::Commit {
            return (self.now + staging, 0);
        }
        let free = &mut self.devices[chunk.device].links[chunk.direction as usize];
        if chunk.direction == Direction::Upload {
            // With two buffers, a core can be one chunk ahead of the link.
            let queued = (self.now + staging).max(free.saturating_sub(staging));
            *free = queued.max(*free) + at_rate(link.upload_gb_per_s);
            (queued, *free + latency)
        } else {
            *free = self.now.max(*free) + at_rate(link.download_gb_per_s);
            (*free + latency + staging, 0)
        }
    }

    fn occupy(&mut self, track: Track, activity: Activity, start: Time, end: Time) {
        self.endings.push(Reverse((end, track)));
        if self.setup.record_spans {
            self.engine.report.spans.push(Span { track, activity, start: start as f64 * 1e-9, end: end as f64 * 1e-9 });
        }
    }

    /// Moves the clock to the next ending, and tells the engine of it.
    fn advance(&mut self) {
        let Reverse((time, track)) = self.endings.pop().expect("something runs until the graph is done");
        self.now = time;
        match track {
            Track::Lane { device, lane } => _ = self.engine.completed(device, lane),
            Track::Core(core) => match self.doing[core].take().expect("a busy core has work") {
                (Work::Compute(task), _) => self.engine.computed(core, task, Ok(())),
                (Work::Launch(launch), _) => self.engine.launched(&launch, Ok(())),
                (Work::Copy(chunk), fence) => self.engine.copied(&chunk, Ok(fence)),
            },
        }
    }
}
