//! Symmetric and Hermitian eigenproblems.

use super::{only, scaled};
use crate::context::Ctx;
use crate::lapack::hermitian::*;
use crate::machine::without_scratch;
use crate::matrix::{C32, MatRef, Matrix, Real, Scalar, Side, Uplo};
use crate::testing::assert_close_at;
use crate::testing::{
    Random, as_if_no_worker_came, assert_close, context_with, contexts, for_each_scalar, identity, many_threads, nan,
    product,
};

const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];

fn hermitian<T: Scalar>(random: &mut Random, order: usize) -> Matrix<T> {
    let noise = random.matrix::<T>(order, order);
    let shrink = T::Real::from_f64(1.0 / (order.max(1) as f64).sqrt());
    Matrix::from_fn(order, order, |i, j| (noise.as_ref().get(i, j) + noise.as_ref().get(j, i).conj()).scale(shrink))
}

/// One triangle, with NaN wherever nothing may be read.
fn stored<T: Scalar>(a: MatRef<T>, uplo: Uplo) -> Matrix<T> {
    let mut triangle = only(a, uplo);
    (0..a.rows()).for_each(|i| triangle.as_mut()[(i, i)] = T::from_parts(a.get(i, i).re(), nan()));
    triangle
}

fn packed<T: Scalar>(a: MatRef<T>, uplo: Uplo) -> Vec<T> {
    let places = (0..a.cols()).flat_map(|j| (0..a.rows()).map(move |i| (i, j)));
    places.filter(|&(i, j)| uplo.contains(i, j)).map(|(i, j)| a.get(i, j)).collect()
}

fn tridiagonal<T: Scalar>(d: &[T::Real], e: &[T::Real]) -> Matrix<T> {
    Matrix::from_fn(d.len(), d.len(), |i, j| match i.abs_diff(j) {
        0 => T::from_real(d[i]),
        1 => T::from_real(e[i.min(j)]),
        _ => T::ZERO,
    })
}

fn times_values<T: Scalar>(z: MatRef<T>, values: &[T::Real]) -> Matrix<T> {
    Matrix::from_fn(z.rows(), z.cols(), |i, j| z.get(i, j).scale(values[j]))
}

/// A has a norm near 1.
#[track_caller]
fn assert_eigenpairs<T: Scalar>(a: MatRef<T>, values: &[T::Real], z: MatRef<T>) {
    let terms = 8 + a.rows() / 4;
    assert!(values.is_sorted());
    assert_close_at(
        T::Real::ONE,
        product(a, z).as_ref(),
        times_values(z, values).as_ref(),
        terms,
        ("residual", a.rows()),
    );
    assert_close(product(z.adjoint(), z).as_ref(), identity(z.cols()).as_ref(), terms, ("orthogonality", a.rows()));
}

/// They are those of a matrix with a norm near 1.
#[track_caller]
fn assert_values<R: Real>(got: &[R], expected: &[R]) {
    let [got, expected] = [got, expected].map(|values| MatRef::from_columns(values, values.len(), 1, values.len()));
    assert_close_at(R::ONE, got, expected, 30, "eigenvalues");
}

fn solve<T: Scalar>(
    ctx: Ctx,
    (a, uplo): (&mut Matrix<T>, Uplo),
    selected: Selection<T::Real>,
    vectors: Vectors<T>,
) -> Result<Vec<T::Real>, NotConverged> {
    let order = a.as_ref().rows();
    let (mut values, mut tau) = (vec![nan(); order], vec![nan(); order.saturating_sub(1)]);
    let workspace = Workspace { tau: &mut tau, reals: &mut vec![nan(); 24 * order] };
    eigen(ctx, (a.as_mut(), uplo), selected.into(), &mut values, vectors, workspace)
        .map(|count| values[..count].to_vec())
}

