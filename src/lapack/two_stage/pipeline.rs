//! The order of bulge chasing.
//!
//! Sweep s clears column or row s of a band of width b. Its hop h works on the b columns from s + 1 + h·b on, and hands
//! a reflector to the next hop. It needs the sweep before to have made hop h + 1, so it runs in step h + 2s, beside
//! hops of other sweeps on other columns. The bits do not depend on the threads.

use crate::blas::level2::{gemv, ger};
use crate::context::Ctx;
use crate::kernel::simd::MAX_LANES;
use crate::lapack::tree::take;
use crate::matrix::{MatMut, Scalar, VecMut, VecRef};

/// What a hop costs apart from its blocks, in entries of those.
const HOP_OVERHEAD: usize = 16;

/// A band that is stored by columns, with room for its bulges.
pub struct Pipeline<'a, T> {
    pub entries: &'a mut [T],
    pub order: usize,
    /// At least 2.
    pub width: usize,
    /// The entries of one column.
    pub height: usize,
    /// As long as `reflector_workspace` says.
    pub reflectors: &'a mut [T],
    /// For the reflectors from the left and from the right. Each is empty, or as long as `record_workspace` says:
    /// `width` entries for each hop, in the order of the steps.
    pub records: [&'a mut [T]; 2],
}

/// One hop of a sweep.
pub struct Hop<'a, T> {
    /// The band from the column before the hop's own.
    pub entries: &'a mut [T],
    pub is_first: bool,
    /// How many columns the matrix has from the hop's first one on.
    pub remaining: usize,
    pub incoming: Reflector<'a, T>,
    pub outgoing: Reflector<'a, T>,
    pub records: [&'a mut [T]; 2],
}

/// H = I - tau·v·vᴴ, and room for applying it.
pub struct Reflector<'a, T> {
    pub tau: &'a mut T,
    pub v: &'a mut [T],
    pub work: &'a mut [T],
}

fn slot_len(width: usize) -> usize {
    3 * width.next_multiple_of(MAX_LANES) + MAX_LANES
}

/// The hops that run side by side.
pub struct Step {
    /// The first column of the newest sweep's hop, and its number within that sweep.
    pub start: usize,
    first_hop: usize,
    pub hops: usize,
}

/// The columns from one hop of a step to the next.
pub fn spacing(width: usize) -> usize {
    2 * width - 1
}

pub fn steps(order: usize, width: usize) -> impl DoubleEndedIterator<Item = Step> {
    (0..(2 * order).saturating_sub(3)).map(move |step| {
        let (newest, first_hop) = (step / 2, step % 2);
        let start = newest + 1 + first_hop * width;
        Step { start, first_hop, hops: order.saturating_sub(start).div_ceil(spacing(width)).min(newest + 1) }
    })
}

pub fn record_workspace(order: usize, width: usize) -> usize {
    steps(order, width).map(|step| step.hops * width).sum()
}

/// Where the records of each step start. Hop h of sweep s is number h/2 in step h + 2s.
pub fn record_starts(order: usize, width: usize) -> Vec<usize> {
    steps(order, width).scan(0, |end, step| Some(std::mem::replace(end, *end + step.hops * width))).collect()
}

/// Notes tau and the tail of `v` in a `record` that is not empty.
#[inline(always)]
pub fn keep<T: Scalar>(record: &mut [T], tau: T, v: &[T]) {
    if let Some((first, tail)) = record.split_first_mut() {
        *first = tau;
        tail.copy_from_slice(&v[1..=tail.len()]);
    }
}

pub fn reflector_workspace(order: usize, width: usize) -> usize {
    (order / width + 2) * slot_len(width)
}

impl<T: Scalar> Pipeline<'_, T> {
    pub fn run(&mut self, ctx: Ctx, hop: impl Fn(Ctx, Hop<T>) + Sync) {
        let (order, width, height, slot) = (self.order, self.width, self.height, slot_len(self.width));
        let (spacing, least_hops) =
            (spacing(width), ctx.parameters().band.thread_entries.div_ceil(width * width + HOP_OVERHEAD));
        ctx.with_threads(ctx.threads().min(order / spacing / least_hops)).in_lockstep(|team| {
            let mut records = self.records.each_mut().map(|side| &mut **side);
            for Step { start, first_hop, hops: count } in steps(order, width).filter(|step| step.hops > 0) {
                let share = count.div_ceil(team.threads()).max(least_hops);
                let bands = self.entries[(start - 1) * height..].chunks_mut(share * spacing * height);
                let slots = self.reflectors[first_hop * slot..][..2 * count * slot].chunks_mut(2 * share * slot);
                let parts = bands.zip(slots).map(|(band, slots)| {
                    let hops = slots.len() / (2 * slot);
                    (band, slots, take_records(&mut records, hops * width))
                });
                team.step(parts.enumerate(), |(part, (mut band, mut slots, mut records))| {
                    for index in part * share..count.min((part + 1) * share) {
                        let (entries, pair) = (&mut band[..], take(&mut slots, 2 * slot));
                        let (incoming, outgoing) = pair.split_at_mut(slot);
                        let (incoming, outgoing) = (Reflector::new(incoming, width), Reflector::new(outgoing, width));
                        let (is_first, remaining) = (first_hop + index == 0, order - start - index * spacing);
                        let records = take_records(&mut records, width);
                        hop(ctx.sequential(), Hop { entries, is_first, remaining, incoming, outgoing, records });
                        band = band.get_mut(spacing * height..).unwrap_or_default();
                    }
                });
            }
        });
    }
}

#[inline(always)]
fn take_records<'a, T>([left, right]: &mut [&'a mut [T]; 2], len: usize) -> [&'a mut [T]; 2] {
    [left.split_off_mut(..len).unwrap_or_default(), right.split_off_mut(..len).unwrap_or_default()]
}

impl<'a, T: Scalar> Reflector<'a, T> {
    #[inline(always)]
    fn new(slot: &'a mut [T], width: usize) -> Self {
        let (v, rest) = slot.split_at_mut(width.next_multiple_of(MAX_LANES));
        let (work, tau) = rest.split_at_mut(2 * v.len());
        Self { tau: &mut tau[0], v, work }
    }

    /// Becomes the H for which Hᴴ·A has zeros below its first entry, and multiplies so.
    pub fn clear_first_column(&mut self, ctx: Ctx, mut a: MatMut<T>) {
        let (mut column, v) = (a.take_cols(1).into_col(0), &mut self.v[..a.rows()]);
        ctx.isa().copy_vector(VecMut::from_slice(v), column.as_ref());
        *self.tau = ctx.isa().make_reflector(VecMut::from_slice(v));
        column.update(|_, _| T::ZERO);
        column[0] = std::mem::replace(&mut v[0], T::ONE);
        self.apply_adjoint(ctx, a, false);
    }

    /// A := Hᴴ·A, or Hᵀ·A if `conjugated`.
    pub fn apply_adjoint(&mut self, ctx: Ctx, a: MatMut<T>, conjugated: bool) {
        if a.is_empty() || *self.tau == T::ZERO {
            return;
        }
        let v = VecRef::from_slice(&self.v[..a.rows()]).conj_if(conjugated);
        let mut products = VecMut::from_slice(&mut self.work[..a.cols()]);
        gemv(ctx, products.reborrow(), T::ONE, a.as_ref().transpose(), v.conj_if(true), T::ZERO);
        ger(ctx, a, -self.tau.conj_if(!conjugated), v, products.as_ref());
    }
}
