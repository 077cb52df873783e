//! The same routines a column at a time, which need no other memory.

use super::storage::Packed;
use crate::blas::level1::{dot, scal};
use crate::blas::level2::{Band, BandMut, syr, tbmv, tbsv};
use crate::context::Ctx;
use crate::factor::NotPositive;
use crate::matrix::{Diag, Real, Scalar, Symmetry, Uplo, VecMut};

/// A column's diagonal entry, its other entries, and the packed triangle that shares their rows.
fn split_at<'a, T: Scalar>(a: &'a mut Packed<&mut [T]>, col: usize) -> (&'a mut T, VecMut<'a, T>, &'a mut [T]) {
    let (start, end) = (a.start_of(col), a.start_of(col + 1));
    let (before, rest) = a.entries.split_at_mut(start);
    let (column, after) = rest.split_at_mut(end - start);
    let (parts, beside) = match a.uplo {
        Uplo::Upper => (column.split_last_mut(), before),
        Uplo::Lower => (column.split_first_mut(), after),
    };
    let (diagonal, others) = parts.expect("a column has a diagonal entry");
    (diagonal, VecMut::from_slice(others), beside)
}

fn squared_norm<T: Scalar>(ctx: Ctx, x: &VecMut<T>) -> T::Real {
    dot(ctx, x.as_ref().conj_if(true), x.as_ref()).re()
}

pub fn cholesky<T: Scalar>(ctx: Ctx, mut a: Packed<&mut [T]>) -> Result<(), NotPositive> {
    let uplo = a.uplo;
    for col in 0..a.order {
        let (diagonal, mut x, beside) = split_at(&mut a, col);
        let (len, mut pivot) = (x.len(), diagonal.re());
        if uplo == Uplo::Upper && len > 0 {
            tbsv(ctx, x.reborrow(), Band::of_packed(beside, len, uplo).transpose_if(true).conj_if(true), Diag::NonUnit);
            pivot -= squared_norm(ctx, &x);
        }
        let is_positive = pivot > T::Real::ZERO;
        if !is_positive {
            *diagonal = T::from_real(pivot);
            return Err(NotPositive { order: col + 1 });
        }
        *diagonal = T::from_real(pivot.sqrt());
        if uplo == Uplo::Lower && len > 0 {
            let inverse = T::Real::ONE / diagonal.re();
            x.update(|_, entry| entry.scale(inverse));
            syr(ctx, BandMut::of_packed(beside, len, uplo), Symmetry::Hermitian, -T::ONE, x.as_ref());
        }
    }
    Ok(())
}

pub fn invert<T: Scalar>(ctx: Ctx, a: &mut Packed<&mut [T]>, diag: Diag) {
    let (order, uplo) = (a.order, a.uplo);
    for step in 0..order {
        let (diagonal, mut x, inverted) = split_at(a, if uplo == Uplo::Upper { step } else { order - 1 - step });
        if diag == Diag::NonUnit {
            *diagonal = T::ONE.divide(*diagonal);
        }
        if step > 0 {
            tbmv(ctx, x.reborrow(), Band::of_packed(inverted, step, uplo), diag);
            scal(ctx, x, if diag == Diag::Unit { -T::ONE } else { -*diagonal });
        }
    }
}

/// Overwrites U with U·Uᴴ, or L with Lᴴ·L.
pub fn times_adjoint<T: Scalar>(ctx: Ctx, mut a: Packed<&mut [T]>) {
    let uplo = a.uplo;
    for col in 0..a.order {
        let (diagonal, x, beside) = split_at(&mut a, col);
        let (len, mut square) = (x.len(), diagonal.abs2());
        if len > 0 && uplo == Uplo::Upper {
            syr(ctx, BandMut::of_packed(beside, len, uplo), Symmetry::Hermitian, T::ONE, x.as_ref());
            scal(ctx, x, diagonal.conj());
        } else if len > 0 {
            square += squared_norm(ctx, &x);
            tbmv(ctx, x, Band::of_packed(beside, len, uplo).transpose_if(true).conj_if(true), Diag::NonUnit);
        }
        *diagonal = T::from_real(square);
    }
}
