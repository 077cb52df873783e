//! Every variant, in random layouts and sizes, against naive products.

use super::method::Method;
use super::*;
use crate::matrix::{C32, C64, Diag, Matrix, Real, Side, Symmetry};
use crate::testing::{
    Operand, Random, assert_close, context_with, contexts, dense, for_each_scalar, identity, many_threads, nan, product,
};

const UPLOS: [Uplo; 2] = [Uplo::Lower, Uplo::Upper];
const SIDES: [Side; 2] = [Side::Left, Side::Right];
const SYMMETRIES: [Symmetry; 2] = [Symmetry::Symmetric, Symmetry::Hermitian];

/// Runs a check for each scalar and context, with `$seeds` seeds.
macro_rules! for_all {
    ($check:ident, $seeds:expr) => {
        for (context, seed) in contexts().iter().flat_map(|context| (0..$seeds).map(move |seed| (context, seed))) {
            for_each_scalar!($check(context.ctx(), &mut Random::new(seed), seed));
        }
        for (ctx, seed) in many_threads().cycle().zip(0..$seeds) {
            for_each_scalar!($check(ctx, &mut Random::new(seed), seed));
        }
    };
}

fn size(random: &mut Random) -> usize {
    let bound = random.pick(&[5, 20, 20, 60, 60, 170]);
    random.below(bound)
}

fn coefficient<T: Scalar>(random: &mut Random) -> T {
    let general = random.scalar();
    random.pick(&[T::ZERO, T::ONE, general, general])
}

/// `matrix`, or NaN throughout if it must not be read.
fn unless_ignored<T: Scalar>(matrix: &Matrix<T>, weight: T) -> Matrix<T> {
    let view = matrix.as_ref();
    Matrix::from_fn(view.rows(), view.cols(), |i, j| if weight == T::ZERO { nan() } else { view.get(i, j) })
}

/// alpha·P + beta·C where `is_wanted`, and what was passed for C elsewhere.
fn combined<T: Scalar>(
    alpha: T,
    p: &Matrix<T>,
    beta: T,
    c: &Matrix<T>,
    is_wanted: impl Fn(usize, usize) -> bool,
) -> Matrix<T> {
    let (p, passed, c) = (p.as_ref(), unless_ignored(c, beta), c.as_ref());
    Matrix::from_fn(c.rows(), c.cols(), |i, j| {
        if is_wanted(i, j) { alpha * p.get(i, j) + beta * c.get(i, j) } else { passed.as_ref().get(i, j) }
    })
}

#[test]
fn products_of_any_layout_in_any_part() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (m, n, k) = (size(random), size(random), size(random) * random.pick(&[1, 1, 1, 5]));
        let (a, b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
        let (alpha, beta, conj) = (coefficient(random), coefficient(random), [random.flip(), random.flip()]);
        let uplo = random.pick(&[None, None, Some(Uplo::Lower), Some(Uplo::Upper)]);
        let p = product(a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]));
        let expected = combined(alpha, &p, beta, &c, |i, j| uplo.is_none_or(|uplo| uplo.contains(i, j)));

        let [a, b] = [a, b].map(|input| random.operand(unless_ignored(&input, alpha).as_ref()));
        let mut c = random.operand(unless_ignored(&c, beta).as_ref());
        let update = Update { alpha, beta, part: uplo.map_or(Part::ALL, Part::triangle) };
        multiply(ctx, c.as_mut(), update, a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]));
        assert_close(c.as_ref(), expected.as_ref(), k, (seed, m, n, k, uplo));
    }
    for_all!(check, 150);
}

#[test]
fn a_few_rows_times_a_large_matrix_in_either_layout() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize) {
        let (n, k) = (330 + random.below(9), 540 + random.below(9));
        let (a, b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
        let (alpha, beta) = (random.scalar(), coefficient(random));
        let expected = combined(alpha, &product(a.as_ref(), b.as_ref()), beta, &c, |_, _| true);
        for by_rows in [false, true] {
            let (b, mut c) = (Operand::new(b.as_ref(), by_rows, 1), unless_ignored(&c, beta));
            gemm(ctx, c.as_mut(), alpha, a.as_ref(), b.as_ref(), beta);
            assert_close(c.as_ref(), expected.as_ref(), k, (m, by_rows));
        }
    }
    for (context, m) in contexts().iter().flat_map(|context| [3, 7, 13].map(|m| (context, m))) {
        for_each_scalar!(check(context.ctx(), &mut Random::new(m as u64), m));
    }
}

