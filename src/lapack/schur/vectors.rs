//! Eigenvectors of a Schur form, by back substitution on many at once.
//!
//! Only the diagonal blocks of T - λ·I differ from one vector to the next, so the rest is matrix products.

use std::ops::Range;

use super::{blocks_upwards, joins, least_size, pair};
use crate::blas::level3;
use crate::context::Ctx;
use crate::dispatch::{gemm, trmm};
use crate::lapack::norms::largest_part;
use crate::machine::scratch;
use crate::matrix::{C64, MatMut, MatRef, Real, Scalar, Side};

/// The most rows that are solved between two products.
const MAX_ROWS: usize = 24;

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// All of them, multiplied by the matrix that they replace.
    Transformed,
    /// Those of the blocks whose first index passes the test, side by side.
    Chosen(&'a (dyn Fn(usize) -> bool + Sync)),
}

/// The eigenvectors of `t`. A real matrix's pair has two columns: the real and the imaginary part for its first root.
///
/// The largest entry of each has |re| + |im| = 1.
#[derive(Clone, Copy)]
pub struct Eigenvectors<'a, T> {
    pub t: MatRef<'a, T>,
    pub selection: Selection<'a>,
}

impl<T: Scalar> Eigenvectors<'_, T> {
    /// How many columns they fill.
    pub fn count(self) -> usize {
        self.count_in(0..self.t.rows())
    }

    /// Those with T·x = λ·x. `spare` has two columns' worth of room, in case there is no scratch memory.
    pub fn right(self, ctx: Ctx, mut v: MatMut<T>, spare: &mut [T]) {
        let n = self.t.rows();
        let height = ctx.parameters().schur.vector_rows.min(MAX_ROWS);
        let width = (height * 8 * ctx.threads()).min(n).max(2);
        let mut buffer = (n * width > spare.len()).then(|| scratch::<T>(n * width)).flatten();
        let room = buffer.as_deref_mut().unwrap_or(spare);
        let (solver, width) = (Solver::new(ctx, self, height), width.min(room.len() / n.max(1)));
        let mut filled = v.cols();
        for panel in self.pieces_upwards(0..n, width) {
            let (count, end) = (self.count_in(panel.clone()), panel.end);
            let mut x = MatMut::from_columns(room, end, count, end);
            let mut rest = x.reborrow().reverse_cols();
            let strips = self.pieces_upwards(panel.clone(), 2 * height);
            let strips = strips.map(|strip| (rest.take_cols(self.count_in(strip.clone())).reverse_cols(), strip));
            let shared = ctx.for_flops::<T>(4.0 * end as f64 * end as f64 * count as f64);
            shared.for_each(strips, |(x, strip)| solver.solve(ctx.sequential(), x, strip));
            filled -= count;
            let (earlier, mut own) = v.col_range(0..filled + count).split_at_col(filled);
            if let Selection::Transformed = self.selection {
                let (above, triangle) = x.as_ref().split_at_row(panel.start);
                trmm(ctx, Side::Right, T::ONE, triangle.upper(), own.reborrow());
                gemm(ctx, own.reborrow(), T::ONE, earlier.as_ref(), above, T::ONE);
                self.vectors_in(panel, own).for_each(|(vector, _)| normalise(ctx, vector));
            } else {
                ctx.isa().copy(own.row_range(0..end), x.as_ref());
                own.row_range(end..n).fill(T::ZERO);
            }
        }
    }

    /// Those with yᴴ·T = λ·yᴴ. Read backwards, they are right vectors of Tᴴ read backwards.
    pub fn left(self, ctx: Ctx, v: MatMut<T>, spare: &mut [T]) {
        let (t, n) = (self.t.adjoint().reverse(), self.t.rows());
        let Selection::Chosen(is_chosen) = self.selection else {
            return Self { t, ..self }.right(ctx, v.reverse_cols(), spare);
        };
        let is_chosen = |first: usize| is_chosen(n - 1 - first - usize::from(joins(t, first + 1)));
        Eigenvectors { t, selection: Selection::Chosen(&is_chosen) }.right(ctx, v.reverse(), spare);
    }

    fn wanted_in(self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        blocks_upwards(self.t, range).filter(move |block| match self.selection {
            Selection::Transformed => true,
            Selection::Chosen(is_chosen) => is_chosen(block.start),
        })
    }

    fn count_in(self, range: Range<usize>) -> usize {
        self.wanted_in(range).map(|block| block.len()).sum()
    }

    /// The columns of `x` that belong to each wanted block of `range`, from last to first.
    fn vectors_in<'x>(
        self,
        range: Range<usize>,
        x: MatMut<'x, T>,
    ) -> impl Iterator<Item = (MatMut<'x, T>, Range<usize>)> {
        let mut rest = x.reverse_cols();
        self.wanted_in(range).map(move |block| (rest.take_cols(block.len()).reverse_cols(), block))
    }

    /// Cuts `range` into pieces of at most `most` indices, which must be 2 or more, without cutting a block.
    fn pieces_upwards(self, mut range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = range.end.saturating_sub(most).max(range.start);
            let start = start + usize::from(start > range.start && joins(self.t, start));
            (!range.is_empty()).then(|| start..std::mem::replace(&mut range.end, start))
        })
    }
}

