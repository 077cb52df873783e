//! The one scheduler: a queue for each core and each device, and stealing between them.
//!
//! It has no lock of its own. A task's end counts down its successors, and each that becomes ready joins one queue.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::countdown::Countdown;
use super::queue::Queue;
use super::{Dependencies, TaskGraph, TaskId};
use crate::context::Ctx;
use crate::machine::sparing_huge_pages;
use crate::machine::team::{self, Backoff};
use crate::tuning::Policy;

/// How many other queues a core compares with its own, under `lws`.
const NEIGHBOURS: usize = 3;

/// Cores are numbered first, then devices.
pub type Worker = usize;

/// On a cache line of its own: tasks change the counters, and idle workers watch the flag.
#[repr(align(128))]
struct Padded<T>(T);

pub struct Scheduler<'a, Graph = Dependencies> {
    dependencies: &'a Graph,
    policy: Policy,
    cores: usize,
    queues: Vec<Queue>,
    blockers: Vec<Countdown>,
    /// Counts the tasks that have no successors, since they end last.
    unfinished: Padded<Countdown>,
    arrivals: Padded<AtomicUsize>,
    is_over: Padded<AtomicBool>,
}

impl<'a, Graph: TaskGraph> Scheduler<'a, Graph> {
    pub fn new(dependencies: &'a Graph, policy: Policy, cores: usize, devices: usize) -> Self {
        let tasks = dependencies.tasks();
        Self {
            dependencies,
            policy,
            cores,
            queues: (0..cores + devices).map(|_| Queue::default()).collect(),
            blockers: tasks.clone().map(|task| Countdown::new(dependencies.predecessor_count(task))).collect(),
            unfinished: Padded(Countdown::new(tasks.clone().filter(|&task| dependencies.is_sink(task)).count())),
            arrivals: Padded(0.into()),
            is_over: Padded(tasks.is_empty().into()),
        }
    }