#[test]
fn every_short_side_beside_a_long_one_in_every_layout() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, short: usize, depths: &[usize]) {
        for layout in 0..8 {
            let (long, k) = (7 + random.below(230), random.pick(depths));
            let (m, n) = if layout < 4 { (short, long) } else { (long, short) };
            let (a, b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
            let (alpha, beta) = (random.scalar(), coefficient(random));
            let expected = combined(alpha, &product(a.as_ref(), b.as_ref()), beta, &c, |_, _| true);
            let [a, b] = [(a, 1), (b, 2)].map(|(values, bit)| Operand::new(values.as_ref(), layout & bit != 0, 1));
            let mut c = Operand::new(unless_ignored(&c, beta).as_ref(), false, random.below(2));
            gemm(ctx, c.as_mut(), alpha, a.as_ref(), b.as_ref(), beta);
            assert_close(c.as_ref(), expected.as_ref(), k, (m, n, k, layout));
        }
    }
    for (context, short) in contexts().iter().flat_map(|context| (1..=9).map(move |short| (context, short))) {
        for_each_scalar!(check(context.ctx(), &mut Random::new(short as u64), short, &[3, 33, 70, 150]));
    }
    // These sums are cut into slices.
    for context in contexts() {
        for_each_scalar!(check(context.ctx(), &mut Random::new(0), 3, &[900, 1700]));
    }
}

#[test]
fn three_real_products_make_a_complex_one_or_change_nothing() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let [m, n, k] = [(); 3].map(|()| 1 + random.below(50));
        let (a, b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
        let (alpha, beta, conj) = (coefficient(random), coefficient(random), [random.flip(), random.flip()]);
        let [a, b, mut got] = [a, b, unless_ignored(&c, beta)].map(|values| random.operand(values.as_ref()));
        let (a, b) = (a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]));
        let is_done = gemm_in_three(ctx, got.as_mut(), alpha, a, b, beta).is_some();
        let expected = combined(alpha, &product(a, b), beta, &c, |_, _| is_done);
        assert_close(got.as_ref(), expected.as_ref(), 4 * k, (seed, m, n, k));

        let least = ctx.parameters().gemm3m.least_side;
        let has_a_block_each = (m / least) * (n / least) >= ctx.threads();
        assert_eq!(is_done, alpha != T::ZERO && k >= least && has_a_block_each, "{m} x {n} x {k}, seed {seed}");
    }
    for ctx in contexts().iter().map(|context| context.ctx()).chain(many_threads()) {
        for seed in 0..12 {
            check::<C32>(ctx, &mut Random::new(seed), seed);
            check::<C64>(ctx, &mut Random::new(seed), seed);
        }
    }
}

#[test]
fn a_short_sum_has_the_same_bits_in_any_block_of_the_product() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (k, general) = (1 + random.below(if seed < 6 { 6 } else { LONG_SUM - 1 }), random.scalar::<T>());
        let (alpha, beta) = (random.pick(&[general, T::from_real(general.re())]), coefficient(random));
        let (a, b, c) = (random.matrix::<T>(40, k), random.matrix(k, 40), random.matrix(40, 40));
        let (a, b) = (random.operand(a.as_ref()), random.operand(b.as_ref()));
        let (a, b) = (a.as_ref().conj_if(random.flip()), b.as_ref().conj_if(random.flip()));
        let block = |m, n| {
            let mut c = Matrix::copy_of(c.as_ref().block(0..m, 0..n));
            gemm(ctx, c.as_mut(), alpha, a.row_range(0..m), b.col_range(0..n), beta);
            c
        };
        let whole = block(40, 40);
        for (m, n) in [(1, 1), (2, 3), (5, 2), (40, 4), (40, 1), (1, 40), (3, 40), (9, 40), (17, 13)] {
            assert_eq!(block(m, n), Matrix::copy_of(whole.as_ref().block(0..m, 0..n)), "{m} x {n} x {k}, seed {seed}");
        }
    }
    for_all!(check, 30);
}

