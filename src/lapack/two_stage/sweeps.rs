//! The Q of bulge chasing, and its product with a matrix.
//!
//! The reflectors of one hop in neighbouring sweeps start on neighbouring rows, like those of a QR factorization. Each
//! overlaps only later sweeps' reflectors of its own hop and of the hop before. So a block of sweeps can be applied hop
//! by hop, in groups, to rows that stay in cache.

use std::ops::Range;

use super::pipeline::{record_starts, spacing, steps};
use crate::context::Ctx;
use crate::kernel::sturm::ShortReflectors;
use crate::kernel::{GROUP, Groups};
use crate::lapack::householder::{for_each_strip, pack_group, reflect, strips_len};
use crate::machine::scratch;
use crate::matrix::{MatMut, Scalar, Side, VecRef};

/// The reflectors that a [`Pipeline`](super::pipeline::Pipeline) has recorded for one side of the band.
#[derive(Clone, Copy)]
pub struct Sweeps<'a, T> {
    pub order: usize,
    pub width: usize,
    pub records: &'a [T],
}

impl<T: Scalar> Sweeps<'_, T> {
    /// C := Q·C or C·Q, or the same with Qᴴ.
    pub fn apply(self, ctx: Ctx, side: Side, adjoint: bool, c: MatMut<T>) {
        // C·Q is the transpose of conj(Q)ᴴ·Cᵀ.
        let is_right = side == Side::Right;
        let mut c = if is_right { c.transpose() } else { c };
        assert!(c.rows() == self.order);
        if c.cols() == 0 || self.order < 2 {
            return;
        }
        // The groups of a narrow band would be mostly zeros.
        let is_narrow = self.width < ctx.parameters().band.grouped_width;
        if is_narrow && !adjoint && self.step_by_step(ctx, c.reborrow(), is_right).is_some() {
            return;
        }
        let starts = record_starts(self.order, self.width);
        let product = Product { sweeps: self, starts: &starts, is_conjugated: is_right, adjoint: adjoint != is_right };
        if c.cols() < GROUP || product.in_groups(ctx, c.reborrow()).is_none() {
            product.singly(ctx, c);
        }
    }

    /// C := Q·C or Qᵀ·C, one reflector at a time on strips of columns. Gives `None`, with C unchanged, if memory is short.
    fn step_by_step(self, ctx: Ctx, c: MatMut<T>, transposed: bool) -> Option<()> {
        let (Self { order, width, records: all }, isa, lanes) = (self, ctx.isa(), ctx.isa().short_strip_width::<T>());
        let ctx = ctx.for_flops::<T>(4.0 * order as f64 * order as f64 * c.cols() as f64);
        let share = c.cols().div_ceil(ctx.threads()).next_multiple_of(lanes);
        let mut workspace = scratch::<T>(c.cols().div_ceil(share) * order * lanes)?;
        ctx.for_each(c.col_chunks(share).zip(workspace.chunks_exact_mut(order * lanes)), |(c, strip)| {
            for part in c.col_chunks(lanes).map(MatMut::transpose) {
                if part.rows() < lanes {
                    strip.fill(T::ZERO);
                }
                isa.copy(MatMut::from_columns(strip, part.rows(), order, lanes), part.as_ref());
                let (mut steps, mut rest) = (steps(order, width).filter(|step| step.hops > 0), all);
                while let Some(step) = if transposed { steps.next() } else { steps.next_back() } {
                    let len = step.hops * width;
                    let records = if transposed { rest.split_off(..len) } else { rest.split_off(rest.len() - len..) };
                    let records = records.expect("each hop has a record");
                    let reflectors = ShortReflectors { records, width, spacing: spacing(width), transposed };
                    isa.reflect_short_strip(&mut strip[step.start * lanes..], reflectors);
                }
                let strip = MatMut::from_columns(strip, part.rows(), order, lanes);
                isa.copy(part, strip.as_ref());
            }
        });
        Some(())
    }
}

/// Q or conj(Q), or the adjoint of one, as a factor on the left.
struct Product<'a, T> {
    sweeps: Sweeps<'a, T>,
    starts: &'a [usize],
    is_conjugated: bool,
    adjoint: bool,
}

