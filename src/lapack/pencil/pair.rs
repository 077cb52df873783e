//! Pencils of order 2: their eigenvalues and their Schur forms.

use super::Equivalence;
use super::iteration::find_infinite;
use super::turns::{clear_left, clear_lower, of_rows};
use crate::kernel::Isa;
use crate::lapack::schur::pair::square_root;
use crate::lapack::schur::{largest_entry, pair_at, to_unit};
use crate::matrix::{C64, MatRef, Real, Scalar};

/// A step with an eigenvalue as its shift nearly always splits a block. This many always do.
const MAX_STEPS: usize = 12;
/// Diagonal entries of B are raised to this, so that the squares of quotients stay finite.
const LEAST_DIAGONAL: f64 = 1e-70;

/// The α and β of the eigenvalue at `index` of a Schur form. A conjugate pair has one β, and its positive root first.
pub fn eigenvalue<T: Scalar>(s: MatRef<T>, p: MatRef<T>, index: usize) -> (C64, f64) {
    let Some(at) = pair_at(s, index) else { return (s.get(index, index).widened(), p.get(index, index).re().to_f64()) };
    let block = Block::at(s, p, at);
    let (Root::Conjugate(root) | Root::Apart(root)) = block.root::<T>();
    let beta = (block.b[0][0] * block.b[1][1]).re.abs().sqrt();
    let alpha = root * beta / block.units[0];
    // The imaginary part is what marks a pair.
    let spread = alpha.im.max((T::Real::MIN_POSITIVE * T::Real::EPSILON).to_f64());
    (C64::new(alpha.re, if index == at { spread } else { -spread }), beta / block.units[1])
}

/// Whether the real block of order 2 that starts at `at` has no real eigenvalue.
pub fn is_conjugate_pair<T: Scalar>(s: MatRef<T>, p: MatRef<T>, at: usize) -> bool {
    matches!(Block::at(s, p, at).root::<T>(), Root::Conjugate(_))
}

/// A and a triangular B, by rows, each times the unit that takes it to size 1.
struct Block {
    a: [[C64; 2]; 2],
    b: [[C64; 2]; 2],
    units: [f64; 2],
}

enum Root {
    /// The one that is nearer to the quotient of the first entries.
    Apart(C64),
    Conjugate(C64),
}

impl Block {
    fn at<T: Scalar>(a: MatRef<T>, b: MatRef<T>, at: usize) -> Self {
        let scaled = |entries: [[T; 2]; 2]| {
            let unit = to_unit(largest_entry(MatRef::from_columns(entries.as_flattened(), 2, 2, 2))).to_f64();
            (entries.map(|row| row.map(|entry| entry.widened() * unit)), unit)
        };
        let (a, unit_of_a) = scaled([at, at + 1].map(|row| [a.get(row, at), a.get(row, at + 1)]));
        let (mut b, unit_of_b) = scaled([[b.get(at, at), b.get(at, at + 1)], [T::ZERO, b.get(at + 1, at + 1)]]);
        for index in 0..2 {
            if b[index][index].abs1() < LEAST_DIAGONAL {
                b[index][index] = LEAST_DIAGONAL.copysign(b[index][index].re).into();
            }
        }
        Self { a, b, units: [unit_of_a, unit_of_b] }
    }

    /// After Moler and Stewart (1973): the shift by a₁₁/b₁₁ leaves x² - 2·p·x - q.
    fn root<T: Scalar>(&self) -> Root {
        let Self { a, b, .. } = self;
        let over = |x: C64, y: C64| if T::IS_COMPLEX { x.divide(y) } else { (x.re / y.re).into() };
        let (shift, below) = (over(a[0][0], b[0][0]), over(a[1][0], b[0][0] * b[1][1]));
        let p = (over(a[1][1], b[1][1]) - shift - below * b[0][1]) * 0.5;
        let q = below * (a[0][1] - shift * b[0][1]);
        let square = p * p + q;
        if !T::IS_COMPLEX && square.re < 0.0 {
            return Root::Conjugate(shift + p + C64::new(0.0, (-square.re).sqrt()));
        }
        let root = if T::IS_COMPLEX { square_root(square) } else { square.re.sqrt().into() };
        let larger = if (p.conj() * root).re < 0.0 { p - root } else { p + root };
        Root::Apart(if larger == C64::ZERO { shift } else { shift - over(q, larger) })
    }
}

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