#[test]
fn every_method_gives_the_product_on_operands_in_any_layout() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, [m, n]: [usize; 2]) {
        let k = random.pick(&[1, 5, 33, 50]);
        let (a, b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
        let (alpha, beta, conj) = (random.scalar(), coefficient(random), [random.flip(), random.flip()]);
        let p = product(a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]));
        let (expected, update) = (combined(alpha, &p, beta, &c, |_, _| true), Update::new(alpha, beta));
        // Each reads these layouts where they lie, and copies the smaller operand if that lies the other way.
        for (method, by_rows) in
            [(Method::Tiles, [false; 2]), (Method::Turned, [true; 2]), (Method::Dots, [true, false])]
        {
            let flips = [m < n, m >= n].map(|is_smaller| is_smaller && random.flip());
            let [a, b] = [(&a, 0), (&b, 1)].map(|(x, side)| Operand::new(x.as_ref(), by_rows[side] != flips[side], 1));
            let (a, b) = (a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]));
            let mut got = Operand::new(unless_ignored(&c, beta).as_ref(), false, 1);
            if unblocked::multiply_whole(ctx, method, got.as_mut(), update, a, b).is_none() {
                assert!(m.max(n) * k > 400, "{method:?} refused {m} x {n} x {k}");
                continue;
            }
            assert_close(got.as_ref(), expected.as_ref(), k, (method, m, n, k));
        }
    }
    let shapes = [1, 2, 3, 4, 7, 9, 19, 53].into_iter().flat_map(|m| [1, 3, 16, 50, 101, 390].map(|n| [m, n]));
    for (context, (shape, seed)) in
        contexts().iter().flat_map(|context| shapes.clone().zip(0..).map(move |case| (context, case)))
    {
        for_each_scalar!(check(context.ctx(), &mut Random::new(seed), shape));
    }
}

#[test]
fn the_method_suits_the_layout_of_the_large_operand() {
    let (context, zeros) = (context_with("", 1), vec![0.0; 200_000]);
    let view = |rows, cols, by_rows| match by_rows {
        true => MatRef::from_columns(&zeros, cols, rows, cols).transpose(),
        false => MatRef::from_columns(&zeros, rows, cols, rows),
    };
    for ([m, n, k], by_rows, expected) in [
        ([3, 3, 2000], [true, false], Method::Dots),
        ([3, 960, 100], [true, true], Method::Turned),
        ([960, 3, 100], [false, true], Method::Tiles),
        ([400, 400, 400], [true, true], Method::Tiles),
        ([17, 400, 500], [false, false], Method::Tiles),
    ] {
        let (c, a, b) = (view(m, n, false), view(m, k, by_rows[0]), view(k, n, by_rows[1]));
        assert_eq!(Method::choose(context.ctx(), c, Part::ALL, a, b), expected, "{m} x {n} x {k}");
    }
}

#[test]
fn one_row_or_column_with_short_sums_as_programs_get_it() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (len, k) = (size(random), random.below(LONG_SUM));
        let (m, n) = if random.flip() { (1, len) } else { (len, 1) };
        let (a, b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
        let (alpha, beta, conj) = (coefficient(random), coefficient(random), [random.flip(), random.flip()]);
        let p = product(a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]));
        let expected = combined(alpha, &p, beta, &c, |_, _| true);
        let [a, b] = [a, b].map(|input| random.operand(unless_ignored(&input, alpha).as_ref()));
        let mut c = random.operand(unless_ignored(&c, beta).as_ref());
        gemm_in_any_order(ctx, c.as_mut(), alpha, a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]), beta);
        assert_close(c.as_ref(), expected.as_ref(), k, (seed, m, n, k));
    }
    for_all!(check, 40);
}

