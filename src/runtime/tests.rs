//! Random graphs give the result of running their tasks in order, whatever runs them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::device::{
    Array, Breakdown, Device, Element, Emulated, Emulation, Form, Grid, Injection, Kernel, Loan, Stage, Tile,
};
use crate::matrix::{C64, Matrix, Precision};
use crate::testing::{Random, contexts};
use crate::tuning::Link;

/// More rows than one copy of an emulated device moves.
const TALL: usize = 2100;
const MODULUS: f64 = 1_000_003.0;
/// The only kernel that no device runs. Here it breaks down if it has two inputs.
const HOST_ONLY: Kernel = Kernel::LuSwap;

/// One column for each datum.
fn grid(rows: usize, data: usize) -> Grid {
    let (element, col_cuts) = (Element::Scalar(Precision::D), Grid::cuts(0..data, 1));
    Grid { element, row_cuts: vec![0, rows], col_cuts, triangle: None }
}

fn empty_graph(grid: &Grid) -> Graph {
    let mut graph = Graph::default();
    grid.tiles().for_each(|(_, _, layout)| graph.add_datum(layout, false));
    graph
}

fn submit(graph: &mut Graph, kernel: Kernel, priority: i64, accesses: &[Access]) {
    let whole = |&access: &Access| Operand { access, part: graph.layout(access.datum).whole() };
    graph.submit(kernel, priority, &accesses.iter().map(whole).collect::<Vec<_>>());
}

/// `salt` makes a task unlike any other, and `beta` says whether it reads its result.
fn portable(salt: usize, mode: Mode) -> Kernel {
    let (alpha, beta) = (C64::from(salt as f64), C64::from(f64::from(mode == Mode::Update)));
    Kernel::Gemm { a: Form::Plain, b: Form::Plain, alpha, beta, triangle: None }
}

/// Hashes the inputs into the result exactly, so that any stale value or change of order shows.
fn hash(kernel: &Kernel, loans: &mut [Loan]) -> Result<(), Breakdown> {
    let (salt, reads_result) = match *kernel {
        Kernel::Gemm { alpha, beta, .. } => (alpha.re, beta.re == 1.0),
        _ => (0.0, true),
    };
    let (result, inputs) = loans.split_last_mut().unwrap();
    result.matrix_mut::<f64>().update(|row, _, old| {
        let values = inputs.iter().map(|input| input.matrix::<f64>().get(row, 0)).chain(reads_result.then_some(old));
        values.fold(salt, |hash, value| (hash * 1009.0 + value) % MODULUS)
    });
    if *kernel == HOST_ONLY && inputs.len() == 2 { Err(Breakdown) } else { Ok(()) }
}

/// The results move through the tiles in order, a few at a time, and the inputs are those that they have left behind.
fn random_graph(random: &mut Random, grid: &Grid, tasks: usize) -> Graph {
    let (mut graph, data) = (empty_graph(grid), grid.shape().1);
    for salt in 0..tasks {
        let finished = salt * data / tasks;
        let (result, kind) = (finished + random.below(4.min(data - finished)), random.below(200));
        let inputs = if kind == 0 { 2 } else { random.below(if kind < 40 { 2 } else { 3 }) };
        let mut accesses: Vec<_> =
            (0..inputs).filter(|_| finished > 0).map(|_| Access::read(random.below(finished))).collect();
        let mode = if kind >= 120 && !graph.is_used(result) { Mode::Write } else { Mode::Update };
        accesses.push(Access { datum: result, mode });
        submit(&mut graph, if kind < 40 { HOST_ONLY } else { portable(salt, mode) }, random.below(5) as i64, &accesses);
    }
    graph
}

fn with_tiles<R>(grid: &Grid, work: impl FnOnce(&[Tile]) -> R) -> (Matrix<f64>, R) {
    let mut values = Matrix::from_fn(grid.row_cuts[1], grid.shape().1, |row, col| (row + 31 * col) as f64);
    let result = work(&Array::exclusive(values.as_mut()).unwrap().into_tiles(grid).collect::<Vec<_>>());
    (values, result)
}

/// Knows nothing of the graph's edges: a task is skipped if it conflicts with one that broke or was skipped.
fn run_in_order(graph: &Graph, tiles: &[Tile]) -> bool {
    let mut spoilt = Vec::<Access>::new();
    for task in graph.tasks() {
        let accesses = graph.accesses(task);
        let conflicts = |a: &Access| spoilt.iter().any(|b| a.datum == b.datum && (a.writes() || b.writes()));
        let mut loans: Vec<_> = accesses.iter().map(|access| tiles[access.datum].lend(access.writes())).collect();
        if accesses.iter().any(conflicts) || hash(graph.kernel(task), &mut loans).is_err() {
            spoilt.extend(accesses);
        }
    }
    !spoilt.is_empty()
}