fn check_reduction<T: Scalar>(ctx: Ctx, random: &mut Random, order: usize, cols: usize) {
    let (a, uplo, count) = (hermitian::<T>(random, order), random.pick(&UPLOS), order.saturating_sub(1));
    let (mut factors, mut d, mut e, mut tau) =
        (stored(a.as_ref(), uplo), vec![nan(); order], vec![nan(); count], vec![nan(); count]);
    tridiagonalize(ctx, factors.as_mut(), uplo, &mut d, &mut e, &mut tau);
    let (t, mut q, mut ordered) = (tridiagonal::<T>(&d, &e), factors.clone(), tau.clone());
    for (i, j) in (0..order).flat_map(|i| (0..order).map(move |j| (i, j))) {
        let entry = factors.as_ref().get(i, j);
        assert!(if uplo.contains(i, j) { i.abs_diff(j) > 1 || entry == t.as_ref().get(i, j) } else { entry.is_nan() });
    }
    if uplo == Uplo::Upper {
        ordered.reverse();
    }
    generate_basis(ctx, q.as_mut(), uplo, &ordered);
    let q = q.as_ref();
    assert_close(product(a.as_ref(), q).as_ref(), product(q, t.as_ref()).as_ref(), order, (uplo, order));
    assert_close(product(q.adjoint(), q).as_ref(), identity(order).as_ref(), order, (uplo, order));

    for (side, adjoint) in [(Side::Left, false), (Side::Left, true), (Side::Right, false), (Side::Right, true)] {
        let (c, q) = (random.matrix::<T>(order, cols), if adjoint { q.adjoint() } else { q });
        let c = if side == Side::Left { c.as_ref() } else { c.as_ref().transpose() };
        let (mut got, expected) = (random.operand(c), if side == Side::Left { product(q, c) } else { product(c, q) });
        Basis { a: factors.as_ref(), uplo, tau: &tau }.apply(ctx, side, adjoint, got.as_mut());
        assert_close(got.as_ref(), expected.as_ref(), order, (uplo, side, adjoint, order, cols));
    }
}

#[test]
fn a_reduction_and_its_basis_give_back_the_matrix() {
    for_all!(check_reduction);
}

fn check_driver<T: Scalar>(ctx: Ctx, random: &mut Random, order: usize, _: usize) {
    let (a, uplo) = (hermitian::<T>(random, order), random.pick(&UPLOS));
    let run =
        |selected, vectors: Vectors<T>| solve(ctx, (&mut stored(a.as_ref(), uplo), uplo), selected, vectors).unwrap();
    let mut z = stored(a.as_ref(), uplo);
    let values = solve(ctx, (&mut z, uplo), Selection::All, Vectors::InPlace).unwrap();
    assert_eigenpairs(a.as_ref(), &values, z.as_ref());
    assert_values(&run(Selection::All, Vectors::None), &values);
    if order > 2 {
        let (first, end) = (1 + random.below(order / 2), order - 1);
        let between = |rank: usize| (values[rank - 1] + values[rank]) * T::Real::from_f64(0.5);
        for selected in [Selection::Ranks(first, end), Selection::Values(between(first), between(end))] {
            let mut z = Matrix::from_fn(order, end - first, |_, _| nan::<T>());
            assert_eigenpairs(a.as_ref(), &run(selected, Vectors::Into(z.as_mut())), z.as_ref());
            assert_values(&run(selected, Vectors::None), &values[first..end]);
        }
    }
}

#[test]
fn eigenpairs_of_all_or_part_of_the_spectrum() {
    for_all!(check_driver);
}

#[test]
fn vectors_come_back_through_two_stages_of_any_width() {
    for (width, sweeps, order) in [(2, 1, 19), (7, 7, 31), (16, 256, 17), (16, 12, 70), (48, 256, 48), (9, 256, 7)] {
        let band = format!("band = {{ width = {width}, sweeps = {sweeps}, thread_bytes = 0 }}");
        let context = context_with(&format!("[machine.parameters]\n{band}\neigen.two_stage_bytes = 0"), 1);
        for seed in 0..3 {
            for_each_scalar!(check_driver(context.ctx(), &mut Random::new(seed), order, 0));
        }
    }
}

