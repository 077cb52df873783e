//! Turns operations on views into tasks: it cuts each where its operands' tiles end, and orients it as BLAS wants.

use std::ops::Range;

use super::view::{Triangle, View};
use super::{Program, Tiling};
use crate::device::{Element, Factor, Form, Grid, Kernel, Rect};
use crate::matrix::{C64, Precision, Side, Symmetry, Uplo};
use crate::runtime::{Access, DatumId, Graph, Mode, Operand};

/// The rows or the columns of a view.
pub(super) type Edge = (View, usize);
pub(super) const ROWS: usize = 0;
pub(super) const COLS: usize = 1;

pub struct Builder {
    precision: Precision,
    pub(super) tiling: Tiling,
    /// That of the tasks that are submitted next.
    pub(super) priority: i64,
    /// Each array, and its first tile.
    arrays: Vec<(Grid, DatumId)>,
    graph: Graph,
    before_epilogue: Option<Graph>,
}

impl Builder {
    pub(super) fn new(precision: Precision, tiling: Tiling) -> Self {
        Self { precision, tiling, priority: 0, arrays: Vec::new(), graph: Graph::default(), before_epilogue: None }
    }

    pub(super) fn finish(self) -> Program {
        let grids = self.arrays.into_iter().map(|(grid, _)| grid).collect();
        match self.before_epilogue {
            Some(graph) => Program { grids, graph, epilogue: Some(self.graph).filter(|last| !last.tasks().is_empty()) },
            None => Program { grids, graph: self.graph, epilogue: None },
        }
    }

    /// The tasks from here on run on the cores, after all others.
    pub(super) fn begin_epilogue(&mut self) {
        let earlier = std::mem::take(&mut self.graph);
        earlier.data().for_each(|datum| self.graph.add_datum(earlier.layout(datum), false));
        self.before_epilogue = Some(earlier);
    }

    /// Gives the tasks since the last such call to a device, or to the cores.
    pub(super) fn place_latest(&mut self, device: Option<usize>) {
        self.graph.place_latest(device);
    }

    /// The tiles of a matrix that is stored with this size.
    pub(super) fn grid(
        &self,
        (rows, cols): (usize, usize),
        [height, width]: [usize; 2],
        triangle: Option<Uplo>,
    ) -> Grid {
        let (row_cuts, col_cuts) = (Grid::cuts(0..rows, height), Grid::cuts(0..cols, width));
        Grid { element: Element::Scalar(self.precision), row_cuts, col_cuts, triangle }
    }

    pub(super) fn declare(&mut self, grid: Grid, is_temporary: bool) -> View {
        let (array, first, size) = (self.arrays.len(), self.graph.data().end, grid.size().into());
        grid.tiles().for_each(|(_, _, layout)| self.graph.add_datum(layout, is_temporary));
        self.arrays.push((grid, first));
        View { array, start: [0; 2], size, is_transposed: false, is_conjugated: false }
    }

    /// Declares the array that holds A, given the size of op(A), and gives op(A).
    pub(super) fn squares(&mut self, form: Form, rows: usize, cols: usize, triangle: Option<Uplo>) -> View {
        self.declare(self.grid(form.order(rows, cols), [self.tiling.tile; 2], triangle), false).in_form(form)
    }

    /// A matrix in blocks of whole columns, or of whole rows if it is to be seen `across`.
    pub(super) fn strip_grid(&self, size: (usize, usize), across: bool, triangle: Option<Uplo>) -> Grid {
        let tile = self.tiling.tile;
        self.grid(size, if across { [tile, usize::MAX] } else { [usize::MAX, tile] }, triangle)
    }

    pub(super) fn strips(&mut self, rows: usize, cols: usize, across: bool) -> View {
        self.declare(self.strip_grid((rows, cols), across, None), false)
    }

    /// A triangle, in strips that start on its diagonal.
    pub(super) fn triangle_strips(&mut self, order: usize, uplo: Uplo) -> View {
        self.declare(self.strip_grid((order, order), uplo == Uplo::Upper, Some(uplo)), false)
    }

    /// A column of indices, with this many in each tile.
    pub(super) fn indices(&mut self, len: usize, height: usize) -> View {
        self.declare(Grid { element: Element::Index, ..self.grid((len, 1), [height, 1], None) }, false)
    }

    /// Cuts edges of one length wherever a tile ends along any of them.
    pub(super) fn spans(&self, edges: &[Edge]) -> Vec<Range<usize>> {
        let len = edges[0].0.size[edges[0].1];
        let next_cut = |at: usize| {
            let along = |&(view, axis): &Edge| {
                let (grid, _) = &self.arrays[view.array];
                let cuts = if (axis == ROWS) != view.is_transposed { &grid.row_cuts } else { &grid.col_cuts };
                cuts[cuts.partition_point(|&cut| cut <= view.start[axis] + at)] - view.start[axis]
            };
            edges.iter().map(along).fold(len, usize::min)
        };
        let span = |at: usize| (at < len).then(|| at..next_cut(at));
        std::iter::successors(span(0), |last| span(last.end)).collect()
    }