/// A device slower than the cores' model or faster, so that model-based policies use both.
fn model(gflops: f64) -> GpuModel {
    let processor = Processor { default: crate::tuning::Cost::new(gflops, 1.0), ..Processor::typical_core() };
    GpuModel { name: "test".into(), link: Link { latency_us: 0.1, ..Link::TYPICAL }, processor }
}

fn accelerators(graph: &Graph, slots: &[usize], fault: Option<Injection>) -> Vec<Accelerator<'static>> {
    let start = |(index, slots): (usize, &usize)| {
        let emulation = Emulation { memory: slots * graph.slot_bytes(), fault: fault.filter(|_| index == 0) };
        let device: Box<dyn Device> = Box::new(Emulated::start(index, emulation, &hash).unwrap());
        Accelerator::new(device, model(100.0 / (1 + 4 * index) as f64), graph).unwrap()
    };
    slots.iter().enumerate().map(start).collect()
}

fn run(graph: &Graph, tiles: &[Tile], policy: Policy, cores: usize, devices: Vec<Accelerator>) -> Report {
    let setup = Setup { policy, cores, core_model: &Processor::typical_core(), record_spans: true };
    execute(contexts()[0].ctx(), graph, tiles, setup, Devices::assign(graph, setup, devices), &hash)
}

