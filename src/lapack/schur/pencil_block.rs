//! The eigenvalues of a block of order 2 in a pencil.

use super::pair::square_root;
use super::{largest_entry, pair_at, to_unit};
use crate::matrix::{C64, MatRef, Real, Scalar};

/// Diagonal entries of B are raised to this, so that the squares of quotients stay finite.
pub const LEAST_DIAGONAL: f64 = 1e-70;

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
pub struct Block {
    pub a: [[C64; 2]; 2],
    pub b: [[C64; 2]; 2],
    pub units: [f64; 2],
}

pub enum Root {
    /// The one that is nearer to the quotient of the first entries.
    Apart(C64),
    Conjugate(C64),
}

impl Block {
    pub fn at<T: Scalar>(a: MatRef<T>, b: MatRef<T>, at: usize) -> Self {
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
    pub fn root<T: Scalar>(&self) -> Root {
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
