//! Products with a symmetric or Hermitian result or operand.

use super::blocked::MAX_PACKED_BYTES;
use super::compact::compact_stride;
use super::thin::{as_rank_update, is_rank_update};
use super::{gemm, gemm_triangle, scale, tile_aligned_half};
use crate::blas::level2::symv;
use crate::context::Ctx;
use crate::kernel::{StackBuffer, Update};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Part, Scalar, Side, Symmetry, Uplo};

/// C := alpha·A·Aᵀ + beta·C, or with Aᴴ, in one triangle.
#[inline(always)]
pub fn rank_k<T: Scalar>(ctx: Ctx, c: MatMut<T>, uplo: Uplo, symmetry: Symmetry, alpha: T, a: MatRef<T>, beta: T) {
    let is_zero = a.cols() == 0 || alpha == T::ZERO;
    keeping_symmetry(
        c,
        symmetry,
        is_zero,
        beta,
        #[inline(always)]
        |c| triangle_in_any_order(ctx, c, uplo, alpha, a, symmetry.mirror(a), beta),
    );
}

/// As `gemm_triangle` for a square C, but sums of one or two terms may be a rank update.
#[inline(always)]
fn triangle_in_any_order<T: Scalar>(
    ctx: Ctx,
    mut c: MatMut<T>,
    uplo: Uplo,
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
) {
    if is_rank_update(ctx, c.as_ref(), Some(uplo), beta, a) {
        return as_rank_update(ctx, c.reborrow(), Some(uplo), alpha, a.afresh(), b.afresh());
    }
    gemm_triangle(ctx, c, uplo, alpha, a, b, beta);
}

/// C := alpha·A·Bᵀ + alpha·B·Aᵀ + beta·C, or alpha·A·Bᴴ + conj(alpha)·B·Aᴴ + beta·C, in one triangle.
#[allow(clippy::too_many_arguments)]
pub fn rank_2k<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    uplo: Uplo,
    symmetry: Symmetry,
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
) {
    let (order, is_zero) = (c.rows(), a.cols() == 0 || alpha == T::ZERO);
    keeping_symmetry(c, symmetry, is_zero, beta, |mut c| {
        // One square has the arithmetic of two triangles, without their tiles that the diagonal crosses.
        let limits = &ctx.parameters().syr2k;
        let suits_square = order <= limits.square_order || (order <= limits.deep_square_order && order <= 2 * a.cols());
        if suits_square
            && order > 0
            && !is_zero
            && let Some(mut workspace) = scratch::<T>(order * order)
        {
            let mut square = MatMut::from_columns(&mut workspace, order, order, order);
            gemm(ctx, square.reborrow(), alpha, a, symmetry.mirror(b), T::ZERO);
            return add_with_mirror(c, uplo, symmetry, &workspace, beta);
        }
        // With short sums, a second pass over C takes longer than a copy of A and B.
        let (depth, mirrored_alpha) = (a.cols(), alpha.conj_if(symmetry == Symmetry::Hermitian));
        if depth <= limits.joined_depth.min(order / 8)
            && !is_zero
            && alpha == mirrored_alpha
            && 3 * order * depth * size_of::<T>() <= MAX_PACKED_BYTES
            && let Some(mut workspace) = scratch::<T>(3 * depth * compact_stride::<T>(order))
        {
            // The first two thirds of [A B A], times the mirror of the last two.
            let mut joined = MatMut::from_columns(&mut workspace, order, 3 * depth, compact_stride::<T>(order));
            let parts = joined.reborrow().col_chunks(depth).zip([a, b, a]);
            ctx.for_bytes(6 * order * depth * size_of::<T>()).for_each(parts, |(to, from)| ctx.isa().copy(to, from));
            let [left, right] = [0, depth].map(|first| joined.as_ref().col_range(first..first + 2 * depth));
            return triangle_in_any_order(ctx, c, uplo, alpha, left, symmetry.mirror(right), beta);
        }
        gemm_triangle(ctx, c.reborrow(), uplo, alpha, a, symmetry.mirror(b), beta);
        gemm_triangle(ctx, c, uplo, mirrored_alpha, b, symmetry.mirror(a), T::ONE);
    });
}