#[test]
fn many_threads_give_right_answers_and_the_same_bits_every_time() {
    let random = &mut Random::new(6);
    for (ctx, order) in many_threads().map(|ctx| (ctx, 40 + ctx.threads())) {
        check_reduction::<C32>(ctx, random, order, 9);
        check_driver::<f64>(ctx, random, order, 0);
        check_driver::<C32>(ctx, random, order / 2, 0);
        check_band_and_packed::<f64>(ctx, random, order, 0);
        (0..7).for_each(|kind| check_tridiagonal::<f64>(ctx, random, kind));
        let a = hermitian::<f64>(random, order);
        let run = || {
            let mut z = a.clone();
            let values = solve(ctx, (&mut z, Uplo::Lower), Selection::All, Vectors::InPlace);
            (values, z, solve(ctx, (&mut a.clone(), Uplo::Upper), Selection::All, Vectors::None))
        };
        assert_eq!(run(), as_if_no_worker_came(ctx, run));
    }
}

/// Repeated, clustered, graded, glued and broken spectra, which deflate in every way.
fn check_tridiagonal<T: Scalar>(ctx: Ctx, random: &mut Random, kind: usize) {
    let (order, epsilon) = (1 + random.below(70), T::Real::EPSILON.to_f64());
    let mut entries = |i: usize| match kind {
        0 => (0.5, -0.25),
        1 => (1.0, 10.0 * epsilon * random.scalar::<f64>()),
        2 => (0.1f64.powi(i as i32), 0.1f64.powi(i as i32 + 1)),
        3 => (1e-9f64.powi(i.abs_diff(order / 2) as i32), 1e-9f64.powi(i.abs_diff(order / 2) as i32)),
        4 => ((i % 11).abs_diff(5) as f64 / 5.0, if i % 11 == 10 { epsilon.sqrt() } else { 0.2 }),
        5 => (0.0, random.pick(&[0.0, 1e-30, 0.5, -0.5])),
        _ => (random.scalar::<f64>(), random.scalar::<f64>().powi(5)),
    };
    let (d, mut e): (Vec<_>, Vec<_>) =
        (0..order).map(&mut entries).map(|(d, e)| (T::Real::from_f64(d), T::Real::from_f64(e))).unzip();
    e.pop();
    let run = |vectors: TridiagonalVectors<T>| {
        let mut values = d.clone();
        tridiagonal_eigen(ctx, &mut values, &mut e.clone(), vectors).map(|()| values).unwrap()
    };
    let (mut z, start) = (Matrix::from_fn(order, order, |_, _| nan::<T>()), random.matrix::<T>(order, order));
    let values = run(TridiagonalVectors::Write(z.as_mut()));
    assert_eigenpairs(tridiagonal(&d, &e).as_ref(), &values, z.as_ref());
    assert_values(&run(TridiagonalVectors::None), &values);
    let mut multiplied = start.clone();
    run(TridiagonalVectors::Multiply(multiplied.as_mut()));
    assert_close(multiplied.as_ref(), product(start.as_ref(), z.as_ref()).as_ref(), order, kind);

    let (first, arrays) = (random.below(order), &mut vec![nan(); 4 * order]);
    let (end, mut some) = (order.min(first + 1 + random.below(1 + order / 3)), vec![nan(); order]);
    let (wanted, mut z) = (Selection::Ranks(first, end).into(), Matrix::from_fn(order, end - first, |_, _| nan::<T>()));
    let count = tridiagonal_subset(ctx, (&d, &e), (wanted, T::Real::ONE), &mut some, Some(z.as_mut()), arrays).unwrap();
    assert_values(&some[..count], &values[first..end]);
    assert_eigenpairs(tridiagonal(&d, &e).as_ref(), &some[..count], z.as_ref());
}

