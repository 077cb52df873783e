//! Each step against its definition, on matrices that are hard for the QR iteration.

use std::ops::Range;

use super::{
    Eigenvectors, Selection, Similarity, Unconverged, blocks_upwards, exchange_blocks, imaginary_part,
    reduce_to_hessenberg, schur_form,
};
use crate::context::Ctx;
use crate::lapack::householder::Reflectors;
use crate::lapack::vectors::no_rows;
use crate::matrix::{C64, MatMut, MatRef, Matrix, Real, Scalar, Side};
use crate::testing::{Operand, Random, contexts, for_each_scalar, identity, many_threads, nan, product};

const KINDS: [&str; 9] = ["random", "cycle", "Jordan", "graded", "rising", "ones", "skew", "tiny", "huge"];

fn example<T: Scalar>(kind: &str, n: usize) -> Matrix<T> {
    let noise = Random::new(n as u64).matrix::<T>(n, n);
    let (real, epsilon) = (T::Real::from_f64, T::Real::EPSILON.to_f64());
    let one_if = |condition| if condition { T::ONE } else { T::ZERO };
    let grade = |depth: usize| real(epsilon.powf(depth as f64 / n as f64));
    Matrix::from_fn(n, n, |i, j| match (kind, noise.as_ref().get(i, j)) {
        ("cycle", _) => one_if(i == (j + 1) % n),
        ("Jordan", _) => one_if(i == j || i == j + 1),
        ("graded", entry) => entry.scale(grade(i + j)),
        ("rising", entry) => entry.scale(grade(2 * n - i - j)),
        ("ones", _) => T::ONE,
        ("skew", _) => one_if(i == j + 1) - one_if(i + 1 == j),
        ("tiny", entry) => entry.scale(T::Real::MIN_POSITIVE.sqrt() * real(0.01)),
        ("huge", entry) => entry.scale(T::Real::MAX * T::Real::EPSILON),
        (_, entry) => entry,
    })
}

fn widened<T: Scalar>(a: MatRef<T>) -> Matrix<C64> {
    Matrix::from_fn(a.rows(), a.cols(), |i, j| a.get(i, j).widened())
}

fn largest(a: MatRef<C64>) -> f64 {
    let sizes = (0..a.cols()).flat_map(|col| a.col(col).iter().map(C64::abs1));
    sizes.fold(0.0, |most, size| if size.is_nan() || size > most { size } else { most })
}

/// Asserts that A·X = X·B, within rounding beside A.
#[track_caller]
fn assert_invariant<T: Scalar>(a: MatRef<T>, x: MatRef<C64>, b: MatRef<C64>, what: &str) {
    let a = widened(a);
    let (mut error, right) = (product(a.as_ref(), x), product(x, b));
    error.as_mut().update(|i, j, left| left - right.as_ref().get(i, j));
    let bound = 8.0 * (x.rows() + 4) as f64 * T::Real::EPSILON.to_f64() * largest(a.as_ref()).max(largest(b));
    assert!(largest(error.as_ref()) <= bound, "{:?} {what}: {:e} > {bound:e}", T::PRECISION, largest(error.as_ref()));
}

/// H with the reflectors below it, and Q.
fn hessenberg<T: Scalar>(ctx: Ctx, a: MatRef<T>, active: Range<usize>) -> (Operand<T>, Operand<T>) {
    let (n, mut h) = (a.rows(), Operand::new(a, false, 1));
    let (mut tau, mut q) = (vec![nan(); n - 1], Operand::new(identity(n).as_ref(), false, 2));
    reduce_to_hessenberg(ctx, h.as_mut(), active, &mut tau, &mut vec![nan(); n]);
    let reflectors = Reflectors { v: h.as_ref().block(1..n, 0..n - 1), tau: &tau };
    reflectors.apply(ctx, Side::Left, false, q.as_mut().row_range(1..n));
    (h, q)
}

/// The eigenvalues as a diagonal matrix.
fn eigenvalues<T: Scalar>(t: MatRef<T>) -> Matrix<C64> {
    let parts =
        Matrix::from_fn(t.rows(), t.rows(), |i, j| if T::IS_COMPLEX { T::Real::ZERO } else { t.get(i, j).re() });
    let value = |i| t.get(i, i).widened() + C64::I * imaginary_part(parts.as_ref(), i).to_f64();
    Matrix::from_fn(t.rows(), t.rows(), |i, j| if i == j { value(i) } else { C64::ZERO })
}

fn complex_vectors<T: Scalar>(t: MatRef<T>, v: MatRef<T>) -> Matrix<C64> {
    let mut vectors = widened(v);
    for pair in blocks_upwards(t, 0..t.rows()).filter(|block| block.len() == 2) {
        let mut both = vectors.as_mut().into_block(0..t.rows(), pair);
        for row in 0..t.rows() {
            let entry = C64::new(both[(row, 0)].re, both[(row, 1)].re);
            (both[(row, 0)], both[(row, 1)]) = (entry, entry.conj());
        }
    }
    vectors
}

