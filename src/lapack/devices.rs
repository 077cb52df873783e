//! Solvers, inverses, reflectors and reductions on devices, each as one task program that uploads its matrix once.
//!
//! Each goes there when the database sends a relative with as much arithmetic for each entry. Otherwise, or if memory
//! is short, it gives `None` with nothing changed.

use super::copies::{clear_shared, copy_shared, copy_triangle_shared, set_identity_shared};
use super::exchange::{Pivots, exchange_rows};
use super::triangular::{Singular, check_diagonal};
use crate::context::Ctx;
use crate::device::{Array, Form, Kernel, Loan};
use crate::dispatch::tasks::{run_cholesky, run_lu, run_qr};
use crate::dispatch::{Job, Request};
use crate::factor::NotPositive;
use crate::flow::factorizations::{self, Sides};
use crate::flow::{Cut, triangles};
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Scalar, Side, Uplo, VecRef, as_parts, as_parts_mut};
use crate::runtime::Report;
use crate::tuning::Routine;

/// A matrix in scratch memory, with unspecified entries.
struct Spare<T>(Scratch<T>, usize, usize);

impl<T: Scalar> Spare<T> {
    fn new(rows: usize, cols: usize) -> Option<Self> {
        Some(Self(scratch(rows.checked_mul(cols)?)?, rows, cols))
    }

    fn copy_of(ctx: Ctx, a: MatRef<T>) -> Option<Self> {
        let mut copy = Self::new(a.rows(), a.cols())?;
        copy_shared(ctx, copy.view(), a);
        Some(copy)
    }

    fn view(&mut self) -> MatMut<'_, T> {
        MatMut::from_columns(&mut self.0, self.1, self.2, self.1)
    }

    fn array(&mut self) -> Array<'_> {
        Array::exclusive(self.view()).expect("it is stored by columns")
    }
}

/// Strips of this `length` that go twice along the diagonal of a factor.
fn sweeps(length: usize, across: usize) -> Cut {
    Cut::Strips { length, across, passes: 4 }
}

/// `getrs`: B := A⁻¹·B, or with the transpose of `lu`, which may be conjugated.
#[cold]
pub fn lu_solve<T: Scalar>(
    ctx: Ctx,
    lu: MatRef<T>,
    transposed: bool,
    pivots: impl Pivots,
    mut b: MatMut<T>,
) -> Option<Report> {
    let (order, sides) = (lu.rows(), b.cols());
    let form = [Form::Plain, Form::Transposed, Form::Adjoint][usize::from(transposed) << u8::from(lu.is_conjugated())];
    let (factors, _) = (Array::shared(lu.conj_if(form == Form::Adjoint))?, Array::shared(b.as_ref())?);
    let request = Request::for_devices::<T>(ctx, Routine::Trsm, [order, sides, order], sweeps(order, sides));
    request.with_job(&|p| triangles::lu_solve(p, order, sides, form), |job| {
        let exchange = |b: MatMut<T>| exchange_rows(ctx, b, 0..order, transposed, |row| pivots.partner(row));
        if !transposed {
            exchange(b.reborrow());
        }
        let report = job.run(vec![factors, Array::exclusive(b.reborrow())?]);
        if transposed {
            exchange(b);
        }
        Some(report)
    })
}

/// `potrs`
#[cold]
pub fn cholesky_solve<T: Scalar>(ctx: Ctx, factor: MatRef<T>, uplo: Uplo, b: MatMut<T>) -> Option<Report> {
    let (order, sides) = (factor.rows(), b.cols());
    let arrays = vec![Array::shared(factor)?, Array::exclusive(b)?];
    let request = Request::for_devices::<T>(ctx, Routine::Trsm, [order, sides, order], sweeps(order, sides));
    request.run(&|p| triangles::cholesky_solve(p, order, sides, uplo), arrays)
}

/// `getri` of a regular matrix, but for the interchanges of columns.
#[cold]
pub fn lu_inverse<T: Scalar>(ctx: Ctx, mut a: MatMut<T>) -> Option<Report> {
    let (order, _) = (a.rows(), Array::shared(a.as_ref())?);
    let request = Request::for_devices::<T>(ctx, Routine::Getrf, [order; 3], sweeps(order, order));
    request.with_job(&|p| triangles::lu_inverse(p, order), |job| {
        let mut factors = Spare::copy_of(ctx, a.as_ref())?;
        set_identity_shared(ctx, a.reborrow());
        Some(job.run(vec![factors.array(), Array::exclusive(a)?]))
    })
}

