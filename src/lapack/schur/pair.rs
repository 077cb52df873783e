//! Blocks of order 2: their eigenvalues, which serve as shifts, and their Schur forms.

use super::{Similarity, to_unit};
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// The roots of (x - `far`)·(x - `near`) + `spread`², where `spread` is zero or the other two are equal.
#[derive(Clone, Copy)]
pub struct Shifts<T: Scalar> {
    pub far: T,
    pub near: T,
    pub spread: T::Real,
}

impl<T: Scalar> Shifts<T> {
    /// The eigenvalues of the block that starts at `at`. `near` is the one nearer to its last entry.
    #[inline(always)]
    pub fn of_block(h: MatRef<T>, at: usize) -> Self {
        let block @ Block { a, d, .. } = Block::at(h, at);
        match block.roots() {
            Roots::Apart { change, .. } => Self { far: a + change, near: d - change, spread: T::Real::ZERO },
            Roots::Conjugate { spread } => Self { spread, ..Self::twice(half(a) + half(d)) },
        }
    }

    pub fn twice(shift: T) -> Self {
        Self { far: shift, near: shift, spread: T::Real::ZERO }
    }

    /// Shifts near the diagonal entry `centre`, for the rare matrices on which the usual ones go round in circles.
    pub fn exceptional(h: MatRef<T>, centre: usize, [first, second]: [usize; 2]) -> Self {
        let size = h.get(first + 1, first).abs1() + h.get(second + 1, second).abs1();
        let shift = h.get(centre, centre) + T::from_real(size * T::Real::from_f64(0.75));
        Self { spread: size * T::Real::from_f64(0.66), ..Self::twice(shift) }
    }

    /// Shifts that lie halfway between two close eigenvalues draw neither, and distant ones cannot tell them apart.
    /// These have moved by about the `link` that separates them.
    pub fn nudged(self, link: T::Real) -> Self {
        let [along, across] = [0.4, 0.7].map(|share| link * T::Real::from_f64(share));
        let spread = if T::IS_COMPLEX { T::Real::ZERO } else { self.spread + across };
        Self { spread, ..Self::twice(self.near + T::from_parts(along, across)) }
    }

    /// A multiple of the first column of the polynomial of H, for the block of H that starts at `at`.
    #[inline(always)]
    pub fn first_column(self, h: MatRef<T>, at: usize) -> [T; 3] {
        let Block { a, b, c, d } = Block::at(h, at);
        let unit = to_unit((a - self.near).abs1() + self.spread + c.abs1());
        let (c, squared) = (c.scale(unit), T::from_real(self.spread * (self.spread * unit)));
        let head = (a - self.far) * (a - self.near).scale(unit) + squared + b * c;
        [head, c * ((a - self.far) + (d - self.near)), c * h.get(at + 2, at + 1)]
    }
}

/// The imaginary part of the first eigenvalue of a standard block.
pub fn spread<T: Scalar>(t: MatRef<T>, at: usize) -> T::Real {
    t.get(at, at + 1).abs1().sqrt() * t.get(at + 1, at).abs1().sqrt()
}

/// Rotates the block that starts at `at` into its Schur form.
pub fn standardise<T: Scalar>(problem: &mut Similarity<T>, at: usize) {
    let Similarity { h, z, wants_form } = problem;
    let Some((Block { a, b, c, d }, rotation)) = Block::at(h.as_ref(), at).schur_form() else { return };
    (h[(at, at)], h[(at, at + 1)], h[(at + 1, at)], h[(at + 1, at + 1)]) = (a, b, c, d);
    let n = h.cols();
    let rotate = |mut lines: MatMut<T>, rotation: Rotation<T>| {
        for line in 0..lines.rows() {
            [lines[(line, 0)], lines[(line, 1)]] = rotation.of_row([lines[(line, 0)], lines[(line, 1)]]);
        }
    };
    if *wants_form {
        rotate(h.block(0..at, at..at + 2), rotation);
        rotate(h.block(at..at + 2, at + 2..n).transpose(), rotation.conj());
    }
    rotate(z.col_range(at..at + 2), rotation);
}

fn half<T: Scalar>(value: T) -> T {
    value.scale(T::Real::from_f64(0.5))
}

/// The unitary matrix of determinant 1 that has this first column.
#[derive(Clone, Copy)]
struct Rotation<T>(T, T);

impl<T: Scalar> Rotation<T> {
    fn towards(x: T, y: T) -> Self {
        let unit = to_unit(x.abs1().max(y.abs1()));
        let (x, y) = (x.scale(unit), y.scale(unit));
        let norm = (x.abs2() + y.abs2()).sqrt();
        let normalised = |value: T| T::from_parts(value.re() / norm, value.im() / norm);
        Self(normalised(x), normalised(y))
    }

    fn conj(self) -> Self {
        Self(self.0.conj(), self.1.conj())
    }

