//! `tenon run`: becomes the given command, with Tenon preloaded.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};

use anyhow::{Context, Result};

use tenon_cli::library;

use crate::{record, takeover};

/// threadpoolctl picks its controller by a library's real file name, and Tenon answers to MKL's.
/// It follows symbolic links, so the name must be a hard link.
const CONTROLLABLE_NAME: &str = "libmkl_rt_tenon.so";

#[derive(clap::Args)]
pub struct Arguments {
    /// Note the calls in this file for `tenon tune --workload`, and end with a summary of where the time went
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Unless it records, this returns only if the command could not be started, so that its exit status
/// and signals are exactly its own.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let library = controllable(library::locate()?);
    let mut preload = preloadable(&library)?.into_os_string();
    // Earlier entries stay first: sanitizers and allocators insist on that.
    if let Some(mut existing) = env::var_os("LD_PRELOAD").filter(|list| !list.is_empty()) {
        existing.push(":");
        existing.push(preload);
        preload = existing;
    }
    let (program, rest) = arguments.command.split_first().context("no command")?;
    if let Some(cause) = takeover::obstacle(program, &library) {
        eprintln!("tenon: warning: {} will not use Tenon: {cause}", program.display());
    }
    let mut command = Command::new(program);
    command.args(rest).env("LD_PRELOAD", preload);
    let error = match &arguments.record {
        Some(path) => match record::run(command, path)? {
            Ok(status) => return Ok(status),
            Err(error) => error,
        },
        None => command.exec(),
    };
    eprintln!("tenon: cannot run {}: {error}", program.display());
    // The statuses that a shell gives.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}

/// The library under the name that threadpoolctl knows, if that exists or can be made.
fn controllable(library: PathBuf) -> PathBuf {
    let alias = library.with_file_name(CONTROLLABLE_NAME);
    // A rebuild replaces the library and leaves the alias behind on the old one.
    if is_same_file(&library, &alias) || place(&alias, |at| fs::hard_link(&library, at)).is_ok() {
        alias
    } else {
        library
    }
}

/// A path to `library` that survives in `LD_PRELOAD`, which has no way to escape anything.
fn preloadable(library: &Path) -> Result<PathBuf> {
    if is_plain(library) {
        return Ok(library.to_owned());
    }
    let mut hasher = DefaultHasher::new();
    library.hash(&mut hasher);
    let name = format!("libtenon.so.{:016x}", hasher.finish());
    link_folders()
        .filter(|folder| folder.is_absolute() && is_plain(folder) && make_private(folder))
        .map(|folder| folder.join(&name))
        .find(|link| place(link, |at| symlink(library, at)).is_ok())
        .with_context(|| {
            format!(
                "LD_PRELOAD cannot hold {}, and there is no private folder for a link to it; \
                 set XDG_CACHE_HOME to a path without spaces, colons or dollar signs",
                library.display()
            )
        })
}

/// The loader splits its list at spaces and colons, and expands `$LIB` and the like.
fn is_plain(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte))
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

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|found| (found.dev(), found.ino())).ok();
    identity(one).is_some() && identity(one) == identity(other)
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
