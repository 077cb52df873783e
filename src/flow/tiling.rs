//! Fits the tile size that the database asks for to a call and its devices.

use super::Call;
use crate::device::{Element, Layout};

/// The most tasks in a graph, which then takes some 70 MB. Tiles grow to keep within it.
const MAX_TASKS: f64 = (1 << 18) as f64;
/// Tiles shrink until a device holds this many, so that it can copy some while it computes on others.
const WANTED_SLOTS: usize = 6;
/// Below this a device is not worth having.
const LEAST_SHRUNK_TILE: usize = 16;
/// cuSOLVER counts the elements of a panel in 32 bits.
const MAX_SLOT_BYTES: usize = 4 << 30;

/// The shape of a program's tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Squares,
    /// Strips of this `length` make up a matrix this far `across`. A pair of them meets in up to `passes` tasks.
    Strips {
        length: usize,
        across: usize,
        passes: usize,
    },
    /// Squares give the cores more to share, and strips give a device fewer and larger launches.
    StripsOnDevices,
}

impl Cut {
    pub fn strips(length: usize, across: usize) -> Self {
        Self::Strips { length, across, passes: 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The side of a square, or the width of a strip.
    pub tile: usize,
    /// The width of the slices in which a QR panel is applied. At most `tile`.
    pub inner: usize,
    /// How many tiles the smallest device holds.
    pub resident: usize,
    pub has_strips: bool,
}

impl Tiling {
    /// `device_bytes` is the memory of the smallest device, if there are any.
    pub fn fit(call: &Call, tile: usize, inner: usize, device_bytes: Option<usize>) -> Self {
        let [m, n, k] = call.shape;
        let cut = if call.cut == Cut::StripsOnDevices && device_bytes.is_some() { Cut::strips(m, n) } else { call.cut };
        let (length, widest) = match cut {
            Cut::Strips { length, across, .. } => (Some(length), across.max(n)),
            _ => (None, m.max(n).max(k)),
        };
        let slot_bytes = |tile: usize| {
            let (element, rows) = (Element::Scalar(call.name.0), length.unwrap_or(tile));
            Layout { element, rows, cols: tile, triangle: None }.device_bytes()
        };
        let tasks = |tile: usize| {
            let count = |size: usize| size.div_ceil(tile) as f64;
            match cut {
                Cut::Squares => count(m) * count(n) * count(k),
                Cut::Strips { across, passes, .. } => (count(k) + 1.0) * (count(across) + 1.0) * passes as f64,
                Cut::StripsOnDevices => count(m) * (count(m) + 1.0) * (count(m) + 2.0) / 6.0,
            }
        };
        let largest_slot = device_bytes.map_or(usize::MAX, |bytes| MAX_SLOT_BYTES.min(bytes / WANTED_SLOTS));
        let mut tile = tile.clamp(1, widest);
        while slot_bytes(tile) > largest_slot && tile >= 2 * LEAST_SHRUNK_TILE {
            tile = tile.div_ceil(2);
        }
        while tasks(tile) > MAX_TASKS && tile < widest.max(k) {
            tile += tile.div_ceil(4);
        }
        let resident = device_bytes.map_or(usize::MAX, |bytes| bytes / slot_bytes(tile));
        Self { tile, inner: inner.clamp(1, tile.min(m).min(n)), resident, has_strips: length.is_some() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Precision;
    use crate::tuning::{Routine, RoutineName};

    fn call(routine: Routine, order: usize) -> Call {
        Call::typical(RoutineName(Precision::D, routine), [order; 3]).unwrap()
    }

    #[test]
    fn tiles_shrink_for_small_devices_and_grow_for_huge_graphs() {
        let fitted = Tiling::fit(&call(Routine::Gemm, 8192), 2048, 64, Some(64 << 20));
        assert_eq!(fitted, Tiling { tile: 1024, inner: 64, resident: 8, has_strips: false });
        assert_eq!(Tiling::fit(&call(Routine::Getrf, 8192), 2048, 512, Some(64 << 20)).tile, 128);
        for routine in [Routine::Gemm, Routine::Potrf, Routine::Geqrf] {
            let call = call(routine, 20_000);
            let tasks = call.program(Tiling::fit(&call, 1, 1, None)).graph.tasks().len();
            assert!((1 << 16..=1 << 18).contains(&tasks), "{routine:?}: {tasks}");
        }
    }
}
