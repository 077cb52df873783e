//! Least-squares fits of the time models to measurements.

use std::num::NonZeroU32;

use super::{Cost, RoutineName, Scaling, Speedup, Work};

/// One timed call.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub work: Work,
    pub cores: usize,
    /// How many GPUs it had: the first so many.
    pub gpus: usize,
    pub seconds: f64,
}

/// The logarithms of the least and the greatest S that a fit considers.
const LOG_SPEEDUPS: (f64, f64) = (-5.0, 12.0);
/// Each S is fitted with the others held, so many times over.
const SWEEPS: usize = 20;

impl Scaling {
    /// The constants with the least sum of squared relative errors, or `None` if the samples do not determine k.
    ///
    /// `gpus` names the devices in the order in which the samples added them.
    pub fn fit(routine: RoutineName, samples: &[Sample], gpus: &[String]) -> Option<Self> {
        let gpus = gpus.get(..samples.iter().map(|sample| sample.gpus).max()?)?;
        let threads = NonZeroU32::new(samples.iter().map(|sample| sample.cores).max()?.try_into().ok()?);
        // Given each S, the formula is linear in the other constants.
        let solve = |speedups: &[f64]| {
            let rows = samples.iter().map(|&Sample { work, cores, gpus, seconds }| {
                let power = cores as f64 + speedups[..gpus].iter().sum::<f64>();
                (
                    [
                        work.flops / power,
                        work.bytes / power,
                        work.bytes * (1.0 - 1.0 / power),
                        cores as f64,
                        gpus as f64,
                    ],
                    seconds,
                )
            });
            relative_fit(&rows.collect::<Vec<_>>())
        };
        let mut speedups = vec![1.0; gpus.len()];
        for name in gpus.iter().cycle().take(SWEEPS * gpus.len()) {
            let with = |log: f64| -> Vec<f64> {
                gpus.iter().zip(&speedups).map(|(gpu, &old)| if gpu == name { log.exp() } else { old }).collect()
            };
            speedups = with(minimum(LOG_SPEEDUPS, |log| solve(&with(log)).map_or(f64::MAX, |(_, error)| error)));
        }
        let ([flop, byte, exchange, core, gpu], _) = solve(&speedups)?;
        let speedups = gpus.iter().cloned().zip(speedups.into_iter().map(Speedup)).collect();
        let (flop_ps, byte_ps, core_us, gpu_us) = (1e12 * flop, 1e12 * byte, 1e6 * core, 1e6 * gpu);
        Some(Self {
            threads,
            byte_ps,
            exchange_ps: 1e12 * exchange,
            core_us,
            gpu_us,
            speedups,
            ..Self::ideal(routine, flop_ps)
        })
    }
}

impl Cost {
    /// The cost that best explains tasks of these sizes and times, in the same sense.
    pub fn fit(tasks: &[(Work, f64)]) -> Option<Self> {
        let rows: Vec<_> = tasks.iter().map(|&(work, seconds)| ([work.flops, work.bytes, 1.0], seconds)).collect();
        let ([flop, byte, latency], _) = relative_fit(&rows)?;
        Some(Self { gflops: 1e-9 / flop, latency_us: 1e6 * latency, gb_per_s: (byte > 1e-18).then(|| 1e-9 / byte) })
    }
}

/// Where `error` is least: a scan, repeated ever more finely around its best point.
fn minimum((mut low, mut high): (f64, f64), error: impl Fn(f64) -> f64) -> f64 {
    const POINTS: usize = 16;
    for _ in 0..5 {
        let step = (high - low) / POINTS as f64;
        let points = (0..=POINTS).map(|index| low + step * index as f64);
        let best = points.map(|at| (at, error(at))).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(low, |(at, _)| at);
        (low, high) = (best - step, best + step);
    }
    (low + high) / 2.0
}

/// The coefficients x ≥ 0, the first above 0, that minimize the sum of (terms·x / time - 1)², and that sum.
///
/// With so few terms, trying each subset of them is the plainest way to keep all of them from going negative.
fn relative_fit<const N: usize>(rows: &[([f64; N], f64)]) -> Option<([f64; N], f64)> {
    let usable = rows.iter().filter(|(_, time)| time.is_normal() && *time > 0.0);
    let rows: Vec<[f64; N]> = usable.map(|(terms, time)| terms.map(|term| term / time)).collect();
    let error = |x: &[f64; N]| rows.iter().map(|row| (dot(row, x) - 1.0).powi(2)).sum::<f64>();
    let solutions = (1..1 << N).step_by(2).filter_map(|subset| least_squares(&rows, subset));
    let allowed = solutions.filter(|x| x[0] > 0.0 && x.iter().all(|&value| value >= 0.0));
    allowed.map(|x| (x, error(&x))).min_by(|a, b| a.1.total_cmp(&b.1))
}

