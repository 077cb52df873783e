//! The dense steps: one panel of a front is factored, and the later ones are updated.

use std::ops::{Add, Range};
use std::sync::atomic::AtomicIsize;

use super::Kind;
use crate::blas::level3::{multiply, trsm};
use crate::context::Ctx;
use crate::factor::{cholesky, lu};
use crate::kernel::Update;
use crate::lapack::Indices;
use crate::lapack::ldl::{self, Pivoting};
use crate::machine::zeroed;
use crate::matrix::{MatMut, MatRef, Part, Real, Scalar, Side, Symmetry, Uplo, VecMut, VecRef};
use crate::sparse::Error;

/// The rows that a thread takes at once. The bits do not depend on the threads, since this does not.
const SHARED_ROWS: usize = 768;

/// Some columns of a front, from their first diagonal entry down. Under LU, the same rows follow, transposed.
pub struct Panel<'a, T> {
    pub cols: Range<usize>,
    pub height: usize,
    pub values: &'a mut [T],
}

impl<T: Scalar> Panel<'_, T> {
    /// A column of the front, from its diagonal down.
    #[inline]
    pub fn column(&mut self, side: usize, col: usize) -> &mut [T] {
        let local = col - self.cols.start;
        &mut self.values[(side * self.cols.len() + local) * self.height..][local..self.height]
    }

    fn sides(&mut self) -> impl Iterator<Item = MatMut<'_, T>> {
        let (height, width) = (self.height, self.cols.len());
        self.values.chunks_mut(height * width).map(move |side| MatMut::from_columns(side, height, width, height))
    }
}

/// What the pivots were like.
#[derive(Clone, Copy, Default)]
pub struct Pivots {
    pub perturbed: usize,
    pub negative: usize,
    /// The largest multiplier.
    pub growth: f64,
}

impl Add for Pivots {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            perturbed: self.perturbed + other.perturbed,
            negative: self.negative + other.negative,
            growth: self.growth.max(other.growth),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Sharing<'a> {
    pub ctx: Ctx<'a>,
    pub is_shared: bool,
}

impl Sharing<'_> {
    pub fn for_each<Part: Send>(self, parts: impl IntoIterator<Item = Part>, work: impl Fn(Part) + Sync) {
        if self.is_shared { self.ctx.share(parts, work) } else { parts.into_iter().for_each(work) }
    }
}

/// Runs of about equal height, and the first row of each.
fn strips<T: Scalar>(a: MatMut<'_, T>) -> impl Iterator<Item = (usize, MatMut<'_, T>)> {
    let height = a.rows().div_ceil(a.rows().div_ceil(SHARED_ROWS).max(1)).next_multiple_of(48).max(1);
    (0..).step_by(height).zip(a.row_chunks(height))
}

fn exchange_columns<T: Scalar>(a: &mut MatMut<T>, exchanges: &[u32]) {
    for (col, &other) in exchanges.iter().enumerate().filter(|&(col, &other)| col != other as usize) {
        (0..a.rows()).for_each(|row| a.swap((row, col), (row, other as usize)));
    }
}

#[derive(Clone, Copy)]
pub struct Eliminator<'a> {
    pub sharing: Sharing<'a>,
    pub kind: Kind,
    pub least_pivot: f64,
}

