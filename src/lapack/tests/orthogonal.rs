use super::{assert_solves, indices, only, scaled};
use crate::context::Ctx;
use crate::dispatch::qr;
use crate::lapack::householder::*;
use crate::lapack::lq::lq_in_slabs;
use crate::lapack::pivoted_qr::factor_from;
use crate::lapack::{Indices, Singular, least_squares, lq, pivoted_qr};
use crate::matrix::{MatRef, Matrix, Real, Scalar, Side, Uplo};
use crate::testing::{Operand, Random, assert_close, identity, many_threads, nan, product};

/// The product of the reflectors below the diagonal of `v`, one at a time.
fn naive_q<T: Scalar>(v: MatRef<T>, tau: &[T]) -> Matrix<T> {
    let mut q = identity(v.rows());
    for (col, &tau) in tau.iter().enumerate().rev() {
        let mut vector = Matrix::from_fn(v.rows(), 1, |row, _| if row > col { v.get(row, col) } else { T::ZERO });
        vector.as_mut()[(col, 0)] = T::ONE;
        let weights = product(vector.as_ref().adjoint(), q.as_ref());
        q.as_mut().update(|i, j, entry| entry - tau * vector.as_ref().get(i, 0) * weights.as_ref().get(0, j));
    }
    q
}

/// Q·R, from their factored form.
fn rebuilt<T: Scalar>(factors: MatRef<T>, tau: &[T]) -> Matrix<T> {
    let r = Matrix::from_fn(factors.rows(), factors.cols(), |i, j| if i <= j { factors.get(i, j) } else { T::ZERO });
    product(naive_q(factors, tau).as_ref(), r.as_ref())
}

/// Reflectors with NaN in the place of R. The first is the identity.
fn reflectors<T: Scalar>(ctx: Ctx, random: &mut Random, len: usize, count: usize) -> (Matrix<T>, Vec<T>) {
    let (mut v, mut tau) = (random.matrix::<T>(len, count), vec![T::ZERO; count]);
    qr(ctx, v.as_mut(), &mut tau);
    v.as_mut().update(|i, j, entry| if i > j { entry } else { nan() });
    tau.iter_mut().take(1).for_each(|tau| *tau = T::ZERO);
    (v, tau)
}

#[test]
fn q_multiplies_from_either_side_and_is_written_out() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let (v, tau) = reflectors::<T>(ctx, random, m, m.min(n) - m.min(n) / 5);
        let q = naive_q(v.as_ref(), &tau);
        for (side, adjoint) in [(Side::Left, false), (Side::Left, true), (Side::Right, false), (Side::Right, true)] {
            let c = if side == Side::Left { random.matrix::<T>(m, n) } else { random.matrix(n, m) };
            let (q, mut got) = (if adjoint { q.as_ref().adjoint() } else { q.as_ref() }, random.operand(c.as_ref()));
            Reflectors { v: random.operand(v.as_ref()).as_ref(), tau: &tau }.apply(ctx, side, adjoint, got.as_mut());
            let expected = if side == Side::Left { product(q, c.as_ref()) } else { product(c.as_ref(), q) };
            assert_close(got.as_ref(), expected.as_ref(), m, (m, n, side, adjoint));
        }
        let start = Matrix::from_fn(m, m.min(n), |i, j| if j < tau.len() { v.as_ref().get(i, j) } else { nan() });
        let mut got = Operand::new(start.as_ref(), false, 1);
        generate_q(ctx, got.as_mut(), &tau);
        assert_close(got.as_ref(), q.as_ref().col_range(0..m.min(n)), m, (m, n));
    }
    for_all!(check);
}

