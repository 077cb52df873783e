//! The database on disk, with its lock and its notes.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use tenon::machine::{Draft, link_target, warn};
use tenon::tuning::{self, Database, DatabaseError, FORMAT, MAX_BYTES, Machine, Source};
use tenon_command::files::{cannot_write, check_replaceable, replace};

use super::Host;
use super::notes::Notes;

const NOTES: &str = ".notes.json";
const MAX_NOTES_BYTES: u64 = 64 << 20;

/// The right to change a database, until the process ends in any way.
pub struct Store {
    pub path: PathBuf,
    _lock: File,
}

impl Store {
    pub fn lock(path: &Path) -> Result<Self> {
        let path = link_target(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .with_context(|| format!("cannot make a folder for {path:?}"))?;
        ensure!(path.is_file() || !path.exists(), "{}: it is not a regular file", cannot_write(&path));
        check_replaceable(&path)?;
        let lock_path = with_suffix(&path, ".lock");
        #[allow(clippy::disallowed_methods, reason = "a lock has no contents, and must stay the same file")]
        let lock = File::options().append(true).create(true).open(&lock_path);
        let lock = lock.with_context(|| cannot_write(&lock_path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!("another `tenon tune` is at work on {path:?}"),
            Err(TryLockError::Error(cause)) => Err(cause).with_context(|| format!("cannot lock {lock_path:?}")),
        }
    }

    /// A missing or empty file is an empty database. One that cannot be understood is never written over.
    pub fn read(&self) -> Result<Database> {
        if !self.path.exists() || self.path.metadata()?.len() == 0 {
            return Ok(Database { format: FORMAT, machine: Vec::new() });
        }
        Database::read(&self.path).map_err(|cause| unusable(&self.path, cause))
    }

    /// Replaces one machine's profile, in the file as it is now.
    pub fn save(&self, machine: &Machine) -> Result<()> {
        let mut database = self.read()?;
        let old = fs::read(&self.path).unwrap_or_default();
        let has_own_wording = !old.is_empty() && old != database.to_toml().as_bytes();
        let place = database.machine.iter().position(|other| (&other.cpu, &other.isa) == (&machine.cpu, &machine.isa));
        match place {
            Some(index) => database.machine[index] = machine.clone(),
            // The first that fits is loaded, so it goes before one for every instruction set.
            None => database.machine.insert(0, machine.clone()),
        }
        let text = database.to_toml();
        ensure!(text.len() as u64 <= MAX_BYTES, "{:?} would grow past the limit of {MAX_BYTES} bytes", self.path);
        Database::parse(&text).context("the measurements make no valid database")?;
        if has_own_wording {
            self.back_up(&old)?;
        }
        if text.as_bytes() == old { Ok(()) } else { replace(&self.path, &text) }
    }

    /// Comments and layout do not survive rewriting, so a file that has any is kept under another name.
    fn back_up(&self, old: &[u8]) -> Result<()> {
        let mut names = (1..).map(|number| with_suffix(&self.path, &format!(".{number}.bak")));
        let backup = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
        let copy = || {
            let mut draft = Draft::creating(&backup, self.path.metadata()?.mode() & 0o777)?;
            draft.file.write_all(old)?;
            draft.publish()
        };
        copy().with_context(|| cannot_write(&backup))?;
        eprintln!("tenon: the database as it was, with its comments, is kept as {backup:?}");
        Ok(())
    }

    pub fn save_notes(&self, host: &Host, notes: &Notes) -> Result<()> {
        let mut all = all_notes(&self.path).unwrap_or_default();
        all.insert(host.label(), notes.clone());
        replace(&with_suffix(&self.path, NOTES), &serde_json::to_string(&all)?)
    }
}

/// The notes beside a database. They can be measured again, so damage costs only a warning.
pub fn read_notes(database: &Path, host: &Host) -> Notes {
    let all = all_notes(&link_target(database)).map_err(|cause| warn(format_args!("{cause:#}")));
    all.unwrap_or_default().remove(&host.label()).unwrap_or_default()
}

fn all_notes(database: &Path) -> Result<BTreeMap<String, Notes>> {
    let path = with_suffix(database, NOTES);
    let read = || {
        let Ok(found) = path.metadata() else { return Ok(BTreeMap::new()) };
        ensure!(found.is_file() && found.len() <= MAX_NOTES_BYTES, "it is not a file of up to {MAX_NOTES_BYTES} bytes");
        Ok(serde_json::from_slice(&fs::read(&path)?)?)
    };
    read().with_context(|| format!("ignoring the notes {path:?}"))
}

/// The host's profile in `file`, or else the one that a program would load.
pub fn profile_of(host: &Host, file: Option<&Path>) -> Result<(Machine, Source)> {
    let Some(path) = file else {
        let mut warnings = Vec::new();
        let found = tuning::load(host.isa.name(), &mut warnings);
        warnings.iter().for_each(warn);
        return Ok(found);
    };
    let machine = Database::read(path).and_then(|database| database.machine(&host.cpu, host.isa.name()).cloned());
    Ok((machine.map_err(|cause| unusable(path, cause))?, Source::File(path.to_owned())))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn unusable(path: &Path, cause: DatabaseError) -> anyhow::Error {
    anyhow!("cannot use the tuning database {path:?}: {cause}")
}
