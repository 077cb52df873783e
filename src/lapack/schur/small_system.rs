//! The linear systems that Sylvester equations between blocks of order 1 or 2 come to.

use crate::matrix::{MatRef, Scalar};

/// Up to `N` equations, with coefficients of size 1 or so. A matrix of unknowns is numbered by columns.
pub struct SmallSystem<T, const N: usize> {
    rows: [[T; N]; N],
    pub sides: [T; N],
    count: usize,
}

impl<T: Scalar, const N: usize> SmallSystem<T, N> {
    #[inline]
    pub fn new(count: usize) -> Self {
        assert!(count <= N);
        Self { rows: [[T::ZERO; N]; N], sides: [T::ZERO; N], count }
    }

    /// Adds f·A·X + g·Y·B to the equations from `first` on. X and Y start at the unknowns `x` and `y`.
    #[inline]
    pub fn add_terms(&mut self, [a, b]: [MatRef<T>; 2], [f, g]: [T::Real; 2], first: usize, [x, y]: [usize; 2]) {
        let height = a.rows();
        for j in 0..b.rows() {
            for i in 0..height {
                let row = &mut self.rows[first + i + j * height];
                (0..height).for_each(|k| row[x + k + j * height] += a.get(i, k).scale(f));
                (0..b.rows()).for_each(|k| row[y + i + k * height] += b.get(k, j).scale(g));
            }
        }
    }

    /// Adds A·X - Y·B = -C, times `unit`.
    #[inline]
    pub fn add_sylvester(&mut self, [a, b, c]: [MatRef<T>; 3], unit: T::Real, first: usize, at: [usize; 2]) {
        self.add_terms([a, b], [unit, -unit], first, at);
        for j in 0..c.cols() {
            (0..c.rows()).for_each(|i| self.sides[first + i + j * c.rows()] = c.get(i, j).scale(-unit));
        }
    }

    /// Eliminates with complete pivoting. Pivots below `least` are raised to it, and the flag says if one was.
    #[inline]
    pub fn solve(self, least: T::Real) -> ([T; N], bool) {
        let (Self { mut rows, mut sides, count }, mut is_raised) = (self, false);
        let (count, mut unknowns): (_, [usize; N]) = (count.min(N), std::array::from_fn(|index| index));
        for step in 0..count {
            let (mut size, mut best) = (T::Real::ZERO, (step, step));
            for row in step..count {
                for col in step..count {
                    let other = rows[row][col].abs1();
                    best = std::hint::select_unpredictable(other > size, (row, col), best);
                    size = if other > size { other } else { size };
                }
            }
            rows.swap(step, best.0);
            sides.swap(step, best.0);
            rows.iter_mut().for_each(|row| row.swap(step, best.1));
            unknowns.swap(step, best.1);
            is_raised |= size < least;
            let pivot = if size < least { T::from_real(least) } else { rows[step][step] };
            let inverse = pivot.conj().scale(T::Real::ONE / pivot.abs2());
            let (unit_row, side) = (rows[step].map(|entry| entry * inverse), sides[step] * inverse);
            (rows[step], sides[step]) = (unit_row, side);
            for row in step + 1..count {
                let factor = rows[row][step];
                rows[row] = std::array::from_fn(|col| rows[row][col] - factor * unit_row[col]);
                sides[row] -= factor * side;
            }
        }
        let mut solution = [T::ZERO; N];
        for step in (0..count).rev() {
            sides[step] = (step + 1..count).fold(sides[step], |rest, col| rest - rows[step][col] * sides[col]);
            solution[unknowns[step]] = sides[step];
        }
        (solution, is_raised)
    }
}