#[test]
fn sums_of_one_or_two_terms_as_programs_get_them_multiply_by_zeros_too() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (m, n, k) = (256 + random.below(20), 2 + random.below(12), 1 + random.below(2));
        let (mut a, mut b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
        let (alpha, conj) = (random.scalar(), [random.flip(), random.flip()]);
        assert!(thin::is_rank_update(ctx, c.as_ref(), None, T::ONE, a.as_ref()));
        let updated = |a: &Matrix<T>, b: &Matrix<T>| {
            let mut c = c.clone();
            gemm_in_any_order(ctx, c.as_mut(), alpha, a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]), T::ONE);
            c
        };
        let p = product(a.as_ref().conj_if(conj[0]), b.as_ref().conj_if(conj[1]));
        assert_close(updated(&a, &b).as_ref(), combined(alpha, &p, T::ONE, &c, |_, _| true).as_ref(), k, seed);

        let (uplo, symmetry, square) = (random.pick(&UPLOS), random.pick(&SYMMETRIES), identity::<T>(m));
        let (mut got, p) = (square.clone(), product(a.as_ref(), symmetry.mirror(a.as_ref())));
        rank_k(ctx, got.as_mut(), uplo, symmetry, -T::ONE, a.as_ref(), T::ONE);
        let expected = combined(-T::ONE, &p, T::ONE, &square, |i, j| uplo.contains(i, j));
        assert_close(got.as_ref(), expected.as_ref(), k, seed);

        a.as_mut()[(7, 0)] = nan();
        b.as_mut().fill(T::ZERO);
        assert!(updated(&a, &b).as_ref().row(7).iter().all(T::is_nan));
    }
    let threaded = context_with("thresholds = { tiny_flops = 1, thread_flops = 1, thread_bytes = 512 }", 3);
    let roomy = contexts().iter().filter(|context| context.profile().limits.shared_cache_bytes >= 1 << 20);
    for (context, seed) in roomy.chain([&threaded]).flat_map(|context| (0..6).map(move |seed| (context, seed))) {
        for_each_scalar!(check(context.ctx(), &mut Random::new(seed), seed));
    }
}

#[test]
fn triangles_of_one_or_two_terms_take_any_order_and_layout() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (n, k) = (1 + random.below(40), 1 + random.below(2));
        let (a, mut got) = (random.matrix::<T>(n, k), identity::<T>(n));
        let (a, uplo, symmetry) = (random.operand(a.as_ref()), random.pick(&UPLOS), random.pick(&SYMMETRIES));
        let (a, alpha) = (a.as_ref().conj_if(random.flip()), T::from_real(random.scalar()));
        let expected = combined(alpha, &product(a, symmetry.mirror(a)), T::ONE, &got, |i, j| uplo.contains(i, j));
        rank_k(ctx, got.as_mut(), uplo, symmetry, alpha, a, T::ONE);
        assert_close(got.as_ref(), expected.as_ref(), k, seed);
    }
    for_all!(check, 30);
}

#[test]
fn small_triangles_leave_the_other_side_alone_at_any_depth() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (n, k) = (1 + random.below(70), 1 + random.below(9) * random.pick(&[1, 5, 60]));
        let (a, b, c) = (random.matrix::<T>(n, k), random.matrix(k, n), random.matrix(n, n));
        let (alpha, beta) = (T::from_real(random.scalar()), random.pick(&[T::ZERO, T::ONE]));
        let (a, b, uplo) = (random.operand(a.as_ref()), random.operand(b.as_ref()), random.pick(&UPLOS));
        let (a, b) = (a.as_ref().conj_if(random.flip()), b.as_ref().conj_if(random.flip()));
        let mut got = unless_ignored(&c, beta);
        gemm_triangle(ctx, got.as_mut(), uplo, alpha, a, b, beta);
        let expected = combined(alpha, &product(a, b), beta, &c, |i, j| uplo.contains(i, j));
        assert_close(got.as_ref(), expected.as_ref(), k, (seed, n, k, uplo));
    }
    for_all!(check, 40);
}

