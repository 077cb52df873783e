//! LU of a matrix whose columns are a few vectors long.

use super::masked::{MAX_COLS, MAX_COLUMN_BYTES, MAX_VECTORS, Permutation, Search, all_rows, hide};
use crate::kernel::simd::{Leaf, Simd, opaque, opaque_ptr};
use crate::kernel::{Isa, StackBuffer};
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// Narrow vectors may be twice as many. The multipliers then leave the registers, but a recursion would take longer still.
#[inline(always)]
const fn most_vectors<T>(lanes: usize) -> usize {
    if 2 * MAX_VECTORS * lanes * size_of::<T>() <= MAX_COLUMN_BYTES { 2 * MAX_VECTORS } else { MAX_VECTORS }
}

impl Isa {
    /// Whether `a` is small enough for `small_lu`, and not empty.
    #[inline(always)]
    pub fn fits_small_lu<T: Scalar>(self, a: MatRef<T>) -> bool {
        let lanes = self.tile::<T>().lanes;
        (1..=most_vectors::<T>(lanes) * lanes).contains(&a.rows()) && (1..=MAX_COLS).contains(&a.cols())
    }

    /// Overwrites an `a` that [fits](Self::fits_small_lu) with L and U. Gives the first column whose pivot is zero.
    #[inline]
    pub fn small_lu<T: Scalar>(self, a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
        assert!(self.fits_small_lu(a.as_ref()) && a.as_ref().has_contiguous_cols());
        assert!(pivots.len() == a.rows().min(a.cols()));
        // SAFETY: the layout and sizes were checked.
        unsafe { self.run(&mut SmallLu { a, pivots }) }
    }
}

struct SmallLu<'a, T> {
    a: MatMut<'a, T>,
    pivots: &'a mut [u32],
}

impl<T: Scalar> Leaf<T> for &mut SmallLu<'_, T> {
    type Output = Option<usize>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> Option<usize> {
        // SAFETY: the columns reach into the last of so many vectors.
        unsafe {
            match self.a.rows().div_ceil(V::LANES) {
                1 => V::call(InVectors::<T, 1>(self)),
                2 => V::call(InVectors::<T, 2>(self)),
                3 => V::call(InVectors::<T, 3>(self)),
                vectors if const { most_vectors::<T>(V::LANES) > MAX_VECTORS } && vectors > MAX_VECTORS => {
                    match vectors {
                        5 => V::call(InVectors::<T, 5>(self)),
                        6 => V::call(InVectors::<T, 6>(self)),
                        7 => V::call(InVectors::<T, 7>(self)),
                        _ => V::call(InVectors::<T, 8>(self)),
                    }
                }
                _ => V::call(InVectors::<T, MAX_VECTORS>(self)),
            }
        }
    }
}

/// For columns that end in their `M`th vector.
struct InVectors<'a, 'b, T, const M: usize>(&'b mut SmallLu<'a, T>);

