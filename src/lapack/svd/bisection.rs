//! The singular values of a bidiagonal matrix, each to high relative accuracy.
//!
//! Every value has a bracket, and each round counts the values below one point in every bracket. Once a value is alone
//! in its bracket, the points come from Newton's method. Unlike qd iteration, this fills vectors and cores.

use std::ops::Range;

use super::Failure;
use super::iteration::{diagonalize, diagonalize_and_sort, split};
use crate::context::Ctx;
use crate::kernel::{Isa, SquaredBidiagonal};
use crate::lapack::scaling::{largest_of, scale_all, unit_of};
use crate::lapack::vectors::no_rows;
use crate::machine::{Scratch, scratch};
use crate::matrix::Real;

/// The most values that share their rounds.
const BATCH: usize = 160;
/// Values that are smaller than the largest by this much have squares whose products may leave the range.
const WIDEST_SPREAD: f64 = 1e-50;
/// From this round on, every other one bisects, so that every bracket closes.
const TRUSTING_ROUNDS: usize = 16;
/// The flops of a product that take as long as all the rounds do, for one value and one row.
const FLOPS_PER_TERM: f64 = 200.0;

/// Overwrites `d` with the singular values of a matrix that is in range, in descending order. `e` is destroyed.
pub fn singular_values<R: Real>(ctx: Ctx, d: &mut [R], e: &mut [R]) -> Result<(), Failure> {
    let order = d.len();
    let Some(mut workspace) = (!is_short(ctx, order)).then(|| scratch::<f64>(3 * order)).flatten() else {
        return diagonalize_and_sort::<R>(ctx.isa(), d, e, no_rows(order), no_rows(order));
    };
    let (values, squares) = workspace.split_at_mut(order);
    let (diagonal, above) = squares.split_at_mut(order);
    above[order - 1] = 0.0;
    for (wide, narrow) in [(&mut *values, &*d), (&mut *above, &*e)] {
        wide.iter_mut().zip(narrow).for_each(|(wide, narrow)| *wide = narrow.to_f64());
    }
    of_all_blocks(ctx, values, above, diagonal, R::EPSILON.to_f64() / 2.0)?;
    d.iter_mut().zip(values.iter().rev()).for_each(|(narrow, &wide)| *narrow = R::from_f64(wide));
    Ok(())
}

/// Whether QR iteration is quicker.
fn is_short(ctx: Ctx, order: usize) -> bool {
    order <= ctx.parameters().svd.iteration_order
}

/// Leaves the values in `d`, ascending. `e` ends with a zero.
fn of_all_blocks(ctx: Ctx, d: &mut [f64], e: &mut [f64], spare: &mut [f64], tolerance: f64) -> Result<(), Failure> {
    split(d, e, tolerance);
    let mut start = 0;
    while let Some(last) = e[start..].iter().position(|&entry| entry == 0.0) {
        let (d, e, squares) = (&mut d[start..=start + last], &mut e[start..=start + last], &mut spare[..=last]);
        start += last + 1;
        let (least, factor) = (split(d, e, 0.0).0, 1.0 / unit_of(largest_of(d, e)));
        if is_short(ctx, d.len()) || least * factor < WIDEST_SPREAD {
            diagonalize::<f64>(ctx.isa(), d, &mut e[..last], no_rows(last + 1), no_rows(last + 1))?;
            continue;
        }
        squares.iter_mut().zip(&*d).for_each(|(square, entry)| *square = (entry * factor).powi(2));
        e.iter_mut().for_each(|entry| *entry = (*entry * factor).powi(2));
        let matrix = SquaredBidiagonal { diagonal: squares, above: e };
        search(ctx, matrix, 0, d, (least * factor).powi(2) / (2 * d.len()) as f64, tolerance);
        scale_all(d, 1.0 / factor);
    }
    d.sort_unstable_by_key(|value| value.to_bits());
    Ok(())
}

/// Fills `values` with the singular values that follow the `first` smallest, ascending.
///
/// No entry of B may reach 2. A value whose square is below `least` comes out as if it were that.
fn search(ctx: Ctx, matrix: SquaredBidiagonal, first: usize, values: &mut [f64], least: f64, tolerance: f64) {
    let team = ctx.for_flops::<f64>(FLOPS_PER_TERM * matrix.diagonal.len() as f64 * values.len() as f64);
    let len = values.len().div_ceil(values.len().div_ceil(BATCH).next_multiple_of(team.threads()));
    team.for_each(values.chunks_mut(len).enumerate(), |(batch, values)| {
        Search::new(matrix, first + batch * len, values.len(), [least, 17.0], tolerance).run(ctx.isa(), values);
    });
}

