//! The blocks of D: how they are chosen, recorded and divided by.

use crate::kernel::growth_threshold;
use crate::lapack::Indices;
use crate::matrix::{Real, Scalar, Uplo};

/// A row, and the size of its entry.
pub(super) type Found<R> = (usize, R);

/// The size of a column's diagonal, and its largest other entry.
pub(super) type Sizes<R> = (R, Found<R>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pivoting {
    /// Looks at two columns at most.
    BunchKaufman,
    /// Goes on until an entry is the largest of its row and its column, which bounds the entries of L.
    Rook,
}

/// One block of D, in the coordinates of the lower form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pivot {
    pub first: usize,
    /// One or two.
    pub order: usize,
    /// The row that was exchanged with the first of a block of two, before the other interchange.
    pub first_partner: usize,
    /// The row that was exchanged with the block's last.
    pub partner: usize,
}

/// The interchange of two rows and columns, for the pivot that starts at `first`.
#[derive(Clone, Copy)]
pub(super) struct Exchange {
    pub first: usize,
    pub low: usize,
    pub high: usize,
}

impl Pivot {
    pub fn single(col: usize, partner: usize) -> Self {
        Self { first: col, order: 1, first_partner: col, partner }
    }

    pub fn last(self) -> usize {
        self.first + self.order - 1
    }

    pub fn end(self) -> usize {
        self.first + self.order
    }

    /// In their order.
    #[inline(always)]
    pub fn exchanges(self) -> impl DoubleEndedIterator<Item = Exchange> {
        let pairs = [(self.first, self.first_partner), (self.last(), self.partner)].into_iter();
        pairs.filter(|(low, high)| low != high).map(move |(low, high)| Exchange { first: self.first, low, high })
    }

    /// The choice for column `col`, or `None` if it is zero or its diagonal is NaN.
    ///
    /// If that column's sizes do not settle it, `measure` gives those of the column that its largest entry points to.
    #[inline(always)]
    pub fn choose<R: Real>(
        pivoting: Pivoting,
        col: usize,
        (diagonal, (mut rival, mut below)): Sizes<R>,
        mut measure: impl FnMut(usize) -> Sizes<R>,
    ) -> Option<Self> {
        let threshold = growth_threshold::<R>();
        if diagonal.is_nan() || (diagonal == R::ZERO && below == R::ZERO) {
            return None;
        }
        if diagonal >= threshold * below {
            return Some(Self::single(col, col));
        }
        let (is_rook, mut previous) = (pivoting == Pivoting::Rook, col);
        loop {
            let (rival_diagonal, (next, largest)) = measure(rival);
            if !is_rook && diagonal >= threshold * below * below.divide(largest) && diagonal != R::ZERO {
                return Some(Self::single(col, col));
            }
            if rival_diagonal >= threshold * largest {
                return Some(Self::single(col, rival));
            }
            // Only rounding can lead back to a column that has been measured.
            if !(is_rook && largest > below) || next == previous || next == col {
                return Some(Self { first: col, order: 2, first_partner: previous, partner: rival });
            }
            (previous, rival, below) = (rival, next, largest);
        }
    }
}

/// LAPACK's record of the blocks: the partner's number, negated for a block of two.
///
/// Bunch and Kaufman's pivoting has one partner for such a block, and repeats it.
#[derive(Clone, Copy)]
pub struct Pivots<I> {
    indices: I,
    len: usize,
    pub(super) is_reversed: bool,
    pub(super) pivoting: Pivoting,
}

impl<I: Indices> Pivots<I> {
    /// The record of a matrix of order `len`, which is stored in the triangle `uplo`.
    pub fn new(indices: I, len: usize, uplo: Uplo, pivoting: Pivoting) -> Self {
        Self { indices, len, is_reversed: uplo == Uplo::Upper, pivoting }
    }

