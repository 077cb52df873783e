//! Keeps compiled objects for all profiles and checkouts. An object's name holds a hash of all that it depends on.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::tools::{self, Result};

pub struct Cache {
    folder: PathBuf,
    lock: File,
}

impl Cache {
    /// Takes the first folder that can be written to and locked. `out` is the last resort.
    pub fn open(release: &str, out: &Path) -> Result<Self> {
        let under = |variable, path| Some(Path::new(&std::env::var_os(variable)?).join(path));
        let folders = [
            tools::setting("TENON_BUILD_CACHE").map(PathBuf::from),
            under("XDG_CACHE_HOME", "tenon/build"),
            under("HOME", ".cache/tenon/build"),
            Some(out.join("cache")),
        ];
        let open = |folder: PathBuf| {
            tools::make_folder(&folder).ok()?;
            let lock = File::create(folder.join("lock")).ok()?;
            lock.lock().and_then(|()| lock.unlock()).ok()?;
            Some(Self { folder, lock })
        };
        let mut folders = folders.into_iter().flatten().filter(|folder| folder.is_absolute());
        folders.find_map(|folder| open(folder.join(release))).ok_or(format!("cannot write to {}", out.display()))
    }

    pub fn place(&self, name: &str, dependencies: impl Hash) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        dependencies.hash(&mut hasher);
        self.folder.join(format!("{name}-{:016x}.o", hasher.finish()))
    }

    /// Has `make` write each object that is absent from its place, on as many threads as cargo allows.
    /// `prepare` comes before, unless all are there.
    pub fn fill<Job: Sync>(
        &self,
        objects: &[(PathBuf, Job)],
        prepare: impl FnOnce() -> Result<()>,
        make: impl Fn(&Job, &Path) -> Result<()> + Sync,
    ) -> Result<()> {
        if objects.iter().all(|(place, _)| is_present(place)) {
            return Ok(());
        }
        prepare()?;
        // Another build may be making the same objects.
        self.lock.lock().map_err(|cause| format!("cannot lock {}: {cause}", self.folder.display()))?;
        let absent = Mutex::new(objects.iter().filter(|(place, _)| !is_present(place)));
        let work = || -> Result<()> {
            while let Some((place, job)) = absent.lock().ok().and_then(|mut absent| absent.next()) {
                // The compiler of a build that was killed may still be writing its own draft.
                let draft = place.with_extension(format!("{}.draft", std::process::id()));
                make(job, &draft)?;
                std::fs::rename(&draft, place).map_err(|cause| format!("cannot make {}: {cause}", place.display()))?;
            }
            Ok(())
        };
        let threads = tools::variable("NUM_JOBS")?.parse().unwrap_or(1);
        let result = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().unwrap_or(Err("a thread of the build died".into())))
        });
        let _ = self.lock.unlock();
        result
    }
}

/// A machine that loses power can leave a new file empty.
fn is_present(object: &Path) -> bool {
    object.metadata().is_ok_and(|metadata| metadata.len() > 0)
}
