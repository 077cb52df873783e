//! The decompositions against their definitions, on every context.

use super::*;
use crate::context::Ctx;
use crate::lapack::householder::{Reflectors, generate_q};
use crate::machine::without_scratch;
use crate::matrix::{C32, MatRef, Matrix, Real, Scalar, Side};
use crate::testing::{
    Random, as_if_no_worker_came, assert_close, context_with, contexts, for_each_scalar, identity, many_threads, nan,
    product,
};

const SHAPES: [(usize, usize); 12] =
    [(1, 1), (2, 2), (5, 1), (1, 19), (3, 5), (9, 9), (21, 2), (17, 40), (26, 25), (45, 45), (40, 57), (130, 21)];

/// Runs `$check(ctx, random, m, n)` for each context, shape and scalar.
macro_rules! for_all_shapes {
    ($check:ident) => {
        let random = &mut Random::new(7);
        for (context, (m, n)) in contexts().iter().flat_map(|context| SHAPES.map(|shape| (context, shape))) {
            for_each_scalar!($check(context.ctx(), random, m, n));
        }
    };
}

mod refused_memory;

struct Outputs<T: Scalar> {
    d: Vec<T::Real>,
    e: Vec<T::Real>,
    taus: [Vec<T>; 2],
}

impl<T: Scalar> Outputs<T> {
    fn new(order: usize) -> Self {
        Self { d: vec![nan(); order], e: vec![nan(); order - 1], taus: [(); 2].map(|()| vec![nan(); order]) }
    }

    fn lend(&mut self) -> Bidiagonal<'_, T> {
        let [left, right] = &mut self.taus;
        Bidiagonal { d: &mut self.d, e: &mut self.e, left, right }
    }
}

fn run(has_no_scratch: bool, test: impl FnOnce()) {
    if has_no_scratch { without_scratch(test) } else { test() }
}

fn unitary<T: Scalar>(ctx: Ctx, random: &mut Random, rows: usize, cols: usize) -> Matrix<T> {
    let (mut q, mut tau) = (random.matrix::<T>(rows, cols), vec![T::ZERO; cols]);
    crate::dispatch::qr(ctx, q.as_mut(), &mut tau);
    generate_q(ctx, q.as_mut(), &tau);
    q
}

/// U·diag(`values`)·Vᴴ, of as many vectors as there are values.
fn compose<T: Scalar>(u: MatRef<T>, values: &[T::Real], v_adjoint: MatRef<T>) -> Matrix<T> {
    let scaled = Matrix::from_fn(u.rows(), values.len(), |i, j| u.get(i, j).scale(values[j]));
    product(scaled.as_ref(), v_adjoint.row_range(0..values.len()))
}

/// Descending values from 1 down: even, clustered, graded, or with zeros.
fn spectrum<R: Real>(random: &mut Random, order: usize) -> Vec<R> {
    let (kind, epsilon) = (random.below(4), R::EPSILON.to_f64());
    let value = |index: usize| match (kind, index as f64 / order as f64) {
        (0, part) => 1.0 - part,
        (1, _) => 0.5f64.powi(index as i32 / 7) - 2.0 * epsilon * (index % 7) as f64,
        (2, part) => epsilon.powf(1.5 * part),
        (_, part) => (1.0 - 2.0 * part).max(0.0),
    };
    (0..order).map(|index| R::from_f64(value(index))).collect()
}

#[track_caller]
fn assert_orthonormal<T: Scalar>(columns: MatRef<T>, terms: usize) {
    let gram = product(columns.adjoint(), columns);
    assert_close(gram.as_ref(), identity(columns.cols()).as_ref(), terms, ("basis", columns.rows(), columns.cols()));
}

fn column<R: Real>(values: &[R]) -> MatRef<'_, R> {
    MatRef::from_columns(values, values.len(), 1, values.len())
}