fn check_band_and_packed<T: Scalar>(ctx: Ctx, random: &mut Random, order: usize, _: usize) {
    let (whole, uplo, width) = (hermitian::<T>(random, order), random.pick(&UPLOS), random.below(order.min(20) + 2));
    let a =
        Matrix::from_fn(order, order, |i, j| if i.abs_diff(j) > width { T::ZERO } else { whole.as_ref().get(i, j) });
    let band =
        Matrix::from_fn(width + 1, order, |i, j| match (i + j).checked_sub(usize::from(uplo == Uplo::Upper) * width) {
            Some(row) if row < order => a.as_ref().get(row, j),
            _ => nan(),
        });
    for (count, is_band) in [(order, true), (order.div_ceil(4), true), (order, false), (order.div_ceil(4), false)] {
        let wanted = if count == order { Selection::All } else { Selection::Ranks(0, count) }.into();
        let (mut values, mut tau, mut reals) = (vec![nan(); order], vec![nan(); order], vec![nan(); 6 * order]);
        let [mut z, mut q] = [count, order].map(|cols| Matrix::from_fn(order, cols, |_, _| nan::<T>()));
        let workspace = Workspace { tau: &mut tau, reals: &mut reals };
        let found = if is_band {
            let vectors = [Some(z.as_mut()), (count < order).then(|| q.as_mut())];
            HermitianBand { entries: band.clone().as_mut(), uplo }.eigen(ctx, wanted, &mut values, vectors, workspace)
        } else {
            let entries = &mut packed(a.as_ref(), uplo);
            Packing { order, uplo }.eigen(ctx, entries, wanted, &mut values, Some(z.as_mut()), workspace)
        };
        assert_eq!(found, Ok(count));
        assert_eigenpairs(a.as_ref(), &values[..count], z.as_ref());
    }
}

#[test]
fn bands_and_packed_matrices() {
    for_all!(check_band_and_packed);
}

#[test]
fn hard_tridiagonal_matrices() {
    let random = &mut Random::new(3);
    for context in contexts() {
        (0..21).for_each(|round| for_each_scalar!(check_tridiagonal(context.ctx(), random, round % 7)));
    }
}

#[test]
fn everything_works_without_scratch_memory() {
    let (ctx, random) = (contexts()[0].ctx(), &mut Random::new(4));
    without_scratch(|| {
        for (round, order) in [1, 2, 3, 9, 20, 30, 37].into_iter().enumerate() {
            for_each_scalar!(check_reduction(ctx, random, order, 5));
            for_each_scalar!(check_driver(ctx, random, order, 0));
            for_each_scalar!(check_tridiagonal(ctx, random, round));
            for_each_scalar!(check_band_and_packed(ctx, random, order, 0));
            (0..4).for_each(|_| for_each_scalar!(check_pencil(ctx, random, 0, order)));
        }
    });
}

#[test]
fn scale_changes_no_digit_and_what_is_not_finite_is_refused() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, uplo: Uplo) {
        let (a, tiny) = (hermitian::<T>(random, 30), T::Real::MIN_POSITIVE / (T::Real::EPSILON * T::Real::EPSILON));
        let run =
            |mut z: Matrix<T>| solve(ctx, (&mut z, uplo), Selection::All, Vectors::InPlace).map(|values| (values, z));
        let (values, z) = run(a.clone()).unwrap();
        for factor in [tiny, T::Real::from_f64(0.5) / T::Real::MIN_POSITIVE] {
            let expected = values.iter().map(|&value| value * factor).collect();
            assert_eq!(run(scaled(a.as_ref(), factor)), Ok((expected, z.clone())));
        }
        for (bad, at) in [(f64::NAN, (29, 3)), (f64::INFINITY, (7, 7)), (f64::NEG_INFINITY, (1, 0))] {
            let (mut a, bad) = (a.clone(), T::Real::from_f64(bad));
            a.as_mut()[if uplo == Uplo::Lower { at } else { (at.1, at.0) }] = T::from_real(bad);
            assert_eq!(run(a), Err(NotConverged));
            assert_eq!(
                tridiagonal_eigen::<T>(ctx, &mut [tiny; 2], &mut [bad], TridiagonalVectors::None),
                Err(NotConverged)
            );
        }
    }
    UPLOS.into_iter().for_each(|uplo| for_each_scalar!(check(contexts()[0].ctx(), &mut Random::new(5), uplo)));
}

