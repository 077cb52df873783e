//! Whole runs on a made-up machine, whose best parameters are known and whose clock is virtual.

use anyhow::Result;
use tenon::device::Description;
use tenon::kernel::Isa;
use tenon::lapack::test_problem::Variant;
use tenon::machine::Topology;
use tenon::matrix::Precision;
use tenon::tuning::Routine::{Gemm, Geqrf, Getrf, Potrf};
use tenon::tuning::{
    Database, GivenParameters, GpuModel, Machine, Panelled, PanelledName, Parameters, Processor, Profile, Route,
    Routine, RoutineName,
};

use super::benchmarker::Clock;
use super::case::{double, key};
use super::notes::Notes;
use super::schedule::{MAIN_ROUTINES, Schedule};
use super::search::Strategy;
use super::steps::thresholds::TUNABLES;
use super::stopwatch::Stopwatch;
use super::{Benchmarker, Case, Host, Tuner};

const THREADS: usize = 4;
const BEST_DEPTH: f64 = 512.0;
const BEST_PANEL: f64 = 48.0;
const BEST_PANEL_LEAF: f64 = 8.0;
const CORE_SECONDS: f64 = 20e-6;

type Truth = fn(&Host, &Case, &Machine) -> f64;

fn sequential_seconds(case: &Case) -> f64 {
    case.work().flops / 50e9
}

fn true_seconds(host: &Host, case: &Case, machine: &Machine) -> f64 {
    let (plan, parameters) = (host.plan(machine, case), host.profile(machine, case).parameters);
    let off = |value: usize, best: f64| 1.0 + 0.3 * (value as f64 / best).ln().abs();
    let slowdown = match case.routine.1 {
        _ if plan.route == Route::Tasks => 3.0,
        Gemm => off(plan.kc, BEST_DEPTH),
        Getrf => off(plan.panel, BEST_PANEL) * off(parameters.lu.leaf, BEST_PANEL_LEAF),
        Geqrf => off(plan.panel, BEST_PANEL) * off(parameters.qr.leaf, BEST_PANEL_LEAF),
        _ => 1.0,
    };
    slowdown * sequential_seconds(case) / plan.threads as f64 + CORE_SECONDS * plan.threads as f64
}

struct MadeUp {
    truth: Truth,
    random: fastrand::Rng,
    now: f64,
}

impl Clock for MadeUp {
    /// Single timings scatter by 10%, some are far off, and the whole machine drifts by 15%.
    fn time(&mut self, host: &Host, case: &Case, machine: &Machine) -> Result<f64> {
        let outlier = if self.random.u8(..20) == 0 { 1.5 } else { 1.0 };
        let noise = outlier * (0.95 + 0.1 * self.random.f64()) * (1.0 + 0.075 * (3.0 * self.now).sin());
        let seconds = noise * (self.truth)(host, case, machine);
        self.now += seconds.max(0.002);
        Ok(seconds)
    }

    fn now(&self) -> f64 {
        self.now
    }

    fn kernel_models(&mut self, _: &Host, _: &Machine, _: f64) -> Result<(Processor, Vec<GpuModel>)> {
        Ok((Processor::typical_core(), Vec::new()))
    }

    fn cache_misses(&mut self, _: &Host, case: &Case, _: &Machine) -> Option<u64> {
        Some(case.work().flops as u64 / 1000)
    }
}

fn benchmarker(truth: Truth, seed: u64) -> Benchmarker {
    // The default blocks follow the instruction set, and the made-up machine must be the same everywhere.
    let (cpu, isa, topology) = ("any".into(), Isa::available().last().unwrap(), Topology::MODEST);
    let host = Host { cpu, isa, topology, threads: THREADS, gpus: Vec::new(), is_simulated: false };
    Benchmarker::new(host, MadeUp { truth, random: fastrand::Rng::with_seed(seed), now: 0.0 })
}

fn tuned(machine: Machine, seed: u64) -> Tuner {
    tuned_in(benchmarker(true_seconds, seed), machine, 60.0)
}

fn tuned_in(benchmarker: Benchmarker, machine: Machine, seconds: f64) -> Tuner {
    let (notes, strategy) = (Notes::default(), Strategy::GuidedBothWays);
    let mut tuner = Tuner { benchmarker, machine, notes, strategy, log: Vec::new() };
    let mut progress = tuner.begin(String::new()).unwrap();
    let schedule = Schedule::general(&tuner.benchmarker.host, seconds, 50.0);
    while progress.steps_done < schedule.steps.len() {
        schedule.advance(&mut tuner, &mut progress).unwrap();
    }
    tuner
}

fn square(routine: Routine, order: usize) -> Case {
    Case::new(double(routine), [order; 3], THREADS)
}