/// Each task ran at most once, and none before a predecessor had ended.
fn check_spans(graph: &Graph, report: &Report) {
    let mut spans = vec![None; graph.tasks().len()];
    for span in &report.spans {
        if let Activity::Task(task, _) = span.activity {
            assert!(span.start <= span.end && spans[task].replace(span).is_none());
        }
    }
    for (task, earlier) in spans.iter().enumerate() {
        for later in graph.dependencies().successors(task).filter_map(|successor| spans[successor]) {
            assert!(earlier.unwrap().end <= later.start);
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn random_graphs_give_the_result_of_program_order(
        seed: u64,
        (data, tasks) in (1..12usize, 1..80usize),
        rows in prop_oneof![9 => Just(2), 1 => Just(TALL)],
        policy in prop::sample::select(&Policy::ALL[..]),
        cores in 1..4usize,
        slots in prop::collection::vec(3..14usize, 0..4),
    ) {
        let grid = grid(rows, data);
        let graph = random_graph(&mut Random::new(seed), &grid, tasks);
        let (expected, breakdown) = with_tiles(&grid, |tiles| run_in_order(&graph, tiles));
        let devices = accelerators(&graph, &slots, None);
        let (values, report) = with_tiles(&grid, |tiles| run(&graph, tiles, policy, cores, devices));
        prop_assert!(values == expected);
        prop_assert_eq!(report.has_broken_down, breakdown);
        check_spans(&graph, &report);

        let model = model(50.0);
        let units: Vec<_> = slots.iter().map(|&slots| Unit { model: &model, slots, chunk_bytes: 4096 }).collect();
        let setup = Setup { policy, cores, core_model: &Processor::typical_core(), record_spans: true };
        let simulated = simulate(&graph, setup, &units);
        prop_assert_eq!(simulated.core_tasks + simulated.device_tasks.iter().sum::<usize>(), tasks);
        check_spans(&graph, &simulated);
    }
}

#[test]
fn a_fault_never_changes_the_result() {
    let (mut random, mut recovered) = (Random::new(1), 0);
    for _ in 0..1000 {
        let grid = grid(random.pick(&[2, 2, 2, 2, TALL]), 2 + random.below(8));
        let graph = random_graph(&mut random, &grid, 30);
        let (expected, breakdown) = with_tiles(&grid, |tiles| run_in_order(&graph, tiles));
        let fault = Injection { stage: random.pick(&Stage::ALL[2..]), nth: 1 + random.below(10) };
        let devices = accelerators(&graph, &[3 + random.below(6), 4][..1 + random.below(2)], Some(fault));
        let (policy, cores) = (random.pick(&Policy::ALL), 1 + random.below(3));
        let (values, report) = with_tiles(&grid, |tiles| run(&graph, tiles, policy, cores, devices));
        assert!(values == expected && report.has_broken_down == breakdown, "{fault:?} {policy}");
        recovered += usize::from(report.fault.is_some());
    }
    assert!(recovered > 200, "only {recovered} runs met their fault");
}

#[test]
fn a_result_that_follows_a_lost_download_is_not_committed() {
    let mut write_back = write_back::WriteBack::new(write_back::WriteBackBuffer { pieces: 4, piece_bytes: 1 });
    (0..3).for_each(|datum| write_back.push(0, datum, datum, 1 + datum % 2, true));
    assert_eq!(
        std::iter::from_fn(|| write_back.next_download().map(|step| step.0.datum)).collect::<Vec<_>>(),
        [0, 1, 1, 2]
    );
    [(2, false), (1, false), (1, true)]
        .into_iter()
        .for_each(|(datum, has_failed)| write_back.downloaded(datum, has_failed));
    assert!(write_back.next_commit().is_none() && !write_back.is_settled());
    write_back.downloaded(0, false);
    let piece = write_back.next_commit().filter(|step| step.0.datum == 0).unwrap().2;
    write_back.committed(0, piece);
    assert_eq!(write_back.pop_finished().map(|download| download.datum), Some(0));
    assert!(write_back.next_commit().is_none() && write_back.pop_finished().is_none() && write_back.is_settled());
}

#[test]
#[should_panic(expected = "written after it was read")]
fn a_program_may_not_overwrite_what_a_lost_task_would_need() {
    let mut graph = empty_graph(&grid(1, 2));
    submit(&mut graph, HOST_ONLY, 0, &[Access::read(0), Access::update(1)]);
    submit(&mut graph, HOST_ONLY, 0, &[Access::update(0)]);
}

#[test]
fn one_core_follows_priorities_only_under_the_policies_that_have_them() {
    let grid = grid(1, 3);
    let mut graph = empty_graph(&grid);
    [1, 3, 2]
        .into_iter()
        .zip(0..)
        .for_each(|(priority, id)| submit(&mut graph, HOST_ONLY, priority, &[Access::update(id)]));
    for policy in Policy::ALL {
        let (_, report) = with_tiles(&grid, |tiles| run(&graph, tiles, policy, 1, Vec::new()));
        let task = |span: &Span| if let Activity::Task(task, _) = span.activity { task } else { unreachable!() };
        let expected = if ["ws", "dm", "dmda"].contains(&policy.name()) { [0, 1, 2] } else { [1, 2, 0] };
        assert_eq!(report.spans.iter().map(task).collect::<Vec<_>>(), expected, "{policy}");
    }
}

/// Simulates 700 independent tasks of 1 ms on a core, beside devices twice and four times as fast.
fn shares(policy: Policy, link: Link) -> (usize, Vec<usize>) {
    let grid = grid(1, 700);
    let mut graph = empty_graph(&grid);
    graph.data().for_each(|id| submit(&mut graph, portable(1, Mode::Update), 0, &[Access::update(id)]));
    let processor = |us| Processor { default: crate::tuning::Cost::new(1e3, us), ..Processor::typical_core() };
    let models = [500.0, 250.0].map(|us| GpuModel { name: "test".into(), link, processor: processor(us) });
    let units = [0, 1].map(|index| Unit { model: &models[index], slots: 700, chunk_bytes: 4096 });
    let report = simulate(&graph, Setup { policy, cores: 1, core_model: &processor(1e3), record_spans: false }, &units);
    (report.core_tasks, report.device_tasks)
}

#[test]
fn time_models_share_work_by_speed_and_the_data_aware_ones_avoid_a_slow_link() {
    let is_by_speed = |(core, devices): (usize, Vec<usize>), slack: usize| {
        [core, devices[0], devices[1]].iter().zip([100, 200, 400]).all(|(got, fair)| got.abs_diff(fair) <= slack)
    };
    let slow = Link { latency_us: 1e6, ..Link::TYPICAL };
    assert!(is_by_speed(shares(Policy::Random, slow), 40));
    assert!(is_by_speed(shares(Policy::Dm, slow), 2));
    for policy in [Policy::Dmda, Policy::Dmdas] {
        assert!(is_by_speed(shares(policy, Link::TYPICAL), 2));
        assert_eq!(shares(policy, slow), (700, vec![0, 0]));
    }
}

#[test]
#[should_panic(expected = "panicked")]
fn a_panic_in_a_task_reaches_the_caller() {
    let grid = grid(1, 4);
    let graph = random_graph(&mut Random::new(0), &grid, 20);
    let setup = Setup { policy: Policy::Eager, cores: 3, core_model: &Processor::typical_core(), record_spans: false };
    let _ = with_tiles(&grid, |tiles| {
        execute(contexts()[0].ctx(), &graph, tiles, setup, Devices::default(), &|_, _| panic!("panicked"))
    });
}

#[test]
fn a_trace_is_complete_json_after_each_call() {
    let (grid, file) = (grid(2, 5), tempfile::NamedTempFile::new().unwrap());
    let graph = random_graph(&mut Random::new(3), &grid, 20);
    let (_, report) = with_tiles(&grid, |tiles| run(&graph, tiles, Policy::Ws, 2, accelerators(&graph, &[4], None)));
    let mut trace = trace::Trace::create(file.path()).unwrap();
    for calls in 1..=2 {
        trace.add(0, "a \"call\"", calls as f64, &report).unwrap();
        let events: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let count =
            |names: &[&str]| events.iter().filter(|event| names.iter().any(|name| event["name"] == *name)).count();
        assert_eq!((count(&["a \"call\""]), count(&["gemm", "lu_swap"])), (calls, 20 * calls));
        assert!(count(&["upload"]) > 0 && events.iter().any(|event| event["args"]["name"] == "gpu 0 lane 1"));
    }
}

#[test]
fn a_trace_gives_starts_and_durations_in_microseconds() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let span = Span { track: Track::Core(0), activity: Activity::Launch(0), start: 0.25, end: 0.375 };
    let report = Report { seconds: 0.5, spans: vec![span], ..Report::default() };
    trace::Trace::create(file.path()).unwrap().add(0, "call", 2.0, &report).unwrap();
    let events: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    for (name, expected) in [("call", [2e6, 5e5]), ("launch", [2.25e6, 1.25e5])] {
        let event = events.iter().find(|event| event["name"] == name).unwrap();
        assert_eq!(["ts", "dur"].map(|key| event[key].as_f64().unwrap()), expected, "{name}");
    }
}

/// Simulates `graph` beside one device. Every task takes 1000 µs on a core and `device_us` on the device.
fn simulated(graph: &Graph, policy: Policy, cores: usize, device_us: f64, link: Link) -> Report {
    let processor = |us| Processor { default: crate::tuning::Cost::new(1e30, us), ..Processor::typical_core() };
    let model = GpuModel { name: "test".into(), link, processor: processor(device_us) };
    let unit = Unit { model: &model, slots: graph.data().len(), chunk_bytes: graph.slot_bytes() };
    simulate(graph, Setup { policy, cores, core_model: &processor(1e3), record_spans: true }, &[unit])
}

#[test]
fn a_simulated_round_trip_takes_the_sum_of_its_stages() {
    let mut graph = empty_graph(&grid(1000, 1));
    submit(&mut graph, portable(1, Mode::Update), 0, &[Access::update(0)]);
    let link = Link { upload_gb_per_s: 2.0, download_gb_per_s: 4.0, staging_gb_per_s: 1.0, latency_us: 30.0 };
    let report = simulated(&graph, Policy::Dm, 1, 100.0, link);
    // In microseconds, for 8000 bytes. The launch is hidden behind the upload.
    let (upload, kernel, download, commit) = (8.0 + 4.0 + 30.0, 100.0, 2.0 + 30.0 + 8.0, 8.0);
    assert_eq!((1e6 * report.seconds).round(), upload + kernel + download + commit);
    assert_eq!((report.uploaded, report.downloaded), (8000, 8000));
}

/// Tasks that all read one tile, and write one each.
fn readers_of_one_tile(tasks: usize) -> Graph {
    let mut graph = empty_graph(&grid(1, 1 + tasks));
    (1..=tasks).for_each(|id| submit(&mut graph, portable(id, Mode::Write), 0, &[Access::read(0), Access::write(id)]));
    graph
}

#[test]
fn a_slower_device_gets_a_task_only_when_no_core_is_idle() {
    for (tasks, on_device) in [(2, 0), (3, 1)] {
        let report = simulated(&readers_of_one_tile(tasks), Policy::Dm, 2, 1200.0, Link::TYPICAL);
        assert_eq!((report.core_tasks, report.device_tasks), (2, vec![on_device]));
    }
}

#[test]
fn a_tile_that_a_device_has_read_costs_a_core_no_transfer() {
    // The second task would end at 1100 µs on the device. A core takes 1000, but 1200 if it had to fetch the tile.
    let report =
        simulated(&readers_of_one_tile(2), Policy::Dmda, 1, 550.0, Link { latency_us: 200.0, ..Link::TYPICAL });
    assert_eq!((report.core_tasks, report.device_tasks), (1, vec![1]));
}

#[test]
fn a_core_takes_from_its_neighbour_as_the_policy_says() {
    let mut graph = empty_graph(&grid(1, 2));
    (0..2).for_each(|id| submit(&mut graph, HOST_ONLY, id as i64, &[Access::update(id)]));
    // Core 0 has task 0, and core 1 has the more urgent task 1.
    let taken_by_core_0 = |policy, is_neighbour_present| {
        let scheduler = Scheduler::new(graph.dependencies(), policy, 2, 0);
        scheduler.set_attendance(1, is_neighbour_present);
        (0..2).for_each(|task| scheduler.push(task, task, false));
        Vec::from_iter(std::iter::from_fn(|| scheduler.pop(0)))
    };
    assert_eq!(taken_by_core_0(Policy::Ws, true), [0, 1]);
    assert_eq!(taken_by_core_0(Policy::Lws, true), [1, 0]);
    assert_eq!(taken_by_core_0(Policy::Random, true), [0]);
    assert_eq!(taken_by_core_0(Policy::Random, false), [0, 1]);
}
