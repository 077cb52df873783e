//! Back substitution in β·T - α·P for a strip of eigenvectors, which are shrunk before anything can overflow.

use std::ops::Range;

use super::selection::{Eigenvectors, larger, normalise};
use super::{blocks_upwards, joins, largest_in_form, least_size, pair, pencil_block, to_unit};
use crate::blas::level3::gemm;
use crate::context::Ctx;
use crate::matrix::{C64, MatMut, MatRef, Real, Scalar};

/// The most rows that are solved between two products.
pub const MAX_ROWS: usize = 24;
/// The largest order that `transform_small` takes.
pub const SMALL_ORDER: usize = 12;

pub struct Solver<'a, T> {
    problem: Eigenvectors<'a, T>,
    height: usize,
    /// The powers of two that take T and P to size 1.
    units: [f64; 2],
    /// No sum of products of T or P with entries up to this size overflows.
    bound: f64,
}

/// The matrix β·T - α·P whose null vector is sought. Without a P, β is 1.
#[derive(Clone, Copy)]
struct Root {
    alpha: C64,
    beta: f64,
    least_pivot: f64,
}

/// Some rows and columns of T and P, stored by columns.
#[derive(Clone, Copy)]
struct Diagonal<'a, T> {
    first: usize,
    t: MatRef<'a, T>,
    p: Option<MatRef<'a, T>>,
}

impl<'a, T: Scalar> Solver<'a, T> {
    pub fn new(ctx: Ctx, problem: Eigenvectors<'a, T>, height: usize) -> Self {
        let size_of_p = problem.p.map_or(T::Real::ZERO, |p| largest_in_form(ctx, p, false));
        let sizes = [largest_in_form(ctx, problem.t, true), size_of_p];
        let bound = (T::Real::MAX / sizes[0].max(sizes[1]).max(T::Real::ONE)).to_f64() / (64 * problem.t.rows()) as f64;
        Self { problem, height, units: sizes.map(|size| to_unit(size).to_f64()), bound }
    }

    /// Fills `x` with the wanted vectors of the blocks in `strip`, which is at most twice the height.
    pub fn solve(&self, ctx: Ctx, mut x: MatMut<T>, strip: Range<usize>) {
        if x.cols() == 0 {
            return;
        }
        let (Eigenvectors { t, p, .. }, count) = (self.problem, x.cols());
        let (mut workspace_of_t, mut workspace_of_p) = (None, None);
        let mut roots = [Root { alpha: C64::ZERO, beta: 0.0, least_pivot: 0.0 }; 2 * MAX_ROWS];
        self.problem.wanted_in(strip.clone()).zip(&mut roots).for_each(|(block, root)| *root = self.root(block));
        x.row_range(strip.end..x.rows()).fill(T::ZERO);
        let mut x = x.row_range(0..strip.end);
        for rows in self.problem.pieces_upwards(0..strip.end, self.height) {
            let (mut unknown, known) = x.row_range(rows.start..strip.end).split_at_row(rows.len());
            let beside = |a: MatRef<'a, T>| a.block(rows.clone(), rows.end..strip.end);
            gemm(ctx, unknown.reborrow(), -T::ONE, beside(t), known.as_ref(), T::ZERO);
            let p = p.map(|p| {
                let workspace = on_first_use::<T, { 2 * MAX_ROWS * MAX_ROWS }>(&mut workspace_of_p);
                let mut products = MatMut::from_columns(workspace, rows.len(), count, MAX_ROWS);
                gemm(ctx, products.reborrow(), T::ONE, beside(p), known.as_ref(), T::ZERO);
                let products = self.problem.vectors_in(strip.clone(), products);
                for (((sides, _), (products, _)), root) in
                    self.problem.vectors_in(strip.clone(), unknown).zip(products).zip(&roots)
                {
                    root.combine(sides, products.as_ref());
                }
                copy_diagonal(workspace, p, rows.clone(), false)
            });
            let t = by_columns::<T, { MAX_ROWS * MAX_ROWS }>(&mut workspace_of_t, t, rows.clone());
            let diagonal = Diagonal { first: rows.start, t, p };
            for ((vector, block), &root) in self.problem.vectors_in(strip.clone(), x.reborrow()).zip(&roots) {
                if block.end > rows.start {
                    self.substitute(vector, block, root, diagonal);
                }
            }
        }
        self.problem.vectors_in(strip, x).for_each(|(vector, _)| normalise(ctx, vector));
    }

