//! Each factorization multiplied back together.

use super::*;
use crate::context::Ctx;
use crate::kernel::SHORT_REFLECTOR;
use crate::matrix::{MatRef, Matrix, Real, Scalar};
use crate::testing::{
    Operand, Random, as_if_no_worker_came, assert_close, contexts, dense, for_each_scalar, identity, many_threads, nan,
    product,
};

const SHAPES: [(usize, usize); 15] = [
    (0, 3),
    (1, 1),
    (2, 5),
    (3, 30),
    (4, 9),
    (7, 7),
    (8, 8),
    (13, 9),
    (17, 40),
    (33, 33),
    (70, 3),
    (64, 64),
    (260, 25),
    (101, 140),
    (150, 150),
];

macro_rules! for_all {
    ($check:ident) => {
        for (context, (m, n)) in contexts().iter().flat_map(|context| SHAPES.map(|shape| (context, shape))) {
            for_each_scalar!($check(context.ctx(), &mut Random::new((m * n) as u64), m, n));
        }
        for (ctx, (m, n)) in many_threads().flat_map(|ctx| [(ctx, (260, 25)), (ctx, (101, 140))]) {
            for_each_scalar!($check(ctx, &mut Random::new(1), m, n));
        }
    };
}

fn upper_trapezoid<T: Scalar>(a: MatRef<T>, rows: usize) -> Matrix<T> {
    Matrix::from_fn(rows, a.cols(), |i, j| if i <= j { a.get(i, j) } else { T::ZERO })
}

fn unit_lower_trapezoid<T: Scalar>(a: MatRef<T>) -> Matrix<T> {
    let entry = |i, j| {
        if i > j {
            a.get(i, j)
        } else if i == j {
            T::ONE
        } else {
            T::ZERO
        }
    };
    Matrix::from_fn(a.rows(), a.rows().min(a.cols()), entry)
}

fn scaled<T: Scalar>(a: MatRef<T>, factor: T::Real) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.cols(), |i, j| a.get(i, j).scale(factor))
}

#[test]
fn cholesky_touches_one_triangle_in_either_layout() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, n: usize, _: usize) {
        let a = random.dominant::<T>(n);
        let lower = Matrix::from_fn(n, n, |i, j| if i >= j { a.as_ref().get(i, j) } else { nan() });
        for by_rows in [false, true] {
            let mut l = Operand::new(lower.as_ref(), by_rows, 1);
            assert_eq!(cholesky(ctx, l.as_mut()), Ok(()));
            assert!((0..n).all(|j| (0..j).all(|i| l.as_ref().get(i, j).is_nan())));
            let l = dense(l.as_ref().lower());
            assert_close(product(l.as_ref(), l.as_ref().adjoint()).as_ref(), a.as_ref(), n, (n, by_rows));
        }
    }
    for_all!(check);
}

#[test]
fn cholesky_names_the_first_bad_minor_and_accepts_subnormal_pivots() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, _: usize, n: usize) {
        for bad in [-T::ONE, T::ZERO, nan()] {
            let (mut a, at) = (random.dominant::<T>(n), random.below(n));
            (a.as_mut()[(at, at)], a.as_mut()[(n - 1, n - 1)]) = (bad, bad);
            assert_eq!(cholesky(ctx, a.as_mut()), Err(NotPositive { order: at + 1 }));
        }
        let root = T::Real::MIN_POSITIVE.sqrt() * T::Real::from_f64(0.125);
        let mut a = scaled(identity::<T>(n.min(20)).as_ref(), root * root);
        assert_eq!(cholesky(ctx, a.as_mut()), Ok(()));
        assert_eq!(a, scaled(identity(n.min(20)).as_ref(), root));
    }
    for_all!(check);
}

