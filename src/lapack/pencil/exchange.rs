//! Exchanges neighbouring blocks of a generalized Schur form.
//!
//! Let both matrices be (A, C; 0, B). If A·X - Y·B = -C in both, then (X; I) and (Y; I) span the deflating subspaces
//! of the lower block, and their QR factorizations bring it first (Kågström, 1993). What that leaves below the diagonal
//! is cleared by the same means, after Camps, Mastronardi, Vandebril and Van Dooren (2020).

use super::Equivalence;
use super::turns::{clear_lower, of_columns, of_rows};
use crate::kernel::Isa;
use crate::lapack::schur::exchange::{PASSES, Reflections, Subspace, is_negligible, own_and_other, subspace};
use crate::lapack::schur::small_system::SmallSystem;
use crate::lapack::schur::{joins, largest_entry, to_unit};
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// For the left side and for the right.
type Subspaces<T> = [Subspace<T>; 2];

/// Exchanges the blocks of these orders that start at `at`, and takes those of order 2 to their Schur forms.
///
/// Gives false, with nothing changed, if that would not be stable.
pub fn exchange_blocks<T: Scalar>(
    isa: Isa,
    problem: &mut Equivalence<T>,
    at: usize,
    [upper, lower]: [usize; 2],
) -> bool {
    let is_done =
        (upper + lower == 2 && problem.exchange_by_turns(isa, at)) || problem.exchange(isa, at, [upper, lower]);
    for (first, _) in [(at, lower), (at + lower, upper)].into_iter().filter(|&(_, order)| is_done && order == 2) {
        problem.standardise(isa, first, T::Real::ZERO);
        if joins(problem.h.as_ref(), first + 1) {
            (first..first + 2).for_each(|col| problem.make_positive(isa, col, first + 2));
        }
    }
    is_done
}

impl<T: Scalar> Equivalence<'_, T> {
    /// Exchanges two single eigenvalues. A reflector would round its small entries to the size of its large ones, which
    /// costs the solution of a badly scaled Riccati equation many digits.
    fn exchange_by_turns(&mut self, isa: Isa, at: usize) -> bool {
        let blocks = [&self.h, &self.t].map(|a| {
            let block = [a[(at, at)], T::ZERO, a[(at, at + 1)], a[(at + 1, at + 1)]];
            block.map(|entry| entry.scale(to_unit(largest_entry(MatRef::from_columns(&block, 2, 2, 2)))))
        });
        let vectors = eigenvectors(blocks.each_ref().map(|block| MatRef::from_columns(block, 2, 2, 2)));
        let [left, right] = vectors.map(|[vector, _]| clear_lower(vector[0], vector[1]).1);
        let is_stable = blocks.iter().all(|&[a, c, b, d]| {
            is_negligible(of_rows(left, of_columns(right, a, b)[0], of_columns(right, c, d)[0])[1])
        });
        if is_stable {
            self.turn_columns(isa, at..at + 2, at, right);
            self.turn_rows(isa, at..at + 2, at, left);
            (self.h[(at + 1, at)], self.t[(at + 1, at)]) = (T::ZERO, T::ZERO);
        }
        is_stable
    }

    /// As [`exchange_blocks`], but the blocks of T are left merely triangular.
    pub(super) fn exchange(&mut self, isa: Isa, at: usize, [upper, lower]: [usize; 2]) -> bool {
        let (order, mut workspace) = (upper + lower, [[T::ZERO; 16]; 2]);
        let (both, n, mut units) = (at..at + order, self.h.cols(), [T::Real::ZERO; 2]);
        let mut blocks = workspace.each_mut().map(|workspace| MatMut::from_columns(workspace, order, order, 4));
        for (side, source) in self.blocks(both.clone()).into_iter().enumerate() {
            let is_stored = |row, col| row <= col || (side == 0 && row == col + 1 && row != upper);
            blocks[side].update(|row, col, _| if is_stored(row, col) { source[(row, col)] } else { T::ZERO });
            units[side] = to_unit(largest_entry(blocks[side].as_ref()));
            blocks[side].update(|_, _, entry| entry.scale(units[side]));
        }
        let mut passes = [[Reflections::NONE; 2]; PASSES];
        let is_stable = passes.iter_mut().enumerate().any(|(index, pass)| {
            let pencil = blocks.each_ref().map(MatMut::as_ref);
            let subspaces =
                if order == 2 && index == 0 { eigenvectors(pencil) } else { subspaces(pencil, lower, index == 0) };
            *pass = subspaces.map(|columns| Reflections::towards(isa, columns, order, lower));
            for block in &mut blocks {
                pass[0].apply(isa, block.reborrow().transpose(), true);
                pass[1].apply(isa, block.reborrow(), false);
            }
            blocks.iter().all(|block| (0..lower).all(|col| (lower..order).all(|row| is_negligible(block[(row, col)]))))
        });
        if !is_stable {
            return false;
        }
        for ((mut to, mut block), unit) in self.blocks(both.clone()).into_iter().zip(blocks).zip(units) {
            block.block(lower..order, 0..lower).fill(T::ZERO);
            to.update(|row, col, _| block[(row, col)].scale(T::Real::ONE / unit));
        }
        for [left, right] in passes {
            for a in [&mut self.h, &mut self.t] {
                left.apply(isa, a.block(both.clone(), both.end..n).transpose(), true);
                right.apply(isa, a.block(0..at, both.clone()), false);
            }
            left.apply(isa, self.q.col_range(both.clone()), false);
            right.apply(isa, self.z.col_range(both.clone()), false);
        }
        for (first, _) in [(at, lower), (at + lower, upper)].into_iter().filter(|&(_, order)| order == 2) {
            self.clear_in_t(isa, first);
        }
        true
    }
}