fn check_svd<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
    let order = m.min(n);
    let wanted = spectrum::<T::Real>(random, order);
    let (u, v) = (unitary::<T>(ctx, random, m, order), unitary::<T>(ctx, random, n, order));
    let a = compose(u.as_ref(), &wanted, v.as_ref().adjoint());
    let (huge, least) = (T::Real::MAX / T::Real::from_f64(2.0), T::Real::MIN_POSITIVE / T::Real::EPSILON);
    for jobs in [*b"SS", *b"AA", *b"NN", random.pick(&[*b"OS", *b"AO"]), random.pick(&[*b"NS", *b"ON"])] {
        let (size, has_no_scratch) = (random.pick(&[T::Real::ONE, huge, least]), random.below(4) == 0);
        let mut spent = Matrix::from_fn(m, n, |i, j| a.as_ref().get(i, j).scale(size));
        let mut u = Matrix::from_fn(m, if jobs[0] == b'A' { m } else { order }, |_, _| nan::<T>());
        let mut vt = Matrix::from_fn(if jobs[1] == b'A' { n } else { order }, n, |_, _| nan::<T>());
        let mut out = Outputs::<T>::new(order);
        let [left, right] = [(jobs[0], u.as_mut()), (jobs[1], vt.as_mut())].map(|(job, place)| match job {
            b'N' => Vectors::Unwanted,
            b'O' => Vectors::OverA,
            _ => Vectors::Into(place),
        });
        run(has_no_scratch, || svd(ctx, spent.as_mut(), left, right, Side::Left, out.lend()).unwrap());
        // Without scratch memory, QR iteration does the work. Its errors grow with the order, as in the reference.
        let terms = 8 + if has_no_scratch { order.saturating_sub(48) / 2 } else { 0 };
        let values: Vec<_> = out.d.iter().map(|&value| value / size).collect();
        assert!(values.is_sorted_by(|first, second| first >= second) && values[order - 1] >= T::Real::ZERO);
        assert_close(column(&values), column(&wanted), terms, (m, n, jobs));
        let u = if jobs[0] == b'O' { spent.as_ref().col_range(0..order) } else { u.as_ref() };
        let vt = if jobs[1] == b'O' { spent.as_ref().row_range(0..order) } else { vt.as_ref() };
        [u, vt.adjoint()]
            .into_iter()
            .zip(jobs)
            .filter(|side| side.1 != b'N')
            .for_each(|side| assert_orthonormal(side.0, terms));
        if !jobs.contains(&b'N') {
            assert_close(compose(u, &values, vt).as_ref(), a.as_ref(), terms, (m, n, jobs));
        }
    }
}

#[test]
fn every_job_decomposes_hard_spectra_at_every_scale() {
    for_all_shapes!(check_svd);
}

#[test]
fn vectors_come_back_through_two_stages_of_any_width() {
    for (width, sweeps, m, n) in [(2, 1, 19, 19), (7, 7, 31, 40), (16, 12, 90, 35), (48, 256, 30, 26), (3, 4, 41, 2)] {
        let band = format!("band = {{ width = {width}, sweeps = {sweeps}, thread_bytes = 0 }}");
        let svd = "svd = { two_stage_bytes = 0, in_place_work = 0 }";
        let context = context_with(&format!("[machine.parameters]\n{band}\n{svd}"), 1);
        let (ctx, random) = (context.ctx(), &mut Random::new(m as u64));
        for_each_scalar!(check_svd(ctx, random, m, n));
        for_each_scalar!(check_minimum_norm(ctx, random, m, n));
    }
}

fn check_reduction<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
    let (a, order) = (random.matrix::<T>(m, n), m.min(n));
    let (mut reduced, mut out) = (a.clone(), Outputs::<T>::new(order));
    bidiagonalize(ctx, reduced.as_mut(), out.lend());
    let mut b = Matrix::from_fn(m, n, |i, j| match if m >= n { j.wrapping_sub(i) } else { i.wrapping_sub(j) } {
        0 => T::from_real(out.d[i]),
        1 if i.max(j) < order => T::from_real(out.e[i.min(j)]),
        _ => T::ZERO,
    });
    assert!((0..order).all(|k| reduced.as_ref().get(k, k) == b.as_ref().get(k, k)));
    let ([tauq, taup], v) = (&out.taus, reduced.as_ref());
    if m >= n {
        Reflectors { v, tau: tauq }.apply(ctx, Side::Left, false, b.as_mut());
        past_band(v.row_range(0..n).adjoint(), taup, 1).apply(ctx, Side::Right, true, b.as_mut().split_at_col(1).1);
    } else {
        past_band(v.col_range(0..m), tauq, 1).apply(ctx, Side::Left, false, b.as_mut().split_at_row(1).1);
        Reflectors { v: v.adjoint(), tau: taup }.apply(ctx, Side::Right, true, b.as_mut());
    }
    assert_close(b.as_ref(), a.as_ref(), 4 * order, (m, n));
}

