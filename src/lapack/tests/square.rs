use super::{assert_solves, indices, only};
use crate::context::Ctx;
use crate::dispatch::{cholesky, lu};
use crate::lapack::linear::divide_upper_by_lower;
use crate::lapack::*;
use crate::matrix::{Diag, Matrix, Scalar, Uplo};
use crate::testing::{
    Operand, Random, TINY_BLOCKS, assert_close, context_for, contexts, dense, for_each_scalar, identity, machine_of,
    nan, product,
};
use crate::tuning::Entry;

#[test]
fn rows_are_exchanged_in_either_order() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        for backwards in [false, true] {
            let (mut expected, rows) = (random.matrix::<T>(m, n), m / 8..m - m / 9);
            let partners: Vec<_> = (0..m).map(|_| random.below(m)).collect();
            let mut got = Operand::new(expected.as_ref(), false, 1);
            exchange_rows(ctx, got.as_mut(), rows.clone(), backwards, |row| partners[row]);
            for row in if backwards { rows.rev().collect() } else { Vec::from_iter(rows) } {
                (0..n).for_each(|col| expected.as_mut().swap((row, col), (partners[row], col)));
            }
            assert_eq!(Matrix::copy_of(got.as_ref()), expected);
        }
    }
    for_all!(check, and_many_threads);
}

#[test]
fn lu_factors_solve_and_invert() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, n: usize, count: usize) {
        let (a, b) = (random.matrix::<T>(n, n), random.matrix::<T>(n, count));
        let (mut factors, mut pivots) = (Operand::new(a.as_ref(), false, 1), vec![0; n]);
        lu(ctx, factors.as_mut(), &mut pivots);
        let pivots = indices(pivots.iter().map(|&pivot| pivot as isize + 1));
        let (mut x, mut y) = (b.clone(), b.clone());
        lu_solve(ctx, factors.as_ref(), &pivots[..], x.as_mut());
        assert_solves(a.as_ref(), x.as_ref(), b.as_ref(), n);
        lu_solve_transposed(ctx, factors.as_ref().conj_if(true), &pivots[..], y.as_mut());
        assert_solves(a.as_ref().adjoint(), y.as_ref(), b.as_ref(), n);
        assert_eq!(lu_inverse(ctx, factors.as_mut(), &pivots[..], &mut vec![nan(); n]), Ok(()));
        assert_solves(a.as_ref().transpose(), factors.as_ref().transpose(), identity(n).as_ref(), n);
    }
    for_all!(check, and_many_threads);
    // Each small order has code of its own, for up to so many right-hand sides.
    for (n, count) in (1..=7).flat_map(|n| [1, 4, 12, 50].map(|count| (n, count))) {
        for_each_scalar!(check(contexts()[0].ctx(), &mut Random::new((n * count) as u64), n, count));
    }
}

#[test]
fn one_column_of_workspace_is_enough_for_the_inverse() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, n: usize, _: usize) {
        let factors = random.dominant::<T>(n + 1);
        let (l, u, mut x) = (dense(factors.as_ref().unit_lower()), dense(factors.as_ref().upper()), factors.clone());
        divide_upper_by_lower(ctx, x.as_mut(), &mut vec![nan(); n + 1]);
        assert_close(product(x.as_ref(), l.as_ref()).as_ref(), u.as_ref(), n, n);
    }
    for_all!(check, and_many_threads);
}

#[test]
fn a_cholesky_factor_solves_and_inverts_within_its_triangle() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, n: usize, count: usize) {
        for uplo in [Uplo::Lower, Uplo::Upper] {
            let (a, b) = (random.dominant::<T>(n), random.matrix::<T>(n, count));
            let (mut factor, mut x, mut inverse) = (only(a.as_ref(), uplo), b.clone(), identity(n));
            cholesky(ctx, factor.as_mut(), uplo).unwrap();
            cholesky_solve(ctx, factor.as_ref(), uplo, x.as_mut());
            assert_solves(a.as_ref(), x.as_ref(), b.as_ref(), (n, uplo));
            cholesky_solve(ctx, factor.as_ref(), uplo, inverse.as_mut());
            assert_eq!(cholesky_inverse(ctx, factor.as_mut(), uplo), Ok(()));
            assert_close(factor.as_ref(), only(inverse.as_ref(), uplo).as_ref(), n, (n, uplo));
        }
    }
    for_all!(check, and_many_threads);
}

#[test]
fn a_triangle_is_inverted_unless_its_stored_diagonal_has_a_zero() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, n: usize, _: usize) {
        for uplo in [Uplo::Lower, Uplo::Upper] {
            let (mut a, col) = (only(random.dominant::<T>(n + 1).as_ref(), uplo), random.below(n + 1));
            (a.as_mut()[(col, col)], a.as_mut()[(n, n)]) = (T::ZERO, T::ZERO);
            let mut x = a.clone();
            assert_eq!(invert_triangle(ctx, x.as_mut(), uplo, Diag::NonUnit), Err(Singular { col }));
            assert_close(x.as_ref(), a.as_ref(), 0, "left as it was");
            assert_eq!(invert_triangle(ctx, x.as_mut(), uplo, Diag::Unit), Ok(()));
            assert!(x.as_ref().diagonal().iter().eq(a.as_ref().diagonal().iter()));
            let [a, x] = [&a, &x].map(|matrix| dense(matrix.as_ref().triangle(uplo, Diag::Unit)));
            assert_solves(a.as_ref(), x.as_ref(), identity(n + 1).as_ref(), (n, uplo));
        }
    }
    for_all!(check, and_many_threads);
}

#[test]
fn another_routines_entry_for_tasks_does_not_change_how_a_triangle_is_inverted() {
    let invert = |more: &str| {
        let mut machine = machine_of(TINY_BLOCKS);
        machine.entry.extend(toml::from_str::<Entry>(more).ok());
        let context = context_for(&machine, 4);
        let mut a = Random::new(1).dominant::<f64>(150);
        assert_eq!(invert_triangle(context.ctx(), a.as_mut(), Uplo::Lower, Diag::NonUnit), Ok(()));
        let bits: Vec<_> = (0..150).map(|col| a.as_ref().get(149, col).to_bits()).collect();
        (context.ctx().profile().tasks.may_take([150; 3]), bits)
    };
    let (plain, listed) = (invert(""), invert("routine = 'zsyrk'\nshape = [20, 20, 20]\nreach = 1.5\nroute = 'tasks'"));
    assert_eq!((plain.0, listed.0), (false, true));
    assert_eq!(plain.1, listed.1);
}