/// Those of the last eigenvalue in a triangular pencil of order 2. Of the two images, one has no cancellation.
fn eigenvectors<T: Scalar>([a, b]: [MatRef<T>; 2]) -> Subspaces<T> {
    let enlarged = |x: [T; 2]| x.map(|entry| entry.scale(to_unit(x[0].abs1().max(x[1].abs1()))));
    let [alpha, beta] = enlarged([a.get(1, 1), b.get(1, 1)]);
    let x = enlarged([alpha * b.get(0, 1) - beta * a.get(0, 1), beta * a.get(0, 0) - alpha * b.get(0, 0)]);
    // Where every vector is one, as for the 0/0 of a singular pencil, the entries still change places.
    let x = if x == [T::ZERO; 2] { [T::ZERO, T::ONE] } else { x };
    let [of_a, of_b] = [a, b].map(|a| [a.get(0, 0) * x[0] + a.get(0, 1) * x[1], a.get(1, 1) * x[1]]);
    let is_b_better = (beta * a.get(0, 0)).abs1() >= (alpha * b.get(0, 0)).abs1();
    let y = if of_a == [T::ZERO; 2] || (is_b_better && of_b != [T::ZERO; 2]) { of_b } else { of_a };
    [y, x].map(|[first, second]| [[first, second, T::ZERO, T::ZERO], [T::ZERO; 4]])
}

/// Those of the block of order `count` that `is_last`, or else is first but for a small block below it.
fn subspaces<T: Scalar>(pencil: [MatRef<T>; 2], count: usize, is_last: bool) -> Subspaces<T> {
    let [own, other] = own_and_other(pencil[0].rows(), count, is_last);
    let unknowns = count * other.len();
    let mut system = SmallSystem::<T, 8>::new(2 * unknowns);
    for (side, a) in pencil.into_iter().enumerate() {
        let blocks =
            [(&other, &other), (&own, &own), (&other, &own)].map(|(rows, cols)| a.block(rows.clone(), cols.clone()));
        system.add_sylvester(blocks, T::Real::ONE, side * unknowns, [0, unknowns]);
    }
    // A pivot of the size of a rounding error still gives a subspace, as for the 0/0 of a singular pencil.
    let solution = system.solve(T::Real::EPSILON * T::Real::EPSILON).0;
    [unknowns, 0].map(|first| subspace(&solution[first..first + unknowns], [own.start, other.start], other.len()))
}