#[test]
fn slivers_of_short_sums_have_the_bits_of_single_rows() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let [m, n] = random.pick(&[[120, 40], [40, 400]]).map(|bound| 8 + random.below(bound));
        let k = 1 + random.below(LONG_SUM - 1);
        let (a, b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
        let (a, b) = (random.operand(a.as_ref()), random.operand(b.as_ref()));
        let (a, b) = (a.as_ref().conj_if(random.flip()), b.as_ref().conj_if(random.flip()));
        let (alpha, beta) = (T::from_real(random.scalar()), random.pick(&[T::ZERO, T::ONE]));
        // Columns that are far apart are prefetched.
        let stride = random.pick(&[m, m + 1, 1001]);
        let mut storage = vec![nan::<T>(); stride * n];
        let (mut got, mut expected) = (MatMut::from_columns(&mut storage, m, n, stride), unless_ignored(&c, beta));
        got.copy_from(expected.as_ref());
        gemm(ctx, got.reborrow(), alpha, a, b, beta);
        (0..m).for_each(|row| {
            gemm(ctx, expected.as_mut().row_range(row..row + 1), alpha, a.row_range(row..row + 1), b, beta)
        });
        assert!(Matrix::copy_of(got.as_ref()) == expected, "{m} x {n} x {k}, seed {seed}");
        assert_eq!(storage.iter().filter(|entry| !entry.is_nan()).count(), m * n);
    }
    let plain = contexts().iter().take(crate::kernel::Isa::available().count());
    for (context, seed) in plain.flat_map(|context| (0..20).map(move |seed| (context, seed))) {
        for_each_scalar!(check(context.ctx(), &mut Random::new(seed), seed));
    }
}

#[test]
fn a_pass_over_c_has_the_bits_of_the_plain_tiles_wherever_c_starts() {
    fn check<T: Scalar>(plain: Ctx, other: Ctx, random: &mut Random) {
        let (m, n, k) = (129 + random.below(80), 1 + random.below(12), 1 + random.below(4));
        let (a, b, c) = (random.matrix::<T>(m, k), random.matrix(k, n), random.matrix(m, n));
        let (a, b) = (random.operand(a.as_ref()), random.operand(b.as_ref()));
        let (a, b) = (a.as_ref().conj_if(random.flip()), b.as_ref().conj_if(random.flip()));
        let (alpha, beta, stride) = (random.scalar(), coefficient(random), m.next_multiple_of(random.pick(&[1, 16])));
        let result = |ctx: Ctx, offset: usize| {
            let mut storage = vec![nan::<T>(); offset + stride * n + 16];
            let mut to = MatMut::from_columns(&mut storage[offset..], m, n, stride);
            to.copy_from(unless_ignored(&c, beta).as_ref());
            gemm(ctx, to.reborrow(), alpha, a, b, beta);
            let result = Matrix::copy_of(to.as_ref());
            assert_eq!(storage.iter().filter(|entry| !entry.is_nan()).count(), m * n);
            result
        };
        let expected = result(plain, 0);
        (0..16).for_each(|offset| assert!(result(other, offset) == expected, "{m} x {n} x {k} at {offset}"));
    }
    let with = |gemm: &str| context_with(&format!("thresholds.tiny_flops = 1\nparameters.gemm = {{ {gemm} }}"), 1);
    let plain = with("shallow_depth = 0, aligned_depth = 0");
    for other in ["shallow_depth = 8, shallow_column_bytes = 0", "shallow_depth = 0, aligned_tiles = 0"].map(with) {
        (0..24).for_each(|seed| for_each_scalar!(check(plain.ctx(), other.ctx(), &mut Random::new(seed))));
    }
}

#[test]
fn rank_updates_keep_a_hermitian_diagonal_real() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (n, k, uplo, symmetry) = (size(random), 1 + size(random), random.pick(&UPLOS), random.pick(&SYMMETRIES));
        let (a, b, c) = (random.matrix::<T>(n, k), random.matrix(n, k), random.dominant(n));
        let (alpha, beta) = (T::from_real(random.scalar()), T::from_real(coefficient(random)));
        let (a, b) = (a.as_ref(), b.as_ref());
        let mut got = random.operand(unless_ignored(&c, beta).as_ref());
        if symmetry == Symmetry::Hermitian && T::IS_COMPLEX {
            (0..n).for_each(|i| got.as_mut()[(i, i)] += T::from_parts(T::Real::ZERO, nan()));
        }
        let mut p = product(a, symmetry.mirror(a));
        if random.flip() {
            rank_k(ctx, got.as_mut(), uplo, symmetry, alpha, a, beta);
        } else {
            let half = product(a, symmetry.mirror(b));
            p = Matrix::from_fn(n, n, |i, j| half.as_ref().get(i, j) + symmetry.mirror(half.as_ref()).get(i, j));
            rank_2k(ctx, got.as_mut(), uplo, symmetry, alpha, a, b, beta);
        }
        assert_close(got.as_ref(), combined(alpha, &p, beta, &c, |i, j| uplo.contains(i, j)).as_ref(), 2 * k, seed);
        assert!(
            symmetry == Symmetry::Symmetric || got.as_ref().diagonal().iter().all(|entry| entry.im() == T::Real::ZERO)
        );
    }
    for_all!(check, 15);
}

