//! The library's way of replacing a file, for texts and with the file's name in errors.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tenon::machine;

/// Fails now if `replace` is bound to.
pub fn check_replaceable(path: &Path) -> Result<()> {
    machine::check_replaceable(path).with_context(|| cannot_write(path))
}

pub fn replace(path: &Path, text: &str) -> Result<()> {
    machine::replace_file(path, |file| file.write_all(text.as_bytes())).with_context(|| cannot_write(path))
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
