//! Exchanges neighbouring blocks of a Schur form.
//!
//! Let the matrix be (A, C; 0, B). If A·X - X·B = -C, the columns of (X; I) span B's invariant subspace, and their QR
//! factorization brings it first (Bai and Demmel, 1993). If the blocks are far from normal, that leaves too much below
//! the diagonal. The same means then clear it, after Camps, Mastronardi, Vandebril and Van Dooren (2020).

use std::ops::Range;

use super::pair::standardise;
use super::small_system::SmallSystem;
use super::{Similarity, largest_entry, to_unit};
use crate::kernel::{Isa, Triple, make_triple};
use crate::lapack::vectors::{rotate, rotation};
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// The first try, and its refinements.
pub const PASSES: usize = 3;

/// One or two columns that span it.
pub type Subspace<T> = [[T; 4]; 2];

/// Exchanges the blocks of these orders that start at `at`, and takes those of order 2 to their Schur forms.
///
/// Gives false, with nothing changed, if that would not be stable.
pub fn exchange_blocks<R: Real>(isa: Isa, problem: &mut Similarity<R>, at: usize, [upper, lower]: [usize; 2]) -> bool {
    if upper + lower == 2 {
        exchange_by_rotation(isa, problem, at);
        return true;
    }
    let is_done = exchange(isa, problem, at, [upper, lower]);
    for (first, _) in [(at, lower), (at + lower, upper)].into_iter().filter(|&(_, order)| is_done && order == 2) {
        standardise(problem, first);
    }
    is_done
}

/// Exchanges two single eigenvalues. Unlike a reflector, a rotation keeps small entries accurate.
fn exchange_by_rotation<R: Real>(isa: Isa, Similarity { h, z, .. }: &mut Similarity<R>, at: usize) {
    let (both, n) = (at..at + 2, h.cols());
    let (c, s, _) = rotation(h[(at, at + 1)], h[(at + 1, at + 1)] - h[(at, at)]);
    h.swap((at, at), (at + 1, at + 1));
    rotate(isa, h.block(0..at, both.clone()), [0, 1], c, s);
    rotate(isa, h.block(both.clone(), both.end..n).transpose(), [0, 1], c, s);
    rotate(isa, z.col_range(both), [0, 1], c, s);
}

/// As [`exchange_blocks`], but the blocks of order 2 are left in any form.
pub(super) fn exchange<T: Scalar>(isa: Isa, problem: &mut Similarity<T>, at: usize, orders: [usize; 2]) -> bool {
    let (Similarity { h, z, .. }, [upper, lower], mut workspace) = (problem, orders, [T::ZERO; 16]);
    let (order, both, n) = (upper + lower, at..at + upper + lower, h.cols());
    let (mut source, mut block) =
        (h.block(both.clone(), both.clone()), MatMut::from_columns(&mut workspace, order, order, 4));
    block.update(
        |row, col, _| if row <= col || (row == col + 1 && row != upper) { source[(row, col)] } else { T::ZERO },
    );
    let unit = to_unit(largest_entry(block.as_ref()));
    block.update(|_, _, entry| entry.scale(unit));
    let mut passes = [Reflections::NONE; PASSES];
    let is_stable = passes.iter_mut().enumerate().any(|(index, pass)| {
        let span = invariant_subspace(block.as_ref(), lower, index == 0);
        *pass = Reflections::towards(isa, span, order, lower);
        pass.apply(isa, block.reborrow(), false);
        pass.apply(isa, block.reborrow().transpose(), true);
        (0..lower).all(|col| (lower..order).all(|row| is_negligible(block[(row, col)])))
    });
    if !is_stable {
        return false;
    }
    block.block(lower..order, 0..lower).fill(T::ZERO);
    let singles = [(lower, 0, source[(order - 1, order - 1)]), (upper, order - 1, source[(0, 0)])];
    source.update(|row, col, _| block[(row, col)].scale(T::Real::ONE / unit));
    // A single eigenvalue keeps its bits, unless it is so sensitive that the rest of the form would then be wrong.
    for (size, index, value) in singles {
        if size == 1 && is_negligible(block[(index, index)] - value.scale(unit)) {
            source[(index, index)] = value;
        }
    }
    for pass in passes {
        pass.apply(isa, h.block(0..at, both.clone()), false);
        pass.apply(isa, h.block(both.clone(), both.end..n).transpose(), true);
        pass.apply(isa, z.col_range(both.clone()), false);
    }
    true
}

