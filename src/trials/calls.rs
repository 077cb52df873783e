//! Each trial's inputs and call. The matrices are well conditioned, so that rounding cannot change a pivot or a sign.

use super::Trial;
use crate::blas::level3;
use crate::context::Ctx;
use crate::context::journal::{Record, record};
use crate::device::Form;
use crate::dispatch;
use crate::lapack::hermitian::{self, Pencil, Selection, Wanted, Workspace};
use crate::lapack::householder::{Reflectors, generate_q};
use crate::lapack::{self, svd};
use crate::matfun::polyval;
use crate::matrix::{C64, Diag, MatMut, Matrix, Real, Scalar, Side, Symmetry, Uplo};

const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];
const SIDES: [Side; 2] = [Side::Left, Side::Right];
const FORMS: [Form; 3] = [Form::Plain, Form::Transposed, Form::Adjoint];
const SYMMETRIES: [Symmetry; 2] = [Symmetry::Symmetric, Symmetry::Hermitian];
const FLAGS: [bool; 2] = [false, true];

struct Inputs {
    /// Its digits choose the options.
    variant: usize,
    random: fastrand::Rng,
}

impl Inputs {
    fn pick<Choice: Copy, const N: usize>(&mut self, choices: [Choice; N]) -> Choice {
        let choice = choices[self.variant % N];
        self.variant /= N;
        choice
    }

    fn scalar<T: Scalar>(&mut self, size: f64) -> T {
        let [re, im] = [(); 2].map(|()| T::Real::from_f64(size * (self.random.f64() - 0.5)));
        T::from_parts(re, im)
    }

    fn matrix<T: Scalar>(&mut self, (rows, cols): (usize, usize)) -> Matrix<T> {
        Matrix::from_fn(rows, cols, |_, _| self.scalar(1.0))
    }

    /// Near the identity, with its rows rotated by `shift`. Unrotated, either triangle defines a positive matrix.
    fn dominant<T: Scalar>(&mut self, rows: usize, cols: usize, shift: usize) -> Matrix<T> {
        let size = 0.5 / (rows.max(cols) as f64).sqrt();
        Matrix::from_fn(rows, cols, |row, col| match self.scalar::<T>(size) {
            noise if row == (col + shift) % rows && col < rows => T::ONE + T::from_real(noise.re()),
            noise => noise,
        })
    }
}

pub fn run<T: Scalar>(trial: Trial, ctx: Ctx, cores: Ctx, size: usize, variant: usize) -> (Vec<C64>, Record) {
    let x = &mut Inputs { variant, random: fastrand::Rng::with_seed(variant as u64) };
    let run = match trial {
        Trial::Gemmt | Trial::Syr2k | Trial::Symm | Trial::Trmm | Trial::Polyval => product::<T>,
        Trial::Getrs | Trial::Potrs | Trial::Gesv | Trial::Posv | Trial::Getri | Trial::Potri => square_system::<T>,
        Trial::Gels | Trial::Ormqr | Trial::Orgqr => orthogonal::<T>,
        Trial::Syevd | Trial::Sygvd | Trial::Gesdd => spectrum::<T>,
    };
    let (arrays, record) = run(trial, ctx, cores, [size, size * 3 / 4 + 1], x);
    let entries = arrays.iter().map(Matrix::as_ref).flat_map(|a| (0..a.cols()).flat_map(move |col| a.col(col).iter()));
    (entries.map(T::widened).collect(), record)
}

type Arrays<T> = (Vec<Matrix<T>>, Record);

