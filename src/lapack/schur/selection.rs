//! Which eigenvectors of a Schur form are wanted, and the columns and scale that each gets.

use super::{blocks_upwards, joins};
use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Real, Scalar};
use std::ops::Range;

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
    pub(super) fn wanted_in(self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        blocks_upwards(self.t, range).filter(move |block| match self.selection {
            Selection::Transformed => true,
            Selection::Chosen(is_chosen) => is_chosen(block.start),
        })
    }

    pub(super) fn count_in(self, range: Range<usize>) -> usize {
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

pub fn larger<R: Real>(most: R, size: R) -> R {
    if size > most { size } else { most }
}