/// Finds single values of a matrix that is in range, each in linear time, unless they are extremely small.
pub struct Counter {
    /// The squares of both diagonals, and room for values.
    workspace: Scratch<f64>,
    order: usize,
    unit: f64,
}

impl Counter {
    /// The least value that is found, in the unit of the largest entry. Raising the diagonal does not disturb it.
    const LEAST: f64 = 1e-30;

    pub fn new<R: Real>(d: &[R], e: &[R]) -> Option<Self> {
        let (order, unit) = (d.len(), unit_of(largest_of(d, e)).to_f64());
        let mut workspace = scratch::<f64>(3 * order)?;
        let square = |entry: &R| (entry.to_f64() / unit).abs().max(WIDEST_SPREAD).powi(2);
        workspace.iter_mut().zip(d.iter().chain(e)).for_each(|(place, entry)| *place = square(entry));
        workspace[2 * order - 1] = 0.0;
        Some(Self { workspace, order, unit })
    }

    /// Ranks, counted from the largest value, that include those of all the values from `low` to `high`.
    pub fn ranks_between(&self, isa: Isa, [low, high]: [f64; 2]) -> Range<usize> {
        // Rounding errors move a value by less than this much of itself, in either precision.
        const MARGIN: f64 = 1e-5;
        let [low, high] = [(low, 1.0 - MARGIN), (high, 1.0 + MARGIN)]
            .map(|(bound, margin)| bound.min(8.0 * self.unit) / self.unit * margin);
        let (diagonal, above) = self.workspace[..2 * self.order].split_at(self.order);
        let (points, mut counts) = ([low, high].map(|bound| bound.max(Self::LEAST).powi(2)), [0.0; 2]);
        isa.count_below(SquaredBidiagonal { diagonal, above }, &points, &mut counts, &mut [0.0; 2]);
        let [end, start] = counts.map(|below| self.order - below as usize);
        start..if low < Self::LEAST { self.order } else { end.max(start) }
    }

    /// Fills `values` with those that follow the `skipped` largest, descending. Gives `None` if one is too small.
    pub fn find<R: Real>(&mut self, ctx: Ctx, skipped: usize, values: &mut [R]) -> Option<()> {
        if values.is_empty() {
            return Some(());
        }
        let (squares, found) = self.workspace.split_at_mut(2 * self.order);
        let ((diagonal, above), found) = (squares.split_at(self.order), &mut found[..values.len()]);
        let (first, least) = (self.order - skipped - found.len(), (Self::LEAST / 4.0).powi(2));
        search(ctx, SquaredBidiagonal { diagonal, above }, first, found, least, R::EPSILON.to_f64() / 2.0);
        found.sort_unstable_by_key(|value| value.to_bits());
        values.iter_mut().zip(found.iter().rev()).for_each(|(value, found)| *value = R::from_f64(found * self.unit));
        (found[0] >= Self::LEAST).then_some(())
    }
}

/// A point, and the sum of 1/(point - λ) over the eigenvalues λ of BᵀB.
#[derive(Clone, Copy)]
struct Sample {
    point: f64,
    slope: f64,
}

#[derive(Clone, Copy)]
enum Progress {
    /// The next point divides the bracket.
    Dividing,
    /// The value is alone in its bracket, and was when this sample was taken.
    Closing {
        last: Sample,
        next: f64,
    },
    Found,
}

/// The search for `len` successive eigenvalues of BᵀB. They are numbered from 1, between their two neighbours.
struct Search<'a> {
    matrix: SquaredBidiagonal<'a>,
    /// How many eigenvalues come before ours.
    first: usize,
    len: usize,
    tolerance: f64,
    lows: [f64; BATCH + 2],
    highs: [f64; BATCH + 2],
}

impl<'a> Search<'a> {
    fn new(matrix: SquaredBidiagonal<'a>, first: usize, len: usize, [low, high]: [f64; 2], tolerance: f64) -> Self {
        let (mut lows, mut highs) = ([low; BATCH + 2], [high; BATCH + 2]);
        if first == 0 {
            (lows[0], highs[0]) = (0.0, 0.0);
        }
        if first + len == matrix.diagonal.len() {
            (lows[len + 1], highs[len + 1]) = (2.0 * high, 2.0 * high);
        }
        Self { matrix, first, len, tolerance, lows, highs }
    }

