//! Solves, products and inverses with triangles.
//!
//! All multiply from the left; a transposed view gives the other side. Only `trsm` uses square tiles. The others write
//! rows of B that they have read, so each strip of B is one tile, which its tasks update in turn.

use std::ops::Range;

use super::blocks;
use super::builder::{Builder, COLS, ROWS};
use super::view::{Triangle, View};
use crate::device::{Factor, Form};
use crate::matrix::Diag::{NonUnit, Unit};
use crate::matrix::Uplo::{Lower, Upper};
use crate::matrix::{C64, Side, Symmetry, Uplo};
use crate::tuning::Shape;

const ONE: C64 = C64::ONE;

/// `[A, B]`: B = α op(A)⁻¹ B, or the same from the right.
pub fn trsm(p: &mut Builder, [m, n, order]: Shape, alpha: C64, factor: Factor) {
    let (a, b) = (p.squares(Form::Plain, order, order, Some(factor.uplo)), p.squares(Form::Plain, m, n, None));
    let (a, b) = from_the_left(factor, a, b);
    solve(p, alpha, a, b);
}

/// `[A, B]`: B = α op(A) B, or the same from the right.
pub fn trmm(p: &mut Builder, [m, n, order]: Shape, alpha: C64, factor: Factor) {
    let (a, b) = (p.triangle_strips(order, factor.uplo), p.strips(m, n, factor.side == Side::Right));
    let (a, b) = from_the_left(factor, a, b);
    sweep(p, a, b, a.uplo == Upper, |p, Step { own, before, after, by_rows, .. }, b| {
        let (rows, corner) = (b.row_range(own.clone()), a.corner(own.clone()));
        if by_rows {
            p.trmm(alpha, corner, rows);
            p.gemm(alpha, [a.view.block(own, after.clone()), b.row_range(after)], ONE, rows, None);
        } else {
            p.gemm(alpha, [a.view.block(before.clone(), own), rows], ONE, b.row_range(before), None);
            p.trmm(alpha, corner, rows);
        }
    });
}

/// `[LU, B]`: B = op(L U)⁻¹ B.
pub fn lu_solve(p: &mut Builder, order: usize, sides: usize, form: Form) {
    let (a, b) = (p.strips(order, order, false), p.strips(order, sides, false));
    let [l, u] = [a.triangle(Lower, Unit), a.triangle(Upper, NonUnit)].map(|factor| factor.in_form(form));
    if form == Form::Plain { [l, u] } else { [u, l] }.into_iter().for_each(|factor| solve(p, ONE, factor, b));
}

/// `[factor, B]`: B = A⁻¹ B, from A's Cholesky factor.
pub fn cholesky_solve(p: &mut Builder, order: usize, sides: usize, uplo: Uplo) {
    let factor = p.triangle_strips(order, uplo);
    solve_with_cholesky(p, as_lower(factor, uplo), sides);
}

pub(super) fn solve_with_cholesky(p: &mut Builder, l: View, sides: usize) {
    let (b, l) = (p.strips(l.rows(), sides, false), l.triangle(Lower, NonUnit));
    [l, l.in_form(Form::Adjoint)].into_iter().for_each(|factor| solve(p, ONE, factor, b));
}

/// `[LU, X]`: the identity in X becomes U⁻¹ L⁻¹. It solves X L U = I, which keeps that residual small, as LAPACK does.
pub fn lu_inverse(p: &mut Builder, order: usize) {
    let [a, x] = [false, true].map(|across| p.strips(order, order, across).transpose_if(true));
    for (index, cols) in blocks(order, p.tiling.tile) {
        let nonzero = cols.start..order;
        solve_strip(p, index, ONE, a.triangle(Lower, NonUnit).corner(nonzero.clone()), x.block(nonzero, cols));
    }
    solve(p, ONE, a.triangle(Upper, Unit), x);
}

