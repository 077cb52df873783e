//! `tenon run --summary` and `--record`.

#![allow(clippy::disallowed_methods, reason = "tests write their own inputs")]

mod common;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use common::{Installation, finish};

/// Makes its calls as it is loaded: some in a child that leaves by `_exit`, and then it dies of `$SIGNAL`, if that is set.
const CALLER: &str = "#include <signal.h>\n#include <stdlib.h>\n#include <sys/wait.h>\n#include <unistd.h>
void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);
double ddot_(int *, double *, int *, double *, int *);
static double a[300 * 300], c[300 * 300];
__attribute__((constructor)) static void calls(void) {
    int m = 300, n = 200, k = 100, step = 1; double one = 1;
    int child = fork();
    for (int i = 0; i < 3; i++) dgemm_(\"N\", \"N\", &m, &n, &k, &one, a, &m, a, &m, &one, c, &m);
    if (!child) _exit(0);
    waitpid(child, 0, 0);
    ddot_(&n, a, &step, a, &step);
    if (getenv(\"SIGNAL\")) raise(atoi(getenv(\"SIGNAL\")));
}";

fn recording(installation: &Installation) -> Command {
    installation.compile("caller.so", CALLER);
    let script = "LD_PRELOAD=$LD_PRELOAD:./caller.so exec env true";
    let mut command = installation.tenon(["run", "--record", "calls.toml", "--", "sh", "-c", script]);
    command.env("TENON_NUM_THREADS", "2");
    command
}

fn assert_all_calls_are_in(summary: &str) {
    let words = summary.split_whitespace().collect::<Vec<_>>().join(" ");
    for fact in ["tenon: 14 calls took", " 12 dgemm multicore 2 m=300 n=200 k=100", " 2 ddot sequential 1 n=200"] {
        assert!(words.contains(fact), "{summary}");
    }
    assert!(!summary.contains("its own BLAS"), "{summary}");
}

#[test]
fn a_summary_shows_each_routine_and_names_the_libraries_that_kept_their_own_blas() {
    let installation = Installation::standard();
    let summary_with = |name: &str, source| {
        installation.compile(name, source);
        let script = format!("LD_PRELOAD=$LD_PRELOAD:./{name} exec env true");
        finish(installation.tenon(["run", "--summary", "sh", "-c", &script]).env("TENON_NUM_THREADS", "2")).2
    };
    assert_all_calls_are_in(&summary_with("caller.so", CALLER));
    for (name, source, is_kept) in [
        ("hidden.so", "static void dgemm_(void) {} void work(void) { dgemm_(); }", true),
        ("prefixed.so", "void own_cblas_sgemm64_(void) {}", true),
        ("replaced.so", "void dgemm_(void) {} void work(void) { dgemm_(); }", false),
        ("wrapper.so", "void dgemm_(void); void wrap_dgemm(void) { dgemm_(); }", false),
    ] {
        let summary = summary_with(name, source);
        assert_eq!(summary.contains(&format!("{name}\" kept its own BLAS")), is_kept, "{summary}");
    }
}

#[test]
fn the_calls_of_all_processes_are_summed_up_and_can_be_tuned() {
    let installation = Installation::standard();
    let (status, output, summary) = finish(&mut recording(&installation));
    assert_eq!((status, output.as_str()), (Some(0), ""), "{summary}");
    // Both `env` and `true` load the caller.
    assert_all_calls_are_in(&summary);
    let tune = ["tune", "--workload", "calls.toml", "--db", "db.toml", "--seconds", "1"];
    let (status, _, errors) = finish(installation.tenon(tune).env("TENON_NUM_THREADS", "2"));
    assert_eq!(status, Some(0), "{errors}");
    let calls = fs::read_to_string(installation.root.path().join("calls.toml")).unwrap();
    assert!(calls.contains("routine = \"dgemm\", shape = [300, 200, 100], threads = 2"), "{calls}");
    assert!(installation.root.path().join("db.toml").exists());
}

#[test]
fn a_program_that_is_killed_is_still_recorded_and_its_fate_passes_through() {
    let installation = Installation::standard();
    let interrupted = recording(&installation).env("SIGNAL", "15").output().unwrap();
    assert_eq!(interrupted.status.signal(), Some(15));
    let (status, _, summary) = finish(recording(&installation).env("SIGNAL", "9"));
    assert!(status == Some(128 + 9) && summary.contains("tenon: 7 calls took"), "{summary}");

    let run = |script| installation.tenon(["run", "--record", "calls.toml", "sh", "-c", script]);
    let (status, _, summary) = finish(&mut run("exit 42"));
    assert_eq!((status, summary.as_str()), (Some(42), "tenon: the program made no call to Tenon\n"));
}

#[test]
fn a_file_that_cannot_be_written_or_a_program_that_cannot_start_loses_nothing() {
    let installation = Installation::standard();
    let (status, output, errors) = finish(&mut installation.tenon(["run", "--record", "no/calls", "echo", "ran"]));
    assert!(status == Some(1) && output.is_empty() && errors.contains("cannot write no/calls"), "{errors}");
    let old = installation.root.path().join("old");
    fs::write(&old, "kept").unwrap();
    assert_eq!(finish(&mut installation.tenon(["run", "--record", "old", "no-such-program"])).0, Some(127));
    assert_eq!(fs::read_to_string(old).unwrap(), "kept");
}
