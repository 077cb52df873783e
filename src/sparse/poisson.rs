//! The model problem: a 27-point stencil on a cube, with zero on the boundary around it.

use std::ops::Range;

use super::{Csr, Error};
use crate::context::Ctx;
use crate::matrix::noise;
use crate::matrix::{Real, Scalar};

/// The longest side whose cube has no more rows than a matrix may.
pub const MAX_SIDE: usize = 1290;

/// How strongly neighbouring points are coupled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coefficients {
    /// 26 on the diagonal, and -1 for each neighbour.
    Constant,
    /// Each point has a random conductivity between 1 and 10, and two points are coupled by the mean of theirs.
    Variable,
}

/// Some `rows` of the matrix on `side`³ points, with all its columns.
pub fn poisson<T: Scalar>(
    ctx: Ctx,
    side: usize,
    rows: Range<usize>,
    coefficients: Coefficients,
) -> Result<Csr<T>, Error> {
    if !(1..=MAX_SIDE).contains(&side) {
        return Err(Error::BadArgument(format!("the side of the cube must be from 1 to {MAX_SIDE}, not {side}")));
    }
    let around = |point: usize| {
        let (line, plane) = (point as u32 / side as u32, point as u32 / (side * side) as u32);
        let place = [plane as usize, line as usize - plane as usize * side, point - line as usize * side];
        place.map(|at| at.saturating_sub(1)..side.min(at + 2))
    };
    let conductivity = |point: usize| match coefficients {
        Coefficients::Constant => 1.0,
        Coefficients::Variable => 5.5 + 4.5 * noise(point as u64),
    };
    let fill = |row: usize, columns: &mut [u32], values: &mut [T]| {
        let point = rows.start + row;
        let ([planes, lines, places], own) = (around(point), conductivity(point));
        // Each missing neighbour lies on the boundary.
        let (mut entry, mut centre, mut diagonal) = (0, 0, own * (27 - columns.len()) as f64);
        for line in planes.flat_map(|plane| lines.clone().map(move |line| plane * side + line)) {
            for neighbour in line * side + places.start..line * side + places.end {
                let coupling = 0.5 * (own + conductivity(neighbour));
                (columns[entry], values[entry]) = (neighbour as u32, T::from_real(Real::from_f64(-coupling)));
                if neighbour == point {
                    centre = entry;
                } else {
                    diagonal += coupling;
                }
                entry += 1;
            }
        }
        values[centre] = T::from_real(Real::from_f64(diagonal));
    };
    let len = |row| around(rows.start + row).iter().map(Range::len).product();
    Csr::from_fn(ctx, [rows.len(), side.pow(3)], len, fill)
}
