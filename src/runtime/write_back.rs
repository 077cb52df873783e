//! The way home of results, which a device's fault may cut off at any point.
//!
//! A download that would overwrite input lands in a buffer first. It is *committed* to the caller's array once all of
//! it has arrived, and all that were asked for before it. A commit cannot fail. So the host never holds half a tile,
//! nor a tile that was updated by a panel which it lacks.

use std::collections::VecDeque;

use super::{DatumId, Graph, Unit};

/// The host memory in which downloads land, as pieces of one chunk each.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteBackBuffer {
    pub pieces: usize,
    pub piece_bytes: usize,
}

impl WriteBackBuffer {
    /// Space for one tile to arrive while another is committed, and for every core to be copying.
    pub fn for_graph(graph: &Graph, units: &[Unit], cores: usize) -> Self {
        let landing = || graph.data().filter(|&id| graph.is_input(id) && graph.uses_and_writes(id).1 > 0);
        let chunks = |id| units.iter().map(|unit| graph.layout(id).chunk_count(unit.chunk_bytes)).max().unwrap_or(0);
        let (most, all) = landing().map(chunks).fold((0, 0), |(most, all), count| (count.max(most), all + count));
        let largest_chunk = units.iter().map(|unit| unit.chunk_bytes).max().unwrap_or(0);
        Self { pieces: all.min(2 * (most + cores)), piece_bytes: largest_chunk.min(graph.slot_bytes()) }
    }
}

/// One tile on its way.
pub struct Download {
    pub device: usize,
    pub slot: usize,
    pub datum: DatumId,
    chunks: usize,
    /// Where its chunks are, if it lands before it is committed.
    pieces: Option<Vec<usize>>,
    /// Counts of chunks.
    started: usize,
    arrived: usize,
    committing: usize,
    committed: usize,
}

/// A chunk to copy: its download, its number there, and its piece of the landing memory.
pub struct Step<'a>(pub &'a Download, pub usize, pub Option<usize>);

pub struct WriteBack {
    /// In the order in which they were asked for.
    downloads: VecDeque<Download>,
    /// How many of them have started all their chunks, have arrived whole, and have started all their commits.
    started: usize,
    arrived: usize,
    committing: usize,
    /// A task waits for the last of this many.
    urgent: usize,
    /// The first that has failed. Nothing from there on is committed.
    first_lost: Option<usize>,
    /// Chunks that cores are copying.
    in_flight: usize,
    free_pieces: Vec<usize>,
}

impl WriteBack {
    pub fn new(landing: WriteBackBuffer) -> Self {
        let (downloads, free_pieces) = (VecDeque::new(), (0..landing.pieces).rev().collect());
        Self {
            downloads,
            started: 0,
            arrived: 0,
            committing: 0,
            urgent: 0,
            first_lost: None,
            in_flight: 0,
            free_pieces,
        }
    }

    pub fn push(&mut self, device: usize, slot: usize, datum: DatumId, chunks: usize, must_land: bool) {
        let pieces = must_land.then(Vec::new);
        let [started, arrived, committing, committed] = [0; 4];
        self.downloads.push_back(Download {
            device,
            slot,
            datum,
            chunks,
            pieces,
            started,
            arrived,
            committing,
            committed,
        });
    }

    /// Notes that a task waits for this tile.
    pub fn hurry(&mut self, datum: DatumId) {
        self.urgent = self.urgent.max(self.position(datum) + 1);
    }

    pub fn is_urgent(&self) -> bool {
        self.urgent > 0
    }

    /// Whether all has come home that still can.
    pub fn is_settled(&self) -> bool {
        self.in_flight == 0 && self.sound() == 0
    }

    /// The tiles that a lost download may have overwritten in part.
    pub fn spoilt(&self) -> impl Iterator<Item = DatumId> {
        self.downloads.iter().filter(|download| download.pieces.is_none()).map(|download| download.datum)
    }

    /// Starts to fetch a chunk from its device.
    pub fn next_download(&mut self) -> Option<Step<'_>> {
        let sound = self.sound();
        let download = self.downloads.get_mut(self.started).filter(|_| self.started < sound)?;
        if let Some(pieces) = &mut download.pieces {
            pieces.push(self.free_pieces.pop()?);
        }
        (download.started, self.in_flight) = (download.started + 1, self.in_flight + 1);
        self.started += usize::from(download.started == download.chunks);
        Some(download.step(download.started - 1))
    }

    /// Starts to copy a chunk from where it landed to the caller's array.
    pub fn next_commit(&mut self) -> Option<Step<'_>> {
        let is_started = |download: &Download| download.committing == download.chunks;
        while self.committing < self.arrived && is_started(&self.downloads[self.committing]) {
            self.committing += 1;
        }
        let download = self.downloads.get_mut(self.committing).filter(|_| self.committing < self.arrived)?;
        (download.committing, self.in_flight) = (download.committing + 1, self.in_flight + 1);
        Some(download.step(download.committing - 1))
    }

    pub fn downloaded(&mut self, datum: DatumId, has_failed: bool) {
        let position = self.position(datum);
        self.in_flight -= 1;
        if has_failed {
            self.first_lost = Some(self.sound().min(position));
            return;
        }
        self.downloads[position].arrived += 1;
        while let Some(whole) = self.downloads.get_mut(self.arrived).filter(|next| next.arrived == next.chunks) {
            if whole.pieces.is_none() {
                (whole.committing, whole.committed) = (whole.chunks, whole.chunks);
            }
            self.arrived += 1;
        }
    }

    pub fn committed(&mut self, datum: DatumId, piece: Option<usize>) {
        let position = self.position(datum);
        self.downloads[position].committed += 1;
        self.in_flight -= 1;
        self.free_pieces.extend(piece);
    }

    /// The oldest download, if it is home.
    pub fn pop_finished(&mut self) -> Option<Download> {
        let finished = self.downloads.pop_front_if(|download| download.committed == download.chunks)?;
        let counts = [&mut self.started, &mut self.arrived, &mut self.committing, &mut self.urgent];
        counts.into_iter().chain(&mut self.first_lost).for_each(|count| *count = count.saturating_sub(1));
        Some(finished)
    }

    /// How many downloads come before the first that was lost.
    fn sound(&self) -> usize {
        self.first_lost.unwrap_or(self.downloads.len())
    }

    fn position(&self, datum: DatumId) -> usize {
        self.downloads.iter().position(|download| download.datum == datum).expect("the tile is on its way")
    }
}

impl Download {
    fn step(&self, chunk: usize) -> Step<'_> {
        Step(self, chunk, self.pieces.as_ref().map(|pieces| pieces[chunk]))
    }
}
