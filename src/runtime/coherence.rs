//! Where each tile is valid, and the copies that keep it so.
//!
//! A tile that a device has written has one *owner*, and the host's copy is stale. Otherwise the
//! host's copy is valid and any devices *share* it. Tiles move between devices through the host.
//! A tile's download is asked for as soon as its last writer ends.

use std::collections::VecDeque;

use super::write_back::{Step, WriteBack, WriteBackBuffer};
use super::{DatumId, Graph, TaskId, Unit};
use crate::device::{Fence, Rect};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Upload,
    Download,
    /// From the landing memory to the caller's array.
    Commit,
}

/// A part of a transfer, for one core to copy.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub direction: Direction,
    pub device: usize,
    pub slot: usize,
    pub datum: DatumId,
    pub part: Rect,
    /// Its piece of the landing memory, if it passes through that.
    pub piece: Option<usize>,
}

/// The last task that wrote a copy of a tile, if any did.
type Version = Option<TaskId>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Replica {
    Invalid,
    Shared,
    Owner,
}

struct Datum {
    owner: Option<usize>,
    is_being_written: bool,
    /// Transfers that have been asked for and have not ended.
    transfers: usize,
    uses_left: usize,
    writes_left: usize,
    newest: Version,
    at_home: Version,
}

struct Slot {
    datum: DatumId,
    replica: Replica,
    /// How many operands of staged and running tasks this is.
    pins: usize,
    last_use: usize,
    /// The last upload to this slot, which may have been for an earlier tenant.
    fence: Fence,
    is_in_transfer: bool,
    /// The chunks of its upload that have not been queued.
    chunks_left: usize,
}

/// One device's memory.
struct Memory {
    slot_of: Vec<Option<usize>>,
    slots: Vec<Slot>,
    /// Slots whose tile was written elsewhere.
    vacant: Vec<usize>,
}

pub struct Coherence<'a> {
    graph: &'a Graph,
    units: &'a [Unit<'a>],
    data: Vec<Datum>,
    memories: Vec<Memory>,
    /// The device, slot and next chunk of each upload that has chunks to start.
    uploads: VecDeque<(usize, usize, usize)>,
    write_back: WriteBack,
    clock: usize,
    pub evictions: usize,
}