impl<T: Scalar> Product<'_, T> {
    /// The tau and the tail of the reflector whose first row is `sweep` + 1 + `hop`·width.
    fn reflector(&self, sweep: usize, hop: usize) -> (T, VecRef<'_, T>) {
        let Sweeps { order, width, records } = self.sweeps;
        let record = &records[self.starts[2 * sweep + hop] + hop / 2 * width..];
        let tail = VecRef::from_slice(&record[1..width.min(order - sweep - 1 - hop * width)]);
        (record[0].conj_if(self.is_conjugated), tail.conj_if(self.is_conjugated))
    }

    /// The numbers below `count`, backwards unless this is an adjoint: the order in which sweeps reach C.
    fn in_turn(&self, count: usize) -> impl DoubleEndedIterator<Item = usize> {
        (0..count).map(move |step| if self.adjoint { step } else { count - 1 - step })
    }

    fn hop_count(&self, sweep: usize) -> usize {
        (self.sweeps.order - sweep - 1).div_ceil(self.sweeps.width)
    }

    fn singly(&self, ctx: Ctx, mut c: MatMut<T>) {
        for sweep in self.in_turn(self.sweeps.order - 1) {
            for hop in 0..self.hop_count(sweep) {
                let (first, (tau, tail)) = (sweep + 1 + hop * self.sweeps.width, self.reflector(sweep, hop));
                reflect(ctx, c.row_range(first..first + 1 + tail.len()), tau.conj_if(self.adjoint), tail);
            }
        }
    }

    /// Gives `None`, with C unchanged, if memory is short.
    fn in_groups(&self, ctx: Ctx, mut c: MatMut<T>) -> Option<()> {
        let (Sweeps { order, width, .. }, isa) = (self.sweeps, ctx.isa());
        let ctx = ctx.for_flops::<T>(2.0 * order as f64 * order as f64 * c.cols() as f64);
        let block = ctx.parameters().band.sweeps.min(order - 1);
        let (strips_len, hop_len) = (strips_len(ctx, c.as_ref()), self.groups(&(0..block), 0).len());
        let mut workspace = ctx.shared_scratch::<T>(strips_len + self.hop_count(0) * hop_len)?;
        let (strips, packed) = workspace.split_at_mut(strips_len);
        for first in self.in_turn((order - 1).div_ceil(block)).map(|index| index * block) {
            let (sweeps, hops) = (first..(order - 1).min(first + block), self.hop_count(first));
            let places = packed.chunks_mut(hop_len).take(hops).enumerate();
            let packers = ctx.for_bytes(hops * hop_len * size_of::<T>());
            packers.for_each(places, |(hop, place)| self.pack(ctx, place, &sweeps, hop));
            for_each_strip(ctx, c.row_range(first + 1..order), strips, |mut strip| {
                for hop in self.in_turn(hops).rev() {
                    let rest = strip.col_range(hop * width..strip.cols());
                    isa.reflect_strip(rest, &packed[hop * hop_len..], self.groups(&sweeps, hop), self.adjoint);
                }
            });
        }
        Some(())
    }

    /// The reflectors of one hop in some `sweeps`.
    fn groups(&self, sweeps: &Range<usize>, hop: usize) -> Groups {
        let Sweeps { order, width, .. } = self.sweeps;
        let rows = order - sweeps.start - 1 - hop * width;
        Groups { rows, height: width + GROUP - 1, count: sweeps.len().min(rows).div_ceil(GROUP) }
    }

    fn pack(&self, ctx: Ctx, packed: &mut [T], sweeps: &Range<usize>, hop: usize) {
        let groups = self.groups(sweeps, hop);
        let end = sweeps.end.min(sweeps.start + groups.rows);
        for (place, first) in groups.places(packed).zip(sweeps.clone().step_by(GROUP)) {
            pack_group(ctx.isa(), place, (first..end.min(first + GROUP)).map(|sweep| self.reflector(sweep, hop)));
        }
    }
}
