//! `tenon simulate`, on platforms simple enough to work out by hand and on the shipped ones.

#![allow(clippy::disallowed_methods, reason = "tests write their own inputs")]

use std::fs;
use std::process::Command;

use tempfile::NamedTempFile;

/// A tile of 1000 takes a core 1 s, and the GPU 0.1 s. A tile crosses the link in 8 ms.
const SIMPLE: &str = "name = 'simple'\ncores = 4\ncore.default.gflops = 2\n[[gpu]]\ncount = 1\nmemory_gb = 1\n\
    model.name = 'card'\nmodel.processor.default.gflops = 20\n\
    model.link = { upload_gb_per_s = 1, download_gb_per_s = 1, staging_gb_per_s = 1000 }\n";

fn simulate(arguments: &str, platform: &str) -> Result<String, String> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, platform).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenon"));
    command.env_clear().arg("simulate").args(arguments.split(' '));
    if !platform.is_empty() {
        command.arg("--platform").arg(file.path());
    }
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// One number from each row of the table.
fn column(table: &str, index: usize) -> Vec<f64> {
    table.lines().skip(2).map(|row| row.split_whitespace().nth(index).unwrap().parse().unwrap()).collect()
}

const MOVED: usize = 4;
const SECONDS: usize = 5;

#[test]
fn simple_cases_take_the_time_that_they_must() {
    let seconds = |arguments| column(&simulate(arguments, SIMPLE).unwrap(), SECONDS);
    assert_eq!(seconds("dgemm 2000 --tile 1000 --gpus 0 --cores 1"), [8.0; 7]);
    assert_eq!(seconds("dgemm 2000 --tile 1000 --gpus 0 --policy eager,ws,lws,dm,dmda,dmdas"), [2.0; 6]);
    // A chain: potrf, trsm, herk, potrf.
    assert_eq!(seconds("dpotrf 2000 --tile 1000 --gpus 0 --policy ws"), [1.33333]);
    // Two tiles go up, one kernel runs, and one tile comes down.
    assert!((seconds("dgemm 1000 --tile 1000 --policy dmda")[0] - 0.124).abs() < 1e-4);
}

#[test]
fn a_small_memory_costs_traffic() {
    let moved = |platform: &str| {
        column(&simulate("dgemm 4000 --tile 1000 --policy dmdas --cores 1", platform).unwrap(), MOVED)[0]
    };
    assert!(moved(SIMPLE) <= 0.39 && moved(&SIMPLE.replace("memory_gb = 1", "memory_gb = 0.065")) > 0.45);
}

#[test]
fn on_the_shipped_platforms_gpus_and_time_models_pay() {
    for platform in ["jupiter", "h100"] {
        let seconds =
            |rest: &str| column(&simulate(&format!("dpotrf 8000 --platform {platform} {rest}"), "").unwrap(), SECONDS);
        let (with, without) = (seconds("--policy dmdas,eager"), seconds("--policy dmdas --gpus 0"));
        assert!(with[0] < with[1] && 2.0 * with[0] < without[0], "{platform}: {with:?} {without:?}");
    }
}

#[test]
fn on_the_h200_figures_tenon_beats_copying_in_and_out() {
    const OF_RESIDENT: usize = 7;
    const OVER_BASELINE: usize = 8;
    let targets = [
        ("dgemm", OF_RESIDENT, 0.85),
        ("dpotrf", OVER_BASELINE, 1.5),
        ("dgetrf", OVER_BASELINE, 1.5),
        ("dgeqrf", OVER_BASELINE, 1.5),
    ];
    for ((routine, index, target), order) in targets.into_iter().flat_map(|target| [(target, 16384), (target, 32768)]) {
        let table = simulate(&format!("{routine} {order} --platform h100 --policy dmdas --baseline 12"), "").unwrap();
        assert!(column(&table, index)[0] >= target, "{table}");
    }
    // The baseline copies three tiles at 0.5 GB/s.
    let table = simulate("dgemm 1000 --tile 1000 --policy dmda --baseline 0.5", SIMPLE).unwrap();
    assert_eq!([OF_RESIDENT, OVER_BASELINE].map(|index| column(&table, index)[0]), [0.806, 1.19]);
}

#[test]
fn a_local_description_can_be_read_back_and_traced() {
    let (description, trace) = (simulate("zgetrf 40 --tile 8 --describe", "").unwrap(), NamedTempFile::new().unwrap());
    assert!(description.contains("[core.kernels.lu_update]"));
    let arguments = format!("zgetrf 40 --tile 8 --policy lws --trace {}", trace.path().display());
    assert_eq!(column(&simulate(&arguments, &description).unwrap(), 2), [19.0]);
    let events: Vec<serde_json::Value> = serde_json::from_slice(&fs::read(&trace).unwrap()).unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "lu_panel").count(), 5);
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_change_nothing() {
    let windows = format!("\u{feff}{}", SIMPLE.replace('\n', "\r\n"));
    assert_eq!(simulate("dsyrk 3000 500", &windows).unwrap(), simulate("dsyrk 3000 500", SIMPLE).unwrap());
}

#[test]
fn each_refusal_names_its_cause() {
    for (arguments, platform, cause) in [
        ("dtrmm 100", SIMPLE, "dtrmm has no task program"),
        ("dpotrf 100 200", SIMPLE, "potrf does not take 2 sizes"),
        ("dgemm 999999", SIMPLE, "sizes are limited to 200000"),
        ("dgemm 100 --gpus 2", SIMPLE, "only 1 GPUs"),
        ("dgemm 100 --policy fifo", SIMPLE, "the policies are eager"),
        ("dgemm 100 --gpus 0 --baseline 9", SIMPLE, "needs a platform with a GPU"),
        ("dgemm 100 --baseline 0", SIMPLE, "expected a positive number"),
        ("dgemm 100 --measure", SIMPLE, "needs --platform local"),
        ("dgemm 100 --platform saturn", "", "cannot use the platform \"saturn\": it cannot be read"),
        ("dgemm 100", &SIMPLE.replace("gflops = 2\n", "gflops = -2\n"), "line 3: -2 is not between"),
        ("dgemm 100", &SIMPLE.replace("count = 1", "count = 99"), "at most 1024 cores and 16 GPUs"),
    ] {
        let message = simulate(arguments, platform).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
