use super::{assert_solves, entries, indices, only, scaled};
use crate::context::Ctx;
use crate::lapack::ldl::{
    Pivoting::{BunchKaufman, Rook},
    Pivots, factor, factor_in, solve,
};
use crate::lapack::{Indices, Singular};
use crate::matrix::{Matrix, Scalar, Symmetry, Uplo};
use crate::testing::{Operand, Random, assert_close, context_with, contexts, for_each_scalar, identity, nan};

const FORMS: [(Uplo, Symmetry); 4] = [
    (Uplo::Lower, Symmetry::Symmetric),
    (Uplo::Lower, Symmetry::Hermitian),
    (Uplo::Upper, Symmetry::Symmetric),
    (Uplo::Upper, Symmetry::Hermitian),
];

fn symmetric<T: Scalar>(random: &mut Random, n: usize, symmetry: Symmetry) -> Matrix<T> {
    let noise = random.matrix::<T>(n, n);
    Matrix::from_fn(n, n, |i, j| noise.as_ref().get(i, j) + symmetry.mirror(noise.as_ref()).get(i, j))
}

#[test]
fn the_factors_solve_with_and_without_workspace_and_stay_in_their_triangle() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, n: usize, count: usize) {
        for ((uplo, symmetry), has_space) in FORMS.into_iter().flat_map(|form| [(form, true), (form, false)]) {
            let (a, b) = (symmetric::<T>(random, n, symmetry), random.matrix::<T>(n, count.min(13)));
            let (mut factors, record) = (Operand::new(only(a.as_ref(), uplo).as_ref(), false, 1), indices(vec![0; n]));
            let (pivots, what) = (Pivots::new(&record[..], n, uplo, BunchKaufman), (n, uplo, symmetry, has_space));
            let outcome = match has_space {
                true => factor(ctx, factors.as_mut(), symmetry, pivots),
                false => factor_in(ctx, factors.as_mut(), symmetry, pivots, &mut []),
            };
            assert!(outcome.is_ok() && pivots.is_valid(), "{what:?}");
            assert_eq!(entries(factors.as_ref()).filter(|entry| entry.is_nan()).count(), (n * n - n) / 2);
            let mut x = Operand::new(b.as_ref(), false, 1);
            solve(ctx, factors.as_ref(), symmetry, pivots, x.as_mut());
            assert_solves(a.as_ref(), x.as_ref(), b.as_ref(), what);
        }
    }
    for_all!(check, and_many_threads);
}

#[test]
fn the_small_leaf_chooses_the_pivots_of_the_textbook_step_even_among_ties() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, n: usize) {
        for ((uplo, symmetry), has_ties) in FORMS.into_iter().flat_map(|form| [(form, false), (form, true)]) {
            // In a path with a zero diagonal, each column offers two equal entries, and all the arithmetic is exact.
            let place = |row: usize| row * 67 % n;
            let path = Matrix::from_fn(n, n, |i, j| if place(i).abs_diff(place(j)) == 1 { T::ONE } else { T::ZERO });
            let a = only(if has_ties { path } else { symmetric::<T>(random, n, symmetry) }.as_ref(), uplo);
            // With tiny blocks and no workspace, every column takes the textbook step.
            let [(got, got_pivots), (expected, expected_pivots)] =
                [ctx, contexts()[contexts().len() - 2].ctx()].map(|ctx| {
                    let (mut factors, record) = (a.clone(), indices(vec![0; n]));
                    let outcome = factor_in(
                        ctx,
                        factors.as_mut(),
                        symmetry,
                        Pivots::new(&record[..], n, uplo, BunchKaufman),
                        &mut [],
                    );
                    (factors, (outcome, (0..n).map(|at| Indices::get(&record[..], at)).collect::<Vec<_>>()))
                });
            assert_eq!(got_pivots, expected_pivots, "{n} {uplo:?} {symmetry:?} {has_ties}");
            assert_close(got.as_ref(), expected.as_ref(), 20 * n * n, (n, uplo, symmetry, has_ties));
        }
    }
    for (context, n) in contexts().iter().flat_map(|context| [8, 9, 14, 16, 24, 32, 50].map(|n| (context, n))) {
        for_each_scalar!(check(context.ctx(), &mut Random::new(n as u64), n));
    }
}