/// Scales a vector of one or two columns so that its largest |re| + |im| is 1.
fn normalise<T: Scalar>(ctx: Ctx, mut x: MatMut<T>) {
    let [first, last] = [0, x.cols() - 1].map(|col| x.as_ref().col(col));
    let largest = match (x.cols(), first.stored_slice().zip(last.stored_slice())) {
        (2, Some((re, im))) => {
            re.iter().zip(im).fold(T::Real::ZERO, |most, (re, im)| larger(most, re.abs1() + im.abs1()))
        }
        (2, None) => {
            first.iter().zip(last.iter()).fold(T::Real::ZERO, |most, (re, im)| larger(most, re.abs1() + im.abs1()))
        }
        _ => first.iter().fold(T::Real::ZERO, |most, entry| larger(most, entry.abs1())),
    };
    if largest > T::Real::ZERO && largest != T::Real::ONE {
        let inverse = T::Real::ONE / largest.max(T::Real::MIN_POSITIVE);
        (0..x.cols()).for_each(|col| ctx.isa().scale_parts(x.col(col), T::from_parts(inverse, inverse)));
    }
}

fn larger<R: Real>(most: R, size: R) -> R {
    if size > most { size } else { most }
}

struct Solver<'a, T> {
    problem: Eigenvectors<'a, T>,
    height: usize,
    /// No sum of products of T with entries up to this size overflows.
    bound: f64,
    least_pivot: f64,
}

impl<'a, T: Scalar> Solver<'a, T> {
    fn new(ctx: Ctx, problem: Eigenvectors<'a, T>, height: usize) -> Self {
        let (t, n) = (problem.t, problem.t.rows());
        // Only the stored triangle may be read, and that is quick along the stored columns.
        let stored = if t.row_stride() == 1 { t } else { t.reverse().transpose() };
        let sizes = (0..n)
            .map(|col| largest_part(ctx, stored.block(0..col + 1 + usize::from(joins(stored, col + 1)), col..col + 1)));
        let bound = T::Real::MAX / sizes.fold(T::Real::ONE, Real::max);
        Self {
            problem,
            height,
            bound: bound.to_f64() / (16 * n) as f64,
            least_pivot: least_size::<T::Real>(n).to_f64(),
        }
    }

    /// Fills `x` with the wanted vectors of the blocks in `strip`.
    fn solve(&self, ctx: Ctx, mut x: MatMut<T>, strip: Range<usize>) {
        let (t, mut room) = (self.problem.t, [T::ZERO; MAX_ROWS * MAX_ROWS]);
        if x.cols() == 0 {
            return;
        }
        x.row_range(strip.end..x.rows()).fill(T::ZERO);
        let mut x = x.row_range(0..strip.end);
        for rows in self.problem.pieces_upwards(0..strip.end, self.height) {
            let (unknown, known) = x.row_range(rows.start..strip.end).split_at_row(rows.len());
            level3::gemm(ctx, unknown, -T::ONE, t.block(rows.clone(), rows.end..strip.end), known.as_ref(), T::ZERO);
            let mut diagonal = MatMut::from_columns(&mut room, rows.len(), rows.len(), MAX_ROWS);
            for col in 0..rows.len() {
                let stored = col + 1 + usize::from(joins(t, rows.start + col + 1));
                let entry = |row| if row < stored { t.get(rows.start + row, rows.start + col) } else { T::ZERO };
                diagonal.col(col).update(|row, _| entry(row));
            }
            for (vector, block) in
                self.problem.vectors_in(strip.clone(), x.reborrow()).filter(|(_, block)| block.end > rows.start)
            {
                self.substitute(vector, block, diagonal.as_ref(), rows.clone());
            }
        }
        self.problem.vectors_in(strip, x).for_each(|(vector, _)| normalise(ctx, vector));
    }

