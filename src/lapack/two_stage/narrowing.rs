//! The second stage for a Hermitian band: bulge chasing makes it real and tridiagonal, A = Q·T·Qᴴ.

use super::pipeline::{Hop, Pipeline, record_workspace, reflector_workspace, spacing, steps};
use crate::context::Ctx;
use crate::kernel::sturm::{HermitianHop, ShortReflectors, band_height};
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, Scalar, Side, VecMut, VecRef};

/// The memory of one reduction, and afterwards its Q.
pub struct Narrowing<T> {
    order: usize,
    width: usize,
    /// The band and the reflectors under way, and later the threads' strips of vectors.
    workspace: Scratch<T>,
    records: Option<Scratch<T>>,
}

impl<T: Scalar> Narrowing<T> {
    /// For a `width` of at least 2. Gives `None` if memory is short.
    pub fn new(ctx: Ctx, order: usize, width: usize, keeps_basis: bool) -> Option<Self> {
        let band = order * band_height::<T>(ctx.isa(), width) + reflector_workspace(order, width);
        let strip = ctx.isa().short_strip_width::<T>();
        let strips = if keeps_basis { order * strip * ctx.threads().min(order.div_ceil(strip)) } else { 0 };
        let records = if keeps_basis { Some(scratch(record_workspace(order, width))?) } else { None };
        Some(Self { order, width, workspace: scratch(band.max(strips))?, records })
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
        let records = self.records.as_deref_mut().unwrap_or_default();
        Pipeline { entries, order, width, height, reflectors, records }.run(ctx, |_, hop| {
            let Hop { entries, is_first, remaining, incoming, outgoing, record } = hop;
            let (v, tau, work) = (incoming.v, incoming.tau, incoming.work);
            let (incoming, outgoing) = ((&mut *v, &mut *tau), (outgoing.v, outgoing.tau));
            isa.hermitian_hop(HermitianHop { entries, width, height, remaining, is_first, incoming, outgoing, work });
            if let Some((first, tail)) = record.split_first_mut() {
                *first = *tau;
                tail.copy_from_slice(&v[1..width]);
            }
        });
        d.iter_mut().zip(entries.chunks(height)).for_each(|(d, column)| *d = column[diagonal].re());
        e.iter_mut().zip(entries.chunks(height)).for_each(|(e, column)| *e = column[diagonal + 1].re());
    }

    /// C := Q·C or C·Q. Each thread takes strips of vectors through all the reflectors.
    pub fn apply(&mut self, ctx: Ctx, side: Side, c: MatMut<T>) {
        let (isa, order, width, transposed) = (ctx.isa(), self.order, self.width, side == Side::Right);
        let (c, lanes) = (if transposed { c.transpose() } else { c }, isa.short_strip_width::<T>());
        let all = self.records.as_deref().expect("the reflectors were kept");
        if c.is_empty() {
            return;
        }
        let ctx = ctx.for_flops::<T>(4.0 * order as f64 * order as f64 * c.cols() as f64);
        let share =
            c.cols().div_ceil(ctx.threads().min(self.workspace.len() / (order * lanes))).next_multiple_of(lanes);
        ctx.for_each(c.col_chunks(share).zip(self.workspace.chunks_exact_mut(order * lanes)), |(c, strip)| {
            for part in c.col_chunks(lanes).map(MatMut::transpose) {
                if part.rows() < lanes {
                    strip.fill(T::ZERO);
                }
                isa.copy(MatMut::from_columns(strip, part.rows(), order, lanes), part.as_ref());
                let (mut steps, mut rest) = (steps(order, width), all);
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
    }
}
