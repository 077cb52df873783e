//! The paths under which the libraries are preloaded.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io, process};

use anyhow::{Context, Result};

use crate::binary::Binary;

/// threadpoolctl picks its controller by a library's real file name, and Tenon answers to MKL's.
/// It follows symbolic links, so the name must be a hard link.
const CONTROLLABLE_NAME: &str = "libmkl_rt_tenon.so";

/// The library under the name that threadpoolctl knows, if that exists or can be made.
pub fn controllable(library: PathBuf) -> PathBuf {
    let alias = library.with_file_name(CONTROLLABLE_NAME);
    // A rebuild leaves a hard link behind on the old library. The wheel has a filter in its place.
    let is_filter = || Binary::read(&alias).ok().flatten().is_some_and(|binary| binary.is_stand_in);
    let is_current = same_file::is_same_file(&library, &alias).unwrap_or(false) || is_filter();
    if is_current || place(&alias, |at| fs::hard_link(&library, at)).is_ok() { alias } else { library }
}

/// A path to the folder `original` that survives in `LD_PRELOAD`, which has no way to escape anything.
pub fn preloadable(original: &Path) -> Result<PathBuf> {
    if is_plain(original) {
        return Ok(original.to_owned());
    }
    let mut hasher = DefaultHasher::new();
    original.hash(&mut hasher);
    let name = format!("lib-{:016x}", hasher.finish());
    link_folders()
        .filter(|folder| folder.is_absolute() && is_plain(folder) && make_private(folder))
        .map(|folder| folder.join(&name))
        .find(|link| place(link, |at| symlink(original, at)).is_ok())
        .with_context(|| {
            format!(
                "LD_PRELOAD cannot hold {}, and there is no private folder for a link to it; \
                 set XDG_CACHE_HOME to a path without spaces, colons or dollar signs",
                original.display()
            )
        })
}

/// The loader splits its list at spaces and colons, libblastrampoline at semicolons, and the loader expands `$LIB` and the like.
fn is_plain(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte))
}

fn link_folders() -> impl Iterator<Item = PathBuf> {
    let under = |variable, rest| env::var_os(variable).map(|base| Path::new(&base).join(rest));
    let temporary = format!("tenon-{}", rustix::process::geteuid().as_raw());
    [under("XDG_CACHE_HOME", "tenon/links"), under("HOME", ".cache/tenon/links"), Some(env::temp_dir().join(temporary))]
        .into_iter()
        .flatten()
}

/// Whoever can write to the folder chooses the code that is preloaded, so only this user may.
fn make_private(folder: &Path) -> bool {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.and_then(|()| folder.symlink_metadata()).is_ok_and(|found| {
        let is_ours = found.uid() == rustix::process::geteuid().as_raw();
        found.is_dir() && is_ours && found.mode() & 0o022 == 0
    })
}

/// Creates or replaces a link in one step, since many `tenon run` may start at once.
fn place(link: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = link.with_extension(format!("{}.new", process::id()));
    create(&draft)?;
    #[allow(clippy::disallowed_methods, reason = "a link has no contents to write")]
    let renamed = fs::rename(&draft, link);
    // Renaming onto another link to the same file does nothing, and leaves the draft.
    fs::remove_file(&draft).ok();
    renamed
}
