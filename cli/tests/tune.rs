//! `tenon tune`, `validate`, `explain` and `report`: on a simulated platform, and briefly on this machine.

#![allow(clippy::disallowed_methods, reason = "tests write their own inputs")]

mod common;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use common::{Installation, finish};
use serde_json::Value;
use tenon::tuning::{Database, Route};

/// The name is markup, which the report must show as text.
const PLATFORM: &str = "name = '<b>node</b>'\ncores = 4\ncore.default = { gflops = 40, latency_us = 30 }
[[gpu]]\ncount = 2\nmemory_gb = 8\nmodel.name = 'card'
model.link = { upload_gb_per_s = 10, download_gb_per_s = 10, staging_gb_per_s = 5, latency_us = 300 }
model.processor.default = { gflops = 900, latency_us = 400 }";
const WORKLOAD: &str = "format = 1\ncall = [
    { routine = 'dpotrf', shape = [300, 300, 300] }, { routine = 'dgetrf', shape = [3000, 3000, 3000] },
    { routine = 'dgemm', shape = [3000, 3000, 3000] }, { routine = 'dpotrf', shape = [3000, 3000, 3000] },
    { routine = 'dgeqrf', shape = [3000, 3000, 3000] }]";
const SIMULATED: [&str; 4] = ["--platform", "node.toml", "--db", "db.toml"];
const OTHER_MACHINE: &str = "# Mine.\nformat = 1\n[[machine]]\ncpu = 'other'\nthresholds.panel_leaf = 5\n";

struct Folder(Installation);

impl Folder {
    fn new() -> Self {
        let folder = Self(Installation::standard());
        folder.write("node.toml", PLATFORM);
        folder.write("calls.toml", WORKLOAD);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.root.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn database(&self) -> Database {
        Database::read(&self.path("db.toml")).unwrap()
    }

    fn tune(&self) -> Command {
        self.0.tenon(["tune", "--workload", "calls.toml"].into_iter().chain(SIMULATED))
    }

    fn validate(&self, sizes: &str) -> Value {
        let arguments = ["validate", "--json", "--sizes", sizes].into_iter().chain(SIMULATED);
        serde_json::from_str(&succeed(&mut self.0.tenon(arguments))).unwrap()
    }
}

fn succeed(command: &mut Command) -> String {
    let (status, output, errors) = finish(command);
    assert_eq!(status, Some(0), "{errors}");
    output
}

fn fail(command: &mut Command) -> String {
    let (status, _, errors) = finish(command);
    assert_eq!(status, Some(1), "{errors}");
    errors
}

#[test]
fn tuning_chooses_the_gpus_and_nears_the_exhaustive_best() {
    let folder = Folder::new();
    folder.write("db.toml", "format = 1\n[[machine]]\ncpu = '<b>node</b>'\n");
    let before = folder.validate("3000");
    succeed(&mut folder.tune());
    let after = folder.validate("3000");
    let figure = |validation: &Value, key: &str| validation[key].as_f64().unwrap();
    assert!(figure(&before, "mean_of_best") < figure(&after, "mean_of_best"), "{before:#}\n{after:#}");
    assert!(figure(&after, "mean_of_best") >= 0.96 && figure(&after, "worst_of_best") >= 0.9, "{after:#}");
    assert_eq!((after["simulated"].as_bool(), after["cases"].as_array().unwrap().len()), (Some(true), 4));

    let machine = folder.database().machine.remove(0);
    // The defaults take both cards, but one is faster.
    let entry = machine.entry.iter().find(|entry| entry.routine.to_string() == "dgetrf").unwrap();
    assert_eq!((entry.route, entry.gpus), (Some(Route::Tasks), Some(1)));

    succeed(&mut folder.0.tenon(["report"].into_iter().chain(SIMULATED)));
    let page = folder.read("tenon-report.html");
    assert!(page.contains("&lt;b&gt;node") && !page.contains("<b>node") && page.contains("dgetrf 3000×3000×3000"));
}

#[test]
fn a_killed_run_resumes_and_ends_as_if_it_had_not_been() {
    let (whole, killed) = (Folder::new(), Folder::new());
    succeed(&mut whole.tune());
    // The first change is printed after its step is saved, and the run fails at the next line that nobody reads.
    let mut child = killed.tune().stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().any(|line| line.unwrap().contains('%')));
    child.kill().unwrap();
    child.wait().unwrap();
    if killed.read("db.toml").contains("unfinished") {
        assert!(succeed(&mut killed.tune()).contains("Resuming after "));
    }
    assert_eq!(killed.read("db.toml"), whole.read("db.toml"));
}