/// `[factor, W, A]`: the identity in W becomes the factor's inverse, and a triangle of A becomes Wᴴ W, or W Wᴴ.
pub fn cholesky_inverse(p: &mut Builder, order: usize, uplo: Uplo) {
    let (l, w) = (p.triangle_strips(order, uplo), p.declare(p.strip_grid((order, order), uplo == Lower, None), true));
    let [l, w, a] = [l, w, p.triangle_strips(order, uplo)].map(|view| as_lower(view, uplo));
    let steps = blocks(order, p.tiling.tile);
    for (index, rows) in steps.clone().rev() {
        let (upper, nonzero) = (l.adjoint().triangle(Upper, NonUnit), 0..rows.end);
        solve_strip(p, 0, ONE, upper.corner(nonzero.clone()), w.block(rows.clone(), nonzero).adjoint());
        // The last rows of W reach every entry of A.
        let (w, beta) = (w.row_range(rows.clone()), if rows.end == order { C64::ZERO } else { ONE });
        for (_, cols) in steps.clone().take(index + 1) {
            let (own, below) = (w.col_range(cols.clone()), cols.end..rows.end);
            p.rank_k((Symmetry::Hermitian, Lower), ONE, own.adjoint(), beta, a.block(cols.clone(), cols.clone()));
            p.gemm(ONE, [w.col_range(below.clone()).adjoint(), own], beta, a.block(below, cols), None);
        }
    }
}

/// L, from the array that holds L or Lᴴ.
pub(super) fn as_lower(factor: View, uplo: Uplo) -> View {
    if uplo == Lower { factor } else { factor.adjoint() }
}

fn from_the_left(Factor { side, uplo, form, diag }: Factor, a: View, b: View) -> (Triangle, View) {
    let turn = if side == Side::Right { Form::Transposed } else { Form::Plain };
    (a.triangle(uplo, diag).in_form(form).in_form(turn), b.in_form(turn))
}

/// B = α A⁻¹ B
pub(super) fn solve(p: &mut Builder, alpha: C64, a: Triangle, b: View) {
    solve_strip(p, 0, alpha, a, b);
}

/// The same for a B that starts `delay` strips from the left, and so is less urgent.
fn solve_strip(p: &mut Builder, delay: usize, alpha: C64, a: Triangle, b: View) {
    let is_forward = a.uplo == Lower;
    sweep(p, a, b, is_forward, |p, Step { own, before, after, by_rows }, b| {
        let (rows, scale) = (b.row_range(own.clone()), if before.is_empty() { alpha } else { ONE });
        p.priority -= delay as i64;
        if by_rows {
            p.gemm(-ONE, [a.view.block(own.clone(), before.clone()), b.row_range(before)], alpha, rows, None);
            return p.trsm(scale, a.corner(own), rows);
        }
        p.trsm(scale, a.corner(own.clone()), rows);
        let (column, rest) = (a.view.block(after.clone(), own), b.row_range(after));
        let mut pieces = p.spans(&[(column, ROWS), (rest, ROWS)]);
        if !is_forward {
            pieces.reverse();
        }
        for piece in pieces {
            p.priority -= 1;
            p.gemm(-ONE, [column.row_range(piece.clone()), rows], scale, rest.row_range(piece), None);
        }
    });
}

/// A block of the diagonal, and the rows that a sweep has passed and has yet to reach.
struct Step {
    own: Range<usize>,
    before: Range<usize>,
    after: Range<usize>,
    /// Whether the triangle's tiles are strips of rows, so that a step should use a row and not a column.
    by_rows: bool,
}

/// Takes each strip of `b` along the diagonal of `a`. The priority falls with the step and the strip.
fn sweep(p: &mut Builder, a: Triangle, b: View, is_forward: bool, visit: impl Fn(&mut Builder, Step, View)) {
    let (order, strips) = (b.rows(), p.spans(&[(b, COLS)]));
    let by_rows = p.spans(&[(a.view, COLS)]).len() < p.spans(&[(a.view, ROWS)]).len();
    let mut diagonal: Vec<_> = blocks(order, p.tiling.tile).map(|(_, own)| own).collect();
    if !is_forward {
        diagonal.reverse();
    }
    for (step, own) in diagonal.into_iter().enumerate() {
        for (strip, cols) in strips.iter().enumerate() {
            let (above, below) = (0..own.start, own.end..order);
            let (before, after) = if is_forward { (above, below) } else { (below, above) };
            p.priority = -((2 * step + strip) as i64);
            visit(p, Step { own: own.clone(), before, after, by_rows }, b.col_range(cols.clone()));
        }
    }
}