/// The time with the tuner's choices, over the least that the made-up machine allows.
fn slowdown(tuner: &Tuner, case: &Case) -> f64 {
    let ideal = |cores: usize| sequential_seconds(case) / cores as f64 + CORE_SECONDS * cores as f64;
    true_seconds(&tuner.benchmarker.host, case, &tuner.machine) / (1..=THREADS).map(ideal).fold(f64::MAX, f64::min)
}

/// On sizes that no run trains.
fn mean_slowdown(tuner: &Tuner) -> f64 {
    let cases = MAIN_ROUTINES.into_iter().flat_map(|routine| [430, 840, 1200].map(|order| square(routine, order)));
    cases.map(|case| slowdown(tuner, &case)).sum::<f64>() / (3 * MAIN_ROUTINES.len()) as f64
}

#[test]
fn a_quick_run_finds_the_best_parameters_through_the_noise_in_about_its_time() {
    for seed in 0..10 {
        let mut tuner = tuned(Machine::default(), seed);
        assert!((40.0..70.0).contains(&tuner.benchmarker.clock.now()), "{}", tuner.benchmarker.clock.now());
        assert!(mean_slowdown(&tuner) < 1.04, "{}\n{}", mean_slowdown(&tuner), tuner.log.join("\n"));
        tuner.machine = Machine::default();
        assert!(mean_slowdown(&tuner) > 1.1, "there must be something to find");
    }
}

#[test]
fn a_run_models_the_time_and_the_crossovers() {
    let tuner = tuned(Machine::default(), 1);
    let cores = |order| tuner.benchmarker.host.plan(&tuner.machine, &square(Potrf, order)).threads;
    assert_eq!([cores(140), cores(215), cores(9000)], [1, 2, THREADS]);
    assert!(
        tuner.machine.entry.iter().all(|entry| entry.route != Some(Route::Sequential)),
        "the model has the crossover"
    );
    let model = tuner.machine.model.iter().find(|model| model.routine == double(Potrf)).unwrap();
    // Both are 20 on average, and 12% less at the machine's best moments.
    assert!([model.flop_ps, model.core_us].iter().all(|constant| (16.5..20.0).contains(constant)), "{model:?}");
    assert_eq!(
        tuner.notes.block_speeds.unwrap().misses_per_megaflop.iter().map(|misses| misses.round()).next_back(),
        Some(1000.0)
    );
}

#[test]
fn bad_entries_are_dropped_even_where_no_new_entry_reaches() {
    let text = "format = 1\n[[machine]]\ncpu = 'any'\nthresholds = { panel_leaf = 1, thread_flops = 4000000000 }
        model = [{ routine = 'zpotrf', flop_ps = 1, core_us = 1e9 }]
        entry = [{ routine = 'sgemm', shape = [1, 1, 1], kc = 2 }, { routine = 'sgemm', shape = [900, 900, 900], kc = 3 },
                 { routine = 'dgetrf', shape = [1, 1, 1], panel = 1 }, { routine = 'cgemm', shape = [1, 1, 1], kc = 512 }]";
    let tuner = tuned(Database::parse(text).unwrap().machine.remove(0), 1);
    let far_reaching = tuner.machine.entry.iter().filter(|entry| entry.reach.is_none());
    assert_eq!(far_reaching.map(|entry| entry.routine.to_string()).collect::<Vec<_>>(), ["cgemm"]);
    assert!(tuner.machine.model.iter().all(|model| model.core_us < 1e3), "{:?}", tuner.machine.model);
    assert!(mean_slowdown(&tuner) < 1.05, "{}", tuner.log.join("\n"));
}

/// A card that takes 2 ms to get going, and is then fast in single and double precision, and slow in complex.
fn seconds_with_a_gpu(host: &Host, case: &Case, machine: &Machine) -> f64 {
    match host.setting_of(machine, case).gpus {
        0 => true_seconds(host, case, machine),
        _ => 2e-3 + sequential_seconds(case) / if case.routine.0.is_complex() { 1.0 } else { 40.0 },
    }
}

#[test]
fn a_run_sends_a_gpu_the_calls_that_it_wins_and_all_larger_ones() {
    let mut benchmarker = benchmarker(seconds_with_a_gpu, 1);
    let card = Description {
        name: "card".into(),
        capacity_bytes: 0,
        free_bytes: 0,
        chunk_bytes: 0,
        gflops: 2e3,
        single_speedup: 2.0,
    };
    benchmarker.host.gpus.push(GpuModel::nominal(&card));
    let tuner = tuned_in(benchmarker, Machine::default(), 120.0);
    let gpus = |precision, routine, shape| {
        tuner
            .benchmarker
            .host
            .setting_of(&tuner.machine, &Case::new(RoutineName(precision, routine), shape, THREADS))
            .gpus
    };
    for routine in MAIN_ROUTINES {
        let by_size = |precision| [200, 2000, 50_000].map(|order| gpus(precision, routine, [order; 3]));
        let found = [Precision::S, Precision::D, Precision::Z].map(by_size);
        assert_eq!(found, [[0, 1, 1], [0, 1, 1], [0; 3]], "{routine:?}\n{}", tuner.log.join("\n"));
    }
    assert_eq!(gpus(Precision::D, Gemm, [50_000, 50_000, 8]), 0);
}

