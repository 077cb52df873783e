//! One rotation for every pair of columns.
//!
//! The columns form blocks. Step k takes the pairs of blocks whose numbers add up to k, modulo their count. Those share
//! no column, so threads take them side by side, and the order converges as that by rows does.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::columns::{Column, Columns};
use crate::context::Ctx;
use crate::kernel::jacobi::Shears;
use crate::lapack::svd::range::power_of_two;
use crate::matrix::{C64, Real, Scalar, VecMut};

/// Threads do not repay blocks of fewer columns.
const LEAST_WIDTH: usize = 2;
/// The flops of a product that take as long as one row of a pair does.
const FLOPS_PER_ROW: f64 = 16.0;
/// The square of a smaller tangent is lost beside one.
const SLIGHT_TANGENT: f64 = 1e-8;

/// The largest of each number in a sweep.
#[derive(Clone, Copy, Default)]
pub struct Sweep {
    /// Between two columns, before their rotation.
    pub cosine: f64,
    /// Of a rotation.
    pub sine: f64,
    /// The change of a column, beside its norm.
    change: f64,
}

impl Sweep {
    /// Whether the cosines were rounding errors, or the rotations too slight to disturb the pairs before them.
    pub(super) fn is_last(self, tolerance: f64, epsilon: f64, cols: usize) -> bool {
        self.cosine <= tolerance + 2.0 * epsilon || cols as f64 * self.cosine * self.change <= tolerance
    }
}

/// Rotates the pairs whose cosine is above the `tolerance`. A column that falls below 2^`floor` becomes zero.
pub(super) fn sweep<T: Scalar>(ctx: Ctx, mut columns: Columns<T>, tolerance: f64, floor: i32) -> Sweep {
    let (cols, rows) = (columns.len(), columns.a.rows() + columns.v.rows());
    // With t threads there are 2t steps or more, and each must repay them all.
    let flops = FLOPS_PER_ROW * T::PRECISION.cost() * rows as f64 * (cols as f64).powi(2) / 2.0;
    let repaid = ctx.threads().min((flops / (2.0 * ctx.limits().thread_flops as f64)).sqrt() as usize);
    let team = ctx.with_threads(repaid.min(cols / (2 * LEAST_WIDTH)).max(1));
    let widest = (ctx.parameters().jacobi.tile_bytes / (2 * rows * size_of::<T>())).max(LEAST_WIDTH);
    let width = if team.threads() == 1 {
        widest.min(cols)
    } else {
        cols.div_ceil(cols.div_ceil(widest).next_multiple_of(2 * team.threads()))
    };
    // Numbers that are not negative have the order of their bits.
    let largest = [0; 3].map(AtomicU64::new);
    for step in 0..cols.div_ceil(width) {
        let mut later = columns.reborrow();
        let earlier = later.split_off((step + 1) * width);
        team.for_each(from_both_ends(earlier, width).chain(from_both_ends(later, width)), |blocks| {
            let mut rotator = Rotator { ctx: ctx.sequential(), tolerance, floor, seen: Sweep::default() };
            rotator.visit_blocks(blocks);
            let Sweep { cosine, sine, change } = rotator.seen;
            for (largest, number) in largest.iter().zip([cosine, sine, change]) {
                largest.fetch_max(number.to_bits(), Relaxed);
            }
        });
    }
    let [cosine, sine, change] = largest.map(|bits| f64::from_bits(bits.into_inner()));
    Sweep { cosine, sine, change }
}

/// The first block with the last, and so on inwards. One that is left in the middle comes with no columns.
fn from_both_ends<T: Scalar>(mut rest: Columns<'_, T>, width: usize) -> impl Iterator<Item = [Columns<'_, T>; 2]> {
    (0..rest.len().div_ceil(2 * width)).map(move |_| {
        let first = rest.split_off(width);
        let middle = rest.split_off(rest.len().saturating_sub(1) / width * width);
        [first, std::mem::replace(&mut rest, middle)]
    })
}

