//! Chosen eigenvalues of a tridiagonal matrix, each as accurate as the entries determine it.
//!
//! Brackets are cut on the grid of floating-point numbers, so a tiny eigenvalue takes no more rounds than a large one.
//! Each value is the first point of the grid at which the count passes its rank, whatever the threads and the lanes.

use std::ops::Range;

use super::{NotConverged, Selection};
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::kernel::sturm::{LEAST_PIVOT, ScaledTridiagonal};
use crate::lapack::scaling::unit_of;
use crate::matrix::{Real, VecRef};

/// The most values that share their rounds.
const BATCH: usize = 64;
/// No eigenvalue of a scaled matrix is so large.
const BOUND: f64 = 16.0;
/// The flops of a product that take as long as all the rounds do, for one value and one row.
const FLOPS_PER_TERM: f64 = 1000.0;

/// A finite tridiagonal matrix that is not empty.
#[derive(Clone, Copy)]
pub struct Sturm<'a, R> {
    isa: Isa,
    matrix: ScaledTridiagonal<'a, R>,
}

/// A block into which the matrix falls, and the selected ranks within it.
pub struct Share {
    pub rows: Range<usize>,
    pub ranks: Range<usize>,
}

impl<'a, R: Real> Sturm<'a, R> {
    pub fn new(isa: Isa, d: &'a [R], e: &'a [R]) -> Result<Self, NotConverged> {
        let [first, second] = [d, e].map(|entries| isa.largest_part(VecRef::from_slice(entries)));
        if first.is_nan() || second.is_nan() || first.max(second) > R::MAX {
            return Err(NotConverged);
        }
        let factor = 1.0 / unit_of(first.max(second).to_f64());
        Ok(Self { isa, matrix: ScaledTridiagonal { d, e, factor } })
    }

    /// The ranks of the selected eigenvalues.
    pub fn ranks(self, selected: Selection<R>) -> Range<usize> {
        match selected {
            Selection::All => 0..self.matrix.d.len(),
            Selection::Ranks(first, end) => first..end,
            Selection::Values(..) => self
                .shares(selected)
                .fold(0..0, |sum, Share { ranks, .. }| sum.start + ranks.start..sum.end + ranks.end),
        }
    }

    /// Every block in turn. Where the selection cuts a repeated value, the earlier blocks have the lower ranks.
    pub fn shares(self, selected: Selection<R>) -> impl Iterator<Item = Share> {
        let (order, mut start) = (self.matrix.d.len(), 0);
        let is_whole = !(0..order - 1).any(|row| self.matrix.splits_after(row));
        let mut cuts = match selected {
            Selection::Ranks(first, end) if !is_whole => Some([first, end].map(|rank| self.cut_before(rank))),
            _ => None,
        };
        std::iter::from_fn(move || {
            let rows = start..(start..order).find(|&row| self.matrix.splits_after(row))? + 1;
            let ranks = match (selected, &mut cuts) {
                (Selection::Values(low, high), _) => self.block(rows.clone()).rescaled().ranks_between(low, high),
                (_, Some([first, end])) => {
                    let [a, b, c, d] = self.block(rows.clone()).counts([first.points, end.points].as_flattened());
                    first.take(a, b)..end.take(c, d)
                }
                (Selection::Ranks(first, end), None) => first..end,
                (Selection::All, None) => 0..rows.len(),
            };
            start = rows.end;
            Some(Share { rows, ranks })
        })
    }

    /// Finds the selected eigenvalues of one block, in ascending order.
    pub fn find(self, ctx: Ctx, Share { rows, ranks }: &Share, values: &mut [R]) {
        let (block, values) = (self.block(rows.clone()), &mut values[..ranks.len()]);
        if rows.len() == 1 || values.is_empty() {
            return values.fill(block.matrix.d[0]);
        }
        let (block, ctx) = (block.rescaled(), ctx.for_flops::<f64>(FLOPS_PER_TERM * (rows.len() * ranks.len()) as f64));
        let len = ranks.len().div_ceil(ranks.len().div_ceil(BATCH).next_multiple_of(ctx.threads()));
        let len = if len > BATCH / 2 { len.next_multiple_of(self.isa.sturm_width()).min(BATCH) } else { len };
        ctx.for_each(values.chunks_mut(len).enumerate(), |(batch, values)| {
            let places = block.search(ranks.start + batch * len, values.len());
            for (value, place) in values.iter_mut().zip(places) {
                let scaled = Self::point(place);
                *value =
                    if scaled.abs() <= 2.0 * LEAST_PIVOT { R::ZERO } else { R::from_f64(scaled / block.matrix.factor) };
            }
        });
    }