impl<T: Scalar, const M: usize> Leaf<T> for InVectors<'_, '_, T, M> {
    type Output = Option<usize>;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> Option<usize> {
        let SmallLu { a, pivots } = self.0;
        let (m, n, stride, start) = (a.rows(), a.cols(), a.as_ref().col_stride(), a.as_mut_ptr());
        let (mut stack, mut order, mut first_zero) = (StackBuffer::uninit(), Permutation::IDENTITY, None);
        let copy = stack.workspace::<T>().start.cast::<[V; M]>();
        let at = |row: usize, col: usize| start.wrapping_offset(col as isize * stride).wrapping_add(row);
        let copied = |row: usize, col: usize| copy.wrapping_add(col).cast::<T>().wrapping_add(row);
        // SAFETY: the copy fits the stack and is filled first. `order` gives only rows of the matrix.
        unsafe {
            let (last, mut remaining) = (V::mask(m - (M - 1) * V::LANES), all_rows::<T, V, M>(m));
            for col in (0..n).map(opaque) {
                for vector in 0..M {
                    let from = at(vector * V::LANES, col);
                    (*copy.add(col))[vector] = if vector + 1 < M { V::load(from) } else { V::load_masked(from, last) };
                }
            }
            let mut search = Search::new(*copy, remaining);
            for col in (0..pivots.len()).map(opaque) {
                let (row, mut l) = (search.first_largest(), search.entries);
                // As in the reference, a NaN is the pivot only if it comes first.
                let is_plain = search.is_unique() && !(*copied(order.row_at(col), col)).is_nan();
                let row = if let Some(size) = search.reciprocal.filter(|_| is_plain) {
                    let pivot = *copied(row, col);
                    let reciprocal =
                        if T::IS_COMPLEX { pivot.reciprocal() } else { T::from_real(size.copysign(pivot.re())) };
                    for vector in 0..M {
                        l[vector] = l[vector].times(reciprocal);
                    }
                    row
                } else {
                    let mut entries = l;
                    let column = std::slice::from_raw_parts_mut(entries.as_mut_ptr().cast::<T>(), m);
                    let row = divide_with_care(column, copied(0, col), (col..m).map(|place| order.row_at(place)));
                    first_zero = first_zero.or((*copied(row, col) == T::ZERO).then_some(col));
                    l = entries;
                    row
                };
                remaining = hide(remaining, row);
                pivots[col] = order.bring(row, col) as u32;
                copy_row::<T, V, M>(at(col, 0), stride, copied(row, 0), col + 1);
                *copy.add(col) = l;
                // Two steps update the later columns in one pass. The next search starts first, and they fill its latency.
                if col % 2 == 0 {
                    if col + 1 < pivots.len() {
                        search = Search::new(eliminate(copy.add(col + 1), row, l, at(col, col + 1)), remaining);
                    } else {
                        // The last row of a wide matrix has had all its updates.
                        (col + 1..n).map(opaque).for_each(|later| *at(col, later) = *copied(row, later));
                    }
                } else if col + 1 < n {
                    let rows = [order.row_at(col - 1), row];
                    let pair = Pair { rows, l: [*copy.add(col - 1), l], link: *copied(row, col - 1) };
                    let mut u = at(col - 1, col + 1);
                    search = Search::new(pair.eliminate(copy.add(col + 1), u), remaining);
                    for later in (col + 2..n).map(opaque) {
                        u = opaque_ptr(u.wrapping_offset(stride)).cast_mut();
                        pair.eliminate(copy.add(later), u);
                    }
                }
            }
            for place in (pivots.len()..m).map(opaque) {
                copy_row::<T, V, M>(at(place, 0), stride, copied(order.row_at(place), 0), n);
            }
        }
        first_zero
    }
}

/// Subtracts from `column` the multiple of `l` that clears its `row`, whose entry goes to `u`.
///
/// # Safety
/// `column` must be readable and writable and have that row, and `u` must be writable.
#[inline(always)]
unsafe fn eliminate<T: Scalar, V: Simd<T>, const M: usize>(
    column: *mut [V; M],
    row: usize,
    l: [V; M],
    u: *mut T,
) -> [V; M] {
    // SAFETY: the caller's promise.
    unsafe {
        let (entry, mut rest) = (*column.cast::<T>().add(row), *column);
        for vector in 0..M {
            rest[vector] = rest[vector].sub_times(l[vector], entry);
        }
        (*column, *u) = (rest, entry);
        rest
    }
}

/// Two steps of the elimination.
struct Pair<T, V, const M: usize> {
    rows: [usize; 2],
    l: [[V; M]; 2],
    /// The first step's multiplier for the second one's row.
    link: T,
}

impl<T: Scalar, V: Simd<T>, const M: usize> Pair<T, V, M> {
    /// As [`eliminate`], for both steps.
    ///
    /// # Safety
    /// `column` must be readable and writable and have both rows, and two entries must be writable at `u`.
    #[inline(always)]
    unsafe fn eliminate(&self, column: *mut [V; M], u: *mut T) -> [V; M] {
        // SAFETY: the caller's promise.
        unsafe {
            let (first, mut rest) = (*column.cast::<T>().add(self.rows[0]), *column);
            let second = V::splat(*column.cast::<T>().add(self.rows[1])).sub_times(V::splat(self.link), first).first();
            for vector in 0..M {
                rest[vector] = rest[vector].sub_times(self.l[0][vector], first).sub_times(self.l[1][vector], second);
            }
            (*column, *u, *u.add(1)) = (rest, first, second);
            rest
        }
    }
}

