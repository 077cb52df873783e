//! Aggressive early deflation for a pencil, after Kågström and Kressner (2006). See [`crate::lapack::schur::deflation`].

use std::ops::Range;

use super::Equivalence;
use super::hessenberg::reduce_by_columns;
use super::iteration::{Quotient, iterate};
use crate::kernel::Isa;
use crate::lapack::schur::deflation::HOPELESS;
use crate::lapack::schur::pair::{Shifts, spread};
use crate::lapack::schur::{blocks_upwards, joins, least_size};
use crate::lapack::vectors::set_identity;
use crate::matrix::{MatRef, Real, Scalar};

/// Gives the number of eigenvalues that have converged, and passes each pair of the others to `offer`, best first.
///
/// `bordered` is the window with a row and a column before it, and the bases have that column too. All of the border
/// is zero but the entry of H that links the window to the rest. If some eigenvalues have converged, they lie at the
/// foot in their Schur form, and the rest is Hessenberg-triangular again. If none has, all is left in disorder.
pub fn deflate<T: Scalar>(
    isa: Isa,
    bordered: &mut Equivalence<T>,
    noise: T::Real,
    offer: &mut dyn FnMut(Shifts<T>),
) -> usize {
    let Equivalence { h, t, q, z, .. } = &mut *bordered;
    let (link, inner) = (h[(1, 0)], 1..h.rows());
    let [h, t] = [h, t].map(|a| a.block(inner.clone(), inner.clone()));
    let [q, z] = [q, z].map(|basis| basis.col_range(inner.clone()));
    let (mut window, order) = (Equivalence { h, t, q, z, wants_form: true }, inner.len());
    set_identity(window.q.reborrow(), 0);
    set_identity(window.z.reborrow(), 0);
    if iterate(isa, &mut window, 0..order, noise).is_err() {
        return 0;
    }
    let kept = window.gather_converged(isa, link.abs1(), noise);
    pair_up(window.h.as_ref(), window.t.as_ref(), kept, noise, offer);
    if kept < order {
        for row in inner {
            bordered.h[(row, 0)] = if row <= kept { bordered.q[(0, row)].conj() * link } else { T::ZERO };
        }
        reduce_by_columns(isa, bordered, 0..kept + 1);
    }
    order - kept
}

/// Infinite eigenvalues make no shifts.
fn pair_up<T: Scalar>(h: MatRef<T>, t: MatRef<T>, kept: usize, noise: T::Real, offer: &mut dyn FnMut(Shifts<T>)) {
    let mut single = None;
    for block in blocks_upwards(h, 0..kept).filter(|block| t.get(block.start, block.start).abs1() > noise) {
        let quotient = Quotient::new(h, t, block.clone(), noise);
        let near = quotient.view().get(0, 0);
        if block.len() == 2 {
            offer(quotient.shifts());
        } else if let Some(far) = single.take() {
            offer(Shifts { far, ..Shifts::twice(near) });
        } else {
            single = Some(near);
        }
    }
}

impl<T: Scalar> Equivalence<'_, T> {
    /// Moves the blocks that have converged to the foot, and gives the number of rows above them.
    fn gather_converged(&mut self, isa: Isa, link: T::Real, noise: T::Real) -> usize {
        let (mut kept, mut untried) = (self.h.rows(), self.h.rows());
        while untried > 0 {
            let size = 1 + usize::from(joins(self.h.as_ref(), untried - 1));
            untried -= size;
            let mut at = untried;
            if !self.has_spike_within(at..at + size, link, HOPELESS) {
                continue;
            }
            while at + size < kept {
                let next = 1 + usize::from(joins(self.h.as_ref(), at + size + 1));
                if !self.exchange(isa, at, [size, next]) {
                    break;
                }
                at += next;
            }
            if at + size == kept && self.has_spike_within(at..kept, link, 1.0) {
                self.finish(isa, at..kept, noise);
                kept = at;
            }
        }
        kept
    }

    /// Whether the spike beside a block is at most so many times what is negligible.
    fn has_spike_within(&self, mut block: Range<usize>, link: T::Real, factor: f64) -> bool {
        let (h, last) = (self.h.as_ref(), block.end - 1);
        let size = h.get(last, last).abs1() + if block.len() == 2 { spread(h, block.start) } else { T::Real::ZERO };
        let size = if size == T::Real::ZERO { link } else { size };
        let bound = (size * T::Real::EPSILON).max(least_size(h.rows())) * T::Real::from_f64(factor);
        block.all(|col| self.q[(0, col)].abs1() * link <= bound)
    }
}