    fn block(self, rows: Range<usize>) -> Self {
        let (d, e) = (&self.matrix.d[rows.clone()], &self.matrix.e[rows.start..rows.end - 1]);
        Self { matrix: ScaledTridiagonal { d, e, ..self.matrix }, ..self }
    }

    fn rescaled(self) -> Self {
        Self::new(self.isa, self.matrix.d, self.matrix.e).unwrap_or(self)
    }

    /// The counts at up to four scaled points.
    fn counts(self, points: &[f64]) -> [usize; 4] {
        let mut counts = [0.0; 4];
        counts[..points.len()].copy_from_slice(points);
        self.isa.sturm_counts(self.matrix, &mut counts);
        counts.map(|count| count as usize)
    }

    fn ranks_between(self, low: R, high: R) -> Range<usize> {
        let scaled = |bound: R| match bound.to_f64() {
            bound if bound.abs() / BOUND >= 1.0 / self.matrix.factor => BOUND.copysign(bound),
            // A bound that underflows must not cross an eigenvalue of zero.
            bound if bound < 0.0 => (bound * self.matrix.factor).min(-2.0 * LEAST_PIVOT),
            bound => bound * self.matrix.factor,
        };
        if low.is_nan() || high.is_nan() {
            return 0..0;
        }
        let [first, end, ..] = self.counts(&[scaled(low), scaled(high)]);
        first..end.max(first)
    }

    fn cut_before(self, rank: usize) -> Cut {
        let place = self.search(rank, 1)[0];
        let points = [place - 1, place].map(Self::point);
        Cut { points, ties: rank.saturating_sub(self.counts(&points)[0]) }
    }

    /// The grid has the numbers of double precision, or two bits more than those of single.
    const SPARE_BITS: u32 = if size_of::<R>() == 4 { 27 } else { 0 };

    fn point(place: i64) -> f64 {
        f64::from_bits(place.unsigned_abs() << Self::SPARE_BITS).copysign(place as f64)
    }

    /// The places of `count` eigenvalues from rank `first` on. Values that share a bracket share its points.
    fn search(self, first: usize, count: usize) -> [i64; BATCH] {
        let bound = (BOUND.to_bits() >> Self::SPARE_BITS) as i64;
        let (mut lows, mut highs) = ([-bound; BATCH], [bound; BATCH]);
        let (mut places, mut counts, mut leaders) = ([0; BATCH], [0.0; BATCH], [0; BATCH]);
        loop {
            let is_open =
                |&index: &usize| lows[index] + 1 < highs[index] && (index == 0 || lows[index - 1] != lows[index]);
            let mut brackets: usize = 0;
            (0..count).filter(is_open).for_each(|index| (leaders[brackets], brackets) = (index, brackets + 1));
            if brackets == 0 {
                return highs;
            }
            let each = brackets.next_multiple_of(self.isa.sturm_width()).min(BATCH) / brackets;
            for (&leader, places) in leaders[..brackets].iter().zip(places.chunks_mut(each)) {
                let (low, high) = (lows[leader], highs[leader]);
                let step = (high.abs_diff(low) / (each as u64 + 1)).max(1);
                (1..)
                    .zip(places)
                    .for_each(|(part, place)| *place = low.wrapping_add_unsigned(part * step).min(high - 1));
            }
            let counts = &mut counts[..brackets * each];
            counts.iter_mut().zip(places).for_each(|(point, place)| *point = Self::point(place));
            self.isa.sturm_counts(self.matrix, counts);
            for ((&leader, places), counts) in leaders.iter().zip(places.chunks(each)).zip(counts.chunks(each)) {
                let (low, mut passed) = (lows[leader], 0);
                for index in leader..count {
                    if lows[index] != low {
                        break;
                    }
                    passed += counts[passed..].iter().take_while(|&&below| below as usize <= first + index).count();
                    lows[index] = if passed > 0 { places[passed - 1] } else { low };
                    highs[index] = places.get(passed).copied().unwrap_or(highs[index]);
                }
            }
        }
    }
}

/// Where a range of ranks begins or ends: two neighbours on the grid, and how many of the values between them lie below.
struct Cut {
    points: [f64; 2],
    ties: usize,
}

impl Cut {
    /// The cut within the next block, given its counts at the two points.
    fn take(&mut self, below: usize, up_to: usize) -> usize {
        let taken = self.ties.min(up_to.saturating_sub(below));
        self.ties -= taken;
        below + taken
    }
}
