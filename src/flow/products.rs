//! Products on square tiles. No task is more urgent than another, so program order decides.

use std::ops::Range;

use super::blocks;
use super::builder::{Builder, read, scaled, side_of};
use super::view::View;
use crate::device::{Form, Kernel};
use crate::matrix::{C64, Side, Symmetry, Uplo};
use crate::tuning::Shape;

/// `[A, B, C]`: C = α op(A) op(B) + β C, or one `triangle` of it.
pub fn gemm(p: &mut Builder, [m, n, k]: Shape, alpha: C64, forms: [Form; 2], beta: C64, triangle: Option<Uplo>) {
    let (a, b) = (p.squares(forms[0], m, k, None), p.squares(forms[1], k, n, None));
    let c = p.squares(Form::Plain, m, n, triangle);
    for_each_term(p, c, k, beta, triangle, |p, term| p.gemm(alpha, term.of(a, b), term.beta, term.c, term.triangle));
}

/// `[A, C]`: a triangle of C = α op(A) op(A)ᴴ + β C, or the same with ᵀ.
pub fn rank_k(
    p: &mut Builder,
    [n, _, k]: Shape,
    (symmetry, uplo): (Symmetry, Uplo),
    alpha: C64,
    form: Form,
    beta: C64,
) {
    let (a, c) = (p.squares(form, n, k, None), p.squares(Form::Plain, n, n, Some(uplo)));
    for_each_term(p, c, k, beta, Some(uplo), |p, term| match (term.triangle, term.of(a, a.mirror(symmetry))) {
        (Some(_), [rows, _]) => p.rank_k((symmetry, uplo), alpha, rows, term.beta, term.c),
        (None, factors) => p.gemm(alpha, factors, term.beta, term.c, None),
    });
}

/// `[A, B, C]`: a triangle of C = α op(A) op(B)ᴴ + ᾱ op(B) op(A)ᴴ + β C, or the same with ᵀ and α.
///
/// It does not clear the imaginary parts of the diagonal.
pub fn rank_2k(
    p: &mut Builder,
    [n, _, k]: Shape,
    (symmetry, uplo): (Symmetry, Uplo),
    alpha: C64,
    forms: [Form; 2],
    beta: C64,
) {
    let [a, b] = forms.map(|form| p.squares(form, n, k, None));
    let c = p.squares(Form::Plain, n, n, Some(uplo));
    let mirrored_alpha = if symmetry == Symmetry::Hermitian { alpha.conj() } else { alpha };
    for_each_term(p, c, k, beta, Some(uplo), |p, term| {
        p.gemm(alpha, term.of(a, b.mirror(symmetry)), term.beta, term.c, term.triangle);
        p.gemm(mirrored_alpha, term.of(b, a.mirror(symmetry)), C64::ONE, term.c, term.triangle);
    });
}

/// `[A, B, C]`: C = α A B + β C, or the same with B A, where a triangle stands for A.
pub fn symm(
    p: &mut Builder,
    [m, n, order]: Shape,
    (symmetry, side, uplo): (Symmetry, Side, Uplo),
    alpha: C64,
    beta: C64,
) {
    // A product from the right is the transpose of one from the left.
    let [a, b, c] = [(order, order, Some(uplo)), (m, n, None), (m, n, None)]
        .map(|(rows, cols, triangle)| p.squares(Form::Plain, rows, cols, triangle).transpose_if(side == Side::Right));
    for_each_term(p, c, order, beta, None, |p, term| {
        if term.rows == term.inner {
            let ([a, b], beta) = (term.of(a, b), term.beta);
            let kernel = Kernel::Symm { symmetry, side: side_of(c), uplo, alpha, beta };
            return p.submit(kernel, &[read(a), read(b), scaled(term.c, beta)]);
        }
        let is_stored = a.stored_triangle(uplo).contains(term.rows.start, term.inner.start);
        p.gemm(alpha, term.of(if is_stored { a } else { a.mirror(symmetry) }, b), term.beta, term.c, None);
    });
}

/// C(i, j) = β C(i, j) + A(i, k) B(k, j), for one tile of each.
struct Term {
    rows: Range<usize>,
    cols: Range<usize>,
    inner: Range<usize>,
    beta: C64,
    c: View,
    /// The part of that tile that is wanted, unless all is.
    triangle: Option<Uplo>,
}

impl Term {
    fn of(&self, a: View, b: View) -> [View; 2] {
        [a.block(self.rows.clone(), self.inner.clone()), b.block(self.inner.clone(), self.cols.clone())]
    }
}

fn for_each_term(
    p: &mut Builder,
    c: View,
    depth: usize,
    beta: C64,
    triangle: Option<Uplo>,
    visit: impl Fn(&mut Builder, Term),
) {
    let [rows, cols, inner] =
        [c.rows(), c.cols(), depth].map(|len| Vec::from_iter(blocks(len, p.tiling.tile).map(|(_, range)| range)));
    in_blocks((rows.len(), cols.len()), inner.len(), p.tiling.resident, |i, j, k| {
        if triangle.is_none_or(|uplo| uplo.contains(i, j)) {
            let (rows, cols, beta) = (rows[i].clone(), cols[j].clone(), if k == 0 { beta } else { C64::ONE });
            let (c, triangle) = (c.block(rows.clone(), cols.clone()), triangle.filter(|_| i == j));
            visit(p, Term { rows, cols, inner: inner[k].clone(), beta, c, triangle });
        }
    });
}

/// Visits each (i, j, k), with k rising for each tile of C, in an order that suits
/// a device that holds `resident` tiles.
///
/// C is taken in blocks that fit. The early values of k sweep over a whole block, which does the most
/// arithmetic for each tile uploaded. The late ones finish a tile at a time, so that downloads overlap
/// the arithmetic too.
fn in_blocks((rows, cols): (usize, usize), depth: usize, resident: usize, mut visit: impl FnMut(usize, usize, usize)) {
    let side = (resident / 2).isqrt().max(1);
    let (height, width) = (rows.div_ceil(rows.div_ceil(side)), cols.div_ceil(cols.div_ceil(side)));
    let late = (resident.saturating_sub(height * width) / (height + width)).clamp(1, depth.div_ceil(2));
    for (top, left) in (0..cols).step_by(width).flat_map(|left| (0..rows).step_by(height).map(move |top| (top, left))) {
        let mut block: Vec<_> =
            (left..cols.min(left + width)).flat_map(|j| (top..rows.min(top + height)).map(move |i| (i, j))).collect();
        // In growing squares, each new tile of A or B serves as many products as it can.
        block.sort_by_key(|&(i, j)| ((i - top).max(j - left), j - left > i - top, i + j));
        (0..depth - late).for_each(|k| block.iter().for_each(|&(i, j)| visit(i, j, k)));
        block.iter().for_each(|&(i, j)| (depth - late..depth).for_each(|k| visit(i, j, k)));
    }
}