/// Copies `len` entries from a row of the copy to a row of the matrix.
///
/// # Safety
/// Both rows must have so many entries.
#[inline(always)]
unsafe fn copy_row<T: Scalar, V: Simd<T>, const M: usize>(mut to: *mut T, stride: isize, from: *const T, len: usize) {
    for col in (0..len).map(opaque) {
        // SAFETY: the caller's promise.
        unsafe { *to = *from.add(col * M * V::LANES) };
        to = to.wrapping_offset(stride);
    }
}

/// For ties, NaN and pivots without a safe reciprocal. Gives the first largest of `rows`, and fills `l` with the
/// multipliers for the others.
///
/// # Safety
/// `column` must be as long as `l`, and not overlap it.
#[cold]
unsafe fn divide_with_care<T: Scalar>(
    l: &mut [T],
    column: *const T,
    rows: impl Iterator<Item = usize> + Clone,
) -> usize {
    // SAFETY: the caller's promise.
    let column = unsafe { std::slice::from_raw_parts(column, l.len()) };
    let larger = |best: usize, row: usize| if column[row].abs1() > column[best].abs1() { row } else { best };
    let best = rows.clone().reduce(larger).expect("a row remains");
    let (pivot, reciprocal) = (column[best], column[best].safe_reciprocal());
    for row in rows {
        l[row] = match reciprocal {
            Some(reciprocal) => column[row] * reciprocal,
            None if pivot == T::ZERO => column[row],
            None => column[row].divide(pivot),
        };
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Matrix;
    use crate::testing::{Operand, Random, assert_close, for_each_scalar, nan};

    fn textbook<T: Scalar>(mut a: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
        let (m, n, mut first_zero) = (a.rows(), a.cols(), None);
        for col in 0..pivots.len() {
            let best =
                (col..m).fold(col, |best, row| if a[(row, col)].abs1() > a[(best, col)].abs1() { row } else { best });
            (0..n).for_each(|other| a.swap((col, other), (best, other)));
            let pivot = a[(col, col)];
            (pivots[col], first_zero) = (best as u32, first_zero.or((pivot == T::ZERO).then_some(col)));
            for row in col + 1..m {
                let multiplier = if pivot == T::ZERO { a[(row, col)] } else { a[(row, col)].divide(pivot) };
                a[(row, col)] = multiplier;
                (col + 1..n).for_each(|later| a[(row, later)] = a[(row, later)] - multiplier * a[(col, later)]);
            }
        }
        first_zero
    }

    /// A graph's incidence matrix keeps the entries 0 and ±1 throughout, so its ties and zero pivots are exact.
    fn incidence<T: Scalar>(random: &mut Random, m: usize, n: usize) -> Matrix<T> {
        let mut a = Matrix::zeros(m, n);
        for col in 0..n {
            a.as_mut()[(random.below(m), col)] = T::ONE;
            a.as_mut()[(random.below(m), col)] -= T::ONE;
        }
        a
    }

    #[test]
    fn every_shape_gets_the_textbook_pivots_even_among_ties_zeros_and_nan() {
        fn check<T: Scalar>(isa: Isa, random: &mut Random) {
            let lanes = isa.tile::<T>().lanes;
            for m in 1..=most_vectors::<T>(lanes) * lanes {
                for n in [1, m.div_ceil(2), m, (m + 3).min(64)] {
                    let mut with_nan = incidence::<T>(random, m, n);
                    with_nan.as_mut()[(random.below(m), random.below(n))] = nan();
                    for mut expected in [random.matrix(m, n), incidence(random, m, n), with_nan] {
                        let mut got = Operand::new(expected.as_ref(), false, 1);
                        let [mut pivots, mut expected_pivots] = [(); 2].map(|()| vec![0; m.min(n)]);
                        let first_zero = isa.small_lu(got.as_mut(), &mut pivots);
                        assert_eq!(first_zero, textbook(expected.as_mut(), &mut expected_pivots), "{m} x {n}");
                        assert_eq!(pivots, expected_pivots, "{m} x {n}");
                        assert_close(got.as_ref(), expected.as_ref(), m * m, (m, n));
                    }
                }
            }
        }
        Isa::available().for_each(|isa| for_each_scalar!(check(isa, &mut Random::new(1))));
    }
}