    /// Solves for some `rows` of the vector of `block`, which hold their right-hand sides. `t` is their part of T.
    fn substitute(&self, mut vector: MatMut<T>, block: Range<usize>, t: MatRef<T>, rows: Range<usize>) {
        let (whole, is_pair) = (self.problem.t, block.len() == 2);
        let spread = if is_pair { pair::spread(whole, block.start).to_f64() } else { 0.0 };
        let value = whole.get(block.start, block.start).widened() + C64::new(0.0, spread);
        let least = (value.abs1() * T::Real::EPSILON.to_f64()).max(self.least_pivot);
        let (len, mut x) = (rows.len().min(block.end - rows.start), [C64::ZERO; MAX_ROWS]);
        for row in 0..len {
            let imaginary = if is_pair { vector[(rows.start + row, 1)].re().to_f64() } else { 0.0 };
            x[row] = vector[(rows.start + row, 0)].widened() + C64::new(0.0, imaginary);
        }
        let mut shrink = |x: &mut [C64; MAX_ROWS], factor: f64| {
            x.iter_mut().for_each(|entry| *entry *= factor);
            vector.row_range(rows.end..vector.rows()).update(|_, _, entry| T::narrowed(entry.widened() * factor));
        };
        for Range { start: at, end } in blocks_upwards(t, 0..len) {
            let (entry, last) = (|row: usize, col: usize| t.get(at + row, at + col).widened(), end - 1);
            if rows.start + at == block.start {
                // The block's own vector, with a real first entry and an imaginary second.
                (x[at], x[last]) = match is_pair.then(|| [entry(0, 1).re, entry(1, 0).re]) {
                    None => (C64::ONE, C64::ONE),
                    Some([above, below]) if above.abs() >= below.abs() => (C64::ONE, C64::new(0.0, spread / above)),
                    Some([_, below]) => ((-spread / below).into(), C64::I),
                };
            } else {
                let system = match end - at {
                    1 => Shifted::single(entry(0, 0) - value, least),
                    _ => Shifted::pair([[entry(0, 0) - value, entry(0, 1)], [entry(1, 0), entry(1, 1) - value]], least),
                };
                let size = x[at].abs1().max(x[last].abs1());
                if size * (64.0 / f64::MAX) > system.least_pivot {
                    shrink(&mut x, size.recip());
                }
                [x[at], x[last]] = system.solve([x[at], x[last]]);
            }
            let size = x[at].abs1().max(x[last].abs1());
            if size > self.bound {
                shrink(&mut x, self.bound.min(1.0) / size);
            }
            for col in at..end {
                let (solved, column) = (x[col], t.col(col).range(0..at).stored_slice().unwrap_or_default());
                for (rest, &entry) in x.iter_mut().zip(column) {
                    *rest -= if T::IS_COMPLEX { solved * entry.widened() } else { solved * entry.re().to_f64() };
                }
            }
        }
        for row in 0..len {
            vector[(rows.start + row, 0)] = T::narrowed(x[row]);
            if is_pair {
                vector[(rows.start + row, 1)] = T::narrowed(x[row].im.into());
            }
        }
    }
}

/// A diagonal block of T - λ·I, factored with complete pivoting. Pivots that are too small are raised.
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
        let inverse = match size {
            _ if size < least => least.recip().into(),
            1e-150..1e150 => entry.conj() * entry.abs2().recip(),
            _ => C64::ONE.divide(entry),
        };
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
