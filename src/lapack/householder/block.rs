//! Several reflectors as one, H = I - V·T·Vᴴ.

use std::ops::Range;

use crate::context::Ctx;
use crate::dispatch::{gemm, gemm_triangle, trmm};
use crate::lapack::triangular::{invert, triangle_times_adjoint};
use crate::machine::scratch;
use crate::matrix::{Diag, MatMut, MatRef, Scalar, Side, Triangular, Uplo};

/// Reflectors are applied to at most this many columns at once, which bounds the workspace.
pub(super) const MAX_COLS: usize = 4096;

/// The order of the reflectors in their product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// H₁·H₂···, as from QR: V starts with a unit lower triangle, and T is upper.
    Forward,
    /// ···H₂·H₁, as from QL: V ends with a unit upper triangle, and T is lower.
    Backward,
}

impl Direction {
    /// V's triangle, and its other rows.
    fn split<T: Scalar>(self, v: MatRef<T>) -> (Triangular<T>, MatRef<T>) {
        if self == Self::Forward {
            let (triangle, rest) = v.split_at_row(v.cols());
            (triangle.unit_lower(), rest)
        } else {
            let (rest, triangle) = v.split_at_row(v.rows() - v.cols());
            (triangle.triangle(Uplo::Upper, Diag::Unit), rest)
        }
    }

    /// Where `range` lies among `len` rows or reflectors, if it counts from the end at which the longest reflector starts.
    #[inline(always)]
    pub(super) fn span(self, range: Range<usize>, len: usize) -> Range<usize> {
        if self == Self::Forward { range } else { len - range.end..len - range.start }
    }

    /// Which of `order` rows of a column of T lie off the diagonal.
    fn off_diagonal(self, col: usize, order: usize) -> Range<usize> {
        if self == Self::Forward { 0..col } else { col + 1..order }
    }

    fn factor_uplo(self) -> Uplo {
        if self == Self::Forward { Uplo::Upper } else { Uplo::Lower }
    }
}

/// Puts T into one triangle of `t`.
pub fn form_factor<T: Scalar>(ctx: Ctx, mut t: MatMut<T>, v: MatRef<T>, tau: &[T], direction: Direction) {
    let (order, uplo, (v1, v2)) = (tau.len(), direction.factor_uplo(), direction.split(v));
    for col in 0..order {
        direction.off_diagonal(col, order).for_each(|row| t[(row, col)] = v1.matrix.get(col, row).conj());
        t[(col, col)] = T::ONE;
    }
    triangle_times_adjoint(ctx, if uplo == Uplo::Upper { t.reborrow() } else { t.reborrow().reverse() }, Uplo::Upper);
    gemm_triangle(ctx, t.reborrow(), uplo, T::ONE, v2.adjoint(), v2, T::ONE);
    factor_from_products(ctx, t, tau, direction);
}

/// Turns one triangle of Vᴴ·V into T.
///
/// Going forward, T = D·(I + S·D)⁻¹, where D holds the taus and S is the part of Vᴴ·V above the diagonal.
fn factor_from_products<T: Scalar>(ctx: Ctx, mut t: MatMut<T>, tau: &[T], direction: Direction) {
    let off_diagonal = |col: usize| direction.off_diagonal(col, tau.len());
    for col in 0..tau.len() {
        t.col(col).range(off_diagonal(col)).update(|_, product| product * tau[col]);
    }
    invert(ctx, t.reborrow(), direction.factor_uplo(), Diag::Unit);
    for col in 0..tau.len() {
        let tau_of_row = &tau[off_diagonal(col)];
        t.col(col).range(off_diagonal(col)).update(|row, entry| tau_of_row[row] * entry);
        t[(col, col)] = tau[col];
    }
}

#[derive(Clone, Copy)]
pub struct BlockReflector<'a, T> {
    /// V's unit triangle, unless it is the identity.
    v1: Option<Triangular<'a, T>>,
    /// V's rows at the other end. Any between the two are zero.
    v2: MatRef<'a, T>,
    t: Triangular<'a, T>,
    starts_with_triangle: bool,
}

impl<'a, T: Scalar> BlockReflector<'a, T> {
    pub fn new(v: MatRef<'a, T>, t: MatRef<'a, T>, direction: Direction) -> Self {
        let ((v1, v2), t) = (direction.split(v), t.triangle(direction.factor_uplo(), Diag::NonUnit));
        Self { v1: Some(v1), v2, t, starts_with_triangle: direction == Direction::Forward }
    }

    /// ···H₂·H₁, for a V that starts with the identity and ends with `tails`, as from RZ. T is formed in `t`.
    pub fn of_tails(ctx: Ctx, tails: MatRef<'a, T>, tau: &[T], mut t: MatMut<'a, T>) -> Self {
        gemm_triangle(ctx, t.reborrow(), Uplo::Lower, T::ONE, tails.adjoint(), tails, T::ZERO);
        factor_from_products(ctx, t.reborrow(), tau, Direction::Backward);
        Self { v1: None, v2: tails, t: t.into_ref().lower(), starts_with_triangle: true }
    }

    pub fn adjoint_if(self, adjoint: bool) -> Self {
        Self { t: if adjoint { self.t.adjoint() } else { self.t }, ..self }
    }

