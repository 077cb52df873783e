//! The ways that only a shortage of scratch memory leads to, and the one that spares it.

use super::*;
use crate::lapack::svd::inverse_iteration::Part;
use crate::lapack::svd::inverse_iteration::inverse_iteration;
use crate::lapack::svd::jacobi::{Options, one_sided_jacobi};
use crate::testing::assert_close_at;

fn with_values<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) -> (Matrix<T>, Vec<T::Real>) {
    let values = spectrum::<T::Real>(random, m.min(n));
    let (u, v) = (unitary::<T>(ctx, random, m, values.len()), unitary::<T>(ctx, random, n, values.len()));
    (compose(u.as_ref(), &values, v.as_ref().adjoint()), values)
}

/// A has a norm near 1.
#[track_caller]
fn assert_singular<T: Scalar>(a: MatRef<T>, u: MatRef<T>, values: &[T::Real], v: MatRef<T>, terms: usize) {
    let scaled = Matrix::from_fn(u.rows(), u.cols(), |i, j| u.get(i, j).scale(values[j]));
    assert_close_at(T::Real::ONE, product(a, v).as_ref(), scaled.as_ref(), terms, (a.rows(), a.cols(), values));
    [u, v].into_iter().for_each(|basis| assert_orthonormal(basis, terms));
}

fn check_selected<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
    let (a, all) = with_values::<T>(ctx, random, m, n);
    let (order, first) = (all.len(), random.below(all.len()));
    let count = 1 + random.below(order - first);
    let (mut u, mut v, mut values) = (Matrix::zeros(m, count), Matrix::zeros(n, count), vec![nan(); order]);
    let (mut out, mut spare) = (Outputs::new(order), vec![nan(); (SPARE_PER_VALUE + random.below(9)) * order]);
    let found = Found { values: &mut values, vectors: [Some(u.as_mut()), Some(v.as_mut())] };
    let wanted = Wanted::Ranks(first..first + count);
    without_scratch(|| {
        assert_eq!(selected_svd(ctx, a.clone().as_mut(), &wanted, found, out.lend(), &mut spare), Ok(count));
    });
    assert_close_at(T::Real::ONE, column(&values[..count]), column(&all[first..first + count]), 8, (m, n));
    assert_singular(a.as_ref(), u.as_ref(), &values, v.as_ref().conj_if(true), 8);
}

#[test]
fn chosen_vectors_need_no_scratch_memory() {
    for_all_shapes!(check_selected);
}

fn check_right_vectors<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
    let (a, values) = with_values::<T>(ctx, random, m, n);
    let (mut left, mut b, mut out) = (a.clone(), random.matrix::<T>(m.max(n), 1), Outputs::new(values.len()));
    without_scratch(|| {
        minimum_norm(ctx, left.as_mut(), b.as_mut(), T::Real::from_f64(0.1), Remains::RightVectors, out.lend())
            .unwrap();
    });
    let (v, squares) = (left.as_ref().row_range(0..values.len()).adjoint(), values.iter().map(|&value| value * value));
    let gram = product(a.as_ref().adjoint(), a.as_ref());
    assert_singular(gram.as_ref(), v, &squares.collect::<Vec<_>>(), v, 16);
}

#[test]
fn least_squares_leave_the_right_vectors_without_scratch_memory() {
    for_all_shapes!(check_right_vectors);
}

fn check_jacobi<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
    let (a, n) = (random.matrix::<T>(m.max(n), m.min(n)), m.min(n));
    let (mut u, mut v, [mut values, mut spare]) = (a.clone(), identity::<T>(n), [(); 2].map(|()| vec![nan(); n]));
    let options = Options { tolerance: 4.0 * T::Real::EPSILON.to_f64(), normalizes: true };
    without_scratch(|| {
        assert!(
            one_sided_jacobi(ctx, u.as_mut(), v.as_mut(), options, [&mut values, &mut spare]).unwrap().has_converged
        );
    });
    assert_singular(a.as_ref(), u.as_ref(), &values, v.as_ref(), 8 + n);
}

#[test]
fn jacobi_sweeps_converge_from_the_matrix_itself() {
    for_all_shapes!(check_jacobi);
    many_threads().for_each(|ctx| check_jacobi::<C32>(ctx, &mut Random::new(2), 150, 10 + ctx.threads()));
}

/// Whether inverse iteration finds some vectors of a hard matrix. Any that it gives must be right.
fn iterates_inversely<R: Real>(ctx: Ctx, random: &mut Random) -> bool {
    let order = 12 + random.below(150);
    let ([d, e], count) = (hard_bidiagonal::<R>(random, order), 1 + random.below(order / 6));
    let (mut values, skipped) = (d.clone(), random.below(order + 1 - count));
    bidiagonal_svd(ctx, &mut values, &mut e.clone(), None).unwrap();
    let part = Part { d: &d, e: &e, skipped, values: &values[skipped..skipped + count] };
    let [mut u, mut v] = [(); 2].map(|()| Matrix::zeros(order, count));
    let is_found = inverse_iteration(ctx, part, [u.as_mut(), v.as_mut()]).is_some();
    if is_found {
        let b = Matrix::from_fn(order, order, |i, j| [&d, &e].get(j.wrapping_sub(i)).map_or(R::ZERO, |line| line[i]));
        assert_singular(b.as_ref(), u.as_ref(), part.values, v.as_ref(), 16);
    }
    is_found
}

#[test]
fn few_vectors_seldom_need_the_memory_for_all() {
    let (random, contexts) = (&mut Random::new(5), contexts());
    let outcomes = contexts.iter().cycle().take(150).flat_map(|context| {
        [iterates_inversely::<f32>(context.ctx(), random), iterates_inversely::<f64>(context.ctx(), random)]
    });
    let failures = outcomes.filter(|&is_found| !is_found).count();
    assert!(failures <= 6, "{failures} of 300");
}
