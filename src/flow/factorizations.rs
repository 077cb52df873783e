//! Cholesky on square tiles; LU and QR on full-height blocks of columns, which keeps LAPACK's output.
//!
//! A task's priority falls with the sum of its step and its tile's indices. That is the look-ahead:
//! the updates that the next panel needs, and that panel, overtake the rest of the current step.

use super::{Arrays, Tiles};
use crate::device::{Element, Form, Grid, Kernel};
use crate::factor::Step;
use crate::matrix::{C64, Diag, Side, Symmetry, Uplo};
use crate::runtime::{Access, Graph};
use crate::tuning::Shape;

fn priority(index_sum: usize) -> i64 {
    -(index_sum as i64)
}

/// A = L Lᴴ. For A = Uᴴ U every index is transposed, and so is every product.
pub fn cholesky(arrays: &mut Arrays, order: usize, uplo: Uplo) -> Graph {
    let is_upper = uplo == Uplo::Upper;
    let a = arrays.matrix(Form::Plain, order, order, Some(uplo)).transposed_if(is_upper);
    let (side, left, right) =
        if is_upper { (Side::Left, Form::Adjoint, Form::Plain) } else { (Side::Right, Form::Plain, Form::Adjoint) };
    let (one, steps) = (C64::ONE, a.shape().0);
    let trsm = Kernel::Trsm { side, uplo, diag: Diag::NonUnit, a: Form::Adjoint, alpha: one };
    let herk = Kernel::RankK { symmetry: Symmetry::Hermitian, uplo, a: left, alpha: -one, beta: one };
    let gemm = Kernel::Gemm { a: left, b: right, alpha: -one, beta: one };
    let (read, update) = (|i, j| Access::read(a.at(i, j)), |i, j| Access::update(a.at(i, j)));

    let mut graph = arrays.graph();
    for k in 0..steps {
        graph.submit(Kernel::Potrf { uplo, top: k * arrays.tile }, priority(3 * k), &[update(k, k)]);
        for i in k + 1..steps {
            graph.submit(trsm, priority(2 * k + i), &[read(k, k), update(i, k)]);
        }
        for j in k + 1..steps {
            graph.submit(herk, priority(k + 2 * j), &[read(j, k), update(j, j)]);
            for i in j + 1..steps {
                let (first, second) = if is_upper { (j, i) } else { (i, j) };
                graph.submit(gemm, priority(k + i + j), &[read(first, k), read(second, k), update(i, j)]);
            }
        }
    }
    graph
}

/// P A = L U, and then the interchanges to the left of each panel, which nothing else waits for.
pub fn lu(arrays: &mut Arrays, [m, n, _]: Shape) -> (Graph, Graph) {
    let tops = Grid::cuts(0..m.min(n), arrays.tile);
    let grid = Grid { element: Element::Pivot, row_cuts: tops.clone(), col_cuts: vec![0, 1], triangle: None };
    let pivots = arrays.add(grid).transposed_if(true);
    let (graph, columns) = by_panels(arrays, (m, n), pivots, |top| (Kernel::LuPanel { top }, Kernel::LuUpdate { top }));

    let (mut swaps, panels) = (arrays.graph(), tops.len() - 1);
    for j in 0..panels - 1 {
        let later = (j + 1..panels).map(|k| Access::read(pivots.at(0, k)));
        let accesses: Vec<_> = later.chain([Access::update(columns.at(0, j))]).collect();
        swaps.submit(Kernel::LuSwap { top: tops[j + 1] }, 0, &accesses);
    }
    (graph, swaps)
}

/// A = Q R. The first array has `inner` rows and takes the triangular factors, whose diagonals are τ.
pub fn qr(arrays: &mut Arrays, [m, n, _]: Shape, inner: usize) -> Graph {
    let (element, col_cuts) = (Element::Scalar(arrays.precision), Grid::cuts(0..m.min(n), arrays.tile));
    let factors = arrays.add(Grid { element, row_cuts: vec![0, inner], col_cuts, triangle: None });
    by_panels(arrays, (m, n), factors, |top| (Kernel::QrPanel { top }, Kernel::QrUpdate { top })).0
}

/// Factors each panel and applies it to the blocks on its right. Each panel writes one tile of `extras`.
fn by_panels(
    arrays: &mut Arrays,
    (m, n): (usize, usize),
    extras: Tiles,
    kernels: impl Fn(usize) -> (Kernel, Kernel),
) -> (Graph, Tiles) {
    // A cut after the last pivot keeps every panel at least as tall as it is wide.
    let mut col_cuts = Grid::cuts(0..m.min(n), arrays.tile);
    col_cuts.extend(Grid::cuts(m.min(n)..n, arrays.tile).into_iter().skip(1));
    let element = Element::Scalar(arrays.precision);
    let columns = arrays.add(Grid { element, row_cuts: vec![0, m], col_cuts, triangle: None });

    let mut graph = arrays.graph();
    for step in Step::all(extras.shape().1, columns.shape().1) {
        let (k, j) = step.operands();
        let ((factor, apply), extra, panel) = (kernels(k * arrays.tile), extras.at(0, k), columns.at(0, k));
        match step {
            Step::Factor { .. } => {
                graph.submit(factor, priority(2 * k) + 2, &[Access::write(extra), Access::update(panel)])
            }
            Step::Update { .. } => {
                let accesses = [Access::read(extra), Access::read(panel), Access::update(columns.at(0, j))];
                graph.submit(apply, priority(k + j), &accesses);
            }
        }
    }
    (graph, columns)
}
