//! The second stage for a Hermitian band: bulge chasing makes it real and tridiagonal, A = Q·T·Qᴴ.

use super::Sweeps;
use super::pipeline::{Hop, Pipeline, keep, record_workspace, reflector_workspace};
use crate::context::Ctx;
use crate::kernel::sturm::{HermitianHop, band_height};
use crate::machine::{Scratch, scratch};
use crate::matrix::{Scalar, VecMut, VecRef};

/// The memory of one reduction, and afterwards its Q.
pub struct Narrowing<T> {
    order: usize,
    width: usize,
    /// The band and the reflectors under way.
    workspace: Scratch<T>,
    records: Option<Scratch<T>>,
}

impl<T: Scalar> Narrowing<T> {
    /// For a `width` of at least 2. Gives `None` if memory is short.
    pub fn new(ctx: Ctx, order: usize, width: usize, keeps_basis: bool) -> Option<Self> {
        let band = order * band_height::<T>(ctx.isa(), width) + reflector_workspace(order, width);
        let records = if keeps_basis { Some(ctx.shared_scratch(record_workspace(order, width))?) } else { None };
        Some(Self { order, width, workspace: scratch(band)?, records })
    }

    /// Reduces the matrix, which is in range. `column` gives each column's part of the band, from the diagonal down.
    pub fn reduce<'a>(
        &mut self,
        ctx: Ctx,
        column: impl Fn(usize) -> VecRef<'a, T>,
        d: &mut [T::Real],
        e: &mut [T::Real],
    ) {
        let (isa, order, width) = (ctx.isa(), self.order, self.width);
        let (height, diagonal) = (band_height::<T>(isa, width), width - 1);
        let (entries, reflectors) = self.workspace.split_at_mut(height * order);
        entries.fill(T::ZERO);
        reflectors[..reflector_workspace(order, width)].fill(T::ZERO);
        for (col, column) in (0..order).map(|col| (col, column(col))) {
            let start = col * height + diagonal;
            isa.copy_vector(VecMut::from_slice(&mut entries[start..][..column.len()]), column);
            entries[start] = T::from_real(entries[start].re());
            for distance in 1..width.min(column.len()) {
                entries[start + distance * (height - 1)] = entries[start + distance].conj();
            }
        }
        let records = [self.records.as_deref_mut().unwrap_or_default(), &mut []];
        Pipeline { entries, order, width, height, reflectors, records }.run(ctx, |_, hop| {
            let Hop { entries, is_first, remaining, incoming, outgoing, records: [record, _] } = hop;
            let (v, tau, work) = (incoming.v, incoming.tau, incoming.work);
            let (incoming, outgoing) = ((&mut *v, &mut *tau), (outgoing.v, outgoing.tau));
            isa.hermitian_hop(HermitianHop { entries, width, height, remaining, is_first, incoming, outgoing, work });
            keep(record, *tau, v);
        });
        d.iter_mut().zip(entries.chunks(height)).for_each(|(d, column)| *d = column[diagonal].re());
        e.iter_mut().zip(entries.chunks(height)).for_each(|(e, column)| *e = column[diagonal + 1].re());
    }

    pub fn basis(&self) -> Sweeps<'_, T> {
        let records = self.records.as_deref().expect("the reflectors were kept");
        Sweeps { order: self.order, width: self.width, records }
    }
}
