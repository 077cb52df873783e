use super::*;
use crate::context::Ctx;
use crate::matrix::{Diag, MatRef, Matrix, Real, Scalar, Symmetry, Uplo, VecMut, VecRef};
use crate::testing::{Operand, Random, assert_close, contexts, for_each_scalar, many_threads, nan, product};

const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];
const SYMMETRIES: [Symmetry; 2] = [Symmetry::Symmetric, Symmetry::Hermitian];

/// Each context with orders around the edges of every tile and panel, and large teams with a few orders.
fn cases() -> impl Iterator<Item = (Ctx<'static>, usize)> {
    let orders = || (0..=35).chain([47, 48, 49, 56, 57, 64, 97, 104, 150, 371]);
    let of_teams = many_threads().flat_map(|ctx| [33, 150].map(|order| (ctx, order)));
    contexts().iter().flat_map(move |context| orders().map(|order| (context.ctx(), order))).chain(of_teams)
}

/// A copy of `a` with `outside` wherever `inside` is false.
fn masked<T: Scalar>(a: MatRef<T>, outside: T, inside: impl Fn(usize, usize) -> bool) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.cols(), |i, j| if inside(i, j) { a.get(i, j) } else { outside })
}

/// Checks `run(y, alpha, x, beta)` against the dense `a`, with NaN in a y that must not be read.
fn check_product<T: Scalar>(random: &mut Random, a: MatRef<T>, run: impl Fn(VecMut<T>, T, VecRef<T>, T)) {
    let (alpha, other) = (random.scalar(), random.scalar());
    let beta = random.pick(&[T::ZERO, T::ONE, other]);
    let (x, y0) = (random.matrix(a.cols(), 1), random.matrix::<T>(a.rows(), 1));
    let (x, mut y) = (random.operand(x.as_ref()), random.operand(y0.as_ref()));
    let x = x.as_ref().conj_if(random.flip());
    if beta == T::ZERO {
        y.as_mut().fill(nan());
    }
    run(y.as_mut().into_col(0), alpha, x.col(0), beta);
    let mut expected = product(a, x);
    expected.as_mut().update(|i, _, ax| alpha * ax + beta * y0.as_ref().get(i, 0));
    assert_close(y.as_ref(), expected.as_ref(), a.cols(), (a.rows(), a.cols()));
}

#[test]
fn general_products_match_the_definition() {
    fn check<T: Scalar>() {
        let mut random = Random::new(1);
        for (ctx, rows) in cases() {
            for cols in [random.below(4), random.below(20), random.below(130), rows] {
                let values = random.matrix::<T>(rows, cols);
                let stored = random.operand(values.as_ref());
                let a = stored.as_ref().conj_if(random.flip());
                for a in [a, a.transpose(), a.reverse()] {
                    check_product(&mut random, a, |y, alpha, x, beta| gemv(ctx, y, alpha, a, x, beta));
                }
                let (below, above) = (random.below(14), random.below(14));
                let inside = |i, j| i <= j + below && j <= i + above;
                let stored = random.operand(masked(a, nan(), inside).as_ref());
                let band = Band::full(stored.as_ref()).within(below, above);
                let dense = masked(a, T::ZERO, inside);
                check_product(&mut random, dense.as_ref(), |y, alpha, x, beta| gbmv(ctx, y, alpha, band, x, beta));
            }
        }
    }
    for_each_scalar!(check());
}

#[test]
fn short_columns_without_gaps_give_their_dot_products() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, rows: usize) {
        for cols in [1, 15, 16, 50, 131] {
            let a = random.matrix::<T>(rows, cols);
            let a = a.as_ref().transpose().conj_if(random.flip());
            check_product(random, a, |mut y, alpha, x, beta| {
                let (x, mut adjacent): (Vec<_>, Vec<_>) = (x.iter().collect(), y.as_ref().iter().collect());
                gemv(ctx, VecMut::from_slice(&mut adjacent), alpha, a, VecRef::from_slice(&x), beta);
                y.update(|index, _| adjacent[index]);
            });
        }
    }
    for (ctx, rows) in cases().filter(|&(_, rows)| (1..=64).contains(&rows)) {
        for_each_scalar!(check(ctx, &mut Random::new(rows as u64), rows));
    }
}

