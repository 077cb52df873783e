//! What every party knows about a product: its sizes, and how it is cut into blocks.

use std::ops::Range;

use tenon::matrix::Precision;

use crate::error::{Error, Result};
use crate::planning::schedule::{Panel, Tile};

const MAX_BLOCK: usize = 8192;
/// Along either side of C. The scheduler's searches grow as the cube of this.
const MAX_PANELS: usize = 512;
/// The gemm flags for an operand as it is, transposed, and conjugated as well.
pub const FLAGS: [u8; 3] = *b"NTC";

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub precision: Precision,
    /// m and n.
    pub sides: [usize; 2],
    pub depth: usize,
    pub block: usize,
    /// For A and B. Blocks travel as they are stored.
    pub flags: [u8; 2],
}

impl Job {
    pub fn check(self) -> Result<Self> {
        if !(1..=MAX_BLOCK).contains(&self.block) {
            return Err(Error::argument(format_args!("the block size must be from 1 to {MAX_BLOCK}")));
        }
        match self.sides[0].max(self.sides[1]).div_ceil(MAX_PANELS) {
            least if least > self.block && !self.sides.contains(&0) => Err(Error::argument(format_args!(
                "C may be at most {MAX_PANELS} blocks high and wide, so this product needs a block size of {least} or more"
            ))),
            _ => Ok(self),
        }
    }

    pub fn to_words(self) -> [usize; 7] {
        let ([m, n], [a, b]) = (self.sides, self.flags);
        [self.precision as usize, m, n, self.depth, self.block, a.into(), b.into()]
    }

    pub fn from_words([precision, m, n, depth, block, a, b]: [usize; 7]) -> Option<Self> {
        let flag = |word| FLAGS.into_iter().find(|&flag| usize::from(flag) == word);
        let precision = *Precision::ALL.get(precision)?;
        Self { precision, sides: [m, n], depth, block, flags: [flag(a)?, flag(b)?] }.check().ok()
    }

    /// How many panels each side has.
    pub fn panels(&self) -> [usize; 2] {
        self.sides.map(|side| side.div_ceil(self.block))
    }

    pub fn has(&self, tile: Tile) -> bool {
        (0..2).all(|side| tile[side] < self.panels()[side])
    }

    /// How many blocks a panel has.
    pub fn steps(&self) -> usize {
        self.depth.div_ceil(self.block)
    }

    fn piece(&self, index: usize, len: usize) -> Range<usize> {
        index * self.block..len.min((index + 1) * self.block)
    }

    /// The rows and columns of a tile.
    pub fn tile_ranges(&self, tile: Tile) -> [Range<usize>; 2] {
        [0, 1].map(|side| self.piece(tile[side], self.sides[side]))
    }

    pub fn step_range(&self, step: usize) -> Range<usize> {
        self.piece(step, self.depth)
    }

    /// The rows and columns of a block, in its matrix as that is stored.
    pub fn block_ranges(&self, panel: Panel, step: usize) -> [Range<usize>; 2] {
        let (across, along) = (self.piece(panel.index, self.sides[panel.side]), self.step_range(step));
        if (panel.side == 0) == (self.flags[panel.side] == b'N') { [across, along] } else { [along, across] }
    }

    pub fn bytes(&self, [rows, cols]: [Range<usize>; 2]) -> usize {
        rows.len() * cols.len() * self.precision.bytes()
    }

    /// The bytes of the two blocks for one step of a tile.
    pub fn pair_bytes(&self, tile: Tile, step: usize) -> usize {
        panels_of(tile).map(|panel| self.bytes(self.block_ranges(panel, step))).iter().sum()
    }

    pub fn flops(&self, [rows, cols]: [Range<usize>; 2]) -> f64 {
        (if self.precision.is_complex() { 8.0 } else { 2.0 })
            * rows.len() as f64
            * cols.len() as f64
            * self.depth as f64
    }
}

/// The two panels whose product a tile is.
pub fn panels_of(tile: Tile) -> [Panel; 2] {
    [0, 1].map(|side| Panel { side, index: tile[side] })
}