#[test]
fn noise_alone_seldom_wins_and_a_real_gain_nearly_always_does() {
    let mut benchmarker =
        benchmarker(|host, case, machine| if host.plan(machine, case).threads == 1 { 0.95e-3 } else { 1e-3 }, 1);
    let (case, present) = (square(Gemm, 500), Machine::default());
    let mut wins = |cores| {
        (0..200)
            .filter(|_| benchmarker.gain(&[case], &case.on_cores(&present, cores), &present).unwrap().is_some())
            .count()
    };
    let (by_chance, deserved) = (wins(2), wins(1));
    assert!(by_chance <= 10 && deserved >= 180, "{by_chance} and {deserved} of 200");
}

#[test]
fn a_change_that_does_not_win_again_is_undone() {
    let (notes, strategy) = (Notes::default(), Strategy::GuidedBothWays);
    let mut tuner = Tuner {
        benchmarker: benchmarker(true_seconds, 1),
        machine: Machine::default(),
        notes,
        strategy,
        log: Vec::new(),
    };
    tuner.machine.parameters.lu.leaf = Some(2);
    tuner.set_baseline();
    let (lucky, sound) = (square(Gemm, 500), square(Gemm, 2000));
    tuner.machine = lucky.edited(&tuner.machine, |entry| entry.kc = key(250));
    tuner.machine = sound.edited(&tuner.machine, |entry| entry.kc = key(BEST_DEPTH as usize));
    (tuner.machine.parameters.cholesky.leaf, tuner.machine.parameters.lu.leaf) = (Some(64), Some(8));
    [lucky, sound].iter().for_each(|case| tuner.confirm_entry(case).unwrap());
    TUNABLES.iter().for_each(|tunable| tuner.confirm_threshold(tunable).unwrap());
    assert_eq!(tuner.machine.entry.iter().map(|entry| entry.kc).collect::<Vec<_>>(), [key(512)]);
    let mut kept = GivenParameters::default();
    kept.lu.leaf = Some(8);
    assert_eq!(tuner.machine.parameters, kept);
}

#[test]
fn every_threshold_and_parameter_that_affects_only_speed_has_one_basket_and_other_values_to_try() {
    let limits = serde_json::to_value(Profile::derived(Topology::MODEST).limits).unwrap();
    let mut keys: Vec<String> = limits.as_object().unwrap().keys().cloned().chain(Parameters::keys()).collect();
    let mut searched: Vec<_> = TUNABLES.iter().map(|tunable| tunable.key).collect();
    searched.extend(["eigen.leaf", "svd.leaf", "direct.free_zeros"]);
    keys.sort();
    searched.sort();
    assert_eq!(searched, keys);
    for tunable in TUNABLES.iter() {
        assert!(
            !tunable.candidates(Topology::MODEST).unwrap().is_empty() && !tunable.basket(2).is_empty(),
            "{}",
            tunable.key
        );
    }
}

#[test]
fn the_smallest_call_of_every_kind_can_be_timed() {
    let mut cases: Vec<_> = TUNABLES.iter().flat_map(|tunable| tunable.basket(2)).collect();
    cases.sort_by(|a, b| a.work().flops.total_cmp(&b.work().flops));
    let (host, mut stopwatch, mut timed) = (benchmarker(true_seconds, 0).host, Stopwatch::new(), Vec::new());
    for case in cases {
        if !timed.contains(&case.variant) {
            timed.push(case.variant);
            assert!(
                stopwatch.time(&Host { isa: Isa::best(), ..host.clone() }, &case, &Machine::default()).unwrap() > 0.0
            );
        }
    }
    assert!(timed.len() > 30);
}

#[test]
fn a_full_run_finds_a_parameter_of_a_rare_algorithm_and_a_panel() {
    let truth: Truth = |host, case, machine| {
        let (profile, off) =
            (host.profile(machine, case), |value: usize, best: f64| 1.0 + 0.3 * (value as f64 / best).ln().abs());
        let width = profile.panel_width(
            PanelledName(Precision::D, Panelled::Sytrf),
            case.shape.map(|_| case.shape[0]),
            THREADS,
        );
        sequential_seconds(case) / THREADS as f64
            * match case.variant {
                Variant::Driver(driver) if driver.name() == "trsyl" => off(profile.parameters.sylvester.leaf, 8.0),
                Variant::Driver(driver) if driver.name() == "sysv" => off(width, 72.0),
                _ => 1.0,
            }
    };
    let machine = tuned_in(benchmarker(truth, 1), Machine::default(), 600.0).machine;
    assert_eq!(machine.parameters.sylvester.leaf, Some(8));
    assert!(machine.panel.iter().any(|panel| panel.routine.1 == Panelled::Sytrf && panel.width == key(72)));
}