fn find_vectors<T: Scalar>(ctx: Ctx, vectors: Eigenvectors<T>, side: Side, v: MatMut<T>) {
    let spare = &mut vec![nan(); 2 * v.rows()];
    if side == Side::Left { vectors.left(ctx, v, spare) } else { vectors.right(ctx, v, spare) }
}

fn check<T: Scalar>(ctx: Ctx, kind: &str, n: usize, margin: usize) {
    let (mut a, active, what) = (example::<T>(kind, n), margin..n - margin, &format!("{kind} n={n}"));
    a.as_mut().update(|i, j, entry| if i > j && (j < active.start || i >= active.end) { T::ZERO } else { entry });
    let (mut t, mut z) = hessenberg(ctx, a.as_ref(), active.clone());
    let (mut bare, nothing) = (Matrix::copy_of(t.as_ref()), MatMut::from_columns(&mut [], 0, n, 1));
    let whole = Similarity { h: t.as_mut(), z: z.as_mut(), wants_form: true };
    for problem in [whole, Similarity { h: bare.as_mut(), z: nothing, wants_form: false }] {
        assert_eq!(schur_form(ctx, problem, active.clone()), Ok(()), "{:?} {what}", T::PRECISION);
    }
    let (t, values) = (t.as_ref(), eigenvalues(t.as_ref()));
    assert!(values == eigenvalues(bare.as_ref()), "{:?} {what}: the eigenvalues depend on the job", T::PRECISION);
    for block @ Range { start, end } in blocks_upwards(t, 0..n) {
        assert!(largest(widened(t.block(end..n, block)).as_ref()) == 0.0, "{what}");
        let signs = [t.get(start, end - 1), t.get(end - 1, start)].map(|entry| entry.re().to_f64().signum());
        assert!(end - start == 1 || (t.get(start, start) == t.get(end - 1, end - 1) && signs[0] != signs[1]), "{what}");
    }
    let q = widened(z.as_ref());
    assert_invariant(a.as_ref(), q.as_ref(), widened(t).as_ref(), what);
    let squares = product(q.as_ref().adjoint(), q.as_ref());
    assert_invariant(identity::<T>(n).as_ref(), identity(n).as_ref(), squares.as_ref(), what);

    for side in [Side::Left, Side::Right] {
        let mut v = Operand::new(z.as_ref(), false, 1);
        find_vectors(ctx, Eigenvectors { t, p: None, selection: Selection::Transformed }, side, v.as_mut());
        let (x, is_left) = (complex_vectors(t, v.as_ref()), side == Side::Left);
        assert!((0..n).all(|col| (largest(x.as_ref().col_range(col..col + 1)) - 1.0).abs() < 1e-6), "{what}");
        let a = if is_left { a.as_ref().adjoint() } else { a.as_ref() };
        assert_invariant(a, x.as_ref(), values.as_ref().conj_if(is_left), what);
    }
}

#[test]
fn hard_matrices_get_schur_forms_and_eigenvectors() {
    for context in contexts() {
        for (kind, n) in KINDS.into_iter().flat_map(|kind| [1, 2, 3, 4, 7, 18, 37].map(|n| (kind, n))) {
            for_each_scalar!(check(context.ctx(), kind, n, usize::from(n == 18)));
        }
    }
}

#[test]
fn orders_that_take_chains_of_bulges_by_default() {
    for (index, kind) in KINDS.into_iter().enumerate() {
        let ctx = contexts()[0].ctx().with_threads(1 + index % 2);
        check::<f32>(ctx, kind, 101, 2);
        check::<C64>(ctx, kind, 70, 0);
    }
    check::<f64>(contexts()[0].ctx().with_threads(2), "random", 210, 0);
}

#[test]
fn chosen_vectors_are_those_of_the_whole_set() {
    fn check_chosen<T: Scalar>(ctx: Ctx, side: Side) {
        let (n, (mut t, mut z)) = (31, hessenberg(ctx, example::<T>("random", 31).as_ref(), 0..31));
        schur_form(ctx, Similarity { h: t.as_mut(), z: z.as_mut(), wants_form: true }, 0..n).unwrap();
        let (t, mut all, is_chosen) = (t.as_ref(), identity(n), |first: usize| first % 5 < 2);
        find_vectors(ctx, Eigenvectors { t, p: None, selection: Selection::Transformed }, side, all.as_mut());
        let mut cols: Vec<_> = blocks_upwards(t, 0..n).filter(|block| is_chosen(block.start)).flatten().collect();
        cols.sort_unstable();
        let (vectors, wanted) = (Eigenvectors { t, p: None, selection: Selection::Chosen(&is_chosen) }, all.as_ref());
        let mut some = Matrix::from_fn(n, vectors.count(), |_, _| nan());
        find_vectors(ctx, vectors, side, some.as_mut());
        let wanted = Matrix::from_fn(n, cols.len(), |i, j| wanted.get(i, cols[j]));
        crate::testing::assert_close(some.as_ref(), wanted.as_ref(), 10 * n, side);
    }
    for (context, side) in contexts().iter().flat_map(|context| [(context, Side::Left), (context, Side::Right)]) {
        for_each_scalar!(check_chosen(context.ctx(), side));
    }
}

