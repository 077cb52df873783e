//! What QR iterations and merges do to a matrix whose columns become eigenvectors or singular vectors.

use crate::blas::level1::rotg;
use crate::kernel::Isa;
use crate::matrix::{MatMut, Real, Scalar, VecMut};

/// Stands for vectors that nobody wants.
pub fn no_rows<'a, T: Scalar>(cols: usize) -> MatMut<'a, T> {
    MatMut::from_columns(&mut [], 0, cols, 0)
}

/// Fills `z` with the rows of the identity from number `first` on.
pub fn set_identity<T: Scalar>(mut z: MatMut<T>, first: usize) {
    z.fill(T::ZERO);
    (0..z.rows().min(z.cols().saturating_sub(first))).for_each(|row| z[(row, first + row)] = T::ONE);
}

/// c, s and r of a rotation that takes (f, g) to (r, 0).
#[inline(always)]
pub fn rotation<R: Real>(f: R, g: R) -> (R, R, R) {
    let (squares, least) = (f * f + g * g, R::MIN_POSITIVE / R::EPSILON);
    if squares > least && squares < R::ONE / least {
        let r = squares.sqrt().copysign(f);
        return (f / r, g / r, r);
    }
    let careful = rotg(f, g);
    (careful.c, careful.s, careful.r)
}

/// Replaces the columns x and y by c·x + s·y and c·y - s·x.
pub fn rotate<R: Real>(isa: Isa, z: MatMut<R>, [x, y]: [usize; 2], c: R, s: R) {
    let [x, y] = two_columns(z, [x, y]);
    isa.mix(x, y, [[c, s], [-s, c]]);
}

pub fn two_columns<T: Scalar>(z: MatMut<'_, T>, [x, y]: [usize; 2]) -> [VecMut<'_, T>; 2] {
    let (before, rest) = z.split_at_col(x.max(y));
    let (low, high) = (before.into_col(x.min(y)), rest.into_col(0));
    if x < y { [low, high] } else { [high, low] }
}

/// Sorts `values` and the columns of each of the `matrices` alike, with the fewest exchanges.
pub fn sort_with_columns<T: Scalar>(
    isa: Isa,
    values: &mut [T::Real],
    matrices: &mut [MatMut<T>],
    precedes: impl Fn(T::Real, T::Real) -> bool,
) {
    for rank in 0..values.len() {
        let earlier = |best: usize, other: usize| if precedes(values[other], values[best]) { other } else { best };
        let next = (rank + 1..values.len()).fold(rank, earlier);
        values.swap(rank, next);
        for z in matrices.iter_mut().filter(|z| next != rank && z.rows() > 0) {
            let [x, y] = two_columns(z.reborrow(), [rank, next]);
            isa.swap_vectors(x, y);
        }
    }
}