#[test]
fn the_reflectors_take_the_bidiagonal_matrix_back() {
    for_all_shapes!(check_reduction);
}

#[test]
fn many_threads_give_right_answers_and_the_same_bits_every_time() {
    let random = &mut Random::new(6);
    for (ctx, order) in many_threads().map(|ctx| (ctx, 40 + ctx.threads())) {
        check_reduction::<C32>(ctx, random, order + 9, order);
        check_svd::<f64>(ctx, random, order + 3, order);
        check_svd::<C32>(ctx, random, order / 3, order);
        (0..6).for_each(|_| check_bidiagonal::<f64>(ctx, random));
        let a = random.matrix::<f64>(order, order);
        let run = || {
            let ([mut u, mut vt], [mut with, mut without]) =
                ([(); 2].map(|()| a.clone()), [order; 2].map(Outputs::new));
            svd(ctx, u.as_mut(), Vectors::OverA, Vectors::Into(vt.as_mut()), Side::Left, with.lend()).unwrap();
            svd(ctx, a.clone().as_mut(), Vectors::Unwanted, Vectors::Unwanted, Side::Left, without.lend()).unwrap();
            (u, vt, with.d, without.d)
        };
        assert_eq!(run(), as_if_no_worker_came(ctx, run));
    }
}

fn check_minimum_norm<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
    let (order, real) = (m.min(n), T::Real::from_f64);
    for (rank, has_no_scratch) in [(order, false), (order.div_ceil(2), false), (1 + random.below(order), true)] {
        let values: Vec<_> = (0..rank).map(|index| real(2.0 - index as f64 / rank as f64)).collect();
        let inverses: Vec<_> = values.iter().map(|&value| T::Real::ONE / value).collect();
        let (u, v) = (unitary::<T>(ctx, random, m, rank), unitary::<T>(ctx, random, n, rank));
        let (mut a, b) = (compose(u.as_ref(), &values, v.as_ref().adjoint()), random.matrix::<T>(m, 3));
        let wanted = product(compose(v.as_ref(), &inverses, u.as_ref().adjoint()).as_ref(), b.as_ref());
        let misfit = product(a.as_ref(), wanted.as_ref());
        let mut x = Matrix::from_fn(m.max(n), 3, |i, j| if i < m { b.as_ref().get(i, j) } else { nan() });
        let mut out = Outputs::<T>::new(order);
        run(has_no_scratch, || {
            assert_eq!(minimum_norm(ctx, a.as_mut(), x.as_mut(), real(1e-3), Remains::Nothing, out.lend()), Ok(rank))
        });
        assert_close(column(&out.d[..rank]), column(&values), 8, (m, n, rank));
        assert_close(x.as_ref().row_range(0..n), wanted.as_ref(), 8 + order, (m, n, rank));
        if rank == n {
            let residual: f64 =
                (0..m).map(|i| (b.as_ref().get(i, 0) - misfit.as_ref().get(i, 0)).abs2().to_f64()).sum();
            let reported: f64 = (n..m).map(|i| x.as_ref().get(i, 0).abs2().to_f64()).sum();
            assert!((residual - reported).abs() < 1e-4 * (1.0 + residual));
        }
    }
}

#[test]
fn least_squares_agree_with_the_pseudoinverse() {
    for_all_shapes!(check_minimum_norm);
}

