//! A call on random matrices, and a check of its result that takes only O(n²) operations.
//!
//! Both sides of the routine's defining equation are applied to a random vector, in double precision.

use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use tenon::context::Ctx;
use tenon::device::{Factor, Form, Kernel};
use tenon::dispatch::tasks;
use tenon::factor::NotPositive;
use tenon::matrix::{C32, C64, Diag, MatMut, MatRef, Matrix, Real, Scalar, Side, Symmetry, Uplo};
use tenon::runtime::Report;
use tenon::tuning::{Routine, RoutineName, Shape};
use tenon_cli::random::{fill, narrowed, random};
use tenon_cli::resident::{warm_median, whole_kernel};

const FORMS: [Form; 3] = [Form::Plain, Form::Transposed, Form::Adjoint];
const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];
/// The relative residual may be this many times ε times the largest size.
const BOUND: f64 = 2.0;
const ROWS_PER_THREAD: usize = 256;

/// What makes a factorization hard.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inputs {
    Ordinary,
    /// Entries whose squares overflow.
    Huge,
    /// Entries whose squares underflow.
    Tiny,
    ZeroColumn,
    /// Any values may come back, but the call must end, and pivots must be rows.
    WithNan,
}

#[derive(Clone, Copy, Debug)]
pub struct Problem {
    pub name: RoutineName,
    pub shape: Shape,
    pub kernel: Kernel,
    pub inputs: Inputs,
}

pub struct Outcome {
    /// The median, leaving out the first run if there are several.
    pub seconds: f64,
    pub report: Report,
    /// As a share of the bound.
    pub residual: f64,
}

impl Problem {
    pub fn typical(name: RoutineName, size: usize) -> Self {
        Self { name, shape: [size; 3], kernel: whole_kernel(name.1), inputs: Inputs::Ordinary }
    }

    /// Every option of a routine, on sizes near `size` that are not multiples of anything.
    pub fn variants(name: RoutineName, size: usize) -> Vec<Self> {
        let (m, n, k, mut all) = (size + 3, size * 3 / 4 + 1, size / 2 + 5, Vec::new());
        let mut add = |shape, kernel, inputs| all.push(Self { name, shape, kernel, inputs });
        let scalar = |re, im| C64::new(re, if name.0.is_complex() { im } else { 0.0 });
        let (alpha, betas) = (scalar(0.75, -0.5), [C64::ZERO, scalar(-1.25, 0.25)]);
        match name.1 {
            Routine::Gemm => pairs(FORMS, FORMS).enumerate().for_each(|(index, (a, b))| {
                add(
                    [m, n, k],
                    Kernel::Gemm { a, b, alpha, beta: betas[index / 2 % 2], triangle: None },
                    Inputs::Ordinary,
                );
            }),
            Routine::Syrk => pairs(UPLOS, betas).for_each(|(uplo, beta)| {
                let symmetric = |a| Kernel::RankK { symmetry: Symmetry::Symmetric, uplo, a, alpha, beta };
                let (alpha, beta) = (alpha.re.into(), beta.re.into());
                let hermitian = |a| Kernel::RankK { symmetry: Symmetry::Hermitian, uplo, a, alpha, beta };
                for kernel in [
                    symmetric(Form::Plain),
                    symmetric(Form::Transposed),
                    hermitian(Form::Plain),
                    hermitian(Form::Adjoint),
                ] {
                    add([m, m, k], kernel, Inputs::Ordinary);
                }
            }),
            Routine::Trsm => pairs([(Side::Left, m), (Side::Right, n)], UPLOS).for_each(|((side, order), uplo)| {
                for (form, diag) in pairs(FORMS, [Diag::NonUnit, Diag::Unit]) {
                    add(
                        [m, n, order],
                        Kernel::Trsm { factor: Factor { side, uplo, form, diag }, alpha },
                        Inputs::Ordinary,
                    );
                }
            }),
            Routine::Potrf => pairs(UPLOS, [m, n, m + 1]).for_each(|(uplo, order)| {
                add([order; 3], Kernel::Potrf { uplo }, Inputs::Ordinary);
            }),
            _ => {
                let kernel = whole_kernel(name.1);
                let kinds = [Inputs::Ordinary, Inputs::Huge, Inputs::Tiny, Inputs::ZeroColumn, Inputs::WithNan];
                pairs(kinds, [[m, m, m], [m, n, n], [n, m, n]]).for_each(|(inputs, shape)| add(shape, kernel, inputs));
            }
        }
        all
    }

    /// The stored sizes of the inputs.
    fn input_sizes(&self) -> [(usize, usize); 2] {
        let [m, n, k] = self.shape;
        match self.kernel {
            Kernel::Gemm { a, b, .. } => [a.order(m, k), b.order(k, n)],
            Kernel::RankK { a, .. } => [a.order(m, k), (0, 0)],
            Kernel::Trsm { .. } => [(k, k), (0, 0)],
            _ => [(0, 0); 2],
        }
    }

