//! Talks to cargo, the file system and the binary utilities, with errors that name their cause.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Command;

pub type Result<T> = std::result::Result<T, String>;

pub fn link_arg(argument: impl Display) {
    println!("cargo::rustc-cdylib-link-arg={argument}");
}

pub fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// A variable that cargo sets.
pub fn variable(name: &str) -> Result<String> {
    std::env::var(name).map_err(|cause| format!("{name}: {cause}"))
}

/// A variable that the user may set.
pub fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The program that `variable` names, or the usual one.
pub fn tool(variable: &str, usual: &str) -> Command {
    Command::new(setting(variable).as_deref().unwrap_or(usual))
}

/// Runs `command` for its output.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|cause| format!("cannot run {:?}: {cause}", command.get_program()))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        // Cargo shows one line.
        let complaint: Vec<_> = complaint.split_whitespace().take(100).collect();
        return Err(format!("{command:?} failed: {}", complaint.join(" ")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}

pub fn make_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).map_err(|cause| format!("cannot make {}: {cause}", path.display()))
}

/// What `folder` holds, in the order of the names.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(|cause| format!("cannot list {}: {cause}", folder.display()))?;
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

/// A file's name without its extension.
pub fn stem(file: &Path) -> &str {
    file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}
