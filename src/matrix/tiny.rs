//! Sizes so small that loops cost more than their arithmetic.

use super::{MatMut, Part, Scalar};

/// The largest order that `with_constant_order` takes.
pub const TINY_ORDER: usize = 4;

/// Runs `work` on a local copy of one `part` of the square `a`, which is not empty, and copies that back.
///
/// The copy's order is a constant. If `work` is inlined, closures and all, its loops unroll and its bounds checks vanish.
#[inline(always)]
pub fn with_constant_order<T: Scalar, R>(a: MatMut<T>, part: Part, work: impl FnOnce(MatMut<T>) -> R) -> R {
    match a.rows() {
        1 => with_order::<T, R, 1>(a, part, work),
        2 => with_order::<T, R, 2>(a, part, work),
        3 => with_order::<T, R, 3>(a, part, work),
        _ => with_order::<T, R, TINY_ORDER>(a, part, work),
    }
}

#[inline(always)]
fn with_order<T: Scalar, R, const N: usize>(mut a: MatMut<T>, part: Part, work: impl FnOnce(MatMut<T>) -> R) -> R {
    assert!(a.rows() == N && a.cols() == N);
    let mut copy = [[T::ZERO; N]; N];
    for col in 0..N {
        for row in part.rows_in_any(col..col + 1, N) {
            copy[col][row] = a[(row, col)];
        }
    }
    let result = work(MatMut::from_columns(copy.as_flattened_mut(), N, N, N));
    for col in 0..N {
        for row in part.rows_in_any(col..col + 1, N) {
            a[(row, col)] = copy[col][row];
        }
    }
    result
}

/// The place of the pivot among a few entries. As in the reference, a NaN is the pivot only if it comes first.
#[inline(always)]
pub fn first_largest<T: Scalar>(entries: impl Iterator<Item = T>) -> usize {
    let sizes = entries.map(T::abs1).enumerate();
    sizes.reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |best| best.0)
}

/// A loop of at most 16 turns, written out. The optimiser leaves large bodies rolled, and their arrays in memory.
macro_rules! unrolled {
    ($index:ident in 0..$bound:expr, while $goes_on:expr, $body:block) => {
        unrolled!(@ $index, $bound, $goes_on, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@ $index:ident, $bound:expr, $goes_on:expr, $body:block, $($value:literal)*) => {
        // The last turn prepares for a next one, like any other.
        #[allow(unused_assignments)]
        'turns: {$(
            if const { $value < $bound } {
                let $index: usize = std::convert::identity($value);
                if !$goes_on {
                    break 'turns;
                }
                $body
            }
        )*}
    };
}
pub(crate) use unrolled;
