//! Cholesky, LU and QR, the drivers that go on to use them, and the reductions.
//!
//! LU and QR work on full-height strips, which keeps LAPACK's output. So does Cholesky on devices, where a step then
//! takes two launches for each strip. A task's priority falls with the sum of its step and its tile's indices. That is
//! the look-ahead: the updates that the next panel needs, and that panel, overtake the rest of the current step.

use std::ops::Range;

use super::blocks;
use super::builder::{Builder, COLS, ROWS, read, side_of, update, write};
use super::triangles::{as_lower, solve, solve_with_cholesky};
use super::view::View;
use crate::device::{Form, Grid, Kernel};
use crate::matrix::Diag::NonUnit;
use crate::matrix::Uplo::{Lower, Upper};
use crate::matrix::{C64, Side, Symmetry, Uplo};

const ONE: C64 = C64::ONE;

fn priority(index_sum: usize) -> i64 {
    -(index_sum as i64)
}

/// `[infos, A, B]`: A = L Lᴴ or Uᴴ U, with an `info` for each step. If B has any columns, it becomes A⁻¹ B.
pub fn cholesky(p: &mut Builder, order: usize, uplo: Uplo, sides: usize) {
    let tile = p.tiling.tile;
    let (steps, infos) = (blocks(order, tile), p.indices(order.div_ceil(tile), 1));
    let a = if p.tiling.has_strips {
        p.triangle_strips(order, uplo)
    } else {
        p.squares(Form::Plain, order, order, Some(uplo))
    };
    let l = as_lower(a, uplo);
    let below = |p: &Builder, cols: &Range<usize>| {
        let spans = p.spans(&[(l.row_range(cols.end..order), ROWS)]);
        Vec::from_iter(spans.into_iter().map(|span| cols.end + span.start..cols.end + span.end))
    };
    for (k, panel) in steps.clone() {
        let (corner, column) = (l.block(panel.clone(), panel.clone()), l.col_range(panel.clone()));
        p.priority = priority(3 * k);
        p.submit(Kernel::Potrf { uplo }, &[write(infos.row_range(k..k + 1)), update(corner)]);
        for rows in below(p, &panel) {
            p.priority = priority(2 * k + rows.start / tile);
            p.trsm(ONE, corner.triangle(Lower, NonUnit), column.row_range(rows).adjoint());
        }
        for (j, cols) in steps.clone().skip(k + 1) {
            let (own, target) = (column.row_range(cols.clone()), l.col_range(cols.clone()));
            p.priority = priority(k + 2 * j);
            p.rank_k((Symmetry::Hermitian, Lower), -ONE, own, ONE, target.row_range(cols.clone()));
            for rows in below(p, &cols) {
                p.priority = priority(k + j + rows.start / tile);
                p.gemm(-ONE, [column.row_range(rows.clone()), own.adjoint()], ONE, target.row_range(rows), None);
            }
        }
    }
    if sides > 0 {
        solve_with_cholesky(p, l, sides);
    }
}

/// `[pivots, A, B]`: P A = L U. If B has any columns, it becomes A⁻¹ B.
pub fn lu(p: &mut Builder, m: usize, n: usize, sides: usize) {
    let (panels, pivots) = (blocks(m.min(n), p.tiling.tile), p.indices(m.min(n), p.tiling.tile));
    let (a, b) = (panelled(p, m, n), (sides > 0).then(|| p.strips(m, sides, false)));
    by_panels(p, [Kernel::LuPanel, Kernel::LuUpdate], |panel| pivots.row_range(panel), a, b);
    b.into_iter().for_each(|b| solve(p, ONE, a.triangle(Upper, NonUnit), b));

    // Nothing waits for the interchanges to the left of each panel.
    p.begin_epilogue();
    for (k, cols) in panels.clone().rev().skip(1).rev() {
        let later = panels.clone().skip(k + 1).map(|(_, panel)| read(pivots.row_range(panel)));
        p.submit(Kernel::LuSwap, &Vec::from_iter(later.chain([update(a.block(cols.end..m, cols))])));
    }
}

/// The right-hand sides that a QR factorization of a tall A goes on to solve for.
#[derive(Clone, Copy, Debug)]
pub struct Sides {
    pub count: usize,
    /// Whether the system is Aᴴ X = B. Then B is zero below its first n rows.
    pub adjoint: bool,
}

/// `[T, A, B]`: A = Q R, and `gels` if there are `sides`. T takes the triangular factors, whose diagonals are τ.
pub fn qr(p: &mut Builder, m: usize, n: usize, sides: Option<Sides>) {
    let (factors, a) = (triangular_factors(p, m.min(n), false), panelled(p, m, n));
    let (b, adjoint) = (sides.map(|sides| p.strips(m, sides.count, false)), sides.is_some_and(|sides| sides.adjoint));
    let kernels = [Kernel::QrPanel, Kernel::QrUpdate { side: Side::Left, adjoint: true }];
    by_panels(p, kernels, |panel| factors.col_range(panel), a, b.filter(|_| !adjoint));
    if let Some(b) = b {
        let r = a.row_range(0..n).triangle(Upper, NonUnit);
        solve(p, ONE, r.in_form(if adjoint { Form::Adjoint } else { Form::Plain }), b.row_range(0..n));
        if adjoint {
            multiply_by_q(p, [factors, a], false, b, false);
        }
    }
}

