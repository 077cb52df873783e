//! The eigenvalues and eigenvectors of a general pencil, from start to end.

use std::ops::Range;

use super::{Equivalence, Store, reduce_to_hessenberg, schur_form};
use crate::context::Ctx;
use crate::dispatch::qr;
use crate::lapack::exchange::exchange_columns;
use crate::lapack::householder::Reflectors;
use crate::lapack::norms::largest_part;
use crate::lapack::schur::{Eigenvectors, Selection, Unconverged, scale, to_middle};
use crate::lapack::vectors::set_identity;
use crate::matrix::{C64, MatMut, Real, Scalar, Side};

/// No α or β exceeds the largest entry by this factor, so both fit the range after a division by it.
const HEADROOM: f64 = (1 << 24) as f64;

/// Destroys A and B, and fills those of the `vectors` that have rows: the left ones and the right ones.
///
/// `spare` has two columns' worth of space. A NaN or an infinity in the pencil makes every eigenvalue NaN.
pub fn eigenproblem<'a, T: Scalar>(
    ctx: Ctx,
    [h, t]: [MatMut<'a, T>; 2],
    [q, z]: [MatMut<'a, T>; 2],
    spare: &mut [T],
    store: Store,
) -> Result<(), Unconverged> {
    let (n, wants_form) = (h.rows(), q.rows() + z.rows() > 0);
    let [Some(of_a), Some(of_b)] = [&h, &t].map(|a| to_middle(largest_part(ctx, a.as_ref()))) else {
        (0..n).for_each(|index| store(index, C64::new(f64::NAN, f64::NAN), f64::NAN));
        return Err(Unconverged { end: n });
    };
    let mut problem = Equivalence { h, t, q, z, wants_form };
    scale(ctx.isa(), problem.h.reborrow(), of_a);
    scale(ctx.isa(), problem.t.reborrow(), of_b);
    set_identity(problem.q.reborrow(), 0);
    set_identity(problem.z.reborrow(), 0);
    let active = problem.isolate(ctx);
    problem.make_triangular(ctx, active.clone(), &mut spare[..active.len()]);
    reduce_to_hessenberg(ctx, &mut problem, active.clone());
    let [of_a, of_b, most] = [of_a, of_b, T::Real::MAX].map(Real::to_f64);
    schur_form(ctx, &mut problem, active, &mut |index, alpha, beta| {
        let common = if alpha.abs1() / of_a > most || beta / of_b > most { HEADROOM } else { 1.0 };
        store(index, alpha / common / of_a, beta / common / of_b);
    })?;
    let Equivalence { h, t, q, z, .. } = problem;
    let vectors = Eigenvectors { t: h.as_ref(), p: Some(t.as_ref()), selection: Selection::Transformed };
    if q.rows() > 0 {
        vectors.left(ctx, q, spare);
    }
    if z.rows() > 0 {
        vectors.right(ctx, z, spare);
    }
    Ok(())
}

impl<T: Scalar> Equivalence<'_, T> {
    /// Permutes the eigenvalues that zeros lay bare to both ends, and gives what is left between them.
    fn isolate(&mut self, ctx: Ctx) -> Range<usize> {
        let (n, end) = (self.h.rows(), self.isolate_at_foot(ctx, 0));
        // Transposed and read backwards, the head is the foot.
        let [h, t] = [&mut self.h, &mut self.t].map(|a| a.reborrow().transpose().reverse());
        let [q, z] = [&mut self.z, &mut self.q].map(|basis| basis.reborrow().reverse_cols());
        n - Equivalence { h, t, q, z, wants_form: true }.isolate_at_foot(ctx, n - end)..end
    }

    /// Moves rows that have one entry at most to the foot of the block from `start` on, and gives its new end.
    fn isolate_at_foot(&mut self, ctx: Ctx, start: usize) -> usize {
        let mut end = self.h.rows();
        while let Some((row, col)) = (start..end).rev().find_map(|row| Some((row, self.only_entry(row, start..end)?))) {
            end -= 1;
            let Self { h, t, q, z, .. } = self;
            let rows = [h.reborrow().transpose(), t.reborrow().transpose(), q.reborrow()];
            rows.into_iter().for_each(|a| exchange_columns(ctx, a, row, end));
            [h, t, z].into_iter().for_each(|a| exchange_columns(ctx, a.reborrow(), col, end));
        }
        end
    }

    /// The one of `cols` outside which a row is zero in both matrices.
    fn only_entry(&self, row: usize, cols: Range<usize>) -> Option<usize> {
        let last = cols.end - 1;
        let mut filled = cols.rev().filter(|&col| self.h[(row, col)] != T::ZERO || self.t[(row, col)] != T::ZERO);
        let col = filled.next().unwrap_or(last);
        filled.next().is_none().then_some(col)
    }

    /// The QR factorization of T's active rows. Its shape is the same whatever is wanted.
    fn make_triangular(&mut self, ctx: Ctx, active: Range<usize>, tau: &mut [T]) {
        if active.is_empty() {
            return;
        }
        let cols = active.start..self.t.cols();
        let mut rows = self.t.block(active.clone(), cols.clone());
        qr(ctx, rows.reborrow(), tau);
        let reflectors = Reflectors { v: rows.as_ref().col_range(0..active.len()), tau };
        reflectors.apply(ctx, Side::Left, true, self.h.block(active.clone(), cols));
        reflectors.apply(ctx, Side::Right, false, self.q.col_range(active));
    }
}
