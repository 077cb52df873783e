//! Triangular solves in rectangular full packed (RFP) storage, which folds a triangle into a rectangle.

use crate::context::Ctx;
use crate::dispatch::{gemm, trsm};
use crate::machine::scratch;
use crate::matrix::{Diag, MatMut, MatRef, Scalar, Side, Triangular, Uplo};

/// Up to this order a triangle is unfolded and solved in one call, so that RFP and full storage give the same bits.
const LARGEST_UNFOLDED: usize = 128;

/// A triangle as its two diagonal blocks and the block that couples them.
#[derive(Clone, Copy)]
pub struct Folded<'a, T> {
    first: Triangular<'a, T>,
    coupling: MatRef<'a, T>,
    second: Triangular<'a, T>,
}

impl<'a, T: Scalar> Folded<'a, T> {
    /// `data` holds the rectangle by columns, or its adjoint.
    pub fn new(data: &'a [T], is_adjoint: bool, order: usize, uplo: Uplo, diag: Diag) -> Self {
        let (small, large) = (order / 2, order.div_ceil(2));
        let rows = 2 * small + 1;
        let rectangle = match is_adjoint {
            true => MatRef::from_columns(data, large, rows, large.max(1)).adjoint(),
            false => MatRef::from_columns(data, rows, large, rows),
        };
        let square = |row, col, size| rectangle.block(row..row + size, col..col + size);
        // The larger block and the coupling lie as they would in full storage; the other block is folded over.
        let (first, coupling, second) = match uplo {
            Uplo::Lower => {
                let top = rows - order;
                (
                    square(top, 0, large),
                    rectangle.row_range(top + large..rows),
                    square(0, large - small, small).adjoint(),
                )
            }
            Uplo::Upper => {
                (square(small + 1, 0, small).adjoint(), rectangle.row_range(0..small), square(small, 0, large))
            }
        };
        Self { first: first.triangle(uplo, diag), coupling, second: second.triangle(uplo, diag) }
    }

    fn order(self) -> usize {
        self.first.order() + self.second.order()
    }

    fn transpose(self) -> Self {
        Self { first: self.first.transpose(), coupling: self.coupling.transpose(), second: self.second.transpose() }
    }

    fn adjoint(self) -> Self {
        Self { first: self.first.adjoint(), coupling: self.coupling.adjoint(), second: self.second.adjoint() }
    }

    fn unfold(self, workspace: &mut [T]) -> Triangular<'_, T> {
        let (order, split, Triangular { uplo, diag, .. }) = (self.order(), self.first.order(), self.first);
        let (mut a11, a12, a21, mut a22) = MatMut::from_columns(workspace, order, order, order).split_at(split, split);
        a11.copy_from(self.first.matrix);
        a22.copy_from(self.second.matrix);
        if uplo == Uplo::Lower { a21 } else { a12 }.copy_from(self.coupling);
        MatRef::from_columns(workspace, order, order, order).triangle(uplo, diag)
    }

    /// B := alpha·op(A)⁻¹·B or B := alpha·B·op(A)⁻¹, where op is nothing or the adjoint.
    pub fn solve(self, ctx: Ctx, side: Side, adjoint: bool, alpha: T, b: MatMut<T>) {
        let order = self.order();
        if b.is_empty() {
            return;
        }
        if order <= LARGEST_UNFOLDED
            && let Some(mut workspace) = scratch(order * order)
        {
            let a = self.unfold(&mut workspace);
            return trsm(ctx, side, alpha, if adjoint { a.adjoint() } else { a }, b);
        }
        if adjoint { self.adjoint() } else { self }.solve_by_blocks(ctx, side, alpha, b);
    }

    fn solve_by_blocks(self, ctx: Ctx, side: Side, alpha: T, mut b: MatMut<T>) {
        if alpha == T::ZERO {
            return b.fill(T::ZERO);
        }
        let (a, b) = if side == Side::Left { (self, b) } else { (self.transpose(), b.transpose()) };
        let (b1, b2) = b.split_at_row(a.first.order());
        let (a_early, mut early, a_late, mut late) =
            if a.first.uplo == Uplo::Lower { (a.first, b1, a.second, b2) } else { (a.second, b2, a.first, b1) };
        trsm(ctx, Side::Left, alpha, a_early, early.reborrow());
        gemm(ctx, late.reborrow(), -T::ONE, a.coupling, early.as_ref(), alpha);
        trsm(ctx, Side::Left, T::ONE, a_late, late);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Matrix, Real};
    use crate::testing::{Random, assert_close, contexts, dense, for_each_scalar, product};

    /// Each stored number is ten times its row plus its column.
    #[test]
    fn the_rectangle_unfolds_as_lapack_lays_it_out() {
        for (order, uplo, stored) in [
            (3, Uplo::Lower, vec![0, 10, 20, 22, 11, 21]),
            (3, Uplo::Upper, vec![1, 11, 0, 2, 12, 22]),
            (4, Uplo::Lower, vec![22, 0, 10, 20, 30, 32, 33, 11, 21, 31]),
            (4, Uplo::Upper, vec![2, 12, 22, 0, 1, 3, 13, 23, 33, 11]),
        ] {
            let (data, mut workspace) = (Vec::from_iter(stored.into_iter().map(f64::from)), [0.0; 16]);
            let got = dense(Folded::new(&data, false, order, uplo, Diag::NonUnit).unfold(&mut workspace));
            let entry = |i, j| if uplo.contains(i, j) { (10 * i + j) as f64 } else { 0.0 };
            assert_close(got.as_ref(), Matrix::from_fn(order, order, entry).as_ref(), 0, (order, uplo));
        }
    }

    #[test]
    fn small_and_large_triangles_solve_in_every_variant() {
        for_each_scalar!(check_solves());
    }

    fn check_solves<T: Scalar>() {
        let (ctx, mut random) = (contexts()[0].ctx(), Random::new(7));
        for order in [1, 2, 9, LARGEST_UNFOLDED + 1, LARGEST_UNFOLDED + 2].repeat(12) {
            // A triangle of nearly equal entries is well conditioned.
            let noise = T::Real::from_f64(0.2 / order as f64);
            let data = Vec::from_iter((0..order * (order + 1) / 2).map(|_| T::ONE + random.scalar::<T>().scale(noise)));
            let (uplo, diag) = (random.pick(&[Uplo::Lower, Uplo::Upper]), random.pick(&[Diag::Unit, Diag::NonUnit]));
            let (side, adjoint) = (random.pick(&[Side::Left, Side::Right]), random.flip());
            let (folded, mut workspace) =
                (Folded::new(&data, random.flip(), order, uplo, diag), vec![T::ZERO; order * order]);
            let a = dense(if adjoint { folded.adjoint() } else { folded }.unfold(&mut workspace));
            let b = if side == Side::Left { random.matrix::<T>(order, 3) } else { random.matrix(3, order) };
            let (mut x, alpha) = (Matrix::copy_of(b.as_ref()), random.scalar());
            folded.solve(ctx, side, adjoint, alpha, x.as_mut());
            let back =
                if side == Side::Left { product(a.as_ref(), x.as_ref()) } else { product(x.as_ref(), a.as_ref()) };
            let scaled = Matrix::from_fn(b.as_ref().rows(), b.as_ref().cols(), |i, j| alpha * b.as_ref().get(i, j));
            assert_close(back.as_ref(), scaled.as_ref(), order, (order, uplo, diag, side, adjoint));
        }
    }
}
