//! Finds the source of the reference LAPACK, in the crate `netlib-src`, and lists its files.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tools::{self, Result};

/// `Cargo.toml` names the crate for no platform: `Cargo.lock` pins it, but its own build, by CMake, never runs.
/// To cargo, this is a package that does need it.
const FETCHER: &str = r#"[workspace]
[package]
name = "fetcher"
edition = "2024"
[lib]
path = "none.rs"
[dependencies]
netlib-src = "*"
"#;
const FOLDERS: [&str; 3] = ["SRC", "SRC/DEPRECATED", "TESTING/MATGEN"];
const EXTENSIONS: [&str; 4] = ["f", "F", "f90", "F90"];
const FROM_INSTALL: [&str; 5] = ["slamch.f", "dlamch.f", "sroundup_lwork.f", "droundup_lwork.f", "ilaver.f"];
/// Other files use these, and the second uses the first.
const MODULES: [&str; 2] = ["la_constants.f90", "la_xisnan.F90"];

pub struct Source {
    root: PathBuf,
    /// The crate's name and version. What is published under them never changes.
    pub release: String,
}

impl Source {
    pub fn fetch(out: &Path) -> Result<Self> {
        let folder = out.join("fetcher");
        tools::make_folder(&folder)?;
        tools::watch(Path::new("Cargo.lock"));
        tools::write(&folder.join("Cargo.lock"), &tools::read(Path::new("Cargo.lock"))?)?;
        tools::write(&folder.join("Cargo.toml"), FETCHER)?;
        let metadata = |options: &[&str]| {
            let mut cargo = Command::new(tools::variable("CARGO")?);
            cargo.args(["metadata", "--quiet", "--format-version=1"]).args(options);
            tools::run(cargo.arg("--manifest-path").arg(folder.join("Cargo.toml")))
        };
        let metadata = metadata(&["--offline"]).or_else(|_| metadata(&[]))?;
        let field = |name: &str| {
            let (_, package) = metadata.split_once(r#"{"name":"netlib-src","version""#)?;
            Some(package.split_once(name)?.1.split_once('"')?.0)
        };
        let (version, manifest) = field(":\"")
            .zip(field("\"manifest_path\":\""))
            .ok_or("cargo does not say where the crate netlib-src is")?;
        Ok(Self { root: Path::new(manifest).with_file_name("source"), release: format!("netlib-src-{version}") })
    }

    pub fn modules(&self) -> [PathBuf; 2] {
        MODULES.map(|file| self.root.join("SRC").join(file))
    }

    /// LAPACK with its deprecated routines and its generators of matrices. A file is named after its routine.
    pub fn fortran(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for folder in FOLDERS {
            files.extend(tools::list(&self.root.join(folder))?);
        }
        files.retain(|file| EXTENSIONS.iter().any(|&wanted| file.extension().is_some_and(|found| found == wanted)));
        files.retain(|file| !is_extra_precise(tools::stem(file)));
        files.extend(FROM_INSTALL.map(|file| self.root.join("INSTALL").join(file)));
        Ok(files)
    }
}

/// These need XBLAS, a library of its own.
fn is_extra_precise(name: &str) -> bool {
    let stem = &name[1..];
    stem.starts_with("la_") || ["rfsx", "svxx", "larscl2", "lascl2"].iter().any(|ending| stem.ends_with(ending))
}