#[test]
fn short_columns_give_the_same_bits_with_any_leading_dimension() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, rows: usize) {
        let (a, x) = (random.matrix::<T>(rows, 37), random.matrix::<T>(rows, 1));
        let [dense, padded] = [0, 3].map(|border| {
            let (a, mut y) = (Operand::new(a.as_ref(), false, border), vec![T::ONE; 37]);
            gemv(ctx, VecMut::from_slice(&mut y), -T::ONE, a.as_ref().adjoint(), x.as_ref().col(0), T::ONE);
            y
        });
        assert_eq!(dense, padded, "{rows} rows");
    }
    // A single row without gaps is also a column, and is multiplied as one.
    for (ctx, rows) in cases().filter(|&(_, rows)| (2..=64).contains(&rows)) {
        for_each_scalar!(check(ctx, &mut Random::new(1), rows));
    }
}

#[test]
fn symmetric_products_read_one_triangle() {
    fn check<T: Scalar>() {
        let mut random = Random::new(2);
        for (ctx, order) in cases() {
            for (uplo, width) in UPLOS.into_iter().flat_map(|uplo| [(uplo, order), (uplo, order / 3)]) {
                let (values, symmetry) = (random.matrix::<T>(order, order), random.pick(&SYMMETRIES));
                let inside = |i: usize, j| uplo.contains(i, j) && i.abs_diff(j) <= width;
                let stored = random.operand(masked(values.as_ref(), nan(), inside).as_ref());
                let a = stored.as_ref().conj_if(random.flip());
                let dense = Matrix::from_fn(order, order, |i, j| match (inside(i, j), inside(j, i)) {
                    (true, true) if symmetry == Symmetry::Hermitian => T::from_real(a.get(i, j).re()),
                    (true, _) => a.get(i, j),
                    (_, true) => symmetry.mirror(a).get(i, j),
                    _ => T::ZERO,
                });
                let band = (Band::full(a).only(uplo).within(width, width), symmetry);
                check_product(&mut random, dense.as_ref(), |y, alpha, x, beta| sbmv(ctx, y, alpha, band, x, beta));
            }
        }
    }
    for_each_scalar!(check());
}

#[test]
fn a_product_with_zero_alpha_only_scales_y() {
    fn check<T: Scalar>(ctx: Ctx, order: usize) {
        let mut random = Random::new(5);
        let (poison, y0, beta) =
            (Matrix::from_fn(order, order, |_, _| nan()), random.matrix(order, 1), random.scalar());
        let expected = Matrix::<T>::from_fn(order, 1, |i, _| beta * y0.as_ref().get(i, 0));
        let (a, x) = (poison.as_ref(), poison.as_ref().col(0));
        let band = Band::full(a).within(2, 2);
        let mut results = [(); 3].map(|()| y0.clone());
        let [general, banded, symmetric] = results.each_mut().map(|y| y.as_mut().into_col(0));
        gemv(ctx, general, T::ZERO, a, x, beta);
        gbmv(ctx, banded, T::ZERO, band, x, beta);
        sbmv(ctx, symmetric, T::ZERO, (band.only(Uplo::Lower), Symmetry::Hermitian), x, beta);
        for (name, y) in ["gemv", "gbmv", "sbmv"].into_iter().zip(results) {
            assert_close(y.as_ref(), expected.as_ref(), 1, (name, order));
        }
    }
    for (context, order) in contexts().iter().flat_map(|context| [1, 5, 40].map(|order| (context, order))) {
        for_each_scalar!(check(context.ctx(), order));
    }
}