/// Blocks of the given orders from row 1 on, whose entries and distances range over all the digits of `R`.
fn far_from_normal<R: Real>(random: &mut Random, orders: [usize; 2]) -> Matrix<R> {
    let n = orders[0] + orders[1] + 2;
    let (mut t, centre) = (random.matrix::<R>(n, n), random.scalar::<R>());
    let mut graded = || random.scalar::<R>() * R::from_f64(R::EPSILON.to_f64().powf(random.scalar::<f64>().abs()));
    let mut form = t.as_mut();
    form.update(|row, col, entry| if row > col { R::ZERO } else { entry });
    for (first, order) in [(1, orders[0]), (1 + orders[0], orders[1])] {
        let (last, mean) = (first + order - 1, centre + graded());
        (form[(first, last)], form[(last, first)]) = (graded().abs(), -graded().abs());
        (form[(first, first)], form[(last, last)]) = (mean, mean);
    }
    t
}

#[test]
fn blocks_that_are_far_from_normal_change_places() {
    fn check_exchanges<R: Real>(ctx: Ctx) {
        let mut random = Random::new(5);
        for orders @ [upper, lower] in [[1, 1], [1, 2], [2, 1], [2, 2]].repeat(1500) {
            let (a, n, what) = (far_from_normal::<R>(&mut random, orders), upper + lower + 2, &format!("{orders:?}"));
            let (mut t, mut z) = (Matrix::copy_of(a.as_ref()), identity::<R>(n));
            let mut problem = Similarity { h: t.as_mut(), z: z.as_mut(), wants_form: true };
            assert!(exchange_blocks(ctx.isa(), &mut problem, 1, orders), "{:?} {what}", R::PRECISION);
            let (t, q) = (widened(t.as_ref()), widened(z.as_ref()));
            assert!(largest(t.as_ref().block(1 + lower..n, 0..1 + lower)) == 0.0, "{what}");
            assert_invariant(a.as_ref(), q.as_ref(), t.as_ref(), what);
            let squares = product(q.as_ref().adjoint(), q.as_ref());
            assert_invariant(identity::<R>(n).as_ref(), identity(n).as_ref(), squares.as_ref(), what);
        }
    }
    check_exchanges::<f32>(contexts()[0].ctx());
    check_exchanges::<f64>(contexts()[0].ctx());
}

#[test]
fn exchanged_blocks_take_their_eigenvalues_along() {
    for orders @ [upper, lower] in [[1, 1], [1, 2], [2, 1], [2, 2]] {
        let (n, block_of) = (upper + lower, |index| if index < upper { 1.0 } else { 4.0 });
        let mut t = Matrix::from_fn(n, n, |i, j| match i {
            _ if i <= j => block_of(i),
            _ if block_of(i) == block_of(j) => -block_of(i),
            _ => 0.0,
        });
        let before = eigenvalues(t.as_ref());
        let mut problem = Similarity { h: t.as_mut(), z: no_rows(n), wants_form: true };
        assert!(exchange_blocks(contexts()[0].ctx().isa(), &mut problem, 0, orders));
        let after = eigenvalues(t.as_ref());
        for (new, old) in (0..n).map(|index| (index, (index + upper) % n)) {
            assert!((after.as_ref().get(new, new) - before.as_ref().get(old, old)).abs1() < 1e-13, "{orders:?}");
        }
    }
}

#[test]
fn a_matrix_that_is_not_finite_fails_at_once() {
    for (n, bad) in [(2, f64::NAN), (5, f64::INFINITY), (300, f64::NAN)] {
        let (mut h, z) = (example::<f64>("random", n), MatMut::from_columns(&mut [], 0, n, 1));
        h.as_mut()[(0, n - 1)] = bad;
        let outcome = schur_form(contexts()[0].ctx(), Similarity { h: h.as_mut(), z, wants_form: true }, 0..n);
        assert_eq!(outcome, Err(Unconverged { end: n }));
    }
}

#[test]
fn many_threads_give_right_answers() {
    for ctx in many_threads() {
        check::<C64>(ctx, "random", 37, 1);
    }
}