    fn of_row(self, [x, y]: [T; 2]) -> [T; 2] {
        [x * self.0 + y * self.1, y * self.0.conj() - x * self.1.conj()]
    }
}

/// The rows (a, b) and (c, d).
#[derive(Clone, Copy)]
struct Block<T> {
    a: T,
    b: T,
    c: T,
    d: T,
}

enum Roots<T: Scalar> {
    /// They are a + `change` and d - `change`. The first has the eigenvector (`gap`, c).
    Apart {
        gap: T,
        change: T,
    },
    Conjugate {
        spread: T::Real,
    },
}

impl<T: Scalar> Block<T> {
    #[inline(always)]
    fn at(h: MatRef<T>, at: usize) -> Self {
        Self { a: h.get(at, at), b: h.get(at, at + 1), c: h.get(at + 1, at), d: h.get(at + 1, at + 1) }
    }

    /// The gap is the larger root of x² - (a - d)·x - b·c, which comes without cancellation.
    #[inline(always)]
    fn roots(self) -> Roots<T> {
        let (middle, zero) = (half(self.a) - half(self.d), T::Real::ZERO);
        let (large, small) = if self.b.abs1() >= self.c.abs1() { (self.b, self.c) } else { (self.c, self.b) };
        // The unit changes no bit unless a product is near an end of the range, and its roots would delay every sweep.
        let least = T::Real::MIN_POSITIVE.sqrt() / T::Real::EPSILON;
        let is_moderate = small.abs1() >= least && middle.abs1().max(large.abs1()) <= T::Real::ONE / least;
        let unit = if is_moderate {
            T::Real::ONE
        } else {
            to_unit(middle.abs1().max(large.abs1().sqrt() * small.abs1().sqrt()))
        };
        let (scaled, size) = (middle.scale(unit), to_unit(unit));
        let square = scaled * scaled + (small.scale(unit) * large).scale(unit);
        if !T::IS_COMPLEX && square.re() < zero {
            return Roots::Conjugate { spread: (-square.re()).sqrt() * size };
        }
        let root = square_root(square);
        let gap = middle + if (scaled.conj() * root).re() < zero { -root } else { root }.scale(size);
        let change = if gap == T::ZERO || small == T::ZERO { T::ZERO } else { large.divide(gap) * small };
        Roots::Apart { gap, change }
    }

    fn rotated(self, by: Rotation<T>) -> Self {
        let ([a, b], [c, d]) = (by.of_row([self.a, self.b]), by.of_row([self.c, self.d]));
        let ([a, c], [b, d]) = (by.conj().of_row([a, c]), by.conj().of_row([b, d]));
        Self { a, b, c, d }
    }

    /// `None` if it has that form already.
    fn schur_form(self) -> Option<(Self, Rotation<T>)> {
        let (Self { a, b, c, d }, zero) = (self, T::Real::ZERO);
        let signs_differ = !T::IS_COMPLEX && b != T::ZERO && (b.re() < zero) != (c.re() < zero);
        if c == T::ZERO || (signs_differ && a == d) {
            return None;
        }
        if b == T::ZERO {
            return Some((Self { a: d, b: -c, c: b, d: a }, Rotation(T::ZERO, T::ONE)));
        }
        if let Roots::Apart { gap, change } = self.roots() {
            let rotation = Rotation::towards(gap, c);
            let b = if T::IS_COMPLEX { self.rotated(rotation).b } else { b - c };
            return Some((Self { a: a + change, b, c: T::ZERO, d: d - change }, rotation));
        }
        // Twice the angle that makes the diagonal entries equal. Rounding may then show that the roots are real.
        let (sum, difference) = (half(b) + half(c), half(d) - half(a));
        let twice = match sum.re() {
            _ if difference == T::ZERO => Rotation(T::ONE, T::ZERO),
            sign if sign < zero => Rotation::towards(-sum, -difference),
            _ => Rotation::towards(sum, difference),
        };
        let (first, mean) = (Rotation::towards(T::ONE + twice.0, twice.1), half(a) + half(d));
        let level = Self { a: mean, d: mean, ..self.rotated(first) };
        Some(level.schur_form().map_or((level, first), |(block, second)| {
            let [cosine, minus_sine] = second.of_row([first.0, -first.1]);
            (block, Rotation(cosine, -minus_sine))
        }))
    }
}

/// Of a number that is far from overflow, and not negative if it is real.
pub fn square_root<T: Scalar>(value: T) -> T {
    if !T::IS_COMPLEX || value == T::ZERO {
        return T::from_real(value.re().sqrt());
    }
    let larger = half(value.abs() + value.re().abs()).sqrt();
    let smaller = half(value.im()) / larger;
    if value.re() >= T::Real::ZERO { T::from_parts(larger, smaller) } else { T::from_parts(smaller, larger) }
}