#[test]
fn triangular_products_and_solves_are_inverses() {
    fn check<T: Scalar>() {
        let mut random = Random::new(3);
        for (ctx, order) in cases() {
            for (uplo, width) in UPLOS.into_iter().flat_map(|uplo| [(uplo, order), (uplo, order / 3)]) {
                let diag = random.pick(&[Diag::Unit, Diag::NonUnit]);
                let mut values = random.dominant::<T>(order);
                values.as_mut().update(|_, _, value| value * T::from_parts(T::Real::ONE, T::Real::from_f64(0.5)));
                let inside =
                    |i: usize, j| uplo.contains(i, j) && i.abs_diff(j) <= width && (i != j || diag != Diag::Unit);
                let stored = random.operand(masked(values.as_ref(), nan(), inside).as_ref());
                let a = stored.as_ref().conj_if(random.flip()).triangle(uplo, diag);
                let dense =
                    Matrix::from_fn(order, order, |i, j| if i.abs_diff(j) <= width { a.get(i, j) } else { T::ZERO });
                let band = Band::full(a.matrix).only(uplo).within(width, width);
                let sparse = random.flip();
                let x0 =
                    Matrix::from_fn(
                        order,
                        1,
                        |_, _| if sparse && random.below(8) == 0 { T::ZERO } else { random.scalar() },
                    );
                let mut x = random.operand(x0.as_ref());
                let (whole, vector) = (width == order, x.as_mut().into_col(0));
                if whole {
                    trmv(ctx, vector, a)
                } else {
                    tbmv(ctx, vector, band, diag)
                }
                assert_close(
                    x.as_ref(),
                    product(dense.as_ref(), x0.as_ref()).as_ref(),
                    order,
                    ("product", order, width),
                );
                let vector = x.as_mut().into_col(0);
                if whole {
                    trsv(ctx, vector, a)
                } else {
                    tbsv(ctx, vector, band, diag)
                }
                assert_close(x.as_ref(), x0.as_ref(), order, ("solve", order, width));
            }
        }
    }
    for_each_scalar!(check());
}

#[test]
fn rank_updates_change_only_their_entries() {
    fn check<T: Scalar>() {
        let mut random = Random::new(4);
        for ((ctx, order), rank) in cases().flat_map(|case| [(case, 0), (case, 1), (case, 2)]) {
            let (uplo, symmetry) = (random.pick(&UPLOS), random.pick(&SYMMETRIES));
            let (hermitian, cols) =
                (symmetry == Symmetry::Hermitian, if rank == 0 { order + random.below(9) } else { order });
            let (before, x, y) = (random.matrix::<T>(order, cols), random.matrix(order, 1), random.matrix(cols, 1));
            let (mut a, x, y) =
                (random.operand(before.as_ref()), random.operand(x.as_ref()), random.operand(y.as_ref()));
            let (x, y) = (x.as_ref().col(0).conj_if(random.flip()), y.as_ref().col(0).conj_if(random.flip()));
            let alpha = if rank == 1 { T::from_real(random.scalar()) } else { random.scalar() };
            match rank {
                0 => ger(ctx, a.as_mut(), alpha, x, y),
                1 => syr(ctx, BandMut::triangle(a.as_mut(), uplo), symmetry, alpha, x),
                _ => syr2(ctx, BandMut::triangle(a.as_mut(), uplo), symmetry, alpha, x, y),
            }
            let expected = Matrix::from_fn(order, cols, |i, j| {
                let outer = |alpha: T, x: VecRef<T>, y: VecRef<T>| alpha * x.get(i) * y.get(j).conj_if(hermitian);
                let old = before.as_ref().get(i, j);
                let new = match rank {
                    0 => return old + alpha * x.get(i) * y.get(j),
                    _ if !uplo.contains(i, j) => return old,
                    1 => old + outer(alpha, x, x),
                    _ => old + outer(alpha, x, y) + outer(alpha.conj_if(hermitian), y, x),
                };
                if hermitian && i == j { T::from_real(new.re()) } else { new }
            });
            assert_close(a.as_ref(), expected.as_ref(), 2, (order, rank));
        }
    }
    for_each_scalar!(check());
}

