//! Keeps the architecture true: imports go down only, and `unsafe` stays on its floors.

use std::collections::{BTreeMap, BTreeSet};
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

/// A worker attends regions, and passes their invitations on, which may start more workers.
const MUTUAL: (&str, &str) = ("src/machine/team/region", "src/machine/team/worker");

/// The neighbouring files and folders that each one names in a `super::` or `crate::` path.
fn imports_among_siblings() -> BTreeMap<PathBuf, BTreeSet<PathBuf>> {
    let (checkout, mut imports) = (Path::new(env!("CARGO_MANIFEST_DIR")), BTreeMap::<_, BTreeSet<_>>::new());
    for root in ["src", "cli/src", "command/src", "cluster/src", "mkl/src", "mkl/fft/src", "mkl/vml/src"] {
        for file in rust_files(&checkout.join(root)) {
            let (text, own) = (std::fs::read_to_string(&file).unwrap(), file.strip_prefix(checkout).unwrap());
            let own = if own.ends_with("mod.rs") { own.parent().unwrap().into() } else { own.with_extension("") };
            let code = text.lines().take_while(|line| *line != "mod tests {").flat_map(|line| line.split("//").next());
            for path in
                code.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter)))
            {
                let target = match path.split_once("::") {
                    Some(("crate", rest)) => Path::new(root).join(rest.replace("::", "/")),
                    Some(("super", rest)) => own.with_file_name(rest.replace("::", "/")),
                    _ => continue,
                };
                let shared = own.iter().zip(&target).take_while(|(one, other)| one == other).count();
                let [from, to] = [&own, &target].map(|path| PathBuf::from_iter(path.iter().take(shared + 1)));
                if from.parent() == to.parent() && from != to && !own.to_str().unwrap().contains("tests") {
                    imports.entry(from).or_default().insert(to);
                }
            }
        }
    }
    imports
}

#[test]
fn no_imports_go_round_in_a_circle() {
    let mut imports = imports_among_siblings();
    assert!(imports.len() > 200, "only {} files import a neighbour", imports.len());
    imports.get_mut(Path::new(MUTUAL.1)).unwrap().remove(Path::new(MUTUAL.0));
    // What imports nothing that is left cannot be on a circle.
    while let Some(leaf) = imports.iter().find(|(_, used)| !used.iter().any(|other| imports.contains_key(other))) {
        imports.remove(&leaf.0.clone());
    }
    assert!(imports.is_empty(), "these are on a circle, or import one: {:?}", imports.keys());
}