/// Whether `entry` may be dropped from a block whose largest entry is of size 1.
#[inline]
pub fn is_negligible<T: Scalar>(entry: T) -> bool {
    entry.abs1() <= T::Real::from_f64(10.0) * T::Real::EPSILON
}

/// That of the block of order `count` that `is_last`, or else is first but for a small block below it.
fn invariant_subspace<T: Scalar>(a: MatRef<T>, count: usize, is_last: bool) -> Subspace<T> {
    let [own, other] = own_and_other(a.rows(), count, is_last);
    let mut system = SmallSystem::<T, 4>::new(count * other.len());
    let blocks =
        [(&other, &other), (&own, &own), (&other, &own)].map(|(rows, cols)| a.block(rows.clone(), cols.clone()));
    system.add_sylvester(blocks, T::Real::ONE, 0, [0, 0]);
    // A pivot of the size of a rounding error still gives a subspace.
    let solution = system.solve(T::Real::EPSILON * T::Real::EPSILON).0;
    subspace(&solution[..count * other.len()], [own.start, other.start], other.len())
}

/// The indices of the first or last block, which has order `count`, and those of the other block.
#[inline]
pub fn own_and_other(order: usize, count: usize, is_last: bool) -> [Range<usize>; 2] {
    if is_last { [order - count..order, 0..order - count] } else { [0..count, count..order] }
}

/// The identity from the row `own` on, and X from the row `other` on. X has `height` rows, and is given by columns.
#[inline]
pub fn subspace<T: Scalar>(x: &[T], [own, other]: [usize; 2], height: usize) -> Subspace<T> {
    let mut columns = [[T::ZERO; 4]; 2];
    for (col, x) in x.chunks(height).enumerate() {
        columns[col][other..other + height].copy_from_slice(x);
        columns[col][own + col] = T::ONE;
    }
    columns
}

/// The QR factorization of a subspace.
#[derive(Clone, Copy)]
pub struct Reflections<T> {
    /// It acts on the last three of four rows, if the first column has no zero there.
    opening: Option<Triple<T>>,
    run: [Triple<T>; 2],
    count: usize,
    /// Whether they count the rows from the last.
    is_reversed: bool,
}

impl<T: Scalar> Reflections<T> {
    pub const NONE: Self = Self { opening: None, run: [[T::ZERO; 3]; 2], count: 0, is_reversed: false };

    pub fn towards(isa: Isa, [mut first, mut second]: Subspace<T>, order: usize, count: usize) -> Self {
        if (order, count) == (3, 2) {
            return Self::of_plane([first, second]);
        }
        let mut steps = Self { count, ..Self::NONE };
        let mut reflect_second = |row: usize, triple: Triple<T>| {
            isa.reflect_columns(MatMut::from_columns(&mut second[row..order], 1, order - row, 1), &[triple], true);
        };
        if first[3] != T::ZERO {
            let (beta, triple) = make_triple([first[1], first[2], first[3]]);
            (first[1], first[2], steps.opening) = (beta, T::ZERO, Some(triple));
            reflect_second(1, triple);
        }
        steps.run[0] = make_triple([first[0], first[1], first[2]]).1;
        if count == 2 {
            reflect_second(0, steps.run[0]);
            steps.run[1] = make_triple([second[1], second[2], second[3]]).1;
        }
        steps
    }

    /// For a plane in three dimensions, one reflector takes the normal to the last axis.
    ///
    /// The reference chooses this basis too, and it decides which of a pair's two standard forms callers get.
    fn of_plane([u, v]: Subspace<T>) -> Self {
        let normal = [[0, 1], [2, 0], [1, 2]].map(|[i, j]| (u[i] * v[j] - u[j] * v[i]).conj());
        Self { run: [make_triple(normal).1; 2], count: 1, is_reversed: true, ..Self::NONE }
    }

    #[inline]
    pub fn apply(&self, isa: Isa, lines: MatMut<T>, conjugate: bool) {
        let mut lines = if self.is_reversed { lines.reverse_cols() } else { lines };
        if let Some(triple) = self.opening {
            isa.reflect_columns(lines.col_range(1..4), &[triple], conjugate);
        }
        if self.count > 0 {
            isa.reflect_columns(lines, &self.run[..self.count], conjugate);
        }
    }
}
