use crate::context::Ctx;
use crate::matfun::exponential::{CONSTANTS, WEIGHTS};
use crate::matfun::norms::log_growth;
use crate::matfun::{Error, cosm, expm, factorial, real, sinm};
use crate::matrix::{C32, C64, MatMut, MatRef, Matrix, Real, Scalar};
use crate::testing::{Operand, Random, assert_close, contexts, for_each_scalar, identity, nan, product};

type Pair<T> = (fn(Ctx, MatMut<T>, MatRef<T>) -> Result<(), Error>, fn(C64) -> C64);

fn functions<T: Scalar>() -> [Pair<T>; 3] {
    [(expm, C64::exp), (cosm, C64::cos), (sinm, C64::sin)]
}

fn apply<T: Scalar>(ctx: Ctx, (function, _): Pair<T>, a: MatRef<T>) -> Result<Matrix<T>, Error> {
    let mut f = Operand::new(Matrix::from_fn(a.rows(), a.rows(), |_, _| nan()).as_ref(), false, 1);
    function(ctx, f.as_mut(), a).map(|()| Matrix::copy_of(f.as_ref()))
}

fn square<T: Scalar, const N: usize>(rows: [[f64; N]; N]) -> Matrix<T> {
    Matrix::from_fn(N, N, |i, j| real(rows[i][j]))
}

#[test]
fn five_products_make_the_series_of_degree_18() {
    let [b1, b2, b3, b4, b5] = WEIGHTS.map(|[x, x2, x3, x6]| vec![0.0, x, x2, x3, 0.0, 0.0, x6]);
    let at = |p: &[f64], k: usize| p.get(k).copied().unwrap_or(0.0);
    let times = |p: &[f64], q: &[f64], k: usize| (0..=k).map(|i| at(p, i) * at(q, k - i)).sum::<f64>();
    let mut w: Vec<_> = (0..=9).map(|k| times(&b1, &b5, k) + at(&b4, k)).collect();
    let mut sum: Vec<_> = (0..=9).map(|k| w[k] + at(&b3, k)).collect();
    [sum[0], w[0]] = CONSTANTS;
    for k in 0..=18 {
        assert!(((at(&b2, k) + times(&sum, &w, k)) * factorial(k) - 1.0).abs() < 2e-15, "term {k}");
    }
}

/// f(H·D·H) = H·f(D)·H for a reflection H, at norms that reach every degree and many halvings.
#[test]
fn functions_act_on_the_eigenvalues() {
    fn check<T: Scalar>(ctx: Ctx, n: usize, norm: f64, mean: f64, random: &mut Random) {
        let v: Vec<C64> = (0..n).map(|_| random.scalar::<T>().widened()).collect();
        let (length, one) = (v.iter().map(|entry| entry.abs2()).sum::<f64>(), identity::<C64>(n));
        let h = Matrix::from_fn(n, n, |i, j| one.as_ref().get(i, j) - 2.0 * v[i] * v[j].conj() / length);
        let values: Vec<C64> = (0..n).map(|_| random.scalar::<T>().widened() * norm + mean).collect();
        let similar = |map: &dyn Fn(C64) -> C64| {
            let whole =
                product(Matrix::from_fn(n, n, |i, j| h.as_ref().get(i, j) * map(values[j])).as_ref(), h.as_ref());
            Matrix::from_fn(n, n, |i, j| T::narrowed(whole.as_ref().get(i, j)))
        };
        for pair @ (_, scalar) in functions::<T>() {
            let size = values.iter().map(|&value| scalar(value).abs()).fold(norm.min(1.0), f64::max);
            let mut got = apply(ctx, pair, similar(&|value| value).as_ref()).unwrap();
            got.as_mut().update(|_, _, entry| entry.scale(T::Real::from_f64(size.recip())));
            let expected = similar(&|value| scalar(value) / size);
            assert_close(got.as_ref(), expected.as_ref(), 2 * (norm + mean.abs()) as usize + 4, (n, norm, mean));
        }
    }
    let mut random = Random::new(8);
    for context in contexts() {
        for (step, n) in (0..30).zip([1, 2, 5, 14, 3, 23, 4].into_iter().cycle()) {
            let norm = if step < 8 { 10f64.powi(3 * step - 24) } else { 1.6f64.powi(step - 21) };
            for_each_scalar!(check(context.ctx(), n, norm, 0.0, &mut random));
        }
        for_each_scalar!(check(context.ctx(), 6, 3.0, -30.0, &mut random));
    }
}

