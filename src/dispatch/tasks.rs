//! BLAS and the three factorizations on the tasks route. Each gives `None`, with nothing changed, if the call is for another.

use super::job::{Job, Request};
use crate::context::Ctx;
use crate::device::{Array, Factor, Form};
use crate::factor::NotPositive;
use crate::flow::{Cut, factorizations, products, triangles};
use crate::machine::scratch;
use crate::matrix::{C64, MatMut, MatRef, Scalar, Side, Symmetry, Triangular, Uplo};
use crate::runtime::Report;
use crate::tuning::Routine;

/// With a `triangle`, only that part of C is computed.
#[cold]
pub fn gemm<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    triangle: Option<Uplo>,
    alpha: T,
    [a, b]: [MatRef<T>; 2],
    beta: T,
) -> Option<Report> {
    let (c, triangle, a, b) = match is_by_rows(&c) {
        true => (c.transpose(), triangle.map(Uplo::flipped), b.transpose(), a.transpose()),
        false => (c, triangle, a, b),
    };
    let (shape, (left, a), (right, b)) = ([c.rows(), c.cols(), a.cols()], Array::under(a)?, Array::under(b)?);
    let request = match triangle {
        None => Request::new::<T>(ctx, Routine::Gemm, shape),
        Some(_) if shape[0] == shape[1] => Request::for_devices::<T>(ctx, Routine::Syrk, shape, Cut::Squares),
        Some(_) => return None,
    };
    let (alpha, arrays) = (nonzero(alpha)?, vec![left, right, Array::exclusive(c)?]);
    request.run(&|p| products::gemm(p, shape, alpha, [a, b], beta.widened(), triangle), arrays)
}

#[cold]
pub fn rank_k<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    (symmetry, uplo): (Symmetry, Uplo),
    alpha: T,
    a: MatRef<T>,
    beta: T,
) -> Option<Report> {
    let (shape, is_turned) = ([c.rows(), c.cols(), a.cols()], is_by_rows(&c));
    let (c, uplo) = if is_turned { (c.transpose(), uplo.flipped()) } else { (c, uplo) };
    let (alpha, (array, form)) = (nonzero(alpha)?, update_factor(a, symmetry, is_turned)?);
    let program = |p: &mut _| products::rank_k(p, shape, (symmetry, uplo), alpha, form, beta.widened());
    Request::new::<T>(ctx, Routine::Syrk, shape).run(&program, vec![array, Array::exclusive(c)?])
}

#[cold]
pub fn rank_2k<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    (symmetry, uplo): (Symmetry, Uplo),
    alpha: T,
    [a, b]: [MatRef<T>; 2],
    beta: T,
) -> Option<Report> {
    let (shape, is_turned, is_hermitian) =
        ([c.rows(), c.cols(), a.cols()], is_by_rows(&c), symmetry == Symmetry::Hermitian);
    let (mut c, uplo) = if is_turned { (c.transpose(), uplo.flipped()) } else { (c, uplo) };
    let ((left, a), (right, b)) = (update_factor(a, symmetry, is_turned)?, update_factor(b, symmetry, is_turned)?);
    let alpha = nonzero(alpha.conj_if(is_hermitian && is_turned))?;
    let make_diagonal_real = |c: &mut MatMut<T>| {
        (0..c.rows())
            .filter(|_| is_hermitian)
            .for_each(|index| c[(index, index)] = T::from_real(c[(index, index)].re()));
    };
    Array::shared(c.as_ref())?;
    let program = |p: &mut _| products::rank_2k(p, shape, (symmetry, uplo), alpha, [a, b], beta.widened());
    Request::for_devices::<T>(ctx, Routine::Syrk, shape, Cut::Squares).with_job(&program, |job| {
        make_diagonal_real(&mut c);
        let report = job.run(vec![left, right, Array::exclusive(c.reborrow())?]);
        make_diagonal_real(&mut c);
        Some(report)
    })
}

#[cold]
pub fn symm<T: Scalar>(
    ctx: Ctx,
    c: MatMut<T>,
    (symmetry, side, uplo): (Symmetry, Side, Uplo),
    alpha: T,
    [a, b]: [MatRef<T>; 2],
    beta: T,
) -> Option<Report> {
    let (c, side, uplo, a, b) = match is_by_rows(&c) {
        true => (c.transpose(), side.flipped(), uplo.flipped(), a.transpose(), b.transpose()),
        false => (c, side, uplo, a, b),
    };
    let (shape, alpha) = ([c.rows(), c.cols(), a.rows()], nonzero(alpha)?);
    let program = |p: &mut _| products::symm(p, shape, (symmetry, side, uplo), alpha, beta.widened());
    let arrays = vec![Array::shared(a)?, Array::shared(b)?, Array::exclusive(c)?];
    Request::for_devices::<T>(ctx, Routine::Gemm, shape, Cut::Squares).run(&program, arrays)
}

#[cold]
pub fn trsm<T: Scalar>(ctx: Ctx, side: Side, alpha: T, a: Triangular<T>, b: MatMut<T>) -> Option<Report> {
    let (alpha, (shape, factor, arrays)) = (nonzero(alpha)?, triangular(side, a, b)?);
    Request::new::<T>(ctx, Routine::Trsm, shape).run(&|p| triangles::trsm(p, shape, alpha, factor), arrays)
}

