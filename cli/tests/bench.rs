//! `tenon bench`, beside small libraries that are right, wrong or broken on purpose.

#![allow(clippy::disallowed_methods, reason = "tests write their own inputs")]

mod common;

use std::collections::BTreeSet;
use std::fs;

use common::{Installation, finish};
use serde_json::Value;

/// A plain dgemm NN that insists on its settings, and talks on standard output as MKL can.
const PLAIN_DGEMM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
__attribute__((constructor)) static void greet(void) { puts("hello"), fflush(stdout); }
void dgemm_(char *ta, char *tb, int *m, int *n, int *k, double *alpha, double *a, int *lda,
            double *b, int *ldb, double *beta, double *c, int *ldc) {
    if (*k != 3 || *lda != *m + 2 || atoi(getenv("OMP_NUM_THREADS")) != 5 || *m == CRASH_AT) abort();
    for (int j = 0; j < *n; j++)
        for (int i = 0; i < *m; i++)
            for (int l = 0; l < *k; l++) c[i + j * *ldc] += *alpha * a[i + l * *lda] * b[l + j * *ldb];
    c[*m - 1] += ERROR;
}
"#;

fn plain_dgemm(installation: &Installation, name: &str, error: &str, crash_at: usize) {
    installation.compile(name, &format!("#define ERROR {error}\n#define CRASH_AT {crash_at}\n{PLAIN_DGEMM}"));
}

fn bench(installation: &Installation, arguments: &str) -> (Option<i32>, String, Vec<Value>) {
    let arguments = format!("bench --rounds 1 --turn 0 --json out.json {arguments}");
    let (status, table, errors) = finish(&mut installation.tenon(arguments.split(' ')));
    let json = fs::read(installation.root.path().join("out.json")).expect(&errors);
    let report: Value = serde_json::from_slice(&json).expect(&errors);
    (status, table, report["results"].as_array().unwrap().clone())
}

fn statuses(results: &[Value], library: usize) -> Vec<&str> {
    results.iter().map(|row| row["libraries"][library]["status"].as_str().unwrap()).collect()
}

#[test]
fn a_race_is_reported_as_table_json_and_plot() {
    let installation = Installation::standard();
    plain_dgemm(&installation, "libplain.so.1", "0", 0);
    let arguments = "dgemm dpotrf -s 4..16:x2 -k 3 --ld +2 -t 5 -a libplain.so.1 -a <b>&=./libplain.so.1 --svg out.svg";
    let (status, table, results) = bench(&installation, arguments);
    assert_eq!(status, Some(0), "{table}");
    assert_eq!(statuses(&results, 0), ["right"; 6]);
    assert_eq!(statuses(&results, 1), ["right", "right", "right", "missing", "missing", "missing"]);

    let plain = &results[2]["libraries"][1];
    assert_eq!(plain["library"], "plain");
    let flops = plain["gflops"].as_f64().unwrap() * plain["seconds"].as_f64().unwrap() * 1e9;
    assert_eq!(flops.round(), 2.0 * 16.0 * 16.0 * 3.0);
    let line: Vec<_> = table.lines().nth(3).unwrap().split_whitespace().collect();
    assert_eq!(line[..5], ["dgemm", "NN", "16x16x3", "+2", "5"]);

    let plot = fs::read_to_string(installation.root.path().join("out.svg")).unwrap();
    for text in ["dgemm NN, ld +2, 5 threads", "m = n  (k = 3)", "GFLOP/s", "&lt;b&gt;&amp;"] {
        assert!(plot.contains(text), "{text}");
    }
}

#[test]
fn scaling_runs_up_to_all_cpus_and_draws_a_panel_for_each_call() {
    let installation = Installation::standard();
    let (status, _, results) = bench(&installation, "daxpy --scaling");
    let [first, last] = [&results[0], results.last().unwrap()];
    assert_eq!((status, first["threads"].as_u64(), first["size"].as_u64()), (Some(0), Some(1), Some(4000)));
    assert_eq!(last["threads"], std::thread::available_parallelism().unwrap().get());

    let (status, table, _) = bench(&installation, "dgemm dpotrf -s 40 -t 1,3,2 --scaling --svg out.svg");
    assert!(status == Some(0) && table.matches("times as fast on 3 threads as on 1").count() == 2, "{table}");
    let plot = fs::read_to_string(installation.root.path().join("out.svg")).unwrap();
    let counts =
        ["dgemm NN 40x40x40", "dpotrf L 40", "perfect scaling", "<circle"].map(|text| plot.matches(text).count());
    assert_eq!(counts, [1, 1, 2, 6]);
}

#[test]
fn wrong_answers_and_crashes_fail_the_run_without_ending_it() {
    let installation = Installation::standard();
    plain_dgemm(&installation, "slightly.so", "1e-10", 0);
    plain_dgemm(&installation, "nan.so", "0.0 / 0.0", 0);
    plain_dgemm(&installation, "crash.so", "0", 8);
    let (status, table, results) =
        bench(&installation, "dgemm -s 7..9 -k 3 --ld +2 -t 5 -a slightly.so -a nan.so -a crash.so");
    assert_eq!(status, Some(1));
    assert_eq!([statuses(&results, 1), statuses(&results, 2)], [["wrong"; 3]; 2]);
    assert_eq!(statuses(&results, 3), ["right", "crashed", "right"]);
    assert!(table.contains("Wrong answers or crashes: 7."), "{table}");
}

#[test]
fn no_routine_passes_by_doing_nothing() {
    let installation = Installation::standard();
    let (status, table, results) = bench(&installation, "all -s 5 -m 7 -k 3 -t 1");
    assert_eq!(status, Some(0), "{table}");
    let names: BTreeSet<_> = results.iter().map(|row| row["routine"].as_str().unwrap()).collect();
    let idle = |name: &&str| {
        let result = if name.starts_with('i') { "int" } else { "double" };
        format!("{result} {name}_() {{ return 0; }}\nint tenon_{name}() {{ return 0; }}\n")
    };
    installation.compile("idle.so", &names.iter().map(idle).collect::<String>());
    let (_, _, results) = bench(&installation, "all -s 5 -m 7 -k 3 -t 1 -a idle.so");
    assert_eq!(statuses(&results, 1), vec!["wrong"; names.len()]);
}

#[test]
fn bad_requests_are_refused_before_any_measurement() {
    let installation = Installation::standard();
    for (arguments, cause) in [
        ("dgem", "cannot time `dgem`"),
        ("dgemm:NX", "dgemm has no variant `NX`; it has NN NT"),
        ("dgetrf:L", "dgetrf has no variants"),
        ("dgemm -s 8,100000", "dgemm at 100000x100000x100000 exceed the limit of 4 GiB"),
        ("daxpy dscal -s 1..60000", "more than 100000 cases"),
        ("-t 0", "zero"),
        ("-a ./absent.so", "cannot load ./absent.so: "),
        ("-a Tenon=libm.so.6", "two libraries are called Tenon"),
        ("--svg absent/plot.svg", "cannot write absent/plot.svg"),
    ] {
        let (status, table, errors) =
            finish(&mut installation.tenon(["bench"].into_iter().chain(arguments.split(' '))));
        assert!(status != Some(0) && table.is_empty() && errors.contains(cause), "{arguments}: {errors}");
    }
}