    /// Gives the roots of the eigenvalues.
    fn run(&mut self, isa: Isa, values: &mut [f64]) {
        let mut progress = [Progress::Dividing; BATCH + 1];
        let ([mut points, mut counts, mut slopes], mut owners) = ([[0.0; BATCH]; 3], [0u8; BATCH]);
        for round in 0.. {
            let (must_divide, mut active) = (round >= TRUSTING_ROUNDS && round % 2 == 0, 0);
            let mut sharing = 0..1;
            for index in 1..=self.len {
                let (low, high) = (self.lows[index], self.highs[index]);
                if index >= sharing.end {
                    sharing =
                        index..(index + 1..=self.len).find(|&next| self.lows[next] >= high).unwrap_or(self.len + 1);
                }
                points[active] = match progress[index] {
                    Progress::Found => continue,
                    _ if high - low <= 4.0 * self.tolerance * low => {
                        (values[index - 1], progress[index]) = ((0.5 * (low + high)).sqrt(), Progress::Found);
                        continue;
                    }
                    Progress::Closing { next, .. } if !must_divide && low < next && next < high => next,
                    _ => divide(low, high, index + 1 - sharing.start, sharing.len() + 1),
                };
                (owners[active], active) = (index as u8, active + 1);
            }
            if active == 0 {
                return;
            }
            isa.count_below(self.matrix, &points[..active], &mut counts[..active], &mut slopes[..active]);
            self.narrow(&points[..active], &counts[..active]);
            for at in 0..active {
                let (index, sample) = (usize::from(owners[at]), Sample { point: points[at], slope: slopes[at] });
                let is_above = counts[at] as usize >= self.first + index;
                progress[index] = self.learn(index, sample, is_above, progress[index]);
                if let Progress::Found = progress[index] {
                    values[index - 1] = self.lows[index].sqrt();
                }
            }
        }
    }

    /// Every count bounds every value.
    fn narrow(&mut self, points: &[f64], counts: &[f64]) {
        let (lows, highs) = (&mut self.lows[..self.len + 2], &mut self.highs[..self.len + 2]);
        let (least, most) = (|a: f64, b: f64| if a < b { a } else { b }, |a: f64, b: f64| if a > b { a } else { b });
        for (&point, &count) in points.iter().zip(counts) {
            let below = (count as usize + 1).saturating_sub(self.first).min(lows.len());
            if below > 0 {
                highs[below - 1] = least(highs[below - 1], point);
            }
            if below < lows.len() {
                lows[below] = most(lows[below], point);
            }
        }
        for (up, down) in (1..lows.len()).zip((1..lows.len()).rev()) {
            (lows[up], highs[down - 1]) = (most(lows[up], lows[up - 1]), least(highs[down - 1], highs[down]));
        }
    }

    /// What follows from a sample, which the brackets already reflect.
    fn learn(&mut self, index: usize, sample: Sample, is_above: bool, before: Progress) -> Progress {
        let (Sample { point, slope }, low, high) = (sample, self.lows[index], self.highs[index]);
        let (left, right) = (self.highs[index - 1], self.lows[index + 1]);
        if left > low || right < high || point < low || point > high || slope == 0.0 {
            return Progress::Dividing;
        }
        let mut step = 1.0 / slope;
        if let Progress::Closing { last, .. } = before {
            // The other eigenvalues add at most n/gap to the slope, which bounds the error of Newton's step.
            let (gap, reach) =
                ((point - left).min(right - point), 2.0 * step.abs() * self.matrix.diagonal.len() as f64);
            if (step > 0.0) == is_above && reach <= gap && reach * step.abs() <= self.tolerance * point * gap {
                let value = (point - step).max(low).min(high);
                (self.lows[index], self.highs[index]) = (value, value);
                return Progress::Found;
            }
            // Two samples fit one pole and a constant, which stands for all the other eigenvalues.
            let (apart, rise) = (last.point - point, slope - last.slope);
            let discriminant = if apart == 0.0 || rise == 0.0 { -1.0 } else { 1.0 + 4.0 / (apart * rise) };
            if discriminant >= 0.0 {
                step = 2.0 / (rise * (1.0 + discriminant.sqrt()));
            }
        }
        // The least step crosses the value, and so closes the bracket.
        let step = step.abs().max(2.0 * self.tolerance * point).copysign(step);
        Progress::Closing { last: sample, next: point - step }
    }
}

/// Point `part` of those that cut an interval into `parts`: evenly if it is narrow, and by ratios if it is wide.
#[inline]
fn divide(low: f64, high: f64, part: usize, parts: usize) -> f64 {
    let span = high.to_bits() - low.to_bits();
    let offset = (span as i64 as f64 * (part as f64 / parts as f64)) as i64 as u64;
    f64::from_bits(low.to_bits() + offset.clamp(1, span - 1))
}
