//! Finds the binaries that are linked with MKL, and sorts their imports into those that Tenon serves and the rest.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::packages::Packages;
use super::swap::KEPT_FOLDER;
use super::{StandIns, is_mkl_library};
use crate::binary::Binary;

/// In conda's base environment, these hold the package cache and the other environments.
const NOT_ITS_OWN: [&str; 2] = ["pkgs", "envs"];

/// A binary that is linked with MKL.
pub struct User {
    file: PathBuf,
    package: Option<String>,
    pub served: Vec<String>,
    /// Functions, and whole libraries such as ScaLAPACK's.
    pub absent: Vec<String>,
}

impl User {
    pub fn title(&self) -> String {
        match &self.package {
            Some(package) => format!("{:?} of the package {}", self.file, package.escape_debug()),
            None => format!("{:?}", self.file),
        }
    }
}

pub struct Survey {
    pub stand_ins: StandIns,
    exports: RefCell<BTreeMap<PathBuf, Rc<BTreeSet<String>>>>,
}

impl Survey {
    pub fn new(stand_ins: StandIns) -> Self {
        Self { stand_ins, exports: RefCell::default() }
    }

    /// The program and every library that the loader would bring in with it.
    pub fn program(&self, program: &Path) -> Result<Vec<User>> {
        ensure!(program.is_file(), "there is no program or folder {program:?}");
        let cause = "for a script, name the folder of its environment";
        ensure!(Binary::read(program)?.is_some(), "{program:?} is not a dynamically linked binary; {cause}");
        let listing = Command::new("ldd").arg(std::path::absolute(program)?).output().context("cannot run ldd")?;
        let mut libraries = BTreeMap::new();
        for (name, place) in
            String::from_utf8_lossy(&listing.stdout).lines().filter_map(|line| line.trim().split_once(" => "))
        {
            match place.rsplit_once(" (0x") {
                Some((path, _)) => _ = libraries.insert(name.to_owned(), Path::new(path).canonicalize()?),
                None => ensure!(!is_mkl_library(name), "{name} was not found; add MKL's folder to LD_LIBRARY_PATH"),
            }
        }
        let files = [program].into_iter().chain(libraries.values().map(PathBuf::as_path).filter(|file| !is_mkl(file)));
        files.filter_map(|file| self.user(file, &|name| libraries.get(name).cloned()).transpose()).collect()
    }

    /// `originals` says where each of MKL's libraries now is.
    pub fn environment(&self, root: &Path, originals: &BTreeMap<String, PathBuf>) -> Result<Vec<User>> {
        // Other names, such as libblas.so.3, are links to MKL's.
        let resolve = |name: &str| {
            let mut links = std::iter::successors(Some(root.join("lib").join(name)), |link| {
                Some(link.parent()?.join(link.read_link().ok()?))
            });
            let original = links.clone().take(9).find_map(|link| originals.get(link.file_name()?.to_str()?));
            original.cloned().or(links.next()).and_then(|file| file.canonicalize().ok())
        };
        let is_own = |entry: &DirEntry| {
            let others = if entry.depth() == 1 { &NOT_ITS_OWN[..] } else { &[KEPT_FOLDER] };
            !others.iter().any(|name| entry.file_name() == *name)
        };
        let (mut users, packages) = (Vec::new(), Packages::of(root));
        for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_own) {
            let entry = entry.with_context(|| format!("cannot read all of {root:?}"))?;
            let may_be_code = entry.file_name().to_string_lossy().contains(".so")
                || entry.metadata()?.permissions().mode() & 0o111 != 0;
            if entry.file_type().is_file()
                && may_be_code
                && !is_mkl(entry.path())
                && let Some(user) = self.user(entry.path(), &resolve)?
            {
                let file = entry.path().strip_prefix(root)?.to_owned();
                users.push(User { file, package: packages.owner(root, entry.path()), ..user });
            }
        }
        Ok(users)
    }

    /// `None` unless `file` is a binary that needs one of MKL's libraries.
    fn user(&self, file: &Path, resolve: &dyn Fn(&str) -> Option<PathBuf>) -> Result<Option<User>> {
        let Some(Binary { needed, mut imports, .. }) = Binary::read(file)? else { return Ok(None) };
        let (mkl, others): (Vec<_>, Vec<_>) =
            needed.iter().filter_map(|name| resolve(name)).partition(|file| is_mkl(file));
        if mkl.is_empty() {
            return Ok(None);
        }
        let [mkl, others] =
            [mkl, others].map(|files| files.into_iter().map(|file| self.exports_of(file)).collect::<Result<Vec<_>>>());
        let (mkl, others) = (mkl?, others?);
        imports.retain(|name| mkl.iter().any(|exports| exports.contains(name)));
        let (served, mut absent): (Vec<_>, Vec<_>) =
            imports.into_iter().partition(|name| self.stand_ins.exports.contains(name));
        absent.retain(|name| !others.iter().any(|exports| exports.contains(name)));
        let libraries = needed.into_iter().filter(|name| is_mkl_library(name) && !self.stand_ins.has(name));
        Ok(Some(User { file: file.into(), package: None, served, absent: libraries.chain(absent).collect() }))
    }

    fn exports_of(&self, file: PathBuf) -> Result<Rc<BTreeSet<String>>> {
        let mut known = self.exports.borrow_mut();
        if !known.contains_key(&file) {
            known.insert(file.clone(), Binary::read(&file)?.unwrap_or_default().exports.into());
        }
        Ok(known[&file].clone())
    }
}

fn is_mkl(file: &Path) -> bool {
    file.file_name().is_some_and(|name| is_mkl_library(&name.to_string_lossy()))
}
