use crate::context::{Context, journal};
use crate::device::cuda::CHUNK_BYTES;
use crate::flow::polynomial::{Shares, evaluate};
use crate::flow::{Call, Tiling};
use crate::kernel::Isa;
use crate::machine::Topology;
use crate::matfun::polynomial::strips;
use crate::matfun::{Boxing, Error, MAX_DEGREE, polyval};
use crate::matrix::{C64, MatRef, Matrix, Precision, Real, Scalar};
use crate::runtime::{Graph, Setup, Unit, simulate};
use crate::testing::{Operand, Random, contexts, for_each_scalar, nan, product};
use crate::trials::eager_context;
use crate::tuning::{Card, Cost, Overrides, Platform, Profile, Routine, RoutineName};

fn with_devices(devices: &str, threads: usize) -> Context {
    let overrides = Overrides { devices: devices.parse().unwrap(), ..Overrides::default() };
    eager_context(contexts()[0].ctx().with_threads(threads), 7, overrides)
}

fn horner(coefficients: &[C64], x: MatRef<C64>) -> Matrix<C64> {
    coefficients.iter().rev().fold(Matrix::zeros(x.rows(), x.rows()), |sum, &coefficient| {
        let mut sum = product(x, sum.as_ref());
        (0..x.rows()).for_each(|i| sum.as_mut()[(i, i)] += coefficient);
        sum
    })
}

/// Compares with Horner's rule, within the rounding of the same sum of moduli. Returns the log's parameters.
fn check<T: Scalar>(context: &Context, n: usize, degree: usize) -> String {
    let mut random = Random::new((n * 100 + degree) as u64);
    // Rows that sum to about 1 in modulus keep the bound near the size of the result.
    let x = Matrix::from_fn(n, n, |i, j| match random.scalar::<T>() {
        entry if (i + 1) % n == j => entry.scale(T::Real::from_f64(0.9) / entry.abs()),
        entry => entry.scale(T::Real::from_f64(0.2 / n as f64)),
    });
    let coefficients: Vec<T> = (0..=degree).map(|_| random.scalar()).collect();
    let input = Operand::new(x.as_ref(), false, random.below(3));
    let mut p = Operand::new(Matrix::from_fn(n, n, |_, _| nan::<T>()).as_ref(), false, random.below(3));
    let (outcome, record) = journal::record(|| polyval(context.ctx(), p.as_mut(), &coefficients, input.as_ref()));
    assert_eq!(outcome, Ok(()));

    let [expected, moduli] = [|z| z, |z: C64| C64::from(z.abs())].map(|map: fn(C64) -> C64| {
        let coefficients: Vec<_> = coefficients.iter().map(|each| map(each.widened())).collect();
        horner(&coefficients, Matrix::from_fn(n, n, |i, j| map(x.as_ref().get(i, j).widened())).as_ref())
    });
    for (i, j) in (0..n).flat_map(|j| (0..n).map(move |i| (i, j))) {
        let error = (p.as_ref().get(i, j).widened() - expected.as_ref().get(i, j)).abs();
        let bound = (degree + n + 4) as f64 * T::Real::EPSILON.to_f64() * moduli.as_ref().get(i, j).re;
        assert!(error <= bound, "{:?} n={n} degree={degree} {record}: {error:e} at ({i}, {j})", T::PRECISION);
    }
    record.parameters
}

#[test]
fn degrees_up_to_40_agree_with_horner_on_the_cores() {
    for context in contexts() {
        for degree in 0..=40 {
            for_each_scalar!(check(context, 1 + degree * 7 % 13, degree));
        }
        for_each_scalar!(check(context, 3, 300));
    }
    check::<C64>(&contexts()[0], 260, 1);
}

#[test]
fn degrees_up_to_40_agree_with_horner_on_two_unequal_devices() {
    fn check_shared<T: Scalar>(context: &Context, degree: usize) {
        let log = check::<T>(context, 19, degree);
        assert!(degree < 2 || (log.contains("gpus=2") && !log.contains("gpu_tasks=0")), "{log}");
    }
    let contexts = [1, 3].map(|threads| with_devices("emulated:2", threads));
    for degree in 0..=40 {
        for_each_scalar!(check_shared(&contexts[degree % 2], degree));
    }
}

#[test]
fn cores_that_keep_up_get_columns_of_their_own() {
    let mut profile = with_devices("emulated", 3).profile().clone();
    profile.tasks.core.default = Cost::new(300.0, 0.0);
    profile.limits.thread_flops = 1;
    let log = check::<f64>(&Context::new(Isa::best(), profile, 3), 70, 9);
    assert!(log.contains("gpus=1") && !log.contains("pu_tasks=0"), "{log}");
}

