//! What masters, sub-masters and workers say to each other: eight words, and then any blocks.

use super::job::Job;
use crate::error::{Error, Result};
use crate::planning::schedule::{Panel, Tile};

const WORDS: usize = 8;
pub const HEADER_BYTES: usize = WORDS * size_of::<u64>();

#[derive(Clone, Copy, Debug)]
pub enum Message {
    Job(Job),
    /// From a sub-master: how many workers it has.
    Ready(usize),
    /// To a sub-master, with one block of a panel.
    Block(Panel, usize),
    /// To a sub-master that has both panels.
    Compute(Tile),
    Cancel(Tile),
    /// To a worker, with the pair of blocks for this step of a tile.
    Step(Tile, usize),
    /// From a worker whose tile has further steps.
    StepDone,
    /// With the tile.
    Finished(Tile),
    Stop,
}

impl Message {
    /// The header, with room for `payload_bytes` after it.
    pub fn encode(self, payload_bytes: usize) -> Vec<u8> {
        self.encode_in(Vec::new(), payload_bytes)
    }

    pub fn encode_in(self, mut bytes: Vec<u8>, payload_bytes: usize) -> Vec<u8> {
        let words = match self {
            Self::Job(job) => [&[0][..], &job.to_words()].concat(),
            Self::Ready(workers) => vec![1, workers],
            Self::Block(Panel { side, index }, step) => vec![2, side, index, step],
            Self::Compute([row, col]) => vec![3, row, col],
            Self::Cancel([row, col]) => vec![4, row, col],
            Self::Step([row, col], step) => vec![5, row, col, step],
            Self::StepDone => vec![6],
            Self::Finished([row, col]) => vec![7, row, col],
            Self::Stop => vec![8],
        };
        bytes.clear();
        bytes.reserve_exact(HEADER_BYTES + payload_bytes);
        bytes.extend(words.into_iter().flat_map(usize::to_le_bytes));
        bytes.resize(HEADER_BYTES, 0);
        bytes
    }

    /// A message and its payload. Whatever indexes a block is checked against the `job`.
    pub fn decode<'a>(bytes: &'a [u8], job: Option<&Job>) -> Result<(Self, &'a [u8])> {
        let decoded = bytes.split_at_checked(HEADER_BYTES).and_then(|(header, payload)| {
            let [kind, words @ ..] =
                std::array::from_fn::<_, WORDS, _>(|word| usize::from_le_bytes(header.as_chunks().0[word]));
            let [first, second, step, ..] = words;
            let (tile, panel) = ([first, second], Panel { side: first, index: second });
            let (message, payload_bytes) = match (kind, job) {
                (0, None) => (Self::Job(Job::from_words(words)?), 0),
                (1, _) if (1..1 << 31).contains(&first) => (Self::Ready(first), 0),
                (2, Some(job)) if panel.index < *job.panels().get(panel.side)? && step < job.steps() => {
                    (Self::Block(panel, step), job.bytes(job.block_ranges(panel, step)))
                }
                (3, Some(job)) if job.has(tile) => (Self::Compute(tile), 0),
                (4, Some(_)) => (Self::Cancel(tile), 0),
                (5, Some(job)) if job.has(tile) && step < job.steps() => {
                    (Self::Step(tile, step), job.pair_bytes(tile, step))
                }
                (6, _) => (Self::StepDone, 0),
                (7, Some(job)) if job.has(tile) => (Self::Finished(tile), job.bytes(job.tile_ranges(tile))),
                (8, _) => (Self::Stop, 0),
                _ => return None,
            };
            (payload.len() == payload_bytes).then_some((message, payload))
        });
        decoded.ok_or_else(|| Error::link("the peer sent a malformed message"))
    }

    pub fn unexpected(self) -> Error {
        Error::link(format_args!("the peer sent {self:?} out of turn"))
    }

    /// The most bytes that a message between clusters has.
    pub fn longest(job: Option<&Job>) -> usize {
        HEADER_BYTES + job.map_or(0, |job| job.bytes([0..job.block, 0..job.block]))
    }
}
