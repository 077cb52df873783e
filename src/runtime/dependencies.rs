//! Tasks in program order, and the dependencies that follow from the data they use.

use std::ops::Range;

/// A task's place in program order.
pub type TaskId = usize;
/// A datum's place among those of its program.
pub type DatumId = usize;

const NO_LINK: usize = usize::MAX;

/// What the scheduler needs to know about a program.
pub trait TaskGraph: Sync {
    /// A task is overdue if its priority is higher by this much than that of a worker's next task. The worker then takes
    /// it from any queue, however far away. In such a graph, workers also help with running tasks that outrank their next.
    const OVERDUE: Option<i64> = None;

    fn tasks(&self) -> Range<TaskId>;
    /// A higher priority runs sooner, and of equals the earlier.
    fn priority(&self, task: TaskId) -> i64;
    fn predecessor_count(&self, task: TaskId) -> usize;
    fn successors(&self, task: TaskId) -> impl Iterator<Item = TaskId>;

    fn is_sink(&self, task: TaskId) -> bool {
        self.successors(task).next().is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// The old contents are not needed.
    Write,
    Update,
}

/// One operand of a task.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub datum: DatumId,
    pub mode: Mode,
}

impl Access {
    pub fn read(datum: DatumId) -> Self {
        Self { datum, mode: Mode::Read }
    }

    pub fn write(datum: DatumId) -> Self {
        Self { datum, mode: Mode::Write }
    }

    pub fn update(datum: DatumId) -> Self {
        Self { datum, mode: Mode::Update }
    }

    pub fn reads(self) -> bool {
        self.mode != Mode::Write
    }

    pub fn writes(self) -> bool {
        self.mode != Mode::Read
    }
}

#[derive(Debug)]
struct Task {
    priority: i64,
    predecessors: usize,
    successors: List,
}

#[derive(Clone, Debug)]
struct Datum {
    last_writer: Option<TaskId>,
    /// Those since the last writer.
    readers: List,
}

/// Tasks, newest first, linked through one vector so that a task costs no allocation.
#[derive(Clone, Copy, Debug)]
struct List(usize);

#[derive(Debug, Default)]
struct Links(Vec<(TaskId, List)>);

impl Links {
    fn prepend(&mut self, list: &mut List, task: TaskId) {
        self.0.push((task, *list));
        *list = List(self.0.len() - 1);
    }

    fn iter(&self, list: List) -> impl Iterator<Item = TaskId> {
        std::iter::successors(self.0.get(list.0), |(_, next)| self.0.get(next.0)).map(|&(task, _)| task)
    }
}

/// Any order of execution that respects these gives the result of program order.
#[derive(Debug, Default)]
pub struct Dependencies {
    tasks: Vec<Task>,
    data: Vec<Datum>,
    successors: Links,
    readers: Links,
}

impl Dependencies {
    /// For a program on this many data, with room for about `tasks` tasks.
    pub fn new(data: usize, tasks: usize) -> Self {
        let links = || Links(Vec::with_capacity(3 * tasks));
        let data = vec![Datum { last_writer: None, readers: List(NO_LINK) }; data];
        Self { tasks: Vec::with_capacity(tasks), data, successors: links(), readers: links() }
    }

    pub fn add_datum(&mut self) {
        self.data.push(Datum { last_writer: None, readers: List(NO_LINK) });
    }

    /// Appends a task. A datum that is written may be named only once.
    pub fn submit(&mut self, priority: i64, accesses: impl IntoIterator<Item = Access>) {
        let (id, mut predecessors) = (self.tasks.len(), 0);
        for access in accesses {
            let datum = &mut self.data[access.datum];
            // The readers already follow the last writer, so a new writer that follows them need not.
            let is_after_readers = access.writes() && datum.readers.0 != NO_LINK;
            let readers = self.readers.iter(if is_after_readers { datum.readers } else { List(NO_LINK) });
            for earlier in readers.chain(datum.last_writer.filter(|_| !is_after_readers)) {
                assert!(earlier != id, "a task names its result twice");
                let successors = &mut self.tasks[earlier].successors;
                if self.successors.iter(*successors).next() != Some(id) {
                    self.successors.prepend(successors, id);
                    predecessors += 1;
                }
            }
            if access.writes() {
                (datum.last_writer, datum.readers) = (Some(id), List(NO_LINK));
            } else {
                self.readers.prepend(&mut datum.readers, id);
            }
        }
        self.tasks.push(Task { priority, predecessors, successors: List(NO_LINK) });
    }
}

impl TaskGraph for Dependencies {
    fn tasks(&self) -> Range<TaskId> {
        0..self.tasks.len()
    }

    fn priority(&self, task: TaskId) -> i64 {
        self.tasks[task].priority
    }

    fn predecessor_count(&self, task: TaskId) -> usize {
        self.tasks[task].predecessors
    }

    fn successors(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        self.successors.iter(self.tasks[task].successors)
    }
}