#[test]
fn a_block_reflector_is_the_product_of_its_reflectors_in_either_direction() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let (m, count) = (m + 1, 1 + m.min(n).min(30));
        let ((v, tau), c) = (reflectors::<T>(ctx, random, m, count), random.matrix::<T>(m, n));
        let q = naive_q(v.as_ref(), &tau);
        let (reversed_v, reversed_tau) = (Matrix::copy_of(v.as_ref().reverse()), tau.iter().rev().copied().collect());
        for (direction, uplo, v, tau, q) in [
            (Direction::Forward, Uplo::Upper, v, tau, q.as_ref()),
            (Direction::Backward, Uplo::Lower, reversed_v, reversed_tau, q.as_ref().reverse()),
        ] {
            let (v, mut t) = (random.operand(v.as_ref()), Matrix::from_fn(count, count, |_, _| nan()));
            form_factor(ctx, t.as_mut(), v.as_ref(), &tau, direction);
            assert_close(t.as_ref(), only(t.as_ref(), uplo).as_ref(), 0, "one triangle");
            let block = BlockReflector::new(v.as_ref(), t.as_ref(), direction);
            for (block, h) in [(block, q), (block.adjoint_if(true), q.adjoint()), (block.transpose(), q.transpose())] {
                let mut got = random.operand(c.as_ref());
                block.apply(ctx, got.as_mut(), Matrix::zeros(count, n).as_mut());
                assert_close(got.as_ref(), product(h, c.as_ref()).as_ref(), m, (m, n, direction));
            }
        }
    }
    for_all!(check);
}

#[test]
fn lq_is_the_qr_of_the_adjoint_with_any_workspace() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        for slab in [None, Some(0), Some(7)].into_iter().take(if n == 0 { 1 } else { 3 }) {
            let (a, mut tau) = (random.matrix::<T>(m, n), vec![nan(); m.min(n)]);
            let mut factors = Operand::new(a.as_ref(), false, 1);
            match slab {
                None => lq(ctx, factors.as_mut(), &mut tau),
                Some(rows) => lq_in_slabs(ctx, factors.as_mut(), &mut tau, &mut vec![nan(); rows * n]),
            }
            assert_close(rebuilt(factors.as_ref().adjoint(), &tau).as_ref(), a.as_ref().adjoint(), 2 * n, (m, n, slab));
        }
    }
    for_all!(check);
}

#[test]
fn lq_of_subnormal_numbers_has_the_reflectors_of_the_same_digits_at_full_size() {
    let (ctx, random, unit) = (crate::testing::contexts()[0].ctx(), &mut Random::new(3), f64::from_bits(1));
    let mut whole = Matrix::from_fn(12, 17, |_, _| random.below(2000) as f64 - 1000.0);
    let (mut tiny, mut taus) = (scaled(whole.as_ref(), unit), [[0.0; 12]; 2]);
    lq(ctx, whole.as_mut(), &mut taus[0]);
    lq(ctx, tiny.as_mut(), &mut taus[1]);
    for (row, col) in (0..12).flat_map(|row| (0..17).map(move |col| (row, col))) {
        let (got, expected) = (tiny.as_ref().get(row, col), whole.as_ref().get(row, col));
        assert!(if col > row { (got - expected).abs() < 1e-13 } else { (got / unit - expected).abs() <= 1.0 });
    }
}

/// Asserts that from `start` on, no later column of R had more left than the one that was taken.
fn assert_greedy<T: Scalar>(r: MatRef<T>, start: usize) {
    for col in 0..r.cols() {
        let mut left = T::Real::ZERO;
        for row in (start..r.rows().min(col + 1)).rev() {
            left = left.hypot(r.get(row, col).abs());
            assert!(left <= r.get(row, row).abs() * T::Real::from_f64(1.01), "{:?} ({row}, {col})", T::PRECISION);
        }
    }
}