#[test]
fn rank_2k_updates_with_short_sums_take_any_alpha_and_layout() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (k, uplo, symmetry) = (1 + random.below(9), random.pick(&UPLOS), random.pick(&SYMMETRIES));
        let n = 8 * k + 17 + random.below(30);
        let (a, b, c) = (random.matrix::<T>(n, k), random.matrix(n, k), random.dominant(n));
        let (general, beta) = (random.scalar::<T>(), T::from_real(coefficient(random)));
        let (alpha, conj) = (random.pick(&[general, T::from_real(general.re())]), random.flip());
        let (a, b) = (random.operand(a.as_ref()), random.operand(b.as_ref()));
        let (a, b) = (a.as_ref().conj_if(conj), b.as_ref().conj_if(conj));
        let half = combined(alpha, &product(a, symmetry.mirror(b)), T::ZERO, &c, |_, _| true);
        let p = Matrix::from_fn(n, n, |i, j| half.as_ref().get(i, j) + symmetry.mirror(half.as_ref()).get(i, j));
        let mut got = random.operand(unless_ignored(&c, beta).as_ref());
        rank_2k(ctx, got.as_mut(), uplo, symmetry, alpha, a, b, beta);
        assert_close(got.as_ref(), combined(T::ONE, &p, beta, &c, |i, j| uplo.contains(i, j)).as_ref(), 2 * k, seed);
    }
    for_all!(check, 8);
}

/// `a` with NaN wherever a routine must not look.
fn only_triangle<T: Scalar>(a: MatRef<T>, uplo: Uplo, diag: Diag) -> Matrix<T> {
    let is_read = |i, j| uplo.contains(i, j) && (i != j || diag == Diag::NonUnit);
    Matrix::from_fn(a.rows(), a.cols(), |i, j| if is_read(i, j) { a.get(i, j) } else { nan() })
}

fn from_side<T: Scalar>(side: Side, special: MatRef<T>, general: MatRef<T>) -> Matrix<T> {
    if side == Side::Left { product(special, general) } else { product(general, special) }
}

#[test]
fn symmetric_operands_are_read_from_one_triangle() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (m, n, side) = (size(random), size(random), random.pick(&SIDES));
        let (order, uplo, symmetry) =
            (if side == Side::Left { m } else { n }, random.pick(&UPLOS), random.pick(&SYMMETRIES));
        let (half, b, c) = (random.matrix::<T>(order, order), random.matrix(m, n), random.matrix(m, n));
        let a =
            Matrix::from_fn(order, order, |i, j| half.as_ref().get(i, j) + symmetry.mirror(half.as_ref()).get(i, j));
        let (alpha, beta) = (coefficient(random), coefficient(random));
        let stored = random.operand(only_triangle(a.as_ref(), uplo, Diag::NonUnit).as_ref());
        let mut got = random.operand(unless_ignored(&c, beta).as_ref());
        symm(ctx, got.as_mut(), side, symmetry, alpha, stored.as_ref(), uplo, b.as_ref(), beta);
        let expected = combined(alpha, &from_side(side, a.as_ref(), b.as_ref()), beta, &c, |_, _| true);
        assert_close(got.as_ref(), expected.as_ref(), 2 * order, seed);
    }
    for_all!(check, 25);
}

#[test]
fn triangular_products_and_solves_in_every_variant() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (m, n, side) = (size(random), size(random), random.pick(&SIDES));
        let order = if side == Side::Left { m } else { n };
        let (uplo, diag) = (random.pick(&UPLOS), random.pick(&[Diag::Unit, Diag::NonUnit]));
        let (mut a, b, alpha) = (random.dominant::<T>(order), random.matrix(m, n), coefficient(random));
        (0..order).for_each(|i| a.as_mut()[(i, i)] += random.scalar());
        let stored = random.operand(only_triangle(a.as_ref(), uplo, diag).as_ref());
        let a = stored.as_ref().triangle(uplo, diag).conj_if(random.flip());
        let scaled = |p: &Matrix<T>| combined(alpha, p, T::ZERO, &b, |_, _| true);
        let p = from_side(side, dense(a).as_ref(), b.as_ref());

        let mut got = random.operand(unless_ignored(&b, alpha).as_ref());
        trmm(ctx, side, alpha, a, got.as_mut());
        assert_close(got.as_ref(), scaled(&p).as_ref(), order, ("trmm", seed));
        let mut got = random.operand(unless_ignored(&p, alpha).as_ref());
        trsm(ctx, side, alpha, a, got.as_mut());
        assert_close(got.as_ref(), scaled(&b).as_ref(), order, ("trsm", seed));
    }
    for_all!(check, 60);
}

