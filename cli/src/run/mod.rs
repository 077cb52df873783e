//! `tenon run`: becomes the given command, with Tenon preloaded.

mod links;
mod own_blas;
mod summary;
pub mod takeover;
mod watch;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use tenon_cli::library;

/// Reaches programs that open their BLAS with `dlopen`. A plain `cargo build` does not make it.
const HOOKS: &str = "libtenon_hooks.so";
/// Has only the names with 64-bit integers, which is how libblastrampoline tells the width.
const WIDE_NAMES: &str = "libtenon_ilp64.so";
/// Tells libblastrampoline, through which Julia calls, where to forward.
const TRAMPOLINE_VARIABLE: &str = "LBT_DEFAULT_LIBS";

#[derive(clap::Args)]
pub struct Arguments {
    /// End with a table of the routines that ran, and name the libraries that kept their own BLAS
    #[arg(long)]
    summary: bool,
    /// Also note every call's sizes in this file, for `tenon tune --workload`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Unless it watches the calls, this returns only if the command could not be started, so that its exit status
/// and signals are exactly its own.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let library = library::locate()?;
    let controllable = links::controllable(library.clone());
    let (folder, name) = controllable.parent().zip(controllable.file_name()).context("the library has no folder")?;
    let folder = links::preloadable(folder)?;
    let (preloaded, beside) = (folder.join(name), |name| Some(folder.join(name)).filter(|file| file.is_file()));
    // Earlier entries stay first: sanitizers and allocators insist on that.
    let mut preloads = Vec::from_iter(env::var_os("LD_PRELOAD").filter(|list| !list.is_empty()));
    preloads.extend([preloaded.clone()].into_iter().chain(beside(HOOKS)).map(PathBuf::into_os_string));

    let (program, rest) = arguments.command.split_first().context("no command")?;
    if let Some(cause) = takeover::obstacle(program, &library) {
        eprintln!("tenon: warning: {} will not use Tenon: {cause}", program.display());
    }
    let mut command = Command::new(program);
    command.args(rest).env("LD_PRELOAD", preloads.join(OsStr::new(":")));
    if env::var_os(TRAMPOLINE_VARIABLE).is_none() {
        let libraries = [preloaded].into_iter().chain(beside(WIDE_NAMES)).map(PathBuf::into_os_string);
        command.env(TRAMPOLINE_VARIABLE, Vec::from_iter(libraries).join(OsStr::new(";")));
    }
    let error = if arguments.summary || arguments.record.is_some() {
        match watch::run(command, &library, arguments.record.as_deref())? {
            Ok(status) => return Ok(status),
            Err(error) => error,
        }
    } else {
        command.exec()
    };
    eprintln!("tenon: cannot run {}: {error}", program.display());
    // The statuses that a shell gives.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}
