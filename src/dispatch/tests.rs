//! The task programs agree with the CPU routines, under every policy and on emulated devices.

use super::{strict, tasks};
use crate::blas::level3;
use crate::context::Context;
use crate::factor;
use crate::kernel::Isa;
use crate::machine::Topology;
use crate::matrix::{Diag, MatMut, Matrix, Scalar, Side, Symmetry, Uplo};
use crate::runtime::Report;
use crate::testing::{Operand, Random, assert_close, contexts, for_each_scalar, machine_of, nan};
use crate::tuning::{Overrides, Policy, Profile, Route};

const ROUTINES: usize = 6;

/// Two devices with room for a few of a routine's square tiles, or of its strips.
fn small_devices(routine: usize) -> &'static str {
    if routine < 3 { "emulated:2,memory=8K/4K" } else { "emulated:2,memory=24K/14K" }
}

fn context(policy: Policy, threads: usize, devices: &str) -> Context {
    let machine = machine_of(include_str!("../../tests/data/tiny-tiles.toml"));
    let mut profile = Profile::new(Topology::MODEST, &machine);
    let (route, devices) = (Some(Route::Tasks), devices.parse().unwrap());
    profile.tasks.set_overrides(Overrides { route, policy: Some(policy), devices, trace: None });
    Context::new(Isa::best(), profile, threads)
}

/// Runs a random variant of one routine as tasks, checks it, and gives its result.
fn check<T: Scalar>(context: &Context, routine: usize, random: &mut Random) -> (Matrix<T>, Report) {
    let (ctx, plain) = (context.ctx(), contexts()[0].ctx());
    let [m, n, k] = [(); 3].map(|()| 1 + random.below(36));
    let (uplo, mut alpha) = (random.pick(&[Uplo::Lower, Uplo::Upper]), random.scalar::<T>());
    let mut beta = if random.flip() { T::ZERO } else { random.scalar() };
    // What must not be read is NaN, and what must not be written stays so.
    let triangle = |values: Matrix<T>| {
        Matrix::from_fn(m, m, |i, j| if uplo.contains(i, j) { values.as_ref().get(i, j) } else { nan() })
    };
    let mut expected = match routine {
        0 if beta == T::ZERO => Matrix::from_fn(m, n, |_, _| nan()),
        1 | 3 => triangle(random.dominant(m)),
        _ => random.matrix(m, n),
    };
    let mut result = Operand::new(expected.as_ref(), routine < 4 && random.flip(), random.below(3));
    let (c, mut reference, terms) = (result.as_mut(), expected.as_mut(), if routine < 4 { 40 } else { 4000 });
    let report = match routine {
        0 => {
            let (a, b, adjoint) = (random.matrix::<T>(m, k), random.matrix::<T>(n, k), random.flip());
            let by_rows = c.as_ref().row_stride() != 1;
            let (a, b) = (random.operand(a.as_ref()), Operand::new(b.as_ref(), by_rows, 1));
            let (a, b) = (a.as_ref(), b.as_ref().transpose().conj_if(adjoint));
            level3::gemm(plain, reference, alpha, a, b, beta);
            tasks::gemm(ctx, c, None, alpha, [a, b], beta)
        }
        1 => {
            let (symmetry, a) = (random.pick(&[Symmetry::Symmetric, Symmetry::Hermitian]), random.matrix::<T>(m, k));
            let (a, is_hermitian) = (random.operand(a.as_ref()), symmetry == Symmetry::Hermitian);
            let is_across = (a.as_ref().row_stride() == 1) != (c.as_ref().row_stride() == 1);
            let a = a.as_ref().conj_if(is_hermitian && is_across);
            if is_hermitian {
                (alpha, beta) = (T::from_real(alpha.re()), T::from_real(beta.re()));
            }
            level3::rank_k(plain, reference, uplo, symmetry, alpha, a, beta);
            tasks::rank_k(ctx, c, (symmetry, uplo), alpha, a, beta)
        }
        2 => {
            let (side, diag) = (random.pick(&[Side::Left, Side::Right]), random.pick(&[Diag::Unit, Diag::NonUnit]));
            let a = random.dominant::<T>(if side == Side::Left { m } else { n });
            let a = random.operand(a.as_ref());
            let is_across = (a.as_ref().row_stride() == 1) != (c.as_ref().row_stride() == 1);
            let a = a.as_ref().triangle(uplo, diag).conj_if(is_across && random.flip());
            level3::trsm(plain, side, alpha, a, reference);
            tasks::trsm(ctx, side, alpha, a, c)
        }
        3 => {
            factor::cholesky(plain, if uplo == Uplo::Lower { reference } else { reference.transpose() }).unwrap();
            tasks::cholesky(ctx, c, uplo).map(|(outcome, report)| outcome.map(|()| report).unwrap())
        }
        4 => {
            let (mut pivots, mut expected_pivots) = (vec![0; m.min(n)], vec![0; m.min(n)]);
            factor::lu(plain, reference.reborrow(), &mut expected_pivots);
            tasks::lu(ctx, c, &mut pivots).inspect(|_| assert_eq!(pivots, expected_pivots))
        }
        _ => {
            let (mut tau, mut expected_tau) = (vec![T::ZERO; m.min(n)], vec![T::ZERO; m.min(n)]);
            factor::qr(plain, reference.reborrow(), &mut expected_tau);
            let report = tasks::qr(ctx, c, &mut tau);
            let column = |values: &[T]| Matrix::from_fn(values.len(), 1, |i, _| values[i]);
            assert_close(column(&tau).as_ref(), column(&expected_tau).as_ref(), terms, "tau");
            report
        }
    };
    let report = report.unwrap_or_else(|| panic!("routine {routine} declined {m}×{n}×{k}"));
    assert_close(result.as_ref(), expected.as_ref(), terms, (routine, m, n, k, uplo));
    (Matrix::copy_of(result.as_ref()), report)
}