impl<'a> Coherence<'a> {
    pub fn new(graph: &'a Graph, units: &'a [Unit<'a>], cores: usize) -> Self {
        let datum = |id| {
            let ((uses_left, writes_left), newest, at_home) = (graph.uses_and_writes(id), None, None);
            Datum { owner: None, is_being_written: false, transfers: 0, uses_left, writes_left, newest, at_home }
        };
        let memory = |_| Memory { slot_of: vec![None; graph.data().len()], slots: Vec::new(), vacant: Vec::new() };
        let (data, memories) = (graph.data().map(datum).collect(), units.iter().map(memory).collect());
        let write_back = WriteBack::new(WriteBackBuffer::for_graph(graph, units, cores));
        Self { graph, units, data, memories, uploads: VecDeque::new(), write_back, clock: 0, evictions: 0 }
    }

    /// Whether all has come home that still can.
    pub fn is_settled(&self) -> bool {
        self.write_back.is_settled()
    }

    /// For each task, whether the host holds its results, so that it need not run again after a fault.
    pub fn tasks_at_home(&self) -> Vec<bool> {
        let mut at_home: Vec<_> = self.data.iter().map(|datum| datum.at_home).collect();
        self.write_back.spoilt().for_each(|id| at_home[id] = None);
        let result = |task| self.graph.accesses(task).iter().filter(|access| access.writes());
        self.graph.tasks().map(|task| result(task).all(|access| at_home[access.datum] >= Some(task))).collect()
    }

    /// Gives each operand a slot and holds it there, or gives none and starts to make room.
    pub fn pin(&mut self, device: usize, task: TaskId) -> bool {
        let (accesses, memory) = (self.graph.accesses(task), &self.memories[device]);
        let is_operand = |datum| accesses.iter().any(|access| access.datum == datum);
        let mut missing: Vec<_> = accesses.iter().map(|a| a.datum).filter(|&d| memory.slot_of[d].is_none()).collect();
        missing.sort_unstable();
        missing.dedup();
        let shortfall = missing.len().saturating_sub(self.vacancies(device));
        if shortfall > 0 && !self.evict(device, shortfall, is_operand) {
            return false;
        }
        missing.into_iter().for_each(|datum| self.admit(device, datum));
        self.clock += 1;
        for access in accesses {
            let (now, slot) = (self.clock, self.slot_mut(device, access.datum));
            (slot.pins, slot.last_use) = (slot.pins + 1, now);
        }
        true
    }

    /// Starts whatever copies a task needs on `device`, where it is pinned, or else on the host.
    /// True once it may begin.
    pub fn fetch(&mut self, device: Option<usize>, task: TaskId) -> bool {
        let mut is_ready = true;
        for access in self.graph.accesses(task) {
            let (id, owner) = (access.datum, self.data[access.datum].owner);
            let is_valid =
                device.map_or(owner.is_none(), |device| self.slot_mut(device, id).replica != Replica::Invalid);
            let must_come = access.reads() && !is_valid;
            let must_settle = access.writes() && self.data[id].transfers > 0;
            match (owner, device) {
                (Some(owner), _) if must_come || must_settle => self.write_back(owner, id, true),
                (None, Some(device)) if must_come => self.upload(device, id),
                _ => {}
            }
            is_ready &= !must_come && !must_settle;
        }
        is_ready
    }

    /// Uploads a tile ahead of need, if it is final or an input that is still untouched. It never evicts.
    pub fn prefetch(&mut self, device: usize, id: DatumId) {
        let datum = &self.data[id];
        let is_untouched_input = datum.newest.is_none() && !datum.is_being_written && self.graph.is_input(id);
        let is_steady = datum.writes_left == 0 || is_untouched_input;
        let is_absent = self.memories[device].slot_of[id].is_none();
        if is_steady && is_absent && datum.owner.is_none() && datum.uses_left > 0 && self.vacancies(device) > 0 {
            self.admit(device, id);
            self.upload(device, id);
        }
    }

    /// A task begins, so what it writes is valid nowhere else.
    pub fn begin(&mut self, device: Option<usize>, task: TaskId) {
        for id in self.graph.accesses(task).iter().filter(|access| access.writes()).map(|access| access.datum) {
            (self.data[id].owner, self.data[id].is_being_written) = (device, true);
            for (index, memory) in self.memories.iter_mut().enumerate() {
                match memory.slot_of[id] {
                    Some(slot) if Some(index) == device => memory.slots[slot].replica = Replica::Owner,
                    Some(slot) => memory.vacate(slot),
                    None => {}
                }
            }
        }
    }

    /// A task that began has ended.
    pub fn end(&mut self, device: Option<usize>, task: TaskId) {
        for access in self.graph.accesses(task) {
            if let Some(device) = device {
                self.slot_mut(device, access.datum).pins -= 1;
            }
            if access.writes() {
                let datum = &mut self.data[access.datum];
                (datum.newest, datum.is_being_written) = (Some(task), false);
                datum.at_home = if device.is_none() { datum.newest } else { datum.at_home };
            }
        }
    }

    /// A task has ended or was skipped. What nobody will write again goes home.
    pub fn retire(&mut self, task: TaskId) {
        for access in self.graph.accesses(task) {
            let datum = &mut self.data[access.datum];
            datum.uses_left -= 1;
            datum.writes_left -= usize::from(access.writes());
            let is_finished = access.writes() && datum.writes_left == 0 && !self.graph.is_temporary(access.datum);
            if let Some(owner) = datum.owner.filter(|_| is_finished) {
                self.write_back(owner, access.datum, false);
            }
        }
    }

    /// The slot of each operand of a pinned task, and the upload that it must follow.
    pub fn placement(&self, device: usize, task: TaskId) -> (Vec<usize>, Fence) {
        let memory = &self.memories[device];
        let slots: Vec<_> =
            self.graph.accesses(task).iter().filter_map(|access| memory.slot_of[access.datum]).collect();
        let fence = slots.iter().map(|&slot| memory.slots[slot].fence).max();
        (slots, fence.unwrap_or(0))
    }

    pub fn has_urgent_download(&self) -> bool {
        self.write_back.is_urgent()
    }

    pub fn has_uploads(&self) -> bool {
        !self.uploads.is_empty()
    }

    pub fn next_chunk(&mut self, direction: Direction) -> Option<Chunk> {
        let unpack = |Step(download, index, piece): Step| (download.device, download.slot, index, piece);
        let (device, slot, index, piece) = match direction {
            Direction::Upload => self.uploads.pop_front().map(|(device, slot, index)| (device, slot, index, None))?,
            Direction::Download => self.write_back.next_download().map(unpack)?,
            Direction::Commit => self.write_back.next_commit().map(unpack)?,
        };
        let datum = self.memories[device].slots[slot].datum;
        if direction == Direction::Upload && index + 1 < self.chunk_count(device, datum) {
            self.uploads.push_front((device, slot, index + 1));
        }
        let part = self.graph.layout(datum).chunk(self.units[device].chunk_bytes, index);
        Some(Chunk { direction, device, slot, datum, part, piece })
    }

    /// A chunk was copied, or failed if there is no `fence`. True if that ends any transfer.
    pub fn end_chunk(&mut self, chunk: &Chunk, fence: Option<Fence>) -> bool {
        match chunk.direction {
            Direction::Download => self.write_back.downloaded(chunk.datum, fence.is_none()),
            Direction::Commit => self.write_back.committed(chunk.datum, chunk.piece),
            Direction::Upload => {
                let slot = &mut self.memories[chunk.device].slots[chunk.slot];
                slot.fence = slot.fence.max(fence.unwrap_or(0));
                slot.chunks_left -= usize::from(fence.is_some());
                let is_whole = slot.chunks_left == 0;
                return is_whole.then(|| self.end_transfer(chunk.device, chunk.slot)).is_some();
            }
        }
        let mut has_ended = false;
        while let Some(download) = self.write_back.pop_finished() {
            let datum = &mut self.data[download.datum];
            (datum.owner, datum.at_home, has_ended) = (None, datum.newest, true);
            self.end_transfer(download.device, download.slot);
        }
        has_ended
    }

    fn end_transfer(&mut self, device: usize, slot: usize) {
        let slot = &mut self.memories[device].slots[slot];
        (slot.replica, slot.is_in_transfer) = (Replica::Shared, false);
        self.data[slot.datum].transfers -= 1;
    }

    fn chunk_count(&self, device: usize, datum: DatumId) -> usize {
        self.graph.layout(datum).chunk_count(self.units[device].chunk_bytes)
    }

    fn slot_mut(&mut self, device: usize, datum: DatumId) -> &mut Slot {
        let memory = &mut self.memories[device];
        &mut memory.slots[memory.slot_of[datum].expect("the tile has a slot")]
    }

    fn vacancies(&self, device: usize) -> usize {
        let memory = &self.memories[device];
        self.units[device].slots - memory.slots.len() + memory.vacant.len()
    }

    fn admit(&mut self, device: usize, datum: DatumId) {
        let memory = &mut self.memories[device];
        let index = memory.vacant.pop().unwrap_or_else(|| {
            memory.slots.push(Slot {
                datum,
                replica: Replica::Invalid,
                pins: 0,
                last_use: 0,
                fence: 0,
                is_in_transfer: false,
                chunks_left: 0,
            });
            memory.slots.len() - 1
        });
        (memory.slots[index].datum, memory.slots[index].last_use) = (datum, self.clock);
        memory.slot_of[datum] = Some(index);
    }

    /// Vacates `count` slots: first those of dead tiles, then the least recently used.
    /// False if some must be written back first, or are pinned.
    fn evict(&mut self, device: usize, count: usize, is_spared: impl Fn(DatumId) -> bool) -> bool {
        let memory = &self.memories[device];
        let tenants =
            memory.slots.iter().enumerate().filter(|&(index, slot)| memory.slot_of[slot.datum] == Some(index));
        let mut victims: Vec<_> = (tenants.filter(|(_, slot)| slot.pins == 0 && !is_spared(slot.datum)))
            .map(|(index, slot)| {
                let is_needed = self.data[slot.datum].uses_left > 0;
                let is_wanted_home = is_needed || !self.graph.is_temporary(slot.datum);
                let is_held = (slot.replica == Replica::Owner && is_wanted_home) || slot.is_in_transfer;
                ((is_needed, !is_needed && is_held, slot.last_use), index, is_held)
            })
            .collect();
        if victims.len() < count {
            return false;
        }
        victims.select_nth_unstable(count - 1);
        for &(_, index, is_held) in &victims[..count] {
            let Slot { datum, replica, .. } = self.memories[device].slots[index];
            if !is_held {
                self.memories[device].vacate(index);
                self.evictions += 1;
            } else if replica == Replica::Owner {
                self.write_back(device, datum, true);
            }
        }
        victims[..count].iter().all(|&(_, _, is_held)| !is_held)
    }

    fn write_back(&mut self, owner: usize, datum: DatumId, is_urgent: bool) {
        if let Some(slot) = self.begin_transfer(owner, datum) {
            self.write_back.push(owner, slot, datum, self.chunk_count(owner, datum), self.graph.is_input(datum));
        }
        if is_urgent {
            self.write_back.hurry(datum);
        }
    }

    fn upload(&mut self, device: usize, datum: DatumId) {
        if let Some(slot) = self.begin_transfer(device, datum) {
            self.memories[device].slots[slot].chunks_left = self.chunk_count(device, datum);
            self.uploads.push_back((device, slot, 0));
        }
    }

    /// The replica's slot, unless it has a transfer under way.
    fn begin_transfer(&mut self, device: usize, datum: DatumId) -> Option<usize> {
        let is_new = !std::mem::replace(&mut self.slot_mut(device, datum).is_in_transfer, true);
        self.data[datum].transfers += usize::from(is_new);
        self.memories[device].slot_of[datum].filter(|_| is_new)
    }
}

impl Memory {
    fn vacate(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        assert!(slot.pins == 0 && !slot.is_in_transfer, "a replica is dropped while it is in use");
        (slot.replica, self.slot_of[slot.datum]) = (Replica::Invalid, None);
        self.vacant.push(index);
    }
}
