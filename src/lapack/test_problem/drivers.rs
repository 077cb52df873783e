//! TestProblems of the routines that have parameters but no entries. All but `gemm3m` are in double precision.

use std::sync::atomic::AtomicIsize;

use super::{Operand, TestProblem};
use crate::context::Ctx;
use crate::dispatch;
use crate::kernel::auxiliary::{Distribution, Generator, Source};
use crate::lapack::householder::Reflectors;
use crate::lapack::ldl::{self, Pivoting, Pivots};
use crate::lapack::svd::jacobi::{Options, one_sided_jacobi};
use crate::lapack::vectors::{no_rows, set_identity};
use crate::lapack::{self, Indices, auxiliary, banded, condition, copies, hermitian, orthogonal, packed, pencil};
use crate::lapack::{pivoted_cholesky, schur, svd};
use crate::matrix::{C64, MatMut, MatRef, Part, Side, Symmetry, Uplo};
use crate::tuning::Shape;

type Run = fn(Ctx, Problem);

/// Each has its name, its flops for every m·n·min(m, n), and what it does.
///
/// A is m × n. Unless a line says otherwise, k counts right-hand sides or wanted vectors.
const DRIVERS: [(&str, f64, Run); 27] = [
    ("gemm3m", 0.0, |_, _| unreachable!("it has a test problem of its own")),
    ("symm", 0.0, |ctx, p| {
        dispatch::symm(ctx, p.b, Side::Left, Symmetry::Symmetric, 1.0, p.a.as_ref(), Uplo::Lower, p.rhs, 0.0);
    }),
    ("syr2k", 0.0, |ctx, p| dispatch::rank_2k(ctx, p.a, Uplo::Lower, Symmetry::Symmetric, 1.0, p.rhs, p.rhs, 1.0)),
    ("gesv", 1.0, |ctx, mut p| {
        p.factor(ctx);
        lapack::lu_solve(ctx, p.a.as_ref(), p.indices, p.b);
    }),
    ("getri", 2.0, |ctx, mut p| {
        p.factor(ctx);
        _ = lapack::lu_inverse(ctx, p.a, p.indices, p.work);
    }),
    ("potri", 1.0, |ctx, p| _ = lapack::cholesky_inverse(ctx, p.definite().a, Uplo::Lower)),
    ("pocon", 0.0, |ctx, p| {
        let p = p.definite();
        let factors = condition::Cholesky(p.a.as_ref().lower());
        condition::reciprocal_condition(ctx, &factors, condition::Norm::One, 1.0, p.work);
    }),
    ("pstrf", 1.0, |ctx, p| {
        let Problem { a, work, .. } = p.definite();
        let order = a.rows();
        pivoted_cholesky::pivoted_cholesky(ctx, a, -1.0, &mut vec![0; order], &mut work[..2 * order]);
    }),
    ("sysv", 1.0, |ctx, mut p| {
        let pivots = Pivots::new(p.indices, p.a.rows(), Uplo::Lower, Pivoting::BunchKaufman);
        if ldl::factor(ctx, p.a.reborrow(), Symmetry::Symmetric, pivots).is_ok() && !p.b.is_empty() {
            ldl::solve(ctx, p.a.as_ref(), Symmetry::Symmetric, pivots, p.b);
        }
    }),
    ("sytri", 1.0, |ctx, p| {
        let p = p.definite();
        (0..p.a.rows()).for_each(|row| p.indices.set(row, row as isize + 1));
        let pivots = Pivots::new(p.indices, p.a.rows(), Uplo::Lower, Pivoting::BunchKaufman);
        _ = ldl::invert(ctx, p.a, Symmetry::Symmetric, pivots);
    }),
    ("geqp3", 4.0, |ctx, p| {
        let ([tau, norms, spare, _], rank) = (quarters(p.work), p.a.rows().min(p.a.cols()));
        lapack::pivoted_qr(ctx, p.a, p.indices, &mut tau[..rank], norms, spare);
    }),
    ("gelsy", 4.0, |ctx, p| {
        let ([tau, norms, spare, _], n) = (quarters(p.work), p.a.cols());
        let workspace =
            orthogonal::Workspace { tau: &mut tau[..n], norms: &mut norms[..2 * n], spare: &mut spare[..n] };
        orthogonal::minimum_norm_solution(ctx, p.a, p.b, p.indices, 1e-9, workspace);
    }),
    ("gelqf", 2.0, |ctx, p| {
        let rank = p.a.rows().min(p.a.cols());
        lapack::lq(ctx, p.a, &mut p.work[..rank]);
    }),
    ("ormqr", 0.0, |ctx, p| {
        let tau = &mut p.work[..p.a.cols()];
        tau.fill(2.0 / p.a.rows() as f64);
        Reflectors { v: p.a.as_ref(), tau }.apply(ctx, Side::Left, true, p.b);
    }),
    ("lacpy", 0.0, |ctx, p| copies::overwrite(ctx, p.b, Part::ALL, Source::Matrix(p.rhs))),
    ("larnv", 0.0, |ctx, p| _ = auxiliary::fill_random(ctx, Generator::new([1; 4]), Distribution::Normal, p.work)),
    ("syevx", 4.0, |ctx, p| {
        let ([values, tau, reals, _], count) = (quarters(p.work), p.b.cols());
        let is_all = count == 0 || count == p.a.rows();
        let wanted = if is_all { hermitian::Selection::All } else { hermitian::Selection::Ranks(0, count) };
        let vectors = if count == 0 { hermitian::Vectors::None } else { hermitian::Vectors::Into(p.b) };
        let (values, workspace) = (&mut values[..p.a.rows()], hermitian::Workspace { tau, reals });
        _ = hermitian::eigen(ctx, (p.a, Uplo::Lower), wanted.into(), values, vectors, workspace);
    }),
    // A is a band of width m - 1, and k = n.
    ("sbev", 1.0, |ctx, p| {
        let ([values, tau, reals, _], order) = (quarters(p.work), p.a.cols());
        let (band, all) = (hermitian::HermitianBand { entries: p.a, uplo: Uplo::Lower }, hermitian::Selection::All);
        _ = band.eigen(ctx, all.into(), &mut values[..order], [Some(p.b), None], hermitian::Workspace { tau, reals });
    }),
    // k = n, and B gets the reduced matrix.
    ("sygst", 1.0, |ctx, p| {
        let p = p.definite();
        hermitian::to_standard_form(ctx, hermitian::Pencil::Quotient, p.b, Uplo::Lower, p.a.as_ref());
    }),
    // k is 0 or n, or else a few triplets are wanted.
    ("gesvdx", 8.0, |ctx, p| {
        let ([small, values, spare, _], n, count) = (quarters(p.work), p.a.cols(), p.b.cols());
        let [d, e, left, right] = quarters(small).map(|part| &mut part[..n]);
        let (work, v) = (svd::Bidiagonal { d, e: &mut e[1..], left, right }, p.square);
        if count == 0 {
            _ = svd::svd(ctx, p.a, svd::Vectors::Unwanted, svd::Vectors::Unwanted, Side::Left, work);
        } else if count == n {
            _ = svd::svd(ctx, p.a, svd::Vectors::Into(p.b), svd::Vectors::Into(v), Side::Left, work);
        } else {
            let vectors = [Some(p.b), Some(v.into_block(0..n, 0..count))];
            let found = svd::Found { values: &mut values[..n], vectors };
            _ = svd::selected_svd(ctx, p.a, &svd::Wanted::Ranks(0..count), found, work, spare);
        }
    }),
    ("gesvj", 20.0, |ctx, mut p| {
        let ([values, spare, ..], n) = (quarters(p.work), p.a.cols());
        let options = Options { tolerance: (p.a.rows() as f64).sqrt() * f64::EPSILON, normalizes: true };
        set_identity(p.square.reborrow(), 0);
        _ = one_sided_jacobi(ctx, p.a, p.square, options, [&mut values[..n], &mut spare[..n]]);
    }),
    // With k = 0, only the Hessenberg form.
    ("geev", 20.0, |ctx, mut p| {
        let ([tau, spare, ..], n) = (quarters(p.work), p.a.rows());
        schur::reduce_to_hessenberg(ctx, p.a.reborrow(), 0..n, &mut tau[..n - 1], &mut spare[..n]);
        set_identity(p.square.reborrow(), 0);
        let problem = schur::Similarity { h: p.a.reborrow(), z: p.square.reborrow(), wants_form: true };
        if !p.b.is_empty() && schur::schur_form(ctx, problem, 0..n).is_ok() {
            let selection = schur::Selection::Transformed;
            schur::Eigenvectors { t: p.a.as_ref(), p: None, selection }.right(ctx, p.square, spare);
        }
    }),
    // k = n, and B is the second matrix.
    ("ggev", 50.0, |ctx, p| {
        let left = no_rows(p.a.rows());
        _ = pencil::eigenproblem(ctx, [p.a, p.b], [left, p.square], p.work, &mut |_, _, _| ());
    }),
    // k = n
    ("trsyl", 2.0, |ctx, p| {
        let Problem { mut a, b, .. } = p.definite();
        (1..a.rows()).for_each(|row| a[(row, row - 1)] = 0.0);
        schur::Sylvester { a: a.as_ref(), b: a.as_ref(), adjoints: [false; 2], sign: 1.0 }.solve(ctx, b);
    }),
    ("ppsv", 1.0, |ctx, p| {
        let Problem { a, b, square, .. } = p.definite();
        let (order, mut entries) = (a.rows(), Vec::with_capacity(square.rows() * square.cols()));
        (0..order).for_each(|col| entries.extend(a.as_ref().col(col).range(col..order).iter()));
        if packed::cholesky(ctx, packed::Packed { entries: &mut entries[..], order, uplo: Uplo::Lower }).is_ok() {
            packed::cholesky_solve(ctx, packed::Packed { entries: &entries[..], order, uplo: Uplo::Lower }, b);
        }
    }),
    // A is the array of a band of order n, so m is about three times its width.
    ("gbsv", 0.5, |ctx, mut p| {
        let (order, width) = (p.a.cols(), (p.a.rows() - 1) / 3);
        let (mut array, mut pivots) = (p.a.row_range(0..3 * width + 1), vec![0; order]);
        array.row(2 * width).update(|_, _| 4.0 * width as f64);
        banded::lu(ctx, array.reborrow(), order, width, &mut pivots);
        (0..).zip(pivots).for_each(|(row, pivot)| p.indices.set(row, pivot as isize + 1));
        banded::LuFactors { array: array.as_ref(), below: width, pivots: p.indices }.solve(ctx, false, false, p.b);
    }),
    // The same with m - 1 as its width. A width of 1 takes the tridiagonal solver too.
    ("pbsv", 1.0, |ctx, mut p| {
        let (diagonal, order) = (2.0 * p.a.rows() as f64, p.a.cols());
        p.a.row(0).update(|_, _| diagonal);
        if p.a.rows() == 2 {
            let [below, main, above, _] = quarters(p.work).map(|part| &mut part[..order]);
            [(&mut *below, 1.0), (&mut *main, 4.0), (&mut *above, 1.0)].into_iter().for_each(|(line, x)| line.fill(x));
            _ = banded::tridiagonal::solve(ctx, [&mut below[1..], main, &mut above[1..]], p.b.reborrow());
        }
        if banded::cholesky(ctx, p.a.reborrow(), Uplo::Lower).is_ok() {
            banded::cholesky_solve(ctx, p.a.as_ref(), Uplo::Lower, p.b);
        }
    }),
];