    pub fn solve(&self, ctx: Ctx, runs: usize) -> Result<Outcome> {
        let solve = [Self::solve_in::<f32>, Self::solve_in::<f64>, Self::solve_in::<C32>, Self::solve_in::<C64>];
        solve[self.name.0 as usize](self, ctx, runs)
    }

    fn solve_in<T: Scalar>(&self, ctx: Ctx, runs: usize) -> Result<Outcome> {
        let ([m, n, _], [a_size, b_size]) = (self.shape, self.input_sizes());
        let a = random::<T>(ctx, a_size, 1, self.name.1 == Routine::Trsm);
        let (b, (original, scale)) = (random::<T>(ctx, b_size, 2, false), self.original::<T>(ctx));
        let (mut result, mut pivots, mut tau) = (Matrix::zeros(m, n), vec![0; m.min(n)], vec![T::ZERO; m.min(n)]);
        let (inputs, mut times, mut report) = ([a.as_ref(), b.as_ref()], Vec::new(), Report::default());
        for _ in 0..runs {
            fill(ctx, result.as_mut(), |_| |row, col| original.as_ref().get(row, col));
            let start = Instant::now();
            let outcome = self.call(ctx, inputs, result.as_mut(), &mut pivots, &mut tau);
            let (outcome, latest) =
                outcome.with_context(|| format!("{} of this size is not sent to a GPU", self.name))?;
            ensure!(outcome.is_ok(), "{} has refused a positive definite matrix", self.name);
            report = latest;
            times.push(start.elapsed().as_secs_f64());
        }

        let are_rows = pivots.iter().enumerate().all(|(row, &pivot)| (row..m).contains(&(pivot as usize)));
        let residual = if self.name.1 == Routine::Getrf && !are_rows {
            f64::INFINITY
        } else if self.inputs == Inputs::WithNan {
            0.0
        } else {
            let tau: Vec<_> = tau.into_iter().map(Scalar::widened).collect();
            let (got, wanted) = self.sides(ctx, inputs, original.as_ref(), result.as_ref(), &pivots, &tau);
            let norm = |values: &mut dyn Iterator<Item = C64>| {
                values.map(|value| (value / scale).norm_sqr()).sum::<f64>().sqrt()
            };
            let error = norm(&mut got.iter().zip(&wanted).map(|(got, wanted)| got - wanted))
                / norm(&mut wanted.iter().copied());
            let share = error / (BOUND * T::Real::EPSILON.to_f64() * m.max(n) as f64);
            if share.is_nan() { f64::INFINITY } else { share }
        };
        Ok(Outcome { seconds: warm_median(times), report, residual })
    }

    /// The result's array before the call, and the size of its entries.
    fn original<T: Scalar>(&self, ctx: Ctx) -> (Matrix<T>, f64) {
        let [m, n, _] = self.shape;
        let mut matrix = random::<T>(ctx, (m, n), 3, self.name.1 == Routine::Potrf);
        let huge = T::Real::MAX.to_f64().powf(0.75);
        let scale = if self.inputs == Inputs::Huge {
            huge
        } else if self.inputs == Inputs::Tiny {
            1.0 / huge
        } else {
            1.0
        };
        let mut view = matrix.as_mut();
        match self.inputs {
            Inputs::Ordinary => {}
            Inputs::Huge | Inputs::Tiny => view.update(|_, _, value| value.scale(T::Real::from_f64(scale))),
            Inputs::ZeroColumn => view.col_range(n / 3..n / 3 + 1).fill(T::ZERO),
            Inputs::WithNan => view[(m / 2, n / 3)] = narrowed(f64::NAN.into()),
        }
        (matrix, scale)
    }

    fn call<T: Scalar>(
        &self,
        ctx: Ctx,
        [x, y]: [MatRef<T>; 2],
        c: MatMut<T>,
        pivots: &mut [u32],
        tau: &mut [T],
    ) -> Option<(Result<(), NotPositive>, Report)> {
        let report = match self.kernel {
            Kernel::Gemm { a, b, alpha, beta, triangle } => {
                tasks::gemm(ctx, c, triangle, narrowed(alpha), [a.apply(x), b.apply(y)], narrowed(beta))
            }
            Kernel::RankK { symmetry, uplo, a, alpha, beta } => {
                tasks::rank_k(ctx, c, (symmetry, uplo), narrowed(alpha), a.apply(x), narrowed(beta))
            }
            Kernel::Trsm { factor: Factor { side, uplo, form: a, diag }, alpha } => {
                tasks::trsm(ctx, side, narrowed(alpha), a.apply(x).triangle(a.triangle(uplo), diag), c)
            }
            Kernel::Potrf { uplo } => return tasks::cholesky(ctx, c, uplo),
            Kernel::LuPanel => tasks::lu(ctx, c, pivots),
            _ => tasks::qr(ctx, c, tau),
        };
        report.map(|report| (Ok(()), report))
    }