#[test]
fn the_powers_may_be_larger_than_a_device() {
    let log = check::<f64>(&with_devices("emulated:2,memory=40K/32K", 2), 49, 16);
    assert!(log.contains("gpus=2") && !log.contains("evictions=0"), "{log}");
}

/// On the two systems of Boratto and others, simulated, all the processors together beat the first GPU alone.
#[test]
fn the_processors_share_a_polynomial_by_their_speeds() {
    for text in [include_str!("../../../platforms/two-c2050.toml"), include_str!("../../../platforms/k20-c2050.toml")] {
        let (system, name) = (Platform::parse(text).unwrap(), RoutineName(Precision::D, Routine::Gemm));
        let (cores, models) = (system.cores.get().into(), Vec::from_iter(system.gpus().map(|card| &card.model)));
        let peak = cores as f64 * system.core.default.gflops
            + models.iter().map(|gpu| gpu.processor.default.gflops).sum::<f64>();
        let mut profile = Profile::derived(Topology::MODEST);
        profile.tasks.core = system.core.clone();
        for (order, degree) in [5000, 10_000].into_iter().flat_map(|order| [4, 9, 20].map(|degree| (order, degree))) {
            let (boxing, bytes) = (Boxing::best(degree), |card: &Card| (1e9 * card.memory_gb) as usize);
            let call = Call { name, shape: [order; 3], cut: strips(order, boxing) };
            let plan = profile.tasks.derived_plan(name, call.shape, cores, &models);
            let weights = vec![vec![C64::ONE; boxing.size + 1]; boxing.boxes];
            let tiling = Tiling::fit(&call, plan.tile, plan.inner, system.gpus().map(bytes).min());
            let unit = |graph: &Graph, index: usize| Unit {
                slots: graph.slots_within(system.gpus().nth(index).map_or(0, bytes)),
                model: models[index],
                chunk_bytes: CHUNK_BYTES,
            };
            let setup = Setup { policy: plan.policy, cores, core_model: &system.core, record_spans: false };
            let [seconds, first_gpu_alone] = [(cores, 2), (1, 1)].map(|(cores, gpus)| {
                let shares = Shares::new(&profile, name, order, boxing.products(), cores, &models[..gpus]);
                let graph = call.build(tiling, &|builder| evaluate(builder, order, &weights, &shares)).graph;
                simulate(&graph, setup, &Vec::from_iter((0..gpus).map(|index| unit(&graph, index)))).seconds
            });
            assert!(
                seconds < first_gpu_alone,
                "{}, n = {order}, degree {degree}: {seconds} {first_gpu_alone}",
                system.name
            );
            let share = 1e-9 * boxing.products() as f64 * name.1.flops(call.shape) / seconds / peak;
            println!(
                "{}, n = {order}, degree {degree}: {:.0}% of all the processors' speed",
                system.name,
                100.0 * share
            );
        }
    }
}

#[test]
fn the_box_needs_the_fewest_products_and_little_memory() {
    assert_eq!((Boxing::best(20).products(), Boxing::best(20).workspace()), (7, 4));
    assert_eq!(Boxing::best(MAX_DEGREE).products(), 1998);
    for degree in 1..500 {
        let best = Boxing::best(degree);
        let fewest = (1..=degree).map(|size| size - 1 + degree / size - usize::from(degree % size == 0)).min();
        assert_eq!(Some(best.products()), fewest, "degree {degree}");
        assert!(best.workspace() <= best.size, "degree {degree}");
    }
}

#[test]
fn bad_numbers_are_errors() {
    let (ctx, mut p) = (contexts()[0].ctx(), Matrix::from_fn(2, 2, |_, _| 7.0));
    let mut evaluate = |coefficients: &[f64], entry: f64| {
        let outcome = polyval(ctx, p.as_mut(), coefficients, Matrix::from_fn(2, 2, |_, _| entry).as_ref());
        (outcome, p.as_ref().get(0, 0))
    };
    assert_eq!(evaluate(&[1.0, f64::NAN], 1.0), (Err(Error::NotFinite), 7.0));
    assert_eq!(evaluate(&[1.0], f64::INFINITY), (Err(Error::NotFinite), 7.0));
    assert_eq!(evaluate(&[0.0, 0.5, 0.0, 0.0, 0.0], f64::MAX), (Ok(()), f64::MAX / 2.0));
    assert_eq!(evaluate(&[0.0, 0.0, 1.0], 1e200).0, Err(Error::Overflow));
}
