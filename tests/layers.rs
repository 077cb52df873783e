//! Keeps the architecture true: imports go down only, and `unsafe` stays on its floors.

use std::path::{Path, PathBuf};

/// From the lowest floor up. Modules on one floor do not import each other, except as `SIDEWAYS` says.
const FLOORS: [&[&str]; 9] = [
    &["matrix", "machine"],
    &["kernel", "tuning", "device"],
    &["context"],
    &["blas", "runtime"],
    &["factor"],
    &["flow"],
    &["dispatch"],
    &["lapack", "matfun", "sparse"],
    &["abi", "trials"],
];
/// Scratch memory holds scalars, and the time models are keyed by the devices' kernels. Fronts use the dense LDL.
const SIDEWAYS: [(&str, &str); 3] = [("machine", "matrix"), ("tuning", "device"), ("sparse", "lapack")];
const MAY_BE_UNSAFE: [&str; 5] = ["abi", "kernel", "matrix", "machine", "device"];

fn floor_of(module: &str) -> Option<usize> {
    FLOORS.iter().position(|floor| floor.contains(&module))
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] }).collect()
}

/// Each line of the library's code, without comments and tests, with its module and place.
fn code_lines() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut lines = Vec::new();
    for file in rust_files(&root) {
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let Some((module, _)) = path.split_once('/') else { continue };
        if module == "testing" || path.contains("tests") {
            continue;
        }
        assert!(floor_of(module).is_some(), "{module} has no floor");
        let text = std::fs::read_to_string(&file).unwrap();
        for (index, line) in text.lines().take_while(|line| *line != "mod tests {").enumerate() {
            let code = line.split("//").next().unwrap();
            lines.push((module.to_owned(), format!("src/{path}:{}", index + 1), code.to_owned()));
        }
    }
    lines
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

#[test]
fn imports_go_down_only() {
    let mut imports = 0;
    for (module, place, code) in code_lines() {
        for rest in code.split("crate::").skip(1) {
            assert!(!rest.starts_with('{'), "{place}: import each module on a line of its own");
            let target = words(rest).next().unwrap();
            let is_allowed = floor_of(target) < floor_of(&module) || SIDEWAYS.contains(&(&module, target));
            assert!(target == module || is_allowed, "{place}: {module} must not use {target}");
            imports += 1;
        }
    }
    assert!(imports > 100, "only {imports} imports were found");
}

#[test]
fn algorithms_are_safe_code() {
    for (module, place, code) in code_lines() {
        assert!(MAY_BE_UNSAFE.contains(&module.as_str()) || words(&code).all(|word| word != "unsafe"), "{place}");
    }
}