fn product<T: Scalar>(trial: Trial, ctx: Ctx, _: Ctx, [m, n]: [usize; 2], x: &mut Inputs) -> Arrays<T> {
    let (alpha, beta) = (x.scalar::<T>(2.0), if x.random.bool() { T::ZERO } else { x.scalar(2.0) });
    let mut c = x.matrix::<T>((m, if matches!(trial, Trial::Symm | Trial::Trmm) { n } else { m }));
    let ((), record) = match trial {
        Trial::Gemmt => {
            let (uplo, forms) = (x.pick(UPLOS), [x.pick(FORMS), x.pick(FORMS)]);
            let [a, b] = [forms[0].order(m, n), forms[1].order(n, m)].map(|size| x.matrix(size));
            let (a, b) = (forms[0].apply(a.as_ref()), forms[1].apply(b.as_ref()));
            record(|| dispatch::gemm_triangle(ctx, c.as_mut(), uplo, alpha, a, b, beta))
        }
        Trial::Syr2k => {
            let (uplo, symmetry, is_mirrored, by_rows) =
                (x.pick(UPLOS), x.pick(SYMMETRIES), x.pick(FLAGS), x.pick(FLAGS));
            let factors = [(); 2].map(|()| x.matrix(if is_mirrored { (n, m) } else { (m, n) }));
            let is_hermitian = symmetry == Symmetry::Hermitian;
            let [a, b] = factors.each_ref().map(|stored| {
                let factor = if is_mirrored { symmetry.mirror(stored.as_ref()) } else { stored.as_ref() };
                factor.conj_if(by_rows && is_hermitian)
            });
            let (c, beta) = (turned(&mut c, by_rows), if is_hermitian { T::from_real(beta.re()) } else { beta });
            record(|| dispatch::rank_2k(ctx, c, uplo, symmetry, alpha, a, b, beta))
        }
        Trial::Symm => {
            let (uplo, side, symmetry, by_rows) = (x.pick(UPLOS), x.pick(SIDES), x.pick(SYMMETRIES), x.pick(FLAGS));
            let order = if (side == Side::Left) != by_rows { m } else { n };
            let mut inputs = [(order, order), (m, n)].map(|size| x.matrix(size));
            let [a, b] = inputs.each_mut().map(|input| turned(input, by_rows).into_ref());
            record(|| dispatch::symm(ctx, turned(&mut c, by_rows), side, symmetry, alpha, a, uplo, b, beta))
        }
        Trial::Trmm => {
            let (uplo, side, form, diag) =
                (x.pick(UPLOS), x.pick(SIDES), x.pick(FORMS), x.pick([Diag::NonUnit, Diag::Unit]));
            let a = x.matrix(if side == Side::Left { (m, m) } else { (n, n) });
            record(|| dispatch::trmm(ctx, side, alpha, form.apply(a.as_ref()).triangle(uplo, diag), c.as_mut()))
        }
        _ => {
            let (a, coefficients) =
                (x.dominant(m, m, 1), Vec::from_iter((0..=x.pick([11, 2, 16])).map(|_| x.scalar(1.0))));
            record(|| polyval(ctx, c.as_mut(), &coefficients, a.as_ref()).expect("the powers are small"))
        }
    };
    (vec![c], record)
}

fn square_system<T: Scalar>(trial: Trial, ctx: Ctx, cores: Ctx, [m, n]: [usize; 2], x: &mut Inputs) -> Arrays<T> {
    let is_general = matches!(trial, Trial::Getrs | Trial::Gesv | Trial::Getri);
    let (mut a, mut b, mut pivots) =
        (x.dominant::<T>(m, m, if is_general { m / 3 } else { 0 }), x.matrix((m, n)), vec![0; m]);
    let uplo = if is_general { Uplo::Lower } else { x.pick(UPLOS) };
    match trial {
        Trial::Getrs | Trial::Getri => _ = dispatch::lu(cores, a.as_mut(), &mut pivots),
        Trial::Potrs | Trial::Potri => dispatch::cholesky(cores, a.as_mut(), uplo).expect("the diagonal dominates"),
        _ if x.pick(FLAGS) => a.as_mut().col_range(n..n + 1).fill(T::ZERO),
        _ => {}
    }
    let (form, mut spare) = (x.pick(FORMS), vec![T::ZERO; m]);
    let (failure, record) = record(|| match trial {
        Trial::Gesv => lapack::solve_general(ctx, a.as_mut(), &mut pivots, b.as_mut()).err().map(|zero| zero.col),
        Trial::Posv => lapack::solve_positive(ctx, a.as_mut(), uplo, b.as_mut()).err().map(|minor| minor.order),
        Trial::Getri => lapack::lu_inverse(ctx, a.as_mut(), &pivots[..], &mut spare).err().map(|zero| zero.col),
        Trial::Potri => lapack::cholesky_inverse(ctx, a.as_mut(), uplo).err().map(|zero| zero.col),
        _ => {
            match (trial, form) {
                (Trial::Potrs, _) => lapack::cholesky_solve(ctx, a.as_ref(), uplo, b.as_mut()),
                (_, Form::Plain) => lapack::lu_solve(ctx, a.as_ref(), &pivots[..], b.as_mut()),
                _ => {
                    lapack::lu_solve_transposed(ctx, a.as_ref().conj_if(form == Form::Adjoint), &pivots[..], b.as_mut())
                }
            }
            None
        }
    });
    // After a failure B is as it was, and only the start of A is specified.
    let (order, info) = (failure.map_or(m, |_| n), failure.map_or(0.0, |at| at as f64 / m as f64));
    let factors = Matrix::copy_of(a.as_ref().block(0..order, 0..order));
    (
        vec![
            if failure.is_some() && is_general { column(&[]) } else { factors },
            b,
            column(&[T::Real::from_f64(info)]),
        ],
        record,
    )
}