/// Entries that are even, graded, glued, wildly apart or zero here and there.
fn hard_bidiagonal<R: Real>(random: &mut Random, order: usize) -> [Vec<R>; 2] {
    let (kind, epsilon) = (random.below(6), R::EPSILON.to_f64());
    let mut entry = |index: usize, is_diagonal: bool| match kind {
        0 => 1.0,
        1 => epsilon.powf(2.0 * index as f64 / order as f64) * random.scalar::<f64>(),
        2 if is_diagonal => 0.1 + ((index % 11) as f64 - 5.0).abs() / 8.0,
        2 if index % 11 == 10 => epsilon.powf(0.75),
        2 => 0.125,
        3 => epsilon.powf(random.scalar::<f64>().abs()),
        4 => random.pick(&[0.0, 1.0, -1.0, 0.5]),
        _ if is_diagonal => 1.0,
        _ => 3.0 * epsilon,
    };
    [(order, true), (order - 1, false)]
        .map(|(len, is_diagonal)| (0..len).map(|index| R::from_f64(entry(index, is_diagonal))).collect())
}

fn check_bidiagonal<R: Real>(ctx: Ctx, random: &mut Random) {
    let order = 1 + random.below(70);
    let [d, e] = hard_bidiagonal::<R>(random, order);
    let b = Matrix::from_fn(order, order, |i, j| {
        if i == j {
            d[i]
        } else if i + 1 == j {
            e[i]
        } else {
            R::ZERO
        }
    });
    let (mut values, mut u, mut v) = (d.clone(), Matrix::zeros(order, order), Matrix::zeros(order, order));
    bidiagonal_svd(ctx, &mut values, &mut e.clone(), Some([u.as_mut(), v.as_mut()])).unwrap();
    assert_close(compose(u.as_ref(), &values, v.as_ref().transpose()).as_ref(), b.as_ref(), 8, (&d, &e));
    [u, v].iter().for_each(|basis| assert_orthonormal(basis.as_ref(), 8));

    // Bisection and QR iteration both promise every value to nearly full relative accuracy.
    let (mut bisected, mut iterated, mut u, mut vt) = (d.clone(), d.clone(), identity::<R>(order), identity(order));
    bidiagonal_svd(ctx, &mut bisected, &mut e.clone(), None).unwrap();
    multiply_by_vectors(ctx, &mut iterated, &mut e.clone(), [u.as_mut(), vt.as_mut().transpose()]).unwrap();
    assert_close(compose(u.as_ref(), &iterated, vt.as_ref()).as_ref(), b.as_ref(), 8 + order, (&d, &e));
    assert_close(column(&values), column(&bisected), 8, (&d, &e));
    for (bisected, iterated) in bisected.into_iter().zip(iterated) {
        let bound = R::from_f64(10.0 * order as f64) * (R::EPSILON * bisected + R::MIN_POSITIVE / R::EPSILON);
        assert!((bisected - iterated).abs() <= bound, "{bisected:?} is not {iterated:?} for {d:?} and {e:?}");
    }
}

#[test]
fn hard_bidiagonal_matrices_are_decomposed() {
    let random = &mut Random::new(3);
    for context in contexts().iter().cycle().take(200) {
        check_bidiagonal::<f32>(context.ctx(), random);
        check_bidiagonal::<f64>(context.ctx(), random);
    }
}

#[test]
fn both_values_of_a_pair_are_accurate_however_its_entries_differ_in_size() {
    let (random, ctx) = (&mut Random::new(4), contexts()[0].ctx());
    for _ in 0..3000 {
        let [f, g, h] =
            [(); 3].map(|()| random.pick(&[1.0, -1.0, 0.7, -1.3]) * random.pick(&[1e-9, 1e-4, 1.0, 1e9f32]));
        // In double precision, the plain formulas are exact enough.
        let [wide_f, wide_g, wide_h] = [f, g, h].map(|entry| f64::from(entry).abs());
        let larger = ((wide_f + wide_h).hypot(wide_g) + (wide_f - wide_h).hypot(wide_g)) / 2.0;
        let (mut values, mut u, mut vt) = ([f, h], identity::<f32>(2), identity(2));
        multiply_by_vectors(ctx, &mut values, &mut [g], [u.as_mut(), vt.as_mut().transpose()]).unwrap();
        for (found, exact) in values.into_iter().zip([larger, wide_f * wide_h / larger]) {
            assert!((f64::from(found) / exact - 1.0).abs() <= 4.0 * f64::from(f32::EPSILON), "{f} {g} {h}");
        }
        let b = Matrix::from_fn(2, 2, |i, j| [[f, g], [0.0, h]][i][j] / values[0]);
        let composed = compose(u.as_ref(), &values.map(|value| value / values[0]), vt.as_ref());
        assert_close(composed.as_ref(), b.as_ref(), 2, (f, g, h));
    }
}

