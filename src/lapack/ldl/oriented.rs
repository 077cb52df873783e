//! BLAS calls on views that may all be reversed.
//!
//! The kernels are fast only going up through memory. Reversing every operand changes no result, so
//! these calls turn reversed views the right way round again.

use crate::blas::{level1, level2};
use crate::context::Ctx;
use crate::dispatch;
use crate::kernel::vector::{BandMut, Conventions, Outer};
use crate::matrix::{MatMut, MatRef, Scalar, Side, Triangular, Uplo, VecMut, VecRef, first_largest};

/// Vectors up to this length are searched without a kernel.
const SHORT_SEARCH: usize = 16;

#[derive(Clone, Copy)]
pub struct Oriented<'a> {
    pub ctx: Ctx<'a>,
    pub is_reversed: bool,
}

/// Reverses each of the named views, if `$oriented` says so.
macro_rules! turn {
    ($oriented:ident: $($view:ident),+) => {
        $(let $view = if $oriented.is_reversed { $view.reverse() } else { $view };)+
    };
}

impl Oriented<'_> {
    pub fn sequential(self) -> Self {
        Self { ctx: self.ctx.sequential(), ..self }
    }

    /// `workspace` as a matrix that runs the same way as the others.
    pub fn matrix<T: Scalar>(self, workspace: &mut [T], rows: usize, cols: usize) -> MatMut<'_, T> {
        self.matrix_with_stride(workspace, rows, cols, padded::<T>(rows))
    }

    #[inline(always)]
    pub fn matrix_with_stride<T: Scalar>(
        self,
        workspace: &mut [T],
        rows: usize,
        cols: usize,
        stride: usize,
    ) -> MatMut<'_, T> {
        let matrix = MatMut::from_columns(workspace, rows, cols, stride);
        turn!(self: matrix);
        matrix
    }

    /// The workspace that such a matrix takes.
    pub fn workspace_len<T: Scalar>(rows: usize, cols: usize) -> usize {
        padded::<T>(rows) * cols
    }

    /// y := x
    #[inline]
    pub fn copy<T: Scalar>(self, y: VecMut<T>, x: VecRef<T>) {
        turn!(self: y, x);
        self.ctx.isa().copy_vector(y, x);
    }

    /// y := alpha·x
    #[inline]
    pub fn scale_into<T: Scalar>(self, y: VecMut<T>, alpha: T, x: VecRef<T>) {
        turn!(self: y, x);
        self.ctx.isa().scale_into(y, alpha, Some(x));
    }

    /// Replaces each pair (xᵢ, yᵢ) of two contiguous vectors by `map` of (uᵢ, vᵢ).
    #[inline]
    pub fn map_pairs<T: Scalar>(self, [x, y]: [VecMut<T>; 2], [u, v]: [VecRef<T>; 2], map: impl Fn([T; 2]) -> [T; 2]) {
        turn!(self: x, y, u, v);
        let (mut x, mut y) = (x, y);
        let outputs = x.as_slice().zip(y.as_slice()).expect("contiguous outputs");
        let inputs = u.stored_slice().zip(v.stored_slice()).expect("contiguous inputs");
        for ((x, y), (&u, &v)) in outputs.0.iter_mut().zip(outputs.1).zip(inputs.0.iter().zip(inputs.1)) {
            [*x, *y] = map([u, v]);
        }
    }

    /// y += alpha·x
    #[inline]
    pub fn axpy<T: Scalar>(self, y: VecMut<T>, alpha: T, x: VecRef<T>) {
        turn!(self: y, x);
        level1::axpy(self.ctx, y, alpha, x);
    }

    #[inline]
    pub fn dot<T: Scalar>(self, x: VecRef<T>, y: VecRef<T>) -> T {
        turn!(self: x, y);
        level1::dot(self.ctx, x, y)
    }

    /// The index and size of the largest entry. Of equals, the first in memory wins, as in LAPACK.
    #[inline(always)]
    pub fn largest<T: Scalar>(self, x: VecRef<T>) -> (usize, T::Real) {
        if x.is_empty() {
            return (0, T::Real::ZERO);
        }
        turn!(self: x);
        let index =
            if x.len() <= SHORT_SEARCH { first_largest(x.iter()) } else { level1::iamax(self.ctx.sequential(), x) };
        (if self.is_reversed { x.len() - 1 - index } else { index }, x.get(index).abs1())
    }

    /// y -= A·x
    #[inline]
    pub fn subtract_gemv<T: Scalar>(self, y: VecMut<T>, a: MatRef<T>, x: VecRef<T>) {
        turn!(self: y, a, x);
        level2::gemv(self.ctx, y, -T::ONE, a, x, T::ONE);
    }

    /// C -= A·B
    pub fn subtract_gemm<T: Scalar>(self, c: MatMut<T>, a: MatRef<T>, b: MatRef<T>) {
        turn!(self: c, a, b);
        dispatch::gemm(self.ctx, c, -T::ONE, a, b, T::ONE);
    }

    /// C -= A·B, in the lower triangle of a square C.
    pub fn subtract_lower<T: Scalar>(self, c: MatMut<T>, a: MatRef<T>, b: MatRef<T>) {
        turn!(self: c, a, b);
        dispatch::gemm_triangle(self.ctx, c, self.lower(), -T::ONE, a, b, T::ONE);
    }

    /// C -= X·Yᵀ, in the lower triangle of a small square C, where X and Y have `RANK` columns.
    #[inline]
    pub fn subtract_outer<T: Scalar, const RANK: usize>(self, c: MatMut<T>, x: MatRef<T>, y: MatRef<T>) {
        turn!(self: c, x, y);
        let terms = std::array::from_fn(|col| Outer { alpha: -T::ONE, x: x.col(col), y: y.col(col) });
        self.ctx.isa().add_outer::<T, RANK>(BandMut::triangle(c, self.lower()), terms, Conventions::level_2(false));
    }

    /// Where the lower triangle is, once a view has been turned.
    fn lower(self) -> Uplo {
        if self.is_reversed { Uplo::Upper } else { Uplo::Lower }
    }

    /// B := A⁻¹·B
    pub fn solve<T: Scalar>(self, a: Triangular<T>, b: MatMut<T>) {
        turn!(self: b);
        dispatch::trsm(self.ctx, Side::Left, T::ONE, self.turned(a), b);
    }

    /// B := A·B
    pub fn multiply<T: Scalar>(self, a: Triangular<T>, b: MatMut<T>) {
        turn!(self: b);
        dispatch::trmm(self.ctx, Side::Left, T::ONE, self.turned(a), b);
    }

    fn turned<T: Scalar>(self, a: Triangular<'_, T>) -> Triangular<'_, T> {
        if self.is_reversed { a.matrix.reverse().triangle(a.uplo.flipped(), a.diag) } else { a }
    }
}

/// An odd number of cache lines: columns stay aligned, and a row spreads over all the sets of a cache.
fn padded<T>(rows: usize) -> usize {
    let line = 64 / size_of::<T>();
    (rows.div_ceil(line) | 1) * line
}