    pub fn transpose(self) -> Self {
        Self { v1: self.v1.map(|v1| v1.conj_if(true)), v2: self.v2.conj_if(true), t: self.t.transpose(), ..self }
    }

    /// C := H·C. `spare` has a row for each reflector, in case there is no scratch memory.
    pub fn apply(self, ctx: Ctx, c: MatMut<T>, spare: MatMut<T>) {
        let order = self.t.order();
        let mut buffer = scratch::<T>(order * c.cols().min(MAX_COLS));
        match buffer.as_deref_mut() {
            Some(workspace) => {
                let work = work_like(c.as_ref(), workspace, order);
                self.apply_shared(ctx, c, work);
            }
            None => self.apply_shared(ctx, c, spare),
        }
    }

    /// C := H·C, with a row of `work` for each reflector.
    pub fn apply_shared(self, ctx: Ctx, c: MatMut<T>, work: MatMut<T>) {
        share_columns(ctx, c, work, self.t.order(), |ctx, c, work| self.apply_with(ctx, c, work));
    }

    /// C := H·C, where `work` has the size of Vᴴ·C.
    pub(super) fn apply_with(self, ctx: Ctx, c: MatMut<T>, mut work: MatMut<T>) {
        let (c1, c2) = if self.starts_with_triangle {
            let gap = c.rows() - self.t.order() - self.v2.rows();
            let (c1, rest) = c.split_at_row(self.t.order());
            (c1, rest.split_at_row(gap).1)
        } else {
            let (c2, c1) = c.split_at_row(self.v2.rows());
            (c1, c2)
        };
        ctx.isa().copy(work.reborrow(), c1.as_ref());
        times_triangle(ctx, self.v1.map(Triangular::adjoint), work.reborrow());
        gemm(ctx, work.reborrow(), T::ONE, self.v2.adjoint(), c2.as_ref(), T::ONE);
        trmm(ctx, Side::Left, T::ONE, self.t, work.reborrow());
        gemm(ctx, c2, -T::ONE, self.v2, work.as_ref(), T::ONE);
        times_triangle(ctx, self.v1, work.reborrow());
        subtract(ctx, c1, work.as_ref());
    }

    /// C := H·C, as if the rows of C beside V's triangle were zero. They are the workspace.
    pub(super) fn apply_to_lower_rows(self, ctx: Ctx, mut c1: MatMut<T>, c2: MatMut<T>) {
        gemm(ctx, c1.reborrow(), T::ONE, self.v2.adjoint(), c2.as_ref(), T::ZERO);
        trmm(ctx, Side::Left, -T::ONE, self.t, c1.reborrow());
        gemm(ctx, c2, T::ONE, self.v2, c1.as_ref(), T::ONE);
        times_triangle(ctx, self.v1, c1);
    }
}

/// B := A·B, where no A stands for the identity.
fn times_triangle<T: Scalar>(ctx: Ctx, a: Option<Triangular<T>>, b: MatMut<T>) {
    if let Some(a) = a {
        trmm(ctx, Side::Left, T::ONE, a, b);
    }
}

/// `workspace` as a matrix of `rows` rows that is stored as `c` is, which spares the products a transposition.
pub fn work_like<'a, T: Scalar>(c: MatRef<T>, workspace: &'a mut [T], rows: usize) -> MatMut<'a, T> {
    let cols = workspace.len() / rows;
    if c.row_stride() == 1 {
        MatMut::from_columns(workspace, rows, cols, rows)
    } else {
        MatMut::from_columns(workspace, cols, rows, cols).transpose()
    }
}

/// Calls `apply` on matching columns of `c` and `work`, for the work of `count` reflectors.
///
/// Columns are independent. If there are too few to share, the threads are passed on to the products.
pub(super) fn share_columns<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    mut work: MatMut<T>,
    count: usize,
    apply: impl Fn(Ctx, MatMut<T>, MatMut<T>) + Sync,
) {
    for c in c.col_chunks(work.cols().max(1)) {
        let ctx = ctx.for_flops::<T>(2.0 * c.rows() as f64 * c.cols() as f64 * count as f64);
        let work = work.col_range(0..c.cols());
        if ctx.threads() == 1 || c.cols() < ctx.threads() * ctx.parameters().reflectors.thread_cols {
            apply(ctx, c, work);
            continue;
        }
        let tile = ctx.isa().tile::<T>();
        let granule = if c.as_ref().row_stride() == 1 { tile.cols } else { tile.rows };
        let width = c.cols().div_ceil(ctx.threads()).next_multiple_of(granule);
        ctx.for_each(c.col_chunks(width).zip(work.col_chunks(width)), |(c, work)| apply(ctx.sequential(), c, work));
    }
}

/// A -= B
fn subtract<T: Scalar>(ctx: Ctx, a: MatMut<T>, b: MatRef<T>) {
    let (mut a, b) = if a.as_ref().row_stride() == 1 { (a, b) } else { (a.transpose(), b.transpose()) };
    (0..a.cols()).for_each(|col| ctx.isa().axpy(a.col(col), -T::ONE, b.col(col)));
}
