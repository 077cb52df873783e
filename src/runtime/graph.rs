//! A program that devices can run too: each task is a kernel on parts of tiles.
//!
//! No tile is written after another task has read it. So whatever a failed device takes with it can be computed
//! again from what the host holds.

use std::ops::Range;

use super::{Access, Assignment, DatumId, Dependencies, Mode, TaskGraph, TaskId};
use crate::device::{Element, Kernel, Layout, Rect};
use crate::matrix::Precision;
use crate::tuning::Load;

/// The most operands of a task that devices can run, and so the fewest slots that make a device useful.
pub(super) const MAX_DEVICE_OPERANDS: usize = 3;
/// Slots start at multiples of this, as allocations do.
const SLOT_ALIGNMENT: usize = 256;

/// A part of a tile, and what a task does with it.
#[derive(Clone, Debug)]
pub struct Operand {
    pub access: Access,
    pub part: Rect,
}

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
    is_final: bool,
    is_input: bool,
    is_temporary: bool,
}

#[derive(Debug, Default)]
pub struct Graph {
    tasks: Vec<Task>,
    data: Vec<Datum>,
    accesses: Vec<Access>,
    parts: Vec<Rect>,
    dependencies: Dependencies,
    /// Empty unless the program places its tasks itself.
    assigned: Assignment,
}

impl Graph {
    /// A temporary tile goes home only if it is needed there.
    pub fn add_datum(&mut self, layout: Layout, is_temporary: bool) {
        self.data.push(Datum { layout, uses: 0, writes: 0, is_final: false, is_input: true, is_temporary });
        self.dependencies.add_datum();
    }

    /// Appends a task, as [`Dependencies::submit`] does. It may read other parts of the tile of its result.
    ///
    /// Only a tile's first task may overwrite it unread. Any result but the last must be written in that way, and once.
    pub fn submit(&mut self, kernel: Kernel, priority: i64, operands: &[Operand]) {
        let result = operands.last().map(|operand| operand.access).filter(|access| access.writes());
        let result = result.expect("the last operand is the result").datum;
        assert!(operands.len() <= MAX_DEVICE_OPERANDS || !kernel.is_portable());
        let accesses = operands.iter().map(|operand| operand.access);
        self.dependencies.submit(priority, accesses.clone().filter(|access| access.writes() || access.datum != result));
        for access in accesses.clone() {
            let (datum, is_result) = (&mut self.data[access.datum], access.datum == result);
            assert!(!(access.writes() && datum.is_final), "a tile is written after it was read");
            assert!(if access.mode == Mode::Write { datum.uses == 0 } else { is_result || !access.writes() });
            (datum.uses, datum.writes) = (datum.uses + 1, datum.writes + usize::from(access.writes()));
            (datum.is_final, datum.is_input) = (!is_result, datum.is_input && access.reads());
        }
        self.tasks.push(Task { kernel, accesses: self.accesses.len()..self.accesses.len() + operands.len() });
        self.accesses.extend(accesses);
        self.parts.extend(operands.iter().map(|operand| operand.part.clone()));
    }

    /// Gives the tasks that have no place yet to a device, or to the cores. A program places all its tasks, or none.
    pub fn place_latest(&mut self, device: Option<usize>) {
        self.assigned.resize(self.tasks.len(), device);
    }

    /// The program's own choice, if it made one. A device that is gone leaves its tasks to another.
    pub(super) fn own_assignment(&self, devices: usize) -> Option<Assignment> {
        let places = self.assigned.iter().map(|place| place.map(|device| device % devices));
        (!self.assigned.is_empty()).then(|| places.collect())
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

    /// Each operand's access and part.
    pub fn operands(&self, task: TaskId) -> impl Iterator<Item = (Access, &Rect)> {
        self.accesses(task).iter().copied().zip(&self.parts[self.tasks[task].accesses.clone()])
    }

    pub fn is_used(&self, datum: DatumId) -> bool {
        self.data[datum].uses > 0
    }

    pub fn layout(&self, datum: DatumId) -> Layout {
        self.data[datum].layout
    }

    /// What the time models need to know about a task.
    pub fn load(&self, task: TaskId) -> Load {
        let Task { kernel, accesses } = &self.tasks[task];
        let size = |at: usize| self.layout(self.accesses[at].datum).of_part(&self.parts[at]);
        let result = size(accesses.end - 1);
        let precision = if let Element::Scalar(precision) = result.element { precision } else { Precision::S };
        let flops = kernel.flops(|index| size(accesses.start + index), result);
        Load { kind: kernel.kind(), precision, flops, bytes: result.bytes() }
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

    /// Whether the program reads what the host's copy of a tile holds at the start.
    pub(super) fn is_input(&self, datum: DatumId) -> bool {
        self.data[datum].is_input
    }

    pub(super) fn is_temporary(&self, datum: DatumId) -> bool {
        self.data[datum].is_temporary
    }

    /// How many tasks use a datum, and how many of those write it.
    pub(super) fn uses_and_writes(&self, datum: DatumId) -> (usize, usize) {
        (self.data[datum].uses, self.data[datum].writes)
    }
}