#[test]
fn tiny_orders_get_the_factors_of_the_textbook_step() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, n: usize) {
        for ((uplo, symmetry), pivoting) in FORMS.into_iter().flat_map(|form| [(form, BunchKaufman), (form, Rook)]) {
            let a = only(symmetric::<T>(random, n, symmetry).as_ref(), uplo);
            let [(got, got_pivots), (expected, expected_pivots)] = [true, false].map(|is_unrolled| {
                let (mut factors, record) = (a.clone(), indices(vec![0; n]));
                let pivots = Pivots::new(&record[..], n, uplo, pivoting);
                let outcome = match is_unrolled {
                    true => factor(ctx, factors.as_mut(), symmetry, pivots),
                    false => factor_in(ctx, factors.as_mut(), symmetry, pivots, &mut []),
                };
                (factors, (outcome, (0..n).map(|at| Indices::get(&record[..], at)).collect::<Vec<_>>()))
            });
            assert_eq!(got_pivots, expected_pivots, "{n} {uplo:?} {symmetry:?} {pivoting:?}");
            assert_close(got.as_ref(), expected.as_ref(), 1, (n, uplo, symmetry, pivoting));
        }
    }
    // The general way would otherwise take the small leaf, which rounds differently.
    let context = context_with("parameters.ldl.small_order = 0", 1);
    let ctx = context.ctx();
    (0..80).for_each(|seed| for_each_scalar!(check(ctx, &mut Random::new(seed), 1 + seed as usize % 4)));
}

#[test]
fn a_zero_column_or_a_nan_pivot_is_reported() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, _: usize, n: usize) {
        for ((uplo, symmetry), bad) in FORMS.into_iter().flat_map(|form| [(form, T::ZERO), (form, nan())]) {
            let (mut a, col, record) = (random.dominant::<T>(n + 1), random.below(n + 1), indices(vec![0; n + 1]));
            a.as_mut().update(|i, j, entry| if i == col || j == col { T::ZERO } else { entry });
            a.as_mut()[(col, col)] = bad;
            let outcome = factor(ctx, a.as_mut(), symmetry, Pivots::new(&record[..], n + 1, uplo, BunchKaufman));
            assert_eq!(outcome, Err(Singular { col }));
            assert_eq!(entries(a.as_ref()).filter(|entry| entry.is_nan()).count(), usize::from(bad.is_nan()));
        }
    }
    for_all!(check, and_many_threads);
}

#[test]
fn a_zero_diagonal_takes_blocks_of_two_even_among_subnormal_numbers() {
    let (n, tiny) = (20, f64::MIN_POSITIVE / 1024.0);
    let exchange = Matrix::from_fn(n, n, |i, j| if i + j == n - 1 { 1.0 } else { 0.0 });
    for (context, (uplo, symmetry)) in contexts().iter().flat_map(|context| FORMS.map(|form| (context, form))) {
        let (mut a, record) = (scaled(exchange.as_ref(), tiny), indices(vec![0; n]));
        let (mut x, pivots) = (a.clone(), Pivots::new(&record[..], n, uplo, BunchKaufman));
        assert_eq!(factor(context.ctx(), a.as_mut(), symmetry, pivots), Ok(()));
        assert!((0..n).all(|at| Indices::get(&record[..], at) < 0));
        solve(context.ctx(), a.as_ref(), symmetry, pivots, x.as_mut());
        assert_close(x.as_ref(), identity(n).as_ref(), 0, uplo);
    }
}

#[test]
fn impossible_records_are_recognised() {
    let is_valid = |record: [isize; 3], uplo| Pivots::new(&indices(record)[..], 3, uplo, BunchKaufman).is_valid();
    assert!(is_valid([-3, -3, 3], Uplo::Lower) && is_valid([1, -1, -1], Uplo::Upper));
    assert!(is_valid([-3, -3, 3], Uplo::Upper) && is_valid([1, 1, 3], Uplo::Lower), "records of the other triangle");
    for record in [[0, 2, 3], [1, 4, 3], [1, 2, -3], [-2, 2, 3], [isize::MIN; 3]] {
        assert!(!is_valid(record, Uplo::Lower), "{record:?}");
    }
}