impl Eliminator<'_> {
    /// `exchanges` and `beside` have an element for each column of the panel.
    pub fn eliminate<T: Scalar>(
        self,
        panel: &mut Panel<T>,
        later: &mut [Panel<T>],
        exchanges: &mut [u32],
        beside: &mut [T],
    ) -> Result<Pivots, Error> {
        let (ctx, width, end) = (self.sharing.ctx, panel.cols.len(), panel.cols.end);
        let mut sides = panel.sides().map(|side| side.split_at_row(width));
        let ((mut corner, mut below), mut pivots) = (sides.next().unwrap(), Pivots::default());
        match self.kind {
            Kind::Cholesky => {
                cholesky(ctx, corner.reborrow()).map_err(|minor| Error::NotPositive(minor.order - 1))?;
                let adjoint = corner.as_ref().lower().adjoint();
                self.sharing
                    .for_each(strips(below.reborrow()), |(_, rows)| trsm(ctx, Side::Right, T::ONE, adjoint, rows));
                self.update(later, end, &[[below.as_ref(), below.as_ref().conj_if(true)]]);
                return Ok(pivots);
            }
            Kind::Ldl(symmetry) => {
                pivots = self.factor_corner(corner.reborrow(), symmetry, exchanges, beside);
                let (is_hermitian, corner) = (symmetry == Symmetry::Hermitian, corner.as_ref());
                let mut workspace = zeroed::<T>(below.rows() * width)?;
                let mut undivided = MatMut::from_columns(&mut workspace, below.rows(), width, below.rows());
                self.sharing.for_each(
                    strips(below.reborrow()).zip(strips(undivided.reborrow())),
                    |((_, mut l), (_, mut ld))| {
                        exchange_columns(&mut l, exchanges);
                        trsm(
                            ctx,
                            Side::Right,
                            T::ONE,
                            corner.unit_lower().transpose().conj_if(is_hermitian),
                            l.reborrow(),
                        );
                        ctx.isa().copy(ld.reborrow(), l.as_ref());
                        for col in 0..width {
                            let (inverse, ld) = (corner.get(col, col), ld.as_ref());
                            l.col(col).update(|_, value| value * inverse);
                            if beside[col] != T::ZERO {
                                l.col(col).update(|row, value| value + ld.get(row, col + 1) * beside[col]);
                            } else if col > 0 && beside[col - 1] != T::ZERO {
                                l.col(col).update(|row, value| {
                                    value + ld.get(row, col - 1) * beside[col - 1].conj_if(is_hermitian)
                                });
                            }
                        }
                    },
                );
                self.update(later, end, &[[below.as_ref(), undivided.as_ref().conj_if(is_hermitian)]]);
            }
            Kind::Lu => {
                let (mirrored, mut right) = sides.next().unwrap();
                (1..width).for_each(|col| corner.col(col).range(0..col).update(|row, _| mirrored[(col, row)]));
                lu(ctx, corner.reborrow(), exchanges);
                (0..width).for_each(|col| pivots.perturbed += self.enlarge(&mut corner[(col, col)]));
                let corner = corner.as_ref();
                self.sharing.for_each(
                    strips(below.reborrow()).zip(strips(right.reborrow())),
                    |((_, l), (_, mut u))| {
                        trsm(ctx, Side::Right, T::ONE, corner.upper(), l);
                        exchange_columns(&mut u, exchanges);
                        trsm(ctx, Side::Right, T::ONE, corner.unit_lower().transpose(), u);
                    },
                );
                self.update(later, end, &[[below.as_ref(), right.as_ref()], [right.as_ref(), below.as_ref()]]);
            }
        }
        drop(sides);
        let multipliers = (0..width)
            .map(|col| &panel.values[col * panel.height..][width..panel.height])
            .filter(|column| !column.is_empty());
        pivots.growth =
            multipliers.fold(0.0, |most, column| ctx.isa().largest_part(VecRef::from_slice(column)).to_f64().max(most));
        Ok(pivots)
    }

    /// Makes a pivot at least `least_pivot` in size, and says how many that changed.
    fn enlarge<T: Scalar>(self, pivot: &mut T) -> usize {
        let least = T::Real::from_f64(self.least_pivot);
        let is_tiny = pivot.abs1() < least;
        if is_tiny {
            *pivot = T::from_real(if pivot.re() < T::Real::ZERO { -least } else { least });
        }
        is_tiny.into()
    }

    /// Leaves L under the diagonal of D⁻¹. Rook pivoting bounds L, so enlarging a pivot afterwards changes A as little.
    fn factor_corner<T: Scalar>(
        self,
        mut corner: MatMut<T>,
        symmetry: Symmetry,
        exchanges: &mut [u32],
        beside: &mut [T],
    ) -> Pivots {
        let (ctx, width, mut found) = (self.sharing.ctx, corner.rows(), Pivots::default());
        let indices: Vec<AtomicIsize> = (0..width).map(|_| 0.into()).collect();
        let record = ldl::Pivots::new(&indices[..], width, Uplo::Lower, Pivoting::Rook);
        // A zero pivot is enlarged below.
        let _ = ldl::factor(ctx, corner.reborrow(), symmetry, record);
        ldl::separate(ctx, corner.reborrow(), record, VecMut::from_slice(beside));
        exchanges
            .iter_mut()
            .enumerate()
            .for_each(|(col, other)| *other = Indices::get(&indices[..], col).unsigned_abs() as u32 - 1);
        let mut col = 0;
        while col < width {
            if beside[col] == T::ZERO {
                found.perturbed += self.enlarge(&mut corner[(col, col)]);
                found.negative += usize::from(corner[(col, col)].re() < T::Real::ZERO);
                corner[(col, col)] = T::ONE.divide(corner[(col, col)]);
                col += 1;
                continue;
            }
            // The entry beside the diagonal is the largest of such a block, whose eigenvalues thus differ in sign.
            found.perturbed += 2 * self.enlarge(&mut beside[col]);
            found.negative += 1;
            let [first, second, under] = [corner[(col, col)], corner[(col + 1, col + 1)], beside[col]];
            let determinant = first * second - under * under.conj_if(symmetry == Symmetry::Hermitian);
            [corner[(col, col)], corner[(col + 1, col + 1)], beside[col]] =
                [second, first, -under].map(|entry| entry.divide(determinant));
            col += 2;
        }
        found
    }

    /// Takes from each side of the `later` panels its first factor times the transpose of its second.
    ///
    /// The factors start at the front's row `top`.
    fn update<T: Scalar>(self, later: &mut [Panel<T>], top: usize, factors: &[[MatRef<T>; 2]]) {
        let parts = later.iter_mut().flat_map(|panel| {
            let cols = panel.cols.start - top..panel.cols.end - top;
            panel.sides().zip(factors).flat_map(move |(side, &[left, right])| {
                let (first, right) = (cols.start, right.row_range(cols.clone()).transpose());
                strips(side).map(move |(row, strip)| {
                    (row, left.row_range(first + row..first + row + strip.rows()), right, strip)
                })
            })
        });
        self.sharing.for_each(parts, |(row, left, right, strip)| {
            let update = Update { alpha: -T::ONE, beta: T::ONE, part: Part::triangle(Uplo::Lower) };
            multiply(self.sharing.ctx, strip, update.seen_from(row, 0), left, right);
        });
    }
}
