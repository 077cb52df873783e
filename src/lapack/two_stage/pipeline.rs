//! The order of bulge chasing.
//!
//! Sweep s clears column or row s of a band of width b. Its hop h works on the b columns from s + 1 + h·b on, and hands
//! a reflector to the next hop. It needs the sweep before to have made hop h + 1, so it runs in step h + 2s, beside
//! hops of other sweeps on other columns. The bits do not depend on the threads.

use crate::blas::level2::{gemv, ger};
use crate::context::Ctx;
use crate::matrix::{MatMut, Scalar, VecMut, VecRef};

/// A band that is stored by columns, with room for its bulges.
pub struct Pipeline<'a, T> {
    pub entries: &'a mut [T],
    pub order: usize,
    /// At least 2.
    pub width: usize,
    /// The entries of one column.
    pub height: usize,
    /// As long as `reflector_room` says.
    pub reflectors: &'a mut [T],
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
}

/// H = I - tau·v·vᴴ, and room for applying it.
pub struct Reflector<'a, T> {
    pub tau: &'a mut T,
    pub v: &'a mut [T],
    pub work: &'a mut [T],
}

fn slot_len(width: usize) -> usize {
    (3 * width + 1).next_multiple_of(16)
}

pub fn reflector_room(order: usize, width: usize) -> usize {
    (order / width + 2) * slot_len(width)
}

impl<T: Scalar> Pipeline<'_, T> {
    pub fn run(&mut self, ctx: Ctx, hop: impl Fn(Ctx, Hop<T>) + Sync) {
        let (order, width, height, slot) = (self.order, self.width, self.height, slot_len(self.width));
        let (spacing, least_hops) = (2 * width - 1, ctx.parameters().band.thread_entries.div_ceil(width * width));
        ctx.with_threads(ctx.threads().min(order / spacing / least_hops)).in_lockstep(|team| {
            for step in 0..(2 * order).saturating_sub(3) {
                let (newest, first_hop) = (step / 2, step % 2);
                let start = newest + 1 + first_hop * width;
                let count = order.saturating_sub(start).div_ceil(spacing).min(newest + 1);
                if count == 0 {
                    continue;
                }
                let share = count.div_ceil(team.threads()).max(least_hops);
                let bands = self.entries[(start - 1) * height..].chunks_mut(share * spacing * height);
                let slots = self.reflectors[first_hop * slot..][..2 * count * slot].chunks_mut(2 * share * slot);
                team.step(bands.zip(slots).enumerate(), |(part, (band, slots))| {
                    let own = band.chunks_mut(spacing * height).zip(slots.chunks_mut(2 * slot));
                    for (index, (entries, slots)) in (part * share..).zip(own) {
                        let (incoming, outgoing) = slots.split_at_mut(slot);
                        let [incoming, outgoing] = [incoming, outgoing].map(|slot| Reflector::new(slot, width));
                        let (is_first, remaining) = (first_hop + index == 0, order - start - index * spacing);
                        hop(ctx.sequential(), Hop { entries, is_first, remaining, incoming, outgoing });
                    }
                });
            }
        });
    }
}

impl<'a, T: Scalar> Reflector<'a, T> {
    fn new(slot: &'a mut [T], width: usize) -> Self {
        let (v, rest) = slot.split_at_mut(width);
        let (work, tau) = rest.split_at_mut(2 * width);
        Self { tau: &mut tau[0], v, work }
    }

    /// Becomes the H for which Hᴴ·A has zeros below its first entry, and multiplies so.
    pub fn clear_first_column(&mut self, ctx: Ctx, mut a: MatMut<T>) {
        let (mut column, v) = (a.take_cols(1).into_col(0), &mut self.v[..a.rows()]);
        ctx.isa().copy_vector(VecMut::from_slice(v), column.as_ref());
        ctx.isa().qr_panel(VecMut::from_slice(v).into_column(), std::slice::from_mut(self.tau), None);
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