fn check_pencil<T: Scalar>(ctx: Ctx, random: &mut Random, _: usize, order: usize) {
    let (a, b, uplo) = (hermitian::<T>(random, order), random.dominant::<T>(order), random.pick(&UPLOS));
    let pencil = random.pick(&[Pencil::Quotient, Pencil::ABProduct, Pencil::BAProduct]);
    let (mut z, mut factor) = (stored(a.as_ref(), uplo), only(b.as_ref(), uplo));
    let (mut values, mut tau) = (vec![nan(); order], vec![nan(); order]);
    let (problem, workspace) =
        ((pencil, z.as_mut(), factor.as_mut()), Workspace { tau: &mut tau, reals: &mut vec![nan(); order] });
    if random.flip() {
        pencil_eigen(ctx, problem, uplo, Selection::All.into(), &mut values, Vectors::InPlace, workspace).unwrap();
    } else {
        let ([mut a, mut b], packing) = ([&a, &b].map(|whole| packed(whole.as_ref(), uplo)), Packing { order, uplo });
        let problem = (pencil, &mut a[..], &mut b[..]);
        packing.pencil_eigen(ctx, problem, Selection::All.into(), &mut values, Some(z.as_mut()), workspace).unwrap();
    }
    let (az, bz) = (product(a.as_ref(), z.as_ref()), product(b.as_ref(), z.as_ref()));
    let (left, right) = match pencil {
        Pencil::Quotient => (az, bz),
        Pencil::ABProduct => (product(a.as_ref(), bz.as_ref()), z),
        Pencil::BAProduct => (product(b.as_ref(), az.as_ref()), z),
    };
    assert_close(left.as_ref(), times_values(right.as_ref(), &values).as_ref(), 20 + order, (pencil, uplo, order));
}

#[test]
fn pencils_of_each_kind() {
    for_all!(check_pencil);
}

#[test]
fn known_eigenvalues_get_orthonormal_vectors_and_other_numbers_get_none() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random) {
        // All but the last two eigenvalues are rounding errors.
        let mut entry =
            |is_large: bool| random.scalar::<T>().re() * if is_large { T::Real::ONE } else { T::Real::EPSILON };
        let n = 9;
        let d: Vec<_> = (0..n).map(|i| entry(i + 2 >= n)).collect();
        let e: Vec<_> = (1..n).map(|i| entry(i + 1 == n)).collect();
        let mut all = d.clone();
        tridiagonal_eigen::<T>(ctx, &mut all, &mut e.clone(), TridiagonalVectors::None).unwrap();
        let arrays = &mut vec![nan(); 4 * n];
        for values in [&all[..], &all[..4], &all[5..]] {
            let mut z = Matrix::<T>::from_fn(n, values.len(), |_, _| nan());
            assert_eq!(vectors_for_values(ctx, (&d, &e), 0..n, values, z.as_mut(), arrays), Ok(()));
            let z = z.as_ref();
            let stretched = Matrix::from_fn(n, values.len(), |i, j| z.get(i, j).scale(values[j]));
            assert_close(product(tridiagonal(&d, &e).as_ref(), z).as_ref(), stretched.as_ref(), n, "residual");
            assert_close(product(z.transpose(), z).as_ref(), identity(values.len()).as_ref(), n, "orthogonality");
        }
        let mut z = Matrix::<T>::zeros(n, 1);
        let stray = [all[n - 1] + T::Real::ONE];
        assert_eq!(vectors_for_values(ctx, (&d, &e), 0..n, &stray, z.as_mut(), arrays), Err(NotConverged));
        assert_eq!(z, Matrix::zeros(n, 1));
    }
    let mut random = Random::new(21);
    let mut rounds = || (0..30).for_each(|_| for_each_scalar!(check(contexts()[0].ctx(), &mut random)));
    rounds();
    without_scratch(rounds);
}
