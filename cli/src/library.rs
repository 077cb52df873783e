//! Finds the shared library that belongs to this command.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The real path of `libtenon.so`: beside the command, as after `make`, or in `../lib`.
pub fn locate() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot tell where the tenon command is")?;
    let folder = command.parent().unwrap_or(Path::new("/"));
    [folder.to_owned(), folder.join("../lib")]
        .iter()
        .flat_map(|place| ["libtenon.so.0", "libtenon.so"].map(|name| place.join(name)))
        .find_map(|file| file.canonicalize().ok())
        .with_context(|| {
            let folder = folder.display();
            format!("there is no libtenon.so in {folder} or {folder}/../lib. Install Tenon with pip or `make install`, which bring it")
        })
}
