//! Pencils of order 2: their eigenvalues and their Schur forms.

use super::Equivalence;
use super::iteration::find_infinite;
use super::turns::{clear_left, clear_lower, of_rows};
use crate::kernel::Isa;
use crate::lapack::schur::pencil_block::{Block, Root};
use crate::lapack::schur::to_unit;
use crate::matrix::{C64, Real, Scalar};

/// A step with an eigenvalue as its shift nearly always splits a block. This many always do.
const MAX_STEPS: usize = 12;

impl<T: Scalar> Equivalence<'_, T> {
    /// Takes the block that starts at `at` to its Schur form, but for the signs. See `find_infinite` for `noise`.
    pub(super) fn standardise(&mut self, isa: Isa, at: usize, noise: T::Real) {
        let mut steps = 0;
        while self.h[(at + 1, at)] != T::ZERO {
            if let Some(index) = find_infinite(self.t.as_ref(), at..at + 2, noise) {
                self.deflate_infinite(isa, at..at + 2, index);
                break;
            }
            let block = Block::at(self.h.as_ref(), self.t.as_ref(), at);
            match block.root::<T>() {
                Root::Conjugate(_) if self.t[(at, at + 1)] == T::ZERO => break,
                Root::Conjugate(_) => self.diagonalise(isa, at, &block),
                Root::Apart(root) => {
                    steps += 1;
                    self.split(isa, at, &block, root, steps == MAX_STEPS);
                }
            }
        }
    }

    /// Brings the eigenvector of `root` first. Both first columns are then nearly parallel, and one turn clears them.
    fn split(&mut self, isa: Isa, at: usize, block: &Block, root: C64, is_last: bool) {
        let [upper, lower] = [0, 1].map(|row| [0, 1].map(|col| block.a[row][col] - root * block.b[row][col]));
        let size = |row: [C64; 2]| row[0].abs1().max(row[1].abs1());
        let row = if size(upper) > size(lower) { upper } else { lower };
        let [x, y] = row.map(|entry| T::narrowed(entry * to_unit(size(row))));
        self.turn_columns(isa, at..at + 2, at, clear_left(x, y).1);

        let [h, t] = [&self.h, &self.t].map(|a| [a[(at, at)], a[(at + 1, at)]]);
        let dropped = |cleared: [T; 2], other: [T; 2], unit: f64| {
            of_rows(clear_lower(cleared[0], cleared[1]).1, other[0], other[1])[1].abs1().to_f64() * unit
        };
        let (from_h, from_t) = (dropped(t, h, block.units[0]), dropped(h, t, block.units[1]));
        let is_split = is_last || from_h.min(from_t) <= 4.0 * T::Real::EPSILON.to_f64();
        if is_split && from_t < from_h {
            self.clear_in_h(isa, at..at + 2, at, at);
        } else {
            self.clear_in_t(isa, at);
        }
        if is_split {
            (self.h[(at + 1, at)], self.t[(at + 1, at)]) = (T::ZERO, T::ZERO);
        }
    }

    /// The SVD of a real block of T: Jacobi's rotation makes its columns orthogonal, and the longer one gives the other.
    fn diagonalise(&mut self, isa: Isa, at: usize, block: &Block) {
        let [f, g, h] = [block.b[0][0].re, block.b[0][1].re, block.b[1][1].re];
        let (half_gap, product) = (0.5 * (g * g + h * h - f * f), f * g);
        let [c, s] = clear_lower(half_gap + half_gap.hypot(product).copysign(half_gap), -product).1;
        self.turn_columns(isa, at..at + 2, at, [c, s].map(|part| T::narrowed(part.into())));
        let turn = match half_gap.is_sign_negative() {
            true => clear_lower(self.t[(at, at)], self.t[(at + 1, at)]),
            false => clear_left(self.t[(at, at + 1)], self.t[(at + 1, at + 1)]),
        };
        self.turn_rows(isa, at..at + 2, at, turn.1);
        (self.t[(at, at + 1)], self.t[(at + 1, at)]) = (T::ZERO, T::ZERO);
    }
}