/// `potri` of a regular factor.
#[cold]
pub fn cholesky_inverse<T: Scalar>(ctx: Ctx, a: MatMut<T>, uplo: Uplo) -> Option<Report> {
    let (order, _) = (a.rows(), Array::shared(a.as_ref())?);
    let request = Request::for_devices::<T>(ctx, Routine::Potrf, [order; 3], sweeps(order, order));
    request.with_job(&|p| triangles::cholesky_inverse(p, order, uplo), |job| {
        let (mut factor, mut inverse) = (Spare::<T>::new(order, order)?, Spare::<T>::new(order, order)?);
        copy_triangle_shared(ctx, factor.view(), a.as_ref(), uplo);
        set_identity_shared(ctx, inverse.view());
        Some(job.run(vec![factor.array(), inverse.array(), Array::exclusive(a)?]))
    })
}

/// Solves on a copy of B, which must stay as it is if the factorization fails.
fn on_a_copy<T: Scalar, Failure>(
    ctx: Ctx,
    b: MatMut<T>,
    solve: impl FnOnce(&mut Spare<T>) -> Option<(Result<(), Failure>, Report)>,
) -> Option<(Result<(), Failure>, Report)> {
    let mut x = Spare::copy_of(ctx, b.as_ref())?;
    let (outcome, report) = solve(&mut x)?;
    Some((outcome.map(|()| copy_shared(ctx, b, x.view().as_ref())), report))
}

/// `gesv`
#[cold]
pub fn factor_and_solve<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    pivots: &mut [u32],
    b: MatMut<T>,
) -> Option<(Result<(), Singular>, Report)> {
    let (order, sides) = (a.rows(), Some(b.cols()).filter(|&sides| sides > 0)?);
    let request = Request::for_devices::<T>(ctx, Routine::Getrf, [order; 3], sweeps(order, order + sides));
    request.with_job(&|p| factorizations::lu(p, order, order, sides), |job| {
        on_a_copy(ctx, b, |x| {
            let report = run_lu(job, a.reborrow(), pivots, Some(x.array()))?;
            Some((check_diagonal(a.as_ref().upper()), report))
        })
    })
}

/// `posv`
#[cold]
pub fn factor_and_solve_positive<T: Scalar>(
    ctx: Ctx,
    a: MatMut<T>,
    uplo: Uplo,
    b: MatMut<T>,
) -> Option<(Result<(), NotPositive>, Report)> {
    let (order, sides) = (a.rows(), Some(b.cols()).filter(|&sides| sides > 0)?);
    let request = Request::for_devices::<T>(ctx, Routine::Potrf, [order; 3], sweeps(order, order + sides));
    let solve = |job: Job| on_a_copy(ctx, b, |x| run_cholesky(job, a, Some(x.array())));
    request.with_job(&|p| factorizations::cholesky(p, order, uplo, sides), solve)
}

/// `gels`, for matrices that are in range. A wide A is factored as its adjoint.
#[cold]
pub fn least_squares<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    adjoint: bool,
    tau: &mut [T],
    b: MatMut<T>,
) -> Option<(Result<(), Singular>, Report)> {
    let (m, n, is_wide) = (b.rows(), tau.len(), a.rows() < a.cols());
    let sides = Sides { count: b.cols(), adjoint: adjoint != is_wide };
    let request = Request::for_devices::<T>(ctx, Routine::Geqrf, [m, n, n], sweeps(m, n + sides.count));
    request.with_job(&|p| factorizations::qr(p, m, n, Some(sides)), |job| {
        let mut turned = if is_wide { Some(Spare::copy_of(ctx, a.as_ref().adjoint())?) } else { None };
        on_a_copy(ctx, b, |x| {
            clear_shared(ctx, x.view().split_at_row(if sides.adjoint { n } else { m }).1);
            let report = run_qr(job, turned.as_mut().map_or(a.reborrow(), Spare::view), tau, Some(x.array()))?;
            turned.iter_mut().for_each(|tall| copy_shared(ctx, a.reborrow(), tall.view().as_ref().adjoint()));
            Some((check_diagonal(a.as_ref().block(0..n, 0..n).upper()), report))
        })
    })
}

/// A product of `count` reflectors of this `length` with as many `vectors`.
pub fn reflection<T: Scalar>(ctx: Ctx, length: usize, count: usize, vectors: usize) -> Request {
    let width = count.min(vectors);
    Request::for_devices::<T>(ctx, Routine::Geqrf, [length, width, width], Cut::strips(length, count.max(vectors)))
}