#[test]
fn other_machines_and_the_users_comments_survive() {
    let folder = Folder::new();
    folder.write("real.toml", OTHER_MACHINE);
    std::os::unix::fs::symlink("real.toml", folder.path("db.toml")).unwrap();
    folder.write("calls.toml", "format = 1\ncall = [{ routine = 'dpotrf', shape = [300, 300, 300] }]");
    succeed(&mut folder.tune());
    assert!(folder.path("db.toml").is_symlink());
    assert_eq!(folder.database().machine[1], Database::parse(OTHER_MACHINE).unwrap().machine[0]);
    assert_eq!(folder.read("real.toml.1.bak"), OTHER_MACHINE);
}

#[test]
fn a_second_tuner_a_full_disk_or_a_file_it_cannot_read_changes_nothing() {
    let folder = Folder::new();
    folder.write("db.toml", OTHER_MACHINE);
    let lock = File::create(folder.path("db.toml.lock")).unwrap();
    lock.lock().unwrap();
    assert!(fail(&mut folder.tune()).contains("another `tenon tune` is at work"));
    lock.unlock().unwrap();

    let (tune, mut limited) = (folder.tune(), Command::new("sh"));
    limited.args(["-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh"]).arg(tune.get_program()).args(tune.get_args());
    assert!(fail(limited.current_dir(folder.path(""))).contains("cannot write db.toml.1.bak: File too large"));
    assert!(!folder.path("db.toml.1.bak").exists());
    assert_eq!(folder.read("db.toml"), OTHER_MACHINE);

    for (text, cause) in [("format = 3", "it has format 3"), ("format = 1\nmachine = 5", "damaged: line 2")] {
        folder.write("db.toml", text);
        assert!(fail(&mut folder.tune()).contains(cause));
        assert_eq!(folder.read("db.toml"), text);
    }
}

#[test]
fn a_brief_real_run_writes_what_programs_load_and_the_report_draws() {
    let folder = Folder::new();
    let tenon = |arguments: &[&str]| {
        let mut command = folder.0.tenon(arguments.iter().copied());
        succeed(command.env("HOME", folder.path("home")).env("TENON_NUM_THREADS", "2").env("TENON_DEVICES", "none"))
    };
    assert!(tenon(&["tune", "--seconds", "1"]).contains("Done: "));
    assert!(tenon(&["info"]).contains("home/.local/share/tenon/tuning.toml"));
    assert!(tenon(&["explain", "dgetrf", "900"]).contains("by the fitted model"));
    tenon(&["report", "--output", "page.html"]);
    let page = folder.read("page.html");
    assert!(page.contains("<svg") && !page.contains("src=") && !page.contains("href="));
    let validation: Value = serde_json::from_str(&tenon(&["validate", "--json", "--sizes", "40"])).unwrap();
    let [worst, mean] = ["worst_of_best", "mean_of_best"].map(|key| validation[key].as_f64().unwrap());
    assert!(0.0 < worst && worst <= mean && mean <= 1.0 && validation["simulated"] == false, "{validation:#}");
}

#[test]
fn explain_names_the_entry_or_the_rule_that_decides() {
    let folder = Folder::new();
    let database = "format = 1\n[[machine]]\ncpu = 'any'\nmodel = [{ routine = 'dgemm', flop_ps = 20, core_us = 10 }]
        entry = [{ routine = 'dgemm', shape = [1000, 1000, 1000], reach = 2, cores = 2, kc = 77, blocks = [1, 6, 1] },
                 { routine = 'dgeqrf', shape = [9, 9, 9], route = 'tasks', tile = 64, inner = 16, gpus = 0 }]";
    folder.write("db.toml", database);
    let explain = |call: &str| {
        let arguments = ["explain", "--db", "db.toml"].into_iter().chain(call.split(' '));
        succeed(folder.0.tenon(arguments).env("TENON_NUM_THREADS", "8").env("TENON_DEVICES", "none"))
    };
    for (call, facts) in [
        (
            "dgemm 1000 1000 1000",
            &["multicore on 2 cores", "kc=77", "blocks=1×6×1", "20.0200 ms", "reach = 2", "the entry"][..],
        ),
        ("dgemm 160", &["multicore on 4 cores", "entry      none", "cores by   the fitted model"]),
        ("dgemm 4", &["sequential on 1 core", "tiny_flops"]),
        ("dgeqrf 900 500", &["900×500×500", "tasks on 8 cores", "tile=64 inner=16", "a rough guess"]),
    ] {
        let output = explain(call);
        assert!(facts.iter().all(|fact| output.contains(fact)), "{output}");
    }
    assert!(fail(&mut folder.0.tenon(["explain", "dpotrf", "5", "6"])).contains("potrf does not take 2 sizes"));
    assert!(fail(&mut folder.0.tenon(["explain", "dgemm", "5", "--db", "absent"])).contains("cannot be read"));
}
