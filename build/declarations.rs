//! Finds the native routines by reading the `#[export(...)]` lines of their declarations.

use std::collections::BTreeSet;
use std::path::Path;

use crate::names::Routine;
use crate::tools::{self, Result};

/// Too irregular for a declaration.
const HAND_WRITTEN: [&str; 7] = ["xerbla_", "xerbla_array_", "cblas_xerbla", "lsame_", "lsamen_", "second_", "dsecnd_"];

pub fn read(folder: &Path) -> Result<BTreeSet<Routine>> {
    tools::watch(folder);
    let mut routines: BTreeSet<_> = HAND_WRITTEN.into_iter().filter_map(Routine::of_plain_symbol).collect();
    routines.insert(Routine::Service("mkl_get_version_string".into()));
    read_folder(folder, &mut routines)?;
    Ok(routines)
}

fn read_folder(folder: &Path, routines: &mut BTreeSet<Routine>) -> Result<()> {
    let unreadable = |cause| format!("cannot list {}: {cause}", folder.display());
    for entry in folder.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        if path.is_dir() {
            read_folder(&path, routines)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = tools::read(&path)?.lines().map(str::trim_start).collect::<Vec<_>>().join("\n");
            let lines = source.split("\n#[export(").skip(1).filter_map(|rest| rest.split([';', ')']).next());
            // A macro's own pattern declares nothing.
            for line in lines.filter(|line| !line.contains('$')) {
                read_line(line, routines).ok_or(format!("{}: cannot understand #[export({line})]", path.display()))?;
            }
        }
    }
    Ok(())
}

/// Reads `fortran, cblas: sdot = f32, ddot = f64`.
fn read_line(line: &str, routines: &mut BTreeSet<Routine>) -> Option<()> {
    let (interfaces, instances) = line.split_once(':')?;
    let names = instances.split(',').filter_map(|instance| instance.split('=').next()).map(str::trim);
    for name in names.filter(|name| !name.is_empty()) {
        for interface in interfaces.split(',') {
            routines.insert(match interface.trim() {
                "fortran" => Routine::Fortran(name.into()),
                "cblas" | "cblas_layout" => Routine::C(format!("cblas_{name}")),
                "cblas_sub" => Routine::C(format!("cblas_{name}_sub")),
                "service" => Routine::Service(name.into()),
                "mkl" => continue,
                _ => return None,
            });
        }
    }
    Some(())
}