/// C := P + Pᵀ + beta·C, or with Pᴴ, in one triangle, where `square` holds the columns of P.
#[inline]
fn add_with_mirror<T: Scalar>(mut c: MatMut<T>, uplo: Uplo, symmetry: Symmetry, square: &[T], beta: T) {
    let (order, update) = (c.rows(), Update::new(T::ONE, beta));
    for col in 0..order {
        for row in Part::triangle(uplo).rows_in_any(col..col + 1, order) {
            let mirrored = square[row * order + col].conj_if(symmetry == Symmetry::Hermitian);
            update.add(square[col * order + row] + mirrored, &mut c[(row, col)]);
        }
    }
}

/// A Hermitian diagonal's imaginary parts are ignored on entry and zero on exit, unless nothing is to be done.
#[inline(always)]
fn keeping_symmetry<T: Scalar>(
    mut c: MatMut<T>,
    symmetry: Symmetry,
    adds_zero: bool,
    beta: T,
    update: impl FnOnce(MatMut<T>),
) {
    let is_kept_real = T::IS_COMPLEX && symmetry == Symmetry::Hermitian && !(adds_zero && beta == T::ONE);
    let make_real = |c: &mut MatMut<T>| (0..c.rows()).for_each(|i| c[(i, i)] = T::from_real(c[(i, i)].re()));
    if is_kept_real && beta != T::ZERO {
        make_real(&mut c);
    }
    update(c.reborrow());
    if is_kept_real {
        make_real(&mut c);
    }
}

/// C := alpha·A·B + beta·C, or alpha·B·A + beta·C, where one triangle of `a` gives all of A.
#[inline(always)]
#[allow(clippy::too_many_arguments)]
pub fn symm<T: Scalar>(
    ctx: Ctx,
    mut c: MatMut<T>,
    side: Side,
    symmetry: Symmetry,
    alpha: T,
    a: MatRef<T>,
    uplo: Uplo,
    b: MatRef<T>,
    beta: T,
) {
    if c.is_empty() || alpha == T::ZERO {
        return scale(c.reborrow(), Part::ALL, beta);
    }
    let (mut c, a, uplo, b) = if side == Side::Left {
        (c, a, uplo, b)
    } else {
        (c.transpose(), a.transpose(), uplo.flipped(), b.transpose())
    };
    let lower = if uplo == Uplo::Lower { a } else { symmetry.mirror(a) };
    let product = SymmetricProduct { symmetry, alpha };
    if c.rows() <= FEW.min(ctx.parameters().symm.leaf) && ctx.is_tiny::<T>([c.rows(), c.rows(), c.cols()]) {
        product.apply_on_stack(ctx.sequential(), c.reborrow(), lower.afresh(), b.afresh(), beta);
    } else {
        product.apply_on_threads(ctx, c.reborrow(), lower.afresh(), b.afresh(), beta);
    }
}

/// Diagonal blocks up to this order are written out element by element.
const FEW: usize = 24;
/// Larger ones, up to this order, are transposed whole, and then get their stored triangle back.
const CORNER: usize = 32;

struct SymmetricProduct<T> {
    symmetry: Symmetry,
    alpha: T,
}

impl<T: Scalar> SymmetricProduct<T> {
    /// Threads take columns of their own if there are enough.
    #[inline(never)]
    fn apply_on_threads(&self, ctx: Ctx, c: MatMut<T>, lower: MatRef<T>, b: MatRef<T>, beta: T) {
        if c.cols() == 1 && c.rows() > FEW {
            return symv(ctx, c.into_col(0), self.alpha, (lower, Uplo::Lower, self.symmetry), b.col(0), beta);
        }
        if ctx.is_tiny::<T>([c.rows(), c.rows(), c.cols()]) {
            return self.apply(ctx.sequential(), c, lower, b, beta);
        }
        let threads = ctx.for_flops::<T>(2.0 * (c.rows() as f64 + 4.0).powi(2) * (c.cols() as f64 + 2.0)).threads();
        // Each thread writes out all of A for itself, which fewer columns repay if A is small.
        let least_cols = ctx.parameters().symm.thread_cols.min(c.rows().max(FEW) / 3);
        if threads > 1 && c.cols() >= threads * least_cols {
            let width = c.cols().div_ceil(threads).next_multiple_of(ctx.isa().tile::<T>().rows);
            ctx.for_each(c.col_chunks(width).enumerate(), |(index, c)| {
                let b = b.col_range(index * width..index * width + c.cols());
                self.apply(ctx.sequential(), c, lower, b, beta);
            });
        } else {
            self.apply(ctx.with_threads(threads), c, lower, b, beta);
        }
    }

