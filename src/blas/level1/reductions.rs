//! Operations that turn vectors into a number.

use std::ops::Add;

use super::pieces::reduce;
use crate::context::Ctx;
use crate::kernel::vector::Extreme;
use crate::matrix::{Real, Scalar, VecRef};

/// Σ xᵢ yᵢ
#[inline(always)]
pub fn dot<T: Scalar>(ctx: Ctx, x: VecRef<T>, y: VecRef<T>) -> T {
    assert!(x.len() == y.len());
    reduce::<T, _>(
        ctx,
        x.len(),
        2,
        #[inline(always)]
        move |range| ctx.isa().dot(x.range(range.clone()), y.range(range)),
        Add::add,
    )
}

/// Σ xᵢ yᵢ in double precision.
pub fn wide_dot<R: Real>(ctx: Ctx, x: VecRef<R>, y: VecRef<R>) -> f64 {
    assert!(x.len() == y.len());
    reduce::<R, _>(ctx, x.len(), 2, |range| ctx.isa().wide_dot(x.range(range.clone()), y.range(range)), Add::add)
}

/// Σ |re xᵢ| + |im xᵢ|
#[inline(always)]
pub fn asum<T: Scalar>(ctx: Ctx, x: VecRef<T>) -> T::Real {
    reduce::<T, _>(
        ctx,
        x.len(),
        1,
        #[inline(always)]
        move |range| ctx.isa().sum_magnitudes(x.range(range)),
        Add::add,
    )
}

/// The Euclidean norm, over the whole range of numbers.
///
/// One pass is enough unless the sum of squares comes near an end of the range; then a second pass scales.
#[inline(always)]
pub fn nrm2<T: Scalar>(ctx: Ctx, x: VecRef<T>) -> T::Real {
    // The cap leaves room for 2^38 squares, and above the floor as many underflows cost no accuracy.
    let power = |single: i64, double: i64| {
        let exponent = if size_of::<T::Real>() == 4 { single } else { double };
        T::Real::from_f64(f64::from_bits(((1023 + exponent) << 52) as u64))
    };
    let (cap, floor, shrink, grow) = (power(44, 490), power(-80, -900), power(-85, -540), power(90, 600));
    let sum = reduce::<T, _>(
        ctx,
        x.len(),
        1,
        #[inline(always)]
        move |range| ctx.isa().sum_capped_squares(x.range(range), cap),
        Add::add,
    );
    if sum >= cap * cap {
        scaled_norm(ctx, x, shrink)
    } else if sum < floor {
        scaled_norm(ctx, x, grow)
    } else {
        // Capping may have turned a NaN's sign, which some programs compare.
        sum.sqrt().abs1()
    }
}

#[cold]
fn scaled_norm<T: Scalar>(ctx: Ctx, x: VecRef<T>, factor: T::Real) -> T::Real {
    let sum = reduce::<T, _>(ctx, x.len(), 1, |range| ctx.isa().sum_scaled_squares(x.range(range), factor), Add::add);
    sum.sqrt() / factor
}

/// The index, from 0, of the first element with the largest |re| + |im|; 0 for an empty vector.
///
/// As in the reference, NaN wins in the first place and nowhere else.
#[inline(always)]
pub fn iamax<T: Scalar>(ctx: Ctx, x: VecRef<T>) -> usize {
    search::<T, false>(ctx, x)
}

/// As [`iamax`], for the smallest.
#[inline(always)]
pub fn iamin<T: Scalar>(ctx: Ctx, x: VecRef<T>) -> usize {
    search::<T, true>(ctx, x)
}

#[inline(always)]
fn search<T: Scalar, const SMALLEST: bool>(ctx: Ctx, x: VecRef<T>) -> usize {
    if x.len() <= 1 || x.get(0).is_nan() {
        return 0;
    }
    let in_piece = move |range: std::ops::Range<usize>| {
        let found = ctx.isa().search::<T, SMALLEST>(x.range(range.clone()));
        Extreme { index: range.start + found.index, ..found }
    };
    reduce::<T, _>(ctx, x.len(), 1, in_piece, Extreme::or).index
}
