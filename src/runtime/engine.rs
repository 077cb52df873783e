//! The state machine that hands out work and hears of its end.
//!
//! Devices have no threads of their own. Any core launches their kernels and copies their tiles,
//! and does so before it computes. One core alone can therefore finish any graph.

use std::collections::VecDeque;

use super::coherence::{Chunk, Coherence, Direction};
use super::placement::Placement;
use super::scheduler::{Scheduler, Worker};
use super::{Assignment, Graph, Report, Setup, TaskId, Unit};
use crate::device::{Breakdown, Fault, Fence, LANES};
use crate::tuning::Policy;

/// Kernels queued in one lane. More would hide more latency, and make urgent ones wait longer.
const LANE_DEPTH: usize = 4;
/// How many tasks may gather their operands on a device, if the policy has chosen them for it.
const CHOSEN_WINDOW: usize = 8;
/// The same when a device takes what it finds, and so must leave some for others.
const SHARED_WINDOW: usize = 2;

/// Something for a core to do.
pub enum Work {
    Compute(TaskId),
    Launch(Launch),
    Copy(Chunk),
}

pub struct Launch {
    pub device: usize,
    pub lane: usize,
    pub task: TaskId,
    pub slots: Vec<usize>,
    pub after: Fence,
}

#[derive(Default)]
struct Lane {
    running: VecDeque<TaskId>,
    is_launching: bool,
}

/// A task passes through these fields in order.
#[derive(Default)]
struct Pipeline {
    awaiting_memory: Option<TaskId>,
    staged: Vec<TaskId>,
    lanes: [Lane; LANES],
    /// Prefetching has looked at the tasks before this one.
    prefetched: TaskId,
}

pub struct Engine<'a> {
    graph: &'a Graph,
    setup: Setup<'a>,
    scheduler: Scheduler<'a>,
    placement: Placement<'a>,
    /// Without devices there is nothing to keep coherent.
    coherence: Option<Coherence<'a>>,
    /// For each core, a task whose operands are on their way home.
    claimed: Vec<Option<TaskId>>,
    present: usize,
    computing: usize,
    pipelines: Vec<Pipeline>,
    pub report: Report,
    /// Where the tasks that have ended ran.
    pub assignment: Assignment,
    /// The tasks that broke down.
    pub broken: Vec<TaskId>,
}