    /// The two sides of the defining equation, times a vector.
    fn sides<T: Scalar>(
        &self,
        ctx: Ctx,
        [x, y]: [MatRef<T>; 2],
        before: MatRef<T>,
        after: MatRef<T>,
        pivots: &[u32],
        tau: &[C64],
    ) -> (Vec<C64>, Vec<C64>) {
        let ([m, n, k], mut random) = (self.shape, fastrand::Rng::with_seed(4));
        let v: Vec<_> = (0..n).map(|_| C64::from(random.f64() - 0.5)).collect();
        let dense = |a: MatRef<T>, v: &[C64]| times(ctx, a.rows(), v, |i, j| a.get(i, j));
        let part = |a: MatRef<T>, rows, uplo: Uplo, diag, v: &[C64]| {
            let implied = |i, j| if i == j { T::ONE } else { T::ZERO };
            let is_stored = |i, j| uplo.contains(i, j) && !(i == j && diag == Diag::Unit);
            times(ctx, rows, v, |i, j| if is_stored(i, j) { a.get(i, j) } else { implied(i, j) })
        };
        let sum = |alpha: C64, a: Vec<C64>, beta: C64, b: Vec<C64>| {
            a.iter().zip(b).map(|(a, b)| alpha * a + beta * b).collect()
        };
        // The other triangle enters as its change, so that a write to it shows.
        let mirrored = |a: MatRef<T>, uplo: Uplo, is_hermitian: bool| {
            times(ctx, m, &v, |i, j| match uplo.contains(i, j) {
                true if i == j && is_hermitian => T::from_real(a.get(i, i).re()),
                true => a.get(i, j),
                false => a.get(j, i).conj_if(is_hermitian) + (a.get(i, j) - before.get(i, j)),
            })
        };
        match self.kernel {
            Kernel::Gemm { a, b, alpha, beta, .. } => {
                (dense(after, &v), sum(alpha, dense(a.apply(x), &dense(b.apply(y), &v)), beta, dense(before, &v)))
            }
            Kernel::RankK { symmetry, uplo, a, alpha, beta } => {
                let (product, is_hermitian) =
                    (dense(a.apply(x), &dense(symmetry.mirror(a.apply(x)), &v)), symmetry == Symmetry::Hermitian);
                (mirrored(after, uplo, is_hermitian), sum(alpha, product, beta, mirrored(before, uplo, is_hermitian)))
            }
            Kernel::Trsm { factor: Factor { side, uplo, form: a, diag }, alpha } => {
                let triangle = |v: &[C64]| part(a.apply(x), k, a.triangle(uplo), diag, v);
                let got = if side == Side::Left { triangle(&dense(after, &v)) } else { dense(after, &triangle(&v)) };
                (got, dense(before, &v).iter().map(|value| alpha * value).collect())
            }
            Kernel::Potrf { uplo } => {
                let l = if uplo == Uplo::Lower { after } else { after.adjoint() };
                let product =
                    part(l, m, Uplo::Lower, Diag::NonUnit, &part(l.adjoint(), m, Uplo::Upper, Diag::NonUnit, &v));
                let change =
                    times(
                        ctx,
                        m,
                        &v,
                        |i, j| if uplo.contains(i, j) { T::ZERO } else { after.get(i, j) - before.get(i, j) },
                    );
                (sum(C64::ONE, product, C64::ONE, change), mirrored(before, uplo, true))
            }
            Kernel::LuPanel => {
                let mut wanted = dense(before, &v);
                pivots.iter().enumerate().for_each(|(row, &pivot)| wanted.swap(row, pivot as usize));
                (part(after, m, Uplo::Lower, Diag::Unit, &part(after, k, Uplo::Upper, Diag::NonUnit, &v)), wanted)
            }
            _ => {
                let mut got = part(after, m, Uplo::Upper, Diag::NonUnit, &v);
                for (col, tau) in tau.iter().enumerate().rev() {
                    let reflector = |row| if row == col { C64::ONE } else { Scalar::widened(after.get(row, col)) };
                    let along: C64 = (col..m).map(|row| reflector(row).conj() * got[row]).sum();
                    (col..m).for_each(|row| got[row] -= tau * along * reflector(row));
                }
                (got, dense(before, &v))
            }
        }
    }
}

fn pairs<A: Copy, B: Copy, const M: usize, const N: usize>(
    left: [A; M],
    right: [B; N],
) -> impl Iterator<Item = (A, B)> {
    left.into_iter().flat_map(move |a| right.map(|b| (a, b)))
}

/// The matrix of `entry`, which has `rows` rows, times `v`.
fn times<T: Scalar>(ctx: Ctx, rows: usize, v: &[C64], entry: impl Fn(usize, usize) -> T + Sync) -> Vec<C64> {
    let mut product = vec![C64::ZERO; rows];
    ctx.for_each(product.chunks_mut(ROWS_PER_THREAD).enumerate(), |(index, sums)| {
        for (col, factor) in v.iter().enumerate() {
            sums.iter_mut()
                .zip(index * ROWS_PER_THREAD..)
                .for_each(|(sum, row)| *sum += Scalar::widened(entry(row, col)) * factor);
        }
    });
    product
}
