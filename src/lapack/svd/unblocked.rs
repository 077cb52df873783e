//! The bidiagonal form, and the textbook reduction to it.

use crate::context::Ctx;
use crate::lapack::householder::reflect;
use crate::matrix::{MatMut, Scalar};

/// B's diagonal, the entries beside it, and the taus of the reflectors. All but `e` have B's order.
///
/// Inside this module, `right` belongs to the vectors as the rows store them, whose reflectors multiply to conj(P).
pub struct Bidiagonal<'a, T: Scalar> {
    pub d: &'a mut [T::Real],
    pub e: &'a mut [T::Real],
    pub left: &'a mut [T],
    pub right: &'a mut [T],
}

/// Reduces a tall matrix of any layout and scale, one reflector at a time.
pub fn reduce_in_place<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, b: &mut Bidiagonal<T>) {
    for k in 0..b.d.len() {
        (b.d[k], b.left[k]) = clear_first_column(ctx, &mut a);
        b.right[k] = T::ZERO;
        if k < b.e.len() {
            a = a.transpose();
            (b.e[k], b.right[k]) = clear_first_column(ctx, &mut a);
            a = a.transpose();
        }
    }
}

/// Cuts that column off, and gives its beta and tau.
#[inline(always)]
fn clear_first_column<T: Scalar>(ctx: Ctx, a: &mut MatMut<T>) -> (T::Real, T) {
    let mut column = a.take_cols(1).into_col(0);
    let tau = ctx.isa().make_reflector(column.reborrow());
    reflect(ctx, a.reborrow(), tau.conj(), column.as_ref().split_at(1).1);
    (column[0].re(), tau)
}
