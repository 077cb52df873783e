//! A panel whose pivots are found one by one. Only the diagonal is kept up to date: a column meets the earlier ones
//! when it is chosen.

use super::{Pivots, exchange_with_top, largest_at, store_panel, subtract_squares};
use crate::blas::level1::scal_real;
use crate::blas::level2::gemv;
use crate::context::Ctx;
use crate::kernel::Isa;
use crate::matrix::{MatMut, Real, Scalar};

/// Factors the first columns of `a`, and gives how many had a pivot. `copy` serves an `a` that is stored by rows.
pub fn factor_panel<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    pivots: &mut Pivots<T::Real>,
    copy: Option<MatMut<T>>,
) -> usize {
    let (isa, n, mut found) = (ctx.isa(), a.rows(), pivots.exchanges.len());
    let mut copy = copy.filter(|_| !a.as_ref().has_contiguous_cols());
    for col in 0..pivots.exchanges.len() {
        let diagonal = &mut pivots.diagonal[col..];
        let distance = largest_at(isa, diagonal);
        let pivot = diagonal[distance];
        let is_usable = pivot > pivots.tolerance || (pivots.is_first && col == 0);
        if !is_usable {
            (a[(col, col)], found) = (T::from_real(pivot), col);
            break;
        }
        pivots.exchanges[col] = (col + distance) as u32;
        diagonal.swap(0, distance);
        let (left, mut trailing) = a.row_range(col..n).split_at_col(col);
        exchange_symmetric(isa, trailing.reborrow(), distance);
        let (mut l, column) = match &mut copy {
            None => (left, trailing.into_col(0)),
            Some(copy) => {
                let (l, rest) = copy.row_range(col..n).split_at_col(col);
                let mut column = rest.into_col(0);
                isa.copy_vector(column.reborrow(), trailing.as_ref().col(0));
                (l, column)
            }
        };
        exchange_with_top(isa, l.reborrow(), distance);
        let ((top, under), (mut root, mut x)) = (l.as_ref().split_at_row(1), column.split_at(1));
        root[0] = T::from_real(pivot.sqrt());
        gemv(ctx, x.reborrow(), -T::ONE, under, top.row(0).conj_if(true), T::ONE);
        scal_real(ctx, x.reborrow(), T::Real::ONE / root[0].re());
        subtract_squares(&mut diagonal[1..], x.as_ref());
    }
    if let Some(copy) = copy {
        store_panel(ctx, a, copy.split_at_col(found).0);
    }
    found
}

/// Exchanges the first row and column of a Hermitian matrix with `other`, in its lower triangle.
fn exchange_symmetric<T: Scalar>(isa: Isa, mut a: MatMut<T>, other: usize) {
    if other == 0 {
        return;
    }
    a.swap((0, 0), (other, other));
    a[(other, 0)] = a[(other, 0)].conj();
    let (first, mut rest) = a.split_at_col(1);
    let (mut near, far) = first.into_col(0).split_at(other + 1);
    let (mut between, mut row) = (near.range(1..other), rest.row(other).split_at(other - 1).0);
    (0..other - 1).for_each(|at| (between[at], row[at]) = (row[at].conj(), between[at].conj()));
    isa.swap_vectors(far, rest.into_col(other - 1).split_at(other + 1).1);
}
