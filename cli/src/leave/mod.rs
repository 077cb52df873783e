//! `tenon check` and `tenon replace-mkl`: whether a program can do without MKL, and taking MKL out of an environment.

mod packages;
mod survey;
mod swap;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use tenon_cli::library;

use self::survey::{Survey, User};
use self::swap::Swap;
use crate::binary::Binary;
use crate::info::counted;
use crate::run::takeover;

/// This many names are shown of each binary, unless all are asked for.
const SHOWN_NAMES: usize = 6;

#[derive(clap::Args)]
pub struct CheckArguments {
    /// A program, a shared library, or the folder of a conda or virtual environment
    #[arg(value_name = "PROGRAM|ENV")]
    target: PathBuf,
    /// List every name, and not only the first few of each binary
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct ReplaceArguments {
    /// The environment's folder [default: $VIRTUAL_ENV, or else $CONDA_PREFIX]
    #[arg(value_name = "ENV")]
    environment: Option<PathBuf>,
    /// Put MKL's libraries back
    #[arg(long)]
    undo: bool,
}

/// The files that take MKL's place.
struct StandIns {
    /// Each file and its name in an environment. A file comes after those that it needs.
    files: Vec<(PathBuf, String)>,
    exports: BTreeSet<String>,
}

impl StandIns {
    fn locate() -> Result<Self> {
        let main = library::locate()?;
        let folder = main.parent().context("the library has no folder")?;
        let compat =
            ["compat/lib", "tenon/compat/lib"].map(|path| folder.join(path)).into_iter().find(|path| path.is_dir());
        let compat =
            compat.with_context(|| format!("there is no compatibility folder beside {main:?}; `make` builds it"))?;
        let (mut files, mut exports) = (Vec::new(), BTreeSet::new());
        for name in ["libtenon.so.0", "libtenon_mkl.so.0"] {
            let file = folder.join(name).canonicalize().with_context(|| format!("there is no {name} in {folder:?}"))?;
            exports.extend(Binary::read(&file)?.with_context(|| format!("{file:?} is not a library"))?.exports);
            files.push((file, name.into()));
        }
        let mut names = names_in(&compat)?;
        names.retain(|name| name.contains("mkl_"));
        names.sort_by_key(|name| compat.join(name).is_symlink());
        files.extend(names.into_iter().map(|name| (compat.join(&name), name)));
        Ok(Self { files, exports })
    }

    fn has(&self, name: &str) -> bool {
        self.files.iter().any(|(_, own)| own == name)
    }
}

/// The status is 1 if something needs a part of MKL that Tenon lacks.
pub fn check(CheckArguments { target, all }: &CheckArguments) -> Result<ExitCode> {
    let survey = Survey::new(StandIns::locate()?);
    let users = if target.is_dir() {
        survey.environment(target, &Swap::of(target)?.originals()?)?
    } else {
        let program = takeover::resolve(target.as_os_str()).or(Some(target.clone()).filter(|file| file.is_file()));
        survey.program(&program.with_context(|| format!("there is no program or folder {target:?}"))?)?
    };
    let (mut out, most) = (io::stdout().lock(), if *all { usize::MAX } else { SHOWN_NAMES });
    for user in &users {
        writeln!(out, "{}", user.title())?;
        for (label, names) in
            [("served", &user.served), ("absent", &user.absent)].into_iter().filter(|(_, names)| !names.is_empty())
        {
            writeln!(out, "  {label} {:>4}: {}", names.len(), listed(names, most))?;
        }
    }
    let lacking = users.iter().filter(|user| !user.absent.is_empty()).count();
    match (users.len(), lacking) {
        (0, _) => writeln!(out, "No binary here is linked with MKL's shared libraries.")?,
        (count, 0) => {
            writeln!(out, "Tenon serves all that is imported from MKL, in {}.", counted(count, "binary", "binaries"))?
        }
        (_, count) => writeln!(
            out,
            "Tenon lacks something for {}. `tenon run` keeps MKL for that.",
            counted(count, "binary", "binaries")
        )?,
    }
    Ok(ExitCode::from(u8::from(lacking > 0)))
}

pub fn replace(ReplaceArguments { environment, undo }: &ReplaceArguments) -> Result<ExitCode> {
    let active =
        || ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).find(|path| !path.is_empty());
    let root =
        environment.clone().or(active().map(PathBuf::from)).context("no environment is active; name its folder")?;
    let swap = Swap::of(&root)?;
    let _lock = swap.lock()?;
    if *undo {
        let verdict = if swap.undo()? { "MKL is back in" } else { "There is nothing to undo in" };
        writeln!(io::stdout(), "{verdict} {root:?}.")?;
        return Ok(ExitCode::SUCCESS);
    }
    let (survey, originals) = (Survey::new(StandIns::locate()?), swap.originals()?);
    ensure!(
        !originals.is_empty(),
        "{root:?} has no MKL in its lib folder; `tenon run` takes over other BLAS libraries"
    );
    let lacking: Vec<User> =
        survey.environment(&root, &originals)?.into_iter().filter(|user| !user.absent.is_empty()).collect();
    if !lacking.is_empty() {
        let lines = lacking.iter().map(|user| format!("\n  {}: {}", user.title(), listed(&user.absent, SHOWN_NAMES)));
        bail!(
            "nothing was changed, because Tenon lacks what these need:{}\nRemove those packages, or keep MKL and use `tenon run`.",
            lines.collect::<String>()
        );
    }
    swap.replace(&survey.stand_ins)?;
    writeln!(io::stdout(), "Tenon has taken MKL's place in {root:?}. `tenon replace-mkl --undo` puts it back.")?;
    Ok(ExitCode::SUCCESS)
}

fn listed(names: &[String], most: usize) -> String {
    let shown = names.iter().take(most).map(|name| name.escape_debug().to_string());
    Vec::from_iter(shown.chain((names.len() > most).then(|| "...".into()))).join(" ")
}

/// Sorted, and without any name that is not UTF-8, as none of MKL's or Tenon's is.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.with_context(|| format!("cannot read {folder:?}"))?;
    let mut names: Vec<_> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}

fn is_mkl_library(name: &str) -> bool {
    name.starts_with("libmkl_") && name.contains(".so")
}