/// A routine of the table above.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Driver(usize);

impl Driver {
    pub fn named(name: &str) -> Option<Self> {
        DRIVERS.iter().position(|driver| driver.0 == name).map(Self)
    }

    pub fn name(self) -> &'static str {
        DRIVERS[self.0].0
    }

    /// A rough count, for sharing out the tuner's time.
    pub fn flops(self, shape: Shape) -> f64 {
        let [m, n, k] = shape.map(|size| size as f64);
        m * n * (DRIVERS[self.0].1 * m.min(n) + 2.0 * k + 20.0)
    }

    pub(super) fn test_problem(self, [m, n, k]: Shape) -> Option<Box<dyn TestProblem>> {
        if self.name() == "gemm3m" {
            let [a, b, c] = [(m, k), (k, n), (m, n)].map(|(rows, cols)| Operand::new(rows, cols, false));
            return Some(Box::new(InThree([a?, b?, c?])));
        }
        let (order, side) = (m.max(n), m.min(n));
        let [a, b] = [(m, n), (order, k)].map(|(rows, cols)| Operand::new(rows, cols, false));
        let (inputs, square) = ([a?, b?], Operand::new(side, side, false)?);
        let (copies, indices) = (inputs.clone(), (0..order).map(|_| AtomicIsize::new(0)).collect());
        Some(Box::new(Arrays { run: DRIVERS[self.0].2, inputs, copies, square, work: vec![0.0; 32 * order], indices }))
    }
}