    fn root(&self, block: Range<usize>) -> Root {
        let (t, at, epsilon) = (self.problem.t, block.start, T::Real::EPSILON.to_f64());
        let Some(p) = self.problem.p else {
            let spread = if block.len() == 2 { pair::spread(t, at).to_f64() } else { 0.0 };
            let alpha = t.get(at, at).widened() + C64::new(0.0, spread);
            // In a tiny matrix, a tiny pivot is as good as any.
            let least = least_size::<T::Real>(t.rows()).to_f64() / self.units[0].max(1.0);
            return Root { alpha, beta: 1.0, least_pivot: (alpha.abs1() * epsilon).max(least).max(f64::MIN_POSITIVE) };
        };
        let (alpha, beta) = pencil_block::eigenvalue(t, p, at);
        let (alpha, beta) = (alpha * self.units[0], beta * self.units[1]);
        let unit = to_unit(alpha.abs1().max(beta.abs())) / 4.0;
        Root { alpha: alpha * unit * self.units[1], beta: beta * unit * self.units[0], least_pivot: epsilon / 8.0 }
    }

    /// Multiplies `v` by all the vectors of a small form that has no P, one at a time.
    pub fn transform_small(&self, mut v: MatMut<T>) {
        let (n, mut workspace) = (v.rows(), None);
        let t = by_columns::<T, { SMALL_ORDER * MAX_ROWS }>(&mut workspace, self.problem.t, 0..n);
        for block in blocks_upwards(t, 0..n) {
            let (mut x, mut y) = ([C64::ZERO; SMALL_ORDER], [C64::ZERO; SMALL_ORDER]);
            let (x, y, diagonal) = (&mut x[..block.end], &mut y[..n], Diagonal { first: 0, t, p: None });
            self.solve_rows(x, block.start, self.root(block.clone()), diagonal, |_| ());
            let unit = to_unit(largest_of(x));
            for (col, weight) in x.iter().map(|&entry| entry * unit).enumerate() {
                y.iter_mut().zip(v.as_ref().col(col).iter()).for_each(|(sum, entry)| *sum += times(weight, entry));
            }
            let (inverse, mut vector) = (largest_of(y).max(f64::MIN_POSITIVE).recip(), v.col_range(block));
            (0..n).for_each(|row| write(&mut vector, row, y[row] * inverse));
        }
    }

    /// Solves for the rows of `diagonal` in the vector of `block`, which hold their right-hand sides.
    fn substitute(&self, mut vector: MatMut<T>, block: Range<usize>, root: Root, diagonal: Diagonal<T>) {
        let (first, mut x) = (diagonal.first, [C64::ZERO; MAX_ROWS]);
        let len = diagonal.t.rows().min(block.end - first);
        (0..len).for_each(|row| x[row] = read(vector.as_ref(), first + row));
        self.solve_rows(&mut x[..len], block.start, root, diagonal, |factor| {
            vector.row_range(first + len..vector.rows()).update(|_, _, entry| T::narrowed(entry.widened() * factor));
        });
        (0..len).for_each(|row| write(&mut vector, first + row, x[row]));
    }