    /// Off-diagonal blocks are general matrices; diagonal blocks are halved until it is cheap to write them out whole.
    fn apply(&self, ctx: Ctx, c: MatMut<T>, lower: MatRef<T>, b: MatRef<T>, beta: T) {
        let (order, limits) = (lower.rows(), &ctx.parameters().symm);
        // A large team would spend more time on meeting than on the small blocks near the diagonal.
        // But of three or five threads, too many would wait for the smaller half.
        let halves_well = ctx.threads() > 5 || ctx.threads().is_multiple_of(2);
        // Writing a block out takes as long as multiplying it by a few columns. If one thread wrote it for a team, the
        // others would wait for it, and then fetch it from that thread's cache.
        let repaid = if halves_well { 0 } else { limits.leaf_per_col * c.cols() };
        if order <= limits.leaf.min(repaid.max(FEW)) {
            if order <= FEW {
                return self.apply_on_stack(ctx, c, lower, b, beta);
            }
            if let Some(mut workspace) = scratch::<T>(order * compact_stride::<T>(order)) {
                let whole = MatMut::from_columns(&mut workspace, order, order, compact_stride::<T>(order));
                // In C's layout, so that the product need not transpose it.
                let mut whole = if c.as_ref().row_stride() == 1 { whole } else { whole.transpose() };
                self.write_out(ctx, whole.reborrow(), lower);
                return gemm(ctx, c, self.alpha, whole.as_ref(), b, beta);
            }
        }
        let half = tile_aligned_half::<T>(ctx, order);
        let ((a11, _, a21, a22), (b1, b2), (mut c1, mut c2)) =
            (lower.split_at(half, half), b.split_at_row(half), c.split_at_row(half));
        let mut top = |ctx| {
            self.apply(ctx, c1.reborrow(), a11, b1, beta);
            gemm(ctx, c1.reborrow(), self.alpha, self.symmetry.mirror(a21), b2, T::ONE);
        };
        let mut bottom = |ctx| {
            gemm(ctx, c2.reborrow(), self.alpha, a21, b1, beta);
            self.apply(ctx, c2.reborrow(), a22, b2, T::ONE);
        };
        if halves_well {
            ctx.join(top, bottom);
        } else {
            top(ctx);
            bottom(ctx);
        }
    }

    #[inline(never)]
    fn apply_on_stack(&self, ctx: Ctx, c: MatMut<T>, lower: MatRef<T>, b: MatRef<T>, beta: T) {
        let mut stack = StackBuffer::uninit();
        let whole = ctx.isa().written_out(lower, self.symmetry == Symmetry::Hermitian, stack.workspace());
        let whole = whole.expect("a few columns fit the stack");
        gemm(ctx, c, self.alpha, whole, b, beta);
    }

    fn write_out(&self, ctx: Ctx, mut whole: MatMut<T>, lower: MatRef<T>) {
        let (order, is_hermitian) = (lower.rows(), self.symmetry == Symmetry::Hermitian);
        if order > CORNER {
            for first in (0..order).step_by(CORNER) {
                let end = order.min(first + CORNER);
                let below = lower.block(end..order, first..end);
                ctx.isa().copy(whole.block(end..order, first..end), below);
                ctx.isa().copy(whole.block(first..end, end..order), self.symmetry.mirror(below));
                self.write_out(ctx, whole.block(first..end, first..end), lower.block(first..end, first..end));
            }
            return;
        }
        let (mut whole, lower, uplo) = match whole.as_ref().row_stride() {
            1 => (whole, lower, Uplo::Lower),
            _ => (whole.transpose(), lower.transpose(), Uplo::Upper),
        };
        let (stored, uplo) =
            if lower.row_stride() == 1 { (lower, uplo) } else { (self.symmetry.mirror(lower), uplo.flipped()) };
        ctx.isa().copy(whole.reborrow(), self.symmetry.mirror(stored));
        for col in 0..order {
            let rows = Part::triangle(uplo).rows_in_any(col..col + 1, order);
            ctx.isa().copy_vector(whole.col(col).range(rows.clone()), stored.col(col).range(rows));
            if T::IS_COMPLEX && is_hermitian {
                whole[(col, col)] = T::from_real(stored.get(col, col).re());
            }
        }
    }
}
