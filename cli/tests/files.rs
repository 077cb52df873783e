//! Every file that the command writes stays whole when the disk is full.

#![allow(clippy::disallowed_methods, reason = "tests write their own inputs")]

mod common;

use std::fs;
use std::process::Command;

use common::{Installation, finish};

/// As `tenon tune` would write it, so that no backup comes first.
fn old_text() -> String {
    format!("format = {}\n", tenon::tuning::FORMAT)
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_no_draft() {
    let installation = Installation::standard();
    let root = installation.root.path();
    fs::write(root.join("calls.toml"), "format = 1\ncall = [{ routine = 'dpotrf', shape = [300, 300, 300] }]").unwrap();
    fs::create_dir(root.join("out")).unwrap();
    for (name, arguments) in [
        ("x.mtx", "solve --poisson 4 --out out/x.mtx"),
        ("x.mtx.gz", "solve --poisson 4 --out out/x.mtx.gz"),
        ("plot.svg", "solve --poisson 4 --plot out/plot.svg"),
        ("bench.json", "bench daxpy -s 4 -t 1 --rounds 1 --turn 0 --json out/bench.json"),
        ("bench.svg", "bench daxpy -s 4 -t 1 --rounds 1 --turn 0 --svg out/bench.svg"),
        ("page.html", "report --output out/page.html"),
        ("trace.json", "simulate dpotrf 600 --platform h100 --trace out/trace.json"),
        ("tenon-info.1", "man-pages out"),
        ("db.toml", "tune --platform h100 --workload calls.toml --db out/db.toml"),
    ] {
        let path = root.join("out").join(name);
        fs::write(&path, old_text()).unwrap();
        let (tenon, mut limited) = (installation.tenon(arguments.split(' ')), Command::new("sh"));
        limited.args(["-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh"]).arg(tenon.get_program());
        let (status, _, errors) = finish(limited.args(tenon.get_args()).current_dir(root).env("TENON_DEVICES", "none"));
        assert!(status == Some(1) && errors.contains(&format!("cannot write out/{name}: File too large")), "{errors}");
        assert_eq!(fs::read_to_string(&path).unwrap(), old_text(), "{arguments}");
    }
    let names: Vec<_> = root.join("out").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(names.iter().all(|name| !name.to_string_lossy().starts_with('.')), "{names:?}");
}

#[test]
fn a_recording_that_cannot_be_saved_leaves_the_old_one() {
    let installation = Installation::standard();
    let path = installation.root.path().join("calls.toml");
    fs::write(&path, old_text()).unwrap();
    let (status, _, errors) =
        finish(&mut installation.tenon(["run", "--record", "calls.toml", "--", "chmod", "a-w", "calls.toml"]));
    assert!(status == Some(1) && errors.contains("cannot write calls.toml: "), "{errors}");
    assert_eq!(fs::read_to_string(&path).unwrap(), old_text());
}

#[test]
fn a_result_can_go_down_a_pipe() {
    let installation = Installation::standard();
    let (status, output, errors) = finish(&mut installation.tenon(["solve", "--poisson", "4", "--out", "/dev/stdout"]));
    assert!(status == Some(0) && output.starts_with("%%MatrixMarket matrix array"), "{output}{errors}");
}