fn orthogonal<T: Scalar>(trial: Trial, ctx: Ctx, cores: Ctx, [m, n]: [usize; 2], x: &mut Inputs) -> Arrays<T> {
    let (mut a, mut tau) = (x.dominant::<T>(m, n, 0), vec![T::ZERO; n]);
    if trial == Trial::Gels {
        let (adjoint, mut b) = (x.pick(FLAGS), x.matrix((m, m / 2)));
        let mut a = if x.pick(FLAGS) { Matrix::copy_of(a.as_ref().adjoint()) } else { a };
        let solve = || lapack::least_squares(ctx, a.as_mut(), adjoint, &mut tau, b.as_mut()).expect("the rank is full");
        let ((), record) = record(solve);
        return (vec![a, b, Matrix::from_fn(n, 1, |row, _| tau[row])], record);
    }
    dispatch::qr(cores, a.as_mut(), &mut tau);
    if trial == Trial::Orgqr {
        let ((), record) = record(|| generate_q(ctx, a.as_mut(), &tau[..x.pick([n, n / 2, 1])]));
        return (vec![a], record);
    }
    let (side, adjoint, by_rows, is_turned) = (x.pick(SIDES), x.pick(FLAGS), x.pick(FLAGS), x.pick(FLAGS));
    let mut c = x.matrix(if (side == Side::Left) != by_rows { (m, m + 2) } else { (m + 2, m) });
    let mut stored = if is_turned { Matrix::copy_of(a.as_ref().transpose()) } else { a };
    let q = Reflectors { v: turned(&mut stored, is_turned).into_ref(), tau: &tau };
    let ((), record) = record(|| q.apply(ctx, side, adjoint, turned(&mut c, by_rows)));
    (vec![c], record)
}

fn spectrum<T: Scalar>(trial: Trial, ctx: Ctx, cores: Ctx, [m, n]: [usize; 2], x: &mut Inputs) -> Arrays<T> {
    let (rows, cols) = if trial == Trial::Gesdd { x.pick([(m, m), (m, n), (n, m)]) } else { (m, m) };
    let (rank, mut a) = (rows.min(cols), x.dominant::<T>(rows, cols, 0));
    let ([mut values, mut reals], [mut left, mut right]) =
        ([rank, 6 * rank].map(|len| vec![T::Real::ZERO; len]), [(); 2].map(|()| vec![T::ZERO; rank]));
    let (mut u, mut v_adjoint) = (Matrix::zeros(rows, rank), Matrix::zeros(rank, cols));
    let record = if trial == Trial::Gesdd {
        let work = svd::Bidiagonal { d: &mut values, e: &mut reals[..rank - 1], left: &mut left, right: &mut right };
        let [u, v_adjoint] = [u.as_mut(), v_adjoint.as_mut()].map(svd::Vectors::Into);
        record(|| svd::svd(ctx, a.as_mut(), u, v_adjoint, Side::Left, work).expect("the matrix is finite")).1
    } else {
        let (uplo, pencil) = (x.pick(UPLOS), x.pick([Pencil::Quotient, Pencil::ABProduct, Pencil::BAProduct]));
        let (wanted, mut b) = (Wanted { selection: Selection::All, tolerance: T::Real::ZERO }, x.dominant(m, m, 0));
        let (z, work) = (hermitian::Vectors::Into(u.as_mut()), Workspace { tau: &mut left, reals: &mut reals });
        let (count, record) = record(|| match trial {
            Trial::Syevd => hermitian::eigen(ctx, (a.as_mut(), uplo), wanted, &mut values, z, work).ok(),
            _ => {
                hermitian::pencil_eigen(ctx, (pencil, a.as_mut(), b.as_mut()), uplo, wanted, &mut values, z, work).ok()
            }
        });
        assert_eq!(count, Some(m), "the matrices are finite");
        v_adjoint = Matrix::copy_of(u.as_ref().adjoint());
        record
    };
    u.as_mut().update(|_, col, entry| entry.scale(values[col]));
    level3::gemm(cores, a.as_mut(), T::ONE, u.as_ref(), v_adjoint.as_ref(), T::ZERO);
    (vec![a, column(&values)], record)
}

fn turned<T: Scalar>(a: &mut Matrix<T>, condition: bool) -> MatMut<'_, T> {
    if condition { a.as_mut().transpose() } else { a.as_mut() }
}

fn column<T: Scalar>(values: &[T::Real]) -> Matrix<T> {
    Matrix::from_fn(values.len(), 1, |row, _| T::from_real(values[row]))
}