impl<'a> Engine<'a> {
    /// Tasks go where they are `assigned`, or else where the policy finds room for them.
    pub fn new(graph: &'a Graph, setup: Setup<'a>, units: &'a [Unit<'a>], assigned: Option<&'a Assignment>) -> Self {
        // Under these two, nobody steals from a device, and a device steals nothing.
        let obedient = if setup.policy.uses_priorities() { Policy::Dmdas } else { Policy::Dmda };
        let setup = Setup { policy: assigned.map_or(setup.policy, |_| obedient), ..setup };
        let pipeline = |unit: &Unit| {
            // Fetching far ahead would evict what is needed sooner.
            let prefetches = setup.policy.is_data_aware() && unit.slots >= graph.slots_wanted();
            Pipeline { prefetched: if prefetches { 0 } else { graph.tasks().end }, ..Pipeline::default() }
        };
        let mut engine = Self {
            graph,
            setup,
            scheduler: Scheduler::new(graph.dependencies(), setup.policy, setup.cores, units.len()),
            placement: Placement::new(graph, setup, units, assigned),
            coherence: (!units.is_empty()).then(|| Coherence::new(graph, units, setup.cores)),
            claimed: vec![None; setup.cores],
            present: 0,
            computing: 0,
            pipelines: units.iter().map(pipeline).collect(),
            report: Report { device_tasks: vec![0; units.len()], ..Report::default() },
            assignment: vec![None; graph.tasks().len()],
            broken: Vec::new(),
        };
        for task in engine.scheduler.roots() {
            engine.placement.push(&engine.scheduler, task, None);
        }
        engine.stage();
        engine
    }

    pub fn arrive(&mut self, core: usize) {
        self.scheduler.set_attendance(core, true);
        self.present += 1;
    }

    /// Whether every result is home or, after a fault, everything that can still come home.
    pub fn is_over(&self) -> bool {
        let has_stopped = self.scheduler.is_over() || (self.is_halted() && self.computing == 0);
        has_stopped && self.coherence.as_ref().is_none_or(Coherence::is_settled)
    }

    /// The most pressing work for an idle core.
    pub fn next(&mut self, core: usize) -> Option<Work> {
        if self.coherence.is_none() {
            return self.compute(core);
        }
        if self.is_halted() {
            return self.bring_home();
        }
        let is_awaited = self.coherence.as_ref().is_some_and(Coherence::has_urgent_download);
        (0..self.pipelines.len())
            .find_map(|device| self.launch(device))
            .or_else(|| if is_awaited { self.bring_home() } else { None })
            .or_else(|| self.compute_if_spared(core))
            .or_else(|| self.copy(Direction::Upload))
            .or_else(|| self.prefetch())
            .or_else(|| self.bring_home())
    }

    /// Whether there may be work for `core` although there is none for another.
    pub fn has_own_work(&self, core: usize) -> bool {
        self.claimed[core].is_some() || self.setup.policy == Policy::Random
    }

    pub fn computed(&mut self, core: usize, task: TaskId, outcome: Result<(), Breakdown>) {
        self.computing -= 1;
        self.report.core_tasks += 1;
        self.broken.extend(outcome.err().map(|Breakdown| task));
        self.end(task, core, outcome.is_err());
    }

    pub fn launched(&mut self, launch: &Launch, outcome: Result<(), Fault>) {
        self.pipelines[launch.device].lanes[launch.lane].is_launching = false;
        outcome.unwrap_or_else(|fault| self.halt(launch.device, fault));
    }

    /// The oldest kernel of a lane has finished. After a fault its result counts as lost.
    pub fn completed(&mut self, device: usize, lane: usize) -> Option<TaskId> {
        let task = self.pipelines[device].lanes[lane].running.pop_front().filter(|_| self.report.fault.is_none())?;
        self.report.device_tasks[device] += 1;
        self.end(task, self.setup.cores + device, false);
        Some(task)
    }

    pub fn copied(&mut self, chunk: &Chunk, outcome: Result<Fence, Fault>) {
        let bytes = self.graph.layout(chunk.datum).of_part(&chunk.part).bytes();
        match chunk.direction {
            Direction::Upload => self.report.uploaded += bytes,
            Direction::Download => self.report.downloaded += bytes,
            Direction::Commit => {}
        }
        let fence = outcome.map_err(|fault| self.halt(chunk.device, fault)).ok();
        if self.coherence.as_mut().is_some_and(|coherence| coherence.end_chunk(chunk, fence)) {
            self.stage();
        }
    }

    /// Starts no more tasks. Downloads that are queued still run, to save what they can.
    pub fn halt(&mut self, device: usize, fault: Fault) {
        self.report.fault.get_or_insert((device, fault));
    }

    pub fn tasks_at_home(&self) -> Vec<bool> {
        self.coherence.as_ref().map(Coherence::tasks_at_home).unwrap_or_default()
    }

    pub fn into_report(self) -> Report {
        let evictions = self.coherence.map_or(0, |coherence| coherence.evictions);
        Report { has_broken_down: !self.broken.is_empty(), evictions, ..self.report }
    }

    fn is_halted(&self) -> bool {
        self.report.fault.is_some()
    }

    /// The last free core stays free while devices are at work, since a long task would starve them.
    fn compute_if_spared(&mut self, core: usize) -> Option<Work> {
        let is_last = self.present > 1 && self.computing + 1 == self.present;
        let is_busy = |pipeline: &Pipeline| {
            let is_running = pipeline.lanes.iter().any(|lane| !lane.running.is_empty());
            is_running || pipeline.awaiting_memory.is_some() || !pipeline.staged.is_empty()
        };
        if is_last && self.pipelines.iter().any(is_busy) { None } else { self.compute(core) }
    }

    fn compute(&mut self, core: usize) -> Option<Work> {
        let claimed = self.claimed[core].take();
        let task = claimed.or_else(|| self.scheduler.pop(core))?;
        if let Some(coherence) = &mut self.coherence {
            if !coherence.fetch(None, task) {
                self.claimed[core] = Some(task);
                return if coherence.has_urgent_download() { self.bring_home() } else { None };
            }
            coherence.begin(None, task);
        }
        self.computing += 1;
        Some(Work::Compute(task))
    }

    /// The first staged task, in the policy's order, whose operands have come and whose lane has room.
    fn launch(&mut self, device: usize) -> Option<Work> {
        let (coherence, Pipeline { staged, lanes, .. }) = (self.coherence.as_mut()?, &mut self.pipelines[device]);
        let (index, lane) = staged.iter().enumerate().find_map(|(index, &task)| {
            let allowed = if self.graph.kernel(task).is_critical() { 0..1 } else { 1..LANES };
            let open = allowed.filter(|&lane| !lanes[lane].is_launching && lanes[lane].running.len() < LANE_DEPTH);
            let lane = open.min_by_key(|&lane| lanes[lane].running.len())?;
            coherence.fetch(Some(device), task).then_some((index, lane))
        })?;
        let task = staged.remove(index);
        lanes[lane].running.push_back(task);
        lanes[lane].is_launching = true;
        coherence.begin(Some(device), task);
        let (slots, after) = coherence.placement(device, task);
        self.stage();
        Some(Work::Launch(Launch { device, lane, task, slots, after }))
    }

    fn copy(&mut self, direction: Direction) -> Option<Work> {
        self.coherence.as_mut()?.next_chunk(direction).map(Work::Copy)
    }

    fn bring_home(&mut self) -> Option<Work> {
        self.copy(Direction::Download).or_else(|| self.copy(Direction::Commit))
    }

    /// Starts on the next input, in program order, of a task that is not ready yet.
    fn prefetch(&mut self) -> Option<Work> {
        let coherence = self.coherence.as_mut()?;
        while !coherence.has_uploads() {
            let (device, pipeline) = self.pipelines.iter_mut().enumerate().min_by_key(|(_, p)| p.prefetched)?;
            let task = Some(pipeline.prefetched).filter(|task| self.graph.tasks().contains(task))?;
            pipeline.prefetched += 1;
            let accesses = self.graph.accesses(task);
            if self.graph.kernel(task).is_portable() && self.placement.expects(task, device) {
                accesses
                    .iter()
                    .filter(|access| access.reads())
                    .for_each(|input| coherence.prefetch(device, input.datum));
            }
        }
        self.copy(Direction::Upload)
    }

    /// Fills each device's window, and starts the copies that its tasks need.
    fn stage(&mut self) {
        let Some(coherence) = self.coherence.as_mut().filter(|_| self.report.fault.is_none()) else { return };
        let policy = self.setup.policy;
        let window = if policy.uses_time_models() { CHOSEN_WINDOW } else { SHARED_WINDOW };
        for (device, pipeline) in self.pipelines.iter_mut().enumerate() {
            while pipeline.staged.len() < window {
                let waiting = pipeline.awaiting_memory.take();
                let Some(task) = waiting.or_else(|| self.scheduler.pop(self.setup.cores + device)) else {
                    break;
                };
                if !coherence.pin(device, task) {
                    pipeline.awaiting_memory = Some(task);
                    break;
                }
                let is_ahead =
                    |&other: &TaskId| (self.graph.priority(other), task) > (self.graph.priority(task), other);
                let position = pipeline.staged.partition_point(|other| !policy.uses_priorities() || is_ahead(other));
                pipeline.staged.insert(position, task);
            }
            for &task in &pipeline.staged {
                coherence.fetch(Some(device), task);
            }
        }
    }

    fn end(&mut self, task: TaskId, worker: Worker, is_broken: bool) {
        let device = worker.checked_sub(self.setup.cores);
        let Self { scheduler, placement, coherence, assignment, .. } = self;
        assignment[task] = device;
        placement.retire(task, device);
        coherence.iter_mut().for_each(|coherence| coherence.end(device, task));
        let retire = |task| coherence.iter_mut().for_each(|coherence| coherence.retire(task));
        scheduler.end(task, is_broken, |ready| placement.push(scheduler, ready, Some(worker)), retire);
        self.stage();
    }
}