/// Solves rows·x ≈ 1 in the columns whose bits are set in `subset`, by Gram-Schmidt. `None` if they are dependent.
fn least_squares<const N: usize>(rows: &[[f64; N]], subset: usize) -> Option<[f64; N]> {
    // Each orthonormal column, with the combination of the given columns that it is.
    let mut basis: Vec<(Vec<f64>, [f64; N])> = Vec::new();
    let subtract = |from: &mut [f64], factor: f64, other: &[f64]| {
        from.iter_mut().zip(other).for_each(|(value, other)| *value -= factor * other);
    };
    let mut x = [0.0; N];
    for term in (0..N).filter(|term| subset >> term & 1 == 1) {
        let (mut column, mut combination) = (rows.iter().map(|row| row[term]).collect::<Vec<_>>(), [0.0; N]);
        combination[term] = 1.0;
        let length = dot(&column, &column).sqrt();
        for (earlier, its_combination) in &basis {
            let overlap = dot(earlier, &column);
            subtract(&mut column, overlap, earlier);
            subtract(&mut combination, overlap, its_combination);
        }
        let rest = Some(dot(&column, &column).sqrt()).filter(|&rest| rest > 1e-6 * length)?;
        column.iter_mut().chain(&mut combination).for_each(|value| *value /= rest);
        subtract(&mut x, -column.iter().sum::<f64>(), &combination);
        basis.push((column, combination));
    }
    Some(x)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Precision;
    use crate::tuning::Routine;

    const DGEMM: RoutineName = RoutineName(Precision::D, Routine::Gemm);

    fn assert_near(got: f64, expected: f64) {
        assert!((got / expected - 1.0).abs() < 0.01, "{got} is not {expected}");
    }

    #[test]
    fn the_constants_of_a_machine_with_unlike_gpus_are_recovered() {
        let (flop_ps, byte_ps, core_us, gpu_us) = (20.0, 90.0, 3.0, 400.0);
        let truth = Scaling { byte_ps, exchange_ps: 40.0, core_us, gpu_us, ..Scaling::ideal(DGEMM, flop_ps) };
        let mut samples = Vec::new();
        for work in [50, 200, 800, 3200].map(|order| Work::of(DGEMM, [order; 3])) {
            for (cores, gpus) in [(1, 0), (4, 0), (16, 0), (16, 1), (16, 2), (8, 3)] {
                let seconds = truth.seconds(work, cores, &[88.0, 56.0, 56.0][..gpus]);
                samples.push(Sample { work, cores, gpus, seconds });
            }
        }
        let fitted = Scaling::fit(DGEMM, &samples, &["new", "old", "old"].map(String::from)).unwrap();
        assert_eq!(fitted.threads, NonZeroU32::new(16));
        let [new, old] = ["new", "old"].map(|name| fitted.speedups[name].0);
        assert_near(fitted.exchange_ps, 40.0);
        let got = [fitted.flop_ps, fitted.byte_ps, fitted.core_us, fitted.gpu_us, new, old];
        got.into_iter().zip([flop_ps, byte_ps, core_us, gpu_us, 88.0, 56.0]).for_each(|(a, b)| assert_near(a, b));
    }

    #[test]
    fn no_constant_goes_negative_and_useless_samples_give_no_model() {
        // These get slower for each flop as they grow, which only a negative latency could explain.
        let tasks = [(1e6, 1e-4), (1e7, 1.2e-3), (1e8, 1.5e-2)].map(|(flops, time)| (Work { flops, bytes: 0.0 }, time));
        let cost = Cost::fit(&tasks).unwrap();
        assert!(cost.latency_us == 0.0 && cost.gb_per_s.is_none() && (6.6..10.0).contains(&cost.gflops), "{cost:?}");
        let sample = |seconds| Sample { work: Work::of(DGEMM, [9; 3]), cores: 1, gpus: 0, seconds };
        assert_eq!(Scaling::fit(DGEMM, &[], &[]), None);
        assert_eq!(Scaling::fit(DGEMM, &[0.0, f64::NAN, -1.0].map(sample), &[]), None);
        assert_eq!(Scaling::fit(DGEMM, &[Sample { gpus: 1, ..sample(1.0) }], &[]), None);
    }
}
