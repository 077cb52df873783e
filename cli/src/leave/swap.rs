//! Exchanges MKL's libraries in an environment for Tenon's, and back.
//!
//! No file is ever opened for writing where it lies, since it may be a hard link into conda's package cache. The
//! originals are first linked into a folder of their own, and a list of the names that Tenon will take is written last.
//! Until that list exists nothing else has changed. From then on either direction can be repeated from the start.

#![allow(clippy::disallowed_methods, reason = "each file is made in the kept folder, and renamed into place")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tenon_command::files::{cannot_write, replace};

use super::{StandIns, is_mkl_library, names_in};
use crate::binary::Binary;

pub const KEPT_FOLDER: &str = "tenon-kept-mkl";
const LIST: &str = "names-taken.txt";
const DRAFT: &str = "draft";

pub struct Swap {
    lib: PathBuf,
    kept: PathBuf,
}

impl Swap {
    pub fn of(root: &Path) -> Result<Self> {
        let is_environment = ["conda-meta", "pyvenv.cfg"].iter().any(|mark| root.join(mark).exists());
        ensure!(is_environment, "{root:?} is not a conda or virtual environment: it has no conda-meta or pyvenv.cfg");
        Ok(Self { lib: root.join("lib"), kept: root.join("lib").join(KEPT_FOLDER) })
    }

    /// Keeps a second run out for as long as the result lives.
    pub fn lock(&self) -> Result<File> {
        let folder = File::open(&self.lib).with_context(|| format!("cannot read {:?}", self.lib))?;
        let is_taken = matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock));
        ensure!(!is_taken, "another `tenon replace-mkl` is at work in {:?}", self.lib);
        Ok(folder)
    }

    /// Each of MKL's libraries by name, wherever it now is.
    pub fn originals(&self) -> Result<BTreeMap<String, PathBuf>> {
        let folder = if self.names_taken()?.is_some() { &self.kept } else { &self.lib };
        let names = names_in(folder)?.into_iter().filter(|name| is_mkl_library(name));
        Ok(names.map(|name| (name.clone(), folder.join(name))).collect())
    }

    pub fn replace(&self, stand_ins: &StandIns) -> Result<()> {
        let ours = stand_ins.files.iter().map(|(_, name)| name.clone());
        let mut taken = match self.names_taken()? {
            Some(taken) => self.check_untouched().map(|()| taken)?,
            None => self.keep_originals(stand_ins).map(|()| BTreeSet::new())?,
        };
        taken.extend(ours);
        replace(&self.kept.join(LIST), &taken.iter().map(|name| format!("{name}\n")).collect::<String>())?;
        for (file, name) in &stand_ins.files {
            self.place(name, |draft| match file.read_link() {
                Ok(target) => symlink(target, draft),
                Err(_) => fs::copy(file, draft).and_then(|_| File::open(draft)?.sync_all()),
            })?;
        }
        self.originals()?.keys().filter(|name| !stand_ins.has(name)).try_for_each(|name| remove(&self.lib.join(name)))
    }

    /// False if MKL had not been replaced.
    pub fn undo(&self) -> Result<bool> {
        let taken = self.names_taken()?;
        if let Some(taken) = &taken {
            self.check_untouched()?;
            let kept: Vec<_> =
                names_in(&self.kept)?.into_iter().filter(|name| is_mkl_library(name) || taken.contains(name)).collect();
            kept.iter().try_for_each(|name| self.place(name, |draft| fs::hard_link(self.kept.join(name), draft)))?;
            taken.iter().filter(|name| !kept.contains(name)).try_for_each(|name| remove(&self.lib.join(name)))?;
            remove(&self.kept.join(LIST))?;
        }
        self.discard_kept().map(|()| taken.is_some())
    }

    fn names_taken(&self) -> Result<Option<BTreeSet<String>>> {
        let list = self.kept.join(LIST);
        match fs::read_to_string(&list) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => {
                let names: BTreeSet<_> =
                    text.with_context(|| format!("cannot read {list:?}"))?.lines().map(String::from).collect();
                let is_plain =
                    |name: &String| !name.contains('/') && ["mkl_", "libtenon"].iter().any(|part| name.contains(part));
                ensure!(names.iter().all(is_plain), "{list:?} is damaged: it names a file that is not Tenon's");
                Ok(Some(names))
            }
        }
    }

    /// Keeps every file that will be replaced or removed. Tenon's own may be among them, if it is installed here.
    fn keep_originals(&self, stand_ins: &StandIns) -> Result<()> {
        self.discard_kept()?;
        fs::create_dir(&self.kept).with_context(|| cannot_write(&self.kept))?;
        for name in names_in(&self.lib)?.iter().filter(|name| is_mkl_library(name) || stand_ins.has(name)) {
            fs::hard_link(self.lib.join(name), self.kept.join(name))
                .with_context(|| format!("cannot link {name} into {:?}", self.kept))?;
        }
        File::open(&self.kept)?.sync_all().with_context(|| cannot_write(&self.kept))
    }

    /// If a package manager has put another MKL here meanwhile, the kept one must not overwrite it.
    fn check_untouched(&self) -> Result<()> {
        let identity = |path: PathBuf| path.symlink_metadata().map(|found| (found.dev(), found.ino())).ok();
        for name in names_in(&self.lib)?.into_iter().filter(|name| is_mkl_library(name)) {
            let file = self.lib.join(&name);
            let is_known = file.is_symlink() || identity(file.clone()) == identity(self.kept.join(&name));
            ensure!(
                is_known || Binary::read(&file)?.is_none_or(|binary| binary.is_stand_in),
                "{file:?} was installed after MKL was replaced. To keep that MKL, install it again whole, and delete {:?}",
                self.kept
            );
        }
        Ok(())
    }

    fn place(&self, name: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let (draft, file) = (self.kept.join(DRAFT), self.lib.join(name));
        // Renaming onto another link to the same file does nothing, and leaves the draft.
        remove(&draft)?;
        make(&draft).and_then(|()| fs::rename(&draft, &file)).with_context(|| cannot_write(&file))
    }

    /// Without the list it holds only second links. If someone has deleted the list, it holds the only ones.
    fn discard_kept(&self) -> Result<()> {
        for name in names_in(&self.kept).unwrap_or_default().iter().filter(|name| is_mkl_library(name)) {
            let is_spare = self.kept.join(name).symlink_metadata()?.nlink() > 1;
            ensure!(
                is_spare,
                "{:?} has lost its {LIST}, and holds the only {name}; move its files back by hand",
                self.kept
            );
        }
        if_present(fs::remove_dir_all(&self.kept)).with_context(|| format!("cannot remove {:?}", self.kept))
    }
}

fn remove(file: &Path) -> Result<()> {
    if_present(fs::remove_file(file)).with_context(|| format!("cannot remove {file:?}"))
}

fn if_present(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
