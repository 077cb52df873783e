//! Chooses between the cores and each device for a ready task, by their time models or as an earlier run did.

use super::scheduler::{Scheduler, Worker, roll};
use super::{Access, Assignment, DatumId, Graph, Setup, TaskId, Unit};
use crate::tuning::Policy;

/// The host, or a device, as one bit of a set of memories.
type Memories = u32;
const HOST: Memories = 1;

fn device_bit(device: usize) -> Memories {
    2 << device
}

/// The modelled time of the tasks that were given to the cores or to a device, and have not ended.
#[derive(Clone)]
struct Backlog {
    tasks: usize,
    /// By band of priority, the highest first. A task waits only for its own band and those before it.
    seconds: [f64; BANDS],
}

const BANDS: usize = 128;

pub struct Placement<'a> {
    graph: &'a Graph,
    setup: Setup<'a>,
    units: &'a [Unit<'a>],
    assigned: Option<&'a Assignment>,
    /// The cores' first, then each device's.
    backlogs: Vec<Backlog>,
    /// The lowest and the highest, if backlogs are sorted.
    priorities: Option<(i64, i64)>,
    /// For each datum, where it will be once the tasks placed so far have run.
    expected: Vec<Memories>,
}

impl<'a> Placement<'a> {
    pub fn new(graph: &'a Graph, setup: Setup<'a>, units: &'a [Unit<'a>], assigned: Option<&'a Assignment>) -> Self {
        let all = graph.tasks().map(|task| graph.priority(task));
        let is_sorted = setup.policy == Policy::Dmdas && !units.is_empty();
        let priorities = is_sorted.then(|| all.clone().min().zip(all.max())).flatten();
        Self {
            graph,
            setup,
            units,
            assigned,
            backlogs: vec![Backlog { tasks: 0, seconds: [0.0; BANDS] }; 1 + units.len()],
            priorities,
            expected: if units.is_empty() { Vec::new() } else { vec![HOST; graph.data().len()] },
        }
    }

    /// Puts a ready task into a queue. `releaser` ended its last predecessor.
    pub fn push(&mut self, scheduler: &Scheduler, task: TaskId, releaser: Option<Worker>) {
        let (cores, is_portable) = (self.setup.cores, self.graph.kernel(task).is_portable());
        let able = cores + if is_portable { self.units.len() } else { 0 };
        let worker = match self.setup.policy {
            Policy::Random if able > cores => self.draw(task, able),
            policy if policy.uses_time_models() => match self.place(task, is_portable) {
                Some(device) => cores + device,
                None => scheduler.usual_queue(task, releaser, cores),
            },
            _ => scheduler.usual_queue(task, releaser, able),
        };
        scheduler.push(task, worker, is_portable);
    }

    /// Notes that a task has ended, on `device` or else on a core.
    pub fn retire(&mut self, task: TaskId, device: Option<usize>) {
        if self.setup.policy.uses_time_models() && !self.units.is_empty() && self.assigned.is_none() {
            self.book(task, device, -1);
        }
    }

    /// Whether a task is likely to run on `device`.
    pub fn expects(&self, task: TaskId, device: usize) -> bool {
        let is_there = |result: &Access| self.expected[result.datum] == device_bit(device);
        match self.assigned {
            Some(assigned) => assigned[task] == Some(device),
            None => self.units.len() == 1 || self.graph.accesses(task).last().is_some_and(is_there),
        }
    }

    fn seconds(&self, task: TaskId, device: Option<usize>) -> f64 {
        device
            .map_or(self.setup.core_model, |device| &self.units[device].model.processor)
            .seconds(self.graph.load(task))
    }

    /// One of the first `able` workers, with a chance in proportion to its speed on this task.
    fn draw(&self, task: TaskId, able: usize) -> Worker {
        let cores = self.setup.cores;
        let core_seconds = self.seconds(task, None);
        let speed =
            |worker: Worker| worker.checked_sub(cores).map_or(1.0, |d| core_seconds / self.seconds(task, Some(d)));
        let mut rest = roll(task) * (0..able).map(speed).sum::<f64>();
        let is_hit = |&worker: &Worker| {
            rest -= speed(worker);
            rest < 0.0
        };
        (0..able).find(is_hit).unwrap_or(0)
    }

    /// The device on which the task would end first, unless that is on a core.
    fn place(&mut self, task: TaskId, is_portable: bool) -> Option<usize> {
        if self.units.is_empty() || self.assigned.is_some() {
            return self.assigned?[task];
        }
        let devices = (0..if is_portable { self.units.len() } else { 0 }).map(Some);
        let ends = devices.chain([None]).map(|device| (self.expected_end(task, device), device));
        let device = ends.min_by(|a, b| a.0.total_cmp(&b.0)).and_then(|(_, device)| device);

        self.book(task, device, 1);
        let memory = device.map_or(HOST, device_bit);
        for access in self.graph.accesses(task) {
            let expected = &mut self.expected[access.datum];
            // Whatever is read in a second memory has passed through the host's.
            *expected = if access.writes() || *expected == memory { memory } else { *expected | memory | HOST };
        }
        device
    }

    /// Adds a task to a backlog, or takes it off if `count` is -1.
    fn book(&mut self, task: TaskId, device: Option<usize>, count: isize) {
        let (seconds, band) = (self.seconds(task, device), self.band(task));
        let backlog = &mut self.backlogs[device.map_or(0, |device| device + 1)];
        backlog.tasks = backlog.tasks.strict_add_signed(count);
        backlog.seconds[band] += count as f64 * seconds;
    }

    fn band(&self, task: TaskId) -> usize {
        let Some((lowest, highest)) = self.priorities else { return 0 };
        ((highest - self.graph.priority(task)) * BANDS as i64 / (highest - lowest + 1)) as usize
    }

    fn expected_end(&self, task: TaskId, device: Option<usize>) -> f64 {
        let cores = self.setup.cores;
        let backlog = &self.backlogs[device.map_or(0, |device| device + 1)];
        let ahead: f64 = backlog.seconds[..=self.band(task)].iter().sum();
        let wait = match device {
            Some(_) => ahead,
            None if backlog.tasks < cores => 0.0,
            None => ahead / cores as f64,
        };
        let inputs =
            self.graph.accesses(task).iter().filter(|access| access.reads() && self.setup.policy.is_data_aware());
        wait + inputs.map(|input| self.transfer_seconds(input.datum, device)).sum::<f64>() + self.seconds(task, device)
    }

    fn transfer_seconds(&self, datum: DatumId, device: Option<usize>) -> f64 {
        let (expected, bytes) = (self.expected[datum], self.graph.layout(datum).bytes());
        if expected & device.map_or(HOST, device_bit) != 0 {
            return 0.0;
        }
        let owner = (expected & HOST == 0).then(|| expected.trailing_zeros() as usize - 1);
        [owner, device].iter().flatten().map(|&end| self.units[end].model.link.seconds(bytes, self.setup.cores)).sum()
    }
}
