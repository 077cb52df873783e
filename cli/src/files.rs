//! Replaces a file in one step, so that a crash or a full disk leaves the old one whole.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// The file that writing to `path` would change, even through a link to one that does not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(40).last().unwrap_or_default()
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Fails now if `replace` is bound to.
pub fn check_replaceable(path: &Path) -> Result<()> {
    draft(&resolved(path)).map(drop).with_context(|| format!("cannot write {path:?}"))
}

pub fn replace(path: &Path, text: &str) -> Result<()> {
    let write = |target: PathBuf| -> Result<()> {
        let draft = draft(&target)?;
        draft.as_file().write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(target).map_err(|refusal| refusal.error)?;
        Ok(())
    };
    write(resolved(path)).with_context(|| format!("cannot write {path:?}"))
}

/// An empty file beside `target`, with its permissions.
fn draft(target: &Path) -> Result<NamedTempFile> {
    let old = fs::metadata(target).ok();
    ensure!(old.as_ref().is_none_or(fs::Metadata::is_file), "it is not a regular file");
    ensure!(old.as_ref().is_none_or(|old| !old.permissions().readonly()), "it is read-only");
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft =
        tempfile::Builder::new().prefix(".tenon-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    old.map_or(Ok(()), |old| draft.as_file().set_permissions(old.permissions()))?;
    Ok(draft)
}