#[cold]
pub fn trmm<T: Scalar>(ctx: Ctx, side: Side, alpha: T, a: Triangular<T>, b: MatMut<T>) -> Option<Report> {
    let (alpha, (shape @ [m, n, order], factor, arrays)) = (nonzero(alpha)?, triangular(side, a, b)?);
    let cut = Cut::Strips { length: order, across: if factor.side == Side::Left { n } else { m }, passes: 2 };
    Request::for_devices::<T>(ctx, Routine::Trsm, shape, cut).run(&|p| triangles::trmm(p, shape, alpha, factor), arrays)
}

#[cold]
pub fn cholesky<T: Scalar>(ctx: Ctx, a: MatMut<T>, uplo: Uplo) -> Option<(Result<(), NotPositive>, Report)> {
    let (order, (a, uplo)) = (a.rows(), if is_by_rows(&a) { (a.transpose(), uplo.flipped()) } else { (a, uplo) });
    let request = Request::new::<T>(ctx, Routine::Potrf, [order; 3]);
    request.with_job(&|p| factorizations::cholesky(p, order, uplo, 0), |job| run_cholesky(job, a, None))
}

#[cold]
pub fn lu<T: Scalar>(ctx: Ctx, a: MatMut<T>, pivots: &mut [u32]) -> Option<Report> {
    let shape @ [m, n, _] = [a.rows(), a.cols(), pivots.len()];
    let request = Request::new::<T>(ctx, Routine::Getrf, shape);
    request.with_job(&|p| factorizations::lu(p, m, n, 0), |job| run_lu(job, a, pivots, None))
}

#[cold]
pub fn qr<T: Scalar>(ctx: Ctx, a: MatMut<T>, tau: &mut [T]) -> Option<Report> {
    let shape @ [m, n, _] = [a.rows(), a.cols(), tau.len()];
    let request = Request::new::<T>(ctx, Routine::Geqrf, shape);
    request.with_job(&|p| factorizations::qr(p, m, n, None), |job| run_qr(job, a, tau, None))
}

/// Runs [`factorizations::cholesky`].
pub fn run_cholesky<T: Scalar>(
    job: Job,
    mut a: MatMut<T>,
    b: Option<Array>,
) -> Option<(Result<(), NotPositive>, Report)> {
    let (order, tile) = (a.rows(), job.tiling.tile);
    let mut infos = vec![0; order.div_ceil(tile)];
    let report = job.run([Array::indices(&mut infos), Array::exclusive(a.reborrow())?].into_iter().chain(b).collect());
    let reported = infos.iter().position(|&info| info > 0).map(|step| step * tile + infos[step] as usize);
    // cuSOLVER does not promise to stop at a NaN.
    let is_nan = |&minor: &usize| a[(minor - 1, minor - 1)].re().is_nan();
    let minor = (1..=reported.unwrap_or(order)).find(is_nan).or(reported);
    Some((minor.map_or(Ok(()), |order| Err(NotPositive { order })), report))
}

/// Runs [`factorizations::lu`].
pub fn run_lu<T: Scalar>(job: Job, a: MatMut<T>, pivots: &mut [u32], b: Option<Array>) -> Option<Report> {
    let width = job.tiling.tile;
    let report = job.run([Array::indices(pivots), Array::exclusive(a)?].into_iter().chain(b).collect());
    // The tasks count from 1 at the top of each panel.
    pivots.iter_mut().enumerate().for_each(|(row, pivot)| *pivot = *pivot - 1 + (row / width * width) as u32);
    Some(report)
}

/// Runs [`factorizations::qr`].
pub fn run_qr<T: Scalar>(job: Job, a: MatMut<T>, tau: &mut [T], b: Option<Array>) -> Option<Report> {
    let (width, inner) = (job.tiling.tile, job.tiling.inner);
    let mut workspace = scratch::<T>(inner * tau.len())?;
    let mut factors = MatMut::from_columns(&mut workspace, inner, tau.len(), inner);
    let report = job.run([Array::exclusive(factors.reborrow())?, Array::exclusive(a)?].into_iter().chain(b).collect());
    tau.iter_mut().enumerate().for_each(|(col, tau)| *tau = factors[(col % width % inner, col)]);
    Some(report)
}

/// The array and form of the A in A·Aᴴ or A·Aᵀ. Transposing a Hermitian result conjugates it.
fn update_factor<T: Scalar>(a: MatRef<'_, T>, symmetry: Symmetry, is_turned: bool) -> Option<(Array<'_>, Form)> {
    let is_hermitian = symmetry == Symmetry::Hermitian;
    let (a, mirrored) =
        (a.conj_if(is_hermitian && is_turned), if is_hermitian { Form::Adjoint } else { Form::Transposed });
    [Form::Plain, mirrored].into_iter().find_map(|form| Some((Array::shared(form.apply(a))?, form)))
}

fn triangular<'a, T: Scalar>(
    side: Side,
    a: Triangular<'a, T>,
    b: MatMut<'a, T>,
) -> Option<([usize; 3], Factor, Vec<Array<'a>>)> {
    let (side, a, b) = if is_by_rows(&b) { (side.flipped(), a.transpose(), b.transpose()) } else { (side, a, b) };
    let (array, form) = Array::under(a.matrix)?;
    let factor = Factor { side, uplo: form.triangle(a.uplo), form, diag: a.diag };
    Some(([b.rows(), b.cols(), a.order()], factor, vec![array, Array::exclusive(b)?]))
}

fn is_by_rows<T: Scalar>(a: &MatMut<T>) -> bool {
    a.as_ref().row_stride() != 1
}

/// With alpha = 0 the inputs must not be read, and there is no arithmetic to share.
fn nonzero<T: Scalar>(alpha: T) -> Option<C64> {
    (alpha != T::ZERO).then(|| alpha.widened())
}