#[test]
fn lu_pivots_on_the_largest_entry_and_goes_on_past_a_zero() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let rank = m.min(n);
        for zero in [None, (rank > 0).then(|| random.below(rank))] {
            let mut a = random.matrix::<T>(m, n);
            zero.inspect(|&col| a.as_mut().col_range(col..col + 1).fill(T::ZERO));
            let (mut factors, mut pivots) = (Operand::new(a.as_ref(), false, 1), vec![0; rank]);
            assert_eq!(lu(ctx, factors.as_mut(), &mut pivots), zero);
            for (row, &pivot) in pivots.iter().enumerate() {
                assert!(pivot as usize >= row);
                (0..n).for_each(|col| a.as_mut().swap((row, col), (pivot as usize, col)));
            }
            let (l, u) = (unit_lower_trapezoid(factors.as_ref()), upper_trapezoid(factors.as_ref(), rank));
            let bound = T::Real::from_f64(if T::IS_COMPLEX { 1.4143 } else { 1.0 });
            assert!((0..rank).all(|col| l.as_ref().col(col).iter().all(|entry| entry.abs() <= bound)));
            assert_close(product(l.as_ref(), u.as_ref()).as_ref(), a.as_ref(), 4 * rank, (m, n));
        }
    }
    for_all!(check);
    // Each of the small shapes takes one of several ways in scalars.
    for (m, n) in (1..=17).flat_map(|m| (1..=6).map(move |n| (m, n))) {
        for_each_scalar!(check(contexts()[0].ctx(), &mut Random::new((7 * m + n) as u64), m, n));
    }
}

#[test]
fn the_pivot_of_a_column_is_its_first_largest_entry_or_a_leading_nan() {
    fn check<T: Scalar>(ctx: Ctx, m: usize, best: usize) {
        let (two, mut pivots) = (T::ONE + T::ONE, [u32::MAX]);
        let column = Matrix::from_fn(m, 1, |i, _| {
            if i == best {
                -two
            } else if i + 1 == m {
                two
            } else {
                T::ONE
            }
        });
        let mut factors = column.clone();
        assert_eq!((lu(ctx, factors.as_mut(), &mut pivots), pivots), (None, [best as u32]));
        let mut exchanged = column.clone();
        exchanged.as_mut().swap((0, 0), (best, 0));
        exchanged.as_mut().update(|i, _, entry| if i == 0 { entry } else { entry.divide(-two) });
        assert_eq!(factors, exchanged);
        for (place, pivot) in [(0, 0), (m - 1, best)] {
            let mut factors = column.clone();
            factors.as_mut()[(place, 0)] = nan();
            assert_eq!((lu(ctx, factors.as_mut(), &mut pivots), pivots), (None, [pivot as u32]));
        }
    }
    let all_teams = contexts().iter().map(|context| context.ctx()).chain(many_threads());
    for (ctx, m) in all_teams.flat_map(|ctx| [3, 17, 40, 600].map(|m| (ctx, m))) {
        [0, 1, m / 2, m - 2].into_iter().for_each(|best| for_each_scalar!(check(ctx, m, best)));
    }
}

#[test]
fn lu_divides_by_a_subnormal_pivot() {
    fn check<T: Scalar>(ctx: Ctx, _: &mut Random, m: usize, _: usize) {
        let tiny = T::from_real(T::Real::MIN_POSITIVE * T::Real::from_f64(1.0 / 1024.0));
        let mut a = Matrix::from_fn(m + 1, 1, |i, _| if i == 0 { tiny + tiny } else { tiny });
        assert_eq!(lu(ctx, a.as_mut(), &mut [9]), None);
        assert!(a.as_ref().col(0).iter().skip(1).all(|entry| entry + entry == T::ONE));
    }
    for_all!(check);
}

#[test]
fn qr_is_right_at_any_scale() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let small = T::Real::MIN_POSITIVE / T::Real::EPSILON;
        for scale in [T::Real::ONE, small, T::Real::ONE / small].into_iter().take(if m * n < 1200 { 3 } else { 1 }) {
            let a = random.matrix::<T>(m, n);
            let (mut factors, mut tau) =
                (Operand::new(scaled(a.as_ref(), scale).as_ref(), false, 1), vec![nan(); m.min(n)]);
            qr(ctx, factors.as_mut(), &mut tau);
            assert!(factors.as_ref().diagonal().iter().all(|entry| entry.im() == T::Real::ZERO));
            let reflectors = unit_lower_trapezoid(factors.as_ref());
            let mut rebuilt = scaled(upper_trapezoid(factors.as_ref(), m).as_ref(), T::Real::ONE / scale);
            for (col, &tau) in tau.iter().enumerate().rev() {
                let v = reflectors.as_ref().col_range(col..col + 1);
                let weights = product(v.adjoint(), rebuilt.as_ref());
                rebuilt.as_mut().update(|i, j, entry| entry - tau * v.get(i, 0) * weights.as_ref().get(0, j));
            }
            assert_close(rebuilt.as_ref(), a.as_ref(), 2 * m, (m, n, scale));
        }
    }
    for_all!(check);
}

