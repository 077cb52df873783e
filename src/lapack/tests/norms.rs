use super::{entries, scaled};
use crate::context::Ctx;
use crate::lapack::auxiliary::Structured;
use crate::lapack::norms::max_norm;
use crate::matrix::{MatRef, Real, Scalar};
use crate::testing::{Operand, Random, nan};

fn norms<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> [f64; 4] {
    let whole = Structured::general(a);
    let infinity = whole.largest_row_sum(ctx, &mut vec![nan(); a.rows()]);
    [max_norm(ctx, a), whole.largest_column_sum(ctx), infinity, whole.frobenius_norm(ctx)].map(Real::to_f64)
}

#[test]
fn norms_are_right_at_any_scale() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let (a, size) = (random.matrix::<T>(m, n), |entry: T| entry.abs().to_f64());
        let column_sum = |a: MatRef<T>| (0..a.cols()).map(|col| a.col(col).iter().map(size).sum()).fold(0.0, f64::max);
        let expected = [
            entries(a.as_ref()).map(size).fold(0.0, f64::max),
            column_sum(a.as_ref()),
            column_sum(a.as_ref().transpose()),
            entries(a.as_ref()).map(|entry| size(entry).powi(2)).sum::<f64>().sqrt(),
        ];
        let small = T::Real::MIN_POSITIVE / T::Real::EPSILON;
        for scale in [T::Real::ONE, small, T::Real::ONE / small] {
            let a = Operand::new(scaled(a.as_ref(), scale).as_ref(), false, 1);
            for (got, expected) in norms(ctx, a.as_ref()).into_iter().zip(expected) {
                let error = (got / scale.to_f64() - expected).abs();
                assert!(error <= (m + n) as f64 * T::Real::EPSILON.to_f64() * expected, "{m} {n} {scale:?}");
            }
        }
    }
    for_all!(check);
}

#[test]
fn infinity_reaches_every_norm_and_nan_beats_it() {
    fn check<T: Scalar>(ctx: Ctx, random: &mut Random, m: usize, n: usize) {
        let mut a = random.matrix::<T>(m + 1, n + 1);
        a.as_mut()[(random.below(m + 1), random.below(n + 1))] = T::from_real(T::Real::from_f64(f64::NEG_INFINITY));
        assert_eq!(norms(ctx, a.as_ref()), [f64::INFINITY; 4]);
        a.as_mut()[(random.below(m + 1), random.below(n + 1))] = nan();
        assert!(norms(ctx, a.as_ref()).into_iter().all(f64::is_nan));
    }
    for_all!(check);
}