#[test]
fn a_large_entry_of_a_triangle_costs_no_digits() {
    fn check<T: Scalar>(ctx: Ctx) {
        for (x, y, large) in [(1.0, -1.5, 1e8), (-40.0, 0.25, 1e30), (3.0, 3.5, 1e3)] {
            for pair @ (_, scalar) in functions::<T>() {
                let [fx, fy] = [x, y].map(|value| scalar(C64::from(value)).re);
                let (a, f) =
                    (square::<T, 2>([[x, large], [0.0, y]]), square([[fx, large * (fy - fx) / (y - x)], [0.0, fy]]));
                assert_close(apply(ctx, pair, a.as_ref()).unwrap().as_ref(), f.as_ref(), 0, large);
                let lower = Matrix::copy_of(a.as_ref().transpose());
                assert_close(apply(ctx, pair, lower.as_ref()).unwrap().as_ref(), f.as_ref().transpose(), 0, large);
            }
        }
    }
    for_each_scalar!(check(contexts()[0].ctx()));
}

#[test]
fn the_slow_part_of_a_stiff_matrix_keeps_its_digits() {
    let a = square::<f64, 3>([[-1e15, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]]);
    let (sin, cos) = 1f64.sin_cos();
    let expected = square([[0.0; 3], [0.0, cos, -sin], [0.0, sin, cos]]);
    assert_close(
        apply(contexts()[0].ctx(), functions()[0], a.as_ref()).unwrap().as_ref(),
        expected.as_ref(),
        0,
        "stiff",
    );
}

#[test]
fn small_matrices_in_single_precision_lose_nothing_to_their_condition() {
    fn check<T: Scalar>(ctx: Ctx) {
        let hump = square::<T, 2>([[-49.0, 24.0], [-64.0, 31.0]]);
        for pair @ (_, scalar) in functions::<T>() {
            let [x, y] = [-1.0, -17.0].map(|eigenvalue| scalar(C64::from(eigenvalue)).re);
            let expected = square([[3.0 * y - 2.0 * x, 1.5 * (x - y)], [4.0 * (y - x), 3.0 * x - 2.0 * y]]);
            assert_eq!(apply(ctx, pair, hump.as_ref()), Ok(expected));
        }
        // Only the narrowing overflows.
        assert_eq!(apply(ctx, functions::<T>()[0], square([[100.0]]).as_ref()), Err(Error::Overflow));
    }
    check::<f32>(contexts()[0].ctx());
    check::<C32>(contexts()[0].ctx());
}

#[test]
fn bad_numbers_are_errors() {
    fn check<T: Scalar>(ctx: Ctx) {
        let most = T::Real::MAX.to_f64();
        for (index, pair @ (function, _)) in functions::<T>().into_iter().enumerate() {
            for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
                let (mut f, mut a) = (identity::<T>(40), Matrix::<T>::zeros(40, 40));
                a.as_mut()[(37, 21)] = T::narrowed(if T::IS_COMPLEX { C64::new(0.0, bad) } else { bad.into() });
                assert_eq!(function(ctx, f.as_mut(), a.as_ref()), Err(Error::NotFinite));
                assert_eq!(f, identity(40));
            }
            for size in [800.0, most] {
                let a = square([[0.0, size], [if index == 0 { size } else { -size }, 0.0]]);
                assert_eq!(apply(ctx, pair, a.as_ref()), Err(Error::Overflow), "{size:e}");
            }
            assert_eq!(apply(ctx, pair, Matrix::zeros(0, 0).as_ref()), Ok(Matrix::zeros(0, 0)));
        }
        let decaying = square([[-most, most / 2.0], [most / 4.0, -most]]);
        assert_eq!(apply(ctx, functions::<T>()[0], decaying.as_ref()), Ok(Matrix::zeros(2, 2)));
    }
    contexts().iter().for_each(|context| for_each_scalar!(check(context.ctx())));
}

#[test]
fn the_growth_of_powers_is_estimated_closely_from_below() {
    let (ctx, mut random) = (contexts()[0].ctx(), Random::new(3));
    for n in [3, 13, 40, 40, 40] {
        let (noise, spike) = (random.matrix::<f64>(n, n), random.below(n));
        let x = Matrix::from_fn(n, n, |i, j| noise.as_ref().get(i, j) * if j == spike && i != j { 1e6 } else { 1.0 });
        let (mut power, mut exact) = (identity(n), f64::NEG_INFINITY);
        for k in 1..=9 {
            power = product(power.as_ref(), x.as_ref());
            let norm = (0..n).map(|j| power.as_ref().col(j).iter().map(f64::abs).sum()).fold(0.0, f64::max);
            exact = if k >= 7 { exact.max(norm.log2() / k as f64) } else { exact };
        }
        let estimate = log_growth(ctx, x.as_ref(), &[x.as_ref(); 7], 7);
        assert!((exact - 0.1..exact + 1e-9).contains(&estimate), "{estimate} for {exact}");
    }
}