/// `[T, τ, V, C]`: C = Q C or C Q, or the same with Qᴴ, for the `count` reflectors in V. T is workspace.
///
/// If C `is_identity`, it becomes the first columns of Q, and its zeros cost nothing.
pub fn apply_q(p: &mut Builder, [m, n, count]: [usize; 3], side: Side, adjoint: bool, is_identity: bool) {
    let (length, factors) = (if side == Side::Left { m } else { n }, triangular_factors(p, count, true));
    let tau = p.declare(p.grid((count, 1), [count, 1], None), false);
    let v = p.declare(p.strip_grid((length, count), false, Some(Lower)), false);
    let c = p.strips(m, n, side == Side::Right).transpose_if(side == Side::Right);
    for panel in in_order_of_use(p, count, side, adjoint) {
        let inputs = [tau.row_range(panel.clone()), v.block(panel.start..length, panel.clone())].map(read);
        p.submit(Kernel::QrFactors, &[inputs[0], inputs[1], write(factors.col_range(panel))]);
    }
    multiply_by_q(p, [factors, v], adjoint, c, is_identity);
}

/// `[vectors, A]`: a reduction, as one task. Its kernel says what the four columns of `vectors` take.
pub fn reduce(p: &mut Builder, m: usize, n: usize, kernel: Kernel) {
    let triangle = if let Kernel::Tridiagonal { uplo } = kernel { Some(uplo) } else { None };
    let [vectors, a] = [((n, 4), None), ((m, n), triangle)]
        .map(|(size, triangle)| p.declare(p.grid(size, [usize::MAX; 2], triangle), false));
    p.submit(kernel, &[write(vectors), update(a)]);
}

fn triangular_factors(p: &mut Builder, count: usize, is_temporary: bool) -> View {
    p.declare(p.strip_grid((p.tiling.inner, count), false, None), is_temporary)
}

/// A matrix in strips. A cut after the last pivot keeps every panel at least as tall as it is wide.
fn panelled(p: &mut Builder, m: usize, n: usize) -> View {
    let mut grid = p.strip_grid((m, m.min(n)), false, None);
    grid.col_cuts.extend(Grid::cuts(m.min(n)..n, p.tiling.tile).into_iter().skip(1));
    p.declare(grid, false)
}

/// Factors each panel of `a`, which writes its `extra`, and applies it to the strips on its right and those of `b`.
fn by_panels(
    p: &mut Builder,
    [factor, apply]: [Kernel; 2],
    extra: impl Fn(Range<usize>) -> View,
    a: View,
    b: Option<View>,
) {
    let cut = |matrix: View| p.spans(&[(matrix, COLS)]).into_iter().map(move |cols| matrix.col_range(cols));
    let strips: Vec<_> = [a].into_iter().chain(b).flat_map(cut).collect();
    for (k, cols) in blocks(a.rows().min(a.cols()), p.tiling.tile) {
        let (active, extra) = (|j: usize| strips[j].row_range(cols.start..a.rows()), extra(cols.clone()));
        p.priority = priority(2 * k) + 2;
        p.submit(factor, &[write(extra), update(active(k))]);
        for j in k + 1..strips.len() {
            p.priority = priority(k + j);
            p.submit(apply, &[read(extra), read(active(k)), update(active(j))]);
        }
    }
}

/// The panels of `count` reflectors, in the order in which they reach C.
fn in_order_of_use(p: &Builder, count: usize, side: Side, adjoint: bool) -> Vec<Range<usize>> {
    let panels = blocks(count, p.tiling.tile).map(|(_, panel)| panel);
    if (side == Side::Left) == adjoint { panels.collect() } else { panels.rev().collect() }
}

/// Multiplies the matrix under `c` by Q or Qᴴ: from the right, if the view is transposed.
fn multiply_by_q(p: &mut Builder, [factors, v]: [View; 2], adjoint: bool, c: View, is_identity: bool) {
    let (side, strips) = (side_of(c), p.spans(&[(c, COLS)]));
    for (step, panel) in in_order_of_use(p, v.cols(), side, adjoint).into_iter().enumerate() {
        let rows = panel.start..v.rows();
        let [t, v] = [factors.col_range(panel.clone()), v.block(rows.clone(), panel.clone())].map(read);
        for (j, cols) in strips.iter().enumerate().filter(|(_, cols)| !is_identity || cols.end > panel.start) {
            p.priority = priority(step + j);
            p.submit(Kernel::QrUpdate { side, adjoint }, &[t, v, update(c.block(rows.clone(), cols.clone()))]);
        }
    }
}