#[test]
fn bisection_finds_known_values_in_every_batch() {
    let order = 400;
    for context in contexts() {
        let mut values = vec![1.0f64; order];
        bidiagonal_svd(context.ctx(), &mut values, &mut vec![1.0; order - 1], None).unwrap();
        for (index, value) in values.iter().rev().enumerate() {
            let wanted = 2.0 * (std::f64::consts::FRAC_PI_2 * (2 * index + 1) as f64 / (2 * order + 1) as f64).sin();
            assert!((value / wanted - 1.0).abs() < 100.0 * f64::EPSILON, "{value} is not {wanted}");
        }
    }
}

#[test]
fn a_matrix_that_is_not_finite_is_refused() {
    let ctx = contexts()[0].ctx();
    for (bad, failure) in [(f64::NAN, Failure::NotANumber), (f64::NEG_INFINITY, Failure::Infinite)] {
        let mut a = Matrix::from_fn(30, 20, |i, j| if (i, j) == (29, 3) { bad } else { 1.0 });
        let (mut out, mut b) = (Outputs::new(20), Matrix::zeros(30, 1));
        assert_eq!(svd(ctx, a.as_mut(), Vectors::OverA, Vectors::Unwanted, Side::Left, out.lend()), Err(failure));
        assert_eq!(minimum_norm(ctx, a.as_mut(), b.as_mut(), 0.1, Remains::Nothing, out.lend()), Err(failure));
        assert_eq!(bidiagonal_svd(ctx, &mut [1.0, 2.0], &mut [bad], None), Err(failure));
    }
}

#[test]
fn the_sign_of_a_number_goes_to_u() {
    let [mut a, mut u, mut v] = [-2.0, f64::NAN, f64::NAN].map(|value| Matrix::from_fn(1, 1, |_, _| value));
    let (ctx, mut out) = (crate::testing::contexts()[0].ctx(), Outputs::new(1));
    svd(ctx, a.as_mut(), Vectors::Into(u.as_mut()), Vectors::Into(v.as_mut()), Side::Left, out.lend()).unwrap();
    assert_eq!([u.as_ref().get(0, 0), out.d[0], v.as_ref().get(0, 0)], [-1.0, 2.0, 1.0]);
}

#[test]
fn the_sign_of_a_row_or_column_goes_to_the_chosen_side() {
    let (ctx, mut out) = (crate::testing::contexts()[0].ctx(), Outputs::new(1));
    let cases: [(Side, &[f64], &[f64], f64); 8] = [
        (Side::Left, &[-1.0], &[1.0], 2.0),
        (Side::Left, &[0.6, 0.8], &[1.0], 5.0),
        (Side::Left, &[-1.0], &[-0.6, -0.8], 5.0),
        (Side::Left, &[1.0], &[-0.6, 0.8], 5.0),
        (Side::Right, &[1.0], &[-1.0], 2.0),
        (Side::Right, &[-0.6, -0.8], &[-1.0], 5.0),
        (Side::Right, &[-0.6, 0.8], &[1.0], 5.0),
        (Side::Right, &[1.0], &[0.6, 0.8], 5.0),
    ];
    for ((signed, left, right, value), is_full) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let (m, n) = (left.len(), right.len());
        let mut a = Matrix::from_fn(m, n, |row, col| left[row] * value * right[col]);
        let [mut u, mut v] =
            if is_full { [(m, m), (n, n)] } else { [(m, 1), (1, n)] }.map(|(m, n)| Matrix::zeros(m, n));
        svd(ctx, a.as_mut(), Vectors::Into(u.as_mut()), Vectors::Into(v.as_mut()), signed, out.lend()).unwrap();
        let found = u.as_ref().col(0).iter().chain(v.as_ref().row(0).iter()).chain([out.d[0] / value]);
        assert!(found.zip([left, right, &[1.0]].concat()).all(|(found, wanted)| (found - wanted).abs() < 1e-15));
    }
}