struct InThree([Operand<C64>; 3]);

impl TestProblem for InThree {
    fn restore(&mut self) {}

    fn run(&mut self, ctx: Ctx) {
        let [a, b, c] = self.0.each_mut().map(Operand::view);
        dispatch::gemm_in_three(ctx, c, C64::ONE, a.as_ref(), b.as_ref(), C64::ZERO);
    }
}

struct Arrays {
    run: Run,
    inputs: [Operand<f64>; 2],
    copies: [Operand<f64>; 2],
    square: Operand<f64>,
    work: Vec<f64>,
    indices: Vec<AtomicIsize>,
}

impl TestProblem for Arrays {
    fn restore(&mut self) {
        self.copies.iter_mut().zip(&mut self.inputs).for_each(|(to, from)| to.values().copy_from_slice(from.values()));
        self.indices.iter_mut().for_each(|index| *index.get_mut() = 0);
    }

    fn run(&mut self, ctx: Ctx) {
        let ([a, b], rhs) = (self.copies.each_mut().map(Operand::view), self.inputs[1].view().into_ref());
        (self.run)(
            ctx,
            Problem { a, b, rhs, square: self.square.view(), work: &mut self.work, indices: &self.indices },
        );
    }
}

struct Problem<'a> {
    a: MatMut<'a, f64>,
    /// k columns, as long as the longer side of A. `rhs` has the same entries.
    b: MatMut<'a, f64>,
    rhs: MatRef<'a, f64>,
    /// Of the order of A's shorter side.
    square: MatMut<'a, f64>,
    work: &'a mut [f64],
    indices: &'a [AtomicIsize],
}

impl Problem<'_> {
    /// Makes each triangle of A a well-conditioned matrix, and a positive definite one.
    fn definite(mut self) -> Self {
        let order = self.a.rows();
        (0..order).for_each(|index| self.a[(index, index)] = order as f64);
        self
    }

    fn factor(&mut self, ctx: Ctx) {
        let mut pivots = vec![0; self.a.rows()];
        dispatch::lu(ctx, self.a.reborrow(), &mut pivots);
        (0..).zip(pivots).for_each(|(row, pivot)| self.indices.set(row, pivot as isize + 1));
    }
}

fn quarters(workspace: &mut [f64]) -> [&mut [f64]; 4] {
    let mut parts = workspace.chunks_exact_mut(workspace.len() / 4);
    [(); 4].map(|()| parts.next().unwrap_or_default())
}
