//! Tells when preloading cannot replace a program's BLAS.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use elf::abi::PT_INTERP;

use crate::binary::{Elf, defined_functions};

const SET_USER: u32 = 0o4000;
const SET_GROUP: u32 = 0o2000;
/// A program with a static BLAS inside has at least one of these.
const MARKS: [&str; 9] =
    ["dgemm_", "sgemm_", "zgemm_", "cgemm_", "dgemv_", "ddot_", "daxpy_", "cblas_dgemm", "cblas_sgemm"];

/// Why `library` would not serve `program`, as far as its file shows. A script shows nothing.
pub fn obstacle(program: &OsStr, library: &Path) -> Option<String> {
    let path = resolve(program)?;
    let mut elf = open(&path)?;
    let (found, ours) = (path.metadata().ok()?, open(library)?.ehdr);
    let changes_user = found.mode() & SET_USER != 0 && found.uid() != rustix::process::getuid().as_raw();
    let changes_group = found.mode() & SET_GROUP != 0 && found.gid() != rustix::process::getgid().as_raw();
    if (elf.ehdr.class, elf.ehdr.e_machine) != (ours.class, ours.e_machine) {
        Some("it is built for another kind of processor".into())
    } else if !elf.segments().iter().any(|segment| segment.p_type == PT_INTERP) {
        Some("it is linked statically; relink it with -ltenon".into())
    } else if changes_user || changes_group {
        Some("it runs as another user or group, for which the loader preloads nothing".into())
    } else {
        own_routine(&mut elf).map(|name| format!("it has a {name} of its own; relink it with -ltenon"))
    }
}

/// The file that `exec` would start.
pub fn resolve(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let is_runnable = |path: &PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0);
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(is_runnable)
}

fn open(path: &Path) -> Option<Elf> {
    // Opening a pipe would wait for a writer.
    Elf::open_stream(File::open(Some(path).filter(|path| path.is_file())?).ok()?).ok()
}

fn own_routine(elf: &mut Elf) -> Option<&'static str> {
    let is_stripped = elf.symbol_table().ok()?.is_none();
    let table = if is_stripped { elf.dynamic_symbol_table() } else { elf.symbol_table() }.ok()??;
    defined_functions(table).find_map(|name| MARKS.into_iter().find(|mark| *mark == name))
}
