//! Eigenvectors of a Schur form, or of a generalized one, by back substitution on many at once.
//!
//! The vectors differ only in the scalars of β·T - α·P, so all but its diagonal blocks is matrix products.

use std::ops::Range;

use super::substitution::{MAX_ROWS, Solver};
use super::{blocks_upwards, joins};
use crate::context::Ctx;
use crate::dispatch::{gemm, trmm};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Real, Scalar, Side};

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
    /// The triangular matrix of the pencil T - λ·P, if it is not the identity.
    pub p: Option<MatRef<'a, T>>,
    pub selection: Selection<'a>,
}

impl<T: Scalar> Eigenvectors<'_, T> {
    /// How many columns they fill.
    pub fn count(self) -> usize {
        self.count_in(0..self.t.rows())
    }

    /// Those with T·x = λ·P·x. `spare` has two columns' worth of room, in case there is no scratch memory.
    pub fn right(self, ctx: Ctx, v: MatMut<T>, spare: &mut [T]) {
        self.fill(ctx, v, spare);
    }

    fn fill(self, ctx: Ctx, mut v: MatMut<T>, spare: &mut [T]) {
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

    /// Those with yᴴ·T = λ·yᴴ·P. Read backwards, they are right vectors of the adjoints read backwards.
    pub fn left(self, ctx: Ctx, v: MatMut<T>, spare: &mut [T]) {
        let (t, p, n) = (self.t.adjoint().reverse(), self.p.map(|p| p.adjoint().reverse()), self.t.rows());
        let Selection::Chosen(is_chosen) = self.selection else {
            return Self { t, p, ..self }.right(ctx, v.reverse_cols(), spare);
        };
        let is_chosen = |first: usize| is_chosen(n - 1 - first - usize::from(joins(t, first + 1)));
        Eigenvectors { t, p, selection: Selection::Chosen(&is_chosen) }.right(ctx, v.reverse(), spare);
    }

    pub(super) fn wanted_in(self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        blocks_upwards(self.t, range).filter(move |block| match self.selection {
            Selection::Transformed => true,
            Selection::Chosen(is_chosen) => is_chosen(block.start),
        })
    }

    fn count_in(self, range: Range<usize>) -> usize {
        self.wanted_in(range).map(|block| block.len()).sum()
    }

    /// The columns of `x` that belong to each wanted block of `range`, from last to first.
    pub(super) fn vectors_in<'x>(
        self,
        range: Range<usize>,
        x: MatMut<'x, T>,
    ) -> impl Iterator<Item = (MatMut<'x, T>, Range<usize>)> {
        let mut rest = x.reverse_cols();
        self.wanted_in(range).map(move |block| (rest.take_cols(block.len()).reverse_cols(), block))
    }

    /// Cuts `range` into pieces of at most `most` indices, which must be 2 or more, without cutting a block.
    pub(super) fn pieces_upwards(self, mut range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = range.end.saturating_sub(most).max(range.start);
            let start = start + usize::from(start > range.start && joins(self.t, start));
            (!range.is_empty()).then(|| start..std::mem::replace(&mut range.end, start))
        })
    }
}

/// Scales a vector of one or two columns so that its largest |re| + |im| is 1.
pub fn normalise<T: Scalar>(ctx: Ctx, mut x: MatMut<T>) {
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
