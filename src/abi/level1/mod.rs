//! BLAS level 1. No argument is an error here: a call that makes no sense does nothing.

mod reductions;
mod rotations;
mod updates;

use super::declare::{Int, Out};
use crate::blas::level1;
use crate::context::Ctx;
use crate::matrix::{Scalar, VecMut, VecRef};

/// The body of axpy.
#[inline(always)]
pub fn add_multiple<T: Scalar>(ctx: Ctx, n: usize, alpha: T, x: VecRef<T>, y: Out<T>, incy: Int) {
    if incy.value == 0 {
        in_turn(n, move |i| level1::axpy(ctx, element(y, n, incy, i), alpha, x.range(i..i + 1)));
    } else {
        level1::axpy(ctx, y.vector(n, incy), alpha, x);
    }
}

/// Element `index` of a vector of `len`, as a vector of its own.
///
/// An output with a zero increment repeats one element, which no view may: it is worked on element by element.
fn element<'a, T: Scalar>(array: Out<T>, len: usize, increment: Int, index: usize) -> VecMut<'a, T> {
    let steps = if increment.value < 0 { len - 1 - index } else { index };
    array.skip(steps * increment.value.unsigned_abs()).vector(1, increment)
}

/// Calls `work` on the two vectors, or on their pairs of elements in turn if either repeats one.
#[inline(always)]
fn on_both<T: Scalar>(len: usize, x: (Out<T>, Int), y: (Out<T>, Int), work: impl Fn(VecMut<T>, VecMut<T>)) {
    if x.1.value == 0 || y.1.value == 0 {
        in_turn(len, move |index| work(element(x.0, len, x.1, index), element(y.0, len, y.1, index)));
    } else {
        work(x.0.vector(len, x.1), y.0.vector(len, y.1));
    }
}

#[cold]
#[inline(never)]
fn in_turn(len: usize, work: impl Fn(usize)) {
    (0..len).for_each(work);
}

/// The length of a lone vector, for the routines that take no increment below 1.
#[inline(always)]
fn forward_len(len: usize, increment: Int) -> usize {
    if increment.value > 0 { len } else { 0 }
}