    /// Whether every row that the record names exists, and its blocks of two are whole.
    ///
    /// Partners may lie on the wrong side: SciPy hands `?sycon` a record of the other triangle.
    pub fn is_valid(self) -> bool {
        let is_pair = |first: isize, last: isize| last == first || (self.pivoting == Pivoting::Rook && last < 0);
        let mut first = 0;
        while first < self.len {
            let entry = self.entry(first);
            if entry < 0 && !(first + 1 < self.len && is_pair(entry, self.entry(first + 1))) {
                return false;
            }
            first += if entry < 0 { 2 } else { 1 };
        }
        (0..self.len).all(|at| (1..=self.len).contains(&self.entry(at).unsigned_abs()))
    }

    /// Converts an index of the lower form to the caller's, and back.
    pub(super) fn turned(self, index: usize) -> usize {
        if self.is_reversed { self.len - 1 - index } else { index }
    }

    fn entry(self, at: usize) -> isize {
        self.indices.get(self.turned(at))
    }

    #[inline(always)]
    pub(super) fn record(self, pivot: Pivot) {
        for at in pivot.first..pivot.end() {
            let has_own = at < pivot.last() && self.pivoting == Pivoting::Rook;
            let number = self.turned(if has_own { pivot.first_partner } else { pivot.partner }) as isize + 1;
            self.indices.set(self.turned(at), if pivot.order == 1 { number } else { -number });
        }
    }

    fn starting_at(self, first: usize) -> Pivot {
        let partner = |at: usize| self.turned(self.entry(at).unsigned_abs() - 1);
        if self.entry(first) > 0 {
            return Pivot::single(first, partner(first));
        }
        let first_partner = if self.pivoting == Pivoting::Rook { partner(first) } else { first };
        Pivot { first, order: 2, first_partner, partner: partner(first + 1) }
    }

    pub(super) fn exchanges(self) -> Vec<Exchange> {
        self.from(0).flat_map(Pivot::exchanges).collect()
    }

    /// The blocks from `first` on.
    pub(super) fn from(self, first: usize) -> impl Iterator<Item = Pivot> {
        let at = move |first: usize| (first < self.len).then(|| self.starting_at(first));
        std::iter::successors(at(first), move |pivot| at(pivot.end()))
    }

    /// The blocks before `end`, backwards.
    pub(super) fn before(self, end: usize) -> impl Iterator<Item = Pivot> {
        let at =
            move |end: usize| (end > 0).then(|| self.starting_at(end - if self.entry(end - 1) < 0 { 2 } else { 1 }));
        std::iter::successors(at(end), move |pivot| at(pivot.first))
    }
}

/// Solves systems of order two whose off-diagonal entries dominate. Dividing by those first avoids overflow.
#[derive(Clone, Copy)]
pub(super) struct PairSolver<T: Scalar> {
    diagonal: [T; 2],
    /// Makes subnormal entries normal, so that they have reciprocals.
    boost: T::Real,
    factors: [T; 2],
}

impl<T: Scalar> PairSolver<T> {
    pub fn new([[d11, d12], [d21, d22]]: [[T; 2]; 2]) -> Self {
        let diagonal = [d11.divide(d21), d22.divide(d12)];
        let inverse_determinant = T::ONE.divide(diagonal[0] * diagonal[1] - T::ONE);
        let is_tiny = d21.abs1() < T::Real::MIN_POSITIVE / T::Real::EPSILON;
        let boost = if is_tiny { T::Real::ONE / (T::Real::EPSILON * T::Real::EPSILON) } else { T::Real::ONE };
        Self { diagonal, boost, factors: [d21, d12].map(|entry| inverse_determinant.divide(entry.scale(boost))) }
    }

    #[inline(always)]
    pub fn solve(self, pair: [T; 2]) -> [T; 2] {
        let [x, y] = [pair[0].scale(self.boost), pair[1].scale(self.boost)];
        [self.factors[0] * (self.diagonal[1] * x - y), self.factors[1] * (self.diagonal[0] * y - x)]
    }
}
