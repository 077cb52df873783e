//! What happened in a real or simulated run.

use super::TaskId;
use super::coherence::Direction;
use super::engine::Work;
use crate::device::Fault;
use crate::tuning::Load;

use super::Graph;

/// Where something ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    Core(usize),
    Lane { device: usize, lane: usize },
}

#[derive(Clone, Copy, Debug)]
pub enum Activity {
    Task(TaskId, Load),
    Launch(TaskId),
    Upload { device: usize, bytes: usize },
    Download { device: usize, bytes: usize },
    Commit { bytes: usize },
}

impl Activity {
    pub(super) fn of(work: &Work, graph: &Graph) -> Self {
        match work {
            Work::Compute(task) => Self::Task(*task, graph.load(*task)),
            Work::Launch(launch) => Self::Launch(launch.task),
            Work::Copy(chunk) => {
                let (device, bytes) = (chunk.device, graph.layout(chunk.datum).of_part(&chunk.part).bytes());
                match chunk.direction {
                    Direction::Upload => Self::Upload { device, bytes },
                    Direction::Download => Self::Download { device, bytes },
                    Direction::Commit => Self::Commit { bytes },
                }
            }
        }
    }
}

/// Times are in seconds from the start of the run.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub track: Track,
    pub activity: Activity,
    pub start: f64,
    pub end: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub seconds: f64,
    /// Whether a core has met a breakdown.
    pub has_broken_down: bool,
    pub core_tasks: usize,
    pub device_tasks: Vec<usize>,
    /// In bytes.
    pub uploaded: usize,
    pub downloaded: usize,
    pub evictions: usize,
    /// The device that failed, after which the cores finished the work.
    pub fault: Option<(usize, Fault)>,
    pub spans: Vec<Span>,
}

impl Report {
    /// Adds a run on the cores alone that came straight after this one.
    pub fn append(&mut self, later: Self) {
        let shift = self.seconds;
        self.spans.extend(later.spans.iter().map(|&span| Span {
            start: span.start + shift,
            end: span.end + shift,
            ..span
        }));
        self.seconds += later.seconds;
        self.has_broken_down |= later.has_broken_down;
        self.core_tasks += later.core_tasks;
    }
}
