//! The task runtime: a graph built in program order, and its execution on cores and devices.
//!
//! Every task goes through the one [`Scheduler`]. With devices, [`engine::Engine`] adds the choice of a processor and
//! the copies; it is a state machine without threads or clocks.
//! [`execute`] drives it with real workers, and [`simulate`] with modelled ones in virtual time. A real run puts each
//! task where a simulated one did, so its result does not depend on timing.

mod coherence;
mod countdown;
mod dependencies;
mod engine;
mod execute;
mod graph;
mod placement;
mod queue;
mod report;
mod scheduler;
mod simulate;
#[cfg(test)]
mod tests;
pub mod trace;
mod write_back;

use std::sync::atomic as sync;

pub(crate) use dependencies::{Access, DatumId, Dependencies, Mode, TaskGraph, TaskId};
pub use execute::{Accelerator, Devices, execute};
pub use graph::Graph;
pub(crate) use graph::Operand;
pub use report::{Activity, Report, Span, Track};
pub(crate) use scheduler::Scheduler;
pub use simulate::simulate;

use crate::tuning::{GpuModel, Policy, Processor};

/// How to run a graph, apart from the devices.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    pub policy: Policy,
    pub cores: usize,
    pub core_model: &'a Processor,
    /// Whether the report lists what ran when.
    pub record_spans: bool,
}

/// For each task, the device that runs it, or `None` for any core.
type Assignment = Vec<Option<usize>>;

/// A device as the engine sees it.
#[derive(Clone, Copy, Debug)]
pub struct Unit<'a> {
    pub model: &'a GpuModel,
    /// How many tiles its memory holds.
    pub slots: usize,
    pub chunk_bytes: usize,
}
