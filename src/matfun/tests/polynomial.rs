use crate::context::{Context, journal};
use crate::kernel::Isa;
use crate::machine::Topology;
use crate::matfun::{Boxing, Error, MAX_DEGREE, polyval};
use crate::matrix::{C64, MatRef, Matrix, Real, Scalar};
use crate::testing::{Operand, Random, contexts, for_each_scalar, nan, product};
use crate::tuning::{Overrides, Profile, Route};

fn with_devices(devices: &str, threads: usize) -> Context {
    let mut profile = Profile::derived(Topology::MODEST);
    let (route, devices) = (Some(Route::Tasks), devices.parse().unwrap());
    profile.tasks.set_overrides(Overrides { route, devices, ..Overrides::default() });
    let context = Context::new(Isa::best(), profile, threads);
    context.set_verbose(true);
    context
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
    let mut random = Random((n * 100 + degree) as u64);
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
        let numbers: Vec<usize> = log.split(['=', ',', ' ']).filter_map(|word| word.parse().ok()).collect();
        if degree >= 2 {
            let [_, cores, faster, slower] = numbers[..] else { panic!("{log}") };
            assert!(cores + faster + slower == 19 && faster > slower && slower > 0, "{log}");
        }
    }
    let contexts = [1, 3].map(|threads| with_devices("emulated:2", threads));
    for degree in 0..=40 {
        for_each_scalar!(check_shared(&contexts[degree % 2], degree));
    }
}

#[test]
fn the_cores_take_the_columns_that_a_device_has_no_room_for() {
    // The whole matrix and the weights take 25 KiB, and each column 3.5 KiB.
    let log = |memory: &str| check::<f64>(&with_devices(&format!("emulated:2,memory={memory}"), 2), 49, 16);
    assert_eq!(log("40K/32K"), "box=4 cpu_columns=43 gpu_columns=4,2");
    assert_eq!(log("20K/32K"), "box=4 cpu_columns=47 gpu_columns=2");
    assert!(log("20K").starts_with("policy="), "without room for X, each product goes by tiles");
}

#[test]
fn the_cores_finish_for_a_device_that_fails_at_any_point() {
    for stage in ["start", "alloc", "launch", "kernel", "upload", "download"] {
        for nth in 1..=7 {
            let context = with_devices(&format!("emulated:2,fault={stage}@{nth}"), 2);
            for degree in [2, 9] {
                check::<f64>(&context, 11, degree);
            }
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