/// `ormqr`, for reflectors in any layout.
#[cold]
pub fn apply_q<T: Scalar>(
    ctx: Ctx,
    v: MatRef<T>,
    tau: &[T],
    side: Side,
    adjoint: bool,
    c: MatMut<T>,
) -> Option<Report> {
    let request = reflection::<T>(ctx, v.rows(), tau.len(), if side == Side::Left { c.cols() } else { c.rows() });
    // Q·C is the transpose of Cᵀ·conj(Q)ᴴ.
    let is_turned = c.as_ref().row_stride() != 1;
    let (c, side) = if is_turned { (c.transpose(), side.flipped()) } else { (c, side) };
    let (shape, v, c) = ([c.rows(), c.cols(), tau.len()], v.conj_if(is_turned), Array::exclusive(c)?);
    request.with_job(&|p| factorizations::apply_q(p, shape, side, adjoint != is_turned, false), |job| {
        let tau = VecRef::from_slice(tau).conj_if(is_turned).as_column();
        let (mut factors, mut tau) = (Spare::<T>::new(job.tiling.inner, shape[2])?, Spare::copy_of(ctx, tau)?);
        let mut copy = if Array::shared(v).is_none() { Some(Spare::copy_of(ctx, v)?) } else { None };
        let v = copy.as_mut().map(Spare::array).or_else(|| Array::shared(v))?;
        Some(job.run(vec![factors.array(), tau.array(), v, c]))
    })
}

/// `orgqr`
#[cold]
pub fn generate_q<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &[T]) -> Option<Report> {
    let (shape @ [m, n, count], _) = ([a.rows(), a.cols(), tau.len()], Array::shared(a.as_ref())?);
    reflection::<T>(ctx, m, count, n).with_job(&|p| factorizations::apply_q(p, shape, Side::Left, false, true), |job| {
        let (mut factors, tau) = (Spare::<T>::new(job.tiling.inner, count)?, VecRef::from_slice(tau).as_column());
        let (tau, mut v) = (Array::shared(tau)?, Spare::copy_of(ctx, a.as_ref().col_range(0..count))?);
        set_identity_shared(ctx, a.reborrow());
        Some(job.run(vec![factors.array(), tau, v.array(), Array::exclusive(a)?]))
    })
}

/// The diagonal and off-diagonal of a reduced matrix, and the taus of one or two sets of reflectors.
pub struct Reduced<'a, T: Scalar> {
    pub reals: [&'a mut [T::Real]; 2],
    pub taus: [&'a mut [T]; 2],
}

/// A reduction of an m × n matrix that is not wide.
pub fn reduction<T: Scalar>(ctx: Ctx, m: usize, n: usize) -> Request {
    Request::for_devices::<T>(ctx, Routine::Geqrf, [m, n, n], Cut::strips(m, n))
}

/// `sytrd` or `gebrd` on one device that has room for the whole matrix. `on_cores` does the same, should that fail.
#[cold]
pub fn reduce<T: Scalar>(
    ctx: Ctx,
    kernel: Kernel,
    a: MatMut<T>,
    to: Reduced<T>,
    on_cores: &(dyn Fn(MatMut<T>, Reduced<T>) + Sync),
) -> Option<Report> {
    // cuSOLVER counts a matrix's entries in 32 bits.
    let (m, n) = Some((a.rows(), a.cols())).filter(|&(m, n)| n > 1 && m * n <= i32::MAX as usize)?;
    let (lengths, tau_lengths) =
        (to.reals.each_ref().map(|reals| reals.len()), to.taus.each_ref().map(|taus| taus.len()));
    let body = |_: &Kernel, operands: &mut [Loan]| {
        let [vectors, a] = operands else { unreachable!("a reduction has two operands") };
        let mut columns = vec![T::ZERO; 4 * n];
        let mut rest = columns.chunks_mut(n);
        let mut next = || rest.next().expect("there are four columns");
        let reals = lengths.map(|len| &mut as_parts_mut(next())[..len]);
        on_cores(a.matrix_mut(), Reduced { reals, taus: tau_lengths.map(|len| &mut next()[..len]) });
        vectors.matrix_mut().copy_from(MatRef::from_columns(&columns, n, 4, n));
        Ok(())
    };
    let job = reduction::<T>(ctx, m, n).prepare(&|p, _, _| factorizations::reduce(p, m, n, kernel), &body)?;
    let mut vectors = Spare::<T>::new(n, 4)?;
    let report = job.run(vec![vectors.array(), Array::exclusive(a)?]);
    let mut columns = vectors.0.chunks(n);
    to.reals.into_iter().zip(&mut columns).for_each(|(to, from)| to.copy_from_slice(&as_parts(from)[..to.len()]));
    to.taus.into_iter().zip(columns).for_each(|(to, from)| to.copy_from_slice(&from[..to.len()]));
    Some(report)
}