    /// The tasks that are ready at the start.
    pub fn roots(&self) -> impl Iterator<Item = TaskId> + use<'a, Graph> {
        let dependencies = self.dependencies;
        dependencies.tasks().filter(move |&task| dependencies.predecessor_count(task) == 0)
    }

    pub fn is_over(&self) -> bool {
        self.is_over.0.load(Acquire)
    }

    pub fn set_attendance(&self, worker: Worker, is_present: bool) {
        self.queues[worker].is_attended.store(is_present, Relaxed);
    }

    /// The queue, among the first `able`, that the policy gives a task when speeds and data do not matter.
    pub fn usual_queue(&self, task: TaskId, releaser: Option<Worker>, able: usize) -> Worker {
        match self.policy {
            Policy::Eager => 0,
            Policy::Random => (roll(task) * able as f64) as usize,
            _ => releaser.filter(|&worker| worker < able).unwrap_or(task % able),
        }
    }

    /// Takes in a ready task. Devices take only `is_portable` ones.
    pub fn push(&self, task: TaskId, worker: Worker, is_portable: bool) {
        let arrival = || -(self.arrivals.0.fetch_add(1, Relaxed) as i64);
        let rank = if self.policy.uses_priorities() { self.dependencies.priority(task) } else { arrival() };
        self.queues[worker].push(task, rank, is_portable);
    }

    /// The next task for `worker`: from its own queue, or else stolen as the policy allows.
    pub fn pop(&self, worker: Worker) -> Option<TaskId> {
        let (cores, is_core) = (self.cores, worker < self.cores);
        let take = |victim: Worker| self.queues[victim].pop(is_core);
        if self.policy == Policy::Eager {
            return take(0);
        }
        let first = if self.policy == Policy::Lws && is_core { self.most_urgent(worker) } else { worker };
        take(first).or_else(|| take(worker)).or_else(|| {
            let mut near_cores = team::victims(worker.min(cores - 1), cores).chain((!is_core).then_some(cores - 1));
            let mut devices = cores..self.queues.len();
            match self.policy {
                Policy::Ws => take((0..self.queues.len()).max_by_key(|&victim| self.queues[victim].len(is_core))?),
                Policy::Lws if is_core => near_cores.chain(devices).find_map(take),
                Policy::Lws => devices.find_map(take).or_else(|| near_cores.find_map(take)),
                // The others have chosen between the cores and each device.
                _ if !is_core => None,
                Policy::Random => {
                    near_cores.filter(|&core| !self.queues[core].is_attended.load(Relaxed)).find_map(take)
                }
                _ => near_cores.find_map(take),
            }
        })
    }

    /// A neighbour on the critical path is slow to get to its own queue, where the next critical task may be waiting.
    fn most_urgent(&self, core: Worker) -> Worker {
        let top = |core: Worker| self.queues[core].top();
        let mut victims = team::victims(core, self.cores);
        let near = victims
            .by_ref()
            .take(NEIGHBOURS)
            .fold(core, |best, other| if top(other) > top(best) { other } else { best });
        // A whole sub-team may be on the critical path, with no neighbour to look after its queues.
        let overdue = Graph::OVERDUE.zip(top(near)).map(|(margin, rank)| rank + margin);
        overdue.and_then(|rank| victims.find(|&other| top(other) >= Some(rank))).unwrap_or(near)
    }

    /// Ends a task, and calls `release` for each that this makes ready.
    ///
    /// All that follow from a breakdown are skipped, whatever the schedule. `retire` hears of those, and of `task`.
    pub fn end(&self, task: TaskId, is_broken: bool, mut release: impl FnMut(TaskId), mut retire: impl FnMut(TaskId)) {
        let (mut ended, mut skipped) = (Some((task, is_broken)), Vec::new());
        while let Some((task, is_broken)) = ended {
            retire(task);
            for successor in self.dependencies.successors(task) {
                match self.blockers[successor].arrive(is_broken) {
                    Some(true) => skipped.push((successor, true)),
                    Some(false) => release(successor),
                    None => {}
                }
            }
            if self.dependencies.is_sink(task) && self.unfinished.0.arrive(false).is_some() {
                self.is_over.0.store(true, Release);
            }
            ended = skipped.pop();
        }
    }

    /// Runs every task on the cores. `work` gives false for a breakdown.
    ///
    /// `home` names the queue for a ready task, given the worker that released it. A worker without a task helps
    /// with the loops that other tasks share.
    pub fn run(
        &self,
        ctx: Ctx,
        home: &(dyn Fn(TaskId, Option<Worker>) -> Worker + Sync),
        work: &(dyn Fn(TaskId, Worker) -> bool + Sync),
    ) {
        self.roots().for_each(|task| self.push(task, home(task, None), false));
        let serve = |core| {
            let _attendance = Attendance::new(self, core);
            let (mut backoff, mut kept) = (Backoff::default(), None);
            while !self.is_over() && !team::is_recalled(core) {
                if kept.is_none() && self.help_more_urgent(core) {
                    continue;
                }
                if let Some(task) = kept.take().or_else(|| self.pop(core)) {
                    team::begin_task(task);
                    let release = |ready| match home(ready, Some(core)) {
                        queue if queue == core && kept.is_none() && self.goes_next(ready, task, core) => {
                            kept = Some(ready);
                        }
                        queue => self.push(ready, queue, false),
                    };
                    self.end(task, !work(task, core), release, |_| {});
                    backoff = Backoff::default();
                } else if team::help_a_peer(|_| true) {
                    backoff = Backoff::default();
                } else {
                    backoff.pause();
                }
            }
            kept.into_iter().for_each(|task| self.push(task, core, false));
        };
        ctx.with_threads(self.cores).together_resumably(|core| sparing_huge_pages(|| serve(core)));
    }

    /// Shares the loop of a running task that is more urgent than the core's next. Gives false if there is none.
    fn help_more_urgent(&self, core: Worker) -> bool {
        let next = self.queues[core].top().filter(|_| Graph::OVERDUE.is_some() && self.cores > NEIGHBOURS);
        // A peer that has left for another caller's region may offer a task of another graph.
        let rank_of = |task| self.dependencies.tasks().contains(&task).then(|| self.dependencies.priority(task));
        next.is_some() && team::help_a_peer(|task| rank_of(task) > next)
    }

    /// Whether a core keeps `ready` out of its queue, where a thief would carry the critical path to a cold cache.
    fn goes_next(&self, ready: TaskId, ended: TaskId, core: Worker) -> bool {
        let [rank, before] = [ready, ended].map(|task| self.dependencies.priority(task));
        self.policy == Policy::Lws && rank >= before && Some(rank) > self.queues[core].top()
    }
}

/// A number in [0, 1) that looks random, and is the same on every run.
pub fn roll(task: TaskId) -> f64 {
    fastrand::Rng::with_seed(task as u64).f64()
}

/// A core's stay. If it ends in a panic, the others must not wait for ever for its task.
struct Attendance<'a, Graph: TaskGraph>(&'a Scheduler<'a, Graph>, Worker);

impl<'a, Graph: TaskGraph> Attendance<'a, Graph> {
    fn new(scheduler: &'a Scheduler<'a, Graph>, core: Worker) -> Self {
        scheduler.set_attendance(core, true);
        Self(scheduler, core)
    }
}

impl<Graph: TaskGraph> Drop for Attendance<'_, Graph> {
    fn drop(&mut self) {
        self.0.set_attendance(self.1, false);
        if std::thread::panicking() {
            self.0.is_over.0.store(true, Release);
        }
    }
}