#[test]
fn pivoted_qr_takes_fixed_columns_first_and_then_the_longest() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        // A low rank makes every norm cancel.
        let low_rank = product(random.matrix::<T>(m, 3).as_ref(), random.matrix(3, n).as_ref());
        for (a, fixed_every) in [(random.matrix::<T>(m, n), n + 1), (random.matrix(m, n), 4), (low_rank, n + 1)] {
            let fixed: Vec<_> = (0..n).filter(|col| (col + 1) % fixed_every == 0).collect();
            let order = indices((0..n).map(|col| isize::from(fixed.contains(&col))));
            let (mut factors, mut tau, order) = (Operand::new(a.as_ref(), false, 1), vec![nan(); m.min(n)], &order[..]);
            pivoted_qr(ctx, factors.as_mut(), order, &mut tau, &mut vec![nan(); 2 * n], &mut vec![nan(); n]);
            assert!((0..fixed.len()).map(|col| order.index(col)).eq(fixed.iter().copied()));
            let permuted = Matrix::from_fn(m, n, |i, j| a.as_ref().get(i, order.index(j)));
            assert_close(rebuilt(factors.as_ref(), &tau).as_ref(), permuted.as_ref(), 2 * m, (m, n));
            assert_greedy(factors.as_ref(), fixed.len());
        }
    }
    for_all!(check);
    many_threads().for_each(|ctx| check::<f64>(ctx, &mut Random::new(8), 110, 67));
}

#[test]
fn one_row_of_workspace_is_enough_for_pivoted_qr() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let (n, a) = (n + 1, std::cell::RefCell::new(random.matrix::<T>(m, n + 1)));
        let (mut factors, mut tau) = (a.borrow().clone(), vec![nan(); m.min(n)]);
        let record = |first, second| (0..m).for_each(|row| a.borrow_mut().as_mut().swap((row, first), (row, second)));
        factor_from(ctx, factors.as_mut(), 0, &mut tau, &mut vec![nan(); 2 * n], &mut vec![nan(); n], &record);
        assert_close(rebuilt(factors.as_ref(), &tau).as_ref(), a.borrow().as_ref(), 2 * m, (m, n));
        assert_greedy(factors.as_ref(), 0);
    }
    for_all!(check);
}

/// The solution of op(A)·X = B, with both scaled by `scale`.
fn fit<T: Scalar>(ctx: Ctx, a: MatRef<T>, adjoint: bool, b: MatRef<T>, scale: T::Real) -> Result<Matrix<T>, Singular> {
    let (m, n) = (a.rows(), a.cols());
    let mut x = Matrix::from_fn(m.max(n), b.cols(), |i, j| if i < b.rows() { b.get(i, j).scale(scale) } else { nan() });
    least_squares(ctx, scaled(a, scale).as_mut(), adjoint, &mut vec![nan(); m.min(n)], x.as_mut())?;
    Ok(Matrix::copy_of(x.as_ref().row_range(0..if adjoint { m } else { n })))
}

#[test]
fn least_squares_gives_the_pseudo_inverse_at_any_scale() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let small = T::Real::MIN_POSITIVE / T::Real::EPSILON / T::Real::from_f64(64.0);
        for (adjoint, scale) in
            [(false, T::Real::ONE), (true, T::Real::ONE), (false, small), (true, T::Real::ONE / small)]
        {
            let a = random.matrix::<T>(m, n);
            let op = if adjoint { a.as_ref().adjoint() } else { a.as_ref() };
            let x = fit(ctx, a.as_ref(), adjoint, identity(op.rows()).as_ref(), scale).unwrap();
            // Penrose: X is a one-sided inverse, and the product the other way round is Hermitian.
            let (tall, wide) = if op.rows() >= op.cols() { (op, x.as_ref()) } else { (x.as_ref(), op) };
            assert_solves(wide, tall, identity(m.min(n)).as_ref(), (m, n, adjoint));
            assert_solves(tall, wide, product(tall, wide).as_ref().adjoint(), (m, n, adjoint));
        }
    }
    for_all!(check);
}

#[test]
fn least_squares_reports_a_zero_column_and_gives_zero_for_a_zero_matrix() {
    for ctx in crate::testing::contexts().iter().map(|context| context.ctx()) {
        let (mut a, b) = (Random::new(1).matrix::<f64>(9, 4), Random::new(2).matrix(9, 2));
        a.as_mut().col_range(2..3).fill(0.0);
        assert_eq!(fit(ctx, a.as_ref(), false, b.as_ref(), 1.0), Err(Singular { col: 2 }));
        assert_eq!(fit(ctx, Matrix::zeros(9, 4).as_ref(), false, b.as_ref(), 1.0), Ok(Matrix::zeros(4, 2)));
    }
}