#[test]
fn tiny_triangles_on_the_left_of_many_columns() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (order, cols) = (2 + seed as usize % 3, 20 + random.below(60));
        let (uplo, diag) = (random.pick(&UPLOS), random.pick(&[Diag::Unit, Diag::NonUnit]));
        let (a, b) = (random.dominant::<T>(order), random.matrix(order, cols));
        let stored = random.operand(only_triangle(a.as_ref(), uplo, diag).as_ref());
        let (a, mut got) = (stored.as_ref().triangle(uplo, diag), Operand::new(b.as_ref(), false, random.below(2)));
        trmm(ctx, Side::Left, T::ONE, a, got.as_mut());
        assert_close(got.as_ref(), product(dense(a).as_ref(), b.as_ref()).as_ref(), order, ("trmm", seed));
        trsm(ctx, Side::Left, T::ONE, a, got.as_mut());
        assert_close(got.as_ref(), b.as_ref(), 2 * order, ("trsm", seed));
    }
    for_all!(check, 24);
}

#[test]
fn a_subnormal_diagonal_does_not_overflow_a_solve() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let tiny = T::from_real(T::Real::MIN_POSITIVE * T::Real::from_f64(1.0 / 1024.0));
        let a = Matrix::from_fn(9, 9, |i, j| if i == j { tiny } else { T::ZERO });
        let mut b = Matrix::from_fn(9, 9, |_, _| tiny + tiny);
        trsm(ctx, random.pick(&SIDES), T::ONE, a.as_ref().triangle(random.pick(&UPLOS), Diag::NonUnit), b.as_mut());
        assert_close(b.as_ref(), Matrix::from_fn(9, 9, |_, _| T::ONE + T::ONE).as_ref(), 0, seed);
    }
    for_all!(check, 6);
}

#[test]
fn a_copy_of_a_triangle_has_its_diagonal_and_leaves_the_rest() {
    let mut random = Random::new(1);
    for (order, uplo) in (0..12).flat_map(|order| UPLOS.map(|uplo| (order, uplo))) {
        let values = random.matrix::<f64>(order, order);
        let blank = Matrix::from_fn(order, order, |_, _| nan());
        let (from, mut to) = (random.operand(values.as_ref()), random.operand(blank.as_ref()));
        copy_triangle(to.as_mut(), from.as_ref(), uplo);
        assert_close(to.as_ref(), only_triangle(values.as_ref(), uplo, Diag::NonUnit).as_ref(), 0, (order, uplo));
    }
}

#[test]
fn one_pass_exchanges_rows_and_solves_with_each_triangle_in_turn() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, seed: u64) {
        let (order, sides) = (1 + random.below(5), 1 + size(random));
        let (a, x) = (random.dominant::<T>(order), random.matrix::<T>(order, sides));
        let both = [a.as_ref().triangle(Uplo::Lower, Diag::Unit), a.as_ref().triangle(Uplo::Upper, Diag::NonUnit)];
        let triangles = &both[..1 + random.below(2)];
        let exchanges = Vec::from_iter((0..order).map(|row| (row + random.below(order - row)) as u32));
        let mut b = triangles.iter().rev().fold(x.clone(), |b, &a| product(dense(a).as_ref(), b.as_ref()));
        for (row, &other) in exchanges.iter().enumerate().rev() {
            (0..sides).for_each(|col| b.as_mut().swap((row, col), (other as usize, col)));
        }
        assert!(suits_one_pass(ctx, b.as_ref()));
        solve_in_turn(ctx, &exchanges, triangles, b.as_mut());
        assert_close(b.as_ref(), x.as_ref(), 2 * order, seed);
    }
    for_all!(check, 8);
}