    /// The same in `x`, for the block that starts at `own`. If `x` has to shrink, `shrink_rest` gets the factor.
    #[inline(always)]
    fn solve_rows(
        &self,
        x: &mut [C64],
        own: usize,
        root: Root,
        diagonal: Diagonal<T>,
        mut shrink_rest: impl FnMut(f64),
    ) {
        let (Diagonal { first, t, p }, least, len) = (diagonal, root.least_pivot, x.len());
        let mut shrink = |x: &mut [C64], factor: f64| {
            x.iter_mut().for_each(|entry| *entry *= factor);
            shrink_rest(factor);
        };
        for Range { start: at, end } in blocks_upwards(t, 0..len) {
            let last = end - 1;
            let entry = |row: usize, col: usize| match p {
                Some(p) => root.entry(t.get(row, col), p.get(row, col)),
                None if row == col => t.get(row, col).widened() - root.alpha,
                None => t.get(row, col).widened(),
            };
            let square = || [at, last].map(|row| [entry(row, at), entry(row, last)]);
            if first + at == own {
                [x[at], x[last]] = if at == last { [C64::ONE; 2] } else { null_vector(square()) };
            } else {
                let system =
                    if at == last { Shifted::single(entry(at, at), least) } else { Shifted::pair(square(), least) };
                let size = x[at].abs1().max(x[last].abs1());
                if size * (64.0 / f64::MAX) > system.least_pivot {
                    shrink(x, size.recip() / 64.0);
                }
                [x[at], x[last]] = system.solve([x[at], x[last]]);
            }
            let size = x[at].abs1().max(x[last].abs1());
            if size > self.bound {
                shrink(x, size.recip());
                shrink(x, self.bound.min(1.0));
            }
            for col in at..end {
                let (solved, column) = (x[col], above(t, at, col));
                match p {
                    None => x.iter_mut().zip(column).for_each(|(rest, &t)| *rest -= times(solved, t)),
                    Some(p) => (x.iter_mut().zip(column).zip(above(p, at, col)))
                        .for_each(|((rest, &t), &p)| *rest -= solved * root.entry(t, p)),
                }
            }
        }
    }
}

impl Root {
    #[inline(always)]
    fn entry<T: Scalar>(self, t: T, p: T) -> C64 {
        t.widened() * self.beta - times(self.alpha, p)
    }

    /// Turns -T·x into the right-hand side, given P·x.
    fn combine<T: Scalar>(self, mut sides: MatMut<T>, products: MatRef<T>) {
        for row in 0..sides.rows() {
            let side = read(sides.as_ref(), row) * self.beta + read(products, row) * self.alpha;
            write(&mut sides, row, side);
        }
    }
}

#[inline(always)]
fn times<T: Scalar>(x: C64, entry: T) -> C64 {
    if T::IS_COMPLEX { x * entry.widened() } else { x * entry.re().to_f64() }
}

/// An entry of a vector that has one column, or a real and an imaginary one.
#[inline(always)]
fn read<T: Scalar>(vector: MatRef<T>, row: usize) -> C64 {
    let first = vector.get(row, 0).widened();
    if vector.cols() == 2 { C64::new(first.re, vector.get(row, 1).re().to_f64()) } else { first }
}

#[inline(always)]
fn write<T: Scalar>(vector: &mut MatMut<T>, row: usize, value: C64) {
    vector[(row, 0)] = T::narrowed(value);
    if vector.cols() == 2 {
        vector[(row, 1)] = T::narrowed(value.im.into());
    }
}

#[inline(always)]
fn above<'a, T: Scalar>(a: MatRef<'a, T>, row: usize, col: usize) -> &'a [T] {
    a.col(col).range(0..row).stored_slice().unwrap_or_default()
}

#[inline(always)]
fn largest_of(x: &[C64]) -> f64 {
    x.iter().fold(0.0, |most, entry| larger(most, entry.abs1()))
}

/// A diagonal block of a Schur form, where it is if its columns are stored as they stand.
#[inline(always)]
fn by_columns<'r, T: Scalar, const LEN: usize>(
    workspace: &'r mut Option<[T; LEN]>,
    t: MatRef<'r, T>,
    rows: Range<usize>,
) -> MatRef<'r, T> {
    if t.row_stride() == 1 && !t.is_conjugated() {
        return t.block(rows.clone(), rows);
    }
    copy_diagonal(on_first_use(workspace), t, rows, true)
}

/// Clearing a workspace takes longer than solving a small problem that does not need it.
fn on_first_use<T: Scalar, const LEN: usize>(workspace: &mut Option<[T; LEN]>) -> &mut [T] {
    workspace.get_or_insert_with(|| [T::ZERO; LEN])
}