#[test]
fn scaling_one_column_only_scales_that_column_of_r() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let power = |exponent: f64| T::Real::from_f64((T::Real::MAX.to_f64().log2() * exponent).round().exp2());
        // The other columns are nearly as far out as their squares allow, so products with this one are out of range.
        for (others, own) in [(0.25, 0.85), (-0.25, -0.8)].map(|(others, own)| (power(others), power(own))) {
            for col in [1, n - 1] {
                let (mut plain, scale) = (random.matrix::<T>(m, n), |j| if j == col { own } else { others });
                let mut wild = Matrix::from_fn(m, n, |i, j| plain.as_ref().get(i, j).scale(scale(j)));
                [&mut plain, &mut wild].into_iter().for_each(|a| qr(ctx, a.as_mut(), &mut vec![nan(); m.min(n)]));
                wild.as_mut().update(|i, j, entry| if i <= j { entry.scale(T::Real::ONE / scale(j)) } else { entry });
                assert_close(wild.as_ref(), plain.as_ref(), 16 * m, (m, n, col));
            }
        }
    }
    for context in contexts() {
        for (m, n) in [(2, 2), (3, 11), (9, 4), (6, 6), (18, 37)] {
            for_each_scalar!(check(context.ctx(), &mut Random::new(3), m, n));
        }
    }
}

#[test]
fn a_small_square_has_the_same_factors_with_more_columns_beside_it() {
    for (context, m) in contexts().iter().flat_map(|context| (1..=SHORT_REFLECTOR).map(move |m| (context, m))) {
        let mut wide = Random::new(2).matrix::<f32>(m, 20);
        let (mut square, mut tau) = (Matrix::copy_of(wide.as_ref().col_range(0..m)), vec![0.0; m]);
        qr(context.ctx(), wide.as_mut(), &mut tau);
        qr(context.ctx(), square.as_mut(), &mut tau);
        assert_eq!(Matrix::copy_of(wide.as_ref().col_range(0..m)), square);
    }
}

#[test]
fn qr_leaves_a_triangle_as_it_is() {
    for context in contexts() {
        let r = upper_trapezoid(Random::new(1).matrix::<f64>(40, 40).as_ref(), 40);
        let (mut factors, mut tau) = (r.clone(), [1.0; 40]);
        qr(context.ctx(), factors.as_mut(), &mut tau);
        assert_eq!((factors, tau), (r, [0.0; 40]));
    }
}

#[test]
fn the_bits_do_not_depend_on_which_workers_come() {
    let (mut random, n) = (Random::new(7), 130);
    let (general, definite) = (random.matrix::<f64>(n, n), random.dominant::<f64>(n));
    for ctx in many_threads() {
        let results = || {
            let [mut by_lu, mut by_qr, mut product] = [(); 3].map(|()| general.clone());
            let (mut by_cholesky, mut pivots, mut tau) = (definite.clone(), vec![0; n], vec![0.0; n]);
            assert_eq!((lu(ctx, by_lu.as_mut(), &mut pivots), cholesky(ctx, by_cholesky.as_mut())), (None, Ok(())));
            qr(ctx, by_qr.as_mut(), &mut tau);
            crate::blas::level3::gemm(ctx, product.as_mut(), 1.0, by_lu.as_ref(), by_qr.as_ref(), 1.0);
            (by_cholesky, product, pivots, tau)
        };
        assert!(results() == as_if_no_worker_came(ctx, results), "{} threads", ctx.threads());
    }
}