    /// Each view must lie in one tile. A tile that is overwritten in part, or not for the first time, is updated.
    pub(super) fn submit(&mut self, kernel: Kernel, views: &[(View, Mode)]) {
        let operand = |&(view, mode): &(View, Mode)| {
            let ((grid, first), Rect { rows, cols }) = (&self.arrays[view.array], view.stored());
            let index = |cuts: &[usize], at: usize| cuts.partition_point(|&cut| cut <= at) - 1;
            let (row, col) = (index(&grid.row_cuts, rows.start), index(&grid.col_cuts, cols.start));
            let ((top, left, layout), datum) = (grid.tile(row, col), first + col * grid.shape().0 + row);
            let shifted = |range: Range<usize>, by| range.start.strict_sub(by)..range.end - by;
            let part = Rect { rows: shifted(rows, top), cols: shifted(cols, left) };
            assert!(part.area() > 0 && part.rows.end <= layout.rows && part.cols.end <= layout.cols);
            let is_fresh = part == layout.whole() && !self.graph.is_used(datum);
            let mode = if mode == Mode::Write && !is_fresh { Mode::Update } else { mode };
            Operand { access: Access { datum, mode }, part }
        };
        let operands: Vec<_> = views.iter().map(operand).collect();
        self.graph.submit(kernel, self.priority, &operands);
    }

    /// C = α A B + β C. If only a `triangle` is wanted, C is a tile on the diagonal.
    pub(super) fn gemm(&mut self, alpha: C64, [a, b]: [View; 2], beta: C64, c: View, triangle: Option<Uplo>) {
        let triangle = triangle.map(|uplo| c.stored_triangle(uplo));
        let [a, b] = if c.is_transposed { [b, a] } else { [a, b] }.map(|factor| as_stored(factor, c));
        let ([alpha, beta], c) = ([alpha, beta].map(|scalar| scalar_for(scalar, c)), as_stored(c, c));
        let depths = self.spans(&[(a, COLS), (b, ROWS)]);
        for cols in self.spans(&[(c, COLS), (b, COLS)]) {
            for rows in self.spans(&[(c, ROWS), (a, ROWS)]) {
                for terms in &depths {
                    let beta = if terms.start == 0 { beta } else { C64::ONE };
                    let kernel = Kernel::Gemm { a: self.form(a), b: self.form(b), alpha, beta, triangle };
                    let (a, b) = (a.block(rows.clone(), terms.clone()), b.block(terms.clone(), cols.clone()));
                    self.submit(kernel, &[read(a), read(b), scaled(c.block(rows.clone(), cols.clone()), beta)]);
                }
            }
        }
    }

    /// One triangle of C = α A Aᴴ + β C, or the same with ᵀ. Each view lies in one tile.
    pub(super) fn rank_k(&mut self, (symmetry, uplo): (Symmetry, Uplo), alpha: C64, a: View, beta: C64, c: View) {
        let a = a.conj_if(c.is_conjugated != (c.is_transposed && symmetry == Symmetry::Hermitian));
        let (uplo, [alpha, beta]) = (c.stored_triangle(uplo), [alpha, beta].map(|scalar| scalar_for(scalar, c)));
        self.submit(Kernel::RankK { symmetry, uplo, a: self.form(a), alpha, beta }, &[read(a), scaled(c, beta)]);
    }

    /// B = α A⁻¹ B, where A lies in one tile.
    pub(super) fn trsm(&mut self, alpha: C64, a: Triangle, b: View) {
        self.apply(|factor, alpha| Kernel::Trsm { factor, alpha }, alpha, a, b);
    }

    /// B = α A B, where A lies in one tile.
    pub(super) fn trmm(&mut self, alpha: C64, a: Triangle, b: View) {
        self.apply(|factor, alpha| Kernel::Trmm { factor, alpha }, alpha, a, b);
    }

    fn apply(
        &mut self,
        kernel: fn(Factor, C64) -> Kernel,
        alpha: C64,
        Triangle { view, uplo, diag }: Triangle,
        b: View,
    ) {
        let factor =
            Factor { side: side_of(b), uplo: view.stored_triangle(uplo), form: self.form(as_stored(view, b)), diag };
        for cols in self.spans(&[(b, COLS)]) {
            self.submit(kernel(factor, scalar_for(alpha, b)), &[read(view), update(b.col_range(cols))]);
        }
    }

    fn form(&self, view: View) -> Form {
        match (view.is_transposed, view.is_conjugated && self.precision.is_complex()) {
            (false, false) => Form::Plain,
            (true, false) => Form::Transposed,
            (true, true) => Form::Adjoint,
            (false, true) => unreachable!("BLAS has no conjugate without a transpose"),
        }
    }
}

/// An operand, once the whole equation is transposed and conjugated so that `result` is as it is stored.
fn as_stored(operand: View, result: View) -> View {
    operand.transpose_if(result.is_transposed).conj_if(result.is_conjugated)
}

fn scalar_for(scalar: C64, result: View) -> C64 {
    if result.is_conjugated { scalar.conj() } else { scalar }
}

/// The side from which the stored matrix is multiplied, when its view is from the left.
pub(super) fn side_of(result: View) -> Side {
    if result.is_transposed { Side::Right } else { Side::Left }
}

pub(super) fn read(view: View) -> (View, Mode) {
    (view, Mode::Read)
}

pub(super) fn write(view: View) -> (View, Mode) {
    (view, Mode::Write)
}

pub(super) fn update(view: View) -> (View, Mode) {
    (view, Mode::Update)
}

/// A result that is multiplied by `beta`, and so is not read if that is 0.
pub(super) fn scaled(view: View, beta: C64) -> (View, Mode) {
    if beta == C64::ZERO { write(view) } else { update(view) }
}
