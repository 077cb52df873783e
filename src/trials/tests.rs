use super::*;
use crate::testing::{Random, contexts};
use crate::tuning::Policy;

/// Large enough that no solver works on the stack.
const SIZE: usize = 40;
const TILE: usize = 13;
/// The second device holds a few strips, and the first a whole matrix twice over.
const SMALL: &str = "emulated:2,memory=64K/32K";

fn on(devices: &str, policy: Policy, threads: usize) -> Context {
    let overrides = Overrides { policy: Some(policy), devices: devices.parse().unwrap(), ..Overrides::default() };
    eager_context(contexts()[0].ctx().with_threads(threads), TILE, overrides)
}

fn run(trial: Trial, context: &Context, precision: Precision, variant: usize) -> Outcome {
    trial.run(context.ctx(), contexts()[0].ctx(), precision, SIZE, variant)
}

#[test]
fn every_variant_agrees_with_the_cores_and_repeats_its_bits() {
    let mut random = Random::new(1);
    for (trial, precision) in
        Trial::ALL.into_iter().flat_map(|trial| Precision::ALL.map(|precision| (trial, precision)))
    {
        let mut on_devices = 0;
        for variant in 0..trial.variants() {
            let context = on(random.pick(&[SMALL, "emulated"]), random.pick(&Policy::ALL), 1 + random.below(3));
            let [expected, first, second] =
                [&contexts()[0], &context, &context].map(|each| run(trial, each, precision, variant));
            let what = format!("{} variant {variant}: {}", trial.name(precision), first.record);
            assert!(first.error(&expected) <= 1.0, "{what}: {}", first.error(&expected));
            assert!(first.numbers == second.numbers, "{what}");
            let eager = run(trial, &on("emulated", Policy::Dmdas, 2), precision, variant);
            assert!(eager.error(&expected) <= 1.0, "{what}, on one device: {}", eager.error(&expected));
            on_devices += usize::from(eager.used_devices());
        }
        assert_eq!(on_devices, trial.variants(), "{}", trial.name(precision));
    }
}

#[test]
fn a_fault_of_any_kind_at_any_point_changes_no_answer() {
    let mut random = Random::new(2);
    for (trial, stage) in
        Trial::ALL.into_iter().flat_map(|trial| ["launch", "kernel", "upload", "download"].map(|stage| (trial, stage)))
    {
        let (precision, variant) = (random.pick(&[Precision::D, Precision::C]), random.below(trial.variants()));
        let expected = run(trial, &contexts()[0], precision, variant);
        let strikes = |nth: &usize| {
            let context = on(&format!("emulated,memory=64K,fault={stage}@{nth}"), Policy::Dmdas, 1 + nth % 3);
            let outcome = run(trial, &context, precision, variant);
            assert!(outcome.error(&expected) <= 1.0, "{} variant {variant}, {stage}@{nth}", trial.name(precision));
            outcome.record.parameters.contains("recovered")
        };
        assert!((1..).take_while(strikes).count() > 0, "{trial:?} met no fault in a {stage}");
    }
}

#[test]
fn a_wrong_number_or_a_nan_is_an_error() {
    let expected = run(Trial::Symm, &contexts()[0], Precision::D, 0);
    for change in [1e-10, f64::NAN] {
        let mut outcome = run(Trial::Symm, &contexts()[0], Precision::D, 0);
        outcome.numbers[7] += change;
        assert!(outcome.error(&expected) > 1.0);
    }
}