#[test]
fn on_cores_alone_the_bits_do_not_depend_on_the_schedule() {
    fn run<T: Scalar>(contexts: &[Context]) {
        for seed in 0..4 * ROUTINES {
            let bits = |context| format!("{:?}", check::<T>(context, seed % ROUTINES, &mut Random::new(seed as u64)).0);
            let first = bits(&contexts[0]);
            assert!(contexts[1..].iter().all(|context| bits(context) == first), "seed {seed}");
        }
    }
    let contexts: Vec<_> =
        Policy::ALL.iter().flat_map(|&policy| [1, 3].map(|cores| context(policy, cores, "none"))).collect();
    for_each_scalar!(run(&contexts));
}

#[test]
fn devices_smaller_than_the_matrix_give_right_answers() {
    fn run<T: Scalar>(context: &Context, routine: usize, random: &mut Random, totals: &mut [usize; 3]) {
        let report = check::<T>(context, routine, random).1;
        let counts = report.device_tasks.iter().copied().chain([0; 2]).take(2).chain([report.evictions]);
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    let mut random = Random::new(2);
    for routine in 0..ROUTINES {
        let mut totals = [0; 3];
        for (policy, threads) in Policy::ALL.into_iter().flat_map(|policy| [(policy, 1), (policy, 2)]) {
            for_each_scalar!(run(&context(policy, threads, small_devices(routine)), routine, &mut random, &mut totals));
        }
        assert!(totals.iter().all(|&total| total > 0), "routine {routine}: tasks and evictions are {totals:?}");
    }
}

#[test]
fn with_devices_the_bits_repeat_under_every_policy() {
    for (routine, policy) in (0..ROUTINES).flat_map(|routine| Policy::ALL.map(|policy| (routine, policy))) {
        let context = context(policy, 3, small_devices(routine));
        let run = || check::<f64>(&context, routine, &mut Random::new(routine as u64));
        let (first, report) = run();
        for (again, other) in [(); 4].map(|()| run()) {
            assert_eq!((format!("{first:?}"), &report.device_tasks), (format!("{again:?}"), &other.device_tasks));
        }
    }
}

#[test]
fn every_routine_recovers_from_a_fault_of_any_kind_at_any_point() {
    let (mut random, stages) = (Random::new(3), ["launch", "kernel", "upload", "download"]);
    for (routine, stage) in (0..ROUTINES).flat_map(|routine| stages.map(|stage| (routine, stage))) {
        let mut faults = 0;
        for policy in [Policy::Dmdas, Policy::Dm, random.pick(&Policy::ALL)] {
            let (seed, threads) = (random.below(1000) as u64, 1 + random.below(3));
            let strikes = |nth: &usize| {
                let devices = format!("{},fault={stage}@{nth}", small_devices(routine));
                check::<f64>(&context(policy, threads, &devices), routine, &mut Random::new(seed)).1.fault.is_some()
            };
            faults += (1..).take_while(strikes).count();
        }
        assert!(faults > 0, "routine {routine}, {stage}");
    }
    for (routine, fault) in (0..ROUTINES).flat_map(|routine| ["start", "alloc"].map(|fault| (routine, fault))) {
        let report =
            check::<f64>(&context(Policy::Dmdas, 2, &format!("emulated,fault={fault}")), routine, &mut random).1;
        assert!(report.device_tasks.is_empty() && report.core_tasks > 0);
    }
}

#[test]
fn strict_blocks_add_up_to_the_whole_result() {
    fn run<T: Scalar>(random: &mut Random) {
        let (ctx, [m, n, k]) = (contexts()[0].ctx().with_threads(3), [400, 390, 5]);
        let (alpha, beta, start) = (random.scalar::<T>(), random.scalar(), random.matrix::<T>(m, n));
        let agree = |strict: &dyn Fn(MatMut<T>), plain: &dyn Fn(MatMut<T>), what| {
            let [mut found, mut expected] = [(); 2].map(|()| Matrix::copy_of(start.as_ref()));
            strict(found.as_mut());
            plain(expected.as_mut());
            assert_close(found.as_ref(), expected.as_ref(), m, what);
        };
        let (a, b) = (random.matrix::<T>(m, k), random.matrix::<T>(k, n));
        let (a, b) = (a.as_ref(), b.as_ref());
        agree(&|c| strict::gemm(ctx, c, alpha, a, b, beta), &|c| level3::gemm(ctx, c, alpha, a, b, beta), "gemm");
        for (side, order) in [(Side::Left, m), (Side::Right, n)] {
            let (a, b, symmetry) = (random.dominant::<T>(order), start.as_ref(), Symmetry::Hermitian);
            let (a, triangle) = (a.as_ref(), a.as_ref().triangle(Uplo::Upper, Diag::NonUnit));
            agree(
                &|c| strict::symm(ctx, c, side, symmetry, alpha, a, Uplo::Upper, b, beta),
                &|c| level3::symm(ctx, c, side, symmetry, alpha, a, Uplo::Upper, b, beta),
                "symm",
            );
            agree(
                &|c| strict::trsm(ctx, side, alpha, triangle, c),
                &|c| level3::trsm(ctx, side, alpha, triangle, c),
                "trsm",
            );
        }
    }
    run::<f64>(&mut Random::new(5));
    run::<crate::matrix::C32>(&mut Random::new(6));
}

#[test]
fn breakdowns_are_reported_as_lapack_does() {
    for (devices, bad) in
        ["none", small_devices(4)].into_iter().flat_map(|devices| [0, 6, 7, 29].map(|bad| (devices, bad)))
    {
        let (context, mut random) = (context(Policy::Ws, 2, devices), Random::new(4));
        let mut a = random.dominant::<f64>(30);
        a.as_mut()[(bad, bad)] = if bad % 2 == 0 { -1.0 } else { f64::NAN };
        assert_eq!(super::cholesky(context.ctx(), a.as_mut(), Uplo::Upper).unwrap_err().order, bad + 1);

        let mut a = random.matrix::<f64>(30, 30);
        a.as_mut().col_range(bad..bad + 1).fill(0.0);
        assert_eq!(super::lu(context.ctx(), a.as_mut(), &mut [0; 30]), Some(bad));
    }
}
