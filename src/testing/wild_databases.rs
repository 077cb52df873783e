//! No database, however wrong its numbers, may crash a call or change what it computes.

use super::{Random, assert_close, product};
use crate::context::{Context, Ctx};
use crate::dispatch::{cholesky, gemm, lu, qr, rank_k, trsm};
use crate::kernel::Isa;
use crate::lapack::hermitian::tridiagonalize;
use crate::machine::Topology;
use crate::matrix::{C32, Matrix, Real, Scalar, Side, Symmetry, Uplo};
use crate::tuning::{Database, Panelled, PanelledName, Parameters, Policy, Profile, Routine, RoutineName, Thresholds};

fn wild_database<T: Scalar>(random: &mut Random, route: &str) -> Database {
    let mut choices = Random::new(random.below(1 << 30) as u64);
    let mut number = || random.pick(&[1, 2, 3, 7, 30, 1000, 1 << 20, u32::MAX]);
    let mut text = String::from("format = 2\n[[machine]]\ncpu = 'any'\n");
    for key in serde_json::to_value(Thresholds::default()).unwrap().as_object().unwrap().keys() {
        text += &format!("thresholds.{key} = {}\n", number());
    }
    for key in Parameters::keys() {
        text += &format!("parameters.{key} = {}\n", number() - 1);
    }
    let mut real = || choices.pick(&[1e-6, 0.5, 3.0, 1e4, 1e12]);
    text += &format!("core.default = {{ gflops = {:e}, latency_us = {:e} }}\n", real(), real());
    for name in Panelled::ALL.map(|routine| PanelledName(T::PRECISION, routine)) {
        text += &format!("[[machine.panel]]\nroutine = '{name}'\nshape = [9, 9, 9]\nwidth = {}\n", number());
    }
    for name in Routine::ALL.map(|routine| RoutineName(T::PRECISION, routine)) {
        text += &format!("[[machine.model]]\nroutine = '{name}'\nthreads = {}\n", number());
        text += &format!("flop_ps = {:e}\n", real());
        for key in ["byte_ps", "exchange_ps", "core_us", "sequential_flops"] {
            text += &format!("{key} = {:e}\n", if number() <= 2 { 0.0 } else { real() });
        }
        let policy = Policy::ALL[number() as usize % Policy::ALL.len()];
        text += &format!("[[machine.entry]]\nroutine = '{name}'\ngpus = 0\npolicy = '{policy}'\n{route}\n");
        for key in ["mc", "kc", "nc", "panel", "tile", "inner"] {
            text += &format!("{key} = {}\n", number());
        }
        for key in ["shape", "block_min", "block_max"] {
            text += &format!("{key} = {:?}\n", [number(), number(), number()]);
        }
        // These hide other keys, so only some entries have them.
        let masks = [("cores", number().to_string()), ("blocks", format!("{:?}", [number(), number(), number()]))];
        for (key, value) in masks.into_iter().chain([("reach", format!("{:e}", real()))]) {
            if number() <= 3 {
                text += &format!("{key} = {value}\n");
            }
        }
    }
    Database::parse(&text).unwrap()
}

/// The results of each routine on the same seeded input.
fn results<T: Scalar>(context: &Context, seed: u64, largest: usize) -> [Matrix<T>; 7] {
    let (ctx, mut random) = (context.ctx(), Random::new(seed));
    let (m, n) = (1 + random.below(largest), 1 + random.below(largest));
    let (a, square) = (random.matrix::<T>(m, n), random.dominant::<T>(m));
    let [mut c, mut x, mut reflectors] = [(); 3].map(|()| a.clone());
    let [mut updated, mut l, mut factors] = [(); 3].map(|()| square.clone());
    gemm(ctx, c.as_mut(), T::ONE, square.as_ref(), a.as_ref(), T::ZERO);
    assert_close(c.as_ref(), product(square.as_ref(), a.as_ref()).as_ref(), m, seed);
    rank_k(ctx, updated.as_mut(), Uplo::Upper, Symmetry::Symmetric, T::ONE, a.as_ref(), T::ONE);
    trsm(ctx, Side::Left, T::ONE, square.as_ref().lower(), x.as_mut());
    assert_eq!(cholesky(ctx, l.as_mut(), Uplo::Lower), Ok(()));
    assert_eq!(lu(ctx, factors.as_mut(), &mut vec![0; m]), None);
    // A heavy diagonal keeps the reflectors' signs from hanging on rounding.
    let heavy = T::from_real(T::Real::from_f64(20.0));
    reflectors.as_mut().update(|i, j, entry| if i == j { entry + heavy } else { entry });
    qr(ctx, reflectors.as_mut(), &mut vec![T::ZERO; m.min(n)]);
    [c, updated, x, l, factors, reflectors, moments_of_reduced(ctx, square)]
}

/// The means of the eigenvalues and of their squares, from the tridiagonal form, whose entries hang on rounding.
fn moments_of_reduced<T: Scalar>(ctx: Ctx, mut a: Matrix<T>) -> Matrix<T> {
    let order = a.as_ref().rows();
    let (mut d, mut e) = (vec![T::Real::ZERO; order], vec![T::Real::ZERO; order - 1]);
    tridiagonalize(ctx, a.as_mut(), Uplo::Lower, &mut d, &mut e, &mut vec![T::ZERO; order - 1]);
    let sum = |values: &[T::Real], power| values.iter().map(|value| value.to_f64().powi(power)).sum::<f64>();
    let sums = [sum(&d, 1), sum(&d, 2) + 2.0 * sum(&e, 2)];
    Matrix::from_fn(2, 1, |row, _| T::from_real(T::Real::from_f64(sums[row] / order as f64)))
}

/// Whether this thread has done what a program may trap on, since it was last asked.
fn has_raised_a_flag() -> bool {
    const INVALID_OR_DIVIDE_BY_ZERO: i32 = if cfg!(target_arch = "x86_64") { 1 | 4 } else { 1 | 2 };
    unsafe extern "C" {
        safe fn fetestexcept(flags: i32) -> i32;
        safe fn feclearexcept(flags: i32) -> i32;
    }
    let raised = fetestexcept(INVALID_OR_DIVIDE_BY_ZERO);
    feclearexcept(raised);
    raised != 0
}

fn check<T: Scalar>(seeds: std::ops::Range<u64>) {
    let plain = Context::new(Isa::best(), Profile::derived(Topology::MODEST), 1);
    for seed in seeds {
        let mut random = Random::new(seed);
        // With tiles of 1, a small matrix is already a large graph.
        let (route, largest) = random.pick(&[("", 110), ("route = 'multicore'", 110), ("route = 'tasks'", 20)]);
        let profile = Profile::new(Topology::MODEST, &wild_database::<T>(&mut random, route).machine[0]);
        let wild = Context::new(Isa::best(), profile, random.pick(&[1, 2, 3]));
        for (got, expected) in results::<T>(&wild, seed, largest).iter().zip(results(&plain, seed, largest)) {
            assert_close(got.as_ref(), expected.as_ref(), 220, seed);
        }
        assert!(!has_raised_a_flag(), "seed {seed}");
    }
}

#[test]
fn wild_numbers_change_no_result() {
    check::<f64>(0..220);
    check::<C32>(220..300);
}
