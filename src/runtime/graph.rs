//! A program that devices can run too: each task is a kernel on tiles.

use std::ops::Range;

use super::{Access, DatumId, Dependencies, TaskGraph, TaskId};
use crate::device::{Element, Kernel, Layout};
use crate::matrix::Precision;
use crate::tuning::Load;

/// The most operands of a task that devices can run, and so the fewest slots that make a device useful.
pub(super) const MAX_DEVICE_OPERANDS: usize = 3;
/// Slots start at multiples of this, as allocations do.
const SLOT_ALIGNMENT: usize = 256;

#[derive(Debug)]
struct Task {
    kernel: Kernel,
    accesses: Range<usize>,
}

#[derive(Debug)]
struct Datum {
    layout: Layout,
    uses: usize,
    writes: usize,
}

#[derive(Debug, Default)]
pub struct Graph {
    tasks: Vec<Task>,
    data: Vec<Datum>,
    accesses: Vec<Access>,
    dependencies: Dependencies,
}

impl Graph {
    pub fn new(layouts: impl IntoIterator<Item = Layout>) -> Self {
        let data: Vec<_> = layouts.into_iter().map(|layout| Datum { layout, uses: 0, writes: 0 }).collect();
        Self { dependencies: Dependencies::new(data.len(), 0), data, ..Self::default() }
    }

    /// Appends a task, as [`Dependencies::submit`] does.
    pub fn submit(&mut self, kernel: Kernel, priority: i64, accesses: &[Access]) {
        assert!(accesses.last().is_some_and(|result| result.writes()), "the last operand is the result");
        assert!(accesses.len() <= MAX_DEVICE_OPERANDS || !kernel.is_portable());
        self.dependencies.submit(priority, accesses);
        for access in accesses {
            let datum = &mut self.data[access.datum];
            (datum.uses, datum.writes) = (datum.uses + 1, datum.writes + usize::from(access.writes()));
        }
        self.tasks.push(Task { kernel, accesses: self.accesses.len()..self.accesses.len() + accesses.len() });
        self.accesses.extend_from_slice(accesses);
    }

    pub fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    pub fn tasks(&self) -> Range<TaskId> {
        0..self.tasks.len()
    }

    pub fn data(&self) -> Range<DatumId> {
        0..self.data.len()
    }

    pub fn kernel(&self, task: TaskId) -> &Kernel {
        &self.tasks[task].kernel
    }

    pub fn accesses(&self, task: TaskId) -> &[Access] {
        &self.accesses[self.tasks[task].accesses.clone()]
    }

    pub fn layout(&self, datum: DatumId) -> Layout {
        self.data[datum].layout
    }

    /// What the time models need to know about a task.
    pub fn load(&self, task: TaskId) -> Load {
        let (kernel, accesses) = (self.kernel(task), self.accesses(task));
        let (first, last) = (self.layout(accesses[0].datum), self.layout(accesses[accesses.len() - 1].datum));
        let precision = if let Element::Scalar(precision) = last.element { precision } else { Precision::S };
        Load { kind: kernel.kind(), precision, flops: kernel.flops(first, last), bytes: last.bytes() }
    }

    /// A device's memory is cut into slots of this size, each of which holds any one tile.
    pub fn slot_bytes(&self) -> usize {
        let largest = self.used_data().map(|datum| datum.layout.device_bytes()).max();
        largest.unwrap_or(1).next_multiple_of(SLOT_ALIGNMENT)
    }

    /// How many slots to take from `bytes` of device memory: no more than there are tiles, and 0 if too few fit.
    pub fn slots_within(&self, bytes: usize) -> usize {
        let (wanted, fitting) = (self.slots_wanted(), bytes / self.slot_bytes());
        if fitting < wanted.min(MAX_DEVICE_OPERANDS) { 0 } else { wanted.min(fitting) }
    }

    pub(super) fn slots_wanted(&self) -> usize {
        self.used_data().count()
    }

    fn used_data(&self) -> impl Iterator<Item = &Datum> {
        self.data.iter().filter(|datum| datum.uses > 0)
    }

    pub(super) fn priority(&self, task: TaskId) -> i64 {
        self.dependencies.priority(task)
    }

    /// Newest first.
    pub(super) fn successors(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        self.dependencies.successors(task)
    }

    /// How many tasks use a datum, and how many of those write it.
    pub(super) fn uses_and_writes(&self, datum: DatumId) -> (usize, usize) {
        (self.data[datum].uses, self.data[datum].writes)
    }
}