#[test]
fn gemv_does_not_depend_on_alignment() {
    fn check<T: Scalar>() {
        let (mut random, order, stride) = (Random::new(5), 205, 208);
        let values: Vec<T> = (0..order * stride).map(|_| random.scalar()).collect();
        let mut memory = vec![T::ZERO; values.len() + 8];
        for context in contexts() {
            let mut at = |shift: usize| {
                memory[shift..][..values.len()].copy_from_slice(&values);
                let a = MatRef::from_columns(&memory[shift..], order, order, stride);
                [a, a.adjoint()].map(|a| {
                    let (mut y, x) = (values[..order].to_vec(), VecRef::from_slice(&values[order..2 * order]));
                    gemv(context.ctx(), VecMut::from_slice(&mut y), values[0], a, x, values[1]);
                    y
                })
            };
            let first = at(0);
            (1..8).for_each(|shift| assert!(at(shift) == first));
        }
    }
    for_each_scalar!(check());
}

#[test]
fn a_zero_element_skips_its_column_except_in_gemv() {
    for (ctx, order) in cases().filter(|&(_, order)| order > 1) {
        let poisoned = order / 3;
        let mut a = Matrix::from_fn(order, order, |i, j| if j == poisoned { f64::NAN } else { f64::from(i == j) });
        let x: Vec<f64> = (0..order).map(|i| f64::from(i != poisoned)).collect();
        let mut y = x.clone();
        for uplo in UPLOS {
            trmv(ctx, VecMut::from_slice(&mut y), a.as_ref().triangle(uplo, Diag::NonUnit));
            trsv(ctx, VecMut::from_slice(&mut y), a.as_ref().triangle(uplo, Diag::NonUnit));
        }
        gemv(ctx, VecMut::from_slice(&mut y), 0.0, a.as_ref(), VecRef::from_slice(&x), 1.0);
        assert_eq!(y, x);
        gemv(ctx, VecMut::from_slice(&mut y), 1.0, a.as_ref(), VecRef::from_slice(&x), 0.0);
        assert!(y.iter().all(|y| y.is_nan()));
        a.as_mut().fill(1.0);
        ger(ctx, a.as_mut(), 1.0, VecRef::from_slice(&y), VecRef::from_slice(&x));
        assert!((0..order).all(|j| a.as_ref().col(j).iter().all(|entry| entry.is_nan() != (j == poisoned))));
    }
}

#[test]
fn a_nan_alpha_reaches_the_empty_columns_of_a_band() {
    let (a, mut y) = (Matrix::from_fn(2, 9, |_, _| 1.0), [0.0; 9]);
    let band = Band::full(a.as_ref()).within(1, 3).transpose_if(true);
    gbmv(contexts()[0].ctx(), VecMut::from_slice(&mut y), f64::NAN, band, VecRef::from_slice(&[1.0; 2]), 0.0);
    assert!(y.iter().all(|y| y.is_nan()));
}

#[test]
fn subnormal_pivots_divide_exactly() {
    fn check<T: Scalar>() {
        let pivot = T::from_real(T::Real::MIN_POSITIVE * T::Real::from_f64(1.0 / 1024.0));
        let a = Matrix::from_fn(9, 9, |i, j| if i == j { pivot } else { T::ZERO });
        for a in [a.as_ref().lower(), a.as_ref().lower().adjoint()] {
            let mut x = [pivot; 9];
            trsv(contexts()[0].ctx(), VecMut::from_slice(&mut x), a);
            assert_eq!(x, [T::ONE; 9]);
        }
    }
    for_each_scalar!(check());
}
