//! k pairs of singular vectors of a bidiagonal matrix of order n, in O(nk) memory.
//!
//! (v₀, u₀, v₁, u₁, …) is an eigenvector of Golub and Kahan's tridiagonal matrix, which has a zero diagonal and
//! d₀, e₀, d₁, … beside it. Each round solves with that for every pair, and then makes U and V orthonormal, each by
//! itself. So they are orthonormal whatever the gaps, even for zero values, and the residuals tell whether they are right.

use crate::context::Ctx;
use crate::dispatch::qr;
use crate::lapack::householder::generate_q;
use crate::lapack::scaling::{largest_of, unit_of};
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, VecMut, noise};

const MOST_ROUNDS: usize = 5;
/// The flops of a product that take as long as one row of a solution.
const FLOPS_PER_ROW: f64 = 400.0;

/// Fills `u` and `v`, which have contiguous columns. Gives `None` if memory is short or a residual stays large.
pub fn inverse_iteration<R: Real>(ctx: Ctx, part: Part<R>, [mut u, mut v]: [MatMut<R>; 2]) -> Option<()> {
    let (len, count) = (2 * part.d.len(), part.values.len());
    let team = ctx.for_flops::<f64>(FLOPS_PER_ROW * len as f64 * count as f64);
    let width = count.div_ceil(team.threads());
    let mut workspace = scratch::<R>(len + 2 * count + 4 * len * count.div_ceil(width))?;
    let (beside, workspace) = workspace.split_at_mut(len);
    let (taus, workspace) = workspace.split_at_mut(2 * count);
    let factor = R::ONE / unit_of(largest_of(part.d, part.e));
    for (row, pair) in beside.chunks_mut(2).enumerate() {
        (pair[0], pair[1]) = (part.d[row] * factor, part.e.get(row).map_or(R::ZERO, |&entry| entry * factor));
    }
    let matrix = GolubKahan { beside };
    u.update(|row, col, _| R::from_f64(noise(2 * (col * len + row) as u64)));
    v.update(|row, col, _| R::from_f64(noise(2 * (col * len + row) as u64 + 1)));

    for round in 0..MOST_ROUNDS {
        let pairs = u.reborrow().col_chunks(width).zip(v.reborrow().col_chunks(width));
        let shares = pairs.zip(part.values.chunks(width)).zip(workspace.chunks_mut(4 * len));
        team.for_each(shares, |(((mut u, mut v), values), workspace)| {
            for (col, &value) in values.iter().enumerate() {
                // From a little way off, values that agree to rounding errors all grow alike.
                let shift = value * factor + R::from_f64(3.0) * R::EPSILON;
                matrix.solve(shift, [u.col(col), v.col(col)], workspace.as_chunks_mut().0);
            }
        });
        let team = ctx.for_flops::<R>(4.0 * len as f64 * (count as f64).powi(2));
        let sides = [u.reborrow(), v.reborrow()].into_iter().zip(taus.chunks_mut(count));
        team.for_each_subteam(sides, |ctx, (mut side, tau)| {
            qr(ctx, side.reborrow(), tau);
            generate_q(ctx, side, tau);
        });
        let mut are_right = round > 0;
        for (col, &value) in part.values.iter().enumerate() {
            are_right &= matrix.align(value * factor, [u.col(col), v.col(col)]);
        }
        if are_right {
            return Some(());
        }
    }
    None
}

/// The entries beside the diagonal, the largest of which is about 1, and then a zero.
#[derive(Clone, Copy)]
struct GolubKahan<'a, R> {
    beside: &'a [R],
}

impl<R: Real> GolubKahan<'_, R> {
    /// Multiplies the pair by the inverse of the shifted matrix, by elimination with row exchanges.
    ///
    /// Each of `rows` gets the reciprocal of a pivot, the two entries after that, and the right-hand side.
    fn solve(self, shift: R, mut pair: [VecMut<R>; 2], rows: &mut [[R; 4]]) {
        let [u, v] = pair.each_mut().map(|side| side.as_slice().unwrap_or_default());
        let (zero, least) = (R::ZERO, R::EPSILON / R::from_f64(4.0));
        let mut pending = [-shift, self.beside[0], zero, v[0]];
        for (index, row) in rows.iter_mut().enumerate() {
            let side = if index % 2 == 0 { u.get(index / 2) } else { v.get(index / 2 + 1) };
            let next = side.map_or([zero; 4], |&side| [self.beside[index], -shift, self.beside[index + 1], side]);
            let (pivot, other) = if next[0].abs() > pending[0].abs() { (next, pending) } else { (pending, next) };
            let inverse = R::ONE / if pivot[0].abs() < least { least.copysign(pivot[0]) } else { pivot[0] };
            let reduced = |at: usize| other[at] - other[0] * inverse * pivot[at];
            (*row, pending) = ([inverse, pivot[1], pivot[2], pivot[3]], [reduced(1), reduced(2), zero, reduced(3)]);
        }
        let mut known = [zero; 2];
        for (index, &[inverse, first, second, side]) in rows.iter().enumerate().rev() {
            known = [(side - second * known[1] - first * known[0]) * inverse, known[0]];
            (if index % 2 == 0 { &mut *v } else { &mut *u })[index / 2] = known[0];
        }
    }

    /// Gives u the sign of B·v, and tells whether the two are singular vectors for `value` but for rounding errors.
    fn align(self, value: R, mut pair: [VecMut<R>; 2]) -> bool {
        let [u, v] = pair.each_mut().map(|side| side.as_slice().unwrap_or_default());
        let (entries, zero) = (self.beside.as_chunks::<2>().0, R::ZERO);
        let image = |row: usize| entries[row][0] * v[row] + entries[row][1] * v.get(row + 1).copied().unwrap_or(zero);
        if (0..u.len()).fold(zero, |sum, row| sum + u[row] * image(row)) < zero {
            u.iter_mut().for_each(|entry| *entry = -*entry);
        }
        let (mut squares, mut carried) = (zero, zero);
        for (row, &[d, e]) in entries.iter().enumerate() {
            squares += (image(row) - value * u[row]).abs2() + (d * u[row] + carried - value * v[row]).abs2();
            carried = e * u[row];
        }
        squares.sqrt() <= R::EPSILON * R::from_f64(16.0 + 2.0 * (u.len() as f64).sqrt())
    }
}

/// A matrix that is in range, and the successive `values` that follow its `skipped` largest.
#[derive(Clone, Copy)]
pub struct Part<'a, R> {
    pub d: &'a [R],
    pub e: &'a [R],
    pub skipped: usize,
    pub values: &'a [R],
}