struct Rotator<'a> {
    ctx: Ctx<'a>,
    tolerance: f64,
    floor: i32,
    seen: Sweep,
}

impl Rotator<'_> {
    /// Takes the pairs between two blocks, or within the first if the second is empty.
    fn visit_blocks<T: Scalar>(&mut self, [mut left, mut right]: [Columns<T>; 2]) {
        while let Some(mut first) = left.next() {
            for mut second in if right.len() == 0 { left.reborrow() } else { right.reborrow() } {
                if *first.norm > T::Real::ZERO && *second.norm > T::Real::ZERO {
                    self.visit(&mut first, &mut second);
                }
            }
        }
    }

    /// Makes two columns orthogonal. If that takes a rotation, it also puts the longer first, which saves sweeps.
    #[inline]
    fn visit<T: Scalar>(&mut self, first: &mut Column<T>, second: &mut Column<T>) {
        let (isa, norms) = (self.ctx.isa(), [first.norm.to_f64(), second.norm.to_f64()]);
        let overlap =
            isa.dot(first.a.as_ref().conj_if(true), second.a.as_ref()).widened() * (1.0 / (norms[0] * norms[1]));
        let cosine = if T::IS_COMPLEX { overlap.abs2().sqrt() } else { overlap.re.abs() };
        self.seen.cosine = self.seen.cosine.max(cosine);
        if cosine <= self.tolerance {
            return;
        }
        // x is the longer column. The true |y|/|x| is the stored ratio times a power of two, and may underflow.
        let (exchanges, gap) = (second.key() > first.key(), second.exponent() - first.exponent());
        let (overlap, [x_norm, y_norm], gap) =
            if exchanges { (overlap.conj(), [norms[1], norms[0]], -gap) } else { (overlap, norms, gap) };
        let (stored_ratio, power) = (y_norm / x_norm, power_of_two(gap));
        let ratio = stored_ratio * power;
        // tan 2θ = 2·cosine·ratio / (1 - ratio²), and tan θ = gain·cosine·ratio.
        let (difference, coupling) = ((1.0 - ratio) * (1.0 + ratio), 2.0 * cosine * ratio);
        let (gain, cos, half) = if coupling < SLIGHT_TANGENT * difference {
            (1.0 / difference, 1.0, 0.5)
        } else {
            let gain = 2.0 / (difference + (difference * difference + coupling * coupling).sqrt());
            let secant = (1.0 + (gain * cosine * ratio).powi(2)).sqrt();
            (gain, 1.0 / secant, 1.0 / (1.0 + secant))
        };
        self.seen.sine = self.seen.sine.max(gain * cosine * ratio * cos);
        self.seen.change = self.seen.change.max(if exchanges { 1.0 } else { gain * cosine });

        // But for powers of two, these are tan ½θ and -sin θ, with their phases.
        let along = overlap * (gain * stored_ratio);
        let (outer, inner) = (along.conj() * half, -along * cos);
        let shears =
            |outer: C64, inner: C64| Shears { outer: T::narrowed(outer), inner: T::narrowed(inner), exchanges };
        let [x, y] = longer_first(&mut first.a, &mut second.a, exchanges);
        let mut squares = isa.shear::<T, true>(x, y, shears(outer * power * power, inner));
        if !first.v.is_empty() {
            let [x, y] = longer_first(&mut first.v, &mut second.v, exchanges);
            isa.shear::<T, false>(x, y, shears(outer * power, inner * power));
        }
        if exchanges {
            std::mem::swap(first.exponent, second.exponent);
            squares.reverse();
        }
        first.measured(self.ctx, squares[0], self.floor);
        second.measured(self.ctx, squares[1], self.floor);
    }
}

#[inline(always)]
fn longer_first<'a, T: Scalar>(
    first: &'a mut VecMut<T>,
    second: &'a mut VecMut<T>,
    exchanges: bool,
) -> [&'a mut [T]; 2] {
    let (first, second) = (first.as_slice().unwrap_or_default(), second.as_slice().unwrap_or_default());
    if exchanges { [second, first] } else { [first, second] }
}