/// A diagonal block of `a`, with zeros below its form.
fn copy_diagonal<'r, T: Scalar>(
    workspace: &'r mut [T],
    a: MatRef<T>,
    rows: Range<usize>,
    has_pairs: bool,
) -> MatRef<'r, T> {
    let (a, mut copy) =
        (a.block(rows.clone(), rows.clone()), MatMut::from_columns(workspace, rows.len(), rows.len(), MAX_ROWS));
    for col in 0..rows.len() {
        let stored = col + 1 + usize::from(has_pairs && joins(a, col + 1));
        copy.col(col).update(|row, _| if row < stored { a.get(row, col) } else { T::ZERO });
    }
    copy.into_ref()
}

/// Of a singular block, from its larger row. The second entry is imaginary, which keeps the real vectors a triangle.
fn null_vector(block: [[C64; 2]; 2]) -> [C64; 2] {
    let [upper, lower] = block.map(|row| row[0].abs1().max(row[1].abs1()));
    let [x, y] = block[usize::from(lower > upper)];
    if x.abs1() > y.abs1() {
        return [-y.divide(x) * C64::I, C64::I];
    }
    let second = if x == C64::ZERO { x } else { -x.divide(y) };
    match second.abs() {
        0.0 => [C64::ONE, C64::ZERO],
        // The first entry is positive, as in the reference, whose signs programs have come to expect.
        modulus => [second.conj() / modulus * C64::I, C64::new(0.0, modulus)].map(|x| x * 1f64.copysign(second.im)),
    }
}

/// A diagonal block of β·T - α·P, factored with complete pivoting. Pivots that are too small are raised.
struct Shifted {
    inverses: [C64; 2],
    /// The entries below and beside the first pivot, divided by it. A block of order 1 has none.
    ratios: Option<[C64; 2]>,
    /// The first pivot's row and column.
    place: [usize; 2],
    least_pivot: f64,
}

impl Shifted {
    #[inline]
    fn single(entry: C64, least: f64) -> Self {
        let size = entry.abs1();
        let inverse = if size < least { least.recip().into() } else { entry.reciprocal() };
        Self { inverses: [inverse; 2], ratios: None, place: [0, 0], least_pivot: size.max(least) }
    }

    #[inline]
    fn pair(block: [[C64; 2]; 2], least: f64) -> Self {
        let sizes = block.map(|row| row.map(C64::abs1));
        let row = usize::from(sizes[1][0].max(sizes[1][1]) > sizes[0][0].max(sizes[0][1]));
        let col = usize::from(sizes[row][1] > sizes[row][0]);
        let first = Self::single(block[row][col], least);
        let [below, beside] = [block[1 - row][col], block[row][1 - col]].map(|entry| entry * first.inverses[0]);
        let second = Self::single(block[1 - row][1 - col] - below * block[row][1 - col], least);
        let (inverses, least_pivot) =
            ([first.inverses[0], second.inverses[0]], first.least_pivot.min(second.least_pivot));
        Self { inverses, ratios: Some([below, beside]), place: [row, col], least_pivot }
    }

    /// A block of order 1 takes and gives its number twice.
    #[inline]
    fn solve(&self, sides: [C64; 2]) -> [C64; 2] {
        let [row, col] = self.place;
        let Some([below, beside]) = self.ratios else { return [sides[0] * self.inverses[0]; 2] };
        let second = (sides[1 - row] - below * sides[row]) * self.inverses[1];
        let first = sides[row] * self.inverses[0] - beside * second;
        if col == 0 { [first, second] } else { [second, first] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conjugate_pair_has_the_signs_of_the_reference() {
        for (b, c, expected) in [
            (-1.0, 1.0, [1.0, -1.0]),
            (1.0, -1.0, [1.0, 1.0]),
            (-4.0, 1.0, [1.0, -0.5]),
            (-1.0, 4.0, [-0.5, 1.0]),
            (1.0, -4.0, [0.5, 1.0]),
        ] {
            let shift = -C64::I * f64::sqrt(-b * c);
            assert_eq!(null_vector([[shift, b.into()], [c.into(), shift]]), [expected[0].into(), C64::I * expected[1]]);
        }
    }
}
