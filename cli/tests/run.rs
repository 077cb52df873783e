//! `tenon run` and `tenon info`.

#![allow(clippy::disallowed_methods, reason = "tests write their own inputs")]

mod common;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use common::{Installation, finish};

const SHOW_MAPPED_FILES: [&str; 4] = ["run", "--", "cat", "/proc/self/maps"];

fn controllable(installation: &Installation) -> String {
    installation.library.with_file_name("libmkl_rt_tenon.so").display().to_string()
}

#[test]
fn the_library_is_preloaded_from_any_folder_under_the_name_that_threadpoolctl_knows() {
    for (command, library) in [("a", "a"), ("bin", "lib"), ("a b", "a b"), ("a:b/bin", "a:b/lib"), ("$LIB", "$LIB")] {
        let installation = Installation::new(command, library);
        let cache = tempfile::tempdir().unwrap();
        let (status, maps, errors) = finish(installation.tenon(SHOW_MAPPED_FILES).env("XDG_CACHE_HOME", cache.path()));
        assert_eq!((status, errors.as_str()), (Some(0), ""), "{library}");
        assert!(maps.contains(&controllable(&installation)), "{library}: {maps}");
    }
}

#[test]
fn a_folder_that_others_can_write_is_not_used_for_the_link() {
    let installation = Installation::new("a b", "a b");
    let temporary = tempfile::tempdir().unwrap();
    let shared = temporary.path().join(format!("tenon-{}", temporary.path().metadata().unwrap().uid()));
    fs::create_dir(&shared).unwrap();
    fs::set_permissions(&shared, fs::Permissions::from_mode(0o777)).unwrap();
    let (status, output, errors) = finish(installation.tenon(SHOW_MAPPED_FILES).env("TMPDIR", temporary.path()));
    assert_eq!((status, output.as_str()), (Some(1), ""));
    assert!(errors.contains("set XDG_CACHE_HOME"), "{errors}");
}

#[test]
fn an_alias_left_by_an_older_build_is_replaced() {
    let installation = Installation::standard();
    let alias = controllable(&installation);
    fs::write(&alias, "an older build").unwrap();
    assert!(finish(&mut installation.tenon(SHOW_MAPPED_FILES)).1.contains(&alias));
    let inode = |path: &Path| path.metadata().unwrap().ino();
    assert_eq!(inode(alias.as_ref()), inode(&installation.library));
}

#[test]
fn an_existing_preload_stays_in_front() {
    let installation = Installation::standard();
    installation.compile("first.so", "int first;");
    let mut command = installation.tenon(["run", "printenv", "LD_PRELOAD"]);
    let (_, list, _) = finish(command.env("LD_PRELOAD", "./first.so").env("HOME", installation.root.path()));
    let entries: Vec<_> = list.trim_end().split(':').collect();
    assert_eq!(entries[..entries.len() - 1], ["./first.so"]);
    assert_eq!(fs::canonicalize(entries[1]).unwrap(), Path::new(&controllable(&installation)));
}

#[test]
fn arguments_status_and_signals_pass_through() {
    let installation = Installation::standard();
    let printed = finish(&mut installation.tenon(["run", "printf", "[%s]", "a b", "--help", "$HOME", "--"]));
    assert_eq!(printed.1, "[a b][--help][$HOME][--]");
    assert_eq!(finish(&mut installation.tenon(["run", "--", "sh", "-c", "exit 42"])).0, Some(42));
    let killed = installation.tenon(["run", "--", "sh", "-c", "kill -TERM $$"]).status().unwrap();
    assert_eq!(killed.signal(), Some(15));
}

#[test]
fn a_command_that_cannot_start_is_named() {
    let installation = Installation::standard();
    let (status, _, errors) = finish(&mut installation.tenon(["run", "--", "no-such-program"]));
    assert_eq!(status, Some(127));
    assert!(errors.starts_with("tenon: cannot run no-such-program: No such file"), "{errors}");
    assert_eq!(finish(&mut installation.tenon(["run", "--", "./lib"])).0, Some(126));
}

#[test]
fn a_program_that_cannot_be_taken_over_runs_after_a_warning() {
    let installation = Installation::standard();
    let run = |source: &str, flags: &[&str]| {
        let root = installation.root.path();
        fs::write(root.join("program.c"), format!("{source} int main(void) {{ return 7; }}")).unwrap();
        assert!(Command::new("cc").args(flags).arg("program.c").current_dir(root).status().unwrap().success());
        let (status, _, errors) = finish(&mut installation.tenon(["run", "./a.out"]));
        assert_eq!(status, Some(7));
        errors
    };
    assert_eq!(run("", &[]), "");
    assert!(run("", &["-static"]).starts_with("tenon: warning: ./a.out will not use Tenon: it is linked statically"));
    assert!(run("void dgemm_(void) {}", &[]).contains("it has a dgemm_ of its own"));
}

#[test]
fn a_missing_library_stops_the_run() {
    let (status, output, errors) = finish(&mut Installation::new("bin", "elsewhere").tenon(["run", "echo", "ran"]));
    assert_eq!((status, output.as_str()), (Some(1), ""));
    assert!(errors.contains("there is no libtenon.so in"), "{errors}");
}

#[test]
fn info_follows_the_environment() {
    let installation = Installation::standard();
    let settings = [("TENON_NUM_THREADS", "3"), ("TENON_ISA", "portable"), ("TENON_TUNING_DB", "absent.toml")];
    let (status, output, errors) = finish(installation.tenon(["info"]).envs(settings));
    assert_eq!(status, Some(0));
    let library = format!("library    {}\n", installation.library.display());
    for fact in [&library, "kernels    portable ", "threads    3\n"] {
        assert!(output.contains(fact), "{output}");
    }
    assert!(errors.starts_with("tenon: warning:") && errors.contains("absent.toml"), "{errors}");
}
